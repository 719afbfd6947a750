// A trace with a row for each frame and bead, from a CSV file or from columns in memory.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/median.hpp"
#include "core/regions.hpp"
#include "csv.hpp"
#include "trace_kinds.hpp"

namespace beadloop {
namespace {

/// In the order of trace_columns(). x, y and z follow each other.
enum Field : std::uint8_t {
  kFrame,
  kTime,
  kUm,
  kPx = kUm + 3,
  kSigmaUm = kPx + 2,
  kSigmaPx = kSigmaUm + 3,
  kBead = kSigmaPx + 2,
  kValid,
  kStatus,
  kMisfit,
  kRawZ,
  kReference,
  kExposure,
  kAngle,
  kSigmaAngle,
  kZero,
  kPixel,
  kAxialScale,
  kCalibration,
  kFields
};

std::vector<Column> trace_columns() {
  std::vector<Column> columns{{{{"frame"}}, true},
                              {{{"time_s"}, {"t_s"}, {"time_ms", 1e-3}, {"t_ms", 1e-3}}, true, true}};
  const auto add_lengths = [&](std::initializer_list<std::string> names) {
    for (const std::string& name : names)
      columns.push_back({{{name + "_um"}, {name + "_nm", 1e-3}}, true, true});
  };
  const auto add = [&](std::initializer_list<std::string> names) {
    for (const std::string& name : names) columns.push_back({{{name}}, true, name != "bead"});
  };
  add_lengths({"x", "y", "z"});
  add({"x_px", "y_px"});
  add_lengths({"sigma_x", "sigma_y", "sigma_z"});
  add({"sigma_x_px", "sigma_y_px", "bead", "valid", "status", "misfit", "raw_z_um", "reference", "exposure_s",
       "angle_rad", "sigma_angle_rad", "zero_um", "pixel_um", "axial_scale", "calibration"});
  return columns;
}

double known_or(double value, double otherwise) {
  return std::isnan(value) ? otherwise : value;
}

std::uint32_t as_count(double value, const char* what) {
  if (value < 0 || value > UINT32_MAX) throw InputError("{} {} is out of range", what, value);
  return static_cast<std::uint32_t>(known_or(value, 0));
}

TraceRow row_of(std::span<const double> v) {
  const auto single = [&](int field) { return static_cast<float>(v[field]); };
  const std::uint32_t flags = as_count(v[kStatus], "status");
  const bool is_seen = !std::isnan(v[kUm]) || !std::isnan(v[kUm + 1]) || !std::isnan(v[kUm + 2]) ||
                       !std::isnan(v[kPx]) || !std::isnan(v[kPx + 1]);
  const bool valid = is_seen && known_or(v[kValid], std::isnan(v[kStatus]) ? 1 : flags & status::kValid) != 0;
  TraceRow row{.bead = as_count(v[kBead], "bead"),
               .zero_um = known_or(v[kZero], 0),
               .calibration = as_count(v[kCalibration], "calibration"),
               .reference = v[kReference] > 0};
  row.at.status = row.raw.status = std::isnan(v[kStatus]) && !valid
                                       ? status::kLost
                                       : (flags & ~status::kValid) | (valid ? status::kValid : 0);
  // One that was tracked while the drift was unknown still has its raw position.
  const bool has_fault = (row.at.status & (status::kLost | status::kPoorFit | status::kOutOfRange)) != 0;
  if (!has_fault)
    row.raw = {v[kPx],   v[kPx + 1],    v[kRawZ],        single(kSigmaPx), single(kSigmaPx + 1), kUnknown,
               kUnknown, row.at.status, Standing::sound, v[kAngle],        single(kSigmaAngle)};
  row.raw.misfit = single(kMisfit);
  if (valid)
    row.at = {{v[kUm], v[kUm + 1], v[kUm + 2]},
              {single(kSigmaUm), single(kSigmaUm + 1), single(kSigmaUm + 2)},
              row.at.status};
  return row;
}

class TableTrace final : public TraceReader {
 public:
  TableTrace(std::string own_name, std::unique_ptr<RowSource> source, const TraceScales& scales)
      : source_(std::move(source)),
        scales_(scales),
        width_(kFields + source_->others.size()),
        rest_(source_->next_rows()) {
    name = std::move(own_name);
    outline.channels = source_->others;
    outline.has_angles = source_->has[kAngle];
    outline.is_corrected = source_->has[kZero];
    if (!source_->has[kFrame] && source_->has[kTime]) period_s_ = usual_period_s();
  }

