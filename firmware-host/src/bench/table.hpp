#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

namespace beadloop {

/// A line of a benchmark's results, as CSV or in columns. The names come first, and may hold commas.
inline void print_row(bool csv, const std::vector<std::string>& names,
                      const std::vector<std::string>& cells) {
  std::string line;
  for (const std::string& name : names) line += csv ? '"' + name + "\"," : fmt::format("{:<30} ", name);
  for (const std::string& cell : cells) line += csv ? cell + "," : fmt::format("{:>12} ", cell);
  line.back() = '\n';
  fmt::print("{}", line);
  std::fflush(stdout);
}

inline std::string fixed(double value, int digits) {
  return fmt::format("{:.{}f}", value, digits);
}

}  // namespace beadloop
