#include "templates/planes.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>

#include "spline.hpp"

namespace beadloop::kernels {
namespace {

// The CPU's kernel takes differences of coefficients in 16 bits, also a little beyond the ends of the range.
constexpr float kMaxCoefficient = 12'000;

int side_of(const Planes& planes) {
  return static_cast<int>(std::lround(std::sqrt(planes.rows())));
}

void weigh_four(std::array<const float*, 4> rows, int first, const Eigen::Vector4f& weights, int count,
                float* __restrict to) {
  const auto [a, b, c, d] = rows;
  const std::array w{weights(0), weights(1), weights(2), weights(3)};
  for (int i = first; i < first + count; ++i)
    to[i - first] = w[0] * a[i] + w[1] * b[i] + (w[2] * c[i] + w[3] * d[i]);
}

/// Solves for the coefficients down each line, with the ends repeated, by Thomas's method.
void solve_down(Eigen::Map<Plane> plane) {
  const float beside = Stencil::of_spline(0).weights(0);
  const Eigen::Index last = plane.cols() - 1;
  Eigen::ArrayXf carried(last + 1);
  for (Eigen::Index y = 0; y <= last; ++y) {
    const float own = 1 - (y == 0 || y == last ? 1.0F : 2.0F) * beside;
    const float inverse = 1 / (own - (y > 0 ? beside * carried(y - 1) : 0));
    carried(y) = beside * inverse;
    if (y > 0) plane.col(y) -= beside * plane.col(y - 1);
    plane.col(y) *= inverse;
  }
  for (Eigen::Index y = last - 1; y >= 0; --y) plane.col(y) -= carried(y) * plane.col(y + 1);
}

}  // namespace

Eigen::Map<const Plane> plane_of(const Planes& planes, Eigen::Index index) {
  return {planes.col(index).data(), side_of(planes), side_of(planes)};
}

Stencil Stencil::of(int first, Taps taps, bool is_value) {
  return {first, {-taps.a, (is_value ? 1.0F : 0.0F) + taps.a - taps.b, taps.b - taps.c, taps.c}};
}

Stencil Stencil::of_spline(double offset) {
  const double whole = std::floor(offset);
  return of(static_cast<int>(whole) - 1, taps_at(static_cast<float>(offset - whole), BL_OMOMS).value, true);
}

Stencil Stencil::of_samples(double offset) {
  const double whole = std::floor(offset);
  // Lagrange's cubic is the B-spline less a sixth of its second derivative.
  return of(static_cast<int>(whole) - 1, taps_at(static_cast<float>(offset - whole), -1.0F / 6).value, true);
}

Plane filtered(const Eigen::Ref<const Plane>& from, const Stencil& across, const Stencil& down, int side,
               Beyond beyond) {
  const auto size = static_cast<int>(from.rows());
  const float outside = beyond == Beyond::edge ? 1 : 0;
  // The part of a padded line that lies inside.
  const int length = side + 3;
  const int start = std::clamp(-across.first, 0, length);
  const int count = std::clamp(size - across.first, 0, length) - start;
  Eigen::ArrayXf line(length);
  Plane result(side, side);
  for (int y = 0; y < side; ++y) {
    std::array<const float*, 4> rows{};
    Eigen::Vector4f weights = down.weights;
    for (int i = 0; i < 4; ++i) {
      const int at = y + down.first + i;
      rows[i] = from.col(std::clamp(at, 0, size - 1)).data();
      if (at < 0 || at >= size) weights(i) *= outside;
    }
    const auto at = [&](int x) {
      return outside * weights.dot(Eigen::Vector4f(rows[0][x], rows[1][x], rows[2][x], rows[3][x]));
    };
    std::fill_n(line.data(), start, at(0));
    std::fill(line.data() + start + count, line.data() + length, at(size - 1));
    if (count > 0) weigh_four(rows, start + across.first, weights, count, line.data() + start);
    weigh_four({line.data(), line.data() + 1, line.data() + 2, line.data() + 3}, 0, across.weights, side,
               &result(0, y));
  }
  return result;
}

void samples_to_coefficients(Planes& planes) {
  const int side = side_of(planes);
  for (auto column : planes.colwise()) {
    Eigen::Map<Plane> plane(column.data(), side, side);
    for (int axis = 0; axis < 2; ++axis) {
      solve_down(plane);
      plane.transposeInPlace();
    }
  }
}

Plane blended(const Planes& planes, double z, bool slope) {
  const SplinePlace place = axial_place(static_cast<int>(planes.cols()) - 3, z);
  const AxisTaps taps = taps_at(place.t, 0);
  const Eigen::Vector4f w = Stencil::of(0, slope ? taps.slope : taps.value, !slope).weights;
  const auto term = [&](int i) { return w(i) * plane_of(planes, place.first + i); };
  return term(0) + term(1) + term(2) + term(3);
}

Eigen::MatrixXd spline_basis(int intervals, const Eigen::VectorXd& places) {
  Eigen::MatrixXd basis = Eigen::MatrixXd::Zero(places.size(), intervals + 3);
  for (Eigen::Index i = 0; i < places.size(); ++i) {
    const SplinePlace place = axial_place(intervals, places(i));
    const Weights w = spline_weights(place.t);
    basis.block<1, 4>(i, place.first) << w.w0, w.w1, w.w2, w.w3;
  }
  return basis;
}

Eigen::MatrixXd knot_change(int from_intervals, int to_intervals) {
  const Eigen::VectorXd shares =
      Eigen::VectorXd::LinSpaced(std::max(from_intervals, 3 * to_intervals) + 1, 0, 1);
  const Eigen::MatrixXd to = spline_basis(to_intervals, to_intervals * shares);
  const Eigen::MatrixXd normal = to.transpose() * to;
  return normal.ldlt().solve(to.transpose() * spline_basis(from_intervals, from_intervals * shares));
}

LearntImage quantised(const Planes& coefficients, float peak) {
  LearntImage image{static_cast<int>(coefficients.cols()) - 3,
                    std::max({coefficients.cwiseAbs().maxCoeff(), peak, 1e-20F}) / kMaxCoefficient,
                    std::vector<std::int16_t>(coefficients.size())};
  const float per_unit = 1 / image.unit;
  std::transform(
      coefficients.data(), coefficients.data() + coefficients.size(), image.coefficients.begin(),
      [=](float value) { return static_cast<std::int16_t>(value * per_unit + std::copysign(0.5F, value)); });
  return image;
}

Planes coefficients_of(const LearntImage& image) {
  const Eigen::Index planes = image.z_intervals + 3;
  Planes coefficients(std::ssize(image.coefficients) / planes, planes);
  std::ranges::transform(image.coefficients, coefficients.data(),
                         [&](std::int16_t value) { return image.unit * static_cast<float>(value); });
  return coefficients;
}

}  // namespace beadloop::kernels
