// The sweep, the locks and the protocols, on the simulated instrument.
// Labels of all: threads
#include "engine/live/timeline.hpp"
#include "formats/recording.hpp"
#include "host/protocol_file.hpp"
#include "support/live.hpp"

namespace beadloop::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Instant this_moment() {
  return std::chrono::steady_clock::now();
}

auto is_refused_for(const std::string& part) {
  return testing::ThrowsMessage<InputError>(HasSubstr(part));
}

class Rigged : public Live {
 protected:
  using Ended = ProtocolRunner::State;

  Rigged() {
    settings.simulator.z_min_um = 2;
    settings.simulator.z_max_um = 9;
    settings.instrument.physics.magnet_lag_s = 0.01;
    settings.instrument.physics.magnet_mm_per_s = 100;
    settings.axes = {{"piezo_um", {"instrument", "", "", 9600, {}, -5, 5}, "focus"},
                     {"magnet_mm", {"instrument", "", "", 9600, {}, 0, 10}, "magnet"}};
  }

  /// Beads 0 and 1 are references, and 2 and 3 have their true length.
  void prepare() {
    start();
    ASSERT_THAT(experiment->find_beads().added, ElementsAre(0, 1, 2, 3));
    experiment->sweep({.from = -1, .to = 0.6, .step = 0.16, .frames = 3}, {}, this_moment());
    experiment->set_references({0, 1});
    std::ignore = next_valid(2);
    experiment->zero({.beads = Ids{2, 3}, .frames = 30, .z_um = 1.96});
  }

  [[nodiscard]] Axis::Status axis(const std::string& name) const {
    return experiment->rig().axis(name).status();
  }
  void move(const std::string& name, double to) const { experiment->rig().move({{name, to}}, this_moment()); }
  void run(const std::string& steps) const {
    experiment->protocol().start(parse_protocol("test", "step = [" + steps + "]"), this_moment());
  }
  [[nodiscard]] ProtocolRunner::Status protocol() const {
    return experiment->protocol().status().value_or(ProtocolRunner::Status());
  }
  [[nodiscard]] Ended ending() const {
    EXPECT_TRUE(eventually([&] { return protocol().is_over(); }));
    return protocol().state;
  }
  void let_frames_pass(int frames) const {
    const Monitor& monitor = experiment->session().monitor();
    EXPECT_TRUE(
        eventually([&, end = monitor.progress().first + frames] { return monitor.progress().first > end; }));
  }
  [[nodiscard]] RecordingReader::SoFar recorded() const {
    for (const std::string& file : data_files()) {
      if (!file.ends_with(kRecordingExtension)) continue;
      RecordingReader reader(at("data") / file);
      while (reader.next()) {
      }
      return reader.so_far();
    }
    return {};
  }
};

// Labels: slow
TEST_F(Rigged, ASweepCalibratesAndEndsWhereItBegan) {
  prepare();
  EXPECT_EQ(axis("focus").target, 0);
  EXPECT_EQ(axis("focus").holder, "");
  EXPECT_EQ(experiment->stack_frames(), 0);
  const double before_um = next_valid(0).um[2];
  move("focus", 0.3);
  EXPECT_NEAR(next_valid(0).um[2] - before_um, 0.3, 0.02);
}

// Labels: slow
TEST_F(Rigged, ASweepFilmsATurnAndTheAngleFollowsTheMagnet) {
  settings.simulator.marker_um = 0.4;
  settings.instrument.physics.turns_range = 10;
  settings.instrument.physics.turns_per_s = 3;
  settings.axes.clear();
  settings.fps = 50;
  settings.source.roi_px = 40;
  prepare();
  EXPECT_EQ(axis("turns").target, 0);
  EXPECT_FALSE(setup().beads[0].has_angle()) << "a stuck bead does not turn";
  ASSERT_TRUE(setup().beads[3].has_angle());
  move("turns", -2.25);
  std::ignore = next_valid(3);
  EXPECT_NEAR(seen(3).raw.angle_rad / kTurnRad, -2.25, 0.02);
}

