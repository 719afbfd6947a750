// find and kernel.
#include <algorithm>

#include "calibration/find.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "formats/lists.hpp"

namespace beadloop {

void find_command(const FindOptions& options) {
  refuse_to_overwrite(options.out, options.filters.with_files(options.image.with_files({})));
  const FilterChain filters = options.filters.load();
  const auto movie = options.image.open();
  Image image(movie->format());
  movie->read(0, image.pixels());
  const int roi_px = options.roi_px > 0
                         ? filtered_roi(options.roi_px, filters)
                         : about_file(options.image.path, [&] { return suggest_roi(image.view(), filters); });
  const FoundBeads found =
      about_file(options.image.path, [&] { return find_beads(image.view(), roi_px, filters); });
  const std::string at_edge =
      found.at_edge == 0 ? "" : fmt::format(", and left out {} at the image's edge", found.at_edge);
  if (found.beads.empty()) throw InputError("{}: found no bead{}", options.image.path, at_edge);
  AtomicFile out(options.out);
  write_found_beads(out, found.beads);
  out.commit();
  say("found {} bead{}{}", found.beads.size(), found.beads.size() == 1 ? "" : "s", at_edge);
  const auto doublets = std::ranges::count_if(found.beads, &FoundBead::doublet);
  const auto close = std::ranges::count_if(found.beads, &FoundBead::close);
  if (doublets + close > 0) say("marked {} as doublets, and {} as close to another bead", doublets, close);
  if (options.roi_px == 0) say("their rings suit --roi {:g}", roi_px / scale_of(filters));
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
