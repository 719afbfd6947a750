#pragma once

#include <string>

#include "core/movie.hpp"
#include "core/position.hpp"

namespace beadloop {

/// What a file says of one frame. What it does not say is NaN.
struct Stamp {
  /// From any origin.
  double time_s = kUnknown;
  /// Of the focus.
  double z_um = kUnknown;
};

/// A movie in a file or in several.
class StoredMovie : public Movie {
 public:
  /// What it is, for people: "a TIFF file".
  [[nodiscard]] virtual std::string kind() const = 0;
  /// Of the frame that was read last.
  [[nodiscard]] virtual Stamp stamp() const { return {}; }
  /// It is the index, unless files are missing from a numbered series.
  [[nodiscard]] virtual std::int64_t number_of(std::int64_t index) const { return index; }
  /// The camera's bit depth, if the file names one that is less than its own.
  [[nodiscard]] virtual int camera_bits() const { return 0; }
};

}  // namespace beadloop
