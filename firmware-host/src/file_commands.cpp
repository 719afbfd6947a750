// find and kernel.
#include "commands.hpp"
#include "console.hpp"
#include "formats/lists.hpp"
#include "kernels/find.hpp"

namespace beadloop {

void find_command(const FindOptions& options) {
  refuse_to_overwrite(options.out, options.filters.with_files(options.image.with_files({})));
  const FilterChain filters = options.filters.load();
  const int roi_px = filtered_roi(options.roi_px, filters);
  const auto movie = options.image.open();
  Image image(movie->format());
  movie->read(0, image.pixels());
  const FoundBeads found =
      about_file(options.image.path, [&] { return find_beads(image.view(), roi_px, filters); });
  const std::string at_edge =
      found.at_edge == 0 ? "" : fmt::format(", and left out {} at the image's edge", found.at_edge);
  if (found.beads.empty()) throw InputError("{}: found no bead{}", options.image.path, at_edge);
  AtomicFile out(options.out);
  write_beads(out, found.beads);
  out.commit();
  say("found {} bead{}{}", found.beads.size(), found.beads.size() == 1 ? "" : "s", at_edge);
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
