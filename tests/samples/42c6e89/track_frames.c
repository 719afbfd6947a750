/* Tracks the frames of a program that owns its camera. Here the camera is a function that draws rings. */
#include <beadloop.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 160, HEIGHT = 120, ROI = 64, MOST_BEADS = 100 };

static void grab(int frame, unsigned char* pixels) {
  for (int y = 0; y < HEIGHT; ++y) {
    for (int x = 0; x < WIDTH; ++x) {
      const double r = hypot(x - (80 + 0.25 * frame), y - 60.0);
      pixels[y * WIDTH + x] = (unsigned char)(110 + 80 * cos(0.9 * r) * exp(-r / 9) + rand() % 4);
    }
  }
}

static void check(int code) {
  if (code == BEADLOOP_OK) return;
  fprintf(stderr, "%s\n", beadloop_last_error());
  exit(code);
}

int main(void) {
  static unsigned char pixels[WIDTH * HEIGHT];
  const struct beadloop_layout layout = {.width = WIDTH, .height = HEIGHT, .bits = 8, .frames = 1};
  double xy[2 * MOST_BEADS];
  int32_t beads = 0;
  grab(0, pixels);
  check(beadloop_find(pixels, &layout, ROI, NULL, xy, MOST_BEADS, &beads));
  if (beads > MOST_BEADS) beads = MOST_BEADS;

  /* For z too, use beadloop_calibrate or beadloop_calibration_load. */
  beadloop_calibration* calibration = NULL;
  beadloop_tracker* tracker = NULL;
  check(beadloop_calibration_without_z(xy, beads, ROI, NULL, &calibration));
  check(beadloop_tracker_create(calibration, pixels, &layout, NULL, NULL, 0, &tracker));
  beadloop_calibration_free(calibration);

  for (int frame = 0; frame < 5; ++frame) {
    struct beadloop_position positions[MOST_BEADS];
    grab(frame, pixels);
    check(beadloop_track(tracker, pixels, &layout, positions, MOST_BEADS));
    for (int i = 0; i < beads; ++i) {
      if (positions[i].status & 1U)
        printf("frame %d, bead %d: x %.1f px, y %.1f px\n", frame, i, positions[i].x_px, positions[i].y_px);
    }
  }
  beadloop_tracker_free(tracker);
  return 0;
}
