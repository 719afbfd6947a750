"""What adding or removing one bead costs a live run: change_cost.py PROGRAM [BACKEND [BEADS [FPS]]]"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import beadloop

CHANGES = 60


def processor_s_by_thread(process: int) -> dict[str, float]:
    tasks = Path(f"/proc/{process}/task").iterdir()
    return {task.name: 1e-9 * int((task / "schedstat").read_text().split()[0]) for task in tasks}


def measure(run: beadloop.Client, process: int, work: Callable[[], object]) -> tuple[float, float, int]:
    """Seconds, the processor seconds of all threads that do not work all the time, and dropped frames."""
    before, dropped, start = processor_s_by_thread(process), run.status()["dropped"], time.monotonic()
    work()
    seconds, after = time.monotonic() - start, processor_s_by_thread(process)
    used = [after[thread] - before.get(thread, 0) for thread in after]
    return seconds, sum(own for own in used if own < 0.2 * seconds), run.status()["dropped"] - dropped


def main(program: str, backend: str = "cpu", beads: str = "1000", fps: str = "20") -> None:
    with tempfile.TemporaryDirectory() as folder, beadloop.Receiver(0) as consumer:
        (Path(folder) / "run.toml").write_text(f"""
            camera = {{driver = 'simulator', fps = {fps}}}
            simulator = {{beads = {beads}, irregular = 1, blotches = 0.015, repeat_beads = 4}}
            tracking = {{backend = '{backend}'}}
            consumer = [{{address = '{consumer.address}'}}]
            control = {{address = '0'}}
            data = {{folder = 'data', record = true}}""")
        command = [program, "run", f"{folder}/run.toml"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            address = next(m[1] for line in process.stderr or () if (m := re.search(r"is at (\S+)", line)))
            run = beadloop.Client(address)
            time.sleep(5)
            listed = run.beads()[:CHANGES]

            def change() -> None:
                for bead in listed:
                    run.remove_bead(bead["bead"])
                    time.sleep(0.05)
                    run.add_beads([(bead["x_px"], bead["y_px"])])
                    time.sleep(0.05)

            seconds, busy_s, dropped = measure(run, process.pid, change)
            _, idle_s, idle_dropped = measure(run, process.pid, lambda: time.sleep(seconds))
            process.terminate()
    print(f"{1e3 * (busy_s - idle_s) / (2 * CHANGES):.1f} ms of processor time a change")
    print(f"{dropped} frames dropped in {2 * CHANGES} changes, and {idle_dropped} in as long without any")


if __name__ == "__main__":
    main(*sys.argv[1:])
