//! The jobs in `tests/cases/jobs`, each written as a user would write it.

use std::{collections::VecDeque, path::PathBuf};

use flow_core::{jiff::ToSpan, prelude::*};

use crate::harness::*;

/// `build` is given a way to name the job's files.
#[track_caller]
fn check<R: Row>(job: &str, build: impl Fn(&dyn Fn(&str) -> PathBuf) -> Pipeline<'static, R>) {
    let file = |name: &str| case(&format!("jobs/{job}/{name}.csv"));
    gives(&text(file("expected")), || build(&file));
}

const fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

#[test]
fn asof_exchange_rate() {
    check("asof-exchange-rate", |file| {
        pipeline! {
            let rates = { from file("rates") as { currency: Option<String>, at: DateTime, rate: Option<Decimal> }; filter rate.is_some(); };
            from file("payments") as { id: i64, currency: Option<String>, at: DateTime, amount: Decimal };
            left asof join r in rates on currency == r.currency && at >= r.at && at - 24.hours() <= r.at;
            select { id, rate_at = r.at, r.rate, converted = (amount * r.rate?).round_to(2) };
            sort id;
        }
    });
}

#[test]
fn bom_leaf_quantities() {
    check("bom-leaf-quantities", |file| {
        pipeline! {
            let bom = { from file("bom") as { parent: String, child: String, qty: Decimal }; };
            from bom;
            anti join above in bom on parent == above.child;
            select { product = parent, part = child, qty, lines = 1 };
            recurse {
                join e in bom on part == e.parent;
                select { product, part = e.child, qty = qty * e.qty, lines = lines + 1 };
            };
            anti join below in bom on part == below.parent;
            group by product, part { total = sum(qty).round_to(3), routes = count(), deepest = max(lines) };
            sort product, part;
        }
    });
}

#[test]
fn buckets_without_holes() {
    check("buckets-without-holes", |file| {
        pipeline! {
            let filled = {
                from file("events") as { machine: String, at: DateTime, units: Option<i64> };
                group by machine, bucket = at.date().at(at.hour(), at.minute() / 15 * 15, 0, 0) {
                    events = count(), mean = average(Decimal::from(units?))?.round_to(2),
                };
            };
            from filled;
            group by machine { min(bucket), max(bucket) };
            explode bucket = bucket_min.series(15.minutes()).take_while(|start| *start <= bucket_max);
            left join e in filled on machine == e.machine && bucket == e.bucket;
            select { machine, bucket, events = events.unwrap_or(0), mean };
            sort machine, bucket;
        }
    });
}

#[test]
fn events_in_time_range() {
    use std::ops::Bound::{Excluded, Included};
    check("events-in-time-range", |file| {
        pipeline! {
            from file("events") as { id: i64, user: String, at: DateTime, kind: String, amount: Option<i64> };
            window by user order at {
                buys_ahead = over_range(count(), at..=at + 5.minutes()) - i64::from(kind == "buy") where kind == "buy",
                spent_behind = over_range(sum(amount), (Excluded(at - 10.minutes()), Included(at))),
            };
            select { id, buys_ahead, spent_behind };
            sort id;
        }
    });
}

#[test]
fn fifo_lot_matches() {
    check("fifo-lot-matches", |file| {
        pipeline! {
            from file("trades") as { trade_id: i64, symbol: String, day: Date, qty: i64, price: Decimal };
            scan by symbol order day, trade_id with lots: VecDeque<(i64, i64, Decimal)> = VecDeque::new() {
                let mut left = qty;
                while let Some((open_id, held, cost)) = lots.front_mut().filter(|lot| lot.1.signum() * left < 0) {
                    let closed = left.abs().min(held.abs()) * held.signum();
                    let profit = ((price - *cost) * Decimal::from(closed)).round_to(2);
                    emit! { symbol, close_id = trade_id, open_id, units = closed.abs(), profit };
                    (left, *held) = (left + closed, *held - closed);
                    lots.pop_front_if(|lot| lot.1 == 0);
                }
                if left != 0 {
                    lots.push_back((trade_id, left, price));
                }
            };
            sort symbol;
        }
    });
}

