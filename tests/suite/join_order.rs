//! Reordered joins, aggregation below a join and late reading give the rows of the written plan, in their order.

use std::path::PathBuf;

use fastrand::Rng;
use flow_core::prelude::*;

use crate::harness::*;

#[derive(Row)]
struct Tuple {
    id: i64,
    a: Option<i64>,
    b: Option<i64>,
    x: f64,
    name: String,
}

fn tuples(random: &mut Rng, count: i64, keys: i64) -> Vec<Tuple> {
    let tuple = |id| {
        let [a, b] = [(); 2].map(|()| (random.u8(..9) > 0).then(|| random.i64(0..keys)));
        Tuple { id, a, b, x: random.f64() * 1e3, name: format!("a name of some length {}", random.u8(..4)) }
    };
    (0..count).map(tuple).collect()
}

/// Seven tables of very different sizes, with nulls and repeated keys.
fn tables(seed: u64, scratch: &Scratch) -> Vec<PathBuf> {
    let random = &mut Rng::with_seed(seed);
    let table = |number| {
        let count = if random.u8(..60) == 0 { 0 } else { random.choice([4, 5, 6, 8, 30]).unwrap() };
        let rows = tuples(random, count, 4);
        let path = scratch.path(&format!("{number}.{}", if random.u8(..4) == 0 { "csv" } else { "parquet" }));
        pipeline! { from &rows as Tuple; }.write(&path).unwrap();
        path
    };
    (0..7).map(table).collect()
}

/// Checks a pipeline against the plan that none of these passes has changed, and returns its optimized plan if it has rows.
#[track_caller]
fn checked_plan<'a, R: Row>(tasks: &Config, build: impl Fn() -> Pipeline<'a, R>) -> String {
    let without = |passes: Vec<&'static str>| tasks.clone().__without_passes(passes);
    let written = to_csv(build().with(without(vec!["outer joins", "join order", "aggregation pushdown", "top rows"])));
    for config in
        [tasks.clone().threads(1), tasks.clone().threads(8), starved(tasks.clone()), without(vec!["live columns"])]
    {
        assert!(to_csv(build().with(config.clone())) == written, "{config:?}\n{}", build().explain());
    }
    if written.lines().count() > 1 { build().explain() } else { String::new() }
}

macro_rules! shapes {
    ($tables:ident; $({ $($stages:tt)* })*) => {
        #[test]
        fn joins_of_any_kinds_in_any_order() {
            let mut plans = Vec::new();
            for seed in seeds(3) {
                let scratch = Scratch::new();
                let ($tables, tasks) = (tables(seed, &scratch), tasks_of(if seed % 2 == 0 { 5 } else { 1000 }, 300));
                $(plans.push(checked_plan(&tasks, || pipeline! { $($stages)* }));)*
            }
            assert!(plans.iter().filter(|plan| plan.contains("order of least cost")).count() >= 3, "few were reordered");
        }
    };
}

