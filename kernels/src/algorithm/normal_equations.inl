// Least squares in a few unknowns, of which the first are x and y.

#define BL_MAX_UNKNOWNS (2 + BL_MAX_PARAMETERS)
// Element (i, j <= i) of a packed symmetric matrix.
#define BL_PACKED(i, j) ((i) * ((i) + 1) / 2 + (j))
// The normal matrix, with the residual as one more column; then three sums of the caller's own.
#define BL_MODEL_SUMS(unknowns) (BL_PACKED((unknowns) + 1, 0) + 3)
// Loops over the unknowns have a fixed length, so that a GPU unrolls them and keeps its arrays in registers.
#define BL_EACH_BELOW(i, limit) BL_UNROLL for (int i = 0; i <= BL_MAX_UNKNOWNS; ++i) if (i < (limit))

BL_STRUCT(Unknowns) {
  float values[BL_MAX_UNKNOWNS + 1];  // as long as those loops
};

BL_STRUCT(ModelSums) {
  float values[BL_MODEL_SUMS(BL_MAX_UNKNOWNS) + BL_MAX_SUMS];
};

// `columns` holds a pixel's slope for each unknown, and then its residual.
BL_FN void add_to_normal(Lanes* lanes, const Lanes* columns, int count, Lanes weight) {
  BL_EACH_BELOW(i, count + 1) {
    const Lanes weighted = weight * columns[i];
    BL_EACH_BELOW(j, i + 1) lanes[BL_PACKED(i, j)] = mul_add(weighted, columns[j], lanes[BL_PACKED(i, j)]);
  }
}

BL_FN ModelSums total_sums(Team* team, const Lanes* lanes, int count) {
  ModelSums sums;
  BL_UNROLL
  for (int first = 0; first < BL_MODEL_SUMS(BL_MAX_UNKNOWNS); first += BL_MAX_SUMS) {
    const int left = BL_MODEL_SUMS(count) - first;
    if (left > 0)
      team_totals(team, lanes + first, left < BL_MAX_SUMS ? left : BL_MAX_SUMS, sums.values + first);
  }
  return sums;
}

BL_STRUCT(ModelStep) {
  Unknowns change;
  float gain;        // the fall in the sum of squares that it promises; negative if there is no solution
  float inverse[3];  // the diagonal of the inverse matrix, for the first unknowns
};

// Solves the normal equations, with their diagonal raised by the fraction `damping`, by Cholesky's method.
// The last unknown, now at `last`, stays 0 unless it lowers the sum of squares by more than `gate`. It then
// comes in gradually, so that the others do not jump.
BL_FN ModelStep model_step(ModelSums sums, int count, float damping, float last, float gate) {
  float* l = sums.values;
  bool definite = true;
  // The residual's row comes out as the solution of the first triangular system.
  BL_EACH_BELOW(i, count + 1) {
    BL_EACH_BELOW(j, i < count ? i + 1 : count) {
      const float whole = l[BL_PACKED(i, j)];
      float rest = i == j ? whole * (1.0f + damping) : whole;
      BL_EACH_BELOW(k, j) rest -= l[BL_PACKED(i, k)] * l[BL_PACKED(j, k)];
      if (i == j) definite = definite && rest > 1e-6f * whole;
      l[BL_PACKED(i, j)] = i == j ? sqrt(fmax(rest, 1e-30f)) : rest / l[BL_PACKED(j, j)];
    }
  }
  ModelStep step = {{{0.0f}}, 0.0f, {0.0f}};
  float admitted = 1.0f;
  if (gate > 0.0f) {
    const float present = last * l[BL_PACKED(count - 1, count - 1)];
    const float wanted = present + l[BL_PACKED(count, count - 1)];
    admitted = 1.0f - gate / fmax(wanted * wanted, gate);
    l[BL_PACKED(count, count - 1)] = admitted * wanted - present;
  }
  BL_UNROLL
  for (int i = BL_MAX_UNKNOWNS - 1; i >= 0; --i) {
    if (i >= count) continue;
    float rest = l[BL_PACKED(count, i)];
    step.gain += rest * rest;
    BL_EACH_BELOW(k, count) rest -= k > i ? l[BL_PACKED(k, i)] * step.change.values[k] : 0.0f;
    step.change.values[i] = rest / l[BL_PACKED(i, i)];
  }
  BL_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    float column[BL_MAX_UNKNOWNS + 1];
    BL_EACH_BELOW(i, count) {
      float rest = i == axis ? 1.0f : 0.0f;
      BL_EACH_BELOW(k, i) rest -= l[BL_PACKED(i, k)] * column[k];
      column[i] = rest / l[BL_PACKED(i, i)];
      step.inverse[axis] += (i < count - 1 ? 1.0f : admitted) * column[i] * column[i];
    }
  }
  if (!(definite && step.gain < 1e37f)) step.gain = -1.0f;
  return step;
}
