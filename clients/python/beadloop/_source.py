"""Traces as the core takes them."""

import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

FilePath = str | os.PathLike[str]
_SETTINGS = "fps", "pixel_um", "beads", "references", "no_references", "zero_um", "zero"


def as_rows(arrays: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """A row for each frame and bead. If any array is of (frames, beads), the others run along the frames."""
    given = {str(name): np.asarray(arrays[name]) for name in arrays.keys()}  # noqa: SIM118 - a DataFrame is no dict
    numbers = {name: values for name, values in given.items() if values.dtype.kind in "biuf"}
    if not numbers:
        raise InputError("expected a path, or arrays with the names of a trace's columns, such as x_um")
    shape = max((values.shape for values in numbers.values()), key=len)
    if len(shape) == 2:
        numbers = {name: values[:, None] if values.ndim == 1 else values for name, values in numbers.items()}
        numbers["bead"] = given.get("bead", np.arange(shape[1]))
    try:
        return {name: np.broadcast_to(values, shape).ravel() for name, values in numbers.items()}
    except ValueError:
        shapes = {name: values.shape for name, values in given.items()}
        raise InputError(f"the arrays' shapes do not go together: {shapes}") from None


def source_of(trace: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Takes from `options` those that choose the data."""
    source: dict[str, Any] = {"path": b"", "columns": {}}
    if isinstance(trace, str | os.PathLike):
        source["path"] = os.fsencode(trace)
    else:
        arrays = trace if hasattr(trace, "keys") else trace.arrays() if hasattr(trace, "arrays") else {}
        source["columns"] = {name: np.ascontiguousarray(row, float) for name, row in as_rows(arrays).items()}
    for name in "time", "zero_time":
        start, end = options.pop(name, None) or (None, None)
        source[name] = -math.inf if start is None else float(start), math.inf if end is None else float(end)
    source["settings"] = {name: value for name in _SETTINGS if (value := options.pop(name, None)) is not None}
    return source


def unit_of(name: str) -> dict[str, str]:
    """The attributes of a variable of xarray."""
    endings = {"_pn_nm": "pN nm", "_per_s": "1/s", "_pn": "pN", "_hz": "Hz"}
    endings |= {f"_{unit}": unit for unit in ("um", "nm", "mm", "px", "s", "ns", "rad")}
    return next(({"units": unit} for ending, unit in endings.items() if name.endswith(ending)), {})
