#include "rt/rehearsal.hpp"

#include "beadloop_datagram.h"
#include "core/error.hpp"

namespace beadloop {
namespace {

// Several at once take another path through the kernel than one does.
constexpr int kDatagrams = 2;

}  // namespace

Rehearsal::Rehearsal() : datagrams_(std::size_t{kDatagrams} * BEADLOOP_MAX_DATAGRAM_BYTES) {
  try {
    listener_ = std::make_unique<UdpListener>(UdpAddress{"127.0.0.1:0"});
    sink_ = open_udp_sink({listener_->address()});
  } catch (const InputError&) {
    listener_.reset();
  }
}

void Rehearsal::run() {
  if (!listener_) return;
  sink_->send_many(datagrams_, BEADLOOP_MAX_DATAGRAM_BYTES);
  for (int i = 0; i < kDatagrams; ++i) listener_->receive(std::chrono::milliseconds(0));
}

}  // namespace beadloop
