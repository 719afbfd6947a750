// Which part of a bead's image turns with it, and which belongs to the optics.
#pragma once

#include <optional>

#include "kernel_names.hpp"
#include "templates/planes.hpp"

namespace beadloop::calibrating {

/// A film shows the two parts at one height only. So the optics' part is described in terms that hold at
/// every height: smooth changes of the rings' contrast, of their radius and of the light, and shares of the
/// shape itself. Images are samples in counts, on the knots of the bead's learnt image.
class ShapeSplit {
 public:
  /// The model must have an image. `arm` leads to its second body, if it has one.
  ShapeSplit(const BeadModel& model, const SplineGrid& grid, int roi_px, std::optional<Point> arm);

  /// All that is not round, at a height in intervals of the grid.
  [[nodiscard]] Plane shape_at(double z) const { return at(shape_, z); }
  /// The part that turns, as it is split now. At first that is all of the shape.
  [[nodiscard]] Plane turning_at(double z) const { return at(turning_, z); }
  /// The part that no second body explains.
  [[nodiscard]] Plane unexplained_at(double z) const { return at(shape_, z) - at(second_, z); }
  [[nodiscard]] LearntImage turning_image() const;

  /// Splits it so that the optics' part at `z` is as near as can be to what was seen to stand still.
  void fit_to(const Plane& fixed, double z);

 private:
  [[nodiscard]] Plane at(const Planes& planes, double z) const;
  /// The patterns that the optics can add to these rings.
  [[nodiscard]] Eigen::MatrixXf optics_of(const Plane& rings) const;
  /// Those, and then the shape and the second body.
  [[nodiscard]] Eigen::MatrixXf patterns_of(const Plane& rings, const Plane& shape,
                                            const Plane& second) const;

  SplineGrid grid_;
  int side_;
  float radius_px_;
  Planes round_, shape_, second_, turning_;
};

}  // namespace beadloop::calibrating
