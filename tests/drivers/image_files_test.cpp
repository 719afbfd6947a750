#include "drivers/image_files.hpp"

#include <png.h>
#include <tiffio.h>
#include <turbojpeg.h>

#include <numeric>

#include "support/files.hpp"
#include "support/tiff_stack.hpp"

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
  std::iota(pixels, pixels + format.width * format.height, static_cast<Pixel>(first));
  return image;
}

class ImageFiles : public InFolder {
 protected:
  [[nodiscard]] std::vector<float> pixels(const std::string& name, int frame = 0) const {
    return to_floats(read_movie(at(name)).at(frame).view());
  }

  /// The first pixel of each frame.
  std::vector<float> firsts(const std::string& name, MovieOptions options = {}) {
    warnings.clear();
    options.warn = [this](const std::string& text) { warnings += text; };
    std::vector<float> values;
    for (const Image& frame : read_movie(at(name), options)) values.push_back(to_floats(frame.view())[0]);
    return values;
  }

  std::string warnings;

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
  const std::string whole = read("movie.tif");
  write("cut.tif", whole.substr(0, whole.size() / 2 + 100));
  EXPECT_EQ(firsts("cut.tif").back(), 299);
  EXPECT_THAT(warnings, HasSubstr("cut.tif: the file is cut short; reading its 300 whole frames"));
  write_movie("one.tif", {frames[0]});
  expect_refused_when_cut("one.tif");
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
  write_tiff_row("w", 10, 1, SAMPLEFORMAT_UINT, "\x00\x6A\xAF\xFC"s);
  EXPECT_THAT(pixels("row.tif"), ElementsAre(1, 0x2AA, 1023));
  write_tiff_row("w", 12, 1, SAMPLEFORMAT_INT, "\x00\x1F\xFE\x80\x00"s);
  EXPECT_THAT(pixels("row.tif"), ElementsAre(1, -2, -2048));
  write_tiff_row("wb", 24, 1, SAMPLEFORMAT_UINT, "\0\0\x01\x01\0\0\0\x01\0"s);
  EXPECT_THAT(pixels("row.tif"), ElementsAre(1, 65536, 256));
  write_tiff_row("wb", 16, 1, SAMPLEFORMAT_IEEEFP, "\x3C\0\xC1\0\0\x01"s);
  EXPECT_THAT(pixels("row.tif"), ElementsAre(1, -2.5, 0x1p-24));
  write_tiff_row("w", 8, 3, SAMPLEFORMAT_UINT, "\x09\x09\x09\xFF\0\0\0\xFF\0"s);
  EXPECT_THAT(pixels("row.tif"), ElementsAre(9, 76, 150));
  EXPECT_THAT(to_floats(read_movie(at("row.tif"), {.channel = 1})[0].view()), ElementsAre(9, 0, 255));
}

TEST_F(ImageFiles, AnImageJStackMayHaveOneDirectoryOrBeCutAnywhere) {
  const std::string description = "ImageJ=1.54f\nimages=4\nframes=4\n";
  write("huge.tif", tiff_stack(4, 1, description));
  EXPECT_THAT(firsts("huge.tif"), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(warnings, "");
  write("shaped.tif", tiff_stack(6, 1, R"({"shape": [2, 3, 1, 40], "axes": "CTYX"})"));
  EXPECT_THAT(firsts("shaped.tif", {.channel = 1}), ElementsAre(3, 4, 5));
  const std::string whole = tiff_stack(4, 4, description);
  const std::size_t pixels_at = whole.find(std::string(40, '\1')) - 40;
  for (std::size_t size = pixels_at + 40; size <= whole.size(); ++size) {
    write("cut.tif", whole.substr(0, size));
    std::vector<float> expected{0, 1, 2, 3};
    expected.resize(std::min<std::size_t>((size - pixels_at) / 40, 4));
    ASSERT_EQ(firsts("cut.tif"), expected) << size;
    ASSERT_EQ(warnings.empty(), expected.size() == 4) << size;
  }
}

TEST_F(ImageFiles, SeveralChannelsOrPositionsNeedAChoice) {
  for (const int directories : {1, 6}) {
    write("ij.tif", tiff_stack(6, directories, "ImageJ=1.54f\nimages=6\nchannels=2\nframes=3\n"));
    EXPECT_THAT(refusal([&] { firsts("ij.tif"); }),
                HasSubstr("ij.tif: has 2 channels; choose one with --channel: 0, 1"));
    EXPECT_THAT(firsts("ij.tif", {.channel = 1}), ElementsAre(1, 3, 5));
  }
  const auto image = [](const char* order, int page) {
    return fmt::format(
        R"(<Image><Pixels DimensionOrder="{}" SizeC="2" SizeZ="1" SizeT="2"><TiffData IFD="{}" PlaneCount="4"/></Pixels></Image>)",
        order, page);
  };
  write("ome.tif",
        tiff_stack(8, 8,
                   R"(<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">)" +
                       image("XYCZT", 0) + image("XYZTC", 4) + "</OME>"));
  EXPECT_THAT(refusal([&] { firsts("ome.tif", {.channel = 0}); }), HasSubstr("has 2 positions"));
  EXPECT_THAT(firsts("ome.tif", {.channel = 1, .position = 0}), ElementsAre(1, 3));
  EXPECT_THAT(firsts("ome.tif", {.channel = 1, .position = 1}), ElementsAre(6, 7));

  const std::string bright = R"({"ChannelIndex":0,"PositionIndex":3})";
  const std::string dark = R"({"PositionIndex": "3", "ChannelIndex": "1"})";
  write("mm.tif", tiff_stack(4, 4, "ImageJ=1.51\nimages=4\nchannels=2\n", {bright, bright, dark, bright}));
  EXPECT_THAT(firsts("mm.tif", {.channel = 0}), ElementsAre(0, 1, 3));
  EXPECT_THAT(refusal([&] { firsts("mm.tif", {.position = 0}); }), HasSubstr("has no position 0, only 3"));
}

