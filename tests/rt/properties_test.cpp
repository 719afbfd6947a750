// Seeded random cases for what carries positions and frames.
// Labels of all: emulated
#include <cmath>
#include <cstring>
#include <random>

#include "beadloop_ring.h"
#include "drivers/cameras.hpp"
#include "formats/calibration_file.hpp"
#include "formats/recording.hpp"
#include "rt/publisher.hpp"
#include "rt/tap.hpp"
#include "support/files.hpp"
#include "support/network.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

class Properties : public InFolder {
 protected:
  int below(int end) { return static_cast<int>(random() % end); }

  std::vector<Position> any_positions(std::size_t count) {
    std::vector<Position> positions(count);
    for (Position& position : positions) {
      if (below(4) > 0)
        position = {0.01 * below(100'000), 0.01 * below(100'000), 0.001 * below(9000), 0.5, 0.25, 0.125, 1,
                    status::kValid};
    }
    return positions;
  }

  std::mt19937 random{7};
  FakeClock clock;
};

struct BytesSink final : DatagramSink {
  bool send(std::span<const std::byte> bytes) override {
    sent.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return true;
  }
  std::vector<std::string> sent;
};

std::vector<std::string>& sent_by(Publisher& publisher, const ConsumerSettings& settings) {
  auto sink = std::make_unique<BytesSink>();
  std::vector<std::string>& sent = sink->sent;
  publisher.add_consumer(std::make_shared<Outlet>(Outlet{settings, std::move(sink)}));
  return sent;
}

TEST_F(Properties, DatagramsHoldEachWantedBeadOnceWhateverTheSizesAndBatches) {
  for (int trial = 0; trial < 200; ++trial) {
    const RunSetup setup = RunSetup::of({.beads = std::vector<Point>(1 + below(150))}, {}, 0.25);
    ConsumerSettings settings{.max_bytes = kLeastDatagramBytes + below(1361)};
    for (std::uint32_t bead = 0; bead < setup.beads.size(); ++bead) {
      if (bead == 0 || below(3) > 0) settings.beads.push_back(bead);
    }
    Publisher publisher(setup, clock);
    std::vector<std::string>& sent = sent_by(publisher, settings);
    std::vector<double> last_um(setup.beads.size());
    for (std::uint32_t frame = 0, sequence = 0; frame < 3; ++frame, sent.clear()) {
      const std::vector<Position> positions = any_positions(setup.beads.size());
      publisher.begin_frame({.number = frame}, 0, positions);
      for (std::size_t ready = 0; ready < positions.size();)
        publisher.send_ready(
            std::span(positions).first(ready = std::min(ready + 1 + below(60), positions.size())));
      std::vector<std::uint32_t> beads;
      for (std::size_t part = 0; part < sent.size(); ++part) {
        const Datagram datagram(std::as_bytes(std::span(sent[part])));
        const beadloop_header& h = datagram.header;
        ASSERT_LE(datagram.bytes, settings.max_bytes);
        ASSERT_EQ(std::tuple(h.frame, h.part, h.parts, h.sequence),
                  std::tuple(frame, part, sent.size(), sequence++));
        for (const beadloop_record& record : datagram.records) {
          const Position& position = positions.at(beads.emplace_back(record.bead));
          if (position.valid()) last_um[record.bead] = 0.25 * position.x_px;
          ASSERT_EQ(std::tie(record.status, record.x_um), std::tie(position.status, last_um[record.bead]));
          ASSERT_TRUE(std::isfinite(record.y_um + record.z_um + record.sigma_z_um + record.misfit));
        }
      }
      ASSERT_EQ(beads, settings.beads);
    }
  }
}

