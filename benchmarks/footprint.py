"""The time and the memory that a command takes, with all the processes that it starts."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_EVERY = 0.25  # seconds


class Footprint(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the summed proportional set sizes, so a shared page counts once


def footprint(command: Sequence[str | Path]) -> Footprint:
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.returncode is None:
            peak = max(peak, sum(_sizes(psutil.Process(process.pid))))
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EVERY)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Footprint(time.perf_counter() - start, peak / 1e6)


def _sizes(process: psutil.Process) -> Iterator[int]:
    with suppress(psutil.Error):  # it may end at any moment
        yield process.memory_full_info().pss
        for child in process.children():
            yield from _sizes(child)
