// The local passes on a GPU. A member takes a run of pixels down a column, so that many loads are under way
// at once.
#if defined(BL_GPU_PASSES_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_GPU_PASSES_INL
#undef BL_GPU_PASSES_INL
#else
#define BL_GPU_PASSES_INL
#endif

#include "algorithm/passes.h"

#define BL_EACH_OF_RUN(k) BL_UNROLL for (int k = 0; k < BL_RUN; ++k)

BL_FN float float_at(const BL_GLOBAL unsigned char* row, int column) {
  return ((const BL_GLOBAL float*)row)[column];
}

BL_FN int patch_column(const Patch* patch, int x) {
  return clamp_int(x, patch->rect.left, patch->rect.right) - patch->rect.left;
}

BL_FN void load_run(const Patch* in, int x, const int* ys, float* values) {
  const int column = x - in->rect.left;
  if (in->bytes == 1) {
    BL_EACH_OF_RUN(k) values[k] = (float)patch_row(in, ys[k])[column];
  } else if (in->bytes == 2) {
    BL_EACH_OF_RUN(k) values[k] = (float)((const BL_GLOBAL unsigned short*)patch_row(in, ys[k]))[column];
  } else {
    BL_EACH_OF_RUN(k) values[k] = float_at(patch_row(in, ys[k]), column);
  }
}

BL_FN void point_run(const Pass* pass, const BL_GLOBAL float* constants, const Patch* in, int x,
                     const int* ys, float* values) {
  float gains[BL_RUN];
  float offsets[BL_RUN];
  BL_EACH_OF_RUN(k) gains[k] = gain_at(pass, constants, x, ys[k]);
  BL_EACH_OF_RUN(k) offsets[k] = offset_at(pass, constants, x, ys[k]);
  load_run(in, x, ys, values);
  int masked = 0;
  BL_EACH_OF_RUN(k) {
    values[k] = values[k] * gains[k] + offsets[k];
    masked |= (gains[k] == 0.0f ? 1 : 0) << k;
  }
  BL_NO_UNROLL
  for (int i = 0; masked >> i != 0; ++i) {
    if ((masked >> i & 1) == 0) continue;
    const float filled = filling(pass, constants, in, x, clamp_int(ys[0] + i, 0, ys[BL_RUN - 1]));
    BL_EACH_OF_RUN(k) values[k] = k == i ? filled : values[k];
  }
}

BL_FN void resample_run(const Pass* pass, const BL_GLOBAL float* constants, const Patch* in, int x,
                        const int* ys, float* values) {
  const BL_GLOBAL float* table = constants + pass->weights;
  const int step = pass->columns + 1;
  const int first = (int)table[step * x];
  BL_EACH_OF_RUN(k) values[k] = 0.0f;
  for (int row = 0; row < pass->rows; ++row) {
    const BL_GLOBAL unsigned char* from[BL_RUN];
    float weights[BL_RUN];
    BL_EACH_OF_RUN(k) {
      from[k] = patch_row(in, (int)table[step * ys[k]] + row);
      weights[k] = table[step * ys[k] + 1 + row];
    }
    for (int i = 0; i < pass->columns; ++i) {
      const int column = patch_column(in, first + i);
      const float weight = table[step * x + 1 + i];
      BL_EACH_OF_RUN(k) values[k] += weight * weights[k] * float_at(from[k], column);
    }
  }
}

// The run's pixels slide down a column of the kernel, so that each is loaded once.
BL_FN void convolve_run(const Pass* pass, const BL_GLOBAL float* constants, const Patch* in, int x, int y,
                        float* values) {
  BL_EACH_OF_RUN(k) values[k] = pass->bias;
  const int top = y + pass->top;
  const BL_GLOBAL unsigned char* from[BL_RUN];
  BL_EACH_OF_RUN(k) from[k] = patch_row(in, top + k);
  if (pass->rows == 1) {
    _Pragma("unroll 2") for (int i = 0; i < pass->columns; ++i) {
      const int column = patch_column(in, x + pass->left + i);
      const float weight = constants[pass->weights + i];
      BL_EACH_OF_RUN(k) values[k] += weight * float_at(from[k], column);
    }
    return;
  }
  for (int i = 0; i < pass->columns; ++i) {
    const int column = patch_column(in, x + pass->left + i);
    float window[2 * BL_RUN];
    BL_EACH_OF_RUN(k) window[k] = float_at(from[k], column);
    for (int row = 0; row < pass->rows; row += BL_RUN) {
      BL_EACH_OF_RUN(k) window[BL_RUN + k] = float_at(patch_row(in, top + row + BL_RUN + k), column);
      float weights[BL_RUN];
      BL_EACH_OF_RUN(j)
      weights[j] = row + j < pass->rows ? constants[pass->weights + (row + j) * pass->columns + i] : 0.0f;
      BL_EACH_OF_RUN(j) {
        if (row + j >= pass->rows) continue;
        BL_EACH_OF_RUN(k) values[k] += weights[j] * window[j + k];
      }
      BL_EACH_OF_RUN(k) window[k] = window[BL_RUN + k];
    }
  }
}

BL_FN void rows_of_run(int y, int bottom, int* ys) {
  BL_EACH_OF_RUN(k) ys[k] = y + k < bottom ? y + k : bottom;
}

// The pixels from (x, y) down. Those below row `bottom` are of no use.
BL_FN void pass_run(const Pass* pass, const BL_GLOBAL float* constants, const Patch* in,
                    const Patch* dividend, int x, int y, int bottom, float* values) {
  int ys[BL_RUN];
  rows_of_run(y, bottom, ys);
  if (pass->kind == BL_POINT) {
    point_run(pass, constants, in, x, ys, values);
  } else if (pass->kind == BL_RESAMPLE) {
    resample_run(pass, constants, in, x, ys, values);
  } else {
    convolve_run(pass, constants, in, x, y, values);
  }
  if (pass->divides != 0) {
    BL_EACH_OF_RUN(k)
    values[k] = flattened(float_at(patch_row(dividend, ys[k]), x - dividend->rect.left), values[k]);
  }
}

#endif
