"""Times jobs on one dataset and one peer: `peers ENGINE STEM THREADS REPEATS JOB=SECONDS...`.

SECONDS is the fastest peer's time so far. It prints a line of JSON for each job, and for each of Polars's engines.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..digest import digest
from ..jobs import JOBS, Job
from ..timing import timed_runs
from .common import CannotError, Prepared


def ways_of(engine: str, stem: str, threads: int) -> list[Callable[[Job], Prepared]]:
    is_coded = engine.endswith(" coded")
    match engine.removesuffix(" coded"):
        case "DuckDB":
            from .with_duckdb import DuckDB

            return [DuckDB(stem, threads, is_coded).prepare]
        case "DataFusion":
            from .with_datafusion import DataFusion

            return [DataFusion(stem, threads, is_coded).prepare]
        case "Hyper":
            from .with_hyper import Hyper

            return [Hyper(stem, threads).prepare]
    from .with_polars import Polars

    polars = Polars(stem, is_coded)
    return [partial(polars.prepare, engine=own) for own in ["streaming", "in-memory"]]


def peak_bytes() -> int:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) << 10


def main(engine: str, stem: str, threads: str, repeats: str, *jobs: str) -> None:
    ways = ways_of(engine, stem, int(threads))
    for label, _, best in (job.partition("=") for job in jobs):
        for prepare in ways:
            try:
                run, as_frame = prepare(JOBS[label])
            except CannotError:
                continue
            Path("/proc/self/clear_refs").write_text("5")
            runs, result = timed_runs(run, int(repeats), float(best))
            # Hyper's memory is in another process.
            peak = 0 if engine == "Hyper" else peak_bytes()
            own = {"job": label, "runs": runs, "peak": peak, "digest": digest(as_frame(result), JOBS[label].keys)}
            print(json.dumps(own))
            del result


if __name__ == "__main__":
    main(*sys.argv[1:])
