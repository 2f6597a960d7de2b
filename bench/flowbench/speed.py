"""Times every job on every engine in turn, checks that the answers agree, and prints the table."""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import polars as pl

from .data import stem_of
from .digest import agree, digest
from .floor import floor
from .jobs import JOBS, SUITES, Job
from .paths import BINARIES, DATA
from .report import chart, machine, row
from .timing import calmest, thread_limits

# Polars has two engines, and the faster one on each job counts.
PEERS = ["DuckDB", "Polars streaming", "Polars in-memory", "DataFusion"]
COLUMNS = [
    "Job",
    "Flow",
    "DuckDB",
    "Polars",
    "DataFusion",
    "Ratio",
    "Flow MB",
    "Peer MB",
    "1 thread",
    "Serial",
    "Read once",
]


@dataclass
class Timing:
    seconds: float
    peak: int
    # The share of the processor time that was spent with a thread idle.
    serial: float


@dataclass
class Runner:
    rows: int
    threads: int
    repeats: int

    def output_of(self, command: list[Any]) -> dict[str, Any]:
        environment = thread_limits(self.threads)
        done = subprocess.run([str(word) for word in command], env=environment, stdout=subprocess.PIPE, check=True)
        return dict(json.loads(done.stdout.splitlines()[-1]))

    def timing(self, output: dict[str, Any]) -> Timing:
        """Of the runs from which the host took least."""
        _, seconds, busy = zip(*calmest(output["runs"], self.repeats), strict=True)
        idle = max(0, self.threads * sum(seconds) - sum(busy)) / max(self.threads - 1, 1)
        return Timing(median(seconds), output["peak"], idle / max(sum(busy), 1e-9))

    def ours(self, name: str, dataset: str, result: Path | str = "") -> Timing:
        own = self.output_of(
            [BINARIES / "timed", name, stem_of(dataset, self.rows), result, self.threads, self.repeats]
        )
        return self.timing(own)

    def peer(self, engine: str, job: Job, expected: list[float]) -> Timing:
        arguments = [engine, job.label, stem_of(job.dataset, self.rows), self.threads, self.repeats]
        theirs = self.output_of([sys.executable, "-m", "flowbench.peers", *arguments])
        if not agree(expected, theirs["digest"]):
            sys.exit(f"{engine} and Flow disagree on {job.label}:\n{theirs['digest']}\n{expected}")
        return self.timing(theirs)

    def compare(self, job: Job) -> float:
        """Prints the job's row, and gives the fastest peer's time over ours."""
        result = DATA / "result.parquet"
        ours = self.ours(job.name, job.dataset, result)
        expected = digest(pl.read_parquet(result), job.keys)
        duckdb, streaming, in_memory, datafusion = (self.peer(engine, job, expected) for engine in PEERS)
        peers = [duckdb, min(streaming, in_memory, key=lambda timing: timing.seconds), datafusion]
        fastest = min(peers, key=lambda timing: timing.seconds)
        alone = replace(self, threads=1, repeats=min(self.repeats, 3)).ours(job.name, job.dataset)
        limit = floor(job, stem_of(job.dataset, self.rows), self.threads)
        ratio = fastest.seconds / ours.seconds
        times = [f"{timing.seconds * 1000:.0f}" for timing in [ours, *peers]]
        memory = [f"{timing.peak / 1e6:.0f}" for timing in [ours, fastest]]
        row(
            job.label,
            *times,
            f"**{ratio:.2f}**",
            *memory,
            f"{alone.seconds * 1000:.0f}",
            f"{ours.serial:.0%}",
            f"{limit * 1000:.0f}",
        )
        return ratio

    def overheads(self) -> None:
        runner = replace(self, repeats=self.repeats * 3)
        pairs = {
            "A user's aggregator over the built-in": ("own_max", "builtin_max"),
            "With `accumulate` over without": ("csv_accumulate", "csv_group"),
        }
        for title, (own, base) in pairs.items():
            print(f"\n{title}: {runner.ours(own, 'g1').seconds / runner.ours(base, 'g1').seconds:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"some of {', '.join(JOBS)}")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="write the ratios to this SVG file")
    options = parser.parse_args()
    if unknown := set(options.jobs) - JOBS.keys():
        parser.error(f"no job {', '.join(unknown)}")
    runner = Runner(options.rows, options.threads, options.repeats)
    versions = ", ".join(f"{name} {version(name)}" for name in ["duckdb", "polars", "datafusion", "numba"])
    print(
        f"{machine()}; {versions}. {options.rows:,} rows, {options.threads} threads, medians of {options.repeats} in ms.\n"
    )
    row(*COLUMNS, is_header=True)
    headline: dict[str, float] = {}
    for title, suite in SUITES.items():
        ratios = {job.label: runner.compare(job) for job in suite if not options.jobs or job.label in options.jobs}
        if not title:
            headline |= ratios
        elif len(ratios) == len(suite):
            headline[title] = geometric_mean(ratios.values())
            row(f"**{title}**, geometric mean", "", "", "", "", f"**{headline[title]:.2f}**", "", "", "", "", "")
    if not options.jobs:
        runner.overheads()
    if options.chart:
        options.chart.write_text(chart(headline))


if __name__ == "__main__":
    main()
