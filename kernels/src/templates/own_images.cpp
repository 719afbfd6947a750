#include "templates/own_images.hpp"

#include <algorithm>
#include <cmath>

#include "spline.hpp"
#include "templates/baking.hpp"
#include "templates/course.hpp"
#include "templates/guides.hpp"
#include "templates/turning.hpp"

namespace beadloop::kernels {
namespace {

// The core of a bead with an angle reaches this share of the region, which takes in a marker.
constexpr float kTurningCoreRadius = 0.33F;
// A guide that turns with its bead leaves out the optics' part. Its matrix is then off by this many times the
// root of that part's share of the energy, and otherwise by the second number.
constexpr float kGuideErrorPerShape = 0.3F;
constexpr float kUsualGuideError = 0.03F;
// A lump pulls the round image by up to this share of the shift that would change the rings as much as it
// does.
constexpr float kPullPerShape = 1.0F;

/// What calibration left beyond the noise, at a height in the intervals of an image.
float systematic_at(const TableWriter& writer, const Template& image, double z) {
  const BeadModel& model = *writer.model;
  const float residual =
      model.residual[std::min<std::size_t>(std::lround(z / image.knots_per_z), writer.grid.z_intervals)];
  return std::max(residual - model.noise_gain, 0.0F) / writer.contrast;
}

/// Each block gets the mean of those around it, since the bead may be a block off centre.
void write_blocks(const TableWriter& writer, const Plane& energies, const OwnImage& own, int knot) {
  const FitLayout& layout = writer.layout;
  const int place = own.block_energies + knot * layout.map_length;
  Plane sums = Plane::Zero(layout.blocks + 2, layout.blocks + 2);
  for (int y = 0; y < writer.roi_px; ++y) {
    for (int x = 0; x < writer.roi_px; ++x) sums(x / BL_BLOCK_PX + 1, y / BL_BLOCK_PX + 1) += energies(x, y);
  }
  std::fill_n(&writer.table[place], layout.map_length, -1.0F);
  for (int row = 0; row < layout.blocks; ++row) {
    for (int column = 0; column < layout.blocks; ++column)
      writer.table[place + block_index(layout, column, row)] = sums.block<3, 3>(column, row).mean();
  }
}

/// The guides and the blocks' energies of an image with these coefficients. `turning` is the part of them
/// that turns, or empty.
void write_guides(const TableWriter& writer, FitBead& bead, const Planes& planes, const Planes& turning) {
  const OwnImage& own = bead.own;
  const int side = writer.layout.side;
  const bool turns = turning.size() > 0;
  const FittedKnots region{centred_box(writer.roi_px, side), turns ? own.radius_px : 0};
  const FittedKnots core{
      centred_box(turns ? 2 * static_cast<int>(bead.core_radius_px) : writer.layout.core_px, side),
      bead.core_radius_px};
  const ImageCourse course(planes, region.box);
  bead.min_variance = std::numeric_limits<float>::infinity();
  for (int i = 0; i < guide_count(own.image.intervals); ++i) {
    const double z = 1.0 * i / BL_GUIDES_PER_KNOT;
    Drawing drawing(planes, z, own.image.knots_per_z);
    if (turns) drawing.turn_with(turning);
    Guide of_core = drawing.guide(core, BL_CORE_UNKNOWNS);
    Guide whole = drawing.guide(region, BL_WHOLE_UNKNOWNS);
    of_core.systematic = whole.systematic = systematic_at(writer, own.image, z);
    whole.to_end = static_cast<float>(course.to_end(z));
    whole.bend_z = static_cast<float>(course.bend(z));
    writer.write(own.image.guides, i, of_core);
    writer.write(own.whole_guides, i, whole);
    bead.min_variance =
        std::min(bead.min_variance, whole.energy / static_cast<float>(writer.roi_px * writer.roi_px));
    if (i % BL_GUIDES_PER_KNOT != 0) continue;
    const Plane energies = drawing.energies(region.box);
    write_blocks(writer, turns ? envelope_of(energies, 0) : energies, own, i / BL_GUIDES_PER_KNOT);
  }
}

/// For a bead without an angle. What is not round counts as left by the calibration, wherever a turn can put
/// it.
void write_round_image(const TableWriter& writer, FitBead& bead, const Planes& learnt) {
  OwnImage& own = bead.round;
  const Planes planes =
      writer.write_planes(quantised(round_planes(writer.grid, *writer.model, writer.roi_px)), own.image);
  own.radius_px = 0.5F * static_cast<float>(writer.roi_px);
  const int side = writer.layout.side;
  const FittedKnots region{centred_box(writer.roi_px, side), own.radius_px};
  const Box core = centred_box(writer.layout.core_px, side);
  const Planes shape = learnt - planes;
  const ImageCourse course(planes, region.box);
  for (int knot = 0; knot <= own.image.intervals; ++knot) {
    const Drawing drawing(planes, knot, own.image.knots_per_z);
    const Plane energies = drawing.energies_of(shape);
    const float systematic = systematic_at(writer, own.image, knot);
    Guide of_core = drawing.guide({core}, BL_CORE_UNKNOWNS);
    Guide whole = drawing.guide(region, BL_WHOLE_UNKNOWNS);
    const Plane in_region = within(energies, region.box);
    const float share = std::max(in_region.sum() / whole.energy, 1e-9F);
    of_core.systematic = systematic + within(energies, core).mean();
    whole.systematic = systematic + (radii_px(side) < own.radius_px).select(energies, 0).sum() /
                                        (std::numbers::pi_v<float> * own.radius_px * own.radius_px);
    whole.to_end = static_cast<float>(course.to_end(knot));
    whole.bend_z = static_cast<float>(course.bend(knot));
    // This fit sums its own matrix, so a guide can serve the heights up to the next knot too.
    for (int i = knot * BL_GUIDES_PER_KNOT;
         i < std::min((knot + 1) * BL_GUIDES_PER_KNOT, guide_count(own.image.intervals)); ++i) {
      writer.write(own.image.guides, i, of_core);
      writer.write(own.whole_guides, i, whole);
    }
    // The weights allow a block twice the systematic share of what is written here.
    write_blocks(writer, drawing.energies(region.box).max(envelope_of(in_region, BL_BLOCK_PX) / share), own,
                 knot);
    const Eigen::Vector3f offset = drawing.offset_against(learnt, region);
    writer.write(
        bead.round_offsets, knot,
        RoundOffset{offset.x(), offset.y(), offset.z(), kPullPerShape * std::sqrt(share / whole.sharp_xy)});
  }
}

/// For a bead with an angle: its mean over all angles, about the place where a search finds it.
void write_searched_image(const TableWriter& writer, FitBead& bead, const Planes& learnt) {
  Template& image = bead.round.image;
  const auto centre_at = [&](int knot) {
    const auto z = std::lround(std::clamp(knot, 0, image.intervals) / image.knots_per_z);
    const float* centre = &writer.model->turning.centre_px[2 * z];
    return Point{centre[0], centre[1]};
  };
  Planes means(learnt.rows(), learnt.cols());
  for (int i = 0; i < means.cols(); ++i)
    means.col(i) =
        writer.contrast * mean_around(writer.grid, plane_of(learnt, i), centre_at(i - 1)).reshaped();
  const Planes planes = writer.write_planes(quantised(means), image);
  for (int i = 0; i < guide_count(image.intervals); ++i) {
    const Drawing drawing(planes, 1.0 * i / BL_GUIDES_PER_KNOT, image.knots_per_z);
    writer.write(image.guides, i,
                 drawing.guide({centred_box(writer.layout.core_px, writer.layout.side)}, BL_CORE_UNKNOWNS));
  }
  for (int knot = 0; knot <= image.intervals; ++knot) {
    const Point centre = centre_at(knot);
    writer.write(bead.round_offsets, knot,
                 RoundOffset{static_cast<float>(centre.x_px), static_cast<float>(centre.y_px), 0, 0});
  }
}

void write_turning_images(const TableWriter& writer, FitBead& bead) {
  const BeadModel& model = *writer.model;
  const Planes turning = coefficients_of(model.turning.image);
  const Planes fixed = coefficients_of(model.image) - turning;
  // Turning gives each knot the spline's value, which must be a coefficient again.
  Planes upright = turning;
  samples_to_coefficients(upright);
  const float peak = fixed.cwiseAbs().maxCoeff() + upright.cwiseAbs().maxCoeff();
  Template& image = bead.own.image;
  Template of_turning{.planes = bead.turning};
  writer.write_planes(quantised(upright, peak), of_turning);
  writer.write_planes(quantised(fixed, peak), image);
  image.last_unit = 0.5F * static_cast<float>(writer.layout.side) * image.unit;
  bead.own.radius_px = turning_radius_px(writer.roi_px);
  bead.core_radius_px = std::floor(kTurningCoreRadius * static_cast<float>(writer.roi_px));

  const Planes round = round_planes(writer.grid, model, writer.roi_px);
  const Planes guided = (round + turning) / writer.contrast;
  write_guides(writer, bead, guided, turning / writer.contrast);
  write_searched_image(writer, bead, guided);
  const Eigen::VectorXf in_disc =
      (radii_px(writer.layout.side) < bead.own.radius_px).cast<float>().reshaped();
  const float optics = (in_disc.asDiagonal() * (fixed - round)).norm() / (writer.contrast * guided.norm());
  bead.max_last_error_bars *= kUsualGuideError / (kUsualGuideError + kGuideErrorPerShape * optics);
}

}  // namespace

void write_own_images(const TableWriter& writer, FitBead& bead) {
  bead.max_last_error_bars = BL_MAX_LAST_ERROR_BARS;
  if (bead.turning != 0) {
    write_turning_images(writer, bead);
    return;
  }
  const Planes planes =
      writer.write_planes(image_of(writer.grid, *writer.model, writer.roi_px), bead.own.image);
  write_guides(writer, bead, planes, {});
  if (bead.round.image.intervals > 0) write_round_image(writer, bead, planes);
}

}  // namespace beadloop::kernels
