#pragma once

#include <memory>

#include "backends/cpu/cpu_team.hpp"
#include "backends/follower.hpp"
#include "kernels/backends.hpp"
#include "kernels/filterer.hpp"

namespace beadloop::kernels {

/// What the CPU keeps of some beads from frame to frame. It outlasts the followers that it is lent to.
struct CpuBeads {
  explicit CpuBeads(std::shared_ptr<const Tables> own)
      : tables(std::move(own)),
        states(tables->first_states),
        leads(tables->first_leads),
        memory(tables->memory_floats()) {}

  std::shared_ptr<const Tables> tables;
  std::vector<BeadState> states;
  std::vector<Lead> leads;
  std::vector<float, HugePages<float>> memory;
};

/// Follows one group of beads after another, as if they were one.
class CpuFollower final : public Follower {
 public:
  /// The groups' tables must share their filters' plan. It takes over the threads of an earlier follower if
  /// they suit, and the two may then not run at once.
  CpuFollower(std::vector<std::shared_ptr<CpuBeads>> groups, const BackendOptions& options,
              const CpuFollower* earlier = nullptr);

  [[nodiscard]] std::string description() const override;
  void lead(std::size_t bead, const Lead& lead) override;
  void start(const ImageView& frame, std::span<Finding> findings) override;
  std::size_t finish(std::size_t /*least*/) override { return firsts_.back(); }
  [[nodiscard]] std::vector<float> parameters() override;
  void reset() override;

 private:
  struct Crew;

  [[nodiscard]] std::size_t group_of(std::size_t bead) const;

  std::vector<std::shared_ptr<CpuBeads>> groups_;
  /// Each group's first bead, and then the number of all.
  std::vector<std::size_t> firsts_{0};
  CpuKernels kernels_ = best_cpu_kernels();
  int batches_ = 1;
  std::shared_ptr<Crew> crew_;
  std::vector<Workspace> workspaces_;
};

std::unique_ptr<Filterer> make_cpu_filterer(FilterPlan plan, const BackendOptions& options);
Device cpu_device();

}  // namespace beadloop::kernels
