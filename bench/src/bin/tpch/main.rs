//! TPC-H from Parquet: `tpch JOB FOLDER RESULT THREADS REPEATS` prints one line of JSON.
//! A job is a query's number, alone for its tuned form or after `sql` for the order of its SQL.

mod sql_order;
mod tables;
mod tuned;

use flow_bench::Timer;
use flow_core::Result;
use tables::Tables;

fn main() -> Result<()> {
    let (job, folder, timer) = Timer::of_arguments()?;
    let tables = Tables::in_folder(&folder)?;
    match job.strip_prefix("sql") {
        Some(query) => sql_order::run(query, &tables, &timer),
        None => tuned::run(&job, &tables, &timer),
    }
}
