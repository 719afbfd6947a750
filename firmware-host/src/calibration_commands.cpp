// calibrate, import and bound.
#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>

#include "calibration/bound.hpp"
#include "calibration/calibrate.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "core/regions.hpp"
#include "formats/calibration_file.hpp"
#include "formats/calibration_report.hpp"
#include "formats/lists.hpp"
#include "summaries.hpp"
#include "table_files.hpp"

namespace beadloop {
namespace {

std::vector<double> heights_for(const CalibrateOptions& options, std::int64_t frames) {
  std::vector<double> z_um;
  if (options.z_step_um) {
    for (std::int64_t i = 0; i < frames; ++i) z_um.push_back(static_cast<double>(i) * *options.z_step_um);
  } else {
    z_um = read_heights(options.heights);
  }
  about_file(options.z_step_um ? options.stack.path : options.heights, [&] {
    if (std::ssize(z_um) != frames) {
      throw InputError("has {} z values, but {} has {} frames", z_um.size(), options.stack.path, frames);
    }
    check_heights(z_um);
  });
  return z_um;
}

/// Warnings always, and the figures only while they fit on a screen.
void tell_of_beads(const Calibration& calibration, std::span<const BeadSummary> summaries) {
  constexpr std::size_t kMostListed = 32;
  for (std::size_t i = 0; i < summaries.size(); ++i) {
    const BeadModel& model = calibration.models[i];
    const BeadSummary& summary = summaries[i];
    if (!model.usable()) {
      say("warning: bead {} is set aside, and will always be lost: {}", i, model.failure);
    } else if (summaries.size() <= kMostListed) {
      say("bead {}: usable for z from {:.2f} to {:.2f} um; expected precision {:.2g} px in x and y, {:.1f} "
          "nm in z{}",
          i, summary.lowest_um, summary.highest_um, summary.typical_xy_px, 1e3 * summary.typical_z_um,
          model.scale_error > 0 ? fmt::format("; the scale of z is known to {:.1f}%", 100 * model.scale_error)
                                : "");
    }
    std::istringstream warnings(model.warnings);
    for (std::string line; std::getline(warnings, line);) say("warning: bead {}: {}", i, line);
  }
}

/// A calibration that goes to a pipe or a device has no place beside it.
Path report_path(const CalibrateOptions& options) {
  if (!options.report.empty()) return options.report;
  std::error_code ignored;
  const auto status = std::filesystem::symlink_status(options.out, ignored);
  return exists(status) && !is_regular_file(status) ? Path() : Path(options.out + ".html");
}

}  // namespace

void calibrate_command(const CalibrateOptions& options) {
  const std::vector<Path> inputs =
      options.filters.with_files(options.stack.with_files({options.heights, options.beads}));
  refuse_to_overwrite(options.out, inputs);
  const auto stack = options.stack.open();
  const std::vector<double> z_um = heights_for(options, stack->frames());
  about_file(options.stack.path, [&] { check_roi(options.roi_px, stack->format()); });
  const Calibration beads =
      BeadSource{.beads = options.beads, .roi_px = options.roi_px, .filters = options.filters}.load(
          stack->format());
  AtomicFile out(options.out);
  const Path page = report_path(options);
  std::optional<AtomicFile> report;
  if (!page.empty()) {
    refuse_to_overwrite(page, inputs);
    if (weakly_canonical(absolute(page)) == weakly_canonical(absolute(Path(options.out))))
      throw InputError("--report and --out must be different files");
    report.emplace(page);
  }
  const Calibration calibration =
      calibrate(*stack, z_um, beads.beads, beads.roi_px, beads.filters, progress_of("calibrating"));

  const auto usable = std::ranges::count_if(calibration.models, &BeadModel::usable);
  if (usable == 0) {
    throw InputError("{}: no bead of {} could be calibrated; for bead 0, {}", options.stack.path,
                     options.beads, calibration.models[0].failure);
  }
  write_calibration(out, calibration);
  out.commit();
  const std::vector<BeadSummary> summaries = summaries_of(calibration);
  tell_of_beads(calibration, summaries);
  if (report) {
    write_report(*report, calibration, summaries);
    report->commit();
    say("the report is in {}", page.string());
  }
  say("calibrated {} of {} beads, for z from {:g} to {:g} um", usable, calibration.beads.size(),
      calibration.grid.z_min_um, calibration.grid.z_max_um);
}

void import_command(const ImportOptions& options) {
  std::vector<Path> inputs(options.tables.begin(), options.tables.end());
  inputs.emplace_back(options.beads);
  refuse_to_overwrite(options.out, options.filters.with_files(inputs));
  const FilterChain filters = options.filters.load();
  for (const Filter& filter : filters) {
    if (!filter.map)
      throw InputError("an imported table suits only dark, gain, mask and background, not {}", filter.spec);
  }
  TableGeometry geometry = options.geometry;
  if (geometry.max_radius_px == 0) geometry.max_radius_px = 0.5 * options.roi_px;
  std::vector<RingTable> tables;
  for (const std::string& file : options.tables)
    std::ranges::move(read_tables(file, geometry), std::back_inserter(tables));
  const std::vector<Point> beads = read_beads(options.beads);
  if (beads.size() > kMaxBeads) throw InputError("{}: has more than {} beads", options.beads, kMaxBeads);

  const Calibration calibration = about_file(
      options.tables[0], [&] { return calibrate_from_tables(tables, beads, options.roi_px, filters); });
  AtomicFile out(options.out);
  write_calibration(out, calibration);
  out.commit();
  say("imported {} beads, for z from {:g} to {:g} um and radii up to {:g} px", beads.size(),
      calibration.grid.z_min_um, calibration.grid.z_max_um, calibration.grid.radius_px());
}

void bound_command(const BoundOptions& options) {
  refuse_to_overwrite(options.out, {options.calibration});
  const Calibration calibration = read_calibration(options.calibration);
  const int roi_px =
      options.roi_px > 0 ? filtered_roi(options.roi_px, calibration.filters) : calibration.roi_px;
  const ErrorScale scale(calibration);
  AtomicFile out(options.out);
  out.write("bead,z_um,bound_x_px,bound_y_px,bound_z_um\n");
  about_file(options.calibration, [&] {
    if (roi_px > calibration.roi_px)
      throw InputError("knows regions of up to {:g} px, not {}",
                       calibration.roi_px / scale_of(calibration.filters), options.roi_px);
    for (std::size_t bead = 0; bead < calibration.models.size(); ++bead) {
      if (!calibration.models[bead].usable()) continue;
      for (const Bound& bound : bounds_of(calibration, bead, roi_px, options.light, scale)) {
        out.print("{},{:.6f},{:.4g},{:.4g},{:.4g}\n", bead, bound.z_um, bound.sigma_x_px, bound.sigma_y_px,
                  bound.sigma_z_um);
      }
    }
  });
  out.commit();
}

}  // namespace beadloop
