#include "cli/commands.hpp"
#include "engine/calibrating.hpp"

namespace beadloop {

void add_calibrate(CLI::App& root) {
  const auto [app, job] = add_job(root,
                                  {"calibrate", "Learn each bead's image from a focus stack",
                                   "stack.tif --z-step 0.1 --beads beads.csv --roi 64 --out cal.h5"},
                                  calibrate_file);
  add_movie(app, "stack", job->stack, "The focus stack");
  CLI::App* heights = add_alternatives(app, "Heights");
  heights->add_option("--z", job->heights, "CSV file with a z_um for each frame");
  CLI::Option* step = add_setting(heights, kZStepSetting, job->z_step_um);
  add_setting(app, {"frames_per_plane", 1, 1e6, "How many frames were taken at each step"},
              job->frames_per_plane)
      ->needs(step);
  app->add_option("--turn", job->turn,
                  "A film of one whole turn at a fixed height, which gives beads an angle");
  add_bead_list(app, job->source);
  add_out(app, job->out, "Calibration to write");
  app->add_option("--report", job->report, "Web page about each bead; by default beside the calibration");
}

}  // namespace beadloop
