#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>

#include "engine/calibrating.hpp"
#include "engine/finding.hpp"
#include "engine/tracking.hpp"
#include "formats/calibration_file.hpp"
#include "given.hpp"

using namespace beadloop;
using binding::chain_of;
using binding::Frames;
using binding::needed;
using binding::points_of;

struct beadloop_calibration {
  explicit beadloop_calibration(Calibration given)
      : calibration(std::move(given)), warnings(calibration.beads.size()) {
    std::ranges::transform(calibration.models, warnings.begin(), warnings_of);
  }

  Calibration calibration;
  std::vector<std::string> warnings;
};

struct beadloop_method {
  /// Empty if the formula decides.
  std::string name;
  Method method;
};

struct beadloop_tracker : FrameTracker {
  using FrameTracker::FrameTracker;
  /// Of one frame.
  std::vector<Position> positions = std::vector<Position>(beads());
};

namespace {

// Of a fixed size, so that telling of a lack of memory needs none.
thread_local std::array<char, 2048> last_error{};

int failed(int code, const char* cause) {
  std::snprintf(last_error.data(), last_error.size(), "%s", cause);
  return code;
}

/// Runs `body`, and turns whatever it throws into a code and the thread's last error.
int guarded(const auto& body) noexcept {
  try {
    body();
    return BEADLOOP_OK;
  } catch (const InputError& error) {
    return failed(BEADLOOP_BAD_INPUT, error.what());
  } catch (const std::bad_alloc&) {
    return failed(BEADLOOP_FAILED, "there is not enough memory");
  } catch (const std::exception& error) {
    return failed(BEADLOOP_FAILED, error.what());
  } catch (...) {
    return failed(BEADLOOP_FAILED, "a library failed without saying why");
  }
}

int set_method(beadloop_method* method, const char* key, const auto& make_value) {
  return guarded([&] { assign_by_name(needed(method, "method")->method, needed(key, "key"), make_value()); });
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

const char* beadloop_last_error() {
  return last_error.data();
}

int beadloop_find(const void* pixels, const beadloop_layout* layout, int32_t roi_px, const char* filters,
                  double* xy, int32_t capacity, int32_t* count) {
  return guarded([&] {
    list_beads(find_in(Frames(pixels, layout)[0], roi_px, chain_of(filters)).places(), xy, capacity, count);
  });
}

int beadloop_calibrate(const void* pixels, const beadloop_layout* layout, const double* z_um,
                       const double* xy, int32_t beads, int32_t roi_px, const char* filters,
                       beadloop_calibration** calibration) {
  return handed_out(calibration, [&] {
    Frames stack(pixels, layout);
    return calibrate_beads(bead_list(points_of(xy, beads), roi_px, chain_of(filters)), stack,
                           std::span(needed(z_um, "z_um"), stack.frames()), nullptr, {});
  });
}

int beadloop_calibrate_with_turn(const void* pixels, const beadloop_layout* layout, const double* z_um,
                                 const void* turn_pixels, const beadloop_layout* turn_layout,
                                 const double* xy, int32_t beads, int32_t roi_px, const char* filters,
                                 beadloop_calibration** calibration) {
  return handed_out(calibration, [&] {
    Frames stack(pixels, layout);
    Frames turn(turn_pixels, turn_layout);
    return calibrate_beads(bead_list(points_of(xy, beads), roi_px, chain_of(filters)), stack,
                           std::span(needed(z_um, "z_um"), stack.frames()), &turn, {});
  });
}

int beadloop_calibration_without_z(const double* xy, int32_t beads, int32_t roi_px, const char* filters,
                                   beadloop_calibration** calibration) {
  return handed_out(calibration, [&] { return bead_list(points_of(xy, beads), roi_px, chain_of(filters)); });
}

int beadloop_calibration_load(const char* path, beadloop_calibration** calibration) {
  return handed_out(calibration, [&] { return read_calibration(needed(path, "path")); });
}

int beadloop_calibration_save(const beadloop_calibration* calibration, const char* path) {
  return guarded(
      [&] { save_calibration(needed(path, "path"), needed(calibration, "calibration")->calibration); });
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

int beadloop_method_create(const char* name, beadloop_method** method) {
  return handed_out(method, [&] {
    if (name != nullptr) parse_method(name);
    return beadloop_method{name == nullptr ? "" : name};
  });
}

int beadloop_method_set_number(beadloop_method* method, const char* key, double value) {
  return set_method(method, key, [&] { return Value{value}; });
}

int beadloop_method_set_list(beadloop_method* method, const char* key, const double* values, int32_t count) {
  return set_method(method, key, [&] {
    std::vector<Value> items(std::max(count, 0));
    for (std::size_t i = 0; i < items.size(); ++i) items[i].given = needed(values, "values")[i];
    return Value{std::move(items)};
  });
}

int beadloop_method_set_text(beadloop_method* method, const char* key, const char* text) {
  return set_method(method, key, [&] { return Value{std::string(needed(text, "text"))}; });
}

int beadloop_method_add_parameter(beadloop_method* method, const char* name, double start) {
  return guarded([&] {
    const Parameter parameter{needed(name, "name"), start};
    check_setting(parameter.start_setting(), start);
    needed(method, "method")->method.parameters.push_back(parameter);
  });
}

void beadloop_method_free(beadloop_method* method) {
  delete method;
}

int beadloop_tracker_create_with(const beadloop_calibration* calibration, const void* pixels,
                                 const beadloop_layout* layout, const beadloop_method* method,
                                 const char* backend, int32_t threads, beadloop_tracker** tracker) {
  return handed_out(tracker, [&] {
    const Calibration& beads = needed(calibration, "calibration")->calibration;
    Method own = needed(method, "method")->method;
    finish_method(own, method->name);
    return beadloop_tracker(beads, Frames(pixels, layout)[0], own,
                            {backend == nullptr ? "auto" : backend, threads});
  });
}

int beadloop_tracker_create(const beadloop_calibration* calibration, const void* pixels,
                            const beadloop_layout* layout, const char* method, const char* backend,
                            int32_t threads, beadloop_tracker** tracker) {
  if (tracker != nullptr) *tracker = nullptr;
  beadloop_method* by_name = nullptr;
  int code = beadloop_method_create(method, &by_name);
  if (code == BEADLOOP_OK)
    code = beadloop_tracker_create_with(calibration, pixels, layout, by_name, backend, threads, tracker);
  beadloop_method_free(by_name);
  return code;
}

int beadloop_track(beadloop_tracker* tracker, const void* pixels, const beadloop_layout* layout,
                   beadloop_position* positions, int64_t capacity) {
  return beadloop_track_with_angles(tracker, pixels, layout, positions, nullptr, capacity);
}

int beadloop_track_with_angles(beadloop_tracker* tracker, const void* pixels, const beadloop_layout* layout,
                               beadloop_position* positions, beadloop_angle* angles, int64_t capacity) {
  return guarded([&] {
    const Frames frames(pixels, layout);
    const std::size_t beads = needed(tracker, "tracker")->beads();
    const std::int64_t count = frames.frames() * static_cast<std::int64_t>(beads);
    if (capacity < count)
      throw InputError("there is room for {} positions, but {} will come", capacity, count);
    needed(positions, "positions");
    for (std::int64_t i = 0; i < frames.frames(); ++i) {
      tracker->track(frames[i], tracker->positions);
      for (const Position& p : tracker->positions) {
        *positions++ = {p.x_px,   p.y_px,   p.z_um, p.sigma_x_px, p.sigma_y_px, p.sigma_z_um,
                        p.misfit, p.status, 0};
        if (angles != nullptr) *angles++ = {p.angle_rad, p.sigma_angle_rad, 0};
      }
    }
  });
}

int beadloop_tracker_parameters(beadloop_tracker* tracker, float* values, int32_t capacity, int32_t* count) {
  return guarded([&] {
    const std::vector<float> all = needed(tracker, "tracker")->parameters();
    *needed(count, "count") = static_cast<std::int32_t>(all.size());
    if (capacity > 0) std::copy_n(all.begin(), std::min(*count, capacity), needed(values, "values"));
  });
}

void beadloop_tracker_free(beadloop_tracker* tracker) {
  delete tracker;
}
