#include "drivers/simulator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sim/motion.hpp"

namespace beadloop {
namespace {

// Exposures are numbered so that no two movies share their noise.
constexpr std::uint64_t kLongerThanAnyMovie = std::uint64_t{1} << 48;

/// Enough frames that they do not stay in a CPU's cache, and few enough to render in a second or two.
int footage_frames(const ImageFormat& format, int most) {
  constexpr std::size_t kPixels = std::size_t{96} << 20;
  return static_cast<int>(
      std::min<std::size_t>(std::max<std::size_t>(kPixels / format.width / format.height, 6), most));
}

}  // namespace

SimulatedMovie::SimulatedMovie(const sim::Scene& scene, std::int64_t frames, Script script,
                               std::uint64_t first_exposure)
    : scene_(&scene), frames_(frames), script_(std::move(script)), first_exposure_(first_exposure) {}

SimulatedMovie SimulatedMovie::stack(const sim::Scene& scene) {
  const std::vector<double> heights = sim::stack_heights(scene.settings());
  const auto script = [&scene, heights](std::int64_t frame) {
    return sim::stack_places(scene, frame, heights[frame]);
  };
  return {scene, std::ssize(heights), script, kLongerThanAnyMovie};
}

SimulatedMovie SimulatedMovie::turn(const sim::Scene& scene) {
  return {scene, sim::kTurnFrames, std::bind_front(sim::turn_places, std::cref(scene)),
          4 * kLongerThanAnyMovie};
}

void SimulatedMovie::read(std::int64_t index, const MutableImageView& into) {
  scene_->render(script_(index), first_exposure_ + index, into);
}

void BlankMovie::read(std::int64_t index, const MutableImageView& into) {
  scene_->render_blank(lit_, (lit_ ? 2 : 3) * kLongerThanAnyMovie + index, into);
}

Footage::Footage(const sim::Scene& scene, const ProgressFn& progress, int most_frames)
    : pool_(scene.format(), footage_frames(scene.format(), most_frames)) {
  sim::Motion motion(scene);
  for (int i = 0; i < pool_.size(); ++i) truth_.push_back(motion.next());
  parallel_for(
      pool_.size(), [&](std::int64_t i) { scene.render(truth_[i], i, pool_[static_cast<int>(i)]); },
      progress);
}

int Footage::slot(std::uint64_t frame) const {
  const int cycle = 2 * (pool_.size() - 1);
  const auto phase = static_cast<int>(frame % cycle);
  return std::min(phase, cycle - phase);
}

SimulatedCamera::SimulatedCamera(const Footage& footage, double fps, Clock& clock)
    : footage_(&footage), clock_(&clock), first_fps_(fps), wanted_fps_(fps), period_ns_(kNsPerSecond / fps) {}

std::string SimulatedCamera::description() const {
  return fmt::format("the simulator at {:g} Hz", first_fps_);
}

void SimulatedCamera::start() {
  start_ns_ = paced_ns_ = clock_->now_ns();
  next_ = paced_frame_ = 0;
}

std::int64_t SimulatedCamera::complete_ns(std::uint64_t frame) const {
  return paced_ns_ + std::llround(static_cast<double>(frame + 1 - paced_frame_) * period_ns_);
}

std::optional<Frame> SimulatedCamera::newest(std::int64_t deadline_ns) {
  if (const double wanted_ns = kNsPerSecond / wanted_fps_; wanted_ns != period_ns_) {
    period_ns_ = wanted_ns;
    paced_ns_ = clock_->now_ns();
    paced_frame_ = next_;
  }
  clock_->wait_until(std::min(complete_ns(next_), deadline_ns));
  const std::int64_t now_ns = clock_->now_ns();
  if (now_ns < complete_ns(next_)) return std::nullopt;
  const auto complete =
      paced_frame_ + static_cast<std::uint64_t>(static_cast<double>(now_ns - paced_ns_) / period_ns_);
  const std::uint64_t number = std::max(complete, next_ + 1) - 1;
  next_ = number + 1;
  return Frame{footage_->image(number), number, complete_ns(number) - start_ns_, complete_ns(number)};
}

}  // namespace beadloop
