#include "drivers/image_files.hpp"

#include <png.h>
#include <tiffio.h>
#include <turbojpeg.h>

#include <numeric>

#include "support/files.hpp"

namespace beadloop::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

template <class Pixel>
Image ramp(ImageFormat format, int first) {
  Image image(format);
  Pixel* pixels = image.pixels().row<Pixel>(0);
  std::iota(pixels, pixels + format.bytes() / sizeof(Pixel), static_cast<Pixel>(first));
  return image;
}

class ImageFiles : public InFolder {
 protected:
  [[nodiscard]] std::vector<float> pixels(const std::string& name, int frame = 0) const {
    return to_floats(read_movie(at(name)).at(frame).view());
  }

  void expect_refused_when_cut(const std::string& name) const {
    const std::string whole = read(name);
    for (const std::size_t size : {std::size_t{6}, whole.size() / 2, whole.size() * 9 / 10}) {
      const Path cut = write("cut-" + name, whole.substr(0, size));
      EXPECT_THAT(refusal([&] { read_movie(cut); }), AllOf(HasSubstr(cut.string()), HasSubstr("cut short")))
          << size;
    }
  }

  /// A 3x1 image from raw bytes.
  void write_tiff_row(const char* mode, int bits, int samples, int kind, std::string bytes) const {
    TIFF* tiff = TIFFOpen(at("row.tif").c_str(), mode);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, 3);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, 1);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, bits);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, samples);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, kind);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, samples == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    TIFFWriteRawStrip(tiff, 0, bytes.data(), std::ssize(bytes));
    TIFFClose(tiff);
  }
};

TEST_F(ImageFiles, TiffPagesComeBackInAnyOrder) {
  const ImageFormat format = ImageFormat::of_depth(21, 17, 12);
  std::vector<Image> frames;
  frames.reserve(600);
  for (int i = 0; i < 600; ++i) frames.push_back(ramp<std::uint16_t>(format, i));
  write_movie("movie.tif", frames);
  const auto movie = open_movie(at("movie.tif"));
  EXPECT_EQ(movie->frames(), 600);
  EXPECT_EQ(movie->format(), format);
  Image frame(format);
  for (const int index : {0, 1, 255, 256, 257, 599, 3, 512, 512}) {
    movie->read(index, frame.pixels());
    EXPECT_EQ(to_floats(frame.view()), to_floats(frames[index].view())) << index;
  }
  must("tiffcp -B -8 movie.tif big.tif");
  EXPECT_EQ(pixels("big.tif", 599), to_floats(frames[599].view()));
  expect_refused_when_cut("movie.tif");
}

TEST_F(ImageFiles, TiffMayBeCompressedTiledBigOrBigEndian) {
  const Image image = ramp<std::uint16_t>(ImageFormat::of_depth(50, 37, 16), 300);
  write_movie("plain.tif", {image, image});
  for (const char* options : {"-c lzw:2 -r 5", "-c zip -t -w 16 -l 16", "-8 -c packbits", "-B"}) {
    must("tiffcp "s + options + " plain.tif other.tif");
    EXPECT_EQ(pixels("other.tif", 1), to_floats(image.view())) << options;
  }
}

TEST_F(ImageFiles, TiffSamplesMayBePackedSignedFloatOrColour) {
  write_tiff_row("w", 12, 1, SAMPLEFORMAT_UINT, "\x00\x1A\xBC\xFF\xF0"s);
  EXPECT_THAT(pixels("row.tif"), ElementsAre(1, 0xABC, 4095));
  write_tiff_row("wb", 16, 1, SAMPLEFORMAT_INT, "\xFF\xFE\x00\x03\x80\x00"s);
  EXPECT_THAT(pixels("row.tif"), ElementsAre(-2, 3, -32768));
  write_tiff_row("wb", 32, 1, SAMPLEFORMAT_IEEEFP, "\x3F\x80\0\0\xC0\x20\0\0\0\0\0\0"s);
  EXPECT_THAT(pixels("row.tif"), ElementsAre(1, -2.5, 0));
  write_tiff_row("w", 8, 3, SAMPLEFORMAT_UINT, "\x09\x09\x09\xFF\0\0\0\xFF\0"s);
  EXPECT_THAT(pixels("row.tif"), ElementsAre(9, 76, 150));
}

