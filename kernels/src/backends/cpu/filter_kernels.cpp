// The filters' pixel loops for CPUs. Highway compiles this file once for each instruction set.
#include "backends/cpu/filter_kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "core/regions.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/filter_kernels.cpp"
#include <hwy/foreach_target.h>
// These must come after it.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace beadloop::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#include "backends/cpu/local_passes.inl"
#include "backends/cpu/recursion.inl"

CpuFilterKernels target_filter_kernels() {
  return {&run_pass,     &packed_pass,   &recurse_across,
          &recurse_down, &any_saturated, hwy::TargetName(HWY_TARGET)};
}

}  // namespace
}  // namespace beadloop::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#include "dialect/end_of_variant.h"

#if HWY_ONCE
namespace beadloop::kernels {

HWY_EXPORT(target_filter_kernels);

CpuFilterKernels best_cpu_filter_kernels() {
  return HWY_DYNAMIC_DISPATCH(target_filter_kernels)();
}

}  // namespace beadloop::kernels
#endif