TEST_F(Properties, TheGoldenDatagramIsStillSentByteForByte) {
  const RunSetup setup = RunSetup::of({.beads = {{10, 20}, {30, 40}}, .id = 0xCAFE}, {}, 0.5);
  const std::vector<Position> positions{{3, -5, 4, 1, 0.5, 0.125, 1.5, status::kValid | status::kAtEdge}, {}};
  Publisher publisher(setup, clock);
  std::vector<std::string>& sent = sent_by(publisher, {});
  publisher.begin_frame({.number = 0x100000005, .camera_time_ns = 77, .complete_ns = clock.time_ns - 10'000},
                        6, positions);
  publisher.send_ready(positions);
  // The run id is random.
  EXPECT_EQ(sent.at(0).replace(16, 4, "\4\3\2\1"), read_bytes(source_path("tests/samples/datagram-v1.bin")));
}

TEST_F(Properties, ARecordingCutAnywhereGivesJustItsWholeFrames) {
  RecordingEncoder encoder;
  const std::string& file = encoder.bytes;
  std::vector<std::pair<std::size_t, std::string>> frames;
  Tap tap(1 << 16);
  for (std::uint32_t generation = 1; generation < 12; ++generation) {
    RunSetup setup = RunSetup::of({.roi_px = 16, .beads = std::vector<Point>(below(20))}, {64, 64}, 1);
    setup.generation = generation;
    encoder.add_setup(setup, "{}");
    for (int count = below(6); count > 0; --count) {
      if (below(2) == 0) encoder.add_channel(std::string(1 + below(20), 'c'), {0, 1.0 * below(9)});
      if (below(4) == 0) encoder.repeat();
      tap.begin({.frame = frames.size(),
                 .generation = generation,
                 .beads = static_cast<std::uint32_t>(setup.beads.size())},
                any_positions(setup.beads.size()), 0);
      tap.commit(0);
      tap.drain([&](const Message& frame) {
        encoder.add_frame(frame);
        frames.emplace_back(
            file.size(), std::string(reinterpret_cast<const char*>(frame.bytes.data()), frame.bytes.size()));
        return true;
      });
    }
  }
  for (std::size_t size = file.size(); size >= 16 && size <= file.size(); size -= 1 + below(300)) {
    RecordingReader reader(write("cut", file.substr(0, size)));
    for (const auto& [end, bytes] : frames) {
      const std::optional<Message> frame = reader.next();
      ASSERT_EQ(frame.has_value(), end <= size);
      ASSERT_TRUE(!frame || std::ranges::equal(frame->bytes, std::as_bytes(std::span(bytes))));
    }
    ASSERT_EQ(reader.so_far().damaged_bytes, 0);
  }
}

TEST_F(Properties, TheRingGivesTheNewestFrameAndKnowsWhenItIsOverwritten) {
  for (int trial = 0; trial < 50; ++trial) {
    const int slots = 2 + below(6);
    const ImageFormat format = ImageFormat::of_depth(1 + below(200), 1 + below(20), 8);
    const Path path = at(std::to_string(trial));
    beadloop_ring ring{};
    ASSERT_EQ(beadloop_ring_open(&ring, path.c_str(), format.width, format.height, 8, slots), 0);
    ring.count = UINT32_MAX - below(40);
    ring.header->id_bits = 8;
    const auto camera = open_ring({.device = path}, {.clock = &clock});
    camera->start();
    std::optional<std::uint64_t> offset;
    std::uint64_t id = below(256);
    for (int turn = 0; turn < 40; ++turn) {
      const int written = below(2 * slots);
      for (int i = 0; i < written; ++i) {
        std::memset(beadloop_ring_begin(&ring), static_cast<int>(++id % 256), ring.header->slot_bytes);
        beadloop_ring_publish(&ring, id % 256, static_cast<std::int64_t>(id) * 1000, 0);
        beadloop_ring_slots(&ring)[ring.slot].complete_ns = clock.time_ns += 1000;
      }
      ASSERT_TRUE(!offset || camera->intact() == (written < slots));
      const std::optional<Frame> frame = camera->newest(0);
      ASSERT_EQ(frame.has_value(), written > 0);
      if (!frame) continue;
      ASSERT_EQ(to_floats(frame->image), std::vector<float>(format.bytes(), id % 256));
      if (!offset) offset = id - frame->number;
      ASSERT_EQ(frame->number, id - *offset);
    }
    beadloop_ring_close(&ring);
  }
}

}  // namespace
}  // namespace beadloop::test
