//! The optimizer changes no row and no order: seeded pipelines give the same with it and without.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use fastrand::Rng;
use flow_core::{
    arrow60::ToArrow,
    jiff::{ToSpan, civil::date},
    prelude::*,
};
use parquet::{
    arrow::ArrowWriter,
    file::properties::{EnabledStatistics, WriterProperties, WriterVersion},
};

use crate::harness::{Scratch, assert_mentions, at_any_threads_and_memory, tasks_of, to_csv, try_csv};

#[derive(Row, Clone)]
struct Fact {
    id: i64,
    k: Option<i64>,
    n: i64,
    x: f64,
    #[column(scale = 2)]
    d: Option<Decimal>,
    day: Date,
    text: Option<String>,
}

fn facts(random: &mut Rng, rows: usize) -> Vec<Fact> {
    let fact = |id: usize| Fact {
        id: id as i64,
        k: (random.u8(..6) > 0).then(|| random.i64(0..8)),
        n: random.i64(-2..5),
        x: random.choice([0.0, -0.0, f64::NAN, 1.5, -2.0, f64::INFINITY]).unwrap(),
        d: random.choice(["1.0", "1.00", "0", "0.00", "-2.5", "7.25", ""]).unwrap().parse().ok(),
        day: date(2024, 1, 1) + (id as i64 + random.i64(0..3)).days(),
        text: random
            .choice(["a", "", "é", "a long prefix 1", "a long prefix 2", "zé€", "-"])
            .filter(|text| *text != "-")
            .map(String::from),
    };
    (0..rows).map(fact).collect()
}

/// As some writer might: small groups and pages, any statistics or none, and any encoding.
fn save_parquet(rows: &[Fact], path: &Path, random: &mut Rng) {
    let statistics = random.choice([EnabledStatistics::None, EnabledStatistics::Chunk, EnabledStatistics::Page]);
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(random.usize(3..60)))
        .set_write_batch_size(random.usize(1..5))
        .set_data_page_row_count_limit(random.usize(1..12))
        .set_dictionary_enabled(random.u8(..4) > 0)
        .set_dictionary_page_size_limit(random.choice([24, 1 << 20]).unwrap())
        .set_writer_version(random.choice([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]).unwrap())
        .set_statistics_enabled(statistics.unwrap())
        .set_statistics_truncate_length(Some(random.usize(1..6)))
        .set_column_index_truncate_length(Some(random.usize(1..6)));
    let batches = pipeline! { from rows as Fact; into Fact; }.table().unwrap().to_arrow().unwrap();
    let mut writer =
        ArrowWriter::try_new(File::create(path).unwrap(), batches[0].schema(), Some(properties.build())).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.close().unwrap();
}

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
    let written = try_csv(build().with(Config::new().__unoptimized()));
    let tasks = if seed.is_multiple_of(2) { tasks_of(3, 200) } else { Config::new() };
    let (optimized, _) = at_any_threads_and_memory(&tasks, build);
    if written.is_ok() {
        assert_eq!(optimized, written, "seed {seed}");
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
            assert!((0..16).filter_map(of_seed).sum::<usize>() > 0, "no seed gave a row");
        }
    )*};
}

unchanged! { c;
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
        filter k < Some(c.low) && text != Some("a");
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
fn parquet_reads_back_however_it_was_written() {
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let rows = facts(random, 150);
        let scratch = Scratch::new();
        save_parquet(&rows, &scratch.path("a.parquet"), random);
        let read = pipeline! { from scratch.path("a.parquet") as Fact; }.with(tasks_of(random.usize(1..40), 1));
        assert_eq!(
            to_csv(read),
            to_csv(pipeline! { from &rows as Fact; derive { d = d?.round_to(2) }; }),
            "seed {seed}"
        );
    }
}

