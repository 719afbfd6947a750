import enum

import numpy as np
from numpy.typing import NDArray


class Status(enum.IntFlag):
    """The bits of a position's status."""

    VALID = 1
    LOST = 2
    POOR_FIT = 4
    OUT_OF_RANGE = 8
    AT_EDGE = 16
    SATURATED = 32
    CROWDED = 64
    NO_Z = 128


class HasStatus:
    status: NDArray[np.uint32]

    @property
    def valid(self) -> NDArray[np.bool_]:
        """Which positions can be used."""
        return (self.status & Status.VALID.value).astype(np.bool_)
