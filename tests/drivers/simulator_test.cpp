#include "drivers/simulator.hpp"

#include <cmath>

#include "support/rig.hpp"

namespace beadloop::test {
namespace {

TEST(SimulatedCamera, KeepsItsPaceAndSkipsToTheNewestFrame) {
  const sim::Scene scene({.beads = 1, .roi = 16});
  const Footage footage(scene);
  FakeClock clock;
  SimulatedCamera camera(footage, 1000, clock);
  const std::int64_t start = clock.time_ns;
  camera.start();

  EXPECT_FALSE(camera.newest(start + 999'999));
  Frame frame = camera.newest(start + kNsPerSecond).value_or(Frame{});
  EXPECT_EQ(frame.number, 0);
  EXPECT_EQ(clock.time_ns, start + 1'000'000);

  clock.time_ns += 100'500'000;
  frame = camera.newest(start + kNsPerSecond).value_or(Frame{});
  EXPECT_EQ(frame.number, 100);
  EXPECT_EQ(frame.complete_ns, start + 101'000'000);
  EXPECT_EQ(frame.image.data, footage.image(100).data);
  EXPECT_EQ(camera.newest(start + kNsPerSecond).value_or(Frame{}).number, 101);

  camera.turn("fps", 100);
  frame = camera.newest(start + kNsPerSecond).value_or(Frame{});
  EXPECT_EQ(frame.number, 102);
  EXPECT_EQ(camera.newest(start + kNsPerSecond).value_or(Frame{}).complete_ns,
            frame.complete_ns + 10'000'000);
}

TEST(Footage, TurnsRoundWithoutAJumpOrARepeat) {
  const sim::Scene scene({.beads = 1, .roi = 16, .wander_px = 3, .memory = 0.999});
  const Footage footage(scene);
  for (int frame = 1; frame < 3 * footage.pool().size(); ++frame) {
    ASSERT_NE(footage.image(frame).data, footage.image(frame - 1).data);
    ASSERT_LT(std::abs(footage.truth(frame)[0].x_px - footage.truth(frame - 1)[0].x_px), 0.8);
  }
}

}  // namespace
}  // namespace beadloop::test
