"""What a program can see of beadloop, as facts that later releases must keep.

`samples/COMMIT/surface.json` is what this printed for a release, with that release's package and program:

    PYTHONPATH=build/python python tests/python/released.py > surface.json
"""

import dataclasses
import inspect
import json
import re
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from support import PROGRAM, Run

import beadloop

# Each runs twice, since a script must be able to replace its own results.
SCRIPT = """
simulate --out . --beads 2 --roi 32 --pixel-um 0.3 --frames 300 --frames-per-plane 2 --gain-noise 0.001
flatfield --dark dark.tif --flat flat.tif --out maps
find movie.tif --roi 32 --channel 0 --position 0 --filter gaussian:1 --out found.csv
calibrate stack.tif --z stack-z.csv --beads beads.csv --roi 32 --out cal.h5 --report cal.html
calibrate stack.tif --z-step -0.05 --beads found.csv --roi 32 --filter dark:maps-dark.tif --out other.h5
bound cal.h5 --roi 24 --light 0.5 --out bounds.csv
track movie.tif --calibration cal.h5 --fps 100 --pixel-um 0.3 --axial-scale -0.9 --reference 0 --out trace.csv
track --filter gaussian:1 movie.tif --beads beads.csv --roi 32 --method gauss --frames 2:4 --out spots.csv
allan trace.csv --time :2.5 --bead 1 --out allan.csv
filter stack.tif smooth.tif --filter bin:2 --filter gaussian:1 --backend cpu --threads 1
kernel --roi 32 --bits 12 --uncalibrated --method qi --out kernel.cl
export {samples}/recording-v1.beadlog --format csv --out exported.csv
"""
# Every driver has its own keys of [camera].
DRIVERS = ["simulator", "instrument", "replay", "ring", "v4l2", "genicam"]
TABLES = [
    "simulator",
    "instrument",
    "tracking",
    "method",
    "output",
    "[consumer]",
    "control",
    "data",
    "realtime",
]
INSTRUMENT = {
    "camera": {"driver": "instrument", "fps": 200},
    "simulator": {"beads": 4, "roi": 48},
    "instrument": {"address": "0", "stuck": 2, "magnet_mm": 0, "piezo_lag_s": 0},
    "tracking": {"roi": 40, "backend": "cpu"},
}


def program(*arguments, **options):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, **options)


def flags():
    for command in re.findall(r"(?m)^  ([a-z]+) ", program("--help").stdout):
        for flag, value in re.findall(r"(?m)^ +(--[a-z-]+)( [A-Z\[])?", program(command, "--help").stdout):
            yield f"{command} {flag}{' VALUE' if value else ''}"


def keys(folder):
    files = "file = 'a'\n", "device = 'a'\n"
    texts = {
        f"[camera] {name}": f"[camera]\ndriver = '{name}'\n{files[0] if name == 'replay' else ''}"
        + (files[1] if name == "ring" else "")
        for name in DRIVERS
    }
    texts |= {f"[{name}]": f"camera.driver = 'simulator'\n[{name}]\n" for name in TABLES}
    for table, text in texts.items():
        (folder / "keys.toml").write_text(text + "unheard_of = 1")
        refusal = program("run", "keys.toml", cwd=folder).stderr
        yield from (f"{table} {key}" for key in refusal.split("the keys are ")[1].strip().split(", "))


def files(folder):
    for line in SCRIPT.strip().splitlines() * 2:
        result = program(*line.format(samples=Path(__file__).parents[1] / "samples").split(), cwd=folder)
        assert result.returncode == 0, (line, result.stderr)
    for path in folder.iterdir():
        yield path.name
        if path.suffix == ".csv":
            header = path.read_text().splitlines()[0]
            yield from (f"{path.name} has {name}" for name in header.split(","))


def shapes(name, value):
    """The path to each value of an answer, and its type."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from shapes(f"{name} {key}", item)
    elif isinstance(value, list):
        for item in value[:1]:
            yield from shapes(f"{name} []", item)
    else:
        yield name
        if value is not None:
            kind = "text" if isinstance(value, str) else "a flag" if value is bool(value) else "a number"
            yield f"{name} is {kind}"


def routes(folder):
    run = Run(folder, INSTRUMENT)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(method, route, **body):
        data = None if method == "GET" else json.dumps(body).encode()
        with opener.open(urllib.request.Request(f"{run.url}api/{route}", data, method=method)) as answer:
            content = answer.read()
        name = f"{method} {route}"
        if content.startswith(b"\x93NUMPY"):
            return [f"{name} is an array of {re.search(rb'[uf][0-9]', content)[0].decode()}"]
        return [name, *shapes(name, json.loads(content))]

    try:
        # A stack may come before its beads.
        for plane in range(-4, 5):
            yield from call("PUT", "camera", piezo_um=0.1 * plane)
            yield from call("POST", "stack", z_um=0.1 * plane, frames=4)
        yield from call("PUT", "camera", piezo_um=0)
        yield from call("POST", "beads", beads=[{"x_px": 36, "y_px": 36}])
        yield from call("POST", "beads/find")
        yield from call("DELETE", "beads/3")
        yield from call("POST", "calibration", name="a")
        yield from call("PUT", "references", beads=[0])
        yield from call("POST", "channels", magnet_mm=1)
        yield from call("POST", "recording", name="b", pixels=True)
        yield from call("POST", "zero", beads=[2], frames=30, z_um=1)
        settings = {"beads": [1], "max_fps": 9, "max_bytes": 548, "interface": "127.0.0.1", "ttl": 0}
        yield from call("POST", "consumers", address=run.receiver.address, **settings)
        yield from call("DELETE", "consumers/0")
        for route in [
            "status",
            "camera",
            "beads",
            "consumers",
            "table/2",
            "allan/2",
            "trace/2?first_frame=1",
        ]:
            yield from call("GET", route)
        yield from call("GET", "image?left=1&top=1&width=9&height=9&step=2")
        yield from call("DELETE", "recording")
        yield from call("DELETE", "stack")
        run.process.terminate()
        run.process.wait()
        yield from shapes("a recording's settings", run.recording().settings[-1])
    finally:
        run.close()


def calls(name, function):
    yield name
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = "by name" if parameter.kind == parameter.KEYWORD_ONLY else f"at {place}"
        yield f"{name} takes {parameter.name} {where}"
        if parameter.default is not parameter.empty:
            yield f"{name} can do without {parameter.name}"


def python():
    for name in beadloop.__all__:
        thing = getattr(beadloop, name)
        yield name
        if inspect.isfunction(thing):
            yield from calls(name, thing)
        if not inspect.isclass(thing):
            continue
        if dataclasses.is_dataclass(thing):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))
        for key in {"__init__", *(key for key in dir(thing) if key[0] != "_")}:
            member = getattr(thing, key, None)
            is_ours = str(getattr(member, "__module__", "")).startswith("beadloop")
            if is_ours and inspect.isroutine(member):
                yield from calls(f"{name}.{key}", member)
            elif isinstance(member, property | beadloop.Status):
                yield f"{name}.{key}"


def surface(part, folder):
    """One of PARTS."""
    return sorted(set(part(folder) if inspect.signature(part).parameters else part()))


PARTS = flags, keys, files, routes, python

if __name__ == "__main__":
    facts = {}
    for each in PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            facts[each.__name__] = surface(each, Path(scratch))
    print(json.dumps(facts, indent=0))
