#!/usr/bin/env python3
"""Tracks TIFF movies on a Dask cluster that shares their disk, and writes MOVIE.npz beside each."""

import argparse
import sys
from pathlib import Path

import numpy as np
import tifffile
from dask.distributed import Client, as_completed

import beadloop


def track_file(path: Path, calibration: beadloop.Calibration) -> str:
    # The cluster already keeps every core busy.
    tracker = beadloop.Tracker(calibration, threads=1)
    with tifffile.TiffFile(path) as movie:
        frames = [tracker.track(page.asarray()) for page in movie.pages]
    columns = {name: np.stack([getattr(frame, name) for frame in frames]) for name in vars(frames[0])}
    np.savez(path.with_suffix(".npz"), allow_pickle=False, **columns)
    return f"{len(frames)} frames, {np.mean([frame.valid for frame in frames]):.1%} valid"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calibration", type=beadloop.Calibration)
    parser.add_argument("movies", type=Path, nargs="+")
    parser.add_argument("--scheduler", help="its address; by default a cluster is started on this host")
    options = parser.parse_args()

    failures = 0
    with Client(options.scheduler) if options.scheduler else Client(dashboard_address=None) as cluster:
        calibration = cluster.scatter(options.calibration, broadcast=True)
        jobs = {cluster.submit(track_file, path.resolve(), calibration): path for path in options.movies}
        for job in as_completed(jobs):
            failures += job.status == "error"
            print(f"{jobs[job]}: {job.exception() or job.result()}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
