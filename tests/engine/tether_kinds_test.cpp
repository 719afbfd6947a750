#include "engine/live/tether_kinds.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace beadloop::test {
namespace {

/// One value in each bin, or none where it is not a number.
std::vector<Timeline::Cell> bins_with(std::initializer_list<float> values) {
  std::vector<Timeline::Cell> bins;
  for (const float value : values) bins.push_back({value, value, value, std::isnan(value) ? 0U : 1U});
  return bins;
}

auto is_point(double turns, double extension_um) {
  return testing::FieldsAre(testing::DoubleNear(turns, 1e-6), testing::DoubleNear(extension_um, 1e-6), 0);
}

TEST(Timelines, GiveARotationCurveAtOneForceEvenWhereTheMagnetWasNotRead) {
  const std::vector<Timeline::Cell> turns = bins_with({NAN, 0, 0, 0, -9, NAN, 9, 9});
  EXPECT_THAT(widest_stretch(turns, bins_with({NAN, 1, 3, 5, 5, NAN, 5, 2}), 0.1), testing::Pair(3, 7));
  EXPECT_THAT(widest_stretch(turns, {}, 0), testing::Pair(0, 8));
}

// The height in that bin is still the relaxed one, and would hide a double tether's cusp.
TEST(Timelines, GiveNoPointForAReadingOfAMagnetThatWasPassing) {
  EXPECT_THAT(live_curve(bins_with({0, 0, 0, 0.5, 1, 1, 1}), bins_with({2, 2, 2, 2, 1.95, 1.9, 1.9})),
              testing::ElementsAre(is_point(0, 2), is_point(1, 1.9)));
}

TEST(Timelines, GivePointsAlongASlowRamp) {
  EXPECT_THAT(live_curve(bins_with({-0.2, 0, 0.2, 0.4, 0.6, 0.8}), bins_with({2, 2, 2, 1.9, 1.8, 1.7})),
              testing::ElementsAre(is_point(0.1, 2), is_point(0.5, 1.85)));
}

}  // namespace
}  // namespace beadloop::test
