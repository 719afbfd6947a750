#pragma once

#include <linux/videodev2.h>

#include "drivers/pixel_codes.hpp"
#include "drivers/v4l2.hpp"

namespace beadloop {

/// An open V4L2 capture device. Whatever fails throws InputError, with its path.
class V4l2Device {
 public:
  V4l2Device(std::string path, SystemCalls& system);
  ~V4l2Device() { system_->close(file_); }
  V4l2Device(const V4l2Device&) = delete;
  V4l2Device& operator=(const V4l2Device&) = delete;

  /// The error's number, or 0.
  [[nodiscard]] int try_control(unsigned long request, void* argument) const;
  void control(unsigned long request, void* argument, std::string_view doing) const;

  /// The card's name. Throws unless it streams images in one plane.
  [[nodiscard]] std::string identify() const;

  struct Frames {
    PixelCode code;
    ImageFormat format;
    std::size_t stride_bytes;
    double fps;
  };
  [[nodiscard]] Frames set_up(const CameraSettings& settings) const;

  /// Its controls for exposure, gain and rate.
  [[nodiscard]] std::vector<Knob> knobs() const;
  void set_control(const std::string& name, const std::string& value) const;

  [[nodiscard]] int file() const { return file_; }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  [[nodiscard]] PixelCode choose_code(const std::string& wanted, std::uint32_t current) const;
  [[nodiscard]] double set_rate(std::optional<double> fps) const;
  [[nodiscard]] std::vector<v4l2_query_ext_ctrl> controls() const;

  std::string path_;
  SystemCalls* system_;
  int file_;
};

}  // namespace beadloop
