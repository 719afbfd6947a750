#include "cli/commands.hpp"
#include "engine/finding.hpp"

namespace beadloop {

void add_find(CLI::App& root) {
  const auto [app, job] = add_job(
      root, {"find", "List the beads in an image", "stack.tif --roi 64 --out beads.csv"}, find_in_file);
  add_movie(app, "image", job->image, "An image, or a movie whose first frame is used");
  add_setting(app, kRoiSetting.meaning_here("Region size in px; without it, one is suggested"), job->roi_px);
  add_filters(app, job->filters);
  add_out(app, job->out, "Bead list to write");
}

}  // namespace beadloop
