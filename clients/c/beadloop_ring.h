/* Writes frames to a ring in shared memory, from which beadloop tracks them without copying.
 * C99 with GCC or Clang on POSIX; docs/ring.md gives the layout for writers in other languages and in
 * hardware.
 *
 *   struct beadloop_ring ring;
 *   if (beadloop_ring_open(&ring, "/dev/shm/camera", 640, 480, 8, 8) != 0) perror("ring");
 *   for (;;) {
 *     unsigned char* pixels = beadloop_ring_begin(&ring);
 *     ... fill 480 rows, ring.header->stride_bytes apart ...
 *     beadloop_ring_publish(&ring, frame_id, camera_time_ns, 0);
 *   }
 *
 * With -std=c99, define _POSIX_C_SOURCE as 200809L first. One thread of one process may write at a time. */
#ifndef BEADLOOP_RING_H
#define BEADLOOP_RING_H

/* NOLINTBEGIN(modernize-*) */
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define BEADLOOP_RING_MAGIC "BEADRING"
#define BEADLOOP_RING_VERSION 1
/* A flag for a frame that is known to be damaged. */
#define BEADLOOP_RING_BROKEN 1U

struct beadloop_ring_header {
  char magic[8];
  uint32_t version;
  uint32_t width;
  uint32_t height;
  uint16_t bits;    /* 1 to 8 in a byte, 9 to 16 in two, or 32 for a float */
  uint16_t id_bits; /* after which frame ids wrap to 0; 8 to 64 */
  uint32_t stride_bytes;
  uint32_t slots;
  uint64_t slot_bytes;
  uint64_t pixels_offset; /* of the first slot's, from the start of the header */
  uint32_t session;       /* changes whenever a writer starts */
  uint32_t newest;        /* the slot that was published last */
  uint32_t reserved[2];
};

/* One for each slot, straight after the header. */
struct beadloop_ring_slot {
  uint32_t count; /* 0 while the slot is being written; else different for every frame */
  uint32_t flags;
  uint64_t frame_id;
  int64_t camera_time_ns; /* or 0 */
  int64_t complete_ns;    /* CLOCK_MONOTONIC, or 0 */
  uint64_t reserved[4];
};

struct beadloop_ring {
  struct beadloop_ring_header* header;
  size_t bytes;
  uint32_t slot; /* that is being written, or was last */
  uint32_t count;
};

/* The name of a field that is out of range, or NULL. */
static inline const char* beadloop_ring_fault(const struct beadloop_ring_header* h) {
  const uint64_t pixel = h->bits == 32 ? 4 : (h->bits + 7U) / 8;
  const uint64_t most_bytes = (uint64_t)1 << 40;
  if (h->width < 1 || h->width > 32000) return "width";
  if (h->height < 1 || h->height > 32000) return "height";
  if (h->bits < 1 || (h->bits > 16 && h->bits != 32)) return "bits";
  if (h->id_bits < 8 || h->id_bits > 64) return "id_bits";
  if (h->slots < 2 || h->slots > 4096) return "slots";
  if (h->stride_bytes < h->width * pixel || h->stride_bytes > 1U << 20 || h->stride_bytes % pixel != 0)
    return "stride_bytes";
  if (h->slot_bytes < (uint64_t)h->stride_bytes * h->height || h->slot_bytes > most_bytes ||
      h->slot_bytes % pixel != 0)
    return "slot_bytes";
  if (h->pixels_offset < 64 * ((uint64_t)h->slots + 1) || h->pixels_offset > most_bytes ||
      h->pixels_offset % pixel != 0)
    return "pixels_offset";
  return NULL;
}

static inline struct beadloop_ring_slot* beadloop_ring_slots(const struct beadloop_ring* ring) {
  return (struct beadloop_ring_slot*)(ring->header + 1);
}

/* Takes over the ring at `path`, or makes one if there is none of this shape. Any other file is left alone,
 * and is an error. Returns 0, or -1 with errno set. */
