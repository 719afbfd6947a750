// Labels of all: threads
#include "support/live.hpp"

namespace beadloop::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Resuming : public Live {
 protected:
  Resuming() { settings.data.resume = true; }

  [[nodiscard]] std::map<int, std::string> consumers() const {
    std::map<int, std::string> addresses;
    for (const auto& outlet : experiment->session().state()->outlets)
      addresses[outlet->id] = outlet->settings.to.address;
    return addresses;
  }
};

TEST_F(Resuming, EverythingThatWasSetUpComesBack) {
  const Consumer consumer;
  start();
  experiment->find_beads();
  experiment->remove_beads({1});
  take_stack(-4, 4);
  experiment->calibrate({.beads = Ids{0, 2}});
  take_stack(-5, 5);
  experiment->calibrate({.beads = Ids{3}});
  experiment->set_references({0});
  experiment->zero({.frames = 20, .z_um = 1.5});
  experiment->remove_consumer(experiment->add_consumer({{consumer.address()}}));
  experiment->add_consumer({.to = {consumer.address()}, .beads = {3}, .max_fps = 50});
  experiment->turn("piezo_um", 0.1);
  experiment->start_recording({"night", true});
  const Physical before = next_valid(2);

  settings.instrument.physics.shift_y_um = -2.5;
  settings.instrument.physics.shift_z_um = -0.3;
  start();
  EXPECT_THAT(numbers(), ElementsAre(0, 2, 3));
  for (const std::uint32_t id : {2, 3}) EXPECT_NEAR(next_valid(id).um[2], 1.5, 0.05);
  EXPECT_NEAR(next_valid(2).um[1], before.um[1], 0.15);
  EXPECT_NEAR(next_valid(0).um[2], -0.2, 0.03) << "the piezo is where it was left";
  EXPECT_EQ(experiment->find_beads().removed, 1);
  EXPECT_THAT(experiment->add_beads({{108, 26}}), ElementsAre(4));
  EXPECT_THAT(consumers(), ElementsAre(std::pair(1, consumer.address())));
  EXPECT_EQ(experiment->session().state()->outlets[0]->settings.max_fps, 50);
  const std::shared_ptr<Recorder> recorder = experiment->stop_recording();
  EXPECT_TRUE(recorder->wants_pixels() && recorder->path().filename().string().starts_with("night-"));
  start();
  EXPECT_EQ(experiment->session().state()->recorder, nullptr);
  EXPECT_EQ(warnings(), "");
}

TEST_F(Resuming, WhatTheUserChangesInTheSettingsCounts) {
  const std::array<Consumer, 3> ports;
  settings.consumers = {{{ports[0].address()}}};
  start();
  experiment->find_beads();
  experiment->add_consumer({{ports[1].address()}});
  stop();
  settings.consumers = {{{ports[2].address()}}, {{ports[0].address()}}};
  settings.data.record = true;
  start();
  EXPECT_EQ(numbers().size(), 4);
  EXPECT_THAT(consumers(), ElementsAre(std::pair(0, ports[2].address()), std::pair(1, ports[0].address()),
                                       std::pair(2, ports[1].address())));
  EXPECT_NE(experiment->session().state()->recorder, nullptr);

  stop();
  const std::string earlier = read("data/.state/run.json");
  settings.output.axial_scale = 0.88;
  start();
  EXPECT_EQ(numbers().size(), 0);
  stop();
  EXPECT_THAT(warnings(), HasSubstr("[output] has changed, so the run starts afresh"));
  EXPECT_EQ(read("data/.state-earlier/run.json"), earlier);
}

TEST_F(Resuming, AStateThatCannotBeUsedIsRefusedAndLeftAlone) {
  start();
  experiment->find_beads();
  EXPECT_THAT(refusal([&] { Experiment(settings, user); }), HasSubstr("another run keeps its state there"));
  stop();
  const std::string whole = read("data/.state/run.json");
  const std::string version = "\"format_version\":1";
  const std::string later =
      std::string(whole).replace(whole.find(version), version.size(), "\"format_version\":2");
  for (const auto& [text, cause] :
       {std::pair(whole.substr(0, 99), "is damaged"), {later, "format version 2"}}) {
    write("data/.state/run.json", text);
    EXPECT_THAT(refusal([&] { start(); }),
                AllOf(HasSubstr("run.json: "), HasSubstr(cause), HasSubstr("to start afresh")));
    EXPECT_EQ(read("data/.state/run.json"), text);
  }
  write("data/.state/run.json", whole);
  std::filesystem::remove(at("data/.state/calibration-1"));
  EXPECT_THAT(refusal([&] { start(); }), HasSubstr("calibration-1: cannot be read"));
}

TEST_F(Resuming, AStateThatCannotBeSavedIsToldAndTheRunGoesOn) {
  start();
  experiment->add_beads({{36, 36}});
  std::filesystem::remove_all(at("data"));
  experiment->add_beads({{108, 36}});
  EXPECT_THAT(experiment->state_trouble(), HasSubstr("No such file"));
  EXPECT_THAT(warnings(), HasSubstr("state cannot be saved"));
  std::filesystem::create_directory(at("data"));
  ASSERT_TRUE(eventually([&] { return experiment->state_trouble().empty(); }));
  start();
  EXPECT_THAT(numbers(), ElementsAre(0, 1));
}

// Every later release must pass this with the same files.
TEST_F(Resuming, AStoredVersion1StateResumes) {
  std::filesystem::create_directory(at("data"));
  std::filesystem::copy(source_path("tests/samples/state-v1"), at("data/.state"));
  start();
  EXPECT_THAT(numbers(), ElementsAre(0, 2));
  EXPECT_NEAR(next_valid(2).um[2], 1.5, 0.05);
  EXPECT_EQ(experiment->find_beads().removed, 2);
}

}  // namespace
}  // namespace beadloop::test
