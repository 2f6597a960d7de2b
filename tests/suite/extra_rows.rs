//! Rows of a CSV file that are no data: none is counted in silence, and no data is taken for one.

use std::fmt::Write;

use flow_core::{Csv, prelude::*};

use crate::harness::*;

fn total(source: Csv) -> Pipeline<'static, impl Row> {
    pipeline! { from source as { name: String, net: Option<Decimal> }; aggregate { n = count(), total = sum(net) }; }
}

const ROWS: &str = "name,city,net\nAda,Lima,10.25\nBob,Lima,20.50\nCy,Oslo,31.00\n";
const TOTAL: &str = "n,total\n3,61.75\n";

#[test]
fn a_total_is_found_however_it_is_marked() {
    let scratch = Scratch::new();
    let endings = [
        "Total,,61.75",
        "TOTAL:,all,61.75",
        ",Total,61.75",
        "Grand Total,,61.75",
        "Summe,,61.75",
        "合計,,61.75",
        "Total for March,,61.75",
        "** Sum **,,61.75",
        ",,61.75",
        "\nBalance,,61.75",
        "Total,,61.75\nAverage,,20.58",
    ];
    for ending in endings {
        let source = csv(scratch.file("a.csv", format!("{ROWS}{ending}\n")));
        fails(&["looks like a total", "`skip_totals()`", "`keep_all_rows()`"], || total(source.clone()));
        streams(TOTAL, || total(source.clone().skip_totals()));
    }
    let on_top = csv(scratch.file("a.csv", ROWS.replace("Ada", "Total,,61.75\nAda")));
    fails(&["line 2", "`skip_totals()`"], || total(on_top.clone()));
    streams(TOTAL, || total(on_top.clone().skip_totals()));
    streams("n,total\n4,123.50\n", || total(on_top.clone().keep_all_rows()));
}

#[test]
fn subtotals_can_lie_between_the_rows() {
    let scratch = Scratch::new();
    let rows = "name,net\nAda,10.25\nBob,20.50\nLima total,30.75\nCy,31.00\nOslo total,31.00\nTotal,61.75\n";
    let source = csv(scratch.file("a.csv", rows));
    fails(&["line 4", "`skip_totals()`"], || total(source.clone()));
    streams(TOTAL, || total(source.clone().skip_totals()));
    streams(TOTAL, || total(source.clone().rejects(scratch.path("bad.csv"))));
    assert_mentions(&text(scratch.path("bad.csv")), &["Lima total", "Oslo total", "Total,61.75"]);
}

#[test]
fn data_is_not_taken_for_a_total() {
    let scratch = Scratch::new();
    for name in ["Total", "Total Wine", "TotalEnergies", "Sum", "All", "Average Joe", "", "# of shops"] {
        let last = ROWS.replace("Cy", if name == "Total" { "Cy" } else { name });
        for rows in [ROWS.replace("Ada", name), ROWS.replace("Bob", name), last] {
            assert_eq!(try_csv(total(csv(scratch.file("a.csv", &rows)))).as_deref(), Ok(TOTAL), "{rows}");
        }
    }
    streams(TOTAL, || total(csv(scratch.file("a.csv", ROWS.replace('\n', "\n\n")))));
    streams("n,total\n3,6\n", || total(csv(scratch.file("a.csv", "name,net\na,1\nb,2\n,3\n"))));
}

