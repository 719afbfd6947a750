#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "sim/motion.hpp"
#include "sim/scene.hpp"

namespace beadloop::test {
namespace {

using testing::AllOf;
using testing::Gt;
using testing::Lt;

/// So much light that the noise is 0.05% of the background.
sim::Settings brightly_lit(sim::Settings settings) {
  settings.bits = 16;
  settings.background = 0.4;
  settings.full_well_e = 1e7;
  return settings;
}

/// A frame as light over the background, less 1.
class Contrast {
 public:
  Contrast(const sim::Scene& scene, const std::vector<sim::Place>& beads) : width_(scene.format().width) {
    Image image(scene.format());
    scene.render(beads, 0, image.pixels());
    values_ = to_floats(image.view());
    const auto background = static_cast<float>(scene.settings().background * scene.format().full_scale);
    for (float& value : values_) value = value / background - 1;
  }

  [[nodiscard]] double at(int x, int y) const { return values_[y * width_ + x]; }
  [[nodiscard]] double between(double x, double y) const {
    const auto left = static_cast<int>(x);
    const auto top = static_cast<int>(y);
    return std::lerp(std::lerp(at(left, top), at(left + 1, top), x - left),
                     std::lerp(at(left, top + 1), at(left + 1, top + 1), x - left), y - top);
  }

