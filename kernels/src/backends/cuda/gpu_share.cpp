#include "backends/cuda/gpu_share.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <numeric>
#include <utility>

#include "backends/cuda/launch.hpp"
#include "backends/gpu/group_plan.hpp"
#include "backends/gpu/source.hpp"
#include "core/parallel.hpp"

namespace beadloop::kernels {
namespace {

// What a block may use without asking for more, less the kernel's own.
constexpr std::size_t kSharedBytes = std::size_t{48} * 1024 - 128;
// What CUDA and the kernel itself take of a block's shared memory.
constexpr std::size_t kReservedBytes = 2048;
// Enough regions to keep the bus busy while others wait for their turn.
constexpr std::size_t kBytesInFlight = std::size_t{224} * 1024;
// A Thor, and any GPU that drives a display, ends a kernel after some seconds. With its wait for a frame, a
// kernel that is replaced at this age stays under two.
constexpr std::chrono::milliseconds kLeaseUnderTimeLimit{500};
constexpr std::size_t kLineBytes = std::size_t{kLineChunks} * kChunkBytes;

/// Fetching each line only once takes a few microseconds longer for a bead. It pays when the bus is what
/// limits and enough lines are shared.
bool sharing_lines_pays(const Tables& tables, std::size_t stride, std::span<const Bead> beads) {
  constexpr std::size_t kLeastLines = 32'768;
  const std::size_t size = pixel_bytes(tables.format.type);
  const auto [width, height, type, full_scale] = tables.format;
  const double step = tables.filters ? tables.filters->step : 1;
  const auto on_sensor = [&](int px) { return static_cast<int>(px * step); };
  const int roi = std::min({on_sensor(tables.job.roi), width, height});
  std::vector<bool> wanted(stride / kLineBytes * height);
  std::size_t separately = 0;
  for (const Bead& bead : beads) {
    const std::size_t top = region_start(on_sensor(bead.home_y), 0, roi, height);
    // Beads move, so count the lines of a region that is a little off.
    const std::size_t left = std::max(region_start(on_sensor(bead.home_x), 0, roi, width) - 1, 0);
    for (std::size_t row = top; row < top + roi; ++row) {
      const std::size_t start = row * stride + left * size;
      for (std::size_t line = start / kLineBytes; line <= (start + roi * size - 1) / kLineBytes;
           ++line, ++separately)
        wanted[line] = true;
    }
  }
  return separately > kLeastLines &&
         6 * static_cast<std::size_t>(std::count(wanted.begin(), wanted.end(), true)) < 5 * separately;
}

/// A frame ends with its slowest bead, and one with neighbours or an angle takes longer than the others.
std::vector<int> slowest_first(std::span<const Bead> beads) {
  std::vector<int> queue(beads.size());
  std::iota(queue.begin(), queue.end(), 0);
  std::ranges::sort(queue, {}, [&](int bead) {
    const FitBead& fit = beads[bead].fit;
    return std::pair(-fit.neighbours - (fit.turning != 0 ? 1 : 0), bead);
  });
  return queue;
}

template <class T>
T arrived(const T& value) {
  return std::atomic_ref(const_cast<T&>(value)).load(std::memory_order_acquire);
}

Finding unpacked(const Parcel& p) {
  const auto sigma = [](unsigned bits) { return std::bit_cast<float>(bits & ~kTraitMask); };
  const auto trait = [](unsigned bits) {
    return (bits & kTraitMask) == 0
               ? 0
               : std::bit_cast<float>(((bits & kTraitMask) + kTraitOrigin) << kTraitShift);
  };
  const unsigned status = p.status >> kStampBits;
  return {{p.x, p.y, p.z, sigma(p.sigma_x), sigma(p.sigma_y), sigma(p.sigma_z),
           std::bit_cast<float>(p.misfit & ~kStampMask), static_cast<int>(status % (1U << BL_STATUS_BITS))},
          {kReachUnitPx * static_cast<float>(status >> BL_STATUS_BITS), trait(p.sigma_x), trait(p.sigma_y),
           trait(p.sigma_z)}};
}

}  // namespace

template <class T>
DeviceArray<T> GpuShare::uploaded(std::span<const T> values) {
  DeviceArray<T> array = device_array<T>(values.size());
  copy(array.get(), values.data(), values.size_bytes());
  return array;
}

GpuShare::GpuShare(int device, const Tables& tables, std::size_t first, std::size_t end,
                   const BackendOptions& options)
    : device_(device),
      tables_(&tables),
      first_(first),
      end_(end),
      frames_on_gpu_(options.frames_on_gpu),
      patience_(options.live ? kLivePatience : 5 * kLivePatience),
      lease_(options.gpu_lease) {
  select();
  check(cudaGetDeviceProperties(&properties_, device), "opening the GPU");
  may_stay_ = options.live && !tables.formula && !tables.filters_whole_frames() &&
              attribute(cudaDevAttrCooperativeLaunch, device) != 0;
  if (!lease_ && attribute(cudaDevAttrKernelExecTimeout, device) != 0) lease_ = kLeaseUnderTimeLimit;
  if (options.multiprocessors > 0) {
    confinement_.emplace(device, options.multiprocessors);
    properties_.multiProcessorCount = options.multiprocessors;
  }
  stream_ = confinement_ ? confinement_->make_stream() : make_stream();

  const std::size_t count = end - first;
  results_ = pinned_array<Parcel>(count);
  if (tables.job.fit.has_angles != 0) angles_ = pinned_array<AngleParcel>(count);
  new_leads_ = pinned_array<Lead>(count);
  std::copy_n(&tables.first_leads[first], count, new_leads_.get());
  leads_ = uploaded(std::span(tables.first_leads).subspan(first, count));
  doorbell_ = pinned_array<Doorbell>(1);
  doorbell_on_device_ = device_address(doorbell_.get());
  relay_ = uploaded(std::span<const Order>(&order_, 1));
  std::vector<Bead> beads(&tables.beads[first], &tables.beads[first] + count);
  const std::span<const float> floats = tables.floats_of(first, end);
  for (Bead& bead : beads) bead.table -= tables.beads[first].table;
  beads_ = uploaded<Bead>(beads);
  queue_ = uploaded<int>(slowest_first(beads));
  served_ = uploaded<unsigned>(std::vector<unsigned>(1));
  floats_ = uploaded(floats);
  memory_ = device_array<float>(count * tables.job.fit.memory_floats);
  states_ = uploaded(std::span(tables.first_states).subspan(first, count));
  copy_ = device_array<std::byte>(frame_bytes());

  arguments_ = {.job = tables.job,
                .bead_count = static_cast<int>(count),
                .beads = beads_.get(),
                .queue = queue_.get(),
                .served = served_.get(),
                .floats = floats_.get(),
                .new_leads = device_address(new_leads_.get()),
                .leads = leads_.get(),
                .states = states_.get(),
                .memory = memory_.get(),
                .scratch_floats = tables.scratch_floats,
                .region_pitch = region_pitch(tables),
                .filtering = {unfiltered_job(tables.format)},
                .results = device_address(results_.get()),
                .angles = angles_ ? device_address(angles_.get()) : nullptr,
                .relay = relay_.get(),
                .idle_ns = static_cast<unsigned long long>(options.gpu_idle.count())};
  plan_groups();
  if (tables.filters) set_up_filters(*tables.filters);
  if (tables.formula)
    formula_.emplace(compile_formula_kernel(tables, 10 * properties_.major + properties_.minor));
}

GpuShare::~GpuShare() {
  dismiss_kernel();
  cudaStreamSynchronize(stream_.get());
}

std::string GpuShare::name() const {
  const std::string model = &properties_.name[0];
  return confinement_ ? fmt::format("{} multiprocessors of {}", properties_.multiProcessorCount, model)
                      : model;
}

std::size_t GpuShare::frame_bytes() const {
  return FramePool::stride_bytes(tables_->format) * tables_->format.height;
}

const void* GpuShare::kernel() const {
  return built_in_kernel(pixel_bytes(tables_->region_type()), tables_->by_fit(), angles_ != nullptr, !rooms_);
}

void GpuShare::select() const {
  check(cudaSetDevice(device_), "choosing the GPU");
}

void GpuShare::copy(void* to, const void* from, std::size_t bytes) {
  dismiss_kernel();
  select();
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()), "copying tables");
  check(cudaStreamSynchronize(stream_.get()), "copying tables");
}

