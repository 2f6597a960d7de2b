//! The queries as one tunes them: filters first, the large table on the left, and nothing read twice
//! that need not be. `sorted` keeps a hundredth of the key by which the items are stored.

use flow_bench::Timer;
use flow_core::{
    Result,
    jiff::{ToSpan, civil::date},
    prelude::*,
};

use crate::tables::{Customer, Item, Nation, Order, Part, PartSupp, Region, Supplier, Tables, queries};

pub fn run(query: &str, t: &Tables, timer: &Timer) -> Result<()> {
    queries! { query, timer;
        "1" => {
            from &t.lineitem as Item;
            filter l_shipdate <= date(1998, 12, 1) - 90.days();
            derive { discounted = l_extendedprice * (Decimal::ONE - l_discount) };
            group by l_returnflag, l_linestatus {
                sum(l_quantity), sum(l_extendedprice), sum(discounted), charge = sum(discounted * (Decimal::ONE + l_tax)),
                quantity = average(l_quantity).round_to(9), price = average(l_extendedprice).round_to(9),
                discount = average(l_discount).round_to(9), count(),
            };
            sort l_returnflag, l_linestatus;
        }
        "2" => {
            let region = { from &t.region as Region; filter r_name == "EUROPE"; };
            let nations = { from &t.nation as Nation; semi join r in region on n_regionkey == r.r_regionkey; };
            let suppliers = { from &t.supplier as Supplier; join n in nations on s_nationkey == n.n_nationkey; };
            let parts = { from &t.part as Part; filter p_size == 15 && p_type.ends_with("BRASS"); };
            from &t.partsupp as PartSupp;
            join p in parts on ps_partkey == p.p_partkey;
            join s in suppliers on ps_suppkey == s.s_suppkey;
            window by ps_partkey { least = min(ps_supplycost) };
            filter ps_supplycost == least;
            select { s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment };
            sort s_acctbal desc, n_name, s_name, p_partkey;
            take 100;
        }
        "3" => {
            let customers = { from &t.customer as Customer; filter c_mktsegment == "BUILDING"; };
            let orders = {
                from &t.orders as Order;
                filter o_orderdate < date(1995, 3, 15);
                semi join c in customers on o_custkey == c.c_custkey;
            };
            from &t.lineitem as Item;
            filter l_shipdate > date(1995, 3, 15);
            join o in orders on l_orderkey == o.o_orderkey;
            group by l_orderkey, o_orderdate, o_shippriority { revenue = sum(l_extendedprice * (Decimal::ONE - l_discount)) };
            select { l_orderkey, revenue, o_orderdate, o_shippriority };
            sort revenue desc, o_orderdate;
            take 10;
        }
        "4" => {
            let late = { from &t.lineitem as Item; filter l_commitdate < l_receiptdate; };
            from &t.orders as Order;
            filter o_orderdate >= date(1993, 7, 1) && o_orderdate < date(1993, 10, 1);
            semi join l in late on o_orderkey == l.l_orderkey;
            group by o_orderpriority { count() };
            sort o_orderpriority;
        }
        "5" => {
            let region = { from &t.region as Region; filter r_name == "ASIA"; };
            let nations = { from &t.nation as Nation; semi join r in region on n_regionkey == r.r_regionkey; };
            let suppliers = { from &t.supplier as Supplier; join n in nations on s_nationkey == n.n_nationkey; };
            let customers = { from &t.customer as Customer; semi join n in nations on c_nationkey == n.n_nationkey; };
            let orders = {
                from &t.orders as Order;
                filter o_orderdate >= date(1994, 1, 1) && o_orderdate < date(1995, 1, 1);
                join c in customers on o_custkey == c.c_custkey;
            };
            from &t.lineitem as Item;
            join o in orders on l_orderkey == o.o_orderkey;
            join s in suppliers on l_suppkey == s.s_suppkey && c_nationkey == s.s_nationkey;
            group by n_name { revenue = sum(l_extendedprice * (Decimal::ONE - l_discount)) };
            sort revenue desc;
        }
        "6" => {
            from &t.lineitem as Item;
            filter l_shipdate >= date(1994, 1, 1) && l_shipdate < date(1994, 1, 1) + 1.years()
                && (Decimal::new(5, 2)..=Decimal::new(7, 2)).contains(&l_discount) && l_quantity < Decimal::from(24);
            aggregate { revenue = sum(l_extendedprice * l_discount) };
        }
        "7" => {
            let nations = { from &t.nation as Nation; filter n_name == "FRANCE" || n_name == "GERMANY"; };
            let suppliers = { from &t.supplier as Supplier; join n in nations on s_nationkey == n.n_nationkey; };
            let customers = { from &t.customer as Customer; join n in nations on c_nationkey == n.n_nationkey; };
            let orders = { from &t.orders as Order; join c in customers on o_custkey == c.c_custkey; };
            from &t.lineitem as Item;
            filter (date(1995, 1, 1)..=date(1996, 12, 31)).contains(&l_shipdate);
            join n1 in suppliers on l_suppkey == n1.s_suppkey;
            join n2 in orders on l_orderkey == n2.o_orderkey && n1.n_name != n2.n_name;
            group by supplier = n1.n_name, customer = n2.n_name, year = l_shipdate.year() {
                revenue = sum(l_extendedprice * (Decimal::ONE - l_discount)),
            };
            sort supplier, customer, year;
        }
        "8" => {
            let region = { from &t.region as Region; filter r_name == "AMERICA"; };
            let american = { from &t.nation as Nation; semi join r in region on n_regionkey == r.r_regionkey; };
            let nation = { from &t.nation as Nation; };
            let customers = { from &t.customer as Customer; semi join n in american on c_nationkey == n.n_nationkey; };
            let orders = {
                from &t.orders as Order;
                filter (date(1995, 1, 1)..=date(1996, 12, 31)).contains(&o_orderdate);
                semi join c in customers on o_custkey == c.c_custkey;
            };
            let parts = { from &t.part as Part; filter p_type == "ECONOMY ANODIZED STEEL"; };
            let suppliers = { from &t.supplier as Supplier; join n in nation on s_nationkey == n.n_nationkey; };
            from &t.lineitem as Item;
            semi join p in parts on l_partkey == p.p_partkey;
            join o in orders on l_orderkey == o.o_orderkey;
            join n2 in suppliers on l_suppkey == n2.s_suppkey;
            derive { volume = l_extendedprice * (Decimal::ONE - l_discount) };
            group by year = o_orderdate.year() { own = sum(volume) where n2.n_name == "BRAZIL", total = sum(volume) };
            select { year, share = (own.unwrap_or_default() / total).round_to(9) };
            sort year;
        }
        "9" => {
            let nation = { from &t.nation as Nation; };
            let orders = { from &t.orders as Order; };
            let parts = { from &t.part as Part; filter p_name.contains("green"); };
            let suppliers = { from &t.supplier as Supplier; join n in nation on s_nationkey == n.n_nationkey; };
            let offers = {
                from &t.partsupp as PartSupp;
                semi join p in parts on ps_partkey == p.p_partkey;
                join s in suppliers on ps_suppkey == s.s_suppkey;
            };
            from &t.lineitem as Item;
            join ps in offers on l_partkey == ps.ps_partkey && l_suppkey == ps.ps_suppkey;
            join o in orders on l_orderkey == o.o_orderkey;
            group by n_name, year = o_orderdate.year() {
                profit = sum(l_extendedprice * (Decimal::ONE - l_discount) - ps_supplycost * l_quantity),
            };
            sort n_name, year desc;
        }
        "10" => {
            let nation = { from &t.nation as Nation; };
            let orders = {
                from &t.orders as Order;
                filter o_orderdate >= date(1993, 10, 1) && o_orderdate < date(1994, 1, 1);
            };
            let lost = {
                from &t.lineitem as Item;
                filter l_returnflag == "R";
                join o in orders on l_orderkey == o.o_orderkey;
                group by o_custkey { revenue = sum(l_extendedprice * (Decimal::ONE - l_discount)) };
            };
            from &t.customer as Customer;
            join l in lost on c_custkey == l.o_custkey;
            join n in nation on c_nationkey == n.n_nationkey;
            select { c_custkey, c_name, revenue, c_acctbal, n_name, c_address, c_phone, c_comment };
            sort revenue desc;
            take 20;
        }
        "11" => {
            let nation = { from &t.nation as Nation; filter n_name == "GERMANY"; };
            let suppliers = { from &t.supplier as Supplier; semi join n in nation on s_nationkey == n.n_nationkey; };
            let stock = {
                from &t.partsupp as PartSupp;
                semi join s in suppliers on ps_suppkey == s.s_suppkey;
                group by ps_partkey { value = sum(ps_supplycost * Decimal::from(ps_availqty)) };
            };
            let whole = { from stock; aggregate { least = sum(value)? / Decimal::from(t.suppliers) }; };
            from stock;
            semi join w in whole on value > w.least?;
            sort value desc;
        }
        "12" => {
            let items = {
                from &t.lineitem as Item;
                filter ["MAIL", "SHIP"].contains(&l_shipmode) && l_commitdate < l_receiptdate && l_shipdate < l_commitdate
                    && l_receiptdate >= date(1994, 1, 1) && l_receiptdate < date(1994, 1, 1) + 1.years();
            };
            from &t.orders as Order;
            join l in items on o_orderkey == l.l_orderkey;
            derive { is_high = o_orderpriority == "1-URGENT" || o_orderpriority == "2-HIGH" };
            group by l_shipmode { high = count() where is_high, low = count() where !is_high };
            sort l_shipmode;
        }
        "13" => {
            let counts = {
                from &t.orders as Order;
                filter !(o_comment.contains("special") && o_comment.split_once("special").is_some_and(|(_, rest)| rest.contains("requests")));
                group by o_custkey { count() };
            };
            from &t.customer as Customer;
            left join o in counts on c_custkey == o.o_custkey;
            group by placed = o.count.unwrap_or(0) { customers = count() };
            sort customers desc, placed desc;
        }
        "14" => {
            let items = {
                from &t.lineitem as Item;
                filter l_shipdate >= date(1995, 9, 1) && l_shipdate < date(1995, 10, 1);
            };
            from &t.part as Part;
            join l in items on p_partkey == l.l_partkey;
            derive { volume = l_extendedprice * (Decimal::ONE - l_discount) };
            aggregate { promoted = sum(volume) where p_type.starts_with("PROMO"), total = sum(volume) };
            select { share = (Decimal::ONE_HUNDRED * promoted? / total?).round_to(9) };
        }
        "15" => {
            let revenue = {
                from &t.lineitem as Item;
                filter l_shipdate >= date(1996, 1, 1) && l_shipdate < date(1996, 1, 1) + 3.months();
                group by l_suppkey { total = sum(l_extendedprice * (Decimal::ONE - l_discount)) };
            };
            let highest = { from revenue; aggregate { most = max(total) }; };
            let best = { from revenue; semi join h in highest on total == h.most; };
            from &t.supplier as Supplier;
            join r in best on s_suppkey == r.l_suppkey;
            select { s_suppkey, s_name, s_address, s_phone, total };
            sort s_suppkey;
        }
        "16" => {
            let parts = {
                from &t.part as Part;
                filter p_brand != "Brand#45" && !p_type.starts_with("MEDIUM POLISHED")
                    && [49, 14, 23, 45, 19, 3, 36, 9].contains(&p_size);
            };
            let complaints = {
                from &t.supplier as Supplier;
                filter s_comment.split_once("Customer").is_some_and(|(_, rest)| rest.contains("Complaints"));
            };
            from &t.partsupp as PartSupp;
            join p in parts on ps_partkey == p.p_partkey;
            anti join s in complaints on ps_suppkey == s.s_suppkey;
            group by p_brand, p_type, p_size { suppliers = count_unique(ps_suppkey) };
            sort suppliers desc, p_brand, p_type, p_size;
        }
        "17" => {
            let parts = { from &t.part as Part; filter p_brand == "Brand#23" && p_container == "MED BOX"; };
            from &t.lineitem as Item;
            semi join p in parts on l_partkey == p.p_partkey;
            window by l_partkey { mean = average(l_quantity) };
            filter l_quantity < Decimal::new(2, 1) * mean;
            aggregate { yearly = (sum(l_extendedprice)? / Decimal::from(7)).round_to(9) };
        }
        "18" => {
            let large = {
                from &t.lineitem as Item;
                group by l_orderkey { all = sum(l_quantity) };
                filter all > Decimal::from(300);
            };
            let orders = { from &t.orders as Order; join l in large on o_orderkey == l.l_orderkey; };
            from &t.customer as Customer;
            join o in orders on c_custkey == o.o_custkey;
            select { c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, all };
            sort o_totalprice desc, o_orderdate;
            take 100;
        }
        "19" => {
            let parts = {
                from &t.part as Part;
                filter ["Brand#12", "Brand#23", "Brand#34"].contains(&p_brand) && p_size <= 15;
            };
            from &t.lineitem as Item;
            filter ["AIR", "AIR REG"].contains(&l_shipmode) && l_shipinstruct == "DELIVER IN PERSON"
                && l_quantity <= Decimal::from(30);
            join p in parts on l_partkey == p.p_partkey;
            filter (p_brand == "Brand#12"
                    && ["SM CASE", "SM BOX", "SM PACK", "SM PKG"].contains(&p_container)
                    && l_quantity >= Decimal::from(1) && l_quantity <= Decimal::from(11) && (1..=5).contains(&p_size))
                || (p_brand == "Brand#23"
                    && ["MED BAG", "MED BOX", "MED PKG", "MED PACK"].contains(&p_container)
                    && l_quantity >= Decimal::from(10) && l_quantity <= Decimal::from(20) && (1..=10).contains(&p_size))
                || (p_brand == "Brand#34"
                    && ["LG CASE", "LG BOX", "LG PACK", "LG PKG"].contains(&p_container)
                    && l_quantity >= Decimal::from(20) && l_quantity <= Decimal::from(30) && (1..=15).contains(&p_size));
            aggregate { revenue = sum(l_extendedprice * (Decimal::ONE - l_discount)) };
        }
        "20" => {
            let nation = { from &t.nation as Nation; filter n_name == "CANADA"; };
            let suppliers = { from &t.supplier as Supplier; semi join n in nation on s_nationkey == n.n_nationkey; };
            let forest = { from &t.part as Part; filter p_name.starts_with("forest"); };
            let shipped = {
                from &t.lineitem as Item;
                filter l_shipdate >= date(1994, 1, 1) && l_shipdate < date(1994, 1, 1) + 1.years();
                semi join p in forest on l_partkey == p.p_partkey;
                group by l_partkey, l_suppkey { quantity = sum(l_quantity) };
            };
            let stocked = {
                from &t.partsupp as PartSupp;
                semi join p in forest on ps_partkey == p.p_partkey;
                join l in shipped on ps_partkey == l.l_partkey && ps_suppkey == l.l_suppkey;
                filter Decimal::from(ps_availqty) > Decimal::new(5, 1) * quantity;
            };
            from suppliers;
            semi join ps in stocked on s_suppkey == ps.ps_suppkey;
            select { s_name, s_address };
            sort s_name;
        }
        "21" => {
            let nation = { from &t.nation as Nation; filter n_name == "SAUDI ARABIA"; };
            let suppliers = { from &t.supplier as Supplier; semi join n in nation on s_nationkey == n.n_nationkey; };
            let finished = { from &t.orders as Order; filter o_orderstatus == "F"; };
            let waiting = {
                from &t.lineitem as Item;
                filter l_receiptdate > l_commitdate;
                join s in suppliers on l_suppkey == s.s_suppkey;
                semi join o in finished on l_orderkey == o.o_orderkey;
            };
            let others = {
                from &t.lineitem as Item;
                semi join w in waiting on l_orderkey == w.l_orderkey;
                select { l_orderkey, l_suppkey, is_late = l_receiptdate > l_commitdate };
            };
            from waiting;
            semi join l2 in others on l_orderkey == l2.l_orderkey && l_suppkey != l2.l_suppkey;
            anti join l3 in others on l_orderkey == l3.l_orderkey && l_suppkey != l3.l_suppkey && l3.is_late;
            group by s_name { waits = count() };
            sort waits desc, s_name;
            take 100;
        }
        "22" => {
            let orders = { from &t.orders as Order; };
            let customers = {
                from &t.customer as Customer;
                filter c_acctbal > Decimal::ZERO && ["13", "31", "23", "29", "30", "18", "17"].contains(&&c_phone[..2]);
            };
            let usual = { from customers; aggregate { mean = average(c_acctbal) }; };
            from customers;
            semi join u in usual on c_acctbal > u.mean?;
            anti join o in orders on c_custkey == o.o_custkey;
            group by code = &c_phone[..2] { count(), sum(c_acctbal) };
            sort code;
        }
        "sorted" => {
            from &t.lineitem as Item;
            filter (t.suppliers * 300..t.suppliers * 306).contains(&l_orderkey);
            aggregate { count(), sum(l_quantity), sum(l_extendedprice) };
        }
    }
}
