#include "campaign/viewing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace beadloop::test {
namespace {

constexpr double kWrongPx = 0.5;
constexpr double kWrongUm = 0.25;
constexpr double kMaxOffsetPx = 2;
constexpr int kRecoveryFrames = 5;

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  valid += other.valid;
  wrong += other.wrong;
  stand_ins += other.stand_ins;
  visible += other.visible;
  back += other.back;
  return *this;
}

Viewing::Viewing(const Instrument& instrument, const Film& film, const FramePool& pool,
                 const BackendOptions& options, bool with_z)
    : film_(&film), pool_(&pool), options_(options), offsets_(instrument.anchors.size()) {
  const Calibration& calibration = instrument.calibration;
  setup_ = RunSetup::of(with_z ? calibration : Calibration{calibration.roi_px, calibration.beads},
                        pool[0].format, 1);
  setup_.method = options.method;
  backend_ = make_tracker(setup_, pool, options_);
}

// A bead is added where it is seen, so one that cannot be seen is not.
void Viewing::change(std::size_t bead, int frame) {
  const auto id = static_cast<std::uint32_t>(bead);
  const sim::Place truth = (*film_)[frame].beads[bead];
  const ImageFormat& format = setup_.format;
  const std::span<const Look> looks = backend_->looks();
  for (std::size_t i = 0; i < setup_.beads.size(); ++i) {
    setup_.beads[i].start = {std::clamp(looks[i].to.x_px, 0.0, format.width - 1.0),
                             std::clamp(looks[i].to.y_px, 0.0, format.height - 1.0)};
  }
  const Point place{truth.x_px, truth.y_px};
  if (const std::optional<std::size_t> index = setup_.find(id)) {
    setup_.beads.erase(setup_.beads.begin() + static_cast<std::ptrdiff_t>(*index));
  } else if (id > setup_.beads.back().id && std::min(place.x_px, place.y_px) > 0 &&
             place.x_px < format.width - 1 && place.y_px < format.height - 1) {
    setup_.beads.push_back({id, place, place});
  }
  std::unique_ptr<Backend> next =
      make_next_tracker(*backend_, setup_, [&]() -> const FramePool& { return *pool_; }, options_);
  next->continue_from(*backend_);
  backend_ = std::move(next);
}

void Viewing::track(int frame) {
  if (const std::optional<std::size_t> bead = (*film_)[frame].changed_bead) change(*bead, frame);
  std::vector<Position> positions(setup_.beads.size());
  backend_->track((*pool_)[0], positions);
  for (std::size_t i = 0; i < positions.size(); ++i) judge(frame, setup_.beads[i].id, positions[i]);
}

void Viewing::judge(int frame, std::size_t bead, const Position& p) {
  const sim::Place truth = (*film_)[frame].beads[bead];
  std::optional<Point>& offset = offsets_[bead];
  const double room_px =
      std::min({truth.x_px, truth.y_px, setup_.format.width - truth.x_px, setup_.format.height - truth.y_px});
  if (frame == Film::kCalmFrames + Film::kAccidentFrames + kRecoveryFrames - 1 && offset && truth.present() &&
      2 * room_px > setup_.calibration->roi_px) {
    ++tally_.visible;
    if (p.valid()) ++tally_.back;
  }
  if (!p.valid()) return;
  ++tally_.valid;
  const auto let_pass = [](double error_px) { return std::clamp(error_px, -kMaxOffsetPx, kMaxOffsetPx); };
  if (!offset) offset = {let_pass(p.x_px - truth.x_px), let_pass(p.y_px - truth.y_px)};
  const sim::Place error{p.x_px - truth.x_px - offset->x_px, p.y_px - truth.y_px - offset->y_px,
                         (p.status & status::kNoZ) != 0 ? 0 : p.z_um - truth.z_um};
  if (std::abs(error.x_px) < kWrongPx && std::abs(error.y_px) < kWrongPx && std::abs(error.z_um) < kWrongUm)
    return;
  const auto is_on = [&](const Film::Bubble& bubble) {
    return std::hypot(bubble.centre.x_px - p.x_px, bubble.centre.y_px - p.y_px) < kMaxOffsetPx;
  };
  if (!truth.present() && (p.status & status::kNoZ) != 0 &&
      std::ranges::any_of((*film_)[frame].bubbles, is_on)) {
    ++tally_.stand_ins;
    return;
  }
  if (++tally_.wrong > 1) return;
  tally_.complaint = fmt::format(
      "{}: in frame {}, bead {} at z = {:.2f} is off by ({:.2f}, {:.2f}, {:.2f}) with status {}, misfit "
      "{:.1f}",
      film_->name(), frame, bead, truth.z_um, error.x_px, error.y_px, error.z_um, p.status, p.misfit);
}

}  // namespace beadloop::test
