#include "backends/cuda/launch.hpp"
#include "backends/cuda/prelude.cuh"

#define BL_HAS_FORMULA(team) false
#define BL_FORMULA_CODE
#define BL_MAY_FILTER 0

namespace beadloop::kernels {

namespace u8 {
using Pixel = unsigned char;
#include "backends/cuda/variants.inl"
}  // namespace u8

namespace u16 {
using Pixel = unsigned short;
#include "backends/cuda/variants.inl"
}  // namespace u16

// Filtered regions are floats, whatever the frame holds.
#undef BL_MAY_FILTER
#define BL_MAY_FILTER 1
namespace f32 {
using Pixel = float;
#include "backends/cuda/variants.inl"
}  // namespace f32

const void* built_in_kernel(std::size_t pixel_bytes, bool by_fit, bool with_angles, bool room_is_shared) {
  if (pixel_bytes == 1) return u8::variant(by_fit, with_angles, room_is_shared);
  if (pixel_bytes == 2) return u16::variant(by_fit, with_angles, room_is_shared);
  return f32::variant(by_fit, with_angles, room_is_shared);
}

}  // namespace beadloop::kernels
