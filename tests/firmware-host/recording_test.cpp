// Labels of all: threads
#include "formats/recording.hpp"

#include <hdf5.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <random>

#include "engine/live/recorder.hpp"
#include "rt/realtime.hpp"
#include "support/files.hpp"
#include "support/network.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;

class Recording : public InFolder {
 protected:
  /// A replay starts at once, where a simulator would first work out its optics.
  void configure(const Consumer& consumer) const {
    if (!exists(at("movie.tif")))
      must("beadloop simulate --out . --beads 4 --roi 32 --frames 50 --frames-per-plane 1");
    write("run.toml", fmt::format(R"(
camera = {{driver = 'replay', file = 'movie.tif', repeat = true, fps = 2000, pixel_um = 1}}
tracking = {{beads = 'beads.csv', roi = 32, backend = 'cpu'}}
realtime = {{priority = 0, lock_memory = false}}
consumer = [{{address = '{}'}}]
data = {{folder = 'data', record = true}})",
                                  consumer.address()));
  }

  [[nodiscard]] Path only_recording() const {
    const std::string names = shell("printf %s data/*").out;
    return at(names);
  }

  [[nodiscard]] std::vector<double> dataset(const char* name) const {
    const hid_t file = H5Fopen(at("out.h5").c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
    const hid_t set = H5Dopen2(file, name, H5P_DEFAULT);
    std::vector<double> values(H5Sget_simple_extent_npoints(H5Dget_space(set)));
    H5Dread(set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
    H5Dclose(set);
    H5Fclose(file);
    return values;
  }
};

// Labels: slow
TEST_F(Recording, AKillLosesUnderASecondAndLeavesNoWrongRow) {
  std::mt19937 random(1);
  std::int64_t worst_ns = 0;
  for (int kill = 0; kill < 100; ++kill) {
    const Consumer consumer;
    configure(consumer);
    Background run(*this, "exec beadloop run run.toml");
    ASSERT_TRUE(consumer.hears(kill % 10 == 0 ? 2100 : 1)) << run.said();
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 100'000));
    run.end(SIGKILL);
    std::map<std::uint64_t, Datagram> sent;
    RecordingReader recording(only_recording());
    while (recording.next()) {
    }
    ASSERT_TRUE(eventually(
        [&] { return consumer.datagrams().back().header.frame >= recording.so_far().last.frame; }));
    for (const Datagram& datagram : consumer.datagrams()) sent.emplace(datagram.header.frame, datagram);
    const std::int64_t end_ns = sent.rbegin()->second.header.complete_ns;
    std::erase_if(sent, [](const auto& entry) { return entry.second.records.empty(); });
    recording.rewind();
    while (const std::optional<Message> frame = recording.next()) {
      for (const beadloop_record& r : sent.at(frame->report.frame).records) {
        const Position& p = frame->positions[r.bead];
        ASSERT_EQ(p.status, r.status);
        ASSERT_TRUE(!p.valid() || (p.x_px == r.x_um && p.y_px == r.y_um));
      }
      sent.erase(frame->report.frame);
    }
    if (!sent.empty()) worst_ns = std::max(worst_ns, end_ns - sent.begin()->second.header.complete_ns);
    ASSERT_EQ(recording.so_far().damaged_bytes, 0);
    remove(only_recording());
  }
  RecordProperty("most_lost_ms", static_cast<int>(worst_ns / 1'000'000));
  EXPECT_LT(worst_ns, kNsPerSecond);
}

TEST_F(Recording, AFullDiskIsToldAndCountedWhileDatagramsFlow) {
  const Consumer consumer;
  configure(consumer);
  Background run(*this, "ulimit -f 200; exec beadloop run run.toml");
  EXPECT_THAT(run.says_after("warning: "), HasSubstr("File too large"));
  EXPECT_TRUE(consumer.hears(500));
  const Outcome outcome = run.end(SIGTERM);
  EXPECT_EQ(outcome.status, 1);
  const long tracked = std::stol(outcome.err.substr(outcome.err.rfind(", tracked ") + 10));
  RecordingReader recording(only_recording());
  while (recording.next()) {
  }
  const std::int64_t frames = recording.so_far().frames;
  EXPECT_GT(frames, 100);
  EXPECT_THAT(outcome.err, HasSubstr(fmt::format("recorded {} frames", frames)));
  EXPECT_THAT(outcome.err, HasSubstr(fmt::format("and not {} more", tracked - frames)));
}

TEST_F(Recording, AStalledDiskCostsOnlyTheFramesThatDoNotFit) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  auto recorder = std::make_unique<Recorder>("pipe", File(fdopen(ends[1], "w")), false, 1 << 16, FrontEnd());
  recorder->announce(RunSetup::of({.roi_px = 32, .beads = std::vector<Point>(20)}, {64, 64}, 1), "{}");
  std::uint64_t offered = 0;
  const auto offer = [&] {
    for (int i = 0; i < 10; ++i) {
      if (recorder->tap().begin({.frame = offered++, .beads = 20}, std::vector<Position>(20), 0) != nullptr)
        recorder->tap().commit(0);
    }
  };
  ASSERT_TRUE(eventually([&] { return offer(), offered > 3000; }));
  EXPECT_EQ(recorder->status().trouble, "the disk is too slow");
  std::jthread disk([&] { write("slow.beadlog", read_bytes(fmt::format("/proc/self/fd/{}", ends[0]))); });
  ASSERT_TRUE(eventually(
      [&, stuck = recorder->status().frames] { return offer(), recorder->status().frames > stuck + 500; }));
  recorder.reset();
  disk.join();
  close(ends[0]);
  RecordingReader recording(at("slow.beadlog"));
  while (recording.next()) {
  }
  EXPECT_TRUE(recording.so_far().ended);
  EXPECT_EQ(recording.so_far().frames + recording.so_far().missed, offered);
}

