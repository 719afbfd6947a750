#include "filters/recursion.hpp"

#include <array>
#include <cmath>
#include <complex>
#include <tuple>

namespace beadloop::kernels {
namespace {

/// exp(-u^2 / 2) for u >= 0, as a sum of exp(-decay u) (cosine cos(pace u) + sine sin(pace u)), fitted by
/// least squares.
struct Wave {
  double decay, pace, cosine, sine;
};
constexpr std::array<Wave, BL_MAX_SECTIONS> kGaussianWaves{
    {{2.1820147517, 0.5265714608, 3.1527088129, 7.2995124473},
     {2.1509033253, 1.6160251161, -2.3109546596, -0.9153876008},
     {2.0784975288, 2.8565391426, 0.1582380082, -0.0442718547}}};

struct State {
  double s, t;
  [[nodiscard]] State next(const Section& k) const { return {k.p * s + k.q * t, s + k.r * t}; }
};

float narrowed(double value) {
  return static_cast<float>(value);
}

/// For the poles middle +- sqrt(discriminant).
Section section_with_poles(double middle, double discriminant) {
  const double spread = std::sqrt(std::max(discriminant, 0.0));
  Section k{narrowed(middle + spread), narrowed(std::min(discriminant, 0.0)), narrowed(middle - spread)};
  const double steady_t = 1 / ((1.0 - k.p) * (1.0 - k.r) - k.q);
  k.steady_s = narrowed((1.0 - k.r) * steady_t);
  k.steady_t = narrowed(steady_t);
  State from_s{1, 0};
  State from_t{0, 1};
  for (int i = 0; i < BL_TILE; ++i) {
    from_s = from_s.next(k);
    from_t = from_t.next(k);
  }
  k.leap_ss = narrowed(from_s.s);
  k.leap_st = narrowed(from_t.s);
  k.leap_ts = narrowed(from_s.t);
  k.leap_tt = narrowed(from_t.t);
  return k;
}

/// Makes the section weigh the pixels 1 and 2 away with `first` and `second`.
void set_response(Section& k, double first, double second, bool forward, bool backward) {
  const auto [s, t] = std::pair(narrowed(first), narrowed(second - first * k.p));
  if (forward) std::tie(k.before_s, k.before_t) = std::pair(s, t);
  if (backward) std::tie(k.after_s, k.after_t) = std::pair(s, t);
}

}  // namespace

Recursion recursion_of(std::span<const double> b0_a1_a2, bool forward, bool backward) {
  if (!forward && !backward) return kNoRecursion;
  Recursion recursion{.sections = 1};
  Section& k = recursion.section[0] =
      section_with_poles(-b0_a1_a2[1] / 2, b0_a1_a2[1] * b0_a1_a2[1] / 4 - b0_a1_a2[2]);
  // The rest follows the poles as they were rounded, and keeps the gain for a constant.
  const double a1 = -static_cast<double>(k.p) - k.r;
  const double a2 = static_cast<double>(k.p) * k.r - k.q;
  const double at_one = (1.0 - k.p) * (1.0 - k.r) - k.q;
  const double b0 = b0_a1_a2[0] * at_one / (1 + b0_a1_a2[1] + b0_a1_a2[2]);
  double own = b0;
  double first = -a1 * b0;
  if (forward && backward) {
    // One direction after the other responds with the autocorrelation of either.
    own = b0 * b0 * (1 + a2) / ((1 - a2) * at_one * ((1.0 + k.p) * (1.0 + k.r) - k.q));
    first = -a1 * own / (1 + a2);
  }
  recursion.own = narrowed(own);
  set_response(k, first, -a1 * first - a2 * own, forward, backward);
  return recursion;
}

Recursion gaussian_recursion(double sigma_px) {
  Recursion recursion{.sections = BL_MAX_SECTIONS};
  double own = 0;
  double sum = 0;
  for (int i = 0; i < BL_MAX_SECTIONS; ++i) {
    const Wave& wave = kGaussianWaves[i];
    const std::complex pole = std::exp(std::complex(-wave.decay, wave.pace) / sigma_px);
    const std::complex weight(wave.cosine, -wave.sine);
    Section& k = recursion.section[i] = section_with_poles(pole.real(), -pole.imag() * pole.imag());
    const std::complex<double> rounded(k.p, std::copysign(std::sqrt(-k.q), pole.imag()));
    set_response(k, (weight * rounded).real(), (weight * rounded * rounded).real(), true, true);
    own += wave.cosine;
    sum += wave.cosine + 2.0 * k.before_s * k.steady_s + 2.0 * k.before_t * k.steady_t;
  }
  recursion.own = narrowed(own / sum);
  for (Section& k : recursion.section) {
    for (float* weight : {&k.before_s, &k.before_t, &k.after_s, &k.after_t})
      *weight = narrowed(*weight / sum);
  }
  return recursion;
}

std::vector<float> response_of(const Recursion& recursion, int most_reach) {
  // A response that has died down within the reach does not come back in as long again.
  const int length = 2 * most_reach + 8;
  std::vector<double> before(length + 1);
  std::vector<double> after(length + 1);
  double total = std::abs(recursion.own);
  for (const Section& k : std::span(&recursion.section[0], recursion.sections)) {
    State state{1, 0};
    for (int n = 1; n <= length; ++n, state = state.next(k)) {
      before[n] += k.before_s * state.s + k.before_t * state.t;
      after[n] += k.after_s * state.s + k.after_t * state.t;
    }
  }
  for (int n = 1; n <= length; ++n) total += std::abs(before[n]) + std::abs(after[n]);
  int reach = length;
  for (double left_out = 0; reach > 0; --reach) {
    left_out += std::abs(before[reach]) + std::abs(after[reach]);
    if (left_out > 2e-5 * total) break;
  }
  if (reach > most_reach) return {};
  // The outermost weights take on those beyond, so that a constant keeps its gain.
  for (int n = length; n > reach; --n) {
    before[n - 1] += before[n];
    after[n - 1] += after[n];
  }
  std::vector<float> weights;
  for (int n = reach; n > 0; --n) weights.push_back(narrowed(before[n]));
  weights.push_back(narrowed(recursion.own + before[0] + after[0]));
  for (int n = 1; n <= reach; ++n) weights.push_back(narrowed(after[n]));
  return weights;
}

}  // namespace beadloop::kernels
