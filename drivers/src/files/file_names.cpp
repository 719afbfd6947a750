#include "files/file_names.hpp"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>
#include <set>
#include <utility>

#include "core/median.hpp"

namespace beadloop {
namespace {

constexpr const char* kNumerals = "0123456789";
// Files of another pattern are strays while the movie has so many times as many.
constexpr std::size_t kMinMovieFactor = 4;

/// A path, cut at its numbers.
struct Name {
  struct Number {
    std::string before;
    bool has_minus = false;
    std::string whole;
    std::string fraction;
  };

  explicit Name(Path own) : path(std::move(own)) {
    const std::string text = path.parent_path() / path.stem();
    std::size_t done = 0;
    const auto digits = [&] {
      const std::size_t start =
          std::exchange(done, std::min(text.find_first_not_of(kNumerals, done), text.size()));
      return text.substr(start, done - start);
    };
    for (std::size_t start = 0; (start = text.find_first_of(kNumerals, done)) != std::string::npos;) {
      Number& number = numbers.emplace_back();
      number.has_minus = start > done && text[start - 1] == '-';
      number.before = text.substr(done, start - done - (number.has_minus ? 1 : 0));
      done = start;
      number.whole = digits();
      if (done + 1 < text.size() && text[done] == '.' && text.find_first_of(kNumerals, done) == done + 1) {
        ++done;
        number.fraction = digits();
      }
      pattern += number.before + '*';
    }
    pattern += text.substr(done) + boost::to_lower_copy(path.extension().string());
  }

