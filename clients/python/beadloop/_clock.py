import time
from collections.abc import Callable
from dataclasses import dataclass

# The quickest of so many has usually met no queue.
_ROUND_TRIPS = 16


@dataclass(frozen=True)
class Clock:
    """The tracker's clock, on which a frame's complete_ns is. Two clocks drift apart, so measure it often."""

    offset_ns: int
    """What it is ahead of time.perf_counter_ns() here."""
    error_ns: int
    """The most by which that was wrong when it was measured."""

    def now_ns(self) -> int:
        """The tracker's time at this moment."""
        return time.perf_counter_ns() + self.offset_ns


def measure_clock(read_ns: Callable[[], int]) -> Clock:
    """Each reading was made at some moment between the question and the answer."""
    lowest, highest = [], []
    for _ in range(_ROUND_TRIPS):
        asked_ns = time.perf_counter_ns()
        theirs_ns = read_ns()
        lowest.append(theirs_ns - time.perf_counter_ns())
        highest.append(theirs_ns - asked_ns)
    return Clock((max(lowest) + min(highest)) // 2, abs(min(highest) - max(lowest)) // 2 + 1)
