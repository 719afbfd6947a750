#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "analysis/force_laws.hpp"
#include "analysis/steps.hpp"
#include "sim/instrument.hpp"

namespace beadloop::test {
namespace {

/// The RMS of errors over their bars.
struct Pulls {
  void add(const Estimate& estimate, double truth) {
    squares += std::pow((estimate.value - truth) / estimate.sigma, 2);
    ++count;
  }
  [[nodiscard]] double rms() const { return std::sqrt(squares / count); }

  double squares = 0;
  double count = 0;
};

TEST(ForceLaws, HaveHonestErrors) {
  std::mt19937 random(1);
  std::normal_distribution<> normal;
  std::array<Pulls, 4> pulls;
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<ForcePoint> by_magnet;
    std::vector<ForcePoint> by_extension;
    for (const double share : {0.5, 0.65, 0.8, 0.88, 0.92, 0.95}) {
      const double true_pn = 0.0041005 / 0.045 * (0.25 / std::pow(1 - share, 2) - 0.25 + share);
      const Estimate force_pn{true_pn * (1 + 0.03 * normal(random)), 0.03 * true_pn};
      by_magnet.push_back({{1.5 * std::log(50 / true_pn)}, force_pn});
      by_extension.push_back({{3 * share + 0.004 * normal(random), 0.004}, force_pn});
    }
    const MagnetLaw law = fit_magnet_law(by_magnet).value_or(MagnetLaw());
    const WormLikeChain chain = fit_worm_like_chain(by_extension, 297).value_or(WormLikeChain());
    ASSERT_FALSE(law.terms.empty());
    if (law.terms.size() > 1) continue;
    pulls[0].add(law.terms[0].force_pn, 50);
    pulls[1].add(law.terms[0].decay, 1.5);
    pulls[2].add(chain.contour_um, 3);
    pulls[3].add(chain.persistence_um, 0.045);
  }
  EXPECT_GE(pulls[0].count, 198);
  // Widening the errors of the fits that scatter most lowers this by a tenth.
  for (const Pulls& each : pulls) EXPECT_NEAR(each.rms(), 0.9, 0.15);
}

TEST(ForceLaws, TakeASecondTermWhenItIsClear) {
  std::vector<ForcePoint> points;
  for (int mm = 0; mm < 10; ++mm) {
    const double force_pn = 80 * std::exp(-mm / 0.7) + 10 * std::exp(-mm / 2.5);
    points.push_back({{1.0 * mm}, {force_pn, 0.02 * force_pn}});
  }
  const MagnetLaw law = fit_magnet_law(points).value_or(MagnetLaw());
  ASSERT_EQ(law.terms.size(), 2);
  EXPECT_NEAR(law.terms[1].decay.value, 2.5, 1e-3);
  EXPECT_FALSE(fit_magnet_law(std::span(points).first(2)));
}

std::vector<double> heights_of(const sim::InstrumentSettings& settings, int seed) {
  sim::Instrument instrument(settings, {.beads = 1, .seed = seed}, 0.0025, 0.0025);
  std::mt19937 random(seed);
  std::vector<double> z_um;
  for (int frame = 0; frame < 12'000; ++frame) {
    instrument.advance();
    z_um.push_back(random() % 50 == 0 ? NAN
                                      : instrument.mean_um(0)[2] +
                                            std::normal_distribution<>(0, 0.002)(random) + 1e-6 * frame);
  }
  return z_um;
}

// Labels: slow
TEST(Steps, GiveAHairpinsStepAndRatesWithHonestErrors) {
  std::array<Pulls, 3> pulls;
  for (int seed = 0; seed < 40; ++seed) {
    const Hopping hopping =
        find_steps(heights_of({.stuck = 0, .hairpins = 1, .force_pn = 14, .magnet_mm = 0}, seed), 0.0025)
            .hopping.value_or(Hopping());
    // At 14 pN the chain is extended to 96.17% of its contour.
    pulls[0].add(hopping.step_um, 0.02 * 0.9617);
    pulls[1].add(hopping.up_per_s, 5);
    pulls[2].add(hopping.down_per_s, 5);
  }
  // The RMS of 40 samples scatters by 0.11, and this is three times that.
  for (const Pulls& each : pulls) EXPECT_NEAR(each.rms(), 1, 0.35);
}

// Labels: slow
TEST(Steps, AreNotSeenInThermalMotion) {
  for (const double force_pn : {0.1, 1.0, 14.0}) {
    for (int seed = 0; seed < 5; ++seed) {
      std::vector<double> z_um = heights_of({.stuck = 0, .force_pn = force_pn, .magnet_mm = 0}, seed);
      for (std::size_t i = 0; i < z_um.size(); ++i) z_um[i] -= 1e-6 * static_cast<double>(i);
      const Steps steps = find_steps(z_um, 0.0025);
      EXPECT_FALSE(steps.hopping) << force_pn;
      EXPECT_EQ(steps.dwells.size(), 1) << force_pn;
    }
  }
}

TEST(Steps, OfAStaircaseAreEachFound) {
  std::mt19937 random(1);
  std::vector<double> z_um;
  for (int stair = 0; stair < 20; ++stair) {
    for (int frame = 0; frame < 300; ++frame)
      z_um.push_back(0.008 * stair + std::normal_distribution<>(0, 0.004)(random));
  }
  const Steps steps = find_steps(z_um, 0.01);
  EXPECT_FALSE(steps.hopping);
  ASSERT_EQ(steps.dwells.size(), 20);
  for (int stair = 0; stair < 20; ++stair) {
    EXPECT_NEAR(steps.dwells[stair].first, 300 * stair, 8);
    EXPECT_NEAR(steps.dwells[stair].level_um.value, 0.008 * stair, 4 * steps.dwells[stair].level_um.sigma);
  }
}

}  // namespace
}  // namespace beadloop::test
