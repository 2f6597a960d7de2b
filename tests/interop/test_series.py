"""Time series and reports give DuckDB's answers. The jobs are in `tests/jobs/main.rs`."""

import os
import subprocess
from pathlib import Path

import duckdb
import pytest

JOBS = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target")) / "debug" / "test-jobs"

# No two of a user's payments fall on one day, as SQL does not say which of them an as-of join takes.
EVENTS = """
    SELECT id, CASE WHEN id % 9 > 0 THEN id // 8 END AS parent, (hash(id) % 120)::BIGINT AS user,
        DATE '2024-01-01' + (hash(id + 1e6) % 366)::INT AS day, (hash(id + 2e6) % 7)::BIGINT - 3 AS valor,
        (hash(id + 3e6) % 400 + 0.25)::DECIMAL(9, 2) AS price, 0.5 AS weight, 'note' AS note
    FROM range(6000) AS ids(id)
    QUALIFY valor < 3 OR row_number() OVER (PARTITION BY user, day, valor ORDER BY id) = 1
"""


@pytest.fixture
def database(tmp_path):
    database = duckdb.connect()
    database.execute(f"CREATE TABLE events AS {EVENTS}")
    database.execute("COPY events TO ?", [str(tmp_path / "events.csv")])
    return database


def run(job, folder):
    output = folder / "out.csv"
    subprocess.run([JOBS, job, folder / "events.csv", "--signs", folder, "--output", output], check=True)
    return output


def assert_same_rows(database, path, query):
    expected = database.sql(query)
    types = dict(zip(expected.columns, map(str, expected.types), strict=True))
    actual = database.execute("FROM read_csv(?, types = ?) ORDER BY ALL", [str(path), types]).fetchall()
    assert actual and actual == expected.order("ALL").fetchall()


def test_as_of_and_range_joins_and_frames(database, tmp_path):
    query = """
        SELECT e.id, r.id AS start, p.price AS paid,
            sum(e.price) OVER (rows_of_user ROWS 2 PRECEDING) AS last_three,
            count(*) OVER (rows_of_user ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) AS later,
            median(e.valor) OVER (PARTITION BY e.user ORDER BY e.day RANGE INTERVAL 30 DAYS PRECEDING) AS month,
            cume_dist() OVER rows_of_user AS share, percent_rank() OVER rows_of_user AS standing,
            ntile(3) OVER rows_of_user AS tile
        FROM events e
        ASOF LEFT JOIN (FROM events WHERE valor = 3) p ON e.user = p.user AND e.day > p.day
        LEFT JOIN (FROM events WHERE id % 50 = 0) r ON e.id >= r.id AND e.id < r.id + 70
        WINDOW rows_of_user AS (PARTITION BY e.user ORDER BY e.day, e.id, r.id)
    """
    assert_same_rows(database, run("series", tmp_path), query)


def test_pivot_tee_and_nulls(database, tmp_path):
    query = """
        PIVOT (
            SELECT *, date_trunc('week', day)::DATE AS week FROM events
            WHERE parent < 9 OR price > 100.25 AND day < '2024-11-01'
        )
        ON valor IN (-1 AS down, 1 AS up) USING count(*) AS n, sum(parent + id) AS total GROUP BY week
    """
    assert_same_rows(database, run("pivot", tmp_path), query)
    assert_same_rows(database, tmp_path / "negative.csv", "SELECT id, price FROM events WHERE valor < 0")
    assert_same_rows(database, tmp_path / "users/*", "SELECT user, sum(price) AS price_sum FROM events GROUP BY user")
