//! A pipeline inside a program: iterators, readers and writers, progress and cancelling.

use std::{
    io::{self, Write},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use flow_core::{Error, ErrorKind, prelude::*};

use crate::harness::*;

#[derive(Row, Clone, Debug, PartialEq)]
pub struct Number {
    pub n: i64,
}

pub fn numbers(all: impl Iterator<Item = i64> + Send + 'static) -> Pipeline<'static, Number> {
    pipeline! { from stream(all.map(|n| Number { n })) as Number; into Number; }
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn an_endless_stream_ends_at_a_take() {
    streams("n\n14\n21\n", || pipeline! { from numbers(1..) as Number; filter n % 7 == 0; skip 1; take 2; });
    let joined = pipeline! { from numbers(1..) as Number; left join w in { from { n = 2, name = "two" }; } on n == w.n; take 2; };
    assert_eq!(to_csv(joined), "n,name\n1,\n2,two\n");
    let pulled = AtomicUsize::new(0);
    let counted = (0..).map(|n| Number { n }).inspect(|_| _ = pulled.fetch_add(1, Relaxed));
    assert_eq!(pipeline! { from stream(counted) as Number; take 5; }.collect().unwrap().len(), 5);
    assert_eq!(pulled.into_inner(), 7);
}

#[test]
fn a_stream_is_read_once_however_often_it_is_used() {
    gives("n,total\n9999,49995000\n", || {
        pipeline! {
            let all = { from numbers(0..10_000) as Number; };
            from all;
            join t in { from all; aggregate { total = sum(n), last = max(n) }; } on n == t.last;
            select { n, total };
        }
    });
    streams("n\n", || numbers(0..0));
}

#[test]
fn a_streams_error_fails_the_run_where_it_comes() {
    let rows = || ["1", "2", "x", "4"].into_iter().map(|text| text.parse().map(|n| Number { n }));
    fails(&["item 3", "invalid digit"], || pipeline! { from try_stream(rows()) as Number; });
    streams("n\n1\n2\n", || pipeline! { from try_stream(rows()) as Number; take 2; });
}

#[test]
fn readers_and_writers_stand_for_paths() {
    let (main, side) = (Shared::default(), Shared::default());
    let report = pipeline! {
        from csv(reader("n;x\r\n1;a\r\n2;b\r\n".as_bytes())) as Number;
        tee { filter n > 1; write json_lines(writer(side.clone())); };
    }
    .write(csv(writer(main.clone())));
    assert_eq!(report.unwrap().rows_written(), 2);
    assert_eq!([main, side].map(|own| own.0.lock().unwrap().clone()), [&b"n\n1\n2\n"[..], b"{\"n\":2}\n"]);

    let once = csv(reader("n\nx\n".as_bytes()));
    let failure = || pipeline! { from once.clone() as Number; }.collect().unwrap_err();
    assert_mentions(&failure(), &["the reader, line 2"]);
    assert_mentions(&failure(), &["only once"]);
    let full = numbers(0..9).write(csv(writer(io::Cursor::new([0; 4])))).unwrap_err();
    assert_eq!(full.kind(), ErrorKind::Io);
    assert_mentions(&numbers(0..9).write(csv(reader(io::empty()))).unwrap_err(), &["`writer(w)`"]);
    assert_mentions(&pipeline! { from csv(writer(io::sink())) as Number; }.collect().unwrap_err(), &["`reader(r)`"]);
}

#[test]
fn an_err_stops_try_for_each_and_comes_back() {
    let scratch = Scratch::new();
    let mut seen = 0;
    let result = pipeline! { from numbers(0..100_000) as Number; tee { write scratch.path("all.csv"); }; }
        .try_for_each(|row| {
            seen += 1;
            if row.n == 6 { Err(io::Error::from(io::ErrorKind::WouldBlock)) } else { Ok(()) }
        });
    assert_eq!((result.unwrap_err().kind(), seen, scratch.names().len()), (io::ErrorKind::WouldBlock, 7, 0));
    let own = pipeline! { from "absent.csv" as Number; }.try_for_each(|_| Ok::<(), Error>(()));
    assert_mentions(&own.unwrap_err(), &["absent.csv"]);
}

#[test]
fn progress_counts_up_to_its_totals() {
    let scratch = Scratch::new();
    let input = scratch.path("in.csv");
    numbers(0..5000).write(&input).unwrap();
    let (sender, seen) = std::sync::mpsc::channel();
    let config = tasks_of(100, 1000).on_progress(move |progress| sender.send(progress.clone()).unwrap());
    pipeline! { from &input as Number; group by n { count() }; }.with(config.clone()).collect().unwrap();
    let all: Vec<Progress> = seen.try_iter().collect();
    let (last, size) = (all.last().unwrap(), input.metadata().unwrap().len());
    assert_eq!((all[0].stage(), all[0].rows()), ("opening", 0));
    assert_eq!((last.rows(), last.total_rows(), last.bytes(), last.total_bytes()), (5000, None, size, Some(size)));

    numbers((0..70).map(i32::into)).with(config).collect().unwrap();
    let last = seen.try_iter().last().unwrap();
    assert_eq!((last.rows(), last.total_rows(), last.total_bytes()), (70, Some(70), None));
    assert_mentions(
        &numbers(0..1).with(Config::new().on_progress(|_| panic!("oops"))).collect().unwrap_err(),
        &["oops"],
    );
}

#[test]
fn progress_can_cancel_an_endless_run() {
    let scratch = Scratch::new();
    let token = Cancel::new();
    let own = token.clone();
    let config = Config::new().cancel(token).on_progress(move |progress| {
        if progress.stage().starts_with("group by") && progress.rows() > 0 {
            own.cancel();
        }
    });
    let result = pipeline! { from numbers(0..) as Number; group by odd = n % 2 { count() }; }
        .with(config)
        .write(scratch.path("out.csv"));
    assert_eq!((result.unwrap_err().kind(), scratch.names().len()), (ErrorKind::Cancelled, 0));
}
