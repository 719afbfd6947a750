#pragma once

#include <cstdint>

#include "core/image.hpp"

namespace beadloop {

/// Stored frames of one format, fetched one at a time. Not thread-safe.
class Movie {
 public:
  /// The length of one that is made as it is read.
  static constexpr std::int64_t kEndless = std::int64_t{1} << 62;

  virtual ~Movie() = default;
  [[nodiscard]] virtual ImageFormat format() const = 0;
  [[nodiscard]] virtual std::int64_t frames() const = 0;
  /// Any order works; rising order is fast. Throws InputError if the frame is damaged.
  virtual void read(std::int64_t index, const MutableImageView& into) = 0;
};

}  // namespace beadloop
