#include "filters/plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/error.hpp"
#include "core/regions.hpp"
#include "filters/recursion.hpp"

namespace beadloop::kernels {
namespace {

// Arrays start on a cache line, and a vector load may run this far past their end.
constexpr std::size_t kLineFloats = 16;
constexpr int kLongestReachPx = BL_MAX_TAPS / 2;
constexpr float kNeverSaturated = std::numeric_limits<float>::infinity();

// Costs for a pixel, in multiplications.
constexpr double kPassCost = 6;
constexpr double kSectionCost = 24;

static_assert(BL_MAX_PASSES == 2 * kMostFilters + 1);

/// The least even length from `length` on that has no prime factor above 5.
int fast_length(int length) {
  for (int half = (length + 1) / 2;; ++half) {
    int rest = half;
    for (const int prime : {2, 3, 5}) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest == 1) return 2 * half;
  }
}

double constant_gain(const Recursion& recursion) {
  double gain = recursion.own;
  for (const Section& k : std::span(&recursion.section[0], recursion.sections))
    gain += (k.before_s + k.after_s) * k.steady_s + (k.before_t + k.after_t) * k.steady_t;
  return gain;
}

double cost_of(const Pass& pass) {
  return kPassCost + (pass.kind == BL_POINT ? 0 : pass.columns * pass.rows);
}

double cost_of(const FrameStep& step) {
  const auto* pass = std::get_if<Pass>(&step.work);
  const auto* recursive = std::get_if<RecursiveStep>(&step.work);
  const double each =
      pass != nullptr ? cost_of(*pass) : 4 * kPassCost + kSectionCost * recursive->across.sections;
  return each * step.format.width * step.format.height;
}

}  // namespace

RegionJob unfiltered_job(const ImageFormat& frames) {
  return {.width = frames.width,
          .height = frames.height,
          .bytes = static_cast<int>(pixel_bytes(frames.type)),
          .full_scale = frames.full_scale,
          .point = {.weights = -1, .offsets = -1},
          .point_only = 1};
}

FilterPlan::FilterPlan(const FilterChain& chain, const ImageFormat& frames)
    : sensor(frames),
      filtered{frames.width, frames.height, PixelType::f32, frames.full_scale},
      constants(kLineFloats) {
  auto next = chain.begin();
  do {
    const auto points =
        std::span(next, std::find_if(next, chain.end(), [](const Filter& f) { return !f.map; }));
    if (!points.empty() || (steps.empty() && (frames.type != PixelType::f32 || chain.empty())))
      add_points(points);
    next += std::ssize(points);
    if (next == chain.end()) break;
    const Filter& filter = *next++;
    const auto number = [&](int i) { return static_cast<float>(filter.numbers[i]); };
    const auto runs = [&](Direction direction) { return (filter.directions & direction) != 0; };
    if (filter.resamples()) {
      add_resampling(filter);
    } else if (filter.kind == FilterKind::convolve) {
      add_convolution(filter);
    } else if (filter.kind == FilterKind::recursive) {
      add_recursion({recursion_of(filter.numbers, runs(kRight), runs(kLeft)),
                     recursion_of(filter.numbers, runs(kDown), runs(kUp))});
    } else if (filter.kind == FilterKind::gaussian || filter.kind == FilterKind::flatten) {
      const Recursion blur = gaussian_recursion(filter.numbers[0]);
      add_recursion({blur, blur, filter.kind == FilterKind::flatten});
    } else if (filter.kind == FilterKind::bandpass) {
      add_fourier({number(0), number(1)});
    } else {
      add_fourier(filter.kind == FilterKind::lowpass ? Band{number(0), 0} : Band{0, number(0)});
    }
  } while (next != chain.end());
}

ImageFormat FilterPlan::largest_image() const {
  ImageFormat largest{sensor.width, sensor.height, PixelType::f32};
  for (const FrameStep& frame_step : steps) {
    largest.width = std::max(largest.width, frame_step.format.width);
    largest.height = std::max(largest.height, frame_step.format.height);
  }
  return largest;
}

