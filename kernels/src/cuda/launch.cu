#include <cstdint>

#include "cuda/launch.hpp"
#include "cuda/prelude.cuh"

namespace beadloop::kernels {
namespace {

constexpr int kPartialSums = kMostGroupSize / kWarp * BL_MOST_SUMS;

// The status goes last, since the host takes its stamp as the sign that the rest has arrived.
BL_FN void publish(Result* place, const Result& result, int stamp) {
  auto* words = reinterpret_cast<float4*>(place);
  words[0] = {result.x, result.y, result.z, result.sigma_x};
  *reinterpret_cast<float2*>(&place->sigma_y) = {result.sigma_y, result.sigma_z};
  place->misfit = result.misfit;
  __threadfence_system();
  *static_cast<volatile int*>(&place->status) = result.status | stamp << kStampShift;
}

#include "shared/pixel_terms.inl"

namespace u8 {
using Pixel = std::uint8_t;
#include "cuda/kernel.inl"
}  // namespace u8

namespace u16 {
using Pixel = std::uint16_t;
#include "cuda/kernel.inl"
}  // namespace u16

namespace f32 {
using Pixel = float;
#include "cuda/kernel.inl"
}  // namespace f32

template <bool kRegionIsShared>
auto kernel_for(std::size_t pixel_bytes) {
  if (pixel_bytes == 1) return u8::track<kRegionIsShared>;
  if (pixel_bytes == 2) return u16::track<kRegionIsShared>;
  return f32::track<kRegionIsShared>;
}

}  // namespace

cudaError_t probe_tracker() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, kernel_for<true>(1));
}

std::size_t shared_table_bytes(const Job& job) {
  return job.row_length * sizeof(Float4) + kPartialSums * sizeof(float);
}

cudaError_t launch_tracker(const LaunchArguments& arguments, std::size_t pixel_bytes, int groups,
                           int group_size, cudaStream_t stream) {
  const bool shared = arguments.regions == nullptr;
  const std::size_t region_bytes = shared ? arguments.region_pitch * arguments.job.roi * sizeof(Chunk) : 0;
  const auto kernel = shared ? kernel_for<true>(pixel_bytes) : kernel_for<false>(pixel_bytes);
  kernel<<<groups, group_size, shared_table_bytes(arguments.job) + region_bytes, stream>>>(arguments);
  return cudaGetLastError();
}

}  // namespace beadloop::kernels
