#include <algorithm>
#include <cstddef>
#include <sstream>

#include "boundary.hpp"
#include "calibration/calibrate.hpp"
#include "calibration/find.hpp"
#include "core/regions.hpp"
#include "drivers/image_files.hpp"
#include "formats/calibration_file.hpp"
#include "kernels/backends.hpp"
#include "kernels/flat_field.hpp"

using namespace beadloop;
using binding::Frames;
using binding::guarded;
using binding::needed;

static_assert(sizeof(beadloop_position) == sizeof(Position) &&
              offsetof(beadloop_position, misfit) == offsetof(Position, misfit) &&
              offsetof(beadloop_position, status) == offsetof(Position, status));

struct beadloop_tracker {
  beadloop_tracker(const Calibration& calibration, const ImageView& frame, const BackendOptions& options)
      : sample(frame.format, 1), beads(calibration.beads.size()) {
    copy_pixels(frame, sample[0]);
    backend = make_backend(calibration, sample, options);
  }

  FramePool sample;
  std::size_t beads;
  std::unique_ptr<Backend> backend;
};

namespace {

FilterChain chain_of(const char* filters) {
  std::vector<std::string> specs;
  std::istringstream lines(filters == nullptr ? "" : filters);
  for (std::string line; std::getline(lines >> std::ws, line);)
    specs.push_back(line.substr(0, line.find('\r')));
  return parse_filters(specs, [](const std::string& file) { return mean_frame(*open_movie(file), file); });
}

void list_beads(std::span<const Point> beads, double* xy, std::int32_t capacity, std::int32_t* count) {
  *needed(count, "count") = static_cast<std::int32_t>(beads.size());
  if (capacity > 0)
    std::copy_n(beads.begin(), std::min(*count, capacity), reinterpret_cast<Point*>(needed(xy, "xy")));
}

/// A handle is NULL unless it was made.
template <class Handle>
int handed_out(Handle** handle, const auto& make) {
  return guarded([&] {
    *needed(handle, "the place for the handle") = nullptr;
    *handle = new Handle(make());
  });
}

}  // namespace

const char* beadloop_version() {
  return BEADLOOP_VERSION;
}

int beadloop_find(const void* pixels, const beadloop_layout* layout, int32_t roi_px, const char* filters,
                  double* xy, int32_t capacity, int32_t* count) {
  return guarded([&] {
    const Frames frames(pixels, layout);
    check_roi(roi_px, frames.format());
    const FilterChain chain = chain_of(filters);
    list_beads(find_beads(frames[0], filtered_roi(roi_px, chain), chain).places(), xy, capacity, count);
  });
}

int beadloop_calibrate(const void* pixels, const beadloop_layout* layout, const double* z_um,
                       const double* xy, int32_t beads, int32_t roi_px, const char* filters,
                       beadloop_calibration** calibration) {
  return handed_out(calibration, [&] {
    Frames stack(pixels, layout);
    const std::vector<Point> places = binding::points_of(xy, beads);
    check_roi(roi_px, stack.format());
    check_beads(places, stack.format());
    const FilterChain chain = chain_of(filters);
    Calibration result = calibrate(stack, std::span(needed(z_um, "z_um"), stack.frames()), places,
                                   filtered_roi(roi_px, chain), chain, binding::stop_if_cancelled);
    if (std::ranges::none_of(result.models, &BeadModel::usable))
      throw InputError("no bead could be calibrated; for bead 0, {}", result.models[0].failure);
    return result;
  });
}

int beadloop_calibration_without_z(const double* xy, int32_t beads, int32_t roi_px, const char* filters,
                                   beadloop_calibration** calibration) {
  return handed_out(calibration, [&] {
    const FilterChain chain = chain_of(filters);
    return Calibration{
        .roi_px = filtered_roi(roi_px, chain), .beads = binding::points_of(xy, beads), .filters = chain};
  });
}

int beadloop_calibration_load(const char* path, beadloop_calibration** calibration) {
  return handed_out(calibration, [&] { return read_calibration(needed(path, "path")); });
}

int beadloop_calibration_save(const beadloop_calibration* calibration, const char* path) {
  return guarded([&] {
    if (!needed(calibration, "calibration")->calibration.has_z())
      throw InputError("a calibration without z cannot be saved");
    refuse_to_overwrite(needed(path, "path"), {});
    AtomicFile file(path);
    write_calibration(file, calibration->calibration);
    file.commit();
  });
}

int beadloop_calibration_beads(const beadloop_calibration* calibration, double* xy, int32_t capacity,
                               int32_t* count) {
  return guarded(
      [&] { list_beads(needed(calibration, "calibration")->calibration.beads, xy, capacity, count); });
}

int beadloop_calibration_warnings(const beadloop_calibration* calibration, int32_t bead, const char** text) {
  return guarded([&] {
    const std::vector<std::string>& all = needed(calibration, "calibration")->warnings;
    if (bead < 0 || bead >= std::ssize(all))
      throw InputError("there is no bead {} among {}", bead, all.size());
    *needed(text, "text") = all[bead].c_str();
  });
}

void beadloop_calibration_free(beadloop_calibration* calibration) {
  delete calibration;
}

int beadloop_tracker_create(const beadloop_calibration* calibration, const void* pixels,
                            const beadloop_layout* layout, const char* method, const char* backend,
                            int32_t threads, beadloop_tracker** tracker) {
  return handed_out(tracker, [&] {
    const Calibration& given = needed(calibration, "calibration")->calibration;
    const Frames frames(pixels, layout);
    check_beads(given.beads, frames.format());
    if (threads < 0) throw InputError("threads must be 0 or more, not {}", threads);
    BackendOptions options{.kind = parse_backend(backend == nullptr ? "auto" : backend), .threads = threads};
    if (method != nullptr) options.method.kind = parse_method(method);
    return beadloop_tracker(given, frames[0], options);
  });
}

int beadloop_track(beadloop_tracker* tracker, const void* pixels, const beadloop_layout* layout,
                   beadloop_position* positions, int64_t capacity) {
  return guarded([&] {
    const Frames frames(pixels, layout);
    const ImageFormat& format = needed(tracker, "tracker")->sample.layout().format;
    if (frames.format() != format)
      throw InputError("the tracker is for {} frames with a full scale of {:g}, not {} with {:g}",
                       format.describe(), format.full_scale, frames.format().describe(),
                       frames.format().full_scale);
    const std::int64_t count = frames.frames() * static_cast<std::int64_t>(tracker->beads);
    if (capacity < count)
      throw InputError("there is room for {} positions, but {} will come", capacity, count);
    const std::span<Position> all(reinterpret_cast<Position*>(needed(positions, "positions")), count);
    for (std::int64_t i = 0; i < frames.frames(); ++i)
      tracker->backend->track(frames[i], all.subspan(i * tracker->beads, tracker->beads));
  });
}

void beadloop_tracker_free(beadloop_tracker* tracker) {
  delete tracker;
}
