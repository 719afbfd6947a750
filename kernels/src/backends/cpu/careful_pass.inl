// A pass of the careful fit on a CPU. It takes each step for a batch of tiles before the next, which keeps
// the chains of instructions short, and the sums in registers.

/// Adds rows kFirst to kEnd - 1 of the normal equations.
template <int kFirst, int kEnd>
HWY_INLINE void add_rows(std::span<const Tile> tiles, Lanes* sums) {
  constexpr int kStart = BL_PACKED(kFirst, 0);
  Lanes own[BL_PACKED(kEnd, 0) - kStart];
  for (Lanes& sum : own) sum = splat(0.0F);
  for (const Tile& tile : tiles) {
#pragma GCC unroll 9
    for (int i = kFirst; i < kEnd; ++i) {
      const Lanes weighted = tile.weight * tile.columns[i];
#pragma GCC unroll 9
      for (int j = 0; j <= i; ++j)
        own[BL_PACKED(i, j) - kStart] = mul_add(weighted, tile.columns[j], own[BL_PACKED(i, j) - kStart]);
    }
  }
#pragma GCC unroll 16
  for (int i = kStart; i < BL_PACKED(kEnd, 0); ++i) sums[i] = sums[i] + own[i - kStart];
}

/// Some blocks of one row, side by side.
template <int kSize>
HWY_INLINE void add_blocks(Team* team, const CarefulPass* pass, int first, int count, int row, Lanes* sums) {
  constexpr int kAcross = kSize / kTileWidth;
  constexpr int kEach = kAcross * (kSize / kTileHeight);
  Tile storage[std::max(kEach, 16)];
  const std::span tiles(&storage[0], static_cast<std::size_t>(count) * kEach);
  const auto x_of = [&](unsigned i) {
    return static_cast<int>((first + i / kEach) * kSize + i % kAcross * kTileWidth);
  };
  const auto y_of = [&](unsigned i) {
    return static_cast<int>(row * kSize + i % kEach / kAcross * kTileHeight);
  };

  for (unsigned i = 0; i < tiles.size(); ++i) place_tile(team, pass, x_of(i), y_of(i), &tiles[i]);
  for (Tile& tile : tiles) add_radial_term(team, &tile);
  if (team->bead.terms > 1) {
    for (Tile& tile : tiles) add_angular_order(team, 1, &tile);
  }
  for (int order = 2; 2 * order < team->bead.terms; ++order) {
    for (Tile& tile : tiles) add_angular_order(team, order, &tile);
  }
  for (unsigned i = 0; i < tiles.size(); ++i) compare_tile(team, pass, x_of(i), y_of(i), &tiles[i]);
  const int index = block_index(team, first, row);
  for (unsigned i = 0; i < tiles.size(); ++i)
    weigh_tile(team, pass, x_of(i), y_of(i), block_weights(team)[index + i / kEach], &tiles[i],
               sums + BL_SUM_OF_WEIGHTS);

  for (int block = 0; block < count; ++block) {
    Lanes sum = splat(0.0F);
    Lanes peak = splat(0.0F);
    for (const Tile& tile : tiles.subspan(static_cast<std::size_t>(block) * kEach, kEach)) {
      sum = sum + tile.squares;
      peak = hn::Max(peak, tile.squares);
    }
    block_excesses(team)[index + block] = excess_of(team, pass, sum, peak);
  }
  add_rows<0, 4>(tiles, sums);
  add_rows<4, 6>(tiles, sums);
  add_rows<6, 7>(tiles, sums);
  add_rows<7, 8>(tiles, sums);
  add_rows<8, BL_CAREFUL_UNKNOWNS + 1>(tiles, sums);
}

template <int kSize>
void add_all_blocks(const Team& shared, const CarefulPass pass, Lanes* sums) {
  // Copies, which no store to a tile can be taken to change.
  Team team = shared;
  constexpr int kBatch = std::max(16 * kLanes / (kSize * kSize), 1);
  const int blocks = team.job.blocks;
  for (int row = 0; row < blocks; ++row) {
    for (int first = 0; first < blocks; first += kBatch)
      add_blocks<kSize>(&team, &pass, first, std::min(kBatch, blocks - first), row, sums);
  }
}

ModelSums careful_sums(Team* team, const CarefulPass* pass) {
  Lanes sums[BL_MODEL_SUMS(BL_CAREFUL_UNKNOWNS)];
  for (Lanes& sum : sums) sum = splat(0.0F);
  (team->job.block_px == 4 ? add_all_blocks<4> : add_all_blocks<8>)(*team, *pass, &sums[0]);
  team->next.advance(team->job.roi);
  return total_sums(team, &sums[0], BL_CAREFUL_UNKNOWNS);
}
