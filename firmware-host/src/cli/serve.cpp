#include "cli/commands.hpp"
#include "engine/live/serving.hpp"

namespace beadloop {

void add_serve(CLI::App& root) {
  const auto [app, job] =
      add_job(root, "serve", "Play the simulator as a GigE Vision camera", serve_simulator);
  add_all(app, *job);
  add_scene(app, job->scene);
}

}  // namespace beadloop
