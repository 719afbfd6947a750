#include "analysis/force.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

#include "analysis/allan.hpp"
#include "sim/instrument.hpp"

namespace beadloop::test {
namespace {

struct Pull {
  double force_pn;
  double fps;
  int frames;
  double exposure_share = 1;
  double noise_um = 0.001;
  int seed = 1;
};

struct Tether {
  explicit Tether(const Pull& pull) {
    sim::Instrument instrument({.stuck = 0, .force_pn = pull.force_pn, .magnet_mm = 0},
                               {.beads = 1, .seed = pull.seed}, 1 / pull.fps, pull.exposure_share / pull.fps);
    std::mt19937 random(pull.seed);
    std::normal_distribution<> noise(0, pull.noise_um);
    double length_um = 0;
    for (int frame = 0; frame < pull.frames; ++frame) {
      instrument.advance();
      um.push_back(instrument.mean_um(0)[0] + noise(random));
      length_um += instrument.mean_um(0)[2] / pull.frames;
    }
    bead = {um, 1 / pull.fps, pull.exposure_share / pull.fps, std::pow(pull.noise_um, 2), length_um, 0, 297};
  }

  [[nodiscard]] double plain_force_pn() const {
    return 1.380649e-5 * 297 * bead.length_um * static_cast<double>(um.size()) /
           std::inner_product(um.begin(), um.end(), um.begin(), 0.0);
  }

  std::vector<double> um;
  Fluctuations bead;
};

void expect_within(const Force& force, double truth_pn, double share) {
  EXPECT_NEAR(force.by_spectrum.force_pn / truth_pn, 1, share) << truth_pn << " " << force.warning;
  EXPECT_NEAR(force.by_allan.force_pn / truth_pn, 1, share) << truth_pn;
}

TEST(Force, IsWithinFivePercentFromATenthToTwentyPiconewtons) {
  for (const Pull& pull :
       {Pull{0.1, 20, 150'000}, {0.5, 50, 150'000}, {3, 400, 150'000, 0.5}, {20, 1000, 100'000}})
    expect_within(estimate_force(Tether(pull).bead), pull.force_pn, 0.05);
}

TEST(Force, IsRightWhereBlurSpoilsThePlainVariance) {
  for (const double fps : {350, 100}) {
    const Tether tether({20, fps, 60'000});
    EXPECT_GT(tether.plain_force_pn(), 1.3 * 20);
    expect_within(estimate_force(tether.bead), 20, 0.05);
  }
}

TEST(Force, AllowsForGapsDriftAndNoiseThatItIsNotToldOf) {
  Tether tether({5, 400, 150'000, 1, 0.01});
  tether.bead.noise_um2 = 0;
  std::mt19937 random(2);
  for (std::size_t i = 0; i < tether.um.size(); ++i) {
    tether.um[i] += 40 + 1e-5 * static_cast<double>(i);
    if (random() % 20 == 0 || i % 20'000 < 900) tether.um[i] = NAN;
  }
  expect_within(estimate_force(tether.bead), 5, 0.05);
}

TEST(Force, HasHonestErrorBars) {
  constexpr int kTrials = 150;
  for (const double force_pn : {2, 15}) {
    std::array<double, 2> squares{};
    for (int seed = 0; seed < kTrials; ++seed) {
      const Force force = estimate_force(Tether({force_pn, 200, 6000, 1, 0.001, seed}).bead);
      squares[0] +=
          std::pow((force.by_spectrum.force_pn - force_pn) / force.by_spectrum.sigma_pn, 2) / kTrials;
      squares[1] += std::pow((force.by_allan.force_pn - force_pn) / force.by_allan.sigma_pn, 2) / kTrials;
    }
    for (const double square : squares) EXPECT_NEAR(std::sqrt(square), 1, 0.25) << force_pn;
  }
}

TEST(Force, SaysWhyThereIsNone) {
  Tether tether({5, 400, 5000, 1, 0.002});
  std::mt19937 random(1);
  for (double& um : tether.um) um = std::normal_distribution<>(0, 0.002)(random);
  EXPECT_THAT(estimate_force(tether.bead).warning, testing::HasSubstr("does not move as a tethered bead"));
  std::ranges::fill(tether.um, 3);
  EXPECT_TRUE(std::isnan(estimate_force(tether.bead).by_spectrum.force_pn));
  tether.bead.um = tether.bead.um.first(50);
  EXPECT_THAT(estimate_force(tether.bead).warning, testing::HasSubstr("has 50 valid frames"));
}

TEST(Allan, OfARampGrowsWithTheTimeWhateverIsMissing) {
  std::vector<double> ramp(64);
  std::iota(ramp.begin(), ramp.end(), 1e9);
  ramp[0] = ramp[40] = NAN;
  const std::vector<AllanPoint> points = allan_variance(ramp, 8);
  ASSERT_EQ(points.size(), 4);
  for (const AllanPoint& point : points)
    EXPECT_DOUBLE_EQ(point.variance, 0.5 * static_cast<double>(point.frames * point.frames));
}

}  // namespace
}  // namespace beadloop::test
