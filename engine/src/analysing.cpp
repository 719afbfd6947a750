#include "engine/analysing.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/allan.hpp"
#include "analysis/force.hpp"
#include "core/median.hpp"
#include "engine/output.hpp"
#include "formats/trace_reader.hpp"

namespace beadloop {
namespace {

/// A bead's rows, in the order of their frames.
using Rows = std::span<const TraceRow>;

std::map<std::uint32_t, std::vector<TraceRow>> read_beads_rows(const TraceSource& source,
                                                               const std::string& channel,
                                                               const FrontEnd& user) {
  std::map<std::uint32_t, std::vector<TraceRow>> beads;
  read_trace(
      source.path, source.scales, channel,
      [&](const TraceRow& row) {
        const bool wanted = source.beads.empty() || std::ranges::count(source.beads, row.bead) > 0;
        if (wanted && row.time_s >= source.from_s && row.time_s < source.to_s) beads[row.bead].push_back(row);
        if (user.interrupted()) throw std::runtime_error("interrupted while reading");
      },
      user.warn);
  for (const std::uint32_t bead : source.beads) {
    if (!beads.contains(bead)) throw InputError("{}: has no bead {} in that time", source.path, bead);
  }
  if (beads.empty())
    throw InputError("{}: has no frame in the time from {:g} to {:g} s", source.path, source.from_s,
                     source.to_s);
  for (auto& [bead, rows] : beads) {
    std::ranges::sort(rows, {}, &TraceRow::frame);
    if (const auto twice = std::ranges::adjacent_find(rows, {}, &TraceRow::frame); twice != rows.end())
      throw InputError("{}: has frame {} of bead {} twice", source.path, twice->frame, bead);
    if (rows.back().frame - rows[0].frame > 1000 * std::ssize(rows))
      throw InputError("{}: lacks nearly all frames between the first and the last of bead {}", source.path,
                       bead);
  }
  return beads;
}

/// Rounded times need a mean, and a camera's restart must be left out of it.
double period_of(Rows rows) {
  std::vector<double> periods;
  for (std::size_t i = 1; i < rows.size(); ++i)
    periods.push_back((rows[i].time_s - rows[i - 1].time_s) /
                      static_cast<double>(rows[i].frame - rows[i - 1].frame));
  const double usual = median(periods);
  double sum = 0;
  const auto count = std::ranges::count_if(
      periods, [&](double period) { return period < 3 * usual && (sum += period, true); });
  return usual > 0 ? sum / static_cast<double>(count) : kUnknown;
}

std::vector<double> along(Rows rows, int axis) {
  std::vector<double> um(rows.back().frame - rows[0].frame + 1, kUnknown);
  for (const TraceRow& row : rows) um[row.frame - rows[0].frame] = row.um[axis];
  return um;
}

/// Of the values that are known.
double mean_of(Rows rows, const auto& value) {
  double sum = 0;
  double count = 0;
  for (const TraceRow& row : rows) {
    if (std::isnan(value(row))) continue;
    sum += value(row);
    ++count;
  }
  return count > 0 ? sum / count : kUnknown;
}

/// Each stretch in which the channel stays the same, less the time to settle.
std::vector<Rows> steady_stretches(Rows rows, double settle_s) {
  std::vector<Rows> stretches;
  for (auto start = rows.begin(); start != rows.end();) {
    const auto end = std::find_if(start + 1, rows.end(),
                                  [&](const TraceRow& row) { return row.channel != start->channel; });
    const auto settled =
        std::find_if(start, end, [&](const TraceRow& row) { return row.time_s >= start->time_s + settle_s; });
    if (settled != end && !std::isnan(start->channel)) stretches.emplace_back(settled, end);
    start = end;
  }
  return stretches;
}

/// Returns whether it found a force.
bool write_force(AtomicFile& out, Rows rows, const ForceJob& job, const FrontEnd& user) {
  const int axis = job.axis == "x" ? 0 : 1;
  const std::vector<double> um = along(rows, axis);
  Fluctuations bead{.um = um, .period_s = period_of(rows), .temperature_k = job.temperature_k};
  const double given_s = job.exposure_us ? 1e-6 * *job.exposure_us : rows[0].exposure_s;
  if (given_s > 1.01 * bead.period_s)
    throw InputError("the exposure of {:g} s is longer than a frame, {:g} s", given_s, bead.period_s);
  bead.exposure_s = std::fmin(given_s, bead.period_s);
  bead.noise_um2 = std::fmax(
      mean_of(rows, [&](const TraceRow& row) { return row.sigma_um[axis] * row.sigma_um[axis]; }), 0);
  bead.length_um = mean_of(rows, [](const TraceRow& row) { return row.um[2]; }) + job.z_offset_um;
  // The mean of all is a third as uncertain as that of an eighth, or better.
  const std::vector<AllanPoint> heights = allan_variance(along(rows, 2), um.size() / 8);
  if (!heights.empty()) bead.sigma_length_um = std::sqrt(heights.back().variance / 8);

  const Force force = estimate_force(bead);
  const std::string where = job.by.empty() ? "" : fmt::format(" at {} = {:g}", job.by, rows[0].channel);
  if (!force.warning.empty()) user.warn(fmt::format("bead {}{}: {}", rows[0].bead, where, force.warning));
  out.print("{},{:.5g},{:.3g},{:.5g},{:.3g},{:.5g},{:.4g},{},{:.6f},{:.6f}{}\n", rows[0].bead,
            force.by_spectrum.force_pn, force.by_spectrum.sigma_pn, force.by_allan.force_pn,
            force.by_allan.sigma_pn, bead.length_um, force.corner_hz,
            std::ranges::count_if(um, [](double value) { return !std::isnan(value); }), rows[0].time_s,
            rows.back().time_s, job.by.empty() ? "" : fmt::format(",{}", rows[0].channel));
  return !std::isnan(force.by_spectrum.force_pn);
}

}  // namespace

void write_forces(const ForceJob& job, const FrontEnd& user) {
  if (job.axis != "x" && job.axis != "y") throw InputError("the axis must be x or y, not '{}'", job.axis);
  Output out(job.out, FileKind::forces, {job.trace.path});
  const auto beads = read_beads_rows(job.trace, job.by, user);
  out.print(
      "bead,force_pn,sigma_force_pn,force_allan_pn,sigma_force_allan_pn,extension_um,corner_hz,frames,start_"
      "s,end_s{}{}\n",
      job.by.empty() ? "" : ",", job.by);
  int found = 0;
  for (const auto& [bead, rows] : beads) {
    if (rows.back().reference) continue;
    for (const Rows stretch : job.by.empty() ? std::vector{Rows(rows)} : steady_stretches(rows, job.settle_s))
      found += write_force(out, stretch, job, user) ? 1 : 0;
  }
  if (found == 0) {
    throw InputError(
        "{}: no force can be found{}", job.trace.path,
        job.by.empty() ? "" : fmt::format("; {} must stay the same for longer than --settle-s", job.by));
  }
  out.commit();
  user.tell(fmt::format("found {} force{}", found, found == 1 ? "" : "s"));
}

std::map<std::size_t, Triple> allan_deviations(const std::array<std::vector<double>, 3>& um) {
  std::map<std::size_t, Triple> deviations;
  for (int axis = 0; axis < 3; ++axis) {
    for (const AllanPoint& point : allan_variance(um[axis], um[axis].size() / 4))
      deviations.try_emplace(point.frames, Physical().um).first->second[axis] = std::sqrt(point.variance);
  }
  return deviations;
}

void write_allan_deviations(const AllanJob& job, const FrontEnd& user) {
  Output out(job.out, FileKind::allan, {job.trace.path});
  out.write("bead,tau_s,x_um,y_um,z_um\n");
  for (const auto& [bead, rows] : read_beads_rows(job.trace, "", user)) {
    const double period_s = period_of(rows);
    for (const auto& [frames, um] : allan_deviations({along(rows, 0), along(rows, 1), along(rows, 2)}))
      out.print("{},{:.6g},{:.5g},{:.5g},{:.5g}\n", bead, static_cast<double>(frames) * period_s, um[0],
                um[1], um[2]);
  }
  out.commit();
}

}  // namespace beadloop
