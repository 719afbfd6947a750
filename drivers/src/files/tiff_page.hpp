#pragma once

#include "core/image.hpp"
#include "files/grey.hpp"
#include "files/tiff_handle.hpp"

namespace beadloop {

/// The format in which the current page is delivered: unsigned samples of up to 16 bits as they are, and all
/// others as floats. Throws InputError for a page that is no intensity image.
ImageFormat tiff_page_format(TIFF* tiff);

/// Throws InputError if the page has several channels, and the options do not choose one.
Grey tiff_page_grey(TIFF* tiff, MovieOptions options);

/// False if the page's pixels are missing or damaged.
[[nodiscard]] bool read_tiff_page(TIFF* tiff, const Grey& wanted, const MutableImageView& into);

}  // namespace beadloop
