"""The receiver, the client and recordings."""

# Labels of all: threads

import json
import random
import shutil
import socket
import struct
import subprocess
import urllib.error
import urllib.request

import h5py
import numpy as np
import pytest
import tifffile
from support import PATIENCE_S, PROGRAM, ROOT, eventually

import beadloop

GOLDEN = (ROOT / "tests/samples/datagram-v1.bin").read_bytes()


def send(receiver, *datagrams):
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        for datagram in datagrams:
            udp.sendto(datagram, ("127.0.0.1", int(receiver.address.split(":")[1])))


def part(sequence, frame, index, parts):
    return GOLDEN[:12] + struct.pack("<2H2IQ", index, parts, 1, sequence % 2**32, frame) + GOLDEN[32:]


def test_the_golden_datagram_is_read_also_with_appended_fields():
    longer = (
        GOLDEN[:6]
        + b"\x43\0\x35\0"
        + GOLDEN[10:16]
        + b"else"
        + GOLDEN[20:64]
        + b"abc"
        + GOLDEN[64:112]
        + b"12345"
        + GOLDEN[112:]
        + b"12345"
    )
    with beadloop.Receiver(0) as receiver:
        send(receiver, b"", b"junk" * 40, GOLDEN[:-1], GOLDEN, longer)
        for frame in receiver.receive(5), receiver.receive(5):
            assert (frame.frame, frame.age_ns, frame.untracked_frames, frame.calibration_id) == (
                2**32 + 5,
                10_000,
                6,
                0xCAFE,
            )
            assert (frame.valid.tolist(), frame.x_um.tolist(), frame.sigma_z_um.tolist()) == (
                [True, False],
                [1.5, 15],
                [0.125, 0],
            )
        with pytest.raises(TimeoutError):
            receiver.receive(0)


def test_only_whole_frames_are_given_across_a_wrap():
    with beadloop.Receiver(0) as receiver:
        send(
            receiver,
            part(-2, 1, 0, 2),
            part(1, 2, 1, 2),
            part(2, 3, 0, 2),
            part(0, 2, 0, 2),
            part(3, 3, 1, 2),
        )
        frame = receiver.receive(5)
        assert (frame.frame, len(frame.bead), receiver.lost_datagrams) == (3, 4, 2)
        send(receiver, *(part(4 + i, 4 + i, 0, 1) for i in range(5)))
        assert receiver.newest(5).frame == 8


def test_what_is_received_is_what_is_recorded_and_shown(start, footage):
    run = start(footage.settings, {"consumer": {"max_bytes": 112}, "data": {"record": True}})
    run.client.set_channels(magnet_mm=np.float32(2.5))
    for _ in range(200):
        run.frames_until(lambda frame: frame.frame >= 100 and not frame.heartbeat)
    trace, allan, table = run.client.trace(1, first_frame=100), run.client.allan(1), run.client.table(1)
    frames = [frame for frame in run.stop() if not frame.heartbeat]
    footage.assert_sent(frames)
    recording = run.recording()
    assert recording.ended
    assert recording.channels["magnet_mm"][:, 1].tolist() == [2.5]
    for frame in frames:
        (row,) = np.flatnonzero(recording.frame == frame.frame)
        assert (recording.z_um[row] == frame.z_um)[frame.valid].all()
    rows = np.isin(recording.frame, trace[:, 0])
    assert rows.sum() == len(trace) > 50 and trace[0, 0] >= 100
    np.testing.assert_allclose(trace[:, 4], recording.z_um[rows, 1], rtol=1e-6)
    assert allan[0]["tau_s"] == pytest.approx(0.002, rel=0.2)
    assert (table["z_min_um"], table["z_max_um"]) == pytest.approx((3, 6))


def test_an_image_is_the_cameras_pixels(start, footage):
    run = start(footage.settings, {"camera": {"fps": 50}})
    movie = tifffile.imread(footage.settings["camera"]["file"])
    assert (movie == run.client.image()).all(axis=(1, 2)).any()
    assert (
        (movie[:, 7:37:3, 5:25:3] == run.client.image(left=5, top=7, width=20, height=30, step=3))
        .all(axis=(1, 2))
        .any()
    )
    with pytest.raises(beadloop.InputError, match="'width' must be a whole number from 1 to 91"):
        run.client.image(left=5, width=92)


def test_the_client_changes_a_run(start, footage):
    client = start(footage.settings, footage.still).client
    client.set_references(np.array([0]))
    assert client.zero([1], frames=5) == [1]
    removed = client.beads()[2]
    client.remove_bead(np.int64(2))
    assert client.find_beads() == []
    assert client.add_beads([removed["x_px"], removed["y_px"]]) == [4]
    assert [(bead["bead"], bead["reference"]) for bead in client.beads()] == [
        (0, True),
        (1, False),
        (3, False),
        (4, False),
    ]
    with beadloop.Receiver(0) as receiver:
        consumer = client.add_consumer(receiver.address, beads=[1], max_fps=50)
        assert receiver.receive(PATIENCE_S).bead.tolist() == [1]
        assert client.consumers()[-1]["consumer"] == consumer
        client.remove_consumer(consumer)
        assert all(frame.references_subtracted for frame in receiver)
    client.add_plane(0, frames=2)
    with pytest.raises(beadloop.InputError, match="at least 4 different z"):
        client.calibrate()
    client.discard_planes()
    assert client.camera() == {}
    with pytest.raises(beadloop.InputError, match="nothing to set"):
        client.set_camera("gain", 1)


