#include "backends/cpu/region_filters.hpp"

#include <array>

#include "core/regions.hpp"

namespace beadloop::kernels {

// A pitch that is no power of two spreads a patch's rows over the cache.
CpuRegionFilters::CpuRegionFilters(const FilterPlan& plan)
    : plan_(&plan),
      patches_(ImageFormat{(plan.patch_px + 31) / 32 * 32 | 32, plan.patch_px + 1, PixelType::f32},
               BL_PATCHES) {}

Rect CpuRegionFilters::source_of(Rect region) const {
  for (auto pass = plan_->passes.rbegin(); pass != plan_->passes.rend(); ++pass)
    region = kernels::source_of(*pass, plan_->constants.data(), region);
  return region;
}

bool CpuRegionFilters::load(const ImageView& sensor, const ImageView& source, const Target& region) const {
  const float* constants = plan_->constants.data();
  const int last = plan_->job.passes - 1;
  std::array<Rect, BL_MAX_PASSES> rects;  // NOLINT(*-member-init)
  rects[last] = region.rect;
  for (int i = last; i > 0; --i) rects[i - 1] = kernels::source_of(plan_->passes[i], constants, rects[i]);
  Patch in = patch_of(source);
  Patch before = in;
  for (int i = 0; i <= last; ++i) {
    const MutableImageView patch = patches_[i % BL_PATCHES];
    const Target out =
        i == last ? region
                  : Target{patch.row<float>(0),
                           static_cast<std::ptrdiff_t>(patch.stride_bytes / sizeof(float)), rects[i]};
    if (i == 0 && plan_->packed_maps && out.rect.right - out.rect.left >= kMinRoiPx - 1) {
      if (!kernels_.packed_pass(*plan_, *plan_->packed_maps, in, out) && last == 0) return false;
    } else {
      kernels_.pass(plan_->passes[i], constants, in, before, out);
    }
    before = in;
    in = patch_of(patch);
    in.rect = rects[i];
  }
  return kernels_.saturated(plan_->job, constants, patch_of(sensor), sensor_rect(plan_->job, region.rect));
}

}  // namespace beadloop::kernels
