#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "roster.hpp"

namespace beadloop::kernels {

/// The followers of some seats, and which of their findings is whose.
class Followers {
 public:
  Followers(std::span<const Seat> seats, const BackendOptions& options, const Followers* earlier) {
    std::vector<std::shared_ptr<CpuBeads>> on_cpu;
    for (const Seat& seat : seats) {
      const Group& group = *seat.group;
      if (!group.on_device || !firsts_.try_emplace(&group, Slot{parts_.size(), 0}).second) continue;
      parts_.push_back({group.on_device, std::vector<Finding>(group.tables->beads.size()), seat.inherited});
    }
    // The CPU comes last, so that it works while the others do.
    std::size_t cpu_beads = 0;
    for (const Seat& seat : seats) {
      if (!firsts_.try_emplace(seat.group.get(), Slot{parts_.size(), cpu_beads}).second) continue;
      cpu_beads += on_cpu.emplace_back(seat.group->on_cpu)->states.size();
    }
    if (!on_cpu.empty()) {
      cpu_ = std::make_shared<CpuFollower>(std::move(on_cpu), options,
                                           earlier == nullptr ? nullptr : earlier->cpu_.get());
      parts_.push_back({cpu_, std::vector<Finding>(cpu_beads)});
    }
    for (const Seat& seat : seats) {
      const Slot& first = firsts_.at(seat.group.get());
      slots_.push_back({first.part, first.index + seat.index});
    }
    in_order_ = parts_.size() == 1 && parts_[0].findings.size() == slots_.size() &&
                std::ranges::is_sorted(slots_, {}, &Slot::index);
  }

  [[nodiscard]] std::string description() const {
    std::string text;
    for (const Part& part : parts_) {
      const std::string own = part.follower->description();
      if (text.find(own) == std::string::npos) text += (text.empty() ? "" : " and ") + own;
    }
    return text.empty() ? "nothing yet" : text;
  }

  /// One that was inherited is attached to the run's pool already.
  void attach(const FramePool& pool, const FramePool* inherited) {
    for (Part& part : parts_) {
      if (!std::exchange(part.inherited, false) || &pool != inherited) part.follower->attach(pool);
    }
  }

  void lead(std::size_t bead, const Lead& lead) {
    parts_[slots_[bead].part].follower->lead(slots_[bead].index, lead);
  }

  /// Spares the work for a bead that has gone, if its group is still here.
  void retire(const Seat& seat) {
    const auto first = firsts_.find(seat.group.get());
    if (first != firsts_.end())
      parts_[first->second.part].follower->lead(first->second.index + seat.index, {.retired = 1});
  }

  void start(const ImageView& frame, std::span<Finding> findings) {
    findings_ = findings;
    arrived_ = 0;
    for (Part& part : parts_) {
      part.arrived = 0;
      part.follower->start(frame, in_order_ ? findings : part.findings);
    }
  }

  /// Returns how many of the first findings have come.
  std::size_t await(std::size_t least) {
    if (in_order_) return parts_[0].follower->finish(least);
    for (; arrived_ < slots_.size(); ++arrived_) {
      const Slot& slot = slots_[arrived_];
      Part& part = parts_[slot.part];
      if (slot.index >= part.arrived) {
        if (arrived_ >= least) return arrived_;
        part.arrived = part.follower->finish(slot.index + 1);
      }
      findings_[arrived_] = part.findings[slot.index];
    }
    for (const Part& part : parts_) part.follower->finish(part.findings.size());
    return arrived_;
  }

  [[nodiscard]] std::vector<float> parameters() const {
    std::vector<std::vector<float>> of_parts;
    of_parts.reserve(parts_.size());
    for (const Part& part : parts_) of_parts.push_back(part.follower->parameters());
    std::vector<float> all;
    for (const auto& [part, index] : slots_) {
      const std::size_t each = of_parts[part].size() / parts_[part].findings.size();
      std::ranges::copy(std::span(of_parts[part]).subspan(index * each, each), std::back_inserter(all));
    }
    return all;
  }

  void reset() {
    for (const Part& part : parts_) part.follower->reset();
  }

 private:
  struct Part {
    std::shared_ptr<Follower> follower;
    std::vector<Finding> findings;
    bool inherited = false;
    std::size_t arrived = 0;
  };
  struct Slot {
    std::size_t part;
    std::size_t index;
  };

  std::vector<Part> parts_;
  std::shared_ptr<CpuFollower> cpu_;
  std::map<const Group*, Slot> firsts_;
  std::vector<Slot> slots_;
  /// Whether one follower has just these beads in their order, so that no finding need be copied.
  bool in_order_ = false;
  std::span<Finding> findings_;
  std::size_t arrived_ = 0;
};

}  // namespace beadloop::kernels
