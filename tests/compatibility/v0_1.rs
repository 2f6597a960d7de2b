//! Every stage, aggregate, method, option and flag of release 0.1. It uses nothing of the other tests.

use std::{fs, path::Path};

use flow_core::{
    Accumulated, Csv, Destination, Error, ErrorKind, Ipc, Json, JsonLines, Lines, Parquet, Report, Result,
    prelude::*,
    serde::{Deserialize, Serialize},
    testing::check_aggregator,
};

#[derive(Value, Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(crate = "flow_core::serde")]
enum Side {
    Buy,
    Sell,
}

#[derive(Row, Debug, PartialEq)]
struct Trade {
    id: i64,
    side: Side,
    #[column(name = "Traded on", format = "%d/%m/%Y")]
    day: Date,
    #[column(scale = 2)]
    price: Decimal,
    note: Option<String>,
}

const TRADES: &str =
    "id,side,Traded on,price,note\n1,Buy,01/02/2024,1.50,a b\n2,Sell,02/02/2024,2.25,\n3,Buy,03/02/2024,4.00,c\n";

fn trades() -> Result<Table<Trade>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("trades.csv"), TRADES)?;
    pipeline! { from folder.path().join("*.csv") as Trade; into Trade; }.table()
}

fn written<R: Row>(pipeline: Pipeline<'_, R>) -> Result<String> {
    let folder = tempfile::tempdir()?;
    pipeline.write(folder.path().join("out.csv"))?;
    Ok(fs::read_to_string(folder.path().join("out.csv"))?)
}

struct Length;

impl Aggregator<String> for Length {
    type State = u64;
    type Output = u64;

    fn init(&self) -> u64 {
        0
    }

    fn update(&self, total: &mut u64, text: <String as Value>::View<'_>) -> Result<()> {
        self.merge(total, text.len().try_into().map_err(Error::other)?)
    }

    fn merge(&self, total: &mut u64, later: u64) -> Result<()> {
        *total += later;
        Ok(())
    }

    fn finish(&self, total: u64) -> Result<u64> {
        Ok(total)
    }
}

#[test]
fn row_stages() -> Result<()> {
    let (trades, id) = (trades()?, 10);
    let output = written(pipeline! {
        move;
        let extra = { from { n = 0, word = "z", cost: Option<Decimal> = None }; };
        from &trades as Trade;
        filter side == Side::Buy;
        filter let Some(note) = note;
        derive { n: i64 = id * outer!(id), cost = (price * Decimal::TWO).round_to(1) };
        explode part = note.split(' ');
        rename { word = part };
        drop { day };
        select { n, word, cost };
        union extra;
        union extra;
        distinct;
        sort cost desc nulls first, word;
        distinct by n;
        skip 1;
        take 5;
    })?;
    assert_eq!(output, "n,word,cost\n30,c,8.0\n10,a,3.0\n");
    Ok(())
}

#[test]
fn aggregates() -> Result<()> {
    let trades = trades()?;
    let output = written(pipeline! {
        from &trades as Trade;
        aggregate {
            count(), count(note), count_unique(side), sum(price), average(id), exact_sum(id), exact_average(id), min(day), max(id),
            low = min_by(id, price), high = max_by(id, price), first(note), last(id) order [side, id], collect(id) where id > 2,
            kinds = collect_unique(side).len(), joined = string_agg(id, "-") order price desc, some = any(id > 2), every = all(id > 2),
            top = top_k(id, 1), median(id), q = quantile(id, 0.25), variance(id), stddev(id), r = corr(id, id), n = stats(id).count(),
            product = combine(1, |product| product * id, |a, b| a * b), length = Length.of(note),
        };
    })?;
    assert_eq!(
        output.lines().nth(1),
        Some("3,2,2,7.75,2.0,6.0,2.0,2024-02-01,3,1,3,a b,2,[3],2,3-2-1,true,false,[3],2.0,1.5,1.0,1.0,1.0,3,6,4")
    );
    check_aggregator(&Length, &["a".to_owned(), "bc".to_owned()]);

    let mut stats: Stats = [1.0].into_iter().collect();
    stats.add(3.0);
    stats.merge(Stats::default());
    assert_eq!((stats.count(), stats.sum(), stats.mean(), stats.variance()), (2, 4.0, Some(2.0), Some(2.0)));
    assert_eq!((stats.stddev().map(|x| x.round_to(2)), stats.min(), stats.max()), (Some(1.41), Some(1.0), Some(3.0)));
    Ok(())
}

