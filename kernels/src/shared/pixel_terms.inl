// What each pixel adds to the sums of a pass. `Lanes` is a float on a GPU and a vector of pixels on a CPU.
// The back end first defines Lanes, their Bits and a Mask of them, and the primitives that are used here.

// Two numbers in one, each good to 0.4%. The first is the result as it stands, and the second its low half.
BL_FN Lanes pack_pair(Lanes first, Lanes second) {
  const Bits half_step = splat_bits(0x8000U);
  const Bits low = shift_down_16(bits_of(second) + half_step);
  // The tiny addend keeps the subtraction from borrowing from a zero.
  const Bits high = shift_down_16(bits_of(first + splat(1e-30f)) + half_step - low);
  return lanes_of(shift_up_16(high) + low);
}

BL_FN Lanes second_of_pair(Lanes pair) {
  return lanes_of(shift_up_16(bits_of(pair)));
}

// The table over one radial interval, for t from -1/2 to 1/2: P as a cubic, and dP/dz as its best line.
// Look-ups are the dearest part of a pass, so the terms that need no precision share a word.
BL_STRUCT(Piece) {
  Lanes p0, p1;
  Lanes p2_p3;
  Lanes z0_z1;
};

// a to d are the interval's spline coefficients at this z, and az to dz their slopes along z.
BL_FN Piece make_piece(Lanes a, Lanes b, Lanes c, Lanes d, Lanes az, Lanes bz, Lanes cz, Lanes dz) {
  Piece piece;
  piece.p0 = mul_add(splat(23.0f / 48), b + c, splat(1.0f / 48) * (a + d));
  piece.p1 = mul_add(splat(5.0f / 8), c - b, splat(1.0f / 8) * (d - a));
  piece.p2_p3 =
      pack_pair(splat(0.25f) * ((a + d) - (b + c)), mul_add(splat(0.5f), b - c, splat(1.0f / 6) * (d - a)));
  piece.z0_z1 = pack_pair(mul_add(splat(11.0f / 24), bz + cz, splat(1.0f / 24) * (az + dz)),
                          mul_add(splat(0.55f), cz - bz, splat(0.15f) * (dz - az)));
  return piece;
}

BL_FN Lanes blend(Weights w, Lanes a, Lanes b, Lanes c, Lanes d) {
  return mul_add(splat(w.w0), a, mul_add(splat(w.w1), b, mul_add(splat(w.w2), c, splat(w.w3) * d)));
}

// P divides the residuals, so it must stay positive even where z is extrapolated.
BL_FN Lanes blend_positive(Weights w, Lanes a, Lanes b, Lanes c, Lanes d) {
  return lanes_max(blend(w, a, b, c, d), splat(1e-3f));
}

// Sums of the residual times each column of the Jacobian, weighted by 1/P.
#define BL_FIT_SUMS(each) \
  each(squares) each(plain) each(weighted) each(x) each(y) each(z) each(tilt_x) each(tilt_y) each(pixels)

// Sums over the gradient g at offset d from the trial centre, in a window w.
#define BL_SYMMETRY_SUMS(each)                                                                           \
  each(xx) each(xy) each(yy) each(x) each(y) each(cross) each(tangential) each(level) each(w) each(w_r2) \
      each(w2) each(w2_r2) each(w2_g2)

#define BL_LANES_FIELD(name) Lanes name;
#define BL_FLOAT_FIELD(name) float name;
#define BL_CLEAR_FIELD(name) lanes.name = splat(0.0f);

// clang-format off
BL_STRUCT(FitLanes) { BL_FIT_SUMS(BL_LANES_FIELD) };
BL_STRUCT(FitSums) { BL_FIT_SUMS(BL_FLOAT_FIELD) };
BL_STRUCT(SymmetryLanes) { BL_SYMMETRY_SUMS(BL_LANES_FIELD) };
BL_STRUCT(SymmetrySums) { BL_SYMMETRY_SUMS(BL_FLOAT_FIELD) };
// clang-format on

BL_FN FitLanes no_fit_terms() {
  FitLanes lanes;
  BL_FIT_SUMS(BL_CLEAR_FIELD)
  return lanes;
}

