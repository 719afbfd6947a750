// What every axis's driver must do, and what is particular to each protocol.
#include <gmock/gmock.h>

#include "drivers/instrument.hpp"
#include "support/served_stage.hpp"

namespace beadloop::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

auto fails_with(const std::string& part) {
  return ThrowsMessage<std::runtime_error>(HasSubstr(part));
}

/// `advance` lets some time pass.
void expect_compliance(AxisDevice& axis, const std::function<void()>& advance) {
  const auto settled = [&] {
    for (int i = 0; i < 1000 && axis.read().moving; ++i) advance();
    EXPECT_FALSE(axis.read().moving);
    return axis.read().position;
  };
  EXPECT_FALSE(axis.read().moving);
  axis.move_to(7.125);
  EXPECT_TRUE(axis.read().moving);
  EXPECT_NEAR(settled(), 7.125, 1e-3);

  axis.move_to(0);
  axis.move_to(9);
  EXPECT_NEAR(settled(), 9, 1e-3);

  axis.move_to(0);
  advance();
  std::ignore = axis.read();
  axis.stop();
  EXPECT_THAT(settled(), testing::AllOf(testing::Gt(1), testing::Lt(9)));

  axis.home();
  EXPECT_NEAR(settled(), 0, 1e-3);
}

using EveryAxis = ServedStages;
INSTANTIATE_TEST_SUITE_P(, EveryAxis, every_axis_driver(), [](const auto& own) { return own.param; });

TEST_P(EveryAxis, MovesStopsAndHomes) {
  expect_compliance(*AxisDrivers().open(settings()), [] {});
  EXPECT_THAT(stage->now().targets, ElementsAre(7.125, 0, 9, 0));
  EXPECT_THAT(other_stage->now().targets, ElementsAre());
}

TEST(AxisDevices, TheSimulatedInstrumentIsOne) {
  const sim::Settings optics{.beads = 1, .roi = 16};
  const sim::Scene scene(optics);
  InstrumentMovie movie(scene, sim::Instrument({}, optics, 0.002, 0.002));
  Image image(scene.format());
  expect_compliance(*movie.axes()[0].device,
                    [&, frame = 0]() mutable { movie.read(frame++, image.pixels()); });
}

TEST_P(EveryAxis, OpeningAndReadingMoveNothing) {
  EXPECT_EQ(AxisDrivers().open(settings())->read().position, 1);
  const FakeStage::State state = stage->now();
  EXPECT_EQ(state.targets.size() + state.stops + state.homings, 0);
}

// Labels: threads
TEST_P(EveryAxis, TwoShareAConnectionAndEachHasItsScale) {
  AxisDrivers drivers;
  AxisDeviceSettings halved = settings(2);
  halved.scale = 2 * halved.scale.value_or(1);
  const std::array axes{drivers.open(settings()), drivers.open(halved)};
  {
    const std::jthread other([&] {
      for (int i = 0; i <= 20; ++i) axes[1]->move_to(0.1 * i), std::ignore = axes[1]->read();
    });
    for (int i = 0; i <= 20; ++i) axes[0]->move_to(0.15 * i), std::ignore = axes[0]->read();
  }
  EXPECT_EQ(stage->now().target, 3);
  EXPECT_EQ(other_stage->now().target, 4);
  EXPECT_EQ(axes[1]->read().position, 2);
}

TEST_P(EveryAxis, TellsWhatTheDeviceRefuses) {
  AxisDeviceSettings wide = settings();
  wide.max = 100;
  const std::unique_ptr<AxisDevice> axis = AxisDrivers().open(wide);
  EXPECT_THAT([&] { axis->move_to(50); }, fails_with("beyond its own limits"));
  EXPECT_EQ(axis->read().position, 1);
}

TEST_P(EveryAxis, TellsOfAnAxisThatIsNotThere) {
  EXPECT_THAT([&] { AxisDrivers().open(settings(3))->read(); },
              fails_with(driver == "zaber" ? "does not answer" : "no such axis"));
}

// Labels: slow
TEST_P(EveryAxis, ThrowsWhileTheLineIsBadAndThenWorksAgain) {
  const std::unique_ptr<AxisDevice> axis = AxisDrivers().open(settings());
  stage->set_step(100);
  double target = 2;
  for (const Line fault : {Line::silent, Line::closing, Line::garbled, Line::late}) {
    line = fault;
    EXPECT_THROW(axis->read(), std::runtime_error) << static_cast<int>(fault);
    line = Line::sound;
    stage->move_to(++target);
    // What came late may spoil one more conversation, but is never taken for its answer.
    std::optional<double> position;
    for (int tries = 0; tries < 3 && !position; ++tries) {
      try {
        position = axis->read().position;
      } catch (const std::runtime_error&) {
        position.reset();
      }
    }
    EXPECT_EQ(position, target) << static_cast<int>(fault);
  }
}

