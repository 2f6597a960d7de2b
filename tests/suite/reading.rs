//! Files as people really save them.

use std::{fmt::Write, path::Path};

use flow_core::{Csv, ErrorKind, prelude::*};

use crate::harness::*;

#[derive(Row)]
struct Sale {
    item_name: String,
    sold_on: Date,
    price: Decimal,
    count: Option<i64>,
    paid: bool,
}

const CLEAN: &str =
    "item_name,sold_on,price,count,paid\ntea,2022-01-31,1234.50,12000,true\n pie ,2022-02-01,-0.07,,false\n";

fn read<R: Row>(
    name: &str,
    content: impl AsRef<[u8]>,
    build: impl Fn(&Path) -> Pipeline<'static, R>,
) -> Result<String, String> {
    let scratch = Scratch::new();
    let path = scratch.file(name, content);
    let [first, rest @ ..] = [3, 40, 1 << 20].map(|bytes| try_csv(build(&path).with(tasks_of(1, bytes))));
    rest.iter().for_each(|other| assert_eq!(*other, first));
    first
}

fn sales(content: impl AsRef<[u8]>, options: fn(Csv) -> Csv) -> Result<String, String> {
    read("sales.csv", content, |path| pipeline! { from options(csv(path)) as Sale; })
}

/// Reads one column of this type from a file with semicolons.
macro_rules! column {
    ($type:ty, $cells:expr $(, $($option:tt)*)?) => {{
        let content: String = ["x"].iter().chain(&$cells).map(|cell| format!("{cell};0\n")).collect();
        read("x.csv", content, |path| pipeline! { from csv(path)$($($option)*)? as { x: $type }; }).map(|output| output[2..].trim_end().replace('\n', " "))
    }};
}

#[test]
fn ordinary_variations_change_nothing() {
    let variations = [
        "Sales \"2022\n\n;;;;\nItem Name;SOLD-ON;Price;Count;Paid\r\ntea;31.01.2022;1.234,50;12.000;Yes\r\n;;;;\r\n pie ;01.02.2022;-0,07;N/A;no\r\n\r\n",
        "paid\tcount\tprice\tnote\tsold_on\titemName\nT\t 12,000 \t1,234.50\tx\t1/31/2022\ttea\n0\tNULL\t−.07\t\t2/1/2022\t pie ",
        "\u{feff}sep=|\n\"item_name\"|sold_on|price|count|paid\n\"tea\"|Mon, January 31st, 2022|+1 234.50|\"12000.0\"|TRUE\n\"\"|\"\"|\"\"|\"\"|\"\"\n pie |1-Feb-2022 00:00|-7e-2|\\N|f\n",
    ];
    variations.iter().for_each(|content| assert_eq!(sales(content, |csv| csv).unwrap(), CLEAN));
    let wide: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(sales(wide, |csv| csv).unwrap(), CLEAN);
    assert_eq!(sales(CLEAN.split_once('\n').unwrap().1, |csv| csv.header(false)).unwrap(), CLEAN);
    assert_eq!(sales(CLEAN.replace(',', ", "), |csv| csv).unwrap(), CLEAN);
    assert_eq!(sales(CLEAN.replace(',', "~"), |csv| csv.separator('~')).unwrap(), CLEAN);
}

#[test]
fn a_space_belongs_to_the_separator_only_if_every_one_has_it() {
    let notes = |content| read("a.csv", content, |path| pipeline! { from path as { note: String }; }).unwrap();
    assert_eq!(notes("id, note\n1,  two\n2, \"quoted\"\n3, \"inch\n"), "note\n two\nquoted\n\"\"\"inch\"\n");
    assert_eq!(notes("id, note\n1, a\n2,b\n"), "note\n a\nb\n");
    assert_eq!(notes("id,note\n1, a\n"), "note\n a\n");
}

