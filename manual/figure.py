"""Draws docs/method.png from simulated frames. Run it with PYTHONPATH=build/python."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray

import beadloop

ROI_PX = 64
FRAMES_PER_PLANE = 40


def round_part(image: NDArray[Any], x_px: float, y_px: float) -> NDArray[Any]:
    """The mean over rings half a pixel wide."""
    rows, columns = np.indices(image.shape)
    ring = np.rint(2 * np.hypot(columns - x_px, rows - y_px)).astype(int)
    means = np.bincount(ring.ravel(), image.ravel()) / np.maximum(np.bincount(ring.ravel()), 1)
    return np.asarray(means[ring])


def unexplained(frame: NDArray[Any], model: NDArray[Any]) -> NDArray[Any]:
    """What is left once the model has been moved onto the frame, by a series to the second order."""
    slopes = np.gradient(model)
    terms = [np.ones_like(model), model, *slopes, *(each for slope in slopes for each in np.gradient(slope))]
    columns = np.stack(terms, axis=-1)
    weights = np.linalg.lstsq(columns.reshape(frame.size, -1), frame.ravel(), rcond=None)[0]
    return np.asarray(frame - columns @ weights)


def main() -> None:
    # The bead hardly moves, so the mean of a plane's frames is its image at that height.
    scene = beadloop.simulate(1, beads=1, irregular=1, wander_px=0, frames_per_plane=FRAMES_PER_PLANE)
    left, top = np.rint(scene.beads[0]).astype(int) - ROI_PX // 2
    regions = scene.stack[:, top : top + ROI_PX, left : left + ROI_PX].astype(float)
    planes = regions.reshape(-1, FRAMES_PER_PLANE, ROI_PX, ROI_PX)
    images, heights_um = planes[:, 1:].mean(axis=1), scene.stack_z_um[::FRAMES_PER_PLANE]
    middle = len(images) // 2
    frame, (x_px, y_px) = planes[middle, 0], scene.truth[0, 0, :2] - (left, top)

    figure, (above, below) = plt.subplots(2, 3, figsize=(7.5, 5.4), layout="constrained")
    grey = {"cmap": "gray", "vmin": images.min(), "vmax": images.max()}
    for axes, plane in zip(above, (0, middle, -1), strict=True):
        axes.imshow(planes[plane, 0], **grey)
        axes.set_title(f"z = {heights_um[plane]:.0f} µm", size=10)
    extent = (-ROI_PX / 2, ROI_PX / 2, heights_um[0], heights_um[-1])
    below[0].imshow(images[:, ROI_PX // 2], origin="lower", extent=extent, aspect="auto", **grey)
    below[0].set(xlabel="x (px)", ylabel="z (µm)", box_aspect=1)
    below[0].set_title("A cut through the stack", size=10)
    models = {
        "Frame less a round profile": round_part(frame, x_px, y_px),
        "Frame less its own image": images[middle],
    }
    for axes, (title, model) in zip(below[1:], models.items(), strict=True):
        shown = axes.imshow(unexplained(frame, model), cmap="RdBu_r", vmin=-25, vmax=25)
        axes.set_title(title, size=10)
    figure.colorbar(shown, ax=below[1:], label="Grey levels", orientation="horizontal", shrink=0.6)
    for axes in *above, *below[1:]:
        axes.set_axis_off()
    figure.savefig(Path(__file__).resolve().parents[1] / "docs/method.png")


if __name__ == "__main__":
    main()
