"""A long run on real-looking beads, in which all that can come and go does. Axes follow a protocol all the
while, and the run is killed and resumes. BEADLOOP_SOAK_FRAMES sets its length."""

# Labels of all: slow

import http.client
import itertools
import os
import random
import re
import socket
from pathlib import Path

import numpy as np
import pytest
from footage import SCENE, Footage
from support import PATIENCE_S, ROI, SANITIZED, Run, eventually

import beadloop

FRAMES = int(os.environ.get("BEADLOOP_SOAK_FRAMES", 15_000 if SANITIZED else 150_000))
IS_LONG = FRAMES >= 10**6
FPS = 20_000
KILLS = 20 if IS_LONG else 2
PROTOCOL = """step = [{repeat = 1000000, step = [
    {move = "focus", to = 1}, {ramp = "magnet", to = 4, seconds = 0.3}, {note = "far"},
    {move = "focus", to = -1}, {ramp = "magnet", to = 3, seconds = 0.3}]}]"""


@pytest.fixture
def axes(tmp_path):
    """A PI controller and a Zaber stage, which outlive the runs. The footage takes no notice of them."""
    (tmp_path / "devices").mkdir()
    instrument = {
        "camera": {"driver": "instrument", "fps": 100},
        "simulator": {"beads": 1, "roi": 16},
        "instrument": {"address": "0", "gcs": "0", "zaber": "0"},
        "tracking": {"roi": 16, "backend": "cpu"},
    }
    devices = Run(tmp_path / "devices", instrument)
    gcs, zaber = re.findall(r"its axes are .* at (\S+)", devices.log())
    yield [
        {"name": "piezo_um", "role": "focus", "driver": "gcs", "address": gcs, "min": -2, "max": 2},
        {"name": "magnet_mm", "role": "magnet", "driver": "zaber", "address": zaber, "min": 2, "max": 5}
        | {"channel": "2", "scale": 10_000},
    ]
    devices.close()


def usage(run):
    status = Path(f"/proc/{run.process.pid}/status").read_text()
    kilobytes, threads = (int(re.search(rf"{key}:\s+(\d+)", status)[1]) for key in ("VmRSS", "Threads"))
    return kilobytes, threads, len(os.listdir(f"/proc/{run.process.pid}/fd"))


def browse(run, bead):
    """Loads what the page does, and goes away in the middle of a request."""
    connection = http.client.HTTPConnection("127.0.0.1", run.port)
    for path in (
        "",
        "main.js",
        "api/status",
        "api/beads",
        "api/image",
        "api/trace/0",
        f"api/allan/{bead}",
        "api/table/1",
    ):
        connection.request("GET", "/" + path)
        with connection.getresponse() as answer:
            assert answer.status == 200 and answer.read()
    connection.close()
    with socket.create_connection(("127.0.0.1", run.port)) as rude:
        rude.send(b"GET /api/image HTTP/1.1\r\nHost: localhost\r\n\r\nGET /api/sta")


def running_status(run):
    status = run.client.status()
    assert status["protocol"]["state"] == "running", run.log()
    return status


def take_a_turn(run, footage, place, turn):
    """A bead, a consumer and a browser come and go, and the wall clock steps. Returns the new bead."""
    client = run.client
    client.remove_beads({bead["bead"] for bead in client.beads()} - {0, 1, 3})
    (coming,) = client.add_beads([place])
    with beadloop.Receiver(0) as receiver:
        consumer = client.add_consumer(receiver.address, beads=[0], max_fps=200)
        for _ in range(400 if IS_LONG else 20):
            frame = receiver.receive(PATIENCE_S)
            xyz = np.transpose([frame.x_um, frame.y_um, frame.z_um])
            footage.assert_true(np.full(len(frame.bead), frame.frame), 0, frame.valid, xyz)
    browse(run, coming)
    client.remove_consumer(consumer)
    client.set_channels(turn=turn)
    for step in run.folder.glob("clock-*"):
        step.unlink()
    (run.folder / ["clock-back", "clock-right", "clock-ahead"][turn % 3]).touch()
    running_status(run)
    return coming


