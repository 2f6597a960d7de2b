//! Text as databases, ledgers and web services write it, and times on a zone's clock.

use flow_core::{Csv, prelude::*};

use crate::harness::*;

#[derive(Row, Clone, Debug, PartialEq)]
struct Note {
    id: i64,
    title: Option<String>,
}

#[test]
fn a_separator_after_the_last_field_does_no_harm() {
    let folder = case("files/csv-header-trailing-comma");
    for name in ["header.csv", "rows.csv"] {
        streams(
            &text(folder.join("expected.csv")),
            || pipeline! { from folder.join(name) as { id: i64, net: Decimal }; },
        );
    }
    let scratch = Scratch::new();
    streams("id\n1\n", || pipeline! { from scratch.file("a.csv", "id,net\n\"1\",\"2\",\"\"\n") as { id: i64 }; });
    for content in ["id,net\n1,2,\n2,3\n4,5,\n", "id,net\n1,2,\n2,3,4\n", "id,net\n1,2\n2,3,\n", "id,net,\n1,2,\n2,3\n"]
    {
        fails(&["line 3"], || pipeline! { from scratch.file("a.csv", content) as { id: i64, net: Decimal }; });
    }
}

#[test]
fn quotes_can_be_ordinary_text() {
    let folder = case("files/tsv-without-quoting");
    let source = || csv(folder.join("input.tsv"));
    streams(&text(folder.join("expected.csv")), || pipeline! { from source().quoting(false) as Note; });
    fails(&["input.tsv, line 3", "`quoting(false)`", "`quoting(true)`"], || pipeline! { from source() as Note; });
    streams("id\n1\n2\n5\n", || pipeline! { from source().quoting(true) as Note; select { id }; });

    let scratch = Scratch::new();
    let address = "id,title\n1,\"Main St\nLima, Peru\"\n";
    streams(address, || pipeline! { from scratch.file("a.csv", address) as Note; });
    let inches = scratch.file("b.csv", "id,name,qty\n1,\"Bolt,10\n2,Nut,20\n3,Smith, J,25\n4,Pipe 5\",30\n");
    fails(&["line 2", "`quoting(false)`", "`quoting(true)`"], || pipeline! { from &inches as { id: i64, qty: i64 }; });
}

#[test]
fn words_for_null_count_only_without_quotes() {
    let folder = case("files/r-missing-text");
    streams(&text(folder.join("expected.csv")), || {
        pipeline! {
            from csv(folder.join("input.csv")).null_values(["NA"]) as { country: Option<String>, score: Option<f64> };
        }
    });
}

#[test]
fn escapes_are_read_as_databases_and_spark_write_them() {
    let scratch = Scratch::new();
    let dump = scratch.file("dump.tsv", "1\ta\\tb\\\\n\\\nc\\\t\"\n2\t\\N\n3\t\n4\t\\\\N\n");
    let source = || csv(&dump).header(false).quoting(false).escape('\\');
    streams("id,title\n1,\"a\tb\\n\nc\t\"\"\"\n2,\n3,\"\"\n4,\\N\n", || pipeline! { from source() as Note; });
    fails(&["line 3", "Option<String>"], || pipeline! { from source() as { id: i64, title: String }; });

    let spark = scratch.file("spark.csv", "id,title\n1,\"say \\\"hi\\\", \\\\\"\n2,C:\\new\n3,\n");
    streams(
        "id,title\n1,\"say \"\"hi\"\", \\\"\n2,C:\\new\n3,\n",
        || pipeline! { from csv(&spark).escape('\\') as Note; },
    );
    fails(&["line 2", "escape("], || pipeline! { from &spark as Note; });
}