// Binning may drop the last rows and columns.
std::vector<Point> FilterPlan::beads_from_sensor(std::span<const Point> beads) const {
  check_beads(beads, sensor);
  std::vector<Point> places;
  for (const Point& bead : beads) {
    const Point place = from_sensor(bead);
    places.push_back({std::clamp(place.x_px, -0.5, filtered.width - 0.501),
                      std::clamp(place.y_px, -0.5, filtered.height - 0.501)});
  }
  return places;
}

Pass FilterPlan::pass_over_image(int kind, int width, int height) const {
  if (static_cast<double>(width) * height > kMostPixels)
    throw InputError("the filters need an image of {}x{} pixels, which is too large", width, height);
  return {kind, filtered.width, filtered.height, width, height, 1, 1, 0, 0, -1, -1};
}

int FilterPlan::append(std::span<const float> values) {
  const std::size_t start = constants.size() - kLineFloats;
  const std::size_t end = start + (values.size() + 2 * kLineFloats - 1) / kLineFloats * kLineFloats;
  if (end > std::numeric_limits<int>::max()) throw InputError("the filters' maps need over 8 GB");
  constants.resize(end, 1);
  std::ranges::copy(values, &constants[start]);
  return static_cast<int>(start);
}

void FilterPlan::add(const Pass& pass) {
  filtered.width = pass.width;
  filtered.height = pass.height;
  steps.push_back({filtered, pass});
}

void FilterPlan::add_points(std::span<const Filter> filters) {
  Pass pass = pass_over_image(BL_POINT, filtered.width, filtered.height);
  pass.pitch = static_cast<int>((pass.width + kLineFloats - 1) / kLineFloats * kLineFloats);
  const std::size_t count = filters.empty() ? 0 : static_cast<std::size_t>(pass.pitch) * pass.height;
  std::vector<float> gains(count, 1);
  std::vector<float> offsets(count, 0);
  for (const Filter& filter : filters) {
    const PixelMap& map = *filter.map;
    if (map.width != pass.width || map.height != pass.height) {
      throw InputError("the filter {} has {}x{} pixels, but the images that reach it have {}x{}", filter.spec,
                       map.width, map.height, pass.width, pass.height);
    }
    const auto mean = static_cast<float>(std::reduce(map.values.begin(), map.values.end(), 0.0) /
                                         static_cast<double>(map.values.size()));
    for (std::size_t i = 0; i < map.values.size(); ++i) {
      const std::size_t at = i / map.width * pass.pitch + i % map.width;
      const float value = map.values[i];
      if (filter.kind == FilterKind::dark) offsets[at] -= value;
      if (filter.kind == FilterKind::background) offsets[at] -= value - mean;
      if (filter.kind == FilterKind::gain) offsets[at] *= value;
      if (filter.kind == FilterKind::gain || (filter.kind == FilterKind::mask && value == 0))
        gains[at] *= value;
    }
  }
  if (std::ranges::any_of(gains, [](float gain) { return gain != 1; })) pass.weights = append(gains);
  if (std::ranges::any_of(offsets, [](float offset) { return offset != 0; })) pass.offsets = append(offsets);
  if (std::ranges::count(gains, 0.0F) > 0) {
    pass.masked = 1;
    pass.left = pass.top = -1;
    pass.columns = pass.rows = 3;
  }
  // From here on a pixel may be a saturated one, for all but the odd one in a hundred.
  std::vector<float> limits;
  for (std::size_t at = 0; at < count && std::isfinite(filtered.full_scale); ++at) {
    if (gains[at] > 0 && std::cmp_less(at % pass.pitch, pass.width))
      limits.push_back(filtered.full_scale * gains[at] + offsets[at]);
  }
  if (!filters.empty()) {
    const auto low = limits.begin() + std::ssize(limits) / 100;
    std::ranges::nth_element(limits, low);
    filtered.full_scale = limits.empty() ? kNeverSaturated : *low;
  }
  add(pass);
}

