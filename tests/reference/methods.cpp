#include "reference/methods.hpp"

#include <Eigen/Core>
#include <Eigen/LU>
#include <functional>
#include <numbers>

#include "reference/surface.hpp"

namespace beadloop::reference {
namespace {

using Eigen::ArrayXd;
using Eigen::Vector2d;
using std::numbers::pi;

/// The region centred on a point.
class Region {
 public:
  Region(const ImageView& image, int roi_px, const Vector2d& centre)
      : pixels_(to_floats(image)),
        width_(image.format.width),
        roi_(roi_px),
        corner_((centre.array() - (roi_px - 1) / 2.0).round().cast<int>()) {}

  [[nodiscard]] double at(int x, int y) const { return pixels_[y * width_ + x]; }

  [[nodiscard]] double between(Vector2d p) const {
    p = p.array().max(corner_.cast<double>()).min(corner_.cast<double>() + (roi_ - 1.001));
    const int x = static_cast<int>(p.x());
    const int y = static_cast<int>(p.y());
    return std::lerp(std::lerp(at(x, y), at(x + 1, y), p.x() - x),
                     std::lerp(at(x, y + 1), at(x + 1, y + 1), p.x() - x), p.y() - y);
  }

  void each(int border, const std::function<void(int, int)>& visit) const {
    for (int y = border; y < roi_ - border; ++y) {
      for (int x = border; x < roi_ - border; ++x) visit(corner_.x() + x, corner_.y() + y);
    }
  }

 private:
  std::vector<float> pixels_;
  int width_;
  int roi_;
  Eigen::Array2i corner_;
};

struct Rings {
  ArrayXd radii;
  ArrayXd weights;
  int angles;

  Rings(const Method& method, int roi_px) {
    const double end = method.max_radius_px > 0 ? method.max_radius_px : roi_px / 2.0 - 1;
    const auto count = std::lround((end - method.min_radius_px) * method.radial_coverage);
    radii = ArrayXd::LinSpaced(count + 1, method.min_radius_px, end).head(count);
    const std::vector<double>& given = method.radial_weights;
    weights = given.empty() ? radii : ArrayXd::LinSpaced(count, given.front(), given.back());
    angles = static_cast<int>(std::lround(pi / 2 * end * method.angular_coverage));
  }

  /// The mean over `quarters` quarter turns from the angle `from`.
  [[nodiscard]] ArrayXd arc(const Region& region, const Vector2d& centre, double from, int quarters) const {
    return radii.unaryExpr([&](double r) {
      double sum = 0;
      for (int k = 0; k < quarters * angles; ++k) {
        const double angle = from + (k + 0.5) * pi / 2 / angles;
        sum += region.between(centre + r * Vector2d(std::cos(angle), std::sin(angle)));
      }
      return sum / (quarters * angles);
    });
  }

