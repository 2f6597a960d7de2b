"""Times TPC-H's queries from Parquet on every engine in turn, checks the answers, and prints the table."""

import argparse
import json
import os
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

import polars as pl

from ..paths import BINARIES, DATA
from ..report import machine, row
from ..timing import median_seconds, thread_limits
from .answers import Rows, plain_rows, same_rows

NUMBERS = [str(number) for number in range(1, 23)]
PACKAGES = {"DuckDB": "duckdb", "Polars": "polars", "DataFusion": "datafusion", "Hyper": "tableauhyperapi"}


def tables_at(scale: int) -> Path:
    folder = DATA / f"tpch_{scale}"
    if not (folder / "done").exists():
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", "--scale-factor", str(scale), "--output-dir", folder], check=True)
        (folder / "done").touch()
    return folder


def ours(job: str, folder: Path, threads: int, repeats: int) -> tuple[float, int, Rows]:
    """The seconds, the peak bytes and the answer."""
    result = DATA / "result.parquet"
    command = [BINARIES / "tpch", job, folder, result, threads, repeats]
    output = json.loads(subprocess.check_output([str(word) for word in command]))
    return median_seconds(output["runs"], repeats), output["peak"], plain_rows(pl.read_parquet(result).rows())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", nargs="*", default=[*NUMBERS, "sorted"], help="numbers, or `sorted`")
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    folder = tables_at(options.scale)
    names = [name for name, package in PACKAGES.items() if find_spec(package)]
    versions = ", ".join(f"{name} {version(PACKAGES[name])}" for name in names)
    print(f"{machine()}; {versions}. Scale {options.scale}, medians of {options.repeats} in ms.\n")
    row("Query", "Flow", *names, "Ratio", "Flow MB", "In SQL's order", "Its MB", is_header=True)
    ratios, total = {}, 0.0
    for query in options.queries:
        seconds, peak, answer = ours(query, folder, options.threads, options.repeats)
        in_order = ["", ""]
        if query in NUMBERS:
            own_seconds, own_peak, own_answer = ours(f"sql{query}", folder, options.threads, options.repeats)
            if not same_rows(answer, own_answer):
                sys.exit(f"the two forms of query {query} disagree")
            in_order = [f"{own_seconds * 1000:.0f}", f"{own_peak / 1e6:.0f}"]
        times = [time_peer(name, query, folder, answer, options) for name in names]
        ratio = min(times) / seconds
        if query in NUMBERS:
            ratios[query] = ratio
            total += seconds
        shown = [f"{own * 1000:.0f}" for own in [seconds, *times]]
        row(query, *shown, f"**{ratio:.2f}**", f"{peak / 1e6:.0f}", *in_order)
    if ratios:
        print(f"\nGeometric mean {geometric_mean(ratios.values()):.2f}; Flow's total {total:.2f} s")


def time_peer(name: str, query: str, folder: Path, answer: Rows, options: argparse.Namespace) -> float:
    """Polars has two engines, and the faster one on each query counts."""
    times = []
    for engine in ["Polars streaming", "Polars in-memory"] if name == "Polars" else [name]:
        command = [
            sys.executable,
            "-m",
            "flowbench.tpch.peers",
            engine,
            folder,
            options.threads,
            options.repeats,
            query,
        ]
        output = json.loads(
            subprocess.check_output([str(word) for word in command], env=thread_limits(options.threads))
        )
        if not same_rows(answer, output["rows"]):
            sys.exit(f"{engine} and Flow disagree on query {query}:\n{output['rows'][:3]}\n{answer[:3]}")
        times.append(median_seconds(output["runs"], options.repeats))
    return min(times)


if __name__ == "__main__":
    main()
