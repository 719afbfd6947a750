#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <unistd.h>

#include <thread>

#include "drivers/axes.hpp"
#include "support/fake_stage.hpp"

namespace beadloop::test {

/// Answers lines on a pseudo-terminal, as a device on a serial port does.
class SerialServer {
 public:
  explicit SerialServer(LineAnswerer answer) : master_(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) {
    EXPECT_TRUE(grantpt(master_) == 0 && unlockpt(master_) == 0);
    path = ptsname(master_);
    // Without a reader at the other end, this one would report a hang-up.
    keeper_ = open(path.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC);
    thread_ = std::jthread([this, answer = std::move(answer)](const std::stop_token& stop) {
      std::string line;
      for (char letter = 0; !stop.stop_requested();) {
        pollfd waiting{master_, POLLIN, 0};
        if (poll(&waiting, 1, 10) <= 0 || read(master_, &letter, 1) != 1) continue;
        if (letter != '\n') line += letter;
        const std::string reply = letter == '\n' ? answer(std::exchange(line, {})).value_or("") : "";
        EXPECT_EQ(write(master_, reply.data(), reply.size()), std::ssize(reply));
      }
    });
  }
  ~SerialServer() {
    thread_ = {};
    close(keeper_);
    close(master_);
  }
  SerialServer(const SerialServer&) = delete;
  SerialServer& operator=(const SerialServer&) = delete;

  std::string path;

 private:
  int master_;
  int keeper_;
  std::jthread thread_;
};

/// Two fake stages that go from -5 to 20, behind the driver and the transport that the test's parameter
/// names.
class ServedStages : public testing::TestWithParam<std::string> {
 protected:
  /// What happens to the lines between the driver and the device.
  enum class Line : std::uint8_t { sound, silent, closing, garbled, late };

  void SetUp() override {
    const std::vector<ServedAxis> axes{{"first", stage, -5, 20}, {"second", other_stage, -5, 20}};
    const LineAnswerer device = (driver == "gcs"     ? gcs_controller
                                 : driver == "zaber" ? zaber_chain
                                                     : udp_device)(axes);
    const LineAnswerer answer =
        [this, device, held = std::string()](const std::string& text) mutable -> std::optional<std::string> {
      const Line now = line;
      if (now == Line::silent) return "";
      if (now == Line::closing) return std::nullopt;
      held += device(text).value_or("");
      if (now == Line::late) return "";
      std::string reply = std::exchange(held, {});
      if (now == Line::garbled) std::ranges::replace(reply, '0', 'x');
      return reply;
    };
    if (GetParam().ends_with("serial")) {
      address_ = serial_.emplace(answer).path;
    } else {
      address_ =
          server_
              .emplace(driver == "udp" ? LineServer::Transport::udp : LineServer::Transport::tcp, "0", answer)
              .address();
    }
  }

  /// With limits of 0 and 10. For 1, a controller's default axis.
  [[nodiscard]] AxisDeviceSettings settings(int axis = 1) const {
    AxisDeviceSettings own;
    own.driver = driver;
    own.address = address_;
    own.channel = driver == "udp" ? std::array{"first", "second", "third"}.at(axis - 1)
                  : axis == 1     ? ""
                                  : std::to_string(axis);
    if (driver == "zaber") own.scale = kServedStepsPerUnit;
    own.min = 0;
    own.max = 10;
    return own;
  }

  const std::string driver = GetParam().substr(0, GetParam().find('_'));
  const std::shared_ptr<FakeStage> stage = std::make_shared<FakeStage>();
  const std::shared_ptr<FakeStage> other_stage = std::make_shared<FakeStage>();
  std::atomic<Line> line = Line::sound;

 private:
  std::optional<SerialServer> serial_;
  std::optional<LineServer> server_;
  std::string address_;
};

inline auto every_axis_driver() {
  return testing::Values("gcs_tcp", "gcs_serial", "zaber_tcp", "zaber_serial", "udp");
}

}  // namespace beadloop::test
