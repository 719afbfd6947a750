#include "python/traces.hpp"

#include <fmt/ranges.h>

#include "analysis/force_laws.hpp"
#include "engine/analysing.hpp"
#include "engine/tracking.hpp"
#include "formats/trace_arrays.hpp"
#include "python/values.hpp"

namespace beadloop::binding {
namespace {

/// Keeps rows `first` up to `end` of what TraceArrays has for each frame, and all of the channels.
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

/// Lets Ctrl-C through, and keeps what the engine warns of.
struct Caller {
  Caller() {
    user.warn = [this](const std::string& text) { warnings.push_back(text); };
    user.progress_of = [](const std::string&) { return until_interrupted(); };
  }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  FrontEnd user;
  std::vector<std::string> warnings;
};

py::list list_of(std::span<const std::string> texts) {
  py::list list;
  for (const std::string& text : texts) list.append(python_text(text));
  return list;
}

TimeRange range_of(const py::handle& pair) {
  return {pair[py::int_(0)].cast<double>(), pair[py::int_(1)].cast<double>()};
}

/// `given` has the path or the columns, which must outlive the result, the two ranges of time, and the
/// settings.
TraceSource source_of(const py::dict& given) {
  auto source = settings_of<TraceSource>(given["settings"]);
  source.path = without_nul(given["path"].cast<std::string>());
  source.time = range_of(given["time"]);
  source.zero_time = range_of(given["zero_time"]);
  for (const auto& [name, values] : given["columns"].cast<py::dict>())
    source.columns[name.cast<std::string>()] = doubles_of(values.cast<py::buffer>());
  return source;
}

py::dict read_trace(const py::dict& given, std::int64_t first, std::int64_t end) {
  const TraceSource source = source_of(given);
  Caller caller;
  py::dict all;
  std::unique_ptr<TraceReader> trace;
  std::string settings;
  without_gil([&] {
    trace = source.open(caller.user);
    trace->survey(until_interrupted());
    TraceOutline& outline = trace->outline;
    if (!source.beads.empty()) outline.beads = source.beads;
    std::ranges::copy(outline.beads, new_array<std::uint32_t>(all, "bead", {std::ssize(outline.beads)}));
    ArraySink sink(all, first, end);
    TraceArrays arrays(sink, outline);
    trace->for_each_frame(until_interrupted(), [&](const TraceFrame& frame) { arrays.add(frame); });
    settings = fmt::format("[{}]", fmt::join(arrays.finish(), ","));
  });
  py::list notes;
  for (const Note& note : trace->outline.notes)
    notes.append(py::make_tuple(note.time_s, python_text(note.text)));
  all["notes"] = notes;
  all["warnings"] = list_of(caller.warnings);
  all["settings"] = python_text(settings);
  all["ended"] = trace->outline.ended;
  return all;
}

/// Its columns by name, and its remarks.
py::tuple as_python(const ResultTable& table) {
  const py::dict columns;
  std::vector<std::string> remarks(table.rows.size());
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    auto* values = new_array<double>(columns, table.columns[i].name, {std::ssize(table.rows)});
    std::ranges::transform(table.rows, values, [i](const ResultTable::Row& row) { return row.values[i]; });
  }
  std::ranges::transform(table.rows, remarks.begin(), &ResultTable::Row::remark);
  return py::make_tuple(columns, list_of(remarks));
}

/// Gives the table, the fits and the warnings. The three files may be empty.
py::tuple analyse_trace(const std::string& name, const py::dict& source, const py::dict& settings,
                        const py::tuple& files) {
  constexpr std::array kNames{"force", "allan", "twist", "steps", "report"};
  auto job = settings_of<AnalysisJob>(settings);
  job.trace = source_of(source);
  job.out = without_nul(files[0].cast<std::string>());
  job.plot = without_nul(files[1].cast<std::string>());
  job.fits = without_nul(files[2].cast<std::string>());
  Caller caller;
  AnalysisResult result;
  without_gil([&] {
    result =
        analyse(static_cast<Analysis>(std::ranges::find(kNames, name) - kNames.begin()), job, caller.user);
  });
  return py::make_tuple(as_python(result.table), as_python(result.fits), list_of(caller.warnings));
}

/// Each row has a place, its error, a force and its error.
std::span<const ForcePoint> force_points_of(const py::buffer& rows) {
  const std::span<const double> numbers = doubles_of(rows);
  return {reinterpret_cast<const ForcePoint*>(numbers.data()), numbers.size_bytes() / sizeof(ForcePoint)};
}

py::tuple magnet_law(const py::buffer& rows) {
  const std::optional<MagnetLaw> law = fit_magnet_law(force_points_of(rows));
  if (!law) throw InputError("a law needs forces, with their errors, at three positions or more");
  py::list terms;
  for (const auto& [force_pn, decay] : law->terms)
    terms.append(py::make_tuple(force_pn.value, force_pn.sigma, decay.value, decay.sigma));
  return py::make_tuple(terms, law->misfit);
}

py::tuple worm_like_chain(const py::buffer& rows, double temperature_k) {
  const std::optional<WormLikeChain> chain = fit_worm_like_chain(force_points_of(rows), temperature_k);
  if (!chain)
    throw InputError(
        "no chain fits; it needs forces of up to {} pN, with their errors, at three extensions or more",
        kMaxEntropicPn);
  return py::make_tuple(chain->contour_um.value, chain->contour_um.sigma, chain->persistence_um.value,
                        chain->persistence_um.sigma, chain->misfit);
}

struct FileTracking : TrackJob {
  std::string method_name;

  static void declare(auto& s, auto&& visit) {
    BeadSource::declare(s.source, visit);
    BackendChoice::declare(s.backend, visit);
    TraceScales::declare(s.scales, visit);
    OutputSettings::declare(s.output, visit);
    MovieOptions::declare(s.movie.options, visit);
    visit(kMethodSetting, s.method_name);
  }
};

/// Gives the warnings.
py::list track_into_file(const std::string& movie, const std::string& out, const py::dict& settings) {
  auto job = settings_of<FileTracking>(settings);
  job.movie.path = without_nul(movie);
  job.out = without_nul(out);
  if (!job.method_name.empty()) finish_method(job.method.emplace(), job.method_name);
  Caller caller;
  without_gil([&] { track_file(job, caller.user); });
  return list_of(caller.warnings);
}

}  // namespace

void define_traces(py::module_& module) {
  module.def("read_trace", read_trace)
      .def("analyse", analyse_trace)
      .def("fit_magnet_law", magnet_law)
      .def("fit_worm_like_chain", worm_like_chain)
      .def("track_file", track_into_file);
}

}  // namespace beadloop::binding
