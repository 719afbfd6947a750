#include "sim/instrument.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace beadloop::test {
namespace {

TEST(Instrument, ATetherHasItsChainsLengthAndItsWallsDrag) {
  // Marko and Siggia's law gives 80% of the contour at 6.8 kT over the persistence length.
  const double force_pn = 6.8 * 1.380649e-5 * 297 / 0.05;
  sim::Instrument instrument({.stuck = 1, .contour_um = 10, .force_pn = force_pn, .magnet_mm = 0},
                             {.beads = 2}, 0.002, 1e-9);
  constexpr int kFrames = 200'000;
  double height_um = 0;
  double steps_um2 = 0;
  for (int frame = 0; frame < kFrames; ++frame) {
    const double before_um = instrument.mean_um(1)[0];
    instrument.advance();
    height_um += instrument.mean_um(1)[2] / kFrames;
    steps_um2 += std::pow(instrument.mean_um(1)[0] - before_um, 2) / kFrames;
  }
  EXPECT_NEAR(height_um, 8, 0.05);
  // A bead of this radius diffuses by 0.1671 um^2/s far from a wall, and by 8.3% less here.
  EXPECT_NEAR(steps_um2 / (2 * 0.002), 0.1671 * 0.917, 0.002);
  EXPECT_THAT(instrument.mean_um(0), testing::Each(0));
}

TEST(Instrument, AHairpinOpensWithForce) {
  for (const auto& [force_pn, share] : {std::pair(13.5, 0.08), {14.0, 0.5}, {14.5, 0.92}}) {
    sim::Instrument instrument({.stuck = 0, .hairpins = 1, .force_pn = force_pn, .magnet_mm = 0},
                               {.beads = 1}, 0.005, 0.005);
    std::array<double, 2> frames{};
    std::array<double, 2> heights_um{};
    for (int frame = 0; frame < 40'000; ++frame) {
      instrument.advance();
      ++frames[instrument.is_open(0) ? 1 : 0];
      heights_um[instrument.is_open(0) ? 1 : 0] += instrument.mean_um(0)[2];
    }
    EXPECT_NEAR(frames[1] / 40'000, share, 0.05);
    EXPECT_NEAR(heights_um[1] / frames[1] - heights_um[0] / frames[0], 0.02 * 0.96, 0.001);
  }
}

// Mosconi and others (2009) saw DNA buckle at about 10 pN nm under 1 pN, and then shorten by some 45 nm a
// turn.
TEST(Tether, ShortensBeyondBucklingUnlessItIsNicked) {
  sim::Tether tether{sim::TetherKind::coilable, 2, 0.05, 0.0041};
  EXPECT_EQ(tether.under(1, 5).free_um, 2);
  EXPECT_NEAR(tether.under(1, 20).torque_pn_um, 0.011, 0.003);
  EXPECT_NEAR(0.85 * (tether.under(1, 20).free_um - tether.under(1, 21).free_um), 0.045, 0.015);
  EXPECT_EQ(tether.under(0.3, -12).free_um, tether.under(0.3, 12).free_um);
  EXPECT_EQ(tether.under(3, -30).free_um, 2) << "it melts";
  tether.kind = sim::TetherKind::nicked;
  EXPECT_EQ(tether.under(1, 30).free_um, 2);
  tether.kind = sim::TetherKind::doubled;
  EXPECT_LT(tether.under(1, 0.5).free_um, 1.9);
}

TEST(Instrument, ActuatorsLagAndStopAtTheirLimits) {
  sim::Instrument instrument({.magnet_mm = 3, .piezo_range_um = 2, .piezo_lag_s = 0.01}, {}, 0.01, 0.01);
  EXPECT_TRUE(instrument.command("piezo_um", 50) && instrument.command("magnet_mm", -4));
  EXPECT_FALSE(instrument.command("break", 4) || instrument.command("laser", 1));
  instrument.advance();
  EXPECT_NEAR(instrument.defocus_um(), 2 * (1 - std::exp(-1)), 1e-9);
  EXPECT_NEAR(instrument.force_pn(), 50 * std::exp(-2.9 / 1.5), 1e-9);
  for (int frame = 0; frame < 200; ++frame) instrument.advance();
  EXPECT_NEAR(instrument.force_pn(), 50, 1e-6);
}

TEST(Instrument, TethersBreakByThemselvesAndTheirBeadsLeave) {
  const sim::Scene scene({.beads = 100, .roi = 16});
  sim::Instrument instrument({.stuck = 0, .breaks_per_s = 0.1, .force_pn = 10, .magnet_mm = 0},
                             scene.settings(), 0.01, 0.01);
  for (int frame = 0; frame < 255; ++frame) instrument.advance();
  EXPECT_NEAR(std::ranges::count(instrument.paths(scene), 0, &std::vector<sim::Place>::size), 50, 15);
}

}  // namespace
}  // namespace beadloop::test
