#include "cli/commands.hpp"
#include "engine/analysing.hpp"

namespace beadloop {

void add_allan(CLI::App& root) {
  const auto [app, job] = add_job(root, "allan", "Write each bead's Allan deviation", write_allan_deviations);
  add_trace(app, job->trace);
  add_out(app, job->out, "CSV file to write");
}

}  // namespace beadloop
