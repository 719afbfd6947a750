#pragma once

#include "core/calibration.hpp"
#include "core/parallel.hpp"
#include "engine/scorecard.hpp"
#include "sim/scene.hpp"

namespace beadloop {

/// A calibration for all beads of a simulated scene. Where their looks repeat, a few are calibrated from a
/// rendered stack. Each of the others gets a copy of its twin's model, and its twin's calibrated place moved
/// by whole pixels, since a model holds the sensor's pattern around that place.
Calibration calibrate_scene(const sim::Scene& scene, const FilterChain& filters = {},
                            const ProgressFn& progress = {});

/// The dark and gain filters for a simulated sensor, from its own dark and flat frames.
FilterChain correction_for(const sim::Scene& scene);

/// A calibration through that correction and then `filters`. Corrected sensors are alike, so a small one
/// stands in for the scene's, whose stack could take many minutes to render.
Calibration calibrate_corrected(const sim::Scene& scene, const FilterChain& filters,
                                const ProgressFn& progress = {});

}  // namespace beadloop
