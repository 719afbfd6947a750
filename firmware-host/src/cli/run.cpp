#include "cli/commands.hpp"
#include "live_run.hpp"

namespace beadloop {

void add_run(CLI::App& root) {
  struct Options {
    std::string config;
    FilterSource filters;
    DataSettings data;
    RunOptions run;
  };
  const auto [app, o] =
      add_command<Options>(root, {"run", "Run the loop that a configuration describes", "rig.toml --resume"},
                           [](const Options& options) {
                             Config config = read_config(options.config);
                             if (!options.filters.specs.empty()) config.run.source.filters = options.filters;
                             if (options.data.resume) config.run.data.resume = true;
                             run_live(config, options.run);
                           });
  app->add_option("config", o->config, "The configuration, a TOML file")->required();
  add_filters(app, o->filters);
  add_one(app, o->data, "resume");
  add_all(app, o->run);
}

}  // namespace beadloop
