#include "tables.hpp"

namespace beadloop::analysing {
namespace {

/// Names each column where its value is given.
class RowWriter {
 public:
  /// Starts a row. The table must outlive it.
  RowWriter(ResultTable& table, std::uint32_t bead, std::string remark = "") : table_(&table) {
    table.rows.push_back({{}, std::move(remark)});
    add("bead", bead);
  }

  RowWriter& add(const std::string& name, auto value, int digits = ResultTable::kExactly) {
    if (table_->rows.size() == 1) table_->columns.push_back({name, digits});
    table_->rows.back().values.push_back(static_cast<double>(value));
    return *this;
  }
  RowWriter& add_estimate(const std::string& name, const Estimate& estimate) {
    return add(name, estimate.value, 5).add("sigma_" + name, estimate.sigma, 3);
  }
  RowWriter& add_times(double start_s, double end_s) {
    return add("start_s", start_s, ResultTable::kMicroseconds)
        .add("end_s", end_s, ResultTable::kMicroseconds);
  }
  RowWriter& add_times(const Stretch& stretch) {
    return add_times(stretch.opening.time_s, stretch.closing.time_s);
  }
  RowWriter& add_channel(const std::string& by, const Stretch& stretch) {
    return by.empty() ? *this : add(by, stretch.watched[kBy], kChannelDigits);
  }

  /// As many as a number that was typed can have.
  static constexpr int kChannelDigits = 12;

 private:
  ResultTable* table_;
};

}  // namespace

ResultTable forces_table(const MeasuredBead& bead, const std::string& by) {
  ResultTable table;
  for (const Measured& rest : bead.stretches) {
    if (rest.stretch.opening.is_reference != 0) continue;
    const Force& force = rest.force;
    RowWriter(table, bead.bead, force.well.findings.text())
        .add_estimate("force_pn", force.by_spectrum)
        .add_estimate("force_allan_pn", force.by_allan)
        .add("extension_um", force.extension_um.value, 5)
        .add("corner_hz", force.well.corner_hz, 4)
        .add("frames", force.well.frames)
        .add_times(rest.stretch)
        .add_channel(by, rest.stretch)
        .add("valid", force.well.findings.valid())
        .add("reasons", force.well.findings.reasons)
        .add("peak_hz", force.well.peak_hz, 4)
        .add("sigma_extension_um", force.extension_um.sigma, 3)
        .add("drag_ratio", force.drag_ratio, 3);
  }
  return table;
}

ResultTable laws_table(const MeasuredBead& bead) {
  ResultTable table;
  if (!bead.law && !bead.chain) return table;
  MagnetLaw law = bead.law.value_or(MagnetLaw());
  law.terms.resize(2);
  const WormLikeChain chain = bead.chain.value_or(WormLikeChain());
  RowWriter(table, bead.bead)
      .add_estimate("force_0_pn", law.terms[0].force_pn)
      .add_estimate("decay", law.terms[0].decay)
      .add_estimate("second_force_0_pn", law.terms[1].force_pn)
      .add_estimate("second_decay", law.terms[1].decay)
      .add("law_misfit", law.misfit, 3)
      .add_estimate("contour_um", chain.contour_um)
      .add_estimate("persistence_um", chain.persistence_um)
      .add("chain_misfit", chain.misfit, 3);
  return table;
}

ResultTable allan_table(const MeasuredBead& bead) {
  ResultTable table;
  for (const Measured& rest : bead.stretches) {
    for (const auto& [tau_s, um] : rest.deviations_um)
      RowWriter(table, bead.bead, table.rows.empty() ? rest.findings.text() : "")
          .add("tau_s", tau_s, 6)
          .add("x_um", um[0], 5)
          .add("y_um", um[1], 5)
          .add("z_um", um[2], 5);
  }
  return table;
}

ResultTable rotation_table(const MeasuredBead& bead, const std::string& by) {
  ResultTable table;
  for (const auto& [points, kind] : bead.curves) {
    for (const auto& [rest, shift_rad, torque_pn_nm] : points) {
      RowWriter(table, bead.bead)
          .add("turns", rest->stretch.watched[kTurns], RowWriter::kChannelDigits)
          .add_estimate("extension_um", rest->extension_um)
          .add("angle_shift_rad", shift_rad, 4)
          .add_estimate("torque_pn_nm", torque_pn_nm)
          .add("coilable", kind == TetherKind::coilable)
          .add("nicked", kind == TetherKind::nicked)
          .add("double", kind == TetherKind::doubled)
          .add("frames", rest->frames)
          .add_times(rest->stretch)
          .add_channel(by, rest->stretch);
    }
  }
  return table;
}

ResultTable dwells_table(const MeasuredBead& bead, const std::string& by) {
  ResultTable table;
  for (const Measured& rest : bead.stretches) {
    Estimate before_um;
    for (const TimedDwell& dwell : rest.dwells) {
      const Estimate step_um{dwell.level_um.value - before_um.value,
                             std::hypot(dwell.level_um.sigma, before_um.sigma)};
      RowWriter(table, bead.bead)
          .add("dwell_s", dwell.end_s - dwell.start_s, 6)
          .add_estimate("level_um", dwell.level_um)
          .add_estimate("step_um", dwell.follows_step ? step_um : Estimate())
          .add("whole", dwell.follows_step && dwell.ends_in_step)
          .add_times(dwell.start_s, dwell.end_s)
          .add_channel(by, rest.stretch);
      before_um = dwell.level_um;
    }
  }
  return table;
}

ResultTable hopping_table(const MeasuredBead& bead, const std::string& by) {
  ResultTable table;
  for (const Measured& rest : bead.stretches) {
    if (!rest.hopping) continue;
    const Hopping& hopping = *rest.hopping;
    RowWriter(table, bead.bead)
        .add_estimate("step_um", hopping.step_um)
        .add_estimate("up_per_s", hopping.up_per_s)
        .add_estimate("down_per_s", hopping.down_per_s)
        .add("hops", hopping.hops)
        .add_times(rest.stretch)
        .add_channel(by, rest.stretch);
  }
  return table;
}

}  // namespace beadloop::analysing
