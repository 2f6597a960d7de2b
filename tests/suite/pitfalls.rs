//! The cases in `tests/cases/pitfalls`. The one that must not compile is among the `ui` tests.

use std::path::PathBuf;

use flow_core::prelude::*;

use crate::harness::*;

fn file(case_name: &str, name: &str) -> PathBuf {
    case(&format!("pitfalls/{case_name}/{name}"))
}

fn input(case_name: &str) -> PathBuf {
    file(case_name, "input.csv")
}

fn expected(case_name: &str, suffix: &str) -> String {
    text(file(case_name, &format!("expected{suffix}.csv")))
}

mod engine {
    use super::*;

    #[test]
    fn accumulator_counted_once() {
        const CASE: &str = "accumulator-counted-once";
        for config in [Config::new(), tasks_of(1, 1), starved(tasks_of(1, 3))] {
            let twice = pipeline! {
                let counted = { from input(CASE) as { x: i64 }; accumulate { count(), sum = sum(x) }; };
                from counted;
                union counted;
            };
            let (rows, side) = twice.with(config).collect().unwrap();
            assert_eq!(format!("count,sum\n{},{}\n", side.count, side.sum.unwrap()), expected(CASE, ""));
            assert_eq!(rows.len(), 8);
        }
    }

    #[test]
    fn all_null_group() {
        gives(&expected("all-null-group", ""), || {
            pipeline! {
                from input("all-null-group") as { id: i64, k: String, x: Option<i64> };
                group by k { rows = count(), values = count(x), sum = sum(x), average = average(x), min = min(x), min_by = min_by(id, x) };
            }
        });
    }

    #[test]
    fn exact_sums() {
        for case in ["decimal-from-float", "float-sum-cancels"] {
            gives(
                &expected(case, ""),
                || pipeline! { from input(case) as { x: f64 }; aggregate { sum = exact_sum(x) }; },
            );
            let plain = every_way(|| pipeline! { from input(case) as { x: f64 }; aggregate { sum(x) }; });
            assert!(plain.iter().all(|(output, spilled)| output.is_ok() && *spilled));
        }
    }

    #[test]
    fn decimal_rounding_mode() {
        streams(&expected("decimal-rounding-mode", ""), || {
            pipeline! {
                from input("decimal-rounding-mode") as { x: Decimal };
                derive { away = x.round_to(2), even = x.round_dp(2).round_to(2) };
            }
        });
    }

    #[test]
    fn decimal_sum_drops_digits() {
        const CASE: &str = "decimal-sum-drops-digits";
        let sum = |name| pipeline! { from file(CASE, name) as { x: Decimal }; aggregate { sum = sum(x) }; };
        gives(&expected(CASE, ""), || sum("input.csv"));
        fails(&["sum(x)", "overflow", "Decimal"], || sum("too-wide.csv"));
    }

    #[test]
    fn empty_input() {
        const CASE: &str = "empty-input";
        let totals = |name| {
            pipeline! {
                from file(CASE, name) as { k: String, x: i64 };
                aggregate { n = count(), sum = sum(x), average = average(x), min = min(x) };
            }
        };
        streams(&expected(CASE, ""), || totals("input.csv"));
        fails(&["zero-bytes.csv", "empty"], || totals("zero-bytes.csv"));
        streams(
            &expected(CASE, "-grouped"),
            || pipeline! { from input(CASE) as { k: String, x: i64 }; group by k { n = count() }; },
        );
    }

    #[test]
    fn first_last_collect_order() {
        const CASE: &str = "first-last-collect-order";
        gives(&expected(CASE, ""), || {
            pipeline! { from input(CASE) as { k: String, x: i64 }; group by k { first = first(x), last = last(x), all = string_agg(x, " ") }; }
        });
        gives(&expected(CASE, ""), || {
            pipeline! {
                from input(CASE) as { k: String, x: String };
                group by k { first = first(x), last = last(x), all = collect(x).join(" ") };
            }
        });
    }

    #[test]
    fn integer_median_average() {
        gives(&expected("integer-median-average", ""), || {
            pipeline! { from input("integer-median-average") as { k: String, x: i64 }; group by k { median = median(x), average = average(x) }; }
        });
    }

    #[test]
    fn integer_sum_overflow() {
        const CASE: &str = "integer-sum-overflow";
        let sum = |name| pipeline! { from file(CASE, name) as { x: i64 }; aggregate { sum = sum(x) }; };
        gives(&expected(CASE, ""), || sum("input.csv"));
        fails(&["sum(x)", "overflow"], || sum("too-big.csv"));
        gives(
            &expected(CASE, "-narrow"),
            || pipeline! { from file(CASE, "narrow.csv") as { x: i32 }; aggregate { sum = sum(x) }; },
        );
    }

