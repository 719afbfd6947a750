#include "support/network.hpp"

#include <ifaddrs.h>
#include <net/if.h>

#include <stdexcept>

namespace beadloop::test {

bool has_only_loopback() {
  ifaddrs* all = nullptr;
  bool only = getifaddrs(&all) == 0;
  for (const ifaddrs* one = all; one != nullptr; one = one->ifa_next)
    only = only && (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP;
  freeifaddrs(all);
  return only;
}

bool eventually(const std::function<bool()>& condition) {
  const auto end = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

Datagram::Datagram(std::span<const std::byte> encoded) : bytes(encoded.size()) {
  if (beadloop_decode_header(encoded.data(), bytes, &header) == 0) throw std::runtime_error("not a datagram");
  for (beadloop_record record{}; beadloop_decode_record(encoded.data(), bytes, records.size(), &record) != 0;)
    records.push_back(record);
}

void send_text(const std::string& address, const std::string& text) {
  open_udp_sink({address})->send(std::as_bytes(std::span(text)));
}

Consumer::Consumer()
    : thread_([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          const std::span<const std::byte> bytes = listener_.receive(std::chrono::milliseconds(20));
          if (bytes.empty()) continue;
          const std::scoped_lock lock(mutex_);
          ++counts_[datagrams_.emplace_back(bytes).header.flags & BEADLOOP_HEARTBEAT];
        }
      }) {}

std::vector<Datagram> Consumer::datagrams() const {
  const std::scoped_lock lock(mutex_);
  return datagrams_;
}

bool Consumer::hears(int count, bool heartbeats) const {
  const std::atomic<int>& heard = counts_[heartbeats ? 1 : 0];
  return eventually([&, wanted = heard + count] { return heard >= wanted; });
}

}  // namespace beadloop::test
