#include "reference/filters.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <unsupported/Eigen/FFT>
#include <utility>

namespace beadloop::reference {
namespace {

using Eigen::Index;
using Line = std::vector<double>;

double at(const Picture& image, Index x, Index y) {
  return image(std::clamp<Index>(x, 0, image.rows() - 1), std::clamp<Index>(y, 0, image.cols() - 1));
}

Picture made(Index width, Index height, const auto& pixel) {
  Picture image(width, height);
  for (Index y = 0; y < height; ++y) {
    for (Index x = 0; x < width; ++x) image(x, y) = pixel(x, y);
  }
  return image;
}

/// Runs `filter` on each row, extended by `margin` on both sides, and transposes the result.
Picture each_row(const Picture& image, Index margin, const std::function<void(Line&)>& filter) {
  Picture result(image.cols(), image.rows());
  Line line(image.rows() + 2 * margin);
  for (Index y = 0; y < image.cols(); ++y) {
    for (Index x = 0; x < std::ssize(line); ++x) line[x] = at(image, x - margin, y);
    filter(line);
    for (Index x = 0; x < image.rows(); ++x) result(y, x) = line[x + margin];
  }
  return result;
}

Picture blurred(const Picture& image, double sigma) {
  const auto reach = static_cast<Index>(6 * sigma + 1);
  Eigen::ArrayXd weights = Eigen::ArrayXd::LinSpaced(2 * reach + 1, -1.0 * reach, 1.0 * reach);
  weights = (-0.5 * (weights / sigma).square()).exp();
  weights /= weights.sum();
  const auto blur = [&](Line& line) {
    const Line before = line;
    for (Index x = reach; x + reach < std::ssize(line); ++x)
      line[x] = (weights * Eigen::ArrayXd::Map(&before[x - reach], weights.size())).sum();
  };
  return each_row(each_row(image, reach, blur), reach, blur);
}

Picture recursed(const Picture& image, const Filter& filter) {
  const double b0 = filter.numbers[0];
  const double a1 = filter.numbers[1];
  const double a2 = filter.numbers[2];
  const std::complex<double> root = std::sqrt(std::complex(a1 * a1 - 4 * a2));
  const double pole = std::max({std::abs(-a1 + root) / 2, std::abs(-a1 - root) / 2, 0.1});
  const auto margin = static_cast<Index>(-22 / std::log(pole));
  const auto along = [&](int forward, int backward) {
    return [&, forward, backward](Line& line) {
      for (const int direction : {forward, backward}) {
        double last = 0;
        double before_last = 0;
        for (double& value : line) {
          if ((filter.directions & direction) != 0) value = b0 * value - a1 * last - a2 * before_last;
          before_last = std::exchange(last, value);
        }
        std::ranges::reverse(line);
      }
    };
  };
  return each_row(each_row(image, margin, along(kRight, kLeft)), margin, along(kDown, kUp));
}

Picture band_passed(const Picture& image, double shortest, double longest) {
  const auto margin = static_cast<Index>(4 * std::max(shortest, longest) + 100);
  const auto length = [&](Index pixels) { return (pixels + 2 * margin + 255) / 256 * 256; };
  Eigen::MatrixXcd spectrum = made(length(image.rows()), length(image.cols()),
                                   [&](Index x, Index y) { return at(image, x - margin, y - margin); });
  Eigen::FFT<double> fft;
  const auto transform = [&](bool forward) {
    for (int axis = 0; axis < 2; ++axis, spectrum.transposeInPlace()) {
      Eigen::VectorXcd line(spectrum.rows());
      for (Index i = 0; i < spectrum.cols(); spectrum.col(i++) = line)
        forward ? fft.fwd(line.data(), &spectrum(0, i), line.size())
                : fft.inv(line.data(), &spectrum(0, i), line.size());
    }
  };
  transform(true);
  spectrum.array() *= made(spectrum.rows(), spectrum.cols(), [&](Index x, Index y) {
    const double f = std::hypot(std::remainder(1.0 * x / spectrum.rows(), 1),
                                std::remainder(1.0 * y / spectrum.cols(), 1));
    const auto low_pass = [&](double period) { return 1 / (1 + std::pow(period * f, 4)); };
    return low_pass(shortest) * (longest > 0 ? 1 - low_pass(longest) : 1);
  });
  transform(false);
  return spectrum.real().block(margin, margin, image.rows(), image.cols());
}

Picture resampled(const Picture& image, const Filter& filter) {
  const double scale = filter.scale();
  const auto length = [&](Index pixels) {
    return std::max<Index>(static_cast<Index>(pixels * scale + 1e-6), 1);
  };
  return made(length(image.rows()), length(image.cols()), [&](Index x, Index y) {
    if (filter.kind == FilterKind::bin) {
      const auto n = static_cast<Index>(filter.numbers[0]);
      double sum = 0;
      for (Index i = 0; i < n * n; ++i) sum += at(image, n * x + i % n, n * y + i / n);
      return sum * scale * scale;
    }
    const double u = (x + 0.5) / scale;
    const double v = (y + 0.5) / scale;
    if (filter.nearest) return at(image, static_cast<Index>(u + 1e-9), static_cast<Index>(v + 1e-9));
    const Index left = std::lround(u) - 1;
    const Index top = std::lround(v) - 1;
    const auto row = [&](Index j) {
      return std::lerp(at(image, left, j), at(image, left + 1, j), u - 0.5 - left);
    };
    return std::lerp(row(top), row(top + 1), v - 0.5 - top);
  });
}

Picture convolved(const Picture& image, const Filter& filter) {
  const Index columns = filter.columns;
  const Index rows = std::ssize(filter.numbers) / columns;
  return made(image.rows(), image.cols(), [&](Index x, Index y) {
    double sum = filter.bias;
    for (Index i = 0; i < rows * columns; ++i)
      sum += filter.numbers[i] * at(image, x + columns / 2 - i % columns, y + rows / 2 - i / columns);
    return sum;
  });
}

Picture filled(const Picture& image, const Picture& good) {
  const Picture kept = image * good;
  return made(image.rows(), image.cols(), [&](Index x, Index y) {
    const auto around = [&](const Picture& p) {
      return at(p, x - 1, y) + at(p, x + 1, y) + at(p, x, y - 1) + at(p, x, y + 1);
    };
    return good(x, y) > 0 ? image(x, y) : around(kept) / std::max(around(good), 1.0);
  });
}

Picture spatially_filtered(const Picture& image, const Filter& filter) {
  const std::vector<double>& n = filter.numbers;
  if (filter.kind == FilterKind::convolve) return convolved(image, filter);
  if (filter.kind == FilterKind::recursive) return recursed(image, filter);
  if (filter.kind == FilterKind::gaussian) return blurred(image, n[0]);
  if (filter.kind == FilterKind::flatten) return image / blurred(image, n[0]);
  if (filter.kind == FilterKind::lowpass) return band_passed(image, n[0], 0);
  if (filter.kind == FilterKind::highpass) return band_passed(image, 0, n[0]);
  if (filter.kind == FilterKind::bandpass) return band_passed(image, n[0], n[1]);
  return resampled(image, filter);
}

}  // namespace

Picture filtered(Picture image, const FilterChain& chain) {
  for (auto filter = chain.begin(); filter != chain.end();) {
    if (!filter->map) {
      image = spatially_filtered(image, *filter++);
      continue;
    }
    Picture good = Picture::Ones(image.rows(), image.cols());
    for (; filter != chain.end() && filter->map; ++filter) {
      const Picture map =
          Eigen::ArrayXXf::Map(filter->map->values.data(), image.rows(), image.cols()).cast<double>();
      if (filter->kind == FilterKind::dark) image -= map;
      if (filter->kind == FilterKind::background) image -= map - map.mean();
      if (filter->kind == FilterKind::gain) image *= map;
      if (filter->kind == FilterKind::gain || filter->kind == FilterKind::mask)
        good *= (map != 0).cast<double>();
    }
    image = filled(image, good);
  }
  return image;
}

}  // namespace beadloop::reference
