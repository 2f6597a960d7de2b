//! Shared pipelines, and runs with several outputs.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use flow_core::prelude::*;

use crate::{
    harness::*,
    models::{Item, for_each_input},
};

#[test]
fn each_output_gives_what_it_would_alone() {
    for_each_input(9000, |rows, _, tasks| {
        let evaluations = AtomicUsize::new(0);
        let evaluations = &evaluations;
        let items =
            pipeline! { from rows as Item; filter evaluations.fetch_add(1, Relaxed) < usize::MAX; into Item; }.shared();
        let totals = pipeline! { from &items as Item; group by key { total = sum(weight) }; }.shared();
        let early = || pipeline! { from &items as Item; filter time < 0; take 7; select { id, name }; };
        let joined = || {
            pipeline! {
                from items.clone() as Item;
                join t in &totals as { key: Option<i64>, total: f64 } on key == t.key;
                anti join other in &items as Item on id == other.id + 3;
                select { id, total };
            }
        };
        let alone = [to_csv(early()), to_csv(joined()), to_csv(totals.clone().into()), to_csv(items.clone().into())];
        for config in [tasks.clone().threads(1), tasks.clone().threads(8), starved(tasks.clone().threads(2))] {
            let scratch = Scratch::new();
            let [a, b, c, d] = ["a.csv", "b.csv", "c.csv", "d.csv"].map(|name| scratch.path(name));
            evaluations.store(0, Relaxed);
            let report =
                outputs([early().to(&a), joined().to(&b), totals.to(&c), items.to(&d)]).with(config).run().unwrap();
            assert_eq!([a, b, c, d].map(text), alone);
            assert_eq!((evaluations.load(Relaxed), report.rows_read()), (rows.len(), rows.len() as u64));
            assert!(
                report.outputs().map(|(_, rows)| rows as usize).eq(alone.iter().map(|csv| csv.lines().count() - 1))
            );
        }
    });
}

#[test]
fn a_shared_model_of_ten_times_the_budget_spills() {
    const BUDGET: usize = 4 << 20;
    let scratch = Scratch::new();
    let rows = (10 * BUDGET / 1000) as i64;
    let model = pipeline! { from { rows }; explode n = 0..rows; select { n, note = format!("{n:0>1000}") }; }.shared();
    let output = |part: i64| {
        let sum = pipeline! { move; from &model as { n: i64, note: String }; filter n % 3 == part; aggregate { bytes = sum(note.len()) }; };
        sum.to(scratch.path(&format!("{part}.csv")))
    };
    let report = outputs((0..3).map(output)).with(Config::new().memory_limit(BUDGET)).run().unwrap();
    let bytes = |part| text(scratch.path(&format!("{part}.csv"))).lines().last().unwrap().parse::<i64>().unwrap();
    assert_eq!((0..3).map(bytes).sum::<i64>(), rows * 1000);
    assert!((9 * BUDGET..12 * BUDGET).contains(&(report.bytes_spilled() as usize)), "{report:?}");
}

#[test]
fn readers_that_take_a_model_s_rows_as_they_come_give_the_results_of_separate_runs() {
    let scratch = Scratch::new();
    let random = &mut fastrand::Rng::with_seed(5);
    let rows: String = (0..3000).map(|n| format!("{n},{},{}\n", random.i64(0..40), random.f64())).collect();
    let input = scratch.file("in.csv", format!("n,key,x\n{rows}"));
    #[derive(Row)]
    struct Reading {
        n: i64,
        key: i64,
        x: f64,
    }
    let readers = |failing: i64, shares: bool| {
        let model = || pipeline! { from &input as Reading; filter n % 7 != 0; into Reading; };
        let shared = model().shared();
        let rows = || {
            if shares {
                pipeline! { from &shared as Reading; into Reading; }
            } else {
                model()
            }
        };
        [
            pipeline! { from rows() as Reading; group by key { sum(x), last(n) }; }.to(scratch.path("0.csv")),
            pipeline! { from rows() as Reading; group by key { stddev(x), collect(n) }; }.to(scratch.path("1.csv")),
            pipeline! { move; from rows() as Reading; group by n { y = sum(key / (n - failing)) }; }
                .to(scratch.path("2.csv")),
            pipeline! { from rows() as Reading; filter key == 3; derive { y = x * 2.0 }; }.to(scratch.path("3.csv")),
            pipeline! { from rows() as Reading; derive { y = 1 / (n - 2000) }; take 5; }.to(scratch.path("4.csv")),
            pipeline! { from rows() as Reading; sort x; }.to(scratch.path("5.csv")),
        ]
    };
    for config in [tasks_of(100, 2000), starved(tasks_of(100, 2000))] {
        let [shared, separate] = [true, false].map(|shares| {
            let failure = outputs(readers(1000, shares)).with(config.clone()).run().unwrap_err().to_string();
            outputs(readers(-1, shares)).with(config.clone()).run().unwrap();
            (failure, tree(&scratch.path("")))
        });
        assert_eq!(shared.0, separate.0);
        assert!(shared.1 == separate.1);
    }
}

#[test]
fn a_shared_model_computes_only_the_columns_that_are_read() {
    let scratch = Scratch::new();
    let model = pipeline! { from { zero = 0 }; derive { a = zero + 1, b = 1 / zero }; }.shared();
    let reader = || pipeline! { from &model as { a: i64 }; };
    let project = outputs([reader().to(scratch.path("1.csv")), reader().to(scratch.path("2.csv"))]);
    let plan = project.explain();
    assert_eq!((plan.matches("from one row").count(), plan.matches("the output").count()), (1, 2), "{plan}");
    assert_mentions(&project.explain_mermaid(), &["o0[(", "o1[(", "kept for several readers"]);
    assert_eq!(project.run().unwrap().rows_written(), 2);
}