// Labels: slow
TEST_F(Recording, ADeletedFileIsTold) {
  Recorder recorder(at("gone"), File(std::fopen(at("gone").c_str(), "w")), false, 1 << 16, {});
  EXPECT_FALSE(recorder.status().failed);
  remove(at("gone"));
  EXPECT_TRUE(eventually([&] { return recorder.status().failed; }));
  EXPECT_THAT(recorder.status().trouble, HasSubstr("has been deleted"));
}

TEST_F(Recording, AFullDiskIsNamedByEveryExport) {
  for (const char* out : {"out.h5", "out.csv"}) {
    const Outcome outcome =
        shell(fmt::format("(ulimit -f 1; beadloop export '{}' --out {} 2>&1) | cat",
                          source_path("tests/samples/recording-v1.beadlog").string(), out));
    EXPECT_THAT(outcome.out, HasSubstr(fmt::format("{}: File too large", out)));
  }
}

// Every later release must pass these with the same file.
TEST_F(Recording, AStoredVersion1RecordingExportsInEveryFormatAndTracksAgain) {
  std::filesystem::copy(source_path("tests/samples/recording-v1.beadlog"), at("old.beadlog"));
  for (const char* out : {"out.csv", "out.h5", "out.txt", "cal.h5 --format calibration"})
    must(std::string("beadloop export old.beadlog --out ") + out);
  Table trace = parse_table(read("out.csv"));
  ASSERT_EQ(trace["frame"].size(), 2 * 8);
  EXPECT_EQ(std::tuple(trace["z_um"][15], trace["x_um"][15], trace["reference"][14], trace["magnet_mm"][15]),
            std::tuple(0.5839838, 8.5887909, 1, 4.5));
  for (const char* column : {"z_um", "y_um", "x_px", "raw_z_um", "status"})
    EXPECT_THAT(dataset(column), testing::Pointwise(testing::DoubleNear(1e-6), trace[column])) << column;
  EXPECT_EQ(dataset("channels/magnet_mm").back(), 4.5);
  EXPECT_THAT(read("out.txt"),
              testing::EndsWith(fmt::format("\t{:.7f}\t{:.7f}\t{:.7f}\t\n", trace["x_um"][15],
                                            trace["y_um"][15], trace["z_um"][15])));
  must("beadloop track old.beadlog --calibration cal.h5 --backend cpu --out again.csv");
  EXPECT_THAT(parse_table(read("again.csv"))["z_um"],
              testing::Pointwise(testing::DoubleNear(0.002), trace["raw_z_um"]));
  EXPECT_THAT(shell("beadloop allan out.csv --out old.beadlog").err, HasSubstr("never overwritten"));
}

TEST_F(Recording, DamageCostsOnlyItsOwnFramesAndNeverChangesOne) {
  const std::string whole = read_bytes(source_path("tests/samples/recording-v1.beadlog"));
  const auto frames_of = [&](const std::string& bytes) {
    std::map<std::uint64_t, std::vector<std::byte>> frames;
    RecordingReader recording(write("some.beadlog", bytes));
    while (const std::optional<Message> frame = recording.next())
      frames[frame->report.frame].assign(frame->bytes.begin(), frame->bytes.end());
    return frames;
  };
  const auto all = frames_of(whole);
  const std::size_t first_frame = whole.size() - 8 * all.begin()->second.size();
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::string bytes = whole;
    const std::size_t place = 16 + random() % (whole.size() - 16);
    if (trial % 2 == 0) bytes.resize(place);
    if (trial % 2 == 1) bytes[place] = static_cast<char>(bytes[place] ^ 1 << random() % 8);
    const auto some = frames_of(bytes);
    EXPECT_TRUE(std::ranges::includes(all, some)) << place;
    EXPECT_TRUE(trial % 2 == 0 || place < first_frame || some.size() >= 7) << place;
  }
  EXPECT_THAT(refusal([&] { frames_of(std::string(whole).replace(8, 1, "\2")); }),
              HasSubstr("format version 2"));
}

}  // namespace
}  // namespace beadloop::test
