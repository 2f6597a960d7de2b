//! Runs a job on Apache Spark.
//!
//! The job's own process is the driver. It hands each stage (a phase of the run) to `scheduler.py`, which runs the
//! job's binary as the worker of each Spark task and shuffles the opaque frames that workers write. A Spark task is a
//! *slice*: a range of our own tasks.

mod driver;
mod frames;
mod history;
mod secrets;
mod submit;
mod worker;

use std::{
    fs::File,
    io::{self, Read},
    sync::Arc,
};

pub use secrets::driver_arguments;

use crate::{
    connectors::{sink::Sink, source::Source},
    digest::Digest,
    error::{Error, ErrorKind, Result},
    plan::{
        explain,
        lower::lower,
        program::{BuiltWorkload, Workload},
    },
    run::Cluster,
};

/// The environment variable that names a worker's folder, where it finds its request and leaves its output.
const WORKER_FOLDER: &str = "FLOW_WORKER";

/// Returns this process's side of the cluster: a worker if [`WORKER_FOLDER`] is set, and otherwise the driver.
pub fn cluster(workload: &Workload<'_>, master: &str, settings: &[String], is_quiet: bool) -> Result<Arc<dyn Cluster>> {
    let config = &workload.config;
    let (plan, values, variables) = workload.with_plans(|built| {
        let outputs = built.sinks().flat_map(Sink::variables);
        let variables: Vec<_> = built.sources().flat_map(Source::variables).chain(outputs).collect();
        Ok((explain::as_text(&lower(built)?), values_of(built), variables))
    })?;
    let mut settings = settings.to_vec();
    let worker = secrets::Invocation::new(&variables, &mut settings);
    let binary = binary_checksum().map_err(|error| Error::from(error).within("cannot read the job's binary"))?;
    let identity = history::Identity {
        binary,
        plan: format!("{plan}{:?}", (config.task_rows, config.task_bytes, config.memory_limit)),
        values,
    };
    Ok(match std::env::var_os(WORKER_FOLDER) {
        Some(folder) => Arc::new(worker::Worker::new(folder.into(), &identity)?),
        None => Arc::new(driver::Driver::new(
            identity,
            submit::Launch { master: master.to_owned(), settings, is_quiet, worker },
        )),
    })
}

/// Returns the length and checksum of the running binary. Every worker does this, so it is not read into memory whole.
fn binary_checksum() -> io::Result<(usize, u32)> {
    let mut binary = File::open(std::env::current_exe()?)?;
    let (mut buffer, mut length, mut checksum) = (vec![0; 1 << 17], 0, crc32fast::Hasher::new());
    while let count @ 1.. = binary.read(&mut buffer)? {
        checksum.update(&buffer[..count]);
        length += count;
    }
    Ok((length, checksum.finalize()))
}

/// Digests the captured values and in-memory sources, which each process computes for itself, so they can be compared.
fn values_of(built: &BuiltWorkload<'_>) -> Vec<(String, Digest)> {
    let captured = built.captures().portable.into_iter().map(|(code, digest)| (format!("`{code}`"), digest));
    let rows =
        built.sources().filter_map(|source| Some((format!("the source of {}", source.describe()), source.digest()?)));
    captured.chain(rows).collect()
}

fn failure(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Cluster, message)
}