// The kinds, keys and endings were drawn at random. The tables' sizes then decide the plans.
shapes! { t;
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        cross join e1 in { from &t[1] as Tuple; };
        join e2 in { from &t[2] as Tuple; } on e1.b == e2.b;
        filter e1.b? > 0;
        join e3 in { from &t[3] as Tuple; } on e2.a == e3.b;
        left join e4 in { from &t[4] as Tuple; } on e1.a == e4.a && e1.a? <= e4.a?;
        filter e4.b? > 0;
        filter e1.a? == b0? && e4.a? < 3;
        group by name = e2.name { total = sum(e3.x) }; sort name;
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        left join e1 in { from &t[1] as Tuple; } on a0 == e1.a;
        cross join e2 in { from &t[2] as Tuple; };
        join e3 in { from &t[3] as Tuple; } on e1.b == e3.a && e1.a? <= e3.b?;
        cross join e4 in { from &t[4] as Tuple; };
        anti join e5 in { from &t[5] as Tuple; } on e1.b == e5.a && e4.a == e5.b;
        filter e2.b? == e4.b? && e4.b? == e3.a? && a0? < 3;
        group by name = e2.name { total = sum(e2.x) }; sort name;
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        join e1 in { from &t[1] as Tuple; } on b0 == e1.b;
        filter b0? > 0;
        cross join e2 in { from &t[2] as Tuple; };
        join e3 in { from &t[3] as Tuple; } on e1.b == e3.a;
        join e4 in { from &t[4] as Tuple; } on same!(e3.b, e4.b);
        cross join e5 in { from &t[5] as Tuple; };
        filter e2.b? == e3.b? && e5.b? == e2.b? && e1.b? < 3;
        select { c0 = id0, c1 = e1.id, c2 = e2.id, c3 = e3.id, c4 = e4.id, c5 = e5.id };
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        cross join e1 in { from &t[1] as Tuple; };
        full join e2 in { from &t[2] as Tuple; } on e1.a == e2.a;
        cross join e3 in { from &t[3] as Tuple; };
        join e4 in { from &t[4] as Tuple; } on e2.a == e4.b && e3.a == e4.a;
        filter e1.a? == e2.b? && e3.b? == a0? && e4.a? < 3;
        select { c0 = id0, c1 = e1.id, c2 = e2.id, c3 = e3.id, c4 = e4.id };
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        cross join e1 in { from &t[1] as Tuple; };
        cross join e2 in { from &t[2] as Tuple; };
        filter a0? > 0;
        cross join e3 in { from &t[3] as Tuple; };
        semi join e4 in { from &t[4] as Tuple; } on e1.a == e4.a && a0? <= e4.a?;
        join e5 in { from &t[5] as Tuple; } on a0 == e5.b && e5.a? != 2;
        filter e1.b? == e5.a? && e2.b? == e3.a? && e3.b? == e2.a? && e2.a? < 3;
        group by name = e3.name { n = count(), total = sum(e5.x), head = first(e5.id) };
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        cross join e1 in { from &t[1] as Tuple; };
        cross join e2 in { from &t[2] as Tuple; };
        filter e2.a? > 0;
        cross join e3 in { from &t[3] as Tuple; };
        anti join e4 in { from &t[4] as Tuple; } on e1.b == e4.a && e1.b == e4.b;
        filter e1.b? == e3.b? && e2.b? == a0? && e3.a? == b0? && e1.b? < 3;
        select { c0 = id0, c1 = e1.id, c2 = e2.id, c3 = e3.id };
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        cross join e1 in { from &t[1] as Tuple; };
        full join e2 in { from &t[2] as Tuple; } on same!(b0, e2.b);
        filter e1.a? > 0;
        join e3 in { from &t[3] as Tuple; } on e1.a == e3.a && e3.a? != 2;
        left join e4 in { from &t[4] as Tuple; } on b0 == e4.a;
        filter e1.b? == e3.a? && e1.b? < 3;
        select { c0 = id0, c1 = e1.id, c2 = e2.id, c3 = e3.id, c4 = e4.id };
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        cross join e1 in { from &t[1] as Tuple; };
        cross join e2 in { from &t[2] as Tuple; };
        join e3 in { from &t[3] as Tuple; } on b0 == e3.a && e3.a? != 2;
        cross join e4 in { from &t[4] as Tuple; };
        filter e1.a? == e4.b? && e2.a? == e4.a? && e4.b? == a0? && e2.b? < 3;
        select { c0 = id0, c1 = e1.id, c2 = e2.id, c3 = e3.id, c4 = e4.id }; sort c0 desc; take 7;
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        right join e1 in { from &t[1] as Tuple; } on b0 == e1.a;
        cross join e2 in { from &t[2] as Tuple; };
        cross join e3 in { from &t[3] as Tuple; };
        filter e2.a? == e1.b? && e3.a? == e1.b? && e1.a? < 3;
        select { c0 = id0, c1 = e1.id, c2 = e2.id, c3 = e3.id };
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        cross join e1 in { from &t[1] as Tuple; };
        join e2 in { from &t[2] as Tuple; } on b0 == e2.b && e1.b == e2.b;
        join e3 in { from &t[3] as Tuple; } on b0 == e3.b && e1.b? <= e3.a?;
        cross join e4 in { from &t[4] as Tuple; };
        cross join e5 in { from &t[5] as Tuple; };
        filter e1.a? == a0? && e4.a? == e1.b? && e5.b? == e3.b? && e5.a? < 3;
        select { c0 = id0, c1 = e1.id, c2 = e2.id, c3 = e3.id, c4 = e4.id, c5 = e5.id }; sort c0 desc; take 7;
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        join e1 in { from &t[1] as Tuple; } on a0 == e1.a;
        join e2 in { from &t[2] as Tuple; } on e1.b == e2.b;
        cross join e3 in { from &t[3] as Tuple; };
        cross join e4 in { from &t[4] as Tuple; };
        filter e3.b? > 0;
        cross join e5 in { from &t[5] as Tuple; };
        filter e3.a? == e5.b? && e4.b? == e1.b? && e5.b? == e2.a? && e2.a? < 3;
        group by k = e3.a { spread = stddev(e1.x) };
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        full join e1 in { from &t[1] as Tuple; } on a0 == e1.a && e1.a? != 2;
        filter e1.a? > 0;
        join e2 in { from &t[2] as Tuple; } on same!(e1.a, e2.a);
        join e3 in { from &t[3] as Tuple; } on b0 == e3.b;
        left join e4 in { from &t[4] as Tuple; } on e3.a == e4.b && e4.b? != 2;
        filter e3.b? < 3;
        group by k = a0 { spread = stddev(e3.x) };
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        join e1 in { from &t[1] as Tuple; } on a0 == e1.a && e1.a? != 2;
        cross join e2 in { from &t[2] as Tuple; };
        semi join e3 in { from &t[3] as Tuple; } on e1.b == e3.b;
        filter e2.b? == a0? && a0? < 3;
        group by k = e1.a { spread = stddev(e1.x) };
    }
    {
        from &t[0] as Tuple;
        select { id0 = id, a0 = a, b0 = b, x0 = x, name0 = name };
        anti join e1 in { from &t[1] as Tuple; } on b0 == e1.b && b0 == e1.b;
        cross join e2 in { from &t[2] as Tuple; };
        join e3 in { from &t[3] as Tuple; } on e2.a == e3.b;
        filter e3.a? > 0;
        join e4 in { from &t[4] as Tuple; } on e2.a == e4.a;
        semi join e5 in { from &t[5] as Tuple; } on same!(e3.b, e5.b);
        filter e2.a? == e3.b? && e4.b? < 3;
        group by name = name0 { total = sum(e2.x) }; sort name;
    }
}

