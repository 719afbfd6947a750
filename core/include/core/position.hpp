#pragma once

#include <cstdint>
#include <limits>
#include <numbers>

namespace beadloop {

/// x is the column and y the row; the first pixel's centre is (0, 0).
struct Point {
  double x_px = 0;
  double y_px = 0;

  friend Point operator+(const Point& a, const Point& b) { return {a.x_px + b.x_px, a.y_px + b.y_px}; }
  friend Point operator-(const Point& a, const Point& b) { return {a.x_px - b.x_px, a.y_px - b.y_px}; }
};

/// The bits of a position's status, as they go on the wire.
namespace status {
inline constexpr std::uint32_t kValid = 1;
inline constexpr std::uint32_t kLost = 2;
inline constexpr std::uint32_t kPoorFit = 4;
inline constexpr std::uint32_t kOutOfRange = 8;
inline constexpr std::uint32_t kAtEdge = 16;
inline constexpr std::uint32_t kSaturated = 32;
inline constexpr std::uint32_t kCrowded = 64;
inline constexpr std::uint32_t kNoZ = 128;
}  // namespace status

/// How a reference bead stands with the others. Recordings store it, in four bytes.
// NOLINTNEXTLINE(performance-enum-size)
enum class Standing : std::uint32_t {
  /// Also for a bead that is no reference.
  sound = 0,
  /// It has moved against the others, which are used without it.
  left_out = 1,
  /// It is one of two that have moved against each other.
  in_doubt = 2
};

inline constexpr double kTurnRad = 2 * std::numbers::pi;

inline constexpr float kUnknown = std::numeric_limits<float>::quiet_NaN();

/// One bead in one frame. The coordinates of a position that is not valid are NaN.
struct Position {
  double x_px = kUnknown;
  double y_px = kUnknown;
  double z_um = kUnknown;
  float sigma_x_px = kUnknown;
  float sigma_y_px = kUnknown;
  float sigma_z_um = kUnknown;
  float misfit = kUnknown;
  std::uint32_t status = status::kLost;
  Standing standing = Standing::sound;
  /// How far it has turned since its stack, from +x towards +y. Whole turns count from its first valid frame.
  /// It is NaN for a bead without an angle.
  double angle_rad = kUnknown;
  float sigma_angle_rad = kUnknown;

  [[nodiscard]] bool valid() const { return (status & status::kValid) != 0; }
};

}  // namespace beadloop
