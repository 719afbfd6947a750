#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/regions.hpp"

namespace beadloop {

enum class MethodKind : std::uint8_t { fit, qi, xcor, com, symmetry, gauss, formula };

inline constexpr std::array kMethodNames{"fit", "qi", "xcor", "com", "symmetry", "gauss", "formula"};

inline constexpr Setting kMethodSetting{"name",
                                        "The method: fit, qi, xcor, com, symmetry, gauss or formula. By "
                                        "default it is fit, or formula if there is one"};

/// Throws InputError, listing the names, if `name` is not one.
MethodKind parse_method(const std::string& name);

struct Parameter {
  std::string name;
  double start = 0;

  /// Its name is the user's, and must outlive the result.
  [[nodiscard]] Setting start_setting() const { return {name.c_str(), -1e30, 1e30, "Where its fit starts"}; }
};

/// How beads are located.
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

  /// Sets `kind` once the rest is set. Without a name it is the formula if there is one, and else the fit.
  /// Throws InputError for an unknown name.
  void choose(const std::string& given_name);

  static void declare(auto& s, auto&& visit) {
    visit({"iterations", 1, 100, "The most passes of qi, xcor and com"}, s.iterations);
    visit({"min_radius_px", 0, kMaxRoiPx / 2.0, "The radius at which the profiles of qi, xcor and z start"},
          s.min_radius_px);
    visit({"max_radius_px", 0, kMaxRoiPx / 2.0,
           "The radius at which those profiles end. 0 means half the region, less 1 px"},
          s.max_radius_px);
    visit({"radial_coverage", 0.1, 4, "How many samples those profiles take for each pixel along the radius"},
          s.radial_coverage);
    visit({"angular_coverage", 0.05, 4,
           "How many samples qi and z take for each pixel around the outermost ring"},
          s.angular_coverage);
    visit(
        {"band_px", 0, kMaxRoiPx, "The width of the band over which xcor averages. 0 means half the region"},
        s.band_px);
    visit({"radial_weights", 0, 1e6,
           "Weights for qi and z, spread evenly from the smallest radius to the largest. By default each "
           "ring counts by its area; [1] counts all alike, which is less precise"},
          s.radial_weights);
    visit({"formula", "Your own model: a pixel's value in terms of x, y and the keys of [method.parameters]"},
          s.formula);
  }
};

}  // namespace beadloop
