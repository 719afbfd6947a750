"""The clients on a computer that has nothing compiled: Python and Octave."""

# Labels of all: slow

import shutil
import socket
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest
from support import PATIENCE_S, PROGRAM, ROOT, eventually

import beadloop

FIELD = {
    "camera": {"driver": "simulator", "fps": 50},
    "simulator": {"beads": 40, "roi": 16, "z_min_um": 2, "z_max_um": 3, "frames_per_plane": 2},
    "tracking": {"roi": 16, "backend": "cpu"},
}
# More than one datagram holds.
PLACES = [(12 + 24 * (i % 7), 12 + 24 * (i // 7)) for i in range(40)]


def test_the_package_has_the_programs_version():
    assert beadloop.__version__ in subprocess.check_output([PROGRAM, "--version"], text=True).split()


def test_client_and_receiver_need_nothing_compiled_and_nothing_of_unix(start, tmp_path):
    run = start(FIELD)
    shutil.copytree(ROOT / "clients/python/beadloop", tmp_path / "site/beadloop")
    script = """if True:
        import select, sys
        del select.poll, select.epoll
        sys.modules["fcntl"] = sys.modules["termios"] = None
        sys.path.insert(0, "site")
        import beadloop

        run = beadloop.Client(sys.argv[1])
        run.add_beads([(12, 12)])
        with beadloop.Receiver(0, client=run) as receiver:
            run.add_consumer(receiver.address)
            print(next(iter(receiver)).bead)
        try:
            beadloop.simulate()
        except ImportError as error:
            print(error)"""
    said = subprocess.check_output([sys.executable, "-c", script, run.url], cwd=tmp_path, text=True)
    assert said.startswith("[0]\nthis needs beadloop's compiled part")


def test_latency_is_right_on_a_computer_with_another_clock(start, monkeypatch):
    run = start(FIELD)
    ahead_ns = 5_000_000_000_000
    monkeypatch.setattr(time, "perf_counter_ns", lambda: time.monotonic_ns() + ahead_ns)
    with beadloop.Receiver(0, client=run.client) as receiver:
        clock = receiver.clock
        assert abs(clock.offset_ns + ahead_ns) <= clock.error_ns
        eventually(lambda: receiver.clock is not clock)
        run.client.add_consumer(receiver.address)
        before_ns = time.monotonic_ns()
        frame = next(iter(receiver))
        read_ns, error_ns = frame.complete_ns + frame.latency_ns, 100_000_000
        assert before_ns - error_ns < read_ns < time.monotonic_ns() + error_ns
    assert run.receiver.receive(PATIENCE_S).latency_ns is None


def test_a_channel_value_may_name_its_frame_or_its_time(start, tmp_path):
    run = start(FIELD, {"data": {"record": True, "channels": "0"}})
    run.client.add_beads(PLACES[:1])
    frames = [frame for frame in run.frames_until(lambda frame: frame.frame > 80) if len(frame.bead)]
    first, second, third = frames[-15], frames[-10], frames[-5]
    run.client.set_channels(flow=3, frame=third.frame)
    run.client.set_channels(flow=1, time_s=1e-9 * (first.complete_ns - 1000))
    port = int(run.log().split("channels are taken at 127.0.0.1:")[1].split()[0])
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.sendto(f"flow 2 heat 5 frame {second.frame}".encode(), ("127.0.0.1", port))
    eventually(lambda: run.client.status()["channels"] == {"flow": 3, "heat": 5})
    for stamp, cause in ({"frame": 1e9}, "has not come"), ({"time_s": 1e9}, "lies ahead"):
        with pytest.raises(beadloop.InputError, match=cause):
            run.client.set_channels(flow=4, **stamp)
    run.client.add_note("10 µM")
    run.stop()

    (file,) = tmp_path.glob("data/*.beadlog")
    subprocess.run([PROGRAM, "export", file, "--out", tmp_path / "run.csv"], check=True)
    table = np.genfromtxt(tmp_path / "run.csv", delimiter=",", names=True)
    starts = [table["frame"][table["flow"] == value][0] for value in (1, 2, 3)]
    assert starts == [first.frame, second.frame, third.frame]
    assert run.recording().channels["flow"][:, 1].tolist() == [1, 2, 3]
    subprocess.run([PROGRAM, "export", file, "--out", tmp_path / "run.h5"], check=True)
    with h5py.File(tmp_path / "run.h5") as export:
        assert [text.decode() for text in export["notes/text"]] == ["10 µM"]
        assert export["notes/time_s"][0] == run.recording().notes[0][0] > 1.5


def test_octave_reads_what_python_reads(start):
    run = start(FIELD)
    run.client.add_beads(PLACES)
    script = f"""
        addpath('{ROOT}/clients/matlab');
        receiver = BeadloopReceiver(0);
        assert(isempty(receiver.receive(0.01)));
        printf('%d\\n', receiver.port); fflush(stdout);
        do frame = receiver.receive({PATIENCE_S}); until ~frame.heartbeat
        % It skips frames for only so long, and on a busy machine may be kept from skipping any.
        last = frame.frame;
        for attempt = 1:20
          pause(0.3);
          step = receiver.newest({PATIENCE_S}).frame - last;
          last += step;
          if step > 1, break, end
        end
        % Ubuntu 22.04's Octave has no jsonencode.
        printf('%d %d %d', step, receiver.lost_datagrams, frame.complete_ns);
        for [value, name] = rmfield(frame, 'complete_ns')
          printf(';%s%s', name, sprintf(' %.17g', double(value)));
        end
        printf('\\n');
        fflush(stdout);
        do frame = receiver.receive({PATIENCE_S}); until frame.last
        receiver.close();"""
    with subprocess.Popen(["octave-cli", "--eval", script], stdout=subprocess.PIPE, text=True) as octave:
        port = int(octave.stdout.readline())
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.sendto(b"BEAD but too short", ("127.0.0.1", port))
        run.client.add_consumer(str(port))
        counts, *fields = map(str.split, octave.stdout.readline().split(";"))
        frames = run.stop()
    assert octave.returncode == 0
    step, lost, complete_ns = map(int, counts)
    theirs = {name: np.array(values, float).squeeze() for name, *values in fields}
    ours = next(frame for frame in frames if frame.frame == theirs["frame"] and not frame.heartbeat)
    assert ours.valid.all() and complete_ns == ours.complete_ns
    # Each consumer's datagram has its own age.
    assert theirs.pop("age_ns") > 0
    for name, value in theirs.items():
        np.testing.assert_allclose(value, getattr(ours, name), rtol=1e-12, atol=1e-14, err_msg=name)
    assert len(theirs) == 18 and lost == 0 and step > 1
