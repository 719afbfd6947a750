#include "cli/commands.hpp"
#include "engine/simulating.hpp"
#include "engine/table_files.hpp"

namespace beadloop {

void add_simulate(CLI::App& root) {
  const auto [app, job] = add_job(
      root,
      {"simulate", "Write a focus stack, a movie and their truth", "--real-looking --beads 16 --out scene"},
      simulate_files);
  add_out(app, job->out, "Folder to write to");
  add_setting(app, kTableSetting, job->table);
  add_setting(app, kMovieFramesSetting, job->frames);
  add_scene(app, job->scene);
}

}  // namespace beadloop
