"""The angle, from a calibration to every place where it is wanted."""

# Labels of all: slow

import subprocess

import h5py
import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect
from support import PATIENCE_S, PROGRAM, eventually, example

import beadloop

ROI = 40


@pytest.fixture(scope="module")
def turning():
    scene = beadloop.simulate(
        frames=60,
        beads=2,
        roi=ROI,
        pixel_um=0.25,
        z_min_um=4,
        z_max_um=6,
        frames_per_plane=4,
        marker_um=0.5,
        turns_per_frame=-0.05,
    )
    return scene, beadloop.calibrate(scene.stack, scene.stack_z_um, scene.beads, ROI, turn=scene.turn)


def test_arrays_get_an_angle_that_counts_whole_turns(turning):
    scene, calibration = turning
    assert calibration.has_angle.all()
    positions = beadloop.track(scene.movie, calibration)
    assert positions.angle_rad == pytest.approx(scene.angle_rad, abs=0.01)
    assert (positions.sigma_angle_rad < 0.005).all()


def test_it_reaches_consumers_that_ask_recordings_and_exports(turning, start, tmp_path):
    scene, calibration = turning
    calibration.save(tmp_path / "cal.h5")
    tifffile.imwrite(tmp_path / "movie.tif", np.concatenate([scene.movie, scene.movie[::-1]]))
    truth = np.concatenate([scene.angle_rad, scene.angle_rad[::-1]])
    run = start(
        {
            "camera": {"driver": "replay", "file": "movie.tif", "repeat": True, "fps": 50, "pixel_um": 1},
            "tracking": {"calibration": "cal.h5", "backend": "cpu"},
            "data": {"record": True},
        }
    )

    def assert_true(angles_rad, frames):
        # A busy host may drop half a turn's frames.
        assert np.abs(np.angle(np.exp(1j * (angles_rad - truth[frames % len(truth)])))).max() < 0.01

    assert run.frames_until(lambda frame: frame.frame > 20)[-1].angle_rad is None
    with beadloop.Receiver(0) as receiver:
        run.client.add_consumer(receiver.address, angle=True)
        frame = eventually(lambda: (frame := receiver.receive(PATIENCE_S)).valid.sum() == 2 and frame)
    assert_true(frame.angle_rad, frame.frame)
    assert [run.client.trace(0, angle=angle).shape[1] for angle in (False, True)] == [8, 10]
    run.stop()

    recording = run.recording()
    valid = recording.valid.all(axis=1)
    assert_true(recording.angle_rad[valid], recording.frame[valid])
    for name in "run.h5", "run.csv":
        subprocess.run(
            [PROGRAM, "export", *tmp_path.glob("data/*.beadlog"), "--out", tmp_path / name], check=True
        )
    with h5py.File(tmp_path / "run.h5") as export:
        np.testing.assert_array_equal(export["angle_rad"], recording.angle_rad)
    table = np.genfromtxt(tmp_path / "run.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["angle_rad"], recording.angle_rad.ravel(), atol=1e-6)


def test_the_page_shows_the_angle_and_tells_tethers_apart(start, page):
    run = start(
        example("twisting"),
        {
            "camera": {"fps": 40},
            "instrument": {"address": "0", "turns_per_s": 20},
            "control": {"address": "127.0.0.1:0"},
            "tracking": {"backend": "cpu"},
        },
    )
    assert run.client.find_beads() == [0, 1, 2, 3, 4]
    run.client.sweep(-1.5, 1.5, step=0.15, frames=2)
    run.client.set_references([0, 1])
    run.client.move(magnet=5)
    for turns in -34, -2, -1, 0, 1, 2, 34:
        run.client.move(turns=turns)
        # A busy host drops frames, so a rest is measured in those that were tracked.
        enough = run.client.status()["tracked"] + 160
        eventually(lambda enough=enough: run.client.status()["tracked"] > enough)
    assert run.client.tethers() == {2: "nicked", 3: "double", 4: "coilable"}
    page.goto(run.url)
    page.get_by_text("Beads", exact=True).click()
    expect(page.locator("#rows td:nth-child(3)")).to_have_text(
        ["reference"] * 2 + ["nicked", "double", "coilable"]
    )
    page.locator("#rows tr").last.click()
    expect(page.locator("#angle-now")).to_contain_text("°")
