// A work group corrects its region pixel by pixel as it loads it.
#if defined(BL_GPU_REGION_CORRECTION_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_GPU_REGION_CORRECTION_INL
#undef BL_GPU_REGION_CORRECTION_INL
#else
#define BL_GPU_REGION_CORRECTION_INL
#endif

#include "backends/gpu/region_filters.inl"

#define BL_QUADS_AT_ONCE 5
#define BL_EACH_QUAD(k) BL_UNROLL for (int k = 0; k < BL_QUADS_AT_ONCE; ++k)

// Four pixels, as the bytes that they were loaded as.
BL_FN Float4 unpacked(Chunk quad, int bytes) {
  const Float4 narrow = {(float)(quad.x & 0xFFU), (float)(quad.x >> 8 & 0xFFU), (float)(quad.x >> 16 & 0xFFU),
                         (float)(quad.x >> 24)};
  const Float4 wide = {(float)(quad.x & 0xFFFFU), (float)(quad.x >> 16), (float)(quad.y & 0xFFFFU),
                       (float)(quad.y >> 16)};
  const Float4 floats = {lanes_of(quad.x), lanes_of(quad.y), lanes_of(quad.z), lanes_of(quad.w)};
  if (bytes == 1) return narrow;
  if (bytes == 2) return wide;
  return floats;
}

BL_APART_FN void fill_masked(const Filtering* filtering, const BL_GLOBAL Chunk* frame, int frame_pitch,
                             Rect rect, int left, int y, BL_REGION float* quad) {
  const Pass point = filtering->job.point;
  const Patch sensor = sensor_patch(filtering->job, frame, frame_pitch);
  for (int x = clamp_int(left, rect.left, rect.right); x < left + 4 && x <= rect.right; ++x) {
    if (gain_at(&point, filtering->constants, x, y) == 0.0f)
      quad[x - left] = filling(&point, filtering->constants, &sensor, x, y);
  }
}

// Does what filter_region() does, for a chain of point filters alone, or of none. The maps arrive while the
// pixels cross the bus, and the region starts on the quad of pixels that holds its first.
BL_FN bool correct_region(const Filtering* filtering, FrameSource source, const BL_GLOBAL Chunk* frame,
                          int frame_pitch, Rect rect, BL_REGION Float4* region, int region_pitch) {
  const RegionJob* job = &filtering->job;
  const int rim = job->point.masked;
  const int top = clamp_int(rect.top - rim, 0, job->height);
  fetch_rows(source, frame, frame_pitch, clamp_int(rect.left - rim, 0, job->width) * job->bytes / 16,
             clamp_int(rect.right + rim, 0, job->width - 1) * job->bytes / 16, top,
             clamp_int(rect.bottom + rim, 0, job->height - 1) - top + 1);
  group_barrier();
  const int first = rect.left / 4;
  const int across = rect.right / 4 - first + 1;
  const int count = across * (rect.bottom - rect.top + 1);
  const float inverse_across = 1.0f / (float)across;
  bool saturated = false;
  for (int start = group_member(); start < count; start += BL_QUADS_AT_ONCE * group_size()) {
    int columns[BL_QUADS_AT_ONCE];
    int rows[BL_QUADS_AT_ONCE];
    Chunk quads[BL_QUADS_AT_ONCE];
    Float4 gains[BL_QUADS_AT_ONCE];
    Float4 offsets[BL_QUADS_AT_ONCE];
    BL_EACH_QUAD(k) {
      const int i = start + k * group_size();
      const int y = (int)(((float)i + 0.5f) * inverse_across);
      columns[k] = first + i - y * across;
      rows[k] = rect.top + y;
      const Chunk none = {0U, 0U, 0U, 0U};
      quads[k] = none;
    }
    // One branch for all, since a load that is skipped still waits for the last one into its register.
#define BL_QUAD(Type) ((const BL_GLOBAL Type*)(frame + (long)rows[k] * frame_pitch))[columns[k]]
    if (job->bytes == 1) {
      BL_EACH_QUAD(k) quads[k].x = rows[k] > rect.bottom ? 0U : BL_QUAD(unsigned int);
    } else if (job->bytes == 2) {
      BL_EACH_QUAD(k) {
        if (rows[k] > rect.bottom) continue;
        const HalfChunk words = BL_QUAD(HalfChunk);
        quads[k].x = words.x;
        quads[k].y = words.y;
      }
    } else {
      BL_EACH_QUAD(k) {
        if (rows[k] <= rect.bottom) quads[k] = BL_QUAD(Chunk);
      }
    }
#undef BL_QUAD
    BL_EACH_QUAD(k) {
      const Float4 ones = {1.0f, 1.0f, 1.0f, 1.0f};
      const Float4 zeros = {0.0f, 0.0f, 0.0f, 0.0f};
      gains[k] = ones;
      offsets[k] = zeros;
      if (rows[k] > rect.bottom) continue;
      const BL_GLOBAL float* maps = filtering->constants + rows[k] * job->point.pitch + 4 * columns[k];
      if (job->point.weights >= 0) gains[k] = *(const BL_GLOBAL Float4*)(maps + job->point.weights);
      if (job->point.offsets >= 0) offsets[k] = *(const BL_GLOBAL Float4*)(maps + job->point.offsets);
    }
    int masked = 0;
    BL_EACH_QUAD(k) {
      if (rows[k] > rect.bottom) continue;
      Float4 values = unpacked(quads[k], job->bytes);
#define BL_CORRECT(i, part)                                                                       \
  saturated = saturated || (values.part >= job->full_scale && gains[k].part != 0.0f &&            \
                            4 * columns[k] + i >= rect.left && 4 * columns[k] + i <= rect.right); \
  masked |= (gains[k].part == 0.0f ? 1 : 0) << k;                                                 \
  values.part = values.part * gains[k].part + offsets[k].part;
      BL_CORRECT(0, x)
      BL_CORRECT(1, y)
      BL_CORRECT(2, z)
      BL_CORRECT(3, w)
#undef BL_CORRECT
      region[(rows[k] - rect.top) * region_pitch + columns[k] - first] = values;
    }
    for (int i = start; masked != 0; i += group_size(), masked >>= 1) {
      if ((masked & 1) == 0) continue;
      fill_masked(filtering, frame, frame_pitch, rect, 4 * (first + i % across), rect.top + i / across,
                  (BL_REGION float*)(region + i / across * region_pitch + i % across));
    }
  }
  return saturated;
}

#endif
