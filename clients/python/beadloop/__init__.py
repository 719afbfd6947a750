"""Bead tracking for magnetic tweezers.

x is the column and y the row, and the first pixel's centre is (0, 0). What is unknown is NaN.
"""

from ._analysis import (
    MagnetLaw,
    Table,
    WormLikeChain,
    allan,
    fit_magnet_law,
    fit_worm_like_chain,
    force,
    report,
    steps,
    twist,
)
from ._archive import process_archive, track_file
from ._client import Client
from ._clock import Clock
from ._errors import InputError
from ._frames import Movie
from ._receiver import Frame, Receiver
from ._recording import Recording, read_recording
from ._simulation import Scene, simulate
from ._status import Status
from ._tracking import (
    Calibration,
    FittedPositions,
    Positions,
    PositionsWithAngle,
    Tracker,
    calibrate,
    find,
    track,
)

__version__ = "0.1.0"

__all__ = [
    "Calibration",
    "Client",
    "Clock",
    "FittedPositions",
    "Frame",
    "InputError",
    "MagnetLaw",
    "Movie",
    "Positions",
    "PositionsWithAngle",
    "Receiver",
    "Recording",
    "Scene",
    "Status",
    "Table",
    "Tracker",
    "WormLikeChain",
    "__version__",
    "allan",
    "calibrate",
    "find",
    "fit_magnet_law",
    "fit_worm_like_chain",
    "force",
    "process_archive",
    "read_recording",
    "report",
    "simulate",
    "steps",
    "track",
    "track_file",
    "twist",
]
