#include "host/cli.hpp"

#include "cli/commands.hpp"
#include "stopping.hpp"

namespace beadloop {

std::unique_ptr<CLI::App> program() {
  auto app = std::make_unique<CLI::App>("Real-time bead tracking for magnetic tweezers", "beadloop");
  app->set_version_flag("--version", "beadloop " BEADLOOP_VERSION);
  app->require_subcommand(0, 1);
  app->footer(fmt::format("{}beadloop demo", kExampleHeading));
  for (const auto add : {add_demo, add_run, add_listen, add_grab, add_find, add_calibrate, add_import,
                         add_bound, add_track, add_export, add_analyses, add_filter, add_flatfield,
                         add_kernel, add_simulate, add_serve, add_bench, add_check, add_devices})
    add(*app);
  return app;
}

int run_cli(int argc, const char* const* argv) {
  try {
    const std::unique_ptr<CLI::App> app = program();
    catch_interrupts();
    try {
      app->parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app->exit(error) == 0 ? 0 : 2;
    }
    if (app->get_subcommands().empty()) throw InputError("a command is needed\n\n{}", app->help());
    flush_console();
    return 0;
  } catch (const std::exception& error) {
    set_exit_deadline();
    say("beadloop: {}",
        dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "there is not enough memory" : error.what());
    flush_console();
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  }
}

}  // namespace beadloop