TEST_F(Rigged, AStoppedSweepLeavesNoStackAndNoFile) {
  start();
  experiment->find_beads();
  auto sweeping =
      std::async([&] { experiment->sweep({.from = -4, .to = 4, .step = 0.01}, {}, this_moment()); });
  ASSERT_TRUE(eventually([&] { return experiment->sweep_progress().first > 1; }));
  EXPECT_EQ(experiment->sweep_progress().second, 1601);
  experiment->stop();
  EXPECT_THROW(sweeping.get(), Stopped);
  EXPECT_LT(experiment->rig().axis("focus").measure(), -1);
  EXPECT_EQ(experiment->stack_frames(), 0);
  EXPECT_THAT(data_files(), ElementsAre());
}

// Labels: slow
TEST_F(Rigged, IfOneTargetIsRefusedNothingMoves) {
  start();
  EXPECT_THAT([&] { experiment->rig().move({{"magnet_mm", 5}, {"piezo_um", 6}}, this_moment()); },
              is_refused_for("from -5 to 5"));
  EXPECT_THAT([&] { move("turns", 1); }, is_refused_for("the axes are piezo_um magnet_mm"));
  EXPECT_THAT([&] { experiment->turn("magnet_mm", 12); }, is_refused_for("cannot be set"));
  EXPECT_THAT([&] { experiment->set_channels({{"magnet_mm", 1}}, {}); }, is_refused_for("an axis's channel"));
  EXPECT_THAT(axis("magnet").target, testing::IsNan());
}

TEST_F(Rigged, TheFocusLockFollowsDriftAndHoldsStillWithoutReferences) {
  prepare();
  // The drift starts only now, since a busy host may calibrate for long enough to leave the range.
  settings.instrument.physics.drift_z_um_per_s = 0.03;
  settings.data.resume = true;
  start();
  std::ignore = next_valid(0);
  experiment->focus_lock().lock_focus({}, this_moment());
  const double locked_um = next_valid(0).um[2];
  EXPECT_THAT([&] { move("focus", 1); }, is_refused_for("in use by the focus lock"));
  ASSERT_TRUE(eventually([&] { return axis("focus").position < -0.1; }));
  EXPECT_NEAR(next_valid(0).um[2], locked_um, 0.04);

  for (const int bead : {0, 1}) experiment->feed().instrument()->command("break", bead);
  ASSERT_TRUE(eventually([&] {
    return seen(0).lost_ns > 0 && seen(1).lost_ns > 0 &&
           experiment->focus_lock().status().state == Regulator::State::holding_still;
  }));
  const double held = axis("focus").target;
  let_frames_pass(50);
  EXPECT_EQ(axis("focus").target, held);
  EXPECT_NEAR(held, -0.1, 0.3);
  experiment->stop();
  EXPECT_TRUE(eventually([&] { return experiment->focus_lock().status().state == Regulator::State::off; }));
}

// Labels: slow
TEST_F(Rigged, ALockHoldsStillWhileTheCameraIsSilent) {
  prepare();
  experiment->focus_lock().lock_focus({}, this_moment());
  ASSERT_TRUE(eventually([&] { return !std::isnan(experiment->focus_lock().status().error_um); }));
  const std::scoped_lock silence(silence_mutex);
  ASSERT_TRUE(
      eventually([&] { return experiment->focus_lock().status().why == "it has no fresh, valid heights"; }));
  EXPECT_EQ(experiment->focus_lock().status().state, Regulator::State::holding_still);
}

// Labels: slow
TEST_F(Rigged, TheClampHoldsAnExtensionAndHoldsStillAtABreak) {
  prepare();
  const auto clamp = [&](double min) {
    experiment->clamp().clamp({.bead = 2, .z_um = 1.8, .min = min, .max = 7, .gain = 4}, this_moment());
  };
  EXPECT_THAT([&] { clamp(1); }, is_refused_for("move it between"));
  move("magnet", 3);
  clamp(1);
  // The worm-like chain has that length at 2.1 pN, which is at 4.75 mm.
  ASSERT_TRUE(eventually([&] { return axis("magnet").position > 4.4; }));
  let_frames_pass(100);
  EXPECT_NEAR(axis("magnet").position, 4.75, 0.6);

  experiment->feed().instrument()->command("break", 2);
  ASSERT_TRUE(eventually([&] {
    return seen(2).lost_ns > 0 && experiment->clamp().status().state == Regulator::State::holding_still;
  }));
  const double held = axis("magnet").target;
  let_frames_pass(50);
  EXPECT_EQ(axis("magnet").target, held);
  experiment->remove_beads({2});
  EXPECT_TRUE(eventually([&] { return experiment->clamp().status().state == Regulator::State::released; }));
}

