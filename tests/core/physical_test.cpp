#include "core/physical.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

namespace beadloop::test {
namespace {

RunSetup with_references(const std::vector<std::uint32_t>& ids, const RunSetup* like = nullptr) {
  RunSetup setup =
      like != nullptr
          ? *like
          : RunSetup::of({.beads = std::vector<Point>(4), .models = std::vector<BeadModel>(4)}, {}, 0.5);
  setup.set_references(ids);
  return setup;
}

TEST(Physical, ScalesZeroesAndSubtracts) {
  RunSetup setup = with_references({0});
  setup.axial_scale = 0.8;
  setup.beads[1].zero_um = 1;
  const Position position{10, 20, 5, 6, 6, 5, 1, status::kValid | status::kCrowded};
  const Physical bead = physical(setup, 1, position, {{1, 2, 0.5}, {4, 4, 3}, 1});
  EXPECT_THAT(bead.um, testing::ElementsAre(4, 8, 2.5));
  EXPECT_THAT(bead.sigma_um, testing::ElementsAre(5, 5, 5));
  EXPECT_THAT(physical(setup, 0, position, {{1, 2, 0.5}, {}, 1}).um, testing::ElementsAre(5, 10, 4));
  EXPECT_EQ(physical(setup, 1, position, {.beads = 0}).status, status::kCrowded);
}

// Each reference creeps against the others, which is what makes a plain mean jump.
TEST(Physical, ReferencesComeAndGoWithoutAStep) {
  const RunSetup first = with_references({0, 1});
  const RunSetup second = with_references({1, 2}, &first);
  auto follower = std::make_unique<DriftFollower>(first);
  std::mt19937 random(1);
  std::normal_distribution<> noise(0, 1e-4);
  double last_error = 0;
  for (int frame = 0; frame < 12'000; ++frame) {
    const double drift_um = 1e-4 * frame;
    std::vector<Position> positions(4);
    for (int i = 0; i < 3; ++i) {
      const bool lost = (i == 0 && frame >= 3000 && frame < 5000) ||
                        (i == 1 && frame > 6000 && frame % 7 == 0 && frame < 7000) ||
                        (frame >= 8000 && frame < 8500) || (i == 1 && frame > 11'000);
      if (!lost)
        positions[i] = {
            1, 1, 3.0 * i + drift_um + 5e-6 * frame * (i - 1) + noise(random), 0, 0, 0, 1, status::kValid};
    }
    if (frame == 10'000) {
      auto next = std::make_unique<DriftFollower>(second);
      next->continue_from(*follower);
      follower = std::move(next);
    }
    const Drift& drift = follower->update(positions);
    ASSERT_EQ(drift.beads == 0, frame >= 8000 && frame < 8500);
    if (drift.beads == 0) continue;
    ASSERT_NEAR(drift.um[2] - drift_um, last_error, frame == 8500 ? 2e-3 : 8e-4) << frame;
    last_error = drift.um[2] - drift_um;
  }
}

}  // namespace
}  // namespace beadloop::test
