#pragma once

#include "analysis/force.hpp"
#include "engine/trace_source.hpp"
#include "formats/result_table.hpp"

namespace beadloop {

enum class Analysis : std::uint8_t { force, allan, twist, steps, report };

/// Each analysis takes the settings that it has a use for.
struct AnalysisJob {
  TraceSource trace;
  /// The files to write, of which any may be empty: its table, a page of plots, and the table of its fits.
  std::string out;
  std::string plot;
  std::string fits;

  std::string by;
  std::optional<double> by_tolerance;
  double settle_s = 1;
  std::string turns;
  std::string axis = "x";
  std::string field;
  std::optional<double> exposure_us;
  Pendulum pendulum;

  static void declare(auto& s, auto&& visit) {
    visit({"by", "A channel or column; each stretch in which it stays the same is analysed by itself"}, s.by);
    visit({"by_tolerance", 0, 1e18,
           "How far that channel may vary within a stretch; by default its jitter is measured"},
          s.by_tolerance);
    visit({"settle_s", 0, 1e9, "How many seconds to leave out at the start of each stretch"}, s.settle_s);
    visit({"turns", "The channel that has the magnet's turns, if it is not called turns"}, s.turns);
    visit({"axis",
           "The direction whose motion is fitted, x by default or y. Take the one along the magnetic field"},
          s.axis);
    visit({"field", "The direction of the magnetic field, x or y; by default it is told from the motion"},
          s.field);
    visit(kExposureSetting.meaning_here("The exposure, for the correction of blur; by default the trace's"),
          s.exposure_us);
    visit({"temperature_k", 200, 400, "The temperature of the sample"}, s.pendulum.temperature_k);
    visit({"z_offset_um", -kMaxHeightUm, kMaxHeightUm,
           "What must be added to z to give the tether's extension"},
          s.pendulum.z_offset_um);
    visit({"bead_radius_um", 0.01, 100,
           "The bead's radius. It is needed across the field, and lets the drag be checked"},
          s.pendulum.radius_um);
    visit({"viscosity_mpa_s", 0.01, 1e5,
           "The buffer's viscosity, for checking the drag; by default that of water"},
          s.pendulum.viscosity_mpa_s);
  }
};

struct AnalysisResult {
  /// A report gives those of the forces.
  ResultTable table;
  ResultTable fits;
};

/// Throws InputError, with the reason, if it finds nothing.
AnalysisResult analyse(Analysis analysis, const AnalysisJob& job, const FrontEnd& user);

/// Of x, y and z, which each have a value or NaN for every frame. They are listed by the frames averaged.
std::map<std::size_t, Triple> allan_deviations(const std::array<std::vector<double>, 3>& um);

}  // namespace beadloop
