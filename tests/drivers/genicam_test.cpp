// Labels of all: own_network, threads
#include "support/with_camera.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;

class GigE : public WithCamera {
 protected:
  void SetUp() override {
    if (!has_only_loopback()) GTEST_SKIP() << "needs a network of its own";
    end = std::make_unique<GigeEnd>();
  }
};

// Labels: gige
TEST_F(GigE, TakesEveryPixelFormatAndARegion) {
  for (const char* format : {"Mono12", "mono12p", "Mono12Packed"}) {
    open({.pixel_format = format,
          .exposure_us = 50,
          .gain = 3,
          .left = 5,
          .top = 2,
          .width = 31,
          .height = 20,
          .features = {"AcquisitionFrameRate = 250"}});
    send(1);
    const Frame frame = camera->newest(clock.now_ns() + 20 * kNsPerSecond).value_or(Frame());
    EXPECT_EQ(to_floats(frame.image), to_floats(marked(mark).view().crop(5, 2, 31, 20))) << format;
  }
  EXPECT_EQ(static_cast<GigeEnd&>(*end).period_ns, 4'000'000);
}

// Labels: gige
TEST_F(GigE, KeepsATurnedKnobThroughBeingUnplugged) {
  open({.gain = 3});
  camera->turn("gain", 7);
  EXPECT_THAT(refusal([&] { camera->turn("gain", 30); }), HasSubstr("it takes 0 to 24"));
  end->set_plugged(false);
  settle();
  end->set_plugged(true);
  ASSERT_TRUE(eventually([&] { return settle(), returns > 0; }));
  EXPECT_THAT(camera->knobs(), testing::Contains(testing::FieldsAre("gain", 7, 0, 24)));
}

// Labels: gige
TEST_F(GigE, RefusesWhatTheCameraLacks) {
  EXPECT_THAT(refusal([&] { open({.gain = 30}); }), HasSubstr("it takes 0 to 24"));
  EXPECT_THAT(refusal([&] { open({.pixel_format = "Mono8"}); }), HasSubstr("Mono12p"));
  EXPECT_THAT(refusal([&] { open({.width = 57}); }), HasSubstr("Width=57"));
  EXPECT_THAT(refusal([&] { open({.features = {"Gian=1"}}); }), HasSubstr("no feature 'Gian'"));
  EXPECT_THAT(refusal([&] { open({.features = {"Gain=high"}}); }), HasSubstr("must be a number"));
}

// Labels: gige
TEST_F(GigE, IsListedOnlyWhenTheNetworkIsSearched) {
  EXPECT_THAT(shell("beadloop devices").out, testing::Not(HasSubstr("127.0.0.1")));
  EXPECT_THAT(shell("beadloop devices --network").out, HasSubstr("127.0.0.1"));
}

class USB3 : public WithCamera {
 protected:
  void SetUp() override {
    if (!has_only_loopback()) GTEST_SKIP() << "needs a network of its own";
    end = std::make_unique<UsbEnd>();
  }
};

// A packed or a broken frame's buffer is free at once, and so is the first to be queued too early.
TEST_F(USB3, KeepsAllItsBuffersOnAThreadWithPriority) {
  for (const char* format : {"Mono12p", "Mono12"}) {
    open({.pixel_format = format});
    for (int id = 1; id < 3000 && !HasFailure(); id += 2) {
      mark = 0;
      send(id, true);
      number_of(id + 1);
    }
    EXPECT_TRUE(FakeUsbCamera::deliverer_was_marked());
  }
}

TEST_F(USB3, TakesTheLimitsThatFeaturesSetAndRefusesARateThatItWouldNotReach) {
  open({.width = 48, .features = {"Binning=1"}});
  EXPECT_EQ(camera->pool().layout().format, ImageFormat::of_depth(48, 40, 12));
  EXPECT_THAT(refusal([&] { open({.fps = 500, .width = 50, .features = {"Binning=1"}}); }),
              HasSubstr("would run at 250 frames a second, not 500"));
  const std::vector<std::string> fast{"DeviceLinkThroughputLimit=300000000"};
  EXPECT_THAT(refusal([&] { open({.fps = 500, .exposure_us = 5000, .features = fast}); }),
              HasSubstr("would run at 200 frames"));
  open({.fps = 500, .exposure_us = 1000, .features = fast});
  EXPECT_THAT(refusal([&] { camera->turn("fps", 2000); }), HasSubstr("would run at 1000 frames"));
  EXPECT_THAT(camera->knobs(), testing::Contains(testing::FieldsAre("fps", 500, 0.1, 1e6)));
}

TEST_F(USB3, WaitsForATriggerThatIsNotTheSelectedOne) {
  open();
  std::this_thread::sleep_for(std::chrono::seconds(2));
  EXPECT_EQ(returns, 0);
  EXPECT_THAT(camera->knobs(), testing::Each(testing::Field(&Knob::name, testing::Ne("fps"))));
}

TEST_F(USB3, TellsTheExposureThatItHasAndNotTheOneAskedFor) {
  open();
  EXPECT_DOUBLE_EQ(camera->exposure_s(), 100e-6);
  camera->turn("exposure_us", 205);
  EXPECT_DOUBLE_EQ(camera->exposure_s(), 220e-6);
}

}  // namespace
}  // namespace beadloop::test
