#include "formats/result_table.hpp"

#include <cmath>

namespace beadloop {

std::string ResultTable::text_of(const Row& row, std::size_t column) const {
  const double value = row.values[column];
  const int digits = columns[column].digits;
  if (std::isnan(value)) return "nan";
  if (digits == kExactly) return fmt::format("{}", value);
  return digits == kMicroseconds ? fmt::format("{:.6f}", value) : fmt::format("{:.{}g}", value, digits);
}

void ResultTable::write_csv(AtomicFile& file) const {
  const auto write_line = [&](const auto& field) {
    for (std::size_t i = 0; i < columns.size(); ++i)
      file.print("{}{}", field(i), i + 1 < columns.size() ? ',' : '\n');
  };
  write_line([&](std::size_t i) { return columns[i].name; });
  for (const Row& row : rows) write_line([&](std::size_t i) { return text_of(row, i); });
}

}  // namespace beadloop
