#pragma once

#include <linux/videodev2.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "drivers/v4l2.hpp"

namespace beadloop::test {

/// A capture device at /dev/video3, as the kernel's manual describes one. It offers MJPEG and Y12, with sides
/// that are multiples of 8 and padded rows.
class FakeV4l2 final : public SystemCalls {
 public:
  int open(const char* path, int flags) override;
  int close(int file) override;
  int ioctl(int file, unsigned long request, void* argument) override;
  void* mmap(std::size_t bytes, int file, off_t offset) override;
  int munmap(void* memory, std::size_t bytes) override;
  int poll(pollfd* file, int timeout_ms) override;

  /// Waits for an empty buffer, and fills it. The time is that of the frame's end.
  void capture(const ImageView& image, std::uint32_t sequence, std::int64_t time_ns, std::uint32_t flags,
               std::uint32_t missing_bytes = 0);
  void set_plugged(bool plugged);

  std::map<std::uint32_t, std::int32_t> controls;
  /// How often the device is open, and how many buffers are mapped.
  std::atomic<int> files = 0;
  std::atomic<int> mappings = 0;

 private:
  int answer(unsigned long request, void* argument);
  int answer_about_buffers(unsigned long request, void* argument);

  std::mutex mutex_;
  std::condition_variable changed_;
  bool plugged_ = true;
  /// A file that was open when the device went stays dead.
  bool dead_ = false;
  bool streaming_ = false;
  v4l2_pix_format format_{.width = 640, .height = 480, .pixelformat = V4L2_PIX_FMT_MJPEG};
  v4l2_fract interval_{1, 30};
  std::vector<std::vector<std::byte>> buffers_;
  std::deque<std::uint32_t> empty_;
  std::deque<v4l2_buffer> filled_;
};

}  // namespace beadloop::test
