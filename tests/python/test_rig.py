"""A rig of simulated devices: a GigE Vision camera, a PI controller and a Zaber stage.

Aravis and the makers' clients can broadcast, so ctest runs this in a network with nothing but loopback.
"""

# Labels of all: own_network, gige, slow

import csv
import math
import os
import re
import shutil
import signal
import socket
import subprocess
import textwrap
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from pipython.pidevice.gcscommands import GCSCommands
from pipython.pidevice.gcserror import GCSError
from pipython.pidevice.gcsmessages import GCSMessages
from pipython.pidevice.interfaces.pisocket import PISocket
from playwright.sync_api import expect
from support import PROGRAM, ROOT, eventually, example
from zaber_motion import BadDataException
from zaber_motion.ascii import Connection

import beadloop

pytestmark = pytest.mark.skipif(
    [name for _, name in socket.if_nameindex()] != ["lo"], reason="needs a network of its own"
)
GCS_PORT, ZABER_PORT = 47811, 47812


@pytest.fixture
def devices(tmp_path):
    log = tmp_path / "serve.log"
    command = [PROGRAM, "serve", "--instrument", ROOT / "examples/served-instrument.toml"]
    with log.open("w") as console, subprocess.Popen(command, stderr=console) as server:
        try:
            eventually(lambda: "serving" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield server
        finally:
            server.kill()


@pytest.fixture
def rig(devices, start):
    return start(example("rig"), {"tracking": {"backend": "cpu"}})


def test_pis_own_client_accepts_the_gcs_controller(devices, start):
    with PISocket(host="127.0.0.1", port=GCS_PORT) as gateway:
        controller = GCSCommands(GCSMessages(gateway))
        assert controller.qSAI() == ["1", "2"]
        assert (controller.qTMN("1"), controller.qTMX("1")) == ({"1": -10}, {"1": 10})
        # A controller keeps one last error for all who ask, so these come before a run starts to ask.
        with pytest.raises(GCSError) as servo_off:
            controller.MOV("1", 1.5)
        controller.SVO("2", True)
        with pytest.raises(GCSError) as too_far:
            controller.MOV("2", 1000)
        with pytest.raises(GCSError) as stopped:
            controller.STP()
        assert [error.value.val for error in (servo_off, too_far, stopped)] == [5, 7, 10]
        controller.SVO("2", False)

        rig = start(example("rig"), {"tracking": {"backend": "cpu"}})
        rig.client.move(focus=0.5)
        assert controller.qSVO() == {"1": True, "2": False}
        assert controller.qPOS("1")["1"] == pytest.approx(0.5, abs=1e-3)
        controller.MOV("1", -1.25)
        eventually(lambda: controller.qONT("1")["1"])
        eventually(lambda: rig.client.axes()["piezo_um"] == pytest.approx(-1.25, abs=1e-3))


def test_zabers_own_client_accepts_the_chain(rig):
    with Connection.open_tcp("127.0.0.1", ZABER_PORT) as connection:
        found = connection.detect_devices(identify_devices=False)
        assert [device.device_address for device in found] == [1, 2]
        magnet = found[1].get_axis(1)
        magnet.move_absolute(25_000)
        assert magnet.get_position() == pytest.approx(25_000, abs=10)
        eventually(lambda: rig.client.axes()["magnet_mm"] == pytest.approx(2.5, abs=1e-3))
        with pytest.raises(BadDataException):
            magnet.move_absolute(200_000)
        magnet.move_absolute(150_000, wait_until_idle=False)
        assert magnet.is_busy()
        magnet.stop()
        assert not magnet.is_busy()
        rig.client.move(magnet_mm=1)
        assert magnet.get_position() == pytest.approx(10_000, abs=10)


def test_stop_gets_past_requests_that_wait_and_refuses_them(devices, start):
    settings = example("rig")
    settings["axis"][1]["speed"] = 0.001
    run = start(settings)
    with pytest.raises(beadloop.InputError, match="'magnet_mm' must be a number from 0 to 12"):
        run.client.move(magnet_mm=12.5)
    mover_said = []

    def move():
        with pytest.raises(RuntimeError) as failure:
            run.client.move(magnet_mm=12)
        mover_said.append(str(failure.value))

    mover = threading.Thread(target=move)
    mover.start()
    eventually(lambda: run.client.status()["axes"]["magnet_mm"]["moving"])
    # These keep every handler busy for hours.
    waiting = [socket.create_connection(("127.0.0.1", run.port)) for _ in range(20)]
    for connection in waiting:
        connection.sendall(
            b'POST /api/zero HTTP/1.1\r\nHost: localhost\r\nContent-Length: 18\r\n\r\n{"frames":1000000}'
        )
    run.client.stop()
    mover.join()
    assert mover_said == ["it was stopped"]
    run.stop()


def test_a_device_that_is_gone_is_reported_and_delays_no_frame(start):
    axis = {"name": "piezo_um", "driver": "gcs", "min": 0, "max": 1}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        axis["address"] = f"127.0.0.1:{silent.getsockname()[1]}"
        run = start(example("instrument"), {"axis": [axis]})
        with pytest.raises(RuntimeError, match="piezo_um: .* does not answer"):
            run.client.move(piezo_um=0.5)
        assert run.client.axes() == {"piezo_um": None}
        run.frames_until(lambda frame: frame.frame > 400)
        assert run.log().count("does not answer") == 1
        run.stop()


def test_a_device_is_not_blamed_for_the_time_that_the_run_was_held_up(start):
    answers = {"ERR?": "0", "SAI?": "1", "ONT? 1": "1=1", "POS? 1": "1=0.5"}
    with socket.create_server(("127.0.0.1", 0)) as server:
        axis = {"name": "piezo_um", "driver": "gcs", "min": 0, "max": 1}
        axis["address"] = f"127.0.0.1:{server.getsockname()[1]}"
        run = start(example("instrument"), {"axis": [axis]}, wait=False)
        with server.accept()[0] as connection:
            for count, line in zip(range(20), connection.makefile(), strict=False):
                if count == 5:
                    run.process.send_signal(signal.SIGSTOP)
                    time.sleep(1.5)
                    run.process.send_signal(signal.SIGCONT)
                connection.sendall(f"{answers[line.strip()]}\n".encode())
            assert count == 19 and "does not answer" not in run.log()


def test_channels_come_only_from_the_addresses_that_are_allowed(start):
    tracker, allowed, other = "192.0.2.1", "192.0.2.2", "192.0.2.3"
    for address in tracker, allowed, other:
        subprocess.run(["ip", "address", "replace", address, "dev", "lo"], check=True)
    run = start(example("instrument"), {"data": {"channels": f"{tracker}:47820", "channels_from": [allowed]}})
    for sender, line in (other, b"heat 1"), (allowed, b"flow 2"):
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind((sender, 0))
            udp.sendto(line, (tracker, 47820))
    assert eventually(lambda: run.client.status()["channels"]) == {"flow": 2}
    eventually(lambda: f"{other} is not among those" in run.log())


def test_the_first_guide_works_as_written(devices, page, tmp_path):
    guide = (ROOT / "docs/first-trace.md").read_text()
    script = textwrap.dedent("\n".join(re.findall(r"(?m)^(?:    .*)?$", guide)))
    before, live, after = script.partition("beadloop run rig.toml")
    folder = tmp_path / "first-trace"
    environment = os.environ | {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", before], cwd=tmp_path, env=environment, check=True)
    assert len((folder / "beads.csv").read_text().splitlines()) == 1 + 4

    def press(name):
        assert f"**{name}**" in guide
        page.get_by_text(name, exact=True).locator("visible=true").first.click()

    with subprocess.Popen(
        live.split(), cwd=folder, env=environment, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            assert any("http://127.0.0.1:47880/" in line for line in run.stderr)
            page.goto("http://127.0.0.1:47880/")
            press("Find all")
            expect(page.locator("#valid")).to_have_text("4 of 4")
            for name, value in ("From", "-1.2"), ("To", "0.5"):
                assert f"{value} in **{name}**" in guide
                page.get_by_label(name, exact=True).fill(value)
            press("Sweep")
            expect(page.locator("#calibrated")).to_contain_text("Number")
            press("Beads")
            expect(page.locator("#ticked")).to_contain_text("2 stuck")
            page.select_option("#tick", label="the stuck ones")
            press("Use as references")
            expect(page.locator("#rows .is-reference")).to_have_count(2)
            press("Measure")
            press("Record")
            eventually(lambda: (beadloop.Client().status()["recording"] or {}).get("frames", 0) > 200)
            press("End")
        finally:
            run.send_signal(signal.SIGINT)
            run.communicate()
    assert run.returncode == 0
    subprocess.run(["bash", "-ec", after], cwd=folder, env=environment, check=True)
    trace = np.genfromtxt(folder / "trace.csv", delimiter=",", names=True)
    tether_um = trace["z_um"][trace["bead"] == 2]
    assert len(tether_um) > 200 and np.std(tether_um) < 0.01


def linger(client, magnet_mm):
    """A protocol waits by the clock, so this holds it at a height until even a slow camera has enough."""
    eventually(lambda: client.status()["recording"] and client.axes()["magnet_mm"] > magnet_mm - 0.01)
    client.pause_protocol()
    before = client.status()["recording"]["frames"]
    eventually(lambda: client.status()["recording"]["frames"] > before + 300)
    client.pause_protocol(False)


def test_a_day_is_run_from_the_page_alone(rig, page, tmp_path):
    page.goto(rig.url)
    page.click("#find")
    expect(page.locator("#valid")).to_have_text("4 of 4")
    page.fill("#sweep-from", "-1.2")
    page.fill("#sweep-to", "0.5")
    page.click("#start-sweep")
    expect(page.locator("#sweeping")).to_be_visible()
    expect(page.locator("#calibrated")).to_contain_text("Number")
    page.click("#show-report")
    expect(page.frame_locator("#report-page").locator("tr")).to_have_count(5)
    page.click("#close-report")

    page.get_by_text("Beads", exact=True).click()
    expect(page.locator("#ticked")).to_contain_text("2 stuck")
    page.select_option("#tick", "stuck")
    page.click("#make-references")
    expect(page.locator("#rows .is-reference td:nth-child(2)")).to_have_text(["0", "1"])
    page.select_option("#tick", "none")
    page.get_by_label("Tick bead 2").click()
    page.get_by_label("Tick bead 3").click(modifiers=["Shift"])
    page.fill("#zero-um", "1.96")
    page.locator("#zeroing button").click()
    expect(page.locator("#rows td:nth-child(5)").last).to_contain_text("1.9")

    page.get_by_text("Measure", exact=True).click()
    page.click("#focus-lock")
    expect(page.locator("#focus-state")).to_contain_text("nm off")
    page.fill("#note", "buffer <b>B</b>, 25 °C")
    page.press("#note", "Enter")
    expect(page.locator("#notes li").first).to_contain_text("buffer <b>B</b>, 25 °C")
    page.select_option("#protocol-name", "force-calibration")
    page.click("#run-protocol")
    expect(page.locator("#question-text")).to_contain_text(
        "takes 27 s or a little more. It sends magnet_mm to between 2 and 4"
    )
    page.click("#yes")
    page.get_by_text("Plots", exact=True).click()
    expect(page.locator("#key b")).to_have_text(["bead 2", "bead 3"])
    for magnet_mm in 2, 3, 4:
        linger(rig.client, magnet_mm)
    expect(page.locator("#protocol-state")).to_have_text("force-calibration: done")
    page.click("#stop")
    expect(page.locator("#focus-lock")).to_have_text("Lock the focus")
    rig.stop()

    recording = rig.recording()
    assert "buffer <b>B</b>, 25 °C" in [text for time_s, text in recording.notes if time_s < 0]
    piezo_um = recording.channels["piezo_um_measured"][:, 1]
    # The served instrument drifts by its own clock, which runs slow on a busy host.
    assert piezo_um[-1] - piezo_um[0] == pytest.approx(-0.005 * recording.time_s[-1], abs=0.015)
    assert np.nanstd(recording.z_um[:, 0]) < 0.01
    shutil.copy(next(tmp_path.glob("data/*.beadlog")), tmp_path / "run.beadlog")
    subprocess.run(
        [PROGRAM, "force", "run.beadlog", "--by", "magnet_mm", "--out", "f.csv"], cwd=tmp_path, check=True
    )
    rows = list(csv.DictReader((tmp_path / "f.csv").read_text().splitlines()))
    assert [float(row["magnet_mm"]) for row in rows] == [2, 3, 4] * 2
    for row in rows:
        true_pn = 50 * math.exp(-float(row["magnet_mm"]) / 1.5)
        if row["valid"] == "1":
            assert abs(float(row["force_pn"]) - true_pn) < 4 * float(row["sigma_force_pn"])
        else:
            # A busy host can drop so many of the 100 frames a second that the bead is too fast for the rest.
            assert int(row["frames"]) < 50 * (float(row["end_s"]) - float(row["start_s"])), row
