// What each pixel adds to a pass of the fit. `Lanes` is a float on a GPU and a vector of pixels on a CPU.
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

// The radial term divides the residuals, so it must stay positive even where z is extrapolated.
BL_FN Lanes floor_of_term(int term) {
  return splat(term == 0 ? 1e-3f : -1e9f);
}

// A term of the table at one place, and its slopes along r and z.
BL_STRUCT(Sample) {
  Lanes value, slope, z;
};

BL_FN Sample sample_of(Piece piece, Lanes t) {
  const Lanes p3 = second_of_pair(piece.p2_p3);
  const Lanes h2 = mul_add(p3, t, piece.p2_p3);
  const Lanes h1 = mul_add(h2, t, piece.p1);
  const Sample sample = {mul_add(h1, t, piece.p0), mul_add(mul_add(p3, t, h2), t, h1),
                         mul_add(second_of_pair(piece.z0_z1), t, piece.z0_z1)};
  return sample;
}

// Sums of the residual times each column of the Jacobian, weighted by 1/P.
#define BL_FIT_SUMS(each) \
  each(squares) each(plain) each(weighted) each(x) each(y) each(z) each(tilt_x) each(tilt_y) each(pixels)

// These turn such a list into a struct of lanes, a struct of totals, and the code between them.
#define BL_LANES_FIELD(name) Lanes name;
#define BL_FLOAT_FIELD(name) float name;
#define BL_CLEAR_FIELD(name) lanes.name = splat(0.0f);
#define BL_PACK_FIELD(name) packed[packed_count++] = lanes.name;
#define BL_UNPACK_FIELD(name) sums.name = totals[packed_count++];
// Sets `sums` to the totals of `lanes` over the team.
#define BL_TOTAL_FIELDS(FIELDS)                    \
  Lanes packed[BL_MAX_SUMS];                       \
  float totals[BL_MAX_SUMS];                       \
  int packed_count = 0;                            \
  FIELDS(BL_PACK_FIELD)                            \
  team_totals(team, packed, packed_count, totals); \
  packed_count = 0;                                \
  FIELDS(BL_UNPACK_FIELD)

// clang-format off
BL_STRUCT(FitLanes) { BL_FIT_SUMS(BL_LANES_FIELD) };
BL_STRUCT(FitSums) { BL_FIT_SUMS(BL_FLOAT_FIELD) };
// clang-format on

BL_FN FitLanes no_fit_terms() {
  FitLanes lanes;
  BL_FIT_SUMS(BL_CLEAR_FIELD)
  return lanes;
}

// The sums that a row multiplies by its dy just once.
BL_STRUCT(FitRow) {
  Lanes radial, residual;
};

// `outward` is P's slope along r, divided by r. The core of a region has no say in the tilt.
BL_FN void add_fit_terms(FitLanes* sums, FitRow* row, Lanes residual, Lanes p, Lanes outward, Lanes z,
                         Lanes dx, bool whole) {
  const Lanes weighted = residual * rough_reciprocal(p);
  const Lanes radial = weighted * outward;
  row->radial = row->radial + radial;
  row->residual = row->residual + residual;
  sums->weighted = sums->weighted + weighted;
  sums->x = mul_add(radial, dx, sums->x);
  sums->z = mul_add(weighted, z, sums->z);
  if (!whole) return;
  sums->squares = mul_add(weighted, residual, sums->squares);
  sums->tilt_x = mul_add(residual, dx, sums->tilt_x);
}

BL_FN void add_fit_row(FitLanes* sums, FitRow row, Lanes dy) {
  sums->plain = sums->plain + row.residual;
  sums->y = mul_add(row.radial, dy, sums->y);
  sums->tilt_y = mul_add(row.residual, dy, sums->tilt_y);
}