  [[nodiscard]] ArrayXd band(const Region& region, const Vector2d& centre, double angle, int width) const {
    const Vector2d along(std::cos(angle), std::sin(angle));
    return radii.unaryExpr([&](double r) {
      double sum = 0;
      for (int k = 0; k < width; ++k)
        sum += region.between(centre + r * along + (k - (width - 1) / 2.0) * Vector2d(-along.y(), along.x()));
      return sum / width;
    });
  }
};

Vector2d mirror_step(const Region& region, int roi_px, const Method& method, const Vector2d& c) {
  const Rings rings(method, roi_px);
  const bool qi = method.kind == MethodKind::qi;
  const auto side = [&](double angle) {
    return qi ? rings.arc(region, c, angle - pi / 2, 2)
              : rings.band(region, c, angle, method.band_px > 0 ? method.band_px : roi_px / 2);
  };
  const auto inner = rings.radii.size() - 2;
  const ArrayXd w = qi ? ArrayXd(rings.weights.segment(1, inner)) : ArrayXd::Ones(inner);
  Vector2d step;
  for (int axis = 0; axis < 2; ++axis) {
    const ArrayXd ahead = side(axis * pi / 2);
    const ArrayXd behind = side(axis * pi / 2 + pi);
    const ArrayXd slope = (ahead + behind).tail(inner) - (ahead + behind).head(inner);
    step(axis) = -2 * (w * (ahead - behind).segment(1, inner) * slope).sum() / (w * slope.square()).sum() *
                 (rings.radii(1) - rings.radii(0));
  }
  return step;
}

Vector2d mass_step(const Region& region, int roi_px, const Vector2d& c) {
  const double radius = roi_px / 2.0;
  const auto visit = [&](const auto& body) {
    region.each(0, [&](int x, int y) {
      const Eigen::Vector3d d(1, x - c.x(), y - c.y());
      body(std::clamp((radius * radius - d.tail<2>().squaredNorm()) / (2 * radius), 0.0, 1.0), d,
           region.at(x, y));
    });
  };
  Eigen::Matrix3d normal = Eigen::Matrix3d::Zero();
  Eigen::Vector3d right = Eigen::Vector3d::Zero();
  visit([&](double w, const Eigen::Vector3d& d, double value) {
    normal += w * d * d.transpose();
    right += w * d * value;
  });
  const Eigen::Vector3d plane = normal.inverse() * right;
  double variance = 0;
  visit([&](double w, const Eigen::Vector3d& d, double value) {
    variance += w * std::pow(value - plane.dot(d), 2) / normal(0, 0);
  });
  Eigen::Vector3d moments = Eigen::Vector3d::Zero();
  visit([&](double w, const Eigen::Vector3d& d, double value) {
    moments += w * std::max(std::abs(value - plane.dot(d)) - std::sqrt(variance), 0.0) * d;
  });
  return moments.tail<2>() / moments(0);
}

Vector2d symmetry_step(const Region& region, int roi_px, const Vector2d& c) {
  const double radius = roi_px / 2.0 - 1 - roi_px / 16.0;
  Eigen::Matrix2d normal = Eigen::Matrix2d::Zero();
  Vector2d right = Vector2d::Zero();
  region.each(1, [&](int x, int y) {
    Vector2d across = Vector2d::Zero();
    for (const int k : {-1, 0, 1}) {
      across += (k == 0 ? 10 : 3) * Vector2d(region.at(x + k, y + 1) - region.at(x + k, y - 1),
                                             region.at(x - 1, y + k) - region.at(x + 1, y + k));
    }
    const Vector2d d = Vector2d(x, y) - c;
    const double q = d.squaredNorm() / (radius * radius);
    const double w = std::pow(std::max(1 - q, 0.0), 2) / (1 + 6 * q);
    normal += w * across * across.transpose();
    right += w * across * across.dot(d);
  });
  return normal.inverse() * right;
}

}  // namespace

Point centre(const ImageView& image, int roi_px, const Method& method, Point start) {
  Vector2d c(start.x_px, start.y_px);
  for (int iteration = 0; iteration < 30; ++iteration) {
    const Region region(image, roi_px, c);
    if (method.kind == MethodKind::com) {
      c += mass_step(region, roi_px, c);
    } else {
      c += method.kind == MethodKind::symmetry ? symmetry_step(region, roi_px, c)
                                               : mirror_step(region, roi_px, method, c);
    }
  }
  return {c.x(), c.y()};
}

std::vector<double> gaussian(const ImageView& image, int roi_px, bool poisson, std::vector<double> start) {
  using Vector = Eigen::Matrix<double, 5, 1>;
  Eigen::Map<Vector> p(start.data());
  for (int iteration = 0; iteration < 30; ++iteration) {
    const Region region(image, roi_px, p.head<2>());
    Eigen::Matrix<double, 5, 5> normal = Eigen::Matrix<double, 5, 5>::Zero();
    Vector right = Vector::Zero();
    region.each(0, [&](int x, int y) {
      const auto model = [&](const Vector& q) {
        return q(2) * std::exp(-0.5 * std::pow(std::hypot(x - q(0), y - q(1)) / q(3), 2)) + q(4);
      };
      Vector slopes;
      for (int i = 0; i < 5; ++i) slopes(i) = (model(p + 1e-6 * Vector::Unit(i)) - model(p)) / 1e-6;
      const double w = poisson ? 1 / model(p) : 1;
      normal += w * slopes * slopes.transpose();
      right += w * slopes * (region.at(x, y) - model(p));
    });
    p += normal.inverse() * right;
  }
  return start;
}

double height_um(const ImageView& image, const Calibration& calibration, const Method& method, Point centre) {
  const Rings rings(method, calibration.roi_px);
  const Vector2d c(centre.x_px, centre.y_px);
  const auto normalised = [&](const ArrayXd& profile) {
    const ArrayXd centred = profile - (rings.weights * profile).sum() / rings.weights.sum();
    return ArrayXd(centred / std::sqrt((rings.weights * centred.square()).sum()));
  };
  const ArrayXd seen = normalised(rings.arc(Region(image, calibration.roi_px, c), c, 0, 4));
  const auto distance = [&](double z_um) {
    // Bilinear interpolation blurs with a triangle on each axis.
    const ArrayXd expected = rings.radii.unaryExpr([&](double r) {
      double sum = 0;
      for (int i = -3; i <= 3; ++i) {
        for (int j = -3; j <= 3; ++j) {
          sum +=
              (4 - std::abs(i)) * (4 - std::abs(j)) *
              intensity(calibration.grid, calibration.models[0], std::hypot(r + i / 3.873, j / 3.873), z_um);
        }
      }
      return sum;
    });
    return (rings.weights * (normalised(expected) - seen).square()).sum();
  };
  double low = calibration.grid.z_min_um;
  double high = calibration.grid.z_max_um;
  while (high - low > 1e-6) {
    const double a = std::lerp(low, high, 0.45);
    const double b = std::lerp(low, high, 0.55);
    if (distance(a) < distance(b)) {
      high = b;
    } else {
      low = a;
    }
  }
  return low;
}

}  // namespace beadloop::reference
