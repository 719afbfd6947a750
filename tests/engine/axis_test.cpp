// The watch over an axis: no limit is passed, whatever the device or its line does.
// Labels of all: threads
#include "engine/rig/axis.hpp"

#include <gmock/gmock.h>

#include <future>
#include <random>

#include "engine/rig/sweep.hpp"
#include "support/network.hpp"
#include "support/served_stage.hpp"

namespace beadloop::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

auto ends_with_error(const std::string& part) {
  return testing::ThrowsMessage<std::runtime_error>(HasSubstr(part));
}

/// An axis from 0 to 10, and all that it records and says.
struct Watched {
  Watched() {
    settings.name = "z";
    settings.device.min = 0;
    settings.device.max = 10;
    settings.timeout_s = 60;
  }

  Axis& open(std::shared_ptr<AxisDevice> device, bool shared = false) {
    axis = std::make_unique<Axis>(
        settings, std::move(device),
        [this](const std::string& name, double value) {
          channels.with([&](auto& all) { all[name].push_back(value); });
        },
        [this](const std::string& text) { warnings.with([&](std::string& all) { all += text; }); }, shared);
    return *axis;
  }

  AxisSettings settings;
  Guarded<std::map<std::string, std::vector<double>>> channels;
  Guarded<std::string> warnings;
  std::unique_ptr<Axis> axis;
};

class AxisWatch : public testing::Test, protected Watched {
 protected:
  void move(double target) { axis->await(axis->start(target, {})); }
  void let_it_be_read(int times = 3) {
    for (int i = 0; i < times; ++i) axis->measure();
  }

  const std::shared_ptr<FakeStage> stage = std::make_shared<FakeStage>();
};

TEST_F(AxisWatch, SendsNothingAtTheStartOrTheEnd) {
  EXPECT_EQ(open(stage).measure(), 1);
  axis->close();
  axis.reset();
  const FakeStage::State state = stage->now();
  EXPECT_EQ(state.targets.size() + state.stops + state.homings, 0);
}

TEST_F(AxisWatch, RefusesWhatLiesBeyondALimit) {
  open(stage);
  for (const double target : {-1e-9, 10 + 1e-9, double{NAN}, double{INFINITY}})
    EXPECT_THROW(axis->start(target, {}), InputError);
  EXPECT_THROW(axis->start_homing({}), InputError);
  move(10);
  EXPECT_THAT(stage->now().targets, ElementsAre(10));
}

TEST_F(AxisWatch, HomesOnlyWhenAllowedAndAsked) {
  settings.may_home = true;
  open(stage);
  axis->await(axis->start_homing({}));
  EXPECT_EQ(stage->now().homings, 1);
  EXPECT_EQ(axis->status().position, 0);
}

TEST_F(AxisWatch, RecordsEveryPositionAndHoldsOneValueAtRest) {
  open(stage);
  move(2);
  stage->set_step(1);
  stage->move_to(4);
  let_it_be_read();
  auto recorded = channels.copy();
  EXPECT_THAT(recorded["z"], ElementsAre(1, IsNan(), 2, IsNan(), 4));
  EXPECT_THAT(recorded["z_target"], ElementsAre(2));
  EXPECT_THAT(recorded["z_measured"], ElementsAre(1, 1.25, 1.5, 1.75, 2, 3, 4));
}

TEST_F(AxisWatch, LeadsAStageFromOutsideItsLimitsWithoutSendingItThere) {
  stage->state.with([](FakeStage::State& s) { s.position = s.target = 10.5; });
  settings.speed = 5;
  open(stage);
  move(9);
  const std::vector<double> targets = stage->now().targets;
  EXPECT_GT(targets.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(targets, std::greater()));
  EXPECT_EQ(targets[0], 10);
  EXPECT_EQ(targets.back(), 9);
}

TEST_F(AxisWatch, StopsAStageThatGoesTheWrongWay) {
  stage->set_step(-0.05);
  open(stage);
  EXPECT_THAT([&] { move(3); }, ends_with_error("not on its way"));
  let_it_be_read();
  EXPECT_EQ(stage->now().stops, 1);
  EXPECT_GT(stage->now().lowest, 0);
  EXPECT_THAT(warnings.copy(), HasSubstr("not on its way"));
}

TEST_F(AxisWatch, LetsAnotherProgramRedirectAStageThatIsShared) {
  stage->set_step(0);
  const Axis::Ticket ticket = open(stage, true).start(3, {});
  axis->await(ticket, Axis::Stage::sent);
  stage->move_to(8);
  stage->set_step(1);
  EXPECT_TRUE(axis->await(ticket));
  EXPECT_EQ(stage->now().stops, 0);
  EXPECT_EQ(channels.copy()["z"].back(), 8);
}

TEST_F(AxisWatch, StopsAStageThatIsJammedSoThatItCannotLeapLater) {
  settings.timeout_s = 0.05;
  stage->set_step(0);
  open(stage);
  EXPECT_THAT([&] { move(9); }, ends_with_error("has not arrived"));
  let_it_be_read();
  stage->set_step(1);
  let_it_be_read();
  EXPECT_EQ(stage->now().highest, 1);
  EXPECT_THAT(axis->status().trouble, HasSubstr("has not arrived"));
  move(2);
  EXPECT_EQ(axis->status().trouble, "");
}

TEST_F(AxisWatch, AStopEndsTheMoveAndThoseAskedForBeforeIt) {
  stage->set_step(1e-3);
  const Axis::Asker queued;
  const Axis::Ticket ticket = open(stage).start(9, {});
  axis->await(ticket, Axis::Stage::sent);
  axis->stop();
  EXPECT_THROW(axis->await(ticket), Stopped);
  EXPECT_THROW(axis->start(5, queued), Stopped);
  let_it_be_read();
  EXPECT_THAT(stage->now().targets, ElementsAre(9));
  EXPECT_FALSE(axis->status().moving);
  EXPECT_EQ(channels.copy()["z"].back(), stage->now().position);
}

