// What an experiment does with its focus stack, its calibrations and its regions.
#include <algorithm>

#include "engine/calibrating.hpp"
#include "engine/live/experiment.hpp"
#include "engine/live/matching.hpp"
#include "engine/summaries.hpp"
#include "formats/calibration_file.hpp"
#include "live/politely.hpp"

namespace beadloop {
namespace {

constexpr const char* kCalibrationExtension = ".h5";

void check_stack_frames(std::int64_t frames) {
  constexpr int kMostFrames = 20'000;
  if (frames > kMostFrames) throw InputError("a stack may have at most {} frames", kMostFrames);
}

/// For the same regions, with no beads.
std::shared_ptr<const Calibration> blank_like(const Calibration& calibration) {
  return std::make_shared<const Calibration>(
      Calibration{.roi_px = calibration.roi_px, .filters = calibration.filters});
}

}  // namespace

void Experiment::clear_stack() {
  stack_.reset();
  turn_.reset();
  stack_frames_ = 0;
}

void Experiment::commit_regions(const std::function<void(RunState&)>& edit, bool always_discard) {
  const std::scoped_lock lock(stack_mutex_);
  const int roi_px = session_.state()->setup.calibration->roi_px;
  commit(edit);
  if (always_discard || session_.state()->setup.calibration->roi_px != roi_px) clear_stack();
}

void Experiment::start_new_field() {
  const auto forget = [](RunState& state) {
    state.setup.beads.clear();
    state.removed.clear();
    state.use(blank_like(*state.setup.calibration));
  };
  commit_regions(forget, true);
}

void Experiment::set_roi(int roi_px) {
  const auto resize = [&](RunState& state) {
    check_roi(roi_px, state.setup.format);
    const Calibration regions = bead_list({}, roi_px, state.setup.calibration->filters);
    if (regions.roi_px != state.setup.calibration->roi_px) state.use(blank_like(regions));
  };
  commit_regions(resize, false);
}

void Experiment::take_frames(LiveStack& into, double z_um, int frames) {
  const auto take = [&, is_first = true](const MutableImageView& frame) mutable {
    return (std::exchange(is_first, false) ? session_.take_fresh_frame(frame) : session_.take_frame(0, frame))
        .state.setup;
  };
  politely([&] { into.add_plane(z_um, frames, take); });
}

void Experiment::take_plane(int frames, const std::function<double()>& z_um) {
  if (stack_frames_ == 0) stack_ = std::make_unique<LiveStack>(folder_.scratch(), feed_.format());
  take_frames(*stack_, z_um(), frames);
  stack_frames_ = stack_->frames();
  stack_->average_last_height_with(z_um());
}

void Experiment::add_plane(const PlaneRequest& request) {
  if (!request.z_um) throw InputError("'z_um' is needed");
  if (sweep_progress().second > 0) throw InputError("a sweep is under way");
  const std::scoped_lock lock(stack_mutex_);
  check_stack_frames(stack_frames_ + request.frames);
  take_plane(request.frames, [z_um = *request.z_um] { return z_um; });
}

Experiment::Calibrated Experiment::sweep(const SweepRequest& request, const CalibrationRequest& calibration,
                                         Instant asked) {
  folder_.check(calibration.name);
  const RunSetup setup = session_.state()->setup;
  if (setup.beads.empty()) throw InputError("there are no beads to calibrate");
  for (const std::uint32_t id : calibration.beads.value_or(Ids())) std::ignore = setup.index_of(id);
  Sweep sweep(rig_.axis(request.axis), request, asked);
  std::optional<TurnSweep> turn;
  if (request.turn.value_or(rig_.with_role("turns") != nullptr)) turn.emplace(rig_.axis("turns"), asked);
  check_stack_frames(std::int64_t{sweep.planes()} * request.frames);
  const std::scoped_lock lock(stack_mutex_);
  const auto end = [](Experiment* own) {
    own->clear_stack();
    own->sweep_progress_.with([](auto& progress) { progress = {}; });
  };
  const std::unique_ptr<Experiment, decltype(end)> ending(this);
  clear_stack();
  sweep_progress_.with(
      [&](auto& progress) { progress = {0, sweep.planes() + (turn ? TurnSweep::kSteps : 0)}; });
  const auto count_step = [&] { sweep_progress_.with([](auto& progress) { ++progress.first; }); };
  std::function<void()> film_turn;
  if (turn) {
    turn_ = std::make_unique<LiveStack>(folder_.scratch(), feed_.format());
    film_turn = [&, &magnet = *turn] {
      magnet.run([&] { take_frames(*turn_, 0, request.frames), count_step(); });
    };
  }
  sweep.run([&](const std::function<double()>& z_um) { take_plane(request.frames, z_um), count_step(); },
            film_turn);
  return calibrate_from_stack(calibration);
}

void Experiment::discard_planes() {
  const std::scoped_lock lock(stack_mutex_);
  clear_stack();
}

Experiment::Calibrated Experiment::calibrate(const CalibrationRequest& request) {
  const std::scoped_lock lock(stack_mutex_);
  return calibrate_from_stack(request);
}

Experiment::Calibrated Experiment::calibrate_from_stack(const CalibrationRequest& request) {
  folder_.check(request.name);
  if (stack_frames_ == 0) throw InputError("the stack has no planes yet");
  const RunSetup setup = session_.present().state.setup;
  for (const std::uint32_t id : request.beads.value_or(Ids())) std::ignore = setup.index_of(id);
  Calibrated result;
  Calibration chosen = *blank_like(*setup.calibration);
  for (const TrackedBead& bead : setup.beads) {
    if (request.beads && std::ranges::count(*request.beads, bead.id) == 0) continue;
    const bool is_shown = stack_->shows(bead.id) && lies_in(bead.start, setup.format);
    (is_shown ? result.ids : result.left_out).push_back(bead.id);
    if (is_shown) chosen.beads.push_back(bead.start);
  }
  if (!result.left_out.empty() && (request.beads || result.ids.empty()))
    throw InputError("the stack does not show bead {}, which was added later or is out of view",
                     result.left_out[0]);
  if (result.ids.empty()) throw InputError("there are no beads to calibrate");

  TentativeFiles files;
  politely([&] {
    const auto go_on = [&](double) {
      if (session_.ended()) throw std::runtime_error("the run has ended");
    };
    result.calibration = std::make_shared<const Calibration>(calibrate_beads(
        chosen, *stack_, stack_->heights(), turn_.get(), go_on, {.first_bead = result.ids[0]}));
    result.summaries = summaries_of(*result.calibration);
    result.file = folder_.free_path(request.name, kCalibrationExtension);
    Output report(result.file.string() + ".html", FileKind::report);
    report.write(report_page(*result.calibration, result.summaries));
    save_calibration(result.file, *result.calibration);
    files.add(result.file);
    report.commit();
    files.add(report.target());
  });
  commit([&](RunState& state) {
    state.use(result.calibration);
    for (std::size_t model = 0; model < result.ids.size(); ++model) {
      if (const std::optional<std::size_t> index = state.setup.find(result.ids[model]))
        state.give_model(state.setup.beads[*index], static_cast<int>(model));
    }
    state.unmark_references_without_z();
  });
  files.keep();
  clear_stack();
  return result;
}

std::string Experiment::calibration_report() const {
  const auto state = session_.state();
  const Calibration& newest = *state->setup.calibration;
  if (newest.models.empty()) throw InputError("there is no calibration yet");
  std::vector<std::string> names(newest.models.size(), "not tracked");
  for (const TrackedBead& bead : state->setup.beads) {
    if (bead.calibration.get() == &newest) names[bead.model] = std::to_string(bead.id);
  }
  return politely([&] { return report_page(newest, summaries_of(newest), names); });
}

std::vector<std::string> Experiment::calibration_files() const {
  std::vector<std::string> names = folder_.files(kCalibrationExtension);
  std::erase_if(names, [&](const std::string& name) {
    return name[0] == '.' || !is_of_kind(folder_.path_of(name), FileKind::calibration);
  });
  return names;
}

Experiment::Ids Experiment::load_calibration(const std::string& file) {
  const Path path = folder_.path_of(file);
  const auto calibration = std::make_shared<const Calibration>(read_calibration(path));
  Ids ids;
  commit_regions(
      [&](RunState& state) { ids = about_file(file, [&] { return adopt_calibration(state, calibration); }); },
      false);
  return ids;
}

}  // namespace beadloop
