"""Shifting, mirroring or transposing images does the same to their positions."""

# Labels of all: unsanitized

import numpy as np
import pytest
from support import ROI

import beadloop


class Move:
    def __init__(self, seed, size):
        random = np.random.default_rng(seed)
        self.size, self.shift = size, random.integers(0, 40, 2)
        self.mirror, self.transpose = [bool(seed & 1), bool(seed & 2)], bool(seed & 4)

    def of_frames(self, frames):
        frames = np.flip(frames, [axis for axis, mirror in zip((2, 1), self.mirror, strict=True) if mirror])
        frames = frames.swapaxes(1, 2) if self.transpose else frames
        return np.pad(frames, ((0, 0), (self.shift[1], 0), (self.shift[0], 0)), "edge")

    def of_places(self, xy):
        xy = np.where(self.mirror, self.size - 1 - xy, xy)
        return (xy[..., ::-1] if self.transpose else xy) + self.shift


def assert_moved(move, before, after):
    assert before.valid.all() and after.valid.all()
    xy = [np.stack([p.x_px, p.y_px], axis=-1) for p in (before, after)]
    # A region of even size, or a ring of samples, is not its own mirror image, and so sees other noise.
    exact = not any(move.mirror) and not move.transpose
    assert np.sqrt(np.mean(((move.of_places(xy[0]) - xy[1]) / before.sigma_x_px[..., None]) ** 2)) < (
        0.01 if exact else 0.5
    )
    assert np.abs(np.mean(move.of_places(xy[0]) - xy[1], axis=(0, 1))).max() < 0.002
    assert not np.mean(((before.z_um - after.z_um) / before.sigma_z_um) ** 2) > (0.01 if exact else 0.5) ** 2


@pytest.mark.parametrize("method", ["fit", "qi", "xcor", "com", "symmetry"])
def test_without_a_calibration(scene, method):
    before = beadloop.track(scene.movie, beadloop.Calibration.without_z(scene.beads, ROI), method=method)
    for seed in range(9):
        move = Move(seed, scene.movie.shape[1])
        beads = beadloop.Calibration.without_z(move.of_places(scene.beads), ROI)
        assert_moved(move, before, beadloop.track(move.of_frames(scene.movie), beads, method=method))


@pytest.mark.parametrize("seed", [1, 6, 8])
def test_with_a_calibration(scene, calibration, seed):
    move = Move(seed, scene.movie.shape[1])
    moved = beadloop.calibrate(
        move.of_frames(scene.stack), scene.stack_z_um, move.of_places(scene.beads), ROI
    )
    assert_moved(
        move, beadloop.track(scene.movie, calibration), beadloop.track(move.of_frames(scene.movie), moved)
    )


def test_finding(scene):
    found = beadloop.find(scene.movie, ROI)
    for seed in range(8):
        move = Move(seed, scene.movie.shape[1])
        distances = move.of_places(found)[:, None] - beadloop.find(move.of_frames(scene.movie[:1]), ROI)
        assert distances.shape == (4, 4, 2)
        assert np.abs(distances).max(axis=2).min(axis=1).max() < 0.1
