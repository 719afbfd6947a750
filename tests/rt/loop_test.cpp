// Labels of all: threads, emulated
#include "rt/loop.hpp"

#include <cmath>
#include <random>
#include <utility>

#include "drivers/simulator.hpp"
#include "support/network.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

constexpr std::int64_t kMs = 1'000'000;

class Keeper final : public DatagramSink {
 public:
  explicit Keeper(std::vector<Datagram>* into) : into_(into) {}
  bool send(std::span<const std::byte> bytes) override {
    if (into_ == nullptr) return false;
    into_->emplace_back(bytes);
    return true;
  }

 private:
  std::vector<Datagram>* into_;
};

class ScriptedBackend final : public Backend {
 public:
  [[nodiscard]] std::string description() const override { return "scripted"; }
  void start(const ImageView& /*frame*/, std::span<Position> positions) override {
    if (started_) script(calls_++, positions);
  }
  std::size_t finish(std::size_t least) override {
    if (started_) on_wait();
    return least;
  }
  std::vector<float> parameters() override { return {}; }
  std::span<const Look> looks() override { return {}; }
  [[nodiscard]] Point locate(std::span<Point> /*places*/) const override { return {}; }
  void reset() override { started_ = true; }

  std::function<void(int call, std::span<Position>)> script = [](int, std::span<Position>) {};

  std::function<void()> on_wait = [] {};

 private:
  bool started_ = false;
  int calls_ = 0;
};

class OverwrittenCamera final : public Camera {
 public:
  OverwrittenCamera(const Footage& footage, Clock& clock) : camera_(footage, 1000, clock) {}
  [[nodiscard]] std::string description() const override { return "overwritten"; }
  [[nodiscard]] const FramePool& pool() const override { return camera_.pool(); }
  void start() override { camera_.start(); }
  std::optional<Frame> newest(std::int64_t deadline_ns) override { return camera_.newest(deadline_ns); }
  [[nodiscard]] bool intact() const override { return whole; }

  bool whole = true;

 private:
  SimulatedCamera camera_;
};

RunSetup setup_of(std::size_t beads, double pixel_um = 1) {
  return RunSetup::of({.beads = std::vector<Point>(beads, {100, 200}), .id = 77}, {}, pixel_um);
}

std::shared_ptr<Outlet> outlet(std::vector<Datagram>* into, ConsumerSettings settings = {}) {
  return std::make_shared<Outlet>(Outlet{std::move(settings), std::make_unique<Keeper>(into)});
}

class LoopTest : public testing::Test {
 protected:
  LoopTest() { publisher.add_consumer(outlet(&sent)); }

  const LoopStatistics& run(double fps, std::int64_t duration_ns) {
    SimulatedCamera camera(footage, fps, clock);
    loop = std::make_unique<Loop>(Loop::Parts{&camera, &clock, &tap}, Loop::Stage{&backend, &publisher});
    loop->run(stop.get_token(), duration_ns);
    return loop->statistics();
  }

  static constexpr std::size_t kBeads = 30;
  sim::Scene scene{{.beads = 1, .roi = 16}};
  Footage footage{scene};
  FakeClock clock;
  ScriptedBackend backend;
  RunSetup setup = setup_of(kBeads, 0.5);
  Publisher publisher{setup, clock};
  Tap tap{4 * (8 + sizeof(Report) + kBeads * sizeof(Position))};
  std::stop_source stop;
  std::vector<Datagram> sent;
  std::unique_ptr<Loop> loop;
};

TEST_F(LoopTest, SplitsEachFrameForEachConsumer) {
  std::vector<Datagram> small;
  publisher.add_consumer(outlet(&small, {.max_bytes = 548}));
  run(1000, 2 * kMs);
  ASSERT_EQ(sent.size(), 2 * 2 + 1);
  ASSERT_EQ(small.size(), 2 * 3 + 1);
  EXPECT_EQ(sent[0].bytes, 64 + 29 * 48);
  EXPECT_EQ(sent[1].records.at(0).bead, 29);
  for (std::size_t i = 0; i < 6; ++i) {
    const beadloop_header& h = small[i].header;
    EXPECT_EQ(small[i].bytes, 544);
    EXPECT_EQ(std::tuple(h.sequence, h.frame, h.part, h.parts, h.flags), std::tuple(i, i / 3, i % 3, 3, 0U));
    EXPECT_EQ(std::tie(h.run_id, h.calibration_id), std::tuple(sent[0].header.run_id, 77U));
  }
  EXPECT_EQ(small[6].header.flags, BEADLOOP_HEARTBEAT | BEADLOOP_LAST_DATAGRAM);
}

