#include "formats/calibration_file.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/regions.hpp"
#include "hdf5_file.hpp"

namespace beadloop {
namespace {

constexpr const char* kFormat = "beadloop calibration";
constexpr int kVersion = 5;
constexpr std::size_t kFailureBytes = 128;
constexpr std::size_t kWarningsBytes = 768;
constexpr int kLongestSpecBytes = 1 << 20;

void require(bool holds, const char* what) {
  if (!holds) throw InputError("the calibration is damaged: {} is out of range", what);
}

bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

Calibration read_version_1(const Hdf5File& file) {
  Calibration calibration{.roi_px = file.attribute<int>("roi_px"), .id = file.attribute<std::uint32_t>("id")};
  require(kRoiSetting.allows(calibration.roi_px), "roi_px");
  const Hdf5File::Shape shape = file.shape("intensity");
  require(shape.size() == 3 && shape[0] >= 1 && shape[0] <= kMaxBeads && shape[1] >= 4 && shape[1] <= 4096 &&
              shape[2] >= 4 && shape[2] <= 1024,
          "the shape of intensity");
  const SplineGrid grid = calibration.grid = {.radial_step_px = file.attribute<double>("radial_step_px"),
                                              .radial_knots = static_cast<int>(shape[2]),
                                              .z_min_um = file.attribute<double>("z_min_um"),
                                              .z_max_um = file.attribute<double>("z_max_um"),
                                              .z_intervals = static_cast<int>(shape[1]) - 3};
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
    const std::span surface = std::span(intensity).subspan(i * grid.coefficients(), grid.coefficients());
    const std::span own_residual = std::span(residual).subspan(i * heights, heights);
    model = {{surface.begin(), surface.end()},
             noise[2 * i],
             noise[2 * i + 1],
             {own_residual.begin(), own_residual.end()}};
    require(model.noise_gain >= 0 && std::ranges::min(surface) + model.noise_offset > 0, "noise");
  }
  return calibration;
}

/// Arrays of which each bead has a number, often 0. One dataset holds them all, and another those numbers.
struct Extra {
  std::vector<float> BeadModel::* member;
  std::string name;
  hsize_t rows;
  hsize_t columns;
  int step;  // the numbers are multiples of this
  int most;