  Path path;
  std::vector<Number> numbers;
  /// With a star for each number.
  std::string pattern;
};

double value_of(const std::string& digits) {
  double value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

/// Adds one of the numbers of each name to its file. A point may be a decimal mark or may part two counts,
/// and a dash may be a sign or a hyphen, so all the names decide together.
void add_number(std::span<const Name> names, std::size_t index, std::span<NamedFile> files) {
  const auto any = [&](const auto& test) {
    return std::ranges::any_of(names, [&](const Name& name) { return test(name.numbers[index]); });
  };
  const Name::Number& first = names[0].numbers[index];
  const bool is_signed = any([](const auto& n) { return !n.has_minus; }) || first.before.empty() ||
                         std::string_view("_ =/").find(first.before.back()) != std::string_view::npos;
  // No one writes the decimal 0.1 as 0.10 beside 0.9, but a count does go from 9 to 10.
  const bool counts_twice =
      any([&](const auto& n) { return n.fraction.size() != first.fraction.size(); }) &&
      any([](const auto& n) { return n.fraction.size() > 1 && n.fraction.ends_with('0'); }) &&
      !any([](const auto& n) { return n.fraction.size() > 1 && n.fraction.starts_with('0'); });
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Name::Number& n = names[i].numbers[index];
    files[i].numbers.push_back((is_signed && n.has_minus ? -1 : 1) *
                               value_of(counts_twice ? n.whole : n.whole + '.' + n.fraction));
    if (counts_twice) files[i].numbers.push_back(value_of(n.fraction));
  }
}

/// The letters that lead up to a number, in lower case.
std::string word_before(const Name::Number& number) {
  const std::string text =
      boost::to_lower_copy(number.before.substr(0, number.before.find_last_not_of("_ =") + 1));
  return text.substr(text.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1);
}

/// The member that a number with this word before it gives, or null if it counts frames.
int Plane::* meaning_of(const std::string& word, bool counts_alone, bool are_stills) {
  // Single images need a count of their own, which may be of the focus's positions.
  if (counts_alone && are_stills) return nullptr;
  if (word == "c" || word == "ch" || word == "channel" || (word == "w" && !counts_alone))
    return &Plane::channel;
  if (word == "pos" || word == "position" || word == "site" || word == "xy" ||
      ((word == "p" || word == "s") && !counts_alone && are_stills))
    return &Plane::position;
  return nullptr;
}

std::vector<NamedFile> files_of_one_pattern(std::span<const Name> names, bool are_stills,
                                            const MovieOptions& options) {
  std::vector<NamedFile> files;
  for (const Name& name : names) files.push_back({name.path});
  std::vector<std::size_t> changing;
  for (std::size_t i = 0; i < names[0].numbers.size(); ++i) {
    const auto text_of = [i](const Name& name) {
      return std::tie(name.numbers[i].has_minus, name.numbers[i].whole, name.numbers[i].fraction);
    };
    if (std::ranges::any_of(names, [&](const Name& name) { return text_of(name) != text_of(names[0]); }))
      changing.push_back(i);
  }
  // Micro-Manager writes a channel and a position even where there is no other number that changes.
  const bool is_micro_managers = names[0].path.filename().string().starts_with("img_channel");
  for (const std::size_t i : changing) {
    if (const auto member = meaning_of(word_before(names[0].numbers[i]),
                                       changing.size() == 1 && !is_micro_managers, are_stills)) {
      for (std::size_t k = 0; k < files.size(); ++k)
        files[k].plane.*member = static_cast<int>(std::min(value_of(names[k].numbers[i].whole), 1e9));
    } else {
      add_number(names, i, files);
    }
  }
  std::ranges::sort(files, {}, [](const NamedFile& file) { return std::tie(file.numbers, file.path); });
  if (files[0].numbers.size() == 2 && files[0].numbers[0] == files[1].numbers[0] &&
      files[0].numbers[0] != files.back().numbers[0] && files[0].plane == files[1].plane)
    options.warn(
        fmt::format("two numbers change in the names, so {} is taken to follow {}; if one is a channel or a "
                    "position, give a pattern that picks it",
                    files[1].path.filename().string(), files[0].path.filename().string()));
  return files;
}

/// With every number padded to one length, so that 9 comes before 10.
std::string natural_key(const Path& path) {
  constexpr std::size_t kLongestNumber = 24;
  std::string name = path;
  for (std::size_t start = 0; (start = name.find_first_of(kNumerals, start)) != std::string::npos;) {
    const std::size_t length = std::min(name.find_first_not_of(kNumerals, start), name.size()) - start;
    const std::size_t padding = kLongestNumber - std::min(length, kLongestNumber);
    name.insert(start, padding, '0');
    start += padding + length;
  }
  return name;
}

/// A position's files are NAME_MMStack_LABEL.ome.tif, and then the same with _1, _2 and so on after the
/// label.
std::vector<NamedFile> micro_manager_stacks(std::span<const Path> paths) {
  const auto label_of = [](const Path& path) {
    return boost::erase_last_copy((path.parent_path() / path.stem()).string(), ".ome");
  };
  std::set<std::string> all;
  for (const Path& path : paths) all.insert(label_of(path));
  std::map<std::string, int> positions;
  std::vector<NamedFile> files;
  for (const Path& path : paths) {
    std::string label = label_of(path);
    const std::size_t end = label.find_last_not_of(kNumerals);
    const bool is_part = label[end] == '_' && all.contains(label.substr(0, end));
    const double part = is_part ? value_of(label.substr(end + 1)) : 0;
    if (is_part) label.resize(end);
    const std::size_t count = label.find_last_not_of(kNumerals) + 1;
    const bool is_counted = label.substr(0, count).ends_with("_MMStack_Pos") && label.size() - count < 9;
    files.push_back({path,
                     {0, is_counted ? static_cast<int>(value_of(label.substr(count)))
                                    : PlaneNames::number_in(positions, label)},
                     {part}});
  }
  return files;
}

/// Version 1 writes img_000000000_CHANNEL_000.tif, with the time before the channel and the slice after it.
std::optional<std::vector<NamedFile>> old_micro_manager_stills(std::span<const Path> paths) {
  constexpr std::size_t kChannelAt = std::string_view("img_000000000_").size();
  std::map<std::string, int> channels;
  std::vector<NamedFile> files;
  for (const Path& path : paths) {
    const std::string name = path.filename();
    if (!name.starts_with("img_") || name.find_first_not_of(kNumerals, 4) != kChannelAt - 1 ||
        name.rfind('_') < kChannelAt)
      return std::nullopt;
    files.push_back(
        {path, {PlaneNames::number_in(channels, name.substr(kChannelAt, name.rfind('_') - kChannelAt))}});
  }
  return files;
}

}  // namespace

std::vector<NamedFile> read_names(std::vector<Path> files, const std::function<bool(const Path&)>& is_still,
                                  const MovieOptions& options) {
  std::multimap<std::string, Path> ordered;
  for (Path& file : files) ordered.emplace(natural_key(file), std::move(file));
  std::ranges::transform(ordered, files.begin(), [](auto& entry) { return std::move(entry.second); });
  if (std::ranges::all_of(files, [](const Path& file) {
        return file.filename().string().find("_MMStack") != std::string::npos;
      }))
    return micro_manager_stacks(files);
  if (auto old = old_micro_manager_stills(files)) return std::move(*old);

  std::map<std::string, std::vector<Name>> patterns;
  for (const Path& file : files) {
    Name name(file);
    patterns[name.pattern].push_back(std::move(name));
  }
  const auto& [pattern, names] =
      *std::ranges::max_element(patterns, {}, [](const auto& entry) { return entry.second.size(); });
  std::vector<NamedFile> movie;
  std::vector<Path> others;
  const std::string lead = pattern.substr(0, pattern.rfind('*'));
  for (const Path& file : files) {
    const std::string own = Name(file).pattern;
    if (own == pattern) continue;
    // A long movie's first part often has no number of its own.
    if (lead.starts_with(own.substr(0, own.size() - file.extension().string().size())) && movie.empty() &&
        !is_still(file)) {
      movie.push_back({file});
    } else {
      others.push_back(file);
    }
  }
  if (names.size() == 1 && files.size() > 1) {
    const bool are_two_parts =
        files.size() == 2 && files[1].stem().string().starts_with(files[0].stem().string());
    if (!are_two_parts)
      options.warn(
          "no number runs through the names of its files, so they are read in the order of the alphabet");
    movie.clear();
    for (const Path& file : files) movie.push_back({file});
    return movie;
  }
  if (!others.empty()) {
    const std::string example = others[0].filename();
    if (patterns.at(Name(others[0]).pattern).size() > 1 && kMinMovieFactor * others.size() > names.size())
      throw InputError("has files like {} and like {}; give a pattern in quotes that picks one kind",
                       names[0].path.filename().string(), example);
    options.warn(fmt::format("leaving out {}{}, which {} not named like {}", example,
                             others.size() > 1 ? fmt::format(" and {} more", others.size() - 1) : "",
                             others.size() > 1 ? "are" : "is", names[0].path.filename().string()));
  }
  std::ranges::move(files_of_one_pattern(names, is_still(names[0].path), options), std::back_inserter(movie));
  return movie;
}

std::vector<std::int64_t> numbers_with_gaps(std::span<const NamedFile> files) {
  std::vector<double> steps;
  for (std::size_t i = 1; i < files.size(); ++i) {
    if (files[i].numbers.size() != 1 || files[i - 1].numbers.size() != 1) return {};
    steps.push_back(files[i].numbers[0] - files[i - 1].numbers[0]);
  }
  if (steps.empty()) return {};
  const double least = std::ranges::min(steps);
  // Times and heights in a name step unevenly, and are no count.
  const auto is_even = [&](double step) {
    return step < 1e9 * least && std::abs(std::remainder(step / least, 1.0)) < 1e-6;
  };
  if (!(least > 0) || !std::ranges::all_of(steps, is_even) || std::ranges::max(steps) < 1.5 * least ||
      (median(steps) > 1.5 * least && steps.size() > 2))
    return {};
  std::vector<std::int64_t> numbers{0};
  for (const double step : steps) numbers.push_back(numbers.back() + std::llround(step / least));
  return numbers;
}

}  // namespace beadloop