#[test]
fn a_doubt_is_refused_with_its_cure() {
    assert_mentions(&column!(f64, ["1.250"]).unwrap_err(), &["line 2", "1.250", "decimal_comma"]);
    assert_eq!(column!(f64, ["1.250"], .decimal_comma(false)).unwrap(), "1.25");
    assert_eq!(column!(f64, ["1.250", "2.5"]).unwrap(), "1.25 2.5");
    assert_eq!(column!(f64, ["1.250"], .decimal_comma(true).digit_grouping(true)).unwrap(), "1250.0");
    assert_mentions(&column!(f64, ["2.5", "3,5"]).unwrap_err(), &["line 3", "decimal point"]);
    assert_mentions(&column!(i64, ["1,250"]).unwrap_err(), &["decimal_comma"]);
    assert_mentions(&column!(Date, ["01/02/2024"]).unwrap_err(), &["line 2", "day_first"]);
    assert_eq!(column!(Date, ["01/02/2024"], .day_first(false)).unwrap(), "2024-01-02");
    assert_eq!(column!(Date, ["01/02/2024", "13/02/2024"]).unwrap(), "2024-02-01 2024-02-13");
    assert_mentions(&column!(Date, ["13/02/2024", "02/14/2024"]).unwrap_err(), &["line 3", "another order"]);
    assert_mentions(&column!(Date, ["1/2/24"]).unwrap_err(), &["format"]);
}

#[test]
fn nothing_is_rounded_or_guessed() {
    for cell in ["2.5", "1e-3", "1.23457E+11", "1_000", "12 34", "0x10", "--1", "$5", "5%", "1.2.3"] {
        assert_mentions(&column!(i64, [cell]).unwrap_err(), &["line 2", cell]);
    }
    assert_eq!(column!(i64, ["1e+05", "8.01E+02", "5.0"]).unwrap(), "100000 801 5");
    assert_mentions(&column!(u8, ["256"]).unwrap_err(), &["does not fit `u8`"]);
    assert_mentions(&column!(f32, ["1e99"]).unwrap_err(), &["does not fit `f32`"]);
    assert_mentions(&column!(Decimal, ["0.12345678901234567890123456789"]).unwrap_err(), &["more digits"]);
    assert_eq!(
        column!(Decimal, ["1.5E3", "-0.00", "2.500000000000000000000000000000"]).unwrap(),
        "1500 0.00 2.5000000000000000000000000000"
    );
    assert_mentions(&column!(Date, ["2023-02-29"]).unwrap_err(), &["calendar"]);
    assert_mentions(&column!(Date, ["2023-02-01 10:00"]).unwrap_err(), &["DateTime"]);
    assert_mentions(&column!(DateTime, ["2023-02-01T10:00:00+02:00"]).unwrap_err(), &["Timestamp"]);
    assert_mentions(&column!(Timestamp, ["2023-02-01T10:00:00"]).unwrap_err(), &["offset"]);
    assert_eq!(
        column!(Timestamp, ["2023-02-01 10:00:00.5+02", "1 Feb 2023 12:05 am UTC"]).unwrap(),
        "2023-02-01T08:00:00.5Z 2023-02-01T00:05:00Z"
    );
    assert_mentions(&column!(i64, ["NA"]).unwrap_err(), &["missing", "Option<i64>"]);
}

#[test]
fn numbers_parse_as_the_standard_library_parses_them() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut digits = |most| (0..random.usize(1..=most)).map(|_| random.digit(10)).collect::<String>();
    let cells: Vec<_> = (0..4000).map(|row| format!("{}{}.{}", ["", "-"][row % 2], digits(9), digits(12))).collect();
    let wholes: Vec<_> = (0..4000).map(|row| format!("{}{}", ["", "-"][row % 2], digits(18))).collect();
    let scratch = Scratch::new();
    let content: String =
        cells.iter().zip(&wholes).map(|(cell, whole)| format!("{cell},{cell},{cell},{whole}\n")).collect();
    let path = scratch.file("numbers.csv", content);
    let rows = pipeline! { from csv(path).header(false) as { a: f64, b: f32, c: Decimal, d: i64 }; }.collect().unwrap();
    for ((row, cell), whole) in rows.iter().zip(&cells).zip(&wholes) {
        assert_eq!(
            (row.a, row.b, row.c, row.d),
            (cell.parse().unwrap(), cell.parse().unwrap(), cell.parse().unwrap(), whole.parse().unwrap())
        );
    }
    assert_eq!(rows.len(), cells.len());
}

