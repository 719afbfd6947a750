#include "cli/commands.hpp"
#include "engine/live/grabbing.hpp"
#include "engine/simulating.hpp"

namespace beadloop {

void add_grab(CLI::App& root) {
  struct Options {
    std::string config;
    int frames = 1;
    std::string out;
  };
  const auto [app, o] = add_command<Options>(
      root, {"grab", "Save frames from a configuration's camera", "rig.toml --frames 100 --out movie.tif"},
      [](const Options& options) {
        grab_frames(read_config(options.config).run, options.frames, options.out, console());
      });
  app->add_option("config", o->config, "The configuration, a TOML file")->required();
  add_setting(app, kMovieFramesSetting, o->frames);
  add_out(app, o->out, "TIFF file to write");
}

}  // namespace beadloop
