// Every method on every platform against its reference, for each pixel type, odd sizes and padded rows.
// It is small enough to run under an interpreter or a sanitizer.
// Labels of all: cuda_sanitized on cuda
#include <cmath>
#include <map>

#include "reference/fit.hpp"
#include "reference/methods.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

struct Shape {
  PixelType type;
  int roi_px;
};

// The pool pads every row. The last region is too large for a work group's own memory in OpenCL.
constexpr std::array kShapes{Shape{PixelType::u8, 32}, Shape{PixelType::u16, 27}, Shape{PixelType::f32, 71}};

struct Case {
  Calibration calibration;
  Image image;
  sim::Place truth;
};

Case make_case(const Shape& shape, bool imperfect) {
  Rig rig({.beads = 1,
           .roi = shape.roi_px,
           .pixel_um = 4.0 / shape.roi_px,
           .bead_radius_um = 0.5,
           .bits = shape.type == PixelType::u8 ? 8 : 14,
           .background = imperfect ? 0.3 : 0.42,
           .z_min_um = 1.2,
           .z_max_um = 1.9,
           .z_step_um = 0.05,
           .frames_per_plane = 2,
           .lopsided = imperfect ? 0.1 : 0,
           .astigmatism = imperfect ? 0.03 : 0,
           .gain_noise = imperfect ? 0.01 : 0});
  sim::Place truth = rig.places(0, 0, 1.63)[0];
  truth = {std::floor(truth.x_px) + 1.27, std::floor(truth.y_px) - 0.78, truth.z_um};
  Image image = rig.render({truth});
  if (shape.type == PixelType::f32) {
    const std::vector<float> pixels = to_floats(image.view());
    image = Image({image.view().format.width, image.view().format.height, PixelType::f32});
    std::ranges::copy(pixels, image.pixels().row<float>(0));
  }
  return {rig.calibration, image, truth};
}

// Under an emulator, making a case takes longer than tracking it.
Case bead_in(const Shape& shape, bool imperfect = false) {
  static std::map<std::tuple<PixelType, int, bool>, Case> made;
  const std::tuple key(shape.type, shape.roi_px, imperfect);
  if (!made.contains(key)) made.emplace(key, make_case(shape, imperfect));
  return made.at(key);
}

class Conformance : public OnEachPlatform {
 protected:
  /// The second look, which starts from the first one's answer.
  static Position settled(Tracker& tracker, const Image& image) {
    tracker.track(image.view());
    return tracker.track(image.view())[0];
  }

  /// The first bead of one frame, on this platform and on the CPU.
  static std::pair<Position, Position> here_and_on_cpu(Rig& rig, const std::vector<sim::Place>& truth) {
    const Image image = rig.render(truth);
    Tracker tracker = rig.tracker(options());
    Tracker cpu = rig.tracker({BackendKind::cpu});
    return {settled(tracker, image), settled(cpu, image)};
  }

  static void expect_profile_method(const Method& method) {
    for (const Shape& shape : kShapes) {
      SCOPED_TRACE(shape.roi_px);
      const Case c = bead_in(shape);
      Tracker tracker(c.calibration, c.image.view().format, options(method));
      const Position ours = settled(tracker, c.image);
      ASSERT_EQ(ours.status, status::kValid);
      const Point exact =
          reference::centre(c.image.view(), shape.roi_px, method, {c.truth.x_px, c.truth.y_px});
      EXPECT_NEAR(ours.x_px, exact.x_px, 1e-3);
      EXPECT_NEAR(ours.y_px, exact.y_px, 1e-3);
      EXPECT_NEAR(ours.z_um, reference::height_um(c.image.view(), c.calibration, method, exact), 5e-4);
      EXPECT_TRUE(is_at(ours, c.truth));
    }
  }

  static void expect_gaussian(const Method& method) {
    for (const Shape& shape : kShapes) {
      SCOPED_TRACE(shape.roi_px);
      const int size = shape.roi_px + 9;
      const Point truth{std::floor(size / 2.0) + 1.3, std::floor(size / 2.0) - 0.8};
      const Image image = spot_image({size, size, shape.type}, truth, 150, 2.2, 8, shape.roi_px);
      Tracker tracker({shape.roi_px, {{size / 2.0, size / 2.0}}}, image.view().format, options(method));
      const Position ours = settled(tracker, image);
      ASSERT_EQ(ours.status, status::kValid | status::kNoZ);
      const std::vector<double> exact =
          reference::gaussian(image.view(), shape.roi_px, method.kind == MethodKind::gauss,
                              {truth.x_px, truth.y_px, 150, 2.2, 8});
      EXPECT_NEAR(ours.x_px, exact[0], 5e-4);
      EXPECT_NEAR(ours.y_px, exact[1], 5e-4);
      const std::vector<float> parameters = tracker.parameters();
      ASSERT_EQ(parameters.size(), 3);
      for (int i = 0; i < 3; ++i) EXPECT_NEAR(parameters[i] / exact[2 + i], 1, 1e-3);
    }
  }
};
ON_EACH_PLATFORM(Conformance);

