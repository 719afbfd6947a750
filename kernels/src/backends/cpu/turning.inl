// Turning a part of a template on a CPU. No two knots then share their taps, so a short vector holds one
// knot's row of four, each with its slope along z.
#if defined(BL_CPU_TURNING_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_CPU_TURNING_INL
#undef BL_CPU_TURNING_INL
#else
#define BL_CPU_TURNING_INL
#endif

#include "backends/cpu/fixed_point.inl"

using RowTag = hn::FixedTag<std::int16_t, 8>;
using PairTag = hn::Repartition<std::int32_t, RowTag>;
using Row = hn::Vec<RowTag>;
constexpr RowTag kRowTag;
constexpr PairTag kPairTag;
/// Places between the knots have this many binary digits.
constexpr int kPlaceBits = 16;

/// Blends the square of knots that lie within `reach` of the bead, as pairs of a value and a slope.
HWY_INLINE void blend_upright(const Team& team, const View& view, int reach) {
  const std::ptrdiff_t side = team.job.fit.side;
  const FixedTaps value(view.z.value);
  const FixedTaps slope(view.z.slope);
  const std::ptrdiff_t first = side / 2 - reach;
  for (std::ptrdiff_t y = first; y <= side / 2 + reach; ++y) {
    for (std::ptrdiff_t x = first; x <= side / 2 + reach; x += kShorts) {
      const Blend blend = blend_at(view.planes + view.turning + y * side + x, side * side, value, slope);
      hn::StoreInterleaved2(blend.value, blend.slope, kShortTag, team.turning->upright_at(x, y));
    }
  }
}

/// Goes along a straight line through the upright knots.
struct TurnedLine {
  const std::int16_t* origin;
  std::ptrdiff_t pitch;
  const TurningRoom::Weights* weights;
  std::int32_t x, y, step_x, step_y;

  /// The next place's four columns, each times its weight.
  HWY_INLINE Row next_columns() {
    const auto weights_at = [&](std::int32_t place) {
      return weights[place >> (kPlaceBits - TurningRoom::kPhaseBits) & (TurningRoom::kPhases - 1)].data();
    };
    const std::int16_t* from = origin + (y >> kPlaceBits) * pitch + std::ptrdiff_t{2} * (x >> kPlaceBits);
    const std::int32_t* down = weights_at(y);
    const auto row = [&](std::ptrdiff_t i) HWY_ATTR {
      return hn::MulFixedPoint15(hn::BitCast(kRowTag, hn::Set(kPairTag, down[i])),
                                 hn::LoadU(kRowTag, from + i * pitch));
    };
    const Row columns = hn::MulFixedPoint15((row(0) + row(1)) + (row(2) + row(3)),
                                            hn::BitCast(kRowTag, hn::LoadU(kPairTag, weights_at(x))));
    x += step_x;
    y += step_y;
    return columns;
  }

  /// The pairs at the next four places.
  HWY_INLINE Row next_four() {
    const auto two = [&]() HWY_ATTR {
      const auto a = hn::BitCast(kPairTag, next_columns());
      const auto b = hn::BitCast(kPairTag, next_columns());
      return hn::BitCast(kRowTag, hn::InterleaveLower(kPairTag, a, b)) +
             hn::BitCast(kRowTag, hn::InterleaveUpper(kPairTag, a, b));
    };
    const Row first = two();
    const Row second = two();
    return hn::ConcatLowerLower(kRowTag, second, first) + hn::ConcatUpperUpper(kRowTag, second, first);
  }
};