#[test]
fn the_written_order_and_its_tasks_are_restored() {
    for seed in seeds(2) {
        let random = &mut Rng::with_seed(seed);
        let [first, second, link, extra] = [70, 90, 110, 60].map(|count| tuples(random, count, 40));
        macro_rules! check {
            ($($stages:tt)*) => {
                let build = || pipeline! {
                    from &first as Tuple;
                    left join e in { from &extra as Tuple; } on b == e.a;
                    cross join s in { from &second as Tuple; };
                    join l in { from &link as Tuple; } on a == l.a && s.a == l.b;
                    anti join n in { from &extra as Tuple; } on l.id == n.id && n.b? > 30;
                    $($stages)*
                };
                assert_mentions(&checked_plan(&tasks_of(9, 100), build), &["written order of the joins"]);
            };
        }
        check!(select { id, extra = e.id, second = s.id, link = l.id };);
        check!(group by s.name { spread = stddev(x + l.x), first(e.id) };);
        check!(scan with total = 0.0 { total = total / 2.0 + s.x; }; select { total };);
    }
}

#[test]
fn a_take_still_hides_a_later_failure_behind_a_step_that_buffers() {
    let rows = tuples(&mut Rng::with_seed(1), 200, 9);
    macro_rules! check {
        ($($stages:tt)*) => {
            let build = || pipeline! {
                let joined = {
                    from &rows as Tuple;
                    derive { z = 10 / (id - 199) };
                    cross join t in { from &rows as Tuple; };
                    join g in { from &rows as Tuple; derive { twin = id }; } on id == g.id && t.id == g.twin;
                    left join e in { from &rows[..3] as Tuple; } on id == e.id;
                    select { z };
                };
                from joined;
                $($stages)*
                take 1;
            };
            assert!(!checked_plan(&tasks_of(20, 100), build).contains("order of least cost"));
        };
    }
    check!(window { n = row_number() };);
    check!(union joined;);
}