// Labels: emulated on NEON
TEST_P(Conformance, Fit) {
  for (const Shape& shape : kShapes) {
    SCOPED_TRACE(shape.roi_px);
    const Case c = bead_in(shape);
    Tracker tracker(c.calibration, c.image.view().format, options());
    const Position ours = settled(tracker, c.image);
    ASSERT_EQ(ours.status, status::kValid);
    const Position exact = reference::fit(c.image.view(), c.calibration, 0, ours);
    EXPECT_NEAR(ours.x_px, exact.x_px, 5e-4);
    EXPECT_NEAR(ours.y_px, exact.y_px, 5e-4);
    EXPECT_NEAR(ours.z_um, exact.z_um, 2e-4);
  }
}

void expect_near_reference(const Position& ours, const Position& exact, double error_bars, double share) {
  EXPECT_NEAR(ours.x_px, exact.x_px, error_bars * exact.sigma_x_px);
  EXPECT_NEAR(ours.y_px, exact.y_px, error_bars * exact.sigma_y_px);
  EXPECT_NEAR(ours.z_um, exact.z_um, error_bars * exact.sigma_z_um);
  EXPECT_NEAR(ours.sigma_x_px / exact.sigma_x_px, 1, share);
  EXPECT_NEAR(ours.sigma_z_um / exact.sigma_z_um, 1, share);
}

// Labels: slow, slow_emulated
TEST_P(Conformance, FitOfALearntImage) {
  for (const Shape& shape : kShapes) {
    SCOPED_TRACE(shape.roi_px);
    Case c = bead_in(shape, true);
    BeadModel& model = c.calibration.models[0];
    ASSERT_FALSE(model.image.empty() || model.gains.empty());
    model.centre_px.clear();
    Tracker tracker(c.calibration, c.image.view().format, options());
    const Position ours = settled(tracker, c.image);
    ASSERT_EQ(ours.status, status::kValid);
    expect_near_reference(ours, reference::fit(c.image.view(), c.calibration, 0, ours), 0.25, 0.02);
  }
}

/// Lets only this share of the light reach a square to the right of the bead's centre.
void shade(Case& c, int roi_px, float share) {
  const auto left = static_cast<int>(c.truth.x_px) + roi_px / 6;
  const auto top = static_cast<int>(c.truth.y_px) - roi_px / 4;
  with_pixel_type(c.image.view().format.type, [&]<class Pixel>(Pixel) {
    for (int y = top; y < top + roi_px / 4; ++y) {
      for (Pixel& pixel : std::span(c.image.pixels().row<Pixel>(y) + left, roi_px / 4))
        pixel = static_cast<Pixel>(share * static_cast<float>(pixel));
    }
  });
}

// The kernels keep their weights while these are within the noise of the best ones, so they differ a little
// more.
TEST_P(Conformance, RobustWeights) {
  for (const Shape& shape : kShapes) {
    SCOPED_TRACE(shape.roi_px);
    Case c = bead_in(shape);
    shade(c, shape.roi_px, 0.85F);
    Tracker tracker(c.calibration, c.image.view().format, options());
    const Position ours = settled(tracker, c.image);
    ASSERT_TRUE(ours.valid());
    const Position exact = reference::fit(c.image.view(), c.calibration, 0, ours);
    expect_near_reference(ours, exact, 0.3, 0.1);
    const Position unweighted =
        reference::fit(c.image.view(), c.calibration, 0, ours, reference::Weights::equal);
    EXPECT_GT(std::hypot((unweighted.x_px - exact.x_px) / exact.sigma_x_px,
                         (unweighted.y_px - exact.y_px) / exact.sigma_y_px,
                         (unweighted.z_um - exact.z_um) / exact.sigma_z_um),
              2);
  }
}

TEST_P(Conformance, FitUnderDebris) {
  Case c = bead_in(kShapes[0]);
  Tracker tracker(c.calibration, c.image.view().format, options());
  tracker.track(c.image.view());
  const auto left = static_cast<int>(c.truth.x_px) + 5;
  for (int y = 14; y < 22; ++y) std::fill_n(c.image.pixels().row<std::uint8_t>(y) + left, 8, 0);
  const Position ours = settled(tracker, c.image);
  EXPECT_EQ(ours.status, status::kValid | status::kCrowded);
  EXPECT_TRUE(is_at(ours, c.truth));
}

