#pragma once

#include <optional>
#include <vector>

#include "core/files.hpp"
#include "core/image.hpp"
#include "core/ring_table.hpp"
#include "core/setting.hpp"

namespace beadloop {

inline constexpr Setting kZStepSetting =
    Setting("z_step", -1e9, 1e9, "Frame or plane n is at n times this many um").but_not_zero();

/// What QTrk's files leave out. Bin i of n lies at min + i * (max - min) / n.
struct TableGeometry {
  std::optional<double> z_step_um;
  double min_radius_px = 1;
  double max_radius_px = 0;

  static void declare(auto& s, auto&& visit) {
    visit(kZStepSetting, s.z_step_um);
    visit({"min_radius_px", 0, 128, "For QTrk: the first bin's radius"}, s.min_radius_px);
    visit({"max_radius_px", 1, 256, "For QTrk: where the bins end; by default half the region"},
          s.max_radius_px);
  }
};

// These throw InputError with the cause, and leave naming the file to the caller.

/// QTrk's .radialzlut, with a table for each bead.
std::vector<RingTable> read_qtrk_tables(const Path& path, const TableGeometry& geometry);

/// QTrk's picture of one table, with a row for each plane.
RingTable qtrk_table_from(const ImageView& picture, const TableGeometry& geometry);

/// The text of MagTrack and MagScope: a column for each plane, with z in nm above the profile.
RingTable read_magtrack_table(const Path& path);

}  // namespace beadloop
