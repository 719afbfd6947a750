import contextlib
import http.client
import io
import json
import os
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._clock import Clock, measure_clock
from ._errors import InputError
from ._frames import as_beads

# A request that was in order, but that a Stop has ended.
_STOPPED = 409
# A reading that takes longer is of no use.
_CLOCK_PATIENCE_S = 5


def _failure(status: int, cause: str) -> Exception:
    return (InputError if status < 500 and status != _STOPPED else RuntimeError)(cause)


def _protocol(protocol: str | os.PathLike[str]) -> dict[str, str]:
    path = Path(protocol)
    if path.suffix != ".toml":
        return {"name": str(protocol)}
    return {"name": path.stem, "text": path.read_text(encoding="utf-8-sig")}


class Client:
    """Controls a live run. Each method is one route, and the page on routes has the keys of the answers.

    A request that is at fault raises InputError, and a camera, disk or axis that is raises RuntimeError. So
    does a move that is stopped.
    """

    def __init__(
        self, address: str = "127.0.0.1:47880", *, token: str = "", timeout_s: float | None = None
    ) -> None:
        self._root = (address if "://" in address else f"http://{address}").rstrip("/") + "/api/"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._timeout_s = timeout_s
        # The token and the commands are for the instrument, and not for a proxy that the environment names.
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def _request(self, method: str, route: str, values: dict[str, Any] | None = None) -> Any:
        given = {key: value for key, value in (values or {}).items() if value is not None}
        url, body = self._root + route, None
        if method != "GET":
            body = json.dumps(given, default=lambda value: value.tolist()).encode()
        elif given:
            url += "?" + urllib.parse.urlencode(given, doseq=True)
        try:
            with self._opener.open(
                urllib.request.Request(url, body, self._headers, method=method), timeout=self._timeout_s
            ) as answer:
                content = answer.read()
        except urllib.error.HTTPError as error:
            with error:
                raise _failure(error.code, json.load(error)["error"]) from None
        if route == "report":
            return content.decode()
        return np.load(io.BytesIO(content)) if content.startswith(b"\x93NUMPY") else json.loads(content)

    def status(self) -> dict[str, Any]:
        """How the run is doing, and what it is set to."""
        return dict(self._request("GET", "status"))

    def image(self, **window: int) -> NDArray[Any]:
        """The newest image, for looking at. The window's keys are left, top, width, height and step."""
        return np.asarray(self._request("GET", "image", window))

    def camera(self) -> dict[str, dict[str, float]]:
        """Each setting of the camera that can change, with its value and limits."""
        return dict(self._request("GET", "camera"))

    def set_camera(self, name: str, value: float) -> None:
        """Changes one of those settings."""
        self._request("PUT", "camera", {name: value})

    def beads(self) -> list[dict[str, Any]]:
        """Each bead's latest position, status and noise."""
        return list(self._request("GET", "beads")["beads"])

    def add_beads(self, beads: ArrayLike) -> list[int]:
        """Takes a row of x and y for each bead, and gives their numbers."""
        places = [{"x_px": x, "y_px": y} for x, y in as_beads(beads)]
        return list(self._request("POST", "beads", {"beads": places})["added"])

    def find_beads(self) -> list[int]:
        """Adds every bead that is in view and was not removed, and gives their numbers."""
        return list(self._request("POST", "beads/find")["added"])

    def remove_bead(self, bead: int) -> None:
        """Stops tracking one bead."""
        self._request("DELETE", f"beads/{bead:d}")

    def remove_beads(self, beads: Iterable[int]) -> None:
        """Stops tracking several beads."""
        self._request("DELETE", "beads", {"beads": list(beads)})

    def remove_all_beads(self) -> list[int]:
        """Removes every bead, and gives their numbers."""
        return list(self._request("DELETE", "beads/all")["removed"])

    def remove_lost_beads(self) -> list[int]:
        """Removes those that have been lost for a second, and gives their numbers."""
        return list(self._request("DELETE", "beads/lost")["removed"])

    def start_new_field(self) -> None:
        """Forgets the beads, those that were removed, the calibrations and the drift."""
        self._request("POST", "field")

    def set_roi(self, roi: int) -> None:
        """Changes the size of the regions. Every bead must then be calibrated again."""
        self._request("PUT", "roi", {"roi": roi})

    def trace(self, bead: int, first_frame: int = 0, *, angle: bool = False) -> NDArray[np.float64]:
        """Recent rows of frame, time_s, x_um, y_um, z_um and three error bars; `angle` adds two more."""
        query = {"first_frame": first_frame} | ({"angle": 1} if angle else {})
        return np.asarray(self._request("GET", f"trace/{bead:d}", query))

    def tethers(self) -> dict[int, str]:
        """What each bead's rotation curve says: "coilable", "nicked", "double" or "unknown"."""
        return {int(bead): kind for bead, kind in self._request("GET", "tethers")["tethers"].items()}

    def allan(self, bead: int, first_frame: int = 0) -> list[dict[str, float | None]]:
        """The Allan deviations of a bead's recent positions."""
        return list(self._request("GET", f"allan/{bead:d}", {"first_frame": first_frame})["allan"])

    def table(self, bead: int) -> dict[str, Any]:
        """A bead's radial table, with its ranges."""
        return dict(self._request("GET", f"table/{bead:d}"))

    def set_references(self, beads: Iterable[int]) -> None:
        """Makes these beads the references, and no others."""
        self._request("PUT", "references", {"beads": list(beads)})

    def zero(
        self, beads: Iterable[int] | None = None, *, frames: int = 100, z_um: float = 0, lowest: bool = False
    ) -> list[int]:
        """Makes each bead's mean or lowest height read as z_um, and gives the beads that it zeroed."""
        values = {
            "beads": None if beads is None else list(beads),
            "frames": frames,
            "z_um": z_um,
            "lowest": lowest,
        }
        return list(self._request("POST", "zero", values)["zeroed"])

    def consumers(self) -> list[dict[str, Any]]:
        """Those that get datagrams, with their settings."""
        return list(self._request("GET", "consumers")["consumers"])

    def add_consumer(self, address: str, **settings: Any) -> int:
        """Gives the new consumer's number. The settings are the keys of [[consumer]]."""
        return int(self._request("POST", "consumers", {"address": address, **settings})["consumer"])

    def remove_consumer(self, consumer: int) -> None:
        """Sends it a last datagram, and removes it."""
        self._request("DELETE", f"consumers/{consumer:d}")

    def start_recording(self, name: str = "run", *, pixels: bool = False) -> dict[str, Any]:
        """The answer's "file" is the recording's name in the data folder."""
        return dict(self._request("POST", "recording", {"name": name, "pixels": pixels}))

    def stop_recording(self) -> dict[str, Any]:
        """Returns once the recording is on the disk."""
        return dict(self._request("DELETE", "recording"))

    def set_channels(self, /, **values: float) -> None:
        """The values hold from now, from a `frame`, or from a `time_s` on the tracker's clock."""
        self._request("POST", "channels", values)

    def add_note(self, text: str) -> None:
        """Adds a line of your own to the recording."""
        self._request("POST", "notes", {"text": text})

    def notes(self) -> list[dict[str, Any]]:
        """The last thousand notes."""
        return list(self._request("GET", "notes")["notes"])

    def timeline(self, beads: Iterable[int] = (), *, seconds: float | None = None) -> dict[str, Any]:
        """Some beads' heights and every channel against time, in bins."""
        return dict(self._request("GET", "timeline", {"beads": list(beads), "seconds": seconds}))

    def clock(self) -> Clock:
        """Relates the tracker's clock to this computer's."""
        url = urllib.parse.urlsplit(self._root + "clock")
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        # One connection serves all readings, since making one would lengthen only the way there.
        with contextlib.closing(kind(url.netloc, timeout=self._timeout_s or _CLOCK_PATIENCE_S)) as connection:

            def read_ns() -> int:
                connection.request("GET", url.path, headers=self._headers)
                answer = connection.getresponse()
                content = json.load(answer)
                if "error" in content:
                    raise _failure(answer.status, content["error"])
                return int(content["monotonic_ns"])

            return measure_clock(read_ns)

    def add_plane(self, z_um: float, *, frames: int = 10) -> None:
        """Adds to the focus stack. Call it once the stage has settled."""
        self._request("POST", "stack", {"z_um": z_um, "frames": frames})

    def discard_planes(self) -> None:
        """Discards the focus stack."""
        self._request("DELETE", "stack")

    def calibrate(self, name: str = "calibration", *, beads: Iterable[int] | None = None) -> dict[str, Any]:
        """Calibrates from the focus stack. With `beads`, the others keep their calibrations and zeros."""
        values = {"name": name, "beads": None if beads is None else list(beads)}
        return dict(self._request("POST", "calibration", values))

    def calibrations(self) -> list[str]:
        """The files in the run's data folder, the newest first."""
        return list(self._request("GET", "calibrations")["files"])

    def load_calibration(self, file: str) -> list[int]:
        """Takes a file from calibrations(), and gives the numbers of its beads."""
        return list(self._request("PUT", "calibration", {"file": file})["beads"])

    def report(self) -> str:
        """The newest calibration's report, in HTML."""
        return str(self._request("GET", "report"))

    def axes(self) -> dict[str, float | None]:
        """Each axis's position. status() has the rest."""
        return dict(self._request("GET", "axes"))

    def move(self, /, **targets: float) -> dict[str, float | None]:
        """Takes each axis by its name or its role, and returns once all have arrived."""
        return dict(self._request("PUT", "axes", targets))

    def home(self, axis: str) -> None:
        """Sends an axis to its reference mark, if its may_home allows that."""
        self._request("POST", "home", {"axis": axis})

    def stop(self) -> None:
        """Stops every axis, and any sweep, lock or protocol. The tracking goes on."""
        self._request("POST", "stop")

    def sweep(self, start: float, end: float, **settings: Any) -> dict[str, Any]:
        """Calibrates by moving the focus through this range, counted from where it is."""
        return dict(self._request("POST", "sweep", {"from": start, "to": end, **settings}))

    def lock_focus(self, axis: str | None = None) -> None:
        """Keeps the references at their present height, by moving the focus."""
        self._request("PUT", "focus_lock", {"axis": axis})

    def release_focus(self) -> None:
        """Ends the focus lock."""
        self._request("DELETE", "focus_lock")

    def clamp(self, bead: int, z_um: float, *, between: tuple[float, float], **settings: Any) -> None:
        """Holds a bead's extension, with the magnet between two positions."""
        self._request(
            "PUT", "clamp", {"bead": bead, "z_um": z_um, "min": min(between), "max": max(between), **settings}
        )

    def release_clamp(self) -> None:
        """Ends the extension clamp."""
        self._request("DELETE", "clamp")

    def protocols(self) -> dict[str, str]:
        """The text of each protocol that the run knows by name."""
        return dict(self._request("GET", "protocols")["protocols"])

    def check_protocol(self, protocol: str | os.PathLike[str]) -> dict[str, Any]:
        """Checks a known protocol by its name, or a .toml file on this computer. It moves nothing."""
        return dict(self._request("POST", "protocol/check", _protocol(protocol)))

    def start_protocol(self, protocol: str | os.PathLike[str]) -> dict[str, Any]:
        """Starts a protocol, given as for check_protocol, and returns at once."""
        return dict(self._request("POST", "protocol", _protocol(protocol)))

    def pause_protocol(self, paused: bool = True) -> None:
        """Pauses the protocol, or lets it go on."""
        self._request("PUT", "protocol", {"paused": paused})

    def stop_protocol(self) -> None:
        """Ends the protocol, and stops its axes."""
        self._request("DELETE", "protocol")
