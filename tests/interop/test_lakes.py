"""Partitioned folders, structs, lists of structs and maps go both ways with other engines."""

import json
import os
import subprocess
import uuid

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_other_engines import JOBS, flow

PLACE = pa.struct([("name", pa.string()), ("lat", pa.float64())])
CITIES = ["São Paulo", "東京", None, "a/b=c%20+d", "Lima"]
VISITS = pa.table(
    {
        "id": range(5),
        "place": pa.array([{"name": "x", "lat": 0.1}, None, {"name": None, "lat": None}, None, None], PLACE),
        "stops": pa.array([[], [{"name": "é", "lat": -1.0}] * 2, None, [], []], pa.list_(PLACE)),
        "tags": pa.array([[("a", 1), ("b", None)], [], None, [], []], pa.map_(pa.string(), pa.int64())),
        "year": [2024, 2024, 2025, 2025, 2025],
        "city": CITIES,
    }
)


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    session = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    yield session
    session.stop()


def plain(rows):
    """In the order of their ids, with each map as a dict."""

    def pairs(tags):
        is_listed = isinstance(tags, list)
        return dict(tuple(pair.values()) if isinstance(pair, dict) else pair for pair in tags) if is_listed else tags

    return sorted(({**row, "tags": pairs(row["tags"])} for row in rows), key=lambda row: row["id"])


def ours(job, source, folder, *flags):
    subprocess.run([JOBS, job, source, "--quiet", "--format", "parquet", "--output", f"{folder}/", *flags], check=True)


@pytest.fixture
def source(tmp_path):
    pq.write_table(VISITS, tmp_path / "visits.parquet")
    return tmp_path / "visits.parquet"


@pytest.mark.parametrize("engine", ["duckdb", "polars", "pyarrow", "spark"])
def test_we_read_their_folders_and_replace_their_partitions(engine, source, tmp_path, request):
    lake, keys = tmp_path / "lake", ["year", "city"]
    if engine == "duckdb":
        duckdb.sql(f"COPY (FROM '{source}') TO '{lake}' (FORMAT parquet, PARTITION_BY (year, city))")
    elif engine == "polars":
        pl.read_parquet(source).write_parquet(lake, partition_by=keys)
    elif engine == "pyarrow":
        pq.write_to_dataset(VISITS, lake, partition_cols=keys)
    else:
        request.getfixturevalue("spark").read.parquet(str(source)).write.partitionBy(*keys).parquet(str(lake))
    for _ in range(2):
        lines = flow("visits", lake, tmp_path / "out.jsonl").read_text().splitlines()
        assert plain(map(json.loads, lines)) == plain(VISITS.to_pylist())
        ours("lake", source, lake, "--replace-partitions")


@pytest.mark.parametrize("engine", ["duckdb", "polars", "pyarrow", "spark"])
def test_they_read_our_folders(engine, source, tmp_path, request):
    lake = tmp_path / "lake"
    ours("lake", source, lake)
    if engine == "duckdb":
        table = duckdb.sql(f"FROM read_parquet('{lake}/**/*.parquet', hive_partitioning = true)").to_arrow_table()
        assert pa.types.is_map(table.schema.field("tags").type)
        rows = table.to_pylist()
    elif engine == "polars":
        rows = pl.read_parquet(lake, hive_partitioning=True).to_dicts()
    elif engine == "pyarrow":
        import pyarrow.dataset

        rows = pyarrow.dataset.dataset(lake, partitioning="hive").to_table().to_pylist()
    else:
        rows = [
            row.asDict(recursive=True) for row in request.getfixturevalue("spark").read.parquet(str(lake)).collect()
        ]
    assert plain(rows) == plain(VISITS.to_pylist())


def test_uuids_and_bytes(tmp_path):
    own = uuid.UUID("0123e456-e89b-12d3-a456-4266141740ff")
    rows = f"VALUES ('{own}'::UUID, '{own}'::UUID, '\\x00\\xFF'::BLOB), (NULL, NULL, NULL)"
    duckdb.sql(f"COPY (FROM ({rows}) t(text, number, blob)) TO '{tmp_path}/ids.parquet'")
    lines = flow("ids", tmp_path / "ids.parquet", tmp_path / "out.jsonl").read_text().splitlines()
    assert [list(json.loads(line).values()) for line in lines] == [[str(own), own.int, [0, 255]], [None] * 3]
