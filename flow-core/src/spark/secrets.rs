//! What a worker is started with. Anyone on a host can read a command line, so passwords go in the environment.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
};

use super::WORKER_FOLDER;
use crate::io::hide_passwords;

/// Holds the driver's arguments, if those on a worker's command line are not the same.
const ARGUMENTS: &str = "FLOW_ARGUMENTS";

pub struct Invocation {
    pub arguments: Vec<Vec<u8>>,
    pub environment: BTreeMap<String, String>,
}

impl Invocation {
    /// It passes on the variables whose names have these starts, and takes over any of Spark's `settings` that would
    /// give the workers a secret.
    pub fn new(variables: &[&str], settings: &mut Vec<String>) -> Self {
        let texts = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut environment: BTreeMap<_, _> =
            texts.filter(|(name, _)| variables.iter().any(|start| name.starts_with(start))).collect();
        let secrets: Vec<_> = settings.extract_if(.., |setting| secret_variable(setting).is_some()).collect();
        let secrets = secrets.iter().filter_map(|setting| secret_variable(setting));
        environment.extend(secrets.map(|(name, value)| (name.to_owned(), value.to_owned())));

        let own: Vec<_> = env::args_os().map(OsString::into_vec).collect();
        let arguments: Vec<_> = env::args_os().map(|argument| hidden(&argument)).collect();
        if arguments != own {
            environment.insert(ARGUMENTS.to_owned(), serde_json::to_string(&own).expect("bytes are JSON"));
        }
        Self { arguments, environment }
    }
}

fn secret_variable(setting: &str) -> Option<(&str, &str)> {
    let (name, value) = setting.split_once("spark.executorEnv.")?.1.split_once('=')?;
    let is_secret = ["PASSWORD", "SECRET", "TOKEN", "KEY"].iter().any(|word| name.contains(word));
    (is_secret || hide_passwords(value) != value).then_some((name, value))
}

fn hidden(argument: &OsString) -> Vec<u8> {
    match argument.to_str().map(|text| (text, secret_variable(text))) {
        Some((text, Some((_, value)))) => format!("{}***", &text[..text.len() - value.len()]).into_bytes(),
        Some((text, None)) => hide_passwords(text).as_bytes().to_vec(),
        None => argument.as_bytes().to_vec(),
    }
}

/// In a worker whose own arguments have lost a password.
pub fn driver_arguments() -> Option<Vec<OsString>> {
    let text = env::var_os(WORKER_FOLDER).and(env::var(ARGUMENTS).ok())?;
    Some(serde_json::from_str::<Vec<Vec<u8>>>(&text).ok()?.into_iter().map(OsString::from_vec).collect())
}
