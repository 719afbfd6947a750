// From another process's frames to the datagram.
#include <cmath>
#include <csignal>
#include <numbers>

#include "support/files.hpp"
#include "support/network.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;

class LiveCameras : public InFolder {
 protected:
  void configure(const std::string& camera, const std::string& tracking) const {
    write("run.toml", fmt::format("[camera]\npixel_um = 1\n{}\n[tracking]\nbackend = "
                                  "'cpu'\n{}\n[realtime]\npriority = 0\n[[consumer]]\naddress = '{}'",
                                  camera, tracking, consumer.address()));
  }

  /// The datagrams with positions, once the run has ended. Every frame between them must be accounted for.
  std::vector<Datagram> frames_of(const Outcome& run) {
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_TRUE(
        eventually([&] { return (consumer.datagrams().back().header.flags & BEADLOOP_LAST_DATAGRAM) != 0; }));
    std::vector<Datagram> frames;
    std::optional<beadloop_header> last;
    for (const Datagram& datagram : consumer.datagrams()) {
      const beadloop_header& h = datagram.header;
      const bool follows = last && h.sequence == last->sequence + 1 && !frames.empty() &&
                           last->frame == frames.back().header.frame;
      if (follows && !datagram.records.empty()) {
        EXPECT_EQ(h.frame - last->frame, 1 + h.untracked_frames - last->untracked_frames);
      }
      if (!datagram.records.empty()) frames.push_back(datagram);
      last = h;
    }
    const std::string summary = run.err.substr(run.err.rfind("captured"));
    const auto count = [&](const std::string& name) {
      const std::size_t at = summary.find(name);
      return at == std::string::npos ? 0 : std::stoull(summary.substr(at + name.size()));
    };
    broken = count("broken");
    EXPECT_EQ(count("captured"), count("tracked") + count("dropped") + broken);
    EXPECT_GE(count("captured"), frames.back().header.frame - frames[0].header.frame + 1);
    return frames;
  }

  Consumer consumer;
  std::uint64_t broken = 0;
};

// Labels: own_network, gige, slow
TEST_F(LiveCameras, GigEHasItsOwnExposureRecorded) {
  if (!has_only_loopback()) GTEST_SKIP() << "needs a network of its own";
  const Background server(*this, "exec beadloop serve --beads 1 --frames 2");
  EXPECT_THAT(server.says_after("serving"), HasSubstr("127.0.0.1"));
  write("beads.csv", "x,y\n48,48\n");
  // No key names the exposure.
  configure("driver = 'genicam'\ndevice = '127.0.0.1'\nfeatures = ['ExposureTime=750']",
            "beads = 'beads.csv'\nroi = 64\n[data]\nfolder = '.'\nrecord = true");
  must("beadloop run run.toml --seconds 1 && beadloop export *.beadlog --out trace.csv");
  EXPECT_THAT(parse_table(read("trace.csv"))["exposure_s"],
              testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(testing::DoubleEq(750e-6))));
}

// Labels: own_network, gige, slow
TEST_F(LiveCameras, GigEGivesTheTruthAcrossAWrapLostPacketsAndARestart) {
  if (!has_only_loopback()) GTEST_SKIP() << "needs a network of its own";
  constexpr int kFrames = 300;
  const std::string scene = fmt::format(" --beads 2 --bits 12 --frames {}", kFrames);
  must("beadloop simulate --out ." + scene);
  must("beadloop calibrate stack.tif --z stack-z.csv --beads beads.csv --roi 64 --out cal.h5");
  configure("driver = 'genicam'\ndevice = '127.0.0.1'\npixel_format = 'Mono12p'\nfps = 500",
            "calibration = 'cal.h5'");
  const auto serve = [&](const std::string& faults) {
    auto server = std::make_unique<Background>(*this, "exec beadloop serve" + faults + scene);
    EXPECT_THAT(server->says_after("serving"), HasSubstr("127.0.0.1"));
    return server;
  };
  auto server = serve(" --first-id 65000");
  Background run(*this, "exec beadloop run run.toml");
  ASSERT_TRUE(consumer.hears(700)) << run.said();
  server.reset();
  ASSERT_TRUE(consumer.hears(2, true));
  server = serve(" --packet-loss 0.01");
  ASSERT_TRUE(consumer.hears(500)) << run.said();
  const Outcome outcome = run.end(SIGINT);
  EXPECT_THAT(outcome.err, HasSubstr("the camera is back"));
  const std::vector<Datagram> frames = frames_of(outcome);
  EXPECT_GT(broken, 20);
  EXPECT_LT(frames[0].header.frame, 65535);
  EXPECT_GT(frames[690].header.frame, 65536);

  Table truth = parse_table(read("truth.csv"));
  sim::Place sums;
  for (const Datagram& datagram : frames) {
    const auto phase = (datagram.header.camera_time_ns / 2'000'000 - 1) % (2 * kFrames - 2);
    for (const beadloop_record& r : datagram.records) {
      ASSERT_EQ(r.status, BEADLOOP_VALID);
      const std::size_t row = 2 * std::min(phase, 2 * kFrames - 2 - phase) + r.bead;
      const auto square = [&](double value, const std::string& name) {
        return std::pow((value - truth[name][row]) / truth["bound_" + name][row], 2);
      };
      sums = {sums.x_px + square(r.x_um, "x_px"), sums.y_px + square(r.y_um, "y_px"),
              sums.z_um + square(r.z_um, "z_um")};
    }
  }
  const auto root_mean = [&](double sum) { return std::sqrt(sum / 2 / static_cast<double>(frames.size())); };
  RecordProperty("error_over_bound", fmt::format("{:.2f} {:.2f} {:.2f}", root_mean(sums.x_px),
                                                 root_mean(sums.y_px), root_mean(sums.z_um)));
  EXPECT_TRUE(all_between({root_mean(sums.x_px), root_mean(sums.y_px), root_mean(sums.z_um)}, 0.85, 1.15));
}