void FilterPlan::add_resampling(const Filter& filter) {
  const double scale = filter.scale();
  const auto scaled = [&](int length) { return std::max(static_cast<int>(length * scale + 1e-6), 1); };
  Pass pass = pass_over_image(BL_RESAMPLE, scaled(filtered.width), scaled(filtered.height));
  const bool bins = filter.kind == FilterKind::bin;
  pass.columns = pass.rows = bins ? static_cast<int>(filter.numbers[0]) : (filter.nearest ? 1 : 2);
  std::vector<float> table;
  // How far the nearest pixels lie from where they stand for, on average.
  Point shift;
  for (int i = 0; i < std::max(pass.width, pass.height); ++i) {
    const double place = (i + 0.5) / scale - 0.5;
    const double first = bins ? i * pass.columns : std::floor(place + (filter.nearest ? 0.5 + 1e-9 : 0));
    table.push_back(static_cast<float>(first));
    if (bins || filter.nearest) {
      table.insert(table.end(), pass.columns, 1.0F / static_cast<float>(pass.columns));
    } else {
      table.insert(table.end(), {static_cast<float>(first + 1 - place), static_cast<float>(place - first)});
    }
    if (filter.nearest && i < pass.width) shift.x_px += (first - place) / pass.width;
    if (filter.nearest && i < pass.height) shift.y_px += (first - place) / pass.height;
  }
  pass.weights = append(table);
  origin = to_sensor({0.5 / scale - 0.5 + shift.x_px, 0.5 / scale - 0.5 + shift.y_px});
  step /= scale;
  add(pass);
}

void FilterPlan::add_convolution(const Filter& filter) {
  Pass pass = pass_over_image(BL_CONVOLVE, filtered.width, filtered.height);
  pass.columns = filter.columns;
  pass.rows = static_cast<int>(filter.numbers.size()) / filter.columns;
  pass.left = -(pass.columns - 1) / 2;
  pass.top = -(pass.rows - 1) / 2;
  pass.bias = static_cast<float>(filter.bias);
  const std::vector<float> weights(filter.numbers.rbegin(), filter.numbers.rend());
  pass.weights = append(weights);
  const bool averages = std::ranges::min(weights) >= 0 && std::ranges::max(weights) > 0;
  filtered.full_scale = averages
                            ? filtered.full_scale * std::reduce(weights.begin(), weights.end()) + pass.bias
                            : kNeverSaturated;
  add(pass);
}

void FilterPlan::add_recursion(const RecursiveStep& recursive) {
  const auto gain = static_cast<float>(constant_gain(recursive.across) * constant_gain(recursive.down));
  const auto averages = [](const Recursion& recursion) {
    const std::vector<float> weights = response_of(recursion, kLongestReachPx);
    return !weights.empty() && std::ranges::min(weights) > -1e-4F * std::ranges::max(weights);
  };
  const bool keeps_scale =
      !recursive.divides && gain > 0 && averages(recursive.across) && averages(recursive.down);
  filtered.full_scale = keeps_scale ? filtered.full_scale * gain : kNeverSaturated;
  steps.push_back({filtered, recursive});
}

// The margin is wide enough that the response has died down before it meets the opposite edge.
void FilterPlan::add_fourier(Band band) {
  const int margin = std::max(static_cast<int>(2.5F * std::max(band.shortest_px, band.longest_px)), 64);
  const int one = append(std::vector{1.0F});
  const auto add_shift = [&](int width, int height, int shift) {
    Pass pass = pass_over_image(BL_CONVOLVE, width, height);
    pass.left = pass.top = shift;
    pass.weights = one;
    add(pass);
  };
  const ImageFormat image = filtered;
  add_shift(fast_length(image.width + 2 * margin), fast_length(image.height + 2 * margin), -margin);
  band.scale = 1 / (static_cast<float>(filtered.width) * static_cast<float>(filtered.height));
  steps.push_back({filtered, FourierStep{band}});
  if (band.longest_px > 0) filtered.full_scale = kNeverSaturated;
  add_shift(image.width, image.height, margin);
}

