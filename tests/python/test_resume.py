"""The tutorial's run is killed at random moments, and its sample is moved before it resumes."""

# Labels of all: slow

import contextlib
import http.client
import random
import threading
import time

import numpy as np
from support import eventually, example

import beadloop

PIXEL_UM = 0.16
ANCHORS_PX = np.array([(36, 36), (108, 36), (36, 108), (108, 108)])
TETHER_UM = 1.96
# What a request may end in when the run dies.
CUT_OFF = OSError, http.client.HTTPException


class Day:
    def __init__(self, start):
        self.start, self.chance, self.kills = start, random.Random(1), 0
        self.restart()

    def restart(self):
        self.shift_um = [self.chance.uniform(-limit, limit) for limit in (1.5, 1.5, 0.2)]
        moved = {f"shift_{axis}_um": um for axis, um in zip("xyz", self.shift_um, strict=True)}
        free_ports = {"instrument": {"address": "0"} | moved, "control": {"address": "0"}}
        self.run = self.start(example("instrument"), free_ports, {"tracking": {"backend": "cpu"}})
        self.client = self.run.client

    def killed_within(self, seconds, work):
        """Returns whether the work was done before that."""
        killer = threading.Timer(self.chance.uniform(0, seconds), self.run.process.kill)
        killer.start()
        done = False
        with contextlib.suppress(*CUT_OFF):
            work()
            done = True
        killer.join()
        self.run.process.wait()
        self.kills += 1
        self.restart()
        return done

    def do(self, seconds, step):
        """As a user would, who does again only what got no answer."""
        if not self.killed_within(seconds, step):
            step()
            assert self.killed_within(0.05, lambda: None)
        self.assert_numbers()

    def assert_numbers(self):
        eventually(lambda: all(bead["valid"] for bead in self.client.beads()))
        beads = self.client.beads()
        assert [bead["bead"] for bead in beads] == [0, 1, 2, 3]
        places = np.array([(bead["x_px"], bead["y_px"]) for bead in beads])
        assert np.abs(places - ANCHORS_PX - np.array(self.shift_um[:2]) / PIXEL_UM).max() < 2

    def calibrate(self):
        self.client.sweep(-1.5, 0.5)

    def extensions_um(self):
        rows = eventually(lambda: len(trace := self.client.trace(2)) > 250 and (trace, self.client.trace(3)))
        return [np.nanmean(trace[:, 4]) for trace in rows]


def test_numbers_and_extensions_survive(start):
    day = Day(start)
    day.do(0.2, lambda: day.client.find_beads())
    day.do(4, day.calibrate)
    day.do(0.05, lambda: day.client.set_references([0, 1]))
    day.do(0.8, lambda: day.client.zero(z_um=TETHER_UM))
    day.client.start_recording("forces")

    def keep_changing():
        with beadloop.Receiver(0) as receiver:
            while True:
                day.client.remove_consumer(day.client.add_consumer(receiver.address, beads=[2]))
                time.sleep(0.002)

    errors_nm = []
    for _ in range(8):
        day.killed_within(0.5, keep_changing)
        day.assert_numbers()
        errors_nm += [1e3 * abs(um - TETHER_UM) for um in day.extensions_um()]
        assert day.client.status()["recording"]["file"].startswith("forces-")
    print(f"after {day.kills} kills, the worst extension is off by {max(errors_nm):.1f} nm")
    assert max(errors_nm) < 5
