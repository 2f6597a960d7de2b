"""Other engines read what we write, and we read what they write. `cargo test --all-features` builds our side."""

import os
import struct
import subprocess
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
import pytest

JOBS = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target")) / "debug" / "test-jobs"
PUBLIC = os.environ.get("FLOW_PUBLIC_DATA")

MOMENTS = [datetime.fromisoformat(text) for text in ("1969-12-31T23:59:59.999999", "2024-02-29T06:00:00")]
TYPED = pa.table(
    {
        name: pa.array([*values, None], kind)
        for name, kind, values in [
            ("flag", pa.bool_(), [True, False]),
            ("tiny", pa.int8(), [-128, 127]),
            ("small", pa.int16(), [-32768, 5]),
            ("medium", pa.int32(), [-(2**31), 0]),
            ("large", pa.int64(), [-(2**63), 2**53 + 1]),
            ("byte", pa.uint8(), [0, 255]),
            ("unsigned", pa.uint64(), [1, 2**64 - 1]),
            ("single", pa.float32(), [0.1, -2.5e20]),
            ("double", pa.float64(), [0.1 + 0.2, 1e-300]),
            ("price", pa.decimal128(38, 4), [Decimal("-0.0007"), Decimal("1234567890123456789.2500")]),
            ("text", pa.string(), ["", 'żółw, "🐢"\nlonger than twelve bytes']),
            ("day", pa.date32(), [date(1500, 6, 1), date(9999, 12, 31)]),
            ("time", pa.time64("us"), [time(0, 0), time(23, 59, 59, 123456)]),
            ("moment", pa.timestamp("us"), MOMENTS),
            ("instant", pa.timestamp("us", "UTC"), [moment.replace(tzinfo=UTC) for moment in MOMENTS]),
        ]
    }
)
NESTED = pa.table(
    {
        "numbers": [[1, None], [], None],
        "words": [[["a", "b"], []], None, [["c"]]],
        "pair": [{"_1": 1, "_2": "x"}, {"_1": 2, "_2": None}, None],
    }
)
TABLES = {"typed": TYPED, "nested": NESTED, "span": pa.table({"span": [timedelta(days=-3, microseconds=1), None]})}


def flow(job, source, output):
    subprocess.run([JOBS, job, source, "--quiet", "--output", output], check=True)
    return output


def write_ipc(table, path, new=pa.ipc.new_file, compression=None):
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, max_chunksize=2)


def with_duckdb(table):
    database = duckdb.connect()
    database.register("rows", table)
    return database


def duckdb_writer(options):
    return lambda table, path: with_duckdb(table).execute(f"COPY rows TO ? ({options})", [str(path)])


def duckdb_reader(function, options=""):
    def read(path, table):
        types = {name: kind for name, kind, *_ in with_duckdb(table).execute("DESCRIBE rows").fetchall()}
        return duckdb.sql(f"FROM {function}(?, columns = ? {options})", params=[str(path), types]).to_arrow_table()

    return read


def pyarrow_csv(path, table):
    convert = pa.csv.ConvertOptions(
        column_types=table.schema, strings_can_be_null=True, quoted_strings_can_be_null=False
    )
    return pa.csv.read_csv(path, parse_options=pa.csv.ParseOptions(newlines_in_values=True), convert_options=convert)


def without_exact_numbers_and_times(read):
    """These readers take JSON's numbers through a float, or have no parser for some times."""
    return lambda path, table: read(path, table.select(["flag", "tiny", "small", "medium", "large", "double", "text"]))


def pyarrow_json(path, table):
    return pa.json.read_json(path, parse_options=pa.json.ParseOptions(table.schema, unexpected_field_behavior="ignore"))


