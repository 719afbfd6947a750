#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/files.hpp"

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

/// The numbers of a text that is just one row of three or more, as LabVIEW writes an array. Otherwise it is
/// empty.
std::vector<double> read_one_row(std::string_view text);

/// Rows of numbers: the columns that were asked for, and then all others.
class RowSource {
 public:
  RowSource() = default;
  virtual ~RowSource() = default;
  RowSource(const RowSource&) = delete;
  RowSource& operator=(const RowSource&) = delete;

  /// Some more rows, one after the other. It is empty at the end.
  virtual std::span<const double> next_rows() = 0;
  virtual void rewind() = 0;
  [[nodiscard]] virtual double share_read() const = 0;

  /// Whether it has each of those that were asked for.
  std::vector<bool> has;
  std::vector<std::string> others;
};

/// The same for a table of any length, which is read on all cores. In the other columns, text is NaN.
std::unique_ptr<RowSource> open_table(const Path& path, std::vector<Column> columns);

/// They may end with LF, CR or both.
std::vector<std::string_view> lines_of(std::string_view text);

/// A column's name as ColumnName has it.
std::string plain_name(std::string_view name);

}  // namespace beadloop
