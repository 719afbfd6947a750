#include "engine/table_files.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include "drivers/image_files.hpp"

namespace beadloop {

std::vector<RingTable> read_tables(const Path& path, const TableGeometry& geometry) {
  const std::string extension = boost::to_lower_copy(path.extension().string());
  if (extension == ".radialzlut") return about_file(path, [&] { return read_qtrk_tables(path, geometry); });
  if (extension != ".jpg" && extension != ".jpeg")
    return {about_file(path, [&] { return read_magtrack_table(path); })};
  const auto file = open_movie(path);
  Image picture(file->format());
  file->read(0, picture.pixels());
  return {about_file(path, [&] { return qtrk_table_from(picture.view(), geometry); })};
}

void use_measured_table(const Path& path, sim::Settings& settings) {
  const TableGeometry geometry{.z_step_um = 1, .max_radius_px = 0.5 * settings.roi};
  settings.measured = read_tables(path, geometry);
}

}  // namespace beadloop
