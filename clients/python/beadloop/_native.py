"""Calls into the C++ core. ctypes releases the GIL during each."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


class InputError(ValueError):
    """Something that the caller can mend: an argument, a file or a request."""


class Layout(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int32) for name in ("width", "height", "bits", "frames")),
        *((name, ctypes.c_int64) for name in ("row_bytes", "frame_bytes")),
    ]


_Allocate = ctypes.CFUNCTYPE(
    ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.POINTER(ctypes.c_int64), ctypes.c_int32
)
_TYPES: dict[str, Any] = {
    "p": ctypes.c_void_p,
    "s": ctypes.c_char_p,
    "i": ctypes.c_int32,
    "l": ctypes.c_int64,
    "a": _Allocate,
}
_SIGNATURES = {
    "find": "ppispip",
    "calibrate": "ppppiisp",
    "calibration_without_z": "piisp",
    "calibration_load": "sp",
    "calibration_save": "ps",
    "calibration_beads": "ppip",
    "calibration_warnings": "pip",
    "calibration_free": "p",
    "tracker_create": "pppssip",
    "track": "ppppl",
    "tracker_free": "p",
    "python_cancel_by": "p",
    "python_encode": "ap",
    "python_decode": "slpip",
    "python_simulate": "alppi",
    "python_read_recording": "aspill",
}

library = ctypes.CDLL(str(Path(__file__).with_name("libnative.so")))
for _name, _letters in _SIGNATURES.items():
    getattr(library, f"beadloop_{_name}").argtypes = [_TYPES[letter] for letter in _letters]
library.beadloop_version.restype = library.beadloop_last_error.restype = ctypes.c_char_p
VERSION: str = library.beadloop_version().decode()


def call(name: str, *arguments: object) -> None:
    # ctypes would wrap a number that is too large, and cut a text at a NUL.
    for letter, argument in zip(_SIGNATURES[name], arguments, strict=True):
        if letter in "il" and isinstance(argument, int) and _TYPES[letter](argument).value != argument:
            raise InputError(f"{argument} is out of range")
        if letter == "s" and name != "python_decode" and isinstance(argument, bytes) and 0 in argument:
            raise InputError(f"{argument!r} has a NUL in it")
    if code := getattr(library, f"beadloop_{name}")(*arguments):
        raise (InputError if code == 2 else RuntimeError)(
            library.beadloop_last_error().decode(errors="replace")
        )


def interruptible(work: Callable[[], None]) -> None:
    """Runs long calls on another thread, so that Ctrl-C ends them."""
    cancelled = ctypes.c_int32()

    def watched() -> None:
        library.beadloop_python_cancel_by(ctypes.byref(cancelled))
        work()

    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(watched).result()
        finally:
            cancelled.value = 1


def arrays_from(name: str, *arguments: object) -> dict[str, NDArray[Any]]:
    """Calls a function that writes its results straight into arrays that it asks for."""
    arrays: dict[str, NDArray[Any]] = {}

    def allocate(key: bytes, dtype: bytes, shape: Any, rank: int) -> int | None:
        try:
            array = arrays[key.decode()] = np.empty(shape[:rank], dtype.decode())
        except (MemoryError, ValueError):
            return None
        return array.ctypes.data

    interruptible(lambda: call(name, _Allocate(allocate), *arguments))
    return arrays