TEST_F(LoopTest, WakesBeforeASlowFrameAndSendsNothingForIt) {
  const LoopStatistics& statistics = run(20, 1000 * kMs);
  EXPECT_EQ(statistics.tracked.get(), 20);
  EXPECT_EQ(statistics.dropped.get(), 0);
  EXPECT_LT(statistics.waking.quantile_us(1), 1);
  EXPECT_EQ(sent.size(), 20 * 2 + 1);
}

TEST_F(LoopTest, SendsTheFirstBeadsWhileTheRestAreTracked) {
  constexpr std::size_t kMany = 1000;
  const RunSetup crowd = setup_of(kMany);
  Publisher many(crowd, clock);
  many.add_consumer(outlet(&sent, {.max_bytes = 1000}));
  backend.script = [](int, std::span<Position> positions) {
    for (std::size_t i = 0; i < kMany; ++i)
      positions[i] = {.x_px = static_cast<double>(i), .status = status::kValid};
  };
  std::vector<std::size_t> sent_by_then;
  backend.on_wait = [&] {
    sent_by_then.push_back(sent.size());
    clock.time_ns += 10'000;
  };
  SimulatedCamera camera(footage, 1000, clock);
  loop = std::make_unique<Loop>(Loop::Parts{&camera, &clock}, Loop::Stage{&backend, &many});
  loop->run({}, kMs);

  EXPECT_THAT(sent_by_then, testing::ElementsAre(0, 27, 41, 47, 50));
  ASSERT_EQ(sent.size(), 53 + 1);
  std::uint32_t bead = 0;
  for (std::size_t i = 0; i < 53; ++i) {
    EXPECT_EQ(std::tuple(sent[i].header.sequence, sent[i].header.part, sent[i].header.parts),
              std::tuple(i, i, 53));
    for (const beadloop_record& record : sent[i].records) {
      ASSERT_EQ(std::tie(record.bead, record.x_um), std::tuple(bead, bead));
      ++bead;
    }
  }
  EXPECT_EQ(bead, kMany);
  EXPECT_NEAR(loop->statistics().tracking.quantile_ns(1), 50'000, 500);
  EXPECT_EQ(loop->statistics().sending.quantile_ns(1), 0);
}

TEST_F(LoopTest, KeepsTheLastValidPositionAndSendsNoNan) {
  backend.script = [](int call, std::span<Position> positions) {
    positions[0] = call == 1 ? Position{10, 20, kUnknown, 0.25, 0.5, kUnknown, kUnknown, 129} : Position{};
  };
  run(1000, 3 * kMs);
  const auto fields = [&](int datagram) {
    const beadloop_record& r = sent.at(datagram).records.at(0);
    return std::vector<double>{1.0 * r.status, r.x_um,       r.y_um,       r.z_um,
                               r.sigma_x_um,   r.sigma_y_um, r.sigma_z_um, r.misfit};
  };
  EXPECT_THAT(fields(0), testing::ElementsAre(2, 50, 100, 0, 0, 0, 0, 0));
  EXPECT_THAT(fields(2), testing::ElementsAre(129, 5, 10, 0, 0.125, 0.25, 0, 0));
  EXPECT_THAT(fields(4), testing::ElementsAre(2, 5, 10, 0, 0.125, 0.25, 0, 0));
}

TEST_F(LoopTest, SendsTheNewestFrameAfterAStallAndCountsTheRest) {
  backend.script = [&](int call, std::span<Position>) {
    clock.time_ns += call == 2 ? 100 * kMs + 500 : 20'000;
  };
  const LoopStatistics& statistics = run(1000, 200 * kMs);
  EXPECT_EQ(sent[0].header.age_ns, 20'000);
  EXPECT_EQ(std::tie(sent[4].header.frame, sent[4].header.untracked_frames, sent[4].header.flags),
            std::tuple(102U, 100U, 0U));
  EXPECT_EQ(statistics.captured(), 200);
  EXPECT_NEAR(statistics.latency.quantile_ns(0.5), 20'000, 200);
}

TEST_F(LoopTest, SendsLateFramesIfItIsAlwaysSlow) {
  backend.script = [&](int, std::span<Position>) { clock.time_ns += 5'000 * kMs; };
  EXPECT_EQ(run(1000, 14'000 * kMs).tracked.get(), 3);
  EXPECT_EQ(sent[0].header.age_ns, 0xFFFFFFFF);
}

TEST_F(LoopTest, SendsNoValidPositionFromAFrameThatWasOverwritten) {
  constexpr std::size_t kMany = 200;
  const RunSetup crowd = setup_of(kMany);
  Publisher many(crowd, clock);
  many.add_consumer(outlet(&sent));
  OverwrittenCamera camera(footage, clock);
  int waits_left = 0;
  backend.script = [&](int call, std::span<Position> positions) {
    std::ranges::fill(positions, Position{.x_px = 1, .y_px = 1, .status = status::kValid});
    waits_left = call == 2 ? 99 : call;
  };
  backend.on_wait = [&] { camera.whole = waits_left-- > 0; };
  loop = std::make_unique<Loop>(Loop::Parts{&camera, &clock}, Loop::Stage{&backend, &many});
  loop->run({}, 3 * kMs);

  std::map<std::uint64_t, std::pair<int, int>> valid_and_all;
  for (const Datagram& datagram : sent) {
    for (const beadloop_record& record : datagram.records) {
      valid_and_all[datagram.header.frame].first += record.status == BEADLOOP_VALID ? 1 : 0;
      ++valid_and_all[datagram.header.frame].second;
    }
  }
  using testing::Pair;
  EXPECT_THAT(valid_and_all, testing::ElementsAre(Pair(1, Pair(116, 200)), Pair(2, Pair(200, 200))));
  EXPECT_EQ(loop->statistics().broken.get(), 1);
  EXPECT_EQ(sent[0].header.untracked_frames, 1);
}

TEST_F(LoopTest, SendsAHeartbeatEveryTenthOfASecondWithoutFrames) {
  run(2, 550 * kMs);
  ASSERT_EQ(sent.size(), 4 + 2 + 1);
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(std::tuple(sent[i].header.flags, sent[i].bytes, sent[i].header.age_ns),
              std::tuple(1U, 64U, (i + 1) * 100 * kMs));
  }
}

TEST_F(LoopTest, IsNotHeldUpByAConsumerOrReaderThatTakesNothing) {
  publisher.add_consumer(outlet(nullptr));
  backend.script = [](int call, std::span<Position> positions) { positions.back().x_px = call; };
  EXPECT_EQ(run(1000, 10 * kMs).unsent_datagrams.get(), 21);
  EXPECT_EQ(sent.size(), 21);
  EXPECT_EQ(tap.missed(), 6);
  std::vector<double> seen;
  tap.drain([&](const Message& frame) {
    EXPECT_EQ(frame.positions.back().x_px, frame.report.frame);
    seen.push_back(frame.positions.back().x_px);
    return true;
  });
  EXPECT_THAT(seen, testing::ElementsAre(0, 1, 2, 3));
}

TEST_F(LoopTest, GivesAConsumerItsOwnBeadsAndRate) {
  std::vector<Datagram> own;
  publisher.add_consumer(outlet(&own, {.beads = {29, 3, 1000}, .max_fps = 300}));
  run(1000, 1000 * kMs);
  ASSERT_NEAR(own.size(), 300 + 1, 1);
  EXPECT_EQ(own.back().header.sequence, own.size() - 1);
  EXPECT_THAT(own[7].records, testing::ElementsAre(testing::Field(&beadloop_record::bead, 3),
                                                   testing::Field(&beadloop_record::bead, 29)));
}

TEST_F(LoopTest, TakesOtherBeadsAndConsumersBetweenTwoFrames) {
  RunSetup fewer = setup;
  fewer.beads.erase(fewer.beads.begin(), fewer.beads.begin() + 28);
  fewer.set_references({29});
  std::vector<Datagram> kept;
  const std::shared_ptr<Outlet> staying = outlet(&kept);
  publisher.add_consumer(staying);
  Publisher next(fewer, clock);
  next.add_consumer(staying);
  std::jthread changer;
  std::atomic<bool> changed = false;
  backend.script = [&](int call, std::span<Position> positions) {
    std::ranges::fill(positions,
                      call == 0 ? Position{.x_px = 8, .y_px = 1, .status = status::kValid} : Position());
    if (call == 0) changer = std::jthread([&] { changed = loop->change({&backend, &next}); });
    if (changed) stop.request_stop();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  run(1000, 60'000 * kMs);
  EXPECT_TRUE(sent.back().header.flags & BEADLOOP_LAST_DATAGRAM);
  const Datagram& last = kept[kept.size() - 2];
  EXPECT_EQ(std::tie(last.header.run_id, last.header.sequence, last.header.flags),
            std::tuple(sent[0].header.run_id, kept.size() - 2, 2U));
  EXPECT_EQ(std::tie(last.records.at(0).bead, last.records.at(0).x_um), std::tuple(28U, 4.0));
  EXPECT_FALSE(loop->change({&backend, &publisher}));
}

TEST(Tap, KeepsMessagesWholeAndInOrderAsItWraps) {
  Tap tap(4096);
  std::minstd_rand random(1);
  std::uint64_t read = 0;
  std::uint64_t next = 0;
  for (std::uint32_t frame = 0; frame < 5000; ++frame) {
    const std::vector<Position> positions(frame % 7, {.x_px = 1.0 * frame});
    if (std::byte* room = tap.begin({.frame = frame, .beads = frame % 7}, positions, 512)) {
      std::fill_n(room, frame % 5 * 8, static_cast<std::byte>(frame));
      tap.commit(frame % 5 * 8);
    }
    if (random() % 6 != 0 && frame != 4999) continue;
    tap.drain([&](const Message& m) {
      EXPECT_GE(m.report.frame, std::exchange(next, m.report.frame + 1));
      EXPECT_EQ(read++ + m.report.missed, m.report.frame);
      EXPECT_EQ(std::ranges::count(m.positions, m.report.frame, &Position::x_px), m.report.frame % 7);
      EXPECT_EQ(std::ranges::count(m.patches, static_cast<std::byte>(m.report.frame)),
                m.report.frame % 5 * 8);
      return true;
    });
  }
  EXPECT_GT(tap.missed(), 0);
  EXPECT_EQ(read + tap.missed(), 5000);
}

TEST_F(LoopTest, SaysGoodbyeWhenStopped) {
  backend.script = [&](int, std::span<Position>) { stop.request_stop(); };
  EXPECT_EQ(run(1000, 100 * kMs).tracked.get(), 1);
  EXPECT_TRUE(sent.back().header.flags & BEADLOOP_LAST_DATAGRAM);
}

TEST_F(LoopTest, SendsAllBeadsAsLostOnceTheBackEndHasFailed) {
  int calls = 0;
  backend.script = [&](int, std::span<Position> positions) {
    ++calls;
    std::ranges::fill(positions, Position{1, 2, 3, 1, 1, 1, 1, status::kValid});
  };
  backend.on_wait = [&] {
    if (calls == 3) throw std::runtime_error("the GPU is gone");
  };
  EXPECT_EQ(run(1000, 10 * kMs).tracked.get(), 10);
  EXPECT_EQ(loop->fault(), "the GPU is gone");
  EXPECT_EQ(calls, 3);
  ASSERT_EQ(sent.size(), 2 * 10 + 1);
  for (const Datagram& datagram : sent) {
    for (const beadloop_record& record : datagram.records)
      EXPECT_EQ(record.status, datagram.header.frame < 2 ? BEADLOOP_VALID : BEADLOOP_LOST);
  }
}

TEST_F(LoopTest, HasItsHeartbeatsSentWhileTheBackEndHangsInMidFrame) {
  const RunSetup crowd = setup_of(200);
  Publisher many(crowd, clock);
  many.add_consumer(outlet(&sent));
  backend.on_wait = [&, waits = 0]() mutable {
    for (int tick = 0; tick < (waits == 1 ? 16 : 1); ++tick) {
      if (waits == 1) clock.time_ns += 20 * kMs;
      loop->keep_alive();
    }
    ++waits;
  };
  SimulatedCamera camera(footage, 1000, clock);
  loop = std::make_unique<Loop>(Loop::Parts{&camera, &clock}, Loop::Stage{&backend, &many});
  loop->run({}, kMs);
  std::vector<std::pair<int, int>> flags_and_parts;
  for (std::uint32_t i = 0; i < sent.size(); ++i) {
    EXPECT_EQ(sent[i].header.sequence, i);
    flags_and_parts.emplace_back(sent[i].header.flags, sent[i].header.part);
  }
  const std::vector<std::pair<int, int>> expected{{0, 0}, {0, 1}, {0, 2}, {0, 3}, {1, 0}, {1, 0},
                                                  {1, 0}, {0, 4}, {0, 5}, {0, 6}, {5, 0}};
  EXPECT_EQ(flags_and_parts, expected);
}

TEST_F(LoopTest, SaysGoodbyeWhenTheLastResortFails) {
  backend.script = [](int, std::span<Position>) { throw std::runtime_error("the CPU is gone"); };
  SimulatedCamera camera(footage, 1000, clock);
  Loop alone({&camera, &clock}, {.backend = &backend, .publisher = &publisher, .last_resort = true});
  EXPECT_THROW(alone.run({}, 100 * kMs), std::runtime_error);
  ASSERT_EQ(sent.size(), 1);
  EXPECT_TRUE(sent[0].header.flags & BEADLOOP_LAST_DATAGRAM);
}

// After ten years up, a long pause drops more frames than the header can count, and the sequence wraps.
TEST_F(LoopTest, CountersSurviveWrapping) {
  std::vector<Datagram> wrapped;
  const std::shared_ptr<Outlet> old = outlet(&wrapped, {.beads = {0}});
  old->sequence = UINT32_MAX - 1;
  publisher.add_consumer(old);
  clock.time_ns = kNsPerSecond * 3600 * 24 * 3650;
  constexpr std::int64_t kPauseNs = 5000 * kNsPerSecond;
  backend.script = [&](int call, std::span<Position>) {
    if (call == 3) clock.time_ns += kPauseNs;
    if (call == 6) stop.request_stop();
  };
  const LoopStatistics& counts = run(1e6, 2 * kPauseNs);
  const beadloop_header& last = wrapped.back().header;
  EXPECT_GT(last.frame, UINT32_MAX);
  EXPECT_EQ(counts.captured(), last.frame + 1);
  EXPECT_EQ(last.untracked_frames, UINT32_MAX);
  EXPECT_LT(last.age_ns, kMs);
  for (std::uint32_t i = 0; i < wrapped.size(); ++i) EXPECT_EQ(wrapped[i].header.sequence, i - 2);
}

TEST(Histogram, GivesQuantilesWithinOnePercent) {
  for (const std::int64_t unit : {1, 37, 1'000'000}) {
    const auto histogram = std::make_unique<Histogram>();
    EXPECT_EQ(histogram->quantile_ns(0.5), 0);
    for (int i = 1; i <= 1000; ++i) histogram->add(i * unit);
    for (const int rank : {1, 125, 500, 1000}) {
      EXPECT_GE(histogram->quantile_ns(rank / 1000.0), rank * unit);
      EXPECT_LE(histogram->quantile_ns(rank / 1000.0), rank * unit * 101 / 100);
    }
  }
}

}  // namespace
}  // namespace beadloop::test
