// The pixel loop of the plain fit, which is where the time goes.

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

  const Lanes lane_x = tile_columns();
  const Lanes lane_y = tile_rows();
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
      const auto words = [&](Team::Word word) HWY_ATTR {
        return hn::TableLookupLanes(hn::LoadU(kFloats, window + word * length), index);
      };
      const Piece piece = {words(Team::kP0), words(Team::kP1), words(Team::kP2P3), words(Team::kZ0Z1)};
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
