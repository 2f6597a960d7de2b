"""The time to merely read a job's input once, on the same threads: the limit for any engine."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from .jobs import Job

CHUNK = 1 << 20


def best_of_three(threads: int, work: Callable[[int], object]) -> float:
    def once() -> float:
        started = time.perf_counter()
        list(pool.map(work, range(threads)))
        return time.perf_counter() - started

    with ThreadPoolExecutor(threads) as pool:
        return min(once() for _ in range(3))


def read_file(path: Path, threads: int) -> float:
    def work(thread: int) -> None:
        buffer = bytearray(CHUNK)
        with open(path, "rb") as file:
            for offset in range(thread * CHUNK, path.stat().st_size, threads * CHUNK):
                os.preadv(file.fileno(), [buffer], offset)

    return best_of_three(threads, work)


def read_columns(job: Job, stem: Path, threads: int) -> float:
    """Sums as many bytes as the used columns hold, with 16 for a text or a decimal."""
    size = 0
    for suffix in job.tables.values():
        table = pl.scan_parquet(f"{stem}{suffix}.parquet").select(job.reads or pl.all())
        width = sum(
            4 if kind in (pl.Int32, pl.Date) else 8 if kind in (pl.Int64, pl.Float64) else 16
            for kind in table.collect_schema().dtypes()
        )
        size += width * table.select(pl.len()).collect().item()
    shares = np.array_split(np.ones(size // 8, np.int64), threads)
    return best_of_three(threads, lambda thread: shares[thread].sum())


def floor(job: Job, stem: Path, threads: int) -> float:
    return read_file(Path(f"{stem}{job.file}"), threads) if job.file else read_columns(job, stem, threads)
