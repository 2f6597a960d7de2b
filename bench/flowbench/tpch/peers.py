"""Times one query on one peer, in a process of its own: `peers ENGINE FOLDER THREADS REPEATS QUERY`."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from ..timing import timed_runs
from .answers import plain_rows
from .frames import Frames
from .sql import queries

TABLES = ["part", "supplier", "partsupp", "customer", "orders", "lineitem", "nation", "region"]
# Runs a query to a result in memory, and turns that into rows, which is not timed.
Engine = tuple[Callable[[str], Any], Callable[[Any], Any]]


def arrow_rows(table: Any) -> Any:
    return pl.DataFrame(table).rows()


@contextmanager
def started(engine: str, folder: Path, threads: int) -> Iterator[Engine]:
    paths = {name: str(folder / f"{name}.parquet") for name in TABLES}
    suppliers = pl.scan_parquet(paths["supplier"]).select(pl.len()).collect().item()
    sql = queries(suppliers)
    if engine == "DuckDB":
        import duckdb

        database = duckdb.connect(config={"threads": threads})
        database.execute("SET parquet_metadata_cache = true; SET enable_progress_bar = false")
        for name, path in paths.items():
            database.read_parquet(path).create_view(name)
        yield lambda query: database.sql(sql[query]).to_arrow_table(), arrow_rows
    elif engine == "DataFusion":
        import datafusion

        session = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(threads))
        for name, path in paths.items():
            session.register_parquet(name, path)
        yield lambda query: session.sql(sql[query]).to_arrow_table(), arrow_rows
    elif engine == "Hyper":
        import tableauhyperapi as hyper

        from ..peers.with_hyper import connected

        link = connected(threads)
        for name, path in paths.items():
            link.execute_command(f"CREATE TEMP EXTERNAL TABLE {name} FOR {hyper.escape_string_literal(path)}")

        def run(query: str) -> None:
            link.execute_command("DROP TABLE IF EXISTS result")
            link.execute_command(f"CREATE TEMP TABLE result AS {sql[query]}")

        yield run, lambda _: link.execute_list_query("SELECT * FROM result")
    else:
        frames = Frames(folder, suppliers)
        chosen: Any = engine.removeprefix("Polars ")
        yield lambda query: frames.query(query)().collect(engine=chosen), pl.DataFrame.rows


def main(engine: str, folder: str, threads: str, repeats: str, query: str) -> None:
    with started(engine, Path(folder), int(threads)) as (run, as_rows):
        runs, result = timed_runs(lambda: run(query), int(repeats))
        print(json.dumps({"runs": runs, "rows": plain_rows(as_rows(result))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