TEST_F(ImageFiles, RawFramesHaveAStatedShape) {
  write("frames.raw", "head\x01\x02\0\0\x03\x04\0\0\x05"s);
  EXPECT_THAT(firsts("frames.raw", {.raw = "2x1:u16:4"}), ElementsAre(0x201, 0x403));
  EXPECT_THAT(warnings, HasSubstr("of another shape, or cut short; reading its 2 whole frames"));
  EXPECT_THAT(firsts("frames.raw", {.raw = "1x2:U16BE:4"}), ElementsAre(0x102, 0x304));
  EXPECT_THAT(firsts("frames.raw", {.raw = "2x1:Mono12p:4"}), ElementsAre(0x201, 0x300, 0));
  EXPECT_EQ(warnings, "");
}

TEST_F(ImageFiles, NetpbmMayHaveColourOrTransparency) {
  write("plain.ppm", "P3 2 1 255  9 9 9  255 0 0");
  EXPECT_THAT(pixels("plain.ppm"), ElementsAre(9, 76));
  write("deep.ppm", "P6 1 1 65535\n\x01\0\x02\0\x03\0"s);
  EXPECT_THAT(firsts("deep.ppm", {.channel = 2}), ElementsAre(768));
  const std::string header = "P7\nWIDTH 2\n# a note\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\n";
  write("a.pam", header + "TUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n\x20\xFF\x07\xFF" + header);
  EXPECT_THAT(pixels("a.pam"), ElementsAre(32, 7));
  EXPECT_THAT(firsts("a.pam"), ElementsAre(32));
  EXPECT_THAT(warnings, HasSubstr("cut short"));
  write("b.pam", header + "ENDHDR\n\x01\x02\x03\x04");
  EXPECT_THAT(refusal([&] { firsts("b.pam"); }), HasSubstr("has 2 channels"));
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
  EXPECT_THAT(firsts("run"), ElementsAre(1, 2, 10));
  EXPECT_THAT(firsts("run/frame1*.pgm"), ElementsAre(1, 10));
  write("run/frame011.pgm", "P5 1 1 255\n");
  EXPECT_THAT(firsts("run"), ElementsAre(1, 2, 10));
  EXPECT_THAT(warnings, HasSubstr("frame011.pgm: the file is cut short"));
}

TEST_F(ImageFiles, MicroManagersFilesAreJoinedOrChosenByName) {
  must("mkdir parts new old");
  write("parts/a_MMStack_Pos0.ome.tif", tiff_stack(2, 2, "ImageJ=1.51\nimages=5\n"));
  write("parts/a_MMStack_Pos0_1.ome.tif", tiff_stack(3, 3, "ImageJ=1.51\nimages=5\n"));
  EXPECT_THAT(firsts("parts"), ElementsAre(0, 1, 0, 1, 2));
  EXPECT_EQ(warnings, "");
  write("parts/a_MMStack_Pos1.ome.tif", tiff_stack(2, 2, "ImageJ=1.51\n"));
  EXPECT_THAT(refusal([&] { firsts("parts"); }), HasSubstr("parts: has 2 positions"));
  EXPECT_THAT(firsts("parts", {.position = 1}), ElementsAre(0, 1));
  for (int i = 0; i < 4; ++i) {
    const std::string image = fmt::format("P2 1 1 255 {}", i);
    write(fmt::format("new/img_channel{:03}_position000_time{:09}_z000.tif", i % 2, i / 2), image);
    write(fmt::format("old/img_{:09}_{}_000.tif", i / 2, i % 2 == 0 ? "Bright_field" : "GFP"), image);
  }
  EXPECT_THAT(firsts("new", {.channel = 1}), ElementsAre(1, 3));
  EXPECT_THAT(firsts("old", {.channel = 1}), ElementsAre(1, 3));
}

}  // namespace
}  // namespace beadloop::test
