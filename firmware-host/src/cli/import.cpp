#include "cli/commands.hpp"
#include "engine/calibrating.hpp"

namespace beadloop {

void add_import(CLI::App& root) {
  const auto [app, job] = add_job(root,
                                  {"import", "Make a calibration from QTrk's or MagTrack's tables",
                                   "run.radialzlut --beads beadlist.txt --roi 80 --z-step 0.05 --out cal.h5"},
                                  import_tables);
  app->add_option("tables", job->tables,
                  "A .radialzlut, lutNNN.jpg files or MagTrack text, in the order of the beads")
      ->required();
  add_bead_list(app, job->source);
  add_all(app, job->geometry);
  add_out(app, job->out, "Calibration to write");
}

}  // namespace beadloop
