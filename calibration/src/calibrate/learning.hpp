// Learning one bead, its neighbours and the sensor under it, by turns with tracking its stack.
#pragma once

#include <optional>
#include <span>

#include "calibrate/layer.hpp"
#include "calibrate/residual.hpp"
#include "calibrate/sensor_fit.hpp"
#include "calibrate/sighting.hpp"

namespace beadloop::calibrating {

/// What all beads of a calibration share.
struct StackFacts {
  SplineGrid grid;
  int roi_px;
  /// As in Job.
  float grain;
  /// Each frame's height, in intervals of the grid.
  std::vector<double> z;
  /// For a bead that is seen in all frames.
  AxialFit axial;
  Spectra spectra;
};

/// How a step weighs the pixels. The tracker's weights keep out debris, but also whatever the model has yet
/// to learn. Taken relative to a block's usual weight, they keep out only what passes by. That is done
/// leniently while the bead's own shape is unknown.
enum class Pixels : std::uint8_t { alike, weighted, relative, lenient };

class Learning {
 public:
  /// Keeps the frames that show rings. Both arguments must outlive it.
  Learning(std::span<const Crop> crops, const StackFacts& facts);

  [[nodiscard]] const std::vector<Sighting>& sightings() const { return sightings_; }
  /// The bead's mean place.
  [[nodiscard]] Point home() const { return home_; }
  [[nodiscard]] const BeadModel& model() const { return model_; }
  [[nodiscard]] const Layer& own() const { return layers_[0]; }
  [[nodiscard]] bool has_neighbours() const { return layers_.size() > 1; }
  /// Of a typical pixel at a typical height, in counts squared.
  [[nodiscard]] double residual_variance() const;
  /// Whether it is a round bead, alone on a flat sensor.
  [[nodiscard]] bool is_plain() const { return !has_neighbours() && own().is_round() && sensor_.is_flat(); }

  /// A first model of round beads, around their centres of symmetry. It must come before the others.
  void start();
  /// Fits every frame, and sets the model's residual from that.
  void track();
  void learn_sensor(Pixels pixels);
  /// Returns whether they have settled.
  bool learn_round_parts();
  /// Returns the largest change of a plane, as a share of the noise's energy in a region.
  double learn_own_image(Pixels pixels);
  void learn_neighbours_images(Pixels pixels);
  /// Moves the bead's image along z, so that the frames would be fitted at their logged heights. Returns
  /// whether that was by more than their error bars.
  bool tie_heights_to_log();
  /// Serves in place of that for a bead that moved along z by itself, and returns whether this one did.
  /// Nothing of its image may be learnt afterwards.
  bool take_out_wobble();
  /// From one frame in so many.
  void learn_noise(std::size_t period);

 private:
  [[nodiscard]] Residual residual_of(const Sighting& sighting, Pixels pixels) const;
  [[nodiscard]] const AxialFit& axial() const { return own_axial_ ? *own_axial_ : facts_->axial; }
  [[nodiscard]] float contrast() const { return level_ + model_.noise_offset; }
  /// Of one frame's noise in the region, in counts squared.
  [[nodiscard]] double noise_energy() const;
  /// As in Layer. Returns by how much that lowers each frame.
  Eigen::VectorXd shift_heights(const Eigen::VectorXd& shifts);
  void add_neighbours();
  void learn_layer(std::size_t index, Pixels pixels, bool round_only);
  [[nodiscard]] float darkest() const;
  void update_model();
  void set_residual();

  const StackFacts* facts_;
  int side_;
  std::vector<Sighting> sightings_;
  Eigen::MatrixXd first_projections_;
  std::optional<AxialFit> own_axial_;
  Point home_;
  int intervals_ = 0;
  /// The smooth curves along z that the remainders follow: their coefficients, and their values at each
  /// frame.
  Eigen::MatrixXd modes_;
  Eigen::MatrixXf modes_by_frame_;
  /// The bead's, and then its neighbours'.
  std::vector<Layer> layers_;
  /// The median of each block's weight over the frames.
  Plane usual_weights_;
  SensorFit sensor_;
  BeadModel model_;
  float level_ = 0;
};

}  // namespace beadloop::calibrating
