#include "engine/trace_source.hpp"

#include <algorithm>
#include <set>

#include "core/references.hpp"

namespace beadloop {
namespace {

/// Another trace, with each frame changed.
class DerivedTrace : public TraceReader {
 public:
  explicit DerivedTrace(std::unique_ptr<TraceReader> source) : source_(std::move(source)) {
    name = source_->name;
    outline = std::move(source_->outline);
  }

  TraceFrame* next() override {
    while (TraceFrame* frame = source_->next()) {
      if (change(*frame)) return frame;
    }
    check_at_end();
    return nullptr;
  }
  void rewind() override { source_->rewind(); }
  [[nodiscard]] double share_read() const override { return source_->share_read(); }

 private:
  /// Returns whether the frame is kept.
  virtual bool change(TraceFrame& frame) = 0;
  virtual void check_at_end() const {}

  std::unique_ptr<TraceReader> source_;
};

/// With the drift of other references, which is followed as in a live run.
class ReferencedTrace final : public DerivedTrace {
 public:
  ReferencedTrace(std::unique_ptr<TraceReader> source, const std::set<std::uint32_t>& references)
      : DerivedTrace(std::move(source)), unseen_(references) {
    for (const std::uint32_t id : references) setup_.beads.push_back({.id = id, .reference = true});
    follower_ = std::make_unique<DriftFollower>(setup_);
    outline.is_corrected = true;
  }

  void rewind() override {
    DerivedTrace::rewind();
    follower_ = std::make_unique<DriftFollower>(setup_);
    origin_um_.reset();
    last_frame_.reset();
  }

 private:
  bool change(TraceFrame& frame) override {
    if (const auto last = std::exchange(last_frame_, frame.report.frame); last >= frame.report.frame)
      throw InputError("{}: to choose references, its rows must be sorted by frame", name);
    const Drift& drift = follower_->update(references_in(frame));
    for (TraceRow& row : frame.rows) {
      if (row.reference && std::isnan(frame.pixel_um))
        throw InputError(
            "{}: lacks the raw positions that other references need; use the recording, or export it again",
            name);
      const Physical raw = frame.in_sample(row);
      if (!origin_um_ && !row.reference && row.at.valid()) take_origin(row, raw, drift);
      row.reference = setup_.find(row.bead).has_value();
      row.at = raw;
      row.at.um[2] -= row.zero_um;
      if (row.reference) continue;
      for (int axis = 0; axis < 3; ++axis) {
        row.at.um[axis] -= drift.um[axis] + origin_um_.value_or(Triple())[axis];
        row.at.sigma_um[axis] = std::hypot(row.at.sigma_um[axis], drift.sigma_um[axis]);
      }
      if (drift.beads == 0) row.at = {.status = raw.status & ~status::kValid};
    }
    return true;
  }

  void check_at_end() const override {
    if (!unseen_.empty())
      throw InputError("{}: bead {} is never valid in it, so it cannot be a reference", name,
                       *unseen_.begin());
  }

  /// In micrometres, since the set-up has a pixel of one.
  std::vector<Position> references_in(const TraceFrame& frame) {
    std::vector<Position> positions(setup_.beads.size());
    const auto known = [](auto value) { return std::isnan(value) ? 0 : value; };
    for (const TraceRow& row : frame.rows) {
      const std::optional<std::size_t> index = setup_.find(row.bead);
      if (!index) continue;
      const auto [um, sigma_um, flags] = frame.in_sample(row);
      if ((flags & status::kValid) == 0) continue;
      unseen_.erase(row.bead);
      positions[*index] = {known(um[0]),
                           known(um[1]),
                           known(um[2]),
                           known(sigma_um[0]),
                           known(sigma_um[1]),
                           known(sigma_um[2]),
                           1,
                           flags};
    }
    return positions;
  }

  /// The drift before the trace began stays subtracted, so that the recorded zeros still hold.
  void take_origin(const TraceRow& row, const Physical& raw, const Drift& drift) {
    Triple origin_um{0, 0, -row.zero_um};
    for (int axis = 0; axis < 3; ++axis) {
      origin_um[axis] += raw.um[axis] - row.at.um[axis] - drift.um[axis];
      if (std::isnan(origin_um[axis])) origin_um[axis] = 0;
    }
    origin_um_ = origin_um;
  }

  RunSetup setup_;
  std::unique_ptr<DriftFollower> follower_;
  std::set<std::uint32_t> unseen_;
  std::optional<Triple> origin_um_;
  std::optional<std::uint64_t> last_frame_;
};

using Zeros = std::map<std::uint32_t, double>;

class ZeroedTrace final : public DerivedTrace {
 public:
  ZeroedTrace(std::unique_ptr<TraceReader> source, Zeros zeros_um)
      : DerivedTrace(std::move(source)), zeros_um_(std::move(zeros_um)) {
    outline.is_corrected = true;
  }

 private:
  bool change(TraceFrame& frame) override {
    for (TraceRow& row : frame.rows) {
      if (const auto zero = zeros_um_.find(row.bead); zero != zeros_um_.end())
        row.at.um[2] += std::exchange(row.zero_um, zero->second) - zero->second;
    }
    return true;
  }

