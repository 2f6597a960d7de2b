//! The optimizer changes no row and no order: seeded pipelines give the same with it and without.

use std::{
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use fastrand::Rng;
use flow_core::{jiff::civil::date, prelude::*};

use crate::{
    harness::*,
    parquet_pages::{Fact, facts, save_parquet},
};

/// Two tables, of which either may be the large one, and two numbers for the conditions.
struct Case {
    a: PathBuf,
    b: PathBuf,
    low: i64,
    high: i64,
    _scratch: Scratch,
}

fn case(seed: u64) -> Case {
    let random = &mut Rng::with_seed(seed);
    let scratch = Scratch::new();
    let [a, b] = ["a", "b"].map(|name| {
        let count = random.choice([0, 4, 12, 12, 70, 70]).unwrap();
        let rows = facts(random, count);
        let is_text = random.u8(..3) == 0;
        let path = scratch.path(&format!("{name}.{}", if is_text { "csv" } else { "parquet" }));
        if is_text {
            pipeline! { from &rows as Fact; }.write(&path).unwrap();
        } else {
            save_parquet(&rows, &path, random);
        }
        path
    });
    Case { a, b, low: random.i64(-1..4), high: random.i64(2..40), _scratch: scratch }
}

/// A run that succeeds as written gives the same rows. One that fails may be spared its bad row, but
/// not by its threads or its memory.
#[track_caller]
fn is_unchanged<'a, R: Row>(seed: u64, build: impl Fn() -> Pipeline<'a, R>) -> Option<usize> {
    let written = try_csv(build().with(unoptimized()));
    let tasks = if seed.is_multiple_of(2) { tasks_of(3, 200) } else { Config::new() };
    let (optimized, _) = at_any_threads_and_memory(&tasks, &build);
    if written.is_ok() {
        assert_eq!(optimized, written, "seed {seed}");
        for pass in flow_core::__private::pass_names() {
            assert_eq!(
                try_csv(build().with(tasks.clone().__without_passes([pass]))),
                written,
                "seed {seed}, without {pass}"
            );
        }
    }
    written.ok().map(|text| text.lines().count() - 1)
}

macro_rules! unchanged {
    ($case:ident; $($name:ident: { $($stages:tt)* })*) => {$(
        #[test]
        fn $name() {
            let of_seed = |seed| {
                let $case = &case(seed);
                is_unchanged(seed, || pipeline! { $($stages)* })
            };
            assert!(seeds(8).filter_map(of_seed).sum::<usize>() > 0, "no seed gave a row");
        }
    )*};
}

fn staged(path: &Path) -> Pipeline<'_, Fact> {
    pipeline! {
        from path as Fact;
        derive { n = n * 2, x = x + n as f64, d = d? * dec!(2), text = text?.to_uppercase() };
        filter id % 5 != 0;
        derive { id = id + n, k = k? + 1 };
        into Fact;
    }
}

