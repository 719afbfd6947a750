#include "csv.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>

#include "core/parallel.hpp"

namespace beadloop {
namespace {

using Fields = std::vector<std::string_view>;
using Lines = std::vector<std::string_view>;

constexpr std::size_t kMostQuoted = 200;
constexpr std::size_t kAbsent = -1;
constexpr std::size_t kMostFields = 100'000;

std::string_view trimmed(std::string_view text, std::string_view letters) {
  while (!text.empty() && letters.find(text.back()) != std::string_view::npos) text.remove_suffix(1);
  while (!text.empty() && letters.find(text.front()) != std::string_view::npos) text.remove_prefix(1);
  return text;
}

/// The trimmed fields, without the empty ones that spreadsheets leave at the end. Spaces may come in runs.
Fields split(std::string_view line, char separator) {
  Fields fields;
  fields.reserve(32);
  bool quoted = false;
  for (std::size_t start = 0, i = 0; i <= line.size(); ++i) {
    if (i < line.size()) {
      quoted = quoted != (line[i] == '"');
      if (quoted || (line[i] != separator && (separator != ' ' || line[i] != '\t'))) continue;
    }
    if (fields.size() == kMostFields) throw InputError("a line has over {} fields", kMostFields);
    fields.push_back(trimmed(line.substr(start, i - start), " \t\""));
    start = i + 1;
  }
  if (separator == ' ') std::erase(fields, "");
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

// Without the space it may be a spreadsheet's #N/A, and skipping that would renumber the beads.
bool is_blank_or_comment(const Fields& fields) {
  return fields.empty() || fields[0] == "#" || fields[0].starts_with("# ");
}

std::optional<double> as_number(std::string_view field) {
  if (field.starts_with('+')) field.remove_prefix(1);
  double value = 0;
  const auto [stop, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error == std::errc() && stop == field.data() + field.size())
    return std::isfinite(value) ? std::optional(value) : std::nullopt;
  // A comma that has not separated two fields is the decimal mark.
  if (field.find(',') == std::string_view::npos) return std::nullopt;
  return as_number(boost::replace_all_copy(std::string(field), ",", "."));
}

bool is_number(std::string_view field) {
  return as_number(field).has_value();
}

/// As it ends a column's name, or nothing if the field is no unit.
std::string as_unit(std::string_view field) {
  const std::string word = plain_name(field);
  for (const auto& [unit, words] : {std::pair("px", " px pixel pixels "),
                                    {"um", " um micron microns micrometer micrometre "},
                                    {"nm", " nm "},
                                    {"mm", " mm "},
                                    {"s", " s sec seconds "},
                                    {"ms", " ms "},
                                    {"rad", " rad "}}) {
    if (std::string_view(words).find(" " + word + " ") != std::string_view::npos) return unit;
  }
  return "";
}

struct Layout {
  char separator;
  std::size_t width;
  /// Counting from 0.
  std::size_t first_line;
  std::vector<std::pair<std::size_t, ColumnName>> columns;
  /// The columns that were not asked for.
  std::vector<std::pair<std::size_t, std::string>> others;
};

/// Finds how a table is laid out from its first lines, and then reads any line.
class Table {
 public:
  /// The lines are needed only while it is made.
  Table(const Lines& lines, std::vector<Column> columns) : columns_(std::move(columns)), lines_(&lines) {
    for (const Column& column : columns_) names_ += column.optional ? "" : column.names[0].name + ',';
    if (names_.empty())
      names_ = fmt::format("{} or {},", columns_[0].names[0].name, columns_[1].names[0].name);
    names_.pop_back();
    layout = find_layout();
  }

  /// Adds the numbers of a line, unless it is blank or a comment. `number` counts from 0.
  void read(std::string_view line, std::size_t number, bool with_others, std::vector<double>& into) const {
    const Fields fields = split(line, layout.separator);
    if (is_blank_or_comment(fields) || (layout.width == 1 && split(line, ',').empty())) return;
    if (fields.size() > layout.width || (layout.separator == ' ' && fields.size() < layout.width)) {
      throw InputError("line {} has {} fields but the header has {}; if '{}' has decimal commas, use points",
                       number + 1, fields.size(), layout.width, line.substr(0, kMostQuoted));
    }
    for (std::size_t column = 0; column < columns_.size(); ++column)
      into.push_back(value_in(fields, column, number));
    if (!with_others) return;
    for (const auto& [index, name] : layout.others)
      into.push_back(index < fields.size() ? as_number(fields[index]).value_or(NAN) : NAN);
  }

  Layout layout;

 private:
  [[nodiscard]] Layout find_layout() const {
    constexpr std::size_t kMostTitleLines = 1000;
    // A title may have the names among its words, so spaces are the last resort.
    for (const std::string_view separators : {",;\t|", " "}) {
      for (std::size_t line = 0; line < std::min(lines_->size(), kMostTitleLines); ++line) {
        for (const char separator : separators) {
          if (const std::optional<Layout> found = as_header(line, separator)) return *found;
        }
      }
    }
    if (std::ranges::any_of(columns_, &Column::optional)) throw InputError("no header line names {}", names_);
    return without_header();
  }

  /// Joins a row of units to the names above it, and returns the first line after that. TrackMate has two
  /// more rows of names between the two.
  std::size_t add_units(std::vector<std::string>& names, std::size_t header, char separator) const {
    constexpr std::size_t kMostHeaderLines = 4;
    for (std::size_t line = header + 1; line < std::min(header + kMostHeaderLines, lines_->size()); ++line) {
      const Fields fields = split((*lines_)[line], separator);
      if (fields.size() > names.size() || std::ranges::any_of(fields, is_number)) break;
      if (std::ranges::all_of(fields, &std::string::empty, as_unit)) continue;
      for (std::size_t i = 0; i < fields.size(); ++i) {
        if (const std::string unit = as_unit(fields[i]); !unit.empty() && !names[i].ends_with("_" + unit))
          names[i] += "_" + unit;
      }
      return line + 1;
    }
    return header + 1;
  }

  [[nodiscard]] std::optional<Layout> as_header(std::size_t line, char separator) const {
    std::vector<std::string> names;
    // NumPy writes its header as a comment.
    std::ranges::transform(split(trimmed((*lines_)[line], "# "), separator), std::back_inserter(names),
                           plain_name);
    Layout found{separator, names.size(), add_units(names, line, separator)};
    for (const Column& column : columns_) {
      const auto named = std::ranges::find_if(
          column.names, [&](const ColumnName& c) { return std::ranges::count(names, c.name) > 0; });
      if (named == column.names.end() && !column.optional) return std::nullopt;
      if (named == column.names.end()) {
        found.columns.emplace_back(kAbsent, column.names[0]);
        continue;
      }
      if (std::ranges::count(names, named->name) > 1)
        throw InputError("the header has the column '{}' twice", named->name);
      const auto place = std::ranges::find(names, named->name);
      found.columns.emplace_back(place - names.begin(), *named);
      place->clear();
    }
    // Where no column is needed, a title could name one by chance.
    const auto known =
        std::ranges::count_if(found.columns, [](const auto& column) { return column.first != kAbsent; });
    if (known < (std::ranges::all_of(columns_, &Column::optional) && names.size() != 1 ? 2 : 1))
      return std::nullopt;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!names[i].empty() &&
          std::ranges::count(found.others, names[i], [](const auto& other) { return other.second; }) == 0)
        found.others.emplace_back(i, names[i]);
    }
    if (names.size() == 1 && (*lines_)[line].find(',') == std::string::npos) found.separator = ';';
    return found;
  }

