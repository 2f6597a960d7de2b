"""Timed runs on a machine that may be a noisy virtual one."""

import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

# A run is repeated if a virtual machine's host took more of a core than this. `src/lib.rs` does the same.
MOST_STOLEN = 0.05
# The share of a core that the host took, the seconds, and the processor's seconds.
Run = tuple[float, float, float]


def stolen_seconds() -> float:
    return int(Path("/proc/stat").read_text().split()[8]) / 100


def timed_runs(run: Callable[[], Any], repeats: int, best: float = math.inf) -> tuple[list[Run], Any]:
    """The first run is not timed. One that takes over twice the `best` seconds is the last. Gives its result too."""
    result, calm = run(), 0
    runs: list[Run] = []
    while calm < repeats and len(runs) < 2 * repeats:
        result = None
        busy, stolen, started = time.process_time(), stolen_seconds(), time.perf_counter()
        result = run()
        seconds = time.perf_counter() - started
        runs.append(((stolen_seconds() - stolen) / seconds, seconds, time.process_time() - busy))
        calm += runs[-1][0] <= MOST_STOLEN
        if calm and min(seconds for _, seconds, _ in runs) > 2 * best:
            break
    return runs, result


def calmest(runs: list[Run], count: int) -> list[Run]:
    return sorted(runs, key=lambda run: run[0])[:count]


def median_seconds(runs: list[Run], count: int) -> float:
    return median(seconds for _, seconds, _ in calmest(runs, count))


def thread_limits(threads: int) -> dict[str, str]:
    """The environment for a peer's process."""
    return os.environ | {"POLARS_MAX_THREADS": str(threads), "TOKIO_WORKER_THREADS": str(threads)}
