// Loading what a configuration or a command line names.
#include <algorithm>

#include "console.hpp"
#include "core/regions.hpp"
#include "formats/calibration_file.hpp"
#include "formats/lists.hpp"
#include "host/config.hpp"
#include "kernels/flat_field.hpp"

namespace beadloop {

std::unique_ptr<Movie> MovieSource::open() const {
  MovieOptions aloud = options;
  aloud.warn = [](const std::string& text) { say("warning: {}", text); };
  return open_movie(path, aloud);
}

std::vector<Path> MovieSource::with_files(std::vector<Path> inputs) const {
  std::ranges::copy(files_of_movie(path, options), std::back_inserter(inputs));
  inputs.emplace_back(path);
  return inputs;
}

FilterChain FilterSource::load() const {
  return parse_filters(specs, [&](const std::string& file) {
    const auto movie = MovieSource{folder / file}.open();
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

Calibration BeadSource::load(const ImageFormat& images) const {
  const FilterChain chain = filters.load();
  if (file().empty()) return {.roi_px = filtered_roi(roi_px, chain), .filters = chain};
  Calibration result =
      calibration.empty()
          ? Calibration{.roi_px = filtered_roi(roi_px, chain), .beads = read_beads(beads), .filters = chain}
          : read_calibration(calibration);
  about_file(file(), [&] {
    if (!chain.empty()) require_same_filters(result.filters, chain);
    check_beads(result.beads, images);
    if (scale_of(result.filters) == 1) check_roi(result.roi_px, images);
  });
  return result;
}

void OutputConfig::apply_to(RunSetup& setup) const {
  setup.axial_scale = axial_scale;
  setup.set_references(references);
  if (!zero_um.empty() && zero_um.size() != setup.beads.size())
    throw InputError("there are {} values of zero_um for {} beads", zero_um.size(), setup.beads.size());
  for (std::size_t i = 0; i < zero_um.size(); ++i) setup.beads[i].zero_um = zero_um[i];
}

}  // namespace beadloop
