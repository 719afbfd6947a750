import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _compiled
from ._errors import InputError
from ._frames import Frames, as_beads, as_heights, as_movie, as_pixels, loaded, opened
from ._source import FilePath
from ._status import HasStatus

_POSITION = np.dtype(
    [(name, "f8") for name in ("x_px", "y_px", "z_um")]
    + [(name, "f4") for name in ("sigma_x_px", "sigma_y_px", "sigma_z_um", "misfit")]
    + [("status", "u4"), ("_standing", "u4"), ("angle_rad", "f8"), ("sigma_angle_rad", "f4")],
    align=True,
)


def _chain(filters: Sequence[str]) -> bytes:
    return os.fsencode(filters if isinstance(filters, str) else "\n".join(filters))


class Calibration:
    """Beads, their region size and their filters, and what they look like at each height. It pickles."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Reads a file from `save` or from the program."""
        self._core = _compiled.Calibration.load(os.fsencode(path))

    @classmethod
    def without_z(
        cls, beads: ArrayLike | FilePath, roi: int, *, filters: Sequence[str] = ()
    ) -> "Calibration":
        """For tracking x and y alone. `beads` has a row of x and y for each."""
        made = cls.__new__(cls)
        made._core = _compiled.Calibration.without_z(as_beads(beads), roi, _chain(filters))
        return made

    @property
    def beads(self) -> NDArray[np.float64]:
        """A row of x and y for each bead."""
        return self._core.beads()

    @property
    def has_angle(self) -> NDArray[np.bool_]:
        """For each bead, whether enough of its image turns with it."""
        return np.array(self._core.has_angle(), bool)

    @property
    def warnings(self) -> dict[int, str]:
        """What there is to know about each bead that is not in order."""
        return {bead: text.strip() for bead, text in enumerate(self._core.warnings()) if text}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that the program can use too."""
        self._core.save(os.fsencode(path))

    def __getstate__(self) -> tuple[bytes, list[list[float]]]:
        return self._core.encode(), self.beads.tolist()

    def __setstate__(self, state: tuple[bytes, list[list[float]]]) -> None:
        self._core = _compiled.Calibration.decode(state[0], as_beads(state[1]))


@dataclass(frozen=True, eq=False)
class Positions(HasStatus):
    """Where the beads are, with the columns of a trace. Each array has the shape (frames, beads), or
    (beads,) for a single frame. `valid` says which positions can be used."""

    x_px: NDArray[np.float64]
    y_px: NDArray[np.float64]
    z_um: NDArray[np.float64]
    sigma_x_px: NDArray[np.float32]
    sigma_y_px: NDArray[np.float32]
    sigma_z_um: NDArray[np.float32]
    misfit: NDArray[np.float32]
    status: NDArray[np.uint32]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """By the names of a trace's columns."""
        return {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}


@dataclass(frozen=True, eq=False)
class PositionsWithAngle(Positions):
    """What a calibration gives in which a bead has an angle."""

    angle_rad: NDArray[np.float64]
    """How far each bead has turned since its stack, from +x towards +y."""
    sigma_angle_rad: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class FittedPositions(Positions):
    """What `gauss` and `formula` give."""

    parameters: dict[str, NDArray[np.float32]]
    """What they fit besides the position, by name."""


def find(
    image: Frames, roi: int, *, filters: Sequence[str] = (), bits: int | None = None
) -> NDArray[np.float64]:
    """A row of x and y for each bead of an image, or of a movie's first frame."""
    return _compiled.find(*loaded(image, bits, 1), roi, _chain(filters))


