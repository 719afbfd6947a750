"""Time beadloop and MagTrack in turn on one core, on 64 px regions of the same simulated scene."""

import argparse
import csv
import os
import statistics
import subprocess
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

# NumPy counts the cores when it is imported.
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import magtrack  # noqa: E402
import numpy as np  # noqa: E402
import tifffile  # noqa: E402
from numpy.typing import NDArray  # noqa: E402

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/beadloop"
BATCH_SIZES = (100, 1000)


def regions(path: Path) -> NDArray[np.float64]:
    """The middle of each frame, laid out as MagTrack wants it."""
    frames = np.asarray(tifffile.imread(path))[:, 16:80, 16:80]
    return np.ascontiguousarray(frames.transpose(1, 2, 0), dtype=np.float64)


def magtrack_us(movie: NDArray[np.float64], table: NDArray[np.float64]) -> float:
    """Microseconds a bead, at the batch size that suits MagTrack best. Converting pixels is not counted."""
    medians = []
    for size in BATCH_SIZES:
        batch = np.ascontiguousarray(movie[:, :, :size])
        times = []
        for _ in range(3):
            start = time.perf_counter()
            magtrack.stack_to_xyzp(batch, table)
            times.append((time.perf_counter() - start) / size * 1e6)
        medians.append(statistics.median(times))
    return min(medians)


def beadloop_us(more: list[str]) -> float:
    command = [str(PROGRAM), "bench", "--backend", "cpu", "--threads", "1", "--beads", "100", "--csv", *more]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    row = next(csv.DictReader(output.splitlines()))
    if float(row["valid_share"]) < 1:
        raise RuntimeError(f"beadloop lost beads: {row}")
    return 1e6 / float(row["beads_per_s"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to beadloop bench.")
    parser.add_argument("--rounds", type=int, default=5)
    arguments, more = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(
            [PROGRAM, "simulate", "--out", folder, "--beads", "1", "--frames-per-plane", "1"], check=True
        )
        movie = regions(folder / "movie.tif")
        heights = np.loadtxt(folder / "stack-z.csv", skiprows=1)
        table = np.vstack([heights, magtrack.stack_to_xyzp(regions(folder / "stack.tif"))[3]])

    ratios = []
    for _ in range(arguments.rounds):
        ours, theirs = beadloop_us(more), magtrack_us(movie, table)
        ratios.append(theirs / ours)
        print(f"us a bead: beadloop {ours:.2f}, MagTrack {theirs:.0f}; ratio {ratios[-1]:.1f}", flush=True)
    print(f"beadloop is {statistics.median(ratios):.0f} times as fast as MagTrack {version('magtrack')}")


if __name__ == "__main__":
    main()