 private:
  int width_;
  std::vector<float> values_;
};

/// The share of the rings' energy, within a 64 px region, that is in angular orders above `order`.
double share_above(int order, const Contrast& image, const Point& centre) {
  constexpr int kAngles = 64;
  double all = 0;
  double low = 0;
  for (int r = 1; r < 32; ++r) {
    std::vector<std::complex<double>> harmonics(order + 1);
    for (int step = 0; step < kAngles; ++step) {
      const double angle = 2 * std::numbers::pi * step / kAngles;
      const double value =
          image.between(centre.x_px + r * std::cos(angle), centre.y_px + r * std::sin(angle));
      all += r * value * value / kAngles;
      for (int m = 0; m <= order; ++m) harmonics[m] += value * std::polar(1.0 / kAngles, m * angle);
    }
    for (int m = 0; m <= order; ++m) low += (m == 0 ? 1 : 2) * r * std::norm(harmonics[m]);
  }
  return 1 - low / all;
}

/// The largest difference between the 64 px regions around two places.
double difference(const Contrast& one, const Point& here, const Contrast& other, const Point& there) {
  double largest = 0;
  for (int y = -32; y < 32; ++y) {
    for (int x = -32; x < 32; ++x) {
      largest = std::max(largest, std::abs(one.between(here.x_px + x, here.y_px + y) -
                                           other.between(there.x_px + x, there.y_px + y)));
    }
  }
  return largest;
}

std::vector<sim::Place> at_anchors(const sim::Scene& scene, double z_um) {
  std::vector<sim::Place> beads;
  beads.reserve(scene.anchors().size());
  for (const Point& anchor : scene.anchors()) beads.push_back({anchor.x_px, anchor.y_px, z_um});
  return beads;
}

TEST(RealLooking, BeadsAreAsFarFromRoundAsAPhotographedOne) {
  const sim::Scene scene(brightly_lit({.irregular = 1}));
  for (const double z_um : {3.5, 6.5}) {
    const Contrast image(scene, at_anchors(scene, z_um));
    for (const Point& anchor : scene.anchors()) {
      EXPECT_THAT(share_above(0, image, anchor), AllOf(Gt(0.03), Lt(0.16)));
      EXPECT_THAT(share_above(4, image, anchor), AllOf(Gt(0.001), Lt(0.02)));
    }
    EXPECT_GT(difference(image, scene.anchors()[0], image, scene.anchors()[1]), 0.1);
  }
}

TEST(RealLooking, EachBeadHasTheBoundOfItsOwnShape) {
  const sim::Scene scene({.irregular = 1});
  const sim::Place round = sim::Scene({}).bound(5);
  for (std::size_t bead = 1; bead < scene.anchors().size(); ++bead) {
    EXPECT_GT(std::abs(scene.bound(5, bead).x_px / scene.bound(5, 0).x_px - 1), 1e-4);
    EXPECT_NEAR(scene.bound(5, bead).x_px / round.x_px, 1, 0.2);
  }
}

TEST(RealLooking, OneBeadIn16IsLostAndOneHasANeighbourThatKeepsClearOfTheRest) {
  for (int seed = 0; seed < 50; ++seed) {
    const sim::Layout layout(sim::real_looking({.beads = 64, .seed = seed}));
    EXPECT_EQ(std::ranges::count(layout.lost, true), 4);
    EXPECT_FALSE(layout.lost[0]);
    int crowded = 0;
    for (const sim::Neighbour& neighbour : layout.neighbours) {
      for (std::size_t bead = 0; bead < layout.anchors.size(); ++bead) {
        const double apart_px = std::hypot(neighbour.anchor.x_px - layout.anchors[bead].x_px,
                                           neighbour.anchor.y_px - layout.anchors[bead].y_px);
        // Anchors are up to a pixel off the grid.
        if (apart_px > 62) continue;
        ++crowded;
        EXPECT_THAT(apart_px, AllOf(Gt(36), Lt(56)));
        EXPECT_EQ(bead, neighbour.follows);
        EXPECT_NE(bead, 0);
      }
    }
    EXPECT_EQ(crowded, 4);
  }
}

TEST(RealLooking, FourBeadsAreAllThereAndAlone) {
  const sim::Layout layout({.beads = 4, .neighbour_share = 1, .lost_share = 1, .repeat_beads = 4});
  EXPECT_THAT(layout.lost, testing::Each(false));
  EXPECT_TRUE(layout.neighbours.empty());
}

TEST(RealLooking, ALostBeadIsInTheStackButNotInTheMovie) {
  const sim::Scene scene(brightly_lit({.beads = 9, .lost_share = 0.3}));
  const std::vector<sim::Place> truth = sim::Motion(scene).next();
  const Contrast movie(scene, truth);
  const Contrast stack(scene, sim::stack_places(scene, 0, 5));
  const Contrast empty(scene, {});
  EXPECT_EQ(std::ranges::count_if(truth, &sim::Place::present), 6);
  for (std::size_t bead = 0; bead < truth.size(); ++bead) {
    const Point& anchor = scene.anchors()[bead];
    EXPECT_GT(difference(stack, anchor, empty, anchor), 0.1);
    EXPECT_EQ(difference(movie, anchor, empty, anchor) > 0.1, truth[bead].present());
  }
}

TEST(RealLooking, ANeighbourFollowsTheFocusAtItsOwnHeight) {
  const sim::Scene scene(brightly_lit({.beads = 9, .neighbour_wander_px = 0, .neighbour_share = 0.1}));
  const sim::Scene plain(brightly_lit({.beads = 9, .z_min_um = 2, .z_max_um = 8}));
  ASSERT_EQ(scene.layout().neighbours.size(), 1);
  const sim::Neighbour& neighbour = scene.layout().neighbours[0];
  const Point& anchor = scene.anchors()[neighbour.follows];
  for (const double z_um : {3.0, 7.0}) {
    std::vector<sim::Place> beads = at_anchors(scene, z_um);
    const Contrast image(scene, beads);
    beads.push_back({neighbour.anchor.x_px, neighbour.anchor.y_px, z_um + neighbour.above_um});
    EXPECT_LT(difference(image, anchor, Contrast(plain, beads), anchor), 0.005);
  }
}

// Labels: slow
TEST(RealLooking, EachBeadLooksLikeItsTwinAmongTheFirst16) {
  sim::Settings settings = brightly_lit(sim::real_looking({.beads = 16, .neighbour_wander_px = 0}));
  settings.neighbour_share = 0.5;
  settings.dark_pattern_e = 1e5;
  const sim::Scene few(settings);
  settings.beads = 45;
  const sim::Scene many(settings);
  const Contrast small(few, at_anchors(few, 5));
  const Contrast large(many, at_anchors(many, 5));
  for (std::size_t bead = 0; bead < many.anchors().size(); ++bead) {
    const Point& twin = few.anchors()[many.layout().kinds[bead]];
    EXPECT_LT(difference(large, many.anchors()[bead], small, twin), 0.005) << bead;
  }
}

}  // namespace
}  // namespace beadloop::test