/// A device that answers from a script, which follows its maker's manual and not our own fake.
class Scripted {
 public:
  Scripted(const char* driver, const LineAnswerer& answer)
      : server_(LineServer::Transport::tcp, "0", [this, answer](const std::string& line) {
          heard.with([&](std::vector<std::string>& lines) { lines.push_back(line); });
          return answer(line);
        }) {
    settings.driver = driver;
    settings.address = server_.address();
    settings.min = 0.3;
    settings.max = 9.7;
  }

  Guarded<std::vector<std::string>> heard;
  AxisDeviceSettings settings;

 private:
  LineServer server_;
};

TEST(AxisDevices, AGcsControllerMayNameItsAxesAndLackOnTarget) {
  const Scripted device("gcs", [error = 7](const std::string& line) mutable -> std::string {
    if (line == "ERR?") return fmt::format("{}\n", std::exchange(error, 0));
    if (line == "SAI?") return "Z \nX\n";
    if (line == "POS? Z") return "Z=+0004.2500\n";
    if (line == "SVO? Z") return "Z=1\n";
    if (!line.starts_with("MOV Z ")) error = 2;
    return "";
  });
  const std::unique_ptr<AxisDevice> axis = AxisDrivers().open(device.settings);
  EXPECT_EQ(axis->read().position, 4.25);
  axis->move_to(5);
  EXPECT_TRUE(axis->read().moving);
  axis->move_to(4.25);
  EXPECT_FALSE(axis->read().moving);
}

TEST(AxisDevices, AGcsControllerMayBeTooBusyToAnswerWhileItHomes) {
  std::atomic<bool> busy = false;
  Scripted device("gcs", [&busy, error = 0](const std::string& line) mutable -> std::string {
    if (line == "ERR?") return fmt::format("{}\n", std::exchange(error, 0));
    if (busy) error = 1005;
    return busy || line == "FRF 1" ? "" : "1=1\n";
  });
  device.settings.channel = "1";
  const std::unique_ptr<AxisDevice> axis = AxisDrivers().open(device.settings);
  EXPECT_FALSE(axis->read().moving);
  axis->home();
  busy = true;
  EXPECT_TRUE(axis->read().moving);
  busy = false;
  EXPECT_FALSE(axis->read().moving);
  busy = true;
  EXPECT_THAT([&] { axis->read(); }, fails_with("it is busy"));
}

/// Zaber's manual has alerts and information lines between replies, and replies without a checksum.
LineAnswerer zaber_saying(const std::string& rest) {
  return [rest](const std::string& line) {
    return fmt::format("!01 1 IDLE --\r\n#01 0 info\r\n@01 1 OK IDLE -- 7\r\n@01 1 {} {}\r\n",
                       line.substr(5, 2), rest);
  };
}

TEST(AxisDevices, AZaberStageIsNeverRoundedBeyondALimit) {
  Scripted device("zaber", zaber_saying("OK IDLE -- 4"));
  device.settings.scale = 1;
  const std::unique_ptr<AxisDevice> axis = AxisDrivers().open(device.settings);
  EXPECT_EQ(axis->read().position, 4);
  axis->move_to(0.3);
  axis->move_to(9.7);
  EXPECT_THAT(device.heard.copy(),
              ElementsAre(HasSubstr("get pos:"), HasSubstr("move abs 1:"), HasSubstr("move abs 9:")));
}

TEST(AxisDevices, AZaberStageThatHasStalledOrLacksAReferenceGivesNoPosition) {
  for (const auto& [flag, cause] : {std::pair{"FS", "stalled"}, {"WR", "not been homed"}}) {
    Scripted device("zaber", zaber_saying(fmt::format("OK IDLE {} 4", flag)));
    device.settings.scale = 1;
    EXPECT_THAT([&] { AxisDrivers().open(device.settings)->read(); }, fails_with(cause));
  }
}

TEST(AxisDevices, AGraverWarningDoesNotHideThatAZaberStageLacksAReference) {
  for (const bool homed : {false, true}) {
    Scripted device("zaber", [homed](const std::string& line) {
      if (line.find("warnings") == std::string::npos) return zaber_saying("OK IDLE WT 4")(line);
      return zaber_saying(homed ? "OK IDLE WT 01 WT" : "OK IDLE WT 02 WT WR")(line);
    });
    device.settings.scale = 1;
    const std::unique_ptr<AxisDevice> axis = AxisDrivers().open(device.settings);
    if (homed) {
      EXPECT_EQ(axis->read().position, 4);
    } else {
      EXPECT_THAT([&] { axis->read(); }, fails_with("not been homed"));
    }
  }
}

TEST(AxisDevices, AreServedOnLoopbackOnly) {
  EXPECT_THAT([] { LineServer(LineServer::Transport::tcp, "0.0.0.0:0", udp_device({})); },
              fails_with("loopback"));
}

}  // namespace
}  // namespace beadloop::test
