#include "formats/lists.hpp"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <set>

#include "csv.hpp"

namespace beadloop {

std::vector<Point> read_beads(const Path& path) {
  std::vector<Point> beads;
  about_file(path, [&] {
    // ImageJ calls a centre of mass XM and YM, and TrackMate a centre POSITION_X and POSITION_Y.
    const auto column = [](const std::string& axis) {
      return Column{{{axis},
                     {axis + "_px"},
                     {axis + "_pixel"},
                     {axis + "_pixels"},
                     {axis + "m"},
                     {"position_" + axis + "_px"}}};
    };
    const std::string text = read_text(path);
    // A tracker's table has a row for each frame of a particle, and the first serves.
    std::vector<Column> columns{column("x"), column("y")};
    if (boost::icontains(text, "particle") || boost::icontains(text, "track_id"))
      columns.push_back({{{"particle"}, {"track_id"}}, true, true});
    std::set<double> particles;
    read_rows(text, columns, [&](auto row) {
      if (row.size() == 2 || std::isnan(row[2]) || particles.insert(row[2]).second)
        beads.push_back({row[0], row[1]});
    });
  });
  return beads;
}

void write_beads(AtomicFile& file, std::span<const Point> beads) {
  file.write("x,y\n");
  for (const Point& bead : beads) file.print("{:.2f},{:.2f}\n", bead.x_px, bead.y_px);
}

void write_found_beads(AtomicFile& file, std::span<const FoundBead> beads) {
  file.write("x,y,score,doublet,close\n");
  for (const FoundBead& bead : beads)
    file.print("{:.2f},{:.2f},{:.2f},{:d},{:d}\n", bead.x_px, bead.y_px, bead.score, bead.doublet,
               bead.close);
}

std::vector<double> read_heights(const Path& path) {
  std::vector<double> z_um;
  about_file(path, [&] {
    const Column z{{{"z_um"}, {"z_micron"}, {"z_microns"}, {"z_nm", 1e-3}, {"z_mm", 1e3}}};
    const std::string text = read_text(path);
    z_um = read_one_row(text);
    if (z_um.empty()) read_rows(text, {z}, [&](auto row) { z_um.push_back(row[0]); });
  });
  return z_um;
}

void write_heights(AtomicFile& file, std::span<const double> z_um) {
  file.write("z_um\n");
  for (const double z : z_um) file.print("{:.9g}\n", z);
}

std::vector<std::array<double, 5>> read_magnet_laws(const Path& path) {
  std::vector<std::array<double, 5>> laws;
  about_file(path, [&] {
    read_rows(read_text(path),
              {{{{"bead"}}},
               {{{"force_0_pn"}}, false, true},
               {{{"decay"}}, false, true},
               {{{"second_force_0_pn"}}, true, true},
               {{{"second_decay"}}, true, true}},
              [&](auto row) {
                if (row[0] < 0 || row[0] > UINT32_MAX) throw InputError("bead {} is out of range", row[0]);
                std::ranges::copy(row, laws.emplace_back().begin());
              });
  });
  return laws;
}

}  // namespace beadloop
