// find, calibrate and track: the commands that turn files into files.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "commands.hpp"
#include "console.hpp"
#include "core/regions.hpp"
#include "drivers/image_files.hpp"
#include "formats/calibration_file.hpp"
#include "formats/lists.hpp"
#include "kernels/calibrate.hpp"
#include "kernels/find.hpp"

namespace beadloop {
namespace {

void refuse_to_overwrite(const Path& out, std::initializer_list<Path> inputs) {
  for (const Path& input : inputs) {
    std::error_code ignored;
    if (std::filesystem::equivalent(out, input, ignored)) {
      throw InputError("{}: is an input of this command, so it cannot be its output too", out.string());
    }
  }
}

std::vector<double> heights_for(const CalibrateOptions& options, std::int64_t frames) {
  std::vector<double> z_um;
  if (options.z_step_um) {
    if (!std::isnormal(*options.z_step_um)) throw InputError("--z-step must be a number other than 0");
    for (std::int64_t i = 0; i < frames; ++i) z_um.push_back(static_cast<double>(i) * *options.z_step_um);
  } else {
    z_um = read_heights(options.heights);
  }
  about_file(options.z_step_um ? options.stack : options.heights, [&] {
    if (std::ssize(z_um) != frames) {
      throw InputError("has {} z values, but {} has {} frames", z_um.size(), options.stack, frames);
    }
    check_heights(z_um);
  });
  return z_um;
}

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
  refuse_to_overwrite(options.out, {options.image});
  const auto movie = open_movie(options.image);
  Image image(movie->format());
  movie->read(0, image.pixels());
  const FoundBeads found =
      about_file(options.image, [&] { return find_beads(image.view(), options.roi_px); });
  const std::string at_edge =
      found.at_edge == 0 ? "" : fmt::format(", and left out {} at the image's edge", found.at_edge);
  if (found.beads.empty()) throw InputError("{}: found no bead{}", options.image, at_edge);
  AtomicFile out(options.out);
  write_beads(out, found.beads);
  out.commit();
  say("found {} bead{}{}", found.beads.size(), found.beads.size() == 1 ? "" : "s", at_edge);
}

void calibrate_command(const CalibrateOptions& options) {
  refuse_to_overwrite(options.out, {options.stack, options.heights, options.beads});
  const auto stack = open_movie(options.stack);
  const std::vector<double> z_um = heights_for(options, stack->frames());
  about_file(options.stack, [&] { check_roi(options.roi_px, stack->format()); });
  const Calibration beads =
      BeadSource{.beads = options.beads, .roi_px = options.roi_px}.load(stack->format());
  AtomicFile out(options.out);
  const Calibration calibration =
      calibrate(*stack, z_um, beads.beads, options.roi_px, progress_of("calibrating"));

  const auto usable = std::ranges::count_if(calibration.models, &BeadModel::usable);
  if (usable == 0) {
    throw InputError("{}: no bead of {} could be calibrated; for bead 0, {}", options.stack, options.beads,
                     calibration.models[0].failure);
  }
  for (std::size_t i = 0; i < calibration.models.size(); ++i) {
    const BeadModel& model = calibration.models[i];
    if (!model.usable()) say("warning: bead {} is set aside, and will always be lost: {}", i, model.failure);
  }
  write_calibration(out, calibration);
  out.commit();
  say("calibrated {} of {} beads, for z from {:g} to {:g} um", usable, calibration.beads.size(),
      calibration.grid.z_min_um, calibration.grid.z_max_um);
}

void track_command(const TrackOptions& options) {
  refuse_to_overwrite(options.out, {options.movie, options.source.file()});
  const BackendOptions backend_options{parse_backend(options.backend), options.threads};
  if (options.method != "fit" && (options.method != "symmetry" || options.source.beads.empty())) {
    throw InputError("--method must be fit or, without a calibration, symmetry; not '{}'", options.method);
  }
  const auto movie = open_movie(options.movie);
  const FrameRange range = parse_range(options.frames, options.movie, movie->frames());
  const Calibration calibration = options.source.load(movie->format());
  AtomicFile out(options.out);

  const FramePool pool(movie->format(), 1);
  movie->read(range.first, pool[0]);
  const auto backend = make_backend(calibration, pool, backend_options);
  TraceWriter trace(out, options.scales);
  std::vector<Position> positions(calibration.beads.size());
  std::int64_t valid = 0;
  const std::int64_t frames = range.end - range.first;
  {
    const ProgressFn progress = progress_of("tracking");
    for (std::int64_t frame = range.first; frame < range.end; ++frame) {
      progress(static_cast<double>(frame - range.first) / static_cast<double>(frames));
      if (frame > range.first) movie->read(frame, pool[0]);
      backend->track(pool[0], positions);
      trace.add(frame, positions);
      valid += std::ranges::count_if(positions, &Position::valid);
    }
  }
  out.commit();
  say("tracked {} frames on {}: {} of {} positions are valid", frames, backend->description(), valid,
      frames * std::ssize(positions));
}

}  // namespace beadloop
