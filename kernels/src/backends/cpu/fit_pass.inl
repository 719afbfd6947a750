// The pixel loop of the plain fit, which is where the time goes.
//
// A tile's work is one long chain: a square root, look-ups, a cubic, a reciprocal. A core cannot hold enough
// such chains to stay busy, so the loop cuts them in three, and works on three rows of tiles at once.

/// What the stages hand on for one column of tiles.
struct Column {
  Lanes dx, dx2, light;
  Lanes r;              // from the first stage
  Lanes p, outward, z;  // from the second
};
static_assert(sizeof(Column) <= Workspace::kColumnVectors * sizeof(Lanes));

/// How many tiles lie wholly before `position`, within a region.
HWY_INLINE int tiles_before(float position, int tile_size, int roi) {
  return static_cast<int>(std::clamp(position, 0.0F, static_cast<float>(roi - 1))) / tile_size;
}

class PlainPass {
 public:
  PlainPass(Team* team, const FitPass& pass)
      : team_(team),
        pass_(pass),
        knots_(team->job.knots_per_px),
        first_column_(tiles_before((pass.x - pass.radius) / knots_ + 1, kTileWidth, team->job.roi)),
        columns_(tiles_before((pass.x + pass.radius) / knots_, kTileWidth, team->job.roi) + 1 -
                 first_column_),
        first_row_(tiles_before((pass.y - pass.radius) / knots_ + 1, kTileHeight, team->job.roi)),
        rows_(tiles_before((pass.y + pass.radius) / knots_, kTileHeight, team->job.roi) + 1 - first_row_),
        rounders_pitch_((columns_ + kLanes - 1) / kLanes * kLanes) {}

  template <bool kWhole>
  HWY_INLINE FitSums sums() {
    prepare_columns();
    prepare_windows();
    FitLanes lanes = no_fit_terms();
    sweep<kRadii, kWhole>(-2, lanes);
    sweep<kRadii | kLookUp, kWhole>(-1, lanes);
    for (int row = 0; row < rows_ - 2; ++row) {
      if (kWhole && is_all_inside(row)) {
        sweep<kRadii | kLookUp | kAdd, kWhole>(row, lanes);
      } else {
        sweep<kRadii | kLookUp | kAdd | kMask, kWhole>(row, lanes);
      }
    }
    if (rows_ > 1) sweep<kLookUp | kAdd | kMask, kWhole>(rows_ - 2, lanes);
    sweep<kAdd | kMask, kWhole>(rows_ - 1, lanes);
    const Team* team = team_;
    FitSums sums{};
    BL_TOTAL_FIELDS(BL_FIT_SUMS)
    return sums;
  }

 private:
  // The parts of a sweep.
  static constexpr int kRadii = 1;
  static constexpr int kLookUp = 2;
  static constexpr int kAdd = 4;
  static constexpr int kMask = 8;

  /// Lanes beyond the region get an offset that puts them outside every disc.
  [[nodiscard]] HWY_INLINE Lanes offsets(Lanes index, float centre) const {
    return hn::IfThenElse(index < splat(static_cast<float>(team_->job.roi)),
                          mul_add(index, splat(knots_), splat(-centre)), splat(pass_.radius + 1));
  }

  [[nodiscard]] HWY_INLINE Lanes dy_of(int row) const {
    return offsets(tile_rows() + splat(static_cast<float>((first_row_ + row) * kTileHeight)), pass_.y);
  }

  /// The squared distance to the nearest pixel of the tiles with these numbers, along one axis.
  [[nodiscard]] HWY_INLINE Lanes gap2(int first, int size, float centre) const {
    const Lanes before = mul_add(counted(first), splat(static_cast<float>(size) * knots_), splat(-centre));
    const Lanes gap =
        hn::Max(hn::Max(before, splat(static_cast<float>(1 - size) * knots_) - before), splat(0.0F));
    return gap * gap;
  }

  static HWY_INLINE Lanes counted(int first) { return lane_numbers() + splat(static_cast<float>(first)); }

  HWY_INLINE void prepare_columns() {
    auto* columns = reinterpret_cast<Column*>(team_->columns);
    for (int i = 0; i < columns_; ++i) {
      const Lanes dx =
          offsets(tile_columns() + splat(static_cast<float>((first_column_ + i) * kTileWidth)), pass_.x);
      columns[i].dx = dx;
      columns[i].dx2 = dx * dx;
      columns[i].light = dx * splat(pass_.tilt_x);
    }
    widest_dx2_ = hn::Max(columns[0].dx2, columns[columns_ - 1].dx2);
  }

