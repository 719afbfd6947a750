#include "engine/analysing.hpp"

#include <algorithm>

#include "engine/output.hpp"
#include "plots.hpp"
#include "tables.hpp"

namespace beadloop {
namespace {

using analysing::MeasuredBead;

// The terminal gets no more. The table has them all.
constexpr int kMaxWarnings = 20;

struct Outputs {
  const char* title;
  /// What a row of its table is.
  const char* row;
  FileKind table;
  FileKind fits;
};

/// In the order of Analysis.
constexpr std::array<Outputs, 5> kOutputs{
    {{"Forces", "force", FileKind::forces, FileKind::laws},
     {"Allan deviations", "Allan deviation", FileKind::allan, FileKind::laws},
     {"Rotation curves", "point of a rotation curve", FileKind::rotation_curves, FileKind::laws},
     {"Steps", "dwell", FileKind::dwells, FileKind::hopping},
     {"Report", "force", FileKind::forces, FileKind::laws}}};

void append(ResultTable& table, const ResultTable& more) {
  if (table.columns.empty()) table.columns = more.columns;
  table.rows.insert(table.rows.end(), more.rows.begin(), more.rows.end());
}

/// The first whose name has this in it, and is not one of an axis's two others.
std::string channel_with(const TraceOutline& outline, std::string_view word) {
  const auto found = std::ranges::find_if(outline.channels, [&](const std::string& name) {
    return name.find(word) != std::string::npos && !name.ends_with("_target") &&
           !name.ends_with("_measured") && (word == "turn" || name.find("turn") == std::string::npos);
  });
  return found == outline.channels.end() ? "" : *found;
}

/// With the channels that it will use.
AnalysisJob completed(AnalysisJob job, Analysis analysis, const TraceOutline& outline) {
  if (job.axis != "x" && job.axis != "y") throw InputError("the axis must be x or y, not '{}'", job.axis);
  if (!job.field.empty() && job.field != "x" && job.field != "y")
    throw InputError("the field must be x or y, not '{}'", job.field);
  if (!job.field.empty() && job.field != job.axis && !job.pendulum.radius_um)
    throw InputError("across the field the pendulum is longer by the bead's radius; give --bead-radius-um");
  if (analysis == Analysis::report && job.by.empty()) job.by = channel_with(outline, "magnet");
  if (analysis == Analysis::report && job.turns.empty()) job.turns = channel_with(outline, "turn");
  if (analysis == Analysis::twist && job.turns.empty()) job.turns = "turns";
  return job;
}

/// Gathers the tables, and tells the user of what is wrong.
class Gatherer {
 public:
  /// The job and the front end must outlive it.
  Gatherer(Analysis analysis, const AnalysisJob& job, const FrontEnd& user)
      : analysis_(analysis), job_(&job), user_(&user) {}

  void add(const MeasuredBead& bead) {
    using namespace analysing;
    const std::string& by = job_->by;
    const bool has_forces = analysis_ == Analysis::force || analysis_ == Analysis::report;
    if (has_forces) append(result.table, forces_table(bead, by));
    if (analysis_ == Analysis::allan) append(result.table, allan_table(bead));
    if (analysis_ == Analysis::twist) append(result.table, rotation_table(bead, by));
    append(analysis_ == Analysis::steps ? result.table : result.fits,
           analysis_ == Analysis::steps ? dwells_table(bead, by) : laws_table(bead));
    if (analysis_ == Analysis::steps) append(result.fits, hopping_table(bead, by));
    for (const Measured& rest : bead.stretches) {
      const Findings& findings = has_forces ? rest.force.well.findings : rest.findings;
      valid_forces_ += std::isnan(rest.force.by_spectrum.value) ? 0 : 1;
      if (findings.sentences.empty()) continue;
      const std::string where =
          by.empty()
              ? (bead.stretches.size() > 1 ? fmt::format(" from {:.4g} s", rest.stretch.opening.time_s) : "")
              : fmt::format(" at {} = {:g}", by, rest.stretch.watched[kBy]);
      const std::string warning = fmt::format("bead {}{}: {}", bead.bead, where, findings.text());
      if (first_fault_.empty() && !findings.valid()) first_fault_ = warning;
      if (++warnings_ <= kMaxWarnings) user_->warn(warning);
    }
    has_stretches_ = has_stretches_ || !bead.stretches.empty();
  }

