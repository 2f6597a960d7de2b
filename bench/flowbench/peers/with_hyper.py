"""Hyper, which compiles its queries, and codes the text of its tables by itself."""

import atexit
import tempfile

import polars as pl
import tableauhyperapi as hyper

from ..jobs import HYPER_LACKS, HYPER_SQL, Job
from .common import TEXT_FILES, CannotError, Prepared, files_of


def connected(threads: int) -> hyper.Connection:
    """The server ends with this process."""
    folder = tempfile.TemporaryDirectory()
    settings = {"log_config": "", "hard_concurrent_query_thread_limit": str(threads)}
    server = hyper.HyperProcess(hyper.Telemetry.DO_NOT_SEND_USAGE_DATA_TO_TABLEAU, parameters=settings)
    link = hyper.Connection(server.endpoint, f"{folder.name}/tables.hyper", hyper.CreateMode.CREATE)
    for end in [folder.cleanup, server.close, link.close]:
        atexit.register(end)
    return link


class Hyper:
    def __init__(self, stem: str, threads: int) -> None:
        self.stem, self.link = stem, connected(threads)
        self.loaded: dict[str, str] = {}

    def prepare(self, job: Job) -> Prepared:
        if job.name in HYPER_LACKS:
            raise CannotError
        execute, quoted = self.link.execute_command, hyper.escape_string_literal
        for name, path in files_of(job, self.stem).items():
            if self.loaded.get(name) != path:
                execute(f"DROP TABLE IF EXISTS {name}")
                execute(f"CREATE TABLE {name} AS SELECT * FROM external({quoted(path)})")
                self.loaded[name] = path
        if job.file == ".parquet":
            execute(f"CREATE TEMP EXTERNAL TABLE x FOR {quoted(self.stem + job.file)}")
        elif job.file:
            separator, types = TEXT_FILES[job.name]
            columns = ", ".join(
                f'"{name}" {kind.replace("double", "double precision")}' for name, kind in types.items()
            )
            options = f"FORMAT => 'csv', HEADER => true, DELIMITER => '{separator}'"
            execute(f"CREATE TEMP EXTERNAL TABLE x ({columns}) FOR {quoted(self.stem + job.file)} WITH ({options})")

        def run() -> None:
            execute("DROP TABLE IF EXISTS result")
            execute(f"CREATE TEMP TABLE result AS {HYPER_SQL.get(job.name, job.sql)}")

        def as_frame(_: None) -> pl.DataFrame:
            with tempfile.TemporaryDirectory() as folder:
                execute(f"COPY result TO '{folder}/result.parquet' WITH (FORMAT => 'parquet')")
                return pl.read_parquet(f"{folder}/result.parquet")

        return run, as_frame
