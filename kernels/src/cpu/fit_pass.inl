// The pixel loop of the calibrated fit, which is where the time goes.

// A vector holds a compact tile of pixels, not a run of one row. Their radii then span fewer intervals than
// a vector has lanes, so a register permutation does the table look-up that would otherwise be a gather.
constexpr int kTileHeight = kLanes == 16 ? 4 : 2;
constexpr int kTileWidth = kLanes / kTileHeight;

void team_profile(Team* team, const float* rows, float t, int pieces) {
  const Weights value = spline_weights(t);
  const Weights slope = spline_slopes(t);
  const std::ptrdiff_t length = team->job.row_length;
  float* p = team->array(Team::kBlended);
  float* z = team->array(Team::kBlendedSlope);
  for (int i = 0; i < pieces + 3; i += kLanes) {
    const float* c = rows + i;
    hn::Store(blend_positive(value, load_lanes(c), load_lanes(c + length), load_lanes(c + 2 * length),
                             load_lanes(c + 3 * length)),
              kFloats, p + i);
    hn::Store(blend(slope, load_lanes(c), load_lanes(c + length), load_lanes(c + 2 * length),
                    load_lanes(c + 3 * length)),
              kFloats, z + i);
  }
  for (int i = 0; i < pieces; i += kLanes) {
    const Piece piece =
        make_piece(load_lanes(p + i), load_lanes(p + i + 1), load_lanes(p + i + 2), load_lanes(p + i + 3),  //
                   load_lanes(z + i), load_lanes(z + i + 1), load_lanes(z + i + 2), load_lanes(z + i + 3));
    hn::Store(piece.p0, kFloats, team->array(Team::kP0) + i);
    hn::Store(piece.p1, kFloats, team->array(Team::kP1) + i);
    hn::Store(piece.p2_p3, kFloats, team->array(Team::kP2P3) + i);
    hn::Store(piece.z0_z1, kFloats, team->array(Team::kZ0Z1) + i);
  }
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_tile(Tag tag, const float* corner, std::ptrdiff_t pitch) {
  constexpr int kRows = hn::MaxLanes(Tag()) / kTileWidth;
  if constexpr (kRows == 1) {
    return hn::LoadU(tag, corner);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_tile(half, corner + kRows / 2 * pitch, pitch),
                       load_tile(half, corner, pitch));
  }
}

/// How many tiles lie wholly before `position`, within a region.
HWY_INLINE int tiles_before(float position, int tile_size, int roi) {
  return static_cast<int>(std::clamp(position, 0.0F, static_cast<float>(roi - 1))) / tile_size;
}

/// What all tiles of a column share. Adding these spares the multipliers, which bound the loop.
struct Column {
  Lanes dx, dx2, light;
};

