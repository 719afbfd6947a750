#pragma once

#include "host/config.hpp"

namespace beadloop {

struct RunOptions {
  std::optional<double> seconds;
  bool stages = false;

  static void declare(auto& s, auto&& visit) {
    visit(kSecondsSetting, s.seconds);
    visit({"stages", "Also print the time of each stage of the loop"}, s.stages);
  }
};

/// Runs an experiment with its server, and tells the console how it goes.
void run_live(const Config& config, const RunOptions& options);

}  // namespace beadloop
