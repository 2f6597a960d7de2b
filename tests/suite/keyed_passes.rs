//! `scan`, `fold` and `window` by key give what plain loops give, whichever algorithm a run picks.

use flow_core::prelude::*;

use crate::{
    fast_paths::{always, by_key, settings},
    harness::*,
};

#[derive(Row, Clone)]
struct Tick {
    name: String,
    time: i64,
    x: i64,
}

/// Rows that are all in order, in order within each key, in order but for one, and shuffled.
fn logs() -> [Vec<Tick>; 4] {
    let mut random = fastrand::Rng::with_seed(2);
    let tick = |row: i64| Tick {
        name: format!("a long name, {}", random.i64(1..400).pow(3) >> 16),
        time: row / 3,
        x: random.i64(-9..9),
    };
    let in_order = Vec::from_iter((0..9000).map(tick));
    let mut logs = [(); 4].map(|()| in_order.clone());
    logs[1].sort_by_key(|tick| tick.name.clone());
    logs[2][8400].time = 5;
    fastrand::Rng::with_seed(3).shuffle(&mut logs[3]);
    logs
}

#[test]
fn few_keys_are_put_together_from_runs() {
    #[derive(Row)]
    struct Trade {
        symbol: Option<i64>,
        time: i64,
        note: Option<String>,
    }
    let mut random = fastrand::Rng::with_seed(4);
    for jitter in [0, 50] {
        // One key has most of the rows, and one comes late.
        let trade = |row: i64| Trade {
            symbol: random.choice([Some(7), Some(7), Some(7), Some(7), Some(7), None, Some(row / 11_000)]).unwrap(),
            time: row / 2 + random.i64(0..=jitter),
            note: (row % 3 > 0).then(|| format!("a rather long note {row}")),
        };
        let trades = Vec::from_iter((0..12_000).map(trade));
        let is_kept = |time: i64| !(1000..2000).contains(&time);
        let (mut summed, mut numbered) = (String::new(), String::new());
        let kept = Vec::from_iter(trades.iter().filter(|trade| is_kept(trade.time)));
        for mut group in by_key(&kept, |trade| trade.symbol) {
            group.sort_by_key(|trade| trade.time);
            for (row, Trade { time, note, .. }) in group.iter().copied().enumerate() {
                let sum = time + row.checked_sub(1).map_or(0, |before| group[before].time);
                summed += &format!("{},{sum}\n", note.as_deref().unwrap_or(""));
                numbered += &format!("{}\n", row + 1);
            }
        }
        let sums = || {
            pipeline! {
                from &trades as Trade;
                filter is_kept(time);
                window by symbol order time { a = moving(sum(time), 2) };
                select { note, a };
            }
        };
        // Here no column travels with the rows.
        let numbers = || {
            pipeline! { from &trades as Trade; filter is_kept(time); window by symbol { n = row_number() }; select { n }; }
        };
        always(&summed, sums);
        always(&numbered, numbers);
        // In this budget a task fits a thread's share, and the largest key does not.
        let tight = tasks_of(400, 1).threads(2).memory_limit(4 << 20);
        assert_eq!(to_csv(sums().with(tight)), format!("note,a\n{summed}"));
    }
}

#[test]
fn keyed_passes_sort_only_what_is_out_of_order() {
    for log in logs() {
        let (mut scanned, mut folded) = (String::new(), String::new());
        for mut group in by_key(&log, |tick| tick.name.clone()) {
            group.sort_by_key(|tick| tick.time);
            let mut state = 1;
            for Tick { name, time, x } in &group {
                state = (state * 3 + x) % 1009;
                scanned += &format!("\"{name}\",{time},{x},{state}\n");
            }
            folded += &format!("\"{}\",{state}\n", group[0].name);
        }
        let scratch = Scratch::new();
        let file = scratch.path("log.csv.gz");
        pipeline! { from &log as Tick; }.write(&file).unwrap();
        always(
            &scanned,
            || pipeline! { from &log as Tick; scan by name order time with s = 1 { s = (s * 3 + x) % 1009; }; },
        );
        always(
            &folded,
            || pipeline! { from &log as Tick; fold by name order time with s = 1 { s = (s * 3 + x) % 1009; }; },
        );
        let of_file =
            || pipeline! { from &file as Tick; fold by name order time with s = 1 { s = (s * 3 + x) % 1009; }; };
        always(&folded, of_file);
        assert_eq!(of_file().write(scratch.path("out.csv")).unwrap().rows_read(), 9000);
    }
}