    #[test]
    fn join_null_keys() {
        const CASE: &str = "join-null-keys";
        macro_rules! join {
            ($kind:ident, $($column:ident),*) => {
                || pipeline! {
                    let right = { from file(CASE, "right.csv") as { r: i64, k: Option<i64> }; };
                    from file(CASE, "left.csv") as { l: i64, k: Option<i64> };
                    $kind join e in right on k == e.k;
                    select { $($column),* };
                }
            };
        }
        gives(&expected(CASE, ""), join!(full, l, r));
        gives(&expected(CASE, "-anti"), join!(anti, l));
        gives(&expected(CASE, "-semi"), join!(semi, l));
    }

    #[test]
    fn nan_min_max_sort() {
        const CASE: &str = "nan-min-max-sort";
        gives(
            &expected(CASE, ""),
            || pipeline! { from input(CASE) as { k: String, x: Option<f64> }; group by k { min = min(x), max = max(x) }; },
        );
        gives(
            &expected(CASE, "-sorted"),
            || pipeline! { from input(CASE) as { id: i64, x: Option<f64> }; sort x; select { id }; },
        );
    }

    #[test]
    fn recurse_cycle() {
        const CASE: &str = "recurse-cycle";
        gives(&expected(CASE, ""), || {
            pipeline! {
                let edges = { from input(CASE) as { src: i64, dst: i64 }; };
                from { node = 1 };
                recurse distinct { join e in edges on node == e.src; select { node = e.dst }; };
            }
        });
        let endless = pipeline! {
            let edges = { from input(CASE) as { src: i64, dst: i64 }; };
            from { node = 1, depth = 0 };
            recurse distinct { join e in edges on node == e.src; select { node = e.dst, depth = depth + 1 }; };
        };
        assert_mentions(&endless.collect().unwrap_err(), &["1000 rounds", "max_rounds", "cycle"]);
    }

    #[test]
    fn variance_large_offset() {
        const CASE: &str = "variance-large-offset";
        for (output, spilled) in every_way(
            || pipeline! { from input(CASE) as { k: String, x: f64 }; group by k { average(x), variance(x) }; },
        ) {
            let (output, expected) = (output.unwrap(), expected(CASE, ""));
            let numbers =
                |text: &str| text.split([',', '\n']).filter_map(|cell| cell.parse().ok()).collect::<Vec<f64>>();
            assert!(spilled && numbers(&output).len() == 4);
            numbers(&output)
                .into_iter()
                .zip(numbers(&expected))
                .for_each(|(actual, expected)| assert_close(actual, expected, 1e-9));
        }
    }
}

mod text_files {
    use super::*;

