// The example controllers on the simulated instrument, and the tutorial.
#include <cmath>
#include <csignal>
#include <sstream>

#include "sim/instrument.hpp"
#include "support/files.hpp"
#include "support/network.hpp"

namespace beadloop::test {
namespace {

using Experiments = InFolder;

std::string port_of(const std::string& address) {
  return address.substr(address.find(':') + 1);
}

std::string text_from(UdpListener& listener) {
  const std::span<const std::byte> bytes = listener.receive(kPatience);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The next datagram that is not a heartbeat.
std::string next_frame(UdpListener& listener) {
  std::string bytes = text_from(listener);
  while (bytes.size() == sizeof(beadloop_header)) bytes = text_from(listener);
  return bytes;
}

double value_of(const std::string& command) {
  return std::stod(command.substr(command.find(' ')));
}

// The test stands between the controllers and the instrument, so that each frame waits for both. A twin of
// the instrument gets the same commands, and so knows the truth. It also keeps the heartbeats from them,
// since a controller that was held up would take one for newer than its frame, and never answer.

// Labels: slow
TEST_F(Experiments, TheControllersHoldTheFocusAndAnExtensionAndStopAtABreak) {
  UdpListener piezo({"0"});
  UdpListener magnet({"0"});
  UdpListener positions({"0"});
  UdpListener for_lock({"0"});
  UdpListener for_clamp({"0"});
  const Background lock(*this, "exec focus-lock 0 " + port_of(piezo.address()));
  const Background clamp(
      *this, fmt::format("exec python3 '{}' 0 {} --bead 2 --z-um 1.85 --magnet-mm 6",
                         source_path("examples/extension_clamp.py").string(), port_of(magnet.address())));
  write("run.toml", fmt::format(R"(
camera = {{driver = 'instrument', fps = 100}}
simulator = {{beads = 3}}
instrument = {{address = '0', lockstep = true, stuck = 2, magnet_mm = 6, drift_z_um_per_s = 0.1, drift_x_um_per_s = 0.02}}
tracking = {{backend = 'cpu'}}
output = {{references = [0, 1], zero_um = [0, 0, 4]}}
realtime = {{priority = 0}}
consumer = [{{address = '{}', beads = [0, 1]}}, {{address = '{}', beads = [2]}}, {{address = '{}'}}])",
                                for_lock.address(), for_clamp.address(), positions.address()));
  const std::string lock_address = lock.says_after("listening at ");
  const std::string clamp_address = clamp.says_after("listening at ");
  const Background run(*this, "exec beadloop run run.toml");
  const std::string instrument = run.says_after("takes commands at ");
  sim::Instrument twin({.stuck = 2, .drift_x_um_per_s = 0.02, .drift_z_um_per_s = 0.1, .magnet_mm = 6},
                       {.beads = 3}, 0.01, 0.01);

  std::string commands;
  double defocus_um2 = 0;
  std::vector<double> extension_um;
  std::vector<double> magnet_mm;
  for (int frame = 0; frame < 1100; ++frame) {
    if (frame == 1000) commands += "break 2\n";
    std::istringstream lines(commands);
    for (std::string line; std::getline(lines, line);)
      twin.command(line.substr(0, line.find(' ')), value_of(line));
    twin.advance();
    send_text(instrument, commands + "step");
    send_text(lock_address, next_frame(for_lock));
    send_text(clamp_address, next_frame(for_clamp));
    const std::string all = next_frame(positions);
    const std::vector<beadloop_record> beads = Datagram(std::as_bytes(std::span(all))).records;
    const std::string to_magnet = text_from(magnet);
    commands = text_from(piezo) + to_magnet;
    magnet_mm.push_back(value_of(to_magnet));
    extension_um.push_back(twin.mean_um(2)[2]);
    if (frame < 1000) defocus_um2 += std::pow(twin.defocus_um(), 2) / 1000;
    if (frame > 1000 && frame < 1020) continue;
    ASSERT_EQ(beads[2].status & BEADLOOP_VALID, frame <= 1000 ? 1 : 0) << frame;
    if (frame < 1000) {
      ASSERT_NEAR(beads[2].z_um, extension_um.back(), 0.03) << frame;
    }
  }
  RecordProperty("focus_rms_nm", fmt::format("{:.2f}", 1e3 * std::sqrt(defocus_um2)));
  EXPECT_LT(std::sqrt(defocus_um2), 0.005);
  EXPECT_LT(extension_um[0], 0.95 * 1.85);
  EXPECT_THAT(std::vector(extension_um.begin() + 300, extension_um.begin() + 1000),
              testing::Each(testing::DoubleNear(1.85, 0.02 * 1.85)));
  EXPECT_THAT(std::vector(magnet_mm.begin() + 1020, magnet_mm.end()), testing::Each(magnet_mm[1019]));
}

TEST_F(Experiments, TheControllersHoldOnStaleData) {
  UdpListener actuator({"0"});
  const std::string port = port_of(actuator.address());
  for (const std::string& command :
       {"exec focus-lock 0 " + port,
        fmt::format("exec python3 '{}' 0 {} --bead 0 --z-um 0 --magnet-mm 5",
                    source_path("examples/extension_clamp.py").string(), port)}) {
    const Background controller(*this, command);
    auto answer = [&, frame = 0](double z_um, bool stale) mutable {
      const beadloop_header header{{'B', 'E', 'A', 'D'},
                                   1,
                                   64,
                                   48,
                                   1,
                                   0,
                                   1,
                                   0,
                                   0,
                                   0,
                                   ++frame * 10'000'000LL,
                                   stale ? 1 : std::int64_t{1} << 62};
      const beadloop_record record{0, BEADLOOP_VALID, 0, 0, z_um};
      send_text(controller.says_after("listening at "),
                std::string(reinterpret_cast<const char*>(&header), sizeof header) +
                    std::string(reinterpret_cast<const char*>(&record), sizeof record));
      return value_of(text_from(actuator));
    };
    const double start = answer(0, false);
    EXPECT_EQ(answer(1, true), start);
    EXPECT_NE(answer(1, false), start);
  }
}

// Labels: own_network, slow
TEST_F(Experiments, TheTutorialWorksAsWritten) {
  if (!has_only_loopback()) GTEST_SKIP() << "needs a network of its own";
  std::istringstream page(read_text(source_path("docs/tutorial.md")));
  std::string script = "set -e\ntrap 'kill $(jobs -p) 2> /dev/null || true' EXIT\n";
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("    ")) script += line + '\n';
  }
  write("tutorial.sh", script);
  std::filesystem::create_directory_symlink(source_path("examples"), at("examples"));
  const Outcome outcome = shell("TMPDIR=$PWD bash tutorial.sh && mv tmp.*/* .");
  ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;

  Table forces = parse_table(read("forces.csv"));
  ASSERT_THAT(forces["bead"], testing::ElementsAre(2, 2, 2, 3, 3, 3));
  for (std::size_t i = 0; i < 6; ++i) {
    EXPECT_NEAR(forces["force_pn"][i], 50 * std::exp(-forces["magnet_mm"][i] / 1.5),
                4 * forces["sigma_force_pn"][i]);
    EXPECT_LT(forces["sigma_force_pn"][i], 0.3 * forces["force_pn"][i]);
  }
  for (const char* name : {"clamp.csv", "clamp-by-qi.csv"}) {
    const std::vector<double> z_um = parse_table(read(name))["z_um"];
    double mean_um = 0;
    for (std::size_t frame = 0; frame < 100; ++frame) mean_um += z_um.at(z_um.size() - 4 * frame - 2) / 100;
    EXPECT_NEAR(mean_um, 1.7, 0.05) << name;
  }
}

}  // namespace
}  // namespace beadloop::test
