/* Decodes beadloop's UDP datagrams. C99 or C++, any byte order and alignment, no dependencies.
 * SPDX-License-Identifier: MIT
 *
 *   struct beadloop_header header;
 *   struct beadloop_record record;
 *   if (beadloop_decode_header(bytes, size, &header))
 *     for (unsigned i = 0; beadloop_decode_record(bytes, size, i, &record); ++i)
 *       if (record.status & BEADLOOP_VALID) use(record.bead, record.z_um);
 */
#ifndef BEADLOOP_DATAGRAM_H
#define BEADLOOP_DATAGRAM_H

/* NOLINTBEGIN(modernize-*) */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define BEADLOOP_DATAGRAM_VERSION 1
#define BEADLOOP_MAX_DATAGRAM_BYTES 1472
/* The sizes in version 1. A later sender may append fields, and says so in its header. */
#define BEADLOOP_HEADER_BYTES 64
#define BEADLOOP_RECORD_BYTES 48
/* For a consumer that asks for the angle. */
#define BEADLOOP_ANGLE_RECORD_BYTES 64

/* Bits of beadloop_header.flags. */
#define BEADLOOP_HEARTBEAT 1U
#define BEADLOOP_REFERENCE_SUBTRACTED 2U
#define BEADLOOP_LAST_DATAGRAM 4U

/* Bits of beadloop_record.status. */
#define BEADLOOP_VALID 1U
#define BEADLOOP_LOST 2U
#define BEADLOOP_POOR_FIT 4U
#define BEADLOOP_OUT_OF_RANGE 8U
#define BEADLOOP_AT_EDGE 16U
#define BEADLOOP_SATURATED 32U
#define BEADLOOP_CROWDED 64U
#define BEADLOOP_NO_Z 128U

struct beadloop_header {
  char magic[4];
  uint16_t version;
  uint16_t header_bytes;
  uint16_t record_bytes;
  uint16_t records; /* in this datagram */
  uint16_t part;    /* of this frame, from 0 */
  uint16_t parts;
  uint32_t run_id;           /* new at each start */
  uint32_t sequence;         /* rises by one with each datagram to this consumer */
  uint64_t frame;            /* never goes back */
  int64_t camera_time_ns;    /* or 0 */
  int64_t complete_ns;       /* when the frame was in host memory, on the sender's CLOCK_MONOTONIC */
  uint32_t age_ns;           /* from then until just before sending, saturating */
  uint32_t untracked_frames; /* so far */
  uint32_t calibration_id;   /* or 0 */
  uint32_t flags;
};

/* A bead that is not valid keeps its last valid position. No field is ever NaN. */
struct beadloop_record {
  uint32_t bead;
  uint32_t status;
  double x_um, y_um, z_um;
  float sigma_x_um, sigma_y_um, sigma_z_um;
  float misfit; /* about 1 when the bead looks as it did in calibration; 0 when unknown */
};

/* What follows a record for a consumer that asks for the angle. */
struct beadloop_record_angle {
  double angle_rad; /* the last that was known, or 0 */
  float sigma_angle_rad;
  uint32_t known; /* 1 if it is from this frame */
};

/* The three functions whose names end in an underscore are not part of the interface. */
static inline uint64_t beadloop_unsigned_(const unsigned char* bytes, int count) {
  uint64_t value = 0;
  while (count-- > 0) value = value << 8 | bytes[count];
  return value;
}

static inline double beadloop_double_(const unsigned char* bytes) {
  const uint64_t bits = beadloop_unsigned_(bytes, 8);
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline float beadloop_float_(const unsigned char* bytes) {
  const uint32_t bits = (uint32_t)beadloop_unsigned_(bytes, 4);
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* Returns 1, or 0 if these bytes are not one whole beadloop datagram. */
static inline int beadloop_decode_header(const void* datagram, size_t size, struct beadloop_header* header) {
  const unsigned char* bytes = (const unsigned char*)datagram;
  if (size < BEADLOOP_HEADER_BYTES || memcmp(bytes, "BEAD", 4) != 0) return 0;
  memcpy(header->magic, bytes, 4);
  header->version = (uint16_t)beadloop_unsigned_(bytes + 4, 2);
  header->header_bytes = (uint16_t)beadloop_unsigned_(bytes + 6, 2);
  header->record_bytes = (uint16_t)beadloop_unsigned_(bytes + 8, 2);
  header->records = (uint16_t)beadloop_unsigned_(bytes + 10, 2);
  header->part = (uint16_t)beadloop_unsigned_(bytes + 12, 2);
  header->parts = (uint16_t)beadloop_unsigned_(bytes + 14, 2);
  header->run_id = (uint32_t)beadloop_unsigned_(bytes + 16, 4);
  header->sequence = (uint32_t)beadloop_unsigned_(bytes + 20, 4);
  header->frame = beadloop_unsigned_(bytes + 24, 8);
  header->camera_time_ns = (int64_t)beadloop_unsigned_(bytes + 32, 8);
  header->complete_ns = (int64_t)beadloop_unsigned_(bytes + 40, 8);
  header->age_ns = (uint32_t)beadloop_unsigned_(bytes + 48, 4);
  header->untracked_frames = (uint32_t)beadloop_unsigned_(bytes + 52, 4);
  header->calibration_id = (uint32_t)beadloop_unsigned_(bytes + 56, 4);
  header->flags = (uint32_t)beadloop_unsigned_(bytes + 60, 4);
  return header->version == BEADLOOP_DATAGRAM_VERSION && header->header_bytes >= BEADLOOP_HEADER_BYTES &&
         header->record_bytes >= BEADLOOP_RECORD_BYTES &&
         header->header_bytes + (uint64_t)header->records * header->record_bytes <= size;
}

/* Returns 1, or 0 if the datagram is not whole or has no record of that index. */
static inline int beadloop_decode_record(const void* datagram, size_t size, unsigned index,
                                         struct beadloop_record* record) {
  const unsigned char* bytes = (const unsigned char*)datagram;
  struct beadloop_header header;
  if (!beadloop_decode_header(datagram, size, &header) || index >= header.records) return 0;
  bytes += header.header_bytes + (size_t)index * header.record_bytes;
  record->bead = (uint32_t)beadloop_unsigned_(bytes, 4);
  record->status = (uint32_t)beadloop_unsigned_(bytes + 4, 4);
  record->x_um = beadloop_double_(bytes + 8);
  record->y_um = beadloop_double_(bytes + 16);
  record->z_um = beadloop_double_(bytes + 24);
  record->sigma_x_um = beadloop_float_(bytes + 32);
  record->sigma_y_um = beadloop_float_(bytes + 36);
  record->sigma_z_um = beadloop_float_(bytes + 40);
  record->misfit = beadloop_float_(bytes + 44);
  return 1;
}

/* The same, but it also returns 0 if the records have no angle. */
static inline int beadloop_decode_angle(const void* datagram, size_t size, unsigned index,
                                        struct beadloop_record_angle* angle) {
  const unsigned char* bytes = (const unsigned char*)datagram;
  struct beadloop_header header;
  if (!beadloop_decode_header(datagram, size, &header) || index >= header.records ||
      header.record_bytes < BEADLOOP_ANGLE_RECORD_BYTES)
    return 0;
  bytes += header.header_bytes + (size_t)index * header.record_bytes + BEADLOOP_RECORD_BYTES;
  angle->angle_rad = beadloop_double_(bytes);
  angle->sigma_angle_rad = beadloop_float_(bytes + 8);
  angle->known = (uint32_t)beadloop_unsigned_(bytes + 12, 4);
  return 1;
}
/* NOLINTEND(modernize-*) */

#endif
