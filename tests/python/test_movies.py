"""Movies and lists as other programs write them."""

# Labels of all: slow

import subprocess

import h5py
import ndstorage
import numpy as np
import pandas as pd
import pytest
import tifffile
from support import PROGRAM, ROI

import beadloop

DEEP = np.random.default_rng(1).integers(0, 4000, (12, 20, 24), np.uint16)
PLAIN = (DEEP // 16).astype(np.uint8)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_reads(path, frames, **options):
    np.testing.assert_array_equal(beadloop.Movie(path, **options).read(), frames)


def run(command, status=0):
    result = subprocess.run([PROGRAM, *command.split()], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr


def encode(frames, out, *flags):
    pixels = "gray" if frames.dtype == np.uint8 else "gray16le"
    source = f"-f rawvideo -pix_fmt {pixels} -s {frames.shape[2]}x{frames.shape[1]} -r 200 -i -".split()
    subprocess.run(["ffmpeg", "-v", "error", *source, *flags, out], input=frames.tobytes(), check=True)


def write_stills(folder, names):
    folder.mkdir()
    for name, frame in zip(names, PLAIN, strict=False):
        tifffile.imwrite(folder / f"{name}.tif", frame)


@pytest.mark.parametrize(
    ("frames", "name", "flags"),
    [
        (PLAIN, "a.avi", "-c:v rawvideo"),
        (PLAIN, "a.avi", "-c:v rawvideo -pix_fmt bgr24"),
        (PLAIN, "a.mov", "-c:v png"),
        (DEEP, "a.mkv", "-c:v ffv1"),
        (DEEP, "a.nut", "-c:v rawvideo -pix_fmt gray16be"),
        (PLAIN, "a.y4m", "-strict -1"),
    ],
)
def test_ffmpegs_containers_come_back_at_their_full_depth(frames, name, flags):
    encode(frames, name, *flags.split())
    assert_reads(name, frames)
    movie = beadloop.Movie(name)
    np.testing.assert_array_equal([movie.read(9, 10)[0], movie.read(2, 3)[0]], frames[[9, 2]])


def test_a_lossy_or_a_cut_video_is_warned_of(tmp_path):
    encode(PLAIN, "lossy.mp4", "-c:v", "mpeg4", "-bf", "2")
    with pytest.warns(match="mpeg4, is lossy"):
        assert len(beadloop.Movie("lossy.mp4").read()) == len(PLAIN)
    encode(PLAIN, "whole.avi", "-c:v", "rawvideo")
    whole = (tmp_path / "whole.avi").read_bytes()
    (tmp_path / "cut.avi").write_bytes(whole[: whole.index(PLAIN[7].tobytes()) + 100])
    with pytest.warns(match="cut short; reading its 7 whole frames"):
        assert_reads("cut.avi", PLAIN[:7])


def test_bmp_npy_and_hdf5(tmp_path):
    (tmp_path / "bmp").mkdir()
    encode(PLAIN, "bmp/%d.bmp")
    assert_reads("bmp", PLAIN)
    for kind in "u2", ">u2", "i4", "f4", "f8":
        np.save("a.npy", DEEP.astype(kind))
        assert_reads("a.npy", DEEP)
    with h5py.File("a.h5", "w") as file:
        file.attrs["format"] = "ours"
        file["times"] = np.zeros((12, 2))
        file.create_dataset("camera/frames", data=DEEP, chunks=(5, 10, 12), compression="gzip")
    assert_reads("a.h5", DEEP)
    with h5py.File("a.h5", "a") as file:
        file["dark"] = PLAIN.astype(float)
    with pytest.raises(beadloop.InputError, match="--dataset: camera/frames, dark"):
        beadloop.Movie("a.h5")
    assert_reads("a.h5", PLAIN, dataset="dark")


def test_ndtiff_is_read_by_its_axes(tmp_path):
    dataset = ndstorage.NDTiffDataset(str(tmp_path), summary_metadata={}, name="run", writable=True)
    for i in 0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7:
        axes = {"time": i // 4, "position": f"Well{i % 2}", "channel": ["BF", "GFP"][i // 2 % 2]}
        dataset.put_image(axes, DEEP[i], {"Axes": axes, "BitDepth": 12})
    dataset.finish()
    folder = next(tmp_path.rglob("*.tif")).parent
    with pytest.raises(beadloop.InputError, match="has 2 positions"):
        beadloop.Movie(folder)
    assert_reads(folder, DEEP[3::4], position=1, channel=1)
    assert beadloop.Movie(folder, position=0, channel=0).bits == 12


def test_sets_of_files_are_told_apart_by_their_labels_or_their_names(tmp_path):
    for folder in "ome", "grid", "named":
        (tmp_path / folder).mkdir()
    for i, letter in enumerate("ab"):
        data = "".join(
            f'<TiffData FirstC="{c}" IFD="0" PlaneCount="6">'
            f'<UUID FileName="{"ab"[c]}1.ome.tif">urn:uuid:{c}</UUID></TiffData>'
            for c in range(2)
        )
        pixels = f'<Pixels DimensionOrder="XYTZC" SizeC="2" SizeT="6" SizeZ="1">{data}</Pixels>'
        schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
        xml = f'<OME xmlns="{schema}" UUID="urn:uuid:{i}"><Image>{pixels}</Image></OME>'
        tifffile.imwrite(f"ome/{letter}1.ome.tif", PLAIN[i::2], description=xml, metadata=None)
        tifffile.imwrite(f"grid/a_MMStack_1-Pos000_00{i}.ome.tif", PLAIN[i::2], ome=False)
    write_stills(tmp_path / "named/run [1]", [f"im_t{i // 2}_c{i % 2}" for i in range(12)])
    for path, choice in ("ome", "channel"), ("grid", "position"), ("named/run [1]/*.tif", "channel"):
        with pytest.raises(beadloop.InputError, match=f"has 2 {choice}s"):
            beadloop.Movie(path)
        assert_reads(path, PLAIN[1::2], **{choice: 1})


@pytest.mark.parametrize(
    "names",
    [
        ["t_0", "t_0.025", "t_0.05", "t_0.075", "t_0.1"],
        ["z-1.0", "z-0.5", "z0.0", "z0.5"],
        ["z_-300nm", "z_-200nm", "z_-100nm"],
        ["im-8", "im-9", "im-10"],
        ["run1.8", "run1.9", "run1.10"],
        ["pos_1", "pos_2", "pos_3"],
        ["1698_9", "1702_10", "1707_11"],
    ],
)
def test_names_are_read_in_the_order_of_their_numbers(names, tmp_path):
    write_stills(tmp_path / "run", names)
    assert_reads("run", PLAIN[: len(names)])


def test_gaps_strays_and_two_movies_in_one_folder(tmp_path):
    write_stills(tmp_path / "run", ["im5", "im6", "im7", "im20", "background"])
    (tmp_path / "beads.csv").write_text("x,y\n12,10\n")
    said = run("track run --beads beads.csv --roi 16 --fps 10 --out trace.csv")
    for words in (
        "leaving out background.tif",
        "12 files are missing",
        "4 frames of 24x20",
        "no bead was ever seen",
    ):
        assert words in said
    assert pd.read_csv("trace.csv").time_s.tolist() == [0, 0.1, 0.2, 1.5]
    write_stills(tmp_path / "two", ["left1", "left2", "right1", "right2"])
    assert "like left1.tif and like right1.tif" in run("find two --out b.csv", 2)


def test_frames_that_are_labelled_as_channels_and_vendors_files(tmp_path):
    tifffile.imwrite("a.tif", PLAIN, imagej=True)
    assert "--channels-as-frames" in run("find a.tif --out b.csv", 2)
    assert_reads("a.tif", PLAIN, channels_as_frames=True)
    (tmp_path / "a.nd2").write_bytes(b"\xda\xce\xbe\x0a" + bytes(100))
    said = run("find a.nd2 --out b.csv", 2)
    assert "Nikon" in said and "pims.open" in said and "--raw" not in said


@pytest.mark.parametrize("shift", [0, 4])
def test_twelve_bits_in_sixteen_are_seen_to_saturate(scene, shift, tmp_path):
    tifffile.imwrite("a.tif", np.minimum(34 * scene.movie[:2].astype(np.uint16), 4095) << shift)
    np.savetxt("beads.csv", scene.beads)
    command = f"track a.tif --beads beads.csv --roi {ROI} --out trace.csv"
    assert (
        f"pixels sit at {4095 << shift}, and none is brighter; if the camera saturates there, give --bits 12"
        in run(command)
    )
    assert "pixels sit" not in run(command + " --bits 12")
    assert (pd.read_csv("trace.csv").status & int(beadloop.Status.SATURATED)).any()


def test_times_and_heights_come_from_the_movie(scene):
    np.savetxt("beads.csv", scene.beads)
    times_ms = [5, 7, 9.5, 13]
    plane = {"DeltaT": times_ms, "DeltaTUnit": ["ms"] * 4}
    tifffile.imwrite(
        "movie.ome.tif", scene.movie[:4], metadata={"axes": "TYX", "Plane": plane}, photometric="minisblack"
    )
    encode(scene.movie[:4], "movie.avi", "-c:v", "rawvideo")
    plane = {"PositionZ": scene.stack_z_um.tolist()}
    tifffile.imwrite("stack.ome.tif", scene.stack, metadata={"axes": "ZYX", "Plane": plane})
    calibrate = f"calibrate stack.ome.tif --beads beads.csv --roi {ROI} --out cal.h5"
    assert "from 0 to 3 um" in run(calibrate + " --z-step 0.1 --frames-per-plane 4")
    np.savetxt("z.txt", 1000 * scene.stack_z_um[None], delimiter="\t")
    assert "a range of 3 mm is no focus stack" in run(calibrate + " --z z.txt")
    assert "from 3 to 6 um" in run(calibrate)
    for name, times_s in ("movie.ome.tif", [0, 0.002, 0.0045, 0.008]), ("movie.avi", [0, 0.005, 0.01, 0.015]):
        run(f"track {name} --calibration cal.h5 --out trace.csv")
        assert pd.read_csv("trace.csv").query("bead == 0").time_s.tolist() == pytest.approx(times_s)
    calibration = beadloop.calibrate("stack.ome.tif", None, "beads.csv", ROI)
    for given in calibration, "cal.h5":
        assert beadloop.track("movie.avi", given).z_um == pytest.approx(scene.truth[:4, :, 2], abs=0.03)


def test_tables_are_read_by_their_names_and_units(tmp_path):
    def beads_in(given):
        return beadloop.Calibration.without_z(given, ROI).beads.tolist()

    assert beads_in(pd.DataFrame({"y": [2, 4], "x": [1, 3], "mass": 9})) == [[1, 2], [3, 4]]
    spots = "ID,TRACK_ID,POSITION_X,POSITION_Y\nSpot ID,Track ID,X,Y\nSpot ID,Track ID,X,Y\n,,({0}),({0})\n"
    (tmp_path / "spots.csv").write_text(spots.format("pixel") + "7,0,1,2\n8,0,1.5,2\n9,1,3,4\n")
    assert beads_in("spots.csv") == [[1, 2], [3, 4]]
    (tmp_path / "spots.csv").write_text(spots.format("micron") + "7,0,1,2\n")
    with pytest.raises(beadloop.InputError, match="no header line names x,y"):
        beads_in("spots.csv")
    (tmp_path / "trace.txt").write_text(
        "t\tx\tz\rms\tnm\tnm\r0\t10\t2000\r2\t20\t2000\r6\t30\t2000\r8\t40\t2000\r"
    )
    trace = beadloop.read_recording("trace.txt")
    assert (trace.frame.tolist(), trace.x_um[:, 0].tolist()) == ([0, 1, 3, 4], [0.01, 0.02, 0.03, 0.04])
