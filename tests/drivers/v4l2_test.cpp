// Labels of all: threads, emulated
#include "support/with_camera.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;

class Tegra : public WithCamera {
 protected:
  void SetUp() override { end = std::make_unique<V4l2End>(std::make_unique<FakeTegra>()); }
  std::int64_t exposure_us() { return static_cast<V4l2End&>(*end).kernel().in_effect("Exposure"); }
};

TEST_F(Tegra, GivesShiftedBayerPixelsAsGreyInTheModeAndStrideAskedFor) {
  EXPECT_THAT(refusal([&] { open(); }), HasSubstr("the nearest are 64x48"));
  open({.features = {"preferred_stride=256", "sensor_mode=1"}});
  EXPECT_EQ(camera->pool().layout().format, ImageFormat::of_depth(56, 40, 12));
  mark = 1800;
  number_of(0);
}

TEST_F(Tegra, KeepsItsControlsWhenItStartsAndTakesThoseOfItsMode) {
  open({.features = {"sensor_mode=1", "exposure=700"}});
  EXPECT_EQ(exposure_us(), 700);
  camera.reset();
  SetUp();
  open({.features = {"sensor_mode=1", "exposure=8000"}});
  EXPECT_EQ(exposure_us(), 8000);
  EXPECT_DOUBLE_EQ(camera->exposure_s(), 0.008);
  EXPECT_THAT(refusal([&] { open({.features = {"sensor_mode=1", "exposure=9001"}}); }),
              HasSubstr("10 to 9000"));
}

TEST_F(Tegra, SeesInTheTimesWhichFramesFoundNoBuffer) {
  open({.features = {"sensor_mode=1"}});
  for (int sequence = 0; sequence < 4; ++sequence) EXPECT_EQ(number_of(sequence), sequence);
  time_ns += 200 * kNsPerSecond;
  EXPECT_EQ(number_of(4), 6);
  // After a fault the driver counts from 0 again.
  time_ns += 500 * kNsPerSecond;
  EXPECT_EQ(number_of(0), 12);
}

using V4L2 = WithCamera;

TEST_F(V4L2, SetsControlsRefusesWhatTheKernelWouldBendAndReleasesAll) {
  end = std::make_unique<V4l2End>();
  FakeV4l2& kernel = static_cast<V4l2End&>(*end).kernel();
  EXPECT_EQ(find_v4l2_cameras(kernel).at(0).device, "/dev/video3");
  EXPECT_THAT(refusal([&] { open({.width = 60}); }), HasSubstr("the nearest are 56x40"));
  EXPECT_THAT(refusal([&] { open({.fps = 200}); }), HasSubstr("the nearest is 120"));
  EXPECT_THAT(refusal([&] { open({.pixel_format = "GREY"}); }), HasSubstr("it offers MJPEG, Y12"));
  EXPECT_THAT(refusal([&] { open({.features = {"exposure=1"}}); }), HasSubstr("are exposure_time_absolute"));
  EXPECT_THAT(refusal([&] { open({.features = {"exposure_time_absolute=0"}}); }),
              HasSubstr("must be 1 to 5000"));
  open({.fps = 100, .features = {"exposure_time_absolute=20"}});
  EXPECT_EQ(kernel.in_effect("Exposure Time, Absolute"), 20);
  camera->turn("exposure_time_absolute", 30);
  EXPECT_THAT(camera->knobs(), testing::Contains(testing::FieldsAre("exposure_time_absolute", 30, 1, 5000)));
  EXPECT_DOUBLE_EQ(camera->exposure_s(), 0.003);
  time_ns = clock.now_ns() / 1000 * 1000;
  end->send(mark, 0, time_ns, false);
  EXPECT_EQ(receive().complete_ns, time_ns);
  EXPECT_TRUE(eventually([&] { return returns > 0; })) << "a stalled camera is opened again";
  camera.reset();
  EXPECT_EQ(kernel.files + kernel.mappings, 0);
}

}  // namespace
}  // namespace beadloop::test
