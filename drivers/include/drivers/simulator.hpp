#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "core/camera.hpp"
#include "core/clock.hpp"
#include "core/movie.hpp"
#include "core/parallel.hpp"
#include "sim/scene.hpp"

namespace beadloop {

// In all of these, the scene and the clock must outlive the object.

/// Frames that are rendered as they are read.
class SimulatedMovie final : public Movie {
 public:
  using Script = std::function<std::vector<sim::Place>(std::int64_t frame)>;

  /// `script` gives the beads of a frame each time that it is read.
  SimulatedMovie(const sim::Scene& scene, std::int64_t frames, Script script,
                 std::uint64_t first_exposure = 0);

  /// The scene's focus stack, at sim::stack_heights().
  static SimulatedMovie stack(const sim::Scene& scene);
  /// Its film of one whole turn.
  static SimulatedMovie turn(const sim::Scene& scene);

  [[nodiscard]] ImageFormat format() const override { return scene_->format(); }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }
  void read(std::int64_t index, const MutableImageView& into) override;

 private:
  const sim::Scene* scene_;
  std::int64_t frames_;
  Script script_;
  std::uint64_t first_exposure_;
};

/// Frames with no bead, enough to measure the sensor's fixed pattern.
class BlankMovie final : public Movie {
 public:
  BlankMovie(const sim::Scene& scene, bool lit) : scene_(&scene), lit_(lit) {}

  [[nodiscard]] ImageFormat format() const override { return scene_->format(); }
  [[nodiscard]] std::int64_t frames() const override { return 64; }
  void read(std::int64_t index, const MutableImageView& into) override;

 private:
  const sim::Scene* scene_;
  bool lit_;
};

/// A stretch of the scene's motion, rendered beforehand so that playing it costs nothing. It plays forwards
/// and backwards in turn, which Brownian motion allows without a jump.
class Footage {
 public:
  explicit Footage(const sim::Scene& scene, const ProgressFn& progress = {}, int most_frames = 4000);

  [[nodiscard]] const FramePool& pool() const { return pool_; }
  /// Both are thread-safe and real-time-safe.
  [[nodiscard]] ImageView image(std::uint64_t frame) const { return pool_[slot(frame)]; }
  [[nodiscard]] const std::vector<sim::Place>& truth(std::uint64_t frame) const {
    return truth_[slot(frame)];
  }

 private:
  [[nodiscard]] int slot(std::uint64_t frame) const;

  FramePool pool_;
  std::vector<std::vector<sim::Place>> truth_;
};

/// Plays footage like a camera: frame n is complete n + 1 periods after the start, whether or not anyone
/// is ready for it.
class SimulatedCamera final : public Camera {
 public:
  /// kFpsSetting must allow `fps`.
  SimulatedCamera(const Footage& footage, double fps, Clock& clock);

  [[nodiscard]] std::string description() const override;
  [[nodiscard]] const FramePool& pool() const override { return footage_->pool(); }
  void start() override;
  std::optional<Frame> newest(std::int64_t deadline_ns) override;
  /// The loop's priority was chosen for the first rate, so that is the highest.
  [[nodiscard]] std::vector<Knob> knobs() override {
    return {{"fps", wanted_fps_, kFpsSetting.min, first_fps_}};
  }
  void turn(const std::string& /*knob*/, double value) override { wanted_fps_ = value; }

 private:
  [[nodiscard]] std::int64_t complete_ns(std::uint64_t frame) const;

  const Footage* footage_;
  Clock* clock_;
  double first_fps_;
  std::atomic<double> wanted_fps_;
  double period_ns_;
  std::int64_t start_ns_ = 0;
  /// When the rate was last set, and the first frame since.
  std::int64_t paced_ns_ = 0;
  std::uint64_t paced_frame_ = 0;
  std::uint64_t next_ = 0;
};

}  // namespace beadloop
