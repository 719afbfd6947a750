#include "csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/tokenizer.hpp>
#include <charconv>
#include <cmath>
#include <optional>

#include "core/error.hpp"

namespace beadloop {
namespace {

using Fields = std::vector<std::string>;
using Rows = std::vector<std::vector<double>>;

/// The trimmed fields, without the empty ones that spreadsheets leave at the end. Spaces may come in runs.
Fields split(const std::string& line, char separator) {
  const boost::escaped_list_separator<char> rule("", separator == ' ' ? " \t" : std::string(1, separator),
                                                 "\"");
  Fields fields;
  for (const std::string& field : boost::tokenizer(line, rule)) fields.push_back(boost::trim_copy(field));
  if (separator == ' ') std::erase(fields, "");
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

// Without the space it may be a spreadsheet's #N/A, and skipping that would renumber the beads.
bool is_blank_or_comment(const Fields& fields) {
  return fields.empty() || fields[0] == "#" || fields[0].starts_with("# ");
}

std::string plain_name(std::string name) {
  for (const char* micro : {"\u00B5", "\u03BC", "\xB5"}) boost::replace_all(name, micro, "u");
  Fields words;
  boost::split(words, boost::to_lower_copy(name), boost::is_any_of(" _()[]/"));
  std::erase(words, "");
  return fmt::to_string(fmt::join(words, "_"));
}

std::optional<double> as_number(std::string field) {
  // A comma that has not separated two fields is the decimal mark.
  std::ranges::replace(field, ',', '.');
  const char* start = field.data() + (field.starts_with('+') ? 1 : 0);
  const char* end = field.data() + field.size();
  double value = 0;
  const auto [stop, error] = std::from_chars(start, end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

struct Layout {
  char separator;
  std::size_t width;
  /// Counting from 0.
  std::size_t first_line;
  std::vector<std::pair<std::size_t, ColumnName>> columns;
};

class Table {
 public:
  Table(std::string text, const std::vector<Column>& columns) : columns_(columns) {
    boost::erase_first(text, "\xEF\xBB\xBF");
    boost::replace_all(text, "\r\n", "\n");
    boost::split(lines_, text, boost::is_any_of("\r\n"));
    for (const Column& column : columns) names_ += column[0].name + ',';
    names_.pop_back();
  }

  [[nodiscard]] Rows read() const {
    // A title may have the names among its words, so spaces are the last resort.
    for (const std::string_view separators : {",;\t|", " "}) {
      for (std::size_t line = 0; line < lines_.size(); ++line) {
        for (const char separator : separators) {
          if (const std::optional<Layout> layout = as_header(line, separator)) return rows_of(*layout);
        }
      }
    }
    return rows_of(without_header());
  }

 private:
  [[nodiscard]] std::optional<Layout> as_header(std::size_t line, char separator) const {
    // NumPy writes its header as a comment.
    Fields names = split(boost::trim_left_copy_if(lines_[line], boost::is_any_of("# ")), separator);
    std::ranges::transform(names, names.begin(), plain_name);
    Layout layout{separator, names.size(), line + 1, {}};
    for (const Column& column : columns_) {
      const auto named = std::ranges::find_if(
          column, [&](const ColumnName& c) { return std::ranges::count(names, c.name) > 0; });
      if (named == column.end()) return std::nullopt;
      if (std::ranges::count(names, named->name) > 1)
        throw InputError("the header has the column '{}' twice", named->name);
      layout.columns.emplace_back(std::ranges::find(names, named->name) - names.begin(), *named);
    }
    if (names.size() == 1 && lines_[line].find(',') == std::string::npos) layout.separator = ';';
    return layout;
  }

  [[nodiscard]] Layout without_header() const {
    for (std::size_t line = 0; line < lines_.size(); ++line) {
      std::size_t most_numbers = 0;
      for (const char separator : {'\t', ';', '|', ',', ' '}) {
        const Fields fields = split(lines_[line], separator);
        if (!std::ranges::all_of(fields,
                                 [](const std::string& field) { return as_number(field).has_value(); }))
          continue;
        most_numbers = std::max(most_numbers, fields.size());
        if (fields.size() != columns_.size()) continue;
        Layout layout{separator, fields.size(), line, {}};
        for (const Column& column : columns_) layout.columns.emplace_back(layout.columns.size(), column[0]);
        refuse_if_ambiguous(layout);
        return layout;
      }
      if (most_numbers > 0) {
        throw InputError(
            "no header line names {}, and line {} has {} number{}; add a header, and use decimal points",
            names_, line + 1, most_numbers, most_numbers == 1 ? "" : "s");
      }
    }
    throw InputError("no header line names {}, and no line is a row of numbers", names_);
  }

  void refuse_if_ambiguous(const Layout& layout) const {
    for (std::size_t line = layout.first_line; line-- > 0;) {
      const Fields fields = split(lines_[line], layout.separator);
      if (fields.empty()) continue;
      if (fields.size() < layout.width) break;
      throw InputError(
          "no header line names {0}; line {1}, '{2}', may be a title or may name other columns or units, "
          "so put {0} above the numbers",
          names_, line + 1, lines_[line]);
    }
    if (layout.width > 1) return;
    std::vector<long> before_commas;
    for (std::size_t line = layout.first_line; line < lines_.size(); ++line) {
      const Fields fields = split(lines_[line], ',');
      if (fields.size() == 1) return;
      if (!fields.empty()) before_commas.push_back(std::strtol(fields[0].c_str(), nullptr, 10));
    }
    if (std::ranges::adjacent_find(before_commas, [](long a, long b) { return a + 1 != b; }) ==
        before_commas.end())
      throw InputError(
          "its commas may be decimal marks or may follow a frame number; add a header line that names {}",
          names_);
  }

  [[nodiscard]] Rows rows_of(const Layout& layout) const {
    Rows rows;
    for (std::size_t line = layout.first_line; line < lines_.size(); ++line) {
      const Fields fields = split(lines_[line], layout.separator);
      if (is_blank_or_comment(fields) || (layout.width == 1 && split(lines_[line], ',').empty())) continue;
      if (fields.size() > layout.width || (layout.separator == ' ' && fields.size() < layout.width)) {
        throw InputError(
            "line {} has {} fields but the header has {}; if '{}' has decimal commas, use points", line + 1,
            fields.size(), layout.width, lines_[line]);
      }
      std::vector<double>& row = rows.emplace_back();
      for (const auto& [index, column] : layout.columns) {
        const std::string field =
            index < fields.size() ? boost::trim_right_copy_if(fields[index], boost::is_any_of(",")) : "";
        const std::optional<double> value = as_number(field);
        if (!value)
          throw InputError("line {}: {} is '{}', which is not a number", line + 1, column.name, field);
        row.push_back(*value * column.scale);
      }
    }
    if (rows.empty()) throw InputError("there are no rows below the header");
    return rows;
  }

  std::vector<Column> columns_;
  std::string names_;
  std::vector<std::string> lines_;
};

}  // namespace

Rows read_columns(std::string text, const std::vector<Column>& columns) {
  return Table(std::move(text), columns).read();
}

}  // namespace beadloop
