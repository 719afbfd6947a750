#include "formats/peer_tables.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <sstream>

#include "csv.hpp"

namespace beadloop {
namespace {

using Rows = std::vector<std::vector<double>>;

constexpr std::size_t kLeastBins = 6;
constexpr std::size_t kMostPlanes = 5000;

void check_size(std::size_t planes, std::size_t bins) {
  if (planes < 4 || planes > kMostPlanes || bins < kLeastBins) {
    throw InputError("the table has {} planes of {} radii, but needs 4 to {} planes of at least {}", planes,
                     bins, kMostPlanes, kLeastBins);
  }
}

/// The mean of a profile's outermost tenth.
double background_of(const std::vector<double>& profile) {
  const auto count = std::ssize(profile) / 10 + 1;
  return std::accumulate(profile.end() - count, profile.end(), 0.0) / static_cast<double>(count);
}

/// QTrk keeps neither level nor contrast, so the strongest ring is given a usual one.
RingTable qtrk_table(Rows rows, const TableGeometry& geometry) {
  constexpr double kStrongestContrast = 0.7;
  if (!geometry.z_step_um) throw InputError("a QTrk table does not store its z step, so give --z-step");
  if (geometry.max_radius_px <= geometry.min_radius_px)
    throw InputError("the greatest radius must be above the least");
  double strongest = 0;
  for (std::vector<double>& row : rows) {
    const double background = background_of(row);
    if (!std::ranges::all_of(row, [](double value) { return std::isfinite(value); })) {
      throw InputError("plane {} of a table holds a value that is not a number", &row - rows.data());
    }
    for (double& value : row) strongest = std::max(strongest, std::abs(value -= background));
  }
  if (strongest == 0) throw InputError("a table is blank");
  RingTable table{geometry.min_radius_px,
                  (geometry.max_radius_px - geometry.min_radius_px) / static_cast<double>(rows[0].size())};
  for (std::vector<double>& row : rows) {
    for (double& value : row) value *= kStrongestContrast / strongest;
    table.z_um.push_back(static_cast<double>(table.z_um.size()) * *geometry.z_step_um);
  }
  table.contrast = std::move(rows);
  return table;
}

Rows numbers_in(std::string_view text) {
  Rows rows;
  int number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    std::vector<double> row;
    std::istringstream fields{std::string(line.substr(0, line.find('#')))};
    for (std::string field; fields >> field;) {
      char* end = nullptr;
      row.push_back(std::strtod(field.c_str(), &end));
      if (*end != '\0' || std::isinf(row.back()))
        throw InputError("line {}: '{}' is not a number, so this is no MagTrack table", number, field);
    }
    if (row.empty()) continue;
    if (!rows.empty() && row.size() != rows[0].size()) {
      throw InputError("line {} has {} numbers, but the first has {}", number, row.size(), rows[0].size());
    }
    rows.push_back(row);
  }
  if (rows.empty()) throw InputError("the file is empty");
  return rows;
}

/// A radius that no pixel fell on is NaN. It gets the mean of the nearest known ones. False if there are
/// none.
bool fill_gaps(std::vector<double>& profile) {
  const std::vector<double> known = profile;
  const auto is_number = [](double value) { return !std::isnan(value); };
  if (std::ranges::none_of(known, is_number)) return false;
  for (std::ptrdiff_t i = 0; i < std::ssize(known); ++i) {
    const auto after = std::find_if(known.begin() + i, known.end(), is_number);
    const auto before = std::find_if(known.rend() - i - 1, known.rend(), is_number);
    profile[i] =
        std::midpoint(after == known.end() ? *before : *after, before == known.rend() ? *after : *before);
  }
  return true;
}

}  // namespace

std::vector<RingTable> read_qtrk_tables(const Path& path, const TableGeometry& geometry) {
  const std::string bytes = read_bytes(path);
  std::array<std::uint32_t, 3> counts{};
  if (bytes.size() < sizeof counts) throw InputError("the file is cut short");
  std::memcpy(counts.data(), bytes.data(), sizeof counts);
  const auto [beads, planes, bins] = counts;
  const double expected = sizeof counts + 4.0 * beads * planes * bins;
  if (beads == 0 || expected != static_cast<double>(bytes.size())) {
    throw InputError(
        "announces {} beads of {} planes and {} radii, which take {:.0f} bytes, but has {}; it is cut short "
        "or "
        "not a QTrk table",
        beads, planes, bins, expected, bytes.size());
  }
  check_size(planes, bins);
  std::vector<RingTable> tables;
  std::vector<float> values(bins);
  const char* next = bytes.data() + sizeof counts;
  while (tables.size() < beads) {
    Rows rows;
    for (; rows.size() < planes; next += values.size() * sizeof(float)) {
      std::memcpy(values.data(), next, values.size() * sizeof(float));
      rows.emplace_back(values.begin(), values.end());
    }
    tables.push_back(qtrk_table(rows, geometry));
  }
  return tables;
}

RingTable qtrk_table_from(const ImageView& picture, const TableGeometry& geometry) {
  check_size(picture.format.height, picture.format.width);
  const std::vector<float> pixels = to_floats(picture);
  Rows rows;
  for (auto row = pixels.begin(); row != pixels.end(); row += picture.format.width)
    rows.emplace_back(row, row + picture.format.width);
  return qtrk_table(rows, geometry);
}

RingTable read_magtrack_table(const Path& path) {
  const Rows rows = numbers_in(read_text(path));
  RingTable table;
  for (std::size_t plane = 0; plane < rows[0].size(); ++plane) {
    std::vector<double> profile;
    for (std::size_t row = 1; row < rows.size(); ++row) profile.push_back(rows[row][plane]);
    if (std::isnan(rows[0][plane]) || !fill_gaps(profile)) continue;
    const double background = background_of(profile);
    if (background <= 0)
      throw InputError("the profile at z = {:g} nm has no light around the bead", rows[0][plane]);
    for (double& value : profile) value = value / background - 1;
    table.z_um.push_back(rows[0][plane] / 1000);
    table.contrast.push_back(profile);
  }
  check_size(table.z_um.size(), rows.size() - 1);
  return table;
}

}  // namespace beadloop
