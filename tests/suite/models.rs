//! Seeded random rows go through each operator and through a plain model written over vectors.

use std::{
    cmp::{Ordering, Reverse},
    collections::{HashMap, HashSet},
    fmt::Debug,
    hash::Hash,
};

use flow_core::prelude::*;

use crate::harness::*;

#[derive(Row, Clone, Debug, PartialEq)]
pub struct Item {
    pub id: i64,
    pub key: Option<i64>,
    pub name: String,
    pub time: i32,
    pub x: Option<i64>,
    pub weight: f64,
}

fn items(random: &mut fastrand::Rng, count: usize) -> Vec<Item> {
    let keys = random.choice([1, 4, count as i64 / 3 + 1, count as i64 * 2 + 1]).unwrap();
    let stride = random.choice([1, 1, -7, 1 << 40]).unwrap();
    let item = |id| {
        let key = (random.u8(..10) > 0).then(|| random.i64(0..keys) * stride);
        let name =
            format!("{}{}", random.choice(["", "é", "a name that is long "]).unwrap(), random.i64(0..keys.min(50)));
        let weight = (random.f64() - 0.5) * 10f64.powi(random.i32(-3..9));
        Item { id, key, name, time: random.i32(-9..9), x: (random.u8(..5) > 0).then(|| random.i64(-50..50)), weight }
    };
    (0..count as i64).map(item).collect()
}

/// Many small inputs in tiny tasks, and one in seven that is large enough for several batches in a task.
pub fn for_each_input(largest: usize, check: impl Fn(&[Item], &[Item], &Config)) {
    for seed in seeds(7) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (count, task_rows) = match seed {
            0 => (0, 1),
            _ if seed % 7 == 1 => (largest, largest / 2 - 7),
            _ => (random.usize(1..50), random.usize(1..9)),
        };
        let other_count = random.usize(0..=count.min(300));
        check(&items(&mut random, count), &items(&mut random, other_count), &tasks_of(task_rows, 1));
    }
}

/// Checks that all settings give the same bytes, and that the rows are the model's.
#[track_caller]
pub fn agree<'a, R: Row, T: PartialEq + Debug>(
    tasks: &Config,
    build: impl Fn() -> Pipeline<'a, R>,
    shape: impl Fn(R) -> T,
    model: Vec<T>,
) {
    let (output, spilled) = at_any_threads_and_memory(tasks, &build);
    output.unwrap();
    assert!(spilled || model.is_empty(), "it did not spill");
    let actual: Vec<_> = build().with(tasks.clone()).collect().unwrap().into_iter().map(shape).collect();
    actual
        .iter()
        .zip(&model)
        .enumerate()
        .for_each(|(row, (actual, model))| assert_eq!(actual, model, "row {row}, {tasks:?}"));
    assert_eq!(actual.len(), model.len());
}

/// Keys as first seen, each with its rows in order.
pub fn groups<K: Eq + Hash>(rows: &[Item], key: impl Fn(&Item) -> K) -> Vec<Vec<&Item>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<Vec<_>>::new());
    for row in rows {
        let place = *places.entry(key(row)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(row);
    }
    groups
}

pub fn by_time(rows: &[Item]) -> impl Iterator<Item = Vec<&Item>> {
    groups(rows, |row| row.key).into_iter().map(|mut group| (group.sort_by_key(|row| row.time), group).1)
}

fn nulls_last<T: Ord>(a: Option<T>, b: Option<T>) -> Ordering {
    (a.is_none(), a).cmp(&(b.is_none(), b))
}

#[test]
fn row_stages_skip_and_take() {
    for_each_input(9000, |rows, _, tasks| {
        let kept = rows.iter().filter(|row| row.x.is_some_and(|x| x > -20));
        let model =
            kept.flat_map(|row| (0..row.time).map(|n| (row.id, format!("{}{n}", row.name)))).skip(3).take(10_000);
        let build = || pipeline! { from rows as Item; filter x? > -20; explode n = 0..time; derive { name = format!("{name}{n}") }; skip 3; take 10_000; };
        agree(tasks, build, |row| (row.id, row.name), model.collect());
    });
}

#[test]
fn group_by() {
    for_each_input(20_000, |rows, _, tasks| {
        let of_group = |group: Vec<&Item>| {
            let xs: Vec<_> = group.iter().filter_map(|row| row.x).collect();
            let sum = (!xs.is_empty()).then(|| xs.iter().sum::<i64>());
            let earliest = group.iter().min_by_key(|row| row.time).unwrap().id;
            (group[0].key, group.len() as i64, sum, xs.iter().max().copied(), xs.last().copied(), earliest)
        };
        let build = || {
            pipeline! {
                from rows as Item;
                group by key { count(), sum(x), max(x), last(x), earliest = min_by(id, time), sum(weight), stats(weight), r = corr(weight, time) };
            }
        };
        let model = groups(rows, |row| row.key).into_iter().map(of_group).collect();
        agree(tasks, build, |row| (row.key, row.count, row.x_sum, row.x_max, row.x_last, row.earliest), model);
    });
}

