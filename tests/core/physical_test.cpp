// Labels of all: emulated
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "core/error.hpp"
#include "core/references.hpp"
#include "engine/warnings.hpp"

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

/// Four beads with 1 nm of noise, on a sample that drifts and whose focus steps by 1 um.
struct Sample {
  explicit Sample(const std::vector<std::uint32_t>& references) : setup(with_references(references)) {}

  /// Returns the error of the drift, with bead 1 this far above its place.
  double next(double loose_um) {
    const double drift_um = 1e-4 * frame + (frame >= 700 ? 1 : 0);
    ++frame;
    for (int i = 0; i < 4; ++i) {
      const double z_um = i + drift_um + (i == 1 ? loose_um : 0) + jitter_um * noise(random);
      positions[i] = {1, 1, z_um, 0.01F, 0.01F, 1e-3F, 1, status::kValid};
    }
    const Drift& drift = follower.update(positions);
    follower.mark(positions);
    warnings.add(setup, positions, drift);
    return drift.beads > 0 ? drift.um[2] - drift_um : NAN;
  }

  RunSetup setup;
  DriftFollower follower{setup};
  std::vector<std::string> said;
  RunWarnings warnings{[this](const std::string& text) { said.push_back(text); }};
  std::vector<Position> positions{4};
  double jitter_um = 1e-3;
  int frame = 0;
  std::mt19937 random{1};
  std::normal_distribution<> noise;
};

TEST(References, OneThatPopsUpIsLeftOutUntilItIsBack) {
  for (const auto& ids : {std::vector<std::uint32_t>{0, 1}, {0, 1, 2}, {0, 1, 2, 3}}) {
    Sample sample(ids);
    for (int frame = 0; frame < 2000; ++frame) {
      ASSERT_NEAR(sample.next(frame >= 30 && frame < 1000 ? 1 : 0), 0, 5e-3) << frame;
      ASSERT_EQ(sample.positions[1].standing == Standing::left_out, frame >= 30 && frame < 1099) << frame;
    }
    EXPECT_THAT(sample.said, testing::ElementsAre(testing::HasSubstr("reference bead 1 has moved")));
  }
}

TEST(References, OneThatLoosensSlowlyIsLeftOutWithoutAStepAndLeavesNoError) {
  Sample sample({0, 1, 2});
  sample.jitter_um = 1e-4;
  double error_um = 0;
  for (int frame = 0; frame < 20'000; ++frame) {
    const double before_um = std::exchange(error_um, sample.next(2e-5 * frame));
    ASSERT_NEAR(error_um, before_um, 2e-3) << frame;
    ASSERT_NEAR(error_um, 0, 0.05) << frame;
  }
  EXPECT_NEAR(error_um, 0, 2e-3);
  EXPECT_THAT(sample.said, testing::ElementsAre(testing::HasSubstr("reference bead 1 has moved")));
}

TEST(References, TwoThatCreepApartAreDoubtedAndAtLastNotUsed) {
  Sample sample({0, 1});
  for (int frame = 0; frame < 8000; ++frame) ASSERT_FALSE(std::abs(sample.next(1e-4 * frame)) > 0.25);
  EXPECT_EQ(sample.follower.drift().beads, 0);
  EXPECT_THAT(sample.said, testing::ElementsAre(testing::HasSubstr("beads 0, 1 may be loose"),
                                                testing::HasSubstr("no reference bead can be used")));
}

TEST(References, ThoseThatAllJitterAreAllKept) {
  Sample sample({0, 1, 2});
  sample.jitter_um = 0.1;
  for (int frame = 0; frame < 20'000; ++frame) sample.next(0);
  EXPECT_THAT(sample.said, testing::IsEmpty());
}

TEST(References, TheDriftOutlastsATimeWithoutAny) {
  Sample sample({0});
  for (int frame = 0; frame < 800; ++frame) sample.next(0);
  const auto extension_um = [&](const RunSetup& setup, DriftFollower& follower) {
    return physical(setup, 3, sample.positions[3], follower.update(sample.positions)).um[2];
  };
  const double before_um = extension_um(sample.setup, sample.follower);
  const RunSetup none = with_references({}, &sample.setup);
  DriftFollower without(none);
  without.continue_from(sample.follower);
  EXPECT_EQ(extension_um(none, without), before_um);
  const RunSetup other = with_references({2}, &none);
  DriftFollower again(other);
  again.continue_from(without);
  EXPECT_NEAR(extension_um(other, again), before_um, 1e-9);
}

TEST(References, OneThatWasSetAsideCannotServeAlone) {
  RunSetup setup = RunSetup::of({.beads = {{}, {}}, .models = {{}, {.failure = "no rings"}}}, {}, 1);
  EXPECT_THAT([&] { setup.set_references({1}); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("set it aside: no rings")));
  EXPECT_NO_THROW(setup.set_references({0, 1}));
}

}  // namespace
}  // namespace beadloop::test