  /// Throws InputError if nothing was found. Returns a sentence on what was.
  [[nodiscard]] std::string finish(const std::string& name) const {
    if (warnings_ > kMaxWarnings)
      user_->warn(fmt::format("there are {} more such warnings", warnings_ - kMaxWarnings));
    const char* row = kOutputs[static_cast<std::size_t>(analysis_)].row;
    const std::size_t found = analysis_ == Analysis::force || analysis_ == Analysis::report
                                  ? valid_forces_
                                  : result.table.rows.size();
    if (found == 0 && analysis_ != Analysis::report)
      throw InputError("{}: no {} can be found; {}", name, row, why_none());
    if (!job_->fits.empty() && result.fits.rows.empty())
      throw InputError("{}: there is nothing for --fits, since {}", name,
                       analysis_ == Analysis::steps ? "no bead hops between two levels"
                                                    : "no bead has three different forces");
    std::string rows = row;
    if (found != 1) rows.insert(std::min(rows.find(" of"), rows.size()), "s");
    return fmt::format("found {} {}", found, rows);
  }

  AnalysisResult result;

 private:
  [[nodiscard]] std::string why_none() const {
    if (!first_fault_.empty()) return first_fault_;
    if (has_stretches_ && analysis_ != Analysis::twist) return "too few positions are valid";
    if (analysis_ == Analysis::twist)
      return fmt::format(
          "{} must rest at two values or more for longer than --settle-s, with all else the same",
          job_->turns);
    return fmt::format("a bead must be no reference, and {} must stay the same for longer than --settle-s",
                       job_->by.empty() ? "the axes" : job_->by);
  }

  Analysis analysis_;
  const AnalysisJob* job_;
  const FrontEnd* user_;
  std::size_t valid_forces_ = 0;
  int warnings_ = 0;
  bool has_stretches_ = false;
  std::string first_fault_;
};

}  // namespace

AnalysisResult analyse(Analysis analysis, const AnalysisJob& job, const FrontEnd& user) {
  const Outputs& kinds = kOutputs[static_cast<std::size_t>(analysis)];
  std::vector<Path> taken{job.trace.path};
  const auto output = [&](const std::string& path, FileKind kind) {
    if (path.empty()) return std::unique_ptr<Output>();
    if (std::ranges::count(std::span(taken).subspan(1), Path(path)) > 0)
      throw InputError("{}: cannot hold two outputs", path);
    auto file = std::make_unique<Output>(path, kind, taken);
    taken.emplace_back(path);
    return file;
  };
  const std::array files{output(job.out, kinds.table), output(job.fits, kinds.fits),
                         output(job.plot, FileKind::plots)};
  const std::unique_ptr<TraceReader> trace = job.trace.open(user);
  const AnalysisJob full = completed(job, analysis, trace->outline);
  const analysing::SampleStore store(*trace, {full.by, full.turns}, full.axis == "x" ? 0 : 1,
                                     user.progress_of("reading"));

  std::optional<Page> page;
  if (files[2])
    page.emplace(*files[2], fmt::format("{} of {}", kinds.title, Path(trace->name).filename().string()));
  if (page && analysis == Analysis::report) analysing::add_overview(*page, store, trace->outline);
  Gatherer gatherer(analysis, full, user);
  analysing::measure_beads(analysis, store, full, user, [&](const MeasuredBead& bead) {
    gatherer.add(bead);
    if (page) analysing::add_bead(*page, analysis, bead, store, trace->outline, full);
  });
  const std::string summary = gatherer.finish(trace->name);
  if (files[0]) gatherer.result.table.write_csv(*files[0]);
  if (files[1]) gatherer.result.fits.write_csv(*files[1]);
  for (const std::unique_ptr<Output>& file : files) {
    if (file) file->commit();
  }
  user.tell(summary);
  return std::move(gatherer.result);
}

}  // namespace beadloop