#[test]
fn float_aggregates() {
    for_each_input(20_000, |rows, _, tasks| {
        let build = || pipeline! { from rows as Item; group by key { sum(weight), average(weight), variance(weight), max(weight) }; };
        let found = build().with(tasks.clone()).collect().unwrap();
        let model = groups(rows, |row| row.key);
        assert_eq!(found.len(), model.len());
        for (row, group) in found.into_iter().zip(model) {
            let weights = || group.iter().map(|row| row.weight);
            let count = group.len() as f64;
            let sum: f64 = weights().sum();
            // The model's own error grows with the terms, however much of them cancels.
            let slack = 1e-12 * weights().map(f64::abs).sum::<f64>();
            assert!((row.weight_sum - sum).abs() <= slack && (row.weight_average * count - sum).abs() <= slack);
            assert_eq!(Some(row.weight_max), weights().reduce(f64::max));
            assert_eq!(row.weight_variance.is_some(), group.len() > 1);
            let squares: f64 = weights().map(|weight| (weight - sum / count).powi(2)).sum();
            row.weight_variance.inspect(|&variance| assert_close(variance, squares / (count - 1.0), 1e-9));
        }
    });
}

#[test]
fn group_by_with_growing_states() {
    for_each_input(12_000, |rows, _, tasks| {
        let of_group = |group: Vec<&Item>| {
            let (mut times, mut xs): (Vec<_>, Vec<_>) =
                (group.iter().map(|row| row.time).collect(), group.iter().filter_map(|row| row.x).collect());
            let (all, distinct) = (xs.clone(), xs.iter().collect::<HashSet<_>>().len() as i64);
            times.sort_unstable();
            xs.sort_by_key(|&x| Reverse(x));
            xs.truncate(3);
            (
                group[0].name.clone(),
                all,
                distinct,
                xs,
                f64::from(times[times.len() / 2] + times[(times.len() - 1) / 2]) / 2.0,
            )
        };
        let build = || pipeline! { from rows as Item; group by name, odd = key? % 2 { collect(x), count_unique(x), top = top_k(x, 3), median(time) }; };
        let model =
            groups(rows, |row| (row.name.clone(), row.key.map(|key| key % 2))).into_iter().map(of_group).collect();
        agree(tasks, build, |row| (row.name, row.x_collect, row.x_count_unique, row.top, row.time_median), model);
    });
}

#[test]
fn keys_that_start_few_and_become_many() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rows = items(&mut random, 20_000);
        let (widest, turn) = (random.choice([3, 200, 5000, 1 << 50]).unwrap(), random.i64(4096..20_000));
        for row in &mut rows {
            let spread = if row.id < turn { row.id / 1500 + 1 } else { widest };
            row.key = row.key.map(|_| random.i64(-spread..spread));
            row.name = format!(
                "{}{}",
                random.i64(0..spread.min(1500)),
                if seed == 0 && row.id == turn { " is a long name" } else { "" }
            );
        }
        let (rows, tasks) = (&rows, &Config::new());
        let counts = |groups: Vec<Vec<&Item>>| groups.iter().map(|group| (group[0].id, group.len() as i64)).collect();
        macro_rules! check {
            ($($key:ident $(= $value:expr)?),* => $model:expr) => {
                let build = || pipeline! { from rows as Item; group by $($key $(= $value)?),* { first(id), count() }; };
                agree(tasks, build, |row| (row.id_first, row.count), counts(groups(rows, $model)));
            };
        }
        check!(key => |row| row.key);
        check!(time, label = x.and(Some(name)) => |row| (row.time, row.x.and(Some(row.name.clone()))));

        // The first batch is too small to choose a way of numbering keys from.
        let kept: Vec<_> = rows.iter().filter(|row| !(40..4096).contains(&row.id)).cloned().collect();
        let build = || {
            pipeline! { from rows as Item; filter !(40..4096).contains(&id); group by key, name { first(id), count() }; }
        };
        let model = counts(groups(&kept, |row| (row.key, row.name.clone())));
        agree(tasks, build, |row| (row.id_first, row.count), model);
    }
}

