// A work group takes its region through the filters as it loads it.
//
// The prelude defines group_index, global_barrier, and bring_rows, which makes part of a frame cheap to read
// pixel by pixel.
#if defined(BL_GPU_REGION_FILTERS_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_GPU_REGION_FILTERS_INL
#undef BL_GPU_REGION_FILTERS_INL
#else
#define BL_GPU_REGION_FILTERS_INL
#endif

#include "backends/gpu/passes.inl"
#include "backends/gpu/types.h"

#define BL_EACH_RUN(x, y, rect)                                                                             \
  for (int across = group_size() < 32 ? group_size() : 32, y = rect.top + group_member() / across * BL_RUN; \
       y <= rect.bottom; y += group_size() / across * BL_RUN)                                               \
    for (int x = rect.left + group_member() % across; x <= rect.right; x += across)

BL_FN Patch sensor_patch(RegionJob job, const BL_GLOBAL Chunk* frame, int frame_pitch) {
  const Patch sensor = {(const BL_GLOBAL unsigned char*)frame,
                        16 * frame_pitch,
                        job.bytes,
                        {0, 0, job.width - 1, job.height - 1}};
  return sensor;
}

BL_FN Rect needed_of_pass(const Filtering* filtering, int index, Rect rect) {
  for (int i = filtering->job.passes - 1; i > index; --i)
    rect = source_of(filtering->passes[i], filtering->constants, rect);
  return rect;
}

BL_FN bool any_saturated(const Filtering* filtering, const Patch* sensor, Rect rect) {
  float peak = -1e38f;
  BL_EACH_RUN(x, y, rect) {
    int ys[BL_RUN];
    float values[BL_RUN];
    rows_of_run(y, rect.bottom, ys);
    load_run(sensor, x, ys, values);
    BL_EACH_OF_RUN(k) {
      if (values[k] >= filtering->job.full_scale &&
          !is_masked(filtering->job, filtering->constants, x, ys[k]))
        peak = values[k];
    }
  }
  return peak >= filtering->job.full_scale;
}

// Fills `region` with the filtered pixels of `rect`. Returns whether this member saw the sensor saturated
// there. A barrier must follow.
BL_APART_FN bool filter_region(const Filtering* given, FrameSource source, const BL_GLOBAL Chunk* frame,
                               int frame_pitch, Rect rect, BL_REGION float* region, int region_pitch) {
  // The compiler cannot know that the stores leave the caller's copy alone.
  const Filtering own = *given;
  const Filtering* filtering = &own;
  const RegionJob job = own.job;
  const Patch sensor = sensor_patch(job, frame, frame_pitch);
  const Rect under = sensor_rect(job, rect);
  Patch in = sensor;
  if (job.whole_frames != 0) {
    const int width = filtering->passes[0].width;
    const Patch filtered = {(const BL_GLOBAL unsigned char*)filtering->filtered,
                            4 * width,
                            4,
                            {0, 0, width - 1, filtering->passes[0].height - 1}};
    in = filtered;
  } else {
    const Rect needed = needed_of_pass(filtering, -1, rect);
    const int top = clamp_int(under.top, 0, needed.top);
    bring_rows(source, frame, frame_pitch, clamp_int(under.left, 0, needed.left) * job.bytes / 16,
               clamp_int(under.right, needed.right, job.width) * job.bytes / 16, top,
               clamp_int(under.bottom, needed.bottom, job.height) - top + 1);
  }
  Patch before = in;
  for (int i = 0; i < job.passes; ++i) {
    global_barrier();
    const Pass pass = filtering->passes[i];
    const Rect wanted = needed_of_pass(filtering, i, rect);
    const int pitch = wanted.right - wanted.left + 1;
    BL_GLOBAL float* patch =
        filtering->patches + (long)(group_index() * BL_PATCHES + i % BL_PATCHES) * job.patch_floats;
    BL_EACH_RUN(x, y, wanted) {
      float values[BL_RUN];
      pass_run(&pass, filtering->constants, &in, &before, x, y, wanted.bottom, values);
      BL_EACH_OF_RUN(k) {
        if (y + k > wanted.bottom) continue;
        if (i + 1 == job.passes) {
          region[(y + k - wanted.top) * region_pitch + x - wanted.left] = values[k];
        } else {
          patch[(y + k - wanted.top) * pitch + x - wanted.left] = values[k];
        }
      }
    }
    const Patch made = {(const BL_GLOBAL unsigned char*)patch, 4 * pitch, 4, wanted};
    before = in;
    in = made;
  }
  return any_saturated(filtering, &sensor, under);
}

#endif