void GpuShare::plan_groups() {
  constexpr int kWarp = 32;
  const bool by_fit = tables_->by_fit();
  // Only the fit's own kernel is given more than any block may use. Two of its blocks should fit side by
  // side.
  const std::size_t limit =
      by_fit ? std::min(properties_.sharedMemPerBlockOptin, properties_.sharedMemPerMultiprocessor / 2) -
                   kReservedBytes
             : kSharedBytes;
  shared_bytes_ = kPartialSums * sizeof(float);
  // While the bus is what limits, the threads have nothing better to do.
  const bool bus_limits = may_stay_ && !frames_on_gpu_ && !by_fit;
  const GroupPlan plan(*tables_, arguments_.bead_count,
                       {.multiprocessors = properties_.multiProcessorCount,
                        .threads_each = by_fit ? 256 : 512,
                        .min_group_size = kWarp,
                        .max_group_size = kMaxGroupSize,
                        .local_bytes = limit - shared_bytes_,
                        .fit_scratch_may_be_local = true,
                        .threads_are_spare = bus_limits});
  group_size_ = plan.group_size;
  groups_ = plan.groups;
  if (tables_->filters) patches_ = device_array<float>(plan.patch_floats);
  if (plan.room_is_local) {
    shared_bytes_ += plan.room_bytes;
    if (by_fit) {
      check(cudaFuncSetAttribute(kernel(), cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(limit)),
            "planning the tracker");
    }
  } else {
    rooms_ = device_array<std::byte>(plan.room_bytes * groups_);
    arguments_.rooms = rooms_.get();
    arguments_.room_chunks = chunks(plan.room_bytes);
  }
  if (!may_stay_) return;
  int each = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel(), group_size_, shared_bytes_),
        "planning the tracker");
  groups_ = std::min(groups_, each * properties_.multiProcessorCount);
}