#[test]
fn random_text_survives_any_quoting_and_any_border() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut content, mut expected) = ("a,b\n".to_owned(), Vec::new());
        for _ in 0..random.usize(1..60) {
            let mut field = |end: &str| {
                let text: String = (0..random.usize(1..40))
                    .map(|_| random.choice(['x', 'x', 'x', 'x', 'ß', '"', '"', ',', '\n', '\r']).unwrap())
                    .collect();
                let text = if random.bool() { text } else { text.replace([',', '\n', '\r'], "y") };
                let needs_quotes = text.starts_with('"') || text.contains([',', '\n', '\r']);
                write!(
                    content,
                    "{}{end}",
                    if needs_quotes { format!("\"{}\"", text.replace('"', "\"\"")) } else { text.clone() }
                )
                .unwrap();
                text
            };
            expected.push((field(","), field(["\n", "\r\n", "\r"][seed as usize % 3])));
        }
        let scratch = Scratch::new();
        let path = scratch.file("text.csv", &content);
        for bytes in [1, random.usize(2..64), random.usize(64..500), 1 << 20] {
            let rows = pipeline! { from csv(&path).quoting(true) as { a: String, b: String }; }
                .with(tasks_of(1, bytes))
                .collect()
                .unwrap();
            assert_eq!(
                rows.into_iter().map(|row| (row.a, row.b)).collect::<Vec<_>>(),
                expected,
                "seed {seed}, {bytes} bytes"
            );
        }
    }
}

#[test]
fn encodings_are_named_and_never_guessed() {
    let latin: Vec<u8> = CLEAN.replace(" pie ", "caf\u{e9}").chars().map(|c| c as u8).collect();
    assert_mentions(&sales(&latin, |csv| csv).unwrap_err(), &["sales.csv", "line 3", "encoding("]);
    assert_eq!(sales(&latin, |csv| csv.encoding("latin1")).unwrap(), CLEAN.replace(" pie ", "café"));
    assert_mentions(&sales(&latin, |csv| csv.encoding("shift_jis")).unwrap_err(), &["line 3", "encoding"]);
    assert_mentions(&sales(CLEAN, |csv| csv.encoding("klingon")).unwrap_err(), &["unknown encoding"]);
}

#[test]
fn a_missing_column_fails_before_any_row_runs() {
    let scratch = Scratch::new();
    scratch.file("in/a.csv", CLEAN);
    scratch.file("in/b.csv", CLEAN.replace("price", "prize"));
    let error = pipeline! { from scratch.path("in") as Sale; }.for_each(|_| panic!("a row ran")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Schema);
    assert_mentions(&error, &["b.csv", "no column `price`", "nearest is `prize`", "`item_name`, `sold_on`"]);
}

#[test]
fn folders_and_globs_are_read_by_name() {
    let scratch = Scratch::new();
    for (name, content) in [
        ("b.csv", "n\n2\n"),
        ("a.jsonl", "{\"N\": 1}"),
        ("c/d.tsv", "x\tn\n0\t3\n"),
        (".hidden", "?"),
        ("_SUCCESS", ""),
    ] {
        scratch.file(&format!("in/{name}"), content);
    }
    let numbers = |path| try_csv(pipeline! { from scratch.path(path) as { n: i64 }; });
    assert_eq!(numbers("in").unwrap(), "n\n1\n2\n3\n");
    assert_eq!(numbers("in/**/*sv").unwrap(), "n\n2\n3\n");
    assert_mentions(&numbers("in/*.txt").unwrap_err(), &["no files", "*.txt"]);
    assert_mentions(&numbers("absent.csv").unwrap_err(), &["cannot read", "absent.csv"]);
}

#[test]
fn bad_rows_can_be_set_aside() {
    let scratch = Scratch::new();
    let (path, rejects) =
        (scratch.file("in.csv", "title\nn,note\n1,\"a\nb\"\nx,c\n3\n4,\"d\"e\n5,f\n"), scratch.path("rejects.csv"));
    for config in [Config::new(), tasks_of(1, 1), starved(tasks_of(1, 7))] {
        let numbers = pipeline! { from csv(&path).rejects(&rejects) as { n: i64 }; };
        let report = numbers.with(config).write(scratch.path("out.csv")).unwrap();
        assert_eq!((report.rows_read(), report.rows_written(), report.rows_rejected()), (5, 2, 3));
        assert_eq!(text(scratch.path("out.csv")), "n\n1\n5\n");
        let rows = pipeline! { from &rejects as { line: i64, reason: String, record: String }; }.collect().unwrap();
        assert_eq!(
            rows.iter().map(|row| (row.line, &*row.record)).collect::<Vec<_>>(),
            [(5, "x,c"), (6, "3"), (7, "4,\"d\"e")]
        );
        assert_mentions(&rows[0].reason, &["column `n`", "`x` is not an integer"]);
    }
}

