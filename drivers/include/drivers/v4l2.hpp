#pragma once

#include <poll.h>
#include <sys/types.h>

#include "drivers/cameras.hpp"

namespace beadloop {

/// The system calls that the V4L2 driver makes, so that a test can stand in for the kernel.
class SystemCalls {
 public:
  static SystemCalls& real();

  virtual ~SystemCalls() = default;
  virtual int open(const char* path, int flags);
  virtual int close(int file);
  virtual int ioctl(int file, unsigned long request, void* argument);
  /// Shared, and for reading.
  virtual void* mmap(std::size_t bytes, int file, off_t offset);
  virtual int munmap(void* memory, std::size_t bytes);
  virtual int poll(pollfd* file, int timeout_ms);
};

/// Throws InputError if the camera is not there or refuses a setting. `system` must outlive it.
std::unique_ptr<Camera> open_v4l2(const CameraSettings& settings, const CameraHost& host,
                                  SystemCalls& system = SystemCalls::real());

std::vector<FoundCamera> find_v4l2_cameras(SystemCalls& system = SystemCalls::real());

}  // namespace beadloop
