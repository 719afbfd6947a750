#pragma once

#include "engine/live/run_settings.hpp"

namespace beadloop {

/// Saves the next frames of a run's camera as a TIFF file.
void grab_frames(const RunSettings& run, int frames, const Path& to, const FrontEnd& user);

}  // namespace beadloop