#[test]
fn json_in_its_usual_shapes() {
    let rows = |name, content: &str| {
        read(
            name,
            content,
            |path| pipeline! { from path as { user_id: i64, tags: Option<Vec<String>>, note: Option<String> }; },
        )
    };
    let expected = "user_id,tags,note\n1,\"[\"\"é\"\"]\",\n2,,\"a\"\"]}\"\n";
    let objects = [
        r#"{"userId": 1, "tags": ["\u00e9"], "more": {"a": [1]}}"#,
        r#"{"note": "a\"]}", "userId": "2", "tags": null}"#,
    ];
    assert_eq!(rows("a.jsonl", &objects.join("\r\n\n")).unwrap(), expected);
    assert_eq!(rows("a.json", &format!("[\n  {}\n]", objects.join(",\n  "))).unwrap(), expected);
    assert_eq!(rows("a.json", &objects.join("\n")).unwrap(), expected);
    assert_mentions(&rows("a.json", &format!("[{},\n", objects[0])).unwrap_err(), &["ends too early"]);
    assert_mentions(&rows("a.json", "[\n1]").unwrap_err(), &["line 2", "array of objects"]);
    assert_mentions(
        &rows("a.jsonl", "{\"user_id\": 1}\n{\"user_id\": 1, \"user_id\": 2}").unwrap_err(),
        &["line 2", "twice"],
    );
    let respelt = "{\"user_id\": 1, \"note\": \"a\"}\n{\"userId\": 2, \"Note\": \"b\"}\n";
    assert_eq!(rows("a.jsonl", respelt).unwrap(), "user_id,tags,note\n1,,a\n2,,b\n");
    let twins = "{\"user_id\": 1, \"Note\": \"x\", \"note\": \"a\"}\n{\"user_id\": 2, \"Note\": \"y\"}\n";
    assert_eq!(rows("a.jsonl", twins).unwrap(), "user_id,tags,note\n1,,a\n2,,\n");
    assert_mentions(&rows("a.jsonl", "{\"user\": 1}").unwrap_err(), &["no column `user_id`", "`user`"]);
    let deep = format!("{{\"user_id\": 1, \"more\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for name in ["a.json", "a.jsonl"] {
        let scratch = Scratch::new();
        assert_mentions(
            &try_csv(pipeline! { from scratch.file(name, &deep) as { user_id: i64 }; }).unwrap_err(),
            &["line 1", "128"],
        );
    }
}

#[test]
fn a_record_past_the_limit_is_refused() {
    let scratch = Scratch::new();
    let path = scratch.file("long.csv", format!("a\nshort\n\"{}\"\nlast\n", "line\n".repeat(60_000)));
    for bytes in [1000, 1 << 20] {
        let read = |limit| {
            pipeline! { from csv(&path).max_record_bytes(limit) as { a: String }; }.with(tasks_of(1, bytes)).collect()
        };
        assert_eq!(read(300_002).unwrap().len(), 3);
        let error = read(300_001).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert_mentions(&error, &["line 3", "max_record_bytes"]);
    }
}

#[test]
#[ignore = "reads public data"]
fn csv_spectrum() {
    macro_rules! check {
        ($($name:literal),* => $columns:tt) => {$({
            let scratch = Scratch::new();
            let source = public(concat!("csv-spectrum/csvs/", $name, ".csv"));
            pipeline! { from source as $columns; }.write(scratch.path("out.json")).unwrap();
            let [actual, expected] = [scratch.path("out.json"), public(concat!("csv-spectrum/json/", $name, ".json"))].map(text);
            assert_eq!(actual.parse::<serde_json::Value>().unwrap(), expected.parse::<serde_json::Value>().unwrap(), $name);
        })*};
    }
    check!("empty", "empty_crlf", "newlines", "newlines_crlf", "simple", "simple_crlf", "utf8" => { a: String, b: String, c: String });
    check!("escaped_quotes", "quotes_and_newlines" => { a: String, b: String });
    check!("json" => { key: String, val: String });
    check!("comma_in_quotes" => { first: String, last: String, address: String, city: String, zip: String });
}

