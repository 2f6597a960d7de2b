"""Times every job on every engine in turn, checks that the answers agree, and prints the table."""

import argparse
import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass, replace
from importlib.metadata import version
from importlib.util import find_spec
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

PACKAGES = {"Polars": "polars", "DuckDB": "duckdb", "DataFusion": "datafusion", "Hyper": "tableauhyperapi"}
PEERS = [name for name, package in PACKAGES.items() if find_spec(package)]
COLUMNS = ["Job", "Flow", *PEERS, "Ratio", "Flow MB", "Peer MB", "1 thread", "Serial", "Read once"]
# Two times that are close can be told apart only over several rounds, since the machine's speed drifts.
ROUNDS = 9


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

    def output_of(self, command: list[Any]) -> list[dict[str, Any]]:
        environment = thread_limits(self.threads)
        done = subprocess.run([str(word) for word in command], env=environment, stdout=subprocess.PIPE, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def timing(self, output: dict[str, Any]) -> Timing:
        """Of the runs from which the host took least."""
        _, seconds, busy = zip(*calmest(output["runs"], self.repeats), strict=True)
        idle = max(0, self.threads * sum(seconds) - sum(busy)) / max(self.threads - 1, 1)
        return Timing(median(seconds), output["peak"], idle / max(sum(busy), 1e-9))

    def ours(self, name: str, dataset: str, result: Path | str = "") -> Timing:
        own = self.output_of(
            [BINARIES / "timed", name, stem_of(dataset, self.rows), result, self.threads, self.repeats]
        )
        return self.timing(own[-1])

    def peers(self, jobs: list[Job], digests: dict[str, list[float]]) -> dict[str, dict[str, Timing]]:
        """By job and peer, the fastest of its loadings and engines. The jobs have one dataset."""
        stem = stem_of(jobs[0].dataset, self.rows)
        with_text = [job for job in jobs if job.tables and job.reads_text]
        found: dict[str, dict[str, Timing]] = {job.label: {} for job in jobs}
        loadings = [(f"{peer} coded", with_text) for peer in PEERS if peer != "Hyper"] + [
            (peer, jobs) for peer in PEERS
        ]
        for engine, own in (loading for loading in loadings if loading[1]):
            best = [f"{job.label}={min((t.seconds for t in found[job.label].values()), default='inf')}" for job in own]
            command = [sys.executable, "-m", "flowbench.peers", engine, stem, self.threads, self.repeats, *best]
            for theirs in self.output_of(command):
                label, peer, timing = theirs["job"], engine.removesuffix(" coded"), self.timing(theirs)
                if not agree(digests[label], theirs["digest"]):
                    sys.exit(f"{engine} and Flow disagree on {label}:\n{theirs['digest']}\n{digests[label]}")
                found[label][peer] = min(found[label].get(peer, timing), timing, key=lambda timing: timing.seconds)
        return found

    def compare(self, jobs: list[Job]) -> dict[str, float]:
        """Prints the rows of jobs that have one dataset, and gives the fastest peer's time over ours."""
        result = DATA / "result.parquet"
        ours, digests = {}, {}
        for job in jobs:
            ours[job.label] = self.ours(job.name, job.dataset, result)
            digests[job.label] = digest(pl.read_parquet(result), job.keys)
        peers = self.peers(jobs, digests)
        return {job.label: self.report(job, ours[job.label], peers[job.label]) for job in jobs}

    def report(self, job: Job, ours: Timing, peers: dict[str, Timing]) -> float:
        fastest = min(peers.values(), key=lambda timing: timing.seconds)
        alone = replace(self, threads=1, repeats=1).ours(job.name, job.dataset)
        limit = floor(job, stem_of(job.dataset, self.rows), self.threads)
        ratio = fastest.seconds / ours.seconds
        times = [f"{timing.seconds * 1000:.0f}" if timing else "" for timing in [ours, *map(peers.get, PEERS)]]
        memory = [f"{timing.peak / 1e6:.0f}" if timing.peak else "" for timing in [ours, fastest]]
        others = [f"{alone.seconds * 1000:.0f}", f"{ours.serial:.0%}", f"{limit * 1000:.0f}"]
        row(job.label, *times, f"**{ratio:.2f}**", *memory, *others)
        return ratio

    def against(self, command: str) -> None:
        """Holds jobs against another program, such as hand-written loops. It prints `JOB MILLISECONDS` for each."""
        rounds: dict[str, list[tuple[float, float]]] = {}
        for _ in range(ROUNDS):
            for label, theirs in map(str.split, subprocess.check_output(shlex.split(command), text=True).splitlines()):
                ours = self.ours(JOBS[label].name, JOBS[label].dataset).seconds * 1000
                rounds.setdefault(label, []).append((ours, float(theirs)))
        print()
        row("Job", "Flow", "Baseline", "Flow over the baseline", is_header=True)
        for label, times in rounds.items():
            own, base = map(median, zip(*times, strict=True))
            row(label, f"{own:.0f}", f"{base:.0f}", f"**{own / base:.2f}**")

    def overheads(self) -> None:
        pairs = {
            "A user's aggregator over the built-in": ("own_max", "builtin_max"),
            "With `accumulate` over without": ("csv_accumulate", "csv_group"),
            "A sum through a function over one in place": ("sum_of_function", "sum_in_place"),
        }
        for title, (own, base) in pairs.items():
            ratios = [self.ours(own, "g1").seconds / self.ours(base, "g1").seconds for _ in range(ROUNDS)]
            print(f"\n{title}: {median(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"some of {', '.join(JOBS)}")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="write the ratios to this SVG file")
    parser.add_argument("--baseline", help="a command that prints `JOB MILLISECONDS` for some jobs, to compare with")
    options = parser.parse_args()
    if unknown := set(options.jobs) - JOBS.keys():
        parser.error(f"no job {', '.join(unknown)}")
    runner = Runner(options.rows, options.threads, options.repeats)
    versions = ", ".join(f"{name} {version(name)}" for name in [*map(PACKAGES.__getitem__, PEERS), "numba"])
    print(
        f"{machine()}; {versions}. {options.rows:,} rows, {options.threads} threads, medians of {options.repeats} in ms.\n"
    )
    row(*COLUMNS, is_header=True)
    headline: dict[str, float] = {}
    for title, suite in SUITES.items():
        chosen = [job for job in suite if not options.jobs or job.label in options.jobs]
        ratios: dict[str, float] = {}
        for jobs in [chosen] if title and chosen else [[job] for job in chosen]:
            ratios |= runner.compare(jobs)
        if not title:
            headline |= ratios
        elif len(ratios) == len(suite):
            headline[title] = geometric_mean(ratios.values())
            row(
                f"**{title}**, geometric mean", "", *[""] * len(PEERS), f"**{headline[title]:.2f}**", "", "", "", "", ""
            )
    if options.baseline:
        runner.against(options.baseline)
    if not options.jobs:
        runner.overheads()
    if options.chart:
        options.chart.write_text(chart(headline))


if __name__ == "__main__":
    main()
