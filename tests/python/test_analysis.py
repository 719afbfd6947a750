"""Forces and Allan deviations of troubled traces, against other libraries, and in constant memory."""

# Labels of all: slow

import os
import subprocess

import allantools
import distributed
import numpy as np
import pandas as pd
import pytest
import tifffile
import tweezepy
import xarray as xr
from scipy.signal import lfilter
from support import PROGRAM, ROOT, SANITIZED

import beadloop

FPS, FRAMES, FORCE_PN, LENGTH_UM, KT_PN_UM = 500, 30_000, 3.0, 1.5, 1.380649e-5 * 297
TIME_S = np.arange(FRAMES) / FPS
RECORDING = ROOT / "tests/samples/recording-v1.beadlog"
pytestmark = pytest.mark.filterwarnings("ignore:bead")


def tether(seed, corner_hz=12, exposure=1.0, frames=FRAMES):
    """Ten steps of the well for each frame, of which the camera sees the first few."""
    random = np.random.default_rng(seed)
    kept = np.exp(-2 * np.pi * corner_hz / (10 * FPS))
    spread_um = np.sqrt(KT_PN_UM * LENGTH_UM / FORCE_PN)
    fine = lfilter([spread_um * np.sqrt(1 - kept**2)], [1, -kept], random.normal(size=10 * frames))
    x_um = fine.reshape(frames, 10)[:, : int(10 * exposure)].mean(axis=1) + random.normal(25, 0.001, frames)
    return pd.DataFrame(
        {"frame": np.arange(frames), "time_s": np.arange(frames) / FPS, "x_um": x_um, "z_um": LENGTH_UM}
    )


def assert_right(forces):
    for name in "force_pn", "force_allan_pn":
        assert forces[name] == pytest.approx([FORCE_PN], abs=4 * forces[f"sigma_{name}"][0]), forces.remarks


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("spoil", "reason", "words"),
    [
        (lambda t: t, 0, ""),
        (lambda t: t.assign(x_um=t.x_um.where(TIME_S < 20, 25 + 0.001 * np.cos(t.frame**2))), 64, "sticks"),
        (lambda t: t.assign(x_um=t.x_um + 0.3 * (TIME_S > 41)), 128, "jumps by"),
        (lambda t: t.assign(x_um=t.x_um.where(t.frame % 5000 < 4990, 0)), 128, "wild values"),
        (lambda t: t.assign(x_um=t.x_um + 0.04 * np.sin(2 * np.pi * 60 * TIME_S)), 256, "peak at 60 Hz"),
        (lambda t: t.assign(time_s=TIME_S - 3600 * (TIME_S > 10)), 1024, "clock steps"),
        (lambda t: t.sample(frac=0.7, random_state=1), 0, ""),
        (lambda t: t[::3], 0, ""),
        (lambda t: pd.DataFrame({"Time (ms)": 1e3 * t.time_s, "x [nm]": 1e3 * t.x_um, "z_nm": 1500}), 0, ""),
    ],
)
def test_the_sound_part_of_a_trace_gives_its_force(spoil, reason, words, seed):
    forces = beadloop.force(spoil(tether(seed)))
    assert_right(forces)
    assert forces["reasons"] == [reason], forces.remarks
    assert words in forces.remarks[0]
    assert forces["corner_hz"] == pytest.approx([12], rel=0.15)


def test_gaps_neither_shrink_the_error_nor_end_the_allan_deviation():
    trace = tether(1)
    gappy = trace.sample(frac=0.8, random_state=1)
    whole, rest = (beadloop.force(each) for each in (trace, gappy))
    assert rest["sigma_force_pn"] / rest["force_pn"] >= 0.99 * whole["sigma_force_pn"] / whole["force_pn"]
    assert beadloop.allan(gappy)["tau_s"] == pytest.approx(beadloop.allan(trace)["tau_s"])
    assert beadloop.allan(trace[::5])["tau_s"][0] == pytest.approx(5 / FPS)


def test_the_command_names_the_exposure_and_writes_no_empty_table(tmp_path):
    tether(1, corner_hz=130, exposure=0.1).to_csv(tmp_path / "fast.csv")
    (tmp_path / "short.csv").write_text("frame,time_s,x_um\n0,0,1\n")

    def run(command):
        return subprocess.run([PROGRAM, *command.split()], cwd=tmp_path, capture_output=True, text=True)

    assert "--exposure-us" in run("force fast.csv --out f.csv").stderr
    for command in "force", "allan", "steps", "twist":
        assert run(f"{command} short.csv --out f.csv").returncode == 2
    assert not (tmp_path / "f.csv").exists()
    assert run("force fast.csv --exposure-us 200 --out f.csv --plot f.html").returncode == 0
    assert pd.read_csv(tmp_path / "f.csv").force_pn[0] == pytest.approx(FORCE_PN, rel=0.05)
    assert "Spectra and fits" in (tmp_path / "f.html").read_text()


@pytest.mark.parametrize("corner_hz", [3, 12, 60])
def test_forces_agree_with_tweezepy(corner_hz):
    trace = tether(corner_hz, corner_hz, frames=100_000)
    ours = beadloop.force(trace, exposure_us=1e6 / FPS)
    for name, method in ("force_pn", tweezepy.PSD), ("force_allan_pn", tweezepy.AV):
        theirs = method(1e3 * (trace.x_um.to_numpy() - 25), FPS)
        theirs.mlefit(tracking_error=True, kT=1e3 * KT_PN_UM)
        # Its likelihood is even in k. Both see the same noise, so they differ by less than their errors.
        assert ours[name][0] == pytest.approx(
            abs(theirs.results["k"]) * 1e3 * LENGTH_UM, abs=2 * ours[f"sigma_{name}"][0]
        )


