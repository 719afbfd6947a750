import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _compiled
from ._errors import InputError
from ._source import FilePath, as_rows, source_of, unit_of
from ._status import HasStatus

if TYPE_CHECKING:
    import pandas
    import xarray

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

    def channel(self, name: str) -> NDArray[np.float64]:
        """A channel's value at each frame."""
        times_s, values = self.channels[name].T
        return np.append(np.nan, values)[np.searchsorted(times_s, self.time_s, "right")]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """By the names of a CSV export: `bead`, those of the frames, and those of (frames, beads)."""
        own = {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        index = own.pop("settings_index")
        for name in "camera_time_ns", "complete_ns", "dropped", "broken", "unrecorded":
            del own[name]
        own["valid"] = self.valid
        for name in "exposure_s", "pixel_um", "axial_scale":
            own[name] = np.array([each[name] or np.nan for each in self.settings])[index]
        beads = [
            {bead["bead"]: {"calibration": each.get("calibration", 0)} | bead for bead in each["beads"]}
            for each in self.settings
        ]
        for name, default in ("reference", False), ("zero_um", 0.0), ("calibration", 0):
            table = [[each.get(bead, {}).get(name, default) for bead in self.bead] for each in beads]
            own[name] = np.array(table)[index]
        return {name: self.channel(name) for name in self.channels} | own

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each frame and bead, with the channels."""
        import pandas

        rows = as_rows(self.arrays())
        return pandas.DataFrame({name: rows.pop(name) for name in ("frame", "bead", "time_s")} | rows)

    def to_xarray(self) -> "xarray.Dataset":
        """With the dimensions frame and bead, and with the channels."""
        import xarray

        variables = {
            name: (("bead",) if name == "bead" else ("frame", "bead")[: values.ndim], values, unit_of(name))
            for name, values in self.arrays().items()
        }
        return xarray.Dataset(variables).set_coords("time_s")


def read_recording(
    path: FilePath,
    *,
    beads: Sequence[int] | None = None,
    start: int = 0,
    stop: int | None = None,
    **choices: Any,
) -> Recording:
    """Reads a recording, which may still be growing, or a trace in HDF5 or CSV.

    To save memory, pick beads, or the rows from start up to stop. The other choices are those of `force`:
    time, references, zero and so on.
    """
    end = _END if stop is None else stop
    if min(start, end) < 0:
        raise InputError("start and stop count rows from 0")
    if beads is not None and len(beads) == 0:
        raise InputError(f"expected some beads' numbers, not {beads}")
    choices["beads"] = beads
    source = source_of(path, choices)
    if choices:
        raise TypeError(f"read_recording() does not take {', '.join(choices)}")
    arrays = _compiled.read_trace(source, min(start, _END), min(end, _END))
    for warning in arrays.pop("warnings"):
        warnings.warn(warning, stacklevel=2)
    channels = {key.partition("/")[2]: arrays.pop(key) for key in list(arrays) if "/" in key}
    return Recording(settings=json.loads(arrays.pop("settings")), channels=channels, **arrays)
