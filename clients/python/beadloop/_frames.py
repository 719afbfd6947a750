"""Arrays as the core takes them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InputError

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


def as_beads(beads: ArrayLike) -> NDArray[np.float64]:
    xy = np.array(beads, np.float64, order="C", ndmin=2)
    if xy.ndim != 2 or xy.shape[1] != 2:
        raise InputError(f"expected a row of x and y for each bead, not the shape {xy.shape}")
    return xy
