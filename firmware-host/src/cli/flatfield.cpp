#include "cli/commands.hpp"
#include "engine/filtering.hpp"

namespace beadloop {

void add_flatfield(CLI::App& root) {
  const auto [app, job] = add_command<FlatfieldJob>(root,
                                                    {"flatfield", "Measure each pixel's dark level and gain",
                                                     "--dark dark.tif --flat flat.tif --out sensor"},
                                                    [](FlatfieldJob& given) {
                                                      given.dark.options = given.flat.options;
                                                      measure_flat_field(given, console());
                                                    });
  app->add_option("--dark", job->dark.path, "A movie with the light off")->required();
  add_movie(app, "--flat", job->flat, "A movie with the light on and no bead");
  add_out(app, job->out, "Write OUT-dark.tif and OUT-gain.tif");
}

}  // namespace beadloop
