#include "engine/scorecard.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

namespace beadloop::test {
namespace {

constexpr sim::Place kTruePlace{40, 50, 5};

Position off_by(double dx_px, double dz_um = 0) {
  Position position;
  position.x_px = kTruePlace.x_px + dx_px;
  position.y_px = kTruePlace.y_px;
  position.z_um = kTruePlace.z_um + dz_um;
  position.status = status::kValid;
  return position;
}

Position not_found() {
  Position position;
  position.status = status::kLost;
  return position;
}

TEST(Scorecard, CountsOnlyPresentBeadsInTheValidShare) {
  const sim::Scene scene({});
  Scorecard card(scene);
  card.add(0, off_by(0.5), kTruePlace);
  card.add(1, not_found(), kTruePlace);
  card.add(2, not_found(), sim::Place::absent());
  EXPECT_EQ(card.valid_share(), 0.5);
  EXPECT_EQ(card.false_valid(), 0);
  EXPECT_EQ(card.error().x_px, 0.5);
}

TEST(Scorecard, CallsAValidAbsentBeadWrong) {
  const sim::Scene scene({});
  Scorecard card(scene);
  for (const double dx_px : {0.1, -0.1}) card.add(0, off_by(dx_px), kTruePlace);
  card.add(1, off_by(0), sim::Place::absent());
  EXPECT_EQ(card.false_valid(), 1);
  EXPECT_TRUE(std::isinf(card.error_over_sigma().x_px));
  EXPECT_TRUE(std::isinf(card.scatter_over_bound().x_px));
}

TEST(Scorecard, ScatterLeavesOutEachBeadsOffsetInXButNotInZ) {
  const sim::Scene scene({});
  Scorecard card(scene, 2);
  for (int replay = 0; replay < 10; ++replay) {
    for (const double dx_px : {0.25, -0.25}) {
      card.add(0, off_by(1 + dx_px, 0.5), kTruePlace);
      card.add(1, off_by(-2 + dx_px, 0.5), kTruePlace);
    }
  }
  // Two distinct frames leave one degree of freedom, however often they are played.
  const double scatter_px = 0.25 * std::numbers::sqrt2;
  EXPECT_NEAR(card.scatter().x_px, scatter_px, 1e-9);
  EXPECT_NEAR(card.scatter_over_bound().x_px, scatter_px / scene.bound(kTruePlace.z_um).x_px, 1e-6);
  EXPECT_EQ(card.scatter().z_um, 0.5);
  EXPECT_GT(card.error().x_px, 1.5);
}

TEST(Scorecard, ScatterLeavesOutACentreThatMovesWithZ) {
  const sim::Scene scene({});
  Scorecard card(scene);
  for (int frame = 0; frame < 1000; ++frame) {
    const double rise_um = std::sin(0.01 * frame);
    card.add(0, off_by(0.3 * rise_um * rise_um + (frame % 2 == 0 ? 0.01 : -0.01), rise_um),
             {kTruePlace.x_px, kTruePlace.y_px, kTruePlace.z_um + rise_um});
  }
  EXPECT_NEAR(card.scatter().x_px, 0.01, 1e-4);
}

}  // namespace
}  // namespace beadloop::test
