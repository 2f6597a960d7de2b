//! A pipeline inside a program: its rows come from an iterator, it reports its progress, and it can be stopped.

use std::{thread, time::Duration};

use flow_core::{ErrorKind, prelude::*};

#[derive(Row)]
struct Reading {
    sensor: i64,
    level: i64,
}

fn main() -> flow_core::Result<()> {
    // It never ends, as the readings of real sensors would not.
    let readings = (0..).map(|tick: i64| Reading { sensor: tick % 7, level: tick % 2_000_003 });

    let stop = Cancel::new();
    let config = Config::new()
        .cancel(stop.clone())
        .on_progress(|progress| eprintln!("{}: {} rows so far", progress.stage(), progress.rows()));
    thread::spawn(move || {
        thread::sleep(Duration::from_secs(1));
        stop.cancel();
    });

    let alarms = pipeline! {
        from stream(readings) as Reading;
        filter level == 100_000;
    };
    match alarms.with(config).for_each(|alarm| println!("sensor {} has reached {}", alarm.sensor, alarm.level)) {
        Err(error) if error.kind() == ErrorKind::Cancelled => println!("stopped after a second"),
        other => other?,
    }
    Ok(())
}
