"""Past each limit, the refusal is clear and needs little memory."""

# Labels of all: slow

import resource
import socket
import struct
import subprocess
import zlib

import numpy as np
import pytest
import tifffile
from support import PATIENCE_S, PROGRAM, SANITIZED, toml

import beadloop

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer is in the way")
TRACK = "track movie.tif --roi 32 --out out.csv --beads "
FORMULA = TRACK + "beads.csv --config big"


def huge_tiff(path):
    tifffile.imwrite(path, shape=(20_000, 20_000), dtype=np.uint8)


def huge_png(path):
    header = b"IHDR" + struct.pack(">2I5B", 30_000, 30_000, 16, 2, 0, 0, 0)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">2I", zlib.crc32(header), 9) + b"IDAT"
    )


def sparse(start):
    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(3 << 30)

    return write


def text(make):
    return lambda path: path.write_text(make())


@pytest.mark.parametrize(
    ("arguments", "write", "cause"),
    [
        ("find big --roi 32 --out out.csv", huge_tiff, "268435456 pixels in all"),
        ("find big --roi 32 --out out.csv", sparse(b"P5 32001 32001 255\n"), "1 to 32000 px"),
        ("find big --roi 32 --out out.csv", huge_png, "pixels in all"),
        ("find big --raw 30000x30000:Mono16 --roi 32 --out out.csv", sparse(b""), "pixels in all"),
        ("filter movie.tif out.tif" + " --filter resize:16" * 2, None, "too large"),
        ("filter movie.tif out.tif" + " --filter bin:1" * 17, None, "16 filters"),
        (TRACK + "big", text(lambda: "x,y\n" + "40,40\n" * 10_001), "10000 beads"),
        (TRACK + "big", text(lambda: "x,y\n" + "40,40\n" * 30_000_000), "MB"),
        (TRACK + "big", sparse(b"x,y\n"), "big"),
        (
            "calibrate movie.tif --z big --beads beads.csv --roi 32 --out out.h5",
            text(lambda: "z_um\n" + "1\n" * 90_000_000),
            "MB",
        ),
        (
            "import big.radialzlut --beads beads.csv --roi 32 --z-step 1 --out out.h5",
            sparse(struct.pack("<3I", 1, 2**20, 768)),
            "big",
        ),
        (
            "import big --beads beads.csv --roi 32 --out out.h5",
            text(lambda: ("1 " * 20_000 + "\n") * 20),
            "planes",
        ),
        (FORMULA, text(lambda: toml({"method": {"formula": "x+" * 10**6 + "y"}})), "characters"),
        (FORMULA, text(lambda: "a = " + "[" * 10**6), "line 1"),
        ("run big", text(lambda: "[camera]\n" + "# a note\n" * 30_000_000), "MB"),
        ("simulate --out out --beads 10000 --roi 256", None, "32000"),
        ("track movie.tif --calibration big --out out.csv", sparse(b""), "not an HDF5 file"),
    ],
)
def test_a_file_past_a_limit(scene, tmp_path, arguments, write, cause):
    tifffile.imwrite(tmp_path / "movie.tif", scene.movie[:5])
    (tmp_path / "beads.csv").write_text("x,y\n24,24\n")
    big = tmp_path / next((word for word in arguments.split() if word.startswith("big")), "big")
    if write:
        write(big)
    result = subprocess.run(
        [PROGRAM, *arguments.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
    )
    big.unlink(missing_ok=True)
    assert (result.returncode, cause in result.stderr, len(result.stderr) < 2000) == (2, True, True), (
        result.stderr[:2000]
    )
    assert not list(tmp_path.glob("out*"))


def test_requests_past_a_limit(start, footage):
    run = start(footage.settings)
    resource.prlimit(run.process.pid, resource.RLIMIT_AS, (2 << 30, 2 << 30))
    for request, cause in [
        (lambda: run.client.set_references(range(300_000)), "at most 1 MiB"),
        (lambda: run.client.add_beads([(40, 40)] * 10_001), "10000 beads"),
        (lambda: run.client.add_plane(0, frames=1001), "from 1 to 1000"),
        (lambda: run.client.set_channels(**{f"c{i}": 0 for i in range(65)}), "64 channels"),
        (
            lambda: [run.client.add_consumer(run.receiver.address, max_fps=1) for _ in range(64)],
            "64 consumers",
        ),
    ]:
        with pytest.raises(beadloop.InputError, match=cause):
            request()
    idle = [socket.create_connection(("127.0.0.1", run.port)) for _ in range(64)]
    with pytest.raises(RuntimeError, match="at most 64 connections"):
        run.client.status()
    for connection in idle:
        connection.close()
    run.stop()