// Labels: slow
TEST_F(Rigged, AClampThatPullsTheWrongWayLetsGo) {
  settings.axes[1].pulls_at_max = true;
  prepare();
  move("magnet", 3);
  experiment->clamp().clamp({.bead = 2, .z_um = 1.99, .min = 0, .max = 10}, this_moment());
  ASSERT_TRUE(eventually([&] { return experiment->clamp().status().state == Regulator::State::released; }));
  EXPECT_THAT(warnings(), HasSubstr("made the error grow"));
  EXPECT_LT(axis("magnet").position, 9);
}

TEST_F(Rigged, AProtocolDoesEachKindOfStep) {
  prepare();
  run(R"({zero = 2.5, beads = [3], frames = 10}, {record = "own"}, {repeat = 2, step = [{note = "up"},
      {ramp = "magnet", to = 2, seconds = 0.3}, {wait = 0.1}, {move = "magnet_mm", to = 0}]}, {record = false})");
  EXPECT_EQ(protocol().plan.steps, 11);
  ASSERT_EQ(ending(), Ended::done) << protocol().why;
  EXPECT_EQ(protocol().step, 11);
  EXPECT_GE(protocol().elapsed_s, 0.8);
  EXPECT_NEAR(next_valid(3).um[2], 2.5, 0.04);

  const RecordingReader::SoFar all = recorded();
  std::vector<double> rests;
  for (const ChannelSample& sample : all.channels.at("magnet_mm")) {
    if (!std::isnan(sample.value)) rests.push_back(sample.value);
  }
  EXPECT_THAT(rests, ElementsAre(0, 2, 0, 2, 0));
  EXPECT_GT(all.channels.at("magnet_mm_target").size(), 8);
  const auto says = [](const char* text) { return testing::Field(&Note::text, text); };
  EXPECT_THAT(all.notes, ElementsAre(says("the protocol test starts"), says("up"), says("up")));
}

TEST_F(Rigged, AProtocolIsCheckedWholeBeforeAnythingMoves) {
  settings.axes[1].speed = 2;
  start();
  const std::map<std::string, std::string> causes{
      {R"({move = "magnet", to = 11})", "line 2: 'magnet_mm' must be a number from 0 to 10"},
      {R"({move = "turns", to = 1})", "no axis has the name or role 'turns'"},
      {R"({move = "magnet"})", "line 2: this step needs 'to'"},
      {R"({move = "magnet", to = 1, wait = 2})", "unknown key 'wait'"},
      {R"({ramp = "magnet", to = 9, seconds = 1})", "needs 2 s"},
      {R"({repeat = 2, step = [{record = "a"}]})", "still going"},
      {R"({record = "../a"})", "no slash"},
      {"{record = false}", "nothing is being recorded"},
      {"{zero = 0}", "no bead is calibrated"},
      {"{repeat = 2}", "a list of steps"},
      {"{sleep = 2}", "a step needs one of"},
      {"3", "write this as a table"}};
  for (const auto& [last, cause] : causes) {
    const std::string steps = "{move = 'magnet', to = 5},\n" + last;
    EXPECT_THAT([&] { run(steps); }, is_refused_for(cause));
  }
  EXPECT_THAT(axis("magnet").target, testing::IsNan());
  EXPECT_THAT(data_files(), ElementsAre());

  const ProtocolPlan plan = plan_protocol(
      parse_protocol("night", known_protocols(experiment->folder()).at("overnight")), *experiment);
  // 720 rests of a minute, a move of 2 mm, and 719 of 4 mm.
  EXPECT_DOUBLE_EQ(plan.duration_s, 720 * 60 + 1 + 719 * 2);
  EXPECT_EQ(plan.ranges.at("magnet_mm"), std::pair(2.0, 6.0));
  settings.instrument.physics.turns_range = 50;
  settings.axes.clear();
  start();
  for (const auto& [name, text] : known_protocols(experiment->folder()))
    EXPECT_GT(plan_protocol(parse_protocol(name, text), *experiment).duration_s, 20);
}