unchanged! { c;
    some_columns_of_a_function: {
        from staged(&c.a) as Fact;
        filter k? > c.low;
        select { x, k };
    }
    no_column_of_a_function: {
        from staged(&c.a) as Fact;
        aggregate { count() };
    }
    functions_on_both_sides_of_a_join: {
        from staged(&c.a) as Fact;
        left join e in { from staged(&c.b) as Fact; } on k == e.k && e.d? > dec!(0);
        select { text, e.day };
    }
    some_aggregates_of_a_nested_pipeline: {
        from pipeline! {
            from &c.a as Fact;
            group by k { a = sum(n * 2), b = max(id + 1), c = count() where n > 0, d = min(n - 1), e = sum(id) };
        } as { k: Option<i64>, a: i64, d: i64, e: i64 };
        filter k? != c.low;
        select { d, e };
    }
    some_columns_of_a_nested_scan_and_recursion: {
        from pipeline! {
            from &c.a as Fact;
            select { id, n, text, depth = 0 };
            recurse { filter depth < 2; select { id = id + n, n, text, depth = depth + 1 }; };
            distinct by id;
            scan by n with total = 0 { total += id; };
        } as { total: i64, text: Option<String> };
        select { total };
    }
    sorts_that_are_not_needed: {
        from &c.a as Fact;
        sort k, day desc;
        filter n != c.low;
        sort k;
        window by k order day desc { place = rank() };
        sort n;
        semi join e in { from &c.b as Fact; sort x; } on k == e.k;
        select { id, place };
    }
    a_sort_before_a_count: {
        from &c.a as Fact;
        sort x;
        group by k { rows = count() };
        aggregate { count(), is_large = any(rows > 2) };
    }
    bounds_on_each_type: {
        from &c.a as Fact;
        filter (c.low..c.high).contains(&id) && day >= date(2024, 1, 1) + c.low.days() && d? <= Decimal::ONE;
    }
    bounds_on_cut_text: {
        from &c.a as Fact;
        filter text? > "a long prefix 1" || text? == "a long prefix 1" && id > c.low;
    }
    bounds_on_floats: {
        from &c.a as Fact;
        filter x >= 0.0 && x != 1.5 || x.is_nan() && id < c.high;
    }
    options_compared_as_in_rust: {
        from &c.a as Fact;
        filter (k == Some(c.low) || k.is_none()) && text != Some("a");
    }
    nulls_alone: {
        from &c.a as Fact;
        filter k.is_none() && [0, 1, 3].contains(&n);
    }
    a_copy_ahead_of_a_loop: {
        from &c.a as Fact;
        explode i = 0..n;
        derive { n = n + i };
        filter n > c.low && id < c.high;
    }
    inner_join: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        join e in b on k == e.k && n != e.n && e.id < c.high;
        filter k? > c.low && e.x > 0.0 && id + e.id > 2;
        select { id, other = e.id };
    }
    left_join_and_a_condition_on_nulls: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        left join e in b on id == e.id && e.n > c.low && n < 3;
        filter e.n.is_none() || e.n? > 2;
        select { id, other = e.id };
    }
    left_join_and_a_condition_that_rejects_nulls: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        semi join s in b on id == s.id;
        left join e in b on id == e.id;
        derive { sure = e.n.unwrap() };
        filter e.n? > c.low;
        select { id, sure };
    }
    right_join: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        right join e in b on k == e.k && n > c.low && e.n > 0;
        filter e.id < c.high && n.is_none_or(|n| n < 4);
        select { k, id, other = e.id };
    }
    full_join: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        full join e in b on k == e.k && n > c.low;
        filter e.n? > 0 && k? < 6 && x.is_none_or(|x| x < 1.0);
        select { k, id, other = e.id };
    }
    semi_and_anti_joins: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        semi join e in b on k == e.k && e.n > c.low && n > -2;
        anti join f in b on id == f.id && f.n > 1 && n > 0;
        filter k? != 3;
    }
    joins_on_floats_decimals_and_text: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        join e in b on x == e.x && d == e.d;
        semi join f in b on text == f.text;
        filter x.is_sign_negative() || x.is_nan();
        select { id, x, d, other = e.x };
    }
    a_key_inside_each_operand_of_an_or: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        cross join e in b;
        filter n == e.n && id < c.high && e.x > 0.0 || e.n == n && id > c.low && e.d? > Decimal::ZERO;
        select { id, other = e.id };
    }
    two_nulls_are_equal_outside_a_key: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        left join e in b on k == e.k && n > 3 || k == e.k && e.n > 3;
        cross join f in b;
        filter text == f.text && x == f.x && f.id < 5;
        select { id, second = e.id, third = f.id };
    }
    keys_that_match_nulls: {
        let b = { from &c.b as Fact; filter id < c.high; };
        from &c.a as Fact;
        join e in b on same!(k, e.k) && same!(text, e.text);
        filter k.is_none() || k? > c.low;
        select { id, other = e.id };
    }
    nullable_columns_that_a_later_filter_finds_equal: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        cross join e in b;
        filter k == e.k && id < c.high;
        select { id, other = e.id };
    }
    a_null_before_an_or: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        join e in b on n == e.n;
        filter e.n > 2 && k? > 3 || e.n < 1 && k.is_none();
        select { id, other = e.id };
    }
    conditions_that_fail_on_rows_that_never_reach_them: {
        let b = { from &c.b as Fact; filter n != 0 && text.is_some_and(|text| text.starts_with('a')); };
        from &c.a as Fact;
        semi join e in b on n == e.n && text == e.text;
        filter 12 / n > c.low && &text?[..1] == "a";
    }
    conditions_that_fail_where_they_are_written: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        join e in b on id == e.id;
        filter 12 / (id - c.high) < 0 && [1, 2, 3, 4, 5][(e.n + 2).min(c.low + 2) as usize] > 0;
        select { id };
    }
    groups_of_equal_keys_that_differ: {
        from &c.a as Fact;
        group by x, d, k { count() };
        filter !x.is_sign_negative() && d? >= Decimal::ONE && k? % 2 == 0 && count > 0;
    }
    distinct_rows: {
        from &c.a as Fact;
        distinct by x, k;
        filter 1.0 / x > 0.0 && k? > c.low && n > 0;
    }
    scans_folds_and_windows: {
        from &c.a as Fact;
        window by k, n order id { before = lag(id) };
        scan by k order day with total = 0 { total += n + before.unwrap_or(0); };
        filter n > c.low;
        fold by k with all = 0 { all += total; };
        filter k? < 5;
    }
    sorts_unions_and_limits: {
        let b = { from &c.b as Fact; skip 1; };
        let first = { from &c.a as Fact; sort n desc; take 9; };
        from &c.a as Fact;
        union b;
        union first;
        sort x;
        filter n > c.low && text.is_some();
    }
    a_let_with_several_readers: {
        let all = { from &c.a as Fact; };
        let even = { from all; filter id % 2 == 0; derive { n = n + 1 }; };
        from all;
        join e in even on k == e.k;
        join f in even on id == f.id;
        anti join g in all on id == g.n && g.k? > 5;
        filter e.n > c.low && f.id < c.high;
        select { id, other = e.id, n = f.n };
    }
    a_recursion: {
        let b = { from &c.b as Fact; };
        from &c.a as Fact;
        select { node = id, depth = 0 };
        recurse distinct by node {
            join e in b on node == e.id;
            filter e.n != c.low && depth < 4;
            select { node = e.id + e.n * 3, depth = depth + 1 };
        };
        filter node > c.low;
    }
    a_nested_pipeline: {
        let b = { from &c.b as Fact; filter n > 2; };
        from pipeline! { from &c.a as Fact; sort x; select { key = k, id, n = n * 2 }; } as { id: i64, key: Option<i64>, n: i64 };
        semi join e in b on key == e.k;
        filter id < c.high && n > c.low;
    }
    arithmetic_on_decimals: {
        from &c.a as Fact;
        derive { net = d? * (Decimal::ONE - d?), gross = net? * (d? + Decimal::new(c.low, 3)) - d? };
        window by k { a = sum(net), b = average(gross) };
    }
}

