//! The four jobs that the product exists for.

use flow_core::prelude::*;

use crate::harness::*;

#[derive(Row)]
struct Move {
    user_id: i64,
    date: Date,
    valor: i64,
}

#[test]
fn clamped_sum() {
    gives(&text(case("mission/clamped-sum/expected.csv")), || {
        pipeline! {
            from case("mission/clamped-sum/moves.csv") as Move;
            scan by user_id order date with cum = 3 {
                cum = (cum + valor).clamp(1, 5);
            };
        }
    });
}

#[test]
fn org_chart() {
    let boss = 801;
    gives(&text(case("mission/org-chart/expected.csv")), || {
        pipeline! {
            let staff = { from case("mission/org-chart/staff.csv") as { id: i64, manager: Option<i64> }; };
            from staff;
            filter manager? == boss;
            select { id, depth = 1 };
            recurse {
                join e in staff on id == e.manager;
                select { id = e.id, depth = depth + 1 };
            };
            sort id;
        }
    });
    gives(&text(case("mission/org-chart/expected-chains.csv")), || {
        pipeline! {
            let staff = { from case("mission/org-chart/staff.csv") as { id: i64, manager: Option<i64> }; };
            from staff;
            filter manager.is_none();
            select { id, chain = vec![id] };
            recurse {
                join e in staff on id == e.manager;
                select { id = e.id, chain = [chain, &[e.id]].concat() };
            };
            derive { chain = chain.iter().map(i64::to_string).collect::<Vec<_>>().join(">") };
            sort id;
        }
    });
}

#[derive(Row)]
struct Reading {
    #[column(name = "Zaktualizowany czas", format = "%Y/%m/%d")]
    day: Date,
    #[column(name = "Produkcja(kWh)")]
    produced: Decimal,
    #[column(name = "Zużycie(kWh)")]
    used: Decimal,
}

fn check_monthly_report(daily: &std::path::Path, expected: &str) {
    gives(expected, || {
        pipeline! {
            from csv(daily).separator(';') as Reading;
            group by date = day.strftime("%Y/%m").to_string() {
                production_kwh_avg = average(produced).round_to(2), consumption_kwh_avg = average(used).round_to(2),
                production_kwh_min = min(produced).round_to(2), consumption_kwh_min = min(used).round_to(2),
                production_kwh_max = max(produced).round_to(2), consumption_kwh_max = max(used).round_to(2),
                production_kwh_sum = sum(produced).round_to(2), consumption_kwh_sum = sum(used).round_to(2),
            };
            derive { consumption = format!("{}%", (consumption_kwh_sum / production_kwh_sum * Decimal::from(100)).round_to(2)) };
        }
    });
}

#[test]
fn monthly_report() {
    let scratch = Scratch::new();
    let daily = "Zaktualizowany czas;Produkcja(kWh);Zużycie(kWh)\n2022/01/30;1.00;2.5\n2022/01/31;2.01;1.5\n2022/02/01;8;1.00\n";
    let expected = "date,production_kwh_avg,consumption_kwh_avg,production_kwh_min,consumption_kwh_min,production_kwh_max,\
                    consumption_kwh_max,production_kwh_sum,consumption_kwh_sum,consumption\n\
                    2022/01,1.51,2.00,1.00,1.50,2.01,2.50,3.01,4.00,132.89%\n\
                    2022/02,8.00,1.00,8.00,1.00,8.00,1.00,8.00,1.00,12.50%\n";
    check_monthly_report(&scratch.file("daily.csv", daily), expected);
}

#[test]
#[ignore = "reads public data"]
fn monthly_report_of_the_real_plant() {
    let expected = text(public("power-plant/computed-monthly.csv")).replace("\r\n", "\n");
    check_monthly_report(&public("power-plant/power-plant-daily.csv"), &expected);
}

#[test]
fn side_statistics_leave_the_result_alone() {
    let scratch = Scratch::new();
    let book = scratch.file("book.txt", "to be or\nnot to be\n\nthat\n");
    let plain = pipeline! {
        from lines(&book) as { line: String };
        explode word = line.split_whitespace();
        group by word { n = count() };
    };
    let expected = to_csv(plain);
    assert_eq!(expected, "word,n\nto,2\nbe,2\nor,1\nnot,1\nthat,1\n");
    for config in [Config::new(), tasks_of(1, 1), starved(tasks_of(2, 9))] {
        let counting = pipeline! {
            from lines(&book) as { line: String };
            accumulate { lengths = stats(line.len()) };
            explode word = line.split_whitespace();
            group by word { n = count() };
        };
        let (_, side) = counting.with(config).write(scratch.path("words.csv")).unwrap();
        assert_eq!(text(scratch.path("words.csv")), expected);
        let lengths = side.lengths;
        assert_eq!(
            (lengths.count(), lengths.mean(), lengths.min(), lengths.max()),
            (4, Some(5.25), Some(0.0), Some(9.0))
        );
        assert_close(lengths.variance().unwrap(), 50.75 / 3.0, 1e-15);
    }
}

