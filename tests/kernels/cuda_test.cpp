// However CUDA schedules a job, it gives the same positions.
#include <algorithm>
#include <cmath>
#include <thread>

#include "sim/motion.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

// Enough for a stale cache or a lost order to show, though either is rare.
constexpr int kManyFrames = 300;
// The beads are lost in the sixth frame and then found again. NVIDIA's race check takes minutes for many
// more.
constexpr int kFewFrames = 10;

class Cuda : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_present({"cuda", BackendKind::cuda})) GTEST_SKIP() << "this machine has no cuda";
  }

  /// Each frame goes into the buffer that held the last one, so a stale cache would show.
  static void expect_same_as_plain_launches(int beads, const BackendOptions& options,
                                            const std::function<void(int frame)>& before = {},
                                            const FilterChain& filters = {}, int frame_count = kManyFrames) {
    Rig rig(quick(beads), filters);
    sim::Motion motion(rig.scene);
    std::vector<Image> frames;
    frames.reserve(12);
    for (int frame = 0; frame < 12; ++frame)
      frames.push_back(rig.render(frame == 5 ? std::vector<sim::Place>{} : motion.next()));
    const auto trace = [&](const BackendOptions& with) {
      Tracker tracker = rig.tracker(with);
      std::vector<Position> all;
      for (int frame = 0; frame < frame_count; ++frame) {
        if (before && with.live) before(frame);
        std::ranges::copy(tracker.track(frames[frame % frames.size()].view()), std::back_inserter(all));
      }
      return all;
    };
    const std::vector<Position> expected = trace({.kind = BackendKind::cuda, .gpus = {0}});
    EXPECT_TRUE(expected.back().valid());
    // Groups of another size add up in another order.
    EXPECT_TRUE(std::ranges::equal(trace(options), expected, [](const Position& a, const Position& b) {
      return a.status == b.status &&
             (!a.valid() || std::hypot(a.x_px - b.x_px, a.y_px - b.y_px, a.z_um - b.z_um) < 1e-3);
    }));
  }
};

class CudaBeads : public Cuda, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(, CudaBeads, testing::Values(1, 30, 700), testing::PrintToStringParamName());

TEST_P(CudaBeads, AResidentKernelSeesEachNewFrame) {
  expect_same_as_plain_launches(GetParam(), {.kind = BackendKind::cuda, .live = true, .gpus = {0}});
}

TEST_P(CudaBeads, AResidentKernelFiltersEachNewFrame) {
  for (const char* spec : {"gaussian:1", "lowpass:3"})
    expect_same_as_plain_launches(GetParam(), {.kind = BackendKind::cuda, .live = true, .gpus = {0}}, {},
                                  parse_filters({spec}, {}));
}

// The pauses pass through the time after which the kernel leaves, so orders also come just as it does.
TEST_F(Cuda, AResidentKernelThatHasLeftComesBack) {
  const BackendOptions options{
      .kind = BackendKind::cuda, .live = true, .gpu_idle = std::chrono::milliseconds(50)};
  expect_same_as_plain_launches(9, options, [](int frame) {
    if (frame < 100) std::this_thread::sleep_for(std::chrono::microseconds(49'500 + 10 * frame));
  });
}

TEST_F(Cuda, AResidentKernelIsReplacedUnderATimeLimit) {
  expect_same_as_plain_launches(
      30, {.kind = BackendKind::cuda, .live = true, .gpu_lease = std::chrono::microseconds(500)});
}

// Each group then takes several beads, and not the same ones in each frame.
TEST_F(Cuda, AFewMultiprocessorsGiveTheSamePositions) {
  for (const bool live : {false, true})
    expect_same_as_plain_launches(100, {.kind = BackendKind::cuda, .live = live, .multiprocessors = 8});
}

// Labels: cuda_sanitized
TEST_F(Cuda, AResidentGroupGoesFromBeadToBead) {
  expect_same_as_plain_launches(20, {.kind = BackendKind::cuda, .live = true, .multiprocessors = 8}, {}, {},
                                kFewFrames);
}

// Labels: cuda_sanitized
TEST_F(Cuda, AResidentKernelFiltersAFewFrames) {
  expect_same_as_plain_launches(2, {.kind = BackendKind::cuda, .live = true, .gpus = {0}}, {},
                                parse_filters({"gaussian:1"}, {}), kFewFrames);
}

TEST_F(Cuda, BeadsCanBeSharedAmongGpus) {
  for (const bool live : {false, true})
    expect_same_as_plain_launches(25, {.kind = BackendKind::cuda, .live = live, .gpus = {0, 0}});
}

}  // namespace
}  // namespace beadloop::test
