#include "engine/live/motion_meter.hpp"

#include <algorithm>

#include "core/clock.hpp"

namespace beadloop {
namespace {

// Long enough for a tether at a piconewton to explore its range.
constexpr std::int64_t kStretchNs = 2 * kNsPerSecond;
// With fewer, a standard deviation is uncertain by more than a sixth.
constexpr int kLeastFrames = 20;
// A tether of 0.5 um at 50 pN lets a bead wander by 6 nm along the field, and by 9 nm across it.
constexpr double kStuckUm = 0.004;

}  // namespace

void MotionMeter::add(std::int64_t time_ns, const Physical& at, double zero_um) {
  if (sums_.frames++ == 0) sums_.start_ns = time_ns;
  if (at.valid()) {
    const Triple um{at.um[0], at.um[1], at.um[2] + zero_um};
    if (sums_.valid++ == 0) sums_.origin_um = um;
    for (int axis = 0; axis < 3; ++axis) {
      const double distance = um[axis] - sums_.origin_um[axis];
      sums_.um[axis] += distance;
      sums_.um2[axis] += distance * distance;
    }
    sums_.sideways_error_um2 += (at.sigma_um[0] * at.sigma_um[0] + at.sigma_um[1] * at.sigma_um[1]) / 2;
  }
  if (time_ns - sums_.start_ns < kStretchNs || sums_.frames < kLeastFrames) return;
  summary_ = summarised();
  sums_ = {};
}

MotionMeter::Summary MotionMeter::summarised() const {
  const double count = sums_.valid;
  Summary summary{count / sums_.frames};
  if (sums_.valid < kLeastFrames) return summary;
  summary.mean_z_um = sums_.origin_um[2] + sums_.um[2] / count;
  Triple variance{};
  for (int axis = 0; axis < 3; ++axis) {
    variance[axis] = (sums_.um2[axis] - sums_.um[axis] * sums_.um[axis] / count) / (count - 1);
    summary.noise_um[axis] = std::sqrt(std::max(variance[axis], 0.0));
  }
  const double error_um2 = sums_.sideways_error_um2 / count;
  const double motion_um2 = (variance[0] + variance[1]) / 2 - error_um2;
  // Three standard errors of a variance from twice that many values.
  const double margin_um2 = 3 * error_um2 / std::sqrt(count);
  if (std::abs(motion_um2 - kStuckUm * kStuckUm) > margin_um2)
    summary.stuck = motion_um2 < kStuckUm * kStuckUm;
  return summary;
}

}  // namespace beadloop
