/* Holds the focus: moves a piezo so that the reference beads stay at the heights at which it first saw them.
 *
 *   focus-lock PORT PIEZO_PORT
 *
 * Send it just the reference beads, in one datagram. It answers each frame with "piezo_um VALUE", starting
 * from 0. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */

#include <arpa/inet.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

#include "beadloop_datagram.h"

enum { MOST_BEADS = 32, STALE_NS = 50000000 };
/* The share of the error that is corrected in each frame. Lower it if the piezo lags by several frames. */
static const double kGain = 0.4;
static const double kRangeUm = 10;

/* They hold for one run and one calibration. */
static struct {
  uint32_t run_id, calibration_id;
  unsigned count;
  uint32_t bead[MOST_BEADS];
  double z_um[MOST_BEADS];
} goals;

static double goal_um(const struct beadloop_record* record) {
  for (unsigned i = 0; i < goals.count; ++i) {
    if (goals.bead[i] == record->bead) return goals.z_um[i];
  }
  if (goals.count < MOST_BEADS) {
    goals.bead[goals.count] = record->bead;
    goals.z_um[goals.count++] = record->z_um;
  }
  return record->z_um;
}

/* 0 if the datagram gives no ground to move. */
static double error_um(const unsigned char* bytes, size_t size, const struct beadloop_header* header) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  /* On another host the clocks differ, and only header->age_ns can be used. */
  if ((int64_t)now.tv_sec * 1000000000 + now.tv_nsec - header->complete_ns > STALE_NS) return 0;
  if (header->run_id != goals.run_id || header->calibration_id != goals.calibration_id) goals.count = 0;
  goals.run_id = header->run_id;
  goals.calibration_id = header->calibration_id;
  double sum = 0;
  int count = 0;
  struct beadloop_record record;
  for (unsigned i = 0; beadloop_decode_record(bytes, size, i, &record); ++i) {
    if ((record.status & (BEADLOOP_VALID | BEADLOOP_NO_Z)) != BEADLOOP_VALID) continue;
    sum += record.z_um - goal_um(&record);
    ++count;
  }
  return count > 0 ? sum / count : 0;
}

static struct sockaddr_in on_loopback(const char* port) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)strtol(port, NULL, 10))};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: focus-lock PORT PIEZO_PORT\n", stderr);
    return 2;
  }
  struct sockaddr_in own = on_loopback(argv[1]);
  const struct sockaddr_in piezo = on_loopback(argv[2]);
  socklen_t length = sizeof own;
  const int udp = socket(AF_INET, SOCK_DGRAM, 0);
  if (udp < 0 || bind(udp, (struct sockaddr*)&own, length) != 0 ||
      getsockname(udp, (struct sockaddr*)&own, &length) != 0) {
    perror("focus-lock");
    return 1;
  }
  fprintf(stderr, "listening at 127.0.0.1:%d\n", ntohs(own.sin_port));

  for (double piezo_um = 0;;) {
    /* Waits for one datagram, and then reads on to the newest. */
    unsigned char bytes[BEADLOOP_MAX_DATAGRAM_BYTES];
    ssize_t size = recv(udp, bytes, sizeof bytes, 0);
    for (ssize_t next = 0; (next = recv(udp, bytes, sizeof bytes, MSG_DONTWAIT)) >= 0;) size = next;
    struct beadloop_header header;
    if (size < 0 || !beadloop_decode_header(bytes, (size_t)size, &header)) continue;
    if (header.flags & BEADLOOP_LAST_DATAGRAM) return 0;
    if (header.flags & BEADLOOP_HEARTBEAT) continue;
    piezo_um = fmax(-kRangeUm, fmin(piezo_um - kGain * error_um(bytes, (size_t)size, &header), kRangeUm));
    char command[64];
    const int command_bytes = snprintf(command, sizeof command, "piezo_um %.6f\n", piezo_um);
    sendto(udp, command, (size_t)command_bytes, 0, (const struct sockaddr*)&piezo, sizeof piezo);
  }
}