#[test]
fn ordered_stages() -> Result<()> {
    let trades = trades()?;
    let output = written(pipeline! {
        from &trades as Trade;
        scan by side order day desc with total = Decimal::ZERO, seen: Vec<i64> = Vec::new() {
            if id > 9 { break; }
            if id > 8 { continue; }
            total += price;
            seen.push(id);
        };
        window by side order id { row_number(), rank(), dense_rank(), lag(id), next = lead(id, 1), so_far = running(sum(id)), count() };
        scan { emit! { side, id, all = row_number + rank + dense_rank + id_lag.unwrap_or(0) + next.unwrap_or(0) + so_far + count, total }; };
        fold by side order id with text = String::new() { text += &format!("{all}/{total} "); };
        group by side { first(text) };
    })?;
    assert_eq!(output, "side,text_first\nBuy,9/5.50 13/4.00 \nSell,6/2.25 \n");
    Ok(())
}

#[test]
fn joins_and_recursion() -> Result<()> {
    let output = written(pipeline! {
        let edges = { from {}; explode (a, b) = [(1, 2), (2, 3), (3, 1)]; };
        let all = { from { n = 1 }; recurse { filter n < 3; select { n = n + 1 }; }; };
        let reached = { from { n = 2 }; recurse distinct { join e in edges on n == e.a; select { n = e.b }; }; };
        let first = { from { n = 1, steps = 0 }; recurse distinct by n { join e in edges on n == e.a; select { n = e.b, steps = steps + 1 }; }; };
        let best = { from { n = 3, cost = 0 }; recurse by n order cost { join e in edges on n == e.a; select { n = e.b, cost = cost + 1 }; }; };
        let one = { from { unit = "km" }; };
        from all;
        semi join r in reached on n == r.n;
        anti join e in edges on n == e.a && e.b == 1;
        left join f in first on n == f.n;
        right join b in best on n == b.n;
        full join s in reached on n == s.n;
        cross join u in one;
    })?;
    assert_eq!(output, "n,steps,cost,unit\n1,0,1,km\n2,1,2,km\n3,,0,km\n");
    Ok(())
}

#[test]
fn ways_to_run() -> Result<()> {
    #[derive(Row)]
    struct Totals {
        count: i64,
    }
    fn counted(trades: &[Trade]) -> Pipeline<'_, Trade, Totals> {
        pipeline! { from trades as Trade; accumulate { count() } into Totals; into Trade; }
    }
    fn collected<R: Row, A: Accumulated>(pipeline: Pipeline<'_, R, A>) -> Result<A::With<Vec<R>>> {
        pipeline.collect()
    }
    let (table, folder) = (trades()?.clone(), tempfile::tempdir()?);
    let rows: Vec<Trade> = table.rows().collect();
    assert!(
        table.len() == 3
            && !table.is_empty()
            && table.to_string().contains("Sell")
            && !counted(&rows).explain().is_empty()
    );
    assert_eq!(collected(counted(&rows))?.0, rows);
    assert_eq!((counted(&rows).show()?.1.count, counted(&rows).for_each(drop)?.1.count), (3, 3));
    let config = Config::new().threads(2).memory_limit(1 << 30).spill_dir(folder.path()).task_rows(2).task_bytes(9);
    let config = config.max_rounds(5).max_recursive_rows(5).progress(false);
    let (report, _): (Report, Totals) = counted(&rows).with(config).write(folder.path().join("parts/"))?;
    assert_eq!(
        (report.rows_read(), report.rows_written(), report.rows_rejected(), report.bytes_spilled()),
        (3, 3, 0, 0)
    );
    let inner = pipeline! { from rows as Trade; into Trade; }.with(Config::default());
    assert_eq!(written(pipeline! { from inner as Trade; into Trade; })?, TRADES);

    let kinds = [
        ErrorKind::Schema,
        ErrorKind::Data,
        ErrorKind::Expression,
        ErrorKind::Limit,
        ErrorKind::Usage,
        ErrorKind::Cluster,
    ];
    assert!(!kinds.contains(&Error::other("text").kind()) && Error::other("text").kind() == ErrorKind::Other);
    assert_eq!(Error::from(std::io::Error::other("text")).kind(), ErrorKind::Io);
    Ok(())
}

