#include "support/fake_v4l2.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace beadloop::test {
namespace {

constexpr int kFile = 77;
constexpr off_t kOffsetStep = 1 << 24;

int failing_with(int error) {
  errno = error;
  return error == 0 ? 0 : -1;
}

}  // namespace

int FakeV4l2::open(const char* path, int flags) {
  const std::scoped_lock lock(mutex_);
  if (!plugged_ || std::string_view(path) != "/dev/video3") return failing_with(ENOENT);
  if ((flags & O_ACCMODE) != O_RDWR || (flags & O_NONBLOCK) == 0)
    throw std::logic_error("opened with the wrong flags");
  dead_ = false;
  ++files;
  return kFile;
}

int FakeV4l2::close(int /*file*/) {
  const std::scoped_lock lock(mutex_);
  streaming_ = false;
  empty_.clear();
  filled_.clear();
  --files;
  return 0;
}

int FakeV4l2::ioctl(int file, unsigned long request, void* argument) {
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
  if (file != kFile) return failing_with(EBADF);
  return failing_with(dead_ ? ENODEV : answer(request, argument));
}

int FakeV4l2::answer(unsigned long request, void* argument) {
  if (request == VIDIOC_QUERYCAP) {
    constexpr std::uint32_t kOwn = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
    *static_cast<v4l2_capability*>(argument) = {
        .card = "Fake", .capabilities = kOwn | V4L2_CAP_DEVICE_CAPS, .device_caps = kOwn};
  } else if (request == VIDIOC_ENUM_FMT) {
    auto& entry = *static_cast<v4l2_fmtdesc*>(argument);
    if (entry.index > 1) return EINVAL;
    entry.pixelformat = entry.index == 0 ? V4L2_PIX_FMT_MJPEG : V4L2_PIX_FMT_Y12;
    std::memcpy(&entry.description[0], "MJPEG", 6);
  } else if (request == VIDIOC_S_FMT || request == VIDIOC_G_FMT) {
    v4l2_pix_format& given = static_cast<v4l2_format*>(argument)->fmt.pix;
    if (request == VIDIOC_S_FMT && mappings > 0) return EBUSY;
    if (request == VIDIOC_S_FMT) format_ = {given.width / 8 * 8, given.height / 8 * 8, given.pixelformat};
    format_.bytesperline = 2 * format_.width + 24;
    format_.sizeimage = format_.bytesperline * format_.height;
    given = format_;
  } else if (request == VIDIOC_S_PARM || request == VIDIOC_G_PARM) {
    v4l2_captureparm& given = static_cast<v4l2_streamparm*>(argument)->parm.capture;
    if (request == VIDIOC_S_PARM)
      interval_ = {1, std::min(given.timeperframe.denominator / given.timeperframe.numerator, 120U)};
    given = {.capability = V4L2_CAP_TIMEPERFRAME, .timeperframe = interval_};
  } else if (request == VIDIOC_QUERY_EXT_CTRL) {
    auto& query = *static_cast<v4l2_query_ext_ctrl*>(argument);
    if ((query.id & ~V4L2_CTRL_FLAG_NEXT_CTRL) >= V4L2_CID_EXPOSURE_ABSOLUTE) return EINVAL;
    query = {V4L2_CID_EXPOSURE_ABSOLUTE, V4L2_CTRL_TYPE_INTEGER, "Exposure Time, Absolute", 1, 5000};
  } else if (request == VIDIOC_G_EXT_CTRLS) {
    v4l2_ext_control& control = *static_cast<v4l2_ext_controls*>(argument)->controls;
    control.value = controls[+control.id];
  } else if (request == VIDIOC_S_EXT_CTRLS) {
    const v4l2_ext_control& control = *static_cast<v4l2_ext_controls*>(argument)->controls;
    controls[+control.id] = control.value;
  } else {
    return answer_about_buffers(request, argument);
  }
  return 0;
}

int FakeV4l2::answer_about_buffers(unsigned long request, void* argument) {
  if (request == VIDIOC_REQBUFS) {
    // A driver may grant fewer than it is asked for.
    static_cast<v4l2_requestbuffers*>(argument)->count = 3;
    buffers_.assign(3, std::vector<std::byte>(format_.sizeimage, std::byte{0xFF}));
    return 0;
  }
  if (request == VIDIOC_STREAMON) {
    streaming_ = !buffers_.empty();
    return streaming_ ? 0 : EINVAL;
  }
  if (request != VIDIOC_QUERYBUF && request != VIDIOC_QBUF && request != VIDIOC_DQBUF) return ENOTTY;
  v4l2_buffer& buffer = *static_cast<v4l2_buffer*>(argument);
  if (buffer.type != V4L2_BUF_TYPE_VIDEO_CAPTURE || buffer.memory != V4L2_MEMORY_MMAP ||
      buffer.index >= buffers_.size())
    return EINVAL;
  if (request == VIDIOC_QUERYBUF) {
    buffer.length = format_.sizeimage;
    buffer.m.offset = buffer.index * kOffsetStep;
  } else if (request == VIDIOC_QBUF) {
    if (std::ranges::count(empty_, buffer.index) > 0) return EINVAL;
    empty_.push_back(buffer.index);
  } else {
    if (filled_.empty()) return streaming_ ? EAGAIN : EINVAL;
    buffer = filled_.front();
    filled_.pop_front();
  }
  return 0;
}

void* FakeV4l2::mmap(std::size_t bytes, int /*file*/, off_t offset) {
  const std::scoped_lock lock(mutex_);
  if (bytes != format_.sizeimage) return MAP_FAILED;
  ++mappings;
  return buffers_.at(offset / kOffsetStep).data();
}

int FakeV4l2::munmap(void* /*memory*/, std::size_t /*bytes*/) {
  --mappings;
  return 0;
}

int FakeV4l2::poll(pollfd* file, int timeout_ms) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, std::chrono::milliseconds(timeout_ms),
                         [&] { return dead_ || !filled_.empty(); }))
    return 0;
  file->revents = dead_ ? POLLERR | POLLHUP : POLLIN;
  return 1;
}

void FakeV4l2::capture(const ImageView& image, std::uint32_t sequence, std::int64_t time_ns,
                       std::uint32_t flags, std::uint32_t missing_bytes) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, std::chrono::seconds(30),
                         [&] { return streaming_ && !dead_ && !empty_.empty(); }))
    throw std::runtime_error("the driver has queued no buffer");
  const std::uint32_t index = empty_.front();
  empty_.pop_front();
  copy_pixels(image, {buffers_[index].data(), image.format, format_.bytesperline});
  filled_.push_back({.index = index,
                     .type = V4L2_BUF_TYPE_VIDEO_CAPTURE,
                     .bytesused = format_.sizeimage - missing_bytes,
                     .flags = flags | V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC | V4L2_BUF_FLAG_TSTAMP_SRC_EOF,
                     .timestamp = {time_ns / kNsPerSecond, time_ns % kNsPerSecond / 1000},
                     .sequence = sequence,
                     .memory = V4L2_MEMORY_MMAP});
  changed_.notify_all();
}

void FakeV4l2::set_plugged(bool plugged) {
  const std::scoped_lock lock(mutex_);
  plugged_ = plugged;
  dead_ = dead_ || !plugged;
  changed_.notify_all();
}

}  // namespace beadloop::test
