#include "cli/commands.hpp"
#include "engine/exporting.hpp"

namespace beadloop {

void add_export(CLI::App& root) {
  const auto [app, job] = add_job(root,
                                  {"export", "Write a recording or a trace in another format",
                                   "run.beadlog --time 60:120 --out trace.csv"},
                                  export_trace);
  add_trace(app, job->trace);
  CLI::Option* forces =
      app->add_option("--forces", job->forces, "A table from force --fits, which gives each row a force");
  forces->needs(
      app->add_option("--by", job->by, "The channel that has the magnet's position")->needs(forces));
  app->add_option("--format", job->format, "By default that of the name: .h5, .csv, or .txt for qtrk")
      ->check(CLI::IsMember({"hdf5", "csv", "qtrk", "calibration"}));
  add_out(app, job->out, "File to write");
}

}  // namespace beadloop
