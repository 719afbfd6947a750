#include "engine/finding.hpp"

#include <algorithm>

#include "engine/output.hpp"
#include "formats/lists.hpp"

namespace beadloop {

FoundBeads find_in(const ImageView& image, int roi_px, const FilterChain& filters) {
  check_roi(roi_px, image.format);
  return find_beads(image, filtered_roi(roi_px, filters), filters);
}

void find_in_file(const FindJob& job, const FrontEnd& user) {
  Output out(job.out, FileKind::bead_list, job.filters.with_files(job.image.with_files({})));
  const FilterChain filters = job.filters.load(user);
  const auto movie = job.image.open(user);
  Image image(movie->format());
  movie->read(0, image.pixels());
  const int roi_px = job.roi_px > 0
                         ? filtered_roi(job.roi_px, filters)
                         : about_file(job.image.path, [&] { return suggest_roi(image.view(), filters); });
  const FoundBeads found =
      about_file(job.image.path, [&] { return find_beads(image.view(), roi_px, filters); });
  const std::string at_edge =
      found.at_edge == 0 ? "" : fmt::format(", and left out {} at the image's edge", found.at_edge);
  if (found.beads.empty()) throw InputError("{}: found no bead{}", job.image.path, at_edge);
  write_found_beads(out, found.beads);
  out.commit();
  user.tell(
      fmt::format("found {} bead{}{}", found.beads.size(), found.beads.size() == 1 ? "" : "s", at_edge));
  const auto doublets = std::ranges::count_if(found.beads, &FoundBead::doublet);
  const auto close = std::ranges::count_if(found.beads, &FoundBead::close);
  if (doublets + close > 0)
    user.tell(fmt::format("marked {} as doublets, and {} as close to another bead", doublets, close));
  if (job.roi_px == 0) user.tell(fmt::format("their rings suit --roi {:g}", roi_px / scale_of(filters)));
}

}  // namespace beadloop
