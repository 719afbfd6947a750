#include "reference/fit.hpp"

#include <Eigen/Core>
#include <Eigen/LU>

#include "reference/surface.hpp"

namespace beadloop::reference {

namespace {

double backdrop_at(const Calibration& calibration, int bead, int x, int y) {
  const int roi = calibration.roi_px;
  const std::int64_t column = x - std::lround(calibration.beads[bead].x_px) + roi / 2;
  const std::int64_t row = y - std::lround(calibration.beads[bead].y_px) + roi / 2;
  const std::vector<float>& backdrop = calibration.models[bead].backdrop;
  return backdrop.empty() || std::min(column, row) < 0 || std::max(column, row) >= roi
             ? 1
             : backdrop[row * roi + column];
}

}  // namespace

Position fit(const ImageView& image, const Calibration& calibration, int bead, const Position& start) {
  using Vector = Eigen::Matrix<double, 7, 1>;
  using Matrix = Eigen::Matrix<double, 7, 7>;
  const BeadModel& model = calibration.models[bead];
  const std::vector<float> pixels = to_floats(image);
  const int roi = calibration.roi_px;
  const int left = static_cast<int>(std::lround(start.x_px - (roi - 1) / 2.0));
  const int top = static_cast<int>(std::lround(start.y_px - (roi - 1) / 2.0));

  // x, y, z, offset, light, and the light's slopes.
  Vector p{start.x_px, start.y_px, start.z_um, -model.noise_offset, 1, 0, 0};
  Matrix covariance;
  for (int iteration = 0; iteration < 6; ++iteration) {
    Matrix normal = Matrix::Zero();
    Vector right = Vector::Zero();
    double squares = 0;
    int count = 0;
    for (int y = top; y < top + roi; ++y) {
      for (int x = left; x < left + roi; ++x) {
        if (std::hypot(x - p(0), y - p(1)) >= calibration.grid.radius_px()) continue;
        if (pixels[y * image.format.width + x] >= image.format.full_scale) continue;
        const auto rings = [&](double dx, double dy, double dz) {
          return intensity(calibration.grid, model, x - p(0) - dx, y - p(1) - dy, p(2) + dz) +
                 model.noise_offset;
        };
        constexpr double kStep = 1e-5;
        const double here = rings(0, 0, 0);
        const double u = x - start.x_px;
        const double v = y - start.y_px;
        const double light = p(4) + p(5) * u + p(6) * v;
        Vector slopes{rings(kStep, 0, 0) - here,
                      rings(0, kStep, 0) - here,
                      rings(0, 0, kStep) - here,
                      1,
                      here,
                      u * here,
                      v * here};
        slopes.head<3>() *= p(4) / kStep;
        const double residual =
            pixels[y * image.format.width + x] * backdrop_at(calibration, bead, x, y) - p(3) - light * here;
        normal += slopes * slopes.transpose() / here;
        right += slopes * residual / here;
        squares += residual * residual / here;
        ++count;
      }
    }
    const Matrix inverse = normal.inverse();
    p += inverse * right;
    covariance = inverse * squares / (count - 7);
  }
  const Eigen::Vector3f sigma = covariance.diagonal().head<3>().cwiseSqrt().cast<float>();
  return {p(0), p(1), p(2), sigma(0), sigma(1), sigma(2), kUnknown, status::kValid};
}

}  // namespace beadloop::reference
