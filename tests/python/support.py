import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import beadloop

ROOT = Path(__file__).parents[2]
BUILD = Path(beadloop.__file__).parents[2]
PROGRAM = os.environ.get("BEADLOOP", BUILD / "bin/beadloop")
# A sanitizer holds on to freed memory, cannot run under a cap, and must be the first library loaded.
SANITIZED = Path(PROGRAM).parents[1] != BUILD
ROI = 32
# For how long a test waits for what must happen. It only ends a test that has failed, so it is far more than
# a busy machine needs, even while PoCL compiles.
PATIENCE_S = 600


def eventually(condition):
    end = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < end, "it did not come true"
        time.sleep(0.01)
    return result


def toml(*parts):
    """Joins dictionaries of tables. That of "axis" is a list of them."""
    tables = {}
    for part in parts:
        for name, table in part.items():
            tables[name] = table if name == "axis" else tables.get(name, {}) | table
    lines = []
    for name, given in tables.items():
        for table in given if name == "axis" else [given]:
            lines += [f"[[{name}]]" if name in ("axis", "consumer") else f"[{name}]"]
            lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()]
    return "\n".join(lines)


def example(name):
    """The tables of a configuration in examples/. Python 3.10 has no reader of TOML."""
    tables = {}
    for line in (ROOT / f"examples/{name}.toml").read_text().splitlines():
        if line == "[[axis]]":
            tables.setdefault("axis", []).append(table := {})
        elif header := re.fullmatch(r"\[(\w+)\]", line):
            table = tables.setdefault(header[1], {})
        elif setting := re.fullmatch(r"(\w+) = (.*)", line):
            table[setting[1]] = json.loads(setting[2])
    return tables


class Run:
    """`beadloop run`, with a receiver and a client."""

    def __init__(self, folder, *tables, faults=False, wait=True, console=None, token=""):
        if faults and SANITIZED:
            pytest.skip("a sanitizer is in the way")
        self.folder, self.receiver = folder, beadloop.Receiver(0)
        defaults = {
            "consumer": {"address": self.receiver.address},
            "control": {"address": "127.0.0.1:0"},
            "data": {"folder": "data"},
            "realtime": {"priority": 0, "lock_memory": False},
        }
        (folder / "run.toml").write_text(toml(defaults, *tables))
        preload = {"LD_PRELOAD": str(BUILD / "lib/libbeadloop_faults.so")} if faults else {}
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [PROGRAM, "run", "run.toml"], cwd=folder, stderr=console or log, env=os.environ | preload
            )
        if wait:
            eventually(lambda: "control is at" in self.log() or self.process.poll() is not None)
            assert self.process.poll() is None, self.log()
            self.url = re.search(r"control is at (\S+)", self.log())[1]
            self.port = int(re.search(r":(\d+)", self.url)[1])
            self.client = beadloop.Client(self.url, token=token, timeout_s=PATIENCE_S)
            eventually(lambda: self.client.status()["frame"] is not None)
            self.first_status = self.client.status()

    def log(self):
        return (self.folder / "log").read_text()

    def frames_until(self, condition):
        frames, end = [], time.monotonic() + PATIENCE_S
        while not frames or not condition(frames[-1]):
            assert time.monotonic() < end, self.log()
            frames.append(self.receiver.receive(PATIENCE_S))
        return frames

    def stop(self, number=signal.SIGTERM, status=0):
        """Gives the frames that had not been received, up to the last datagram."""
        frames = self.queued()
        self.process.send_signal(number)
        frames += self.frames_until(lambda frame: frame.last)
        assert self.process.wait(PATIENCE_S) == status, self.log()
        return frames

    def queued(self):
        frames = []
        try:
            while len(frames) < 100_000:
                frames.append(self.receiver.receive(0))
        except TimeoutError:
            pass
        return frames

    def recording(self, **options):
        (path,) = self.folder.glob("data/*.beadlog")
        return beadloop.read_recording(path, **options)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.receiver.close()
        assert "Sanitizer" not in self.log(), self.log()
