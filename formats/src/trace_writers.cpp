#include "formats/trace_writers.hpp"

#include <fmt/compile.h>

#include <algorithm>

namespace beadloop {
namespace {

constexpr std::string_view kFirstColumns =
    "frame,bead,x_px,y_px,z_um,sigma_x_px,sigma_y_px,sigma_z_um,misfit,valid,status";
constexpr std::string_view kExportColumns = ",sigma_x_um,sigma_y_um,raw_z_um,reference,exposure_s";
constexpr std::string_view kCorrectionColumns = ",zero_um,pixel_um,axial_scale,calibration";

bool is_among(std::string_view name, std::string_view columns) {
  return fmt::format(",{},", columns).find(fmt::format(",{},", name)) != std::string::npos;
}

class CsvWriter final : public TraceWriter {
 public:
  CsvWriter(AtomicFile& file, const TraceOutline& outline, TraceColumns columns)
      : file_(&file),
        outline_(&outline),
        columns_(columns),
        // A channel may have one of these names, and then keeps it.
        corrections_(columns.exported && outline.is_corrected &&
                     std::ranges::none_of(outline.channels, [](const std::string& name) {
                       return is_among(name, kCorrectionColumns);
                     })) {
    file.print("{}{}{}", kFirstColumns, columns.timed ? ",time_s" : "", columns.scaled ? ",x_um,y_um" : "");
    for (const std::string& name : outline.parameters) file.print(",{}", name);
    file.write(columns.exported ? kExportColumns : "");
    for (const std::string& name : outline.channels)
      file.print(",{}{}", outline.has_angles && is_among(name, kAngleColumns) ? "channel_" : "", name);
    file.print("{}{}\n", outline.has_angles ? kAngleColumns : "", corrections_ ? kCorrectionColumns : "");
  }

  void add(const TraceFrame& frame) override {
    text_.clear();
    for (std::size_t i = 0; i < frame.rows.size(); ++i) add_row(frame, i);
    file_->write({text_.data(), text_.size()});
  }

 private:
  void add_row(const TraceFrame& frame, std::size_t index) {
    const fmt::appender out(text_);
    const auto& [bead, raw, at, zero_um, calibration, reference] = frame.rows[index];
    fmt::format_to(out, FMT_COMPILE("{},{},{:.6f},{:.6f},{:.7f},{:.4g},{:.4g},{:.4g},{:.4g},{:d},{}"),
                   frame.report.frame, bead, raw.x_px, raw.y_px, at.um[2], raw.sigma_x_px, raw.sigma_y_px,
                   at.sigma_um[2], raw.misfit, at.valid(), at.status);
    if (columns_.timed) fmt::format_to(out, FMT_COMPILE(",{:.9f}"), frame.time_s);
    if (columns_.scaled) fmt::format_to(out, FMT_COMPILE(",{:.7f},{:.7f}"), at.um[0], at.um[1]);
    const std::size_t parameters = outline_->parameters.size();
    for (const float value : std::span(frame.parameters).subspan(index * parameters, parameters))
      fmt::format_to(out, ",{:.7g}", value);
    if (columns_.exported)
      fmt::format_to(out, FMT_COMPILE(",{:.4g},{:.4g},{:.7f},{:d},{:.9g}"), at.sigma_um[0], at.sigma_um[1],
                     raw.z_um, reference, frame.exposure_s);
    for (const double value : frame.channels_of(index, outline_->channels.size()))
      fmt::format_to(out, FMT_COMPILE(",{}"), value);
    if (outline_->has_angles)
      fmt::format_to(out, FMT_COMPILE(",{:.6f},{:.4g}"), raw.angle_rad, raw.sigma_angle_rad);
    if (corrections_)
      fmt::format_to(out, FMT_COMPILE(",{:.7f},{},{},{}"), zero_um, frame.pixel_um, frame.axial_scale,
                     calibration);
    text_.push_back('\n');
  }

  AtomicFile* file_;
  const TraceOutline* outline_;
  TraceColumns columns_;
  bool corrections_;
  fmt::memory_buffer text_;
};

class QtrkWriter final : public TraceWriter {
 public:
  QtrkWriter(AtomicFile& file, const TraceOutline& outline) : file_(&file), outline_(&outline) {}

  void add(const TraceFrame& frame) override {
    std::map<std::uint32_t, Physical> places;
    for (const TraceRow& row : frame.rows) places[row.bead] = row.at;
    file_->print("{}\t{:.9f}\t", frame.report.frame, frame.time_s);
    for (const std::uint32_t bead : outline_->beads) {
      const Triple& um = places[bead].um;
      file_->print("{:.7f}\t{:.7f}\t{:.7f}\t", um[0], um[1], um[2]);
    }
    file_->write("\n");
  }

 private:
  AtomicFile* file_;
  const TraceOutline* outline_;
};

}  // namespace

bool is_trace_column(std::string_view name) {
  return is_among(name, fmt::format("{},time_s,x_um,y_um{}", kFirstColumns, kExportColumns));
}

std::unique_ptr<TraceWriter> csv_trace_writer(AtomicFile& file, const TraceOutline& outline,
                                              TraceColumns columns) {
  return std::make_unique<CsvWriter>(file, outline, columns);
}

std::unique_ptr<TraceWriter> qtrk_trace_writer(AtomicFile& file, const TraceOutline& outline) {
  return std::make_unique<QtrkWriter>(file, outline);
}

}  // namespace beadloop
