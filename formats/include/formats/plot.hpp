#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace beadloop {

struct PlotPoint {
  double x;
  double y;
  /// The ends of its error bar, or of the band around a line. They may be NaN.
  double low = std::numeric_limits<double>::quiet_NaN();
  double high = std::numeric_limits<double>::quiet_NaN();
};

struct Curve {
  enum class Style : std::uint8_t { line, dots, faint_dots };

  Style style;
  /// Curves with the same number have the same colour.
  std::size_t colour = 0;
  /// For the key. It may be empty.
  std::string label;
  /// A line is broken at a NaN.
  std::vector<PlotPoint> points;
};

struct Plot {
  std::string title;
  std::string x_label;
  std::string y_label;
  bool log_x = false;
  bool log_y = false;
  /// As wide as the page, for a course in time.
  bool wide = false;
  std::vector<Curve> curves;
  /// Numbered vertical lines, with what each says when it is pointed at.
  std::vector<std::pair<double, std::string>> marks;

  /// An element of a Page. It is empty if there is nothing to draw.
  [[nodiscard]] std::string html() const;
};

}  // namespace beadloop