  TraceFrame* next() override {
    return about_file(name, [&]() -> TraceFrame* {
      frame_.rows.clear();
      frame_.channels.clear();
      for (; !rest_.empty() || !(rest_ = source_->next_rows()).empty(); rest_ = rest_.subspan(width_)) {
        const std::uint64_t number = frame_number(rest_);
        if (frame_.rows.empty()) start_frame(number, rest_);
        if (number != frame_.report.frame || frame_.rows.size() == kMaxBeads) break;
        frame_.rows.push_back(row_of(rest_));
        frame_.channels.insert(frame_.channels.end(), rest_.begin() + kFields,
                               rest_.begin() + static_cast<std::ptrdiff_t>(width_));
        if (!source_->has[kFrame]) last_[frame_.rows.back().bead] = {number, rest_[kTime]};
      }
      apply_scales(frame_, scales_);
      return frame_.rows.empty() ? nullptr : &frame_;
    });
  }

  void rewind() override {
    about_file(name, [&] { source_->rewind(); });
    rest_ = {};
    last_.clear();
  }
  [[nodiscard]] double share_read() const override { return source_->share_read(); }

 private:
  /// From the first rows. Rounded times need a mean, and gaps must be left out of it.
  [[nodiscard]] double usual_period_s() {
    std::vector<double> steps;
    for (std::size_t at = width_; at < rest_.size(); at += width_) {
      if (const double step = rest_[at + kTime] - rest_[at - width_ + kTime]; step > 0) steps.push_back(step);
    }
    constexpr double kGapFactor = 1.75;
    std::erase_if(steps, [usual = median(steps)](double step) { return step > kGapFactor * usual; });
    first_s_ = rest_.empty() ? 0 : rest_[kTime];
    return std::reduce(steps.begin(), steps.end()) / static_cast<double>(steps.size());
  }

  /// Without a column of frames they are counted from the times, or else from each bead's rows.
  [[nodiscard]] std::uint64_t frame_number(std::span<const double> v) const {
    double number = v[kFrame];
    if (!source_->has[kFrame]) {
      const auto last = last_.find(as_count(v[kBead], "bead"));
      number = last == last_.end() ? std::fmax((v[kTime] - first_s_) / period_s_, 0)
                                   : static_cast<double>(last->second.first) +
                                         std::fmax((v[kTime] - last->second.second) / period_s_, 1);
    }
    if (!(number >= 0 && number < 1e18)) throw InputError("frame {} is out of range", number);
    return std::llround(number);
  }

  void start_frame(std::uint64_t number, std::span<const double> v) {
    frame_.report.frame = number;
    frame_.time_s = v[kTime];
    frame_.exposure_s = v[kExposure];
    frame_.pixel_um = v[kPixel];
    frame_.axial_scale = known_or(v[kAxialScale], 1);
  }

  std::unique_ptr<RowSource> source_;
  TraceScales scales_;
  std::size_t width_;
  std::span<const double> rest_;
  TraceFrame frame_;
  double period_s_ = kUnknown;
  double first_s_ = 0;
  /// Each bead's last frame and time.
  std::unordered_map<std::uint32_t, std::pair<std::uint64_t, double>> last_;
};

class RowsInMemory final : public RowSource {
 public:
  explicit RowsInMemory(const TraceColumnsInMemory& given) {
    TraceColumnsInMemory rest;
    for (const auto& [name, values] : given) rest[plain_name(name)] = values;
    for (const Column& column : trace_columns()) {
      const auto named =
          std::ranges::find_if(column.names, [&](const ColumnName& c) { return rest.contains(c.name); });
      has.push_back(named != column.names.end());
      columns_.push_back(has.back() ? std::pair(rest.extract(named->name).mapped(), named->scale)
                                    : std::pair(std::span<const double>(), 1.0));
    }
    for (const auto& [name, values] : rest) {
      others.push_back(name);
      columns_.emplace_back(values, 1);
    }
    size_ = given.empty() ? 0 : given.begin()->second.size();
  }

  std::span<const double> next_rows() override {
    constexpr std::size_t kRowsAtOnce = 16'384;
    rows_.clear();
    for (const std::size_t end = std::min(next_ + kRowsAtOnce, size_); next_ < end; ++next_) {
      for (const auto& [values, scale] : columns_)
        rows_.push_back(next_ < values.size() && std::isfinite(values[next_]) ? scale * values[next_]
                                                                              : kUnknown);
    }
    return rows_;
  }
  void rewind() override { next_ = 0; }
  [[nodiscard]] double share_read() const override {
    return static_cast<double>(next_) / static_cast<double>(size_);
  }

 private:
  std::vector<std::pair<std::span<const double>, double>> columns_;
  std::size_t size_;
  std::size_t next_ = 0;
  std::vector<double> rows_;
};

}  // namespace

std::unique_ptr<TraceReader> open_csv_trace(const Path& path, const TraceScales& scales) {
  return std::make_unique<TableTrace>(path, open_table(path, trace_columns()), scales);
}

std::unique_ptr<TraceReader> trace_of(const TraceColumnsInMemory& columns, const TraceScales& scales) {
  return std::make_unique<TableTrace>("the trace", std::make_unique<RowsInMemory>(columns), scales);
}

}  // namespace beadloop
