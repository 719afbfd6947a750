"""Whatever fails, no wrong position is sent as valid, and nothing hangs."""

# Labels of all: threads

import fcntl
import os
import random
import re
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from support import PATIENCE_S, PROGRAM, eventually

import beadloop

RECORD = {"data": {"record": True}}


def goes_on(run, frames=100):
    seen = run.queued() + [run.receiver.receive(PATIENCE_S)]
    return seen + run.frames_until(lambda frame: frame.frame > seen[-1].frame + frames and frame.valid.any())


@pytest.mark.parametrize("fault", ["opencl-fails", "opencl-hangs", "cuda-fails", "cuda-hangs"])
def test_the_cpu_takes_over_from_a_gpu(start, footage, tmp_path, fault):
    backend = fault.split("-")[0]
    if backend == "cuda":
        if b"compute capability" not in subprocess.check_output([PROGRAM, "devices"]):
            pytest.skip("this machine has no cuda")
        (tmp_path / "cuda-may-break").touch()
    # A kernel that stays on the GPU could not be held up by another, and one for a formula does not stay.
    spot = {
        "method": {"formula": "a * cos(0.9 * sqrt(x^2 + y^2 + 1)) * exp(-(x^2 + y^2) / 50) + b"},
        "method.parameters": {"a": 30, "b": 100},
    }
    run = start(
        footage.settings,
        RECORD,
        {"tracking": {"backend": backend}},
        spot if fault == "cuda-hangs" else {},
        faults=True,
    )
    assert run.client.status()["backend"].startswith(backend)
    frames = run.frames_until(lambda frame: frame.frame > 200)
    (tmp_path / fault).touch()
    eventually(lambda: frames.extend(run.queued()) or "tracking goes on with cpu" in run.log())
    status = run.client.status()
    assert status["backend"].startswith("cpu")
    assert ("stopped answering" if "hangs" in fault else "failed") in status["fault"]
    if "hangs" in fault:
        # The loop waits 2 s for the GPU.
        assert sum(frame.heartbeat for frame in frames) >= 5
    run.client.set_references([])
    frames += (
        run.frames_until(
            lambda frame: frame.frame > status["frame"] + 100 and (frame.valid.any() or fault == "cuda-hangs")
        )
        + run.stop()
    )
    if fault != "cuda-hangs":
        footage.assert_sent(frames)
        assert [frame for frame in frames if not frame.heartbeat][-1].valid[0]
    assert run.recording().ended


def test_signals_at_any_moment_end_a_run_in_order(start, footage, tmp_path):
    chance, began = random.Random(1), 0
    for trial in range(30):
        run = start(footage.settings, RECORD, wait=False)
        frames = [run.receiver.receive(PATIENCE_S)] if trial % 2 else []
        time.sleep(chance.uniform(0, 0.06))
        numbers = chance.choices([signal.SIGINT, signal.SIGTERM, signal.SIGHUP], k=chance.randint(1, 3))
        for number in numbers:
            run.process.send_signal(number)
            time.sleep(chance.uniform(0, 0.01))
        status = run.process.wait(PATIENCE_S)
        frames += run.queued()
        if not frames:
            assert -status in numbers and not list(tmp_path.glob("data/*.beadlog")), run.log()
            continue
        began += 1
        assert status == 0 and frames[-1].last, run.log()
        footage.assert_sent(frames)
        recording = run.recording()
        assert recording.ended
        assert recording.frame.tolist() == [frame.frame for frame in frames if not frame.heartbeat]
        next(tmp_path.glob("data/*.beadlog")).unlink()
    assert began >= 15


def test_after_a_pause_the_newest_frame_is_sent(start, footage):
    run, frames = start(footage.settings), []
    for _ in range(5):
        frames += goes_on(run, 20)
        run.process.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        run.process.send_signal(signal.SIGCONT)
    frames += goes_on(run)
    status = run.client.status()
    footage.assert_sent(frames + run.stop())
    assert status["dropped"] >= 5 * 45


