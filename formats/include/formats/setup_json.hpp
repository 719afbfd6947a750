#pragma once

#include <functional>
#include <map>
#include <string>

#include "core/setup.hpp"

namespace beadloop {

/// The numbers by which a file names the calibrations that it holds apart from its set-ups.
class CalibrationNumbers {
 public:
  using Shared = std::shared_ptr<const Calibration>;

  /// Calls store(number, calibration) for each that the set-up uses and that has no number yet, its newest
  /// last. Then forgets those that it does not use.
  void number_those_of(const RunSetup& setup,
                       const std::function<void(std::uint32_t, const Calibration&)>& store);
  void add(std::uint32_t number, Shared calibration);
  void keep_those_of(const RunSetup& setup);

  [[nodiscard]] std::uint32_t number_of(const Shared& calibration) const;
  [[nodiscard]] const std::map<std::uint32_t, Shared>& all() const { return all_; }

 private:
  std::map<std::uint32_t, Shared> all_;
  std::uint32_t last_ = 0;
};

/// All but the calibrations, which must have their numbers. The keys of `context` are added.
std::string setup_to_json(const RunSetup& setup, const CalibrationNumbers& numbers,
                          const std::string& context);

/// If `calibration_of` gives null for any number, neither the set-up nor a bead has a calibration. Throws
/// InputError if the text is not a set-up for those calibrations.
RunSetup setup_from_json(std::string_view text,
                         const std::function<CalibrationNumbers::Shared(std::uint32_t)>& calibration_of);

}  // namespace beadloop
