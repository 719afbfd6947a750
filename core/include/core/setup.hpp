#pragma once

#include <memory>
#include <optional>

#include "core/calibration.hpp"
#include "core/image.hpp"
#include "core/method.hpp"

namespace beadloop {

inline constexpr std::uint32_t kLastBeadId = 1'000'000'000;
/// No stage travels further than a metre.
inline constexpr double kMaxHeightUm = 1e6;
inline constexpr Setting kBeadsSetting{"beads", 0, kLastBeadId, "Beads, by their numbers"};

struct TrackedBead {
  /// Its number in datagrams and traces, which it keeps when others come and go.
  std::uint32_t id = 0;
  /// Where it was listed, and where the tracker first looks for it.
  Point home;
  Point start;
  /// The calibration that has its model, and which that is. A bead with null and -1 has no z.
  std::shared_ptr<const Calibration> calibration;
  int model = -1;
  bool reference = false;
  /// The height that is reported as 0.
  double zero_um = 0;

  /// Also if neither has one.
  [[nodiscard]] bool has_model_of(const TrackedBead& other) const {
    return calibration == other.calibration && model == other.model;
  }
  [[nodiscard]] bool has_angle() const { return calibration && calibration->models[model].has_angle(); }
  /// Why calibration set it aside, or nothing.
  [[nodiscard]] std::string failure() const { return calibration ? calibration->models[model].failure : ""; }
};

/// All that decides which positions come out of a frame. A run goes from one to the next between two frames.
struct RunSetup {
  /// Rises with every change.
  std::uint32_t generation = 0;
  /// Rises whenever the beads or their models change, and whenever the tracker starts afresh.
  std::uint32_t tracker = 0;
  /// What `tracker` was when that last happened: all beads then forgot what they had learnt of the sensor,
  /// and were sought from their `start`.
  std::uint32_t fresh_tracker = 0;
  ImageFormat format;
  /// The newest, which may have no models. Every bead's has its region size and its filters.
  std::shared_ptr<const Calibration> calibration;
  Method method;
  /// By rising id.
  std::vector<TrackedBead> beads;
  double pixel_um = 1;
  double axial_scale = 1;
  /// 0 if unknown.
  double exposure_s = 0;

  /// For the calibration's own beads.
  static RunSetup of(Calibration calibration, const ImageFormat& format, double pixel_um);
  static RunSetup sharing(std::shared_ptr<const Calibration> calibration, const ImageFormat& format,
                          double pixel_um);

  [[nodiscard]] std::optional<std::size_t> find(std::uint32_t id) const;
  /// Throws InputError if there is no such bead.
  [[nodiscard]] std::size_t index_of(std::uint32_t id) const;
  /// The width of a region on the sensor.
  [[nodiscard]] double sensor_roi_px() const { return calibration->roi_px / scale_of(calibration->filters); }
  [[nodiscard]] bool has_z() const;
  /// Whether a bead has an angle, or was filmed for one.
  [[nodiscard]] bool reports_angles() const;
  /// Makes just these the references. Throws InputError if one cannot serve.
  void set_references(const std::vector<std::uint32_t>& ids);
};

}  // namespace beadloop
