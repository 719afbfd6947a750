// Tiles of pixels, and the table as they look it up.

// A vector holds a compact tile of pixels, not a run of one row. Their radii then span fewer intervals than
// a vector has lanes, so a register permutation does the table look-up that would otherwise be a gather.
constexpr int kTileHeight = kLanes == 16 ? 4 : 2;
constexpr int kTileWidth = kLanes / kTileHeight;

HWY_INLINE Lanes tile_columns() {
  return hn::ConvertTo(kFloats, hn::And(hn::Iota(kInts, 0), hn::Set(kInts, kTileWidth - 1)));
}

HWY_INLINE Lanes tile_rows() {
  return hn::ConvertTo(kFloats, hn::ShiftRight<kTileWidth / 2>(hn::Iota(kInts, 0)));
}

void team_profile(Team* team, int term, const float* rows, float t, int pieces) {
  const Weights value = spline_weights(t);
  const Weights slope = spline_slopes(t);
  const std::ptrdiff_t length = team->job.row_length;
  float* p = team->array(Team::kBlended);
  float* z = team->array(Team::kBlendedSlope);
  for (int i = 0; i < pieces + 3; i += kLanes) {
    const float* c = rows + i;
    hn::Store(hn::Max(blend(value, load_lanes(c), load_lanes(c + length), load_lanes(c + 2 * length),
                            load_lanes(c + 3 * length)),
                      floor_of_term(term)),
              kFloats, p + i);
    hn::Store(blend(slope, load_lanes(c), load_lanes(c + length), load_lanes(c + 2 * length),
                    load_lanes(c + 3 * length)),
              kFloats, z + i);
  }
  for (int i = 0; i < pieces; i += kLanes) {
    const Piece piece =
        make_piece(load_lanes(p + i), load_lanes(p + i + 1), load_lanes(p + i + 2), load_lanes(p + i + 3),  //
                   load_lanes(z + i), load_lanes(z + i + 1), load_lanes(z + i + 2), load_lanes(z + i + 3));
    hn::Store(piece.p0, kFloats, team->pieces(term, Team::kP0) + i);
    hn::Store(piece.p1, kFloats, team->pieces(term, Team::kP1) + i);
    hn::Store(piece.p2_p3, kFloats, team->pieces(term, Team::kP2P3) + i);
    hn::Store(piece.z0_z1, kFloats, team->pieces(term, Team::kZ0Z1) + i);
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

HWY_INLINE Lanes team_tile(const Team* team, int x, int y) {
  return load_tile(kFloats, team->region + y * team->pitch + x, team->pitch);
}

HWY_INLINE Lanes load_table_tile(const float* corner, int pitch) {
  return load_tile(kFloats, corner, pitch);
}

using LaneIndex = decltype(hn::IndicesFromVec(kFloats, hn::Zero(kInts)));

HWY_INLINE LaneIndex low_bits_as_lanes(Lanes a) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // These permutations ignore the other bits.
  return {hn::BitCast(kInts, a).raw};
#else
  return hn::IndicesFromVec(kFloats, hn::And(hn::BitCast(kInts, a), hn::Set(kInts, kLanes - 1)));
#endif
}

/// The pieces that a tile's radii lie in, counted from the innermost of them, and the places within those.
struct Lookup {
  LaneIndex index;
  Lanes t;
  int first;
};

HWY_INLINE void look_up(Lanes r, Lookup* lookup) {
  const auto piece = hn::NearestInt(r);
  const auto first = hn::MinOfLanes(kInts, piece);
  lookup->index = hn::IndicesFromVec(kFloats, piece - first);
  lookup->t = r - hn::ConvertTo(kFloats, piece);
  lookup->first = hn::GetLane(first);
}

HWY_INLINE Piece team_piece(const Team* team, const Lookup* lookup, int term) {
  const auto words = [&](Team::Word word) HWY_ATTR {
    return hn::TableLookupLanes(load_lanes(team->pieces(term, word) + lookup->first), lookup->index);
  };
  return {words(Team::kP0), words(Team::kP1), words(Team::kP2P3), words(Team::kZ0Z1)};
}

void record_tile(const Team* team, int x, int y, Lanes values, float* to) {
  std::array<float, kLanes> tile{};
  store_lanes(tile.data(), values);
  const int roi = team->job.roi;
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto [down, right] = std::pair(y + lane / kTileWidth, x + lane % kTileWidth);
    if (down < roi && right < roi) to[down * roi + right] = tile[lane];
  }
}

HWY_INLINE void team_record(const Team* team, int x, int y, Lanes residual, Lanes weight) {
  if (team->listener == nullptr) return;
  record_tile(team, x, y, residual, team->listener->residuals.data());
  record_tile(team, x, y, weight, team->listener->weights.data());
}
