// Streaming from V4L2 devices, through buffers that the kernel owns.
#include <sys/mman.h>

#include <cstring>

#include "cameras/link.hpp"
#include "cameras/v4l2_device.hpp"
#include "core/error.hpp"

namespace beadloop {
namespace {

constexpr int kWatchMs = 20;
constexpr std::uint32_t kKernelBuffers = 4;

v4l2_buffer buffer_at(std::uint32_t index) {
  return {.index = index, .type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .memory = V4L2_MEMORY_MMAP};
}

FrameNumbering::Stamp stamp_of(const v4l2_buffer& buffer) {
  const std::int64_t time_ns = buffer.timestamp.tv_sec * kNsPerSecond + buffer.timestamp.tv_usec * 1000;
  const bool on_completion =
      (buffer.flags & V4L2_BUF_FLAG_TIMESTAMP_MASK) == V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC &&
      (buffer.flags & V4L2_BUF_FLAG_TSTAMP_SRC_MASK) == V4L2_BUF_FLAG_TSTAMP_SRC_EOF;
  return {buffer.sequence, time_ns, on_completion ? time_ns : 0};
}

class V4l2Link final : public Link {
 public:
  V4l2Link(const CameraSettings& settings, SystemCalls& system)
      : system_(&system),
        device_(settings.device.empty() ? "/dev/video0" : settings.device, system),
        name_(device_.identify()),
        frames_(device_.set_up(settings)),
        frame_bytes_(frames_.stride_bytes * (frames_.format.height - 1) +
                     frames_.code.bytes(frames_.format.width)) {
    v4l2_requestbuffers request{
        .count = kKernelBuffers, .type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .memory = V4L2_MEMORY_MMAP};
    device_.control(VIDIOC_REQBUFS, &request, "gives no buffers");
    if (request.count < 2) throw InputError("{}: has no memory for two frames", device_.path());
    for (std::uint32_t i = 0; i < request.count; ++i) map_buffer(i);
  }

  [[nodiscard]] std::string description() const override {
    return fmt::format("{} ({})", name_, device_.path());
  }
  [[nodiscard]] FramePool::Layout layout() const override { return FramePool::padded(frames_.format); }

  // Closing the device ends the stream.
  void stream(Receiver& receiver, const std::stop_token& stop) override {
    receiver.host().on_receiver_start();
    receiver.numbering.set_period(std::uint64_t{1} << 32);
    int type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    device_.control(VIDIOC_STREAMON, &type, "does not start");
    while (!stop.stop_requested()) {
      pollfd waiting{device_.file(), POLLIN};
      if (system_->poll(&waiting, kWatchMs) > 0 && !receive_newest(receiver) &&
          (waiting.revents & (POLLERR | POLLHUP)) != 0)
        throw std::runtime_error(device_.path() + ": reports an error");
      receiver.watch(frames_.fps, "check the cable, or lower the rate");
    }
  }

  [[nodiscard]] std::vector<Knob> knobs() const override { return device_.knobs(); }
  void turn(const std::string& knob, double value) override {
    device_.set_control(knob, std::to_string(value));
  }

 private:
  void map_buffer(std::uint32_t index) {
    v4l2_buffer buffer = buffer_at(index);
    device_.control(VIDIOC_QUERYBUF, &buffer, "does not describe its buffers");
    if (buffer.length < frame_bytes_)
      throw InputError("{}: its buffers are too small for a frame", device_.path());
    void* memory = system_->mmap(buffer.length, device_.file(), buffer.m.offset);
    if (memory == MAP_FAILED)
      throw InputError("{}: cannot be mapped: {}", device_.path(), std::strerror(errno));
    buffers_.emplace_back(
        memory, [system = system_, bytes = buffer.length](void* mapped) { system->munmap(mapped, bytes); });
    queue(buffer);
  }

  void queue(v4l2_buffer buffer) const { device_.control(VIDIOC_QBUF, &buffer, "does not take a buffer"); }

  [[nodiscard]] std::optional<v4l2_buffer> dequeue() const {
    v4l2_buffer buffer = buffer_at(0);
    const int error = device_.try_control(VIDIOC_DQBUF, &buffer);
    if (error == EAGAIN) return std::nullopt;
    if (error != 0) throw std::runtime_error(fmt::format("{}: {}", device_.path(), std::strerror(error)));
    return buffer;
  }

  [[nodiscard]] bool is_whole(const v4l2_buffer& buffer) const {
    return (buffer.flags & V4L2_BUF_FLAG_ERROR) == 0 && buffer.bytesused >= frame_bytes_;
  }

  /// Takes all frames that wait, and copies only the last. Returns whether there was one.
  bool receive_newest(Receiver& receiver) const {
    std::optional<v4l2_buffer> next = dequeue();
    const bool any = next.has_value();
    while (next) {
      const v4l2_buffer buffer = *next;
      next = dequeue();
      if (!is_whole(buffer)) {
        receiver.receive_broken();
      } else if (next && is_whole(*next)) {
        receiver.receive_overtaken(stamp_of(buffer));
      } else {
        receiver.receive(stamp_of(buffer), [&] {
          const int target = receiver.inbox.take().value();
          unpack(frames_.code, static_cast<const std::byte*>(buffers_.at(buffer.index).get()),
                 frames_.stride_bytes, receiver.inbox.pool()[target]);
          return target;
        });
      }
      queue(buffer);
    }
    return any;
  }

  SystemCalls* system_;
  V4l2Device device_;
  std::string name_;
  V4l2Device::Frames frames_;
  std::size_t frame_bytes_;
  std::vector<std::shared_ptr<void>> buffers_;
};

}  // namespace

std::unique_ptr<Camera> open_v4l2(const CameraSettings& settings, const CameraHost& host,
                                  SystemCalls& system) {
  return make_linked_camera([settings, &system] { return std::make_unique<V4l2Link>(settings, system); },
                            host);
}

}  // namespace beadloop
