#include "analysis/allan.hpp"

#include <algorithm>
#include <cmath>

namespace beadloop {
namespace {

using Cell = PiecewiseAllan::Cell;

// Pairs of whole means need no correction, so they serve alone while they are this share of all.
constexpr double kMinWholeShare = 0.25;
// A partial mean must have this share of the values that is usual for the series.
constexpr double kMinFilledShare = 0.5;
// Means that span so many cells overlap nearly as well as if they moved on by single frames.
constexpr std::size_t kMinCells = 4;

Cell operator+(const Cell& a, const Cell& b) {
  return {a.count + b.count, a.sum + b.sum, a.squares + b.squares};
}

Cell operator-(const Cell& a, const Cell& b) {
  return {a.count - b.count, a.sum - b.sum, a.squares - b.squares};
}

Cell cell_of(double value) {
  return std::isnan(value) ? Cell() : Cell{1, value, value * value};
}

/// By which the mean of a sample differs from that of all its frames.
double sampling_variance(const Cell& sample, double frames) {
  if (sample.count == frames) return 0;
  const double variance = (sample.squares - sample.sum * sample.sum / sample.count) / (sample.count - 1);
  return variance * (1 / sample.count - 1 / frames);
}

/// `totals` are running sums over cells of `width` frames, and each mean spans so many `cells`.
AllanPoint point_at(std::span<const Cell> totals, std::size_t width, std::size_t cells) {
  const auto frames = static_cast<double>(cells * width);
  const double filled = totals.back().count / static_cast<double>((totals.size() - 1) * width);
  const double least = std::min(std::max(kMinFilledShare * filled * frames, 2.0), frames);
  AllanPoint whole{cells * width, 0, 0};
  AllanPoint all = whole;
  for (std::size_t i = cells; i + cells < totals.size(); ++i) {
    const Cell before = totals[i] - totals[i - cells];
    const Cell after = totals[i + cells] - totals[i];
    if (std::min(before.count, after.count) < least) continue;
    const double step = after.sum / after.count - before.sum / before.count;
    all.variance += step * step - sampling_variance(before, frames) - sampling_variance(after, frames);
    ++all.pairs;
    if (before.count + after.count < 2 * frames) continue;
    whole.variance += step * step;
    ++whole.pairs;
  }
  AllanPoint point =
      static_cast<double>(whole.pairs) >= kMinWholeShare * static_cast<double>(all.pairs) ? whole : all;
  point.variance /= 2 * static_cast<double>(point.pairs);
  return point;
}

void add_octaves(std::vector<AllanPoint>& points, std::span<const Cell> totals, std::size_t width,
                 std::size_t fewest_cells, std::size_t most_cells) {
  for (std::size_t cells = fewest_cells; cells <= most_cells; cells *= 2) {
    if (const AllanPoint point = point_at(totals, width, cells); point.variance >= 0) points.push_back(point);
  }
}

std::vector<Cell> totals_of(std::span<const double> values) {
  // Counting from the first value keeps the sums precise.
  const auto first = std::ranges::find_if(values, [](double value) { return !std::isnan(value); });
  if (first == values.end()) return std::vector<Cell>(values.size() + 1);
  std::vector<Cell> totals(1);
  totals.reserve(values.size() + 1);
  for (const double value : values) totals.push_back(totals.back() + cell_of(value - *first));
  return totals;
}

}  // namespace

std::vector<AllanPoint> allan_variance(std::span<const double> values, std::size_t most_frames) {
  std::vector<AllanPoint> points;
  add_octaves(points, totals_of(values), 1, 1, std::min(most_frames, values.size() / 2));
  return points;
}

double error_of_mean(std::span<const double> values) {
  constexpr std::size_t kParts = 8;
  if (values.size() < kParts) return NAN;
  return std::sqrt(std::max(point_at(totals_of(values), 1, values.size() / kParts).variance, 0.0) / kParts);
}

PiecewiseAllan::PiecewiseAllan(std::span<const double> piece)
    : points_(allan_variance(piece, piece.size() / 4)),
      cells_((piece.size() + kCellFrames - 1) / kCellFrames) {
  for (std::size_t i = 0; i < piece.size(); ++i)
    cells_[i / kCellFrames] = cells_[i / kCellFrames] + cell_of(piece[i]);
}

void PiecewiseAllan::append(const PiecewiseAllan& next) {
  is_joined_ = !cells_.empty();
  cells_.insert(cells_.end(), next.cells_.begin(), next.cells_.end());
  for (const AllanPoint& point : next.points_) {
    auto own = std::ranges::lower_bound(points_, point.frames, {}, &AllanPoint::frames);
    if (own == points_.end() || own->frames != point.frames) own = points_.insert(own, {point.frames, 0, 0});
    own->pairs += point.pairs;
    own->variance = std::lerp(own->variance, point.variance,
                              static_cast<double>(point.pairs) / static_cast<double>(own->pairs));
  }
}

std::vector<AllanPoint> PiecewiseAllan::points() const {
  if (!is_joined_) return points_;
  std::vector<AllanPoint> points = points_;
  std::erase_if(points, [](const AllanPoint& point) { return point.frames >= kMinCells * kCellFrames; });
  std::vector<Cell> totals(1);
  for (const Cell& cell : cells_) totals.push_back(totals.back() + cell);
  add_octaves(points, totals, kCellFrames, kMinCells, cells_.size() / 4);
  return points;
}

}  // namespace beadloop
