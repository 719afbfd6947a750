// Damage to a recording costs only what it hits, and is always told.
#include <cmath>
#include <random>

#include "engine/analysing.hpp"
#include "engine/tracking.hpp"
#include "formats/recording.hpp"
#include "rt/tap.hpp"
#include "support/files.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;

class Damage : public InFolder {
 protected:
  static constexpr std::uint64_t kFrames = 60;

  /// The beads change at frame 30, and the magnet at 10, 20, 40 and 50.
  Damage() {
    RecordingEncoder encoder;
    RunSetup setup = RunSetup::of({.roi_px = 16, .beads = std::vector<Point>(3)}, {64, 64}, 1);
    Tap tap(1 << 12);
    for (std::uint64_t frame = 0; frame < kFrames; ++frame) {
      if (frame % 30 == 0) {
        ++setup.generation;
        setup.beads.erase(setup.beads.begin());
        encoder.add_setup(setup, "{}");
      }
      if (frame % 10 == 0)
        encoder.add_channel("magnet_mm", {static_cast<std::int64_t>(frame), magnet_at(frame)});
      if (frame % 10 == 5) encoder.repeat();
      const auto beads = static_cast<std::uint32_t>(setup.beads.size());
      tap.begin({.frame = 2 * frame,
                 .complete_ns = static_cast<std::int64_t>(frame),
                 .dropped = frame,
                 .generation = setup.generation,
                 .beads = beads},
                std::vector<Position>(beads), 0);
      tap.commit(0);
      tap.drain([&](const Message& message) {
        frame_starts.push_back(encoder.bytes.size());
        encoder.add_frame(message);
        frame_ends.push_back(encoder.bytes.size());
        return true;
      });
    }
    encoder.end(0);
    whole = encoder.bytes;
  }

  static double magnet_at(std::uint64_t frame) { return std::floor(static_cast<double>(frame) / 10); }

  /// Every frame but one that holds this place must be there, with its own beads and with no stale channel.
  void expect_recovered(const std::string& bytes, std::size_t place) {
    RecordingReader recording(write("some.beadlog", bytes));
    std::uint64_t frames = 0;
    int unknown = 0;
    while (const std::optional<Message> message = recording.next()) {
      const std::uint64_t frame = message->report.frame / 2;
      ASSERT_EQ(recording.setup().beads[0].id, frame < 30 ? 1 : 2) << place;
      const auto& channels = recording.so_far().channels;
      const double magnet = channels.empty() ? kUnknown : channels.at("magnet_mm").back().value;
      ASSERT_TRUE(std::isnan(magnet) || magnet == magnet_at(frame)) << place;
      unknown += std::isnan(magnet) ? 1 : 0;
      ++frames;
    }
    const std::size_t hit = std::ranges::upper_bound(frame_ends, place) - frame_ends.begin();
    const bool hits_a_frame = hit < kFrames && place >= frame_starts[hit];
    ASSERT_EQ(frames, kFrames - (hits_a_frame ? 1 : 0)) << place;
    ASSERT_LE(unknown, 10) << place;
    if (!hits_a_frame || hit == 0 || hit == kFrames - 1) return;
    ASSERT_THAT(recording.so_far().losses().at(0), HasSubstr("1 frame is left out")) << place;
  }

  std::string whole;
  std::vector<std::size_t> frame_starts;
  std::vector<std::size_t> frame_ends;
};

TEST_F(Damage, AChangedOrMissingByteCostsAtMostItsOwnFrame) {
  // The step is odd, so that it comes to every byte of a header.
  for (std::size_t place = 16; place < whole.size() && !HasFatalFailure(); place += 13) {
    std::string changed = whole;
    changed[place] = static_cast<char>(~changed[place]);
    expect_recovered(changed, place);
    // Without one of a run of equal bytes, it is the last that is missing.
    expect_recovered(std::string(whole).erase(place, 1), whole.find_first_not_of(whole[place], place) - 1);
  }
}

TEST_F(Damage, OneWrongBitInTheSettingsOfAStoredRecordingCostsNoFrame) {
  const std::string stored = read_bytes(source_path("tests/samples/recording-v1.beadlog"));
  const std::size_t settings = stored.find("{\"") - 16;
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    // The calibration, the header of the settings, and their text.
    const std::size_t place = std::array{16 + random() % (settings - 24), settings + random() % 16,
                                         settings + random() % 900}[trial % 3];
    std::string bytes = stored;
    bytes[place] = static_cast<char>(bytes[place] ^ 1 << random() % 8);
    RecordingReader recording(write("some.beadlog", bytes));
    while (recording.next()) {
    }
    ASSERT_EQ(recording.so_far().frames, 8) << place;
    ASSERT_EQ(recording.so_far().lacks_calibration, trial % 3 == 0);
  }
}

TEST_F(Damage, EveryJobSaysWhatIsLost) {
  std::string bytes = read_bytes(source_path("tests/samples/recording-v1.beadlog"));
  bytes.erase(bytes.size() * 3 / 4, 1);
  const std::string path = write("some.beadlog", bytes);
  std::vector<std::string> warnings;
  const FrontEnd user{.warn = [&](const std::string& text) { warnings.push_back(text); }};
  analyse(Analysis::allan, {{path}, at("allan.csv")}, user);
  track_file({.movie = {path}, .backend = {"cpu"}, .out = at("trace.csv")}, user);
  EXPECT_THAT(refusal([&] { analyse(Analysis::force, {.trace = {path}, .out = at("forces.csv")}, user); }),
              HasSubstr("no force"));
  EXPECT_EQ(std::ranges::count_if(
                warnings, [](const std::string& text) { return text.ends_with("1 frame is left out"); }),
            3);
}

}  // namespace
}  // namespace beadloop::test
