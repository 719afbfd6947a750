#pragma once

#include <functional>

#include "algorithm/types.h"
#include "field/shift_search.hpp"

namespace beadloop::kernels {

/// Says whether what a bead's region has found is that bead, and tells missing beads where to look. Beads
/// keep their places among each other, so it takes the shift of the whole field from all of them.
/// docs/trust.md has the rules. Only the constructor allocates. Not thread-safe.
class Field {
 public:
  struct Member {
    std::uint32_t id = 0;
    /// Of the kernels' coordinates for this bead, in the image.
    Offset origin;
    /// From that origin.
    Offset start;
    /// As far as is known without the other members.
    float reach_px = 0;
    bool usable = true;
    /// Whether the kernels follow it already, for the field that this one will continue from.
    bool inherited = false;
  };
  using LeadFn = std::function<void(std::size_t bead, const Lead& lead)>;

  /// The members' ids must rise. It gives its first lead to each that is not inherited.
  Field(std::vector<Member> members, const Job& job, LeadFn lead);

  /// Forgets all frames.
  void reset();
  /// For the beads with the same ids. Those that are inherited notice nothing.
  void continue_from(const Field& earlier);

  // In each frame the shift is read, each bead is vetted in turn, and the frame is ended.

  /// How many of the first findings are usually enough for the shift.
  [[nodiscard]] std::size_t witnesses() const;
  /// False if these first findings do not settle it. It must then be given all.
  bool read_shift(std::span<const Finding> findings);
  /// False if the finding looks like the bead, but cannot be shown to be it.
  bool vet(std::size_t bead, const Finding& finding);
  void end_frame(std::span<const Finding> findings);

  /// Where a bead is or would be, in the image.
  [[nodiscard]] Offset expected_place(std::size_t bead) const { return sites_[bead].last + shift_; }
  [[nodiscard]] const Offset& shift() const { return shift_; }

  /// Where a search started and ended, in the image.
  struct Path {
    Offset from;
    Offset to;
  };
  /// In the last frame.
  [[nodiscard]] Path path_of(std::size_t bead) const { return regions_[bead].path; }
  [[nodiscard]] std::span<const Path> probe_paths() const { return probe_paths_; }

 private:
  /// What is known of the kernel's side of a bead.
  struct Region {
    Path path;
    /// Where it will start in the next frame.
    Offset next;
    /// As in the last frame in which the bead was vouched for.
    Traits traits{};
    Lead lead{};
  };

  /// How the beads that were followed, and any others that have come back, stand to a move of the field.
  struct Poll {
    int voters = 0;
    int missing = 0;
    int agreeing = 0;
    /// Those of the agreeing for which the move is no longer than their own steps.
    int unmoved = 0;

    [[nodiscard]] int dissenting() const { return voters - missing - agreeing; }
  };

  /// In the sites' coordinates.
  [[nodiscard]] Offset place_of(std::size_t bead, const Finding& finding) const;
  [[nodiscard]] Offset step_of(std::size_t bead, const Finding& finding) const;
  Offset median_step(std::span<const Finding> findings);
  [[nodiscard]] Poll poll(std::span<const Finding> findings, const Offset& move) const;
  std::optional<Offset> searched_move(std::span<const Finding> findings, const Offset& median);
  const PlaceIndex& index();
  ShiftSearch::Layout layout();
  void lay_out();
  void bound_reaches();
  bool is_taken(std::size_t bead, const Offset& place);
  /// Has the bead start its next frame from this place in the image.
  void restart(std::size_t bead, const Offset& start);
  void plan_probes(std::span<const Finding> findings);

  std::vector<Member> members_;
  float roi_px_;
  /// Where in the image a bead can be seen.
  Eigen::AlignedBox2f view_;
  LeadFn lead_;
  std::vector<Site> sites_;
  std::vector<Region> regions_;
  Offset shift_ = Offset::Zero();
  /// Whether the shift is known in this frame.
  bool known_ = true;
  /// Whether the search has changed it, so that all beads must be led again.
  bool sent_ = false;
  /// The sum of the offsets from home of the beads that are there in this frame, and their number.
  Offset slip_ = Offset::Zero();
  int at_home_ = 0;
  PlaceIndex index_;
  bool indexed_ = false;
  ShiftSearch search_;
  std::vector<std::size_t> probers_;
  std::vector<Path> probe_paths_;
  std::vector<Offset> steps_;
};

}  // namespace beadloop::kernels