void GpuShare::set_up_filters(const FilterPlan& plan) {
  passes_ = uploaded<Pass>(plan.passes);
  constants_ = uploaded<float>(plan.constants);
  if (tables_->filters_whole_frames())
    frame_filters_.emplace(plan, copy_.get(), constants_.get(), stream_.get());
  arguments_.filtering = {plan.job, passes_.get(), constants_.get(), patches_.get(),
                          frame_filters_ ? frame_filters_->result() : nullptr};
}

void GpuShare::detach() {
  dismiss_kernel();
  select();
  check(cudaStreamSynchronize(stream_.get()), "tracking");
  pool_ = nullptr;
  lines_.reset();
}

void GpuShare::attach(const FramePool& pool) {
  select();
  if (frame_filters_) return;
  pool_ = &pool;
  const std::size_t stride = pool.layout().stride_bytes;
  const std::size_t copy_bytes = std::max(stride * tables_->format.height, frame_bytes());
  copy_ = device_array<std::byte>(copy_bytes);
  line_count_ = copy_bytes / kLineBytes;
  arguments_.frame_chunks = pool.layout().buffer_bytes / kChunkBytes;
  if (frames_on_gpu_) {
    pool_copy_ = uploaded<std::byte>(pool.memory());
    pool_on_device_ = pool_copy_.get();
    return;
  }
  pool_on_device_ = device_address(pool.memory().data());
  // A GPU that shares the host's memory has no bus.
  if (properties_.integrated != 0) return;
  if (pool.aligned_to(kLineBytes) &&
      sharing_lines_pays(*tables_, stride, std::span(tables_->beads).subspan(first_, end_ - first_)))
    lines_ = uploaded<LineState>(std::vector<LineState>(line_count_));
  // Taking turns needs every earlier bead's group to be running, as those of a resident kernel are.
  if (may_stay_ && !loaded_) loaded_ = uploaded<unsigned>(std::vector<unsigned>(end_ - first_));
  const std::size_t fetched =
      region_bytes(*tables_) * pixel_bytes(tables_->format.type) / pixel_bytes(tables_->region_type());
  arguments_.loading_at_once = static_cast<int>(std::max<std::size_t>(kBytesInFlight / fetched, 8));
}

void GpuShare::launch() {
  select();
  arguments_.first_order = order_;
  launched_ = std::chrono::steady_clock::now();
  resident_ = arguments_.doorbell != nullptr;
  if (formula_) {
    formula_->launch(arguments_, groups_, group_size_, shared_bytes_, stream_.get());
    return;
  }
  void* argument = &arguments_;
  // Groups that wait for each other must all run at once, which only a cooperative launch promises.
  check((resident_ ? cudaLaunchCooperativeKernel : cudaLaunchKernel)(
            kernel(), dim3(groups_), dim3(group_size_), &argument, shared_bytes_, stream_.get()),
        "starting the tracker");
}