  [[nodiscard]] std::string counts() const { return name + "_count"; }
};

std::vector<Extra> extras_of(const Calibration& calibration) {
  // No release has written a higher order.
  constexpr int kMaxAngularOrder = 4;
  const auto roi = static_cast<hsize_t>(calibration.roi_px);
  const auto z_knots = static_cast<hsize_t>(calibration.grid.z_knots());
  const auto radial_knots = static_cast<hsize_t>(calibration.grid.radial_knots);
  return {{&BeadModel::angular, "angular", z_knots, radial_knots, 2, 2 * kMaxAngularOrder},
          {&BeadModel::backdrop, "backdrop", roi, roi, 1, 1},
          {&BeadModel::centre_px, "centre_px", z_knots - 2, 2, 1, 1}};
}

void read_extra(const Hdf5File& file, const Extra& extra, std::vector<BeadModel>& models) {
  const auto counts = file.dataset<int>(extra.counts().c_str(), {models.size()});
  for (const int count : counts)
    require(count >= 0 && count <= extra.most && count % extra.step == 0, extra.counts().c_str());
  const hsize_t all = std::reduce(counts.begin(), counts.end());
  if (all == 0) return;
  const auto values = file.dataset<float>(extra.name.c_str(), {all, extra.rows, extra.columns});
  require(all_finite(values), extra.name.c_str());
  std::span rest(values);
  for (std::size_t i = 0; i < models.size(); ++i) {
    const std::span own = rest.first(counts[i] * extra.rows * extra.columns);
    (models[i].*extra.member).assign(own.begin(), own.end());
    rest = rest.subspan(own.size());
  }
}

void write_extra(Hdf5File& file, const Extra& extra, const std::vector<BeadModel>& models) {
  const hsize_t size = extra.rows * extra.columns;
  std::vector<int> counts;
  std::vector<float> values;
  for (const BeadModel& model : models) {
    const std::vector<float>& own = model.*extra.member;
    counts.push_back(static_cast<int>(own.size() / size));
    values.insert(values.end(), own.begin(), own.end());
  }
  file.set_dataset(extra.counts().c_str(), {models.size()}, counts);
  if (!values.empty())
    file.set_dataset(extra.name.c_str(), {values.size() / size, extra.rows, extra.columns}, values);
}

void read_additions_of_version_2(const Hdf5File& file, Calibration& calibration) {
  const hsize_t count = calibration.models.size();
  const auto unusable = file.dataset<float>("unusable_um", {count, 2});
  const auto clearances = file.dataset<float>("clearance_px", {count});
  const auto warnings = file.strings("warnings", count, kWarningsBytes);
  for (const Extra& extra : extras_of(calibration)) read_extra(file, extra, calibration.models);
  for (std::size_t i = 0; i < count; ++i) {
    BeadModel& model = calibration.models[i];
    model.unusable_below_um = unusable[2 * i];
    model.unusable_above_um = unusable[2 * i + 1];
    model.clearance_px = clearances[i];
    model.warnings = warnings[i];
    require(model.unusable_below_um >= 0 && model.unusable_above_um >= 0, "unusable_um");
  }
}

void write_additions_of_version_2(Hdf5File& file, const Calibration& calibration) {
  std::vector<float> unusable;
  std::vector<float> clearances;
  std::vector<std::string> warnings;
  for (const BeadModel& model : calibration.models) {
    unusable.insert(unusable.end(), {model.unusable_below_um, model.unusable_above_um});
    clearances.push_back(model.clearance_px);
    warnings.push_back(model.warnings);
  }
  file.set_dataset("unusable_um", {clearances.size(), 2}, unusable);
  file.set_dataset("clearance_px", {clearances.size()}, clearances);
  file.set_strings("warnings", warnings, kWarningsBytes);
  for (const Extra& extra : extras_of(calibration)) write_extra(file, extra, calibration.models);
}

constexpr std::array kStackFigures{&BeadModel::wobble_um, &BeadModel::scale_error, &BeadModel::drift_px};

void read_stack_figures(const Hdf5File& file, std::vector<BeadModel>& models) {
  if (!file.has("stack_figures")) return;
  const auto figures = file.dataset<float>("stack_figures", {models.size(), kStackFigures.size()});
  require(all_finite(figures), "stack_figures");
  for (std::size_t i = 0; i < figures.size(); ++i)
    models[i / kStackFigures.size()].*kStackFigures[i % kStackFigures.size()] = figures[i];
}

void write_stack_figures(Hdf5File& file, const std::vector<BeadModel>& models) {
  std::vector<float> figures;
  for (const BeadModel& model : models) {
    for (const auto figure : kStackFigures) figures.push_back(model.*figure);
  }
  file.set_dataset("stack_figures", {models.size(), kStackFigures.size()}, figures);
}

Extra gains_extra(const Calibration& calibration) {
  const auto side = static_cast<hsize_t>(image_side(calibration.roi_px));
  return {&BeadModel::gains, "gains", side, side, 1, 1};
}

/// A row for each learnt image: its bead, its kind, its intervals along z, its unit, and the x and y of a
/// neighbour or of a pivot.
constexpr hsize_t kImageColumns = 6;
enum ImageKind : std::uint8_t { kOwnImage, kNeighbourImage, kTurningImage };

void read_images(const Hdf5File& file, Calibration& calibration) {
  if (!file.has("images")) return;
  const Hdf5File::Shape shape = file.shape("images");
  require(shape.size() == 2 && shape[0] <= calibration.models.size() * (2 + kMaxNeighbours), "images");
  const auto rows = file.dataset<float>("images", {shape[0], kImageColumns});
  require(all_finite(rows), "images");
  const auto whole = [](float value, int lowest, std::size_t highest) {
    require(value >= static_cast<float>(lowest) && value <= static_cast<float>(highest), "images");
    return static_cast<int>(value);
  };
  // The kernels go half an interval of an image beyond the range, for one of the grid.
  const int max_intervals = std::clamp(calibration.grid.z_intervals / 2, 1, kMaxImageIntervals);
  hsize_t planes = 0;
  for (std::size_t i = 0; i < rows.size(); i += kImageColumns)
    planes += whole(rows[i + 2], 1, max_intervals) + 3;
  const auto side = static_cast<hsize_t>(image_side(calibration.roi_px));
  require(file.shape("image_planes") == Hdf5File::Shape{planes, side, side}, "the shape of image_planes");
  const auto coefficients = file.dataset<std::int16_t>("image_planes", {planes, side, side});
  std::span rest(coefficients);
  for (std::size_t i = 0; i < rows.size(); i += kImageColumns) {
    BeadModel& model = calibration.models[whole(rows[i], 0, calibration.models.size() - 1)];
    const auto intervals = static_cast<int>(rows[i + 2]);
    const std::span own = rest.first((intervals + 3) * side * side);
    rest = rest.subspan(own.size());
    LearntImage image{intervals, rows[i + 3], {own.begin(), own.end()}};
    require(image.unit > 0 && model.usable(), "images");
    const int kind = whole(rows[i + 1], kOwnImage, kTurningImage);
    if (kind == kOwnImage) {
      model.image = std::move(image);
    } else if (kind == kTurningImage) {
      model.turning = {.image = std::move(image), .pivot_x_px = rows[i + 4], .pivot_y_px = rows[i + 5]};
    } else {
      model.neighbours.push_back({rows[i + 4], rows[i + 5], std::move(image)});
      require(model.neighbours.size() <= kMaxNeighbours, "the number of neighbours");
    }
  }
}

void write_images(Hdf5File& file, const Calibration& calibration) {
  std::vector<float> rows;
  std::vector<std::int16_t> coefficients;
  for (std::size_t bead = 0; bead < calibration.models.size(); ++bead) {
    const auto add = [&](const LearntImage& image, ImageKind kind, float x_px, float y_px) {
      rows.insert(rows.end(), {static_cast<float>(bead), static_cast<float>(kind),
                               static_cast<float>(image.z_intervals), image.unit, x_px, y_px});
      coefficients.insert(coefficients.end(), image.coefficients.begin(), image.coefficients.end());
    };
    const BeadModel& model = calibration.models[bead];
    if (!model.image.empty()) add(model.image, kOwnImage, 0, 0);
    if (model.has_angle())
      add(model.turning.image, kTurningImage, model.turning.pivot_x_px, model.turning.pivot_y_px);
    for (const NeighbourModel& neighbour : model.neighbours)
      add(neighbour.image, kNeighbourImage, neighbour.x_px, neighbour.y_px);
  }
  if (rows.empty()) return;
  const auto side = static_cast<hsize_t>(image_side(calibration.roi_px));
  file.set_dataset("images", {rows.size() / kImageColumns, kImageColumns}, rows);
  file.set_dataset("image_planes", {coefficients.size() / side / side, side, side}, coefficients);
}

/// A row for each bead: whether it was filmed, the error of its angle, its widening, the error of its pivot,
/// and its sway.
constexpr hsize_t kTurningColumns = 8;

/// After the images.
void read_turning(const Hdf5File& file, Calibration& calibration) {
  const hsize_t count = calibration.models.size();
  const hsize_t heights = calibration.grid.z_intervals + 1;
  const auto figures = file.dataset<float>("turning", {count, kTurningColumns});
  const auto centres = file.dataset<float>("turning_centre_px", {count, heights, 2});
  const auto roi_px = static_cast<float>(calibration.roi_px);
  require(all_finite(figures), "turning");
  require(std::ranges::all_of(centres, [&](float px) { return std::abs(px) < roi_px; }), "turning_centre_px");
  for (std::size_t i = 0; i < count; ++i) {
    BeadModel& model = calibration.models[i];
    model.turning.filmed = figures[kTurningColumns * i] != 0;
    if (!model.has_angle()) continue;
    require(
        model.turning.image.z_intervals == model.image.z_intervals && calibration.roi_px >= kMinRoiForAnglePx,
        "turning");
    const float* row = &figures[kTurningColumns * i];
    model.turning.sigma_rad = row[1];
    model.turning.widening = row[2];
    model.turning.sigma_pivot_px = row[3];
    std::copy(row + 4, row + kTurningColumns, model.turning.sway_um.begin());
    const std::span own = std::span(centres).subspan(2 * heights * i, 2 * heights);
    model.turning.centre_px.assign(own.begin(), own.end());
  }
}

void write_turning(Hdf5File& file, const Calibration& calibration) {
  const hsize_t count = calibration.models.size();
  const hsize_t heights = calibration.grid.z_intervals + 1;
  std::vector<float> figures;
  std::vector<float> centres(count * heights * 2);
  for (std::size_t i = 0; i < count; ++i) {
    const Turning& turning = calibration.models[i].turning;
    figures.insert(figures.end(), {turning.filmed ? 1.0F : 0.0F, turning.sigma_rad, turning.widening,
                                   turning.sigma_pivot_px});
    figures.insert(figures.end(), turning.sway_um.begin(), turning.sway_um.end());
    std::ranges::copy(turning.centre_px, &centres[2 * heights * i]);
  }
  file.set_dataset("turning", {count, kTurningColumns}, figures);
  file.set_dataset("turning_centre_px", {count, heights, 2}, centres);
}

std::string map_name(int index) {
  return fmt::format("filter_map_{}", index);
}

FilterChain read_filters(const Hdf5File& file) {
  const Hdf5File::Shape count = file.shape("filters");
  const int bytes = file.attribute<int>("filter_bytes");
  require(count.size() == 1 && count[0] <= kMostFilters && bytes > 0 && bytes <= kLongestSpecBytes,
          "filters");
  int maps = 0;
  return parse_filters(file.strings("filters", count[0], bytes), [&](const std::string& /*file*/) {
    const std::string name = map_name(maps++);
    const Hdf5File::Shape shape = file.shape(name.c_str());
    require(shape.size() == 2 && std::ranges::max(shape) <= kMostPixels && shape[0] * shape[1] <= kMostPixels,
            name.c_str());
    PixelMap map{static_cast<int>(shape[1]), static_cast<int>(shape[0]),
                 file.dataset<float>(name.c_str(), shape)};
    require(all_finite(map.values), name.c_str());
    return map;
  });
}

void write_filters(Hdf5File& file, const FilterChain& filters) {
  std::vector<std::string> specs;
  std::size_t bytes = 0;
  int maps = 0;
  for (const Filter& filter : filters) {
    bytes = std::max(bytes, specs.emplace_back(filter.spec).size() + 1);
    if (!filter.map) continue;
    file.set_dataset(map_name(maps++).c_str(),
                     {static_cast<hsize_t>(filter.map->height), static_cast<hsize_t>(filter.map->width)},
                     filter.map->values);
  }
  file.set_attribute("filter_bytes", static_cast<int>(bytes));
  file.set_strings("filters", specs, bytes);
}

Calibration read_any_version(const Hdf5File& file) {
  if (file.text("format") != kFormat) throw InputError("this HDF5 file is not a beadloop calibration");
  const int version = file.attribute<int>("version");
  if (version < 1 || version > kVersion) {
    throw InputError(
        "the calibration has format version {}, and this beadloop reads versions 1 to {}; upgrade it",
        version, kVersion);
  }
  Calibration calibration = read_version_1(file);
  if (version >= 2) read_additions_of_version_2(file, calibration);
  if (version == 3 || (version >= 4 && file.has("filters"))) calibration.filters = read_filters(file);
  if (version >= 4) {
    read_extra(file, gains_extra(calibration), calibration.models);
    read_images(file, calibration);
    read_stack_figures(file, calibration.models);
  }
  require(version >= 5 || !calibration.has_angles(), "images");
  if (version >= 5) read_turning(file, calibration);
  return calibration;
}

}  // namespace

