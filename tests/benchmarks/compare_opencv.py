"""Time beadloop's and OpenCV's Gaussian blur in turn on one core."""

import argparse
import csv
import os
import statistics
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/beadloop"
WIDTH, HEIGHT = 1936, 1216


def opencv_us(pixel_type: str, sigma: float) -> float:
    image = np.random.default_rng(1).uniform(0, 255, (HEIGHT, WIDTH)).astype(pixel_type)
    result = image.copy()
    times = []
    for _ in range(21):
        start = time.perf_counter()
        cv2.GaussianBlur(image, (0, 0), sigma, dst=result, borderType=cv2.BORDER_REPLICATE)
        times.append((time.perf_counter() - start) * 1e6)
    return statistics.median(times)


def beadloop_us(sigma: float) -> float:
    options = f"--image {WIDTH}x{HEIGHT} --filter gaussian:{sigma}"
    options += " --backend cpu --threads 1 --seconds 0.5 --csv"
    output = subprocess.run([PROGRAM, "bench", *options.split()], check=True, capture_output=True, text=True)
    return float(next(csv.DictReader(output.stdout.splitlines()))["median_us"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--sigma", type=float, default=8)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    cv2.setNumThreads(1)

    ratios: dict[str, list[float]] = {"float32": [], "uint8": []}
    for _ in range(arguments.rounds):
        ours = beadloop_us(arguments.sigma)
        theirs = {pixel_type: opencv_us(pixel_type, arguments.sigma) for pixel_type in ratios}
        print(
            f"us: beadloop {ours:.0f}; OpenCV",
            *(f"{name} {us:.0f}" for name, us in theirs.items()),
            flush=True,
        )
        for name, us in theirs.items():
            ratios[name].append(us / ours)
    for name, own in ratios.items():
        print(f"beadloop is {statistics.median(own):.1f} times as fast as OpenCV {cv2.__version__} on {name}")


if __name__ == "__main__":
    main()