#[test]
fn each_dialect_reads_what_it_writes() {
    let mut random = fastrand::Rng::with_seed(3);
    let pieces = ["\\", "\\\\", "\"", ",", "\t", "\n", "\r", "N", "n", "NA", "-", "é", "a long stretch of plain words"];
    let mut note = |id| {
        let title = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        Note { id, title: (random.u8(..8) > 0).then_some(title) }
    };
    let notes: Vec<_> = (0..3000).map(&mut note).collect();
    let dialects: [fn(Csv) -> Csv; 5] = [
        |csv| csv.escape('\\'),
        |csv| csv.escape('\\').separator('\t'),
        |csv| csv.escape('\\').quoting(false),
        |csv| csv.null_values(["NA", "-"]),
        |csv| csv.null_values(["NA"]).escape('\\'),
    ];
    let scratch = Scratch::new();
    let file = || csv(scratch.path("a.csv"));
    for dialect in dialects {
        pipeline! { from &notes as Note; }.write(dialect(file())).unwrap();
        assert_eq!(
            pipeline! { from dialect(file()) as Note; into Note; }.with(tasks_of(9, 999)).collect().unwrap(),
            notes
        );
    }
    assert_mentions(&pipeline! { from &notes as Note; }.write(file().quoting(false)).unwrap_err(), &["quoting(true)"]);
    let bare = || file().quoting(false);
    let empty = pipeline! { from { n = 1, a = Some(String::new()) }; }.write(bare());
    assert_mentions(&empty.unwrap_err(), &["empty text in a nullable column", "quoting(true)"]);
    let blank = pipeline! { from { n = None::<i64>, a = String::new() }; }.write(bare());
    assert_mentions(&blank.unwrap_err(), &["a row of empty fields", "quoting(true)"]);
    pipeline! { from { n = 1, a = String::new() }; }.write(bare()).unwrap();
    pipeline! { from { n = None::<i64>, a = "\n".to_owned() }; }.write(file().header(false)).unwrap();
    assert_eq!(to_csv(pipeline! { from file().header(false) as { n: Option<i64>, a: String }; }), "n,a\n,\"\n\"\n");
    let titled = scratch.file("titled.csv", "\"\n\"\nn,a\n1,x\n");
    assert_eq!(to_csv(pipeline! { from titled as { n: i64, a: String }; }), "n,a\n1,x\n");
    let marked = || pipeline! { from { a = "\u{feff}x".to_owned() }; };
    marked().write(file().header(false)).unwrap();
    assert_eq!(to_csv(pipeline! { from file().header(false) as { a: String }; }), "a\n\u{feff}x\n");
    assert_mentions(&marked().write(bare().header(false)).unwrap_err(), &["quoting(true)"]);
}

#[test]
fn negatives_are_read_as_ledgers_write_them() {
    let scratch = Scratch::new();
    let read =
        |content: &str| try_csv(pipeline! { from scratch.file("a.csv", content) as { net: Decimal, n: i64, x: f64 }; });
    let clean = Ok("net,n,x\n-1212.50,-3,-0.5\n-12.50,-4000,-1.5\n".to_owned());
    assert_eq!(read("net;n;x\n1.212,50-;(3);−0,5\n(12,50);4.000-;1,5−\n"), clean);
    assert_eq!(read("net,n,x\n\"(1,212.50)\",3-,(0.5)\n12.50 -,−4000,1.5-\n"), clean);
    for cell in ["-1-", "(-1)", "(1", "1)", "()", "-", "(1)-", "1--", "+1-"] {
        for row in [format!("{cell},1,1"), format!("1,{cell},1"), format!("1,1,{cell}")] {
            assert_mentions(&read(&format!("net,n,x\n{row}\n")).unwrap_err(), &["line 2"]);
        }
    }
}

#[test]
fn every_declared_column_is_checked() {
    let scratch = Scratch::new();
    let source = || csv(scratch.file("a.csv", "id,net\n1,x\n2,5\n")).rejects(scratch.path("bad.csv"));
    streams("id\n1\n2\n", || pipeline! { from source() as { id: i64 }; });
    streams("id\n2\n", || pipeline! { from source() as { id: i64, net: i64 }; select { id }; });
    assert_mentions(&text(scratch.path("bad.csv")), &["column `net`"]);
}

