#pragma once

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "core/filter.hpp"
#include "core/huge_pages.hpp"
#include "core/image.hpp"
#include "core/position.hpp"
#include "filters/packed_maps.hpp"

namespace beadloop::kernels {

struct RecursiveStep {
  Recursion across;
  Recursion down;
  /// Whether the result divides the input.
  bool divides = false;
};

/// It takes the image to be periodic. Passes before and after it add and remove a margin.
struct FourierStep {
  Band band;
};

/// One sweep over a whole image of floats. Only the first may take other pixels.
struct FrameStep {
  /// Of the result.
  ImageFormat format;
  std::variant<Pass, RecursiveStep, FourierStep> work;
};

RegionJob unfiltered_job(const ImageFormat& frames);

/// A chain for frames of one format, in the form that the kernels read. It is the same for every back end.
class FilterPlan {
 public:
  /// Throws InputError if a map is not of the image's size, or if the image grows too large.
  FilterPlan(const FilterChain& chain, const ImageFormat& frames);

  /// Chooses the cheaper of filtering each region as the tracker loads it, and filtering whole frames first.
  /// With `regions_only`, throws InputError if the chain needs whole frames.
  void plan_regions(int roi_px, std::size_t beads, bool regions_only);

  /// Floats that are wide and high enough for any step.
  [[nodiscard]] ImageFormat largest_image() const;

  [[nodiscard]] Point to_sensor(Point p) const {
    return {step * p.x_px + origin.x_px, step * p.y_px + origin.y_px};
  }
  [[nodiscard]] Point from_sensor(Point p) const {
    return {(p.x_px - origin.x_px) / step, (p.y_px - origin.y_px) / step};
  }
  /// Throws InputError unless the beads lie on the sensor.
  [[nodiscard]] std::vector<Point> beads_from_sensor(std::span<const Point> beads) const;

  ImageFormat sensor;
  /// Its full scale is what a saturated area becomes, or infinity if the filters hide that.
  ImageFormat filtered;
  /// Sensor pixels in a filtered one, and where on the sensor the first is.
  double step = 1;
  Point origin;
  std::vector<float, HugePages<float>> constants;
  std::vector<FrameStep> steps;

  // These are set by plan_regions().

  std::vector<Pass> passes;
  RegionJob job{};
  /// Enough for the result of any pass but the last.
  int patch_px = 0;
  /// Of the first pass.
  std::optional<PackedMaps> packed_maps;

 private:
  [[nodiscard]] Pass pass_over_image(int kind, int width, int height) const;
  int append(std::span<const float> values);
  void add(const Pass& pass);
  void add_points(std::span<const Filter> filters);
  void add_resampling(const Filter& filter);
  void add_convolution(const Filter& filter);
  void add_recursion(const RecursiveStep& recursive);
  void add_fourier(Band band);
  /// The passes that do the same as the steps, or none.
  std::vector<Pass> local_passes();
};

}  // namespace beadloop::kernels