  Zeros zeros_um_;
};

class PartOfTrace final : public DerivedTrace {
 public:
  PartOfTrace(std::unique_ptr<TraceReader> source, TimeRange time, const std::vector<std::uint32_t>& beads)
      : DerivedTrace(std::move(source)), time_(time), beads_(beads.begin(), beads.end()), unseen_(beads_) {
    if (!time.is_all()) outline.frames.reset();
    if (!beads.empty()) outline.beads.assign(beads_.begin(), beads_.end());
  }

 private:
  bool change(TraceFrame& frame) override {
    if (!time_.is_all() && std::isnan(frame.time_s))
      throw InputError("{}: frame {} has no time_s; give --fps", name, frame.report.frame);
    if (!time_.holds(frame.time_s)) return false;
    has_frames_ = true;
    if (beads_.empty()) return true;
    const std::size_t width = outline.channels.size();
    std::size_t kept = 0;
    for (std::size_t i = 0; i < frame.rows.size(); ++i) {
      if (!beads_.contains(frame.rows[i].bead)) continue;
      unseen_.erase(frame.rows[i].bead);
      if (frame.channels.size() > width && kept < i)
        std::ranges::copy(frame.channels_of(i, width), &frame.channels[kept * width]);
      frame.rows[kept++] = frame.rows[i];
    }
    frame.rows.resize(kept);
    return true;
  }

  void check_at_end() const override {
    if (!has_frames_)
      throw InputError("{}: has no frame in the time from {:g} to {:g} s", name, time_.from_s, time_.to_s);
    if (!unseen_.empty())
      throw InputError("{}: has no bead {}{}", name, *unseen_.begin(), time_.is_all() ? "" : " in that time");
  }

  TimeRange time_;
  std::set<std::uint32_t> beads_;
  std::set<std::uint32_t> unseen_;
  bool has_frames_ = false;
};

/// Of each bead but the references.
Zeros measured_zeros(TraceReader& trace, const TraceSource& source, const ProgressFn& progress) {
  // The lowest few of a long trace may be wrong, and are far out in the noise.
  constexpr std::size_t kLowestRank = 5;
  struct Heights {
    double sum_um = 0;
    double count = 0;
    std::multiset<double> lowest_um;
  };
  std::map<std::uint32_t, Heights> beads;
  trace.for_each_frame(progress, [&](const TraceFrame& frame) {
    for (const TraceRow& row : frame.rows) {
      const double um = row.at.um[2] + row.zero_um;
      if (row.reference || std::isnan(um) || !source.zero_time.holds(frame.time_s)) continue;
      Heights& heights = beads[row.bead];
      heights.sum_um += um;
      ++heights.count;
      if (heights.lowest_um.size() == kLowestRank && um >= *heights.lowest_um.rbegin()) continue;
      heights.lowest_um.insert(um);
      if (heights.lowest_um.size() > kLowestRank) heights.lowest_um.erase(std::prev(heights.lowest_um.end()));
    }
  });
  trace.rewind();
  if (beads.empty())
    throw InputError("{}: no bead has a height in the time that the zero is to be taken from", trace.name);
  Zeros zeros_um;
  for (const auto& [bead, heights] : beads)
    zeros_um[bead] = source.zero == "mean" ? heights.sum_um / heights.count : *heights.lowest_um.rbegin();
  return zeros_um;
}

Zeros given_zeros(TraceReader& trace, const TraceSource& source, const ProgressFn& progress) {
  if (source.beads.empty()) trace.survey(progress);
  const std::vector<std::uint32_t>& beads = source.beads.empty() ? trace.outline.beads : source.beads;
  if (beads.size() != source.zero_um.size())
    throw InputError("there are {} values of zero_um for {} beads", source.zero_um.size(), beads.size());
  Zeros zeros_um;
  for (std::size_t i = 0; i < beads.size(); ++i) zeros_um[beads[i]] = source.zero_um[i];
  return zeros_um;
}

}  // namespace

std::unique_ptr<TraceReader> TraceSource::open(const FrontEnd& user) const {
  if (!zero.empty() && zero != "lowest" && zero != "mean")
    throw InputError("the zero must be lowest or mean, not '{}'", zero);
  if (!zero.empty() && !zero_um.empty())
    throw InputError("give the zeros or say how to find them, but not both");
  if (zero.empty() && !zero_time.is_all())
    throw InputError("a time for the zero needs --zero lowest or --zero mean");
  if (no_references && !references.empty()) throw InputError("give references or none, but not both");
  const ProgressFn progress = user.progress_of("opening");
  std::unique_ptr<TraceReader> trace =
      columns.empty() ? open_trace(path, scales, progress) : trace_of(columns, scales);
  for (const std::string& loss : trace->outline.losses) user.warn(fmt::format("{}: {}", path, loss));
  if (no_references || !references.empty())
    trace =
        std::make_unique<ReferencedTrace>(std::move(trace), std::set(references.begin(), references.end()));
  if (!zero.empty() || !zero_um.empty()) {
    Zeros zeros_um = (zero.empty() ? given_zeros : measured_zeros)(*trace, *this, progress);
    trace = std::make_unique<ZeroedTrace>(std::move(trace), std::move(zeros_um));
  }
  return time.is_all() && beads.empty() ? std::move(trace)
                                        : std::make_unique<PartOfTrace>(std::move(trace), time, beads);
}

}  // namespace beadloop
