#include "engine/sources.hpp"

#include <algorithm>

#include "formats/calibration_file.hpp"
#include "formats/hdf5_movie.hpp"
#include "formats/lists.hpp"
#include "kernels/flat_field.hpp"

namespace beadloop {

std::unique_ptr<StoredMovie> MovieSource::open(const FrontEnd& user) const {
  MovieOptions aloud = options;
  aloud.warn = user.warn;
  std::unique_ptr<StoredMovie> movie =
      options.raw.empty() && is_hdf5(path)
          ? open_movie_with([&] { return open_hdf5_movie(path, options.dataset); }, path, aloud)
          : open_movie(path, aloud);
  const auto chosen = [](const char* name, std::optional<int> which) {
    return which ? fmt::format(", {} {}", name, *which) : "";
  };
  user.tell(fmt::format("{}: {} frame{} of {} from {}{}{}", path, movie->frames(),
                        movie->frames() == 1 ? "" : "s", movie->format().describe(), movie->kind(),
                        chosen("position", options.position), chosen("channel", options.channel)));
  return movie;
}

std::vector<Path> MovieSource::with_files(std::vector<Path> inputs) const {
  std::ranges::copy(files_of_movie(path, options), std::back_inserter(inputs));
  inputs.emplace_back(path);
  return inputs;
}

FilterChain FilterSource::load(const FrontEnd& user) const {
  return parse_filters(specs, [&](const std::string& file) {
    const auto movie = MovieSource{folder / file}.open({.warn = user.warn});
    return mean_frame(*movie, folder / file);
  });
}

std::vector<Path> FilterSource::with_files(std::vector<Path> inputs) const {
  parse_filters(specs, [&](const std::string& file) {
    inputs.push_back(folder / file);
    return PixelMap{};
  });
  return inputs;
}

Calibration bead_list(std::vector<Point> beads, int roi_px, const FilterChain& filters) {
  return {.roi_px = filtered_roi(roi_px, filters), .beads = std::move(beads), .filters = filters};
}

void check_fit(const Calibration& calibration, const ImageFormat& images) {
  check_beads(calibration.beads, images);
  // After resampling, the kernels check it against the image that they see.
  if (scale_of(calibration.filters) == 1) check_roi(calibration.roi_px, images);
}

Calibration BeadSource::load(const ImageFormat& images, const FrontEnd& user) const {
  const FilterChain chain = filters.load(user);
  if (file().empty()) return bead_list({}, roi_px, chain);
  Calibration result =
      calibration.empty() ? bead_list(read_beads(beads), roi_px, chain) : read_calibration(calibration);
  about_file(file(), [&] {
    if (!chain.empty()) require_same_filters(result.filters, chain);
    check_fit(result, images);
  });
  return result;
}

BackendOptions BackendChoice::options() const {
  check_numbers(*this);
  return {
      .kind = parse_backend(backend), .threads = threads, .device = device, .kernel_binary = kernel_binary};
}

void finish_method(Method& method, const std::string& name) {
  method.choose(name);
  if (method.kind == MethodKind::formula) check_formula(method);
}

void OutputSettings::apply_to(RunSetup& setup) const {
  setup.axial_scale = axial_scale;
  setup.set_references(references);
  if (!zero_um.empty() && zero_um.size() != setup.beads.size())
    throw InputError("there are {} values of zero_um for {} beads", zero_um.size(), setup.beads.size());
  for (std::size_t i = 0; i < zero_um.size(); ++i) setup.beads[i].zero_um = zero_um[i];
}

}  // namespace beadloop
