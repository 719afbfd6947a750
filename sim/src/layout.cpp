#include "sim/layout.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>
#include <numeric>
#include <optional>
#include <utility>

#include "dice.hpp"

namespace beadloop::sim {
namespace {

// So few beads are a first look or a test of something else, and each of them should be there and alone.
constexpr int kMostUndisturbedBeads = 4;
// In regions. The nearest is just outside its bead's region, and the farthest one's rings still reach into
// it.
constexpr double kNearestNeighbour = 36.0 / 64;
constexpr double kFarthestNeighbour = 56.0 / 64;
// In regions. Every other listed bead is farther from a neighbour than its own ever is.
constexpr double kNeighbourClearance = 1;
// Tethers differ in length, so a neighbour is up to this share of the stack's range higher or lower.
constexpr double kNeighbourHeightShare = 0.25;

/// What all beads of one kind share.
struct Kind {
  Point within_pixel;
  bool lost = false;
  /// With its anchor counted from the bead's.
  std::optional<Neighbour> neighbour;
};

/// `farness` is from 0 to 1.
Neighbour random_neighbour(const Settings& s, double farness, Dice& dice) {
  const double distance_px = s.roi * std::lerp(kNearestNeighbour, kFarthestNeighbour, farness);
  const double above_um =
      (s.z_max_um - s.z_min_um) * dice.between(-kNeighbourHeightShare, kNeighbourHeightShare);
  // Directions near a diagonal are clear at every distance, so this ends.
  while (true) {
    const double direction = dice.between(0, 2 * std::numbers::pi);
    const Point at{distance_px * std::cos(direction), distance_px * std::sin(direction)};
    const double along_px = std::max(std::abs(at.x_px), std::abs(at.y_px));
    const double aside_px = std::min(std::abs(at.x_px), std::abs(at.y_px));
    if (std::hypot(spacing_px(s) - along_px, aside_px) >= kNeighbourClearance * s.roi) return {at, above_um};
  }
}

std::vector<Kind> kinds_of(const Settings& s) {
  const int count = s.repeat_beads > 0 ? s.repeat_beads * s.repeat_beads : s.beads;
  boost::mt19937 random(s.seed);
  const boost::random::uniform_real_distribution<> within_pixel(-0.5, 0.5);
  std::vector<Kind> kinds(count);
  for (Kind& kind : kinds) kind.within_pixel = {within_pixel(random), within_pixel(random)};
  if (std::min(count, s.beads) <= kMostUndisturbedBeads) return kinds;

  // All but the first, shuffled. std::shuffle differs between standard libraries.
  Dice dice(s.seed, Stream::layout);
  std::vector<int> shuffled(count - 1);
  std::iota(shuffled.begin(), shuffled.end(), 1);
  for (int i = 1; i < count - 1; ++i)
    std::swap(shuffled[i], shuffled[static_cast<int>(dice.between(0, i + 1))]);
  // Neighbours go to the inner beads of a square first, so that a frame of one square shows them whole.
  const auto is_inner = [side = s.repeat_beads](int kind) {
    const auto inner = [&](int index) { return index > 0 && index < side - 1; };
    return side > 0 && inner(kind / side) && inner(kind % side);
  };
  std::vector<int> order;
  std::ranges::copy_if(shuffled, std::back_inserter(order), is_inner);
  std::ranges::remove_copy_if(shuffled, std::back_inserter(order), is_inner);
  // Crowded and lost beads are taken from opposite ends, so that as few beads as possible are both.
  const auto how_many = [&](double share) {
    return std::min(static_cast<int>(std::lround(share * count)), count - 1);
  };
  // Distances are spread evenly, or a lone neighbour would make a benchmark easy or hard by chance.
  const int crowded = how_many(s.neighbour_share);
  for (int i = 0; i < crowded; ++i)
    kinds[order[i]].neighbour = random_neighbour(s, (i + 0.5) / crowded, dice);
  for (int i = 0; i < how_many(s.lost_share); ++i) kinds[order[count - 2 - i]].lost = true;
  return kinds;
}

}  // namespace

Layout::Layout(const Settings& settings) {
  const int spacing = spacing_px(settings);
  const int repeat = settings.repeat_beads;
  const auto columns = static_cast<int>(std::ceil(std::sqrt(settings.beads)));
  const int rows = (settings.beads + columns - 1) / columns;
  check_image_size(columns * spacing, rows * spacing);
  format = ImageFormat::of_depth(columns * spacing, rows * spacing, settings.bits);

  const std::vector<Kind> traits = kinds_of(settings);
  // A field that repeats has neighbours beyond its edge too, or a bead there would differ from its twins.
  const int beyond = repeat > 0 ? 1 : 0;
  for (int row = -beyond; row < rows + beyond; ++row) {
    for (int column = -beyond; column < columns + beyond; ++column) {
      const int cell = std::clamp(row, 0, rows - 1) * columns + std::clamp(column, 0, columns - 1);
      const bool listed = row >= 0 && column >= 0 && row < rows && column < columns && cell < settings.beads;
      if (!listed && repeat == 0) continue;
      const std::size_t kind =
          repeat > 0 ? (row + repeat) % repeat * repeat + (column + repeat) % repeat : cell;
      const Point anchor{(column + 0.5) * spacing - 0.5 + traits[kind].within_pixel.x_px,
                         (row + 0.5) * spacing - 0.5 + traits[kind].within_pixel.y_px};
      if (listed) {
        anchors.push_back(anchor);
        kinds.push_back(kind);
        lost.push_back(traits[kind].lost);
      }
      if (const std::optional<Neighbour>& beside = traits[kind].neighbour) {
        neighbours.push_back({{anchor.x_px + beside->anchor.x_px, anchor.y_px + beside->anchor.y_px},
                              beside->above_um,
                              static_cast<std::size_t>(std::min(cell, settings.beads - 1)),
                              kind});
      }
    }
  }
}

}  // namespace beadloop::sim
