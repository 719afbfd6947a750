"""The precision of real-looking beads under several conditions, and by each method."""

import argparse
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

import beadloop

REAL_LOOKING = {"irregular": 1, "blotches": 0.015, "gain_noise": 0.005, "frames_per_plane": 5}
OTHER_OPTICS = {"pixel_um": 0.11, "wavelength_um": 0.53, "aperture": 1.2, "bead_radius_um": 1.1}
# One sweep through the range of z.
FRAMES = 1000
DIRTY_STACK = "Debris during the focus stack too"
# Each has the settings of the simulator, and the method.
CASES: dict[str, tuple[dict[str, float], str]] = {
    "A lone bead": ({}, "fit"),
    "Dim light, 150 electrons a pixel": ({"full_well_e": 360}, "fit"),
    "1 µm beads, 12 bits, 40 px regions": ({"bead_radius_um": 0.5, "bits": 12, "roi": 40}, "fit"),
    "A slack tether that wanders by 8 px": ({"wander_px": 8}, "fit"),
    "A neighbour 46 px away": ({"neighbour_px": 46}, "fit"),
    "Debris drifting through": ({"debris": 2}, "fit"),
    DIRTY_STACK: ({"debris": 2}, "fit"),
    "Regions of 32 px": ({"roi": 32}, "fit"),
    "Other optics": (OTHER_OPTICS, "fit"),
    "Other optics, and a neighbour 46 px away": (OTHER_OPTICS | {"neighbour_px": 46}, "fit"),
    **{method: ({}, method) for method in ("qi", "xcor", "com", "symmetry")},
    "2.8 µm beads with a marker, turning": ({"marker_um": 0.5, "turns_per_frame": 1 / 180}, "fit"),
    "2.8 µm beads without one, turning": ({"turns_per_frame": 1 / 180}, "fit"),
}


def rms(values: list[NDArray[Any]]) -> NDArray[Any]:
    return np.asarray(np.sqrt(np.mean(np.concatenate(values) ** 2, axis=0)))


def measure(case: str, seeds: int) -> str:
    settings, method = CASES[case]
    scatter, over_bound, over_bar, curve, angle, valid = [], [], [], [], [], []
    for seed in range(1, seeds + 1):
        scene = beadloop.simulate(FRAMES, **REAL_LOOKING | settings, seed=seed)
        roi = int(settings.get("roi", 64))
        stack = scene.stack
        if "debris" in settings and case != DIRTY_STACK:
            stack = beadloop.simulate(1, **REAL_LOOKING, seed=seed).stack
        calibration = beadloop.calibrate(stack, scene.stack_z_um, scene.beads, roi, turn=scene.turn)
        found = beadloop.track(scene.movie, calibration, method=method, bits=int(settings.get("bits", 8)))
        valid.append(found.valid.mean())
        all_errors = np.stack([found.x_px, found.y_px, found.z_um], axis=-1) - scene.truth
        bars = np.stack([found.sigma_x_px, found.sigma_y_px, found.sigma_z_um], axis=-1)
        for bead, good in enumerate(found.valid.T):
            if not good.any():
                continue
            errors, z_um = all_errors[good, bead], scene.truth[good, bead, 2]
            errors -= errors.mean(axis=0)
            powers = np.vander(z_um - z_um.mean(), 4)
            curve.append(powers @ np.linalg.lstsq(powers, errors[:, :2], rcond=None)[0])
            errors[:, :2] -= curve[-1]
            scatter.append(errors)
            over_bound.append(errors / scene.bound[good, bead])
            over_bar.append(errors / bars[good, bead])
            if isinstance(found, beadloop.PositionsWithAngle) and scene.angle_rad is not None:
                turned = np.exp(1j * (found.angle_rad - scene.angle_rad)[good, bead])
                angle.append(np.angle(turned / turned.mean()))
    x_px, y_px, z_um = rms(scatter)
    cells = [
        f"{100 * np.mean(valid):.1f}%",
        f"{np.hypot(x_px, y_px) / 2**0.5:.4f} px",
        f"{1e3 * z_um:.1f} nm",
    ]
    cells += [" / ".join(f"{ratio:.2f}" for ratio in rms(ratios)) for ratios in (over_bound, over_bar)]
    cells += [f"{rms(curve).max():.3f} px", f"{np.degrees(rms(angle)):.3f}°" if angle else ""]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="how many fields of four beads")
    seeds = parser.parse_args().seeds
    warnings.simplefilter("ignore")
    print("Case | Valid | Scatter in x and y | In z | Over the bound | Over the error bars | Curve | Angle")
    for case in CASES:
        print(f"{case} | {measure(case, seeds)}", flush=True)


if __name__ == "__main__":
    main()