// Left out and not subtracted, the neighbour would widen the error bars by half or more.
// Labels: slow_emulated
TEST_P(Conformance, FitBesideANeighbour) {
  static Rig rig({.beads = 1,
                  .roi = 32,
                  .pixel_um = 0.125,
                  .bead_radius_um = 0.5,
                  .z_min_um = 1.2,
                  .z_max_um = 1.9,
                  .z_step_um = 0.05,
                  .frames_per_plane = 3,
                  .neighbour_px = 24,
                  .neighbour_wander_px = 0.5});
  ASSERT_EQ(rig.calibration.models[0].neighbours.size(), 1);
  Tracker tracker = rig.tracker(options());
  const std::vector<sim::Place> truth = rig.places(0.3, -0.2, 1.6);
  Image image(rig.scene.format());
  rig.scene.render(truth, 0, image.pixels());
  const Position ours = settled(tracker, image);
  EXPECT_EQ(ours.status, status::kValid | status::kCrowded);
  EXPECT_TRUE(is_at(ours, truth[0]));
  EXPECT_LT(ours.sigma_x_px, 1.25 * rig.scene.bound(1.6).x_px);
}

/// A bead with a lump, which is calibrated with a film of a turn if it `turns`.
sim::Settings lumpy(bool turns) {
  return {.beads = 1,
          .roi = 33,
          .pixel_um = 0.125,
          .bead_radius_um = 0.5,
          .z_min_um = 1.2,
          .z_max_um = 1.9,
          .z_step_um = 0.05,
          .frames_per_plane = 3,
          .wander_px = 0.3,
          .irregular = turns ? 0.0 : 1.5,
          .marker_um = turns ? 0.2 : 0,
          .turns_per_frame = turns ? 0.01 : 0};
}

// The CPU is the reference for these two, and the truth is the CPU's.
TEST_P(Conformance, FitWithAnAngle) {
  static Rig rig(lumpy(true));
  std::vector<sim::Place> truth = rig.places(0.3, -0.2, 1.6);
  truth[0].angle_rad = 2.2;
  const auto [ours, exact] = here_and_on_cpu(rig, truth);
  ASSERT_EQ(ours.status, status::kValid);
  expect_near_reference(ours, exact, 0.25, 0.02);
  EXPECT_NEAR(ours.angle_rad, exact.angle_rad, 0.25 * exact.sigma_angle_rad);
  EXPECT_NEAR(ours.sigma_angle_rad / exact.sigma_angle_rad, 1, 0.02);
  EXPECT_NEAR(exact.angle_rad, truth[0].angle_rad, 6 * exact.sigma_angle_rad);
}

TEST_P(Conformance, FitOfABeadThatHasTurned) {
  static Rig rig(lumpy(false));
  std::vector<sim::Place> truth = rig.places(0.3, -0.2, 1.6);
  truth[0].angle_rad = 1;
  const auto [ours, exact] = here_and_on_cpu(rig, truth);
  ASSERT_EQ(ours.status, status::kValid);
  expect_near_reference(ours, exact, 0.25, 0.05);
  EXPECT_TRUE(is_at(exact, truth[0]));
}

// Labels: extended on opencl, emulated on NEON
TEST_P(Conformance, Qi) {
  expect_profile_method({.kind = MethodKind::qi});
}

// Labels: extended on opencl
TEST_P(Conformance, QiWithOtherSettings) {
  expect_profile_method({.kind = MethodKind::qi,
                         .iterations = 8,
                         .min_radius_px = 2,
                         .max_radius_px = 11.5,
                         .radial_coverage = 2.5,
                         .angular_coverage = 1.3,
                         .radial_weights = {2, 0.5}});
}

// Labels: extended on opencl
TEST_P(Conformance, Xcor) {
  expect_profile_method({.kind = MethodKind::xcor, .band_px = 9});
}

// Labels: extended on opencl
TEST_P(Conformance, Com) {
  expect_profile_method({.kind = MethodKind::com, .iterations = 20});
}

// Labels: extended on opencl
TEST_P(Conformance, Symmetry) {
  expect_profile_method({.kind = MethodKind::symmetry});
}

// Labels: extended on opencl
TEST_P(Conformance, Gauss) {
  expect_gaussian({.kind = MethodKind::gauss});
}

// Labels: extended on opencl
TEST_P(Conformance, Formula) {
  expect_gaussian(gaussian_formula());
}

}  // namespace
}  // namespace beadloop::test
