#include "engine/calibrating.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>

#include "calibration/bound.hpp"
#include "calibration/calibrate.hpp"
#include "engine/summaries.hpp"
#include "engine/table_files.hpp"
#include "formats/calibration_file.hpp"
#include "formats/lists.hpp"

namespace beadloop {
namespace {

std::vector<double> heights_for(const CalibrateJob& job, StoredMovie& stack, const FrontEnd& user) {
  const std::int64_t frames = stack.frames();
  std::vector<double> z_um;
  if (job.z_step_um) {
    if (frames % job.frames_per_plane != 0)
      user.warn(fmt::format("{}: its {} frames do not make whole planes of {}", job.stack.path, frames,
                            job.frames_per_plane));
    for (std::int64_t i = 0; i < frames; ++i) {
      const std::int64_t plane = stack.number_of(i) / job.frames_per_plane;
      z_um.push_back(static_cast<double>(plane) * *job.z_step_um);
    }
  } else {
    z_um = job.heights.empty() ? about_file(job.stack.path, [&] { return heights_in(stack); })
                               : read_heights(job.heights);
  }
  const std::string& source = job.heights.empty() ? job.stack.path : job.heights;
  about_file(source, [&] {
    if (std::ssize(z_um) != frames) {
      throw InputError("has {} z values, but {} has {} frames", z_um.size(), job.stack.path, frames);
    }
    check_heights(z_um);
  });
  // No bead's rings can be followed through more, and they hardly change within less.
  constexpr double kMaxUsualRangeUm = 200;
  constexpr double kMinUsualRangeUm = 0.05;
  const auto [lowest, highest] = std::ranges::minmax(z_um);
  if (const double range_um = highest - lowest; range_um > kMaxUsualRangeUm || range_um < kMinUsualRangeUm) {
    user.warn(fmt::format("{}: a range of {:.4g} {} is no focus stack; if the heights are in {}", source,
                          range_um > 1 ? range_um / 1e3 : range_um * 1e3, range_um > 1 ? "mm" : "nm",
                          range_um > 1
                              ? "nanometres, put z_nm above them, or give the step in micrometres"
                              : "millimetres, put z_mm above them, or give the step in micrometres"));
  }
  return z_um;
}

/// Warnings always, and the figures only while they fit on a screen.
void tell_of_beads(const Calibration& calibration, std::span<const BeadSummary> summaries,
                   const FrontEnd& user) {
  constexpr std::size_t kMostListed = 32;
  for (std::size_t i = 0; i < summaries.size(); ++i) {
    const BeadModel& model = calibration.models[i];
    const BeadSummary& summary = summaries[i];
    if (!model.usable()) {
      user.warn(fmt::format("bead {} is set aside, and will always be lost: {}", i, model.failure));
    } else if (summaries.size() <= kMostListed) {
      user.tell(fmt::format(
          "bead {}: usable for z from {:.2f} to {:.2f} um; expected precision {:.2g} px in x and y, {:.1f} "
          "nm in z{}{}",
          i, summary.lowest_um, summary.highest_um, summary.typical_xy_px, 1e3 * summary.typical_z_um,
          model.scale_error > 0 ? fmt::format("; the scale of z is known to {:.1f}%", 100 * model.scale_error)
                                : "",
          model.has_angle() || model.turning.filmed ? "; " + about_angle(model) : ""));
    }
    std::istringstream warnings(model.warnings);
    for (std::string line; std::getline(warnings, line);) user.warn(fmt::format("bead {}: {}", i, line));
  }
}

/// A calibration that goes to a pipe or a device has no place beside it.
Path report_path(const CalibrateJob& job) {
  if (!job.report.empty()) return job.report;
  std::error_code ignored;
  const auto status = std::filesystem::symlink_status(job.out, ignored);
  return exists(status) && !is_regular_file(status) ? Path() : Path(job.out + ".html");
}

}  // namespace

std::vector<double> heights_in(StoredMovie& stack) {
  Image frame(stack.format());
  std::vector<double> z_um;
  for (std::int64_t i = 0; i < stack.frames(); ++i) {
    stack.read(i, frame.pixels());
    if (std::isnan(z_um.emplace_back(stack.stamp().z_um)))
      throw InputError("does not say where the focus was in frame {}; give --z or --z-step", i);
  }
  return z_um;
}

Calibration calibrate_beads(const Calibration& beads, Movie& stack, std::span<const double> z_um, Movie* turn,
                            const ProgressFn& progress, const StackNames& names) {
  check_fit(beads, stack.format());
  Calibration calibration = calibrate(stack, z_um, beads.beads, beads.roi_px, beads.filters, progress, turn);
  if (std::ranges::none_of(calibration.models, &BeadModel::usable)) {
    throw InputError("{}{}no bead could be calibrated; for bead {}, {}", names.file,
                     names.file.empty() ? "" : ": ", names.first_bead, calibration.models[0].failure);
  }
  return calibration;
}

std::string warnings_of(const BeadModel& model) {
  return model.usable() ? model.warnings : "it is set aside, and will always be lost: " + model.failure;
}

void save_calibration(const Path& path, const Calibration& calibration) {
  if (!calibration.has_z()) throw InputError("a calibration without z cannot be saved");
  Output out(path, FileKind::calibration);
  write_calibration(out, calibration);
  out.commit();
}

void calibrate_file(const CalibrateJob& job, const FrontEnd& user) {
  const MovieSource film{job.turn, job.stack.options};
  std::vector<Path> inputs =
      job.source.filters.with_files(job.stack.with_files({job.heights, job.source.beads}));
  if (!job.turn.empty()) inputs = film.with_files(std::move(inputs));
  Output out(job.out, FileKind::calibration, inputs);
  const auto stack = job.stack.open(user);
  const std::vector<double> z_um = heights_for(job, *stack, user);
  about_file(job.stack.path, [&] { check_roi(job.source.roi_px, stack->format()); });
  const auto turn = job.turn.empty() ? nullptr : film.open(user);
  if (turn) about_file(job.turn, [&] { check_turn(*turn, stack->format()); });
  const Calibration beads = job.source.load(stack->format(), user);
  const Path page = report_path(job);
  std::optional<Output> report;
  if (!page.empty()) {
    if (weakly_canonical(absolute(page)) == weakly_canonical(absolute(Path(job.out))))
      throw InputError("--report and --out must be different files");
    report.emplace(page, FileKind::report, inputs);
  }
  const Calibration calibration =
      calibrate_beads(beads, *stack, z_um, turn.get(), user.progress_of("calibrating"), {job.stack.path});
  write_calibration(out, calibration);
  out.commit();
  const std::vector<BeadSummary> summaries = summaries_of(calibration);
  tell_of_beads(calibration, summaries, user);
  if (report) {
    report->write(report_page(calibration, summaries));
    report->commit();
    user.tell(fmt::format("the report is in {}", page.string()));
  }
  if (turn || calibration.has_angles())
    user.tell(fmt::format("{} of {} beads have an angle",
                          std::ranges::count_if(calibration.models, &BeadModel::has_angle),
                          calibration.beads.size()));
  user.tell(fmt::format("calibrated {} of {} beads, for z from {:g} to {:g} um",
                        std::ranges::count_if(calibration.models, &BeadModel::usable),
                        calibration.beads.size(), calibration.grid.z_min_um, calibration.grid.z_max_um));
}

void import_tables(const ImportJob& job, const FrontEnd& user) {
  std::vector<Path> inputs(job.tables.begin(), job.tables.end());
  inputs.emplace_back(job.source.beads);
  Output out(job.out, FileKind::calibration, job.source.filters.with_files(inputs));
  const FilterChain filters = job.source.filters.load(user);
  for (const Filter& filter : filters) {
    if (!filter.map)
      throw InputError("an imported table suits only dark, gain, mask and background, not {}", filter.spec);
  }
  TableGeometry geometry = job.geometry;
  if (geometry.max_radius_px == 0) geometry.max_radius_px = 0.5 * job.source.roi_px;
  std::vector<RingTable> tables;
  for (const std::string& file : job.tables)
    std::ranges::move(read_tables(file, geometry), std::back_inserter(tables));
  const std::vector<Point> beads = read_beads(job.source.beads);
  if (beads.size() > kMaxBeads) throw InputError("{}: has more than {} beads", job.source.beads, kMaxBeads);

  const Calibration calibration = about_file(
      job.tables[0], [&] { return calibrate_from_tables(tables, beads, job.source.roi_px, filters); });
  write_calibration(out, calibration);
  out.commit();
  user.tell(fmt::format("imported {} beads, for z from {:g} to {:g} um and radii up to {:g} px", beads.size(),
                        calibration.grid.z_min_um, calibration.grid.z_max_um, calibration.grid.radius_px()));
}

void write_bounds(const BoundJob& job) {
  Output out(job.out, FileKind::bounds, {job.calibration});
  const Calibration calibration = read_calibration(job.calibration);
  const int roi_px = job.roi_px > 0 ? filtered_roi(job.roi_px, calibration.filters) : calibration.roi_px;
  const ErrorScale scale(calibration);
  out.write("bead,z_um,bound_x_px,bound_y_px,bound_z_um\n");
  about_file(job.calibration, [&] {
    if (roi_px > calibration.roi_px)
      throw InputError("knows regions of up to {:g} px, not {}",
                       calibration.roi_px / scale_of(calibration.filters), job.roi_px);
    for (std::size_t bead = 0; bead < calibration.models.size(); ++bead) {
      if (!calibration.models[bead].usable()) continue;
      for (const Bound& bound : bounds_of(calibration, bead, roi_px, job.light, scale)) {
        out.print("{},{:.6f},{:.4g},{:.4g},{:.4g}\n", bead, bound.z_um, bound.sigma_x_px, bound.sigma_y_px,
                  bound.sigma_z_um);
      }
    }
  });
  out.commit();
}

}  // namespace beadloop