TEST_F(LiveCameras, KillingTheRingsWriterMidFrameGivesNoFalsePosition) {
  configure("driver = 'ring'\ndevice = 'ring'", "beads = 'beads.csv'\nroi = 48");
  write("beads.csv", "x,y\n48,48\n");
  // The example spends its waits with half a frame written.
  auto writer = std::make_unique<Background>(*this, "exec ring-producer ring 10000");
  ASSERT_TRUE(eventually([&] { return read("ring").starts_with("BEADRING"); }));
  Background run(*this, "exec beadloop run run.toml");
  // On a busy host the writer overtakes the reader, and those frames are rightly invalid.
  const auto valid_so_far = [&] {
    return std::ranges::count_if(consumer.datagrams(), [](const Datagram& datagram) {
      return !datagram.records.empty() && (datagram.records[0].status & BEADLOOP_VALID) != 0;
    });
  };
  for (int kill = 0; kill < 5; ++kill) {
    const auto before = valid_so_far();
    ASSERT_TRUE(eventually([&] { return valid_so_far() >= before + 500; })) << run.said();
    writer.reset();
    ASSERT_TRUE(consumer.hears(1, true));
    if (kill == 2) must("rm ring");
    writer = std::make_unique<Background>(*this, "exec ring-producer ring 10000");
  }
  int valid = 0;
  for (const Datagram& datagram : frames_of(run.end(SIGTERM))) {
    const beadloop_record& r = datagram.records[0];
    if ((r.status & BEADLOOP_VALID) == 0) continue;
    const double angle =
        2 * std::numbers::pi / 64 * (static_cast<double>(datagram.header.camera_time_ns) / 1e5 - 1);
    ASSERT_LT(std::hypot(r.x_um - 48 - 4 * std::cos(angle), r.y_um - 48 - 4 * std::sin(angle)), 0.02);
    ++valid;
  }
  EXPECT_GT(valid, 2400);
}

TEST_F(LiveCameras, AReplayGivesWhatTrackGivesAndCanBeGrabbed) {
  must("beadloop simulate --out . --beads 1 --frames 20 --frames-per-plane 1");
  must("beadloop track movie.tif --beads beads.csv --roi 64 --backend cpu --out trace.csv");
  configure("driver = 'replay'\nfile = 'movie.tif'\nfps = 50", "beads = 'beads.csv'\nroi = 64");
  Table trace = parse_table(read("trace.csv"));
  const std::vector<Datagram> frames = frames_of(shell("beadloop run run.toml"));
  EXPECT_EQ(frames.back().header.frame, 19);
  for (const Datagram& datagram : frames)
    EXPECT_NEAR(datagram.records[0].x_um, trace["x_px"][datagram.header.frame], 0.002);
  configure("driver = 'replay'\nfile = 'movie.tif'\nfps = 1", "");
  must("beadloop grab run.toml --out first.tif");
  EXPECT_EQ(to_floats(read_movie(at("first.tif")).at(0).view()),
            to_floats(read_movie(at("movie.tif"))[0].view()));
}

}  // namespace
}  // namespace beadloop::test
