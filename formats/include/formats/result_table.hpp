#pragma once

#include <string>
#include <vector>

#include "formats/atomic_file.hpp"

namespace beadloop {

/// What an analysis finds: numbers under names.
struct ResultTable {
  /// How a column is printed, if not to some significant digits.
  static constexpr int kExactly = 0;
  static constexpr int kMicroseconds = -1;

  struct Column {
    std::string name;
    int digits = kExactly;
  };
  struct Row {
    std::vector<double> values;
    /// A CSV file has only numbers, so this is left out of it.
    std::string remark;
  };

  std::vector<Column> columns;
  std::vector<Row> rows;

  [[nodiscard]] std::string text_of(const Row& row, std::size_t column) const;
  void write_csv(AtomicFile& file) const;
};

}  // namespace beadloop
