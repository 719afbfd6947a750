#include "backends/gpu/source.hpp"

#include <fmt/format.h>

#include <array>
#include <map>
#include <set>
#include <sstream>

namespace beadloop::kernels {

namespace {

std::string written_out(const std::string& name, std::set<std::string>& included) {
  static const std::map<std::string, const char*> files{
#include "embedded_sources.inc"
  };
  if (!included.insert(name).second) return {};
  constexpr std::string_view kInclude = "#include \"";
  std::istringstream lines(files.at(name));
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    text += line.starts_with(kInclude)
                ? written_out(line.substr(kInclude.size(), line.size() - kInclude.size() - 1), included)
                : line + '\n';
  }
  return text;
}

}  // namespace

std::string kernel_source(const std::string& name) {
  std::set<std::string> included;
  return written_out(name, included);
}

std::string job_definitions(const Tables& tables) {
  constexpr std::array kPixels{"unsigned char", "unsigned short", "float"};
  std::string code;
  if (tables.formula) {
    int index = 0;
    for (const std::string& column : tables.formula->columns(Formula::Dialect::kernel)) {
      code += fmt::format(" to[{}] = {};", index++, column);
    }
  }
  return fmt::format(
      "#define BL_FILTERED {:d}\n#define BL_PIXEL {}\n#define BL_PARAMETERS {}\n#define BL_HAS_FORMULA(team) "
      "{}\n#define "
      "BL_FORMULA_CODE{}\n",
      tables.filters != nullptr, kPixels[static_cast<int>(tables.region_type())], tables.job.parameters,
      tables.formula.has_value(), code);
}

}  // namespace beadloop::kernels
