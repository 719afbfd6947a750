#include "analysis/force.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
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
  explicit Tether(const Pull& pull)
      : sampling{0, 1 / pull.fps, pull.exposure_share / pull.fps, 1 / pull.fps, std::pow(pull.noise_um, 2)} {
    sim::Instrument instrument({.stuck = 0, .force_pn = pull.force_pn, .magnet_mm = 0},
                               {.beads = 1, .seed = pull.seed}, sampling.period_s, sampling.exposure_s);
    std::mt19937 random(pull.seed);
    std::normal_distribution<> noise(0, pull.noise_um);
    for (int frame = 0; frame < pull.frames; ++frame) {
      instrument.advance();
      um.push_back(instrument.mean_um(0)[0] + noise(random));
      other_um.push_back(instrument.mean_um(0)[1]);
      z_um.push_back(instrument.mean_um(0)[2]);
    }
  }

  [[nodiscard]] Force force(const Pendulum& pendulum = {}) const {
    Tether copy = *this;
    return estimate_force({copy.um, copy.z_um, other_um, sampling}, pendulum);
  }
  [[nodiscard]] double plain_force_pn() const {
    return 1.380649e-5 * 297 * std::reduce(z_um.begin(), z_um.end()) /
           std::inner_product(um.begin(), um.end(), um.begin(), 0.0);
  }

  std::vector<double> um;
  std::vector<double> other_um;
  std::vector<double> z_um;
  Sampling sampling;
};

void expect_within(const Force& force, double truth_pn, double share) {
  EXPECT_NEAR(force.by_spectrum.value / truth_pn, 1, share) << truth_pn << " " << force.well.findings.text();
  EXPECT_NEAR(force.by_allan.value / truth_pn, 1, share) << truth_pn;
}

// Labels: slow
TEST(Force, IsWithinFivePercentFromATenthToTwentyPiconewtons) {
  for (const Pull& pull :
       {Pull{0.1, 20, 150'000}, {0.5, 50, 150'000}, {3, 400, 150'000, 0.5}, {20, 1000, 100'000}})
    expect_within(Tether(pull).force(), pull.force_pn, 0.05);
}

