import ctypes
import os
import threading
import warnings
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._frames import Pixels, as_beads, as_movie
from ._native import InputError, arrays_from, call, interruptible, library
from ._status import HasStatus

_MOST_BEADS = 10_000
_POSITION = np.dtype(
    [(name, "f8") for name in ("x_px", "y_px", "z_um")]
    + [(name, "f4") for name in ("sigma_x_px", "sigma_y_px", "sigma_z_um", "misfit")]
    + [("status", "u4")],
    align=True,
)


def _own(owner: object, free: Any, handle: ctypes.c_void_p) -> None:
    # At exit, another thread may still be using the handle.
    weakref.finalize(owner, free, handle).atexit = False


def _chain(filters: Sequence[str]) -> bytes:
    return os.fsencode(filters if isinstance(filters, str) else "\n".join(filters))


def _listed(name: str, *arguments: object) -> NDArray[np.float64]:
    xy, count = np.empty((_MOST_BEADS, 2)), ctypes.c_int32()
    call(name, *arguments, xy.ctypes.data, len(xy), ctypes.byref(count))
    if count.value > len(xy):
        raise InputError(f"there are {count.value} beads, and the most that can be tracked is {len(xy)}")
    return xy[: count.value].copy()


class Calibration:
    """Beads, their region size and their filters, and what they look like at each height. It pickles."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Reads a file from `save` or from the program."""
        self._make("calibration_load", os.fsencode(path))

    @classmethod
    def without_z(cls, beads: ArrayLike, roi: int, *, filters: Sequence[str] = ()) -> "Calibration":
        """For tracking x and y alone. `beads` has a row of x and y for each."""
        xy, made = as_beads(beads), cls.__new__(cls)
        made._make("calibration_without_z", xy.ctypes.data, len(xy), roi, _chain(filters))
        return made

    def _make(self, name: str, *arguments: object) -> None:
        self._handle = ctypes.c_void_p()
        call(name, *arguments, ctypes.byref(self._handle))
        _own(self, library.beadloop_calibration_free, self._handle)

    @property
    def beads(self) -> NDArray[np.float64]:
        """A row of x and y for each."""
        return _listed("calibration_beads", self._handle)

    @property
    def warnings(self) -> dict[int, str]:
        """What there is to know about each bead that is not in order."""
        texts = [ctypes.c_char_p() for _ in self.beads]
        for bead, text in enumerate(texts):
            call("calibration_warnings", self._handle, bead, ctypes.byref(text))
        return {
            bead: text.value.decode(errors="replace").strip() for bead, text in enumerate(texts) if text.value
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        call("calibration_save", self._handle, os.fsencode(path))

    def __getstate__(self) -> tuple[bytes, list[list[float]]]:
        return arrays_from("python_encode", self._handle)["bytes"].tobytes(), self.beads.tolist()

    def __setstate__(self, state: tuple[bytes, list[list[float]]]) -> None:
        encoded, xy = state[0], as_beads(state[1])
        self._make("python_decode", encoded, len(encoded), xy.ctypes.data, len(xy))


@dataclass(frozen=True, eq=False)
class Positions(HasStatus):
    """Each array has the shape (frames, beads), or (beads,) for a single frame."""

    x_px: NDArray[np.float64]
    y_px: NDArray[np.float64]
    z_um: NDArray[np.float64]
    sigma_x_px: NDArray[np.float32]
    sigma_y_px: NDArray[np.float32]
    sigma_z_um: NDArray[np.float32]
    misfit: NDArray[np.float32]
    status: NDArray[np.uint32]


def find(
    image: ArrayLike, roi: int, *, filters: Sequence[str] = (), bits: int | None = None
) -> NDArray[np.float64]:
    """A row of x and y for each bead of an image, or of a movie's first frame."""
    pixels = Pixels(as_movie(image)[:1], bits)
    return _listed("find", *pixels.arguments, roi, _chain(filters))


def calibrate(
    stack: ArrayLike,
    z_um: ArrayLike,
    beads: ArrayLike,
    roi: int,
    *,
    filters: Sequence[str] = (),
    bits: int | None = None,
) -> Calibration:
    """Learns each bead's image from a focus stack, with a height for each frame. It may warn of beads."""
    movie, heights, xy = as_movie(stack), np.array(z_um, np.float64), as_beads(beads)
    if heights.shape != (len(movie),):
        raise InputError(f"expected a z for each of {len(movie)} frames, not the shape {heights.shape}")
    pixels, made = Pixels(movie, bits), Calibration.__new__(Calibration)
    arguments = (*pixels.arguments, heights.ctypes.data, xy.ctypes.data, len(xy), roi, _chain(filters))
    interruptible(lambda: made._make("calibrate", *arguments))
    for bead, text in made.warnings.items():
        warnings.warn(f"bead {bead}: {text}", stacklevel=2)
    return made


class Tracker:
    """Follows beads through frames of one size and type that come a few at a time."""

    def __init__(
        self,
        calibration: Calibration,
        *,
        method: str = "fit",
        backend: str = "auto",
        threads: int = 0,
        bits: int | None = None,
    ) -> None:
        """0 `threads` means all cores. `bits` are the camera's, and tell what is saturated."""
        self._calibration, self._beads, self._bits = calibration, len(calibration.beads), bits
        self._options = (method.encode(), backend.encode(), threads)
        self._handle = ctypes.c_void_p()
        self._turn = threading.Lock()

    def track(self, frames: ArrayLike) -> Positions:
        """Takes the next frame, or several."""
        given = np.asarray(frames)
        movie = as_movie(given)
        records = np.empty((len(movie), self._beads), _POSITION)
        # Short calls let Ctrl-C through, and keep small whatever has to be converted.
        at_once = max(min(10_000 // self._beads, 2**23 // movie[0].size), 1)
        with self._turn:
            for first in range(0, len(movie), at_once):
                self._fill(
                    records[first : first + at_once], Pixels(movie[first : first + at_once], self._bits)
                )
        shaped = records[0] if given.ndim == 2 else records
        return Positions(*(shaped[name] for name in _POSITION.names or ()))

    def _fill(self, records: NDArray[Any], pixels: Pixels) -> None:
        if not self._handle:
            call(
                "tracker_create",
                self._calibration._handle,
                *pixels.arguments,
                *self._options,
                ctypes.byref(self._handle),
            )
            _own(self, library.beadloop_tracker_free, self._handle)
        call("track", self._handle, *pixels.arguments, records.ctypes.data, records.size)


def track(
    movie: ArrayLike,
    calibration: Calibration,
    *,
    method: str = "fit",
    backend: str = "auto",
    threads: int = 0,
    bits: int | None = None,
) -> Positions:
    """Tracks a whole movie, with the options of Tracker."""
    return Tracker(calibration, method=method, backend=backend, threads=threads, bits=bits).track(movie)
