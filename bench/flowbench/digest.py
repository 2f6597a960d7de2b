"""A summary of a result that does not depend on its row order, to check that engines agree."""

import math

import polars as pl


def digest(result: pl.DataFrame, keys: int) -> list[float]:
    """The row count, and each column's sum with every row weighted by a hash of its key."""

    def plain(column: pl.Series) -> pl.Series:
        if column.dtype.is_numeric() or column.dtype == pl.Date:
            return column.cast(pl.Float64).fill_nan(None)
        return (column.cast(pl.String).hash() % 1009).cast(pl.Float64)

    columns = [plain(column).fill_null(0).rename(str(at)) for at, column in enumerate(result.iter_columns())]
    weights = (pl.DataFrame(columns[:keys]).hash_rows() % 1009 + 1).cast(pl.Float64)
    return [len(result), *(float((column * weights).sum()) for column in columns)]


def agree(ours: list[float], theirs: list[float]) -> bool:
    # Some peers keep only six places of a mean of decimals, so this is no tighter.
    return ours[0] == theirs[0] and all(math.isclose(a, b, rel_tol=2e-5) for a, b in zip(ours, theirs, strict=True))
