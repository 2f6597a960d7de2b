//! Feeds our own parsers any bytes. The first byte picks the parser, and the second the task size.

#![no_main]

use flow_core::prelude::*;
use flow_fuzz::{FOLDER, check};

#[derive(Row)]
struct Mixed {
    a: Option<String>,
    b: Option<i64>,
    c: Option<Vec<(Decimal, Option<Date>)>>,
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [parser, size, body @ ..] = data else { return };
    let (path, size) = (FOLDER.path().join("input"), usize::from(*size) + body.len() / 8 + 1);
    let header: &[u8] = match parser % 16 {
        0 => b"a,b,c\n",
        1..=4 => b"",
        _ => b"x;y\n",
    };
    std::fs::write(&path, [header, body].concat()).unwrap();
    macro_rules! cells {
        ($type:ty) => {
            check(size, || pipeline! { from csv(&path) as { x: Option<$type> }; })
        };
    }
    match parser % 16 {
        0 | 1 => check(size, || pipeline! { from csv(&path) as Mixed; }),
        2 => check(size, || pipeline! { from json_lines(&path) as Mixed; }),
        3 => check(size, || pipeline! { from json(&path) as Mixed; }),
        4 => check(size, || pipeline! { from lines(&path) as { line: String }; }),
        5 => cells!(String),
        6 => cells!(i128),
        7 => cells!(u8),
        8 => cells!(f64),
        9 => cells!(Decimal),
        10 => cells!(Date),
        11 => cells!(Time),
        12 => cells!(DateTime),
        13 => cells!(Timestamp),
        14 => cells!(bool),
        _ => {
            let inferred = flow_core::infer_row(csv(&path));
            assert!(inferred.is_err() || inferred.is_ok_and(|code| code.ends_with("}\n")));
        }
    }
});
