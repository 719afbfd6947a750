#pragma once

#include "core/files.hpp"
#include "core/filter.hpp"
#include "core/movie.hpp"
#include "core/parallel.hpp"

namespace beadloop {

/// The mean of a movie's frames. Throws InputError, with its name, if a pixel is not a finite number.
PixelMap mean_frame(Movie& movie, const Path& name, const ProgressFn& progress = {});

/// The factors that make a flat field even once the dark frame is subtracted, and keep its median. A pixel
/// that is dead, hot or saturated gets 0. Throws InputError if the two differ in size or many pixels are
/// such.
PixelMap gains_of(const PixelMap& dark, const PixelMap& flat, float full_scale);

}  // namespace beadloop
