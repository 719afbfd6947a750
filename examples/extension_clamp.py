#!/usr/bin/env python3
"""Holds one bead's extension, by moving the magnet. It answers each frame with "magnet_mm VALUE"."""

import argparse
import contextlib
import socket
import struct
import sys
import time
from typing import NamedTuple

HEADER = struct.Struct("<4s6H2IQ2q4I")
RECORD = struct.Struct("<2I3d4f")
HEARTBEAT, LAST_DATAGRAM = 1, 4
VALID, NO_Z = 1, 128
STALE_NS = 50_000_000


class Frame(NamedTuple):
    flags: int
    time_s: float
    complete_ns: int
    heights_um: dict[int, float]
    """Of the beads that have a valid one."""


def decode(datagram: bytes) -> Frame | None:
    if len(datagram) < HEADER.size:
        return None
    header = HEADER.unpack_from(datagram)
    magic, version, start, step, records, *_, camera_ns, complete_ns, _, _, _, flags = header
    if magic != b"BEAD" or version != 1 or step < RECORD.size or len(datagram) < start + records * step:
        return None
    rows = [RECORD.unpack_from(datagram, start + i * step) for i in range(records)]
    heights = {bead: z_um for bead, status, _, _, z_um, *_ in rows if status & (VALID | NO_Z) == VALID}
    return Frame(flags, 1e-9 * (camera_ns or complete_ns), complete_ns, heights)


def newest(udp: socket.socket) -> bytes:
    datagram = udp.recv(2048)
    with contextlib.suppress(BlockingIOError):
        while True:
            datagram = udp.recv(2048, socket.MSG_DONTWAIT)
    return datagram


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int, help="to which beadloop sends this bead, in one datagram a frame")
    parser.add_argument("magnet_port", type=int)
    parser.add_argument("--bead", type=int, required=True)
    parser.add_argument("--z-um", type=float, required=True, help="the extension to hold")
    parser.add_argument("--magnet-mm", type=float, required=True, help="where the magnet is now")
    parser.add_argument("--range-mm", type=float, nargs=2, default=(1, 10), help="how near and far it may go")
    parser.add_argument("--gain", type=float, default=40, help="mm a second for each um of error")
    options = parser.parse_args()

    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("127.0.0.1", options.port))
    print(f"listening at 127.0.0.1:{udp.getsockname()[1]}", file=sys.stderr, flush=True)
    magnet_mm, last_s = options.magnet_mm, float("inf")
    while True:
        frame = decode(newest(udp))
        if frame and frame.flags & LAST_DATAGRAM:
            return
        if not frame or frame.flags & HEARTBEAT:
            continue
        # On another host the clocks differ, and only the header's age can be used.
        if options.bead in frame.heights_um and time.monotonic_ns() - frame.complete_ns < STALE_NS:
            # After a gap, one frame must not count for all of it.
            step_s = min(max(frame.time_s - last_s, 0), 0.05)
            magnet_mm += options.gain * step_s * (frame.heights_um[options.bead] - options.z_um)
            magnet_mm = min(max(magnet_mm, options.range_mm[0]), options.range_mm[1])
        last_s = frame.time_s
        udp.sendto(f"magnet_mm {magnet_mm:.6f}\n".encode(), ("127.0.0.1", options.magnet_port))


if __name__ == "__main__":
    main()
