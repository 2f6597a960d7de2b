//! Damages a cache's entry in any way. The next run must give the result of a run with no cache.
//!
//! The first byte picks the job, and the second one of its entries. Each six bytes after them are an edit: its
//! kind, two places, and a byte.

#![no_main]

use std::{fs, path::PathBuf, sync::LazyLock};

use flow_core::prelude::*;
use flow_fuzz::FOLDER;

#[derive(Row)]
struct Sale {
    key: Option<String>,
    day: i64,
    price: Decimal,
}

fn run(job: usize, config: Config) -> String {
    let (days, config) = (FOLDER.path().join(job.to_string()), config.threads(1));
    let rejects = FOLDER.path().join("rejects.csv");
    let source = csv(days).rejects(&rejects);
    let table = match job {
        0 => pipeline! { from source as Sale; group by key { sum(price), median(day), all = collect(day) }; }
            .with(config)
            .table()
            .map(|table| table.to_string()),
        _ => pipeline! { from source as Sale; fold by key order day with most = dec!(0) { most = most.max(price); }; }
            .with(config)
            .table()
            .map(|table| table.to_string()),
    };
    table.unwrap() + &fs::read_to_string(rejects).unwrap()
}

fn cached(job: usize) -> String {
    run(job, Config::new().cache_dir(FOLDER.path().join(format!("cache-{job}"))))
}

struct Fixture {
    /// They lack the last file.
    entries: Vec<(PathBuf, Vec<u8>)>,
    result: String,
}

static FIXTURES: LazyLock<[Fixture; 2]> = LazyLock::new(|| {
    [0, 1].map(|job| {
        let days = FOLDER.path().join(job.to_string());
        fs::create_dir(&days).unwrap();
        let add = |day: u8| {
            let rows = format!("key,day,price\na,{day},1.5\n,{day},{day}\nkey {day} of some length,{day},2\nb,bad,1\n");
            fs::write(days.join(format!("{day}.csv")), rows).unwrap();
        };
        (1..4).for_each(add);
        cached(job);
        add(4);
        let paths = fs::read_dir(FOLDER.path().join(format!("cache-{job}"))).unwrap().map(|own| own.unwrap().path());
        let mut entries: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
        // Their names differ from run to run.
        entries.sort_by_key(|(_, bytes)| bytes.len());
        Fixture { entries, result: run(job, Config::new()) }
    })
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [job, entry, edits @ ..] = data else { return };
    let job = usize::from(job % 2);
    let Fixture { entries, result } = &FIXTURES[job];
    entries.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    let (entry, whole) = &entries[usize::from(*entry) % entries.len()];
    let mut bytes = whole.clone();
    for &[kind, a, b, c, d, byte] in edits.as_chunks().0.iter().take(16) {
        let mut places = [[a, b], [c, d]].map(|place| usize::from(u16::from_le_bytes(place)) % (bytes.len() + 1));
        places.sort_unstable();
        let [from, to] = places;
        match kind % 6 {
            0 => bytes[from..].iter_mut().take(1).for_each(|own| *own ^= byte),
            1 => bytes[from..to].fill(byte),
            2 => bytes.truncate(to),
            3 => drop(bytes.drain(from..to)),
            4 => bytes[from..to].rotate_left(usize::from(byte).min(to - from)),
            _ => drop(bytes.splice(to..to, whole.iter().copied().take(to).skip(from))),
        }
    }
    fs::write(entry, bytes).unwrap();
    assert_eq!(&cached(job), result);
});
