#include "backends/opencl/frame_filters.hpp"

#include <clFFT.h>

#include <memory>
#include <mutex>

#include "backends/gpu/source.hpp"
#include "backends/opencl/program.hpp"

namespace beadloop::kernels {
namespace {

using Kind = FrameLaunches::Kind;

void check_clfft(clfftStatus status) {
  if (status != CLFFT_SUCCESS) throw cl::Error(status, "clFFT");
}

/// clFFT keeps its kernels, and their contexts, until it is torn down. That waits for the last of its users.
std::shared_ptr<void> use_clfft() {
  static std::mutex mutex;
  static int users = 0;
  const std::scoped_lock lock(mutex);
  clfftSetupData setup{};
  if (users++ == 0 && clfftInitSetupData(&setup) == CLFFT_SUCCESS) check_clfft(clfftSetup(&setup));
  return {nullptr, [](void*) {
            const std::scoped_lock last(mutex);
            if (--users == 0) clfftTeardown();
          }};
}

}  // namespace

class OpenClFrameFilters::Transform {
 public:
  Transform(const FrameLaunches::Launch& launch, cl::CommandQueue& queue)
      : forward_(launch.kind == Kind::transform) {
    const auto width = static_cast<std::size_t>(launch.arguments.width);
    const std::array sides{width, static_cast<std::size_t>(launch.arguments.height)};
    std::array<std::size_t, 2> image{1, width};
    std::array<std::size_t, 2> spectrum{1, width / 2 + 1};
    check_clfft(clfftCreateDefaultPlan(&plan_, queue.getInfo<CL_QUEUE_CONTEXT>()(), CLFFT_2D, sides.data()));
    check_clfft(clfftSetLayout(plan_, forward_ ? CLFFT_REAL : CLFFT_HERMITIAN_INTERLEAVED,
                               forward_ ? CLFFT_HERMITIAN_INTERLEAVED : CLFFT_REAL));
    check_clfft(clfftSetResultLocation(plan_, CLFFT_OUTOFPLACE));
    check_clfft(clfftSetPlanInStride(plan_, CLFFT_2D, (forward_ ? image : spectrum).data()));
    check_clfft(clfftSetPlanOutStride(plan_, CLFFT_2D, (forward_ ? spectrum : image).data()));
    check_clfft(clfftSetPlanScale(plan_, CLFFT_BACKWARD, 1));
    check_clfft(clfftBakePlan(plan_, 1, &queue(), nullptr, nullptr));
  }
  ~Transform() { clfftDestroyPlan(&plan_); }
  Transform(const Transform&) = delete;
  Transform& operator=(const Transform&) = delete;

  void enqueue(cl::CommandQueue& queue, cl::Buffer& in, cl::Buffer& out) const {
    check_clfft(clfftEnqueueTransform(plan_, forward_ ? CLFFT_FORWARD : CLFFT_BACKWARD, 1, &queue(), 0,
                                      nullptr, nullptr, &in(), &out(), nullptr));
  }

 private:
  std::shared_ptr<void> library_ = use_clfft();
  bool forward_;
  clfftPlanHandle plan_ = 0;
};

OpenClFrameFilters::OpenClFrameFilters(const FilterPlan& plan, const cl::Buffer& frame, cl::Buffer constants,
                                       cl::CommandQueue queue)
    : launches_(plan), queue_(std::move(queue)), constants_(std::move(constants)) {
  const cl::Context context = queue_.getInfo<CL_QUEUE_CONTEXT>();
  const cl::Program program = build_program(context, queue_.getInfo<CL_QUEUE_DEVICE>(), "filters",
                                            kernel_source("backends/opencl/frame_kernels.cl"));
  for (const std::size_t floats : launches_.floats)
    buffers_.emplace_back(context, CL_MEM_READ_WRITE, floats * sizeof(float));
  buffers_[FrameLaunches::kFrame] = frame;
  for (const FrameLaunches::Launch& launch : launches_.launches) {
    if (launch.is_transform()) {
      transforms_.emplace_back(launch, queue_);
      continue;
    }
    set_arguments(
        kernels_.emplace_back(program, FrameLaunches::kKernelNames[static_cast<std::size_t>(launch.kind)]), 0,
        launch.arguments, constants_, buffers_[launch.in], buffers_[launch.out],
        buffers_[launch.across_carries], buffers_[FrameLaunches::kDown]);
  }
}

OpenClFrameFilters::~OpenClFrameFilters() {
  clFinish(queue_());
}

void OpenClFrameFilters::enqueue() {
  auto kernel = kernels_.begin();
  auto transform = transforms_.begin();
  for (const FrameLaunches::Launch& launch : launches_.launches) {
    if (launch.is_transform()) {
      (transform++)->enqueue(queue_, buffers_[launch.in], buffers_[launch.out]);
    } else {
      queue_.enqueueNDRangeKernel(*kernel++, cl::NullRange, cl::NDRange(launch.groups * BL_TILE),
                                  cl::NDRange(BL_TILE));
    }
  }
}

}  // namespace beadloop::kernels
