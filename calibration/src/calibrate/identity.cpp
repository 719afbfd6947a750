#include "calibrate/identity.hpp"

#include <algorithm>
#include <boost/crc.hpp>

namespace beadloop::calibrating {
namespace {

class Checksum {
 public:
  template <class... Values>
  void add(const Values&... values) {
    (add_one(values), ...);
  }
  [[nodiscard]] std::uint32_t value() const { return crc_.checksum(); }

 private:
  void add_one(const LearntImage& image) { add(image.z_intervals, image.unit, image.coefficients); }
  template <class Value>
  void add_one(const Value& value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      crc_.process_bytes(&value, sizeof value);
    } else {
      add_one(value.size());
      crc_.process_bytes(value.data(), value.size() * sizeof(value[0]));
    }
  }

  boost::crc_32_type crc_;
};

}  // namespace

std::uint32_t id_of(const Calibration& calibration) {
  Checksum sum;
  const SplineGrid& grid = calibration.grid;
  sum.add(calibration.roi_px, calibration.beads, grid.radial_step_px, grid.radial_knots, grid.z_min_um,
          grid.z_max_um, grid.z_intervals);
  for (const BeadModel& m : calibration.models) {
    sum.add(m.intensity, m.noise_gain, m.noise_offset, m.residual, m.failure, m.image, m.gains, m.angular,
            m.backdrop, m.centre_px, m.unusable_below_um, m.unusable_above_um, m.clearance_px, m.warnings);
    if (const Turning& t = m.turning; m.has_angle())
      sum.add(t.image, t.centre_px, t.pivot_x_px, t.pivot_y_px, t.sway_um, t.widening);
    for (const NeighbourModel& neighbour : m.neighbours)
      sum.add(neighbour.x_px, neighbour.y_px, neighbour.image);
  }
  for (const Filter& filter : calibration.filters) {
    sum.add(filter.spec);
    if (filter.map) sum.add(filter.map->width, filter.map->values);
  }
  return std::max<std::uint32_t>(sum.value(), 1);
}

}  // namespace beadloop::calibrating
