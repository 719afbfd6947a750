#include "backends/cpu/cpu_backend.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backends/cpu/frame_filters.hpp"
#include "core/parallel.hpp"

namespace beadloop::kernels {
namespace {

/// Handing work to another core costs about as much as a small region does.
int useful_threads(std::int64_t pixels, std::int64_t items, const BackendOptions& options) {
  constexpr std::int64_t kPixelsPerThread = 8192;
  const std::int64_t cores =
      options.on_worker_start && options.threads > 0 ? options.threads : std::ssize(allowed_cpus());
  return static_cast<int>(std::clamp<std::int64_t>(std::min({pixels / kPixelsPerThread, items, cores}), 1,
                                                   options.threads > 0 ? options.threads : cores));
}

int useful_threads(const ImageFormat& frames, const BackendOptions& options) {
  return useful_threads(std::int64_t{frames.width} * frames.height, frames.height / kBundleLines, options);
}

int useful_threads(const Tables& tables, std::int64_t beads, const BackendOptions& options) {
  if (tables.filters_whole_frames()) return useful_threads(tables.format, options);
  return useful_threads(beads * tables.job.roi * tables.job.roi, beads, options);
}

std::string described(const char* instruction_set, int threads) {
  return fmt::format("cpu ({}, {} thread{})", instruction_set, threads, threads == 1 ? "" : "s");
}

class CpuFilterer final : public Filterer {
 public:
  CpuFilterer(FilterPlan plan, const BackendOptions& options)
      : plan_(std::move(plan)),
        pool_(useful_threads(plan_.largest_image(), options), {}),
        filters_(plan_, pool_) {}

  [[nodiscard]] std::string description() const override {
    return described(filters_.instruction_set(), pool_.threads());
  }
  [[nodiscard]] ImageFormat format() const override { return plan_.filtered; }
  void load(const ImageView& frame) override { frame_ = frame; }
  void run(int times) override {
    for (int i = 0; i < times; ++i) result_ = filters_.run(frame_);
  }
  void fetch(const MutableImageView& into) override { copy_pixels(result_, into); }

 private:
  FilterPlan plan_;
  WorkerPool pool_;
  CpuFrameFilters filters_;
  ImageView frame_;
  ImageView result_;
};

}  // namespace

/// What takes long to set up, and can serve one follower after another.
struct CpuFollower::Crew {
  Crew(const Tables& tables, int threads, const BackendOptions& options)
      : plan(tables.filters), pool(threads, options.on_worker_start, options.worker_priority) {
    if (tables.filters_whole_frames()) frame_filters.emplace(*plan, pool);
  }

  std::shared_ptr<const FilterPlan> plan;
  WorkerPool pool;
  std::optional<CpuFrameFilters> frame_filters;
};

CpuFollower::CpuFollower(std::vector<std::shared_ptr<CpuBeads>> groups, const BackendOptions& options,
                         const CpuFollower* earlier)
    : groups_(std::move(groups)) {
  for (const auto& group : groups_) firsts_.push_back(firsts_.back() + group->states.size());
  const auto beads = static_cast<int>(firsts_.back());
  const Tables& widest = *(*std::ranges::max_element(groups_, {}, [](const auto& group) {
                            return group->tables->scratch_floats;
                          }))->tables;
  const int threads = useful_threads(widest, beads, options);
  // Short batches let the threads finish together.
  batches_ = threads == 1 ? 1 : std::min(beads, 32 * threads);
  const bool suits = earlier != nullptr && earlier->crew_->pool.threads() == threads &&
                     earlier->crew_->plan == widest.filters;
  crew_ = suits ? earlier->crew_ : std::make_shared<Crew>(widest, threads, options);
  const bool with_angles =
      std::ranges::any_of(groups_, [](const auto& group) { return group->tables->job.fit.has_angles != 0; });
  for (int i = 0; i < threads; ++i) workspaces_.emplace_back(widest, with_angles);
}

std::string CpuFollower::description() const {
  return described(kernels_.instruction_set, crew_->pool.threads());
}

std::size_t CpuFollower::group_of(std::size_t bead) const {
  return std::ranges::upper_bound(firsts_, bead) - firsts_.begin() - 1;
}

void CpuFollower::lead(std::size_t bead, const Lead& lead) {
  const std::size_t group = group_of(bead);
  groups_[group]->leads[bead - firsts_[group]] = lead;
}

void CpuFollower::start(const ImageView& frame, std::span<Finding> findings) {
  const ImageView source = crew_->frame_filters ? crew_->frame_filters->run(frame) : frame;
  crew_->pool.run(batches_, [&](int batch, int thread) {
    const std::size_t first = findings.size() * batch / batches_;
    const std::size_t end = findings.size() * (batch + 1) / batches_;
    for (std::size_t i = group_of(first); firsts_[i] < end; ++i) {
      CpuBeads& group = *groups_[i];
      kernels_.follow({group.tables.get(), frame, source, std::max(first, firsts_[i]) - firsts_[i],
                       std::min(end, firsts_[i + 1]) - firsts_[i], group.leads.data(), group.states.data(),
                       group.memory.data(), &findings[firsts_[i]]},
                      workspaces_[thread]);
    }
  });
}

std::vector<float> CpuFollower::parameters() {
  std::vector<float> all;
  for (const auto& group : groups_)
    std::ranges::copy(group->tables->parameters_of(group->states), std::back_inserter(all));
  return all;
}

void CpuFollower::reset() {
  for (const auto& group : groups_) group->states = group->tables->first_states;
}

std::unique_ptr<Filterer> make_cpu_filterer(FilterPlan plan, const BackendOptions& options) {
  return std::make_unique<CpuFilterer>(std::move(plan), options);
}

Device cpu_device() {
  return {"cpu", true,
          fmt::format("{} cores, {}", allowed_cpus().size(), best_cpu_kernels().instruction_set)};
}

}  // namespace beadloop::kernels
