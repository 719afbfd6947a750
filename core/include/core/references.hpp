#pragma once

#include <span>
#include <vector>

#include "core/physical.hpp"

namespace beadloop {

/// Averages the reference beads, so that one can be lost, found, added or removed without a step, and leaves
/// out one that moves against the others. docs/control.md has the rules. Only the constructor allocates.
class DriftFollower {
 public:
  /// What has been learnt of one reference.
  struct Origin {
    std::uint32_t id = 0;
    /// Where it would be without drift: lately, and when it had first been learnt.
    Triple base_um{};
    Triple origin_um{};
    /// The drift at that time.
    Triple origin_drift_um{};
    /// The mean square of its distance from where the drift puts it.
    Triple scatter_um2{};
    /// For how many frames its base has been learnt, and for how many it has been seen in all. Each count
    /// stops when it is large enough.
    int learnt = 0;
    int seen = 0;
    Standing standing = Standing::sound;
  };

  /// All that a later run needs to count the drift from the same place.
  struct Memory {
    Triple drift_um{};
    Triple creep_um{};
    std::vector<Origin> origins;
  };

  /// The set-up must outlive it.
  explicit DriftFollower(const RunSetup& setup);

  /// How many of the first positions update() reads.
  [[nodiscard]] std::size_t needs() const { return references_.empty() ? 0 : references_.back().index + 1; }

  const Drift& update(std::span<const Position> positions);
  [[nodiscard]] const Drift& drift() const { return drift_; }
  /// Sets each reference's standing, as of the last update.
  void mark(std::span<Position> positions) const;

  /// Takes over the drift, unless every bead has another calibration, and what an earlier one has learnt of
  /// each reference whose model is the same.
  void continue_from(const DriftFollower& earlier);

  /// It must have an origin for each reference.
  void write_to(Memory& memory) const;
  void continue_from(const Memory& memory);

 private:
  struct Reference : Origin {
    std::size_t index = 0;
    /// For how many frames it has now been missing.
    int missed = 0;

    /// In this frame: where it is, and whether the drift is taken from it.
    Physical at;
    bool counts = false;
  };

  /// Null if that bead is no reference.
  Reference* find(std::uint32_t id);
  void choose();
  void leave_out_jumpers(int axis);
  /// Returns whether those that remain agree well enough to be used.
  bool leave_out_creepers(int axis);
  void average();
  void learn(Reference& r);
  [[nodiscard]] double tolerance_um(const Reference& r, int axis) const;
  /// Of some value of each reference that counts.
  double median_of(const auto& value);
  [[nodiscard]] int counting() const;

  const RunSetup* setup_;
  std::vector<Reference> references_;
  Drift drift_;
  /// What references that crept away have added to the drift, and is still to be taken out.
  Triple creep_um_{};
  std::vector<double> values_;
};

}  // namespace beadloop
