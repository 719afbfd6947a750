#include "csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "core/error.hpp"

namespace beadloop {
namespace {

using Fields = std::vector<std::string>;
using RowFn = std::function<void(std::span<const double>)>;

constexpr std::size_t kMostQuoted = 200;
constexpr std::size_t kAbsent = -1;
constexpr std::size_t kMostFields = 100'000;

/// The trimmed fields, without the empty ones that spreadsheets leave at the end. Spaces may come in runs.
Fields split(std::string_view line, char separator) {
  Fields fields(1);
  fields.reserve(32);
  bool quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (!quoted && (letter == separator || (separator == ' ' && letter == '\t'))) {
      if (fields.size() == kMostFields) throw InputError("a line has over {} fields", kMostFields);
      fields.emplace_back();
    } else if (!fields.back().empty() || (letter != ' ' && letter != '\t')) {
      fields.back() += letter;
    }
  }
  for (std::string& field : fields) field.resize(field.find_last_not_of(" \t") + 1);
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
  boost::split(words, boost::to_lower_copy(name), [](char letter) {
    return std::string_view(" _()[]/").find(letter) != std::string_view::npos;
  });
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
  Table(std::string_view text, const std::vector<Column>& columns) : columns_(columns) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    while (!text.empty()) {
      const std::size_t end =
          std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
      lines_.push_back(text.substr(0, end));
      text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
    }
    for (const Column& column : columns) names_ += column.optional ? "" : column.names[0].name + ',';
    names_.pop_back();
  }

  void read(const RowFn& use) const {
    constexpr std::size_t kMostTitleLines = 1000;
    // A title may have the names among its words, so spaces are the last resort.
    for (const std::string_view separators : {",;\t|", " "}) {
      for (std::size_t line = 0; line < std::min(lines_.size(), kMostTitleLines); ++line) {
        for (const char separator : separators) {
          if (const std::optional<Layout> layout = as_header(line, separator))
            return read_below(*layout, use);
        }
      }
    }
    if (std::ranges::any_of(columns_, &Column::optional)) throw InputError("no header line names {}", names_);
    read_below(without_header(), use);
  }

 private:
  [[nodiscard]] std::optional<Layout> as_header(std::size_t line, char separator) const {
    // NumPy writes its header as a comment.
    Fields names = split(boost::trim_left_copy_if(std::string(lines_[line]),
                                                  [](char letter) { return letter == '#' || letter == ' '; }),
                         separator);
    std::ranges::transform(names, names.begin(), plain_name);
    Layout layout{separator, names.size(), line + 1, {}};
    for (const Column& column : columns_) {
      const auto named = std::ranges::find_if(
          column.names, [&](const ColumnName& c) { return std::ranges::count(names, c.name) > 0; });
      if (named == column.names.end() && !column.optional) return std::nullopt;
      if (named == column.names.end()) {
        layout.columns.emplace_back(kAbsent, column.names[0]);
        continue;
      }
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
        for (const Column& column : columns_)
          layout.columns.emplace_back(layout.columns.size(), column.names[0]);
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
          names_, line + 1, lines_[line].substr(0, kMostQuoted));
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

  [[nodiscard]] double value_in(const Fields& fields, const Layout& layout, std::size_t column,
                                std::size_t line) const {
    const auto& [index, named] = layout.columns[column];
    std::string field = index < fields.size() ? fields[index] : "";
    field.resize(field.find_last_not_of(',') + 1);
    if (const std::optional<double> value = as_number(field)) return *value * named.scale;
    const bool gap = field.empty() || boost::iends_with(field, "nan") || field == "NA" || field == "#N/A";
    if (index == kAbsent || (gap && columns_[column].gaps)) return std::numeric_limits<double>::quiet_NaN();
    throw InputError("line {}: {} is '{}', which is not a number", line + 1, named.name,
                     field.substr(0, kMostQuoted));
  }

  void read_below(const Layout& layout, const RowFn& use) const {
    std::vector<double> row;
    for (std::size_t line = layout.first_line; line < lines_.size(); ++line) {
      const Fields fields = split(lines_[line], layout.separator);
      if (is_blank_or_comment(fields) || (layout.width == 1 && split(lines_[line], ',').empty())) continue;
      if (fields.size() > layout.width || (layout.separator == ' ' && fields.size() < layout.width)) {
        throw InputError(
            "line {} has {} fields but the header has {}; if '{}' has decimal commas, use points", line + 1,
            fields.size(), layout.width, lines_[line].substr(0, kMostQuoted));
      }
      row.resize(columns_.size());
      for (std::size_t column = 0; column < row.size(); ++column)
        row[column] = value_in(fields, layout, column, line);
      use(row);
    }
    if (row.empty()) throw InputError("there are no rows below the header");
  }

  std::vector<Column> columns_;
  std::string names_;
  std::vector<std::string_view> lines_;
};

}  // namespace

void read_rows(std::string_view text, const std::vector<Column>& columns, const RowFn& use) {
  Table(text, columns).read(use);
}

}  // namespace beadloop
