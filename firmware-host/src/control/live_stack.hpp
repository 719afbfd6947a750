#pragma once

#include <vector>

#include "core/files.hpp"
#include "core/movie.hpp"

namespace beadloop {

/// A focus stack that grows in a scratch file.
class LiveStack final : public Movie {
 public:
  LiveStack(File file, const ImageFormat& format) : file_(std::move(file)), frame_(format) {}

  void add(const ImageView& frame, double z_um);
  [[nodiscard]] const std::vector<double>& heights() const { return z_um_; }

  [[nodiscard]] ImageFormat format() const override { return frame_.view().format; }
  [[nodiscard]] std::int64_t frames() const override { return std::ssize(z_um_); }
  void read(std::int64_t index, const MutableImageView& into) override;

 private:
  File file_;
  Image frame_;
  std::vector<double> z_um_;
};

}  // namespace beadloop
