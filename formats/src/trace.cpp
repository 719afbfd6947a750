#include "formats/trace.hpp"

namespace beadloop {

void TraceFrame::fill(const RunSetup& setup, std::span<const Position> positions, const Drift& drift) {
  exposure_s = setup.exposure_s > 0 ? setup.exposure_s : kUnknown;
  pixel_um = setup.pixel_um;
  axial_scale = setup.axial_scale;
  rows.resize(positions.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const TrackedBead& bead = setup.beads[i];
    rows[i] = {bead.id,
               positions[i],
               physical(setup, i, positions[i], drift),
               bead.zero_um,
               bead.calibration ? bead.calibration->id : 0,
               bead.reference};
  }
}

Physical TraceFrame::in_sample(const TraceRow& row) const {
  Physical at = row.at;
  at.um[2] += row.zero_um;
  const Position& p = row.raw;
  if (!std::isnan(p.x_px * pixel_um)) {
    const auto across = static_cast<float>(pixel_um);
    at = {{p.x_px * pixel_um, p.y_px * pixel_um, at.um[2]},
          {p.sigma_x_px * across, p.sigma_y_px * across, at.sigma_um[2]},
          at.status | status::kValid};
  }
  if (!std::isnan(p.z_um)) at.um[2] = p.z_um * axial_scale;
  if (!std::isnan(p.sigma_z_um)) at.sigma_um[2] = p.sigma_z_um * static_cast<float>(std::abs(axial_scale));
  return at;
}

}  // namespace beadloop
