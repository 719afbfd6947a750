// A pass of the plain fit on a GPU.

BL_FN FitLanes fit_lanes(const Team* team, FitPass pass, bool whole) {
  const float knots = team->job.knots_per_px;
  const Window window = {pass.x / knots, pass.y / knots, pass.radius / knots};
  const Box box = box_around(team, window, 0);
  const float first_dx = (float)(box.left + group_member() % BL_ROW_MEMBERS) * knots - pass.x;
  FitLanes lanes = no_fit_terms();
  BL_EACH_ROW(y, box.top, box.bottom) {
    const BL_REGION Pixel* row = region_row(team, y);
    const float dy = (float)y * knots - pass.y;
    const float dy2 = dy * dy + 1e-12f;
    const float row_light = pass.light + pass.tilt_y * dy;
    float dx = first_dx;
    FitRow row_sums = {0.0f, 0.0f};
    _Pragma("unroll 4") BL_EACH_COLUMN(x, box.left, box.right) {
      const float r2 = dx * dx + dy2;
      const float inverse_r = rough_rsqrt(r2);
      const float r = fmin(r2 * inverse_r, pass.radius);
      Lookup lookup;
      look_up(r, &lookup);
      const Sample p = sample_of(team_piece(team, &lookup, 0), lookup.t);
      const float residual = ((float)row[x] - pass.offset) - (row_light + pass.tilt_x * dx) * p.value;
      add_fit_terms(&lanes, &row_sums, keep_if(r < pass.radius, residual), p.value, p.slope * inverse_r, p.z,
                    dx, whole);
      if (whole && r < pass.radius) lanes.pixels += 1.0f;
      dx += (float)BL_ROW_MEMBERS * knots;
    }
    add_fit_row(&lanes, row_sums, dy);
  }
  return lanes;
}

BL_FN FitSums team_fit(Team* team, FitPass pass) {
  const FitLanes lanes = pass.whole != 0 ? fit_lanes(team, pass, true) : fit_lanes(team, pass, false);
  FitSums sums;
  BL_TOTAL_FIELDS(BL_FIT_SUMS)
  return sums;
}