/// Gives the knots of one row within `reach` of the bead their turned values, and the others 0.
HWY_INLINE void turn_row(const Team& team, const View& view, int row, int reach) {
  constexpr float kOne = 1 << kPlaceBits;
  TurningRoom& room = *team.turning;
  const int middle = team.job.fit.side / 2;
  std::int16_t* values = room.turned_at(0, row);
  std::int16_t* slopes = values + room.turned_pitch;
  std::fill_n(values - TurningRoom::kBorder, 2 * room.turned_pitch, 0);
  const auto dy = static_cast<float>(row - middle);
  if (fabs(dy) > static_cast<float>(reach)) return;
  const int half = static_cast<int>(sqrt(static_cast<float>(reach * reach) - dy * dy));
  // Half a phase more rounds each place to the nearest.
  const float first = static_cast<float>(middle - 1) + 0.5F / TurningRoom::kPhases;
  const auto dx = static_cast<float>(-half);
  TurnedLine line{room.upright_at(0, 0),
                  room.upright_pitch,
                  room.weights.data(),
                  static_cast<std::int32_t>(kOne * (first + view.cosine * dx + view.sine * dy)),
                  static_cast<std::int32_t>(kOne * (first - view.sine * dx + view.cosine * dy)),
                  static_cast<std::int32_t>(kOne * view.cosine),
                  static_cast<std::int32_t>(-kOne * view.sine)};
  for (int x = middle - half; x <= middle + half; x += static_cast<int>(hn::MaxLanes(kRowTag))) {
    const Row left = line.next_four();
    const Row right = line.next_four();
    hn::StoreU(hn::ConcatEven(kRowTag, right, left), kRowTag, values + x);
    hn::StoreU(hn::ConcatOdd(kRowTag, right, left), kRowTag, slopes + x);
  }
  // The last vector has run past the knots that were blended.
  hn::StoreU(hn::Zero(kRowTag), kRowTag, values + middle + half + 1);
  hn::StoreU(hn::Zero(kRowTag), kRowTag, slopes + middle + half + 1);
}

/// The derivative from five values that lie `step` apart.
HWY_INLINE Shorts derivative_at(const std::int16_t* middle, std::ptrdiff_t step) {
  return hn::MulFixedPoint15(FixedTaps::fixed(8.0F / 12), load_row(middle + step) - load_row(middle - step)) -
         hn::MulFixedPoint15(FixedTaps::fixed(1.0F / 12),
                             load_row(middle + 2 * step) - load_row(middle - 2 * step));
}

/// Adds the part that turns to the blended knots, and works out their slopes along the angle.
static HWY_NOINLINE void add_turning_part(const Team& team, const View& view, Box box) {
  constexpr int kTapsReach = 2;
  const TurningRoom& room = *team.turning;
  const int middle = team.job.fit.side / 2;
  const int reach = static_cast<int>(view.radius_px) + BL_TURNING_MARGIN_PX;
  const int left = view.column + box.left;
  const int top = view.row + box.top;
  const int bottom = view.row + box.bottom + 3;
  blend_upright(team, view, reach + kTapsReach);
  for (int row = top - kTapsReach; row <= bottom + kTapsReach; ++row) turn_row(team, view, row, reach);

  const std::ptrdiff_t pitch = Workspace::blended_pitch(team.job.roi);
  std::int16_t* to = team.blended;
  std::int16_t* angle_slopes = room.angle_slopes.get();
  for (int row = top; row <= bottom; ++row, to += 2 * pitch, angle_slopes += pitch) {
    const Shorts dy = FixedTaps::fixed(static_cast<float>(row - middle) / static_cast<float>(middle));
    for (int x = 0; x < box.right - box.left + 4; x += kShorts) {
      const std::int16_t* from = room.turned_at(left + x, row);
      hn::Store(load_row(to + x) + load_row(from), kShortTag, to + x);
      hn::Store(load_row(to + pitch + x) + load_row(from + room.turned_pitch), kShortTag, to + pitch + x);
      hn::Store(hn::MulFixedPoint15(dy, derivative_at(from, 1)) -
                    hn::MulFixedPoint15(load_row(&room.columns[left + x]),
                                        derivative_at(from, 2 * room.turned_pitch)),
                kShortTag, angle_slopes + x);
    }
  }
}

#endif
