#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace beadloop {

struct ColumnName {
  /// In lower case, with an underscore before a unit: z_um also stands for "Z (µm)" and "z [um]".
  std::string name;
  /// What its numbers are multiplied by.
  double scale = 1;
};

struct Column {
  /// The best first.
  std::vector<ColumnName> names;
  /// Whether the table may lack it, and whether a row may; NaN is then given.
  bool optional = false;
  bool gaps = false;
};

/// Calls `use` with the numbers in these columns, for each row of a table. The header is the first line that
/// names them, and sets the separator. Without a header, the table must have just these columns. Throws
/// InputError, with the line, for anything but a finite number, and for a table that could be read in two
/// ways.
void read_rows(std::string_view text, const std::vector<Column>& columns,
               const std::function<void(std::span<const double>)>& use);

}  // namespace beadloop
