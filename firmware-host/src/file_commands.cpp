// find, track and kernel.
#include <algorithm>
#include <charconv>

#include "commands.hpp"
#include "console.hpp"
#include "formats/lists.hpp"
#include "kernels/find.hpp"

namespace beadloop {
namespace {

struct FrameRange {
  std::int64_t first;
  std::int64_t end;
};

FrameRange parse_range(std::string_view text, const Path& movie, std::int64_t frames) {
  const std::size_t colon = text.find(':');
  const auto number = [&](std::string_view digits, std::int64_t value) {
    const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    const bool whole = digits.empty() || (error == std::errc() && stop == digits.data() + digits.size());
    if (colon == std::string_view::npos || !whole || value < 0) {
      throw InputError("--frames must be A:B, from frame A up to but not including B, not '{}'", text);
    }
    return value;
  };
  const FrameRange range{number(text.substr(0, colon), 0),
                         std::min(number(text.substr(colon + 1), frames), frames)};
  if (range.first >= range.end) {
    throw InputError("{}: --frames {} selects none of its {} frames", movie.string(), text, frames);
  }
  return range;
}

}  // namespace

void find_command(const FindOptions& options) {
  refuse_to_overwrite(options.out, options.filters.with_files(options.image.with_files({})));
  const FilterChain filters = options.filters.load();
  const int roi_px = filtered_roi(options.roi_px, filters);
  const auto movie = options.image.open();
  Image image(movie->format());
  movie->read(0, image.pixels());
  const FoundBeads found =
      about_file(options.image.path, [&] { return find_beads(image.view(), roi_px, filters); });
  const std::string at_edge =
      found.at_edge == 0 ? "" : fmt::format(", and left out {} at the image's edge", found.at_edge);
  if (found.beads.empty()) throw InputError("{}: found no bead{}", options.image.path, at_edge);
  AtomicFile out(options.out);
  write_beads(out, found.beads);
  out.commit();
  say("found {} bead{}{}", found.beads.size(), found.beads.size() == 1 ? "" : "s", at_edge);
}

void track_command(const TrackOptions& options) {
  refuse_to_overwrite(options.out,
                      options.source.filters.with_files(options.movie.with_files(
                          {options.source.file(), options.method.config, options.kernel_binary})));
  const BackendOptions backend_options{.kind = parse_backend(options.backend),
                                       .threads = options.threads,
                                       .method = options.method.load(),
                                       .device = options.device,
                                       .kernel_binary = options.kernel_binary};
  const auto movie = options.movie.open();
  const FrameRange range = parse_range(options.frames, options.movie.path, movie->frames());
  const Calibration calibration = options.source.load(movie->format());
  AtomicFile out(options.out);

  const FramePool pool(movie->format(), 1);
  movie->read(range.first, pool[0]);
  const auto backend = make_backend(calibration, pool, backend_options);
  const std::vector<std::string> parameters = backend_options.method.parameter_names();
  TraceWriter trace(out, options.scales, parameters);
  std::vector<Position> positions(calibration.beads.size());
  std::int64_t valid = 0;
  const std::int64_t frames = range.end - range.first;
  {
    const ProgressFn progress = progress_of("tracking");
    for (std::int64_t frame = range.first; frame < range.end; ++frame) {
      progress(static_cast<double>(frame - range.first) / static_cast<double>(frames));
      if (frame > range.first) movie->read(frame, pool[0]);
      backend->track(pool[0], positions);
      trace.add(frame, positions, parameters.empty() ? std::vector<float>() : backend->parameters());
      valid += std::ranges::count_if(positions, &Position::valid);
    }
  }
  out.commit();
  say("tracked {} frames on {}: {} of {} positions are valid", frames, backend->description(), valid,
      frames * std::ssize(positions));
}

void kernel_command(const KernelOptions& options) {
  refuse_to_overwrite(options.out, {options.method.config});
  const PixelType pixels =
      options.bits > 16 ? PixelType::f32 : ImageFormat::of_depth(1, 1, options.bits).type;
  const std::string source =
      opencl_source(options.roi_px, pixels, !options.uncalibrated, options.filtered, options.method.load());
  AtomicFile out(options.out);
  out.write(source);
  out.commit();
}

}  // namespace beadloop
