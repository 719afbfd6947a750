"""Time beadloop and MagTrack in turn on one core, on 64 px regions of the same simulated beads."""

import argparse
import csv
import math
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
BEAD_COUNTS = (16, 100)
ROI_PX = 64
# The real-looking field repeats after this many beads, so a larger one shows MagTrack nothing new.
DISTINCT_BEADS = 16


def regions(path: Path, centres: NDArray[np.float64]) -> NDArray[np.float64]:
    """The region around each centre in each frame, laid out as MagTrack wants it."""
    frames = np.asarray(tifffile.imread(path))
    corners = np.rint(centres).astype(int) - ROI_PX // 2
    cut = np.stack([frames[:, y : y + ROI_PX, x : x + ROI_PX] for x, y in corners], axis=1)
    return np.ascontiguousarray(cut.reshape(-1, ROI_PX, ROI_PX).transpose(1, 2, 0), dtype=np.float64)


def magtrack_input(beads: int, round_beads: bool) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Enough regions for the largest batch, and the first bead's table.

    MagTrack takes one table for a batch. A table for each bead would only make its batches smaller.
    """
    beads = min(beads, DISTINCT_BEADS)
    frames = math.ceil(max(BATCH_SIZES) / beads)
    options = f"--beads {beads} --frames {frames} --frames-per-plane 1".split()
    if not round_beads:
        options.append("--real-looking")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([PROGRAM, "simulate", "--out", folder, *options], check=True)
        centres = np.loadtxt(folder / "beads.csv", delimiter=",", skiprows=1, ndmin=2)
        heights = np.loadtxt(folder / "stack-z.csv", skiprows=1)
        profiles = magtrack.stack_to_xyzp(regions(folder / "stack.tif", centres[:1]))[3]
        return regions(folder / "movie.tif", centres), np.vstack([heights, profiles])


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


def beadloop_us(beads: int, more: list[str]) -> float:
    options = f"--backend cpu --threads 1 --beads {beads} --csv".split()
    command = [str(PROGRAM), "bench", *options, *more]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    row = next(csv.DictReader(output.splitlines()))
    if float(row["valid_share"]) < 1 or int(row["false_valid"]) > 0:
        raise RuntimeError(f"beadloop missed a bead, or found one that is absent: {row}")
    return 1e6 / float(row["beads_per_s"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to beadloop bench.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--beads", type=int, nargs="+", default=BEAD_COUNTS, help="by default 16 and 100")
    parser.add_argument("--round", action="store_true", help="round beads on a clean sensor")
    arguments, more = parser.parse_known_args()
    if arguments.rounds < 1 or min(arguments.beads) < 1:
        parser.error("--rounds and --beads must be 1 or more")
    if arguments.round:
        more.append("--round")

    for beads in arguments.beads:
        movie, table = magtrack_input(beads, arguments.round)
        ratios = []
        for _ in range(arguments.rounds):
            ours, theirs = beadloop_us(beads, more), magtrack_us(movie, table)
            ratios.append(theirs / ours)
            print(
                f"us a bead: beadloop {ours:.2f}, MagTrack {theirs:.0f}; ratio {ratios[-1]:.1f}", flush=True
            )
        print(
            f"with {beads} {'round' if arguments.round else 'real-looking'} beads, beadloop is "
            f"{statistics.median(ratios):.0f} times as fast as MagTrack {version('magtrack')}",
            flush=True,
        )


if __name__ == "__main__":
    main()
