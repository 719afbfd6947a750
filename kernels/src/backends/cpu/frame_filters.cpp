#include "backends/cpu/frame_filters.hpp"

#include <algorithm>

namespace beadloop::kernels {
namespace {

int bundles(int lines) {
  return (lines + kBundleLines - 1) / kBundleLines;
}

ImageFormat work_for(const ImageFormat& image, int threads) {
  return {2 * kBundleLines * kBundleLines * bundles(std::max(image.width, image.height) + 3), threads,
          PixelType::f32};
}

}  // namespace

CpuFrameFilters::CpuFrameFilters(const FilterPlan& plan, WorkerPool& workers)
    : plan_(&plan),
      workers_(&workers),
      images_(plan.largest_image(), 2),
      work_(work_for(plan.largest_image(), workers.threads()), 1) {
  for (const FrameStep& step : plan.steps) {
    if (const auto* fourier = std::get_if<FourierStep>(&step.work))
      fouriers_.emplace_back(step.format, fourier->band, workers);
  }
}

void CpuFrameFilters::run(const Pass& pass, const ImageView& in, const MutableImageView& out) {
  workers_->run(bundles(pass.height), [&](int item, int /*thread*/) {
    const int top = item * kBundleLines;
    kernels_.pass(pass, plan_->constants.data(), patch_of(in), {},
                  {out.row<float>(top),
                   static_cast<std::ptrdiff_t>(out.stride_bytes / sizeof(float)),
                   {0, top, pass.width - 1, std::min(top + kBundleLines, pass.height) - 1}});
  });
}

void CpuFrameFilters::run(const RecursiveStep& step, const ImageView& in, const MutableImageView& out) {
  workers_->run(bundles(in.format.height), [&](int item, int thread) {
    kernels_.recurse_across(step.across, in, out, item * kBundleLines, work_[0].row<float>(thread));
  });
  if (step.down.sections == 0) return;
  workers_->run(bundles(in.format.width), [&](int item, int thread) {
    kernels_.recurse_down(step.down, step.divides ? &in : nullptr, out, item * kBundleLines,
                          work_[0].row<float>(thread));
  });
}

ImageView CpuFrameFilters::run(const ImageView& frame) {
  ImageView in = frame;
  // The recursive kernels read the padding that a pool's rows have.
  if (std::holds_alternative<RecursiveStep>(plan_->steps[0].work) &&
      frame.stride_bytes != FramePool::stride_bytes(frame.format)) {
    const MutableImageView padded{images_[1].data, frame.format, images_[1].stride_bytes};
    copy_pixels(frame, padded);
    in = padded;
  }
  auto fourier = fouriers_.begin();
  for (std::size_t i = 0; i < plan_->steps.size(); ++i) {
    const FrameStep& step = plan_->steps[i];
    const MutableImageView out{images_[static_cast<int>(i % 2)].data, step.format, images_[0].stride_bytes};
    if (const auto* pass = std::get_if<Pass>(&step.work)) {
      run(*pass, in, out);
    } else if (const auto* recursive = std::get_if<RecursiveStep>(&step.work)) {
      run(*recursive, in, out);
    } else {
      (fourier++)->run(in, out);
    }
    in = out;
  }
  return in;
}

}  // namespace beadloop::kernels
