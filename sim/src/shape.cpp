#include "sim/shape.hpp"

#include <cmath>
#include <numbers>

#include "dice.hpp"

namespace beadloop::sim {
namespace {

// With these, `irregular` = 1 matches a photographed 2.8 um bead: about 8% of the rings' energy is not round,
// most of that is in order 2, and a tenth of it is beyond order 4.
constexpr double kWarpUm = 0.36;
constexpr double kContrastShare = 0.1;
constexpr double kFallWithOrder = 1.5;
// Higher orders would be lost in the noise of a bright frame.
constexpr int kHighestOrder = 12;
// A warp of order 1 would move the rings' centre, and by another amount at each height.
constexpr int kLowestWarpOrder = 2;
// Order m grows as (r / this)^m near the centre, as in any image that has passed through an aperture.
constexpr double kCoreUm = 0.8;
// Lobes turn by up to this much with the radius, so that outer rings are no copies of inner ones.
constexpr double kMostTwistRadPerUm = 0.5;
// Each order's amplitude differs from bead to bead by up to this share.
constexpr double kAmplitudeSpread = 0.3;
// A row may pass the reach by a pixel each way, and interpolating takes one more.
constexpr int kMapMarginPx = 4;

/// A random sum of angular orders, as [y][x] from -half_px to half_px.
std::vector<float> random_lobes(double mean, double amplitude, int lowest_order, int half_px, double pixel_um,
                                Dice& dice) {
  struct Order {
    int number;
    double amplitude, phase_rad, twist_rad_per_um;
  };
  std::vector<Order> orders;
  for (int m = lowest_order; m <= kHighestOrder; ++m) {
    orders.push_back(
        {m,
         amplitude * std::pow(m, -kFallWithOrder) * (1 + dice.between(-kAmplitudeSpread, kAmplitudeSpread)),
         dice.between(0, 2 * std::numbers::pi), dice.between(-kMostTwistRadPerUm, kMostTwistRadPerUm)});
  }
  std::vector<float> map;
  for (int y = -half_px; y <= half_px; ++y) {
    for (int x = -half_px; x <= half_px; ++x) {
      const double radius_um = pixel_um * std::hypot(x, y);
      const double soft_radius_um = std::hypot(radius_um, kCoreUm);
      const double angle = std::atan2(y, x);
      double sum = mean;
      double growth = std::pow(radius_um / soft_radius_um, lowest_order);
      for (const Order& order : orders) {
        sum += order.amplitude * growth *
               std::cos(order.number * angle + order.phase_rad + order.twist_rad_per_um * soft_radius_um);
        growth *= radius_um / soft_radius_um;
      }
      map.push_back(static_cast<float>(sum));
    }
  }
  return map;
}

}  // namespace

Shape::Shape(const Settings& settings, double reach_px, std::size_t number) {
  if (settings.irregular == 0) return;
  Dice dice(settings.seed, Stream::shape, number);
  half_px_ = static_cast<int>(reach_px) + kMapMarginPx;
  warp_px_ = random_lobes(0, settings.irregular * kWarpUm / settings.pixel_um, kLowestWarpOrder, half_px_,
                          settings.pixel_um, dice);
  strength_ = random_lobes(1, settings.irregular * kContrastShare, 1, half_px_, settings.pixel_um, dice);
}

void Shape::row(double dx_px, double dy_px, double angle_rad, std::span<float> warp_px,
                std::span<float> strength) const {
  const int width = 2 * half_px_ + 1;
  // Fills so many pixels from the first, whose places in the maps lie along a row.
  const auto interpolate = [&](double x_px, double y_px, std::size_t first, std::size_t count) {
    const auto left = static_cast<int>(std::floor(x_px));
    const auto top = static_cast<int>(std::floor(y_px));
    const auto across = static_cast<float>(x_px - left);
    const auto down = static_cast<float>(y_px - top);
    for (const auto& [map, into] : {std::pair(&warp_px_, &warp_px[first]), {&strength_, &strength[first]}}) {
      const float* upper = &(*map)[(top + half_px_) * width + left + half_px_];
      const float* lower = upper + width;
      for (std::size_t x = 0; x < count; ++x) {
        into[x] = (1 - down) * ((1 - across) * upper[x] + across * upper[x + 1]) +
                  down * ((1 - across) * lower[x] + across * lower[x + 1]);
      }
    }
  };
  if (angle_rad == 0) return interpolate(dx_px, dy_px, 0, warp_px.size());
  const double cosine = std::cos(angle_rad);
  const double sine = std::sin(angle_rad);
  for (std::size_t x = 0; x < warp_px.size(); ++x, ++dx_px)
    interpolate(cosine * dx_px + sine * dy_px, cosine * dy_px - sine * dx_px, x, 1);
}

}  // namespace beadloop::sim