  /// Each tile's window into the profile starts at the interval of its innermost point. Adding the tile's
  /// rounder to a radius leaves the place in that window in the low bits.
  HWY_INLINE void prepare_windows() {
    std::array<float, kMaxRoiPx / kTileHeight + kLanes> nearest_dy2;
    for (int row = 0; row < rows_; row += kLanes)
      store_lanes(&nearest_dy2[row], gap2(first_row_ + row, kTileHeight, pass_.y));
    for (int i = 0; i < columns_; i += kLanes) {
      const Lanes nearest_dx2 = gap2(first_column_ + i, kTileWidth, pass_.x);
      for (int row = 0; row < rows_; ++row) {
        const Lanes nearest = hn::Min(hn::Sqrt(nearest_dx2 + splat(nearest_dy2[row])), splat(pass_.radius));
        store_lanes(team_->rounders + row * rounders_pitch_ + i,
                    splat(BL_ROUNDER) - (nearest - splat(0.01F)));
      }
    }
  }

  [[nodiscard]] HWY_INLINE bool is_all_inside(int row) const {
    return hn::AllTrue(kFloats, widest_dx2_ < half_chord2(dy_of(row)));
  }

  [[nodiscard]] HWY_INLINE Lanes half_chord2(Lanes dy) const {
    return splat(pass_.radius * pass_.radius) - dy * dy;
  }

  /// Adds up `row`, looks up the next, and finds the radii of the one after.
  template <int kParts, bool kWhole>
  HWY_INLINE void sweep(int row, FitLanes& lanes) {
    team_->next.advance(kTileHeight);
    const std::ptrdiff_t pitch = team_->pitch;
    const Lanes ahead = dy_of(row + 2);
    const Lanes dy2 = mul_add(ahead, ahead, splat(1e-12F));
    const Lanes dy = dy_of(row);
    const Lanes row_light = mul_add(dy, splat(pass_.tilt_y), splat(pass_.light));
    const Lanes chord2 = half_chord2(dy);
    const Lanes offset = splat(pass_.offset);
    const float* tile = team_->region + std::max(first_row_ + row, 0) * pitch * kTileHeight +
                        std::ptrdiff_t{first_column_} * kTileWidth;
    const float* rounder = team_->rounders + std::max(row + 1, 0) * rounders_pitch_;
    const float* pieces = team_->arrays;
    FitRow row_sums = {splat(0.0F), splat(0.0F)};
    auto* column = reinterpret_cast<Column*>(team_->columns);
    for (const Column* end = column + columns_; column != end; ++column, ++rounder, tile += kTileWidth) {
      if constexpr ((kParts & kAdd) != 0) {
        Lanes residual = (load_tile(kFloats, tile, pitch) - offset) - (column->light + row_light) * column->p;
        if constexpr ((kParts & kMask) != 0) {
          const Mask inside = column->dx2 < chord2;
          residual = keep_if(inside, residual);
          if constexpr (kWhole) lanes.pixels = lanes.pixels + keep_if(inside, splat(1.0F));
        }
        add_fit_terms(&lanes, &row_sums, residual, column->p, column->outward, column->z, column->dx, kWhole);
      }
      if constexpr ((kParts & kLookUp) != 0) {
        const Lanes r = column->r;
        const Lanes rounded = r + splat(*rounder);
        const float* window = pieces + (std::bit_cast<int>(BL_ROUNDER) - std::bit_cast<int>(*rounder));
        const auto words = [&](Team::Word word) HWY_ATTR {
          return hn::TableLookupLanes(load_lanes(window + word * Workspace::kArrayLength),
                                      low_bits_as_lanes(rounded));
        };
        const Sample p =
            sample_of({words(Team::kP0), words(Team::kP1), words(Team::kP2P3), words(Team::kZ0Z1)},
                      r - (rounded - splat(*rounder)));
        store_lanes(reinterpret_cast<float*>(&column->p), p.value);
        store_lanes(reinterpret_cast<float*>(&column->outward), p.slope * rough_reciprocal(r));
        store_lanes(reinterpret_cast<float*>(&column->z), p.z);
      }
      if constexpr ((kParts & kRadii) != 0) column->r = hn::Sqrt(column->dx2 + dy2);
    }
    if constexpr ((kParts & kAdd) != 0) add_fit_row(&lanes, row_sums, dy);
    if constexpr ((kParts & (kAdd | kMask)) == kAdd)
      lanes.pixels = lanes.pixels + splat(static_cast<float>(columns_));
  }

  Team* team_;
  FitPass pass_;
  float knots_;
  int first_column_, columns_, first_row_, rows_;
  std::ptrdiff_t rounders_pitch_;
  Lanes widest_dx2_ = splat(0.0F);
};

FitSums team_fit(Team* team, FitPass pass) {
  PlainPass plain(team, pass);
  return pass.whole != 0 ? plain.sums<true>() : plain.sums<false>();
}
