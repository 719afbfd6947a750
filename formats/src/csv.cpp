#include "csv.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/tokenizer.hpp>
#include <charconv>
#include <cmath>
#include <numeric>
#include <optional>

#include "core/error.hpp"

namespace beadloop {
namespace {

using Fields = std::vector<std::string>;

/// The trimmed fields, without the empty ones that spreadsheets leave at the end.
Fields split(const std::string& line, char separator) {
  const boost::escaped_list_separator<char> rule("", std::string(1, separator), "\"");
  Fields fields;
  for (const std::string& field : boost::tokenizer(line, rule)) fields.push_back(boost::trim_copy(field));
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

struct Header {
  char separator;
  std::size_t width;
  std::vector<std::size_t> columns;
};

std::optional<Header> as_header(const std::string& line, const std::vector<std::string>& names) {
  // NumPy writes its header as a comment.
  const std::string bare = boost::trim_left_copy_if(line, boost::is_any_of("# "));
  for (const char separator : {',', ';', '\t'}) {
    const Fields fields = split(bare, separator);
    Header header{separator, fields.size(), {}};
    for (const std::string& name : names) {
      const auto matches = [&](const std::string& field) { return boost::iequals(field, name); };
      if (std::ranges::count_if(fields, matches) > 1)
        throw InputError("the header has the column '{}' twice", name);
      const auto found = std::ranges::find_if(fields, matches);
      if (found != fields.end()) header.columns.push_back(found - fields.begin());
    }
    if (header.columns.size() == names.size()) return header;
  }
  return std::nullopt;
}

std::optional<double> as_number(std::string field, char separator) {
  // Where commas do not separate, they are the decimal mark.
  if (separator != ',') std::ranges::replace(field, ',', '.');
  const char* start = field.data() + (field.starts_with('+') ? 1 : 0);
  const char* end = field.data() + field.size();
  double value = 0;
  const auto [stop, error] = std::from_chars(start, end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::optional<Header> as_bare_row(const std::string& line, std::size_t width) {
  const Fields fields = split(line, '\t');
  const auto is_number = [](const std::string& field) { return as_number(field, '\t').has_value(); };
  if (fields.size() != width || !std::ranges::all_of(fields, is_number)) return std::nullopt;
  Header header{'\t', width, std::vector<std::size_t>(width)};
  std::iota(header.columns.begin(), header.columns.end(), 0);
  return header;
}

}  // namespace

std::vector<std::vector<double>> read_columns(std::string text, const std::vector<std::string>& names,
                                              bool or_bare_tabs) {
  boost::erase_first(text, "\xEF\xBB\xBF");
  boost::replace_all(text, "\r\n", "\n");
  std::vector<std::string> lines;
  boost::split(lines, text, boost::is_any_of("\r\n"));

  std::optional<Header> header = or_bare_tabs ? as_bare_row(lines[0], names.size()) : std::nullopt;
  std::vector<std::vector<double>> rows;
  for (std::size_t number = 1; number <= lines.size(); ++number) {
    const std::string& line = lines[number - 1];
    if (!header) {
      header = as_header(line, names);
      continue;
    }
    const Fields fields = split(line, header->separator);
    // Without the space it may be a spreadsheet's #N/A, and skipping that would renumber the beads.
    if (fields.empty() || fields[0] == "#" || fields[0].starts_with("# ")) continue;
    if (fields.size() > header->width) {
      throw InputError("line {} has {} fields but the header has {}; if '{}' has decimal commas, use points",
                       number, fields.size(), header->width, line);
    }
    std::vector<double>& row = rows.emplace_back();
    for (const std::size_t column : header->columns) {
      const std::string field = column < fields.size() ? fields[column] : "";
      const std::optional<double> value = as_number(field, header->separator);
      if (!value)
        throw InputError("line {}: {} is '{}', which is not a number", number, names[row.size()], field);
      row.push_back(*value);
    }
  }
  if (!header)
    throw InputError("no header line names the column{} {}", names.size() > 1 ? "s" : "",
                     fmt::join(names, ","));
  if (rows.empty()) throw InputError("there are no rows below the header");
  return rows;
}

}  // namespace beadloop