void GpuShare::dismiss_kernel() {
  if (std::exchange(resident_, false))
    std::atomic_ref(doorbell_->order).store(order_ | kStop, std::memory_order_release);
}

// The kernel reads the regions of a frame in the pool where they lie. Any other frame is copied first.
void GpuShare::start(const ImageView& frame, bool alone) {
  const auto index = pool_ == nullptr ? std::nullopt : pool_->index_of(frame);
  // Lines bear the sequence number, so when that wraps they start afresh, and are not used for this frame.
  const bool wraps = static_cast<unsigned>(order_ + 1) == 0;
  const bool stay = index && may_stay_ && alone && !wraps;
  if (!stay || (lease_ && std::chrono::steady_clock::now() - launched_ > *lease_)) dismiss_kernel();
  order_ = static_cast<unsigned>(order_ + 1) | Order{index.value_or(0)} << 32;
  if (std::exchange(leads_changed_, false)) order_ |= kNewLeads;
  if (resident_) {
    std::atomic_ref(doorbell_->order).store(order_, std::memory_order_release);
    return;
  }
  if (!index) {
    select();
    enqueue_frame(frame, copy_.get(), stream_.get());
    if (frame_filters_) frame_filters_->enqueue();
  }
  if (wraps && lines_) {
    select();
    check(cudaMemsetAsync(lines_.get(), 0, line_count_ * sizeof(LineState), stream_.get()), "tracking");
  }
  arguments_.frames = index ? pool_on_device_ : copy_.get();
  arguments_.frame_pitch = chunks(index ? frame.stride_bytes : FramePool::stride_bytes(frame.format));
  arguments_.lines = index && !wraps ? lines_.get() : nullptr;
  arguments_.copy =
      index && (arguments_.lines != nullptr || (arguments_.filtering.job.point_only == 0 && !frames_on_gpu_))
          ? copy_.get()
          : nullptr;
  arguments_.loaded = stay ? loaded_.get() : nullptr;
  arguments_.doorbell = stay ? doorbell_on_device_ : nullptr;
  launch();
}

bool GpuShare::has_result(std::size_t bead) const {
  const Parcel& parcel = results_.get()[bead - first_];
  const auto sequence = static_cast<unsigned>(order_);
  if (angles_ && arrived(angles_.get()[bead - first_].sequence) != sequence) return false;
  return (((arrived(parcel.status) ^ sequence) | (arrived(parcel.misfit) ^ sequence)) & kStampMask) == 0;
}

// Spins on the result itself, which arrives microseconds before the stream would say so.
void GpuShare::wait_for(std::size_t bead) {
  std::chrono::steady_clock::time_point give_up;
  for (std::uint32_t spins = 1; !has_result(bead); ++spins) {
    cpu_relax();
    const Order farewell = arrived(doorbell_->farewell);
    const bool missed_the_order = (farewell & kStop) != 0 && static_cast<unsigned>(order_ - farewell) == 1;
    if (missed_the_order && arguments_.first_order != order_) launch();
    if (spins % 0x10000 != 0) continue;
    const cudaError_t state = cudaStreamQuery(stream_.get());
    if (state != cudaErrorNotReady) check(state, "tracking");
    const auto now = std::chrono::steady_clock::now();
    if (spins == 0x10000) give_up = now + patience_;
    if (now > give_up) throw std::runtime_error("the GPU has stopped answering");
  }
}

std::size_t GpuShare::take(std::size_t next, std::size_t least, std::span<Finding> findings) {
  for (; next < end_; ++next) {
    if (!has_result(next)) {
      if (next >= least) break;
      wait_for(next);
    }
    findings[next] = unpacked(results_.get()[next - first_]);
    if (!angles_) continue;
    findings[next].result.angle = angles_.get()[next - first_].angle;
    findings[next].result.sigma_angle = angles_.get()[next - first_].sigma_angle;
  }
  return next;
}

void GpuShare::read_states(std::span<BeadState> all) {
  copy(&all[first_], states_.get(), (end_ - first_) * sizeof(BeadState));
}

void GpuShare::reset() {
  copy(states_.get(), &tables_->first_states[first_], (end_ - first_) * sizeof(BeadState));
}

}  // namespace beadloop::kernels
