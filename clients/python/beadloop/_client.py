import io
import json
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._frames import as_beads
from ._errors import InputError


class Client:
    """Controls a live run. Each method is one route; the manual has the keys of the answers.

    A request that is at fault raises InputError, and a camera or disk that is raises RuntimeError.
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
            url += "?" + urllib.parse.urlencode(given)
        try:
            with self._opener.open(
                urllib.request.Request(url, body, self._headers, method=method), timeout=self._timeout_s
            ) as answer:
                content = answer.read()
        except urllib.error.HTTPError as error:
            with error:
                raise (InputError if error.code < 500 else RuntimeError)(json.load(error)["error"]) from None
        return np.load(io.BytesIO(content)) if content.startswith(b"\x93NUMPY") else json.loads(content)

    def status(self) -> dict[str, Any]:
        return dict(self._request("GET", "status"))

    def image(self, **window: int) -> NDArray[Any]:
        """For looking at. The window's keys are left, top, width, height and step."""
        return np.asarray(self._request("GET", "image", window))

    def camera(self) -> dict[str, dict[str, float]]:
        return dict(self._request("GET", "camera"))

    def set_camera(self, name: str, value: float) -> None:
        self._request("PUT", "camera", {name: value})

    def beads(self) -> list[dict[str, Any]]:
        return list(self._request("GET", "beads")["beads"])

    def add_beads(self, beads: ArrayLike) -> list[int]:
        """Takes a row of x and y for each, and gives their numbers."""
        places = [{"x_px": x, "y_px": y} for x, y in as_beads(beads)]
        return list(self._request("POST", "beads", {"beads": places})["added"])

    def find_beads(self) -> list[int]:
        return list(self._request("POST", "beads/find")["added"])

    def remove_bead(self, bead: int) -> None:
        self._request("DELETE", f"beads/{bead:d}")

    def remove_all_beads(self) -> list[int]:
        return list(self._request("DELETE", "beads/all")["removed"])

    def remove_lost_beads(self) -> list[int]:
        return list(self._request("DELETE", "beads/lost")["removed"])

    def start_new_field(self) -> None:
        """Forgets the beads, those that were removed, the calibrations and the drift."""
        self._request("POST", "field")

    def set_roi(self, roi: int) -> None:
        """Another size leaves every bead without z."""
        self._request("PUT", "roi", {"roi": roi})

    def trace(self, bead: int, first_frame: int = 0) -> NDArray[np.float64]:
        """Recent rows of frame, time_s, x_um, y_um, z_um and the three error bars."""
        return np.asarray(self._request("GET", f"trace/{bead:d}", {"first_frame": first_frame}))

    def allan(self, bead: int, first_frame: int = 0) -> list[dict[str, float | None]]:
        return list(self._request("GET", f"allan/{bead:d}", {"first_frame": first_frame})["allan"])

    def table(self, bead: int) -> dict[str, Any]:
        return dict(self._request("GET", f"table/{bead:d}"))

    def set_references(self, beads: Iterable[int]) -> None:
        self._request("PUT", "references", {"beads": list(beads)})

    def zero(self, beads: Iterable[int] | None = None, *, frames: int = 100, z_um: float = 0) -> list[int]:
        values = {"beads": None if beads is None else list(beads), "frames": frames, "z_um": z_um}
        return list(self._request("POST", "zero", values)["zeroed"])

    def consumers(self) -> list[dict[str, Any]]:
        return list(self._request("GET", "consumers")["consumers"])

    def add_consumer(self, address: str, **settings: Any) -> int:
        """The settings are the keys of [[consumer]]."""
        return int(self._request("POST", "consumers", {"address": address, **settings})["consumer"])

    def remove_consumer(self, consumer: int) -> None:
        self._request("DELETE", f"consumers/{consumer:d}")

    def start_recording(self, name: str = "run", *, pixels: bool = False) -> dict[str, Any]:
        return dict(self._request("POST", "recording", {"name": name, "pixels": pixels}))

    def stop_recording(self) -> dict[str, Any]:
        return dict(self._request("DELETE", "recording"))

    def set_channels(self, /, **values: float) -> None:
        self._request("POST", "channels", values)

    def add_plane(self, z_um: float, *, frames: int = 10) -> None:
        """Adds to the focus stack. Call it once the stage has settled."""
        self._request("POST", "stack", {"z_um": z_um, "frames": frames})

    def discard_planes(self) -> None:
        self._request("DELETE", "stack")

    def calibrate(self, name: str = "calibration", *, beads: Iterable[int] | None = None) -> dict[str, Any]:
        """With `beads`, the others keep their calibrations and their zeros."""
        values = {"name": name, "beads": None if beads is None else list(beads)}
        return dict(self._request("POST", "calibration", values))

    def calibrations(self) -> list[str]:
        """The files in the run's data folder, the newest first."""
        return list(self._request("GET", "calibrations")["files"])

    def load_calibration(self, file: str) -> list[int]:
        """Takes one of those, and gives the numbers of its beads."""
        return list(self._request("PUT", "calibration", {"file": file})["beads"])
