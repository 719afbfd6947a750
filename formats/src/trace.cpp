#include "formats/trace.hpp"

#include <fmt/compile.h>

namespace beadloop {

TraceWriter::TraceWriter(AtomicFile& file, TraceScales scales, std::span<const std::string> parameters)
    : file_(&file), scales_(scales) {
  file.print("frame,bead,x_px,y_px,z_um,sigma_x_px,sigma_y_px,sigma_z_um,misfit,valid,status{}{}",
             scales.fps ? ",time_s" : "", scales.pixel_um ? ",x_um,y_um" : "");
  for (const std::string& name : parameters) file.print(",fit_{}", name);
  file.write("\n");
}

void TraceWriter::add(std::int64_t frame, std::span<const Position> positions,
                      std::span<const float> parameters) {
  const std::size_t each = parameters.size() / positions.size();
  rows_.clear();
  const fmt::appender out(rows_);
  for (std::size_t bead = 0; bead < positions.size(); ++bead) {
    const Position& p = positions[bead];
    fmt::format_to(out, FMT_COMPILE("{},{},{:.6f},{:.6f},{:.7f},{:.4g},{:.4g},{:.4g},{:.4g},{:d},{}"), frame,
                   bead, p.x_px, p.y_px, p.z_um, p.sigma_x_px, p.sigma_y_px, p.sigma_z_um, p.misfit,
                   p.valid(), p.status);
    if (scales_.fps) fmt::format_to(out, ",{:.9f}", static_cast<double>(frame) / *scales_.fps);
    if (scales_.pixel_um)
      fmt::format_to(out, ",{:.7f},{:.7f}", p.x_px * *scales_.pixel_um, p.y_px * *scales_.pixel_um);
    for (const float value : parameters.subspan(bead * each, each))
      fmt::format_to(out, ",{:.7g}", p.valid() ? value : kUnknown);
    rows_.push_back('\n');
  }
  file_->write({rows_.data(), rows_.size()});
}

}  // namespace beadloop
