"""Arrays as the core takes them."""

import math
import os
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _compiled
from ._errors import InputError
from ._source import FilePath

_BITS = {np.dtype(np.uint8): 8, np.dtype(np.uint16): 16, np.dtype(np.float32): 32}


def as_movie(frames: ArrayLike) -> NDArray[Any]:
    movie = np.asarray(frames)
    if movie.ndim not in (2, 3) or movie.dtype.kind not in "uif" or movie.size == 0:
        raise InputError(
            f"expected numbers in the shape ([frames,] height, width), not {movie.dtype} of {movie.shape}"
        )
    return movie[np.newaxis] if movie.ndim == 2 else movie


def as_pixels(movie: NDArray[Any], bits: int | None) -> tuple[NDArray[Any], int]:
    """A movie and its bits for the core. It is copied only if its type or order in memory does not suit."""
    native = movie.dtype.newbyteorder("=")
    dtype = native if native in _BITS else np.dtype(np.float32)
    frame_step, row_step, step = movie.strides
    in_order = (
        step == dtype.itemsize and row_step >= step * movie.shape[2] and (frame_step != 0 or len(movie) == 1)
    )
    if movie.dtype != dtype or not in_order or not movie.flags.aligned:
        movie = np.array(movie, dtype, order="C")
    most = _BITS[dtype]
    if bits is not None and not (most - 8 < bits <= most <= 16):
        raise InputError(
            f"bits={bits} does not suit {native}; it is 1 to 8 for uint8, and 9 to 16 for uint16"
        )
    return movie, bits or most


class Movie:
    """A file, a folder or a pattern, as the commands read it. The options are their flags."""

    def __init__(self, path: FilePath, **options: Any) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        self._core = _compiled.Movie(os.fsencode(path), given)
        self._frames, self._pixels, full_scale = self._core.facts()
        bits = math.log2(full_scale + 1)
        self.bits = int(bits) if bits.is_integer() else None
        """The camera's, where its pixels fill the low bits."""

    def __len__(self) -> int:
        return self._frames

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Those frames, in the shape (frames, height, width)."""
        chosen = range(self._frames)[start:stop]
        frames, said = self._core.read(chosen.start, len(chosen))
        for warning in said:
            warnings.warn(warning, stacklevel=2)
        return frames

    def blocks(self) -> Iterator[NDArray[Any]]:
        """All frames, a few megabytes at a time."""
        at_once = max(2**23 // self._pixels, 1)
        return (self.read(first, first + at_once) for first in range(0, len(self), at_once))


Frames = ArrayLike | FilePath | Movie


def opened(frames: Frames, bits: int | None) -> Movie | None:
    """None for an array."""
    if isinstance(frames, str | os.PathLike):
        return Movie(frames, bits=bits)
    return frames if isinstance(frames, Movie) else None


def loaded(frames: Frames, bits: int | None, stop: int | None = None) -> tuple[NDArray[Any], int]:
    """As as_pixels, for a file too."""
    if (file := opened(frames, bits)) is not None:
        return as_pixels(file.read(0, stop), file.bits)
    return as_pixels(as_movie(np.asarray(frames))[:stop], bits)


def _column(table: Any, names: dict[str, float]) -> NDArray[np.float64] | None:
    """The first of these columns that a DataFrame or a record array has, times its scale."""
    own = (
        table.keys()
        if hasattr(table, "keys")
        else getattr(getattr(table, "dtype", None), "names", None) or ()
    )
    columns = {str(name).lower(): name for name in own}
    return next(
        (scale * np.asarray(table[columns[name]], float) for name, scale in names.items() if name in columns),
        None,
    )


def as_heights(z_um: ArrayLike | FilePath | None, stack: Movie | None) -> NDArray[np.float64]:
    if z_um is None:
        if stack is None:
            raise InputError("expected a z for each frame")
        return np.array(stack._core.heights())
    if isinstance(z_um, str | os.PathLike):
        return np.array(_compiled.read_heights(os.fsencode(z_um)))
    named = _column(z_um, {"z_um": 1, "z_nm": 1e-3, "z_mm": 1e3})
    return np.array(z_um, np.float64) if named is None else named


def as_beads(beads: ArrayLike | FilePath) -> NDArray[np.float64]:
    if isinstance(beads, str | os.PathLike):
        return _compiled.read_beads(os.fsencode(beads))
    x, y = (
        _column(beads, dict.fromkeys((axis, f"{axis}_px", f"{axis}m", f"position_{axis}"), 1))
        for axis in "xy"
    )
    if x is not None and y is not None:
        return np.column_stack([x, y])
    xy = np.array(beads, np.float64, order="C", ndmin=2)
    if xy.ndim != 2 or xy.shape[1] != 2:
        raise InputError(f"expected a row of x and y for each bead, not the shape {xy.shape}")
    return xy
