#include "measuring.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/allan.hpp"
#include "analysis/known_values.hpp"

namespace beadloop {
namespace analysing {
namespace {

// Beads are taken together until they have so many pieces, which keeps every core busy.
constexpr std::size_t kBatchPieces = 256;
// A tether with fewer turns than this is relaxed.
constexpr double kRelaxedTurns = 0.5;

std::map<std::size_t, Triple> deviations_of(
    const std::function<std::vector<AllanPoint>(int axis)>& points_of) {
  std::map<std::size_t, Triple> deviations;
  for (int axis = 0; axis < 3; ++axis) {
    for (const AllanPoint& point : points_of(axis))
      deviations.try_emplace(point.frames, Physical().um).first->second[axis] = std::sqrt(point.variance);
  }
  return deviations;
}

struct MeasuredPiece : Measured {
  double period_s = kUnknown;
  std::array<PiecewiseAllan, 3> allan;
};

void take_steps(MeasuredPiece& result, const Piece& piece, double z_offset_um) {
  const Steps steps = find_steps(piece.um[2], piece.sampling.period_s);
  result.hopping = steps.hopping;
  for (const auto& [first, end, level_um] : steps.dwells)
    result.dwells.push_back({piece.sampling.time_s(first),
                             piece.sampling.time_s(end),
                             {level_um.value + z_offset_um, level_um.sigma},
                             first > 0,
                             end < piece.um[2].size()});
}

MeasuredPiece measure(Analysis analysis, Piece piece, bool is_reference, const AnalysisJob& job) {
  const auto wants = [&](Analysis part) {
    return analysis == part || (analysis == Analysis::report && !is_reference);
  };
  Sampling& sampling = piece.sampling;
  if (job.exposure_us) sampling.exposure_s = 1e-6 * *job.exposure_us;
  // Rounding and a camera's own idea of its frame rate stay within a percent.
  if (sampling.exposure_s > 1.01 * sampling.camera_period_s && analysis != Analysis::allan &&
      piece.findings.valid())
    throw InputError("the exposure of {:g} s is longer than a frame, {:g} s", sampling.exposure_s,
                     sampling.camera_period_s);

  MeasuredPiece result{{.frames = count_known(piece.um[2]), .findings = piece.findings}, sampling.period_s};
  result.extension_um = {mean_of_known(piece.um[2]) + job.pendulum.z_offset_um, error_of_mean(piece.um[2])};
  if (wants(Analysis::allan) || analysis == Analysis::report) {
    for (int axis = 0; axis < 3; ++axis) result.allan[axis] = PiecewiseAllan(piece.um[axis]);
  }
  if (wants(Analysis::steps)) take_steps(result, piece, job.pendulum.z_offset_um);
  if (wants(Analysis::twist) && count_known(piece.angle_rad) > 0) {
    result.angle_rad = {mean_of_known(piece.angle_rad), error_of_mean(piece.angle_rad)};
    Sampling of_angle = sampling;
    of_angle.noise = piece.noise_rad2;
    result.angle_variance = fit_well(piece.angle_rad, of_angle).variance;
  }
  if (wants(Analysis::force)) {
    const int axis = job.axis == "x" ? 0 : 1;
    Pendulum pendulum = job.pendulum;
    if (!job.field.empty()) pendulum.is_across = job.field != job.axis;
    if (piece.findings.valid())
      result.force = estimate_force({piece.um[axis], piece.um[2], piece.um[1 - axis], sampling}, pendulum);
    result.force.well.findings.add(piece.findings);
  }
  return result;
}

Measured joined_pieces(const Stretch& stretch, std::span<const MeasuredPiece> pieces) {
  Measured all{stretch};
  std::vector<Force> forces;
  std::vector<Hopping> hoppings;
  std::array<PiecewiseAllan, 3> allan;
  for (const MeasuredPiece& piece : pieces) {
    all.frames += piece.frames;
    all.findings.add(piece.findings);
    all.dwells.insert(all.dwells.end(), piece.dwells.begin(), piece.dwells.end());
    forces.push_back(piece.force);
    if (piece.hopping) hoppings.push_back(*piece.hopping);
    for (int axis = 0; axis < 3; ++axis) allan[axis].append(piece.allan[axis]);
  }
  all.force = joined(forces);
  if (!hoppings.empty()) all.hopping = joined(hoppings);
  for (const auto member : {&Measured::extension_um, &Measured::angle_rad, &Measured::angle_variance})
    all.*member = mean_of(pieces, member);
  const double period_s =
      mean_of(pieces, [](const MeasuredPiece& piece) { return Estimate{piece.period_s}; }).value;
  for (const auto& [frames, um] : deviations_of([&](int axis) { return allan[axis].points(); })) {
    if (period_s > 0) all.deviations_um[static_cast<double>(frames) * period_s] = um;
  }
  return all;
}

void fit_laws(MeasuredBead& bead, double temperature_k) {
  std::vector<ForcePoint> by_magnet;
  std::vector<ForcePoint> by_extension;
  for (const Measured& rest : bead.stretches) {
    by_magnet.push_back({{rest.stretch.watched[kBy]}, rest.force.by_spectrum});
    if (!(std::abs(rest.stretch.watched[kTurns]) > kRelaxedTurns))
      by_extension.push_back({rest.force.extension_um, rest.force.by_spectrum});
  }
  bead.law = fit_magnet_law(by_magnet);
  bead.chain = fit_worm_like_chain(by_extension, temperature_k);
}

/// The bead lags behind the magnet by the tether's torque over the trap's stiffness.
void add_torques(RotationCurve& curve, double temperature_k) {
  const auto turns_of = [](const RotationCurve::Point& point) { return point.rest->stretch.watched[kTurns]; };
  const RotationCurve::Point relaxed =
      std::ranges::min(curve.points, {}, [&](const auto& point) { return std::abs(turns_of(point)); });
  const Estimate& origin_rad = relaxed.rest->angle_rad;
  // The image may turn either way when the magnet turns forwards.
  const double sense = mean_of(curve.points, [&](const auto& point) {
                         return Estimate{(turns_of(point) - turns_of(relaxed)) *
                                         (point.rest->angle_rad.value - origin_rad.value)};
                       }).value;
  const Estimate variance =
      mean_of(curve.points, [](const auto& point) { return point.rest->angle_variance; });
  const double stiffness_pn_nm = 1e3 * kBoltzmannPnUmPerK * temperature_k / variance.value;
  for (RotationCurve::Point& point : curve.points) {
    const Estimate& angle_rad = point.rest->angle_rad;
    point.shift_rad = std::remainder(kTurnRad * (turns_of(point) - turns_of(relaxed)) -
                                         std::copysign(1, sense) * (angle_rad.value - origin_rad.value),
                                     kTurnRad);
    point.torque_pn_nm = {stiffness_pn_nm * point.shift_rad,
                          stiffness_pn_nm * std::hypot(angle_rad.sigma, origin_rad.sigma,
                                                       point.shift_rad * variance.sigma / variance.value)};
  }
}

void take_rotation_curves(MeasuredBead& bead, double temperature_k) {
  std::map<std::pair<std::uint32_t, double>, RotationCurve> curves;
  for (const Measured& rest : bead.stretches) {
    const auto& [by, turns] = rest.stretch.watched;
    if (std::isnan(turns + rest.extension_um.value) || rest.stretch.opening.is_reference != 0) continue;
    curves[{+rest.stretch.opening.state, std::isnan(by) ? INFINITY : by}].points.push_back({&rest});
  }
  for (auto& [force, curve] : curves) {
    std::ranges::sort(curve.points, {},
                      [](const RotationCurve::Point& point) { return point.rest->stretch.watched[kTurns]; });
    std::vector<RotationPoint> points;
    points.reserve(curve.points.size());
    for (const RotationCurve::Point& point : curve.points)
      points.push_back({point.rest->stretch.watched[kTurns], point.rest->extension_um.value,
                        point.rest->extension_um.sigma});
    if (points.front().turns == points.back().turns) continue;
    curve.kind = kind_of(points);
    add_torques(curve, temperature_k);
    bead.curves.push_back(std::move(curve));
  }
}

std::vector<Stretch> stretches_for(Analysis analysis, const SampleStore& store, std::uint32_t bead,
                                   const AnalysisJob& job, const FrontEnd& user) {
  const bool is_report = analysis == Analysis::report;
  std::vector<Stretch> stretches = stretches_of(
      store, bead,
      {job.settle_s, job.by_tolerance, {!is_report && !job.by.empty(), analysis == Analysis::twist}});
  if (analysis == Analysis::allan) {
    if (stretches.size() > 1)
      user.warn(
          fmt::format("bead {}: its zero, references, calibration, exposure or an axis change after {:.4g} "
                      "s, which adds to its deviations; --time can leave that out",
                      bead, stretches[0].closing.time_s));
    return {whole_of(store, bead)};
  }
  if (!is_report)
    std::erase_if(stretches, [](const Stretch& stretch) { return stretch.opening.is_reference != 0; });
  return stretches;
}

}  // namespace

void measure_beads(Analysis analysis, const SampleStore& store, const AnalysisJob& job, const FrontEnd& user,
                   const std::function<void(const MeasuredBead&)>& use) {
  const ProgressFn progress = user.progress_of("analysing");
  double done = 0;
  for (auto next = store.beads.begin(); next != store.beads.end();) {
    std::map<std::uint32_t, std::vector<Stretch>> batch;
    std::vector<std::pair<const Stretch*, std::size_t>> tasks;
    for (; next != store.beads.end() && tasks.size() < kBatchPieces; ++next) {
      for (const Stretch& stretch :
           batch[next->first] = stretches_for(analysis, store, next->first, job, user)) {
        for (std::size_t piece = 0; piece < stretch.pieces(); ++piece) tasks.emplace_back(&stretch, piece);
      }
    }
    std::vector<MeasuredPiece> pieces(tasks.size());
    const auto beads = static_cast<double>(batch.size());
    parallel_for(
        std::ssize(tasks),
        [&](std::int64_t i) {
          const auto [stretch, index] = tasks[i];
          pieces[i] =
              measure(analysis, Piece(store, *stretch, index), stretch->opening.is_reference != 0, job);
        },
        [&](double share) { progress((done + share * beads) / static_cast<double>(store.beads.size())); });
    done += beads;

    std::span<const MeasuredPiece> rest = pieces;
    for (const auto& [id, stretches] : batch) {
      MeasuredBead bead{id};
      for (const Stretch& stretch : stretches) {
        bead.stretches.push_back(joined_pieces(stretch, rest.first(stretch.pieces())));
        rest = rest.subspan(stretch.pieces());
      }
      fit_laws(bead, job.pendulum.temperature_k);
      take_rotation_curves(bead, job.pendulum.temperature_k);
      use(bead);
    }
  }
}

}  // namespace analysing

std::map<std::size_t, Triple> allan_deviations(const std::array<std::vector<double>, 3>& um) {
  return analysing::deviations_of([&](int axis) { return allan_variance(um[axis], um[axis].size() / 4); });
}

}  // namespace beadloop
