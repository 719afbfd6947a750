#pragma once

#include <span>

#include "engine/output.hpp"
#include "engine/sources.hpp"
#include "formats/peer_tables.hpp"

namespace beadloop {

/// How an error should speak of a stack and its beads.
struct StackNames {
  /// Empty if it is no file.
  std::string file;
  std::uint32_t first_bead = 0;
};

/// Learns the beads of a bead_list() from a focus stack. Throws InputError if they or the heights do not suit
/// the stack, or if no bead can be learnt. `turn` is a film of one whole turn, or null.
Calibration calibrate_beads(const Calibration& beads, Movie& stack, std::span<const double> z_um, Movie* turn,
                            const ProgressFn& progress, const StackNames& names = {});

/// What a user should know about a bead, a line each.
std::string warnings_of(const BeadModel& model);

/// Throws InputError if it has no z, or as Output does.
void save_calibration(const Path& path, const Calibration& calibration);

/// The focus position of each frame. Throws InputError if the movie does not carry them.
std::vector<double> heights_in(StoredMovie& stack);

struct CalibrateJob {
  MovieSource stack;
  /// One of these two, unless the stack has its heights.
  std::string heights;
  std::optional<double> z_step_um;
  /// A film of one whole turn, in the stack's format, or nothing.
  std::string turn;
  BeadSource source;
  std::string out;
  /// By default beside the calibration.
  std::string report;
  /// For the step.
  int frames_per_plane = 1;
};
void calibrate_file(const CalibrateJob& job, const FrontEnd& user);

struct ImportJob {
  std::vector<std::string> tables;
  TableGeometry geometry;
  BeadSource source;
  std::string out;
};
/// Makes a calibration of another tracker's tables.
void import_tables(const ImportJob& job, const FrontEnd& user);

struct BoundJob {
  std::string calibration;
  /// 0 for the calibration's.
  int roi_px = 0;
  double light = 1;
  std::string out;

  static void declare(auto& s, auto&& visit) {
    visit(kRoiSetting, s.roi_px);
    visit({"light", 1e-4, 1e4, "Light relative to the stack's"}, s.light);
  }
};
/// Writes the best possible precision against z.
void write_bounds(const BoundJob& job);

}  // namespace beadloop
