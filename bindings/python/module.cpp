// The extension beadloop._native. The package calls it with arrays that it has put in order, and the two are
// built together, so this may change at any time. Its types are in _native.pyi.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "engine/calibrating.hpp"
#include "engine/finding.hpp"
#include "engine/simulating.hpp"
#include "engine/tracking.hpp"
#include "formats/calibration_file.hpp"
#include "formats/trace_arrays.hpp"
#include "python/arrays.hpp"
#include "sim/motion.hpp"

namespace beadloop::binding {
namespace {

/// A file's name or a message need not be UTF-8.
py::str python_text(std::string_view text) {
  return py::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

std::string without_nul(const std::string& text) {
  if (text.find('\0') != std::string::npos)
    throw InputError("'{}' has a NUL in it", text.substr(0, text.find('\0')));
  return text;
}

Value value_of(py::handle given) {
  if (py::isinstance<py::bool_>(given)) return {given.cast<bool>()};
  if (py::isinstance<py::str>(given)) return {given.cast<std::string>()};
  if (!py::isinstance<py::iterable>(given)) {
    const double number = PyFloat_AsDouble(given.ptr());
    if (PyErr_Occurred() == nullptr) return {number};
    PyErr_Clear();
    return {};
  }
  std::vector<Value> items;
  for (const py::handle item : given)
    items.push_back(py::isinstance<py::iterable>(item) ? Value() : value_of(item));
  return {std::move(items)};
}

int whole_number(const Setting& setting, py::handle given) {
  int number = 0;
  assign(setting, number, value_of(given));
  return number;
}

template <class Settings>
Settings settings_of(const py::dict& given) {
  Settings settings;
  for (const auto& [key, value] : given)
    assign_by_name(settings, py::cast<std::string>(key), value_of(value));
  return settings;
}

py::object array_of(std::span<const Point> places) {
  const py::dict arrays;
  std::ranges::copy(places,
                    reinterpret_cast<Point*>(new_array<double>(arrays, "xy", {std::ssize(places), 2})));
  return arrays["xy"];
}

Calibration without_z(const py::buffer& xy, const py::object& roi, const std::string& filters) {
  return bead_list(points_of(xy), whole_number(kRoiSetting, roi), chain_of(without_nul(filters).c_str()));
}

py::object find(const py::buffer& movie, int bits, const py::object& roi, const std::string& filters) {
  const Frames frames = frames_of(movie, bits);
  const int roi_px = whole_number(kRoiSetting, roi);
  std::vector<Point> places;
  without_gil([&] { places = find_in(frames[0], roi_px, chain_of(without_nul(filters).c_str())).places(); });
  if (!places.empty()) check_bead_count(std::ssize(places));
  return array_of(places);
}

Calibration learn(const Calibration& beads, const py::buffer& movie, int bits, const py::buffer& z_um,
                  const py::object& film) {
  Frames stack = frames_of(movie, bits);
  std::optional<Frames> turn;
  if (!film.is_none()) turn = frames_of(film[py::int_(0)].cast<py::buffer>(), film[py::int_(1)].cast<int>());
  const std::span<const double> heights = doubles_of(z_um);
  Calibration calibration;
  without_gil([&] {
    calibration = calibrate_beads(beads, stack, heights, turn ? &*turn : nullptr, until_interrupted());
  });
  return calibration;
}

Calibration load(const std::string& path) {
  Calibration calibration;
  without_gil([&] { calibration = read_calibration(without_nul(path)); });
  return calibration;
}

/// The bytes of a calibration without z do not hold its beads.
Calibration decode(const std::string& bytes, const py::buffer& xy) {
  Calibration calibration = decode_calibration(bytes);
  if (!calibration.has_z()) calibration.beads = points_of(xy);
  return calibration;
}

py::list warnings_by_bead(const Calibration& calibration) {
  py::list texts;
  for (const BeadModel& model : calibration.models) texts.append(python_text(warnings_of(model)));
  return texts;
}

py::list which_have_angles(const Calibration& calibration) {
  py::list flags;
  for (std::size_t i = 0; i < calibration.beads.size(); ++i)
    flags.append(calibration.has_z() && calibration.models[i].has_angle());
  return flags;
}

Method method_of(const std::string& name, const py::dict& settings, const py::dict& parameters) {
  auto method = settings_of<Method>(settings);
  for (const auto& [key, start] : parameters) {
    Parameter& parameter = method.parameters.emplace_back(Parameter{py::cast<std::string>(key)});
    assign(parameter.start_setting(), parameter.start, value_of(start));
  }
  finish_method(method, name);
  return method;
}

py::list parameter_names(const Method& method) {
  py::list names;
  for (const std::string& name : method.parameter_names()) names.append(name);
  return names;
}

std::unique_ptr<FrameTracker> new_tracker(const Calibration& calibration, const py::buffer& movie, int bits,
                                          const Method& method, const py::dict& backend) {
  const Frames frames = frames_of(movie, bits);
  const auto choice = settings_of<BackendChoice>(backend);
  std::unique_ptr<FrameTracker> tracker;
  without_gil([&] { tracker = std::make_unique<FrameTracker>(calibration, frames[0], method, choice); });
  return tracker;
}

/// Both results are in C's order, with room for every frame.
void track(FrameTracker& tracker, const py::buffer& movie, int bits, const py::buffer& positions,
           const py::buffer& parameters) {
  const Frames frames = frames_of(movie, bits);
  auto* position = static_cast<Position*>(positions.request(true).ptr);
  auto* parameter = static_cast<float*>(parameters.request(true).ptr);
  without_gil([&] {
    for (std::int64_t i = 0; i < frames.frames(); ++i) {
      tracker.track(frames[i], {position + i * tracker.beads(), tracker.beads()});
      parameter = std::ranges::copy(tracker.parameters(), parameter).out;
    }
  });
}

void give(py::handle arrays, const std::string& name, Movie& movie) {
  const ImageFormat format = movie.format();
  auto* pixels = with_pixel_type(format.type, [&]<class Pixel>(Pixel) {
    return reinterpret_cast<std::byte*>(
        new_array<Pixel>(arrays, name, {movie.frames(), format.height, format.width}));
  });
  const ProgressFn go_on = until_interrupted();
  for (std::int64_t i = 0; i < movie.frames(); ++i) {
    go_on(0);
    movie.read(i, {pixels + i * format.bytes(), format, format.row_bytes()});
  }
}

py::dict simulate(const py::object& length, const py::dict& given) {
  const int frames = whole_number(kMovieFramesSetting, length);
  const auto settings = settings_of<sim::Settings>(given);
  py::dict arrays;
  without_gil([&] {
    const sim::Scene scene(settings);
    std::ranges::copy(scene.anchors(),
                      reinterpret_cast<Point*>(new_array<double>(arrays, "beads", {settings.beads, 2})));
    const std::vector<double> z_um = sim::stack_heights(settings);
    std::ranges::copy(z_um, new_array<double>(arrays, "stack_z_um", {std::ssize(z_um)}));
    SimulatedMovie stack = SimulatedMovie::stack(scene);
    give(arrays, "stack", stack);
    const bool turns = sim::turns(settings);
    if (SimulatedMovie turn = SimulatedMovie::turn(scene); turns) give(arrays, "turn", turn);
    const auto places = [&](const char* name) {
      return new_array<double>(arrays, name, {frames, settings.beads, 3});
    };
    SimulatedMovie movie = movie_with_truth(
        scene, frames,
        [truth = places("truth"), bounds = places("bound"),
         angles = turns ? new_array<double>(arrays, "angle_rad", {frames, settings.beads}) : nullptr](
            std::int64_t, std::size_t, const sim::Place& at, const sim::Place& bound) mutable {
          truth = std::ranges::copy(std::array{at.x_px, at.y_px, at.z_um}, truth).out;
          bounds = std::ranges::copy(std::array{bound.x_px, bound.y_px, bound.z_um}, bounds).out;
          if (angles != nullptr) *angles++ = at.angle_rad;
        });
    give(arrays, "movie", movie);
  });
  return arrays;
}

/// Keeps rows `first` up to `end` of what write_arrays() has for each frame, and all of the channels.
class ArraySink {
 public:
  using Shape = binding::Shape;

  ArraySink(py::handle into, std::int64_t first, std::int64_t end) : into_(into), first_(first), end_(end) {}

  template <class T>
  void declare_dataset(const std::string& name, Shape shape, std::int64_t /*rows_at_once*/) {
    const bool whole = name.starts_with("channels/");
    const std::int64_t first = whole ? 0 : std::min(first_, shape[0]);
    shape[0] = whole ? shape[0] : std::clamp(end_, first, shape[0]) - first;
    const std::int64_t width = shape.size() > 1 ? shape[1] : 1;
    arrays_[name] = {new_array<T>(into_, name, shape), width, first * width, shape[0] * width};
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

  py::handle into_;
  std::int64_t first_;
  std::int64_t end_;
  std::map<std::string, Array> arrays_;
};

/// All beads if `beads` is empty.
py::dict read_recording(const std::string& path, const py::list& beads, std::int64_t first,
                        std::int64_t end) {
  std::vector<std::uint32_t> ids;
  assign(kBeadsSetting, ids, value_of(beads));
  py::dict all;
  RecordingReader::SoFar whole;
  without_gil([&] {
    RecordingReader recording(without_nul(path));
    Contents contents(recording, until_interrupted());
    for (const std::uint32_t id : ids) {
      if (!std::ranges::binary_search(contents.beads, id)) throw InputError("{}: has no bead {}", path, id);
    }
    if (!ids.empty()) contents.beads = ids;
    std::ranges::copy(contents.beads, new_array<std::uint32_t>(all, "bead", {std::ssize(contents.beads)}));
    ArraySink sink(all, first, end);
    write_arrays(recording, contents, sink, until_interrupted());
    whole = std::move(contents.all);
  });
  py::list losses;
  for (const std::string& loss : whole.losses()) losses.append(loss);
  all["losses"] = losses;
  py::list notes;
  for (const Note& note : whole.notes) notes.append(py::make_tuple(note.time_s, python_text(note.text)));
  all["notes"] = notes;
  all["settings"] = python_text(fmt::format("[{}]", fmt::join(whole.setups, ",")));
  all["ended"] = whole.ended;
  return all;
}

// pybind11 fixes the signature.
void translate(std::exception_ptr failure) try {  // NOLINT(performance-unnecessary-value-param)
  if (failure) std::rethrow_exception(failure);
} catch (const InputError& error) {
  PyErr_SetObject(py::module_::import("beadloop._errors").attr("InputError").ptr(),
                  python_text(error.what()).ptr());
} catch (const std::system_error& error) {
  PyErr_SetObject(PyExc_RuntimeError, python_text(error.what()).ptr());
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  py::register_local_exception_translator(translate);
  module.attr("VERSION") = BEADLOOP_VERSION;
  py::class_<Calibration>(module, "Calibration", py::module_local())
      .def_static("load", load)
      .def_static("without_z", without_z)
      .def_static("decode", decode)
      .def("encode", [](const Calibration& own) { return py::bytes(encode_calibration(own)); })
      .def("save",
           [](const Calibration& own, const std::string& path) {
             without_gil([&] { save_calibration(without_nul(path), own); });
           })
      .def("beads", [](const Calibration& own) { return array_of(own.beads); })
      .def("has_angle", which_have_angles)
      .def("warnings", warnings_by_bead);
  py::class_<Method>(module, "Method", py::module_local())
      .def(py::init(&method_of))
      .def("parameter_names", parameter_names);
  py::class_<FrameTracker>(module, "Tracker", py::module_local())
      .def(py::init(&new_tracker))
      .def("track", track);
  module.def("find", find)
      .def("calibrate", learn)
      .def("simulate", simulate)
      .def("read_recording", read_recording);
}

}  // namespace beadloop::binding
