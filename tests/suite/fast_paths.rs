//! The faster algorithms of aggregation and joins give what plain loops give, whichever one a run picks.

use std::collections::{HashMap, HashSet};

use flow_core::prelude::*;
use num_bigint::BigInt;

use crate::harness::*;

/// From one thread to 32, in small tasks and large, with ample memory, little, and none.
pub fn settings() -> Vec<Config> {
    let tasks = |rows| tasks_of(rows, rows * 8);
    let mut all = Vec::from_iter([1, 2, 8, 32].map(|threads| tasks(700).threads(threads).memory_limit(1 << 30)));
    all.extend([Config::new(), tasks(5000).memory_limit(4 << 20), starved(tasks(3000))]);
    all
}

#[track_caller]
pub fn always<'a, R: Row>(expected: &str, build: impl Fn() -> Pipeline<'a, R>) {
    for config in settings() {
        let actual = to_csv(build().with(config.clone()));
        let difference = actual.lines().skip(1).zip(expected.lines()).find(|(actual, expected)| actual != expected);
        assert_eq!(difference, None, "{config:?}");
        assert_eq!(actual.lines().count() - 1, expected.lines().count(), "{config:?}");
    }
}

/// The rows of each key, with the keys in the order first seen.
pub fn by_key<T, K: std::hash::Hash + Eq>(rows: &[T], key: impl Fn(&T) -> K) -> Vec<Vec<&T>> {
    let (mut numbers, mut groups) = (HashMap::new(), Vec::<Vec<&T>>::new());
    for row in rows {
        let number = *numbers.entry(key(row)).or_insert(groups.len());
        groups.resize_with(numbers.len(), Vec::new);
        groups[number].push(row);
    }
    groups
}

/// Adds the values as integers, and lets the parser round the decimal form of their sum.
fn exact_sum(values: &[f64]) -> f64 {
    let special: f64 = values.iter().filter(|value| !value.is_finite()).sum();
    if special != 0.0 {
        return if special.is_nan() { f64::NAN } else { special };
    }
    let units = |value: &f64| {
        let (exponent, fraction) = (value.to_bits() >> 52 & 0x7ff, value.to_bits() & ((1 << 52) - 1));
        let size =
            if exponent == 0 { BigInt::from(fraction) } else { BigInt::from(fraction | 1 << 52) << (exponent - 1) };
        if *value < 0.0 { -size } else { size }
    };
    format!("{}e-1074", values.iter().map(units).sum::<BigInt>() * BigInt::from(5).pow(1074)).parse().unwrap()
}

#[derive(Row)]
struct Term {
    case: usize,
    x: f64,
}