def test_consumers_and_browsers_that_never_read_cost_nothing(start, footage):
    run = start(footage.settings, {"camera": {"fps": 5000}})
    with beadloop.Receiver(0) as gone:
        run.client.add_consumer(gone.address)
    with socket.socket(type=socket.SOCK_DGRAM) as deaf:
        deaf.bind(("127.0.0.1", 0))
        run.client.add_consumer(f"127.0.0.1:{deaf.getsockname()[1]}")
        browsers = [socket.create_connection(("127.0.0.1", run.port)) for _ in range(20)]
        for browser in browsers:
            browser.send(b"GET /api/trace/0 HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200)
        footage.assert_sent(goes_on(run, 3000))
        run.client.set_references([0])
        assert run.client.status()["unsent_datagrams"] == 0
        run.stop()


@pytest.mark.parametrize("closed", [False, True])
def test_a_console_that_is_full_or_closed_costs_only_lines(start, footage, closed):
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    if closed:
        os.close(reading)
    run = start(footage.settings, RECORD, wait=False, console=writing)
    goes_on(run, 700)
    run.stop()
    assert run.recording().ended


def test_a_hung_disk_holds_up_neither_datagrams_nor_the_exit(start, footage, tmp_path):
    run = start(footage.settings, RECORD, faults=True)
    (tmp_path / "disk-hangs").touch()
    footage.assert_sent(goes_on(run, 500) + run.stop(status=1))
    assert "gave up waiting" in run.log()
    assert run.recording().ended


def test_a_hung_disk_does_not_hold_up_the_end_of_a_recording(start, footage, tmp_path):
    run = start(footage.settings, RECORD, faults=True)
    (tmp_path / "disk-hangs").touch()
    assert "gave up waiting for the disk" in run.client.stop_recording()["trouble"]
    assert run.client.status()["state_trouble"] == "the disk does not answer"
    run.client.set_references([0])
    (tmp_path / "disk-hangs").unlink()
    eventually(lambda: run.client.status()["state_trouble"] is None)
    footage.assert_sent([frame for frame in run.stop() if not frame.references_subtracted])


def test_a_link_that_goes_down_is_counted_and_comes_back(start, footage, request):
    if "BEADLOOP_OWN_NETWORK" not in os.environ:
        command = ["unshare", "--map-root-user", "--net", sys.executable, "-m", "pytest", request.node.nodeid]
        assert (
            subprocess.run(
                command, env=os.environ | {"BEADLOOP_OWN_NETWORK": "1"}, cwd=request.config.rootpath
            ).returncode
            == 0
        )
        return
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    run = start(footage.settings)
    frames = goes_on(run)
    for change in "address del 127.0.0.1/8 dev lo", "link set lo down":
        subprocess.run(["ip", *change.split()], check=True)
    eventually(lambda: "unsent datagrams" in run.log())
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    frames += goes_on(run)
    assert run.receiver.lost_datagrams >= run.client.status()["unsent_datagrams"] > 0
    footage.assert_sent(frames + run.stop())


def test_a_recording_is_tracked_again_exactly_across_stalls(start, footage, tmp_path):
    run = start(footage.settings, {"camera": {"fps": 20_000}, "data": {"record": True, "pixels": True}})
    (path,) = tmp_path.glob("data/*.beadlog")

    def stall_until_a_frame_was_late():
        run.process.send_signal(signal.SIGSTOP)
        time.sleep(0.05)
        run.process.send_signal(signal.SIGCONT)
        return len(re.findall(rb"(?s)\xa7\xc4\xd1\xb5....\x06\0\0\0", path.read_bytes())) >= 3

    eventually(stall_until_a_frame_was_late)
    run.stop()
    subprocess.run([PROGRAM, "export", path, "--out", tmp_path / "live.csv"], check=True)
    subprocess.run([PROGRAM, "track", path, "--out", tmp_path / "again.csv", "--backend", "cpu"], check=True)
    live, again = (
        np.genfromtxt(tmp_path / name, delimiter=",", names=True) for name in ("live.csv", "again.csv")
    )
    # The last bead is lost at times, and is then sought outside the pixels that are kept.
    for column in "frame", "status", "x_px", "y_px", "z_um":
        np.testing.assert_array_equal(again[column][again["bead"] < 3], live[column][live["bead"] < 3])
