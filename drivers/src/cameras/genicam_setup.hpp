#pragma once

#include "cameras/aravis.hpp"
#include "drivers/cameras.hpp"

namespace beadloop {

/// Finds the camera and applies the settings. Throws InputError, naming the one that it refuses.
Referenced<ArvCamera> set_up_genicam(const CameraSettings& settings);

}  // namespace beadloop
