# Labels of all: unsanitized

import copy
import os
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from support import BUILD, PATIENCE_S, PROGRAM, ROI, ROOT

import beadloop


def xyz(positions):
    return np.stack([positions.x_px, positions.y_px, positions.z_um], axis=-1)


def test_find_calibrate_and_track_reach_the_truth(scene, calibration):
    assert np.abs(beadloop.find(scene.stack[60], ROI) - scene.beads).max() < 2
    positions = beadloop.track(scene.movie, calibration)
    assert positions.valid.all()
    assert (np.std((xyz(positions) - scene.truth) / scene.bound, axis=(0, 1)) < 1.3).all()


def test_it_gives_what_the_command_gives(scene, calibration, tmp_path):
    calibration.save(tmp_path / "cal.h5")
    tifffile.imwrite(tmp_path / "movie.tif", scene.movie)
    (tmp_path / "qi.toml").write_text("[method]\nmax_radius_px = 11\nradial_weights = [1, 2]")
    arguments = (
        "track movie.tif --calibration cal.h5 --method qi --config qi.toml --backend cpu --out trace.csv"
    )
    subprocess.run([PROGRAM, *arguments.split()], cwd=tmp_path, check=True)
    trace = np.genfromtxt(tmp_path / "trace.csv", delimiter=",", names=True)
    positions = beadloop.track(
        scene.movie,
        beadloop.Calibration(tmp_path / "cal.h5"),
        method="qi",
        backend="cpu",
        max_radius_px=11,
        radial_weights=np.array([1, 2]),
    )
    for name, values in vars(positions).items():
        np.testing.assert_allclose(values.ravel(), trace[name], rtol=1e-3 if values.itemsize == 4 else 1e-7)


def test_a_formula_gives_its_parameters():
    y, x = np.mgrid[:32, :32]
    light = [100 + 3000 * np.exp(-((x - 15.3) ** 2 + (y - 16) ** 2) / (2 * width**2)) for width in (2, 3)]
    positions = beadloop.track(
        np.random.default_rng(1).poisson(light),
        beadloop.Calibration.without_z([(15, 16)], 24),
        formula="h * exp(-(x^2 + y^2) / (2 * w^2)) + b",
        parameters={"w": 2.5, "h": 2000, "b": 50},
    )
    np.testing.assert_allclose(positions.x_px, 15.3, atol=0.05)
    np.testing.assert_allclose(positions.parameters["w"], [[2], [3]], atol=0.05)


@pytest.mark.parametrize(
    "stored",
    [
        np.asfortranarray,
        lambda movie: movie.astype(">u2"),
        lambda movie: movie.astype(np.float64),
        lambda movie: movie.astype(np.int32),
        lambda movie: movie[::-1].copy()[::-1],
        lambda movie: movie[:, ::-1].copy()[:, ::-1],
        lambda movie: np.pad(movie, 3)[3:-3, 3:-3, 3:-3],
        lambda movie: np.frombuffer(b"." + movie.astype("u2").tobytes(), "u2", offset=1).reshape(movie.shape),
        list,
    ],
)
def test_any_array_is_read_right(scene, calibration, stored):
    expected = xyz(beadloop.track(scene.movie[:9], calibration))
    np.testing.assert_allclose(xyz(beadloop.track(stored(scene.movie[:9]), calibration)), expected, atol=1e-3)


def test_frames_one_at_a_time_and_saturation(scene, calibration):
    tracker = beadloop.Tracker(calibration, backend="cpu")
    singly = [xyz(tracker.track(frame)) for frame in scene.movie[:5]]
    np.testing.assert_array_equal(singly, xyz(beadloop.track(scene.movie[:5], calibration, backend="cpu")))
    assert (beadloop.track(scene.movie[0], calibration, bits=7).status & beadloop.Status.SATURATED).all()
    with pytest.raises(beadloop.InputError, match="the tracker is for 96x96"):
        tracker.track(scene.movie[0, 1:])


def test_pixels_are_not_copied(scene, calibration):
    cropped = np.pad(scene.movie, 3)[3:-3, 3:-3, 3:-3]
    cropped.flags.writeable = False
    tracemalloc.start()
    beadloop.track(cropped, calibration)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cropped.nbytes / 3


def test_the_gil_is_released(scene, calibration):
    tracker = beadloop.Tracker(calibration)
    interval, go, ran = sys.getswitchinterval(), threading.Lock(), []
    go.acquire()
    # With such an interval, another thread runs only if this one lets go.
    sys.setswitchinterval(1000)
    try:
        threading.Thread(target=lambda: ran.append(go.acquire())).start()
        go.release()
        assert any(tracker.track(scene.movie) and ran for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)


def test_ctrl_c_ends_long_work():
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        beadloop.simulate(frames=2_000_000, beads=1, roi=16)