#[test]
fn a_long_file_has_its_totals_found() {
    let scratch = Scratch::new();
    let mut rows = "name,net\n".to_owned();
    // These go well past the first megabyte, which is read ahead.
    (0..80_000).for_each(|row| writeln!(rows, "shop {row},{}.25", row % 7).unwrap());
    let expected = to_csv(total(csv(scratch.file("a.csv", &rows))));
    let sum = expected.trim_end().rsplit(',').next().unwrap();
    for ending in [",$", "Sum,$", "Total sales,$", "Total,$\nAverage,3", "Grand Total,$\nPrepared by Ann"] {
        let source = csv(scratch.file("a.csv", format!("{rows}{}\n", ending.replace('$', sum))));
        let source = source.rejects(scratch.path("bad.csv"));
        assert_mentions(&try_csv(total(source.clone())).unwrap_err(), &["line 80002", "`skip_totals()`"]);
        assert_eq!(to_csv(total(source.skip_totals())), expected, "{ending}");
    }
    let source = csv(scratch.file("a.csv", format!("{rows}Total,{sum}\n")));
    for config in [Config::new(), tasks_of(1000, 100_000)] {
        assert_mentions(&try_csv(total(source.clone()).with(config.clone())).unwrap_err(), &["line 80002", "total"]);
        assert_eq!(to_csv(total(source.clone().skip_totals()).with(config.clone())), expected);
        assert_eq!(to_csv(total(source.clone().skip_footer(1)).with(config)), expected);
    }
}

#[test]
fn what_lies_below_the_table_is_refused() {
    let scratch = Scratch::new();
    for (ending, rows) in
        [("\nAssumptions,,\ntax,,19\n", 2), ("Source: the ledger,,\n", 1), ("\nkind,place,rate\ntax,Lima,19\n", 2)]
    {
        let source = csv(scratch.file("a.csv", format!("{ROWS}{ending}")));
        fails(&[&format!("`skip_footer({rows})`")], || total(source.clone()));
        streams(TOTAL, || total(source.clone().skip_footer(rows)));
    }
}

#[test]
fn a_second_header_is_no_row() {
    let scratch = Scratch::new();
    let texts = |source: Csv| pipeline! { from source as { at: String, temp: String }; };
    let source = csv(scratch.file("a.csv", "at,temp,flow\nTS,degC,l/s\n10,21.5,3\n11,20.5,4\n"));
    fails(&["line 2", "`skip_after_header(1)`"], || texts(source.clone()));
    streams("at,temp\n10,21.5\n11,20.5\n", || texts(source.clone().skip_after_header(1)));

    // In columns of text, dashes can be data.
    let dashes = csv(scratch.file("c.csv", "at,temp\n--,----\na,b\n"));
    fails(&["line 2", "`skip_after_header(1)`"], || texts(dashes.clone()));
    streams("at,temp\n--,----\na,b\n", || texts(dashes.clone().keep_all_rows()));
    let sparse = csv(scratch.file("e.csv", "at,temp\n,=\n1,b\n"));
    fails(&["line 2"], || pipeline! { from sparse.clone() as { at: Option<i64>, temp: String }; });
    let ruled = csv(scratch.file("d.csv", "at,temp\n--,----\na,1\n"));
    streams("at,temp\na,1\n", || pipeline! { from ruled.clone() as { at: String, temp: i64 }; });
    streams("at\n1\n", || pipeline! { from scratch.file("d.csv", "at,temp\n,-\n1,b\n") as { at: i64 }; });

    let joined = csv(scratch.file("b.csv", "at,temp\n10,21.5\n\u{feff}at,temp\n11,20.5\n"));
    streams("at,temp\n10,21.5\n11,20.5\n", || texts(joined.clone()));
    streams("at,temp\n10,21.5\n11,20.5\n", || pipeline! { from joined.clone() as { at: i64, temp: f64 }; });
}

#[test]
fn comments_can_hold_quotes_and_lie_anywhere() {
    let scratch = Scratch::new();
    let rows = "#name,net\nname,net\n# 5\" pipes\nAda,1\n\"#1\",2\n\"two\n#lines\",3\n#the end";
    let read = |source: Csv| pipeline! { from source.comment('#') as { name: String, net: i64 }; };
    let expected = "name,net\nAda,1\n#1,2\n\"two\n#lines\",3\n";
    streams(expected, || read(csv(scratch.file("a.csv", rows))));
    read(csv(scratch.path("a.csv"))).write(csv(scratch.path("b.csv")).comment('#')).unwrap();
    streams(expected, || read(csv(scratch.path("b.csv"))));

    pipeline! { from { name = "# 1", net = dec!(1) }; }.write(scratch.path("c.csv")).unwrap();
    streams("n,total\n1,1\n", || total(csv(scratch.path("c.csv"))));
}