TEST_F(AxisWatch, AHolderHasItAloneAndLeavesNoMoveBehind) {
  stage->set_step(1e-3);
  open(stage);
  const Axis::Asker lock{.holder = "the lock"};
  {
    const Axis::Hold hold(*axis, lock);
    EXPECT_THAT([&] { axis->start(2, {}); }, ends_with_error("in use by the lock"));
    EXPECT_THROW(Axis::Hold(*axis, {.holder = "another"}), InputError);
    axis->await(axis->start(9, lock), Axis::Stage::sent);
  }
  let_it_be_read();
  EXPECT_EQ(stage->now().stops, 1);
}

TEST_F(AxisWatch, ADeviceThatIsAbsentAtFirstIsReportedAndTriedAgain) {
  stage->set_error("no route");
  open(stage);
  EXPECT_THAT([&] { move(2); }, ends_with_error("z: no route"));
  EXPECT_EQ(warnings.copy(), "z: no route");
  stage->set_error("");
  EXPECT_EQ(axis->measure(), 1);
  EXPECT_EQ(stage->now().targets.size(), 0);
}

TEST_F(AxisWatch, ASweepGoesUpAndDownByMeasuredHeightsAndReturns) {
  settings.z_per_unit = -2;
  open(stage);
  std::vector<double> z_um;
  Sweep(*axis, {.from = -0.5, .to = 0.5, .step = 0.6}, std::chrono::steady_clock::now())
      .run([&](const auto& measure) {
        // The stage creeps, which only a measurement shows.
        stage->state.with([](FakeStage::State& s) { s.position = s.target += 1.0 / 256; });
        z_um.push_back(measure() + 2.0 / 256);
      });
  EXPECT_THAT(stage->now().targets, ElementsAre(0.5, 1, 1.5, 1, 0.5, 1));
  EXPECT_THAT(z_um, ElementsAre(1, 0, -1, 0, 1));
}

TEST_F(AxisWatch, ASweepIsCheckedWholeAndReturnsUnlessItIsStopped) {
  open(stage);
  const auto sweep = [&](double from) {
    return Sweep(*axis, {.from = from, .to = 1, .step = 1}, std::chrono::steady_clock::now());
  };
  EXPECT_THAT([&] { sweep(-1.5); }, ends_with_error("its limits are 0 to 10"));
  EXPECT_THAT([&] { sweep(-1).run([](const auto&) { throw std::runtime_error("no frames"); }); },
              ends_with_error("no frames"));
  EXPECT_THROW(sweep(-1).run([&](const auto&) { axis->stop(); }), Stopped);
  EXPECT_THAT(stage->now().targets, ElementsAre(0, 1, 0));
}

class BadLines : public ServedStages {
 protected:
  void TearDown() override { watched.axis.reset(); }
  Watched watched;
};
INSTANTIATE_TEST_SUITE_P(, BadLines, every_axis_driver(), [](const auto& own) { return own.param; });

// Labels: slow
TEST_P(BadLines, AMoveThatLosesItsDeviceFailsAndIsStoppedOnceThatIsBack) {
  Axis& axis = watched.open(AxisDrivers().open(settings()));
  stage->set_step(1e-3);
  for (const Line fault : {Line::closing, Line::silent}) {
    const Axis::Ticket ticket = axis.start(10, {});
    axis.await(ticket, Axis::Stage::sent);
    const int stops = stage->now().stops;
    line = fault;
    EXPECT_THROW(axis.await(ticket), std::runtime_error);
    EXPECT_THAT(axis.status().position, IsNan());
    EXPECT_NE(axis.status().trouble, "");
    EXPECT_THROW(axis.start(5, {}), std::runtime_error);
    line = Line::sound;
    ASSERT_TRUE(eventually([&] { return !std::isnan(axis.status().position); }));
    EXPECT_GT(stage->now().stops, stops);
    EXPECT_FALSE(axis.status().moving);
  }
  EXPECT_THAT(stage->now().targets, ElementsAre(10, 10));
}

// The stage itself would go from -5 to 20.
TEST_P(BadLines, NoLimitIsPassedWhateverHappensInMidMove) {
  Axis& axis = watched.open(AxisDrivers().open(settings()));
  std::mt19937 random(1);
  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  int arrivals = 0;
  for (int round = 0; round < 60; ++round) {
    stage->set_step(pick(std::array{0.5, 3.0, 100.0}));
    try {
      const Axis::Ticket ticket = axis.start(pick(std::array{-3.0, 0.0, 0.0, 4.3, 10.0, 10.0, 12.0}), {},
                                             pick(std::array{100.0, 1e9}));
      axis.await(ticket, Axis::Stage::sent);
      if (round % 10 == 3) line = pick(std::array{Line::closing, Line::garbled, Line::late});
      if (round % 10 == 5) axis.stop();
      if (round % 10 != 7) arrivals += axis.await(ticket) ? 1 : 0;
    } catch (const std::runtime_error&) {
      line = Line::sound;
      ASSERT_TRUE(eventually([&] { return !std::isnan(axis.status().position); }));
    }
  }
  EXPECT_GT(arrivals, 10);
  const FakeStage::State state = stage->now();
  EXPECT_EQ(state.lowest, 0);
  EXPECT_EQ(state.highest, 10);
  EXPECT_THAT(state.targets, testing::Each(testing::AllOf(testing::Ge(0), testing::Le(10))));
}

}  // namespace
}  // namespace beadloop::test
