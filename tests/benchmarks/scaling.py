"""What ten times the usual size costs, in processor time and in memory."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tifffile

import beadloop

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/beadloop"
SCENE = beadloop.simulate(frames=20, beads=1, roi=32, pixel_um=0.3, frames_per_plane=2)
TRACK = "track movie.tif --beads beads.csv --roi 32 --backend cpu --threads 1 --out out.csv"
CALIBRATE = "calibrate movie.tif --z z.csv --beads beads.csv --roi 32 --out out.h5"


def write_field(folder: Path, frames: np.ndarray, beads: int) -> None:
    columns = 10 if beads < 1000 else 50
    rows = beads // columns
    tifffile.imwrite(folder / "movie.tif", np.tile(frames, (1, rows, columns)), photometric="minisblack")
    places = [SCENE.beads[0] + (48 * (i % columns), 48 * (i // columns)) for i in range(beads)]
    np.savetxt(folder / "beads.csv", places, delimiter=",", header="x,y")


def beads_tracked(folder: Path, size: int) -> str:
    write_field(folder, SCENE.movie, 1000 * size)
    return TRACK


def pixels_searched(folder: Path, size: int) -> str:
    write_field(folder, SCENE.movie[:1], 1000 * size)
    return "find movie.tif --roi 32 --out out.csv"


def pixels_filtered(folder: Path, size: int) -> str:
    write_field(folder, SCENE.movie[:5], 1000 * size)
    return "filter movie.tif out.tif --threads 1 --filter gaussian:8"


def beads_calibrated(folder: Path, size: int) -> str:
    write_field(folder, SCENE.stack, 10 * size)
    np.savetxt(folder / "z.csv", SCENE.stack_z_um, header="z_um")
    return CALIBRATE


def planes(folder: Path, size: int) -> str:
    scene = beadloop.simulate(
        frames=1, beads=1, roi=32, pixel_um=0.3, frames_per_plane=1, z_step_um=0.05 / size
    )
    write_field(folder, scene.stack, 10)
    np.savetxt(folder / "z.csv", scene.stack_z_um, header="z_um")
    return CALIBRATE


def formula_length(folder: Path, size: int) -> str:
    write_field(folder, SCENE.movie[:5], 10)
    terms = " + ".join(f"a * exp(-(x^2 + y^2) / ({i + 9} * w^2))" for i in range(2 * size))
    (folder / "method.toml").write_text(
        f"method = {{formula = '{terms} + b', parameters = {{a = -9, w = 1, b = 99}}}}"
    )
    return TRACK + " --config method.toml"


def frames_analysed(folder: Path, size: int) -> str:
    frames = np.arange(100_000 * size)
    um = np.convolve(np.random.default_rng(1).normal(0, 0.01, len(frames)), 0.8 ** np.arange(50), "same")
    rows = np.transpose([frames, 0 * frames, frames / 1000, um, um, 2 + um, frames >= 0])
    np.savetxt(folder / "trace.csv", rows, "%.9g", ",", header="frame,bead,time_s,x_um,y_um,z_um,valid")
    return "force trace.csv --out out.csv"


def cost(prepare: Callable[[Path, int], str], size: int) -> np.ndarray:
    """Seconds and MB."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["time", "-f", "%U %S %M", str(PROGRAM), *prepare(Path(folder), size).split()]
        said = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr
    user_s, system_s, kilobytes = map(float, said.split()[-3:])
    return np.array([user_s + system_s, kilobytes / 1024])


if __name__ == "__main__":
    for case in (
        beads_tracked,
        pixels_searched,
        pixels_filtered,
        beads_calibrated,
        planes,
        formula_length,
        frames_analysed,
    ):
        usual, tenfold = cost(case, 1), cost(case, 10)
        times = (tenfold / usual).round(1)
        print(f"{case.__name__}: {usual.round(2)} to {tenfold.round(2)} s and MB: {times} times")