  [[nodiscard]] Layout without_header() const {
    for (std::size_t line = 0; line < lines_->size(); ++line) {
      std::size_t most_numbers = 0;
      for (const char separator : {'\t', ';', '|', ',', ' '}) {
        const Fields fields = split((*lines_)[line], separator);
        if (!std::ranges::all_of(fields, is_number)) continue;
        most_numbers = std::max(most_numbers, fields.size());
        if (fields.size() != columns_.size()) continue;
        Layout found{separator, fields.size(), line};
        for (const Column& column : columns_)
          found.columns.emplace_back(found.columns.size(), column.names[0]);
        refuse_if_ambiguous(found);
        return found;
      }
      if (most_numbers > 0) {
        throw InputError(
            "no header line names {}, and line {} has {} number{}; add a header, and use decimal points",
            names_, line + 1, most_numbers, most_numbers == 1 ? "" : "s");
      }
    }
    throw InputError("no header line names {}, and no line is a row of numbers", names_);
  }

  void refuse_if_ambiguous(const Layout& found) const {
    for (std::size_t line = found.first_line; line-- > 0;) {
      const Fields fields = split((*lines_)[line], found.separator);
      if (fields.empty()) continue;
      if (fields.size() < found.width) break;
      throw InputError(
          "no header line names {0}; line {1}, '{2}', may be a title or may name other columns or units, "
          "so put {0} above the numbers",
          names_, line + 1, (*lines_)[line].substr(0, kMostQuoted));
    }
    if (found.width > 1) return;
    std::vector<double> before_commas;
    for (std::size_t line = found.first_line; line < lines_->size(); ++line) {
      const Fields fields = split((*lines_)[line], ',');
      if (fields.size() == 1) return;
      if (!fields.empty()) before_commas.push_back(as_number(fields[0]).value_or(0));
    }
    if (std::ranges::adjacent_find(before_commas, [](double a, double b) { return a + 1 != b; }) ==
        before_commas.end())
      throw InputError(
          "its commas may be decimal marks or may follow a frame number; add a header line that names {}",
          names_);
  }

