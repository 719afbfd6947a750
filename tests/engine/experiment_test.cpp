// Labels of all: threads
#include <cmath>

#include "engine/exporting.hpp"
#include "engine/tracking.hpp"
#include "support/live.hpp"

namespace beadloop::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Changes : public Live {};

TEST_F(Changes, CalibratingChosenBeadsLeavesTheRestAndIsTrackedAgainExactly) {
  start();
  experiment->find_beads();
  take_stack(-4, 4);
  const Path recording = experiment->start_recording({"both", true})->path();
  experiment->calibrate({});
  experiment->set_references({0, 1});
  EXPECT_THAT(experiment->zero({.frames = 20, .z_um = 1.5}), ElementsAre(2, 3));
  EXPECT_NEAR(seen(2).physical.um[2], 1.5, 0.05) << "the answer must have the new zero already";
  const RunSetup before = setup();

  take_stack(-2, 8);
  EXPECT_THAT(experiment->calibrate({.beads = Ids{1, 3}}).ids, ElementsAre(1, 3));
  EXPECT_TRUE(setup().beads[2].has_model_of(before.beads[2]));
  EXPECT_EQ(std::pair(setup().beads[2].zero_um, setup().beads[3].zero_um),
            std::pair(before.beads[2].zero_um, 0.0));
  EXPECT_NEAR(next_valid(2).um[2], 1.5, 0.05);
  // Only the second stack reaches so high, and bead 1 is still a reference.
  experiment->turn("piezo_um", 0.65);
  EXPECT_NEAR(next_valid(3).um[2], 0, 0.05);
  EXPECT_FALSE(seen(2).raw.valid());
  experiment->stop_recording();

  export_trace({{recording}, "", at("live.csv")}, user);
  track_file({.movie = {recording}, .backend = {"cpu"}, .out = at("again.csv")}, user);
  Table live = parse_table(read("live.csv"));
  Table again = parse_table(read("again.csv"));
  for (const char* column : {"frame", "bead", "status", "x_px", "z_um"})
    ASSERT_THAT(again[column], testing::Pointwise(testing::NanSensitiveDoubleNear(0), live[column]))
        << column;
}

TEST_F(Changes, ALoadedCalibrationFindsItsBeadsAfterTheSampleHasMoved) {
  start();
  experiment->find_beads();
  take_stack(-4, 4);
  const std::string file = experiment->calibrate({}).file.filename();
  EXPECT_THAT(experiment->calibration_files(), ElementsAre(file));

  settings.instrument.physics.shift_x_um = 3;
  settings.instrument.physics.shift_z_um = 0.2;
  settings.source.roi_px = 36;
  start();
  experiment->add_beads({{120, 108}, {48, 36}, {48, 108}});
  EXPECT_THAT(experiment->load_calibration(file), ElementsAre(1, 3, 2, 0));
  EXPECT_EQ(setup().calibration->roi_px, 32);
  for (const std::uint32_t id : {1, 3}) EXPECT_NEAR(next_valid(id).um[2], 0.2, 0.03);
  EXPECT_THAT(refusal([&] { experiment->load_calibration("../data/" + file); }), HasSubstr("no slash"));

  experiment->set_roi(40);
  EXPECT_THAT(numbers(), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(next_valid(3).status, status::kValid | status::kNoZ);
  EXPECT_THAT(refusal([&] { experiment->set_roi(200); }), HasSubstr("does not fit"));
}

TEST_F(Changes, WhatWasRemovedStaysSoThroughDriftUntilANewField) {
  settings.instrument.physics.drift_x_um_per_s = 1.5;
  settings.instrument.physics.shift_x_um = -3;
  start();
  experiment->find_beads();
  experiment->remove_beads({0});
  const double x_px = next_valid(1).um[0] / 0.25;
  // Further than a bead is taken for the same one.
  ASSERT_TRUE(eventually([&] { return seen(1).raw.x_px > x_px + 10; }));
  const Experiment::Found found = experiment->find_beads();
  EXPECT_THAT(found.added, IsEmpty());
  EXPECT_EQ(found.removed, 1);

  settings.instrument.physics = {.stuck = 4};
  start();
  experiment->find_beads();
  EXPECT_THAT(experiment->remove_all_beads(), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(experiment->add_beads({{36, 36}}), ElementsAre(4));
  EXPECT_EQ(experiment->find_beads().removed, 3);
  experiment->add_plane({0, 1});
  experiment->start_new_field();
  EXPECT_EQ(experiment->stack_frames(), 0);
  EXPECT_THAT(experiment->find_beads().added, ElementsAre(5, 6, 7, 8));
}

TEST_F(Changes, OnlyBeadsThatStayLostAreRemovedAsLost) {
  settings.simulator.roi = 96;
  start();
  experiment->add_beads({{144, 144}, {144, 20}});
  ASSERT_TRUE(eventually([&] { return seen(1).lost_ns > kNsPerSecond; }));
  EXPECT_THAT(refusal([&] { experiment->remove_lost_beads(); }), HasSubstr("every bead is lost"));
  experiment->find_beads();
  EXPECT_THAT(experiment->remove_lost_beads(), ElementsAre(0, 1));
  EXPECT_THAT(numbers(), ElementsAre(2, 3, 4, 5));
}

TEST_F(Changes, AFailedRequestLeavesNothingBehind) {
  start();
  experiment->find_beads();
  take_stack(-4, 4);
  EXPECT_THAT(refusal([&] { experiment->calibrate({.beads = Ids{1, 9}}); }), HasSubstr("no bead 9"));
  EXPECT_EQ(experiment->stack_frames(), 36);
  // A recording's file is made before the loop turns out to be gone.
  end_the_loop();
  EXPECT_THROW(experiment->start_recording({}), std::runtime_error);
  EXPECT_THROW(experiment->calibrate({}), std::runtime_error);
  EXPECT_THROW(experiment->add_plane({1, 5}), std::runtime_error);
  EXPECT_EQ(experiment->stack_frames(), 36);
  EXPECT_THAT(data_files(), IsEmpty());
}

TEST_F(Changes, AFailedStartLeavesNoRecordingAndNoState) {
  settings.data.record = true;
  settings.data.channels = "nowhere:port";
  EXPECT_THAT(refusal([&] { start(); }), HasSubstr("nowhere"));
  settings.data.channels = "";
  {
    const Experiment never_run(settings, user);
  }
  EXPECT_TRUE(std::filesystem::is_empty(at("data")));
}

TEST_F(Changes, AConfiguredConsumerIsCheckedAsARequestedOneIs) {
  settings.consumers = {{.to = {"9"}, .beads = {1}}};
  settings.source.beads = write("beads.csv", "x,y\n36,36\n");
  EXPECT_THAT(refusal([&] { Experiment(settings, user); }), HasSubstr("no bead 1"));
  settings.source.beads = "";
  EXPECT_NO_THROW(Experiment(settings, user)) << "its bead may be still to come";
  settings.consumers.resize(65, settings.consumers[0]);
  EXPECT_THAT(refusal([&] { Experiment(settings, user); }), HasSubstr("at most 64 consumers"));
}

}  // namespace
}  // namespace beadloop::test
