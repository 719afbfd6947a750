// A pass of the careful fit on a GPU. Each member takes whole blocks, so their sums need no exchange.

BL_FN ModelSums careful_sums(Team* team, const CarefulPass* pass) {
  const int size = team->job.block_px;
  float sums[BL_MODEL_SUMS(BL_MAX_UNKNOWNS) + BL_MAX_SUMS];
  BL_UNROLL
  for (int i = 0; i < BL_MODEL_SUMS(BL_CAREFUL_UNKNOWNS); ++i) sums[i] = 0.0f;
  BL_EACH_BLOCK(column, row, team->job.blocks) {
    const int index = block_index(team, column, row);
    const float weight = block_weights(team)[index];
    float sum = 0.0f;
    float peak = 0.0f;
    BL_NO_UNROLL
    for (int i = 0; i < size * size; ++i) {
      const int x = column * size + (i & (size - 1));
      const int y = row * size + (size == 4 ? i >> 2 : i >> 3);
      Tile tile;
      place_tile(team, pass, x, y, &tile);
      add_radial_term(team, &tile);
      BL_NO_UNROLL
      for (int order = 1; 2 * order < team->bead.terms; ++order) add_angular_order(team, order, &tile);
      compare_tile(team, pass, x, y, &tile);
      weigh_tile(team, pass, x, y, weight, &tile, sums + BL_SUM_OF_WEIGHTS);
      add_to_normal(sums, tile.columns, BL_CAREFUL_UNKNOWNS, tile.weight);
      sum += tile.squares;
      peak = fmax(peak, tile.squares);
    }
    block_excesses(team)[index] = excess_of(team, pass, sum, peak);
  }
  team_sync(team);
  return total_sums(team, sums, BL_CAREFUL_UNKNOWNS);
}