FitSums team_fit(Team* team, FitPass pass) {
  const int roi = team->job.roi;
  const float knots = team->job.knots_per_px;
  const float px = 1.0F / knots;
  const int first_column = tiles_before((pass.x - pass.radius) * px + 1, kTileWidth, roi);
  const int columns = tiles_before((pass.x + pass.radius) * px, kTileWidth, roi) + 1 - first_column;
  const int first_row = tiles_before((pass.y - pass.radius) * px + 1, kTileHeight, roi);
  const int last_row = tiles_before((pass.y + pass.radius) * px, kTileHeight, roi);

  const auto lane = hn::Iota(kInts, 0);
  const Lanes lane_x = hn::ConvertTo(kFloats, hn::And(lane, hn::Set(kInts, kTileWidth - 1)));
  const Lanes lane_y = hn::ConvertTo(kFloats, hn::ShiftRight<kTileWidth / 2>(lane));
  // Lanes beyond the region get an offset that puts them outside every disc.
  const auto offsets = [&](Lanes index, float centre) HWY_ATTR {
    return hn::IfThenElse(index < splat(static_cast<float>(roi)),
                          mul_add(index, splat(knots), splat(-centre)), splat(pass.radius + 1));
  };
  const auto gap2 = [&](Lanes start, int size, float centre) HWY_ATTR {
    const Lanes before = mul_add(start, splat(knots), splat(-centre));
    const Lanes gap =
        hn::Max(hn::Max(before, splat(static_cast<float>(1 - size) * knots) - before), splat(0.0F));
    return gap * gap;
  };

  auto* HWY_RESTRICT shared = reinterpret_cast<Column*>(team->array(Team::kColumns));
  float* HWY_RESTRICT nearest_dx2 = team->array(Team::kNearestDx2);
  float* HWY_RESTRICT all_rounders = team->array(Team::kColumns) + 3 * 4 * team->pitch;
  for (int i = 0; i < columns; ++i) {
    const Lanes index = lane_x + splat(static_cast<float>((first_column + i) * kTileWidth));
    const Lanes dx = offsets(index, pass.x);
    shared[i].dx = dx;
    shared[i].dx2 = dx * dx;
    shared[i].light = dx * splat(pass.tilt_x);
  }
  for (int i = 0; i < columns; i += kLanes) {
    const Lanes start = hn::Iota(kFloats, static_cast<float>(first_column + i)) * splat(kTileWidth);
    hn::Store(gap2(start, kTileWidth, pass.x), kFloats, nearest_dx2 + i);
  }

  // These are worked out for all rows first, so that no row has to wait for its own square roots.
  const std::ptrdiff_t row_pitch = (columns + kLanes - 1) / kLanes * kLanes;
  std::array<std::array<int, 2>, kMaxRoiPx / kTileHeight> chords;
  for (int row = first_row; row <= last_row; ++row) {
    // Each tile's window into the profile starts at the interval of its innermost point.
    const Lanes nearest_dy2 = gap2(splat(static_cast<float>(row * kTileHeight)), kTileHeight, pass.y);
    for (int i = 0; i < columns; i += kLanes) {
      const Lanes nearest =
          hn::Min(hn::Sqrt(hn::Load(kFloats, nearest_dx2 + i) + nearest_dy2), splat(pass.radius));
      hn::Store(splat(BL_ROUNDER) - (nearest - splat(0.01F)), kFloats,
                all_rounders + (row - first_row) * row_pitch + i);
    }

    const float half_chord = sqrt(std::max(pass.radius * pass.radius - hn::GetLane(nearest_dy2), 0.0F));
    const int first =
        std::max(tiles_before((pass.x - half_chord) * px + 1, kTileWidth, roi) - first_column, 0);
    const int last =
        std::min(tiles_before((pass.x + half_chord) * px, kTileWidth, roi) - first_column, columns - 1);
    chords[row - first_row] = {first, last};
  }

  const float* pieces = team->arrays;
  const std::ptrdiff_t length = team->array_length;
  const std::ptrdiff_t pitch = team->pitch;
  FitLanes lanes = no_fit_terms();
  for (int row = first_row; row <= last_row; ++row) {
    team->next.advance(kTileHeight);
    const Lanes top = splat(static_cast<float>(row * kTileHeight));
    const Lanes dy = offsets(top + lane_y, pass.y);
    const Lanes dy2 = mul_add(dy, dy, splat(1e-12F));
    const Lanes row_light = mul_add(dy, splat(pass.tilt_y), splat(pass.light));
    const float* rounders = all_rounders + (row - first_row) * row_pitch;
    const auto [first, last] = chords[row - first_row];
    const float* tiles =
        team->region + pitch * row * kTileHeight + static_cast<std::ptrdiff_t>(first_column) * kTileWidth;
    FitRow row_sums = {splat(0.0F), splat(0.0F)};
    // The square root runs one tile ahead, which shortens the chain that each tile waits on.
    Lanes next_r = hn::Sqrt(shared[first].dx2 + dy2);
    for (std::ptrdiff_t i = first; i <= last; ++i) {
      const Lanes r = next_r;
      next_r = hn::Sqrt(shared[i + 1].dx2 + dy2);
      const Lanes rounder = splat(rounders[i]);
      const Lanes rounded = r + rounder;
      const auto index =
          hn::IndicesFromVec(kFloats, hn::And(hn::BitCast(kInts, rounded), hn::Set(kInts, kLanes - 1)));
      const float* window = pieces + (std::bit_cast<int>(BL_ROUNDER) - std::bit_cast<int>(rounders[i]));
      const auto look_up = [&](Team::Array array) HWY_ATTR {
        return hn::TableLookupLanes(hn::LoadU(kFloats, window + array * length), index);
      };
      const Piece piece = {look_up(Team::kP0), look_up(Team::kP1), look_up(Team::kP2P3),
                           look_up(Team::kZ0Z1)};
      add_fit_terms(&lanes, &row_sums, piece, r - (rounded - rounder),
                    load_tile(kFloats, tiles + i * kTileWidth, pitch) - splat(pass.offset),
                    shared[i].light + row_light, shared[i].dx,
                    hn::ApproximateReciprocalSqrt(shared[i].dx2 + dy2), r < splat(pass.radius));
    }
    add_fit_row(&lanes, row_sums, dy);
  }
  FitSums sums{};
  BL_TOTAL_FIELDS(BL_FIT_SUMS)
  return sums;
}