#[test]
fn forward_fill_expiry() {
    check("forward-fill-expiry", |file| {
        pipeline! {
            from file("readings") as { sensor: String, at: DateTime, mode: Option<String>, level: Option<i64> };
            window { line = row_number() };
            window by sensor order at {
                mode = running(last((at, mode?))).filter(|seen| at.duration_since(seen.0) <= self::minutes(10))?.1,
                level = running(last((at, level?))).filter(|seen| at.duration_since(seen.0) <= self::minutes(10))?.1,
            };
            sort line;
            drop { line };
        }
    });
}

#[test]
fn hierarchy_cycles() {
    check("hierarchy-cycles", |file| {
        pipeline! {
            let nodes = { from file("nodes") as { node: String, parent: Option<String> }; };
            from nodes;
            select { node, path = vec![node], next = parent };
            recurse {
                join e in nodes on next == e.node && !path.iter().any(|seen| seen == e.node);
                select { node, path = [path, &[e.node.to_owned()]].concat(), next = e.parent };
            };
            group by node { path = last(path), next = max_by(next, path.len()) };
            derive { start = path.iter().position(|seen| Some(&**seen) == next) };
            select {
                node,
                status = match (next, start) { (None, _) => "rooted", (_, None) => "dangling", (_, Some(0)) => "in_cycle", _ => "under_cycle" },
                cycle = {
                    let cycle = &path[start?..];
                    let smallest = (0..cycle.len()).min_by_key(|&at| &cycle[at])?;
                    [&cycle[smallest..], &cycle[..smallest]].concat().join(">")
                },
            };
            sort node;
        }
    });
}

#[test]
fn linked_accounts() {
    check("linked-accounts", |file| {
        pipeline! {
            let logins = { from file("logins") as { account: i64, device: Option<i64> }; };
            let links = {
                from logins;
                filter device.is_some();
                window by device { hub = min(account) };
                explode (from, to) = [(account, hub), (hub, account)];
            };
            let clusters = {
                from logins;
                select { account, cluster = account };
                recurse by account order cluster {
                    join e in links on account == e.from;
                    select { account = e.to, cluster };
                };
            };
            from logins;
            join e in clusters on account == e.account;
            window by cluster { accounts = count_unique(account), devices = count_unique(device) };
            distinct by account;
            select { account, cluster, accounts, devices };
            sort cluster, account;
        }
    });
}

#[test]
fn loan_schedule() {
    check("loan-schedule", |file| {
        pipeline! {
            from file("loans") as { loan: String, principal: Decimal, rate: Decimal, payment: Decimal, months: i64, first_due: Date };
            explode n = 1..=months;
            scan by loan with balance = principal {
                if balance.is_zero() {
                    break;
                }
                let interest = (balance * rate / Decimal::from(1200)).round_dp(2).round_to(2);
                let paid = if n == months { balance + interest } else { payment.min(balance + interest) };
                balance += interest - paid;
                emit! { loan, n, due = first_due.checked_add((n - 1).months())?, interest, paid = paid.round_to(2), balance = balance.round_to(2) };
            };
            sort loan;
        }
    });
}

#[test]
fn ordered_topic_lists() {
    check("ordered-topic-lists", |file| {
        pipeline! {
            from file("reads") as { user: String, day: Option<Date>, topic: Option<String> };
            group by user {
                topics = count_unique(topic),
                history = string_agg(topic, ">") order day,
                recent = (topics > 0).then(|| collect_unique(topic).join(", ")) order [day desc, topic],
            };
            sort user;
        }
    });
}

#[test]
fn org_depth_path() {
    check("org-depth-path", |file| {
        pipeline! {
            let staff = { from file("staff") as { id: i64, title: String, manager_id: Option<i64> }; };
            from staff;
            anti join boss in staff on manager_id == boss.id && boss.id != id;
            select { id, top_id = id, depth = 0, path = title, ids = vec![id] };
            recurse {
                join e in staff on id == e.manager_id && e.id != id;
                select { e.id, top_id, depth = depth + 1, path = format!("{path}/{}", e.title), ids = [ids, &[e.id]].concat() };
            };
            sort ids;
            drop { ids };
        }
    });
}

