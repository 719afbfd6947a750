#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "core/position.hpp"
#include "sim/scene.hpp"

namespace beadloop {

/// Sums up how far positions are from the simulator's truth.
class Scorecard {
 public:
  /// The scene must outlive it. Footage that is played again and again has only `distinct_frames` of noise.
  explicit Scorecard(const sim::Scene& scene, int distinct_frames = std::numeric_limits<int>::max())
      : scene_(&scene), distinct_frames_(distinct_frames) {}

  void add(std::span<const Position> positions, std::span<const sim::Place> truth);
  /// `bead` is its number in the scene.
  void add(std::size_t bead, const Position& position, const sim::Place& truth);

  /// Among the beads that were present; 0 if none was.
  [[nodiscard]] double valid_share() const;
  /// How often a bead that was absent was called valid. Even once makes every error below infinite.
  [[nodiscard]] std::uint64_t false_valid() const { return false_valid_; }

  // Root mean squares over the valid positions. No offset is taken out.
  [[nodiscard]] sim::Place error() const { return root_mean(error2_); }
  [[nodiscard]] sim::Place error_over_bound() const { return root_mean(over_bound2_); }
  [[nodiscard]] sim::Place error_over_sigma() const { return root_mean(over_sigma2_); }

  // The same, less a smooth curve against z in x and y for each bead, since a bead that is not round has no
  // one centre. These need a bead that was valid twice.
  [[nodiscard]] sim::Place scatter() const { return centred(error(), &Bead::plain); }
  [[nodiscard]] sim::Place scatter_over_bound() const {
    return centred(error_over_bound(), &Bead::over_bound);
  }

 private:
  /// The curve is a cubic at most.
  static constexpr int kMaxTerms = 4;

  /// Weighted sums of one bead's errors along one axis, against the powers of its height.
  struct Moments {
    std::array<double, 2 * kMaxTerms - 1> weights{};
    std::array<double, kMaxTerms> errors{};
    double squares = 0;

    void add(double error, double scale, double height_um);
    [[nodiscard]] double squares_about_curve(int terms) const;
  };
  struct Axes {
    Moments x, y;
  };
  struct Bead {
    double valid = 0;
    double first_z_um = 0;
    Axes plain, over_bound;
  };

  [[nodiscard]] sim::Place root_mean(const sim::Place& squares) const;
  [[nodiscard]] sim::Place centred(const sim::Place& uncentred, Axes Bead::* axes) const;

  const sim::Scene* scene_;
  double distinct_frames_;
  double present_ = 0;
  double valid_ = 0;
  std::uint64_t false_valid_ = 0;
  sim::Place error2_, over_bound2_, over_sigma2_;
  std::vector<Bead> beads_;
};

}  // namespace beadloop
