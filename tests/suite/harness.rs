//! Runs a pipeline under many settings, and checks that they give the same bytes.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use flow_core::{Report, Result, prelude::*};
use tempfile::TempDir;

pub fn case(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(path)
}

/// Other people's data, which is no part of this project.
pub fn public(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("FLOW_PUBLIC_DATA").expect("FLOW_PUBLIC_DATA names the folder")).join(path)
}

pub fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// A temporary folder.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn names(&self) -> Vec<String> {
        names_in(self.0.path())
    }
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The seeds of a slow random test. `FLOW_SEEDS` multiplies their number.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("FLOW_SEEDS").map_or(1, |times| times.parse().unwrap())
}

pub fn tasks_of(rows: usize, bytes: usize) -> Config {
    Config::new().task_rows(rows).task_bytes(bytes)
}

/// With no room at all, whatever can spill does.
pub fn starved(config: Config) -> Config {
    config.memory_limit(1)
}

fn attempt<R: Row>(pipeline: Pipeline<'_, R>) -> Result<(String, Report)> {
    let scratch = Scratch::new();
    pipeline.write(scratch.path("out.csv")).map(|report| (text(scratch.path("out.csv")), report))
}

pub fn try_csv<R: Row>(pipeline: Pipeline<'_, R>) -> Result<String, String> {
    attempt(pipeline).map(|(output, _)| output).map_err(|error| error.to_string())
}

pub fn to_csv<R: Row>(pipeline: Pipeline<'_, R>) -> String {
    try_csv(pipeline).unwrap()
}

/// The CSV or the error's message, and whether the starved runs spilled.
pub type Outcome = (Result<String, String>, bool);

/// Runs the plan as it was written.
pub fn unoptimized() -> Config {
    Config::new().__without_passes(flow_core::__private::pass_names())
}

/// Runs at several thread counts, memory limits and hash seeds, which must not change a byte.
pub fn at_any_threads_and_memory<'a, R: Row>(tasks: &Config, build: impl Fn() -> Pipeline<'a, R>) -> Outcome {
    let threads = |count| tasks.clone().threads(count);
    let results = [threads(1), threads(2), threads(8), starved(threads(1)), starved(threads(2))];
    let mut seeds = 1..;
    let results = results.map(|config| attempt(build().with(config.__hash_seed(seeds.next().unwrap()))));
    let spills: Vec<_> = results.iter().flatten().map(|(_, report)| report.bytes_spilled() > 0).collect();
    let outputs = results.map(|result| result.map(|(output, _)| output).map_err(|error| error.to_string()));
    outputs.iter().enumerate().for_each(|(run, output)| assert_eq!(*output, outputs[0], "run {run} with {tasks:?}"));
    assert!(!spills.iter().take(3).any(|&spilled| spilled), "a small job spilled with memory to spare");
    (outputs[0].clone(), spills.iter().skip(3).all(|&spilled| spilled))
}

/// The CSV, and the warnings.
pub fn warned<R: Row>(pipeline: Pipeline<'_, R>) -> (String, String) {
    let (sender, warnings) = std::sync::mpsc::channel();
    let config = tasks_of(2, 30).on_warning(move |warning| sender.send(format!("{warning}\n")).unwrap());
    (to_csv(pipeline.with(config)), warnings.try_iter().collect())
}

/// Each file under a folder, by its relative path, with its bytes.
pub fn tree(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let of_name = |name: String| match folder.join(&name) {
        path if path.is_dir() => tree(&path).into_iter().map(|(own, bytes)| (format!("{name}/{own}"), bytes)).collect(),
        path => vec![(name, fs::read(path).unwrap())],
    };
    names_in(folder).into_iter().flat_map(of_name).collect()
}

/// An outcome for each of several task sizes.
pub fn every_way<'a, R: Row>(build: impl Fn() -> Pipeline<'a, R>) -> [Outcome; 4] {
    [tasks_of(1, 1), tasks_of(2, 23), tasks_of(5, 100), Config::new()]
        .map(|tasks| at_any_threads_and_memory(&tasks, &build))
}

/// Checks a pipeline that holds rows between its stages, and so has to spill when it is starved.
#[track_caller]
pub fn gives<'a, R: Row>(expected: &str, build: impl Fn() -> Pipeline<'a, R>) {
    for (output, spilled) in every_way(build) {
        assert_same(&output.unwrap(), expected);
        assert!(spilled, "it did not spill");
    }
}

/// Checks a pipeline that may hold no rows.
#[track_caller]
pub fn streams<'a, R: Row>(expected: &str, build: impl Fn() -> Pipeline<'a, R>) {
    every_way(build).into_iter().for_each(|(output, _)| assert_same(&output.unwrap(), expected));
}

#[track_caller]
pub fn fails<'a, R: Row>(words: &[&str], build: impl Fn() -> Pipeline<'a, R>) {
    every_way(build).into_iter().for_each(|(output, _)| assert_mentions(&output.unwrap_err(), words));
}

#[track_caller]
pub fn assert_mentions(message: &impl ToString, words: &[&str]) {
    let message = message.to_string();
    words.iter().for_each(|word| assert!(message.contains(word), "{message:?} does not mention {word:?}"));
}

/// A float with an exponent can be spelt in several ways, so those are compared as numbers.
#[track_caller]
pub fn assert_same(actual: &str, expected: &str) {
    let cell = |cell: &str| match cell.trim_end_matches([',', '\n']).parse::<f64>() {
        Ok(number) if cell.contains('e') => format!("{number:?}{}", &cell[cell.len() - 1..]),
        _ => cell.to_owned(),
    };
    let [actual, expected] =
        [actual, expected].map(|text| text.split_inclusive([',', '\n']).map(cell).collect::<String>());
    assert!(actual == expected, "expected:\n{expected}\nbut got:\n{actual}");
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance * expected.abs(),
        "{actual} is not within {tolerance:e} of {expected}"
    );
}
