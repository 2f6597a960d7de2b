"""How time and memory grow with the input."""

import argparse
import re

from .data import stem_of
from .process import Measured, flow, scratch
from .report import machine, row


def best_run(job: str, dataset: str, rows: int) -> Measured:
    source = stem_of(dataset, rows).with_suffix(".csv")
    runs = [flow(job, source, "--max-rounds", 10**9, "--output", scratch() / "out.csv") for _ in range(3)]
    return min(runs, key=lambda run: run.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="some of filter, few_keys, tree, components")
    parser.add_argument("--rows", type=int, default=100_000_000)
    options = parser.parse_args()
    rows = options.rows
    print(f"{machine()}. Best of 3, on an input and on one a tenth of its size.\n")
    row("Job", "Input rows", "Seconds", "For a tenth", "Time grows", "Work grows", "Peak MB", is_header=True)
    jobs = [
        ("A filter", "filter", "events", rows),
        ("A group by with 7 keys", "few_keys", "events", rows),
        ("A chain, one row a round", "tree", "chain", rows // 1000),
        ("Connected components", "components", "graph", rows // 100),
    ]
    for title, job, dataset, size in (job for job in jobs if not options.jobs or job[1] in options.jobs):
        small, large = best_run(job, dataset, size // 10), best_run(job, dataset, size)
        # The rounds of a recursion may produce more than ten times the rows.
        produced = [int(count) for run in (small, large) for count in re.findall(r"produced = (\d+)", run.stderr)]
        work = produced[1] / produced[0] if produced else 10
        times = [f"{large.seconds:.2f}", f"{small.seconds:.2f}", f"{large.seconds / small.seconds:.1f}"]
        row(title, f"{size:,}", *times, f"{work:.1f}", f"{large.megabytes:.0f}")


if __name__ == "__main__":
    main()
