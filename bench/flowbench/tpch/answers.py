"""Whether two engines gave the same rows. Ties may come in any order."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

Rows = list[list[Any]]


def plain_rows(rows: Iterable[Iterable[Any]]) -> Rows:
    return [[float(cell) if isinstance(cell, int | float | Decimal) else str(cell) for cell in row] for row in rows]


def same_rows(ours: Rows, theirs: Rows) -> bool:
    def texts_first(row: list[Any]) -> list[Any]:
        return [cell for cell in row if isinstance(cell, str)] + [cell for cell in row if not isinstance(cell, str)]

    def is_same(a: Any, b: Any) -> bool:
        # Some peers keep only six places of a mean of decimals, or two of a product.
        if isinstance(a, str) or a.is_integer() and b.is_integer():
            return bool(a == b)
        return math.isclose(a, b, rel_tol=2e-5)

    pairs = zip(sorted(map(texts_first, ours)), sorted(map(texts_first, theirs)), strict=False)
    return len(ours) == len(theirs) and all(is_same(a, b) for rows in pairs for a, b in zip(*rows, strict=True))