#[test]
fn text_that_a_table_has_coded() {
    for_each_input(20_000, |rows, others, tasks| {
        let [table, other_table] =
            [rows, others].map(|rows| pipeline! { from rows as Item; into Item; }.table().unwrap());
        macro_rules! same_as_plain {
            ($($stages:tt)*) => {
                let plain = pipeline! { let others = { from others as Item; }; from rows as Item; $($stages)* };
                let coded = || pipeline! { let others = { from &other_table as Item; }; from &table as Item; $($stages)* };
                assert!(at_any_threads_and_memory(tasks, coded).0 == try_csv(plain.with(tasks.clone())));
            };
        }
        same_as_plain!(filter name != "é0"; union others; group by name, time { count(), min(name), sum(x), max(id) };);
        same_as_plain!(left join e in { from others; distinct by name; } on name == e.name; select { id, other = e.name }; sort other desc;);
    });
}

#[test]
fn distinct() {
    for_each_input(20_000, |rows, _, tasks| {
        let model = groups(rows, |row| (row.key, row.name.clone())).into_iter().map(|group| group[0].clone()).collect();
        agree(tasks, || pipeline! { from rows as Item; distinct by key, name; into Item; }, |row| row, model);
    });
}

#[test]
fn sort() {
    for_each_input(20_000, |rows, _, tasks| {
        let mut model = rows.to_vec();
        model.sort_by(|a, b| nulls_last(a.x.map(Reverse), b.x.map(Reverse)).then(a.name.cmp(&b.name)));
        agree(tasks, || pipeline! { from rows as Item; sort x desc, name; into Item; }, |row| row, model);
        let mut model = rows.to_vec();
        model.sort_by(|a, b| a.key.cmp(&b.key).then(b.weight.total_cmp(&a.weight)));
        let best = model.iter().skip(2).take(7).map(|row| row.id).collect();
        agree(
            tasks,
            || pipeline! { from rows as Item; sort key nulls first, weight desc; skip 2; take 7; },
            |row| row.id,
            best,
        );
    });
}

#[test]
fn scan_and_fold() {
    for_each_input(20_000, |rows, _, tasks| {
        let step = |level: i64, x: Option<i64>| (level + x.unwrap_or(0)).clamp(-60, 60);
        let scanned = by_time(rows).flat_map(|group| {
            group.into_iter().scan(0, |level, row| Some((row.id, (*level = step(*level, row.x), *level).1)))
        });
        let build =
            || pipeline! { from rows as Item; scan by key order time with level = 0 { level = step(level, x); }; };
        agree(tasks, build, |row| (row.id, row.level), scanned.collect());
        let folded = groups(rows, |row| row.name.clone())
            .into_iter()
            .map(|group| (group[0].name.clone(), group.iter().fold(0, |level, row| step(level, row.x))));
        let build = || pipeline! { from rows as Item; fold by name with level = 0 { level = step(level, x); }; };
        agree(tasks, build, |row| (row.name, row.level), folded.collect());
    });
}

#[test]
fn window() {
    for_each_input(10_000, |rows, _, tasks| {
        let of_group = |group: Vec<&Item>| {
            let (mut total, mut times) = (0, HashSet::new());
            let row = |(at, row): (usize, &&Item)| {
                total += i64::from(row.time);
                times.insert(row.time);
                let rank = group.partition_point(|other| other.time < row.time) as i64 + 1;
                let shifts = (at.checked_sub(1).and_then(|at| group[at].x), group.get(at + 2).map(|row| row.id));
                (row.id, at as i64 + 1, rank, times.len() as i64, total, group.len() as i64, shifts)
            };
            group.iter().enumerate().map(row).collect::<Vec<_>>()
        };
        let build = || {
            pipeline! {
                from rows as Item;
                window by key order time { row_number(), rank(), dense_rank(), total = running(sum(time)), count(), lag(x), ahead = lead(id, 2) };
            }
        };
        let model = by_time(rows).flat_map(of_group).collect();
        agree(
            tasks,
            build,
            |row| (row.id, row.row_number, row.rank, row.dense_rank, row.total, row.count, (row.x_lag, row.ahead)),
            model,
        );
    });
}

