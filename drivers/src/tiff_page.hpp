#pragma once

#include "core/image.hpp"
#include "tiff_handle.hpp"

namespace beadloop {

/// The format in which the current page is delivered: unsigned samples of up to 16 bits as they are, and all
/// others as floats. Throws InputError for a page that is no intensity image.
ImageFormat tiff_page_format(TIFF* tiff);

/// False if the page's pixels are missing or damaged.
[[nodiscard]] bool read_tiff_page(TIFF* tiff, const MutableImageView& into);

}  // namespace beadloop
