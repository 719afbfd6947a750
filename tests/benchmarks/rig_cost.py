"""What running the rig costs the loop: rig_cost.py PROGRAM [BACKEND [BEADS [FPS]]]

Runs with and without it take turns. The first has no server, no axis and no recording.
"""

import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import beadloop

ROUNDS = 4
SECONDS = 4
RAMPS = """step = [{record = "ramps"}, {repeat = 100, step = [
    {ramp = "magnet", to = 3, seconds = 2}, {note = "back"}, {ramp = "magnet", to = 1, seconds = 2}]}]"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def rig_settings() -> str:
    gcs, zaber = free_port(), free_port()
    return f"""
        control = {{address = '0'}}
        data = {{folder = 'data'}}
        instrument = {{address = '0', stuck = 2, magnet_mm = 2, gcs = '{gcs}', zaber = '{zaber}'}}
        [[axis]]
        name = 'piezo_um'\nrole = 'focus'\ndriver = 'gcs'\naddress = '{gcs}'\nmin = -5\nmax = 5
        [[axis]]
        name = 'magnet_mm'\nrole = 'magnet'\ndriver = 'zaber'\naddress = '{zaber}'\nchannel = '2'
        scale = 10000\nmin = 0\nmax = 10"""


def act_as_the_page(run: beadloop.Client, done: threading.Event) -> None:
    while not done.wait(0.1):
        for request in run.status, run.beads, run.image, run.notes, lambda: run.timeline([2, 3], seconds=60):
            request()


def median_age_us(program: str, settings: str, with_rig: bool) -> float:
    with tempfile.TemporaryDirectory() as name, beadloop.Receiver(0) as consumer:
        folder = Path(name)
        rig = rig_settings() if with_rig else "instrument = {address = '0', stuck = 2, magnet_mm = 2}"
        (folder / "run.toml").write_text(
            f"{settings}\nconsumer = [{{address = '{consumer.address}'}}]\n{rig}"
        )
        (folder / "ramps.toml").write_text(RAMPS)
        command = [program, "run", f"{folder}/run.toml"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                next(iter(consumer))
                time.sleep(1)
                done = threading.Event()
                page = None
                if with_rig:
                    lines = process.stderr or ()
                    run = beadloop.Client(
                        next(m[1] for line in lines if (m := re.search(r"is at (\S+)", line)))
                    )
                    run.lock_focus()
                    run.start_protocol(folder / "ramps.toml")
                    (page := threading.Thread(target=act_as_the_page, args=(run, done))).start()
                consumer.newest()
                end = time.monotonic() + SECONDS
                ages_ns = []
                while time.monotonic() < end:
                    ages_ns.append(next(iter(consumer)).age_ns)
                done.set()
                if page:
                    page.join()
                    status = run.status()
                    assert (status["focus_lock"]["state"], status["protocol"]["state"]) == (
                        "on",
                        "running",
                    ), status
            finally:
                process.terminate()
    return statistics.median(ages_ns) / 1e3


def main(program: str, backend: str = "cpu", beads: str = "16", fps: str = "200") -> None:
    settings = f"""
        camera = {{driver = 'instrument', fps = {fps}, exposure_us = 100}}
        simulator = {{beads = {beads}, irregular = 1, blotches = 0.015}}
        tracking = {{backend = '{backend}', threads = 1}}
        output = {{references = [0, 1]}}"""
    rounds = [
        [median_age_us(program, settings, with_rig) for with_rig in (False, True)] for _ in range(ROUNDS)
    ]
    for without, with_rig in rounds:
        print(f"median age of the datagrams: {without:.1f} us without the rig, and {with_rig:.1f} with it")
    print(f"median ratio: {statistics.median(with_rig / without for without, with_rig in rounds):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