    /// Reads at every task size from one byte to the whole file.
    #[track_caller]
    fn at_every_size<'a, R: Row>(
        path: PathBuf,
        check: impl Fn(Result<String, String>),
        build: impl Fn(PathBuf) -> Pipeline<'a, R>,
    ) {
        let scratch = Scratch::new();
        for bytes in 1..=std::fs::metadata(&path).unwrap().len() as usize {
            let written =
                build(path.clone()).with(tasks_of(1, bytes).threads(1 + bytes % 3)).write(scratch.path("out.csv"));
            check(written.map(|_| text(scratch.path("out.csv"))).map_err(|error| error.to_string()));
        }
    }

    fn is(expected: String) -> impl Fn(Result<String, String>) {
        move |output| assert_eq!(output.unwrap(), expected)
    }

    fn mentions(words: &[&str]) -> impl Fn(Result<String, String>) {
        move |output| assert_mentions(&output.unwrap_err(), words)
    }

    #[test]
    fn bad_row_after_take() {
        const CASE: &str = "csv-bad-row-after-take";
        let first = |path| pipeline! { from path as { n: i64 }; take 3; };
        at_every_size(input(CASE), is(expected(CASE, "")), first);
        gives(&expected(CASE, ""), || first(input(CASE)));
        at_every_size(
            input(CASE),
            mentions(&["input.csv", "line 7", "`n`"]),
            |path| pipeline! { from path as { n: i64 }; },
        );
    }

    #[test]
    fn blank_lines() {
        const CASE: &str = "csv-blank-lines";
        at_every_size(
            input(CASE),
            is(expected(CASE, "")),
            |path| pipeline! { from path as { a: Option<i64>, b: Option<i64> }; },
        );
        at_every_size(
            file(CASE, "single.csv"),
            is(expected(CASE, "-single")),
            |path| pipeline! { from path as { a: Option<i64> }; },
        );
    }

    #[test]
    fn bom_quoted_header() {
        const CASE: &str = "csv-bom-quoted-header";
        at_every_size(
            input(CASE),
            is(expected(CASE, "")),
            |path| pipeline! { from path as { id: i64, city: String }; },
        );
    }

    fn notes(path: PathBuf) -> Pipeline<'static, impl Row> {
        pipeline! { from path as { id: i64, note: String }; }
    }

    #[test]
    fn broken_quoting() {
        for name in ["inner.csv", "unclosed.csv"] {
            at_every_size(file("csv-broken-quoting", name), mentions(&[name, "line 3", "quote"]), notes);
        }
    }

    #[test]
    fn quoted_newline_at_border() {
        at_every_size(input("csv-quoted-newline-at-border"), is(expected("csv-quoted-newline-at-border", "")), notes);
    }

    #[test]
    fn decimal_comma() {
        const CASE: &str = "csv-decimal-comma";
        for is_told in [false, true] {
            let source = |path| if is_told { csv(path).separator(';').decimal_comma(true) } else { csv(path) };
            let prices = |path| pipeline! { from source(path) as { id: i64, price: Decimal }; };
            at_every_size(input(CASE), is(expected(CASE, "")), prices);
            at_every_size(file(CASE, "thousands.csv"), mentions(&["line 3", "`price`", "1.250"]), prices);
        }
    }

    #[test]
    fn duplicate_header() {
        const CASE: &str = "csv-duplicate-header";
        at_every_size(
            input(CASE),
            mentions(&["`amount`", "2 and 3"]),
            |path| pipeline! { from path as { id: i64, amount: i64 }; },
        );
        at_every_size(input(CASE), is(expected(CASE, "")), |path| pipeline! { from path as { id: i64, tag: String }; });
    }

    #[test]
    fn empty_text_or_null() {
        const CASE: &str = "csv-empty-text-or-null";
        at_every_size(
            input(CASE),
            is(expected(CASE, "")),
            |path| pipeline! { from path as { id: i64, code: Option<String> }; },
        );
    }

    #[test]
    fn line_ends() {
        for name in ["cr.csv", "mixed.csv"] {
            at_every_size(
                file("csv-line-ends", name),
                is(expected("csv-line-ends", "")),
                |path| pipeline! { from path as { id: i64, word: String }; },
            );
        }
    }

    #[test]
    fn ragged_rows() {
        for (name, count) in [("short.csv", "2 fields"), ("long.csv", "4 fields")] {
            at_every_size(file("csv-ragged-rows", name), mentions(&["line 3", count, "has 3"]), |path| {
                pipeline! { from path as { a: i64, b: Option<i64>, c: Option<i64> }; select { a }; }
            });
        }
    }

    #[test]
    fn stray_quote() {
        const CASE: &str = "csv-stray-quote";
        at_every_size(
            input(CASE),
            is(expected(CASE, "")),
            |path| pipeline! { from path as { id: i64, item: String }; },
        );
        at_every_size(
            input(CASE),
            is(expected(CASE, "-id-only")),
            |path| pipeline! { from path as { id: i64, item: String }; select { id }; },
        );
    }

    #[test]
    fn jsonl_numbers() {
        const CASE: &str = "jsonl-numbers";
        let prices = |path| pipeline! { from path as { id: i64, price: Option<Decimal> }; };
        at_every_size(file(CASE, "input.jsonl"), is(expected(CASE, "")), prices);
        at_every_size(file(CASE, "fraction.jsonl"), mentions(&["line 2", "2.5", "integer"]), prices);
    }

    #[test]
    fn empty_output() {
        let scratch = Scratch::new();
        let formats =
            [("csv", true), ("json", true), ("parquet", cfg!(feature = "parquet")), ("arrow", cfg!(feature = "ipc"))];
        for (extension, _) in formats.into_iter().filter(|(_, is_on)| *is_on) {
            let path = scratch.file(&format!("out.{extension}"), "older");
            pipeline! { from input("empty-output") as { k: String, x: i64 }; filter x > 100; }.write(&path).unwrap();
            assert_eq!(to_csv(pipeline! { from path as { k: String, x: i64 }; }), expected("empty-output", ""));
        }
        assert_eq!(text(scratch.path("out.csv")), expected("empty-output", ""));
    }
}

#[cfg(feature = "parquet")]
mod parquet_files {
    use super::*;

    #[test]
    fn decimal_scales() {
        const CASE: &str = "parquet-decimal-scales";
        let numbers = |name| pipeline! { from file(CASE, name) as { x: Decimal }; derive { x = x.normalize() }; };
        streams(&expected(CASE, ""), || numbers("part-*.parquet"));
        fails(&["too-wide.parquet", "row ", "`x`"], || numbers("too-wide.parquet"));
    }

    #[test]
    fn int96_far_dates() {
        const CASE: &str = "parquet-int96-far-dates";
        streams(&expected(CASE, ""), || pipeline! { from file(CASE, "input.parquet") as { at: DateTime }; });
    }

    #[test]
    fn nan_statistics() {
        const CASE: &str = "parquet-nan-statistics";
        streams(
            &expected(CASE, ""),
            || pipeline! { from file(CASE, "input.parquet") as { id: i64, x: f64 }; filter x != 4.0; select { id }; },
        );
    }

    #[test]
    fn text_layouts() {
        const CASE: &str = "parquet-text-layouts";
        gives(
            &expected(CASE, ""),
            || pipeline! { from file(CASE, "*.parquet") as { word: Option<String> }; group by word { n = count() }; },
        );
    }

    #[test]
    fn timestamp_units() {
        const CASE: &str = "parquet-timestamp-units";
        streams(
            &expected(CASE, ""),
            || pipeline! { from file(CASE, "*.parquet") as { at: Timestamp }; select { micros = at.as_microsecond() }; },
        );
    }
}
