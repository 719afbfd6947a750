#include "calibrate/batch.hpp"

#include <algorithm>

#include "calibrate/crops.hpp"
#include "calibrate/turning_model.hpp"
#include "calibrate/two_bodies.hpp"

namespace beadloop::calibrating {
namespace {

// The crops of a batch take about this much memory.
constexpr std::size_t kBatchBytes = std::size_t{256} << 20;
// So many frames of a turn leave far less noise in the split than a stack leaves in the image.
constexpr std::int64_t kMaxTurnFrames = 120;
// A second body must explain this share of what is not round, if a film will tell what turns or if the bead
// could not be followed otherwise. Without a film all of its shape is taken to turn, so more is needed.
constexpr double kMinExplained = 0.6;
constexpr double kMinExplainedUnfilmed = 0.9;
// The round image cannot follow a bead whose second body has this share of the image's energy.
constexpr double kMinMarkerShare = 0.15;

/// Its second body and its centres, if it should be learnt again with those.
Subject as_two_bodies(Subject subject, const LearntBead& bead, std::span<const Crop> crops,
                      const Tables& tables, const StackFacts& facts, bool filmed) {
  if (bead.model.usable() && bead.model.image.empty()) return subject;
  const Point listed{1.0 * tables.beads[subject.index].home_x, 1.0 * tables.beads[subject.index].home_y};
  const auto bodies = find_two_bodies(crops, facts.z, listed, facts.grid, facts.roi_px);
  if (!bodies) return subject;
  // A neighbour that was learnt as such moves by itself.
  const bool is_alone = bead.model.neighbours.empty();
  const bool is_needed = filmed || !bead.model.usable() || (is_alone && bodies->share > kMinMarkerShare);
  const bool suits =
      is_needed ? bodies->explained > kMinExplained : is_alone && bodies->explained > kMinExplainedUnfilmed;
  if (!suits) return subject;
  return {subject.index, bodies->arm, centres_of(*bodies, crops, facts.grid, facts.roi_px)};
}

LearntBead learn_cropped(const CroppedBead& cropped, const StackFacts& facts, std::optional<Point> arm) {
  LearntBead bead = learn_bead(cropped.crops, facts, arm);
  if (bead.model.usable()) bead.model.clearance_px = cropped.clearance_px;
  return bead;
}

}  // namespace

std::size_t batch_size(const Films& films, const StackFacts& facts) {
  const auto pixels = [](std::size_t side, std::size_t frames) { return side * side * frames; };
  const std::size_t most =
      std::max(pixels(image_side(facts.roi_px), facts.z.size()),
               films.turn == nullptr ? 0 : pixels(turn_crop_side(facts.roi_px), kMaxTurnFrames));
  return std::max<std::size_t>(kBatchBytes / (most * pixel_bytes(films.stack->format().type)), 1);
}

std::vector<LearntBead> learn_batch(const Films& films, const Tables& tables, const StackFacts& facts,
                                    std::size_t first, std::size_t end, const ProgressFn& progress) {
  const bool filmed = films.turn != nullptr;
  // Times count in that of the stack. The film takes about as long again.
  const auto between = [&](double from, double to) {
    return [=, &progress](double share) { progress(std::lerp(from, to, share) / (filmed ? 2 : 1)); };
  };
  std::vector<Subject> subjects(end - first);
  for (std::size_t i = 0; i < subjects.size(); ++i) subjects[i].index = first + i;
  std::vector<LearntBead> beads(subjects.size());
  {
    const std::vector<CroppedBead> cropped = crop_beads(*films.stack, tables, subjects, between(0, 0.1));
    const auto learn = [&](std::int64_t i) {
      beads[i] = learn_cropped(cropped[i], facts, {});
      subjects[i] = as_two_bodies(subjects[i], beads[i], cropped[i].crops, tables, facts, filmed);
    };
    parallel_for(std::ssize(beads), learn, between(0.1, 0.9));
  }
  std::erase_if(subjects, [](const Subject& subject) { return !subject.arm; });
  {
    const std::vector<CroppedBead> cropped = crop_beads(*films.stack, tables, subjects, between(0.9, 0.9));
    const auto learn_again = [&](std::int64_t i) {
      LearntBead bead = learn_cropped(cropped[i], facts, subjects[i].arm);
      if (!bead.model.usable()) return;
      if (!filmed) assume_turning(bead, facts);
      beads[subjects[i].index - first] = std::move(bead);
    };
    parallel_for(std::ssize(subjects), learn_again, between(0.9, 1));
  }
  if (!filmed) return beads;

  std::vector<TurningSubject> turning;
  for (std::size_t i = 0; i < beads.size(); ++i) {
    if (beads[i].model.usable()) turning.push_back({first + i, beads[i].home, beads[i].model.clearance_px});
  }
  const std::vector<std::vector<Crop>> crops = crop_turn(*films.turn, tables, turning, kMaxTurnFrames);
  parallel_for(
      std::ssize(turning),
      [&](std::int64_t i) { learn_turning(beads[turning[i].index - first], crops[i], facts); },
      between(1, 2));
  return beads;
}

}  // namespace beadloop::calibrating