#[test]
fn a_predicate_sees_no_row_that_an_earlier_join_has_removed() {
    let random = &mut Rng::with_seed(1);
    let (facts, wide) = (tuples(random, 3000, 50), tuples(random, 500, 50));
    let nonzero = Vec::from_iter(tuples(random, 4, 50).into_iter().skip(1));
    let build = || {
        pipeline! {
            from &wide as Tuple;
            join n in { from &nonzero as Tuple; } on a == n.id;
            join f in { from &facts as Tuple; } on b == f.b && 100 / a? > f.id % 90;
            filter f.a? == 7;
            aggregate { count(), sum(x) };
        }
    };
    assert_mentions(&checked_plan(&tasks_of(100, 100), build), &["order of least cost"]);
}

#[test]
fn partials_pass_through_joins() {
    for seed in 0..3 {
        let random = &mut Rng::with_seed(seed);
        let [facts, names, few] = [2000, 40, 3].map(|count| tuples(random, count, 30));
        macro_rules! check {
            ($($stages:tt)*) => {
                let build = || pipeline! {
                    from &facts as Tuple;
                    join n in { from &names as Tuple; } on a == n.a;
                    $($stages)*
                };
                assert_mentions(&checked_plan(&tasks_of(70, 100), build), &["into partials"]);
            };
        }
        check!(
            group by n.name, n.b { sum(x), last(id), low = min(x * n.x) where b? > 3, average(id) };
            filter name != "a name of some length 0";
        );
        check!(
            left join e in { from &few as Tuple; } on b == e.id;
            group by rollup(n.name, n.b) { count(), first(e.x), is_total = rolled_up(name) };
        );
        check!(
            join e in { from &few as Tuple; } on id % 3 == e.id;
            group by n.name, other = e.name { count(), max(x) };
        );
    }
}

#[test]
fn the_top_rows_of_parquet_files_are_read_late() {
    let (random, scratch) = (&mut Rng::with_seed(3), Scratch::new());
    for name in ["t/1.parquet", "t/2.parquet", "t/3.parquet"] {
        let mut rows = tuples(random, 5000, 900);
        rows[random.usize(..5000)].x = f64::NAN;
        std::fs::create_dir_all(scratch.path("t")).unwrap();
        pipeline! { from &rows as Tuple; }.write(scratch.path(name)).unwrap();
    }
    let folder = scratch.path("t");
    macro_rules! check {
        ($($stages:tt)*) => {
            let plan = checked_plan(&tasks_of(200, 100), || pipeline! { from &folder as Tuple; $($stages)* });
            assert_mentions(&plan, &["the best rows of a sample", "join the best rows"]);
        };
    }
    check!(sort a; take 12;);
    check!(sort a desc, b; skip 3; take 4;);
    check!(sort a nulls first; take 5;);
    check!(filter b? > 800; sort x desc; take 5;);
    check!(derive { c = id % 7 }; sort name desc, c; take 9;);
    check!(sort id desc; select { name, other = name, x }; take 2;);

    let build = || {
        pipeline! {
            from &folder as { id: i64, x: f64, name: String, #[column(rest)] others: Vec<(String, Option<i64>)> };
            sort id;
            take 2;
            select { id, others = format!("{others:?}") };
        }
    };
    assert_mentions(&checked_plan(&Config::new(), build), &["join the best rows"]);
}
