import http.client
import ipaddress
import selectors
import socket
import struct
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._client import Client
from ._clock import Clock
from ._errors import InputError
from ._status import HasStatus

# Two clocks drift apart by some 50 us in that time.
_CLOCK_INTERVAL_S = 1
# macOS refuses more.
_BUFFER_BYTES = 1 << (22 if sys.platform == "darwin" else 24)
_HEADER = struct.Struct("<4s6H2IQ2q4I")
_RECORD = np.dtype(
    [("bead", "<u4"), ("status", "<u4")]
    + [(name, "<f8") for name in ("x_um", "y_um", "z_um")]
    + [(name, "<f4") for name in ("sigma_x_um", "sigma_y_um", "sigma_z_um", "misfit")]
)
_ANGLE_RECORD = np.dtype([*_RECORD.descr, ("angle_rad", "<f8"), ("sigma_angle_rad", "<f4"), ("known", "<u4")])


class _Header(NamedTuple):
    magic: bytes
    version: int
    header_bytes: int
    record_bytes: int
    records: int
    part: int
    parts: int
    run_id: int
    sequence: int
    frame: int
    camera_time_ns: int
    complete_ns: int
    age_ns: int
    untracked_frames: int
    calibration_id: int
    flags: int


@dataclass(frozen=True, eq=False)
class Frame(HasStatus):
    """One frame's datagrams, joined. A bead that is not valid has its last valid position."""

    run_id: int
    frame: int
    camera_time_ns: int
    complete_ns: int
    age_ns: int
    untracked_frames: int
    calibration_id: int
    heartbeat: bool
    """It has no beads, and says that the camera is silent or that the run is over."""
    references_subtracted: bool
    last: bool
    bead: NDArray[np.uint32]
    status: NDArray[np.uint32]
    x_um: NDArray[np.float64]
    y_um: NDArray[np.float64]
    z_um: NDArray[np.float64]
    sigma_x_um: NDArray[np.float32]
    sigma_y_um: NDArray[np.float32]
    sigma_z_um: NDArray[np.float32]
    misfit: NDArray[np.float32]
    latency_ns: int | None = None
    """From the frame's last pixel until the receiver had read it, if that knows the tracker's clock."""
    angle_rad: NDArray[np.float64] | None = None
    """None unless the consumer asks for it. It is NaN where it is unknown in this frame."""
    sigma_angle_rad: NDArray[np.float32] | None = None


def _decode(datagram: bytes) -> tuple[_Header, NDArray[Any]] | None:
    if len(datagram) < _HEADER.size:
        return None
    h = _Header(*_HEADER.unpack_from(datagram))
    known = (
        (h.magic, h.version) == (b"BEAD", 1)
        and h.header_bytes >= _HEADER.size
        and h.record_bytes >= _RECORD.itemsize
    )
    if not known or h.part >= h.parts or len(datagram) < h.header_bytes + h.records * h.record_bytes:
        return None
    record = _ANGLE_RECORD if h.record_bytes >= _ANGLE_RECORD.itemsize else _RECORD
    return h, np.ndarray(h.records, record, datagram, h.header_bytes, (h.record_bytes,))


def _frame_of(h: _Header) -> tuple[int, ...]:
    """What all the parts of a frame have in common."""
    return h.frame, h.flags, h.parts, h.record_bytes


