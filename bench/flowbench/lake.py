"""Folders of many small files: reading 10,000 of them beside DuckDB, and writing 10,000 partitions."""

import argparse
import hashlib
import os
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

from .data import stem_of
from .paths import BINARIES, DATA
from .process import measure, scratch
from .report import machine, row
from .speed import Runner
from .timing import median_seconds, timed_runs

FILES = 10_000
CONDITIONS = {"lake_all": "true", "lake_one": "shop = 421"}


def reading(threads: int, repeats: int) -> None:
    """Each run lists the folders afresh. DuckDB keeps the footers from run to run, and Flow does not."""
    folder = stem_of("lake", FILES)
    database = duckdb.connect(config={"threads": threads})
    database.execute("SET parquet_metadata_cache = true; SET enable_progress_bar = false")
    row("Job", "Flow ms", "DuckDB ms", "Ratio", is_header=True)
    for job, condition in CONDITIONS.items():
        result = DATA / "result.parquet"
        ours = Runner(FILES, threads, repeats).ours(job, "lake", result).seconds
        query = (
            f"SELECT kind, sum(units)::BIGINT, max(shop) FROM read_parquet('{folder}/*/*.parquet', "
            f"hive_partitioning = true, hive_types = {{shop: BIGINT}}) WHERE {condition} GROUP BY kind"
        )
        runs, rows = timed_runs(partial(lambda query: database.sql(query).fetchall(), query), repeats)
        if sorted(rows) != sorted(pl.read_parquet(result).rows()):
            raise SystemExit(f"DuckDB and Flow disagree on {job}")
        theirs = median_seconds(runs, repeats)
        row(job, f"{ours * 1000:.0f}", f"{theirs * 1000:.0f}", f"**{theirs / ours:.2f}**")


def digest_of(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*.parquet")):
        digest.update(bytes(path.relative_to(folder)) + path.read_bytes())
    return digest.hexdigest()


def writing() -> None:
    source = stem_of("events", 6_000_000).with_suffix(".csv")
    print("\n6 million rows to 10,000 partitions of Parquet, with a limit of 256MB and 256 open files.\n")
    row("Threads", "Seconds", "Peak MB", "Folders", is_header=True)
    digests = set()
    for threads in (1, 2, 8):
        output = scratch() / "out"
        flags = ["--memory", "256MB", "--threads", threads, "--format", "parquet", "--output", f"{output}/"]
        run = measure("sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", BINARIES / "large", "partitions", source, *flags)
        digests.add(digest_of(output))
        row(threads, f"{run.seconds:.1f}", f"{run.megabytes:.0f}", len(os.listdir(output)))
    scratch()
    if len(digests) > 1:
        raise SystemExit("the bytes depend on the threads")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["reading", "writing"], help="reading or writing")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print(f"{machine()}; DuckDB {duckdb.__version__}.\n")
    if "reading" in options.parts:
        reading(options.threads, options.repeats)
    if "writing" in options.parts:
        writing()


if __name__ == "__main__":
    main()