TEST_F(Rigged, StopEndsAProtocolInARampOrAWaitAndEndsItsRecording) {
  start();
  for (const char* step : {R"({ramp = "magnet", to = 9, seconds = 900})", "{wait = 900}"}) {
    run(fmt::format(R"({{record = "own"}}, {}, {{move = "magnet", to = 10}})", step));
    ASSERT_TRUE(eventually([&] { return protocol().step == 2; }));
    let_frames_pass(5);
    EXPECT_THAT([&] { move("magnet", 1); }, is_refused_for("in use by the protocol"));
    experiment->stop();
    EXPECT_EQ(ending(), Ended::stopped);
    EXPECT_EQ(experiment->session().state()->recorder, nullptr);
    let_frames_pass(20);
    EXPECT_FALSE(axis("magnet").moving);
    EXPECT_LT(axis("magnet").position, 1);
  }
}

TEST_F(Rigged, APausedRampStaysWhereItIsAndThenGoesOn) {
  start();
  run(R"({ramp = "magnet", to = 4, seconds = 2})");
  ASSERT_TRUE(eventually([&] { return axis("magnet").position > 0.05; }));
  experiment->protocol().pause(true);
  ASSERT_TRUE(eventually([&] { return !axis("magnet").moving; }));
  const double target = axis("magnet").target;
  const double elapsed_s = protocol().elapsed_s;
  let_frames_pass(20);
  EXPECT_LT(target, 4);
  EXPECT_EQ(axis("magnet").target, target);
  EXPECT_EQ(protocol().elapsed_s, elapsed_s);
  experiment->protocol().pause(false);
  EXPECT_EQ(ending(), Ended::done);
  EXPECT_NEAR(axis("magnet").position, 4, 1e-3);
}

// Labels: slow
TEST_F(Rigged, NothingMovesOrLocksOnResuming) {
  settings.data.resume = true;
  prepare();
  experiment->focus_lock().lock_focus({}, this_moment());
  run("{move = 'magnet', to = 1}, {wait = 900}");
  ASSERT_TRUE(eventually([&] { return protocol().step == 2; }));
  start();
  std::ignore = next_valid(2);
  for (const char* name : {"focus", "magnet"}) EXPECT_THAT(axis(name).target, testing::IsNan());
  EXPECT_EQ(experiment->focus_lock().status().state, Regulator::State::off);
  EXPECT_FALSE(experiment->protocol().status());
}

// Labels: slow
TEST_F(Rigged, AMagnetThatIsTurnedAsAKnobIsInTheRecording) {
  settings.axes.clear();
  start();
  experiment->start_recording({});
  experiment->set_channels({{"magnet_mm", 0}}, {});
  experiment->turn("magnet_mm", 3);
  ASSERT_TRUE(eventually([&] { return !axis("magnet").moving; }));
  experiment->stop_recording();
  EXPECT_EQ(recorded().channels.at("magnet_mm").back().value, 3);
  EXPECT_FALSE(recorded().channels.contains("piezo_um"));
}

// Labels: slow
TEST_F(Rigged, TellsStuckBeadsFromTetheredOnesAndZeroesToTheLowest) {
  prepare();
  move("magnet", 4);
  ASSERT_TRUE(
      eventually([&] { return seen(3).meter.summary().mean_z_um - setup().beads[3].zero_um < 1.87; }));
  EXPECT_EQ(seen(0).meter.summary().stuck, true);
  EXPECT_EQ(seen(3).meter.summary().stuck, false);
  // Sideways it is the square root of kT times the length over the force, less the exposure's blur.
  EXPECT_NEAR(seen(3).meter.summary().noise_um[0], 0.042, 0.015);
  const auto zero_of = [&](bool lowest) {
    experiment->zero({.beads = Ids{3}, .lowest = lowest});
    return setup().beads[3].zero_um;
  };
  EXPECT_GT(zero_of(false) - zero_of(true), seen(3).meter.summary().noise_um[2]);
}

