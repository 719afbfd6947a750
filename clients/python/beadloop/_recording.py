import json
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _compiled
from ._errors import InputError
from ._status import HasStatus

_END = 2**62


@dataclass(frozen=True, eq=False, repr=False)
class Recording(HasStatus):
    """What `beadloop export` puts in an HDF5 file, under the same names."""

    bead: NDArray[np.uint32]
    settings: list[dict[str, Any]]
    channels: dict[str, NDArray[np.float64]]
    """A row of time_s and value for each change."""
    ended: bool
    """False if the run is still going, or was cut off."""

    # One for each frame.
    frame: NDArray[np.int64]
    time_s: NDArray[np.float64]
    camera_time_ns: NDArray[np.int64]
    complete_ns: NDArray[np.int64]
    dropped: NDArray[np.int64]
    broken: NDArray[np.int64]
    unrecorded: NDArray[np.int64]
    settings_index: NDArray[np.int64]

    # In the shape (frames, beads).
    x_um: NDArray[np.float64]
    y_um: NDArray[np.float64]
    z_um: NDArray[np.float64]
    x_px: NDArray[np.float64]
    y_px: NDArray[np.float64]
    raw_z_um: NDArray[np.float64]
    sigma_x_um: NDArray[np.float32]
    sigma_y_um: NDArray[np.float32]
    sigma_z_um: NDArray[np.float32]
    misfit: NDArray[np.float32]
    status: NDArray[np.uint32]

    notes: list[tuple[float, str]] = field(default_factory=list)
    """Each with its time_s."""
    angle_rad: NDArray[np.float64] | None = None
    """In the shape (frames, beads). None if no bead ever had an angle."""
    sigma_angle_rad: NDArray[np.float32] | None = None


def read_recording(
    path: str | os.PathLike[str],
    *,
    beads: Sequence[int] | None = None,
    start: int = 0,
    stop: int | None = None,
) -> Recording:
    """The file may still be growing. To save memory, pick beads, or the rows from start up to stop."""
    end = _END if stop is None else stop
    if min(start, end) < 0:
        raise InputError("start and stop count rows from 0")
    if beads is not None and len(beads) == 0:
        raise InputError(f"expected some beads' numbers, not {beads}")
    arrays = _compiled.read_recording(
        os.fsencode(path), [] if beads is None else list(beads), min(start, _END), min(end, _END)
    )
    for loss in arrays.pop("losses"):
        warnings.warn(f"{path}: {loss}", stacklevel=2)
    channels = {key.partition("/")[2]: arrays.pop(key) for key in list(arrays) if "/" in key}
    return Recording(settings=json.loads(arrays.pop("settings")), channels=channels, **arrays)