// Labels: slow
TEST(Force, IsRightWhereBlurSpoilsThePlainVariance) {
  for (const double fps : {350, 100}) {
    const Tether tether({20, fps, 60'000});
    EXPECT_GT(tether.plain_force_pn(), 1.3 * 20);
    expect_within(tether.force(), 20, 0.05);
  }
}

// Labels: slow
TEST(Force, AllowsForGapsDriftAndNoiseThatItIsNotToldOf) {
  Tether tether({5, 400, 150'000, 1, 0.01});
  tether.sampling.noise = 0;
  std::mt19937 random(2);
  for (std::size_t i = 0; i < tether.um.size(); ++i) {
    tether.um[i] += 40 + 1e-5 * static_cast<double>(i);
    if (random() % 20 == 0 || i % 20'000 < 900) tether.um[i] = NAN;
  }
  expect_within(tether.force(), 5, 0.05);
}

// The RMS of so many normal errors is itself uncertain by 5%.
// Labels: slow
TEST(Force, HasHonestErrorBarsWhateverShareIsMissing) {
  constexpr int kBeads = 200;
  std::map<unsigned, std::array<double, 3>> squares;
  for (int seed = 0; seed < kBeads; ++seed) {
    const double force_pn = std::array{1, 2, 6, 15}[seed % 4];
    Tether tether({force_pn, 200, 8000, 1, 0.001, seed});
    std::mt19937 random(seed);
    std::vector<unsigned> lots(tether.um.size());
    std::ranges::generate(lots, [&] { return random() % 100; });
    for (const unsigned percent : {0, 5, 30}) {
      for (std::size_t i = 0; i < lots.size(); ++i) tether.um[i] = lots[i] < percent ? NAN : tether.um[i];
      const Force force = tether.force();
      if (!force.well.findings.valid()) continue;
      squares[percent][0] += std::pow((force.by_spectrum.value - force_pn) / force.by_spectrum.sigma, 2);
      squares[percent][1] +=
          std::fmax(std::pow((force.by_allan.value - force_pn) / force.by_allan.sigma, 2), 0);
      ++squares[percent][2];
    }
  }
  ASSERT_EQ(squares.size(), 3);
  for (const auto& [percent, sums] : squares) {
    const auto& [by_spectrum, by_allan, valid] = sums;
    fmt::print("{}% missing: {} valid, RMS {:.3f} and {:.3f}\n", percent, valid,
               std::sqrt(by_spectrum / valid), std::sqrt(by_allan / valid));
    EXPECT_GE(valid, 0.95 * kBeads);
    EXPECT_NEAR(std::sqrt(by_spectrum / valid), 1, 0.15);
    EXPECT_NEAR(std::sqrt(by_allan / valid), 1, 0.15);
  }
}

TEST(Force, SaysWhyThereIsNone) {
  const Tether sound({5, 400, 20'000, 1, 0.002});
  const auto reasons_after = [&](const std::function<void(Tether&, std::size_t frame)>& spoil) {
    Tether tether = sound;
    for (std::size_t i = 0; i < tether.um.size(); ++i) spoil(tether, i);
    const Force force = tether.force();
    EXPECT_THAT(force.by_spectrum.value, testing::IsNan());
    return force.well.findings.text();
  };
  using testing::HasSubstr;
  std::mt19937 random(1);
  std::normal_distribution<> noise(0, 0.002);
  EXPECT_THAT(reasons_after([&](Tether& t, std::size_t i) { t.um[i] = noise(random); }),
              HasSubstr("does not move as a tethered bead"));
  EXPECT_THAT(reasons_after([](Tether& t, std::size_t i) { t.um[i] = 3; }), HasSubstr("does not move"));
  EXPECT_THAT(reasons_after([](Tether& t, std::size_t i) { t.um[i] = i < 50 ? t.um[i] : NAN; }),
              HasSubstr("has 50 valid frames"));
  EXPECT_THAT(reasons_after([](Tether& t, std::size_t i) { t.um[i] *= i < 10'000 ? 1 : 1.6; }),
              HasSubstr("not steady"));
  EXPECT_THAT(reasons_after([](Tether& t, std::size_t i) { t.z_um[i] -= i < 10'000 ? 0 : 1.8; }),
              HasSubstr("extension changes"));
  // A broad resonance near the corner.
  std::array<double, 2> last{};
  EXPECT_THAT(reasons_after([&](Tether& t, std::size_t i) {
                last = {1.55 * last[0] - 0.75 * last[1] + 7 * noise(random), last[0]};
                t.um[i] += last[0];
              }),
              HasSubstr("its spectrum is not"));
}

TEST(Force, NeedsTheExposureOnlyWhereItMatters) {
  for (const auto& [fps, matters] : {std::pair(60, true), {1000, false}}) {
    Tether tether({6, 1.0 * fps, 30'000, 0.1});
    expect_within(tether.force(), 6, 0.12);
    tether.sampling.exposure_s = NAN;
    EXPECT_EQ(tether.force().well.findings.has(Reason::unknown_exposure), matters) << fps;
  }
}

TEST(Force, NoticesAnAxisAcrossTheFieldAndChecksTheDrag) {
  Tether tether({3, 400, 60'000});
  EXPECT_EQ(tether.force({.radius_um = 1.4}).well.findings.reasons, 0);
  EXPECT_NEAR(tether.force({.radius_um = 1.4}).drag_ratio, 1, 0.08);
  EXPECT_TRUE(tether.force({.radius_um = 0.5}).well.findings.has(Reason::odd_drag));
  std::swap(tether.um, tether.other_um);
  EXPECT_TRUE(tether.force().well.findings.has(Reason::across_field));
  expect_within(tether.force({.radius_um = 1.4}), 3, 0.1);
}

TEST(Allan, IsNotRaisedByGapsNorChangedByPieces) {
  Tether tether({2, 400, 1 << 17});
  const std::vector<AllanPoint> whole = allan_variance(tether.um, tether.um.size() / 4);
  std::mt19937 random(1);
  for (double& um : tether.um) um = random() % 10 < 3 ? NAN : um;
  PiecewiseAllan pieces;
  for (std::size_t first = 0; first < tether.um.size(); first += 1 << 15)
    pieces.append(PiecewiseAllan(std::span(tether.um).subspan(first, 1 << 15)));
  for (const std::vector<AllanPoint>& points :
       {allan_variance(tether.um, tether.um.size() / 4), pieces.points()}) {
    ASSERT_EQ(points.size(), whole.size());
    // The longest means are so few that the frames which are missing change them.
    for (std::size_t i = 0; i < whole.size(); ++i)
      EXPECT_NEAR(std::sqrt(points[i].variance / whole[i].variance), 1, whole[i].frames < 1000 ? 0.03 : 0.15)
          << i;
  }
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
