#include "support/fake_v4l2.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "support/network.hpp"

namespace beadloop::test {
namespace {

constexpr int kFile = 77;
constexpr off_t kOffsetStep = 1 << 24;

int failing_with(int error) {
  errno = error;
  return error == 0 ? 0 : -1;
}

}  // namespace

FakeV4l2::FakeV4l2(bool multi_planar)
    : type_(multi_planar ? V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE : V4L2_BUF_TYPE_VIDEO_CAPTURE),
      data_offset_(multi_planar ? 64 : 0) {
  add_control(V4L2_CID_EXPOSURE_ABSOLUTE, V4L2_CTRL_TYPE_INTEGER, "Exposure Time, Absolute", 1, 5000, 7);
}

void FakeV4l2::add_control(std::uint32_t id, v4l2_ctrl_type type, std::string_view name, int lowest,
                           int highest, int value) {
  controls.push_back({{.id = id, .type = type, .minimum = lowest, .maximum = highest}, value, value});
  std::ranges::copy(name, &controls.back().about.name[0]);
}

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

FakeV4l2::Control& FakeV4l2::control(const std::string& name) {
  return *std::ranges::find(controls, name, [](const Control& c) { return &c.about.name[0]; });
}

std::int64_t FakeV4l2::in_effect(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return control(name).in_effect;
}

void FakeV4l2::bend(v4l2_pix_format& format) {
  format = {format.width / 8 * 8, format.height / 8 * 8, format.pixelformat};
}

void FakeV4l2::renew_stride() {
  format_.bytesperline = stride_for(format_.width);
  format_.sizeimage = format_.bytesperline * format_.height;
}

int FakeV4l2::answer_about_format(unsigned long request, v4l2_format& given) {
  if (given.type != type_) return EINVAL;
  // Both interfaces begin with the size and the code.
  if (request == VIDIOC_S_FMT) {
    if (mappings > 0) return EBUSY;
    bend(format_ = given.fmt.pix);
    renew_stride();
  }
  given.fmt.pix = format_;
  if (type_ == V4L2_BUF_TYPE_VIDEO_CAPTURE) return 0;
  given.fmt.pix_mp = {.width = format_.width,
                      .height = format_.height,
                      .pixelformat = format_.pixelformat,
                      .plane_fmt = {{format_.sizeimage, format_.bytesperline}},
                      .num_planes = 1};
  return 0;
}

int FakeV4l2::answer_about_controls(unsigned long request, void* argument) {
  const auto id_of = [](const Control& control) { return control.about.id; };
  if (request == VIDIOC_QUERY_EXT_CTRL) {
    auto& query = *static_cast<v4l2_query_ext_ctrl*>(argument);
    const auto next = std::ranges::upper_bound(controls, query.id & ~V4L2_CTRL_FLAG_NEXT_CTRL, {}, id_of);
    if (next == controls.end()) return EINVAL;
    query = next->about;
    return 0;
  }
  v4l2_ext_control& given = *static_cast<v4l2_ext_controls*>(argument)->controls;
  Control& own = *std::ranges::find(controls, +given.id, id_of);
  const bool wide = own.about.type == V4L2_CTRL_TYPE_INTEGER64;
  const std::int64_t value = wide ? +given.value64 : +given.value;
  if (request == VIDIOC_G_EXT_CTRLS) {
    given.value64 = own.value;
  } else if (value != own.value) {
    // The kernel does not pass on a value that has not changed.
    own.in_effect = own.value = value;
    renew_stride();
  }
  return 0;
}

int FakeV4l2::answer(unsigned long request, void* argument) {
  if (request == VIDIOC_QUERYCAP) {
    const std::uint32_t own =
        V4L2_CAP_STREAMING |
        (type_ == V4L2_BUF_TYPE_VIDEO_CAPTURE ? V4L2_CAP_VIDEO_CAPTURE : V4L2_CAP_VIDEO_CAPTURE_MPLANE);
    auto& about = *static_cast<v4l2_capability*>(argument);
    about = {.card = "Fake", .capabilities = own | V4L2_CAP_DEVICE_CAPS, .device_caps = own};
    std::ranges::copy(driver, &about.driver[0]);
  } else if (request == VIDIOC_ENUM_FMT) {
    auto& entry = *static_cast<v4l2_fmtdesc*>(argument);
    if (entry.type != type_ || entry.index >= fourccs.size()) return EINVAL;
    entry.pixelformat = fourccs[entry.index];
    std::memcpy(&entry.description[0], "MJPEG", 6);
  } else if (request == VIDIOC_S_FMT || request == VIDIOC_G_FMT) {
    return answer_about_format(request, *static_cast<v4l2_format*>(argument));
  } else if (request == VIDIOC_S_PARM || request == VIDIOC_G_PARM) {
    v4l2_captureparm& given = static_cast<v4l2_streamparm*>(argument)->parm.capture;
    if (request == VIDIOC_S_PARM)
      interval_ = {1, std::min(given.timeperframe.denominator / given.timeperframe.numerator, 120U)};
    given = {.capability = V4L2_CAP_TIMEPERFRAME, .timeperframe = interval_};
  } else if (request == VIDIOC_QUERY_EXT_CTRL || request == VIDIOC_G_EXT_CTRLS ||
             request == VIDIOC_S_EXT_CTRLS) {
    return answer_about_controls(request, argument);
  } else {
    return answer_about_buffers(request, argument);
  }
  return 0;
}

int FakeV4l2::answer_about_buffers(unsigned long request, void* argument) {
  if (request == VIDIOC_REQBUFS) {
    // A driver may grant fewer than it is asked for.
    static_cast<v4l2_requestbuffers*>(argument)->count = 3;
    buffers_.assign(3, std::vector<std::byte>(buffer_bytes(), std::byte{0xFF}));
    return 0;
  }
  if (request == VIDIOC_STREAMON) {
    streaming_ = !buffers_.empty() && *static_cast<unsigned*>(argument) == type_ && on_stream_start();
    return streaming_ ? 0 : EINVAL;
  }
  if (request != VIDIOC_QUERYBUF && request != VIDIOC_QBUF && request != VIDIOC_DQBUF) return ENOTTY;
  v4l2_buffer& buffer = *static_cast<v4l2_buffer*>(argument);
  const bool planar = type_ == V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
  v4l2_plane* plane = planar && buffer.length > 0 ? buffer.m.planes : nullptr;
  if (buffer.type != type_ || buffer.memory != V4L2_MEMORY_MMAP || buffer.index >= buffers_.size() ||
      (planar && plane == nullptr))
    return EINVAL;
  if (request == VIDIOC_QBUF) {
    if (std::ranges::count(empty_, buffer.index) > 0) return EINVAL;
    empty_.push_back(buffer.index);
  } else if (request == VIDIOC_DQBUF) {
    if (filled_.empty()) return streaming_ ? EAGAIN : EINVAL;
    buffer = filled_.front();
    filled_.pop_front();
  }
  buffer.length = buffer_bytes();
  buffer.m.offset = buffer.index * kOffsetStep;
  if (!planar) return 0;
  *plane = {
      std::exchange(buffer.bytesused, 0), std::exchange(buffer.length, 1), {buffer.m.offset}, data_offset_};
  buffer.m.planes = plane;
  return 0;
}

void* FakeV4l2::mmap(std::size_t bytes, int /*file*/, off_t offset) {
  const std::scoped_lock lock(mutex_);
  if (bytes != buffer_bytes()) return MAP_FAILED;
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
  if (!changed_.wait_for(lock, kPatience, [&] { return streaming_ && !dead_ && !empty_.empty(); }))
    throw std::runtime_error("the driver has queued no buffer");
  const std::uint32_t index = empty_.front();
  empty_.pop_front();
  const MutableImageView to{buffers_[index].data() + data_offset_, image.format, format_.bytesperline};
  for (int y = 0; y < image.format.height; ++y) {
    for (int x = 0; x < image.format.width; ++x)
      to.row<std::uint16_t>(y)[x] = stored(image.row<std::uint16_t>(y)[x]);
  }
  filled_.push_back({.index = index,
                     .type = type_,
                     .bytesused = data_offset_ + format_.sizeimage - missing_bytes,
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

FakeTegra::FakeTegra() {
  driver = "tegra-video";
  fourccs = {V4L2_PIX_FMT_SRGGB12};
  controls.clear();
  add_control(1, V4L2_CTRL_TYPE_INTEGER64, "Sensor Mode", 0, 1, 0);
  add_control(2, V4L2_CTRL_TYPE_INTEGER64, "Exposure", 10, 1000, 500);
  add_control(3, V4L2_CTRL_TYPE_INTEGER_MENU, "Bypass Mode", 0, 1, 1);
  add_control(4, V4L2_CTRL_TYPE_INTEGER_MENU, "Override Enable", 0, 1, 0);
  add_control(5, V4L2_CTRL_TYPE_INTEGER, "Preferred Stride", 0, 65535, 0);
}

void FakeTegra::bend(v4l2_pix_format& format) {
  const bool small = control("Sensor Mode").value == 1;
  format = {small ? 56U : 64U, small ? 40U : 48U, V4L2_PIX_FMT_SRGGB12};
}

std::uint32_t FakeTegra::stride_for(std::uint32_t width) {
  return std::max<std::uint32_t>(2 * width, control("Preferred Stride").value);
}

// The mode's table of registers is written now, with an exposure of its own.
bool FakeTegra::on_stream_start() {
  Control& exposure = control("Exposure");
  exposure.about.maximum = control("Sensor Mode").value == 1 ? 9000 : 1000;
  exposure.in_effect = control("Override Enable").value == 1 ? exposure.value : 123;
  return control("Bypass Mode").value == 0;
}

}  // namespace beadloop::test
