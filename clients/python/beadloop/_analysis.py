"""What is computed from a trace. Each function is the command of its name.

A trace is the path of a recording, an HDF5 export or a CSV file. It may also be a Recording, Positions, a
DataFrame or a dictionary of arrays with the names of a trace's columns, of (frames,) or (frames, beads).

The keywords are the command's flags with underscores. `beads`, `references` and `zero_um` are lists, and
`time` and `zero_time` are pairs of seconds. `out`, `plot` and `fits` name files to write as well.
"""

import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _compiled
from ._source import FilePath, source_of, unit_of

if TYPE_CHECKING:
    import pandas
    import xarray

_WHOLE = {"bead", "frames", "reasons", "hops"}
_FLAGS = {"valid", "whole", "coilable", "nicked", "double"}


class Table(Mapping[str, NDArray[Any]]):
    """An array for each column of the command's CSV file."""

    def __init__(
        self, columns: Mapping[str, NDArray[Any]], remarks: list[str], fits: "Table | None" = None
    ) -> None:
        self._columns = {
            name: values.astype(int if name in _WHOLE else bool if name in _FLAGS else float)
            for name, values in columns.items()
        }
        self.remarks = remarks
        """For each row, why it is not valid or what was left out."""
        self.fits = fits
        """The table that --fits writes, if anything could be fitted."""

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"Table({self._columns})"

    def to_pandas(self) -> "pandas.DataFrame":
        """With the remarks as one more column."""
        import pandas

        return pandas.DataFrame(self._columns).assign(remark=self.remarks)

    def to_xarray(self) -> "xarray.Dataset":
        """With the dimension row."""
        import xarray

        variables = {name: ("row", values, unit_of(name)) for name, values in self.items()}
        return xarray.Dataset(variables).assign(remark=("row", self.remarks))


def _analyse(name: str, trace: Any, options: dict[str, Any]) -> Table:
    source = source_of(trace, options)
    files = tuple(os.fsencode(options.pop(kind, None) or "") for kind in ("out", "plot", "fits"))
    settings = {key: value for key, value in options.items() if value is not None}
    table, fits, said = _compiled.analyse(name, source, settings, files)
    for warning in said:
        warnings.warn(warning, stacklevel=3)
    return Table(*table, Table(*fits) if fits[0] else None)


def force(trace: Any, **options: Any) -> Table:
    """Each bead's force from its fluctuations. `fits` has each one's magnet law and worm-like chain."""
    return _analyse("force", trace, options)


def allan(trace: Any, **options: Any) -> Table:
    """Each bead's Allan deviations."""
    return _analyse("allan", trace, options)


def twist(trace: Any, **options: Any) -> Table:
    """Each bead's extension and torque against turns, and the kind of its tether."""
    return _analyse("twist", trace, options)


def steps(trace: Any, **options: Any) -> Table:
    """Each bead's dwells. `fits` has the step and the rates of those that hop."""
    return _analyse("steps", trace, options)


def report(trace: Any, page: FilePath, **options: Any) -> Table:
    """Writes a page with every analysis, and returns the forces."""
    return _analyse("report", trace, options | {"plot": page})


@dataclass(frozen=True, eq=False)
class MagnetLaw:
    """The force is the sum of one or two terms, force_0_pn * exp(-position / decay). It is callable."""

    force_0_pn: NDArray[np.float64]
    sigma_force_0_pn: NDArray[np.float64]
    decay: NDArray[np.float64]
    sigma_decay: NDArray[np.float64]
    misfit: float

    def __call__(self, position: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.exp(-np.asarray(position, float)[..., None] / self.decay) @ self.force_0_pn)


@dataclass(frozen=True)
class WormLikeChain:
    """The lengths that fit_worm_like_chain finds, with their standard errors."""

    contour_um: float
    sigma_contour_um: float
    persistence_um: float
    sigma_persistence_um: float
    misfit: float


def _points(*columns: ArrayLike) -> NDArray[np.float64]:
    return np.stack(np.broadcast_arrays(*(np.asarray(column, float) for column in columns)), axis=-1)


def fit_magnet_law(position: ArrayLike, force_pn: ArrayLike, sigma_force_pn: ArrayLike) -> MagnetLaw:
    """Fits the force against the magnet's position, with one or two exponentials."""
    terms, misfit = _compiled.fit_magnet_law(_points(position, 0, force_pn, sigma_force_pn))
    force_0_pn, sigma_force_0_pn, decay, sigma_decay = np.transpose(terms)
    return MagnetLaw(force_0_pn, sigma_force_0_pn, decay, sigma_decay, misfit)


def fit_worm_like_chain(
    extension_um: ArrayLike,
    force_pn: ArrayLike,
    sigma_force_pn: ArrayLike,
    sigma_extension_um: ArrayLike = 0,
    *,
    temperature_k: float = 297,
) -> WormLikeChain:
    """Fits Marko and Siggia's worm-like chain to the points of up to 10 pN."""
    points = _points(extension_um, sigma_extension_um, force_pn, sigma_force_pn)
    return WormLikeChain(*_compiled.fit_worm_like_chain(points, temperature_k))
