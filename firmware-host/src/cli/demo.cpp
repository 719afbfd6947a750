#include "cli/commands.hpp"
#include "live_run.hpp"

namespace beadloop {

void add_demo(CLI::App& root) {
  struct Options {
    RunSettings settings{.simulator = {.beads = 16}};
    // Any free port, so that a demo is never in the way of another run.
    ControlConfig control{"127.0.0.1:0"};
    std::vector<std::string> addresses{kDefaultAddress};
    BackendChoice backend;
    bool round = false;
    RunOptions run;
  };
  const auto [app, o] = add_command<Options>(
      root, {"demo", "Track simulated beads live", "--beads 4 --fps 500"}, [](Options& options) {
        RunSettings& run = options.settings;
        run.backend = options.backend.options();
        if (!options.round) run.simulator = sim::real_looking(run.simulator);
        run.consumers.clear();
        for (const std::string& address : options.addresses) run.consumers.push_back({{address}});
        run_live({run, options.control}, options.run);
      });
  RunSettings& run = o->settings;
  add_all(app, o->run);
  add_one(app, run.simulator, "beads");
  add_round(app, o->round);
  add_setting(app, kFpsSetting, run.fps);
  app->add_option("--udp", o->addresses, "HOST:PORT to send to; may be repeated")->capture_default_str();
  app->add_option("--control", o->control.address, "[IP:]PORT of the live page; by default a free one");
  app->add_option("--data", run.data.folder, "Folder in which the page may record");
  add_one(app, o->backend, "backend");
  add_filters(app, run.source.filters);
}

}  // namespace beadloop
