"""A long run in which all that can come and go does. BEADLOOP_SOAK_FRAMES sets its length."""

import http.client
import itertools
import os
import re
import socket
from pathlib import Path

import numpy as np
from support import SANITIZED

import beadloop

FRAMES = int(os.environ.get("BEADLOOP_SOAK_FRAMES", 150_000))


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


def test_soak(start, footage, scene, tmp_path):
    run = start(footage.settings, {"camera": {"fps": 20_000}, "data": {"record": True}}, faults=not SANITIZED)
    client, coming, usages = run.client, 2, []
    for turn in itertools.count():
        client.remove_bead(coming)
        (coming,) = client.add_beads([scene.beads[2]])
        with beadloop.Receiver(0) as receiver:
            consumer = client.add_consumer(receiver.address, beads=[0], max_fps=200)
            for _ in range(20 if FRAMES < 10**6 else 400):
                frame = receiver.receive(30)
                footage.assert_true(
                    np.full(len(frame.bead), frame.frame),
                    0,
                    frame.valid,
                    np.transpose([frame.x_um, frame.y_um, frame.z_um]),
                )
        browse(run, coming)
        client.remove_consumer(consumer)
        client.set_channels(turn=turn)
        for step in tmp_path.glob("clock-*"):
            step.unlink()
        (tmp_path / ["clock-back", "clock-right", "clock-ahead"][turn % 3]).touch()
        usages.append(usage(run))
        if client.status()["tracked"] >= (FRAMES // 10 if SANITIZED else FRAMES) and turn >= 12:
            break
    for _ in range(20):
        assert len(client.trace(0)) > 0 and client.allan(0)
    after_long_answers, _, _ = usage(run)
    client.set_references([])
    run.process.terminate()
    assert run.process.wait(60) == 0, run.log()

    # The first part fills the buffers and the history.
    _, early, late = (np.median(part, axis=0) for part in np.array_split(usages, 3))
    print(f"\n{turn} turns; kB, threads and descriptors: {early}, then {late}\n{run.log()[-300:]}")
    assert SANITIZED or max(late[0], after_long_answers) < early[0] + 4000
    assert (late[1:] <= early[1:] + 1).all()

    captured, tracked = map(int, re.search(r"captured (\d+), tracked (\d+)", run.log()).groups())
    for bead in 0, 3:
        r = run.recording(beads=[bead])
        assert r.ended and len(r.frame) == tracked and not r.unrecorded.any()
        assert (r.frame - r.frame[0] == np.arange(tracked) + r.dropped + r.broken).all()
        assert 0 <= captured - (r.frame[-1] - r.frame[0] + 1) <= captured - tracked - r.dropped[-1]
        np.testing.assert_allclose(r.time_s, (r.frame - r.frame[0]) / 20_000, atol=1e-6)
        assert (np.diff(r.complete_ns) >= 0).all()
        footage.assert_true(r.frame, bead, r.valid[:, 0], np.hstack([r.x_px, r.y_px, r.z_um]))
        assert r.valid.mean() > (0.5 if SANITIZED else 0.8)
    assert r.channels["turn"][:, 1].tolist() == list(range(turn + 1))
    assert SANITIZED or np.ptp([settings["unix_ns"] for settings in r.settings]) > 700 * 86_400 * 10**9
