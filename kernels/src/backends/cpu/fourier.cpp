#include "backends/cpu/fourier.hpp"

#include <kiss_fft.h>

#include <algorithm>

namespace beadloop::kernels {
namespace {

// Neighbouring rows share cache lines of the columns, so one thread takes several pairs.
constexpr int kPairsAtOnce = 4;

/// The inverse transform is this one between two conjugations.
void transform(kiss_fft_state* plan, const std::complex<float>* from, std::complex<float>* to) {
  kiss_fft(plan, reinterpret_cast<const kiss_fft_cpx*>(from), reinterpret_cast<kiss_fft_cpx*>(to));
}

std::complex<float> times_i(std::complex<float> value) {
  return {-value.imag(), value.real()};
}

}  // namespace

CpuFourier::CpuFourier(const ImageFormat& format, Band band, WorkerPool& workers)
    : width_(format.width),
      height_(format.height),
      band_(band),
      workers_(&workers),
      across_(kiss_fft_alloc(width_, 0, nullptr, nullptr)),
      down_(kiss_fft_alloc(height_, 0, nullptr, nullptr)),
      columns_(static_cast<std::size_t>(width_ / 2 + 1) * height_),
      lines_(workers.threads(),
             std::vector<Complex>(2 * static_cast<std::size_t>(std::max(width_, height_)))) {
  if (!across_ || !down_) throw std::bad_alloc();
}

// Two rows go through one transform, as its real and imaginary part.
void CpuFourier::run(const ImageView& in, const MutableImageView& out) {
  const auto column = [&](int x) { return &columns_[static_cast<std::size_t>(x) * height_]; };
  const auto for_each_pair = [&](const auto& body) {
    workers_->run((height_ / 2 + kPairsAtOnce - 1) / kPairsAtOnce, [&](int item, int thread) {
      Complex* line = lines_[thread].data();
      for (int y = 2 * kPairsAtOnce * item; y < std::min(2 * kPairsAtOnce * (item + 1), height_); y += 2)
        body(y, line, line + width_);
    });
  };
  for_each_pair([&](int y, Complex* line, Complex* spectrum) {
    for (int x = 0; x < width_; ++x) line[x] = {in.row<float>(y)[x], in.row<float>(y + 1)[x]};
    transform(across_.get(), line, spectrum);
    for (int x = 0; 2 * x <= width_; ++x) {
      const Complex mirrored = std::conj(spectrum[x == 0 ? 0 : width_ - x]);
      column(x)[y] = 0.5F * (spectrum[x] + mirrored);
      column(x)[y + 1] = 0.5F * times_i(mirrored - spectrum[x]);
    }
  });
  workers_->run(width_ / 2 + 1, [&](int x, int thread) {
    Complex* spectrum = lines_[thread].data();
    transform(down_.get(), column(x), spectrum);
    for (int y = 0; y < height_; ++y)
      spectrum[y] = std::conj(spectrum[y]) * band_response(band_, x, y, width_, height_);
    transform(down_.get(), spectrum, column(x));
  });
  for_each_pair([&](int y, Complex* line, Complex* spectrum) {
    for (int x = 0; 2 * x <= width_; ++x) {
      const Complex first = column(x)[y];
      const Complex second = column(x)[y + 1];
      spectrum[x == 0 ? 0 : width_ - x] = std::conj(first) + times_i(std::conj(second));
      spectrum[x] = first + times_i(second);
    }
    transform(across_.get(), spectrum, line);
    for (int x = 0; x < width_; ++x) {
      out.row<float>(y)[x] = line[x].real();
      out.row<float>(y + 1)[x] = line[x].imag();
    }
  });
}

}  // namespace beadloop::kernels
