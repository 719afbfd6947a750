#include <charconv>

#include "cli/commands.hpp"
#include "engine/tracking.hpp"

namespace beadloop {
namespace {

void read_frame_range(std::string_view text, TrackJob& job) {
  const std::size_t colon = text.find(':');
  const auto read = [&](std::string_view digits, std::int64_t& frame) {
    const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), frame);
    const bool whole = digits.empty() || (error == std::errc() && stop == digits.data() + digits.size());
    if (colon == std::string_view::npos || !whole || frame < 0)
      throw InputError("--frames must be A:B, from frame A up to but not including B, not '{}'", text);
  };
  read(text.substr(0, colon), job.first_frame);
  read(text.substr(colon + 1), job.end_frame);
}

}  // namespace

void add_track(CLI::App& root) {
  struct Options {
    TrackJob job;
    MethodSource method;
    std::string frames = ":";
  };
  const auto [app, o] =
      add_command<Options>(root,
                           {"track", "Track the beads of a movie",
                            "movie.tif --calibration cal.h5 --fps 400 --pixel-um 0.16 --out trace.csv"},
                           [](Options& options) {
                             read_frame_range(options.frames, options.job);
                             if (!options.method.is_empty()) options.job.method = options.method.load();
                             track_file(options.job, console());
                           });
  TrackJob& job = o->job;
  add_movie(app, "movie", job.movie, "A file, a folder, a quoted pattern, or a recording with pixels");
  CLI::App* source = add_alternatives(app, "Beads");
  add_one(source, job.source, "calibration");
  CLI::Option* beads = add_one(source, job.source, "beads")->description("Bead list, for x and y only");
  beads->needs(add_one(app, job.source, "roi")->needs(beads));
  add_filters(app, job.source.filters);
  add_out(app, job.out, "Trace to write: HDF5 if its name ends in .h5, and else CSV");
  add_all(app, job.backend);
  app->add_option("--frames", o->frames,
                  "A:B, from frame A up to but not including B. Either may be left out, and the trace keeps "
                  "the movie's numbers");
  add_method(app, o->method);
  add_all(app, job.scales);
  app->add_flag("--keep-zeros", job.keep_zeros,
                "Keep a recording's zeros and references with another calibration");
  add_one(app, job.output, "axial_scale");
  app->add_option("--reference", job.output.references,
                  "A bead whose drift to subtract; repeat it for several")
      ->allow_extra_args(false);
}

}  // namespace beadloop
