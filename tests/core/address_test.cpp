#include "core/address.hpp"

#include "support/files.hpp"

namespace beadloop::test {
namespace {

using testing::FieldsAre;

TEST(Address, IsOnLoopbackUnlessItNamesAHost) {
  EXPECT_THAT(host_and_port("5005"), FieldsAre("127.0.0.1", 5005));
  EXPECT_THAT(host_and_port(":0"), FieldsAre("127.0.0.1", 0));
  EXPECT_THAT(host_and_port("piezo:65535"), FieldsAre("piezo", 65535));
  EXPECT_THAT(host_and_port("[::1]:80"), FieldsAre("::1", 80));
}

TEST(Address, NeedsAPort) {
  for (const char* address : {"", "piezo", "piezo:", "127.0.0.1", "[::1]", "65536", "-1", "80 "})
    EXPECT_THAT(refusal([&] { host_and_port(address); }), testing::HasSubstr("is not [HOST:]PORT"))
        << address;
}

}  // namespace
}  // namespace beadloop::test