def checked_recording(run, footage):
    """The run's recording, which is then removed. Each frame is counted once, and no position is wrong."""
    for bead in 0, 3:
        r = run.recording(beads=[bead])
        assert not r.unrecorded.any()
        assert (r.frame - r.frame[0] == np.arange(len(r.frame)) + r.dropped + r.broken).all()
        np.testing.assert_allclose(r.time_s, (r.frame - r.frame[0]) / FPS, atol=1e-6)
        assert (np.diff(r.complete_ns) >= 0).all()
        footage.assert_true(r.frame, bead, r.valid[:, 0], np.hstack([r.x_px, r.y_px, r.z_um]))
        # Bead 3 is gone from a fifth of the frames.
        assert r.valid.mean() > (0.95 if bead == 0 else 0.7)
    for name, lowest, highest in ("piezo_um", -1, 1), ("magnet_mm", 3, 4):
        targets = r.channels[f"{name}_target"][:, 1]
        assert (lowest - 0.01 <= targets).all() and (targets <= highest + 0.01).all()
    next(run.folder.glob("data/*.beadlog")).unlink()
    return r


def test_soak(start, axes, tmp_path):
    scene = beadloop.simulate(**SCENE, irregular=1, blotches=0.015, gain_noise=0.005)
    footage = Footage(scene, beadloop.calibrate(scene.stack, scene.stack_z_um, scene.beads, ROI), tmp_path)
    settings = {"camera": {"fps": FPS}, "data": {"record": True, "resume": True}, "axis": axes}
    (tmp_path / "ramps.toml").write_text(PROTOCOL)
    chance, coming, frames = random.Random(1), 2, 0

    def resume():
        run = start(footage.settings, settings, faults=not SANITIZED)
        assert sorted(bead["bead"] for bead in run.client.beads()) == sorted([0, 1, 3, coming])
        assert [axis["target"] for axis in run.client.status()["axes"].values()] == [None, None]
        run.client.start_protocol(tmp_path / "ramps.toml")
        eventually(lambda: running_status(run)["protocol"]["step"] > 3)
        return run

    # The kills fall into the first half, and the second is one run, in which a leak would show.
    for _ in range(KILLS):
        run, life = resume(), chance.uniform(0, FRAMES / KILLS)
        for turn in itertools.count():
            coming = take_a_turn(run, footage, scene.beads[2], turn)
            if (tracked := run.client.status()["tracked"]) > life:
                break
        eventually(lambda run=run, tracked=tracked: run.client.status()["recording"]["frames"] > tracked)
        run.close()
        r = checked_recording(run, footage)
        assert not r.ended and len(r.frame) >= tracked
        frames += len(r.frame)

    run, usages = resume(), []
    for turn in itertools.count():
        coming = take_a_turn(run, footage, scene.beads[2], turn)
        usages.append(usage(run))
        if frames + run.client.status()["tracked"] >= FRAMES and turn >= 12:
            break
    for _ in range(20):
        assert len(run.client.trace(0)) > 0 and run.client.allan(0)
    after_long_answers, _, _ = usage(run)
    run.client.set_references([])
    run.process.terminate()
    assert run.process.wait(PATIENCE_S) == 0, run.log()

    # The first part fills the buffers and the history.
    _, early, late = (np.median(part, axis=0) for part in np.array_split(usages, 3))
    captured, tracked = map(int, re.search(r"captured (\d+), tracked (\d+)", run.log()).groups())
    print(f"\n{frames + tracked} frames and {KILLS} kills; kB, threads and descriptors: {early}, then {late}")
    assert SANITIZED or max(late[0], after_long_answers) < early[0] + 4000
    assert (late[1:] <= early[1:] + 1).all()

    r = checked_recording(run, footage)
    assert r.ended and len(r.frame) == tracked
    assert 0 <= captured - (r.frame[-1] - r.frame[0] + 1) <= captured - tracked - r.dropped[-1]
    assert r.channels["turn"][:, 1].tolist() == list(range(turn + 1))
    assert SANITIZED or np.ptp([each["unix_ns"] for each in r.settings]) > 700 * 86_400 * 10**9
