"""The queries for the peers that take SQL, with the specification's validation parameters."""

REVENUE = "l_extendedprice * (1 - l_discount)"
CODES = "substring(c_phone, 1, 2) IN ('13', '31', '23', '29', '30', '18', '17')"
GERMAN_STOCK = """FROM partsupp, supplier, nation
    WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = 'GERMANY'"""
# Each brand of Q19, with its containers, its least quantity and its largest size.
BRANDS = [
    ("Brand#12", ("SM CASE", "SM BOX", "SM PACK", "SM PKG"), 1, 5),
    ("Brand#23", ("MED BAG", "MED BOX", "MED PKG", "MED PACK"), 10, 10),
    ("Brand#34", ("LG CASE", "LG BOX", "LG PACK", "LG PKG"), 20, 15),
]


def during(column: str, start: str, end: str) -> str:
    return f"{column} >= DATE '{start}' AND {column} < DATE '{end}'"


def queries(suppliers: int) -> dict[str, str]:
    """`suppliers` is the scale factor in ten-thousandths."""
    discounted = " OR ".join(
        f"""(p_partkey = l_partkey AND p_brand = '{brand}' AND p_container IN {containers}
        AND l_quantity BETWEEN {least} AND {least + 10} AND p_size BETWEEN 1 AND {size}
        AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON')"""
        for brand, containers, least, size in BRANDS
    )
    return {
        "1": f"""SELECT l_returnflag, l_linestatus, sum(l_quantity) a, sum(l_extendedprice) b, sum({REVENUE}) c,
            sum({REVENUE} * (1 + l_tax)) d, avg(l_quantity) e, avg(l_extendedprice) f, avg(l_discount) g, count(*) h
            FROM lineitem WHERE l_shipdate <= DATE '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2""",
        "2": """SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
            FROM part, supplier, partsupp, nation, region
            WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey AND p_size = 15 AND p_type LIKE '%BRASS'
            AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = 'EUROPE' AND ps_supplycost = (
                SELECT min(ps_supplycost) FROM partsupp, supplier, nation, region
                WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey AND s_nationkey = n_nationkey
                AND n_regionkey = r_regionkey AND r_name = 'EUROPE')
            ORDER BY 1 DESC, 3, 2, 4 LIMIT 100""",
        "3": f"""SELECT l_orderkey, sum({REVENUE}) revenue, o_orderdate, o_shippriority FROM customer, orders, lineitem
            WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
            AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
            GROUP BY 1, 3, 4 ORDER BY 2 DESC, 3 LIMIT 10""",
        "4": f"""SELECT o_orderpriority, count(*) n FROM orders
            WHERE {during("o_orderdate", "1993-07-01", "1993-10-01")}
            AND EXISTS (SELECT * FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
            GROUP BY 1 ORDER BY 1""",
        "5": f"""SELECT n_name, sum({REVENUE}) revenue FROM customer, orders, lineitem, supplier, nation, region
            WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey
            AND c_nationkey = s_nationkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
            AND r_name = 'ASIA' AND {during("o_orderdate", "1994-01-01", "1995-01-01")} GROUP BY 1 ORDER BY 2 DESC""",
        "6": f"""SELECT sum(l_extendedprice * l_discount) revenue FROM lineitem
            WHERE {during("l_shipdate", "1994-01-01", "1995-01-01")}
            AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
        "7": f"""SELECT n1.n_name a, n2.n_name b, extract(year FROM l_shipdate) y, sum({REVENUE}) revenue
            FROM supplier, lineitem, orders, customer, nation n1, nation n2
            WHERE s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
            AND s_nationkey = n1.n_nationkey AND c_nationkey = n2.n_nationkey
            AND (n1.n_name = 'FRANCE' AND n2.n_name = 'GERMANY' OR n1.n_name = 'GERMANY' AND n2.n_name = 'FRANCE')
            AND {during("l_shipdate", "1995-01-01", "1997-01-01")} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3""",
        "8": f"""SELECT extract(year FROM o_orderdate) y,
            sum(CASE WHEN n2.n_name = 'BRAZIL' THEN {REVENUE} ELSE 0 END)::DOUBLE PRECISION / sum({REVENUE}) a
            FROM part, supplier, lineitem, orders, customer, nation n1, nation n2, region
            WHERE p_partkey = l_partkey AND s_suppkey = l_suppkey AND l_orderkey = o_orderkey AND o_custkey = c_custkey
            AND c_nationkey = n1.n_nationkey AND n1.n_regionkey = r_regionkey AND r_name = 'AMERICA'
            AND s_nationkey = n2.n_nationkey AND {during("o_orderdate", "1995-01-01", "1997-01-01")}
            AND p_type = 'ECONOMY ANODIZED STEEL' GROUP BY 1 ORDER BY 1""",
        "9": f"""SELECT n_name, extract(year FROM o_orderdate) y, sum({REVENUE} - ps_supplycost * l_quantity) profit
            FROM part, supplier, lineitem, partsupp, orders, nation
            WHERE s_suppkey = l_suppkey AND ps_suppkey = l_suppkey AND ps_partkey = l_partkey AND p_partkey = l_partkey
            AND o_orderkey = l_orderkey AND s_nationkey = n_nationkey AND p_name LIKE '%green%'
            GROUP BY 1, 2 ORDER BY 1, 2 DESC""",
        "10": f"""SELECT c_custkey, c_name, sum({REVENUE}) revenue, c_acctbal, n_name, c_address, c_phone, c_comment
            FROM customer, orders, lineitem, nation
            WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_returnflag = 'R' AND c_nationkey = n_nationkey
            AND {during("o_orderdate", "1993-10-01", "1994-01-01")}
            GROUP BY 1, 2, 4, 5, 6, 7, 8 ORDER BY 3 DESC LIMIT 20""",
        "11": f"""SELECT ps_partkey, sum(ps_supplycost * ps_availqty) a {GERMAN_STOCK} GROUP BY 1
            HAVING sum(ps_supplycost * ps_availqty) * {suppliers}
            > (SELECT sum(ps_supplycost * ps_availqty) {GERMAN_STOCK}) ORDER BY 2 DESC""",
        "12": f"""SELECT l_shipmode, sum(CASE WHEN o_orderpriority IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) a,
            sum(CASE WHEN o_orderpriority NOT IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) b FROM orders, lineitem
            WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
            AND l_shipdate < l_commitdate AND {during("l_receiptdate", "1994-01-01", "1995-01-01")}
            GROUP BY 1 ORDER BY 1""",
        "13": """SELECT placed, count(*) n FROM (
                SELECT c_custkey, count(o_orderkey) placed FROM customer
                LEFT JOIN orders ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%' GROUP BY 1) counts
            GROUP BY 1 ORDER BY 2 DESC, 1 DESC""",
        "14": f"""SELECT 100 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN {REVENUE} ELSE 0 END)::DOUBLE PRECISION
            / sum({REVENUE}) a FROM lineitem, part
            WHERE l_partkey = p_partkey AND {during("l_shipdate", "1995-09-01", "1995-10-01")}""",
        "15": f"""WITH revenue AS (
                SELECT l_suppkey, sum({REVENUE}) total FROM lineitem
                WHERE {during("l_shipdate", "1996-01-01", "1996-04-01")} GROUP BY 1)
            SELECT s_suppkey, s_name, s_address, s_phone, total FROM supplier, revenue
            WHERE s_suppkey = l_suppkey AND total = (SELECT max(total) FROM revenue) ORDER BY 1""",
        "16": """SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) n FROM partsupp, part
            WHERE p_partkey = ps_partkey AND p_brand <> 'Brand#45' AND p_type NOT LIKE 'MEDIUM POLISHED%'
            AND p_size IN (49, 14, 23, 45, 19, 3, 36, 9)
            AND ps_suppkey NOT IN (SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%')
            GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3""",
        "17": """SELECT sum(l_extendedprice) / 7.0 a FROM lineitem, part
            WHERE p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_container = 'MED BOX'
            AND l_quantity < (SELECT 0.2 * avg(l_quantity) FROM lineitem WHERE l_partkey = p_partkey)""",
        "18": """SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity) a
            FROM customer, orders, lineitem WHERE c_custkey = o_custkey AND o_orderkey = l_orderkey
            AND o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY 1 HAVING sum(l_quantity) > 300)
            GROUP BY 1, 2, 3, 4, 5 ORDER BY 5 DESC, 4 LIMIT 100""",
        "19": f"SELECT sum({REVENUE}) revenue FROM lineitem, part WHERE {discounted}",
        "20": f"""SELECT s_name, s_address FROM supplier, nation
            WHERE s_nationkey = n_nationkey AND n_name = 'CANADA' AND s_suppkey IN (
                SELECT ps_suppkey FROM partsupp
                WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%') AND ps_availqty > (
                    SELECT 0.5 * sum(l_quantity) FROM lineitem WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey
                    AND {during("l_shipdate", "1994-01-01", "1995-01-01")}))
            ORDER BY 1""",
        "21": """SELECT s_name, count(*) n FROM supplier, lineitem l1, orders, nation
            WHERE s_suppkey = l1.l_suppkey AND o_orderkey = l1.l_orderkey AND o_orderstatus = 'F'
            AND l1.l_receiptdate > l1.l_commitdate AND s_nationkey = n_nationkey AND n_name = 'SAUDI ARABIA'
            AND EXISTS (SELECT * FROM lineitem l2 WHERE l2.l_orderkey = l1.l_orderkey AND l2.l_suppkey <> l1.l_suppkey)
            AND NOT EXISTS (SELECT * FROM lineitem l3 WHERE l3.l_orderkey = l1.l_orderkey
                AND l3.l_suppkey <> l1.l_suppkey AND l3.l_receiptdate > l3.l_commitdate)
            GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 100""",
        "22": f"""SELECT substring(c_phone, 1, 2) code, count(*) n, sum(c_acctbal) a FROM customer
            WHERE {CODES} AND c_acctbal > (SELECT avg(c_acctbal) FROM customer WHERE c_acctbal > 0 AND {CODES})
            AND NOT EXISTS (SELECT * FROM orders WHERE o_custkey = c_custkey) GROUP BY 1 ORDER BY 1""",
        "sorted": f"""SELECT count(*) n, sum(l_quantity) a, sum(l_extendedprice) b FROM lineitem
            WHERE l_orderkey >= {suppliers * 300} AND l_orderkey < {suppliers * 306}""",
    }
