#pragma once

#include <complex>
#include <memory>
#include <vector>

#include "algorithm/passes.h"
#include "backends/cpu/worker_pool.hpp"
#include "core/image.hpp"

struct kiss_fft_state;

namespace beadloop::kernels {

/// A Fourier filter for periodic images whose sides are even and have no prime factor above 5.
class CpuFourier {
 public:
  /// The workers must outlive it.
  CpuFourier(const ImageFormat& format, Band band, WorkerPool& workers);

  /// Real-time-safe.
  void run(const ImageView& in, const MutableImageView& out);

 private:
  using Complex = std::complex<float>;
  struct Freer {
    void operator()(void* memory) const { std::free(memory); }
  };
  using Transform = std::unique_ptr<kiss_fft_state, Freer>;

  int width_;
  int height_;
  Band band_;
  WorkerPool* workers_;
  Transform across_;
  Transform down_;
  /// Columns of the spectrum, for frequencies from 0 to half the width.
  std::vector<Complex> columns_;
  /// Two lines for each thread.
  std::vector<std::vector<Complex>> lines_;
};

}  // namespace beadloop::kernels
