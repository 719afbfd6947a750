#include "calibrate/separation.hpp"

#include <algorithm>

namespace beadloop::calibrating {
namespace {

// A wave is taken to move by at least this share of its power against the other bead, which limits how far a
// step is scaled up.
constexpr float kMinMovingShare = 0.03F;
// What shifting loses differs from frame to frame, by up to this many times its mean.
constexpr float kLossMargin = 3;

/// In each band, the mean over some planes.
Eigen::ArrayXf power_of(const Planes& planes, const Spectra& spectra) {
  Eigen::ArrayXf power = Eigen::ArrayXf::Zero(spectra.counts().size());
  for (Eigen::Index i = 0; i < planes.cols(); ++i)
    power += spectra.means_of(spectra.forward(plane_of(planes, i)).square());
  return power / static_cast<float>(planes.cols());
}

}  // namespace

std::vector<Point> origins_of(std::span<const Sighting> sightings, std::size_t layer) {
  std::vector<Point> origins(sightings.size());
  std::ranges::transform(sightings, origins.begin(),
                         [&](const Sighting& s) { return s.poses[layer].origin; });
  return origins;
}

Lesson separated(Lesson lesson, std::size_t layer, OwnPart own, std::span<const Sighting> sightings,
                 const Eigen::MatrixXf& modes_by_frame, const Spectra& spectra) {
  const auto side = static_cast<int>(plane_of(lesson.amplitudes, 0).rows());
  std::vector<Point> shifts(sightings.size());
  std::ranges::transform(sightings, shifts.begin(),
                         [&](const Sighting& s) { return s.poses[layer].origin - s.poses[0].origin; });
  ModeSums explained(modes_by_frame, side);
  own.sums->for_each_fitted([&](Eigen::Index frame, const auto& fitted) {
    explained.add(filtered(fitted, Stencil::of_samples(shifts[frame].x_px),
                           Stencil::of_samples(shifts[frame].y_px), side, Beyond::edge));
  });
  const ShiftResponse response(shifts, modes_by_frame, side);
  // Shifting a frame twice loses more of the finest waves than shifting it once, and that is no motion.
  const Plane lost =
      (1 - response.kept * ShiftResponse(origins_of(sightings, 0), modes_by_frame, side).kept).abs();
  const Plane boost =
      (response.moving / response.kept.max(1e-6F) + kLossMargin * lost + kMinMovingShare).min(1).inverse();
  lesson.noise *= spectra.means_of(boost);
  // The layers can have traded no more than the bead's shape holds. Where that is weaker than the noise of
  // the larger step, the step would only add noise, and move z by several error bars.
  const Eigen::ArrayXf shape = power_of(*own.shape, spectra);
  const Plane trust = spectra.spread(shape / (shape + lesson.noise + 1e-30F));
  for (Eigen::Index mode = 0; mode < lesson.amplitudes.cols(); ++mode) {
    const Plane plain = spectra.forward(plane_of(lesson.amplitudes, mode));
    const Plane scaled = boost * (plain - spectra.forward(plane_of(explained.amplitudes(), mode)));
    lesson.amplitudes.col(mode) = spectra.inverse(plain + trust * (scaled - plain)).reshaped();
  }
  return lesson;
}

}  // namespace beadloop::calibrating
