#include "cli/commands.hpp"
#include "engine/live/serving.hpp"

namespace beadloop {

void add_serve(CLI::App& root) {
  struct Options {
    ServeJob job;
    std::string instrument;
  };
  const auto [app, o] = add_command<Options>(
      root, {"serve", "Play the simulator as a GigE Vision camera", "--instrument served-instrument.toml"},
      [](const Options& options) {
        if (options.instrument.empty()) return serve_simulator(options.job, console());
        serve_instrument(read_config(options.instrument).run, options.job, console());
      });
  add_all(app, o->job);
  const std::size_t own_options = app->get_options().size();
  add_scene(app, o->job.scene);
  const std::vector<CLI::Option*> options = app->get_options();
  CLI::Option* instrument = app->add_option(
      "--instrument", o->instrument, "Play the simulated instrument of this configuration, and its axes");
  instrument->excludes("--fps", "--frames");
  for (CLI::Option* of_the_scene : std::span(options).subspan(own_options))
    instrument->excludes(of_the_scene);
}

}  // namespace beadloop
