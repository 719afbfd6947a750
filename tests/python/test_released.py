"""Programs and files that were made for a release work unchanged."""

# Labels of all: slow

import json
import pickle
import shutil
import subprocess

import numpy as np
import pytest
import released
from support import BUILD, ROOT

import beadloop

RELEASE = ROOT / "tests/samples/42c6e89"


@pytest.mark.parametrize("part", released.PARTS)
def test_all_that_a_program_could_see_is_still_there(part, tmp_path):
    then = json.loads((RELEASE / "surface.json").read_text())[part.__name__]
    assert len(then) > 50
    assert set(then) - set(released.surface(part, tmp_path)) == set()


def test_its_c_program_builds_with_its_header_and_runs(tmp_path):
    library = BUILD / "lib"
    link = [f"-L{library}", f"-Wl,-rpath,{library}", "-lbeadloop", "-lm"]
    subprocess.run(["cc", f"-I{RELEASE}", RELEASE / "track_frames.c", *link], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out").endswith(b"frame 4, bead 0: x 81.0 px, y 60.0 px\n")


def test_the_c_header_still_declares_all_that_it_did():
    def declarations(header):
        code = subprocess.check_output(["cc", "-E", "-P", "-dD", header], text=True)
        defines = [line for line in code.splitlines() if line.startswith("#define BEADLOOP")]
        rest = " ".join(line for line in code.splitlines() if not line.startswith("#"))
        structs = [body.split("}")[0].split() for body in rest.split("struct beadloop_")[1:] if "{" in body]
        return {*defines, *map(tuple, structs), *(tuple(part.split()) for part in rest.split(";"))}

    assert declarations(RELEASE / "beadloop.h") <= declarations(ROOT / "clients/c/beadloop.h")


def test_its_pickle_tracks():
    calibration = pickle.loads((RELEASE / "calibration.pickle").read_bytes())
    scene = beadloop.simulate(frames=5, beads=1, roi=24, pixel_um=0.4, z_min_um=4, z_max_um=6)
    positions = beadloop.track(scene.movie, calibration)
    assert positions.valid.all()
    assert np.abs(positions.z_um - scene.truth[..., 2]).max() < 0.05


def test_its_simulation_can_be_made_again(tmp_path):
    for name in "stack.tif", "truth.csv":
        shutil.copy(RELEASE / name, tmp_path)
    result = released.program("simulate", "--out", tmp_path, "--beads", "1", "--roi", "16", "--frames", "2")
    assert result.returncode == 0, result.stderr