WRITERS = {
    **{
        f"pyarrow-{codec}.parquet": lambda table, path, codec=codec: pq.write_table(table, path, compression=codec)
        for codec in ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]
    },
    "pyarrow.arrow": write_ipc,
    "pyarrow-lz4.arrow": lambda table, path: write_ipc(table, path, compression="lz4"),
    "pyarrow.arrows": lambda table, path: write_ipc(table, path, pa.ipc.new_stream, "zstd"),
    "pyarrow.csv": pa.csv.write_csv,
    "polars.parquet": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "polars.arrow": lambda table, path: pl.from_arrow(table).write_ipc(path),
    "polars.csv": lambda table, path: pl.from_arrow(table).write_csv(path),
    "polars.jsonl": lambda table, path: pl.from_arrow(table).write_ndjson(path),
    "polars.json": lambda table, path: pl.from_arrow(table).write_json(path),
    "duckdb.parquet": duckdb_writer("FORMAT parquet"),
    "duckdb.csv.gz": duckdb_writer("FORMAT csv"),
    "duckdb.jsonl": duckdb_writer("FORMAT json"),
    "duckdb.json": duckdb_writer("FORMAT json, ARRAY true"),
}
READERS = {
    "pyarrow.parquet": lambda path, _: pq.read_table(path),
    "pyarrow.arrow": lambda path, _: pa.ipc.open_file(path).read_all(),
    "pyarrow.arrows": lambda path, _: pa.ipc.open_stream(path).read_all(),
    "pyarrow.csv": pyarrow_csv,
    "pyarrow.jsonl": without_exact_numbers_and_times(pyarrow_json),
    "polars.parquet": lambda path, _: pl.read_parquet(path).to_arrow(),
    "polars.arrow": lambda path, _: pl.read_ipc(path).to_arrow(),
    "polars.csv": lambda path, table: pl.read_csv(path, schema=pl.from_arrow(table).schema).to_arrow(),
    "polars.jsonl": without_exact_numbers_and_times(
        lambda path, table: pl.read_ndjson(path, schema=pl.from_arrow(table).schema).to_arrow()
    ),
    "duckdb.parquet": lambda path, _: duckdb.read_parquet(str(path)).to_arrow_table(),
    "duckdb.csv.zst": duckdb_reader("read_csv", ", header = true, allow_quoted_nulls = false"),
    "duckdb.jsonl": duckdb_reader("read_json"),
    "duckdb.json": duckdb_reader("read_json"),
}


def cases(files):
    """Text formats have no tuples or durations of their own, and DuckDB writes calendar intervals in their place."""
    columnar = (".parquet", ".arrow", ".arrows")
    pairs = [(job, name) for name in files for job in TABLES if job == "typed" or name.endswith(columnar)]
    return [pair for pair in pairs if files is READERS or pair != ("span", "duckdb.parquet")]


def assert_same(actual, expected):
    assert actual.num_columns
    for name in actual.column_names:
        assert actual[name].cast(expected[name].type).to_pylist() == expected[name].to_pylist(), name


@pytest.mark.parametrize(("job", "name"), cases(WRITERS))
def test_we_read_theirs(job, name, tmp_path):
    WRITERS[name](TABLES[job], tmp_path / name)
    assert_same(pa.ipc.open_file(flow(job, tmp_path / name, tmp_path / "out.arrow")).read_all(), TABLES[job])


@pytest.mark.parametrize(("job", "name"), cases(READERS))
def test_they_read_ours(job, name, tmp_path):
    write_ipc(TABLES[job], tmp_path / "in.arrow")
    assert_same(READERS[name](flow(job, tmp_path / "in.arrow", tmp_path / name), TABLES[job]), TABLES[job])


def attempt(job, source):
    return subprocess.run([JOBS, job, source, "--output", "-"], capture_output=True, text=True, check=False)


def write_int96(path, counts, unit):
    moment = pa.timestamp(unit)
    columns = {
        "at": pa.array([*counts, None], moment),
        "all": pa.array([counts, [], None], pa.list_(moment)),
        "pair": pa.array([*((1, count) for count in counts), None], pa.struct({"_1": pa.int64(), "_2": moment})),
    }
    pq.write_table(pa.table(columns), path, use_deprecated_int96_timestamps=True, store_schema=False)
    return path


@pytest.mark.parametrize(
    ("counts", "unit", "texts"),
    [
        ([1_700_000_000_123_456_789, -1], "ns", ["2023-11-14T22:13:20.123456789", "1969-12-31T23:59:59.999999999"]),
        ([253_370_764_800_000_001, -(10**16)], "us", ["9999-01-01T00:00:00.000001", "1653-02-10T06:13:20"]),
    ],
)
def test_int96_is_exact_at_any_depth(counts, unit, texts, tmp_path):
    done = attempt("moments", write_int96(tmp_path / "in.parquet", counts, unit))
    assert done.returncode == 0, done.stderr
    assert [done.stdout.count(text) for text in texts] == [3, 3]


