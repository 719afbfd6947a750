#pragma once

#include <string>

#include "core/setup.hpp"

namespace beadloop {

/// All but the calibration, which is named by a number. The keys of `context` are added.
std::string setup_to_json(const RunSetup& setup, std::uint32_t calibration_number,
                          const std::string& context);

/// Has no calibration unless it names this one. Throws InputError if the text is not a set-up for it.
RunSetup setup_from_json(std::string_view text, std::uint32_t calibration_number,
                         std::shared_ptr<const Calibration> calibration);

}  // namespace beadloop
