#include "cli/commands.hpp"
#include "engine/filtering.hpp"

namespace beadloop {

void add_filter(CLI::App& root) {
  const auto [app, job] = add_job(
      root, {"filter", "Filter an image or a movie", "movie.tif binned.tif --filter bin:2"}, filter_file);
  add_movie(app, "in", job->in);
  app->add_option("out", job->out, "TIFF file of floats to write")->required();
  add_filters(app, job->filters);
  for (const char* name : {"backend", "threads", "device"}) add_one(app, job->backend, name);
}

}  // namespace beadloop
