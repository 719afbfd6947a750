#include "calibrate/batch.hpp"

#include <algorithm>
#include <numeric>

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
// A model that has all that is in the region leaves under this many times the noise.
constexpr double kMaxResidualOverNoise = 1.15;
// A neighbour that was missed is most of what is left beyond the noise. A marker that is taken for one only
// makes the model a little freer.
constexpr double kMaxExcessKept = 0.5;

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

/// A pixel's variance in counts squared, from one in the unit of BeadModel::residual.
double in_counts(const BeadModel& model, double variance) {
  return variance * (model.level() + model.noise_offset);
}

/// The variance that a model leaves of its stack, in counts squared.
double left_over(const BeadModel& model) {
  if (!model.usable()) return std::numeric_limits<double>::infinity();
  return in_counts(model, std::reduce(model.residual.begin(), model.residual.end(), 0.0) /
                              static_cast<double>(model.residual.size()));
}

bool may_have_missed_neighbour(const BeadModel& model) {
  return !model.usable() || left_over(model) > kMaxResidualOverNoise * in_counts(model, model.noise_gain);
}

bool explains_far_more(const BeadModel& model, const BeadModel& than) {
  if (!model.usable()) return false;
  const double noise = in_counts(model, model.noise_gain);
  return left_over(model) - noise < kMaxExcessKept * (left_over(than) - noise);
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
  std::vector<LearntBead> beads(end - first);
  // Reads the stack once for some beads. That takes about a tenth of the time.
  const auto learn_each = [&](std::span<Subject> subjects, double from, double to, const auto& learn) {
    const double read = std::lerp(from, to, 0.1);
    const std::vector<CroppedBead> cropped = crop_beads(*films.stack, tables, subjects, between(from, read));
    parallel_for(
        std::ssize(subjects),
        [&](std::int64_t i) { learn(subjects[i], cropped[i], beads[subjects[i].index - first]); },
        between(read, to));
  };

  std::vector<Subject> subjects(beads.size());
  for (std::size_t i = 0; i < subjects.size(); ++i) subjects[i].index = first + i;
  learn_each(subjects, 0, 0.8, [&](Subject& subject, const CroppedBead& cropped, LearntBead& bead) {
    bead = learn_cropped(cropped, facts, {});
    subject = as_two_bodies(subject, bead, cropped.crops, tables, facts, filmed);
  });

  std::erase_if(subjects, [](const Subject& subject) { return !subject.arm; });
  learn_each(subjects, 0.8, 0.9, [&](const Subject& subject, const CroppedBead& cropped, LearntBead& bead) {
    LearntBead as_two = learn_cropped(cropped, facts, subject.arm);
    if (!as_two.model.usable()) return;
    if (!filmed) assume_turning(as_two, facts);
    bead = std::move(as_two);
  });

  subjects.clear();
  for (std::size_t i = 0; i < beads.size(); ++i) {
    if (may_have_missed_neighbour(beads[i].model))
      subjects.push_back({.index = first + i, .needs_close_look = true});
  }
  learn_each(subjects, 0.9, 1, [&](const Subject& /*subject*/, const CroppedBead& cropped, LearntBead& bead) {
    if (cropped.crops[0].centres.size() == 1) return;
    LearntBead crowded = learn_cropped(cropped, facts, {});
    if (explains_far_more(crowded.model, bead.model)) bead = std::move(crowded);
  });
  for (LearntBead& bead : beads) {
    if (!bead.distinct)
      bead = {{.failure = "its rings cannot be told from a neighbour's; try a range nearer to focus"}};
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
