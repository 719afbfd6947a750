#include "cpu/cpu_backend.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/parallel.hpp"
#include "cpu/cpu_team.hpp"
#include "cpu/worker_pool.hpp"

namespace beadloop::kernels {
namespace {

/// Handing work to another core costs about as much as a small region does.
int useful_threads(const Tables& tables, int allowed) {
  constexpr std::int64_t kPixelsPerThread = 8192;
  const std::int64_t beads = std::ssize(tables.beads);
  const std::int64_t worthwhile =
      std::clamp<std::int64_t>(beads * tables.job.roi * tables.job.roi / kPixelsPerThread, 1, beads);
  const std::int64_t cores = std::ssize(allowed_cpus());
  return static_cast<int>(std::min({worthwhile, cores, allowed > 0 ? allowed : cores}));
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::shared_ptr<const Tables> tables, const BackendOptions& options)
      : tables_(std::move(tables)),
        threads_(useful_threads(*tables_, options.threads)),
        // Short batches let the threads finish together.
        batches_(threads_ == 1 ? 1 : std::min(static_cast<int>(tables_->beads.size()), 32 * threads_)),
        states_(tables_->first_states),
        pool_(threads_, [this](int batch, int thread) { follow(batch, thread); }, options.on_worker_start) {
    for (int i = 0; i < threads_; ++i) workspaces_.emplace_back(*tables_);
  }

  [[nodiscard]] std::string description() const override {
    return fmt::format("cpu ({}, {} thread{})", kernels_.instruction_set, threads_, threads_ == 1 ? "" : "s");
  }

  void start(const ImageView& frame, std::span<Position> positions) override {
    frame_ = frame;
    positions_ = positions.data();
    if (threads_ == 1) {
      follow(0, 0);
    } else {
      pool_.run(batches_);
    }
  }

  std::size_t finish(std::size_t /*least*/) override { return states_.size(); }

  [[nodiscard]] std::vector<float> parameters() override { return tables_->parameters_of(states_); }

  void reset() override { states_ = tables_->first_states; }

 private:
  void follow(int batch, int thread) {
    const std::size_t beads = states_.size();
    kernels_.follow({tables_.get(), frame_, beads * batch / batches_, beads * (batch + 1) / batches_,
                     states_.data(), positions_},
                    workspaces_[thread]);
  }

  std::shared_ptr<const Tables> tables_;
  CpuKernels kernels_ = best_cpu_kernels();
  int threads_;
  int batches_;
  std::vector<BeadState> states_;
  std::vector<Workspace> workspaces_;
  ImageView frame_;
  Position* positions_ = nullptr;
  WorkerPool pool_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(std::shared_ptr<const Tables> tables,
                                          const BackendOptions& options) {
  return std::make_unique<CpuBackend>(std::move(tables), options);
}

Device cpu_device() {
  return {"cpu", true,
          fmt::format("{} cores, {}", allowed_cpus().size(), best_cpu_kernels().instruction_set)};
}

}  // namespace beadloop::kernels