def calibrate(
    stack: Frames,
    z_um: ArrayLike | FilePath | None,
    beads: ArrayLike | FilePath,
    roi: int,
    *,
    filters: Sequence[str] = (),
    bits: int | None = None,
    turn: Frames | None = None,
) -> Calibration:
    """Learns each bead's image from a focus stack, with a height for each frame. It may warn of beads.

    `z_um` may be None for a file that has its focus positions. `turn` is a film of one whole turn at a
    fixed height, which gives beads an angle.
    """
    file = opened(stack, bits)
    heights = as_heights(z_um, file)
    movie, depth = loaded(stack if file is None else file, bits)
    if heights.shape != (len(movie),):
        raise InputError(f"expected a z for each of {len(movie)} frames, not the shape {heights.shape}")
    made = Calibration.without_z(beads, roi, filters=filters)
    film = None if turn is None else loaded(turn, bits)
    made._core = _compiled.calibrate(made._core, movie, depth, heights, film)
    for bead, text in made.warnings.items():
        warnings.warn(f"bead {bead}: {text}", stacklevel=2)
    return made


class Tracker:
    """Follows beads through frames of one size and type that come a few at a time."""

    def __init__(
        self,
        calibration: Calibration | FilePath,
        *,
        method: str | None = None,
        backend: str = "auto",
        threads: int = 0,
        bits: int | None = None,
        parameters: Mapping[str, float] | None = None,
        **settings: Any,
    ) -> None:
        """0 `threads` means all cores. `bits` are the camera's, and tell what is saturated.

        The settings are the keys of a configuration's [method], such as `iterations` or `formula`, and
        `parameters` has a formula's starts. The method is "fit" by default, or "formula" if there is one.
        """
        if not isinstance(calibration, Calibration):
            calibration = Calibration(calibration)
        self._calibration, self._beads, self._bits = calibration, len(calibration.beads), bits
        self._has_angles = calibration.has_angle.any()
        self._method = _compiled.Method(method or "", settings, dict(parameters or {}))
        self._backend = {"backend": backend, "threads": threads}
        self._core: _compiled.Tracker | None = None
        self._turn = threading.Lock()

    def track(self, frames: ArrayLike) -> Positions:
        """Takes the next frame, or several."""
        given, names = np.asarray(frames), self._method.parameter_names()
        movie = as_movie(given)
        records = np.empty((len(movie), self._beads), _POSITION)
        fitted = np.empty((*records.shape, len(names)), np.float32)
        # Short calls let Ctrl-C through, and keep small whatever has to be converted.
        at_once = max(min(10_000 // self._beads, 2**23 // movie[0].size), 1)
        with self._turn:
            for first in range(0, len(movie), at_once):
                part = slice(first, first + at_once)
                pixels = as_pixels(movie[part], self._bits)
                if self._core is None:
                    self._core = _compiled.Tracker(
                        self._calibration._core, *pixels, self._method, self._backend
                    )
                self._core.track(*pixels, records[part].view(np.uint8), fitted[part])
        if given.ndim == 2:
            records, fitted = records[0], fitted[0]
        columns = {name: records[name] for name in _POSITION.names or () if name != "_standing"}
        if self._has_angles and not names:
            return PositionsWithAngle(**columns)
        del columns["angle_rad"], columns["sigma_angle_rad"]
        if not names:
            return Positions(**columns)
        return FittedPositions(**columns, parameters={name: fitted[..., i] for i, name in enumerate(names)})


def track(
    movie: Frames,
    calibration: Calibration | FilePath,
    *,
    method: str | None = None,
    backend: str = "auto",
    threads: int = 0,
    bits: int | None = None,
    **settings: Any,
) -> Positions:
    """Tracks a whole movie, with the options of Tracker."""
    file = opened(movie, bits)
    depth = bits if file is None else file.bits
    tracker = Tracker(calibration, method=method, backend=backend, threads=threads, bits=depth, **settings)
    if file is None:
        return tracker.track(np.asarray(movie))
    parts = [tracker.track(block) for block in file.blocks()]
    return type(parts[0])(**_joined([vars(part) for part in parts]))


def _joined(parts: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        name: (_joined if isinstance(first, dict) else np.concatenate)([part[name] for part in parts])
        for name, first in parts[0].items()
    }
