"""Jobs ten times larger than their memory limit: time and peak with and without it, beside DuckDB's."""

import argparse
import filecmp
import sys

from .data import stem_of
from .process import flow, measure, scratch
from .report import machine, row

LIMIT = "256MB"
# SQL cannot express the scans, so DuckDB is given a plain running sum.
SQL = {
    "many_keys": "SELECT wide, count(*), sum(amount) FROM x GROUP BY wide",
    "sort": "SELECT id, time, amount FROM x ORDER BY time",
    "scan": "SELECT user, time, sum(valor) OVER (PARTITION BY user ORDER BY time ROWS UNBOUNDED PRECEDING) FROM x",
    "scan_one": "SELECT time, sum(valor) OVER (ORDER BY time ROWS UNBOUNDED PRECEDING) FROM x",
    "join": "SELECT a.id, a.amount, b.amount FROM x a JOIN x b ON a.wide = b.id",
    "tree": "WITH RECURSIVE t AS (SELECT id, 0 depth FROM x WHERE parent IS NULL "
    "UNION ALL SELECT x.id, depth + 1 FROM t JOIN x ON t.id = x.parent) FROM t",
}
DUCKDB = """
import duckdb, signal, sys
source, query, folder, limit, patience = sys.argv[1:]
signal.alarm(int(patience))
database = duckdb.connect(config={"memory_limit": limit, "temp_directory": folder, "preserve_insertion_order": False})
database.execute("SET enable_progress_bar = false")
database.read_csv(source).create_view("x")
database.sql(query).write_csv(folder + "/duckdb.csv")
"""


# A title, the job, the dataset and its size, and the extensions of the input and the output.
SHAPES = [
    ("400 cells of 1 MB, to Parquet", "copy_docs", "docs", 400, ".csv", ".parquet"),
    ("The same, to Arrow", "copy_docs", "docs", 400, ".csv", ".arrow"),
    ("20,000 cells of 20 KB, to Parquet", "copy_docs", "docs", 20_000, ".csv", ".parquet"),
    ("The same, to Arrow", "copy_docs", "docs", 20_000, ".csv", ".arrow"),
    ("500 columns, to Parquet", "copy_wide", "wide", 500, ".csv", ".parquet"),
    ("Cells of 100 KB, from one row group", "measure_docs", "docs", 4000, ".parquet", ".csv"),
    ("A join with 10 cells of 1 MB, each met 40 times", "join_few_docs", "few_docs", 10, ".csv", ".csv"),
    ("A join with 400 cells of 1 MB", "join_docs", "docs", 400, ".csv", ".csv"),
    ("A sort by cells of 1 MB", "sort_docs", "docs", 400, ".csv", ".csv"),
    ("An `explode` that repeats cells of 100 KB", "repeat_docs", "docs", 4000, ".csv", ".csv"),
    ("A `window` with `collect`", "window_lists", "one_key", 12_000, ".csv", ".csv"),
]


def shapes() -> None:
    print("\nLong cells and wide rows, with a limit of 64MB.\n")
    row("Job", "Seconds", "Peak MB", is_header=True)
    for title, job, dataset, size, extension, output in SHAPES:
        source = stem_of(dataset, size).with_suffix(extension)
        run = flow(job, source, "--memory", "64MB", "--threads", 2, "--output", scratch() / f"out{output}")
        row(title, f"{run.seconds:.1f}", f"{run.megabytes:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"some of {', '.join(SQL)}, or shapes")
    parser.add_argument("--rows", type=int, default=60_000_000)
    options = parser.parse_args()
    print(f"{machine()}.")
    chosen = [job for job in SQL if not options.jobs or job in options.jobs]
    if chosen:
        print(f"\nFrom CSV to CSV, with a limit of {LIMIT}.\n")
        row("Job", "Input GB", "Unlimited s", "Limited s", "Ratio", "Peak MB", "DuckDB s", "DuckDB MB", is_header=True)
    for job in chosen:
        stem = stem_of("tree_csv", options.rows * 5 // 6) if job == "tree" else stem_of("events", options.rows)
        source, folder = stem.with_suffix(".csv"), scratch()
        command = [job, source, source, "--quiet", "--spill-dir", folder, "--output"]
        free, limited = flow(*command, folder / "free.csv"), flow(*command, folder / "limited.csv", "--memory", LIMIT)
        if not filecmp.cmp(folder / "free.csv", folder / "limited.csv", shallow=False):
            sys.exit(f"{job} gives other bytes under the limit")
        patience = int(limited.seconds * 4) + 1
        peer = measure(sys.executable, "-c", DUCKDB, source, SQL[job], scratch(), LIMIT, patience, may_fail=True)
        outcome = (
            f"{peer.seconds:.1f}" if peer.succeeded else f"over {patience}" if peer.seconds > patience else "fails"
        )
        times = [f"{seconds:.1f}" for seconds in [free.seconds, limited.seconds, limited.seconds / free.seconds]]
        row(
            job,
            f"{source.stat().st_size / 1e9:.1f}",
            *times,
            f"{limited.megabytes:.0f}",
            outcome,
            f"{peer.megabytes:.0f}",
        )
    if not options.jobs or "shapes" in options.jobs:
        shapes()
    scratch()


if __name__ == "__main__":
    main()
