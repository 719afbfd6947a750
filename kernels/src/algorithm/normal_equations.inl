// Least squares in a few unknowns.
#if defined(BL_NORMAL_EQUATIONS_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_NORMAL_EQUATIONS_INL
#undef BL_NORMAL_EQUATIONS_INL
#else
#define BL_NORMAL_EQUATIONS_INL
#endif

#include "algorithm/scalars.inl"

#define BL_MAX_UNKNOWNS (2 + BL_MAX_PARAMETERS)
// Room for the normal matrix with the residual as one more column, and for some sums of the caller's own.
#define BL_NORMAL_SUMS (5 * BL_MAX_SUMS)
// An unknown is undetermined when the others imitate all but this share of it. Floats resolve no less.
#define BL_MIN_PIVOT 1e-6f

BL_STRUCT(NormalSums) {
  float values[BL_NORMAL_SUMS];
};

// `columns` holds a pixel's slope for each unknown, and then its residual.
BL_FN void add_to_normal(Lanes* lanes, const Lanes* columns, int count, Lanes weight) {
  // This is unrolled on a CPU too, since it is run for each pixel.
  BL_UNROLL
  for (int i = 0; i <= BL_MAX_UNKNOWNS; ++i) {
    if (i > count) break;
    const Lanes weighted = weight * columns[i];
    BL_UNROLL
    for (int j = 0; j <= i; ++j)
      lanes[BL_PACKED(i, j)] = mul_add(weighted, columns[j], lanes[BL_PACKED(i, j)]);
  }
}

BL_FN NormalSums total_sums(Team* team, const Lanes* lanes, int count) {
  NormalSums sums;
  BL_UNROLL
  for (int first = 0; first < BL_NORMAL_SUMS; first += BL_MAX_SUMS) {
    if (first < count)
      team_totals(team, lanes + first, min_int(count - first, BL_MAX_SUMS), sums.values + first);
  }
  return sums;
}

// Replaces a packed matrix by its inverse, by Gauss-Jordan elimination. False unless it is positive definite.
BL_FN bool invert_normal_matrix(float* matrix, int count) {
  float diagonal[BL_MAX_UNKNOWNS + 1];
  BL_EACH_BELOW(k, count) diagonal[k] = matrix[BL_PACKED(k, k)];
  bool definite = true;
  BL_EACH_BELOW(k, count) {
    definite = definite && matrix[BL_PACKED(k, k)] > BL_MIN_PIVOT * diagonal[k];
    const float inverse = 1.0f / matrix[BL_PACKED(k, k)];
    float column[BL_MAX_UNKNOWNS + 1];
    BL_EACH_BELOW(i, count) column[i] = matrix[BL_EITHER(i, k)];
    BL_EACH_BELOW(i, count) {
      BL_EACH_BELOW(j, count) {
        if (j <= i) matrix[BL_PACKED(i, j)] -= column[i] * inverse * column[j];
      }
    }
    BL_EACH_BELOW(i, count) matrix[BL_EITHER(i, k)] = i == k ? -inverse : column[i] * inverse;
  }
  BL_EACH_BELOW(i, count) {
    BL_EACH_BELOW(j, i + 1) matrix[BL_PACKED(i, j)] = -matrix[BL_PACKED(i, j)];
  }
  return definite;
}

// Sets `change` to the solution, and returns by how much it lowers chi2.
BL_FN float solve_normal_equations(const float* inverse, const float* gradient, int count, float* change) {
  float fall = 0.0f;
  BL_EACH_BELOW(i, count) {
    float sum = 0.0f;
    BL_EACH_BELOW(j, count) sum += inverse[BL_EITHER(i, j)] * gradient[j];
    change[i] = sum;
    fall += sum * gradient[i];
  }
  return fall;
}

#endif
