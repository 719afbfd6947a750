#include "cli/commands.hpp"
#include "engine/analysing.hpp"

namespace beadloop {
namespace {

using Names = std::vector<const char*>;

std::pair<CLI::App*, AnalysisJob*> add_analysis(CLI::App& root, Analysis analysis, const Help& help,
                                                const Names& settings) {
  const auto [app, job] = add_command<AnalysisJob>(
      root, help, [analysis](const AnalysisJob& given) { analyse(analysis, given, console()); });
  add_trace(app, job->trace);
  if (analysis == Analysis::report) {
    app->add_option("--out", job->plot, "Page to write; by default the trace's name with .html");
    app->parse_complete_callback([own = job] {
      if (own->plot.empty()) own->plot = Path(own->trace.path).replace_extension(".html");
    });
  } else {
    add_out(app, job->out, "CSV file to write");
    app->add_option("--plot", job->plot, "A page of plots to write too");
  }
  for (const char* setting : settings) add_one(app, *job, setting);
  return {app, job};
}

}  // namespace

void add_analyses(CLI::App& root) {
  const Names of_stretches{"by", "by_tolerance", "settle_s", "z_offset_um"};
  const auto with = [](Names names, const Names& more) {
    names.insert(names.end(), more.begin(), more.end());
    return names;
  };
  const Names of_forces = with(
      of_stretches, {"axis", "field", "exposure_us", "temperature_k", "bead_radius_um", "viscosity_mpa_s"});
  const auto [force, force_job] =
      add_analysis(root, Analysis::force,
                   {"force", "Find each bead's force from its fluctuations",
                    "run.beadlog --by magnet_mm --out forces.csv --plot forces.html"},
                   of_forces);
  force->add_option("--fits", force_job->fits, "CSV file for each bead's magnet law and worm-like chain");
  add_analysis(root, Analysis::allan,
               {"allan", "Write each bead's Allan deviation", "run.beadlog --bead 2 --out allan.csv"}, {});
  add_analysis(root, Analysis::twist,
               {"twist", "Find each bead's extension and torque against turns",
                "rotation.beadlog --out curve.csv --plot curve.html"},
               with(of_stretches, {"turns", "exposure_us", "temperature_k"}));
  const auto [steps, steps_job] = add_analysis(root, Analysis::steps,
                                               {"steps", "Find each bead's steps and dwell times",
                                                "hairpin.beadlog --out dwells.csv --fits rates.csv"},
                                               of_stretches);
  steps->add_option("--fits", steps_job->fits, "CSV file for the step and the rates of each bead that hops");
  add_analysis(root, Analysis::report,
               {"report", "Write a page with every analysis of a recording", "run.beadlog"},
               with(of_forces, {"turns"}));
}

}  // namespace beadloop
