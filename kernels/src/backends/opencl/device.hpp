#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/opencl/opencl.hpp"
#include "core/image.hpp"

namespace beadloop::kernels {

/// GPUs and accelerators first.
std::vector<cl::Device> all_opencl_devices();

inline bool is_gpu(const cl::Device& device) {
  return (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU) != 0;
}

/// A device that is open for work on frames of one format.
struct OpenClDevice {
  /// `wanted` is as BackendOptions::device. Throws InputError if there is no such device.
  OpenClDevice(const std::string& wanted, const ImageFormat& frames);

  [[nodiscard]] std::string description() const;

  template <class Values>
  void upload(const Values& values, const cl::Buffer& to) const {
    queue.enqueueWriteBuffer(to, CL_TRUE, 0, std::span(values).size_bytes(), values.data());
  }

  template <class Values>
  [[nodiscard]] cl::Buffer holding(const Values& values) const {
    cl::Buffer buffer(context, CL_MEM_READ_WRITE, std::span(values).size_bytes());
    upload(values, buffer);
    return buffer;
  }

  /// Starts to copy the pixels to `frame`.
  void enqueue_frame(const ImageView& pixels) const;

  cl::Device device;
  cl::Context context;
  cl::CommandQueue queue;
  /// Its rows lie as in a FramePool.
  cl::Buffer frame;
};

}  // namespace beadloop::kernels