TEST(AxisSettings, WhatCannotBeRightIsNamed) {
  const auto check = [](const std::function<void(AxisSettings&)>& spoil) {
    std::vector<AxisSettings> axes{{"a", {"gcs", "127.0.0.1:1", "1", 9600, {}, 0, 1}, "focus"},
                                   {"b", {"gcs", "127.0.0.1:1", "2", 9600, {}, 0, 1}}};
    spoil(axes[1]);
    return [axes] { check_axes(axes); };
  };
  EXPECT_NO_THROW(check([](AxisSettings&) {})());
  EXPECT_THAT(check([](AxisSettings& s) { s.device.max.reset(); }),
              is_refused_for("[[axis]] b: 'min' and 'max' are needed"));
  EXPECT_THAT(check([](AxisSettings& s) { s.device.min = 1; }), is_refused_for("below 'max'"));
  EXPECT_THAT(check([](AxisSettings& s) { s.device.channel = "1"; }), is_refused_for("the same device"));
  EXPECT_THAT(check([](AxisSettings& s) { s.device.channel = "2\nFRF"; }),
              is_refused_for("'channel' must be"));
  EXPECT_THAT(check([](AxisSettings& s) { s.device.driver = "zaber"; }), is_refused_for("'scale' is needed"));
  EXPECT_THAT(check([](AxisSettings& s) { s.device.driver = "pi"; }), is_refused_for("gcs, zaber, udp"));
  EXPECT_THAT(check([](AxisSettings& s) { s.device.address = "COM3"; }), is_refused_for("not [HOST:]PORT"));
  EXPECT_THAT(check([](AxisSettings& s) { s.name = "a_target"; }), is_refused_for("has the name"));
  EXPECT_THAT(check([](AxisSettings& s) { s.name = "z_um"; }), is_refused_for("a column z_um"));
  EXPECT_THAT(check([](AxisSettings& s) { s.role = "focus"; }), is_refused_for("that role"));
}

TEST(Timelines, KeepEverySpikeOfADayInTheSameMemory) {
  MonotonicClock clock;
  Channels channels(clock);
  Timeline timeline(channels);
  RunSetup setup;
  setup.generation = 1;
  setup.beads.resize(1);
  setup.beads[0].zero_um = 1;
  struct {
    Report report{.beads = 1};
    Position position{.x_px = 0, .y_px = 0, .status = status::kValid};
  } frame;
  constexpr int kSeconds = 86'400;
  for (int second = 0; second <= kSeconds; ++second) {
    frame.report.complete_ns = second * kNsPerSecond;
    frame.position.z_um = second == 1000 ? 9 : 3;
    if (second % 43'200 == 0) channels.set({{"force", second}});
    timeline.add(Message(std::as_bytes(std::span(&frame, 1))), setup);
  }
  const std::array<std::uint32_t, 1> beads{0};
  const Timeline::View day = timeline.view(setup, beads, {});
  ASSERT_EQ(day.bin_ns, 256 * kNsPerSecond);
  ASSERT_EQ(day.bins, 338);
  EXPECT_EQ(day.beads.at(0)[3].max, 8);
  EXPECT_NEAR(day.beads.at(0)[3].mean, 2 + 6.0 / 256, 1e-4);
  EXPECT_EQ(day.beads.at(0)[4].max, 2);
  EXPECT_EQ(day.channels.at("force")[100].mean, 0);
  EXPECT_EQ(day.channels.at("force")[200].mean, 43'200);

  const Timeline::View minute = timeline.view(setup, beads, 60);
  EXPECT_EQ(minute.start_ns, (kSeconds - 61) * kNsPerSecond);
  EXPECT_EQ(std::ranges::count(minute.beads.at(0), 1, &Timeline::Cell::count), 61);
  timeline.restart();
  EXPECT_EQ(timeline.view(setup, beads, {}).bins, 0);
}

}  // namespace
}  // namespace beadloop::test