std::string encode_calibration(const Calibration& calibration) {
  if (!calibration.has_z()) {
    Hdf5File out = Hdf5File::in_memory();
    out.set_attribute("roi_px", calibration.roi_px);
    if (!calibration.filters.empty()) write_filters(out, calibration.filters);
    return out.image();
  }
  const SplineGrid& grid = calibration.grid;
  const hsize_t count = calibration.beads.size();
  const hsize_t heights = grid.z_intervals + 1;
  std::vector<double> places;
  std::vector<float> intensity(count * grid.coefficients());
  std::vector<float> noise;
  std::vector<float> residual(count * heights);
  std::vector<std::string> failures;
  for (std::size_t i = 0; i < count; ++i) {
    const BeadModel& model = calibration.models[i];
    places.insert(places.end(), {calibration.beads[i].x_px, calibration.beads[i].y_px});
    std::ranges::copy(model.intensity, &intensity[i * grid.coefficients()]);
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
  write_additions_of_version_2(out, calibration);
  write_extra(out, gains_extra(calibration), calibration.models);
  write_images(out, calibration);
  write_stack_figures(out, calibration.models);
  write_turning(out, calibration);
  if (!calibration.filters.empty()) write_filters(out, calibration.filters);
  return out.image();
}

void write_calibration(AtomicFile& file, const Calibration& calibration) {
  file.write(encode_calibration(calibration));
}

Calibration decode_calibration(std::string_view bytes) {
  const Hdf5File file = Hdf5File::from_image(bytes);
  if (file.text("format") == kFormat) return read_any_version(file);
  return {.roi_px = file.attribute<int>("roi_px"),
          .filters = file.has("filters") ? read_filters(file) : FilterChain()};
}

std::string hdf5_format(const Path& path) {
  try {
    return Hdf5File::open(path).text("format");
  } catch (const InputError&) {
    return {};
  }
}

Calibration read_calibration(const Path& path) {
  return about_file(path, [&] { return read_any_version(Hdf5File::open(path)); });
}

}  // namespace beadloop
