#include "support/rig.hpp"

#include <fmt/format.h>

#include <cmath>
#include <random>

#include "calibration/calibrate.hpp"
#include "drivers/simulator.hpp"
#include "sim/motion.hpp"

namespace beadloop::test {

Tracker::Tracker(const Calibration& calibration, const ImageFormat& format, const BackendOptions& options)
    : pool_(std::make_unique<FramePool>(format, 1)),
      backend_(make_backend(calibration, *pool_, options)),
      positions_(calibration.beads.size()) {}

const std::vector<Position>& Tracker::track(const ImageView& image) {
  copy_pixels(image, (*pool_)[0]);
  backend_->track((*pool_)[0], positions_);
  return positions_;
}

Image Rig::render(const std::vector<sim::Place>& beads) {
  Image image(scene.format());
  scene.render(beads, exposures++, image.pixels());
  return image;
}

std::vector<sim::Place> Rig::places(double dx_px, double dy_px, double z_um) const {
  std::vector<sim::Place> beads;
  for (const Point& anchor : scene.anchors())
    beads.push_back({anchor.x_px + dx_px, anchor.y_px + dy_px, z_um});
  return beads;
}

Calibration Rig::calibrated_on(const std::function<std::vector<sim::Place>(double z_um)>& beads_at,
                               const std::vector<Point>& listed) const {
  const std::vector<double> z_um = sim::stack_heights(scene.settings());
  SimulatedMovie stack(
      scene, std::ssize(z_um), [&](std::int64_t frame) { return beads_at(z_um[frame]); }, 1'000'000);
  return calibrate(stack, z_um, listed, scene.settings().roi);
}

Scorecard Rig::score(Tracker& tracker, int frames) {
  Scorecard card(scene);
  sim::Motion motion(scene);
  for (int frame = 0; frame < frames; ++frame) {
    const std::vector<sim::Place> truth = motion.next();
    card.add(tracker.track(render(truth).view()), truth);
  }
  return card;
}

sim::Settings quick(int beads) {
  return {.beads = beads, .z_min_um = 4, .z_max_um = 6, .frames_per_plane = 4};
}

Image spot_image(const ImageFormat& format, Point centre, double amplitude, double width_px,
                 double background, int seed) {
  Image image(format);
  std::mt19937 random(seed);
  with_pixel_type(format.type, [&]<class Pixel>(Pixel) {
    for (int y = 0; y < format.height; ++y) {
      for (int x = 0; x < format.width; ++x) {
        const double spot =
            amplitude * std::exp(-0.5 * std::pow(std::hypot(x - centre.x_px, y - centre.y_px) / width_px, 2));
        image.pixels().row<Pixel>(y)[x] =
            static_cast<Pixel>(std::poisson_distribution<>(spot + background)(random));
      }
    }
  });
  return image;
}

Method gaussian_formula() {
  return {.kind = MethodKind::formula,
          .formula = "a * exp(-(x^2 + y**2) / (2 * s^2)) + b",
          .parameters = {{"a", 40}, {"s", 3}, {"b", 1}}};
}

testing::AssertionResult is_at(const Position& p, const sim::Place& truth) {
  const bool z_agrees = (p.status & status::kNoZ) != 0 || std::abs(p.z_um - truth.z_um) < 6 * p.sigma_z_um;
  const bool agrees = p.valid() && std::abs(p.x_px - truth.x_px) < 6 * p.sigma_x_px &&
                      std::abs(p.y_px - truth.y_px) < 6 * p.sigma_y_px && z_agrees;
  return testing::AssertionResult(agrees) << fmt::format(
             "status {}, ({}, {}, {}) +- ({}, {}, {}) against ({}, {}, {})", p.status, p.x_px, p.y_px, p.z_um,
             p.sigma_x_px, p.sigma_y_px, p.sigma_z_um, truth.x_px, truth.y_px, truth.z_um);
}

testing::AssertionResult all_between(const sim::Place& ratios, double lowest, double highest) {
  const auto inside = [&](double value) { return value >= lowest && value <= highest; };
  return testing::AssertionResult(inside(ratios.x_px) && inside(ratios.y_px) && inside(ratios.z_um))
         << fmt::format("x {:.3f}, y {:.3f}, z {:.3f}", ratios.x_px, ratios.y_px, ratios.z_um);
}

}  // namespace beadloop::test
