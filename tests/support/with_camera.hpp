// A camera driver under test, and the far end that feeds it.
#pragma once

#include <numeric>
#include <utility>

#include "beadloop_ring.h"
#include "drivers/gige_server.hpp"
#include "rt/realtime.hpp"
#include "support/fake_usb_camera.hpp"
#include "support/fake_v4l2.hpp"
#include "support/files.hpp"
#include "support/network.hpp"

namespace beadloop::test {

/// Every pixel differs, and the first is `mark`.
inline Image marked(int mark) {
  Image image(ImageFormat::of_depth(56, 40, 12));
  auto* pixels = image.pixels().row<std::uint16_t>(0);
  std::iota(pixels, pixels + 56 * 40, mark);
  return image;
}

/// The far end of a driver.
class FarEnd {
 public:
  virtual ~FarEnd() = default;
  virtual std::unique_ptr<Camera> open(CameraSettings settings, const CameraHost& host) = 0;
  virtual void send(int mark, std::uint64_t id, std::int64_t time_ns, bool broken) = 0;
  virtual void set_plugged(bool plugged) = 0;

  std::uint64_t first_id = 0;
  std::uint64_t last_id = 0xFFFFFFFF;
};

class GigeEnd final : public FarEnd {
 public:
  GigeEnd() {
    first_id = 1;
    last_id = 65535;
    set_plugged(true);
  }

  std::unique_ptr<Camera> open(CameraSettings settings, const CameraHost& host) override {
    settings.device = "127.0.0.1";
    settings.trigger = "Software";
    return open_genicam(settings, host);
  }

  void send(int mark, std::uint64_t id, std::int64_t time_ns, bool broken) override {
    image_ = marked(mark);
    shot_ = {image_.view(), static_cast<std::uint16_t>(id), time_ns, broken ? 0.5 : 0};
    const int before = sent_;
    server_->trigger();
    ASSERT_TRUE(eventually([&] { return sent_ > before; }));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }

  void set_plugged(bool plugged) override {
    server_.reset();
    if (!plugged) return;
    server_ = std::make_unique<GigeServer>(
        GigeServer::Settings{.format = image_.view().format, .bits = 12, .fps = 500},
        [this](std::int64_t period) {
          period_ns = period;
          ++sent_;
          return shot_;
        });
  }

  std::atomic<std::int64_t> period_ns = 0;

 private:
  Image image_ = marked(0);
  GigeServer::Shot shot_;
  std::atomic<int> sent_ = 0;
  std::unique_ptr<GigeServer> server_;
};

class UsbEnd final : public FarEnd {
 public:
  UsbEnd() { last_id = ~std::uint64_t{0}; }

  /// Without features it waits for a trigger, at its full size.
  std::unique_ptr<Camera> open(CameraSettings settings, const CameraHost& host) override {
    if (settings.features.empty())
      settings.features = {"Binning=1", "TriggerSelector=FrameStart", "TriggerMode=On",
                           "TriggerSelector=FrameBurstStart"};
    return open_genicam(settings, host);
  }
  void send(int mark, std::uint64_t id, std::int64_t time_ns, bool broken) override {
    ASSERT_TRUE(FakeUsbCamera::send(marked(mark).view(), id, time_ns, broken));
  }
  void set_plugged(bool plugged) override { plugged ? void(device_.emplace()) : device_.reset(); }

 private:
  std::optional<FakeUsbCamera> device_{std::in_place};
};

class V4l2End final : public FarEnd {
 public:
  explicit V4l2End(std::unique_ptr<FakeV4l2> fake = std::make_unique<FakeV4l2>()) : fake_(std::move(fake)) {}

  std::unique_ptr<Camera> open(CameraSettings settings, const CameraHost& host) override {
    settings.device = "/dev/video3";
    settings.width = settings.width.value_or(56);
    settings.height = 40;
    return open_v4l2(settings, host, kernel());
  }
  void send(int mark, std::uint64_t id, std::int64_t time_ns, bool broken) override {
    const bool cut = broken && id % 2 == 0;
    kernel().capture(marked(mark).view(), id, time_ns, broken && !cut ? V4L2_BUF_FLAG_ERROR : 0,
                     cut ? 100 : 0);
  }
  void set_plugged(bool plugged) override { kernel().set_plugged(plugged); }

  [[nodiscard]] FakeV4l2& kernel() const { return *fake_; }

 private:
  std::unique_ptr<FakeV4l2> fake_;
};

class RingEnd final : public FarEnd {
 public:
  explicit RingEnd(Path path) : path_(std::move(path)) { set_plugged(true); }
  ~RingEnd() override { set_plugged(false); }

  std::unique_ptr<Camera> open(CameraSettings settings, const CameraHost& host) override {
    settings.device = path_;
    return open_ring(settings, host);
  }
  void send(int mark, std::uint64_t id, std::int64_t time_ns, bool broken) override {
    const Image image = marked(mark);
    copy_pixels(image.view(), {reinterpret_cast<std::byte*>(beadloop_ring_begin(&ring)), image.view().format,
                               ring.header->stride_bytes});
    beadloop_ring_publish(&ring, id, time_ns, broken ? BEADLOOP_RING_BROKEN : 0);
  }
  void set_plugged(bool plugged) override {
    if (!plugged) {
      beadloop_ring_close(&ring);
      std::filesystem::remove(path_);
    } else if (beadloop_ring_open(&ring, path_.c_str(), 56, 40, 12, 3) == 0) {
      ring.header->id_bits = 32;
    }
  }

  beadloop_ring ring{};

 private:
  Path path_;
};

class WithCamera : public InFolder {
 protected:
  void open(const CameraSettings& settings = {}) {
    camera.reset();
    camera = end->open(settings, {.clock = &clock,
                                  .note =
                                      [this](const std::string& text) {
                                        if (text.ends_with("is back")) ++returns;
                                      },
                                  .on_receiver_start = FakeUsbCamera::mark_this_thread});
    camera->start();
    settle();
  }

  /// Lets the driver look at what has come, and expects no frame.
  void settle() { EXPECT_FALSE(camera->newest(clock.now_ns() + kNsPerSecond / 5)); }

  /// The camera's clock runs fast, so that no frame seems held up by a slow test.
  void send(std::uint64_t id, bool broken = false) {
    end->send(++mark, id, time_ns += 100 * kNsPerSecond, broken);
  }

  /// Waits for the frame that was sent last.
  Frame receive() {
    const Frame frame = camera->newest(clock.now_ns() + kPatience.count() * kNsPerSecond).value_or(Frame());
    EXPECT_EQ(frame.camera_time_ns, time_ns);
    EXPECT_EQ(to_floats(frame.image), to_floats(marked(mark).view()));
    EXPECT_TRUE(camera->pool().index_of(frame.image));
    EXPECT_TRUE(camera->intact());
    EXPECT_GE(frame.complete_ns, std::exchange(complete_ns, frame.complete_ns));
    EXPECT_LE(frame.complete_ns, clock.now_ns());
    return frame;
  }

  std::uint64_t number_of(std::uint64_t id) {
    send(id);
    return receive().number;
  }

  void TearDown() override { camera.reset(); }

  MonotonicClock clock;
  std::unique_ptr<FarEnd> end;
  std::unique_ptr<Camera> camera;
  std::atomic<int> returns = 0;
  int mark = 0;
  std::int64_t time_ns = 1'000'000 * kNsPerSecond;
  std::int64_t complete_ns = 0;
};

}  // namespace beadloop::test