#[test]
fn decimal_formulas_and_sums_keep_every_digit_and_scale() {
    #[derive(Row)]
    struct Pair {
        k: i64,
        a: Decimal,
        b: Decimal,
    }
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let (bits, most_scale) = (random.choice([2, 12, 31, 62, 80]).unwrap(), random.choice([0, 2, 9, 20]).unwrap());
        let number = |random: &mut Rng| {
            Decimal::from_i128_with_scale(random.i128(-(1 << bits)..1 << bits), random.u32(..=most_scale))
        };
        let pairs: Vec<_> = (0..random.usize(1..12))
            .map(|_| Pair { k: random.i64(..3).max(0), a: number(random), b: number(random) })
            .collect();
        let formula = |pair: &Pair| pair.a.checked_sub(pair.b)?.checked_mul(pair.b.checked_add(Decimal::ONE)?);
        let rows = || pipeline! { from &pairs as Pair; derive { c = (a - b) * (b + Decimal::ONE) }; select { c }; };
        let expected = pairs.iter().map(|pair| Some(format!("{}\n", formula(pair)?))).collect::<Option<String>>();
        assert_eq!(try_csv(rows()).ok(), expected.map(|rows| format!("c\n{rows}")), "seed {seed}");
        let sums =
            || pipeline! { from &pairs as Pair; group by k { c = sum(a * b), d = sum(a - b), e = average(b - b) }; };
        assert_eq!(try_csv(sums()), try_csv(sums().with(Config::new().__unoptimized())), "seed {seed}");
    }
}

/// A file of 1,000 rows, in 10 row groups of 10 pages, whose `id`s ascend.
fn sorted_file(scratch: &Scratch) -> PathBuf {
    let table =
        pipeline! { from { rows = 1000 }; explode id = 0..rows; select { id, odd = (id % 2 == 0).then_some(id) }; }
            .table();
    let batches = table.unwrap().to_arrow().unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(100))
        .set_write_batch_size(10)
        .set_data_page_row_count_limit(10);
    let file = File::create(scratch.path("sorted.parquet")).unwrap();
    let mut writer = ArrowWriter::try_new(file, batches[0].schema(), Some(properties.build())).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.close().unwrap();
    scratch.path("sorted.parquet")
}

#[test]
fn statistics_spare_the_reading_of_row_groups_and_pages() {
    let scratch = Scratch::new();
    let (path, out) = (sorted_file(&scratch), scratch.path("out.csv"));
    let counts = |report: flow_core::Report| (report.rows_read(), report.rows_written());
    let low = 315;
    let range = pipeline! { from &path as { id: i64 }; filter id >= low && id < low + 10; };
    assert_eq!(counts(range.write(&out).unwrap()), (20, 10));
    let nested =
        pipeline! { from pipeline! { from &path as { id: i64 }; sort id desc; } as { id: i64 }; filter id == 7; };
    assert_eq!(counts(nested.write(&out).unwrap()), (10, 1));
    let on_the_left =
        pipeline! { let one = { from { key = 512 }; }; from &path as { id: i64 }; semi join e in one on id == e.key; };
    assert_eq!(counts(on_the_left.write(&out).unwrap()), (10, 1));
    let on_the_right =
        pipeline! { let all = { from &path as { id: i64 }; }; from { key = 512 }; join e in all on key == e.id; };
    assert_eq!(counts(on_the_right.write(&out).unwrap()), (10, 1));
}

#[test]
fn a_bad_value_fails_the_run_in_text_but_not_in_a_skipped_row() {
    let scratch = Scratch::new();
    let path = sorted_file(&scratch);
    let with = |rest: i64| try_csv(pipeline! { from &path as { id: i64, odd: i64 }; filter id % 2 == rest && id < 4; });
    assert_eq!(with(0).unwrap(), "id,odd\n0,0\n2,2\n");
    assert_mentions(&with(1).unwrap_err(), &["row 2", "`odd`", "null"]);
    let text = scratch.file("a.csv", "id,n\n1,1\n2,x\n");
    assert_mentions(
        &try_csv(pipeline! { from &text as { id: i64, n: i64 }; sort n; filter id == 1; }).unwrap_err(),
        &["line 3"],
    );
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
fn explain_shows_what_moved_and_what_compares_every_pair() {
    let pipeline = pipeline! {
        let people = { from "people.parquet" as { id: i64, age: i64 }; };
        let days = { from "days.csv" as { day: i64 }; };
        from "visits.csv" as { who: i64, cost: i64 };
        cross join p in people;
        join d in days on cost != d.day;
        filter who == p.id && p.age > 60 || who == p.id && p.age < 5 && cost > 9;
    };
    let expected = "\
let people
    from people.parquet, reading id, age
      told: p.age > 60 || p.age < 5
let days
    from days.csv, reading day
from visits.csv, reading who, cost
cross join p in people
  hashed on an equality that the conditions imply
  tested early: who == p.id && p.age > 60 || who == p.id && p.age < 5 && cost > 9; who == p.id
join d in days on cost != d.day
  compares every pair of rows
filter who == p.id && p.age > 60 || who == p.id && p.age < 5 && cost > 9
";
    assert_eq!(pipeline.explain(), expected);
}