static inline int beadloop_ring_open(struct beadloop_ring* ring, const char* path, uint32_t width,
                                     uint32_t height, uint16_t bits, uint32_t slots) {
  const size_t shape_bytes = offsetof(struct beadloop_ring_header, session);
  struct beadloop_ring_header shape;
  struct beadloop_ring_header old;
  struct stat about;
  memset(&shape, 0, sizeof shape);
  memset(&old, 0, sizeof old);
  memcpy(shape.magic, BEADLOOP_RING_MAGIC, sizeof shape.magic);
  shape.version = BEADLOOP_RING_VERSION;
  shape.width = width;
  shape.height = height;
  shape.bits = bits;
  shape.id_bits = 64;
  shape.stride_bytes = (width * (bits == 32 ? 4 : (bits + 7U) / 8) + 127) / 128 * 128;
  shape.slots = slots;
  shape.slot_bytes = ((uint64_t)shape.stride_bytes * height + 4095) / 4096 * 4096;
  shape.pixels_offset = (64 * ((uint64_t)slots + 1) + 4095) / 4096 * 4096;
  errno = EINVAL;
  if (beadloop_ring_fault(&shape) != NULL) return -1;
  ring->bytes = shape.pixels_offset + slots * shape.slot_bytes;

  int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
  if (file < 0) return -1;
  int error = fstat(file, &about) != 0 ? errno : 0;
  if (error == 0 && about.st_size > 0) {
    if (pread(file, &old, sizeof old, 0) < 0 || memcmp(old.magic, shape.magic, sizeof old.magic) != 0) {
      error = EEXIST;
    } else if (memcmp(&old, &shape, shape_bytes) != 0) {
      /* Shrinking the file would crash its readers. */
      close(file);
      file = unlink(path) == 0 ? open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644) : -1;
      if (file < 0) return -1;
    }
  }
  /* This finds a lack of memory now, and not as a crash in the middle of a frame. */
  if (error == 0) error = posix_fallocate(file, 0, (off_t)ring->bytes);
  void* memory =
      error == 0 ? mmap(NULL, ring->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  if (error == 0 && memory == MAP_FAILED) error = errno;
  close(file);
  errno = error;
  if (memory == MAP_FAILED) return -1;

  ring->header = (struct beadloop_ring_header*)memory;
  ring->slot = slots - 1;
  ring->count = 0;
  for (uint32_t i = 0; i < slots; ++i)
    __atomic_store_n(&beadloop_ring_slots(ring)[i].count, 0, __ATOMIC_SEQ_CST);
  memcpy(ring->header, &shape, shape_bytes);
  __atomic_fetch_add(&ring->header->session, 1, __ATOMIC_SEQ_CST);
  return 0;
}

/* The pixels of the next slot, to be filled. A reader that is still at work on them will know. */
static inline unsigned char* beadloop_ring_begin(struct beadloop_ring* ring) {
  ring->slot = (ring->slot + 1) % ring->header->slots;
  __atomic_store_n(&beadloop_ring_slots(ring)[ring->slot].count, 0, __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  return (unsigned char*)ring->header + ring->header->pixels_offset + ring->slot * ring->header->slot_bytes;
}

/* Makes that slot the newest frame. A gap in the ids counts as dropped frames. */
static inline void beadloop_ring_publish(struct beadloop_ring* ring, uint64_t frame_id,
                                         int64_t camera_time_ns, uint32_t flags) {
  struct beadloop_ring_slot* slot = beadloop_ring_slots(ring) + ring->slot;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  slot->flags = flags;
  slot->frame_id = frame_id;
  slot->camera_time_ns = camera_time_ns;
  slot->complete_ns = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
  if (++ring->count == 0) ring->count = 1;
  /* A full fence, since a copy of the pixels may have used stores that bypass the cache. */
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  __atomic_store_n(&slot->count, ring->count, __ATOMIC_RELEASE);
  __atomic_store_n(&ring->header->newest, ring->slot, __ATOMIC_RELEASE);
}

/* The file stays, so that readers carry on when a writer opens it again. */
static inline void beadloop_ring_close(struct beadloop_ring* ring) {
  munmap(ring->header, ring->bytes);
}
/* NOLINTEND(modernize-*) */

#endif
