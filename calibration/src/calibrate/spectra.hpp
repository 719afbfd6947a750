// Telling signal from noise by spatial frequency.
#pragma once

#include <span>

#include "kernel_names.hpp"
#include "templates/planes.hpp"

namespace beadloop::calibrating {

/// The orthonormal cosine transform of square planes, and bands of frequency that are rings around 0.
class Spectra {
 public:
  explicit Spectra(int side);

  [[nodiscard]] Plane forward(const Eigen::Ref<const Plane>& plane) const;
  [[nodiscard]] Plane inverse(const Plane& spectrum) const;

  /// How many coefficients each band has.
  [[nodiscard]] const Eigen::ArrayXf& counts() const { return counts_; }
  /// The mean in each band, and the plane that has one value in each.
  [[nodiscard]] Eigen::ArrayXf means_of(const Plane& spectrum) const;
  [[nodiscard]] Plane spread(const Eigen::ArrayXf& by_band) const;

  /// The power in each band beyond that of the noise, or 0 where chance would explain it.
  [[nodiscard]] Eigen::ArrayXf signal_in(const Plane& spectrum, const Eigen::ArrayXf& noise) const;

  /// Shrinks the noise out of planes that each have their own, with this power in each band. They are split
  /// into principal components, and each of those gets its own Wiener filter.
  [[nodiscard]] Planes denoised(const Planes& planes, const Eigen::ArrayXf& noise) const;

 private:
  Eigen::MatrixXf cosines_;
  Eigen::ArrayXXi bands_;
  Eigen::ArrayXf counts_;
};

}  // namespace beadloop::calibrating