#[test]
fn a_moved_condition_fails_the_run_where_it_was_written() {
    let rows = facts(&mut Rng::with_seed(1), 40);
    let failure = try_csv(pipeline! { from &rows as Fact; sort x; filter 1 / (id - 7) > 0; }).unwrap_err();
    assert_mentions(&failure, &["`filter` failed", "1 / (id - 7) > 0", "division by zero", "id = 7"]);
}

#[test]
fn no_row_is_removed_ahead_of_an_accumulate() {
    let rows = facts(&mut Rng::with_seed(1), 40);
    let (kept, seen) = pipeline! {
        let one = { from { key = 3 }; };
        from &rows as Fact;
        accumulate { count() };
        semi join e in one on id == e.key;
        filter id < 10;
    }
    .collect()
    .unwrap();
    assert_eq!((kept.len(), seen.count), (1, 40));
}

#[test]
fn a_constant_is_worked_out_once_for_a_batch_and_only_if_a_row_needs_it() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    fn date(year: i16, month: i8, day: i8) -> Date {
        CALLS.fetch_add(1, Relaxed);
        Date::new(year, month, day).unwrap()
    }
    fn time(hour: i64) -> String {
        format!("{hour}h")
    }
    // These come in batches of 16, 256 and the rest.
    let rows = facts(&mut Rng::with_seed(1), 1000);
    let pipeline = pipeline! {
        from &rows as Fact;
        select { is_late = day > date(2024, 1, 9), never = if id < 0 { date(2024, 13, 1) } else { day }, owned = time(3) + "!" };
    };
    let found = pipeline.collect().unwrap();
    assert_eq!(
        (found[0].is_late, found[999].is_late, &*found[999].owned, CALLS.load(Relaxed)),
        (false, true, "3h!", 3)
    );
}

#[test]
fn explain_shows_the_physical_plan() {
    #[derive(Row)]
    struct Pair {
        id: i64,
        n: i64,
    }
    let pairs = |count| Vec::from_iter((0..count).map(|id| Pair { id, n: id % 90 }));
    let (visits, people, days) = (pairs(5000), pairs(100), pairs(3));
    let pipeline = pipeline! {
        from &visits as Pair;
        cross join p in { from &people as Pair; select { who = id, age = n }; };
        join d in { from &days as Pair; select { day = id }; } on n != d.day;
        filter id == p.who && p.age > 60 || id == p.who && p.age < 5 && n > 9;
        sort n;
        aggregate { count() };
    };
    let expected = "\
from 5000 rows in memory, reading id, n  [~5000 rows, any order]
cross join p in { from &people as Pair; select { who = id, age = n }; }  [~221 rows, any order]
  hash join, on an equality that the predicates imply; the right side is the build side
  the right side runs first, and its keys filter the other
  then filtered early by: id == p.who && p.age > 60 || id == p.who && p.age < 5 && n > 9; id == p.who
    from p  [~100 rows, any order]
        from 100 rows in memory, reading id, n  [~100 rows, any order]
          then filtered early by: p.age > 60 || p.age < 5
join d in { from &days as Pair; select { day = id }; } on n != d.day  [~595 rows, any order]
  nested loop join, which compares every pair of rows; the right side is the build side
    from d  [~3 rows, any order]
        from 3 rows in memory, reading id  [~3 rows, any order]
filter id == p.who && p.age > 60 || id == p.who && p.age < 5 && n > 9  [~595 rows, any order]
sort n  [~595 rows, any order]
  no sort, as no result depends on the order
aggregate { count() }  [~1 row, order kept]
";
    assert_eq!(pipeline.explain(), expected);

    let diagram = pipeline.explain_mermaid();
    assert_mentions(
        &diagram,
        &["flowchart TD\n", "s2 --> s5\n", "s0 --> s5\n", "p.age #62; 60 #124;#124; p.age #60; 5"],
    );
    assert_eq!(diagram.matches("-->").count() + 1, diagram.matches("[\"").count(), "{diagram}");
}
