// Labels of all: threads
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

TEST(Udp, ManyDatagramsInOneCallArriveOneByOne) {
  for (const char* address : {"0", "239.255.78.2:0"}) {
    UdpListener listener({address});
    const auto sink = open_udp_sink({.address = listener.address(), .ttl = 0});
    // More than the kernel takes at once, first by size and then by number.
    for (const auto& [count, each] : {std::pair<std::size_t, std::size_t>(50, 1456), {70, 112}}) {
      std::vector<std::byte> all(count * each - 48);
      for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<std::byte>(i % 251);
      ASSERT_EQ(sink->send_many(all, each), 0);
      for (std::size_t at = 0; at < all.size(); at += each)
        ASSERT_TRUE(std::ranges::equal(listener.receive(5s),
                                       std::span(all).subspan(at, std::min(each, all.size() - at))));
    }
  }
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