#[test]
fn formats_and_options() -> Result<()> {
    fn round_trip(format: impl Destination + Clone) -> Result<()> {
        pipeline! { from { x = 1.5 }; }.write(format.clone())?;
        assert_eq!(pipeline! { from format as { #[column(name = "x")] y: f64 }; }.collect()?[0].y, 1.5);
        Ok(())
    }
    let folder = tempfile::tempdir()?;
    let (path, bad) = (|name: &str| folder.path().join(name), folder.path().join("bad.csv"));
    let options: Csv =
        csv(path("a")).separator(';').decimal_comma(true).digit_grouping(false).day_first(true).header(true);
    round_trip(options.encoding("windows-1250").rejects(&bad).for_spreadsheet().max_record_bytes(99).no_replace())?;
    let formats: (JsonLines, Json, Lines) = (json_lines(path("b.gz")), json(path("c.zst")), lines(path("d")));
    round_trip(formats.0.encoding("utf-8").rejects(&bad).max_record_bytes(99).no_replace())?;
    round_trip(formats.1.encoding("utf-8").rejects(&bad).max_record_bytes(99).no_replace())?;
    round_trip(formats.2.encoding("utf-8").rejects(&bad).max_record_bytes(99).no_replace())?;
    let formats: (Parquet, Ipc) = (parquet(path("e")).no_replace(), ipc(path("f")).no_replace());
    assert_eq!(
        (round_trip(formats.0).is_ok(), round_trip(formats.1).is_ok()),
        (cfg!(feature = "parquet"), cfg!(feature = "ipc"))
    );
    round_trip(Path::new(&path("g.tsv")))?;
    assert!(flow_core::infer_row(path("g.tsv"))?.contains("x: "));
    Ok(())
}

#[test]
fn re_exports() {
    let _: (flow_core::jiff::civil::Date, flow_core::rust_decimal::Decimal) = (Date::MIN, Decimal::ONE);
    let row = pipeline! { from { all = (Time::MIN, DateTime::MAX, Timestamp::UNIX_EPOCH, SignedDuration::ZERO) }; }
        .collect()
        .unwrap()
        .remove(0);
    assert!(row.clone() == row && format!("{row:?}").contains("all"));
    assert_eq!(flow_core::clap::Command::new("job").get_name(), "job");
}

#[test]
#[cfg(feature = "arrow60")]
fn arrow() -> Result<()> {
    use flow_core::arrow60::{ToArrow, arrow::array::RecordBatch};

    let batches: Vec<RecordBatch> = trades()?.to_arrow()?;
    assert_eq!(
        written(pipeline! { from &batches[0] as { id: i64 }; })?,
        written(pipeline! { from batches as { id: i64 }; })?
    );
    Ok(())
}

#[test]
fn flags() -> Result<()> {
    let run = |flags: &str| {
        std::process::Command::new(env!("CARGO_BIN_EXE_test-jobs"))
            .args(["copy", "in.csv"])
            .args(flags.split(' '))
            .output()
    };
    let all = "--output out/ --threads 2 --memory 1GiB --spill-dir . --max-rounds 9 --quiet --spark yarn --spark-conf a=b --explain --format";
    for format in ["csv", "tsv", "jsonl", "json", "lines", "parquet", "ipc"] {
        assert!(run(&format!("{all} {format}"))?.status.success());
    }
    assert_eq!(run("--quiet")?.status.code(), Some(1));
    Ok(())
}
