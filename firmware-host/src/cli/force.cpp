#include "cli/commands.hpp"
#include "engine/analysing.hpp"

namespace beadloop {

void add_force(CLI::App& root) {
  const auto [app, job] =
      add_job(root, "force", "Find each bead's force from its fluctuations", write_forces);
  add_trace(app, job->trace);
  add_out(app, job->out, "CSV file to write");
  add_all(app, *job);
}

}  // namespace beadloop
