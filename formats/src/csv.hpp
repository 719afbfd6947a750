#pragma once

#include <string>
#include <vector>

namespace beadloop {

struct ColumnName {
  /// In lower case, with an underscore before a unit: z_um also stands for "Z (µm)" and "z [um]".
  std::string name;
  /// What its numbers are multiplied by.
  double scale = 1;
};

/// The names that a column may have, the best first.
using Column = std::vector<ColumnName>;

/// The numbers in these columns of a table, as [row][column]. The header is the first line that names them
/// all, and sets the separator. Without a header, the table must have just these columns. Throws InputError,
/// with the line, for anything but a finite number, and for a table that could be read in two ways.
std::vector<std::vector<double>> read_columns(std::string text, const std::vector<Column>& columns);

}  // namespace beadloop
