//! Several outputs from one reading.

use std::sync::atomic::{AtomicUsize, Ordering};

use flow_core::prelude::*;

use crate::{
    harness::*,
    models::{Item, for_each_input},
};

#[test]
fn each_branch_gives_what_it_would_alone() {
    for_each_input(9000, |rows, _, tasks| {
        let scratch = Scratch::new();
        let path = |name| scratch.path(name);
        let alone = [
            to_csv(pipeline! { from rows as Item; filter time < 0; select { id, name }; }),
            to_csv(pipeline! { from rows as Item; group by key { count(), sum(x) }; }),
            to_csv(pipeline! { from rows as Item; group by key { count(), sum(x) }; sort count desc; take 2; }),
        ];
        let main = to_csv(pipeline! { from rows as Item; filter time > 3; take 5; select { id }; });
        for config in [tasks.clone().threads(1), tasks.clone().threads(8), starved(tasks.clone().threads(2))] {
            let reads = AtomicUsize::new(0);
            let reads = &reads;
            let all = pipeline! {
                from rows as Item;
                filter reads.fetch_add(1, Ordering::Relaxed) < usize::MAX;
                tee { filter time < 0; select { id, name }; write path("early.csv"); };
                tee {
                    group by key { count(), sum(x) };
                    tee { write path("keys.csv"); };
                    sort count desc;
                    take 2;
                    write path("top.csv");
                };
                filter time > 3;
                take 5;
                select { id };
            };
            assert_eq!(to_csv(all.with(config)), main);
            assert_eq!(["early.csv", "keys.csv", "top.csv"].map(|name| text(path(name))), alone);
            assert_eq!(reads.load(Ordering::Relaxed), rows.len());
        }
    });
}

#[test]
fn no_output_is_in_place_unless_all_are() {
    let scratch = Scratch::new();
    let [side, main] = ["side.csv", "main.csv"].map(|name| scratch.file(name, "older"));
    for (in_branch, in_main) in [(0, 1), (1, 0)] {
        let run = pipeline! {
            from { x = 6 };
            tee { sort x; select { y = x / in_branch }; write &side; };
            select { y = x / in_main };
        };
        assert_mentions(&run.write(&main).unwrap_err(), &["division by zero"]);
        assert_eq!(([&side, &main].map(text), scratch.names().len()), (["older"; 2].map(String::from), 2));
    }
    let twice = pipeline! { from { x = 6 }; tee { write &main; }; };
    assert_mentions(&twice.write(&main).unwrap_err(), &["main.csv"]);
    assert_eq!(text(main), "older");
}

#[test]
fn a_tee_runs_wherever_it_stands() {
    let scratch = Scratch::new();
    let inner = pipeline! { from { n = 3 }; explode x = 0..n; tee { write scratch.path("inner.csv"); }; };
    let outer = pipeline! {
        let unread = { from { y = 1 }; tee { write scratch.path("unread.jsonl"); }; };
        from inner as { x: i64 };
        filter x == 1;
    };
    assert_eq!(to_csv(outer), "x\n1\n");
    assert_eq!(text(scratch.path("inner.csv")), "n,x\n3,0\n3,1\n3,2\n");
    assert_eq!(text(scratch.path("unread.jsonl")), "{\"y\":1}\n");
}
