// The extension beadloop._native. The package calls it with arrays that it has put in order, and the two are
// built together, so this may change at any time. Its types are in _native.pyi.
#include <algorithm>

#include "engine/calibrating.hpp"
#include "engine/finding.hpp"
#include "engine/simulating.hpp"
#include "engine/tracking.hpp"
#include "formats/calibration_file.hpp"
#include "formats/lists.hpp"
#include "python/traces.hpp"
#include "python/values.hpp"
#include "sim/motion.hpp"

namespace beadloop::binding {
namespace {

int whole_number(const Setting& setting, py::handle given) {
  int number = 0;
  assign(setting, number, value_of(given));
  return number;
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

void give(py::handle arrays, const std::string& name, Movie& movie, std::int64_t first = 0,
          std::int64_t most = Movie::kEndless) {
  const std::int64_t frames = std::min(movie.frames() - first, most);
  const ImageFormat format = movie.format();
  auto* pixels = with_pixel_type(format.type, [&]<class Pixel>(Pixel) {
    return reinterpret_cast<std::byte*>(
        new_array<Pixel>(arrays, name, {frames, format.height, format.width}));
  });
  const ProgressFn go_on = until_interrupted();
  for (std::int64_t i = 0; i < frames; ++i) {
    go_on(0);
    movie.read(first + i, {pixels + i * format.bytes(), format, format.row_bytes()});
  }
}

class MovieFile {
 public:
  MovieFile(const std::string& path, const py::dict& options) {
    const MovieSource source{without_nul(path), settings_of<MovieOptions>(options)};
    without_gil([&] {
      movie_ = source.open({.warn = [this](const std::string& text) { warnings_.push_back(text); }});
    });
  }
  MovieFile(const MovieFile&) = delete;
  MovieFile& operator=(const MovieFile&) = delete;

  /// Its frames, its pixels in each, and its full scale.
  [[nodiscard]] py::tuple facts() const {
    const ImageFormat format = movie_->format();
    return py::make_tuple(movie_->frames(), format.width * format.height, format.full_scale);
  }
  /// Up to so many frames, and the warnings since the last call.
  py::tuple read(std::int64_t first, std::int64_t most) {
    const py::dict arrays;
    without_gil([&] { give(arrays, "frames", *movie_, first, most); });
    py::list said;
    for (const std::string& warning : std::exchange(warnings_, {})) said.append(python_text(warning));
    return py::make_tuple(arrays["frames"], said);
  }
  std::vector<double> heights() { return heights_in(*movie_); }

 private:
  std::vector<std::string> warnings_;
  std::unique_ptr<StoredMovie> movie_;
};

py::list list_of_numbers(const std::vector<double>& numbers) {
  py::list list;
  for (const double number : numbers) list.append(number);
  return list;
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
  py::class_<MovieFile>(module, "Movie", py::module_local())
      .def(py::init<const std::string&, const py::dict&>())
      .def("facts", &MovieFile::facts)
      .def("read", &MovieFile::read)
      .def("heights", [](MovieFile& own) { return list_of_numbers(own.heights()); });
  module.def("read_beads", [](const std::string& path) { return array_of(read_beads(without_nul(path))); })
      .def("read_heights",
           [](const std::string& path) { return list_of_numbers(read_heights(without_nul(path))); });
  module.def("find", find).def("calibrate", learn).def("simulate", simulate);
  define_traces(module);
}

}  // namespace beadloop::binding
