#include "formats/trace.hpp"

#include <fmt/compile.h>

namespace beadloop {

void append_angle(fmt::memory_buffer& row, const Position& position) {
  fmt::format_to(fmt::appender(row), FMT_COMPILE(",{:.6f},{:.4g}"), position.angle_rad,
                 position.sigma_angle_rad);
}

TraceWriter::TraceWriter(AtomicFile& file, TraceColumns columns, std::span<const std::string> parameters)
    : file_(&file), columns_(columns) {
  file.print("frame,bead,x_px,y_px,z_um,sigma_x_px,sigma_y_px,sigma_z_um,misfit,valid,status{}{}",
             columns.timed ? ",time_s" : "", columns.scaled ? ",x_um,y_um" : "");
  for (const std::string& name : parameters) file.print(",fit_{}", name);
  file.print("{}\n", columns.angles ? kAngleColumns : "");
}

void TraceWriter::add(std::int64_t frame, double time_s, const RunSetup& setup,
                      std::span<const Position> positions, const Drift& drift,
                      std::span<const float> parameters) {
  rows_.clear();
  const fmt::appender out(rows_);
  for (std::size_t bead = 0; bead < positions.size(); ++bead) {
    const std::size_t each = parameters.size() / positions.size();
    const Position& p = positions[bead];
    const Physical at = physical(setup, bead, p, drift);
    fmt::format_to(out, FMT_COMPILE("{},{},{:.6f},{:.6f},{:.7f},{:.4g},{:.4g},{:.4g},{:.4g},{:d},{}"), frame,
                   setup.beads[bead].id, p.x_px, p.y_px, at.um[2], p.sigma_x_px, p.sigma_y_px, at.sigma_um[2],
                   p.misfit, at.valid(), at.status);
    if (columns_.timed) fmt::format_to(out, ",{:.9f}", time_s);
    if (columns_.scaled) fmt::format_to(out, ",{:.7f},{:.7f}", at.um[0], at.um[1]);
    for (const float value : parameters.subspan(bead * each, each))
      fmt::format_to(out, ",{:.7g}", p.valid() ? value : kUnknown);
    if (columns_.angles) append_angle(rows_, p);
    rows_.push_back('\n');
  }
  file_->write({rows_.data(), rows_.size()});
}

}  // namespace beadloop
