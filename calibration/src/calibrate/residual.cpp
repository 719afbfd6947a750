#include "calibrate/residual.hpp"

#include <algorithm>
#include <cmath>

namespace beadloop::calibrating {
namespace {

// A pixel is faulty when it lies beyond all four next to it by so many standard deviations, and by this share
// of the rings there, which a sharp peak that is not learnt yet can give.
constexpr float kFaultSigmas = 6;
constexpr float kFaultShare = 0.3F;
// No pixel is scaled up by more than this, however steep the light.
constexpr float kMinLight = 0.1F;

Box overlap(Box a, Box b) {
  return {std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
          std::min(a.bottom, b.bottom)};
}

/// The pixels of a result that take all their four values from inside a box, when read `offset` further on.
Box readable(Box box, Point offset) {
  const int x = Stencil::of_samples(offset.x_px).first;
  const int y = Stencil::of_samples(offset.y_px).first;
  return {box.left - x, box.top - y, box.right - 3 - x, box.bottom - 3 - y};
}

void keep_only(Box box, Plane& plane) {
  const auto size = static_cast<int>(plane.rows());
  plane.topRows(std::clamp(box.left, 0, size)).setZero();
  plane.bottomRows(std::clamp(size - 1 - box.right, 0, size)).setZero();
  plane.leftCols(std::clamp(box.top, 0, size)).setZero();
  plane.rightCols(std::clamp(size - 1 - box.bottom, 0, size)).setZero();
}

/// The pixels of its crop that every layer has the knots for.
Box drawn_pixels(const Sighting& sighting, int side) {
  const int last = sighting.crop->pixels.view().format.width - 1;
  Box box{0, 0, last, last};
  for (const Pose& pose : sighting.poses) {
    const Point origin = in_crop(pose.origin, *sighting.crop);
    box = overlap(box,
                  readable({0, 0, side - 1, side - 1}, {0.5 * side - origin.x_px, 0.5 * side - origin.y_px}));
  }
  return box;
}

/// The crop is larger than the region, and its rim goes by the nearest blocks.
Plane weights_by_pixel(const Plane& blocks, const Sighting& sighting, int size) {
  if (blocks.size() == 0) return Plane::Ones(size, size);
  const auto block_of = [&](int place) {
    return std::clamp(place / BL_BLOCK_PX, 0, static_cast<int>(blocks.rows()) - 1);
  };
  Plane weights(size, size);
  for (int y = 0; y < size; ++y) {
    const int row = block_of(y - sighting.region_top);
    if (y > 0 && row == block_of(y - 1 - sighting.region_top)) {
      weights.col(y) = weights.col(y - 1);
      continue;
    }
    for (int x = 0; x < size; ++x) weights(x, y) = blocks(block_of(x - sighting.region_left), row);
  }
  return weights;
}

/// Sets the weight to 0 where a residual stands out alone. The rim of a crop is never drawn, and is not
/// tested.
void leave_out_faults(const StackModel& model, Residual& seen) {
  const Eigen::Index size = seen.residual.rows();
  const float contrast = model.level + model.noise_offset;
  // A tangent to the square root errs on the lenient side, and is quicker.
  const float per_count = 0.5F * kFaultSigmas * std::sqrt(model.noise_gain / contrast);
  const float level = model.level;
  const float* residual = seen.residual.data();
  const float* intensity = seen.intensity.data();
  float* weight = seen.weight.data();
  for (Eigen::Index i = size; i < seen.weight.size() - size; ++i) {
    const float left = residual[i - 1];
    const float right = residual[i + 1];
    const float above = residual[i - size];
    const float below = residual[i + size];
    // Lists of values would not be vectorised.
    // NOLINTBEGIN(modernize-min-max-use-initializer-list)
    const float highest = std::max(std::max(left, right), std::max(above, below));
    const float lowest = std::min(std::min(left, right), std::min(above, below));
    // NOLINTEND(modernize-min-max-use-initializer-list)
    const float rings = intensity[i] - level;
    const float leeway = per_count * (2 * contrast + rings) + kFaultShare * std::abs(rings);
    const float kept = weight[i];
    weight[i] = std::max(residual[i] - highest, lowest - residual[i]) < leeway ? kept : 0.0F;
  }
}

}  // namespace

Plane pixels_of(const Crop& crop) {
  const ImageView view = crop.pixels.view();
  Plane pixels(view.format.width, view.format.height);
  with_pixel_type(view.format.type,
                  [&]<class Pixel>(Pixel) { std::copy_n(view.row<Pixel>(0), pixels.size(), pixels.data()); });
  return pixels;
}

Residual::Residual(const StackModel& model, const Sighting& sighting, const Plane& block_weights) {
  const Crop& crop = *sighting.crop;
  const ImageFormat format = crop.pixels.view().format;
  const int size = format.width;
  const int side = model.layers[0].side();
  const auto drawn = [&](std::size_t i) {
    return model.layers[i].drawn(in_crop(sighting.poses[i].origin, crop), sighting.poses[i].z, size);
  };
  intensity = drawn(0);
  for (std::size_t i = 1; i < model.layers.size(); ++i) intensity += drawn(i);

  Plane gains;
  if (model.pattern != nullptr) {
    const Point home = in_crop(model.home, crop);
    gains = filtered(*model.pattern, Stencil::of_samples(0.5 * side - home.x_px),
                     Stencil::of_samples(0.5 * side - home.y_px), size, Beyond::edge);
  }
  const Plane pixels = pixels_of(crop);
  const Eigen::ArrayXf across =
      sighting.light + sighting.tilt_x * (Eigen::ArrayXf::LinSpaced(size, 0, static_cast<float>(size - 1)) -
                                          static_cast<float>(sighting.tilt_origin.x_px));
  const float offset = sighting.black - sighting.light * model.noise_offset;
  residual.resize(size, size);
  Eigen::ArrayXf light(size);
  for (int y = 0; y < size; ++y) {
    light = across + sighting.tilt_y * static_cast<float>(y - sighting.tilt_origin.y_px);
    if (model.pattern != nullptr) light *= 1 + gains.col(y);
    residual.col(y) = (pixels.col(y) - offset) / light.max(kMinLight * sighting.light) -
                      (intensity.col(y) + model.noise_offset);
  }
  // A saturated pixel only says that the light is no less.
  if (pixels.maxCoeff() >= format.full_scale)
    residual = (pixels >= format.full_scale).select(residual.max(0), residual);

  weight = weights_by_pixel(block_weights, sighting, size);
  leave_out_faults(model, *this);
  keep_only(sighting.fitted() ? overlap(drawn_pixels(sighting, side), {1, 1, size - 2, size - 2})
                              : Box{0, 0, -1, -1},
            weight);
  // This also clears what is not a number.
  std::transform(weight.data(), weight.data() + weight.size(), residual.data(), residual.data(),
                 [](float share, float value) { return share > 0 ? value : 0.0F; });
}

Plane in_grid_of(std::size_t layer, const Sighting& sighting, const Plane& values, int side) {
  const Point origin = in_crop(sighting.poses[layer].origin, *sighting.crop);
  return filtered(values, Stencil::of_samples(origin.x_px - 0.5 * side),
                  Stencil::of_samples(origin.y_px - 0.5 * side), side, Beyond::zero);
}

Plane always_covered(std::span<const Sighting> sightings, int side) {
  Box box{0, 0, side - 1, side - 1};
  for (const Sighting& sighting : sightings) {
    const Point origin = in_crop(sighting.poses[0].origin, *sighting.crop);
    box = overlap(
        box, readable(drawn_pixels(sighting, side), {origin.x_px - 0.5 * side, origin.y_px - 0.5 * side}));
  }
  Plane covered = Plane::Ones(side, side);
  keep_only(box, covered);
  return covered;
}

}  // namespace beadloop::calibrating
