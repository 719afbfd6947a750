#pragma once

#include <gmock/gmock.h>

#include "core/clock.hpp"
#include "engine/scene_calibration.hpp"
#include "kernels/backends.hpp"

namespace beadloop::test {

/// A back end with a frame buffer of its own.
class Tracker {
 public:
  Tracker(const Calibration& calibration, const ImageFormat& format, const BackendOptions& options);
  const std::vector<Position>& track(const ImageView& image);
  std::vector<float> parameters() { return backend_->parameters(); }

 private:
  std::unique_ptr<FramePool> pool_;
  std::unique_ptr<Backend> backend_;
  std::vector<Position> positions_;
};

/// A calibrated scene, and frames of it on demand.
struct Rig {
  explicit Rig(const sim::Settings& settings, const FilterChain& filters = {})
      : scene(settings), calibration(calibrate_scene(scene, filters)) {}

  /// Each call has fresh noise.
  Image render(const std::vector<sim::Place>& beads);
  /// Each bead at its anchor, moved by the same amount.
  [[nodiscard]] std::vector<sim::Place> places(double dx_px, double dy_px, double z_um) const;
  [[nodiscard]] Tracker tracker(const BackendOptions& options) const {
    return {calibration, scene.format(), options};
  }
  [[nodiscard]] Calibration bead_list() const { return {calibration.roi_px, scene.anchors()}; }
  /// A calibration from a stack in which `beads_at` says where the beads are at each height.
  [[nodiscard]] Calibration calibrated_on(const std::function<std::vector<sim::Place>(double z_um)>& beads_at,
                                          const std::vector<Point>& listed) const;
  /// Tracks the scene's own motion.
  Scorecard score(Tracker& tracker, int frames);

  sim::Scene scene;
  Calibration calibration;
  std::uint64_t exposures = 0;
};

/// Settings that calibrate in a moment.
sim::Settings quick(int beads = 1);

/// A Gaussian spot with Poisson noise, near the middle of a dark image.
Image spot_image(const ImageFormat& format, Point centre, double amplitude, double width_px,
                 double background, int seed);

/// The spot as a formula, starting far from its values.
Method gaussian_formula();

/// Valid, and within six error bars of the truth.
testing::AssertionResult is_at(const Position& position, const sim::Place& truth);

/// Each axis lies between the limits.
testing::AssertionResult all_between(const sim::Place& ratios, double lowest, double highest);

/// Time that moves only when it is waited for or told to.
class FakeClock final : public Clock {
 public:
  std::int64_t now_ns() override { return time_ns; }
  void wait_until(std::int64_t until_ns) override { time_ns = std::max(time_ns, until_ns); }

  std::int64_t time_ns = 5 * kNsPerSecond;
};

}  // namespace beadloop::test