BL_FN SymmetryLanes no_symmetry_terms() {
  SymmetryLanes lanes;
  BL_SYMMETRY_SUMS(BL_CLEAR_FIELD)
  return lanes;
}

// The sums that a row multiplies by its dy just once.
BL_STRUCT(FitRow) {
  Lanes radial, residual;
};

// `signal` is the pixel less the pass's offset. Only the lanes that are `inside` count.
BL_FN void add_fit_terms(FitLanes* sums, FitRow* row, Piece piece, Lanes t, Lanes signal, Lanes light,
                         Lanes dx, Lanes inverse_r, Mask inside) {
  const Lanes p3 = second_of_pair(piece.p2_p3);
  const Lanes h2 = mul_add(p3, t, piece.p2_p3);
  const Lanes h1 = mul_add(h2, t, piece.p1);
  const Lanes p = mul_add(h1, t, piece.p0);
  const Lanes slope = mul_add(mul_add(p3, t, h2), t, h1);
  const Lanes residual = kept(inside, signal - light * p);
  const Lanes weighted = residual * rough_reciprocal(p);
  const Lanes radial = weighted * (slope * inverse_r);
  row->radial = row->radial + radial;
  row->residual = row->residual + residual;
  sums->squares = mul_add(weighted, residual, sums->squares);
  sums->weighted = sums->weighted + weighted;
  sums->x = mul_add(radial, dx, sums->x);
  sums->z = mul_add(weighted, mul_add(second_of_pair(piece.z0_z1), t, piece.z0_z1), sums->z);
  sums->tilt_x = mul_add(residual, dx, sums->tilt_x);
  sums->pixels = sums->pixels + kept(inside, splat(1.0f));
}

BL_FN void add_fit_row(FitLanes* sums, FitRow row, Lanes dy) {
  sums->plain = sums->plain + row.residual;
  sums->y = mul_add(row.radial, dy, sums->y);
  sums->tilt_y = mul_add(row.residual, dy, sums->tilt_y);
}

// One component of Scharr's gradient, whose direction stays true for fine rings, from three differences.
BL_FN Lanes scharr(Lanes before, Lanes middle, Lanes after) {
  return mul_add(splat(3.0f / 32), before + after, splat(10.0f / 32) * middle);
}

// Rings have gradients along d, so g x d vanishes at their centre. The window favours short lever arms,
// because noise in that product grows with r while the signal does not.
BL_FN void add_symmetry_terms(SymmetryLanes* sums, Lanes pixel, Lanes gx, Lanes gy, Lanes dx, Lanes dy,
                              Lanes inverse_radius2) {
  const Lanes r2 = mul_add(dx, dx, dy * dy);
  const Lanes q = r2 * inverse_radius2;
  const Lanes taper = lanes_max(splat(1.0f) - q, splat(0.0f));
  const Lanes w = taper * taper * rough_reciprocal(mul_add(splat(6.0f), q, splat(1.0f)));
  const Lanes cross = gx * dy - gy * dx;
  const Lanes wx = w * gx;
  const Lanes wy = w * gy;
  const Lanes w_cross2 = w * cross * cross;
  sums->xx = mul_add(wy, gy, sums->xx);
  sums->xy = mul_add(wx, gy, sums->xy);
  sums->yy = mul_add(wx, gx, sums->yy);
  sums->x = sums->x - wy * cross;
  sums->y = mul_add(wx, cross, sums->y);
  sums->cross = sums->cross + w_cross2;
  sums->tangential = mul_add(w_cross2, rough_reciprocal(r2 + splat(0.01f)), sums->tangential);
  sums->level = mul_add(w, pixel, sums->level);
  sums->w = sums->w + w;
  sums->w_r2 = mul_add(w, r2, sums->w_r2);
  sums->w2 = mul_add(w, w, sums->w2);
  sums->w2_r2 = mul_add(w * w, r2, sums->w2_r2);
  sums->w2_g2 = mul_add(wx, wx, mul_add(wy, wy, sums->w2_g2));
}