fn hard_sums() -> Vec<Vec<f64>> {
    let (max, tiny, half) = (f64::MAX, f64::from_bits(1), f64::EPSILON / 2.0);
    let mut cases = vec![
        vec![0.1, 0.2],
        vec![1e100, 1.0, -1e100],
        vec![max, max, -max],
        vec![max, max],
        vec![-max, -max, 1.0],
        vec![max, 2f64.powi(970)],
        vec![max, 2f64.powi(970), -tiny],
        vec![1.0, half],
        vec![1.0, half, tiny],
        vec![1.0 + f64::EPSILON, half, -tiny],
        vec![tiny, 1e300, tiny, -1e300],
        vec![f64::INFINITY, -max, -max],
        vec![f64::INFINITY, 1.0, f64::NEG_INFINITY],
        vec![1.0, -f64::NAN],
        vec![-0.0, -0.0],
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for case in 0..300 {
        let lowest = random.u64(..2046);
        let exponents = lowest..2047.min(lowest + random.choice([1, 30, 70, 200, 2047]).unwrap());
        let value =
            |_| f64::from_bits(random.u64(..2) << 63 | random.u64(exponents.clone()) << 52 | random.u64(..1 << 52));
        let mut values = Vec::from_iter((0..1 + case % 40).map(value));
        let cancelling = Vec::from_iter(values.iter().skip(2).filter(|_| case % 2 == 0).map(|value| -value));
        values.extend(cancelling);
        random.shuffle(&mut values);
        cases.push(values);
    }
    cases
}

#[test]
fn a_float_sum_is_the_exact_sum_rounded_once() {
    let cases = hard_sums();
    let mut terms =
        Vec::from_iter(cases.iter().enumerate().flat_map(|(case, xs)| xs.iter().map(move |&x| Term { case, x })));
    for (seed, config) in settings().into_iter().enumerate() {
        fastrand::Rng::with_seed(seed as u64).shuffle(&mut terms);
        let sums = pipeline! { from &terms as Term; group by case { total = sum(x), mean = average(x) }; };
        for row in sums.with(config).collect().unwrap() {
            let (values, expected) = (&cases[row.case], exact_sum(&cases[row.case]));
            assert_eq!(row.total.to_bits(), expected.to_bits(), "{values:?}");
            assert_eq!(row.mean.to_bits(), (expected / values.len() as f64).to_bits(), "{values:?}");
        }
    }
}

#[test]
fn a_moving_float_sum_forgets_what_has_left_its_frame() {
    let values = Vec::from_iter(hard_sums().into_iter().take(60).flatten());
    let terms = Vec::from_iter(values.iter().enumerate().map(|(case, &x)| Term { case, x }));
    let rows =
        pipeline! { from &terms as Term; window order case { near = moving(sum(x), 3), so_far = running(sum(x)) }; };
    for row in rows.collect().unwrap() {
        assert_eq!(row.near.to_bits(), exact_sum(&values[row.case.saturating_sub(2)..=row.case]).to_bits());
        assert_eq!(row.so_far.to_bits(), exact_sum(&values[..=row.case]).to_bits());
    }
}

#[test]
fn an_integer_sum_may_overflow_on_the_way() {
    always("-2\n", || {
        pipeline! { from {}; explode at = 0..4000; aggregate { total = sum(if at < 2000 { i64::MAX } else if at < 3998 { -i64::MAX } else { i64::MIN }) }; }
    });
}

#[derive(Row, Clone)]
struct Event {
    id: i64,
    /// Equal values of these two are spelt in several ways.
    key: Decimal,
    price: Decimal,
    name: String,
    x: Option<i64>,
}

fn events(count: i64, keys: i64) -> Vec<Event> {
    let mut random = fastrand::Rng::with_seed(keys as u64);
    let event = |id| {
        let number = random.i64(0..keys);
        let [key, price] =
            [number, random.i64(0..3)].map(|n| if random.bool() { Decimal::new(n * 10, 1) } else { n.into() });
        Event {
            id,
            key,
            price,
            name: format!("a name that is long {number}"),
            x: (random.u8(..5) > 0).then(|| random.i64(0..9)),
        }
    };
    (0..count).map(event).collect()
}

#[test]
fn first_rows_and_ties_do_not_depend_on_which_thread_saw_them() {
    for keys in [3, 900, 9000] {
        let rows = events(12_000, keys);
        let line = |group: Vec<&Event>| {
            let (first, last) = (group[0], group[group.len() - 1]);
            let mut sorted = group.clone();
            sorted.sort_by_key(|row| std::cmp::Reverse(row.price));
            let second = sorted.get(1).unwrap_or(&sorted[0]).price;
            let lowest = group.iter().min_by_key(|row| row.price).unwrap();
            format!(
                "{},{},{},{},{},{},{second}\n",
                first.key, first.id, last.id, lowest.price, lowest.id, sorted[0].price
            )
        };
        always(&by_key(&rows, |row| row.key).into_iter().map(line).collect::<String>(), || {
            pipeline! {
                from &rows as Event;
                group by key { a = first(id), b = last(id), c = min(price), d = min_by(id, price), e = max(price), top = top_k(price, 2) };
                select { key, a, b, c, d, e, second = top[top.len() - 1] };
            }
        });
        let firsts =
            by_key(&rows, |row| row.key).into_iter().map(|group| format!("{},{}\n", group[0].key, group[0].id));
        always(&firsts.collect::<String>(), || pipeline! { from &rows as Event; distinct by key; select { key, id }; });
    }
}

#[test]
fn count_unique_works_beside_any_other_aggregates() {
    fn unique<T: std::hash::Hash + Eq>(values: impl Iterator<Item = T>) -> usize {
        values.collect::<HashSet<_>>().len()
    }
    for keys in [2, 700] {
        let rows = events(6000, keys);
        let lines = |line: &dyn Fn(&[&Event]) -> String| -> String {
            by_key(&rows, |row| row.key).iter().map(|group| format!("{},{}\n", group[0].key, line(group))).collect()
        };
        let xs = |group: &[&Event]| unique(group.iter().filter_map(|row| row.x));
        always(
            &lines(&|group| xs(group).to_string()),
            || pipeline! { from &rows as Event; group by key { count_unique(x) }; },
        );
        let several = |group: &[&Event]| {
            let prices = unique(group.iter().filter(|row| row.id % 7 == 0).map(|row| row.price));
            format!("{},{prices},{},{}", xs(group), group.len(), group[group.len() - 1].id)
        };
        always(&lines(&several), || {
            pipeline! { from &rows as Event; group by key { count_unique(x), count_unique(price) where id % 7 == 0, count(), last(id) }; }
        });
        let in_order = |group: &[&Event]| {
            format!("{},{}", xs(group), Vec::from_iter(group.iter().map(|row| row.id.to_string())).join(" "))
        };
        always(&lines(&in_order), || {
            pipeline! { from &rows as Event; group by key { count_unique(x), ids = string_agg(id.to_string(), " ") }; }
        });
        let names = unique(rows.iter().map(|row| &row.name));
        always(
            &format!("{names},6000\n"),
            || pipeline! { from &rows as Event; aggregate { count_unique(name), count() }; },
        );
        always(
            "0,0\n",
            || pipeline! { from &rows as Event; filter id < 0; aggregate { count_unique(name), count() }; },
        );
    }
}

#[test]
fn count_unique_spills() {
    let texts =
        pipeline! { from {}; explode n = 0..400_000; aggregate { n = count_unique(format!("{:040}", n % 300_000)) }; };
    assert_eq!(to_csv(texts.with(Config::new().memory_limit(4 << 20))), "n\n300000\n");
}

#[test]
fn keys_of_every_kind_are_numbered_as_first_seen() {
    let rows = events(20_000, 5000);
    let expected: String =
        by_key(&rows, |row| row.key).iter().map(|group| format!("{},{}\n", group[0].id, group.len())).collect();
    let number = |name: &str| name[20..].parse::<i64>().unwrap();
    always(
        &expected,
        || pipeline! { from &rows as Event; group by k = number(name) { a = min(id), n = count() }; drop { k }; },
    );
    always(
        &expected,
        || pipeline! { from &rows as Event; group by k = number(name) << 40 { a = min(id), n = count() }; drop { k }; },
    );
    always(&expected, || pipeline! { from &rows as Event; group by name { a = min(id), n = count() }; drop { name }; });

    #[cfg(feature = "parquet")]
    {
        let scratch = Scratch::new();
        let file = scratch.path("events.parquet");
        let with_nulls = pipeline! { from &rows as Event; select { id, name = (number(name) != 7).then_some(name) }; };
        with_nulls.write(&file).unwrap();
        #[derive(Row)]
        struct Named {
            id: i64,
            name: Option<String>,
        }
        let coded = pipeline! { from &file as Named; into Named; }.table().unwrap();
        always(
            &expected,
            || pipeline! { from &file as Named; group by name { a = min(id), n = count() }; drop { name }; },
        );
        always(
            &expected,
            || pipeline! { from &coded as Named; group by name { a = min(id), n = count() }; drop { name }; },
        );
        // The rows of a dictionary come before, between and after plain ones.
        always(&expected, || {
            pipeline! {
                let plain = { from &coded as Named; filter (5000..9000).contains(&id); derive { name = name.map(str::to_owned) }; };
                let last = { from &coded as Named; filter id >= 9000; };
                from &coded as Named;
                filter id < 5000;
                union plain;
                union last;
                group by name { a = min(id), n = count() };
                drop { name };
            }
        });
    }
}

#[test]
fn a_join_on_dense_keys_matches_as_any_other() {
    #[derive(Row)]
    struct Keyed {
        k: Option<i64>,
    }
    let keyed = |keys: &mut dyn Iterator<Item = Option<i64>>| Vec::from_iter(keys.map(|k| Keyed { k }));
    let ends = [None, Some(i64::MIN), Some(i64::MAX)];
    let left = keyed(&mut (-400..400).map(|k| Some(k * 7 % 401)).chain(ends));
    let unique = || (-100..100).rev().map(|k| (k != 5).then_some(k * 3));
    for right in [keyed(&mut unique()), keyed(&mut unique().chain([Some(0)])), keyed(&mut ends.into_iter().take(2))] {
        let lines = |Keyed { k }: &Keyed| {
            let shown = k.map(|k| k.to_string()).unwrap_or_default();
            match right.iter().filter(|other| k.is_some() && other.k == *k).count() {
                0 => format!("{shown},\n"),
                matches => format!("{shown},{shown}\n").repeat(matches),
            }
        };
        always(&left.iter().map(lines).collect::<String>(), || {
            pipeline! { from &left as Keyed; left join e in { from &right as Keyed; derive { found = k }; } on k == e.k; select { k, e.found }; }
        });
    }
}

#[test]
fn count_unique_gives_its_neighbours_no_empty_states_to_merge() {
    struct Strict;
    impl Aggregator<i64> for Strict {
        type State = i64;
        type Output = i64;

        fn init(&self) -> i64 {
            0
        }

        fn update(&self, count: &mut i64, _: i64) -> flow_core::Result<()> {
            self.merge(count, 1)
        }

        fn merge(&self, count: &mut i64, later: i64) -> flow_core::Result<()> {
            assert!(later > 0);
            *count += later;
            Ok(())
        }

        fn finish(&self, count: i64) -> flow_core::Result<i64> {
            Ok(count)
        }
    }
    let rows = events(6000, 50);
    always("6000,6000\n", || pipeline! { from &rows as Event; aggregate { n = Strict.of(id), count_unique(id) }; });
}

#[derive(Row)]
struct Visit {
    id: i64,
    day: i64,
    page: Option<String>,
}

/// Visits in order of day, and a table that holds their pages as a dictionary.
fn visits() -> (Vec<Visit>, Table<Visit>) {
    let page = |id: i64| (id % 11 > 0).then(|| format!("a page that is called {}", id * id % 23));
    let rows = Vec::from_iter((0..9000).map(|id| Visit { id, day: id / 500, page: page(id) }));
    let scratch = Scratch::new();
    pipeline! { from &rows as Visit; }.write(scratch.path("visits.parquet")).unwrap();
    let table = pipeline! { from scratch.path("visits.parquet") as Visit; into Visit; }.table().unwrap();
    (rows, table)
}

#[test]
fn a_loop_that_reuses_its_results_gives_and_fails_as_any_other() {
    let (rows, table) = visits();
    let line = |visit: &Visit| {
        let end = visit.page.as_ref().map_or("", |page| &page[22..]);
        format!("{},{end},{}\n", visit.id, (visit.day - 9).abs())
    };
    always(&rows.iter().map(line).collect::<String>(), || {
        pipeline! {
            from &table as Visit;
            derive { end = page?.rsplit_once(' ')?.1 };
            skip 0;
            select { id, end, gap = (day - 9).abs() };
        }
    });
    // The dictionary has entries on which the expression fails, but no row that gets there uses them.
    let long = rows.iter().filter(|visit| visit.page.as_ref().is_some_and(|page| page.len() == 24));
    always(&long.map(|visit| format!("{}\n", &visit.page.as_ref().unwrap()[23..24])).collect::<String>(), || {
        pipeline! { from &table as Visit; filter page?.len() == 24; select { last = page?[23..24].trim() }; }
    });
    let failure = try_csv(pipeline! { from &table as Visit; select { n = (100 / (day - 3)).abs() }; });
    assert_mentions(&failure.unwrap_err(), &["day = 3"]);
}

#[test]
fn a_join_by_dictionary_codes_matches_as_any_other() {
    let (rows, table) = visits();
    for count in [11, 40] {
        // Ids below 11 have different pages, and later ones repeat them.
        let pages = &rows[..count];
        let lines = |visit: &Visit| {
            let matches = pages.iter().filter(|other| other.page.is_some() && other.page == visit.page);
            matches.map(|other| format!("{},{}\n", visit.id, other.id)).collect::<String>()
        };
        always(&rows.iter().map(lines).collect::<String>(), || {
            pipeline! { from &table as Visit; join e in { from pages as Visit; } on page == e.page; select { id, other = e.id }; }
        });
    }
}

#[test]
fn top_k_is_the_start_of_a_stable_sort_for_any_k() {
    let rows = events(6000, 40);
    for k in [0, 1, 2, 3, 4, 16, 17, 200] {
        let line = |mut events: Vec<&Event>| {
            events.sort_by_key(|event| std::cmp::Reverse(event.price));
            let prices = Vec::from_iter(events.iter().take(k).map(|event| event.price.to_string()));
            format!("<{}>\n", prices.join(" "))
        };
        always(&by_key(&rows, |event| event.key).into_iter().map(line).collect::<String>(), || {
            pipeline! {
                from &rows as Event;
                group by key { top = top_k(price, k) };
                select { top = format!("<{}>", Vec::from_iter(top.iter().map(Decimal::to_string)).join(" ")) };
            }
        });
    }
}