class Receiver:
    """Takes a run's datagrams. Iterating gives every whole frame until the run ends."""

    def __init__(
        self,
        address: str | int = "127.0.0.1:47800",
        *,
        interface: str = "0.0.0.0",
        client: Client | None = None,
    ) -> None:
        """`address` is [HOST:]PORT, or a multicast group to join on `interface`. Port 0 picks a free one.

        With a `client` of the run, it follows the tracker's clock and gives each frame's latency_ns.
        """
        self.clock: Clock | None = client.clock() if client else None
        """The tracker's clock, as it was last measured."""
        host, _, port = str(address).rpartition(":")
        if not port.isdecimal() or int(port) > 65535:
            raise InputError(f"expected [HOST:]PORT, not '{address}'")
        is_v6 = host.startswith("[")
        ip = host.strip("[]") if is_v6 else socket.gethostbyname(host or "127.0.0.1")
        self._socket = socket.socket(socket.AF_INET6 if is_v6 else socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            if is_group := ipaddress.ip_address(ip).is_multicast:
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            # Windows cannot bind to a group, and joins one only once it is bound.
            self._socket.bind(("" if is_group and sys.platform == "win32" else ip, int(port)))
            if is_group:
                group = socket.inet_aton(ip) + socket.inet_aton(interface)
                self._socket.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
        except OSError:
            self._socket.close()
            raise
        self._arrivals = selectors.DefaultSelector()
        self._arrivals.register(self._socket, selectors.EVENT_READ)
        self._latest: _Header | None = None
        self._parts: dict[int, NDArray[Any]] = {}
        self.address = f"{host if is_v6 else ip}:{self._socket.getsockname()[1]}"
        """The HOST:PORT on which it listens."""
        self.lost_datagrams = 0
        """How many datagrams have not arrived so far."""
        self._closed = threading.Event()
        if client:
            threading.Thread(target=self._follow_clock, args=(client,), daemon=True).start()

    def _follow_clock(self, client: Client) -> None:
        while not self._closed.wait(_CLOCK_INTERVAL_S):
            try:
                self.clock = client.clock()
            except (OSError, ValueError, RuntimeError, http.client.HTTPException):
                self.clock = None

    def receive(self, timeout_s: float | None = None) -> Frame:
        """The next whole frame or heartbeat. Raises TimeoutError if none comes in time."""
        start = time.monotonic()
        while True:
            left_s = None if timeout_s is None else max(start + timeout_s - time.monotonic(), 0)
            if not self._arrivals.select(left_s):
                raise TimeoutError(f"no frame came to {self.address} in {timeout_s} s")
            if (part := _decode(self._socket.recv(65536))) and (frame := self._add(*part)):
                return frame

    def newest(self, timeout_s: float | None = None) -> Frame:
        """As receive, but skips the frames that have queued up, as a controller should."""
        frame = self.receive(timeout_s)
        # A sender that is faster than this loop must not keep it here.
        give_up = time.monotonic() + 0.1
        try:
            while not frame.last and time.monotonic() < give_up:
                frame = self.receive(0)
        except TimeoutError:
            pass
        return frame

    def _add(self, h: _Header, records: NDArray[Any]) -> Frame | None:
        before = self._latest if self._latest and self._latest.run_id == h.run_id else None
        if before:
            gap = (h.sequence - before.sequence - 1) % 2**32
            if gap >= 2**31:
                return None  # Repeated, or overtaken by a later one.
            self.lost_datagrams += gap
        if not before or _frame_of(before) != _frame_of(h):
            self._parts = {}
        self._latest, self._parts[h.part] = h, records
        if len(self._parts) < h.parts:
            return None
        whole = np.concatenate([self._parts.pop(part) for part in range(h.parts)])
        flags = (bool(h.flags & bit) for bit in (1, 2, 4))
        fields: list[Any] = [h.run_id, *h[9:15], *flags, *(whole[name] for name in _RECORD.names or ())]
        clock = self.clock
        fields.append(clock.now_ns() - h.complete_ns if clock and not h.flags & 1 else None)
        if whole.dtype == _ANGLE_RECORD:
            fields += [
                np.where(whole["known"], whole[name], np.nan) for name in ("angle_rad", "sigma_angle_rad")
            ]
        return Frame(*fields)

    def __iter__(self) -> Iterator[Frame]:
        while not (frame := self.receive()).last:
            if not frame.heartbeat:
                yield frame

    def close(self) -> None:
        """Frees the port. Leaving a `with` block does that too."""
        self._closed.set()
        self._arrivals.close()
        self._socket.close()

    def __enter__(self) -> "Receiver":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
