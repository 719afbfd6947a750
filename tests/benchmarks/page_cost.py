"""The demo's latency with the live page closed, open and stalled, in turn within one run."""

import argparse
import contextlib
import itertools
import os
import re
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import beadloop

PROGRAM = os.environ.get("BEADLOOP", Path(__file__).resolve().parents[2] / "build/bin/beadloop")


@contextlib.contextmanager
def in_chromium(url: str) -> Iterator[None]:
    options = "--headless --no-sandbox --remote-debugging-port=0 --no-proxy-server --window-size=1366,768"
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    command = ["chromium", *options.split(), only_loopback, url]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as browser:
        time.sleep(3)
        yield
        os.killpg(browser.pid, signal.SIGTERM)


@contextlib.contextmanager
def by_its_requests(url: str) -> Iterator[None]:
    """As a browser on another host would be felt."""
    client, done = beadloop.Client(url), threading.Event()
    step = max(round(client.status()["width"] / 640), 1)

    def poll(pause_s: float, request: Callable[[], object]) -> None:
        while not done.wait(pause_s):
            request()

    requests = [
        (0.1, lambda: client.image(step=step)),
        (0.15, lambda: client.image(width=64, height=64)),
        (0.15, lambda: client.trace(0)),
        (0.25, lambda: (client.status(), client.beads())),
        (0.7, lambda: client.allan(0)),
    ]
    threads = [threading.Thread(target=poll, args=request) for request in requests]
    for thread in threads:
        thread.start()
    yield
    done.set()
    for thread in threads:
        thread.join()


@contextlib.contextmanager
def stalled(url: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(6):
            connection = stack.enter_context(
                socket.create_connection(("127.0.0.1", int(url.split(":")[2][:-1])))
            )
            connection.send(b"GET /api/image HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
        time.sleep(1)
        yield


def ages_us(receiver: beadloop.Receiver, seconds: float) -> list[float]:
    start_ns = time.monotonic_ns()
    frames = itertools.takewhile(lambda frame: frame.complete_ns < start_ns + 1e9 * seconds, receiver)
    return [frame.age_ns / 1e3 for frame in frames if frame.complete_ns > start_ns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to the demo.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--each-s", type=float, default=2)
    parser.add_argument("--chromium", action="store_true", help="run the browser itself on this host")
    options, for_the_demo = parser.parse_known_args()
    states: dict[str, Callable[[str], contextlib.AbstractContextManager[object]]] = {
        "closed": contextlib.nullcontext,
        "open": in_chromium if options.chromium else by_its_requests,
        "stalled": stalled,
    }
    ages: dict[str, list[float]] = {name: [] for name in states}
    receiver = beadloop.Receiver(0)
    command = [PROGRAM, "demo", "--udp", receiver.address, *for_the_demo]
    with receiver, subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as demo:
        try:
            url = next(found[0] for line in demo.stderr or () if (found := re.search(r"http://\S+", line)))
            for name in list(states) * options.rounds:
                with states[name](url):
                    ages[name] += ages_us(receiver, options.each_s)
        finally:
            demo.terminate()
    for name, own in ages.items():
        median, p99 = np.percentile(own, [50, 99])
        ratio = median / np.median(ages["closed"])
        print(f"{name}: median {median:.1f} us, {ratio:.3f} of closed; 99% {p99:.1f} us; {len(own)} frames")


if __name__ == "__main__":
    main()
