// What every camera must do.
// Labels of all: threads, own_network on GigE USB3, gige on GigE, emulated on V4L2 MultiPlanar Ring
#include "support/with_camera.hpp"

namespace beadloop::test {
namespace {

class EveryCamera : public WithCamera, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    // A camera that is not found on USB is sought by a broadcast.
    if ((GetParam() == "GigE" || GetParam() == "USB3") && !has_only_loopback())
      GTEST_SKIP() << "needs a network of its own";
    if (GetParam() == "USB3") end = std::make_unique<UsbEnd>();
    if (GetParam() == "MultiPlanar") end = std::make_unique<V4l2End>(std::make_unique<FakeV4l2>(true));
    if (GetParam() == "GigE") end = std::make_unique<GigeEnd>();
    if (GetParam() == "V4L2") end = std::make_unique<V4l2End>();
    if (GetParam() == "Ring") end = std::make_unique<RingEnd>(at("ring"));
    open();
  }
};
INSTANTIATE_TEST_SUITE_P(, EveryCamera, testing::Values("GigE", "USB3", "V4L2", "MultiPlanar", "Ring"),
                         [](const auto& test) { return test.param; });

TEST_P(EveryCamera, NumbersFramesAcrossAWrapAJumpAndARestart) {
  EXPECT_EQ(camera->pool().layout().format, ImageFormat::of_depth(56, 40, 12));
  const std::uint64_t first = number_of(end->last_id - 1);
  EXPECT_EQ(number_of(end->last_id), first + 1);
  EXPECT_EQ(number_of(end->first_id), first + 2);
  EXPECT_EQ(number_of(end->first_id + 1000), first + 1002);
  time_ns = 0;
  EXPECT_EQ(number_of(1), first + 1003);
  EXPECT_EQ(number_of(2), first + 1004);
}

TEST_P(EveryCamera, GivesOnlyTheNewestFrameAndNoneTwice) {
  const std::uint64_t first = number_of(1);
  for (int id = 2; id <= 30; ++id) send(id);
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  EXPECT_EQ(receive().number, first + 29);
  settle();
}

TEST_P(EveryCamera, HoldsBackAFrameFromThePast) {
  const std::uint64_t first = number_of(500);
  end->send(0, 390, time_ns, false);
  // That far back, it is a count that was reset.
  EXPECT_EQ(camera->newest(clock.now_ns() + 20 * kNsPerSecond).value_or(Frame()).number, first + 1);
  end->send(0, 388, time_ns - 1000, false);
  settle();
  EXPECT_EQ(number_of(391), first + 2);
}

TEST_P(EveryCamera, CountsIncompleteFramesAndNeverGivesThem) {
  const std::uint64_t first = number_of(1);
  int whole = 0;
  // Over the network, chance decides which packets are lost.
  for (int id = 2; id <= 7; ++id) {
    send(id, true);
    const std::optional<Frame> frame = camera->newest(clock.now_ns() + kNsPerSecond / 10);
    if (!frame) continue;
    EXPECT_EQ(GetParam(), "GigE");
    EXPECT_EQ(to_floats(frame->image), to_floats(marked(mark).view()));
    ++whole;
  }
  send(8);
  const Frame frame = receive();
  EXPECT_EQ(frame.number, first + 7);
  EXPECT_GE(frame.broken, GetParam() == "GigE" ? 1 : 6);
  EXPECT_LE(frame.broken + whole, 6);
}

TEST_P(EveryCamera, ComesBackAfterBeingUnplugged) {
  const std::uint64_t first = number_of(40);
  end->set_plugged(false);
  settle();
  end->set_plugged(true);
  ASSERT_TRUE(eventually([&] { return settle(), returns > 0; }));
  settle();
  time_ns -= 100 * kNsPerSecond;
  EXPECT_EQ(number_of(39), first + 1);
}

// Labels: emulated
TEST(Replay, GivesEachFrameAtItsTimeAndEnds) {
  MonotonicClock clock;
  for (const bool repeat : {false, true}) {
    const auto camera = open_replay(std::make_unique<Frames>(std::vector{marked(0), marked(1), marked(2)}),
                                    100, repeat, {&clock});
    const std::int64_t start_ns = clock.now_ns();
    camera->start();
    std::uint64_t number = 0;
    while (!camera->ended() && number < 7) {
      const std::optional<Frame> frame = camera->newest(clock.now_ns() + kNsPerSecond / 10);
      if (!frame) continue;
      number = frame->number;
      EXPECT_EQ(to_floats(frame->image)[0], number % 3);
      EXPECT_EQ(frame->camera_time_ns, (number + 1) * 10'000'000);
      EXPECT_GE(frame->complete_ns, start_ns + frame->camera_time_ns);
    }
    EXPECT_EQ(number == 2, !repeat);
  }
}

}  // namespace
}  // namespace beadloop::test
