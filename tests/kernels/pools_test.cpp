// Cameras lay their frames out as they please.
#include <sys/mman.h>

#include "support/platforms.hpp"

namespace beadloop::test {
namespace {

class Pools : public OnEachPlatform {};
ON_EACH_PLATFORM(Pools);

TEST_P(Pools, AnyLayoutGivesTheSamePositions) {
  Rig rig(quick(4));
  const ImageFormat format = rig.scene.format();
  const std::vector<sim::Place> truth = rig.places(0.3, -0.4, 5);
  const Image image = rig.render(truth);
  BackendOptions live = options();
  live.live = true;
  const FramePool padded(format, 2);
  const auto backend = make_backend(rig.calibration, padded, live);
  std::vector<Position> expected(truth.size());
  copy_pixels(image.view(), padded[1]);
  backend->track(padded[1], expected);
  ASSERT_TRUE(is_at(expected[3], truth[3]));

  std::vector<std::unique_ptr<FramePool>> pools;
  for (const std::size_t padding : {0, 3, 16, 128}) {
    for (const bool read_only : {false, true}) {
      const std::size_t stride = format.row_bytes() + padding;
      const FramePool::Layout layout{format, stride, stride * format.height + 4096};
      const std::size_t bytes = 3 * layout.buffer_bytes;
      const std::shared_ptr<std::byte> shared(
          static_cast<std::byte*>(
              mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
          [bytes](std::byte* memory) { munmap(memory, bytes); });
      const FramePool& pool = *pools.emplace_back(read_only ? std::make_unique<FramePool>(layout, 3, shared)
                                                            : std::make_unique<FramePool>(layout, 3));
      copy_pixels(image.view(), pool[2]);
      mprotect(shared.get(), bytes, PROT_READ);
      backend->attach(pool);
      backend->reset();
      std::vector<Position> found(truth.size());
      backend->track(pool[2], found);
      for (std::size_t i = 0; i < found.size(); ++i) {
        EXPECT_EQ(std::tie(found[i].x_px, found[i].y_px, found[i].z_um),
                  std::tie(expected[i].x_px, expected[i].y_px, expected[i].z_um))
            << padding << " " << read_only;
      }
    }
  }
  backend->attach(padded);
}

}  // namespace
}  // namespace beadloop::test
