//! Seeded random rows of every column type are written in each format and read back.

use flow_core::{
    jiff::civil::date,
    prelude::*,
    serde::{Deserialize, Serialize},
};

use crate::harness::*;

#[derive(Value, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(crate = "flow_core::serde")]
pub enum Answer {
    Yes,
    Null,
}

#[derive(Value, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(crate = "flow_core::serde")]
pub struct Parcel {
    label: Option<String>,
    price: Decimal,
}

#[derive(Row, Clone, Debug, PartialEq)]
pub struct Everything {
    flag: Option<bool>,
    small: i8,
    size: usize,
    unsigned: Option<u64>,
    wide: i128,
    single: f32,
    double: Option<f64>,
    #[column(name = "the \"price\", net", scale = 4)]
    price: Decimal,
    any_scale: Option<Decimal>,
    text: Option<String>,
    day: Date,
    #[column(format = "%d %b %Y")]
    spelt: Option<Date>,
    time: Time,
    moment: Option<DateTime>,
    #[column(scale = 9)]
    instant: Timestamp,
    span: SignedDuration,
    list: Option<Vec<Option<String>>>,
    nested: Vec<Vec<(i32, Date)>>,
    pair: Option<(Decimal, Option<bool>)>,
    answer: Option<Answer>,
    parcel: Parcel,
}

fn everything(seed: u64, count: usize) -> Vec<Everything> {
    type Random = fastrand::Rng;
    fn maybe<T>(random: &mut Random, make: fn(&mut Random) -> T) -> Option<T> {
        (random.u8(..4) > 0).then(|| make(random))
    }
    fn text(random: &mut Random) -> String {
        (0..random.usize(..6))
            .map(|_| {
                random.choice(["NA", " ", "\"", ",", "\t", "\n", "\r", "\\", "=1", "żółw 🐢", "null", "\0"]).unwrap()
            })
            .collect()
    }
    fn day(random: &mut Random) -> Date {
        date(random.i16(1..=9999), random.i8(1..=12), random.i8(1..=28))
    }
    fn decimal(random: &mut Random) -> Decimal {
        Decimal::new(random.i64(..) >> random.u32(..64), random.u32(..=4))
    }
    let random = &mut Random::with_seed(seed);
    let row = |_| Everything {
        flag: maybe(random, Random::bool),
        small: random.i8(..),
        size: random.usize(..),
        unsigned: maybe(random, |random| random.u64(..)),
        wide: random.i128(..) >> 2,
        single: random.f32() * 10f32.powi(random.i32(-30..30)),
        double: maybe(random, |random| {
            Some(f64::from_bits(random.u64(..))).filter(|x| !x.is_nan()).unwrap_or(f64::NEG_INFINITY)
        }),
        price: decimal(random),
        any_scale: maybe(random, |random| Decimal::new(random.i64(..), random.u32(..=18))),
        text: maybe(random, text),
        day: day(random),
        spelt: maybe(random, day),
        time: Time::MIN + SignedDuration::from_nanos(random.i64(0..86_400_000_000_000)),
        moment: maybe(random, |random| day(random).at(23, 59, 0, random.i32(0..1_000_000) * 1000)),
        instant: Timestamp::from_nanosecond((random.i64(..) / 2).into()).unwrap(),
        span: SignedDuration::from_micros(random.i64(..) >> 9),
        list: maybe(random, |random| (0..random.usize(..3)).map(|_| maybe(random, text)).collect()),
        nested: (0..random.usize(..3)).map(|len| (0..len).map(|_| (random.i32(..), day(random))).collect()).collect(),
        pair: maybe(random, |random| (decimal(random), maybe(random, Random::bool))),
        answer: maybe(random, |random| random.choice([Answer::Yes, Answer::Null]).unwrap()),
        parcel: Parcel { label: maybe(random, text), price: decimal(random) },
    };
    (0..count).map(row).collect()
}

/// PostgreSQL has no NUL in text, and no nanoseconds.
#[cfg(feature = "sqlite")]
pub fn everything_for_databases(seed: u64, count: usize) -> Vec<Everything> {
    let mut rows = everything(seed, count);
    for row in &mut rows {
        let texts = row.list.iter_mut().flatten().chain([&mut row.text, &mut row.parcel.label]);
        texts.flatten().for_each(|text| text.retain(|c| c != '\0'));
        row.time = row.time.with().nanosecond(0).build().unwrap();
        row.instant = Timestamp::from_microsecond(row.instant.as_microsecond()).unwrap();
    }
    rows
}

fn round_trip(names: &[&str]) {
    for (seed, count) in [(0, 0), (1, 1), (2, 30), (3, 9000)] {
        let (rows, scratch) = (everything(seed, count), Scratch::new());
        for name in &names[..if count > 100 { 1 } else { names.len() }] {
            let written = [Config::new().threads(1), tasks_of(count / 3 + 1, 1).threads(3)].map(|config| {
                pipeline! { from &rows as Everything; into Everything; }
                    .with(config)
                    .write(scratch.path(name))
                    .unwrap();
                std::fs::read(scratch.path(name)).unwrap()
            });
            assert!(written[0] == written[1], "the bytes of {name} depend on the tasks");
            let read = pipeline! { from scratch.path(name) as Everything; into Everything; };
            let read = read.with(tasks_of(1, count * 40 + 1)).collect().unwrap();
            read.iter().zip(&rows).for_each(|(read, row)| assert_eq!(read, row, "{name}"));
            assert_eq!(read.len(), count);
        }
    }
}

