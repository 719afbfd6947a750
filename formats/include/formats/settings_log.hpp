// The settings of a trace's frames, as the JSON texts of an export.
#pragma once

#include "formats/trace.hpp"

namespace beadloop {

/// Those that turn raw positions into physical ones.
struct StoredSettings {
  struct Bead {
    double zero_um = 0;
    bool reference = false;
    std::uint32_t calibration = 0;
  };

  /// Throws InputError.
  static StoredSettings of(std::string_view text);
  /// Sets the frame's scales, and its rows' zeros and references.
  void apply_to(TraceFrame& frame) const;
  [[nodiscard]] bool corrects() const;

  double exposure_s = kUnknown;
  double pixel_um = kUnknown;
  double axial_scale = 1;
  std::uint32_t calibration = 0;
  std::map<std::uint32_t, Bead> beads;
};

/// Keeps the texts true to the frames, whose zeros and references may have been chosen afterwards. For a
/// trace that has no texts, it makes them.
class SettingsLog {
 public:
  explicit SettingsLog(std::vector<std::string> given) : texts_(std::move(given)), is_own_(texts_.empty()) {}

  /// Returns the index of the frame's text.
  std::size_t add(const TraceFrame& frame);
  [[nodiscard]] const std::vector<std::string>& texts() const { return texts_; }

 private:
  /// Returns whether the frame changes them.
  bool take(const TraceFrame& frame);

  std::vector<std::string> texts_;
  bool is_own_;
  std::optional<std::size_t> index_;
  StoredSettings now_;
};

}  // namespace beadloop