def test_only_values_that_rows_hold_are_refused(tmp_path):
    """300 is no `u8`. It lies unused in a dictionary, and under a null list."""
    hidden = pa.ListArray.from_arrays([0, 1, 2], pa.array([300, 7]), mask=pa.array([True, False]))
    for keys, code in [([1, None], 0), ([1, 0], 1)]:
        small = pa.DictionaryArray.from_arrays(pa.array(keys), pa.array([300, 5]))
        write_ipc(pa.table({"small": small, "list": hidden}), tmp_path / "in.arrow")
        done = attempt("bytes", tmp_path / "in.arrow")
        assert done.returncode == code, done.stderr
        assert "row 2, column `small`" in done.stderr if code else done.stdout == "small,list\n5,\n,[7]\n"


def test_big_endian_arrow_is_refused(tmp_path):
    """pyarrow cannot write one, so the schema's byte order is pointed at a 1: the count of its fields."""
    write_ipc(TABLES["span"], tmp_path / "in.arrows", pa.ipc.new_stream)
    content = bytearray((tmp_path / "in.arrows").read_bytes())

    def slot(table, field):
        return table - struct.unpack_from("<i", content, table)[0] + 4 + 2 * field

    def follow(table, field):
        at = table + struct.unpack_from("<H", content, slot(table, field))[0]
        return at + struct.unpack_from("<I", content, at)[0]

    schema = follow(8 + struct.unpack_from("<I", content, 8)[0], 2)
    struct.pack_into("<H", content, slot(schema, 0), follow(schema, 1) - schema)
    (tmp_path / "in.arrows").write_bytes(content)
    assert "another byte order" in attempt("span", tmp_path / "in.arrows").stderr


PUBLIC_FILES = {
    "alltypes": ["alltypes_plain", "alltypes_plain.snappy", "alltypes_dictionary"],
    "decimal": ["int32_decimal", "int64_decimal", "fixed_length_decimal", "byte_array_decimal"],
    "customers": ["delta_encoding_optional_column"],
    "fruit": ["delta_length_byte_array"],
    "floats": ["byte_stream_split.zstd"],
    "booleans": ["rle_boolean_encoding"],
    "lz4": ["lz4_raw_compressed"],
    "pages": ["datapage_v2.snappy"],
    "nulls": ["int32_with_null_pages"],
    "nan": ["nan_in_stats"],
    "lists": ["list_columns"],
}
needs_public_data = pytest.mark.skipif(not PUBLIC, reason="FLOW_PUBLIC_DATA is not set")


@needs_public_data
@pytest.mark.parametrize(("job", "name"), [(job, name) for job, names in PUBLIC_FILES.items() for name in names])
def test_public_parquet_files(job, name, tmp_path):
    source = Path(PUBLIC, "parquet", f"{name}.parquet")
    ours, theirs = pa.ipc.open_file(flow(job, source, tmp_path / "out.arrow")).read_all(), pq.read_table(source)
    theirs = theirs.rename_columns([name.lower() for name in theirs.column_names]).select(ours.column_names)
    # As text, so that NaN equals NaN.
    assert str(ours.to_pylist()) == str(theirs.cast(ours.schema).to_pylist())


@needs_public_data
def test_public_int96_file():
    """Its last row is in the year 290,000, which a `DateTime` cannot hold."""
    source = Path(PUBLIC, "parquet", "int96_from_spark.parquet")
    done = attempt("int96", source)
    micros = [1704141296123456, 1704070800000000, 253402225200000000, 1735599600000000]
    moments = [datetime.fromtimestamp(0, UTC).replace(tzinfo=None) + timedelta(microseconds=count) for count in micros]
    assert done.stdout.splitlines() == ["a", *(moment.isoformat() for moment in moments), ""]
    assert "row 6" in done.stderr and "9089380393200000000" in done.stderr