#[derive(Row)]
struct Sample {
    key: i64,
    x: f64,
}

#[test]
fn statistics_by_key_agree_with_two_passes() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut samples = Vec::new();
    for key in 1..=8 {
        for _ in 0..random.usize(4000..=14_000) {
            let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
            samples.push(Sample { key, x: key as f64 * (4.0 + normal) });
        }
    }
    random.shuffle(&mut samples);
    for config in [Config::new(), tasks_of(1000, 1), starved(tasks_of(7000, 1))] {
        let rows =
            pipeline! { from &samples as Sample; group by key { s = stats(x) }; }.with(config).collect().unwrap();
        assert_eq!(rows.len(), 8);
        for row in rows {
            let values: Vec<_> = samples.iter().filter(|sample| sample.key == row.key).map(|sample| sample.x).collect();
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            let variance = values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64;
            assert_eq!(row.s.count(), values.len() as i64);
            assert_close(row.s.mean().unwrap(), mean, 1e-12);
            assert_close(row.s.stddev().unwrap(), variance.sqrt(), 1e-12);
            assert_eq!(row.s.min(), values.iter().copied().reduce(f64::min));
            assert_eq!(row.s.max(), values.iter().copied().reduce(f64::max));
        }
    }
}

#[test]
fn spread_survives_a_far_first_value_and_a_large_offset() {
    let mut random = fastrand::Rng::with_seed(3);
    for (count, first) in [(31, 0), (33, 0), (1023, 0), (40_000, 0), (40_000, 1 << 40)] {
        let mut pairs: Vec<(i64, i64)> = (0..count).map(|at| ((1 << 40) + random.i64(0..1000), at % 97)).collect();
        pairs[0].0 = first;
        // In integers, so the expected figures are rounded only at the end.
        let comoment = |a: fn(&(i64, i64)) -> i64, b: fn(&(i64, i64)) -> i64| {
            let sum = |term: &dyn Fn(&(i64, i64)) -> i128| pairs.iter().map(term).sum::<i128>();
            let products = sum(&|pair| i128::from(a(pair)) * i128::from(b(pair)));
            (products * i128::from(count) - sum(&|pair| a(pair).into()) * sum(&|pair| b(pair).into())) as f64
        };
        let (xx, xy, yy) = (comoment(|p| p.0, |p| p.0), comoment(|p| p.0, |p| p.1), comoment(|p| p.1, |p| p.1));
        let rows = pipeline! { from {}; explode (x, y) = &pairs; aggregate { v = variance(x), r = corr(x, y) }; };
        let row = &rows.collect().unwrap()[0];
        assert_close(row.v.unwrap(), xx / (count * (count - 1)) as f64, 1e-12);
        assert_close(row.r.unwrap(), xy / (xx * yy).sqrt(), 1e-11);
    }
}

#[test]
fn statistics_of_few_values() {
    let of = |values: &[f64]| {
        pipeline! { from { values }; explode x = values; aggregate { stats(x) }; }.collect().unwrap()[0].x_stats
    };
    assert_eq!(of(&[-3.0, -7.0]).max(), Some(-3.0));
    assert_eq!((of(&[2.0]).mean(), of(&[2.0]).stddev()), (Some(2.0), None));
    assert_eq!((of(&[]).count(), of(&[]).mean()), (0, None));
}

#[test]
#[ignore = "reads public data"]
fn statistics_meet_the_certified_values() {
    let (certified, source) = (text(public("nist/certified.csv")), text(public("nist/SOURCE.txt")));
    let rows: Vec<Vec<_>> = certified.lines().map(|line| line.split(',').collect()).collect();
    let place = |word| rows[0].iter().position(|name| name.contains(word)).unwrap();
    assert_eq!(rows.len(), 10);
    for row in &rows[1..] {
        let name = row[0].trim_end_matches(".csv");
        let unavoidable =
            source.lines().find_map(|line| line.trim().strip_prefix(name)?.trim().parse::<f64>().ok()).unwrap();
        for bytes in [1, 17, 200, 1 << 20] {
            let summary =
                pipeline! { from public(&format!("nist/{name}.csv")) as { y: f64 }; aggregate { s = stats(y) }; };
            let s = summary.with(tasks_of(1, bytes)).collect().unwrap()[0].s;
            let tolerance = (10.0 * unavoidable).max(1e-13);
            assert_close(s.mean().unwrap(), row[place("mean")].parse().unwrap(), tolerance);
            assert_close(s.stddev().unwrap(), row[place("stddev")].parse().unwrap(), tolerance);
        }
    }
}
