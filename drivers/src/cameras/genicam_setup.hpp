#pragma once

#include "cameras/aravis.hpp"
#include "drivers/cameras.hpp"

namespace beadloop {

/// Finds the camera and applies the settings. Throws InputError, naming the one that it refuses.
Referenced<ArvCamera> set_up_genicam(const CameraSettings& settings);

std::vector<Knob> genicam_knobs(ArvCamera* camera);
void turn_genicam(ArvCamera* camera, const std::string& knob, double value);

}  // namespace beadloop
