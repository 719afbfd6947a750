import os

import pytest
from footage import SCENE, Footage
from playwright.sync_api import expect, sync_playwright
from support import PATIENCE_S, ROI, Run

import beadloop

expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="session")
def scene():
    return beadloop.simulate(**SCENE)


@pytest.fixture(scope="session")
def calibration(scene):
    return beadloop.calibrate(scene.stack, scene.stack_z_um, scene.beads, ROI)


@pytest.fixture(scope="session")
def footage(scene, calibration, tmp_path_factory):
    return Footage(scene, calibration, tmp_path_factory.mktemp("footage"))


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
    page.set_default_timeout(1000 * PATIENCE_S)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    yield page
    page.close()
    assert errors == []
    assert len(hosts) == 1
