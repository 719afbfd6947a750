#pragma once

#include "core/calibration.hpp"
#include "formats/atomic_file.hpp"

namespace beadloop {

/// The HDF5 layout is in docs/formats.md. The caller commits the file.
void write_calibration(AtomicFile& file, const Calibration& calibration);

/// As a recording holds it: the bytes of its file or, without models, just the region size and the filters.
std::string encode_calibration(const Calibration& calibration);
Calibration decode_calibration(std::string_view bytes);

/// Throws InputError, naming the file, if it is damaged, of another kind, or from a later release.
Calibration read_calibration(const Path& path);

/// What an HDF5 file says that it is, or nothing.
std::string hdf5_format(const Path& path);

}  // namespace beadloop
