#pragma once

#include "engine/live/experiment.hpp"
#include "support/files.hpp"
#include "support/network.hpp"

namespace beadloop::test {

/// An experiment on the simulated instrument, in this process and with no consumer. Beads 0 and 1 are stuck.
class Live : public InFolder {
 protected:
  using Ids = Experiment::Ids;

  Live() {
    settings.instrument.physics = {.stuck = 2, .magnet_mm = 0, .piezo_lag_s = 0};
    settings.instrument.address = "0";
    settings.data.folder = at("data");
    user.warn = [this](const std::string& text) {
      warnings_.with([&](std::string& all) { all += text + '\n'; });
    };
    user.interrupted = [this] { return stopping_.load(); };
  }
  void TearDown() override { stop(); }

  void start() {
    stop();
    stopping_ = false;
    experiment = std::make_unique<Experiment>(settings, user);
    running_ = std::async(std::launch::async, [this] {
      experiment->run(
          std::nullopt, [](const Message&, const RunSetup&) {},
          [this] { const std::scoped_lock lock(silence_mutex); });
    });
  }

  void end_the_loop() {
    stopping_ = true;
    if (running_.valid()) running_.get();
  }

  void stop() {
    end_the_loop();
    experiment.reset();
  }

  /// Planes 0.1 um apart, with the piezo back at 0 afterwards.
  void take_stack(int first, int last) const {
    for (int plane = first; plane <= last; ++plane) {
      experiment->turn("piezo_um", 0.1 * plane);
      experiment->add_plane({0.1 * plane, 4});
    }
    experiment->turn("piezo_um", 0);
  }

  [[nodiscard]] RunSetup setup() const { return experiment->session().state()->setup; }

  [[nodiscard]] Ids numbers() const {
    Ids ids;
    for (const TrackedBead& bead : setup().beads) ids.push_back(bead.id);
    return ids;
  }

  [[nodiscard]] Monitor::Bead seen(std::uint32_t id) const {
    const RunSetup now = setup();
    return experiment->session().monitor().beads(now)[now.index_of(id)];
  }

  /// Its position, once that is valid in a frame that is still to come.
  [[nodiscard]] Physical next_valid(std::uint32_t id) const {
    const std::int64_t now_ns = experiment->feed().clock().now_ns();
    Physical at;
    EXPECT_TRUE(eventually([&] {
      return experiment->session().monitor().progress().second.complete_ns > now_ns + kNsPerSecond / 20 &&
             (at = seen(id).physical).valid();
    })) << id;
    return at;
  }

  /// Those that a user would see.
  [[nodiscard]] std::vector<std::string> data_files() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(at("data"))) {
      if (entry.is_regular_file()) names.push_back(entry.path().filename());
    }
    return names;
  }

  [[nodiscard]] std::string warnings() const { return warnings_.copy(); }

  RunSettings settings{.driver = Driver::instrument,
                       .fps = 100,
                       .simulator = {.beads = 4, .roi = 48, .pixel_um = 0.25},
                       .source = {.roi_px = 32},
                       .backend = {BackendKind::cpu},
                       .consumers = {},
                       .realtime = {.priority = 0, .lock_memory = false}};
  FrontEnd user;
  /// While a test holds it, no frame reaches the monitor.
  std::mutex silence_mutex;
  std::unique_ptr<Experiment> experiment;

 private:
  Guarded<std::string> warnings_;
  std::atomic<bool> stopping_ = false;
  std::future<void> running_;
};

}  // namespace beadloop::test
