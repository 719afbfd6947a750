#include "plots.hpp"

#include <algorithm>
#include <cmath>

#include "tables.hpp"

namespace beadloop::analysing {
namespace {

using Style = Curve::Style;

// More would repeat colours, and make a night's page too large.
constexpr std::size_t kMaxCurves = 7;
constexpr std::size_t kMaxTableRows = 100;
constexpr std::size_t kMaxDrawnDwells = 60;
constexpr int kLinePoints = 80;

PlotPoint with_bar(double x, const Estimate& y) {
  return {x, y.value, y.value - y.sigma, y.value + y.sigma};
}

Plot course_plot(const std::string& title, const std::string& unit, const Envelope& envelope,
                 const TraceOutline& outline, double offset = 0) {
  Plot plot{.title = title, .x_label = "Time (s)", .y_label = unit, .wide = true, .curves = {{Style::line}}};
  for (const Envelope::Bin& bin : envelope.bins)
    plot.curves[0].points.push_back(
        {bin.time_s, offset + bin.sum / bin.known, offset + bin.lowest, offset + bin.highest});
  for (const Note& note : outline.notes) plot.marks.emplace_back(note.time_s, note.text);
  return plot;
}

void add_courses(Page& page, const SampleStore& store, std::uint32_t id, const TraceOutline& outline,
                 const AnalysisJob& job) {
  const SampleStore::Bead& bead = store.beads.at(id);
  const int axis = job.axis == "x" ? 0 : 1;
  Envelope height;
  Envelope across;
  Envelope turns;
  store.for_each(bead, 0, bead.size, [&](std::span<const Sample> samples) {
    for (const Sample& sample : samples) {
      height.add(sample.time_s, sample.um[2]);
      across.add(sample.time_s, sample.um[axis]);
      if (outline.has_angles) turns.add(sample.time_s, sample.angle_rad / kTurnRad);
    }
  });
  page.add_paragraph(fmt::format("{} of its {} positions are valid.", bead.valid, bead.size));
  page.add(course_plot("Height, with its range", "z (µm)", height, outline,
                       bead.origin_um[2] + job.pendulum.z_offset_um));
  page.add(course_plot("Sideways, from its first position", job.axis + " (µm)", across, outline));
  page.add(course_plot("Angle", "Turns", turns, outline));
}

std::string label_of(const Measured& rest, const AnalysisJob& job) {
  const Estimate& force_pn = rest.force.by_spectrum;
  if (!std::isnan(force_pn.value)) return fmt::format("{:.3g} pN", force_pn.value);
  return std::isnan(rest.stretch.watched[kBy]) ? fmt::format("at {:.0f} s", rest.stretch.opening.time_s)
                                               : fmt::format("{} {:g}", job.by, rest.stretch.watched[kBy]);
}

/// Some of the stretches, spread evenly over them all.
Plot fitted_plot(Plot plot, const MeasuredBead& bead, std::vector<FittedPoint> Well::* points, double scale,
                 const AnalysisJob& job) {
  plot.log_x = plot.log_y = true;
  const std::size_t count = std::min(bead.stretches.size(), kMaxCurves);
  for (std::size_t i = 0; i < count; ++i) {
    const Measured& rest = bead.stretches[i * bead.stretches.size() / count];
    Curve measured{points == &Well::spectrum ? Style::faint_dots : Style::dots, i, label_of(rest, job)};
    Curve fitted{Style::line, i};
    for (const FittedPoint& point : rest.force.well.*points) {
      measured.points.push_back({point.x, scale * point.measured});
      fitted.points.push_back({point.x, scale * point.fitted});
    }
    if (!measured.points.empty()) plot.curves.insert(plot.curves.end(), {measured, fitted});
  }
  return plot;
}

Curve line_through(std::span<const PlotPoint> points, double PlotPoint::* along,
                   const std::function<PlotPoint(double)>& point_at) {
  double lowest = kUnknown;
  double highest = kUnknown;
  for (const PlotPoint& point : points) {
    lowest = std::fmin(lowest, point.*along);
    highest = std::fmax(highest, point.*along);
  }
  Curve line{Style::line, 1};
  for (int i = 0; i <= kLinePoints; ++i)
    line.points.push_back(point_at(std::lerp(lowest, highest, std::pow(1.0 * i / kLinePoints, 3))));
  return line;
}

void add_force_plots(Page& page, const MeasuredBead& bead, const AnalysisJob& job) {
  page.add(fitted_plot({"Spectra and fits", "Frequency (Hz)", "Density (nm²/Hz)"}, bead, &Well::spectrum, 1e6,
                       job));
  page.add(fitted_plot({"Allan deviations and fits", "Time (s)", job.axis + " (nm)"}, bead, &Well::allan, 1e3,
                       job));
  Plot by_magnet{.title = "Force against the magnet",
                 .x_label = job.by,
                 .y_label = "Force (pN)",
                 .log_y = true,
                 .curves = {{Style::dots}}};
  Plot by_extension{.title = "Force against extension",
                    .x_label = "Extension (µm)",
                    .y_label = "Force (pN)",
                    .log_y = true,
                    .curves = {{Style::dots}}};
  for (const Measured& rest : bead.stretches) {
    if (std::isnan(rest.force.by_spectrum.value)) continue;
    by_magnet.curves[0].points.push_back(with_bar(rest.stretch.watched[kBy], rest.force.by_spectrum));
    by_extension.curves[0].points.push_back(with_bar(rest.force.extension_um.value, rest.force.by_spectrum));
  }
  if (by_magnet.curves[0].points.size() < 2) return;
  if (const std::optional<MagnetLaw>& law = bead.law) {
    by_magnet.curves.push_back(
        line_through(by_magnet.curves[0].points, &PlotPoint::x,
                     [&own = *law](double at) { return PlotPoint{at, own.force_pn(at)}; }));
    by_magnet.curves[1].label = "exponential";
  }
  if (const std::optional<WormLikeChain>& chain = bead.chain) {
    by_extension.curves.push_back(
        line_through(by_extension.curves[0].points, &PlotPoint::y,
                     [&own = *chain](double pn) { return PlotPoint{own.extension_um(pn), pn}; }));
    by_extension.curves[1].label = "worm-like chain";
  }
  page.add(by_magnet);
  page.add(by_extension);
}

void add_allan_plot(Page& page, const MeasuredBead& bead) {
  if (bead.stretches.empty()) return;
  const Measured& longest = *std::ranges::max_element(
      bead.stretches, {}, [](const Measured& rest) { return rest.stretch.end - rest.stretch.first; });
  Plot plot{fmt::format("Allan deviation from {:.0f} to {:.0f} s", longest.stretch.opening.time_s,
                        longest.stretch.closing.time_s),
            "Time (s)", "Deviation (nm)", true, true};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    Curve& curve = plot.curves.emplace_back(Curve{Style::line, axis, std::string(1, "xyz"[axis])});
    for (const auto& [tau_s, um] : longest.deviations_um) curve.points.push_back({tau_s, 1e3 * um[axis]});
  }
  page.add(plot);
}

void add_rotation_plots(Page& page, const MeasuredBead& bead) {
  Plot extension{"Rotation curve", "Turns", "Extension (µm)"};
  Plot torque{"Torque", "Turns", "Torque (pN nm)"};
  for (const auto& [points, kind] : bead.curves) {
    const std::size_t colour = torque.curves.size();
    Curve heights{Style::dots, colour, kind == TetherKind::unknown ? "of unknown kind" : name_of(kind)};
    Curve line{Style::line, colour};
    Curve& torques = torque.curves.emplace_back(Curve{Style::dots, colour});
    for (const auto& [rest, shift_rad, torque_pn_nm] : points) {
      const double turns = rest->stretch.watched[kTurns];
      heights.points.push_back(with_bar(turns, rest->extension_um));
      line.points.push_back({turns, rest->extension_um.value});
      torques.points.push_back(with_bar(turns, torque_pn_nm));
    }
    extension.curves.insert(extension.curves.end(), {heights, line});
  }
  page.add(extension);
  page.add(torque);
}

/// The heights of a stretch's first dwells, with the levels that were found.
Plot dwells_plot(const Measured& rest, const SampleStore& store, double z_offset_um) {
  const auto dwells = std::span(rest.dwells).first(std::min(rest.dwells.size(), kMaxDrawnDwells));
  const SampleStore::Bead& bead = store.beads.at(rest.stretch.bead);
  Envelope height;
  store.for_each(bead, rest.stretch.first, rest.stretch.end, [&](std::span<const Sample> samples) {
    for (const Sample& sample : samples) {
      if (sample.time_s < dwells.back().end_s) height.add(sample.time_s, sample.um[2]);
    }
  });
  Plot plot = course_plot(dwells.size() < rest.dwells.size() ? "The first steps" : "Steps", "z (µm)", height,
                          {}, bead.origin_um[2] + z_offset_um);
  Curve& levels = plot.curves.emplace_back(Curve{Style::line, 1, "levels"});
  for (const TimedDwell& dwell : dwells)
    levels.points.insert(levels.points.end(),
                         {{dwell.start_s, dwell.level_um.value}, {dwell.end_s, dwell.level_um.value}});
  return plot;
}

/// The share of the dwells that outlast each time, at each of two levels. One rate gives a straight line.
Plot survival_plot(const Measured& rest, const Hopping& hopping) {
  Plot plot{.title = "Dwell times and rates",
            .x_label = "Time (s)",
            .y_label = "Share that lasts longer",
            .log_y = true};
  std::array<std::vector<double>, 2> times_s;
  for (std::size_t i = 1; i < rest.dwells.size(); ++i) {
    const TimedDwell& dwell = rest.dwells[i];
    const double step_um = dwell.level_um.value - rest.dwells[i - 1].level_um.value;
    if (dwell.follows_step && dwell.ends_in_step && !std::isnan(step_um))
      times_s[step_um > 0 ? 1 : 0].push_back(dwell.end_s - dwell.start_s);
  }
  for (std::size_t level = 0; level < 2; ++level) {
    std::vector<double>& own = times_s[level];
    if (own.empty()) continue;
    std::ranges::sort(own, std::greater());
    Curve dots{Style::faint_dots, level, level == 0 ? "lower" : "upper"};
    for (std::size_t i = 0; i < own.size(); i += 1 + i / 16)
      dots.points.push_back({own[i], static_cast<double>(i + 1) / static_cast<double>(own.size())});
    const double per_s = (level == 0 ? hopping.up_per_s : hopping.down_per_s).value;
    plot.curves.insert(
        plot.curves.end(),
        {dots,
         {Style::line, level, "", {{own.back(), 1}, {own[0], std::exp(-per_s * (own[0] - own.back()))}}}});
  }
  return plot;
}

/// A report shows only hopping, since drift alone can give a staircase.
void add_step_plots(Page& page, const MeasuredBead& bead, const SampleStore& store, const AnalysisJob& job,
                    bool only_hopping) {
  std::size_t shown = 0;
  for (const Measured& rest : bead.stretches) {
    if (rest.dwells.size() < 2 || (only_hopping && !rest.hopping) || ++shown > kMaxCurves) continue;
    page.add(dwells_plot(rest, store, job.pendulum.z_offset_um));
    if (rest.hopping) page.add(survival_plot(rest, *rest.hopping));
  }
}

void add_table(Page& page, ResultTable table) {
  const std::size_t rows = table.rows.size();
  table.rows.resize(std::min(rows, kMaxTableRows));
  page.add(table);
  if (rows > kMaxTableRows)
    page.add_paragraph(fmt::format("These are the first {} of {} rows.", kMaxTableRows, rows));
}

}  // namespace

