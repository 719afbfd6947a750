"""Bead tracking for magnetic tweezers.

x is the column and y the row, and the first pixel's centre is (0, 0). What is unknown is NaN.
"""

from ._client import Client
from ._errors import InputError
from ._native import VERSION as __version__
from ._receiver import Frame, Receiver
from ._recording import Recording, read_recording
from ._simulation import Scene, simulate
from ._status import Status
from ._tracking import Calibration, FittedPositions, Positions, Tracker, calibrate, find, track

__all__ = [
    "Calibration",
    "Client",
    "FittedPositions",
    "Frame",
    "InputError",
    "Positions",
    "Receiver",
    "Recording",
    "Scene",
    "Status",
    "Tracker",
    "__version__",
    "calibrate",
    "find",
    "read_recording",
    "simulate",
    "track",
]
