// A change of the list of beads touches only those that it names.
#include "sim/motion.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

class Newcomers : public OnEachPlatform {};
ON_EACH_PLATFORM(Newcomers);

// Labels: slow
TEST_P(Newcomers, AndLeaversLeaveTheOthersBitIdentical) {
  sim::Settings settings = quick(9);
  // The fit then learns the sensor, which a bead that was set up again would have forgotten.
  settings.gain_noise = 0.005;
  Rig rig(settings);
  FramePool pool(rig.scene.format(), 1);
  RunSetup setup = RunSetup::of(rig.calibration, rig.scene.format(), 1);
  setup.beads.resize(7);
  const std::unique_ptr<Backend> undisturbed = make_tracker(setup, pool, options());
  std::unique_ptr<Backend> backend = make_tracker(setup, pool, options());
  const PoolFn not_needed = [&]() -> const FramePool& {
    return ADD_FAILURE() << "the back ends were tried again", pool;
  };
  const auto other = std::make_shared<const Calibration>(rig.calibration);
  sim::Motion motion(rig.scene);
  std::vector<Position> expected(7);
  for (int frame = 0; frame < 40; ++frame) {
    const std::vector<sim::Place> truth = motion.next();
    const auto add = [&](std::uint32_t id) {
      setup.beads.push_back({id, rig.scene.anchors()[id], rig.scene.anchors()[id]});
    };
    if (frame == 5) setup.beads.erase(setup.beads.begin() + 2);
    if (frame == 10) add(7);
    if (frame == 15) add(8);
    if (frame == 20) setup.beads[0].calibration = other;
    if (frame == 25) setup.beads.erase(setup.beads.end() - 2);
    if (frame % 5 == 0) {
      std::unique_ptr<Backend> next = make_next_tracker(*backend, setup, not_needed, options());
      next->continue_from(*backend);
      next->attach(pool);
      backend = std::move(next);
    }
    copy_pixels(rig.render(truth).view(), pool[0]);
    std::vector<Position> positions(setup.beads.size());
    undisturbed->track(pool[0], expected);
    backend->track(pool[0], positions);
    for (std::size_t i = 0; i < positions.size(); ++i) {
      const TrackedBead& bead = setup.beads[i];
      const Position& p = positions[i];
      ASSERT_TRUE(p.valid()) << frame << " " << bead.id;
      ASSERT_NEAR(p.x_px, truth[bead.id].x_px, 0.1);
      if (bead.calibration != setup.calibration) continue;
      const Position& q = expected[bead.id];
      ASSERT_EQ(std::tie(p.x_px, p.y_px, p.z_um, p.misfit), std::tie(q.x_px, q.y_px, q.z_um, q.misfit))
          << frame << " " << bead.id;
    }
  }
}

}  // namespace
}  // namespace beadloop::test