#[test]
fn rows_can_lie_deep_in_a_json_document() {
    #[derive(Row)]
    struct Region {
        id: Option<i64>,
        name: Option<String>,
    }
    let folder = case("files/json-envelope");
    let source = || json(folder.join("input.json"));
    streams(&text(folder.join("expected.csv")), || pipeline! { from source().records_at("/data/items") as Region; });
    fails(&["records_at(\"/data/items\")"], || pipeline! { from source() as Region; });
    fails(&["no array at \"/items\""], || pipeline! { from source().records_at("/items") as { x: Option<i64> }; });
    let items = || source().records_at("/data/items");
    fails(&["`nmae`", "`name` is there"], || pipeline! { from items() as { id: i64, nmae: Option<String> }; });

    let scratch = Scratch::new();
    let document = format!(r#"{{"x":"{}\"[","a/b":[[],[{{"id":1}},{{"id":2}}]],"z":{{}}}}"#, "é".repeat(700_000));
    let read = |content: &str| {
        let source = json(scratch.file("a.json", content)).records_at("/a~1b/1").max_record_bytes(1000);
        try_csv(pipeline! { from source as { id: i64 }; })
    };
    assert_eq!(read(&document).unwrap(), "id\n1\n2\n");
    assert_mentions(&read(&document[..document.len() - 1]).unwrap_err(), &["ends too early"]);
}

#[test]
fn a_key_that_turns_up_late_is_no_warning() {
    let scratch = Scratch::new();
    let early = format!("{{\"id\":1,\"pad\":\"{}\"}}\n", "x".repeat(9999)).repeat(120);
    let warnings = |content: String| {
        let notes = pipeline! { from scratch.file("a.jsonl", content) as Note; };
        notes.with(Config::new().task_bytes(300_000).strict(true)).table().map(|table| table.len())
    };
    assert_eq!(warnings(early.clone() + "{\"id\":2,\"Title\":null}\n").unwrap(), 121);
    assert_mentions(&warnings(early).unwrap_err(), &["no object", "`title`"]);
}

#[test]
fn a_zone_turns_clock_readings_into_instants_and_back() {
    #[derive(Row)]
    struct Local {
        #[column(zone = "Europe/Warsaw", format = "%d.%m.%Y %H:%M")]
        at: Timestamp,
    }
    let scratch = Scratch::new();
    let file = |cells: &str| scratch.file("a.csv", format!("at\n{cells}\n"));
    let instants = |cells| pipeline! { from file(cells) as { #[column(zone = "Europe/Warsaw")] at: Timestamp }; };
    streams("at\n2024-01-01T11:00:00Z\n2024-07-01T10:00:00Z\n2024-07-01T12:00:00Z\n", || {
        instants("2024-01-01 12:00\n2024-07-01 12:00\n2024-07-01 12:00Z")
    });
    fails(&["line 2", "skip"], || instants("2024-03-31 02:30"));
    fails(&["line 2", "twice"], || instants("2024-10-27 02:30"));
    streams("at\n2024-07-01T14:00:00\n2024-07-01T12:00:00\n", || {
        pipeline! {
            from file("2024-07-01T12:00:00Z\n2024-07-01 12:00") as { #[column(zone = "Europe/Warsaw")] at: DateTime };
        }
    });
    streams("at\n2024-07-01T10:00:00Z\n", || pipeline! { from file("01.07.2024 12:00") as Local; });
    streams("at\n01.07.2024 12:00\n", || pipeline! { from file("01.07.2024 12:00") as Local; into Local; });
    fails(
        &["Mars/Base", "no known time zone"],
        || pipeline! { from file("") as { #[column(zone = "Mars/Base")] at: DateTime }; },
    );
    fails(&["`zone` is for"], || pipeline! { from file("") as { #[column(zone = "UTC")] at: Date }; });
}

#[cfg(feature = "parquet")]
#[test]
fn the_last_second_of_9999_and_the_julian_calendar_are_read_rightly() {
    let folder = case("files/timestamp-end-of-time");
    for input in ["input.csv", "input.parquet"].map(|name| folder.join(name)) {
        streams(&text(folder.join("expected.csv")), || {
            pipeline! {
                from &input as { id: i64, #[column(zone = "UTC")] valid_to: DateTime };
            }
        });
        fails(
            &["`DateTime` with `#[column(zone = \"UTC\")]`"],
            || pipeline! { from &input as { valid_to: Timestamp }; },
        );
    }
    let folder = case("files/spark-legacy-calendar");
    let days = || pipeline! { from folder.join("input.parquet") as { id: i64, day: Date }; };
    streams(&text(folder.join("expected.csv")), days);
    streams(
        "id\n1\n",
        || pipeline! { from days() as { id: i64, day: Date }; filter day == date!("0001-01-01"); select { id }; },
    );
}

#[test]
fn a_column_has_the_same_bad_cells_whether_or_not_it_is_used() {
    let scratch = Scratch::new();
    for seed in seeds(300) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (separator, mark) = [(",", "."), (";", ","), (";", ".")][random.usize(..3)];
        let (end, spare) = (["\n", "\r\n", "\r"][random.usize(..3)], [0, 1, 61, 130][random.usize(..4)]);
        let mut rows = vec![["id", &[separator; 130][..spare].concat(), separator, "n", separator, "x"].concat()];
        let (count, odd) = (random.usize(1..20), random.usize(..40));
        for id in 0..count {
            let mut cells = [random.i32(..).to_string(), format!("{}{mark}{}", random.i16(..), random.u8(..100))];
            if id == odd / 2 {
                let pieces =
                    ["1", "12", "9999999999", "99999999999999999999", "-", ".", mark, "e", " ", "\"", ":", "/", "é"];
                cells[odd % 2] = (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            }
            let text = format!("{separator}\"a{separator}1.2\"").repeat(spare);
            rows.push(format!("{id}{text}{separator}{}", cells.join(separator)));
        }
        let source = csv(scratch.file("a.csv", rows.join(end) + end)).decimal_comma(mark == ",");
        let rows = || pipeline! { from source.clone() as { id: i64, n: i64, x: Decimal }; };
        let used = rows().collect().map(|rows| rows.len()).map_err(|error| error.to_string());
        let ids = pipeline! { from source.clone() as { id: i64, n: i64, x: Decimal }; select { id }; };
        assert_eq!(ids.collect().map(|rows| rows.len()).map_err(|error| error.to_string()), used, "seed {seed}");
    }
}

#[test]
fn a_space_after_each_separator_can_be_missing_before_a_quote() {
    let scratch = Scratch::new();
    let path = scratch.file("a.csv", "id, title\n1, tea\n2,\"a, b\"\n");
    streams("id,title\n1,tea\n2,\"a, b\"\n", || pipeline! { from &path as Note; });
}
