// What the Python package needs beyond the C API. The two are built together, so this may change at any time.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "boundary.hpp"
#include "drivers/simulator.hpp"
#include "formats/calibration_file.hpp"
#include "formats/trace_arrays.hpp"
#include "sim/motion.hpp"

using namespace beadloop;

namespace {

/// Makes a NumPy array that the caller keeps under this name. Null if memory is short.
using Allocate = void* (*)(const char* name, const char* type, const std::int64_t* shape, std::int32_t rank);

template <class T>
T* new_array(Allocate allocate, const std::string& name, std::vector<std::int64_t> shape) {
  const std::string type =
      fmt::format("{}{}", std::is_floating_point_v<T> ? 'f' : (std::is_signed_v<T> ? 'i' : 'u'), sizeof(T));
  void* memory = allocate(name.c_str(), type.c_str(), shape.data(), static_cast<std::int32_t>(shape.size()));
  if (memory == nullptr) throw std::bad_alloc();
  return static_cast<T*>(memory);
}

template <class T>
void give(Allocate allocate, const std::string& name, const std::vector<T>& values) {
  std::ranges::copy(values, new_array<T>(allocate, name, {std::ssize(values)}));
}

void give(Allocate allocate, const std::string& name, const std::string& text) {
  give(allocate, name, std::vector<std::uint8_t>(text.begin(), text.end()));
}

void give(Allocate allocate, const std::string& name, Movie& movie) {
  const ImageFormat format = movie.format();
  auto* pixels = with_pixel_type(format.type, [&]<class Pixel>(Pixel) {
    return reinterpret_cast<std::byte*>(
        new_array<Pixel>(allocate, name, {movie.frames(), format.height, format.width}));
  });
  for (std::int64_t i = 0; i < movie.frames(); ++i) {
    binding::stop_if_cancelled(0);
    movie.read(i, {pixels + i * format.bytes(), format, format.row_bytes()});
  }
}

void set(sim::Settings& settings, std::string_view key, double given) {
  std::string names;
  bool known = false;
  sim::for_each_setting(settings, [&]<class T>(const char* name, T& value, T lowest, T highest, const char*) {
    names += fmt::format(" {}", name);
    if (key != name) return;
    if (!(given >= lowest && given <= highest) || static_cast<T>(given) != given)
      throw InputError("{} must be a {}number from {} to {}", name, std::is_integral_v<T> ? "whole " : "",
                       lowest, highest);
    value = static_cast<T>(given);
    known = true;
  });
  if (!known) throw InputError("unknown setting '{}'; the settings are{}", key, names);
}

/// Keeps rows `first` up to `end` of what write_arrays() has for each frame, and all of the channels.
class ArraySink {
 public:
  using Shape = std::vector<std::int64_t>;

  ArraySink(Allocate allocate, std::int64_t first, std::int64_t end)
      : allocate_(allocate), first_(first), end_(end) {}

  template <class T>
  void declare_dataset(const std::string& name, Shape shape, std::int64_t /*rows_at_once*/) {
    const bool whole = name.starts_with("channels/");
    const std::int64_t first = whole ? 0 : std::min(first_, shape[0]);
    shape[0] = whole ? shape[0] : std::clamp(end_, first, shape[0]) - first;
    const std::int64_t width = shape.size() > 1 ? shape[1] : 1;
    arrays_[name] = {new_array<T>(allocate_, name, shape), width, first * width, shape[0] * width};
  }

  template <class T>
  void set_rows(const std::string& name, std::int64_t row, const std::vector<T>& values) {
    const auto [memory, width, skipped, size] = arrays_.at(name);
    const std::int64_t offset = row * width - skipped;
    for (std::int64_t i = std::max<std::int64_t>(-offset, 0); i < std::min(std::ssize(values), size - offset);
         ++i)
      static_cast<T*>(memory)[offset + i] = values[i];
  }

 private:
  struct Array {
    void* memory;
    std::int64_t width, skipped, size;
  };

  Allocate allocate_;
  std::int64_t first_;
  std::int64_t end_;
  std::map<std::string, Array> arrays_;
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void beadloop_python_cancel_by(const std::int32_t* flag) {
  binding::cancelled = flag;
}

int beadloop_python_encode(Allocate allocate, const beadloop_calibration* calibration) {
  return binding::guarded([&] { give(allocate, "bytes", encode_calibration(calibration->calibration)); });
}

/// The bytes of a calibration without z do not hold its beads.
int beadloop_python_decode(const char* bytes, std::int64_t size, const double* xy, std::int32_t beads,
                           beadloop_calibration** calibration) {
  return binding::guarded([&] {
    Calibration decoded = decode_calibration({bytes, static_cast<std::size_t>(size)});
    if (!decoded.has_z()) decoded.beads = binding::points_of(xy, beads);
    *calibration = new beadloop_calibration(std::move(decoded));
  });
}

int beadloop_python_simulate(Allocate allocate, std::int64_t frames, const char* const* keys,
                             const double* values, std::int32_t count) {
  return binding::guarded([&] {
    sim::Settings settings;
    for (int i = 0; i < count; ++i) set(settings, keys[i], values[i]);
    if (frames < 1) throw InputError("frames must be 1 or more, not {}", frames);
    const sim::Scene scene(settings);
    std::ranges::copy(scene.anchors(),
                      reinterpret_cast<Point*>(new_array<double>(allocate, "beads", {settings.beads, 2})));
    give(allocate, "stack_z_um", sim::stack_heights(settings));
    SimulatedMovie stack = SimulatedMovie::stack(scene);
    give(allocate, "stack", stack);
    auto* truth =
        reinterpret_cast<sim::Place*>(new_array<double>(allocate, "truth", {frames, settings.beads, 3}));
    auto* bound =
        reinterpret_cast<sim::Place*>(new_array<double>(allocate, "bound", {frames, settings.beads, 3}));
    sim::Motion motion(scene);
    SimulatedMovie movie(scene, frames, [&](std::int64_t) {
      std::vector<sim::Place> places = motion.next();
      truth = std::ranges::copy(places, truth).out;
      for (std::size_t bead = 0; bead < places.size(); ++bead)
        *bound++ = scene.bound(places[bead].z_um, bead);
      return places;
    });
    give(allocate, "movie", movie);
  });
}

/// All beads if `beads` is null.
int beadloop_python_read_recording(Allocate allocate, const char* path, const std::uint32_t* beads,
                                   std::int32_t count, std::int64_t first, std::int64_t end) {
  return binding::guarded([&] {
    RecordingReader recording(path);
    Contents contents(recording, binding::stop_if_cancelled);
    if (beads != nullptr) {
      for (const std::uint32_t id : std::span(beads, count)) {
        if (!std::ranges::binary_search(contents.beads, id)) throw InputError("{}: has no bead {}", path, id);
      }
      contents.beads.assign(beads, beads + count);
    }
    give(allocate, "bead", contents.beads);
    give(allocate, "settings", fmt::format("[{}]", fmt::join(contents.all.setups, ",")));
    give(allocate, "ended", std::vector<std::uint8_t>{contents.all.ended});
    give(allocate, "damaged_bytes", std::vector{contents.all.damaged_bytes});
    ArraySink sink(allocate, first, end);
    write_arrays(recording, contents, sink, binding::stop_if_cancelled);
  });
}
}
#pragma GCC visibility pop
