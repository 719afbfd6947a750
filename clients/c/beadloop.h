/* Tracks beads in frames that your own program has. Link with -lbeadloop. C99 or C++.
 * SPDX-License-Identifier: MIT
 *
 * Every function that can fail returns one of the three codes below. It keeps no pointer that it was given,
 * and never writes to pixels. Text is UTF-8. Any thread may call any function, but a tracker or a method
 * takes one call at a time.
 *
 * x is the column and y the row, and the first pixel's centre is (0, 0). A list of beads is x, y, x, y, ...
 * `filters` has a filter such as gaussian:2.0 on each line, or is NULL.
 */
#ifndef BEADLOOP_H
#define BEADLOOP_H

/* NOLINTBEGIN(modernize-*) */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BEADLOOP_OK 0
#define BEADLOOP_FAILED 1
#define BEADLOOP_BAD_INPUT 2

/* How grey frames lie in memory, in the host's byte order. */
struct beadloop_layout {
  int32_t width;
  int32_t height;
  /* 1 to 8 in bytes, 9 to 16 in the low bits of uint16_t, or 32 for float. It says what is saturated. */
  int32_t bits;
  int32_t frames;
  /* From one row to the next, and from one frame to the next. 0 if there is no gap. */
  int64_t row_bytes;
  int64_t frame_bytes;
};

/* One bead in one frame. What is unknown is NaN. */
struct beadloop_position {
  double x_px, y_px, z_um;
  float sigma_x_px, sigma_y_px, sigma_z_um;
  float misfit;
  /* Use the position only if bit 1, valid, is set. beadloop_datagram.h names all the bits. */
  uint32_t status;
  uint32_t reserved;
};

/* How far a bead has turned since its stack, from +x towards +y. Whole turns count from its first valid
 * frame. Both are NaN if it has no angle, or if that is unknown in this frame. */
struct beadloop_angle {
  double angle_rad;
  float sigma_angle_rad;
  uint32_t reserved;
};

/* Beads, their region size and their filters, and what they look like at each height if that is known. */
typedef struct beadloop_calibration beadloop_calibration;
/* How beads are located, with its settings. */
typedef struct beadloop_method beadloop_method;
/* Follows the beads of a calibration from frame to frame. */
typedef struct beadloop_tracker beadloop_tracker;

const char* beadloop_version(void);

/* Why this thread's last call failed. The text is good until its next call. */
const char* beadloop_last_error(void);

/* Finds the beads of the first frame. `count` becomes their number, and up to `capacity` of them go to `xy`.
 */
int beadloop_find(const void* pixels, const struct beadloop_layout* layout, int32_t roi_px,
                  const char* filters, double* xy, int32_t capacity, int32_t* count);

/* Learns each bead's image from a focus stack, with one of `z_um` for each frame. A bead that cannot be
 * learnt is always lost. It fails if none can. */
int beadloop_calibrate(const void* pixels, const struct beadloop_layout* layout, const double* z_um,
                       const double* xy, int32_t beads, int32_t roi_px, const char* filters,
                       beadloop_calibration** calibration);

/* The same with a film of one whole turn at a fixed height, which gives an angle to each bead that shows one.
 */
int beadloop_calibrate_with_turn(const void* pixels, const struct beadloop_layout* layout, const double* z_um,
                                 const void* turn_pixels, const struct beadloop_layout* turn_layout,
                                 const double* xy, int32_t beads, int32_t roi_px, const char* filters,
                                 beadloop_calibration** calibration);

/* For tracking x and y alone. It cannot be saved. */
int beadloop_calibration_without_z(const double* xy, int32_t beads, int32_t roi_px, const char* filters,
                                   beadloop_calibration** calibration);

int beadloop_calibration_load(const char* path, beadloop_calibration** calibration);
int beadloop_calibration_save(const beadloop_calibration* calibration, const char* path);

/* Lists the beads as beadloop_find does. */
int beadloop_calibration_beads(const beadloop_calibration* calibration, double* xy, int32_t capacity,
                               int32_t* count);

/* What a user should know about a bead, a line each; "" if nothing. It is good while the calibration is. */
int beadloop_calibration_warnings(const beadloop_calibration* calibration, int32_t bead, const char** text);

/* Takes NULL too. Trackers that were made from it go on working. */
void beadloop_calibration_free(beadloop_calibration* calibration);

/* A tracker for frames like the first of `pixels`, on which "auto" times the back ends.
 * `method` is NULL or "fit", "qi", "xcor", "com", "symmetry" or "gauss".
 * `backend` is NULL or "auto", "cpu", "opencl" or "cuda". `threads` is the most to use, or 0 for all cores.
 */
int beadloop_tracker_create(const beadloop_calibration* calibration, const void* pixels,
                            const struct beadloop_layout* layout, const char* method, const char* backend,
                            int32_t threads, beadloop_tracker** tracker);

/* A method with its default settings. `name` is as above, or "formula". With NULL it is "fit" until it is
 * given a formula. */
int beadloop_method_create(const char* name, beadloop_method** method);

/* The keys are those of a configuration's [method], such as "iterations", "radial_weights" and "formula". */
int beadloop_method_set_number(beadloop_method* method, const char* key, double value);
int beadloop_method_set_list(beadloop_method* method, const char* key, const double* values, int32_t count);
int beadloop_method_set_text(beadloop_method* method, const char* key, const char* text);

/* One that its formula uses, and where its fit starts. */
int beadloop_method_add_parameter(beadloop_method* method, const char* name, double start);

/* Takes NULL too. Trackers that were made with it go on working. */
void beadloop_method_free(beadloop_method* method);

/* As beadloop_tracker_create, with such a method. */
int beadloop_tracker_create_with(const beadloop_calibration* calibration, const void* pixels,
                                 const struct beadloop_layout* layout, const beadloop_method* method,
                                 const char* backend, int32_t threads, beadloop_tracker** tracker);

/* Tracks the next frames. `positions` has room for `capacity`, and gets each frame's beads in turn. */
int beadloop_track(beadloop_tracker* tracker, const void* pixels, const struct beadloop_layout* layout,
                   struct beadloop_position* positions, int64_t capacity);

/* The same, and `angles` gets one for each position. It may be NULL. */
int beadloop_track_with_angles(beadloop_tracker* tracker, const void* pixels,
                               const struct beadloop_layout* layout, struct beadloop_position* positions,
                               struct beadloop_angle* angles, int64_t capacity);

/* What was fitted besides the position in the last frame, for each bead in turn: a formula's parameters in
 * the order of adding, or the amplitude, width and background of "gauss". `count` becomes the number of
 * values, and up to `capacity` of them are written. */
int beadloop_tracker_parameters(beadloop_tracker* tracker, float* values, int32_t capacity, int32_t* count);

/* Takes NULL too. */
void beadloop_tracker_free(beadloop_tracker* tracker);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
