#include "calibrate/bead_model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "calibrate/axial_fit.hpp"
#include "calibrate/centre_path.hpp"
#include "calibrate/diagnosis.hpp"
#include "calibrate/radial_fit.hpp"
#include "calibrate/refinement.hpp"

namespace beadloop::kernels {
namespace {

/// The spline surface in counts, [z knot][radial knot], at the stack's mean brightness.
std::vector<float> fit_surface(const std::vector<RadialFit>& fits, const std::vector<Sighting>& sightings,
                               const SplineGrid& grid) {
  const auto frames = std::ssize(fits);
  Eigen::MatrixXd profiles(frames, grid.radial_knots);
  Eigen::MatrixXd band = 0 * fits[0].band;
  std::vector<double> z;
  for (int i = 0; i < frames; ++i) {
    profiles.row(i) = fits[i].coefficients;
    z.push_back(sightings[i].z);
    band += fits[i].band / frames;
  }
  const Whitening whitening(band);
  const Eigen::RowVectorXd flat = whitening.of(Eigen::RowVectorXd::Ones(grid.radial_knots));
  Eigen::MatrixXd rings = whitening.of(profiles);
  const Eigen::VectorXd levels = rings * flat.transpose() / flat.squaredNorm();
  rings -= levels * flat;

  // The light flickers, and the camera's black level is unknown. So each frame's contrast is measured
  // against a first surface, and taken out before the final one.
  const AxialFit axial(grid, z);
  const Eigen::MatrixXd first = axial.basis() * axial.surface(rings);
  const Eigen::ArrayXd contrasts = (rings.cwiseProduct(first).rowwise().sum().array() + 1e-30) /
                                   (first.rowwise().squaredNorm().array() + 1e-30);
  rings.array().colwise() /= contrasts.max(0.5);
  return whitening.undone(axial.surface(rings).rowwise() + levels.mean() * flat);
}

/// Why these sightings cannot make a model, or nothing.
std::string shortfall(const std::vector<Sighting>& sightings, std::size_t frames, const SplineGrid& grid) {
  if (sightings.empty()) return "no rings were seen at its place";
  const auto [lowest, highest] = std::ranges::minmax_element(sightings, {}, &Sighting::z);
  const bool whole_range = lowest->z < 0.05 * grid.z_intervals && highest->z > 0.95 * grid.z_intervals;
  if (whole_range && 5 * sightings.size() >= 4 * frames && sightings.size() >= 4) return {};
  return fmt::format("its rings were seen in only {} of {} frames", sightings.size(), frames);
}

/// Where the tracker is to start from in each frame. Returns the bead's mean position.
Point set_starts(const std::vector<RadialFit>& fits, std::vector<Sighting>& sightings) {
  const auto count = static_cast<double>(fits.size());
  const auto place = [&](std::size_t i) {
    return Point{sightings[i].crop->left + fits[i].pose.centre.x_px,
                 sightings[i].crop->top + fits[i].pose.centre.y_px};
  };
  Point home;
  for (std::size_t i = 0; i < fits.size(); ++i)
    home = {home.x_px + place(i).x_px / count, home.y_px + place(i).y_px / count};
  for (std::size_t i = 0; i < fits.size(); ++i) {
    sightings[i].estimate = {.x = static_cast<float>(place(i).x_px - std::round(home.x_px)),
                             .y = static_cast<float>(place(i).y_px - std::round(home.y_px)),
                             .level = 1,
                             .contrast = 1};
  }
  return home;
}

}  // namespace

LearntBead learn_bead(std::span<const Crop> crops, std::span<const double> z, const SplineGrid& grid,
                      float grain) {
  std::vector<RadialFit> fits;
  std::vector<Sighting> sightings;
  NoiseFit noise(grain);
  for (std::size_t i = 0; i < crops.size(); ++i) {
    RadialFit fit = fit_radial(crops[i].pixels.view(), crops[i].centre, grid, noise);
    if (!fit.has_rings) continue;
    fits.push_back(std::move(fit));
    sightings.push_back({&crops[i], i, z[i]});
  }
  BeadModel model{.failure = shortfall(sightings, crops.size(), grid)};
  if (!model.usable()) return {model};
  model.intensity = fit_surface(fits, sightings, grid);
  noise.apply(model);
  const Point home = set_starts(fits, sightings);

  refine(model, sightings, home, grid, grain);
  std::erase_if(sightings, [](const Sighting& sighting) { return !sighting.fitted(); });
  if (const std::string failure = shortfall(sightings, crops.size(), grid); !failure.empty())
    return {{.failure = sightings.empty() ? "what is at its place is not the image of one bead" : failure}};
  diagnose(model, sightings, grid, grain);
  if (!model.usable()) return {{.failure = model.failure}};

  model.centre_px = ring_centres(model, grid, crops[0].pixels.view().format.width);
  std::vector<Point> path(crops.size(), {kUnknown, kUnknown});
  for (const Sighting& sighting : sightings) {
    const Point centre = centre_at(model, grid, sighting.estimate.z);
    path[sighting.frame] = {sighting.estimate.x - centre.x_px, sighting.estimate.y - centre.y_px};
  }
  return {model, home, path};
}

}  // namespace beadloop::kernels
