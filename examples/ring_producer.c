/* Feeds a ring with rings of light that go round in a circle, in place of a frame grabber.
 *
 *   ring-producer /dev/shm/beadloop-ring [FRAMES_A_SECOND]
 *
 * In frame n the bead is at (48 + 4 cos a, 48 + 4 sin a), for a = 2 pi n / 64. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "beadloop_ring.h"

enum { SIDE = 96, PLACES = 64, SLOTS = 8 };

static unsigned char pictures[PLACES][SIDE][SIDE];

static void draw_pictures(void) {
  for (int place = 0; place < PLACES; ++place) {
    const double angle = 6.283185307179586 * place / PLACES;
    for (int y = 0; y < SIDE; ++y) {
      for (int x = 0; x < SIDE; ++x) {
        const double r = hypot(x - 48 - 4 * cos(angle), y - 48 - 4 * sin(angle));
        pictures[place][y][x] = (unsigned char)(120.5 + 90 * cos(0.7 * r) * exp(-r * r / 300));
      }
    }
  }
}

int main(int argc, char** argv) {
  const double fps = argc > 2 ? strtod(argv[2], NULL) : 1000;
  if (argc < 2 || !(fps >= 1)) {
    fprintf(stderr, "usage: %s RING [FRAMES_A_SECOND]\n", argv[0]);
    return 2;
  }
  draw_pictures();
  struct beadloop_ring ring;
  if (beadloop_ring_open(&ring, argv[1], SIDE, SIDE, 8, SLOTS) != 0) {
    perror(argv[1]);
    return 1;
  }

  struct timespec start;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (uint64_t frame = 0;; ++frame) {
    const int64_t time_ns = (int64_t)((double)(frame + 1) * 1e9 / fps);
    const int64_t due_ns = start.tv_nsec + time_ns;
    const struct timespec due = {start.tv_sec + due_ns / 1000000000, due_ns % 1000000000};
    /* A grabber's SDK would be handed these pixels now, and would wait for the camera. */
    unsigned char* pixels = beadloop_ring_begin(&ring);
    for (size_t y = 0; y < SIDE; ++y) {
      if (y == SIDE / 2) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
      memcpy(pixels + y * ring.header->stride_bytes, pictures[frame % PLACES][y], SIDE);
    }
    beadloop_ring_publish(&ring, frame, time_ns, 0);
  }
}
