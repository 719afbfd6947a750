#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "algorithm/types.h"
#include "core/calibration.hpp"
#include "core/image.hpp"
#include "core/method.hpp"
#include "filters/plan.hpp"
#include "formula.hpp"
#include "kernels/error_scale.hpp"
#include "templates/fit_tables.hpp"

namespace beadloop::kernels {

/// A job in the form that the kernels read. It is computed once, and is the same for every back end.
struct Tables {
  /// For images that need no more filters. `grain` is as in Job. Throws InputError if the beads, the image
  /// and the method do not go together.
  Tables(const Calibration& calibration, const ImageFormat& image, const Method& method, float grain = 1,
         Turns turns = Turns::ignored);

  /// For frames that must go through the calibration's filters. `regions_only` is as in FilterPlan. They
  /// share the plan of `like`, if that is given, which must be for the same frames, filters, region size and
  /// method.
  static Tables for_frames(const Calibration& calibration, const ImageFormat& frames, const Method& method,
                           bool regions_only, const Tables* like = nullptr);

  /// Makes the first search for each bead start here, and not at its home.
  void start_at(std::span<const Point> on_sensor);

  [[nodiscard]] PixelType region_type() const { return filters ? PixelType::f32 : format.type; }
  [[nodiscard]] bool filters_whole_frames() const { return filters && filters->job.whole_frames != 0; }

  [[nodiscard]] bool by_fit() const { return job.method == BL_FIT && job.z_intervals > 0; }

  /// What the fit keeps of all beads from frame to frame. The kernels set it up.
  [[nodiscard]] std::size_t memory_floats() const { return beads.size() * job.fit.memory_floats; }
  /// The tables of beads `first` to `end` - 1, with room for a vector to overrun them.
  [[nodiscard]] std::span<const float> floats_of(std::size_t first, std::size_t end) const;

  /// Its angle is within about half a turn of 0. Real-time-safe.
  [[nodiscard]] Position position(std::size_t bead, const Result& result) const;
  /// Widens the error bars of a position of a bead that has turned at most this far since its stack.
  /// Real-time-safe.
  void widen(std::size_t bead, double farthest_rad, Position& position) const;
  /// As Backend::parameters() gives them.
  [[nodiscard]] std::vector<float> parameters_of(std::span<const BeadState> states) const;

  /// Of the frames. The job describes them as they are after the filters.
  ImageFormat format;
  /// Null if there are none.
  std::shared_ptr<const FilterPlan> filters;
  ErrorScale error_scale;
  Job job{};
  std::optional<Formula> formula;
  double z_min_um = 0;
  double z_step_um = 0;
  /// How much scratch memory a team needs.
  int scratch_floats = 0;
  std::vector<Bead> beads;
  std::vector<BeadState> first_states;
  /// These leave each bead to itself.
  std::vector<Lead> first_leads;
  /// Each bead's table in turn: its templates for the fit, or else its radial weights and ring profiles.
  std::vector<float, HugePages<float>> floats;
  /// For the fit, each bead's BeadModel::centre_px.
  std::vector<std::vector<float>> centres_px;
  /// If any bead has an angle, each bead's, without its arrays.
  std::vector<Turning> turnings;

 private:
  /// Returns the floats that a bead needs.
  int lay_out_profiles(const Calibration& calibration);
  /// Moves the position of a bead with an angle to its pivot, and sets the angle.
  void add_turn(const Turning& turning, double angle_rad, float sigma_angle_rad, Position& position) const;
  void tabulate(const Calibration& calibration, const Method& method, std::size_t index);
};

}  // namespace beadloop::kernels
