#include "control/experiment.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "calibration/calibrate.hpp"
#include "calibration/find.hpp"
#include "core/nearby.hpp"
#include "core/regions.hpp"
#include "formats/calibration_file.hpp"
#include "formats/exports.hpp"
#include "summaries.hpp"

namespace beadloop {
namespace {

constexpr std::size_t kMostConsumers = 64;
constexpr std::size_t kMostChannels = 64;

/// Runs long work on a thread that gives way to the loop, as do the threads that it starts.
template <class Work>
auto politely(const Work& work) {
  return std::async(std::launch::async,
                    [&] {
                      setpriority(PRIO_PROCESS, gettid(), 19);
                      return work();
                    })
      .get();
}

void check_channel(const std::string& name) {
  if (name.empty() || name.size() > 64 || name[0] < 'a' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
    throw InputError(
        "a channel's name is up to 64 small letters, digits and underscores, and starts with a letter");
  if (is_trace_column(name)) throw InputError("traces have a column {} already", name);
}

}  // namespace

Experiment::Experiment(const Config& config, Feed& feed, const RunSetup& setup)
    : feed_(&feed),
      folder_(config.data.folder),
      session_(config, feed, setup,
               config.data.record ? new_recorder("run", config.data.pixels, setup.format) : nullptr),
      next_bead_(setup.beads.size()),
      next_consumer_(static_cast<int>(config.consumers.size())),
      recorder_(session_.state()->recorder) {}

void Experiment::turn(const std::string& knob, double value) {
  session_.change([&](Session::State& state) {
    feed_->turn(knob, value);
    state.knobs[knob] = value;
    state.setup.exposure_s = feed_->exposure_s();
  });
}

Experiment::Ids Experiment::add_beads(const std::vector<Point>& places, bool skip_known) {
  Ids added;
  session_.change([&](Session::State& state) {
    RunSetup& setup = state.setup;
    Nearby listed(0.25 * setup.calibration->roi_px / scale_of(setup.calibration->filters));
    for (const TrackedBead& bead : setup.beads) listed.add(bead.start, bead.id);
    if (!places.empty()) check_beads(places, setup.format);
    for (const Point& place : places) {
      const std::optional<std::uint32_t> known = listed.nearest(place);
      if (!known) {
        setup.beads.push_back({added.emplace_back(next_bead_ + added.size()), place, place});
        listed.add(place, added.back());
      } else if (!skip_known) {
        throw InputError("({:g}, {:g}) is bead {} already", place.x_px, place.y_px, *known);
      }
    }
    if (setup.beads.size() > kMaxBeads) throw InputError("there may be at most {} beads", kMaxBeads);
    next_bead_ += added.size();
    if (!added.empty()) ++setup.tracker;
  });
  return added;
}

Experiment::Ids Experiment::add_beads(const std::vector<Point>& places) {
  return add_beads(places, false);
}

Experiment::Ids Experiment::find_beads() {
  const RunSetup setup = session_.state()->setup;
  Image image(setup.format);
  session_.take_frames(1, [&](const ImageView& frame) { copy_pixels(frame, image.pixels()); });
  const auto find = [&] {
    return beadloop::find_beads(image.view(), setup.calibration->roi_px, setup.calibration->filters);
  };
  return add_beads(politely(find).places(), true);
}

void Experiment::remove_bead(std::uint32_t id) {
  session_.change([&](Session::State& state) {
    state.setup.beads.erase(state.setup.beads.begin() +
                            static_cast<std::ptrdiff_t>(state.setup.index_of(id)));
    ++state.setup.tracker;
  });
}

void Experiment::set_references(const Ids& ids) {
  session_.change([&](Session::State& state) { state.setup.set_references(ids); });
}

Experiment::Ids Experiment::zero(const Ids& ids, int frames, double z_um) {
  const Monitor& monitor = session_.monitor();
  const RunSetup first = session_.state()->setup;
  for (const std::uint32_t id : ids) std::ignore = first.index_of(id);
  const auto await = [&](const auto& enough) {
    auto heard = std::chrono::steady_clock::now();
    for (auto seen = monitor.progress(); !enough(seen);
         std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
      const std::int64_t before = std::exchange(seen, monitor.progress()).first;
      if (seen.first != before) heard = std::chrono::steady_clock::now();
      if (session_.ended() || std::chrono::steady_clock::now() - heard > std::chrono::seconds(5))
        throw std::runtime_error("the camera gives no frames");
    }
  };
  await([&, now_ns = feed_->clock().now_ns()](const auto& seen) { return seen.second.complete_ns > now_ns; });
  std::map<std::uint32_t, Monitor::Bead> before = monitor.beads();
  await([end = monitor.progress().first + frames](const auto& seen) { return seen.first >= end; });
  std::map<std::uint32_t, Monitor::Bead> after = monitor.beads();
  Ids zeroed;
  session_.change([&](Session::State& state) {
    if (state.setup.calibration != first.calibration) throw InputError("the calibration changed meanwhile");
    for (TrackedBead& bead : state.setup.beads) {
      if (ids.empty() ? bead.reference : std::ranges::count(ids, bead.id) == 0) continue;
      const auto heights = static_cast<double>(after[bead.id].heights - before[bead.id].heights);
      if (heights <= 0 && !ids.empty()) throw InputError("bead {} had no valid z meanwhile", bead.id);
      if (heights <= 0) continue;
      bead.zero_um = (after[bead.id].sum_um - before[bead.id].sum_um) / heights - z_um;
      zeroed.push_back(bead.id);
    }
    if (zeroed.empty()) throw InputError("no bead had a valid z meanwhile");
  });
  return zeroed;
}

int Experiment::add_consumer(const ConsumerSettings& settings) {
  int id = 0;
  session_.change([&](Session::State& state) {
    if (state.outlets.size() >= kMostConsumers)
      throw InputError("there may be at most {} consumers", kMostConsumers);
    for (const std::uint32_t bead : settings.beads) std::ignore = state.setup.index_of(bead);
    state.add_consumer(settings, next_consumer_);
    id = next_consumer_++;
  });
  return id;
}

void Experiment::remove_consumer(int id) {
  session_.change([&](Session::State& state) {
    if (std::erase_if(state.outlets, [&](const auto& outlet) { return outlet->id == id; }) == 0)
      throw InputError("there is no consumer {}", id);
  });
}

std::shared_ptr<Recorder> Experiment::new_recorder(const std::string& name, bool pixels,
                                                   const ImageFormat& format) const {
  // Seconds of frames, for a disk that pauses.
  constexpr std::size_t kTapBytes = std::size_t{32} << 20;
  auto [path, file] = folder_.create(name, kRecordingExtension);
  return std::make_shared<Recorder>(path, std::move(file), pixels,
                                    pixels ? 4 * kTapBytes + 8 * format.bytes() : kTapBytes, feed_->clock());
}

std::shared_ptr<Recorder> Experiment::start_recording(const std::string& name, bool pixels) {
  std::shared_ptr<Recorder> recorder;
  session_.change([&](Session::State& state) {
    if (state.recorder)
      throw InputError("{} is being recorded; stop that first", state.recorder->path().filename().string());
    state.recorder = recorder = new_recorder(name, pixels, state.setup.format);
    // Tracking the pixels again starts with no history, so the live tracker does too.
    if (pixels) ++state.setup.tracker;
    const std::scoped_lock lock(channels_mutex_);
    recorder_ = state.recorder;
    for (const auto& [channel, value] : channels_) state.recorder->add_channel(channel, value);
  });
  return recorder;
}

std::shared_ptr<Recorder> Experiment::stop_recording() {
  std::shared_ptr<Recorder> recorder;
  session_.change([&](Session::State& state) {
    if (!state.recorder) throw InputError("nothing is being recorded");
    recorder.swap(state.recorder);
  });
  recorder->finish();
  return recorder;
}

void Experiment::set_channels(const std::map<std::string, double>& values) {
  const std::scoped_lock lock(channels_mutex_);
  std::size_t count = channels_.size();
  for (const auto& [name, value] : values) {
    check_channel(name);
    if (!channels_.contains(name) && ++count > kMostChannels)
      throw InputError("there may be at most {} channels", kMostChannels);
  }
  const std::shared_ptr<Recorder> recorder = recorder_.lock();
  for (const auto& [name, value] : values) {
    channels_[name] = value;
    if (recorder) recorder->add_channel(name, value);
  }
}

std::map<std::string, double> Experiment::channels() const {
  const std::scoped_lock lock(channels_mutex_);
  return channels_;
}

void Experiment::add_plane(double z_um, int frames) {
  constexpr int kMostFrames = 20'000;
  const std::scoped_lock lock(stack_mutex_);
  if (stack_frames_ + frames > kMostFrames)
    throw InputError("a stack may have at most {} frames", kMostFrames);
  if (!stack_) stack_ = std::make_unique<LiveStack>(folder_.scratch(), session_.state()->setup.format);
  session_.take_frames(frames, [&](const ImageView& frame) {
    stack_->add(frame, z_um);
    ++stack_frames_;
  });
}

void Experiment::discard_planes() {
  const std::scoped_lock lock(stack_mutex_);
  stack_.reset();
  stack_frames_ = 0;
}

Experiment::Calibrated Experiment::calibrate(const std::string& name) {
  const std::scoped_lock lock(stack_mutex_);
  folder_.check(name);
  if (!stack_) throw InputError("the stack has no planes yet");
  const RunSetup old = session_.state()->setup;
  if (old.beads.empty()) throw InputError("there are no beads to calibrate");
  Calibrated result;
  std::vector<Point> places;
  std::map<std::uint32_t, Monitor::Bead> seen = session_.monitor().beads();
  for (const TrackedBead& bead : old.beads) {
    result.ids.push_back(bead.id);
    places.push_back(seen[bead.id].last_valid.value_or(bead.start));
  }
  result.calibration = politely([&] {
    return std::make_shared<const Calibration>(beadloop::calibrate(
        *stack_, stack_->heights(), places, old.calibration->roi_px, old.calibration->filters, [&](double) {
          if (session_.ended()) throw std::runtime_error("the run has ended");
        }));
  });
  const Calibration& calibration = *result.calibration;
  if (std::ranges::none_of(calibration.models, &BeadModel::usable))
    throw InputError("no bead could be calibrated; for bead {}, {}", result.ids[0],
                     calibration.models[0].failure);

  result.summaries = summaries_of(calibration);
  result.file = folder_.create(name, ".h5").first;
  AtomicFile file(result.file);
  write_calibration(file, calibration);
  file.commit();
  AtomicFile report(result.file.string() + ".html");
  write_report(report, calibration, result.summaries);
  report.commit();

  session_.change([&](Session::State& state) {
    state.setup.calibration = result.calibration;
    ++state.setup.tracker;
    for (TrackedBead& bead : state.setup.beads) {
      const std::optional<std::size_t> model = old.find(bead.id);
      if (model) bead.home = bead.start = calibration.beads[*model];
      bead.model = model ? static_cast<int>(*model) : -1;
      bead.reference = bead.reference && model;
      bead.zero_um = 0;
    }
  });
  stack_.reset();
  stack_frames_ = 0;
  return result;
}

}  // namespace beadloop
