// Counts every allocation of the loop and its workers, libraries' too, by standing in for glibc's allocator.
// Labels of all: extended on opencl SSSE3 AVX3
#include <atomic>

#include "drivers/simulator.hpp"
#include "rt/loop.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace {

std::atomic<std::int64_t> allocations = 0;
// The CUDA driver has a housekeeping thread that allocates now and then. The loop does not wait for it.
thread_local bool counted = false;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

void* malloc(std::size_t size) noexcept {
  if (counted) ++allocations;
  return __libc_malloc(size);
}
void* calloc(std::size_t count, std::size_t size) noexcept {
  if (counted) ++allocations;
  return __libc_calloc(count, size);
}
void* realloc(void* old, std::size_t size) noexcept {
  if (counted) ++allocations;
  return __libc_realloc(old, size);
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  if (counted) ++allocations;
  return __libc_memalign(alignment, size);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

namespace beadloop::test {
namespace {

/// Notes the count when the loop starts it, and goes dark for a while so that beads are lost and sought.
class WatchedCamera final : public Camera {
 public:
  WatchedCamera(const Footage& footage, Clock& clock)
      : camera_(footage, 1000, clock), clock_(&clock), dark_(footage.image(0).format) {}
  [[nodiscard]] std::string description() const override { return "watched"; }
  [[nodiscard]] const FramePool& pool() const override { return camera_.pool(); }
  void start() override {
    camera_.start();
    at_start = allocations;
  }
  std::optional<Frame> newest(std::int64_t deadline_ns) override {
    if (++calls_ == 200) {
      clock_->wait_until(deadline_ns);
      return std::nullopt;
    }
    std::optional<Frame> frame = camera_.newest(deadline_ns);
    if (frame && calls_ % 100 > 80) frame->image = dark_.view();
    return frame;
  }

  std::int64_t at_start = 0;

 private:
  SimulatedCamera camera_;
  Clock* clock_;
  Image dark_;
  int calls_ = 0;
};

class Allocation : public OnEachPlatform {};
ON_EACH_PLATFORM(Allocation);

void expect_no_allocation(BackendOptions with_workers, const std::vector<std::string>& filters) {
  counted = true;
  with_workers.live = true;
  with_workers.on_worker_start = [](int) { counted = true; };
  const std::int64_t before_set_up = allocations;
  const Rig rig(
      {.beads = 32, .roi = 32, .bead_radius_um = 0.5, .z_min_um = 1, .z_max_um = 2, .frames_per_plane = 2},
      parse_filters(filters, {}));
  const Footage footage(rig.scene);
  FakeClock clock;
  WatchedCamera camera(footage, clock);
  const auto backend = make_backend(rig.calibration, camera.pool(), with_workers);
  const UdpListener listener({"0"});
  RunSetup setup = RunSetup::of(rig.calibration, rig.scene.format(), 0.16);
  setup.set_references({1, 2});
  Publisher publisher(setup, clock);
  const ConsumerSettings small{.to = {listener.address()}, .max_bytes = 548};
  publisher.add_consumer(std::make_shared<Outlet>(Outlet{small, open_udp_sink(small.to)}));
  Tap monitor(1 << 16);
  Tap recorder(1 << 24);
  PatchCutter patches(setup);
  Loop loop({&camera, &clock, &monitor}, {backend.get(), &publisher, &recorder, &patches});

  loop.run({}, kNsPerSecond);
  const std::int64_t at_end = allocations;
  EXPECT_GT(camera.at_start, before_set_up);
  EXPECT_EQ(at_end - camera.at_start, 0);
  EXPECT_EQ(loop.statistics().tracked.get(), 901);
}

TEST_P(Allocation, TheLoopAllocatesNothingAfterStartUp) {
  if (GetParam().kind == BackendKind::opencl) GTEST_SKIP() << "OpenCL drivers allocate for every command";
  expect_no_allocation(options(), {});
  expect_no_allocation(options(), {"gaussian:1"});
}

// Labels: extended
TEST(FilteredAllocation, WholeFramesAllocateNothingOnTheCpu) {
  expect_no_allocation({BackendKind::cpu}, {"lowpass:2", "flatten:30"});
}

}  // namespace
}  // namespace beadloop::test
