"""Times one job on one peer, in a process of its own: `peers ENGINE JOB STEM THREADS REPEATS`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .digest import digest
from .jobs import DUCKDB_SQL, JOBS, Job
from .timing import timed_runs

# Runs the job to a result in memory, and turns that into a frame, which is not timed.
Prepared = tuple[Callable[[], Any], Callable[[Any], pl.DataFrame]]

G1_TYPES = {"id1": "text", "id2": "text", "id3": "text"} | dict.fromkeys(["id4", "id5", "id6", "v1", "v2"], "integer")
TEXT_FILES = {
    "csv_group": (",", G1_TYPES | {"v3": "double"}),
    "monthly": (";", {"day": "date"} | dict.fromkeys(["produced", "used", "exported"], "decimal(18, 2)")),
    "words": ("\t", {"line": "text"}),
}
SIDE_SQL = "SELECT count(*) n, avg(n) a, stddev(n) b, min(n) c, max(n) d FROM (SELECT length(line) n FROM x)"


def scanned(job: Job, columns: Callable[[], dict[str, Any]]) -> Prepared:
    """The peers cannot express a clamped sum, so their sorted rows go through a compiled loop."""
    import numba

    def clamp(keys: np.ndarray, values: np.ndarray, is_keyed: bool) -> np.ndarray:
        totals, total = np.empty_like(values), 3
        for row in range(len(values)):
            if is_keyed and row > 0 and keys[row] != keys[row - 1]:
                total = 3
            totals[row] = total = min(max(total + values[row], 1), 5)
        return totals

    compiled = numba.njit(clamp)

    def run() -> dict[str, Any]:
        rows = columns()
        return rows | {"cum": compiled(np.asarray(rows["user_id"]), np.asarray(rows["valor"]), job.name == "scan")}

    return run, pl.DataFrame


def with_duckdb(job: Job, stem: str, threads: int) -> Prepared:
    import duckdb

    database = duckdb.connect(config={"threads": threads})
    # Only the scans depend on the order of rows.
    database.execute(f"SET preserve_insertion_order = {job.name.startswith('scan')}")
    for name, suffix in job.tables.items():
        database.execute(f"CREATE TABLE {name} AS FROM read_parquet(?)", [f"{stem}{suffix}.parquet"])
    if job.file == ".parquet":
        database.read_parquet(stem + job.file).create_view("x")
    elif job.file:
        separator, types = TEXT_FILES[job.name]
        database.read_csv(
            stem + job.file, sep=separator, header=job.file == ".csv", columns=types, auto_detect=False
        ).create_view("x")
    if job.name.startswith("scan"):
        return scanned(job, lambda: dict(database.execute(job.sql).fetchnumpy()))

    def run() -> None:
        database.execute(f"CREATE OR REPLACE TEMP TABLE result AS {DUCKDB_SQL.get(job.name, job.sql)}")
        if job.name == "words":
            database.execute(SIDE_SQL).fetchall()

    return run, lambda _: database.table("result").pl()


def with_datafusion(job: Job, stem: str, threads: int) -> Prepared:
    import datafusion
    import pyarrow as pa

    session = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(threads))
    for name, suffix in job.tables.items():
        batches = session.read_parquet(f"{stem}{suffix}.parquet").collect()
        session.register_record_batches(name, [batches[start::threads] for start in range(min(threads, len(batches)))])
    if job.file == ".parquet":
        session.register_parquet("x", stem + job.file)
    elif job.file:
        separator, types = TEXT_FILES[job.name]
        arrow = {"text": pa.string_view(), "integer": pa.int32(), "double": pa.float64(), "date": pa.date32()}
        schema = pa.schema((name, arrow.get(kind, pa.decimal128(18, 2))) for name, kind in types.items())
        session.register_csv(
            "x", stem + job.file, schema, has_header=job.file == ".csv", delimiter=separator, file_extension=job.file
        )

    def run() -> pa.Table:
        if job.name == "words":
            session.sql(SIDE_SQL).collect()
        return pa.Table.from_batches(session.sql(job.sql).collect())

    def columns() -> dict[str, Any]:
        table = run()
        return {name: table[name].to_numpy() for name in table.column_names}

    return scanned(job, columns) if job.name.startswith("scan") else (run, pl.DataFrame)


def depths(nodes: pl.LazyFrame, engine: Any) -> pl.DataFrame:
    rounds = [nodes.filter(pl.col("parent").is_null()).select("id", depth=pl.lit(0, pl.Int64)).collect()]
    while len(rounds[-1]):
        children = nodes.join(rounds[-1].lazy(), left_on="parent", right_on="id")
        rounds.append(children.select("id", pl.col("depth") + 1).collect(engine=engine))
    return pl.concat(rounds)


def with_polars(job: Job, stem: str, engine: Any) -> Prepared:
    tables = {name: pl.read_parquet(f"{stem}{suffix}.parquet").lazy() for name, suffix in job.tables.items()}
    if job.file == ".parquet":
        tables["x"] = pl.scan_parquet(stem + job.file)
    elif job.file:
        separator, types = TEXT_FILES[job.name]
        own: dict[str, Any] = {"text": pl.String, "integer": pl.Int32, "double": pl.Float64, "date": pl.Date}
        schema = {name: own.get(kind, pl.Decimal(18, 2)) for name, kind in types.items()}
        tables["x"] = pl.scan_csv(stem + job.file, separator=separator, has_header=job.file == ".csv", schema=schema)
    if job.polars is None:
        return lambda: depths(tables["x"], engine), pl.DataFrame
    queries = [job.polars(tables)]
    if job.name == "words":
        n = pl.col("line").str.len_bytes()
        queries.append(tables["x"].select(n=n.count(), a=n.mean(), b=n.std(), c=n.min(), d=n.max()))

    def run() -> pl.DataFrame:
        return pl.collect_all(queries, engine=engine)[0]

    return scanned(job, lambda: run().to_dict()) if job.name.startswith("scan") else (run, pl.DataFrame)


def peak_bytes() -> int:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) << 10


def main(engine: str, label: str, stem: str, threads: str, repeats: str) -> None:
    job = JOBS[label]
    if engine.startswith("Polars"):
        run, as_frame = with_polars(job, stem, engine.removeprefix("Polars "))
    else:
        run, as_frame = (with_duckdb if engine == "DuckDB" else with_datafusion)(job, stem, int(threads))
    Path("/proc/self/clear_refs").write_text("5")
    runs, result = timed_runs(run, int(repeats))
    print(json.dumps({"runs": runs, "peak": peak_bytes(), "digest": digest(as_frame(result), job.keys)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