void add_overview(Page& page, const SampleStore& store, const TraceOutline& outline) {
  const auto& [first, last] = store.reports;
  std::vector<std::string> facts{fmt::format("It has {} beads, from frame {} to frame {}.",
                                             store.beads.size(), first.frame, last.frame)};
  if (last.complete_ns != 0) {
    facts.push_back(fmt::format("Of those frames, {} were dropped, {} were broken and {} were not recorded.",
                                last.dropped - first.dropped, last.broken - first.broken,
                                last.missed - first.missed));
  }
  if (!outline.ended) facts.emplace_back("The run was still going, or was cut off.");
  for (const std::string& loss : outline.losses) facts.push_back("Warning: " + loss + '.');
  page.add_list(facts, false);
  std::vector<std::string> notes;
  notes.reserve(outline.notes.size());
  for (const Note& note : outline.notes) notes.push_back(fmt::format("{:.1f} s: {}", note.time_s, note.text));
  if (!notes.empty()) page.add_heading("Notes");
  page.add_list(notes, true);
  if (!outline.channels.empty()) page.add_heading("Channels");
  for (std::size_t i = 0; i < outline.channels.size(); ++i) {
    // An axis has three, of which the measured one tells most.
    const std::string& name = outline.channels[i];
    const std::string axis = name.ends_with("_target") ? name.substr(0, name.rfind('_')) : name;
    if (std::ranges::count(outline.channels, axis + "_measured") == 0)
      page.add(course_plot(name, "", store.channels[i], outline));
  }
}

void add_bead(Page& page, Analysis analysis, const MeasuredBead& bead, const SampleStore& store,
              const TraceOutline& outline, const AnalysisJob& job) {
  const bool is_report = analysis == Analysis::report;
  const bool is_reference = store.at(store.beads.at(bead.bead), 0).is_reference != 0;
  if (bead.stretches.empty() && !is_report) return;
  page.add_heading(fmt::format("Bead {}{}", bead.bead, is_reference ? ", a reference" : ""));
  if (is_report) add_courses(page, store, bead.bead, outline, job);
  add_force_plots(page, bead, job);
  add_allan_plot(page, bead);
  add_rotation_plots(page, bead);
  if (is_report || analysis == Analysis::force) add_table(page, forces_table(bead, job.by));
  add_table(page, laws_table(bead));
  add_table(page, rotation_table(bead, job.by));
  add_step_plots(page, bead, store, job, is_report);
  add_table(page, hopping_table(bead, job.by));
}

}  // namespace beadloop::analysing