#[test]
fn a_key_keeps_its_states_between_mixed_rows_and_long_runs() {
    let mut random = fastrand::Rng::with_seed(5);
    let tick = |time: i64| Tick {
        name: if time / 1500 % 2 == 0 { random.i64(0..40 + time / 50) } else { time / 100 }.to_string(),
        time,
        x: random.i64(-9..=12),
    };
    let log = Vec::from_iter((0..7000).map(tick));
    let mut expected = String::new();
    for group in by_key(&log, |tick| tick.name.clone()) {
        let (mut total, mut counted) = (group[0].time, 0);
        for Tick { x, .. } in group.iter().filter(|tick| tick.x != 0) {
            if counted == 40 {
                break;
            }
            (total, counted) = (total * 3 % 1009 + x, counted + 1);
        }
        expected += &format!("{},{},{counted}\n", group[0].name, -total);
    }
    always(&expected, || {
        pipeline! {
            from &log as Tick;
            fold by name order time with total = time, counted = 0 {
                if x == 0 { continue; }
                if counted == 40 { counted = -1; break; }
                total = total * 3 % 1009 + x;
                counted += 1;
            } finally {
                total = -total;
                if counted == -1 { counted = 40; }
            };
        }
    });
}

#[test]
fn a_state_may_have_a_type_that_its_fold_declares() {
    let log = Vec::from_iter([3, -1, 4, 2, -5].map(|x| Tick { name: String::new(), time: 0, x }));
    always("3\n", || {
        pipeline! {
            from &log as Tick;
            fold with after_gains = 0, last = None {
                enum Side { Up, Down }
                if let Some(Side::Up) = last { after_gains += 1; }
                last = Some(if x > 0 { Side::Up } else { Side::Down });
            };
            select { after_gains };
        }
    });
    always("-5\n", || {
        pipeline! {
            from &log as Tick;
            fold with sum = 0, least = { struct Least { x: i64 } Least { x } } { least.x = least.x.min(x); sum += least.x; };
            select { sum };
        }
    });
    always("3\n", || pipeline! { from &log as Tick; fold with n = 0, _unused = || 1 { n += x; }; select { n }; });
}

#[test]
fn a_fold_over_rows_in_order_holds_no_rows() {
    let log = Vec::from_iter((0..300_000).map(|time| Tick { name: (time % 50).to_string(), time, x: 1 }));
    let scratch = Scratch::new();
    let spilled = |log: &[Tick]| {
        let fold = pipeline! { from log as Tick; fold by name order time with n = 0 { n += x; }; };
        fold.with(Config::new().threads(2).memory_limit(8 << 20))
            .write(scratch.path("out.csv"))
            .unwrap()
            .bytes_spilled()
    };
    assert_eq!(spilled(&log), 0);
    assert!(spilled(&Vec::from_iter(log.iter().rev().cloned())) > 0);
}

#[test]
fn a_take_hides_no_failure_of_a_keyed_pass() {
    let [log, ..] = logs();
    for config in settings() {
        let scan = pipeline! { from &log as Tick; scan by time with s = 0 { s += 10 / (2900 - time); }; take 1; };
        assert_mentions(&try_csv(scan.with(config)).unwrap_err(), &["division by zero"]);
    }
}

#[test]
fn an_order_may_name_a_key() {
    let [.., log] = logs();
    let expected = to_csv(pipeline! { from &log as Tick; window by name order time desc { n = row_number() }; });
    always(
        expected.split_once('\n').unwrap().1,
        || pipeline! { from &log as Tick; window by name order name, time desc { n = row_number() }; },
    );
}

#[test]
fn a_fold_that_could_loop_never_sees_rows_in_the_wrong_order() {
    let log = Vec::from_iter((0..3000).chain(-3000..0).map(|time| Tick { name: String::new(), time, x: 1 }));
    let early = std::sync::atomic::AtomicBool::new(false);
    always("3000\n", || {
        pipeline! {
            from &log as Tick;
            fold order time with before = 0 {
                if time < 0 { before += x; } else { early.fetch_or(before < 3000, std::sync::atomic::Ordering::Relaxed); }
            };
        }
    });
    assert!(!early.into_inner());
}
