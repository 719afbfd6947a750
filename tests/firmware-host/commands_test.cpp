// The program as users run it.
#include <algorithm>
#include <cmath>

#include "rt/udp.hpp"
#include "support/files.hpp"

namespace beadloop::test {
namespace {

using testing::Each;
using testing::HasSubstr;

constexpr const char* kSmallScene = "--roi 24 --bead-radius-um 0.5 --z-min-um 1 --z-max-um 2 --wander-px 0.5";

class Commands : public InFolder {
 protected:
  void simulate_and_calibrate(const std::string& more) const {
    must(fmt::format("beadloop simulate --out . {} {}", kSmallScene, more));
    must("beadloop calibrate stack.tif --z stack-z.csv --beads beads.csv --roi 24 --out cal.h5");
  }

  /// Runs `sender` once `listener` has bound the port, with $PORT set in both.
  [[nodiscard]] Outcome listen_to(const std::string& listener, const std::string& sender) const {
    const int port = std::stoi(UdpListener({"0"}).address().substr(10));
    return shell(
        fmt::format("export PORT={0}; timeout 600 {1} & for i in $(seq 15000); do grep -q ':{0:04X} ' "
                    "/proc/net/udp && break; "
                    "sleep 0.02; done; {2} && wait $!",
                    port, listener, sender));
  }
};

// Labels: slow
TEST_F(Commands, TrackWarnsOnceOfACalibrationOfOtherBeads) {
  const std::string simulate =
      "beadloop simulate --beads 1 --frames 450 --frames-per-plane 3 --pixel-um 0.11";
  must(simulate + " --out same");
  must(simulate + " --out larger --bead-radius-um 1.45");
  must("beadloop calibrate same/stack.tif --z same/stack-z.csv --beads same/beads.csv --roi 64 --out cal.h5");
  for (const char* method : {"fit", "qi"}) {
    const auto said = [&](const char* scene) {
      return shell(fmt::format("beadloop track {}/movie.tif --calibration cal.h5 --method {} --out t.csv",
                               scene, method))
          .err;
    };
    EXPECT_THAT(said("same"), testing::Not(testing::HasSubstr("warning"))) << method;
    EXPECT_THAT(said("larger"), testing::ContainsRegex("does not suit bead 0[^\n]*\ntracked")) << method;
  }
}

// Labels: slow
TEST_F(Commands, SimulateFindCalibrateAndTrackReachTheTruth) {
  must("beadloop simulate --out scene --beads 3 --frames 400 --bits 12");
  must("beadloop find scene/stack.tif --roi 64 --out beads.csv");
  must("beadloop calibrate scene/stack.tif --z scene/stack-z.csv --beads beads.csv --roi 64 --out cal.h5");
  must("beadloop track scene/movie.tif --calibration cal.h5 --out trace.csv");
  Table trace = parse_table(read("trace.csv"));
  Table truth = parse_table(read("scene/truth.csv"));
  ASSERT_EQ(trace["frame"], truth["frame"]);
  ASSERT_EQ(trace["bead"], truth["bead"]);
  EXPECT_THAT(trace["valid"], Each(1));
  for (const std::string axis : {"x_px", "y_px", "z_um"}) {
    double squares = 0;
    for (std::size_t i = 0; i < 1200; ++i)
      squares += std::pow((trace[axis][i] - truth[axis][i]) / truth["bound_" + axis][i], 2);
    EXPECT_NEAR(std::sqrt(squares / 1200), 1, 0.1) << axis;
  }
}

TEST_F(Commands, ZStepCountsFromZeroInEitherDirection) {
  simulate_and_calibrate("--beads 1 --frames 1 --frames-per-plane 1");
  must("beadloop calibrate stack.tif --z-step -0.1 --beads beads.csv --roi 24 --out cal.h5");
  must("beadloop track stack.tif --calibration cal.h5 --frames 3:5 --fps 10 --out trace.csv");
  Table trace = parse_table(read("trace.csv"));
  EXPECT_THAT(trace["time_s"], testing::ElementsAre(0.3, 0.4));
  EXPECT_THAT(trace["z_um"], testing::Pointwise(testing::DoubleNear(0.01), {-0.3, -0.4}));
}

// Labels: threads
TEST_F(Commands, TheNumberOfThreadsDoesNotChangeATrace) {
  simulate_and_calibrate("--beads 40 --frames 50 --frames-per-plane 2");
  must("beadloop track movie.tif --calibration cal.h5 --backend cpu --threads 1 --out one.csv");
  must("beadloop track movie.tif --calibration cal.h5 --backend cpu --threads 2 --out two.csv");
  EXPECT_EQ(parse_table(read("one.csv"))["valid"], std::vector<double>(2000, 1));
  EXPECT_TRUE(read("one.csv") == read("two.csv"));
}

// Labels: unsanitized
TEST_F(Commands, AMovieTenTimesAsLongTakesNoMoreMemory) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer holds on to freed memory";
#endif
  const auto peak_kb = [&](int frames) {
    simulate_and_calibrate(fmt::format("--beads 1 --frames {}", frames));
    must(
        "env time -f %M -o peak beadloop track movie.tif --calibration cal.h5 --backend cpu --out trace.csv");
    EXPECT_EQ(std::ranges::count(read("trace.csv"), '\n'), frames + 1);
    return std::stoi(read("peak"));
  };
  const int short_kb = peak_kb(4'000);
  // The slack is what address-space randomisation moves it by; libtiff's page index alone would add 3 MB.
  EXPECT_LT(peak_kb(40'000), short_kb + 800);
}

// Labels: slow
TEST_F(Commands, ListenPrintsWhatTheDemoSends) {
  const Outcome outcome =
      listen_to("beadloop listen $PORT",
                "beadloop demo --seconds 0.5 --beads 1 --fps 100 --stages --udp 127.0.0.1:$PORT");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("valid 100.00%"));
  EXPECT_THAT(outcome.err, testing::ContainsRegex("waking [0-9.]+, .*tracking [0-9.]+, .*sending [0-9.]+, "));
  Table heard = parse_table(outcome.out);
  ASSERT_FALSE(heard["frame"].empty());
  EXPECT_THAT(heard["status"], Each(1));
  EXPECT_THAT(heard["x_um"], Each(testing::DoubleNear(47.5 * 0.16, 1.5)));
  EXPECT_THAT(heard["z_um"], Each(testing::DoubleNear(5, 2)));
}

// Labels: slow
TEST_F(Commands, RunFeedsTheCExampleFromAStoredCalibration) {
  simulate_and_calibrate("--beads 2 --frames 1");
  write("base.toml",
        "[camera]\ndriver = 'simulator'\nfps = 100\n[tracking]\ncalibration = "
        "'../cal.h5'\n[realtime]\npriority = 0\n"
        "[simulator]\nbeads = 2\nroi = 24\nbead_radius_um = 0.5\nz_min_um = 1\nz_max_um = "
        "2\n[[consumer]]\nmax_bytes = 112\n");
  const Outcome outcome =
      listen_to("receive-example $PORT",
                "mkdir rig && (cat base.toml; echo \"address = '$PORT'\") > rig/run.toml && "
                "beadloop run rig/run.toml --seconds 0.5");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("frame [0-9]+: z = 1\\.[0-9]+ um"));
}

TEST_F(Commands, AnInterruptEndsARunWithTheLastDatagram) {
  const Outcome outcome = listen_to(
      "beadloop listen $PORT > heard",
      "{ beadloop demo --beads 1 --fps 50 --udp $PORT & demo=$!; for i in $(seq 2000); do "
      "[ $(wc -l < heard) -gt 1 ] && break; sleep 0.05; done; kill -TERM $demo; wait $demo; }; wait; true");
  EXPECT_THAT(outcome.err, HasSubstr("captured "));
  EXPECT_THAT(outcome.err, HasSubstr("and missed 0"));
}

// Labels: slow
TEST_F(Commands, BenchReportsSpeedWithPrecision) {
  Table row =
      bench_table("beadloop bench --backend cpu --beads 2 --roi 32 --seconds 0.2 --csv --distribution d.csv");
  EXPECT_THAT(row["beads_per_s"], testing::ElementsAre(testing::Gt(0)));
  EXPECT_THAT(row["valid_share"], testing::ElementsAre(1));
  const std::vector<double> within_us = bench_table("cat d.csv")["within_us"];
  EXPECT_EQ(within_us.size(), 50);
  EXPECT_TRUE(std::ranges::is_sorted(within_us));
}

// Labels: slow
TEST_F(Commands, BenchNearsTheBoundOnRoundBeads) {
  Table row = bench_table("beadloop bench --round --backend cpu --beads 20 --roi 32 --seconds 0.2 --csv");
  EXPECT_THAT(row["valid_share"], testing::ElementsAre(1));
  EXPECT_THAT(row["false_valid"], testing::ElementsAre(0));
  EXPECT_THAT(row["error_ratio"], testing::ElementsAre(testing::Lt(1.3)));
}

TEST_F(Commands, SimulateMarksALostBeadAndLetsFlagsChangeTheRealLookingField) {
  must(fmt::format("beadloop simulate --out . {} --frames-per-plane 1 --real-looking --beads 16 --frames 2",
                   kSmallScene));
  EXPECT_EQ(std::ranges::count(parse_table(read("truth.csv"))["present"], 0), 2);
  EXPECT_EQ(parse_table(read("stack-z.csv"))["z_um"].size(), 11);
}

TEST_F(Commands, DevicesListsEachBackEnd) {
  const Outcome outcome = shell("beadloop devices");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("cpu "), HasSubstr("cuda "), HasSubstr("simulator")));
}

}  // namespace
}  // namespace beadloop::test