  [[nodiscard]] double value_in(const Fields& fields, std::size_t column, std::size_t line) const {
    const auto& [index, named] = layout.columns[column];
    if (index == kAbsent) return NAN;
    std::string_view field = index < fields.size() ? fields[index] : "";
    while (field.ends_with(',')) field.remove_suffix(1);
    if (const std::optional<double> value = as_number(field)) return *value * named.scale;
    const bool gap = field.empty() || field == "nan" || boost::iends_with(field, "nan") || field == "NA" ||
                     field == "#N/A";
    if (gap && columns_[column].gaps) return NAN;
    // pandas and R write a column of flags like this.
    if (columns_[column].gaps && (boost::iequals(field, "true") || boost::iequals(field, "false")))
      return field.size() == 4 ? 1 : 0;
    throw InputError("line {}: {} is '{}', which is not a number", line + 1, named.name,
                     field.substr(0, kMostQuoted));
  }

  std::vector<Column> columns_;
  std::string names_;
  const Lines* lines_;
};

class TableFile final : public RowSource {
 public:
  TableFile(Path path, std::vector<Column> columns) : path_(std::move(path)), file_(open_input(path_)) {
    std::error_code ignored;
    size_ = static_cast<double>(file_size(path_, ignored));
    read_block();
    table_ = std::make_unique<Table>(lines_, std::move(columns));
    for (const auto& [index, name] : table_->layout.columns) has.push_back(index != kAbsent);
    for (const auto& [index, name] : table_->layout.others) others.push_back(name);
  }

  std::span<const double> next_rows() override {
    constexpr std::size_t kLinesAtOnce = 2048;
    for (rows_.clear(); rows_.empty() && !lines_.empty(); read_block()) {
      std::vector<std::vector<double>> parts((lines_.size() + kLinesAtOnce - 1) / kLinesAtOnce);
      parallel_for(std::ssize(parts), [&](std::size_t part) {
        for (std::size_t i = part * kLinesAtOnce; i < std::min((part + 1) * kLinesAtOnce, lines_.size());
             ++i) {
          if (lines_before_ + i >= table_->layout.first_line)
            table_->read(lines_[i], lines_before_ + i, true, parts[part]);
        }
      });
      for (const std::vector<double>& part : parts) rows_.insert(rows_.end(), part.begin(), part.end());
    }
    if (rows_.empty() && !has_rows_) throw InputError("there are no rows below the header");
    has_rows_ = true;
    return rows_;
  }

