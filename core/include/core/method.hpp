#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/regions.hpp"

namespace beadloop {

enum class MethodKind : std::uint8_t { fit, qi, xcor, com, symmetry, gauss, formula };

inline constexpr std::array kMethodNames{"fit", "qi", "xcor", "com", "symmetry", "gauss", "formula"};

/// Throws InputError, listing the names, if `name` is not one.
MethodKind parse_method(const std::string& name);

struct Parameter {
  std::string name;
  double start = 0;
};

/// How beads are located. docs/other-methods.md explains each setting.
struct Method {
  MethodKind kind = MethodKind::fit;
  int iterations = 4;
  double min_radius_px = 1;
  /// 0 for as far as the region allows.
  double max_radius_px = 0;
  double radial_coverage = 1;
  double angular_coverage = 0.7;
  /// 0 for half the region.
  int band_px = 0;
  /// Spread evenly from the least radius to the greatest. Empty to weigh each ring by its area.
  std::vector<double> radial_weights;
  std::string formula;
  std::vector<Parameter> parameters;

  [[nodiscard]] const char* name() const { return kMethodNames[static_cast<std::size_t>(kind)]; }
  /// Whether it fits a formula to the pixels, its own or the user's. Such a method needs no rings.
  [[nodiscard]] bool fits_formula() const { return kind == MethodKind::gauss || kind == MethodKind::formula; }
  /// What the method fits besides the position.
  [[nodiscard]] std::vector<std::string> parameter_names() const;
};

/// Calls visit(key, member, lowest, highest) for each setting that is a number.
template <class AnyMethod, class Visit>
void for_each_method_number(AnyMethod& method, Visit&& visit) {
  visit("iterations", method.iterations, 1, 100);
  visit("min_radius_px", method.min_radius_px, 0.0, 128.0);
  visit("max_radius_px", method.max_radius_px, 0.0, 128.0);
  visit("radial_coverage", method.radial_coverage, 0.1, 4.0);
  visit("angular_coverage", method.angular_coverage, 0.05, 4.0);
  visit("band_px", method.band_px, 0, kMaxRoiPx);
}

}  // namespace beadloop
