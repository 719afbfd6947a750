#pragma once

#include "cli/flags.hpp"

namespace beadloop {

/// With every command.
std::unique_ptr<CLI::App> program();

// Each adds a command, and has a file of that name.

void add_demo(CLI::App& root);
void add_run(CLI::App& root);
void add_listen(CLI::App& root);
void add_grab(CLI::App& root);
void add_find(CLI::App& root);
void add_calibrate(CLI::App& root);
void add_import(CLI::App& root);
void add_bound(CLI::App& root);
void add_track(CLI::App& root);
void add_export(CLI::App& root);
/// force, allan, twist, steps and report.
void add_analyses(CLI::App& root);
void add_filter(CLI::App& root);
void add_flatfield(CLI::App& root);
void add_kernel(CLI::App& root);
void add_simulate(CLI::App& root);
void add_serve(CLI::App& root);
void add_bench(CLI::App& root);
void add_check(CLI::App& root);
void add_devices(CLI::App& root);

}  // namespace beadloop