#[test]
fn joins() {
    for_each_input(600, |left, right, tasks| {
        let matches = |a: &Item, b: &Item| a.key.is_some() && a.key == b.key && a.time < b.time;
        let pairs = |keeps_left: bool, keeps_right: bool| {
            let of_left = left.iter().flat_map(|a| {
                let found: Vec<_> =
                    right.iter().filter(|b| matches(a, b)).map(|b| (a.key, Some(a.id), Some(b.id))).collect();
                if found.is_empty() && keeps_left { vec![(a.key, Some(a.id), None)] } else { found }
            });
            let unmatched = right.iter().filter(|b| keeps_right && !left.iter().any(|a| matches(a, b)));
            of_left.chain(unmatched.map(|b| (b.key, None, Some(b.id)))).collect()
        };
        macro_rules! join {
            ($kind:ident, $($entries:tt)*) => {
                || pipeline! {
                    let others = { from right as Item; };
                    from left as Item;
                    $kind join e in others on key == e.key && time < e.time;
                    select { key, a: Option<i64> = id, b: Option<i64> = $($entries)* };
                }
            };
        }
        agree(tasks, join!(inner, e.id), |row| (row.key, row.a, row.b), pairs(false, false));
        agree(tasks, join!(left, e.id), |row| (row.key, row.a, row.b), pairs(true, false));
        agree(tasks, join!(right, e.id), |row| (row.key, row.a, row.b), pairs(false, true));
        agree(tasks, join!(full, e.id), |row| (row.key, row.a, row.b), pairs(true, true));
        let filtered = |wanted| {
            left.iter().filter(|a| right.iter().any(|b| matches(a, b)) == wanted).map(|a| Some(a.id)).collect()
        };
        agree(tasks, join!(semi, None), |row| row.a, filtered(true));
        agree(tasks, join!(anti, None), |row| row.a, filtered(false));
    });
}

#[test]
fn large_joins_on_text_and_on_nothing() {
    for_each_input(12_000, |left, _, tasks| {
        let by_name: HashMap<_, _> = left.iter().map(|row| ((&row.name, row.id), row.weight)).collect();
        let model = left.iter().filter_map(|row| Some((row.id, *by_name.get(&(&row.name, row.id + 1))?))).collect();
        let build = || pipeline! { let all = { from left as Item; }; from all; join e in all on name == e.name && id + 1 == e.id; select { id, e.weight }; };
        agree(tasks, build, |row| (row.id, row.weight), model);
        let model = left.iter().flat_map(|a| left.iter().take(2).map(|b| (a.id, b.id))).collect();
        let build = || pipeline! { let few = { from left as Item; take 2; }; from left as Item; cross join e in few; select { id, b = e.id }; };
        agree(tasks, build, |row| (row.id, row.b), model);
    });
}

/// Follows edges from node 0, round by round. `keep` says which of a round's rows go on.
fn rounds(edges: &[(i64, i64, i64)], mut keep: impl FnMut(Vec<(i64, i64)>) -> Vec<(i64, i64)>) -> Vec<(i64, i64)> {
    let (mut all, mut round) = (Vec::new(), keep(vec![(0, 0)]));
    while !round.is_empty() {
        all.extend(&round);
        let next = round.iter().flat_map(|&(node, cost)| {
            edges.iter().filter(move |edge| edge.0 == node).map(move |edge| (edge.1, cost + edge.2))
        });
        round = keep(next.collect());
    }
    all
}

#[test]
fn recursion() {
    for_each_input(300, |rows, _, tasks| {
        let nodes = rows.len() as i64 / 3 + 1;
        let edges: Vec<_> = rows
            .iter()
            .map(|row| (row.id % nodes, row.weight.to_bits() as i64 & 0xffff, i64::from(row.time.abs())))
            .collect();
        let edges: Vec<_> = edges.into_iter().map(|(from, to, cost)| (from, to % nodes, cost)).collect();
        macro_rules! walk {
            ([$($form:tt)*] $($more:tt)*) => {
                || pipeline! {
                    let edges = { from { all = &edges[..] }; explode (from, to, step) = all.iter().copied(); drop { all }; };
                    from { node = 0, cost = 0 };
                    recurse $($form)* { join e in edges on node == e.from $($more)*; select { node = e.to, cost = cost + e.step }; };
                }
            };
        }
        let forward: Vec<_> = edges.iter().copied().filter(|edge| edge.1 > edge.0).collect();
        agree(tasks, walk!([] && e.to > node), |row| (row.node, row.cost), rounds(&forward, |round| round));
        let mut seen = HashSet::new();
        let model = rounds(&edges, |round| round.into_iter().filter(|row| seen.insert(row.0)).collect());
        agree(tasks, walk!([distinct by node]), |row| (row.node, row.cost), model.clone());
        let mut best = HashMap::new();
        rounds(&edges, |round| {
            round
                .into_iter()
                .filter(|&(node, cost)| {
                    best.get(&node).is_none_or(|&old| cost < old) && (best.insert(node, cost), true).1
                })
                .collect()
        });
        let cheapest = walk!([by node order cost])().with(tasks.clone()).collect().unwrap();
        assert_eq!(cheapest.iter().map(|row| (row.node, row.cost)).collect::<HashMap<_, _>>(), best);
        agree(tasks, walk!([by node order cost]), |row| row.node, cheapest.iter().map(|row| row.node).collect());
        assert_eq!(cheapest.len(), model.len());
    });
}
