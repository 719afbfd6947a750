"""Draw the plot of docs/performance.md from the tables that `measure` wrote."""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt

Rows = list[dict[str, str]]
NAMES = {"cpu": "CPU", "cuda": "CUDA"}


def rows_of(path: Path) -> Rows:
    return list(csv.DictReader(path.read_text().splitlines()))


def name_of(row: dict[str, str]) -> str:
    return NAMES[row["backend"].split()[0]]


def plot_speed(folder: Path, out: Path) -> None:
    by_count: dict[str, list[tuple[int, float]]] = defaultdict(list)
    by_size: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for path in folder.glob("speed-*.csv"):
        beads, roi = map(int, path.stem.split("-")[1:])
        for row in rows_of(path):
            if roi == 64:
                by_count[name_of(row)].append((beads, float(row["median_us"])))
            if beads == 300:
                by_size[name_of(row)].append((roi, float(row["median_us"])))
    figure, (left, right) = plt.subplots(1, 2, figsize=(7, 3.6), layout="constrained", sharey=True)
    for axes, lines in ((left, by_count), (right, by_size)):
        for name, points in sorted(lines.items()):
            axes.loglog(*zip(*sorted(points), strict=True), "o-", label=name.replace("CPU", "One CPU core"))
        axes.grid(alpha=0.3)
    left.set(xlabel="Beads, in 64 px regions", ylabel="Time for a frame (µs)")
    left.legend()
    sizes = sorted(size for size, _ in by_size["CPU"])
    right.set_xticks(sizes, [str(size) for size in sizes])
    right.set_xticks([], minor=True)
    right.set(xlabel="Region size (px), for 300 beads")
    figure.savefig(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    docs = Path(__file__).resolve().parents[2] / "docs"
    plot_speed(folder, docs / "speed.png")


if __name__ == "__main__":
    main()
