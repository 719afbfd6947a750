#include "rt/udp.hpp"

#include <array>

#include "support/files.hpp"

namespace beadloop::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr std::array kMessage{std::byte{1}, std::byte{2}, std::byte{3}};

TEST(Udp, APortAloneMeansLoopback) {
  UdpListener listener({"0"});
  ASSERT_THAT(listener.address(), testing::StartsWith("127.0.0.1:"));
  EXPECT_TRUE(open_udp_sink({listener.address().substr(10)})->send(kMessage));
  EXPECT_TRUE(std::ranges::equal(listener.receive(5s), kMessage));
  EXPECT_TRUE(listener.receive(0s).empty());
}

TEST(Udp, AGroupOnLoopbackReachesEveryListener) {
  UdpListener first({"239.255.78.1:0"});
  UdpListener second({first.address()});
  EXPECT_TRUE(open_udp_sink({.address = first.address(), .ttl = 0})->send(kMessage));
  EXPECT_TRUE(std::ranges::equal(first.receive(5s), kMessage));
  EXPECT_TRUE(std::ranges::equal(second.receive(5s), kMessage));
}

TEST(Udp, AnAbsentConsumerIsNoError) {
  const auto sink = open_udp_sink({UdpListener({"0"}).address()});
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(sink->send(kMessage));
}

TEST(Udp, BadAddressesAreRefused) {
  for (const char* address : {"", "127.0.0.1", "127.0.0.1:70000", "127.0.0.1:-1", "127.0.0.1:0", "[zz]:5"}) {
    EXPECT_THAT(refusal([&] { open_udp_sink({address}); }), HasSubstr(fmt::format("'{}'", address)));
  }
  const UdpListener taken({"0"});
  EXPECT_THAT(refusal([&] { UdpListener({taken.address()}); }), HasSubstr("in use"));
}

}  // namespace
}  // namespace beadloop::test