def test_allan_deviations_agree_with_allantools():
    trace = tether(1).assign(z_um=np.random.default_rng(1).normal(0, 0.001, FRAMES).cumsum())
    ours = beadloop.allan(trace)
    for name in "x_um", "z_um":
        taus_s, theirs, _, _ = allantools.oadev(trace[name].to_numpy(), FPS, "freq", "octave")
        assert ours["tau_s"] == pytest.approx(taus_s[: len(ours["tau_s"])])
        assert ours[name] == pytest.approx(theirs[: len(ours[name])], rel=1e-5)


def test_arrays_of_several_beads_give_tables_and_fits():
    x_um = np.stack([tether(seed).x_um for seed in (1, 2)], axis=1)
    forces = beadloop.force({"x_um": x_um, "z_um": 0.5}, fps=FPS, z_offset_um=1, time=(0, 50))
    assert forces.to_pandas().query("valid").bead.tolist() == [0, 1]
    assert forces.to_xarray().force_pn.attrs == {"units": "pN"}
    assert forces["frames"].tolist() == [50 * FPS] * 2
    law = beadloop.fit_magnet_law([1, 2, 3], 20 * np.exp(-np.arange(1, 4) / 2), 0.1)
    assert law([0, 2]) == pytest.approx([20, 20 / np.e])
    share = np.array([0.5, 0.8, 0.9])
    chain = beadloop.fit_worm_like_chain(
        3 * share, KT_PN_UM / 0.04 * (0.25 / (1 - share) ** 2 - 0.25 + share), 0.01
    )
    assert (chain.contour_um, chain.persistence_um) == pytest.approx((3, 0.04), rel=1e-3)
    with pytest.raises(beadloop.InputError, match="do not go together"):
        beadloop.force({"x_um": x_um, "z_um": np.ones(3)})


def test_every_format_converts_to_every_other_and_to_pandas_and_xarray(tmp_path):
    recorded = beadloop.read_recording(RECORDING).to_pandas()
    assert recorded.magnet_mm.iloc[-1] == 4.5
    source = RECORDING
    for name in "a.h5", "b.csv", "c.h5":
        subprocess.run([PROGRAM, "export", source, "--out", source := tmp_path / name], check=True)
        pd.testing.assert_frame_equal(
            beadloop.read_recording(source).to_pandas().drop(columns="calibration"),
            recorded.drop(columns="calibration"),
            rtol=1e-3,
            atol=1e-6,
        )
    with xr.open_dataset(tmp_path / "a.h5", engine="h5netcdf") as export:
        assert export.z_um.dims == ("frame", "bead")
        xr.testing.assert_identical(
            export.z_um, beadloop.read_recording(RECORDING).to_xarray().z_um.drop_vars("time_s")
        )


def test_tracking_a_recording_again_keeps_its_zeros_and_channels(tmp_path):
    recorded = beadloop.read_recording(RECORDING)
    subprocess.run(
        [PROGRAM, "export", RECORDING, "--format", "calibration", "--out", tmp_path / "cal"], check=True
    )
    for flags in [], ["--calibration", tmp_path / "cal", "--keep-zeros"]:
        subprocess.run(
            [PROGRAM, "track", RECORDING, *flags, "--backend", "cpu", "--out", tmp_path / "x.h5"], check=True
        )
        again = beadloop.read_recording(tmp_path / "x.h5")
        assert again.bead.tolist() == recorded.bead.tolist()
        assert again.z_um == pytest.approx(recorded.z_um, abs=0.002)
        np.testing.assert_array_equal(again.channel("magnet_mm"), recorded.channel("magnet_mm"))


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds on to memory")
def test_memory_does_not_grow_with_the_trace(tmp_path):
    rows = [f"{x_um:.4f},{LENGTH_UM}\n" for x_um in tether(1, frames=600_000).x_um]
    peaks_kb = []
    for copies in 2, 8:
        (tmp_path / "long.csv").write_text("x_um,z_um\n" + "".join(rows + rows[::-1]) * (copies // 2))
        command = [
            "time",
            "-f",
            "%M",
            "taskset",
            "-c",
            str(min(os.sched_getaffinity(0))),
            PROGRAM,
            "force",
            "long.csv",
            "--fps",
            str(FPS),
            "--out",
            "f.csv",
        ]
        peaks_kb.append(
            int(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stderr.split()[-1])
        )
        forces = pd.read_csv(tmp_path / "f.csv")
        assert forces.force_pn[0] == pytest.approx(FORCE_PN, rel=0.02)
        assert forces.frames[0] > 0.99 * copies * len(rows)
    assert peaks_kb[1] < 1.2 * peaks_kb[0]


def test_an_archive_goes_on_where_it_stopped(scene, calibration, tmp_path):
    calibration.save(tmp_path / "cal.h5")
    movies = [tmp_path / day / "movie.tif" for day in ("monday", "tuesday")]
    for movie in movies:
        movie.parent.mkdir()
        movie.write_text("still being copied")
    tifffile.imwrite(movies[0], scene.movie)
    seen = []
    with distributed.Client(n_workers=1, dashboard_address=None, host="127.0.0.1") as cluster:
        options = {
            "cluster": cluster,
            "progress": lambda *step: seen.append(step[:3]),
            "calibration": tmp_path / "cal.h5",
            "backend": "cpu",
        }
        first = beadloop.process_archive("track", movies, tmp_path / "out", **options)
        assert isinstance(first[movies[1]], beadloop.InputError)
        tifffile.imwrite(movies[1], scene.movie)
        second = beadloop.process_archive("track", movies, tmp_path / "out", **options)
    assert seen[2:] == [(2, 2, movies[1])]
    for trace in second.values():
        assert beadloop.read_recording(trace).z_um == pytest.approx(scene.truth[..., 2], abs=0.03)