#[test]
fn no_output_is_in_place_unless_all_are() {
    let scratch = Scratch::new();
    let paths = ["a.csv", "b.jsonl", "parts/part-00000.csv", "side.csv"].map(|name| scratch.file(name, "older"));
    let before = tree(&scratch.path(""));
    for failing in 0..3 {
        let model = pipeline! { from { last = 3 }; explode n = 0..last; tee { write &paths[3]; }; }.shared();
        let output = |(at, name): (usize, &str)| {
            pipeline! { move; from &model as { n: i64 }; expect at != failing || n < 2; }.to(scratch.path(name))
        };
        let error = outputs(["a.csv", "parts/", "b.jsonl"].into_iter().enumerate().map(output)).run().unwrap_err();
        assert_mentions(&error, &["row 3 (n = 2)"]);
        assert_eq!(tree(&scratch.path("")), before);
    }
    let one = pipeline! { from { n = 1 }; }.shared();
    assert_mentions(&outputs([one.to(&paths[0]), one.to(&paths[0])]).run().unwrap_err(), &["overlap"]);
    let reader = pipeline! { from &paths[0] as { older: Option<i64> }; };
    assert_mentions(&outputs([one.to(&paths[0]), reader.to(&paths[1])]).run().unwrap_err(), &["which this run reads"]);
    assert_eq!((outputs([]).run().unwrap().rows_written(), tree(&scratch.path(""))), (0, before));
}

#[test]
fn a_shared_tee_is_written_once_even_if_only_branches_read_it() {
    let scratch = Scratch::new();
    let model = pipeline! { from { n = 1 }; tee { write scratch.path("model.csv"); }; }.shared();
    let reader = |name: &str| {
        let rows = pipeline! { from { n = 2 }; tee { sort n; union &model as { n: i64 }; write scratch.path(&format!("{name}-side.csv")); }; };
        rows.to(scratch.path(&format!("{name}.csv")))
    };
    outputs(["a", "b"].map(reader)).run().unwrap();
    assert_eq!(
        ["model.csv", "a-side.csv", "b-side.csv"].map(|name| text(scratch.path(name))),
        ["n\n1\n", "n\n2\n1\n", "n\n2\n1\n"]
    );
}

#[test]
fn a_deep_ladder_of_shared_models_has_a_plan_of_its_own_size() {
    #[derive(Row)]
    struct Count {
        n: i64,
    }
    let mut model = pipeline! { from { n = 1 }; into Count; }.shared();
    for _ in 0..60 {
        model =
            pipeline! { from &model as Count; cross join e in &model as Count; select { n = n + e.n }; into Count; }
                .shared();
    }
    assert_eq!(Pipeline::from(model).collect().unwrap()[0].n, 1 << 60);
}

#[cfg(feature = "excel")]
#[test]
fn several_outputs_can_be_sheets_of_one_workbook() {
    let scratch = Scratch::new();
    let sheet = |name: &str| excel(scratch.path("book.xlsx")).sheet(name);
    let write = |names: &[&str], base: i64| {
        let output = |(name, n): (&&str, i64)| pipeline! { move; from { n }; expect n < 100; }.to(sheet(name));
        outputs(names.iter().zip(base..).map(output)).run()
    };
    let read = || ["A", "B", "C"].map(|name| pipeline! { from sheet(name) as { n: i64 }; }.collect().unwrap()[0].n);
    write(&["A", "B", "C"], 1).unwrap();
    assert_eq!(read(), [1, 2, 3]);
    write(&["C", "B", "A"], 4).unwrap();
    assert_mentions(&write(&["A", "B"], 7).unwrap_err(), &["other sheets: `C`"]);
    assert_mentions(&write(&["A", "B", "C", "a"], 7).unwrap_err(), &["a named sheet of its own"]);
    assert_mentions(&write(&["A", "B", "C"], 98).unwrap_err(), &["n = 100"]);
    assert_eq!((read(), scratch.names().len()), ([6, 5, 4], 1));
}

#[test]
fn a_strict_source_makes_the_run_strict() {
    let scratch = Scratch::new();
    let sales = scratch.file("sales.csv", "n\n1\n");
    #[derive(Row)]
    struct Sale {
        n: i64,
        #[column(default)]
        tip: i64,
    }
    let total = |strict| {
        let source = pipeline! { from &sales as Sale; into Sale; }.with(Config::new().strict(strict));
        pipeline! { from source as Sale; aggregate { paid = sum(n + tip) }; }
    };
    assert_mentions(&warned(total(false)).1, &["`tip`"]);
    assert_mentions(&total(true).write(scratch.path("out.csv")).unwrap_err(), &["`tip`"]);
    assert_eq!(scratch.names().len(), 1);
}

#[test]
fn settings_of_one_output_are_refused_and_not_ignored() {
    let scratch = Scratch::new();
    let run = |config| outputs([pipeline! { from { n = 1 }; }.with(config).to(scratch.path("out.csv"))]).run();
    for config in [Config::new().strict(true), Config::new().cache_key("1"), Config::new().on_warning(|_| ())] {
        assert_mentions(&run(config).unwrap_err(), &["`.with(config)`", "`outputs([…])`"]);
    }
    run(Config::new().max_rounds(5)).unwrap();
}
