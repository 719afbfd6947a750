#include "cli/commands.hpp"
#include "engine/calibrating.hpp"

namespace beadloop {

void add_bound(CLI::App& root) {
  const auto [app, job] = add_command<BoundJob>(
      root,
      {"bound", "Write the best possible precision against z", "cal.h5 --light 2 --roi 48 --out bound.csv"},
      write_bounds);
  app->add_option("calibration", job->calibration, "The calibration")->required();
  add_all(app, *job);
  add_out(app, job->out, "CSV file to write");
}

}  // namespace beadloop
