// Labels of all: emulated
#include "drivers/pixel_codes.hpp"

#include <gmock/gmock.h>

namespace beadloop::test {
namespace {

struct Known {
  const char* name;
  std::vector<std::uint8_t> bytes;
  std::vector<float> pixels;
};

// Worked out by hand from the figures in GenICam's PFNC, in GigE Vision and in the kernel's V4L2 manual.
std::vector<Known> known_bytes() {
  const std::vector<float> eight{0x12, 0x34, 0x56, 0xFF};
  const std::vector<float> ten{0x2A5, 0x13C, 0x3FF, 0x002};
  const std::vector<float> twelve{0xABC, 0x123, 0xFFF, 0x00E};
  const std::vector<std::uint8_t> ten_in_two{0xA5, 0x02, 0x3C, 0x01, 0xFF, 0x03, 0x02, 0x00};
  const std::vector<std::uint8_t> twelve_in_two{0xBC, 0x0A, 0x23, 0x01, 0xFF, 0x0F, 0x0E, 0x00};
  return {{"Mono8", {0x12, 0x34, 0x56, 0xFF}, eight},
          {"Mono10", ten_in_two, ten},
          {"Mono12", twelve_in_two, twelve},
          {"Mono16", {0x34, 0x12, 0xFF, 0xFF, 0, 1, 1, 0}, {0x1234, 0xFFFF, 256, 1}},
          {"Mono10p", {0xA5, 0xF2, 0xF4, 0xBF, 0x00}, ten},
          {"Mono12p", {0xBC, 0x3A, 0x12, 0xFF, 0xEF, 0x00}, twelve},
          {"Mono10Packed", {0xA9, 0x01, 0x4F, 0xFF, 0x23, 0x00}, ten},
          {"Mono12Packed", {0xAB, 0x3C, 0x12, 0xFF, 0xEF, 0x00}, twelve},
          {"Y10", ten_in_two, ten},
          {"Y12", twelve_in_two, twelve},
          {"Y16_BE", {0x12, 0x34, 0xFF, 0xFF, 1, 0, 0, 1}, {0x1234, 0xFFFF, 256, 1}},
          {"Y10P", {0xA9, 0x4F, 0xFF, 0x00, 0xB1}, ten},
          {"Y12P", {0xAB, 0x12, 0x3C, 0xFF, 0x00, 0xEF}, twelve},
          {"Y10B", {0xA9, 0x53, 0xCF, 0xFC, 0x02}, ten},
          {"YUYV", {0x12, 9, 0x34, 9, 0x56, 9, 0xFF, 9}, eight},
          {"UYVY", {9, 0x12, 9, 0x34, 9, 0x56, 9, 0xFF}, eight}};
}

TEST(PixelCodes, MatchKnownBytesWhereverTheRowsEnd) {
  for (const auto& [name, bytes, pixels] : known_bytes()) {
    const PixelCode& code = pixel_code(name);
    EXPECT_EQ(code.bytes(4), bytes.size()) << name;
    for (const int width : {1, 2, 4}) {
      Image image(code.format(width, 4 / width));
      unpack(code, reinterpret_cast<const std::byte*>(bytes.data()), 0, image.pixels());
      EXPECT_EQ(to_floats(image.view()), pixels) << name << " " << width;
      if (code.pfnc == 0) continue;
      std::vector<std::uint8_t> packed(bytes.size(), 0xEE);
      pack(code, image.view(), reinterpret_cast<std::byte*>(packed.data()));
      EXPECT_EQ(packed, bytes) << name;
    }
  }
}

}  // namespace
}  // namespace beadloop::test