TEST_F(ImageFiles, TiffPagesMustBeAlike) {
  write_movie("a.tif", {Image(ImageFormat::of_depth(20, 20, 8))});
  write_movie("b.tif", {Image(ImageFormat::of_depth(30, 20, 8))});
  must("tiffcp a.tif b.tif both.tif");
  EXPECT_THAT(refusal([&] { read_movie(at("both.tif")); }),
              HasSubstr("frame 1 is 30x20 8-bit, but the first is 20x20"));
}

TEST_F(ImageFiles, PgmMayBeBinaryPlainOrSeveral) {
  write("two.pgm", "P5 # a comment\n2 1\n1023\n\x01\x02\x03\xFF"s + "P5\n2 1\n1023\n\0\x20\0\n"s);
  EXPECT_THAT(pixels("two.pgm", 0), ElementsAre(258, 1023));
  EXPECT_THAT(pixels("two.pgm", 1), ElementsAre(32, 10));
  EXPECT_EQ(open_movie(at("two.pgm"))->format().full_scale, 1023);
  write("plain.pgm", "P2\r\n3 1\r\n255\r\n7 200\r\n255");
  EXPECT_THAT(pixels("plain.pgm"), ElementsAre(7, 200, 255));
  write("big.pgm", "P5\n10 10\n255\n" + std::string(100, 'x'));
  expect_refused_when_cut("big.pgm");
}

TEST_F(ImageFiles, PngKeepsItsSamples) {
  const Image deep = ramp<std::uint16_t>(ImageFormat::of_depth(40, 30, 16), 250);
  png_image png{.version = PNG_IMAGE_VERSION, .width = 40, .height = 30, .format = PNG_FORMAT_LINEAR_Y};
  ASSERT_TRUE(png_image_write_to_file(&png, at("deep.png").c_str(), 0, deep.view().data, 0, nullptr));
  EXPECT_EQ(pixels("deep.png"), to_floats(deep.view()));
  expect_refused_when_cut("deep.png");

  png = {.version = PNG_IMAGE_VERSION, .width = 2, .height = 1, .format = PNG_FORMAT_RGBA};
  ASSERT_TRUE(
      png_image_write_to_file(&png, at("colour.png").c_str(), 0, "\x21\x21\x21\xFF\xFF\0\0\xFF", 0, nullptr));
  EXPECT_THAT(pixels("colour.png"), ElementsAre(33, 76));
}

TEST_F(ImageFiles, JpegIsReadByItsContent) {
  const Image image = ramp<std::uint8_t>(ImageFormat::of_depth(64, 64, 8), 0);
  std::string bytes(tjBufSize(64, 64, TJSAMP_GRAY), '\0');
  auto* buffer = reinterpret_cast<unsigned char*>(bytes.data());
  unsigned long size = bytes.size();
  tjhandle encoder = tjInitCompress();
  tjCompress2(encoder, image.view().row<unsigned char>(0), 64, 0, 64, TJPF_GRAY, &buffer, &size, TJSAMP_GRAY,
              100, TJFLAG_NOREALLOC);
  tjDestroy(encoder);
  write("misnamed.tif", bytes.substr(0, size));
  EXPECT_THAT(pixels("misnamed.tif"), testing::Pointwise(testing::FloatNear(2), to_floats(image.view())));
  expect_refused_when_cut("misnamed.tif");
}

TEST_F(ImageFiles, AFolderIsAMovieInNaturalOrder) {
  must("mkdir run");
  for (const int number : {10, 2, 1})
    write(fmt::format("run/frame{}.pgm", number), fmt::format("P2 1 1 255 {}", number));
  write("run/notes.txt", "not an image");
  EXPECT_THAT(pixels("run", 1), ElementsAre(2));
  EXPECT_THAT(pixels("run", 2), ElementsAre(10));
}

}  // namespace
}  // namespace beadloop::test
