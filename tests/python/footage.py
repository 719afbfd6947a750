import numpy as np
import tifffile
from support import ROI

SCENE = {
    "frames": 100,
    "beads": 4,
    "roi": ROI,
    "pixel_um": 0.3,
    "frames_per_plane": 4,
    "z_min_um": 3,
    "z_max_um": 6,
}


class Footage:
    """A movie that repeats without a jump, and in part of which the last bead is gone."""

    def __init__(self, scene, calibration, folder):
        movie, self.truth = (np.concatenate([part, part[::-1]]) for part in (scene.movie, scene.truth))
        x, y = np.round(scene.beads[3] - 0.75 * ROI).astype(int)
        movie[60:80, y:, x:] = np.random.default_rng(1).normal(
            np.median(movie), 2, movie[60:80, y:, x:].shape
        )
        self.truth[60:80, 3] = np.inf
        tifffile.imwrite(folder / "movie.tif", movie)
        tifffile.imwrite(folder / "still.tif", movie[:2])
        calibration.save(folder / "cal.h5")
        camera = {
            "driver": "replay",
            "file": str(folder / "movie.tif"),
            "repeat": True,
            "fps": 500,
            "pixel_um": 1,
        }
        self.settings = {
            "camera": camera,
            "tracking": {"calibration": str(folder / "cal.h5"), "backend": "cpu"},
        }
        # For a test whose answers would depend on how far the movie has got.
        self.still = {"camera": {"file": str(folder / "still.tif")}}

    def assert_true(self, frames, bead, valid, xyz):
        """`xyz` is in px, px and um. A bead that was added later has no z, which is 0 or NaN."""
        errors = np.abs(xyz - self.truth[frames % len(self.truth), bead])[valid]
        assert (errors[:, :2] < 0.3).all()
        assert ((errors[:, 2] < 0.1) | (np.nan_to_num(xyz[valid][:, 2]) == 0)).all()

    def assert_sent(self, frames):
        frames = [frame for frame in frames if not frame.heartbeat]
        numbers = np.array([frame.frame for frame in frames], int)
        assert (np.diff(numbers) > 0).all()
        xyz = np.array([np.transpose([frame.x_um, frame.y_um, frame.z_um]) for frame in frames]).reshape(
            -1, 4, 3
        )
        valid = np.array([frame.valid for frame in frames], bool).reshape(-1, 4)
        for bead in range(4):
            self.assert_true(numbers, bead, valid[:, bead], xyz[:, bead])
