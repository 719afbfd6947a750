// A back end: the kernels that follow each bead, and the field that vouches for its number.
#include <algorithm>
#include <cmath>

#include "field/field.hpp"
#include "followers.hpp"

namespace beadloop::kernels {
namespace {

std::vector<Field::Member> members_of(std::span<const Seat> seats) {
  std::vector<Field::Member> members;
  for (const Seat& seat : seats) {
    const Bead& bead = seat.group->tables->beads[seat.index];
    const Place start = seat.group->tables->first_leads[seat.index].home;
    members.push_back({seat.bead.id,
                       Eigen::Vector2i(bead.home_x, bead.home_y).cast<float>(),
                       {start.x, start.y},
                       bead.reach_px,
                       bead.usable != 0,
                       seat.inherited});
  }
  return members;
}

/// What is known of a bead's angle from earlier frames.
struct Winding {
  double last_rad = 0;
  double farthest_rad = 0;

  /// Adds the whole turns that bring an angle nearest to the last one.
  void unwrap(double& angle_rad) {
    if (std::isnan(angle_rad)) return;
    angle_rad = last_rad += std::remainder(angle_rad - last_rad, kTurnRad);
    farthest_rad = std::max(farthest_rad, std::abs(angle_rad));
  }
};

class Tracker final : public Backend {
 public:
  /// There may be no beads.
  Tracker(const RunSetup& setup, const Tracker* earlier, const PoolFn& pool, const BackendOptions& options)
      : seats_(
            seat_beads(setup, earlier == nullptr ? std::span<const Seat>() : earlier->seats_, pool, options)),
        followers_(seats_, options, earlier == nullptr ? nullptr : &earlier->followers_),
        sensor_px_(1 / scale_of(setup.calibration->filters)),
        pool_(earlier == nullptr ? &pool() : nullptr),
        findings_(seats_.size()),
        field_(members_of(seats_), seats_.empty() ? Job{} : seats_[0].group->tables->job,
               [this](std::size_t bead, const Lead& lead) { followers_.lead(bead, lead); }) {
    for (const Seat& seat : seats_) rows_.push_back({seat.group->tables.get(), seat.index});
    looks_.reserve(seats_.size() + kMaxProbes);
  }

  [[nodiscard]] std::string description() const override { return followers_.description(); }

  void attach(const FramePool& pool) override { followers_.attach(pool, std::exchange(pool_, &pool)); }

  void start(const ImageView& frame, std::span<Position> positions) override {
    positions_ = positions;
    vetted_ = 0;
    followers_.start(frame, findings_);
  }

  std::size_t finish(std::size_t least) override {
    if (vetted_ == findings_.size()) return vetted_;
    const std::size_t witnesses = field_.witnesses();
    std::size_t found = followers_.await(vetted_ == 0 ? std::max(least, witnesses) : least);
    if (vetted_ == 0 && !field_.read_shift(std::span(findings_).first(witnesses))) {
      found = followers_.await(findings_.size());
      field_.read_shift(findings_);
    }
    for (; vetted_ < found; ++vetted_) {
      const Finding& finding = findings_[vetted_];
      positions_[vetted_] = field_.vet(vetted_, finding)
                                ? rows_[vetted_].tables->position(rows_[vetted_].index, finding.result)
                                : Position{.status = status::kLost | (finding.result.status & status::kNoZ)};
      Row& row = rows_[vetted_];
      row.winding.unwrap(positions_[vetted_].angle_rad);
      row.tables->widen(row.index, row.winding.farthest_rad, positions_[vetted_]);
    }
    if (vetted_ == findings_.size()) field_.end_frame(findings_);
    return vetted_;
  }

  [[nodiscard]] std::vector<float> parameters() override { return followers_.parameters(); }

  [[nodiscard]] std::span<const Look> looks() override {
    const auto add = [&](const Field::Path& path) {
      looks_.push_back({on_sensor(path.from), on_sensor(path.to)});
    };
    looks_.clear();
    for (std::size_t bead = 0; bead < findings_.size(); ++bead) add(field_.path_of(bead));
    std::ranges::for_each(field_.probe_paths(), add);
    return looks_;
  }

  [[nodiscard]] Point locate(std::span<Point> places) const override {
    for (std::size_t bead = 0; bead < places.size(); ++bead)
      places[bead] = on_sensor(field_.expected_place(bead));
    return {sensor_px_ * field_.shift().x(), sensor_px_ * field_.shift().y()};
  }

  void continue_from(const Backend& backend) override {
    const auto& earlier = dynamic_cast<const Tracker&>(backend);
    pool_ = earlier.pool_;
    auto seat = seats_.begin();
    for (std::size_t i = 0; i < earlier.seats_.size(); ++i) {
      const Seat& old = earlier.seats_[i];
      while (seat != seats_.end() && seat->bead.id < old.bead.id) ++seat;
      const bool stays = seat != seats_.end() && seat->bead.id == old.bead.id;
      if (!stays || !seat->inherited) followers_.retire(old);
      if (stays && seat->bead.has_model_of(old.bead))
        rows_[seat - seats_.begin()].winding = earlier.rows_[i].winding;
    }
    field_.continue_from(earlier.field_);
  }

  void reset() override {
    followers_.reset();
    field_.reset();
    for (Row& row : rows_) row.winding = {};
  }

 private:
  /// All that a frame needs of a seat.
  struct Row {
    const Tables* tables;
    std::size_t index;
    Winding winding{};
  };

  [[nodiscard]] Point on_sensor(const Offset& place) const {
    const FilterPlan* filters = rows_[0].tables->filters.get();
    const Point point{place.x(), place.y()};
    return filters == nullptr ? point : filters->to_sensor(point);
  }

  // The next tracker is made from these two while this one runs, and reads only what never changes in them.
  std::vector<Seat> seats_;
  Followers followers_;

  std::vector<Row> rows_;
  /// In a pixel that the kernels see.
  double sensor_px_;
  const FramePool* pool_;
  std::vector<Finding> findings_;
  Field field_;
  std::span<Position> positions_;
  std::size_t vetted_ = 0;
  std::vector<Look> looks_;
};

}  // namespace
}  // namespace beadloop::kernels

namespace beadloop {

std::unique_ptr<Backend> make_backend(const Calibration& calibration, const FramePool& pool,
                                      const BackendOptions& options) {
  check_beads(calibration.beads, pool[0].format);
  // A tracker reads its calibrations only while it is made, so this one need not be copied.
  RunSetup setup = RunSetup::sharing(
      std::shared_ptr<const Calibration>(std::shared_ptr<void>(), &calibration), pool[0].format, 1);
  setup.method = options.method;
  return make_tracker(setup, pool, options);
}

std::unique_ptr<Backend> make_tracker(const RunSetup& setup, const FramePool& pool,
                                      const BackendOptions& options) {
  return std::make_unique<kernels::Tracker>(
      setup, nullptr, [&]() -> const FramePool& { return pool; }, options);
}

std::unique_ptr<Backend> make_next_tracker(const Backend& earlier, const RunSetup& setup, const PoolFn& pool,
                                           const BackendOptions& options) {
  return std::make_unique<kernels::Tracker>(setup, &dynamic_cast<const kernels::Tracker&>(earlier), pool,
                                            options);
}

}  // namespace beadloop
