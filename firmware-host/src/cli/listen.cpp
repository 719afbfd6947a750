#include <fmt/format.h>

#include "cli/commands.hpp"
#include "formats/trace_writers.hpp"
#include "stopping.hpp"

namespace beadloop {
namespace {

void print_records(std::span<const std::byte> datagram, const beadloop_header& header, bool with_angle) {
  beadloop_record r{};
  for (unsigned i = 0; beadloop_decode_record(datagram.data(), datagram.size(), i, &r) != 0; ++i) {
    fmt::print("{},{},{:.6f},{:.6f},{:.6f},{:.3g},{:.3g},{:.3g},{:.3g},{},{},{:.1f}", header.frame, r.bead,
               r.x_um, r.y_um, r.z_um, r.sigma_x_um, r.sigma_y_um, r.sigma_z_um, r.misfit,
               r.status & BEADLOOP_VALID, r.status, 1e-3 * header.age_ns);
    if (beadloop_record_angle angle{}; with_angle) {
      beadloop_decode_angle(datagram.data(), datagram.size(), i, &angle);
      fmt::print(",{:.6f},{:.3g}", angle.known != 0 ? angle.angle_rad : kUnknown,
                 angle.known != 0 ? angle.sigma_angle_rad : kUnknown);
    }
    fmt::print("\n");
  }
}

void print_datagrams(const UdpAddress& at, std::optional<double> seconds, bool with_angle) {
  UdpListener listener(at);
  say("listening on {}", listener.address());
  fmt::print("frame,bead,x_um,y_um,z_um,sigma_x_um,sigma_y_um,sigma_z_um,misfit,valid,status,age_us{}\n",
             with_angle ? kAngleColumns : "");

  const auto start = std::chrono::steady_clock::now();
  const auto time_is_over = [&] {
    return seconds && std::chrono::steady_clock::now() - start >= std::chrono::duration<double>(*seconds);
  };
  std::uint64_t received = 0;
  std::uint64_t missed = 0;
  std::uint64_t foreign = 0;
  beadloop_header last{};
  while (!interrupted() && !time_is_over() && (last.flags & BEADLOOP_LAST_DATAGRAM) == 0) {
    std::fflush(stdout);
    const std::span<const std::byte> datagram = listener.receive(std::chrono::milliseconds(50));
    if (datagram.empty()) continue;
    beadloop_header header{};
    if (beadloop_decode_header(datagram.data(), datagram.size(), &header) == 0) {
      ++foreign;
      continue;
    }
    if (received++ > 0 && header.run_id == last.run_id) {
      // Signed, since a datagram may also arrive late or twice.
      missed += std::max(static_cast<std::int32_t>(header.sequence - last.sequence - 1), 0);
    }
    if (header.flags == BEADLOOP_HEARTBEAT && last.flags != BEADLOOP_HEARTBEAT) {
      say("heartbeat: no frame since {}", header.frame);
    }
    print_records(datagram, header, with_angle);
    last = header;
  }
  say("received {} datagrams and missed {}{}", received, missed,
      foreign > 0 ? fmt::format("; {} more were not beadloop's", foreign) : "");
}

}  // namespace

void add_listen(CLI::App& root) {
  struct Options {
    UdpAddress at{kDefaultAddress};
    std::optional<double> seconds;
    bool angle = false;
  };
  const auto [app, o] = add_command<Options>(
      root, {"listen", "Print the positions that a run sends, until it ends", "47800 --seconds 10"},
      [](const Options& options) { print_datagrams(options.at, options.seconds, options.angle); });
  app->add_option("address", o->at.address, "The [HOST:]PORT to listen on. The host may be a multicast group")
      ->capture_default_str();
  app->add_option("--interface", o->at.interface, "Local address on which to join a multicast group")
      ->capture_default_str();
  app->add_flag("--angle", o->angle, "Print the angle too, which the run's consumer must ask for");
  add_setting(app, kSecondsSetting, o->seconds);
}

}  // namespace beadloop