#[test]
fn csv_files() {
    round_trip(&["a.csv", "a.csv.gz", "a.csv.zst"]);
}

#[test]
fn json_files() {
    round_trip(&["a.jsonl", "a.json", "a.json.gz"]);
}

#[test]
#[cfg(feature = "parquet")]
fn parquet_files() {
    round_trip(&["a.parquet"]);
}

#[test]
#[cfg(feature = "ipc")]
fn ipc_files() {
    round_trip(&["a.arrow", "a.arrows"]);
}

#[test]
fn spill_files() {
    let rows = everything(4, 300);
    let sorted =
        |config| pipeline! { from &rows as Everything; sort small; into Everything; }.with(config).collect().unwrap();
    assert_eq!(sorted(starved(tasks_of(70, 1))), sorted(Config::new()));
}

#[test]
fn floats_are_written_as_debug_writes_them() {
    let mut random = fastrand::Rng::with_seed(6);
    let mut floats: Vec<_> =
        (0..20_000).map(|_| (random.i64(..) >> random.u32(..64)) as f64 / 2f64.powi(random.i32(0..70))).collect();
    floats.extend([f64::NAN, f64::INFINITY, -0.0, 1e-4, 1e-5, 1e15, 1e16, 1e21]);
    let expected: String = floats.iter().map(|x| format!("{x:?}\n")).collect();
    assert!(to_csv(pipeline! { from {}; explode x = &floats; })[2..] == expected);
}

#[test]
#[cfg(feature = "arrow60")]
fn record_batches_share_their_memory() {
    use flow_core::arrow60::{
        ToArrow,
        arrow::{array::AsArray, datatypes::Int8Type},
    };

    let rows = everything(5, 100);
    let table = pipeline! { from &rows as Everything; into Everything; }.table().unwrap();
    let batches = table.to_arrow().unwrap();
    let again = pipeline! { from &batches as Everything; into Everything; }.table().unwrap();
    assert_eq!(again.rows().collect::<Vec<_>>(), rows);
    let addresses = |batches: &[flow_core::arrow60::arrow::array::RecordBatch]| {
        let texts = batches[0]["text"].as_string_view();
        (
            batches[0]["small"].as_primitive::<Int8Type>().values().as_ptr(),
            texts.views().as_ptr(),
            texts.data_buffers()[0].as_ptr(),
        )
    };
    assert_eq!(addresses(&again.to_arrow().unwrap()), addresses(&batches));
}

#[test]
#[cfg(all(feature = "parquet", feature = "ipc"))]
fn columnar_values_are_exact_or_refused() {
    #[derive(Row)]
    struct Exact {
        #[column(scale = 18)]
        x: Decimal,
    }
    let scratch = Scratch::new();
    for name in ["a.parquet", "a.arrow"] {
        let path = scratch.path(name);
        let third = pipeline! { from { x = Decimal::ONE / Decimal::from(3) }; into Exact; }.write(&path).unwrap_err();
        assert_mentions(&third, &["`x`", "18 decimal places", "scale"]);
        pipeline! { from {}; explode n: i32 = [1, 300]; derive { x = 0.5_f32 }; }.write(&path).unwrap();
        assert_eq!(to_csv(pipeline! { from &path as { n: Decimal, x: f64 }; }), "n,x\n1,0.5\n300,0.5\n");
        assert_eq!(to_csv(pipeline! { from &path as { n: u8 }; take 1; }), "n\n1\n");
        assert_mentions(&try_csv(pipeline! { from &path as { n: u8 }; }).unwrap_err(), &[name, "row 2", "`n`", "300"]);
        assert_mentions(&try_csv(pipeline! { from &path as { x: Date }; }).unwrap_err(), &["`x`", "Float32", "`f32`"]);

        let whole = std::fs::read(&path).unwrap();
        for len in (0..whole.len()).step_by(29) {
            std::fs::write(&path, &whole[..len]).unwrap();
            assert_mentions(&try_csv(pipeline! { from &path as { n: i32 }; }).unwrap_err(), &[name, "damaged"]);
        }
    }
}

#[test]
#[cfg(feature = "ipc")]
fn an_arrow_stream_that_is_cut_anywhere_is_refused() {
    let scratch = Scratch::new();
    let path = scratch.path("a.arrows");
    pipeline! { from {}; explode n = [1, 2]; }.write(&path).unwrap();
    let whole = std::fs::read(&path).unwrap();
    for len in 0..whole.len() {
        std::fs::write(&path, &whole[..len]).unwrap();
        assert_mentions(&try_csv(pipeline! { from &path as { n: i64 }; }).unwrap_err(), &["a.arrows", "damaged"]);
    }
}
