#include "backends/gpu/frame_launches.hpp"

#include <algorithm>

#include "core/frame_pool.hpp"
#include "filters/recursion.hpp"

namespace beadloop::kernels {
namespace {

// With a wider margin, the overlap costs more than reading the image twice.
constexpr int kWidestMargin = 8;

int covering(int length, int each) {
  return (length + each - 1) / each;
}

/// Sets the launch to a group for each tile of this size.
void tile(FrameLaunches::Launch& launch, int columns, int tile_width, int tile_height) {
  FrameArguments& a = launch.arguments;
  a.tiles_across = covering(columns, tile_width);
  a.tiles_down = covering(a.height, tile_height);
  launch.groups = static_cast<std::size_t>(a.tiles_across) * a.tiles_down;
}

/// How far tiles must overlap to need no carries, or 0 if that is too far.
int margin_for(const RecursiveStep& step) {
  const std::size_t across = response_of(step.across, kWidestMargin).size();
  const std::size_t down = response_of(step.down, kWidestMargin).size();
  if (across == 0 || down == 0) return 0;
  // Either keeps the tiles on whole sectors of memory.
  return std::max(across, down) / 2 <= kWidestMargin / 2 ? kWidestMargin / 2 : kWidestMargin;
}

}  // namespace

FrameLaunches::FrameLaunches(const FilterPlan& plan) {
  floats.fill(1);
  auto in_pitch = static_cast<int>(FramePool::stride_bytes(plan.sensor));
  auto in_bytes = static_cast<int>(pixel_bytes(plan.sensor.type));
  for (const FrameStep& step : plan.steps) {
    const auto [width, height, type, full_scale] = step.format;
    Launch launch{Kind::run_pass,
                  0,
                  {width, height, in_pitch, in_bytes, width},
                  result,
                  result == kImage ? kOtherImage : kImage};
    reserve(launch.out, height, width);
    if (const auto* pass = std::get_if<Pass>(&step.work)) {
      launch.arguments.pass = *pass;
      tile(launch, width, BL_TILE, BL_RUN);
      launches.push_back(launch);
    } else if (const auto* recursive = std::get_if<RecursiveStep>(&step.work)) {
      add_recursion(launch, *recursive);
    } else {
      add_fourier(launch, std::get<FourierStep>(step.work).band);
    }
    result = launch.out;
    in_bytes = sizeof(float);
    in_pitch = width * in_bytes;
  }
}

void FrameLaunches::reserve(Buffer buffer, std::size_t rows, std::size_t columns) {
  floats[buffer] = std::max(floats[buffer], rows * columns);
}

void FrameLaunches::add_carries(Launch launch) {
  const FrameArguments& a = launch.arguments;
  reserve(launch.across_carries, launch.groups, 4 * a.across.sections * BL_TILE);
  reserve(kDown, launch.groups, 4 * a.down.sections * BL_TILE);
  launch.kind = Kind::sum_tiles;
  launches.push_back(launch);
  launch.kind = Kind::carry_states;
  launch.groups = 2 * (a.down.sections * a.tiles_across + a.across.sections * a.tiles_down);
  launches.push_back(launch);
}

void FrameLaunches::add_recursion(Launch launch, const RecursiveStep& step) {
  launch.kind = Kind::filter_tiles;
  FrameArguments& a = launch.arguments;
  a.across = step.across;
  a.down = step.down;
  a.divides = step.divides ? 1 : 0;
  a.margin = margin_for(step);
  tile(launch, a.width, BL_TILE - 2 * a.margin, BL_TILE - 2 * a.margin);
  if (a.margin == 0) add_carries(launch);
  if (a.margin == 0 && a.across.sections > 0 && a.down.sections > 0) {
    // Everything is linear, so the rows' carries can go through the columns' filter as an image of their own.
    const int pitch = a.tiles_down * BL_TILE;
    Launch nested{Kind::filter_tiles,
                  0,
                  {.width = a.height,
                   .height = 4 * a.across.sections * a.tiles_across,
                   .in_pitch = pitch * static_cast<int>(sizeof(float)),
                   .out_pitch = pitch,
                   .across = step.down,
                   .down = kNoRecursion},
                  kAcross,
                  kAcross,
                  kNested};
    tile(nested, a.height, BL_TILE, BL_TILE);
    add_carries(nested);
    launches.push_back(nested);
  }
  launches.push_back(launch);
}

void FrameLaunches::add_fourier(Launch launch, Band band) {
  FrameArguments& a = launch.arguments;
  a.band = band;
  a.out_pitch = a.width + 2;
  reserve(kSpectrum, a.height, a.out_pitch);
  tile(launch, a.width / 2 + 1, BL_TILE, 1);
  launches.push_back({Kind::transform, 0, a, launch.in, kSpectrum});
  launches.push_back({Kind::shape_spectrum, launch.groups, a, launch.in, kSpectrum});
  launches.push_back({Kind::transform_back, 0, a, kSpectrum, launch.out});
}

}  // namespace beadloop::kernels
