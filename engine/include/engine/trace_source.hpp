#pragma once

#include "engine/front_end.hpp"
#include "formats/trace_reader.hpp"

namespace beadloop {

/// From the first up to the second.
struct TimeRange {
  double from_s = -std::numeric_limits<double>::infinity();
  double to_s = std::numeric_limits<double>::infinity();

  [[nodiscard]] bool is_all() const { return std::isinf(from_s) && std::isinf(to_s); }
  [[nodiscard]] bool holds(double time_s) const { return is_all() || (time_s >= from_s && time_s < to_s); }
};

/// A recording, an HDF5 export or a CSV trace, the part of it to use, and the references and zeros to use it
/// with.
struct TraceSource {
  std::string path;
  TraceScales scales;
  TimeRange time;
  /// Empty for all.
  std::vector<std::uint32_t> beads;
  std::vector<std::uint32_t> references;
  bool no_references = false;
  std::vector<double> zero_um;
  std::string zero;
  TimeRange zero_time;
  /// In place of the path.
  TraceColumnsInMemory columns;

  /// Warns of what the trace has lost. Throws InputError, and so does the reader at its end if a chosen bead
  /// or time was not there.
  [[nodiscard]] std::unique_ptr<TraceReader> open(const FrontEnd& user) const;

  static void declare(auto& s, auto&& visit) {
    TraceScales::declare(s.scales, visit);
    visit(kBeadsSetting.meaning_here("Just this bead; repeat it for several"), s.beads);
    visit({"references", 0, kLastBeadId,
           "A bead whose drift to subtract, in place of the recorded ones; repeat it for several"},
          s.references);
    visit({"no_references", "Subtract no drift"}, s.no_references);
    visit({"zero_um", -kMaxHeightUm, kMaxHeightUm, "The height that reads as 0; give it once for each bead"},
          s.zero_um);
    visit({"zero", "lowest or mean: that height of each bead reads as 0"}, s.zero);
  }
};

}  // namespace beadloop
