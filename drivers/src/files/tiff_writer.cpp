#include "drivers/tiff_writer.hpp"

#include "tiff_handle.hpp"

namespace beadloop {

void write_tiff(const Path& path, Movie& movie, const ProgressFn& progress, const std::string& software) {
  const ImageFormat format = movie.format();
  constexpr std::uint64_t kDirectoryBytes = 256;
  const bool big = (format.bytes() + kDirectoryBytes) * movie.frames() > 0xFFFF0000;
  const TiffHandle handle = create_tiff(path, big);
  const auto check = [&](bool succeeded) {
    if (!succeeded) throw std::runtime_error(fmt::format("{}: {}", path.string(), last_tiff_error()));
  };
  check(handle != nullptr);

  TIFF* tiff = handle.get();
  Image frame(format);
  for (std::int64_t index = 0; index < movie.frames(); ++index) {
    if (progress) progress(static_cast<double>(index) / static_cast<double>(movie.frames()));
    movie.read(index, frame.pixels());
    if (index == 0) TIFFSetField(tiff, TIFFTAG_SOFTWARE, software.c_str());
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, format.width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, format.height);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, format.height);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * pixel_bytes(format.type)));
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    if (format.type == PixelType::f32) {
      TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
    } else {
      TIFFSetField(tiff, TIFFTAG_MAXSAMPLEVALUE, static_cast<int>(format.full_scale));
    }
    check(TIFFWriteEncodedStrip(tiff, 0, frame.pixels().data, static_cast<tmsize_t>(format.bytes())) >= 0);
    check(TIFFWriteDirectory(tiff) != 0);
  }
}

std::optional<TiffOrigin> tiff_origin(const Path& path) {
  TiffSource source(path);
  const TiffHandle handle = source.open(0);
  if (!handle) return std::nullopt;
  TIFF* tiff = handle.get();
  const bool of_floats = tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP;
  if (const char* software = tiff_field<const char*>(tiff, TIFFTAG_SOFTWARE))
    return TiffOrigin{software, false, of_floats};
  std::uint16_t full_scale = 0;
  const bool is_bare =
      tiff_field<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION) == nullptr && TIFFNumberOfStrips(tiff) == 1;
  return TiffOrigin{
      "", is_bare && (of_floats || TIFFGetField(tiff, TIFFTAG_MAXSAMPLEVALUE, &full_scale) == 1), of_floats};
}

}  // namespace beadloop
