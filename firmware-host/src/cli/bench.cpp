#include "bench/bench.hpp"
#include "cli/commands.hpp"

namespace beadloop {

void add_bench(CLI::App& root) {
  const auto [app, o] = add_command<BenchOptions>(
      root, {"bench", "Measure speed and latency on simulated beads", "--backend cpu --beads 16 --fps 1000"},
      run_benchmarks);
  add_all(app, *o);
  add_method(app, o->method);
  add_filters(app, o->filters);
  add_round(app, o->round);
  add_setting(app, {"image", 1, 16384, "WIDTHxHEIGHT: time just the filters, on whole frames"}, o->image)
      ->delimiter('x')
      ->excludes("--corrected", "--round", "--turning", "--marker-um", "--beads", "--fps", "--on-gpu",
                 "--multiprocessors", "--distribution");
}

}  // namespace beadloop