  void rewind() override {
    if (std::fseek(file_.get(), 0, SEEK_SET) != 0)
      throw InputError("must be read twice for this, so it cannot be a pipe");
    text_.clear();
    lines_.clear();
    used_ = lines_before_ = 0;
    read_block();
  }

  [[nodiscard]] double share_read() const override {
    return std::max(static_cast<double>(ftello(file_.get())) / size_, 0.0);
  }

 private:
  /// Goes on to the next whole lines.
  void read_block() {
    constexpr std::size_t kBlockBytes = std::size_t{4} << 20;
    lines_before_ += lines_.size();
    const std::size_t kept = text_.erase(0, used_).size();
    text_.resize(kept + kBlockBytes);
    text_.resize(kept + std::fread(&text_[kept], 1, kBlockBytes, file_.get()));
    if (std::ferror(file_.get()) != 0) throw InputError("cannot be read: {}", std::strerror(errno));
    if (text_.find('\0') != std::string::npos) throw InputError("{}", kNotText);
    used_ = text_.size();
    if (std::feof(file_.get()) == 0) {
      // A last CR may be half of a line's end.
      used_ = text_.find_last_of("\r\n", text_.size() - (text_.ends_with('\r') ? 2 : 1)) + 1;
      if (used_ == 0) throw InputError("has a line of over {} MB", kBlockBytes >> 20);
    }
    lines_ = lines_of(std::string_view(text_).substr(0, used_));
  }

  Path path_;
  File file_;
  double size_;
  std::string text_;
  /// How much of the text the lines cover, and how many lines came before them.
  std::size_t used_ = 0;
  std::size_t lines_before_ = 0;
  Lines lines_;
  std::unique_ptr<Table> table_;
  std::vector<double> rows_;
  bool has_rows_ = false;
};

}  // namespace

std::vector<std::string_view> lines_of(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Lines lines;
  while (!text.empty()) {
    const std::size_t end =
        std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
    lines.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
  }
  return lines;
}

std::string plain_name(std::string_view name) {
  std::string plain(name);
  for (const char* micro : {"\u00B5", "\u03BC", "\xB5"}) boost::replace_all(plain, micro, "u");
  std::vector<std::string> words;
  boost::split(words, boost::to_lower_copy(plain), [](char letter) {
    return std::string_view(" _()[]/").find(letter) != std::string_view::npos;
  });
  std::erase(words, "");
  return fmt::to_string(fmt::join(words, "_"));
}

void read_rows(std::string_view text, const std::vector<Column>& columns,
               const std::function<void(std::span<const double>)>& use) {
  const Lines lines = lines_of(text);
  const Table table(lines, columns);
  std::vector<double> rows;
  for (std::size_t line = table.layout.first_line; line < lines.size(); ++line)
    table.read(lines[line], line, false, rows);
  if (rows.empty()) throw InputError("there are no rows below the header");
  for (std::size_t first = 0; first < rows.size(); first += columns.size())
    use(std::span(rows).subspan(first, columns.size()));
}

std::vector<double> read_one_row(std::string_view text) {
  const Lines lines = lines_of(trimmed(text, " \r\n"));
  for (const char separator : {'\t', ';', ',', ' '}) {
    const Fields fields = lines.size() == 1 ? split(lines[0], separator) : Fields();
    if (fields.size() < 3 || !std::ranges::all_of(fields, is_number)) continue;
    std::vector<double> row(fields.size());
    std::ranges::transform(fields, row.begin(),
                           [](std::string_view field) { return as_number(field).value_or(0); });
    return row;
  }
  return {};
}

std::unique_ptr<RowSource> open_table(const Path& path, std::vector<Column> columns) {
  return std::make_unique<TableFile>(path, std::move(columns));
}

}  // namespace beadloop
