//! Our side of `flowbench/systems.py`: `systems JOB INPUT RESULT THREADS REPEATS` prints one line of JSON.
//! `systems delay ADDRESS MILLISECONDS` prints an address that leads there, and holds each request back for so long.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use flow_bench::Timer;
use flow_core::{Error, Result, prelude::*};

#[derive(Row)]
struct Sale {
    id: i64,
    shop: i32,
    day: Date,
    price: Decimal,
    weight: f64,
    note: String,
}

fn main() -> Result<()> {
    if let [_, job, server, delay] = &std::env::args().collect::<Vec<_>>()[..]
        && job == "delay"
    {
        return Ok(relay(server, Duration::from_millis(delay.parse().map_err(Error::other)?))?);
    }
    let (job, input, timer) = Timer::of_arguments()?;
    let table = |name| std::env::var("FLOW_TEST_POSTGRES").map(|url| postgres(url).table(name)).map_err(Error::other);
    match &*job {
        "workbook" => timer.time(|| pipeline! { from excel(&input) as Sale; }),
        "read" => {
            let sales = table("sales")?;
            timer.time(|| pipeline! { from sales.clone() as Sale; })
        }
        "write" => {
            let rows = pipeline! { from &input as Sale; into Sale; }.table()?;
            timer.time_writing(table("sales")?.replace(), || pipeline! { from &rows as Sale; })
        }
        _ => Err(Error::other("there is no such job")),
    }
}

/// The requests have no bodies, so each arrives in one piece.
fn relay(server: &str, delay: Duration) -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?);
    for client in listener.incoming() {
        let (mut client, mut server) = (client?, TcpStream::connect(server)?);
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || pass_on(&mut from, &mut to, Duration::ZERO));
        thread::spawn(move || pass_on(&mut client, &mut server, delay));
    }
    Ok(())
}

fn pass_on(from: &mut TcpStream, to: &mut TcpStream, delay: Duration) -> io::Result<()> {
    let mut buffer = vec![0; 256 << 10];
    while let len @ 1.. = from.read(&mut buffer).unwrap_or(0) {
        thread::sleep(delay);
        to.write_all(&buffer[..len])?;
    }
    to.shutdown(Shutdown::Both)
}
