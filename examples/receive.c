/* The least that a controller needs: prints bead 0's height until the run ends.
 *
 *   cc -I clients/c examples/receive.c -o receive && ./receive 47800
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "beadloop_datagram.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: receive PORT\n", stderr);
    return 2;
  }
  struct sockaddr_in address = {.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)strtol(argv[1], NULL, 10))};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int udp = socket(AF_INET, SOCK_DGRAM, 0);
  if (udp < 0 || bind(udp, (const struct sockaddr*)&address, sizeof address) != 0) {
    perror("receive");
    return 1;
  }

  for (;;) {
    unsigned char bytes[BEADLOOP_MAX_DATAGRAM_BYTES];
    const ssize_t size = recv(udp, bytes, sizeof bytes, 0);
    struct beadloop_header header;
    if (size < 0 || !beadloop_decode_header(bytes, (size_t)size, &header)) continue;
    struct beadloop_record record;
    for (unsigned i = 0; beadloop_decode_record(bytes, (size_t)size, i, &record); ++i) {
      if (record.bead == 0 && (record.status & BEADLOOP_VALID)) {
        printf("frame %llu: z = %.4f um\n", (unsigned long long)header.frame, record.z_um);
      }
    }
    if (header.flags & BEADLOOP_LAST_DATAGRAM) return 0;
  }
}
