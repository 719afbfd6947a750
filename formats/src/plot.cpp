#include "formats/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/page.hpp"

namespace beadloop {
namespace {

// Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};
// In px: the room for the labels, and the sizes of the whole.
constexpr double kLeftMarginPx = 62, kRightMarginPx = 12, kTopMarginPx = 12, kBottomMarginPx = 40;
constexpr double kPlotWidthPx = 370, kPlotHeightPx = 270, kPlotWideWidthPx = 1130, kPlotWideHeightPx = 190;
constexpr double kPxPerTick = 55;

/// From values to px along one axis.
class Scale {
 public:
  Scale(bool logarithmic, double start_px, double end_px)
      : log_(logarithmic), start_px_(start_px), end_px_(end_px) {}

  void include(double value) {
    if (!std::isfinite(linear(value))) return;
    low_ = std::min(low_, linear(value));
    high_ = std::max(high_, linear(value));
  }
  /// Returns whether it has included anything.
  bool add_margin(double share) {
    const double margin = high_ > low_ ? share * (high_ - low_) : std::max(0.1 * std::abs(low_), 0.1);
    low_ -= margin;
    high_ += margin;
    return high_ > low_;
  }
  [[nodiscard]] double operator()(double value) const {
    // std::lerp would give an end for NaN.
    return start_px_ + (end_px_ - start_px_) * (linear(value) - low_) / (high_ - low_);
  }

  /// Round values within the range.
  [[nodiscard]] std::vector<double> ticks() const {
    const double wanted = std::max(std::abs(end_px_ - start_px_) / kPxPerTick, 4.0);
    const double low = log_ ? std::pow(10, low_) : low_;
    const double high = log_ ? std::pow(10, high_) : high_;
    std::vector<double> values;
    if (log_ && high_ - low_ > 1) {
      const auto stride = static_cast<int>(std::ceil((high_ - low_) / (2 * wanted)));
      for (auto power = static_cast<int>(std::floor(low_)); power <= high_; power += stride) {
        for (const int digit : high_ - low_ < 2.2 ? std::vector{1, 2, 5} : std::vector{1})
          values.push_back(digit * std::pow(10, power));
      }
    } else {
      const double rough = (high - low) / wanted;
      const double decade = std::pow(10, std::floor(std::log10(rough)));
      const double step =
          decade * (rough < 1.5 * decade ? 1 : (rough < 3.5 * decade ? 2 : (rough < 7.5 * decade ? 5 : 10)));
      for (int i = 0; i < 2 * wanted; ++i) values.push_back((std::ceil(low / step) + i) * step + 0.0);
    }
    std::erase_if(values, [&](double value) { return !(value >= low && value <= high); });
    return values;
  }

 private:
  [[nodiscard]] double linear(double value) const { return log_ ? std::log10(value) : value; }

  bool log_;
  double start_px_;
  double end_px_;
  double low_ = INFINITY;
  double high_ = -INFINITY;
};

std::string drawing_of(const Curve& curve, const Scale& x, const Scale& y, double band_px) {
  std::string path;
  std::string bars;
  bool is_joined = false;
  for (const PlotPoint& point : curve.points) {
    const bool is_there = std::isfinite(x(point.x) + y(point.y));
    if (is_there)
      path += fmt::format("{}{:.1f} {:.1f}{}", is_joined ? 'L' : 'M', x(point.x), y(point.y),
                          is_joined ? "" : "h0");
    if (is_there && std::isfinite(y(point.low) + y(point.high)))
      bars += fmt::format("M{:.1f} {:.1f}V{:.1f}", x(point.x), y(point.low), y(point.high));
    is_joined = is_there && curve.style == Curve::Style::line;
  }
  const char* colour = kColours[curve.colour % kColours.size()];
  const bool is_line = curve.style == Curve::Style::line;
  return fmt::format(
      R"(<path stroke="{0}" class="{1}" stroke-width="{2:.1f}" d="{3}"/><path stroke="{0}" class="{4}" d="{5}"/>)",
      colour, is_line ? "band" : "bars", is_line ? band_px : 1, bars,
      std::array{"line", "dots", "faint"}[static_cast<int>(curve.style)], path);
}

}  // namespace

std::string Plot::html() const {
  const double width = wide ? kPlotWideWidthPx : kPlotWidthPx;
  const double height = wide ? kPlotWideHeightPx : kPlotHeightPx;
  const double floor = height - kBottomMarginPx;
  Scale x(log_x, kLeftMarginPx, width - kRightMarginPx);
  Scale y(log_y, floor, kTopMarginPx);
  for (const Curve& curve : curves) {
    for (const PlotPoint& point : curve.points) {
      x.include(point.x);
      for (const double value : {point.y, point.low, point.high}) y.include(value);
    }
  }
  if (!x.add_margin(wide ? 0.005 : 0.04) || !y.add_margin(0.05)) return "";

  std::string svg;
  for (const double tick : x.ticks())
    svg += fmt::format(R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}">{4:.6g}</text>)",
                       x(tick), kTopMarginPx, floor, floor + 15, tick);
  for (const double tick : y.ticks())
    svg += fmt::format(
        R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text class="y" x="{3}" y="{0:.1f}">{4:.6g}</text>)",
        y(tick), kLeftMarginPx, width - kRightMarginPx, kLeftMarginPx - 4, tick);
  svg += fmt::format(
      R"svg(<text x="{}" y="{}">{}</text><text transform="translate(11 {}) rotate(-90)">{}</text>)svg",
      (kLeftMarginPx + width) / 2, height - 6, as_text(x_label), floor / 2, as_text(y_label));
  std::string key;
  for (const Curve& curve : curves) {
    svg += drawing_of(curve, x, y, (width - kLeftMarginPx) / static_cast<double>(curve.points.size() + 1));
    if (!curve.label.empty())
      key += fmt::format(R"( <span style="color:{}">{}</span>)", kColours[curve.colour % kColours.size()],
                         as_text(curve.label));
  }
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (const double at = x(marks[i].first); at >= kLeftMarginPx && at <= width - kRightMarginPx)
      svg += fmt::format(
          R"(<g><title>{}</title><path class="mark" d="M{:.1f} {}V{}"/><text x="{:.1f}" y="10">{}</text></g>)",
          as_text(marks[i].second), at, kTopMarginPx, floor, at, i + 1);
  }
  return fmt::format(
      R"(<figure style="width:{0}px"><figcaption><b>{2}</b>{3}</figcaption><svg viewBox="0 0 {0} {1}" role="img">{4}</svg></figure>)"
      "\n",
      width, height, as_text(title), key, svg);
}

}  // namespace beadloop