def test_the_client_changes_the_field(start, footage, tmp_path):
    client = start(footage.settings, footage.still).client
    shutil.copy(footage.settings["tracking"]["calibration"], tmp_path / "data")
    client.set_roi(24)
    assert (client.status()["roi_px"], client.beads()[0]["calibrated"]) == (24, False)
    assert client.load_calibration(client.calibrations()[0]) == [0, 1, 2, 3]
    assert client.remove_lost_beads() == []
    assert client.remove_all_beads() == [0, 1, 2, 3]
    client.start_new_field()
    assert client.load_calibration("cal.h5") == [4, 5, 6, 7]
    z_um = eventually(lambda: client.beads()[0]["z_um"])
    assert np.abs(footage.truth[:, 0, 2] - z_um).min() < 0.02


def test_a_stored_recording_reads_as_it_exports(tmp_path):
    path = ROOT / "tests/samples/recording-v1.beadlog"
    subprocess.run([PROGRAM, "export", path, "--out", tmp_path / "out.h5"], check=True)
    recording = beadloop.read_recording(path)
    with h5py.File(tmp_path / "out.h5") as exported:
        for name in set(exported) - {"channels", "settings"}:
            np.testing.assert_allclose(getattr(recording, name), exported[name], rtol=1e-6)
        assert recording.settings == [json.loads(text) for text in exported["settings"]]
        assert {name: rows.tolist() for name, rows in recording.channels.items()} == {
            name: rows[:].tolist() for name, rows in exported["channels"].items()
        }
    some = beadloop.read_recording(path, beads=recording.bead[-1:], start=2, stop=5)
    np.testing.assert_array_equal(some.x_um, recording.x_um[2:5, -1:])
    assert beadloop.read_recording(path, start=10**6).z_um.size == 0
    with pytest.raises(beadloop.InputError, match="has no bead 99"):
        beadloop.read_recording(path, beads=[99])


def test_names_stay_text_in_the_log_and_in_tables(start, footage):
    run = start(footage.settings, {"data": {"folder": "\x1b[2J\x9b", "record": True}})
    for name in "=cmd", "a,b", "a\nb", "frame":
        with pytest.raises(beadloop.InputError, match="name|already"):
            run.client.set_channels(**{name: 1})
    with pytest.raises(beadloop.InputError, match="a name must"):
        run.client.calibrate("a\nwarning: b")
    run.stop()
    assert r"\x1b[2J\x9b/run-" in run.log()
    assert run.log().replace("\n", "").isprintable()


def test_random_requests_are_answered_and_leave_the_run_tracking(start, footage):
    run, chance = start(footage.settings), random.Random(1)
    # No consumer is added, since a random address is not ours to send to.
    routes = [
        "GET image",
        "GET trace/",
        "GET allan/",
        "GET table/",
        "PUT camera",
        "POST beads",
        "PUT references",
        "POST channels",
        "DELETE consumers/",
        "POST calibration",
        "PUT calibration",
        "PUT roi",
    ]
    keys = [
        "beads",
        "x_px",
        "y_px",
        "left",
        "top",
        "width",
        "height",
        "step",
        "first_frame",
        "name",
        "fps",
        "",
    ]
    atoms = [0, 1, 3, -1, 50, 95, 96, 0.5, 2**31, 2**64, 1e308, -1e-320, "", "a", "%", "nan", None, True]

    def value(depth):
        kind = chance.randrange(3) if depth else 0
        items = [value(depth - 1) for _ in range(chance.randrange(3) if kind else 0)]
        return [chance.choice(atoms), items, {chance.choice(keys): item for item in items}][kind]

    opener, statuses = urllib.request.build_opener(urllib.request.ProxyHandler({})), set()
    for _ in range(1000):
        method, route = chance.choice(routes).split()
        route += str(chance.choice([1, 7, 10**9 - 1, 10**30])) if route.endswith("/") else ""
        query = "&".join(f"{chance.choice(keys)}={chance.choice(atoms)}" for _ in range(chance.randrange(3)))
        body = json.dumps({chance.choice(keys[:1] * 5 + keys): value(3)}).encode()[
            : chance.choice([9, 999, 999])
        ]
        try:
            with opener.open(
                urllib.request.Request(
                    f"{run.url}api/{route}?{query}", None if method == "GET" else body, method=method
                )
            ) as answer:
                statuses.add(answer.status)
        except urllib.error.HTTPError as error:
            statuses.add(error.code)
            assert json.load(error)["error"]
    assert statuses == {200, 400, 404}
    assert eventually(lambda: run.client.beads()[0]["valid"])
    run.stop()
