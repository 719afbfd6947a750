#include "formats/lists.hpp"

#include "csv.hpp"

namespace beadloop {

std::vector<Point> read_beads(const Path& path) {
  std::vector<Point> beads;
  about_file(path, [&] {
    for (const auto& row : read_columns(read_text(path), {"x", "y"}, true)) beads.push_back({row[0], row[1]});
  });
  return beads;
}

void write_beads(AtomicFile& file, std::span<const Point> beads) {
  file.write("x,y\n");
  for (const Point& bead : beads) file.print("{:.2f},{:.2f}\n", bead.x_px, bead.y_px);
}

std::vector<double> read_heights(const Path& path) {
  std::vector<double> z_um;
  about_file(path, [&] {
    for (const auto& row : read_columns(read_text(path), {"z_um"})) z_um.push_back(row[0]);
  });
  return z_um;
}

void write_heights(AtomicFile& file, std::span<const double> z_um) {
  file.write("z_um\n");
  for (const double z : z_um) file.print("{:.9g}\n", z);
}

}  // namespace beadloop
