"""The queries as Polars' lazy frames, ordered by hand: filters first, and the small tables joined first."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from pathlib import Path

import polars as pl
from polars import col as c

from ..jobs import pricing_summary
from .sql import BRANDS

REVENUE = c.l_extendedprice * (1 - c.l_discount)


def during(column: pl.Expr, start: date, end: date) -> pl.Expr:
    return column.is_between(start, end, closed="left")


def real(number: pl.Expr) -> pl.Expr:
    return number.cast(pl.Float64)


class Frames:
    """A method for each query. `suppliers` is the scale factor in ten-thousandths."""

    def __init__(self, folder: Path | str, suppliers: int) -> None:
        self.folder = folder
        self.suppliers = suppliers

    def query(self, name: str) -> Callable[[], pl.LazyFrame]:
        method: Callable[[], pl.LazyFrame] = getattr(self, f"q{name}")
        return method

    def table(self, name: str, *conditions: pl.Expr) -> pl.LazyFrame:
        table = pl.scan_parquet(f"{self.folder}/{name}.parquet")
        return table.filter(*conditions) if conditions else table

    def nations_in(self, region: str) -> pl.LazyFrame:
        regions = self.table("region", c.r_name == region)
        return regions.join(self.table("nation"), left_on="r_regionkey", right_on="n_regionkey")

    def suppliers_in(self, nations: pl.LazyFrame) -> pl.LazyFrame:
        return self.table("supplier").join(nations, left_on="s_nationkey", right_on="n_nationkey")

    def q1(self) -> pl.LazyFrame:
        return pricing_summary({"x": self.table("lineitem")})

    def q2(self) -> pl.LazyFrame:
        return (
            self.table("part", c.p_size == 15, c.p_type.str.ends_with("BRASS"))
            .join(self.table("partsupp"), left_on="p_partkey", right_on="ps_partkey")
            .join(self.suppliers_in(self.nations_in("EUROPE")), left_on="ps_suppkey", right_on="s_suppkey")
            .filter(c.ps_supplycost == c.ps_supplycost.min().over("p_partkey"))
            .select("s_acctbal", "s_name", "n_name", "p_partkey", "p_mfgr", "s_address", "s_phone", "s_comment")
            .sort("s_acctbal", "n_name", "s_name", "p_partkey", descending=[True, False, False, False])
            .head(100)
        )

    def q3(self) -> pl.LazyFrame:
        day = date(1995, 3, 15)
        return (
            self.table("customer", c.c_mktsegment == "BUILDING")
            .join(self.table("orders", c.o_orderdate < day), left_on="c_custkey", right_on="o_custkey")
            .join(self.table("lineitem", c.l_shipdate > day), left_on="o_orderkey", right_on="l_orderkey")
            .group_by("o_orderkey", "o_orderdate", "o_shippriority")
            .agg(revenue=REVENUE.sum())
            .select("o_orderkey", "revenue", "o_orderdate", "o_shippriority")
            .sort("revenue", "o_orderdate", descending=[True, False])
            .head(10)
        )

    def q4(self) -> pl.LazyFrame:
        late = self.table("lineitem", c.l_commitdate < c.l_receiptdate)
        return (
            self.table("orders", during(c.o_orderdate, date(1993, 7, 1), date(1993, 10, 1)))
            .join(late, left_on="o_orderkey", right_on="l_orderkey")
            .unique(["o_orderkey", "o_orderpriority"])
            .group_by("o_orderpriority")
            .len()
            .sort("o_orderpriority")
        )

    def q5(self) -> pl.LazyFrame:
        orders = self.table("orders", during(c.o_orderdate, date(1994, 1, 1), date(1995, 1, 1)))
        return (
            self.nations_in("ASIA")
            .join(self.table("customer"), left_on="n_nationkey", right_on="c_nationkey")
            .join(orders, left_on="c_custkey", right_on="o_custkey")
            .join(self.table("lineitem"), left_on="o_orderkey", right_on="l_orderkey")
            .join(self.table("supplier"), left_on=["l_suppkey", "n_nationkey"], right_on=["s_suppkey", "s_nationkey"])
            .group_by("n_name")
            .agg(revenue=REVENUE.sum())
            .sort("revenue", descending=True)
        )

    def q6(self) -> pl.LazyFrame:
        shipped = during(c.l_shipdate, date(1994, 1, 1), date(1995, 1, 1))
        discounted = c.l_discount.is_between(pl.lit(Decimal("0.05")), pl.lit(Decimal("0.07")))
        items = self.table("lineitem", shipped, discounted, c.l_quantity < 24)
        return items.select((c.l_extendedprice * c.l_discount).sum())

    def q7(self) -> pl.LazyFrame:
        nations = self.table("nation", c.n_name.is_in(["FRANCE", "GERMANY"]))
        orders = (
            self.table("customer")
            .join(nations, left_on="c_nationkey", right_on="n_nationkey")
            .join(self.table("orders"), left_on="c_custkey", right_on="o_custkey")
            .select("o_orderkey", customer="n_name")
        )
        return (
            self.table("lineitem", during(c.l_shipdate, date(1995, 1, 1), date(1997, 1, 1)))
            .join(self.suppliers_in(nations), left_on="l_suppkey", right_on="s_suppkey")
            .join(orders, left_on="l_orderkey", right_on="o_orderkey")
            .filter(c.n_name != c.customer)
            .group_by("n_name", "customer", year=c.l_shipdate.dt.year())
            .agg(revenue=REVENUE.sum())
            .sort("n_name", "customer", "year")
        )

    def q8(self) -> pl.LazyFrame:
        orders = self.table("orders", during(c.o_orderdate, date(1995, 1, 1), date(1997, 1, 1)))
        return (
            self.table("part", c.p_type == "ECONOMY ANODIZED STEEL")
            .join(self.table("lineitem"), left_on="p_partkey", right_on="l_partkey")
            .join(orders, left_on="l_orderkey", right_on="o_orderkey")
            .join(self.table("customer"), left_on="o_custkey", right_on="c_custkey")
            .join(self.nations_in("AMERICA").select("n_nationkey"), left_on="c_nationkey", right_on="n_nationkey")
            .join(self.suppliers_in(self.table("nation")), left_on="l_suppkey", right_on="s_suppkey")
            .group_by(year=c.o_orderdate.dt.year())
            .agg(share=real(REVENUE.filter(c.n_name == "BRAZIL").sum()) / real(REVENUE.sum()))
            .sort("year")
        )

    def q9(self) -> pl.LazyFrame:
        return (
            self.table("part", c.p_name.str.contains("green", literal=True))
            .join(self.table("partsupp"), left_on="p_partkey", right_on="ps_partkey")
            .join(self.suppliers_in(self.table("nation")), left_on="ps_suppkey", right_on="s_suppkey")
            .join(self.table("lineitem"), left_on=["p_partkey", "ps_suppkey"], right_on=["l_partkey", "l_suppkey"])
            .join(self.table("orders"), left_on="l_orderkey", right_on="o_orderkey")
            .group_by("n_name", year=c.o_orderdate.dt.year())
            .agg(profit=(REVENUE - c.ps_supplycost * c.l_quantity).sum())
            .sort("n_name", "year", descending=[False, True])
        )

    def q10(self) -> pl.LazyFrame:
        return (
            self.table("orders", during(c.o_orderdate, date(1993, 10, 1), date(1994, 1, 1)))
            .join(self.table("lineitem", c.l_returnflag == "R"), left_on="o_orderkey", right_on="l_orderkey")
            .group_by("o_custkey")
            .agg(revenue=REVENUE.sum())
            .join(self.table("customer"), left_on="o_custkey", right_on="c_custkey")
            .join(self.table("nation"), left_on="c_nationkey", right_on="n_nationkey")
            .select("o_custkey", "c_name", "revenue", "c_acctbal", "n_name", "c_address", "c_phone", "c_comment")
            .sort("revenue", descending=True)
            .head(20)
        )

    def q11(self) -> pl.LazyFrame:
        suppliers = self.suppliers_in(self.table("nation", c.n_name == "GERMANY"))
        return (
            self.table("partsupp")
            .join(suppliers, left_on="ps_suppkey", right_on="s_suppkey")
            .group_by("ps_partkey")
            .agg(value=(c.ps_supplycost * c.ps_availqty).sum())
            .filter(c.value * self.suppliers > c.value.sum())
            .sort("value", descending=True)
        )

    def q12(self) -> pl.LazyFrame:
        received = during(c.l_receiptdate, date(1994, 1, 1), date(1995, 1, 1))
        is_late = (c.l_commitdate < c.l_receiptdate) & (c.l_shipdate < c.l_commitdate)
        is_high = c.o_orderpriority.is_in(["1-URGENT", "2-HIGH"])
        return (
            self.table("lineitem", c.l_shipmode.is_in(["MAIL", "SHIP"]), is_late, received)
            .join(self.table("orders"), left_on="l_orderkey", right_on="o_orderkey")
            .group_by("l_shipmode")
            .agg(high=is_high.sum(), low=(~is_high).sum())
            .sort("l_shipmode")
        )

    def q13(self) -> pl.LazyFrame:
        counts = self.table("orders", ~c.o_comment.str.contains("special.*requests")).group_by("o_custkey").len()
        return (
            self.table("customer")
            .join(counts, left_on="c_custkey", right_on="o_custkey", how="left")
            .group_by(placed=c.len.fill_null(0))
            .len()
            .sort("len", "placed", descending=True)
        )

    def q14(self) -> pl.LazyFrame:
        promoted = REVENUE.filter(c.p_type.str.starts_with("PROMO"))
        return (
            self.table("lineitem", during(c.l_shipdate, date(1995, 9, 1), date(1995, 10, 1)))
            .join(self.table("part"), left_on="l_partkey", right_on="p_partkey")
            .select(100 * real(promoted.sum()) / real(REVENUE.sum()))
        )

    def q15(self) -> pl.LazyFrame:
        return (
            self.table("lineitem", during(c.l_shipdate, date(1996, 1, 1), date(1996, 4, 1)))
            .group_by("l_suppkey")
            .agg(total=REVENUE.sum())
            .filter(c.total == c.total.max())
            .join(self.table("supplier"), left_on="l_suppkey", right_on="s_suppkey")
            .select("l_suppkey", "s_name", "s_address", "s_phone", "total")
            .sort("l_suppkey")
        )

    def q16(self) -> pl.LazyFrame:
        is_sized = c.p_size.is_in([49, 14, 23, 45, 19, 3, 36, 9])
        complaints = self.table("supplier", c.s_comment.str.contains("Customer.*Complaints"))
        return (
            self.table("part", c.p_brand != "Brand#45", ~c.p_type.str.starts_with("MEDIUM POLISHED"), is_sized)
            .join(self.table("partsupp"), left_on="p_partkey", right_on="ps_partkey")
            .join(complaints, left_on="ps_suppkey", right_on="s_suppkey", how="anti")
            .group_by("p_brand", "p_type", "p_size")
            .agg(suppliers=c.ps_suppkey.n_unique())
            .sort("suppliers", "p_brand", "p_type", "p_size", descending=[True, False, False, False])
        )

    def q17(self) -> pl.LazyFrame:
        return (
            self.table("part", c.p_brand == "Brand#23", c.p_container == "MED BOX")
            .join(self.table("lineitem"), left_on="p_partkey", right_on="l_partkey")
            .filter(real(c.l_quantity) < 0.2 * real(c.l_quantity).mean().over("p_partkey"))
            .select(real(c.l_extendedprice.sum()) / 7)
        )

    def q18(self) -> pl.LazyFrame:
        return (
            self.table("lineitem")
            .group_by("l_orderkey")
            .agg(c.l_quantity.sum())
            .filter(c.l_quantity > 300)
            .join(self.table("orders"), left_on="l_orderkey", right_on="o_orderkey")
            .join(self.table("customer"), left_on="o_custkey", right_on="c_custkey")
            .select("c_name", "o_custkey", "l_orderkey", "o_orderdate", "o_totalprice", "l_quantity")
            .sort("o_totalprice", "o_orderdate", descending=[True, False])
            .head(100)
        )

    def q19(self) -> pl.LazyFrame:
        is_flown = c.l_shipmode.is_in(["AIR", "AIR REG"]) & (c.l_shipinstruct == "DELIVER IN PERSON")
        kinds = [
            (c.p_brand == brand) & c.p_container.is_in(containers) & c.p_size.is_between(1, size)
            for brand, containers, _, size in BRANDS
        ]
        amounts = [c.l_quantity.is_between(least, least + 10) for _, _, least, _ in BRANDS]
        return (
            self.table("part", pl.any_horizontal(kinds))
            .join(self.table("lineitem", is_flown, c.l_quantity <= 30), left_on="p_partkey", right_on="l_partkey")
            .filter(pl.any_horizontal(kind & amount for kind, amount in zip(kinds, amounts, strict=True)))
            .select(REVENUE.sum())
        )

    def q20(self) -> pl.LazyFrame:
        forest = self.table("part", c.p_name.str.starts_with("forest")).select("p_partkey")
        items = self.table("lineitem", during(c.l_shipdate, date(1994, 1, 1), date(1995, 1, 1)))
        stocked = (
            forest.join(items, left_on="p_partkey", right_on="l_partkey")
            .group_by("p_partkey", "l_suppkey")
            .agg(c.l_quantity.sum())
            .join(self.table("partsupp"), left_on=["p_partkey", "l_suppkey"], right_on=["ps_partkey", "ps_suppkey"])
            .filter(2 * c.ps_availqty > c.l_quantity)
        )
        return (
            self.suppliers_in(self.table("nation", c.n_name == "CANADA"))
            .join(stocked, left_on="s_suppkey", right_on="l_suppkey", how="semi")
            .select("s_name", "s_address")
            .sort("s_name")
        )

    def q21(self) -> pl.LazyFrame:
        is_late = c.l_receiptdate > c.l_commitdate
        waiting = (
            self.suppliers_in(self.table("nation", c.n_name == "SAUDI ARABIA"))
            .join(self.table("lineitem", is_late), left_on="s_suppkey", right_on="l_suppkey")
            .join(self.table("orders", c.o_orderstatus == "F"), left_on="l_orderkey", right_on="o_orderkey")
            .select("l_orderkey", "s_suppkey", "s_name", "l_linenumber")
        )
        others = self.table("lineitem").select("l_orderkey", "l_suppkey", is_late=is_late)
        return (
            waiting.join(others, on="l_orderkey")
            .filter(c.l_suppkey != c.s_suppkey)
            .group_by("l_orderkey", "l_linenumber", "s_name")
            .agg(c.is_late.any())
            .filter(~c.is_late)
            .group_by("s_name")
            .len()
            .sort("len", "s_name", descending=[True, False])
            .head(100)
        )

    def q22(self) -> pl.LazyFrame:
        code = c.c_phone.str.slice(0, 2)
        return (
            self.table("customer", c.c_acctbal > 0, code.is_in(["13", "31", "23", "29", "30", "18", "17"]))
            .filter(real(c.c_acctbal) > real(c.c_acctbal).mean())
            .join(self.table("orders"), left_on="c_custkey", right_on="o_custkey", how="anti")
            .group_by(code=code)
            .agg(pl.len(), c.c_acctbal.sum())
            .sort("code")
        )

    def qsorted(self) -> pl.LazyFrame:
        items = self.table("lineitem", c.l_orderkey >= self.suppliers * 300, c.l_orderkey < self.suppliers * 306)
        return items.select(pl.len(), c.l_quantity.sum(), c.l_extendedprice.sum())