#[test]
fn a_format_loses_no_fraction_and_no_zone() {
    #[derive(Row)]
    struct Epoch {
        #[column(format = "%s%.f")]
        at: Timestamp,
    }
    #[derive(Row)]
    struct Zoned {
        #[column(format = "%F %T%z")]
        at: DateTime,
    }
    assert_eq!(
        read("a.csv", "at\n1700000000.75\n-1.25\n-0.5\n7\n", |path| pipeline! { from path as Epoch; }).unwrap(),
        "at\n2023-11-14T22:13:20.75Z\n1969-12-31T23:59:58.75Z\n1969-12-31T23:59:59.5Z\n1970-01-01T00:00:07Z\n"
    );
    let again = |content| read("a.csv", content, |path| pipeline! { from path as Epoch; into Epoch; });
    assert_eq!(again("at\n1.25\n-2\n").unwrap(), "at\n1.25\n-2\n");
    assert_mentions(&again("at\n-1.25\n").unwrap_err(), &["`at`", "before 1970"]);
    let zoned = read("a.csv", "at\n2024-01-02 10:00:00+0200\n", |path| pipeline! { from path as Zoned; });
    assert_mentions(&zoned.unwrap_err(), &["time zone", "`Timestamp`"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_name_can_be_any_bytes() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    let scratch = Scratch::new();
    let write = |name: &[u8], content| std::fs::write(scratch.path("").join(OsStr::from_bytes(name)), content).unwrap();
    write(b"caf\xe9.csv", "n\n1\n");
    let all = || pipeline! { from scratch.path("*.csv") as { n: i64 }; };
    streams("n\n1\n", all);
    write(b"\x1b[2J.csv", "n\nx\n");
    fails(&["\\u{1b}[2J.csv"], all);
    let absent = || pipeline! { from "\x1b[2J" as { n: i64 }; };
    assert!(![try_csv(absent()).unwrap_err(), absent().explain()].concat().contains('\x1b'));
}

#[test]
fn an_empty_part_has_no_rows() {
    let scratch = Scratch::new();
    for (name, content) in [("a.json", ""), ("b.json", "[{\"n\": 1}]"), ("part-0.csv", "")] {
        scratch.file(name, content);
    }
    streams("n\n1\n", || pipeline! { from scratch.path("") as { n: i64 }; });
}

#[test]
fn gzip_can_be_padded_and_zstd_can_have_a_long_window() {
    let scratch = Scratch::new();
    let packed = |name: &str| {
        pipeline! { from { n = 1 }; }.write(csv(scratch.path(name)).header(false)).unwrap();
        std::fs::read(scratch.path(name)).unwrap()
    };
    let member = [packed("a.gz"), vec![0; 70_000]].concat();
    let padded = scratch.file("a.gz", member.repeat(2));
    streams("n\n1\n1\n", || pipeline! { from csv(&padded).header(false) as { n: i64 }; });

    // The magic number, no flags, the size of the window, and one block that is not compressed.
    let frame = [0x28, 0xb5, 0x2f, 0xfd, 0, (29 - 10) << 3, 2 << 3 | 1, 0, 0, b'1', b'\n'];
    let long = scratch.file("a.zst", frame);
    let read = |limit| {
        try_csv(pipeline! { from csv(&long).header(false) as { n: i64 }; }.with(Config::new().memory_limit(limit)))
    };
    assert_eq!(read(1 << 29).unwrap(), "n\n1\n");
    assert_mentions(&read(1 << 28).unwrap_err(), &["window", "memory_limit"]);
}

#[test]
fn a_replacement_character_is_text_in_utf16() {
    let scratch = Scratch::new();
    let utf16 =
        |units: &[u16]| scratch.file("in.csv", units.iter().flat_map(|unit| unit.to_le_bytes()).collect::<Vec<_>>());
    let mut units: Vec<_> = "\u{feff}a\n\u{fffd}\n".encode_utf16().collect();
    let path = utf16(&units);
    streams("a\n\u{fffd}\n", || pipeline! { from &path as { a: String }; });
    units.extend([0xd800, 0x0a]);
    utf16(&units);
    fails(&["line 3", "not text in the file's encoding"], || pipeline! { from &path as { a: String }; });
}
