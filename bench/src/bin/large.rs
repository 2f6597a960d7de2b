//! Jobs from files to files, for the benchmarks of spilling, scaling and Spark.

use std::process::ExitCode;

use flow_core::{clap, job, prelude::*};

#[derive(clap::Args)]
struct Args {
    job: String,
    input: String,
    other: Option<String>,
}

#[derive(Row)]
struct Event {
    id: i64,
    user: i64,
    wide: i64,
    time: i64,
    valor: i64,
    amount: f64,
}

fn main() -> ExitCode {
    macro_rules! jobs {
        ($args:ident; $($name:literal => { $($stages:tt)* })*) => {
            match std::env::args().nth(1).as_deref() {
                $(Some($name) => job(|$args: Args| pipeline! { $($stages)* }),)*
                _ => {
                    eprintln!("the first argument is one of {:?}", [$($name),*]);
                    ExitCode::FAILURE
                }
            }
        };
    }
    jobs! { args;
        "filter" => { from args.input as Event; filter valor == 0 && user % 10 == 0; }
        "few_keys" => { from args.input as Event; group by valor { count(), average(amount) }; }
        "by_user" => { from args.input as Event; group by user { count(), sum(valor), max(amount) }; }
        "many_keys" => { from args.input as Event; group by wide { count(), sum(amount) }; }
        "sort" => { from args.input as Event; select { id, time, amount }; sort time; }
        "scan" => {
            from args.input as Event;
            scan by user order time with cum = 3 { cum = (cum + valor).clamp(1, 5); };
            select { user, time, cum };
        }
        "scan_one" => {
            from args.input as Event;
            scan order time with cum = 3 { cum = (cum + valor).clamp(1, 5); };
            select { time, cum };
        }
        "join" => {
            let right = { from args.other.unwrap_or_default() as Event; };
            from args.input as Event;
            join e in right on wide == e.id;
            select { id, amount, other = e.amount };
        }
        "tree" => {
            let nodes = { from args.input as { id: i64, parent: Option<i64> }; };
            from nodes;
            filter parent.is_none();
            select { id, depth = 0 };
            recurse { join e in nodes on id == e.parent; select { id = e.id, depth = depth + 1 }; };
        }
        "components" => {
            let edges = { from args.input as { a: i64, b: i64 }; explode (a, b) = [(a, b), (b, a)]; };
            from edges;
            select { node = a, label = a };
            recurse by node order label {
                join e in edges on node == e.a;
                select { node = e.b, label };
                accumulate { produced = count() };
            };
        }
    }
}
