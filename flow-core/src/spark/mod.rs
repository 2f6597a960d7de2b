//! Runs a job on Apache Spark.
//!
//! The job's own process is the driver. It hands each stage to `scheduler.py`, under `spark-submit`,
//! which runs the job's binary as the worker of each Spark task and shuffles the opaque frames that
//! workers write. A Spark task is a *slice*: a run of our own tasks.

mod driver;
mod frames;
mod history;
mod submit;
mod worker;

use std::sync::Arc;

use crate::{
    error::{Error, ErrorKind, Result},
    exec::{Program, explain},
    run::Cluster,
};

/// Holds a worker's folder, in which it finds its request and leaves its output.
const WORKER_FOLDER: &str = "FLOW_WORKER";

/// This process's side of the cluster.
pub fn cluster(program: &Program<'_>, master: &str, settings: &[String], is_quiet: bool) -> Result<Arc<dyn Cluster>> {
    let config = program.config.clone().unwrap_or_default();
    let plan = program.planned(|planned| Ok(explain(planned)))?;
    let binary = std::env::current_exe()
        .and_then(std::fs::read)
        .map_err(|error| Error::from(error).within("cannot read the job's binary"))?;
    let identity = history::Identity {
        binary: (binary.len(), crc32fast::hash(&binary)),
        plan: format!("{plan}{:?}", (config.task_rows, config.task_bytes, config.memory_limit)),
    };
    Ok(match std::env::var_os(WORKER_FOLDER) {
        Some(folder) => Arc::new(worker::Worker::new(folder.into(), &identity)?),
        None => Arc::new(driver::Driver::new(
            identity,
            submit::Launch { master: master.to_owned(), settings: settings.to_vec(), is_quiet },
        )),
    })
}

fn failure(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Cluster, message)
}
