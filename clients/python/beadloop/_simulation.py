from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _compiled


@dataclass(frozen=True, eq=False)
class Scene:
    """What simulate gives. The stack and the movie have the shape (frames, height, width)."""

    beads: NDArray[np.float64]
    """A row of x and y for each."""
    stack: NDArray[np.unsignedinteger[Any]]
    stack_z_um: NDArray[np.float64]
    movie: NDArray[np.unsignedinteger[Any]]
    truth: NDArray[np.float64]
    """x_px, y_px and z_um, in the shape (frames, beads, 3)."""
    bound: NDArray[np.float64]
    """The best possible precision, likewise."""
    turn: NDArray[np.unsignedinteger[Any]] | None = None
    """A film of one whole turn. It is None unless the beads turn, and so is the true angle."""
    angle_rad: NDArray[np.float64] | None = None


def simulate(frames: int = 100, **settings: float) -> Scene:
    """A focus stack and a movie with known answers. The settings are the keys of [simulator]."""
    return Scene(**_compiled.simulate(frames, settings))
