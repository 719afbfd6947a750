// One object has one number, whatever the stage does.
#include <algorithm>
#include <cmath>

#include "core/setup.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

// A bead that can be seen is back under its number within so many frames.
constexpr int kRecoveryFrames = 5;

class Numbers : public OnEachPlatform {
 protected:
  /// Shows the same places for a while. Nothing may be wrong, and at the end all that are there must be
  /// valid.
  void expect_found(Backend& backend, const std::vector<sim::Place>& truth, std::size_t listed = kBeads) {
    std::vector<Position> positions(listed);
    for (int frame = 0; frame <= kRecoveryFrames; ++frame) {
      copy_pixels(rig.render(truth).view(), pool[0]);
      backend.track(pool[0], positions);
      for (std::size_t i = 0; i < listed; ++i) {
        const Position& p = positions[i];
        const bool right = p.valid() && std::hypot(p.x_px - truth[i].x_px, p.y_px - truth[i].y_px) < 0.3;
        ASSERT_TRUE(right || (!p.valid() && (frame < kRecoveryFrames || !truth[i].present())))
            << frame << " " << i;
      }
    }
  }

  [[nodiscard]] std::vector<sim::Place> moved(double dx_px, double dy_px, double z_um = 5) const {
    std::vector<sim::Place> beads;
    beads.reserve(anchors.size());
    for (const Point& at : anchors) beads.push_back({at.x_px + dx_px, at.y_px + dy_px, z_um});
    return beads;
  }

  /// For the fit, for qi, and for x and y alone.
  std::vector<RunSetup> setups() {
    const RunSetup fit = RunSetup::of(
        rig.calibrated_on([&](double z_um) { return moved(0, 0, z_um); }, anchors), rig.scene.format(), 1);
    RunSetup qi = fit;
    qi.method = {MethodKind::qi};
    return {fit, qi, RunSetup::of({64, anchors}, rig.scene.format(), 1)};
  }

  static constexpr std::size_t kBeads = 6;
  const std::vector<Point> anchors{{70, 120}, {142, 125}, {245, 110}, {95, 215}, {190, 250}, {110, 310}};
  Rig rig{quick(16)};
  FramePool pool{rig.scene.format(), 1};
};
ON_EACH_PLATFORM(Numbers);

TEST_P(Numbers, SurviveAKnockOfTheStageAndAStartAfterDrift) {
  for (const RunSetup& setup : setups()) {
    const std::unique_ptr<Backend> backend = make_tracker(setup, pool, options());
    for (const Point& shift : {Point{0, 0}, {0, -30}, {70, -30}})
      expect_found(*backend, moved(shift.x_px, shift.y_px));
    backend->reset();
    expect_found(*backend, moved(60, 0));
  }
}

// Labels: slow
TEST_P(Numbers, AreNotSharedWhenABeadBreaksOffAfterDriftOrTheRunChanges) {
  for (RunSetup& setup : setups()) {
    const std::unique_ptr<Backend> backend = make_tracker(setup, pool, options());
    for (int step = 0; step <= 4; ++step) expect_found(*backend, moved(12 * step, 0));
    std::vector<sim::Place> truth = moved(48, 0);
    truth[1] = sim::Place::absent();
    expect_found(*backend, truth);
    setup.beads.pop_back();
    const std::unique_ptr<Backend> changed = make_tracker(setup, pool, options());
    changed->continue_from(*backend);
    for (int round = 0; round < 4; ++round) expect_found(*changed, truth, kBeads - 1);
    expect_found(*changed, moved(48, 0), kBeads - 1);
  }
}

// Labels: slow
TEST_P(Numbers, AreNotGivenToWarmPixelsInTheDark) {
  for (const RunSetup& setup : setups()) {
    const std::unique_ptr<Backend> backend = make_tracker(setup, pool, options());
    expect_found(*backend, moved(0, 0));
    std::vector<Position> positions(kBeads);
    for (int frame = 0; frame < 30; ++frame) {
      rig.scene.render_blank(false, frame, pool[0]);
      for (const Point& at : anchors)
        pool[0].row<std::uint8_t>(static_cast<int>(at.y_px) + 5)[static_cast<int>(at.x_px) - 7] = 30;
      backend->track(pool[0], positions);
      ASSERT_TRUE(std::ranges::none_of(positions, &Position::valid)) << frame;
    }
    expect_found(*backend, moved(0, 0));
  }
}

}  // namespace
}  // namespace beadloop::test
