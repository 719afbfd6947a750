#include <turbojpeg.h>

#include "readers.hpp"

namespace beadloop {

Image read_jpeg(const Path& path) {
  const std::string bytes = read_bytes(path);
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  // A warning counts too: the library only warns when it fills in the rest of a file that was cut short.
  const auto check = [&](int result) {
    if (result != 0)
      throw InputError("the JPEG image is cut short or damaged: {}", tjGetErrorStr2(decoder.get()));
  };
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colour_space = 0;
  check(tjDecompressHeader3(decoder.get(), data, bytes.size(), &width, &height, &subsampling, &colour_space));
  if (width == 0) throw InputError("the JPEG image is cut short");
  check_image_size(width, height);
  Image image(ImageFormat::of_depth(width, height, 8));
  check(tjDecompress2(decoder.get(), data, bytes.size(), image.pixels().row<unsigned char>(0), width, width,
                      height, TJPF_GRAY, TJFLAG_ACCURATEDCT));
  return image;
}

}  // namespace beadloop