#[test]
fn rows_can_lack_their_last_fields() {
    let scratch = Scratch::new();
    let source = csv(scratch.file("a.csv", "id,name,net\n1,a,5\n2,b\n3\n4,d,6\n"));
    let read = |source: Csv| pipeline! { from source as { id: i64, name: Option<String>, net: Option<i64> }; };
    fails(&["line 3", "`short_rows(true)`"], || read(source.clone()));
    streams("id,name,net\n1,a,5\n2,b,\n3,,\n4,d,6\n", || read(source.clone().short_rows(true)));
    fails(&["line 3", "`net`", "missing"], || pipeline! { from source.clone().short_rows(true) as { net: i64 }; });
}

/// Tables of `name,net,price`, in which the rows with capital letters are totals.
pub const WITH_TOTALS: [&str; 9] = [
    "a,10,2.5 b,25,3.5 c,7,4 Total,42,3.33",
    "a,10,1 North_Total,10,1 b,5,1 c,7,1 South_Total,12,2 Grand_Total,22,3",
    "a,10,1 Total,10,1",
    "a,10.25,1 b,25.25,1 c,7,1 Total,42,1",
    "a,10,1 b,-25,1 c,15,1 Total,0,1",
    "a,10,1 b,20,1 c,60,1 Average,30,1",
    "a,10,1 b,20,1 Total,17,1",
    "North_total,30,9 a,10,1 b,20,1 South_total,12,9 c,5,1 d,7,1",
    "All,42,9 North_total,30,9 a,10,1 b,20,1 South_total,12,9 c,5,1 d,7,1",
];

pub fn names_of_data(table: &str) -> String {
    let names =
        table.split(' ').filter(|row| row.starts_with(char::is_lowercase)).map(|row| format!("{}\n", &row[..1]));
    "name\n".to_owned() + &names.collect::<String>()
}

#[test]
fn a_total_can_be_rounded_or_lie_above_its_rows() {
    let scratch = Scratch::new();
    for table in WITH_TOTALS {
        let source =
            csv(scratch.file("a.csv", format!("name,net,price {table} ").replace(' ', "\n").replace('_', " ")));
        let names =
            |source: Csv| try_csv(pipeline! { from source as { name: String, net: Decimal }; select { name }; });
        assert_mentions(&names(source.clone()).expect_err(table), &["`skip_totals()`"]);
        assert_eq!(names(source.skip_totals()), Ok(names_of_data(table)), "{table}");
    }
}

#[test]
fn no_row_that_can_be_data_is_dropped_in_silence() {
    let scratch = Scratch::new();
    let notes = "name,note\n(unknown),(none)\nann,12 Main St\nbob,4 High St\n";
    streams(notes, || pipeline! { from scratch.file("a.csv", notes) as { name: String, note: String }; });
    let ages = scratch.file("b.csv", "name,note,age\n[deleted],,(unknown)\nann,hi,31\nbob,yo,22\n");
    fails(&["line 2"], || pipeline! { from &ages as { name: String }; });
    let firms = scratch.file("c.csv", "name,qty,net\nShell,1,20\nTotal,,55\nBP,3,30\n");
    fails(&["line 3"], || pipeline! { from &firms as { name: String, qty: i64, net: i64 }; });
    streams("n,total\n3,3\n", || total(csv(scratch.file("d.csv", "name,net\na,1\n*NSYNC,\nb,2\n"))));
}

#[test]
fn other_remedies_do_not_let_a_second_table_in() {
    let scratch = Scratch::new();
    let titled = csv(scratch.file("a.csv", format!("{ROWS}\nBudget\n{ROWS}"))).rejects(scratch.path("bad.csv"));
    fails(&["line 6", "`skip_footer(5)`"], || total(titled.clone()));
    let noted = csv(scratch.file("b.csv", format!("{ROWS}\nSource: x\n"))).short_rows(true);
    fails(&["line 6", "`skip_footer(1)`"], || total(noted.clone()));
}
