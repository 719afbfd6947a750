"""Many movies or recordings at once."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from . import _analysis, _compiled
from ._errors import InputError
from ._source import FilePath

_ENDINGS = {
    "track": ".h5",
    "force": ".forces.csv",
    "allan": ".allan.csv",
    "twist": ".twist.csv",
    "steps": ".steps.csv",
    "report": ".html",
}


def track_file(movie: FilePath, out: FilePath, **options: Any) -> None:
    """Tracks a movie or a recording into a trace, as the command `track` does, in constant memory.

    The options are its flags, such as `calibration` with a file's path, `fps` and `references`.
    """
    settings = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in options.items()
    }
    for warning in _compiled.track_file(os.fsencode(movie), os.fsencode(out), settings):
        warnings.warn(warning, stacklevel=2)


def _process(job: str, path: Path, out: Path, options: dict[str, Any]) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    if job == "track":
        # The cluster keeps every core busy already.
        track_file(path, out, **{"threads": 1} | options)
    elif job == "report":
        _analysis.report(path, out, **options)
    else:
        getattr(_analysis, job)(path, out=out, **options)


def _print_progress(done: int, total: int, path: Path, error: BaseException | None) -> None:
    print(f"{done} of {total}: {error or path}", file=sys.stderr)


def process_archive(
    job: str,
    paths: Iterable[FilePath],
    out: FilePath,
    *,
    cluster: Any = None,
    progress: Callable[[int, int, Path, BaseException | None], None] = _print_progress,
    **options: Any,
) -> Mapping[Path, Path | BaseException]:
    """Does one job to each movie or recording, on a Dask cluster that shares their disk.

    The job is "track", "force", "allan", "twist", "steps" or "report", and takes the options of that
    function. Each result goes into the folder `out`, under its input's name with an ending added. A result
    appears whole or not at all, and one that is there is not made again, so a second call goes on where the
    first stopped.

    `cluster` is a distributed.Client; by default one is started on this host. Returns each input's result,
    or why it has none.
    """
    import distributed

    if job not in _ENDINGS:
        raise InputError(f"the job must be one of {', '.join(_ENDINGS)}, not {job!r}")
    inputs = [Path(os.path.abspath(path)) for path in paths]
    if not inputs:
        raise InputError("there are no paths")
    # Inputs of one name in several folders keep their folders.
    top = Path(os.path.commonpath([path.parent for path in inputs]))
    outputs = {path: Path(out).absolute() / f"{path.relative_to(top)}{_ENDINGS[job]}" for path in inputs}
    results: dict[Path, Path | BaseException] = dict(outputs)
    waiting = [path for path in outputs if not outputs[path].exists()]
    if not waiting:
        return results
    options = {
        key: os.path.abspath(value)
        if key in ("calibration", "beads") and isinstance(value, str | os.PathLike)
        else value
        for key, value in options.items()
    }
    with ExitStack() as stack:
        cluster = cluster or stack.enter_context(distributed.Client(dashboard_address=None))
        futures = {
            cluster.submit(_process, job, path, outputs[path], options, pure=False): path for path in waiting
        }
        for done, future in enumerate(distributed.as_completed(futures), len(outputs) - len(waiting) + 1):
            path, error = futures[future], future.exception()
            results[path] = error or outputs[path]
            progress(done, len(outputs), path, error)
    return results
