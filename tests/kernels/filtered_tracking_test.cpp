// Tracking through a chain of filters.
// Labels of all: cuda_sanitized on cuda, many_kernels on opencl
#include <algorithm>
#include <cmath>

#include "kernels/filterer.hpp"
#include "sim/motion.hpp"
#include "support/files.hpp"
#include "support/platforms.hpp"

namespace beadloop::test {
namespace {

FilterChain chain_of(const std::vector<std::string>& specs, FilterChain first = {}) {
  std::ranges::copy(parse_filters(specs, {}), std::back_inserter(first));
  return first;
}

Rig rig_through(const sim::Settings& settings, const std::vector<std::string>& specs) {
  const sim::Scene scene(settings);
  return Rig(settings, chain_of(specs, has_fixed_pattern(settings) ? correction_for(scene) : FilterChain()));
}

sim::Settings with_bad_sensor(sim::Settings settings) {
  settings.gain_noise = 0.03;
  settings.dark_pattern_e = 150;
  settings.hot_pixels = settings.dead_pixels = 0.0005;
  return settings;
}

class FilteredTracking : public OnEachPlatform {};
ON_EACH_PLATFORM(FilteredTracking);

// The beads lie at the image's corner and inside it. The last two chains filter whole frames.
TEST_P(FilteredTracking, RegionsGetThePixelsOfTheFilteredFrame) {
  const sim::Scene scene(with_bad_sensor(quick(4)));
  const FilterChain correction = correction_for(scene);
  const int roi = scene.settings().roi;
  std::vector<sim::Place> places = sim::Motion(scene).next();
  places[0] = {0.45 * roi, 0.4 * roi, 5};
  Image frame(scene.format());
  scene.render(places, 0, frame.pixels());
  for (const FilterChain& chain :
       {correction, chain_of({"gaussian5"}),
        chain_of({"convolve:1,2,0/1,3,1:5", "recursive:0.7,-0.3:right,up"}, correction),
        chain_of({"flatten:2", "gaussian:1"}, correction),
        chain_of({"gaussian:1", "resize:1.0", "gaussian:0.5"}), chain_of({"flatten:100"}, correction),
        chain_of({"flatten:30", "gaussian:1"})}) {
    Calibration calibration{roi};
    for (const sim::Place& place : places) calibration.beads.push_back({place.x_px, place.y_px});
    const auto filterer = make_filterer(chain, scene.format(), {BackendKind::cpu});
    Image filtered(filterer->format());
    filterer->apply(frame.view(), filtered.pixels());
    const std::vector<Position> expected =
        Tracker(calibration, filterer->format(), {BackendKind::cpu}).track(filtered.view());
    calibration.filters = chain;
    const std::vector<Position> positions =
        Tracker(calibration, scene.format(), options()).track(frame.view());
    for (std::size_t i = 0; i < positions.size(); ++i) {
      EXPECT_NEAR(positions[i].x_px, expected[i].x_px, 1e-3) << describe(chain) << ", bead " << i;
      EXPECT_NEAR(positions[i].y_px, expected[i].y_px, 1e-3) << describe(chain) << ", bead " << i;
    }
  }
}

// Each kind of pixel is loaded its own way, and a mask that is this dense has pixels on the rim of every
// region.
TEST_P(FilteredTracking, CorrectionSuitsEveryKindOfPixel) {
  sim::Settings settings = with_bad_sensor(quick(2));
  settings.dead_pixels = 0.02;
  for (const int bits : {8, 12, 32}) {
    settings.bits = std::min(bits, 16);
    const sim::Scene scene(settings);
    Image frame(scene.format());
    scene.render(sim::Motion(scene).next(), 0, frame.pixels());
    const FilterChain correction = correction_for(scene);
    const auto filtered = [&](const FilterChain& chain) {
      const auto filterer = make_filterer(chain, frame.view().format, {BackendKind::cpu});
      Image result(filterer->format());
      filterer->apply(frame.view(), result.pixels());
      return result;
    };
    if (bits == 32) frame = filtered({});
    const Image corrected = filtered(correction);
    const Calibration beads{settings.roi, scene.anchors()};
    const Position expected =
        Tracker(beads, corrected.view().format, {BackendKind::cpu}).track(corrected.view())[1];
    BackendOptions live = options();
    live.live = true;
    const Position position = Tracker({.roi_px = beads.roi_px, .beads = beads.beads, .filters = correction},
                                      frame.view().format, live)
                                  .track(frame.view())[1];
    EXPECT_NEAR(position.x_px, expected.x_px, 3e-4) << bits;
    EXPECT_NEAR(position.y_px, expected.y_px, 3e-4) << bits;
  }
}

// Labels: extended on opencl, slow
TEST_P(FilteredTracking, PositionsStayOnTheSensor) {
  for (const char* spec : {"bin:2", "resize:0.5:nearest"}) {
    Rig rig = rig_through({.beads = 2, .frames_per_plane = 2}, {spec});
    EXPECT_NEAR(rig.calibration.beads[1].x_px, rig.scene.anchors()[1].x_px, 0.5);
    Tracker tracker = rig.tracker(options());
    const Scorecard score = rig.score(tracker, 100);
    EXPECT_EQ(score.valid_share(), 1) << spec;
    // Halving the size leaves rings two pixels wide, which cannot be shifted exactly.
    EXPECT_TRUE(all_between(score.error_over_sigma(), 0.85, 1.35)) << spec;
  }
}

// Labels: slow
TEST_P(FilteredTracking, SaturationIsThatOfTheSensor) {
  const sim::Scene scene(with_bad_sensor(quick(2)));
  Image frame(scene.format());
  scene.render(sim::Motion(scene).next(), 0, frame.pixels());
  const Point bead = scene.anchors()[1];
  frame.pixels().row<std::uint8_t>(std::lround(bead.y_px) + 9)[std::lround(bead.x_px) - 11] = 255;
  const FilterChain correction = correction_for(scene);
  for (const FilterChain& chain :
       {correction, chain_of({"gaussian:1"}, correction), chain_of({"flatten:100"}, correction)}) {
    Tracker tracker({.roi_px = scene.settings().roi, .beads = scene.anchors(), .filters = chain},
                    scene.format(), options());
    const std::vector<Position>& positions = tracker.track(frame.view());
    EXPECT_EQ(positions[0].status, status::kValid | status::kNoZ) << describe(chain);
    EXPECT_EQ(positions[1].status, status::kValid | status::kNoZ | status::kSaturated) << describe(chain);
  }
}

// Labels: slow
TEST(FilteredPrecision, CorrectionBringsTheFitBackToTheBound) {
  const sim::Settings settings = with_bad_sensor({.beads = 4, .frames_per_plane = 4, .wander_px = 3});
  Rig rig = rig_through(settings, {});
  Tracker corrected = rig.tracker({BackendKind::cpu});
  const Scorecard score = rig.score(corrected, 400);
  EXPECT_EQ(score.valid_share(), 1);
  EXPECT_TRUE(all_between(score.error_over_bound(), 0.9, 1.15));
  EXPECT_TRUE(all_between(score.error_over_sigma(), 0.9, 1.15));

  rig.calibration.filters.clear();
  Tracker uncorrected = rig.tracker({BackendKind::cpu});
  EXPECT_GT(rig.score(uncorrected, 100).error_over_bound().x_px, 1.4);
}

// Labels: slow
TEST(FilteredPrecision, ErrorBarsAreScaledForSmoothing) {
  for (const char* spec : {"gaussian:1", "gaussian:2.5", "resize:1.5", "bandpass:4,30", "laplacian"}) {
    Rig rig = rig_through({.beads = 4, .roi = 48, .frames_per_plane = 3}, {spec});
    for (const MethodKind method : {MethodKind::fit, MethodKind::qi}) {
      Tracker tracker = rig.tracker({.kind = BackendKind::cpu, .method = {method}});
      const Scorecard score = rig.score(tracker, 100);
      EXPECT_EQ(score.valid_share(), 1) << spec;
      // The factor suits the fit. The other ways of tracking are left with bars that may be too small by
      // what docs/filters.md warns of.
      EXPECT_TRUE(all_between(score.error_over_sigma(), 0.8, method == MethodKind::fit ? 1.2 : 1.5)) << spec;
    }
    rig.calibration.models.clear();
    Tracker tracker = rig.tracker({BackendKind::cpu});
    EXPECT_THAT(rig.score(tracker, 100).error_over_sigma().x_px,
                testing::AllOf(testing::Gt(0.85), testing::Lt(1.4)))
        << spec;
  }
}

// Smoothing turns noise into blobs.
// Labels: extended, slow
TEST(FilteredTrust, SmoothedNoiseIsNotABead) {
  for (const char* spec : {"gaussian:1", "gaussian:3", "bandpass:5,12"}) {
    Rig rig = rig_through(quick(49), {spec});
    for (const bool calibrated : {true, false}) {
      if (!calibrated) rig.calibration.models.clear();
      for (const MethodKind method : {MethodKind::fit, MethodKind::symmetry, MethodKind::gauss}) {
        Tracker tracker = rig.tracker({.kind = BackendKind::cpu, .method = {method}});
        for (int frame = 0; frame < 18; ++frame)
          ASSERT_TRUE(std::ranges::none_of(tracker.track(rig.render({}).view()), &Position::valid)) << spec;
      }
    }
  }
}

}  // namespace
}  // namespace beadloop::test
