#include "backends/cuda/frame_filters.hpp"

#include <cufft.h>

#include <boost/preprocessor/stringize.hpp>

#include "backends/cuda/late_binding.hpp"
#include "backends/cuda/launch.hpp"

#define BL_CUFFT(name) BL_FROM("a Fourier filter", "libcufft.so." BOOST_PP_STRINGIZE(CUFFT_VER_MAJOR), name)

namespace beadloop::kernels {

class CudaFrameFilters::Transform {
 public:
  Transform(const FrameLaunches::Launch& launch, cudaStream_t stream)
      : forward_(launch.kind == FrameLaunches::Kind::transform) {
    check_status(BL_CUFFT(cufftPlan2d)(&plan_, launch.arguments.height, launch.arguments.width,
                                       forward_ ? CUFFT_R2C : CUFFT_C2R),
                 "planning a transform");
    check_status(BL_CUFFT(cufftSetStream)(plan_, stream), "planning a transform");
  }
  ~Transform() { destroy_(plan_); }
  Transform(const Transform&) = delete;
  Transform& operator=(const Transform&) = delete;

  void enqueue(float* in, float* out) const {
    check_status(forward_ ? BL_CUFFT(cufftExecR2C)(plan_, in, reinterpret_cast<cufftComplex*>(out))
                          : BL_CUFFT(cufftExecC2R)(plan_, reinterpret_cast<cufftComplex*>(in), out),
                 "starting a transform");
  }

 private:
  bool forward_;
  decltype(cufftDestroy)* destroy_ = BL_CUFFT(cufftDestroy);
  cufftHandle plan_ = 0;
};

CudaFrameFilters::CudaFrameFilters(const FilterPlan& plan, std::byte* frame, const float* constants,
                                   cudaStream_t stream)
    : launches_(plan), constants_(constants), stream_(stream) {
  for (const std::size_t floats : launches_.floats)
    buffers_.push_back(owned_.emplace_back(device_array<float>(floats)).get());
  buffers_[FrameLaunches::kFrame] = reinterpret_cast<float*>(frame);
  for (const FrameLaunches::Launch& launch : launches_.launches) {
    if (launch.is_transform()) transforms_.emplace_back(launch, stream);
  }
}

CudaFrameFilters::~CudaFrameFilters() = default;

void CudaFrameFilters::enqueue() {
  auto transform = transforms_.begin();
  for (FrameLaunches::Launch& launch : launches_.launches) {
    if (launch.is_transform()) {
      (transform++)->enqueue(buffers_[launch.in], buffers_[launch.out]);
      continue;
    }
    const auto address = [](auto& value) { return static_cast<void*>(&value); };
    std::array arguments{address(launch.arguments),
                         address(constants_),
                         address(buffers_[launch.in]),
                         address(buffers_[launch.out]),
                         address(buffers_[launch.across_carries]),
                         address(buffers_[FrameLaunches::kDown])};
    check(cudaLaunchKernel(frame_kernel(static_cast<std::size_t>(launch.kind)), dim3(launch.groups),
                           dim3(BL_TILE), arguments.data(), 0, stream_),
          "starting a filter");
  }
}

}  // namespace beadloop::kernels
