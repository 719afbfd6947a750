#include "sim/optics.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <boost/math/interpolators/cardinal_cubic_b_spline.hpp>
#include <cmath>
#include <complex>
#include <numbers>
#include <utility>

#include "core/parallel.hpp"

namespace beadloop::sim {
namespace {

using Complex = std::complex<double>;

constexpr double kWaterIndex = 1.333;
constexpr double kRelativeBandwidth = 0.02;
constexpr double kLampAngle = 0.03;
constexpr double kLeastBlurUm = 0.04;
constexpr double kPlaneStepUm = 0.05;
constexpr double kZMarginUm = 0.3;
constexpr double kRadialStepUm = 0.04;

struct MieTerm {
  Complex electric;
  Complex magnetic;
};

/// The partial waves of a sphere of size parameter `x` and relative index `m`.
std::vector<MieTerm> mie_terms(double x, Complex m) {
  const int count = static_cast<int>(x + 4 * std::cbrt(x) + 2);
  // The logarithmic derivative inside the sphere is stable only when it is worked out downwards.
  const Complex inner = m * x;
  std::vector<Complex> derivative(std::max(count, static_cast<int>(std::abs(inner))) + 16);
  for (std::size_t n = derivative.size() - 1; n > 0; --n) {
    const Complex ratio = static_cast<double>(n) / inner;
    derivative[n - 1] = ratio - 1.0 / (derivative[n] + ratio);
  }
  // The outgoing Riccati-Bessel function; its real part is the regular one.
  Complex before(std::cos(x), std::sin(x));
  Complex outgoing(std::sin(x), -std::cos(x));
  std::vector<MieTerm> terms;
  for (int n = 1; n <= count; ++n) {
    before = std::exchange(outgoing, (2 * n - 1) / x * outgoing - before);
    const auto coefficient = [&](Complex surface) {
      return (surface * outgoing.real() - before.real()) / (surface * outgoing - before);
    };
    terms.push_back({coefficient(derivative[n] / m + n / x), coefficient(derivative[n] * m + n / x)});
  }
  return terms;
}

/// The scattering amplitude at an angle, averaged over both polarisations.
Complex amplitude(const std::vector<MieTerm>& terms, double cosine) {
  Complex sum;
  double pi_before = 0;
  double pi = 1;
  for (int n = 1; n <= std::ssize(terms); ++n) {
    const double tau = n * cosine * pi - (n + 1) * pi_before;
    sum += (n + 0.5) / (n * (n + 1.0)) * (terms[n - 1].electric + terms[n - 1].magnetic) * (pi + tau);
    pi_before = std::exchange(pi, ((2 * n + 1) * cosine * pi - (n + 1) * pi_before) / n);
  }
  return sum;
}

/// Intensity as [radius][plane] for one wavelength, as a sum of the plane waves that the objective accepts.
/// A positive z puts the focus on the lamp's side of the bead, where labs work.
Eigen::MatrixXd coherent_image(const Settings& s, double wavelength_um, const Eigen::VectorXd& z_um,
                               int radii) {
  const double k = 2 * std::numbers::pi * kWaterIndex / wavelength_um;
  const std::vector<MieTerm> terms =
      mie_terms(k * s.bead_radius_um, Complex(s.bead_index, s.bead_absorption) / kWaterIndex);
  const double widest = std::asin(s.aperture / kWaterIndex);
  const double fastest_phase = k * (radii * kRadialStepUm + z_um.cwiseAbs().maxCoeff() + s.bead_radius_um);
  const int angles = 64 + static_cast<int>(fastest_phase * widest);

  Eigen::MatrixXd bessel(radii, angles);
  Eigen::MatrixXcd waves(angles, z_um.size());
  for (int a = 0; a < angles; ++a) {
    const double angle = (a + 0.5) * widest / angles;
    // A real pupil's edge is soft: the lamp's size smears it.
    const double pupil =
        std::pow(std::sin(std::min((1 - angle / widest) / 0.25, 1.0) * std::numbers::pi / 2), 2);
    const Complex wave = -amplitude(terms, std::cos(angle)) * pupil * std::sin(angle) * (widest / angles);
    for (int z = 0; z < z_um.size(); ++z)
      waves(a, z) = wave * std::polar(1.0, k * z_um(z) * (1 - std::cos(angle)));
    for (int r = 0; r < radii; ++r) bessel(r, a) = j0(k * r * kRadialStepUm * std::sin(angle));
  }
  const Eigen::MatrixXd real = bessel * waves.real().eval();
  const Eigen::MatrixXd imaginary = bessel * waves.imag().eval();
  return (real.array() + 1).square() + imaginary.array().square() - 1;
}

using Spline = boost::math::interpolators::cardinal_cubic_b_spline<double>;

/// The radial profile of the image after a Gaussian blur. Beyond its end the image is taken as constant.
Spline blurred(const Eigen::VectorXd& sharp, double sigma_um) {
  const Spline image(sharp.data(), sharp.size(), 0, kRadialStepUm, 0);
  const double end_um = static_cast<double>(sharp.size() - 1) * kRadialStepUm;
  const int half = std::clamp(static_cast<int>(3 * sigma_um / 0.15) + 1, 3, 12);
  const double step = 3.0 / half;
  Eigen::VectorXd sum = Eigen::VectorXd::Zero(sharp.size());
  double weights = 0;
  for (int i = -half; i <= half; ++i) {
    for (int j = 0; j <= half; ++j) {
      const double weight = (j == 0 ? 1 : 2) * std::exp(-0.5 * step * step * (i * i + j * j));
      weights += weight;
      for (int r = 0; r < sharp.size(); ++r) {
        const double along = r * kRadialStepUm + i * step * sigma_um;
        const double across = j * step * sigma_um;
        sum(r) += weight * image(std::min(std::sqrt(along * along + across * across), end_um));
      }
    }
  }
  sum /= weights;
  return {sum.data(), static_cast<std::size_t>(sum.size()), 0, kRadialStepUm, 0};
}

/// Samples rings(r_px) as Optics::profile() gives it, fading out over the last quarter of the reach.
std::vector<float> faded(double reach_px, const auto& rings) {
  const int samples = static_cast<int>(reach_px * Optics::kSamplesPerPx);
  std::vector<float> profile(samples + 2);
  for (int i = 0; i < samples; ++i) {
    const double fade =
        std::pow(std::sin(std::min(4.0 * (samples - i) / samples, 1.0) * std::numbers::pi / 2), 2);
    profile[i] = static_cast<float>(fade * rings(1.0 * i / Optics::kSamplesPerPx));
  }
  return profile;
}

}  // namespace

Optics::Optics(const Settings& settings, double reach_px, const RingTable& table)
    : step_um_((settings.z_max_um - settings.z_min_um) / static_cast<double>(table.contrast.size() - 1)),
      first_z_um_(settings.z_min_um - step_um_) {
  for (const std::vector<double>& row : table.contrast) {
    const Spline rings(row.data(), row.size(), table.first_radius_px, table.radius_step_px);
    planes_.push_back(faded(reach_px, [&](double r_px) {
      return rings(std::clamp(r_px, table.first_radius_px, table.last_radius_px()));
    }));
  }
  if (table.z_um.back() < table.z_um.front()) std::ranges::reverse(planes_);
  // Interpolating up to the ends takes one more plane beyond each.
  const auto beyond = [](std::vector<float> end, const std::vector<float>& inner) {
    for (std::size_t i = 0; i < end.size(); ++i) end[i] = 2 * end[i] - inner[i];
    return end;
  };
  planes_.insert(planes_.begin(), beyond(planes_[0], planes_[1]));
  planes_.push_back(beyond(planes_.back(), planes_[planes_.size() - 2]));
}

Optics::Optics(const Settings& settings, double reach_px)
    : step_um_(kPlaneStepUm), first_z_um_(settings.z_min_um - kZMarginUm) {
  const int planes = static_cast<int>((settings.z_max_um + kZMarginUm - first_z_um_) / kPlaneStepUm) + 2;
  const Eigen::VectorXd z_um =
      Eigen::VectorXd::LinSpaced(planes, first_z_um_, first_z_um_ + (planes - 1) * kPlaneStepUm);
  const int radii = static_cast<int>((reach_px * settings.pixel_um + 1) / kRadialStepUm);
  Eigen::MatrixXd image = Eigen::MatrixXd::Zero(radii, planes);
  for (const double detuning : {-kRelativeBandwidth, 0.0, kRelativeBandwidth}) {
    image += coherent_image(settings, settings.wavelength_um * (1 + detuning), z_um, radii) / 3;
  }

  planes_.resize(planes);
  parallel_for(planes, [&](std::int64_t plane) {
    const Spline rings = blurred(image.col(plane), std::hypot(kLeastBlurUm, kLampAngle * z_um(plane)));
    planes_[plane] = faded(reach_px, [&](double r_px) { return rings(r_px * settings.pixel_um); });
  });
}

std::vector<float> Optics::profile(double z_um) const {
  // Lagrange's cubic through the four nearest planes.
  const double place =
      std::clamp((z_um - first_z_um_) / step_um_, 1.0, static_cast<double>(planes_.size()) - 2.001);
  const auto plane = static_cast<std::size_t>(place);
  const auto t = static_cast<float>(place - static_cast<double>(plane));
  std::vector<float> result(planes_[0].size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i] = t * (t - 1) * ((t + 1) * planes_[plane + 2][i] - (t - 2) * planes_[plane - 1][i]) / 6 +
                (t + 1) * (t - 2) * ((t - 1) * planes_[plane][i] - t * planes_[plane + 1][i]) / 2;
  }
  return result;
}

}  // namespace beadloop::sim
