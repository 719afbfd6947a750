#include "core/method.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"

namespace beadloop {

MethodKind parse_method(const std::string& name) {
  const auto* found = std::ranges::find(kMethodNames, name);
  if (found == kMethodNames.end()) {
    throw InputError("unknown method '{}'; choose one of {}", name, fmt::join(kMethodNames, ", "));
  }
  return static_cast<MethodKind>(found - kMethodNames.begin());
}

void Method::choose(const std::string& given_name) {
  kind = formula.empty() ? MethodKind::fit : MethodKind::formula;
  if (!given_name.empty()) kind = parse_method(given_name);
}

std::vector<std::string> Method::parameter_names() const {
  if (kind == MethodKind::gauss) return {"amplitude", "width_px", "background"};
  std::vector<std::string> names;
  if (kind == MethodKind::formula) {
    for (const Parameter& parameter : parameters) names.push_back(parameter.name);
  }
  return names;
}

}  // namespace beadloop
