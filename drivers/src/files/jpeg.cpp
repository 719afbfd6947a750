#include <turbojpeg.h>

#include "grey.hpp"
#include "readers.hpp"

namespace beadloop {

Image read_jpeg(const Path& path, const MovieOptions& options) {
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
  // Without a choice of channel, the file's own brightness serves.
  const int channels = options.channel && colour_space != TJCS_GRAY ? 3 : 1;
  const Grey grey(channels, channels == 3, options);
  std::vector<unsigned char> samples(image.view().format.bytes() * channels);
  check(tjDecompress2(decoder.get(), data, bytes.size(), samples.data(), width, 0, height,
                      channels == 3 ? TJPF_RGB : TJPF_GRAY, TJFLAG_ACCURATEDCT));
  auto* pixels = image.pixels().row<std::uint8_t>(0);
  for (std::size_t i = 0; i < samples.size(); i += channels)
    *pixels++ = grey.of<std::uint8_t>([&](int sample) { return samples[i + sample]; });
  return image;
}

}  // namespace beadloop
