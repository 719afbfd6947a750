#include "formats/calibration_file.hpp"

#include <algorithm>
#include <cmath>

#include "core/regions.hpp"
#include "hdf5_file.hpp"

namespace beadloop {
namespace {

constexpr const char* kFormat = "beadloop calibration";
constexpr int kVersion = 1;
constexpr std::size_t kFailureBytes = 128;

std::size_t surface_size(const SplineGrid& grid) {
  return static_cast<std::size_t>(grid.z_knots()) * grid.radial_knots;
}

void require(bool holds, const char* what) {
  if (!holds) throw InputError("the calibration is damaged: {} is out of range", what);
}

bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

Calibration read_version_1(const Hdf5File& file) {
  Calibration calibration{.roi_px = file.attribute<int>("roi_px"), .id = file.attribute<std::uint32_t>("id")};
  require(calibration.roi_px >= kMinRoiPx && calibration.roi_px <= kMaxRoiPx, "roi_px");
  const Hdf5File::Shape shape = file.shape("intensity");
  require(shape.size() == 3 && shape[0] >= 1 && shape[0] <= kMaxBeads && shape[1] >= 4 && shape[1] <= 4096 &&
              shape[2] >= 4 && shape[2] <= 1024,
          "the shape of intensity");
  const SplineGrid grid = calibration.grid = {.radial_step_px = file.attribute<double>("radial_step_px"),
                                              .radial_knots = static_cast<int>(shape[2]),
                                              .z_min_um = file.attribute<double>("z_min_um"),
                                              .z_max_um = file.attribute<double>("z_max_um"),
                                              .z_intervals = static_cast<int>(shape[1]) - 3};
  // The CPU kernel's table look-up needs knots at least this far apart.
  require(grid.radial_step_px >= 0.5 && grid.radius_px() >= kLeastRadiusPx &&
              grid.radius_px() <= calibration.roi_px,
          "radial_step_px");
  require(grid.z_step_um() > 0 && std::isfinite(grid.z_step_um()), "z_max_um");

  const hsize_t count = shape[0];
  const hsize_t heights = grid.z_intervals + 1;
  const auto places = file.dataset<double>("beads_px", {count, 2});
  const auto intensity = file.dataset<float>("intensity", shape);
  const auto noise = file.dataset<float>("noise", {count, 2});
  const auto residual = file.dataset<float>("residual", {count, heights});
  const auto failures = file.strings("failure", count, kFailureBytes);
  require(all_finite(intensity) && all_finite(noise) && all_finite(residual), "a model");
  for (std::size_t i = 0; i < count; ++i) {
    calibration.beads.push_back({places[2 * i], places[2 * i + 1]});
    BeadModel& model = calibration.models.emplace_back(BeadModel{.failure = failures[i]});
    if (!model.usable()) continue;
    const std::span surface = std::span(intensity).subspan(i * surface_size(grid), surface_size(grid));
    const std::span own_residual = std::span(residual).subspan(i * heights, heights);
    model = {{surface.begin(), surface.end()},
             noise[2 * i],
             noise[2 * i + 1],
             {own_residual.begin(), own_residual.end()}};
    require(model.noise_gain >= 0 && std::ranges::min(surface) + model.noise_offset > 0, "noise");
  }
  return calibration;
}

}  // namespace

void write_calibration(AtomicFile& file, const Calibration& calibration) {
  const SplineGrid& grid = calibration.grid;
  const hsize_t count = calibration.beads.size();
  const hsize_t heights = grid.z_intervals + 1;
  std::vector<double> places;
  std::vector<float> intensity(count * surface_size(grid));
  std::vector<float> noise;
  std::vector<float> residual(count * heights);
  std::vector<std::string> failures;
  for (std::size_t i = 0; i < count; ++i) {
    const BeadModel& model = calibration.models[i];
    places.insert(places.end(), {calibration.beads[i].x_px, calibration.beads[i].y_px});
    std::ranges::copy(model.intensity, &intensity[i * surface_size(grid)]);
    noise.insert(noise.end(), {model.noise_gain, model.noise_offset});
    std::ranges::copy(model.residual, &residual[i * heights]);
    failures.push_back(model.failure);
  }

  Hdf5File out = Hdf5File::in_memory();
  out.set_text("format", kFormat);
  out.set_attribute("version", kVersion);
  out.set_attribute("id", calibration.id);
  out.set_attribute("roi_px", calibration.roi_px);
  out.set_attribute("radial_step_px", grid.radial_step_px);
  out.set_attribute("z_min_um", grid.z_min_um);
  out.set_attribute("z_max_um", grid.z_max_um);
  out.set_dataset("beads_px", {count, 2}, places);
  out.set_dataset("intensity",
                  {count, static_cast<hsize_t>(grid.z_knots()), static_cast<hsize_t>(grid.radial_knots)},
                  intensity);
  out.set_dataset("noise", {count, 2}, noise);
  out.set_dataset("residual", {count, heights}, residual);
  out.set_strings("failure", failures, kFailureBytes);
  file.write(out.image());
}

Calibration read_calibration(const Path& path) {
  return about_file(path, [&] {
    const Hdf5File file = Hdf5File::open(path);
    if (file.text("format") != kFormat) throw InputError("this HDF5 file is not a beadloop calibration");
    if (const int version = file.attribute<int>("version"); version != kVersion) {
      throw InputError(
          "the calibration has format version {}, and this beadloop reads version {}; upgrade it", version,
          kVersion);
    }
    return read_version_1(file);
  });
}

}  // namespace beadloop
