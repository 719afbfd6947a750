import dataclasses
import os

import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect, sync_playwright
from support import ROI, Run

import beadloop

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def scene():
    return beadloop.simulate(
        frames=100, beads=4, roi=ROI, pixel_um=0.3, frames_per_plane=4, z_min_um=3, z_max_um=6
    )


@pytest.fixture(scope="session")
def calibration(scene):
    return beadloop.calibrate(scene.stack, scene.stack_z_um, scene.beads, ROI)


@dataclasses.dataclass
class Footage:
    """A movie that repeats without a jump, and in part of which the last bead is gone."""

    settings: dict
    truth: np.ndarray

    def assert_true(self, frames, bead, valid, xyz):
        """`xyz` is in px, px and um. A bead that was added later has no z, which is 0 or NaN."""
        errors = np.abs(xyz - self.truth[frames % len(self.truth), bead])[valid]
        assert (errors[:, :2] < 0.3).all()
        assert ((errors[:, 2] < 0.1) | (np.nan_to_num(xyz[valid][:, 2]) == 0)).all()

    def assert_sent(self, frames):
        frames = [frame for frame in frames if not frame.heartbeat]
        numbers = np.array([frame.frame for frame in frames], int)
        assert (np.diff(numbers) > 0).all()
        xyz = np.array([np.transpose([frame.x_um, frame.y_um, frame.z_um]) for frame in frames]).reshape(
            -1, 4, 3
        )
        valid = np.array([frame.valid for frame in frames], bool).reshape(-1, 4)
        for bead in range(4):
            self.assert_true(numbers, bead, valid[:, bead], xyz[:, bead])


@pytest.fixture(scope="session")
def footage(scene, calibration, tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    movie, truth = (np.concatenate([part, part[::-1]]) for part in (scene.movie, scene.truth))
    x, y = np.round(scene.beads[3] - 0.75 * ROI).astype(int)
    movie[60:80, y:, x:] = np.random.default_rng(1).normal(np.median(movie), 2, movie[60:80, y:, x:].shape)
    truth[60:80, 3] = np.inf
    tifffile.imwrite(folder / "movie.tif", movie)
    calibration.save(folder / "cal.h5")
    camera = {
        "driver": "replay",
        "file": str(folder / "movie.tif"),
        "repeat": True,
        "fps": 500,
        "pixel_um": 1,
    }
    return Footage(
        {"camera": camera, "tracking": {"calibration": str(folder / "cal.h5"), "backend": "cpu"}}, truth
    )


@pytest.fixture
def start(tmp_path):
    runs = []

    def start(*tables, **options):
        runs.append(Run(tmp_path, *tables, **options))
        return runs[-1]

    yield start
    for run in runs:
        run.close()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # On Ubuntu, scripts/test gets Playwright's own.
        paths = ["/usr/bin/chromium", playwright.chromium.executable_path]
        path = next(filter(os.path.exists, paths), None) or pytest.skip("there is no Chromium")
        # Chromium's own background requests get nowhere.
        yield playwright.chromium.launch(
            executable_path=path,
            args=["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )


@pytest.fixture
def page(browser):
    page, errors, hosts = browser.new_page(viewport={"width": 1366, "height": 768}), [], set()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    yield page
    page.close()
    assert errors == []
    assert len(hosts) == 1
