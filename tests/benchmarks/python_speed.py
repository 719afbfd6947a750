"""Tracks one movie file with the command and with the package, in turn."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

import beadloop

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/beadloop"


def compare(beads: int, frames: int, folder: Path) -> None:
    scene = beadloop.simulate(frames=100, beads=beads, irregular=1, frames_per_plane=2)
    beadloop.calibrate(scene.stack, scene.stack_z_um, scene.beads, 64).save(folder / "cal.h5")
    tifffile.imwrite(folder / "movie.tif", np.concatenate([scene.movie, scene.movie[::-1]] * (frames // 200)))
    ratios = []
    for _ in range(5):
        start = time.perf_counter()
        arguments = "track movie.tif --calibration cal.h5 --backend cpu --threads 1 --out /dev/null"
        subprocess.run([PROGRAM, *arguments.split()], cwd=folder, check=True, capture_output=True)
        middle = time.perf_counter()
        beadloop.track(
            tifffile.imread(folder / "movie.tif"),
            beadloop.Calibration(folder / "cal.h5"),
            backend="cpu",
            threads=1,
        )
        ratios.append((middle - start) / (time.perf_counter() - middle))
    print(f"{beads} beads in {frames} frames: Python is {statistics.median(ratios):.2f} times as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(1, 40_000, Path(scratch))
        compare(25, 3000, Path(scratch))