#[test]
fn pivot_quarters() {
    check("pivot-quarters", |file| {
        pipeline! {
            from file("sales") as { r#type: Option<String>, quarter: Option<String>, amount: Option<i64> };
            group by r#type {
                pivot quarter in [q1 = "Q1", q2 = "Q2", q3 = "Q3", q4 = "Q4"] { sum(amount) },
                unknown = sum(amount) where quarter.is_none(),
                rows = count(), priced = count(amount),
            };
            sort r#type;
        }
    });
}

#[test]
fn shortest_route() {
    check("shortest-route", |file| {
        pipeline! {
            let roads = {
                from file("roads") as { from: String, to: String, km: i64 };
                explode (from, to) = [(from, to), (to, from)];
            };
            let best = {
                from { town = "A", km = 0, legs = 0, route = vec!["A"] };
                recurse by town order km, legs, route {
                    join e in roads on town == e.from;
                    select { town = e.to, km = km + e.km, legs = legs + 1, route = [route, &[e.to.to_owned()]].concat() };
                };
            };
            from roads;
            group by town = from {};
            left join e in best on town == e.town;
            derive { route = route?.join(">") };
            sort km, town;
        }
    });
}

#[test]
fn split_cents() {
    check("split-cents", |file| {
        pipeline! {
            let orders = { from file("orders") as { order: i64, amount: Decimal }; };
            from file("lines") as { order: i64, line: i64, weight: i128 };
            join e in orders on order == e.order;
            window by order {
                cents = amount.round_to(2).mantissa(),
                total = if sum(weight) == 0 { count().into() } else { sum(weight) },
                exact = cents.abs() * if sum(weight) == 0 { 1 } else { weight },
            };
            window by order order exact % total desc, line {
                share = exact / total + i128::from(i128::from(row_number()) <= cents.abs() - sum(exact / total)),
            };
            select { order, line, share = Decimal::from_i128_with_scale(share * cents.signum(), 2) };
            sort order, line;
        }
    });
}

#[test]
fn stock_floor_at_zero() {
    check("stock-floor-at-zero", |file| {
        pipeline! {
            from file("moves") as { item: Option<String>, day: Date, change: Option<i64> };
            scan by item order day with level = 0, lost = None {
                lost = change.map(|change| (-(level + change)).max(0));
                level = (level + change.unwrap_or(0)).max(0);
            };
            sort item;
        }
    });
}

#[test]
fn threshold_batches() {
    check("threshold-batches", |file| {
        pipeline! {
            from file("parcels") as { id: i64, grams: Option<i64> };
            scan order id with batch = 1, load = 0 {
                if load >= 1000 {
                    (batch, load) = (batch + 1, 0);
                }
                load += grams.unwrap_or(0);
            };
            group by batch { first_id = first(id), last_id = last(id), parcels = count(), load = last(load), closed = load >= 1000 };
        }
    });
}

#[test]
fn top_three_with_ties() {
    check("top-three-with-ties", |file| {
        pipeline! {
            from file("scores") as { league: Option<String>, team: String, score: Option<f64> };
            window by league order score desc { rank = rank() };
            filter rank <= 3;
            select { league, rank, team, score };
            sort league, rank, team;
        }
    });
}

#[test]
fn visits_gap_and_cap() {
    check("visits-gap-and-cap", |file| {
        pipeline! {
            from file("clicks") as { user: String, at: Option<DateTime>, page: String };
            filter let Some(at) = at;
            scan by user order at with visit = 1, started = at, previous = at {
                if at.duration_since(previous) > minutes(30) || at.duration_since(started) > minutes(60) {
                    (visit, started) = (visit + 1, at);
                }
                previous = at;
            };
            group by user, visit {
                started = first(at), ended = last(at), clicks = count(), entry_page = first(page), exit_page = last(page),
            };
            sort user, visit;
        }
    });
}