std::vector<Pass> FilterPlan::local_passes() {
  std::vector<Pass> local;
  for (const FrameStep& frame_step : steps) {
    if (std::holds_alternative<FourierStep>(frame_step.work)) return {};
    const auto* recursive = std::get_if<RecursiveStep>(&frame_step.work);
    if (recursive == nullptr) {
      local.push_back(std::get<Pass>(frame_step.work));
      continue;
    }
    const auto [width, height, type, full_scale] = frame_step.format;
    // On a region a convolution with the response does less work than the recursion, which needs a run-up.
    for (const bool across : {true, false}) {
      const std::vector<float> weights =
          response_of(across ? recursive->across : recursive->down, kLongestReachPx);
      if (weights.empty()) return {};
      Pass& pass =
          local.emplace_back(Pass{BL_CONVOLVE, width, height, width, height, 1, 1, 0, 0, append(weights)});
      (across ? pass.columns : pass.rows) = static_cast<int>(weights.size());
      (across ? pass.left : pass.top) = -static_cast<int>(weights.size() / 2);
      pass.divides = !across && recursive->divides ? 1 : 0;
    }
  }
  return local;
}

void FilterPlan::plan_regions(int roi_px, std::size_t beads, bool regions_only) {
  passes = local_passes();
  if (passes.empty() && regions_only)
    throw InputError("a kernel binary cannot run a Fourier filter, or one that reaches over {} px",
                     kLongestReachPx);
  double region_cost = 0;
  int width = roi_px;
  int height = roi_px;
  for (int i = static_cast<int>(passes.size()) - 1; i >= 0; --i) {
    const Pass& pass = passes[i];
    region_cost += cost_of(pass) * width * height;
    if (i + 1 < std::ssize(passes)) patch_px = std::max({patch_px, width, height});
    const auto widest = [&](int length, int image, int Rect::* first, int Rect::* last) {
      int most = 0;
      for (int start = 0; start + length <= image; ++start) {
        Rect rect{};
        rect.*first = start;
        rect.*last = start + length - 1;
        const Rect source = source_of(pass, constants.data(), rect);
        most = std::max(most, source.*last - source.*first + 1);
      }
      return most;
    };
    width = widest(width, pass.width, &Rect::left, &Rect::right);
    height = widest(height, pass.height, &Rect::top, &Rect::bottom);
  }
  const auto frame_cost = [&] {
    return std::transform_reduce(steps.begin(), steps.end(), 0.0, std::plus(),
                                 [](const FrameStep& s) { return cost_of(s); });
  };
  // A single pass costs little more than the load that it is part of.
  const bool whole_frames = passes.empty() || (!regions_only && passes.size() > 1 &&
                                               region_cost * static_cast<double>(beads) > 2 * frame_cost());
  const auto* first = std::get_if<Pass>(&steps[0].work);
  const bool starts_with_points = first != nullptr && first->kind == BL_POINT;
  if (whole_frames) {
    passes = {pass_over_image(BL_POINT, filtered.width, filtered.height)};
    patch_px = 0;
  }
  packed_maps = PackedMaps::of(passes[0], constants.data());
  job = unfiltered_job(sensor);
  job.passes = static_cast<int>(passes.size());
  job.whole_frames = whole_frames ? 1 : 0;
  job.patch_floats = patch_px * patch_px;
  job.step = static_cast<float>(step);
  job.origin = static_cast<float>(origin.x_px);
  if (starts_with_points) job.point = *first;
  job.point_only = starts_with_points && steps.size() == 1 ? 1 : 0;
}

}  // namespace beadloop::kernels
