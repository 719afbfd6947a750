// Labels of all: emulated
#include <gtest/gtest.h>

#include <string>

#include "beadloop_datagram.h"

namespace {

using namespace std::string_literals;

// Written out from the tables in docs/datagram.md.
const std::string kHeader =
    "BEAD\x01\0\x40\0\x30\0\x01\0\x02\0\x03\0"s     // version, sizes, records, part, parts
    "\x04\x03\x02\x01\x09\0\0\0"s                   // run id, sequence
    "\x05\0\0\0\x01\0\0\0"s                         // frame
    "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"s             // camera time
    "\0\x01\0\0\0\0\0\0"s                           // complete
    "\x10\x27\0\0\x06\0\0\0\x07\0\0\0\x02\0\0\0"s;  // age, untracked, calibration, flags
const std::string kRecord =
    "\x2A\0\0\0\x11\0\0\0"s                                          // bead, status
    "\0\0\0\0\0\0\xF8\x3F\0\0\0\0\0\0\x04\xC0\0\0\0\0\0\0\x10\x40"s  // 1.5, -2.5, 4
    "\0\0\0\x3F\0\0\x80\x3E\0\0\0\x3E\0\0\x80\x3F"s;                 // 0.5, 0.25, 0.125, 1

TEST(Datagram, DecodesEveryField) {
  const std::string bytes = kHeader + kRecord;
  beadloop_header h{};
  beadloop_record r{};
  ASSERT_TRUE(beadloop_decode_header(bytes.data(), bytes.size(), &h));
  EXPECT_EQ(std::tie(h.records, h.part, h.parts, h.run_id, h.sequence), std::tuple(1, 2, 3, 0x01020304U, 9U));
  EXPECT_EQ(std::tie(h.frame, h.camera_time_ns, h.complete_ns), std::tuple(0x100000005U, -1, 256));
  EXPECT_EQ(std::tie(h.age_ns, h.untracked_frames, h.calibration_id, h.flags),
            std::tuple(10000U, 6U, 7U, 2U));
  ASSERT_TRUE(beadloop_decode_record(bytes.data(), bytes.size(), 0, &r));
  EXPECT_EQ(std::tie(r.bead, r.status, r.x_um, r.y_um, r.z_um), std::tuple(42U, 17U, 1.5, -2.5, 4.0));
  EXPECT_EQ(std::tie(r.sigma_x_um, r.sigma_y_um, r.sigma_z_um, r.misfit),
            std::tuple(0.5F, 0.25F, 0.125F, 1.0F));
  EXPECT_FALSE(beadloop_decode_record(bytes.data(), bytes.size(), 1, &r));
}

TEST(Datagram, StepsOverAppendedFields) {
  std::string bytes = kHeader + "abc" + std::string(53, '\0') + kRecord + "12345";
  bytes[6] = 67;
  bytes[8] = 53;
  bytes[10] = 2;
  beadloop_record record{};
  ASSERT_TRUE(beadloop_decode_record(bytes.data(), bytes.size(), 1, &record));
  EXPECT_EQ(record.y_um, -2.5);
}

TEST(Datagram, HasTheAngleOnlyInLongRecords) {
  std::string bytes = kHeader + kRecord + "\0\0\0\0\0\0\x24\x40\0\0\0\x3F\x01\0\0\0"s;  // 10, 0.5, known
  beadloop_record_angle angle{};
  EXPECT_FALSE(beadloop_decode_angle(bytes.data(), bytes.size(), 0, &angle));
  bytes[8] = 64;
  ASSERT_TRUE(beadloop_decode_angle(bytes.data(), bytes.size(), 0, &angle));
  EXPECT_EQ(std::tie(angle.angle_rad, angle.sigma_angle_rad, angle.known), std::tuple(10.0, 0.5F, 1U));
}

TEST(Datagram, RefusesWhatIsCutShortOrForeign) {
  const std::string bytes = kHeader + kRecord;
  beadloop_header header{};
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(beadloop_decode_header(bytes.data(), size, &header));
  for (const int field : {0, 4, 6, 8}) {
    std::string other = bytes;
    other[field] = 0;
    EXPECT_FALSE(beadloop_decode_header(other.data(), other.size(), &header)) << field;
  }
}

}  // namespace
