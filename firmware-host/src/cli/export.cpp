#include "cli/commands.hpp"
#include "engine/exporting.hpp"

namespace beadloop {

void add_export(CLI::App& root) {
  const auto [app, job] = add_job(root, "export", "Write a recording in another format", export_recording);
  app->add_option("recording", job->recording, "It may still be growing")->required();
  app->add_option("--format", job->format, "By default that of the name: .h5, .csv, or .txt for qtrk")
      ->check(CLI::IsMember({"hdf5", "csv", "qtrk", "calibration"}));
  add_out(app, job->out, "File to write");
}

}  // namespace beadloop
