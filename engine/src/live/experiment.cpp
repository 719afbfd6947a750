#include "engine/live/experiment.hpp"

#include <algorithm>

#include "calibration/find.hpp"
#include "formats/recording.hpp"
#include "live/politely.hpp"

namespace beadloop {
namespace {

// How often the state is looked at: until the first frame, and after that.
constexpr std::chrono::milliseconds kFirstRefresh{50};
constexpr std::chrono::milliseconds kRefreshInterval{1000};
constexpr std::chrono::milliseconds kMonitorCheck{5};
// Debris that hides a bead has passed by then.
constexpr std::int64_t kLostForGoodNs = kNsPerSecond;

/// What is wrong with the settings is reported before the slow set-up.
Feed checked_feed(const RunSettings& run, const FrontEnd& user) {
  check_backend(run.backend);
  check_axes(run.axes);
  if (!run.is_simulated() && run.pixel_um == 0)
    throw InputError("[camera] needs pixel_um, the size of a pixel in the sample");
  if (!run.is_simulated() && run.source.is_empty())
    throw InputError("[tracking] needs a calibration, or beads and roi");
  return {run, user};
}

}  // namespace

Experiment::Experiment(const RunSettings& run, const FrontEnd& user)
    : user_(&user),
      feed_(checked_feed(run, user)),
      folder_(run.data.folder),
      keeper_(run, feed_.format(), user),
      channels_(feed_.clock()),
      session_(first_session(run)),
      rig_(run.axes, feed_.instrument(), channels_, user),
      focus_lock_(session_, feed_.clock(), rig_, channels_, user),
      clamp_(session_, feed_.clock(), rig_, channels_, user),
      protocol_(*this, user) {
  if (run.data.channels.empty()) return;
  channel_listener_ =
      std::make_unique<TextListener>(run.data.channels, std::bind_front(&Experiment::take_channel_line, this),
                                     user.warn, run.data.channels_from);
  user.tell("channels are taken at " + channel_listener_->address());
}

Session Experiment::first_session(const RunSettings& run) {
  Keeper::Start start = keeper_.start(feed_);
  if (start.recording) {
    start.state.recorder = new_recorder({start.recording->name, start.recording->pixels}, first_files_);
    start.state.recording_name = start.recording->name;
  }
  return {run, feed_, std::move(start.state), *user_, start.references};
}

void Experiment::run(std::optional<double> seconds, const Session::SeeFn& see,
                     const std::function<void()>& idle) {
  // The places are saved as they drift, by a thread that may wait.
  std::jthread refresher([this](const std::stop_token& stop) {
    while (rest(stop, session_.statistics().tracked.get() == 0 ? kFirstRefresh : kRefreshInterval)) {
      if (session_.statistics().tracked.get() > 0) keeper_.refresh(session_);
    }
  });
  const auto see_frame = [&](const Message& frame, const RunSetup& setup) {
    first_files_.keep();
    see(frame, setup);
  };
  try {
    session_.run(seconds, see_frame, idle);
  } catch (...) {
    rig_.close();
    throw;
  }
  rig_.close();
  protocol_.stop();
  clamp_.release();
  focus_lock_.release();
  first_files_.keep();
  refresher = {};
  user_->still_ending();
  if (const std::shared_ptr<Recorder> recorder = session_.state()->recorder) recorder->finish();
  keeper_.save(session_);
}

void Experiment::commit(const std::function<void(RunState&)>& edit) {
  session_.change(edit);
  keeper_.save(session_);
}

void Experiment::stop() {
  rig_.stop();
  channels_.add_note("Stop");
}

void Experiment::set_channels(const Channels::Values& values, const ChannelStamp& stamp) {
  // A controller has a frame's datagram before the monitor has the frame, and two clocks never quite agree.
  constexpr std::int64_t kLeadNs = kNsPerSecond / 2;
  if (values.empty() && (stamp.frame || stamp.time_s))
    throw InputError("'frame' and 'time_s' only say when; give a channel's name and value too");
  if (stamp.frame && stamp.time_s) throw InputError("give 'frame' or 'time_s', not both");
  const std::int64_t now_ns = feed_.clock().now_ns();
  std::optional<std::int64_t> time_ns;
  if (stamp.time_s) time_ns = std::llround(*stamp.time_s * kNsPerSecond);
  while (stamp.frame &&
         !(time_ns = session_.monitor().complete_ns(static_cast<std::uint64_t>(*stamp.frame)))) {
    if (feed_.clock().now_ns() > now_ns + kLeadNs)
      throw InputError("frame {} has not come yet", *stamp.frame);
    std::this_thread::sleep_for(kMonitorCheck);
  }
  if (stamp.time_s && time_ns > now_ns + kLeadNs)
    throw InputError("'time_s' lies ahead of the tracker's clock, which reads {:.3f}",
                     1e-9 * static_cast<double>(now_ns));
  channels_.set(values, stamp.time_s ? std::min(time_ns, std::optional(now_ns)) : time_ns);
}

void Experiment::take_channel_line(const TextListener::Line& line) {
  Channels::Values values;
  ChannelStamp stamp;
  for (const auto& [name, value] : line) {
    if (!value) throw InputError("a channel needs a value");
    if (name == "frame" || name == "time_s") {
      assign_by_name(stamp, name, {*value});
    } else {
      values[name] = *value;
    }
  }
  set_channels(values, stamp);
}

void Experiment::turn(const std::string& knob, double value, Instant asked) {
  const std::scoped_lock lock(camera_mutex_);
  const std::vector<Knob> axes = feed_.knobs_are_axes() ? feed_.knobs() : std::vector<Knob>();
  if (std::ranges::count(axes, knob, &Knob::name) > 0) {
    rig_.move({{knob, value}}, asked, Axis::Stage::sent);
  } else {
    feed_.turn(knob, value);
  }
  const double exposure_s = feed_.exposure_s();
  commit([&](RunState& state) {
    state.knobs[knob] = value;
    state.setup.exposure_s = exposure_s;
  });
}

Experiment::Ids Experiment::add_beads(const std::vector<Point>& places) {
  Ids added;
  commit([&](RunState& state) { added = state.add_beads(places); });
  return added;
}

Experiment::Found Experiment::find_beads() {
  Image image(feed_.format());
  const RunState then = session_.take_fresh_frame(image.pixels()).state;
  const Calibration& regions = *then.setup.calibration;
  const std::vector<Point> seen =
      politely([&] { return beadloop::find_beads(image.view(), regions.roi_px, regions.filters); }).places();
  Found found;
  commit([&](RunState& state) {
    std::vector<Point> places;
    for (const Point& place : seen) {
      if (const Point now = place + (state.field_shift - then.field_shift); lies_in(now, state.setup.format))
        places.push_back(now);
    }
    const std::vector<Point> fresh = state.untaken(places);
    found.removed = RunState{.setup = state.setup}.untaken(places).size() - fresh.size();
    found.added = state.add_beads(fresh);
  });
  return found;
}

void Experiment::remove_beads(const Ids& ids) {
  commit([&](RunState& state) { state.remove_beads(ids); });
}

Experiment::Ids Experiment::remove_all_beads() {
  Ids ids;
  commit([&](RunState& state) {
    ids.resize(state.setup.beads.size());
    std::ranges::transform(state.setup.beads, ids.begin(), &TrackedBead::id);
    state.remove_beads(ids);
  });
  return ids;
}

Experiment::Ids Experiment::remove_lost_beads() {
  Ids ids;
  commit([&](RunState& state) {
    const std::vector<Monitor::Bead> seen = session_.monitor().beads(state.setup);
    ids.clear();
    for (std::size_t i = 0; i < seen.size(); ++i) {
      if (seen[i].lost_ns >= kLostForGoodNs) ids.push_back(state.setup.beads[i].id);
    }
    if (ids.size() > 1 && ids.size() == seen.size())
      throw InputError(
          "every bead is lost, as when the light is off or the stage was knocked; to be rid of them, remove "
          "all");
    state.remove_beads(ids);
  });
  return ids;
}

void Experiment::set_references(const Ids& ids) {
  commit([&](RunState& state) { state.setup.set_references(ids); });
}

Monitor::Survey Experiment::survey(Monitor::Survey wanted, const std::function<void()>& meanwhile) {
  const std::int64_t all = wanted.most_frames;
  const Monitor::SurveyPtr survey = session_.monitor().start_survey(std::move(wanted));
  auto heard = std::chrono::steady_clock::now();
  for (std::int64_t frames = 0; frames < all; std::this_thread::sleep_for(kMonitorCheck)) {
    meanwhile();
    const std::int64_t before =
        std::exchange(frames, survey->with([](const Monitor::Survey& own) { return own.frames; }));
    if (frames != before) heard = std::chrono::steady_clock::now();
    if (session_.ended() || std::chrono::steady_clock::now() - heard > kCameraPatience)
      throw std::runtime_error("the camera gives no frames");
  }
  return survey->copy();
}

Experiment::Ids Experiment::zero(const ZeroRequest& request, const std::function<void()>& meanwhile) {
  const Ids chosen = request.beads.value_or(Ids());
  if (request.beads && chosen.empty()) throw InputError("'beads' is empty; leave it out to zero all");
  const RunSetup first = session_.state()->setup;
  for (const std::uint32_t id : chosen) std::ignore = first.index_of(id);
  Monitor::Survey wanted{feed_.clock().now_ns(), request.frames};
  for (const TrackedBead& bead : first.beads) wanted.beads[bead.id];
  const Monitor::Survey seen = survey(std::move(wanted), meanwhile);
  Ids zeroed;
  commit([&](RunState& state) {
    zeroed.clear();
    for (TrackedBead& bead : state.setup.beads) {
      const std::optional<std::size_t> i = first.find(bead.id);
      if (!i || (chosen.empty() ? bead.reference : std::ranges::count(chosen, bead.id) == 0)) continue;
      if (!bead.has_model_of(first.beads[*i])) throw InputError("the calibration changed meanwhile");
      const Monitor::Heights& heights = seen.beads.at(bead.id);
      if (heights.count == 0 && !chosen.empty())
        throw InputError("bead {} had no valid z meanwhile", bead.id);
      if (heights.count == 0) continue;
      bead.zero_um = (request.lowest ? heights.lowest_um : heights.mean_um()) - request.z_um;
      zeroed.push_back(bead.id);
    }
    if (zeroed.empty()) throw InputError("no bead had a valid z meanwhile");
  });
  return zeroed;
}

int Experiment::add_consumer(const ConsumerSettings& settings) {
  if (settings.to.address.empty()) throw InputError("'address' is needed");
  const std::shared_ptr<Outlet> outlet = open_outlet(settings);
  commit([&](RunState& state) { state.add_consumer(outlet); });
  return outlet->id;
}

void Experiment::remove_consumer(int id) {
  commit([&](RunState& state) {
    if (std::erase_if(state.outlets, [&](const auto& outlet) { return outlet->id == id; }) == 0)
      throw InputError("there is no consumer {}", id);
  });
}

std::shared_ptr<Recorder> Experiment::new_recorder(const RecordingRequest& request, TentativeFiles& files) {
  // Seconds of frames, for a disk that pauses.
  constexpr std::size_t kTapBytes = std::size_t{32} << 20;
  auto [path, file] = folder_.create(request.name, kRecordingExtension);
  files.add(path);
  auto recorder = std::make_shared<Recorder>(
      path, std::move(file), request.pixels,
      request.pixels ? 4 * kTapBytes + 8 * feed_.format().bytes() : kTapBytes, *user_);
  channels_.record_in(recorder);
  return recorder;
}

std::shared_ptr<Recorder> Experiment::start_recording(const RecordingRequest& request) {
  const std::scoped_lock lock(recording_mutex_);
  if (const std::shared_ptr<Recorder> other = session_.state()->recorder)
    throw InputError("{} is being recorded; stop that first", other->path().filename().string());
  TentativeFiles files;
  std::shared_ptr<Recorder> recorder = new_recorder(request, files);
  commit([&](RunState& state) {
    state.recorder = recorder;
    state.recording_name = request.name;
  });
  files.keep();
  return recorder;
}

std::shared_ptr<Recorder> Experiment::stop_recording() {
  std::shared_ptr<Recorder> recorder;
  {
    const std::scoped_lock lock(recording_mutex_);
    session_.change([&](RunState& state) {
      if (!state.recorder) throw InputError("nothing is being recorded");
      recorder = std::exchange(state.recorder, nullptr);
    });
    channels_.record_in(nullptr);
  }
  // A disk that hangs then costs one wait, not two.
  const std::future<void> saving = std::async(std::launch::async, [&] { keeper_.save(session_); });
  recorder->finish();
  saving.wait();
  return recorder;
}

}  // namespace beadloop