def test_calibrations_pickle_from_any_thread(scene, calibration):
    for original in calibration, beadloop.Calibration.without_z(scene.beads, ROI, filters=["gaussian:1"]):
        with ThreadPoolExecutor(4) as threads:
            copies = list(threads.map(lambda given: pickle.loads(pickle.dumps(given)), [original] * 16))
        for again in copies[-1], copy.copy(original):
            np.testing.assert_array_equal(
                *(xyz(beadloop.track(scene.movie[:3], c, backend="cpu")) for c in (again, original))
            )


def test_a_bead_that_is_not_there_is_warned_of(scene):
    stack = np.pad(scene.stack[::2], ((0, 0), (0, 0), (0, 40)), constant_values=107)
    with pytest.warns(UserWarning, match="bead 1: it is set aside"):
        calibration = beadloop.calibrate(stack, scene.stack_z_um[::2], [scene.beads[0], (118, 40)], ROI)
    assert beadloop.track(stack[30], calibration).valid.tolist() == [True, False]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s, c: beadloop.find(np.zeros((2, 64, 64, 3)), ROI), "shape"),
        (lambda s, c: beadloop.find(s.movie, 2**32 + ROI), "from 16 to 256"),
        (lambda s, c: beadloop.find(s.movie, ROI, filters=["blur"]), "unknown filter"),
        (lambda s, c: beadloop.calibrate(s.stack, [1, 2], s.beads, ROI), "a z for each"),
        (lambda s, c: beadloop.calibrate(s.stack, s.stack_z_um, [(np.nan, 1)], ROI), "outside"),
        (lambda s, c: beadloop.track(s.movie, c, method="best"), "unknown method"),
        (lambda s, c: beadloop.track(s.movie, c, iterations=0), "'iterations' must be a whole number"),
        (lambda s, c: beadloop.track(s.movie, c, formula="x +"), "at character"),
        (lambda s, c: beadloop.Calibration("a\0b"), "NUL"),
        (lambda s, c: beadloop.track(s.movie, c, bits=12), "does not suit uint8"),
        (lambda s, c: beadloop.track(s.movie[:, :40], c), "outside"),
        (lambda s, c: beadloop.Calibration("absent.h5"), "absent.h5"),
        (lambda s, c: beadloop.Calibration.without_z(s.beads, ROI).save("a.h5"), "cannot be saved"),
        (lambda s, c: beadloop.simulate(bead=1), "unknown setting 'bead'"),
        (lambda s, c: beadloop.simulate(beads=1.5), "whole number"),
    ],
)
def test_bad_input_is_refused_with_its_cause(scene, calibration, call, cause):
    with pytest.raises(beadloop.InputError, match=cause):
        call(scene, calibration)


def test_the_archive_example_on_a_local_cluster(scene, calibration, tmp_path):
    calibration.save(tmp_path / "cal.h5")
    for part in range(3):
        tifffile.imwrite(tmp_path / f"{part}.tif", scene.movie[10 * part :][:10])
    (tmp_path / "bad.tif").write_text("no movie")
    command = [sys.executable, ROOT / "examples/track_archive.py", "cal.h5", *tmp_path.glob("*.tif")]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE_S)
    assert result.returncode == 1
    assert "bad.tif: not a TIFF file" in result.stdout, result.stderr
    z_um = np.concatenate([np.load(tmp_path / f"{part}.npz")["z_um"] for part in range(3)])
    assert np.abs(z_um - scene.truth[:30, :, 2]).max() < 0.03


def test_the_c_example_follows_its_bead():
    assert subprocess.check_output(BUILD / "bin/track-frames").endswith(
        b"frame 4, bead 0: x 81.0 px, y 60.0 px\n"
    )


def test_the_manuals_example_works_as_written(tmp_path):
    text = (ROOT / "docs/python.md").read_text().split("## Arrays")[1].split("\n|")[0]
    code = "\n".join(line[4:] for line in text.splitlines() if line.startswith("    "))
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert 0 < float(result.stdout.split()[0]) < 5, result.stderr


@pytest.mark.parametrize("hysteresis_um", [1e-4, 5e-3])
def test_a_sweep_that_comes_back_to_nearly_the_same_heights_copes_with_drift(hysteresis_um):
    fine = beadloop.simulate(
        frames=1, beads=2, roi=48, z_min_um=3.2, z_max_um=5.2, z_step_um=0.005, frames_per_plane=4
    )
    logged_um = np.repeat(np.r_[33:51, 49:32:-1] / 10, 4)
    true_um = logged_um + np.linspace(0, 0.05, len(logged_um))
    frames = 4 * np.round((true_um - 3.2) / 0.005).astype(int) + np.arange(len(true_um)) % 4
    logged_um[18 * 4 :] += hysteresis_um
    calibration = beadloop.calibrate(fine.stack[frames], logged_um, fine.beads, 48)
    inside = (fine.stack_z_um > 3.4) & (fine.stack_z_um < 4.9)
    errors_um = beadloop.track(fine.stack[inside], calibration).z_um - fine.stack_z_um[inside, None]
    # The noise alone is 1.8 nm.
    assert errors_um.std(axis=0).max() < 0.0025
