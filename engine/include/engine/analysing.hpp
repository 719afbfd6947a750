#pragma once

#include <map>

#include "engine/front_end.hpp"
#include "formats/trace.hpp"

namespace beadloop {

/// A CSV trace or a recording, and the part of it to use.
struct TraceSource {
  std::string path;
  TraceScales scales;
  double from_s = -std::numeric_limits<double>::infinity();
  double to_s = std::numeric_limits<double>::infinity();
  /// Empty for all.
  std::vector<std::uint32_t> beads;
};

struct ForceJob {
  TraceSource trace;
  std::string axis = "x";
  std::optional<double> exposure_us;
  double temperature_k = 297;
  double z_offset_um = 0;
  std::string by;
  double settle_s = 1;
  std::string out;

  static void declare(auto& s, auto&& visit) {
    visit({"axis", "x or y: the one along the field"}, s.axis);
    visit(kExposureSetting.meaning_here("By default the trace's, or else the whole frame"), s.exposure_us);
    visit({"temperature_k", 200, 400, "Of the sample"}, s.temperature_k);
    visit(
        {"z_offset_um", -kMaxHeightUm, kMaxHeightUm, "What must be added to z to give the pendulum's length"},
        s.z_offset_um);
    visit({"by", "A channel or column; finds a force for each stretch in which it stays the same"}, s.by);
    visit({"settle_s", 0, 1e9, "What to leave out at the start of each stretch"}, s.settle_s);
  }
};
/// Finds each bead's force from its fluctuations. Throws InputError if it can find none.
void write_forces(const ForceJob& job, const FrontEnd& user);

struct AllanJob {
  TraceSource trace;
  std::string out;
};
void write_allan_deviations(const AllanJob& job, const FrontEnd& user);

/// Of x, y and z, which each have a value or NaN for every frame. They are listed by the frames averaged.
std::map<std::size_t, Triple> allan_deviations(const std::array<std::vector<double>, 3>& um);

}  // namespace beadloop
