//! Random histories of a folder. After each step, a run with the cache is compared with one without, and the number of
//! files that it has read is compared with what has changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use fastrand::Rng;

use super::{
    jobs::{Arguments, Emptied, Job},
    moves,
};
use crate::harness::*;

/// A file's version, and the times of its rows.
#[derive(Clone, PartialEq)]
struct Day {
    version: (u64, i64, i64),
    times: BTreeSet<i64>,
}

/// All that the jobs read.
#[derive(Clone)]
struct Inputs {
    days: BTreeMap<String, Day>,
    rates: String,
    arguments: Arguments,
    task_bytes: usize,
}

/// What a job's cache has been through.
#[derive(Default)]
struct Past {
    /// The inputs of the last run, if the cache is sure to know them.
    known: Option<Inputs>,
    /// How many of its files have been damaged. A run may not need such a file until much later.
    damaged: usize,
}

impl Inputs {
    /// The most files that a rerun may read, if the last run that succeeded had the inputs `old`.
    fn most_read(&self, job: Job, old: &Self, tampered: Option<i64>, damaged: usize) -> usize {
        let is_joined = matches!(job, Job::Ordered | Job::Fold | Job::Clean);
        let files = self.days.len();
        if (self.arguments, self.task_bytes) != (old.arguments, old.task_bytes) || is_joined && self.rates != old.rates
        {
            return files;
        }
        let is_in = |(name, day): (&String, &Day), inputs: &Self| inputs.days.get(name) == Some(day);
        let new = Vec::from_iter(self.days.iter().filter(|&file| !is_in(file, old)));
        let changed = Vec::from_iter(old.days.iter().filter(|&file| !is_in(file, self)).chain(new.clone()));
        let times = changed.iter().flat_map(|(_, day)| &day.times);
        let stale = BTreeSet::from_iter(times.map(|at| at / 10).chain(tampered));
        let is_needed =
            |file: (&String, &Day)| !is_in(file, old) || file.1.times.iter().any(|at| stale.contains(&(at / 10)));

        // A pass goes back to a checkpoint, and those are further apart the older they are.
        let first_change = changed.iter().map(|(name, _)| *name).min();
        let first_needed = self.days.iter().find(|&file| is_needed(file)).map(|(name, _)| name);
        let from = |first: Option<&String>| match first.map_or(0, |first| self.days.range(first.clone()..).count()) {
            after if after == changed.len() && after == new.len() => after + damaged,
            after => (4 * (after + changed.len())) << damaged,
        };
        let is_in_order = self.days.values().flat_map(|day| &day.times).is_sorted();
        match job {
            Job::Sums | Job::Ordered | Job::Distinct => new.len() + damaged,
            Job::Clean => self.days.iter().filter(|&file| is_needed(file)).count(),
            Job::Fold | Job::Balance if !is_in_order => files,
            Job::Fold => from(first_change),
            Job::Balance | Job::Project => from(first_change.into_iter().chain(first_needed).min()),
        }
    }
}

/// Changes one digit in a column, and leaves the size and the time of the file as they were.
fn edit_in_place(path: &Path, column: usize, random: &mut Rng) {
    let (mut bytes, modified) = (fs::read(path).unwrap(), path.metadata().unwrap().modified().unwrap());
    let mut commas = 0;
    let is_digit_of_column = |&at: &usize| {
        commas = if bytes[at] == b'\n' { 0 } else { commas + usize::from(bytes[at] == b',') };
        commas == column && bytes[at].is_ascii_digit()
    };
    let digits = Vec::from_iter((0..bytes.len()).filter(is_digit_of_column));
    random.choice(digits).into_iter().for_each(|at| bytes[at] = b'1' + (bytes[at] - b'0') % 9);
    fs::write(path, bytes).unwrap();
    fs::File::open(path).unwrap().set_modified(modified).unwrap();
}

/// Cuts a file short, flips one of its bits or removes it.
fn damage(path: &Path, random: &mut Rng) {
    let mut bytes = fs::read(path).unwrap();
    let at = random.usize(..bytes.len().max(1));
    match random.u8(..3) {
        0 if at < bytes.len() => bytes[at] ^= 1,
        1 if at < bytes.len() => bytes.truncate(at),
        _ => return fs::remove_file(path).unwrap(),
    }
    fs::write(path, bytes).unwrap();
}

struct History {
    scratch: Scratch,
    random: Rng,
    /// Whether the rows stay in the order of their times.
    is_tidy: bool,
    today: i64,
    arguments: Arguments,
    task_bytes: usize,
}

impl History {
    fn write_day(&mut self, name: &str, day: i64) {
        let rows = self.random.usize(..25);
        let flaws = ["", "", "", "1,999,oops,1,\n", "1,999\n", "1,999,1,1,\"a\n2,999,1,1,b\n3,999,1,1,c\"\n"];
        let flaw = flaws[self.random.usize(..flaws.len())].replace("999", &format!("{day}0"));
        self.scratch.file(&format!("days/{name}.csv"), moves(&mut self.random, day, rows, 12) + &flaw);
    }

    fn write_rates(&mut self) {
        let users = 0..self.random.usize(5..200);
        let rows: String = users.map(|user| format!("{user},{}\n", self.random.f64())).collect();
        self.scratch.file("rates.csv", format!("user,rate\n{rows}"));
    }

    fn add_day(&mut self, days_late: i64) {
        // Every other day is left free, for a file to be inserted.
        self.today += 2;
        self.write_day(&self.today.to_string(), self.today - days_late);
    }

    fn change_inputs(&mut self) -> usize {
        let (folder, step) = (self.scratch.path("days"), self.random.usize(..26));
        let names = names_in(&folder);
        let name = self.random.choice(&names).unwrap();
        let (any, free_day) = (folder.join(name), (self.today - 1 - 2 * self.random.i64(0..5)).max(11));
        match step {
            0 => edit_in_place(&any, 3, &mut self.random),
            1 | 2 => self.write_day(&free_day.to_string(), free_day),
            3 if names.len() > 2 => fs::remove_file(any).unwrap(),
            4 if names.len() > 2 => fs::remove_file(folder.join(&names[0])).unwrap(),
            5 => fs::rename(&any, any.with_extension("moved.csv")).unwrap(),
            6 => fs::File::open(any).unwrap().set_modified(SystemTime::now()).unwrap(),
            7 => self.arguments.least = self.random.i64(0..3),
            8 => self.arguments.cap = self.random.f64() * 1e4 + 5.0,
            9 => self.arguments.has_short_rows ^= true,
            10 => self.task_bytes = self.random.usize(50..900),
            11 => self.write_rates(),
            12 => edit_in_place(&self.scratch.path("rates.csv"), 1, &mut self.random),
            13 => {}
            14 if !self.is_tidy => edit_in_place(&any, self.random.usize(..2), &mut self.random),
            15 if !self.is_tidy => fs::rename(any, folder.join(format!("{free_day}-{}.csv", self.today))).unwrap(),
            16 | 17 if !self.is_tidy => self.add_day(3 + self.today % 5),
            18 if !self.is_tidy => fs::write(&any, text(&any) + "1,1,1,1,\n").unwrap(),
            _ => self.add_day(0),
        }
        step
    }

    fn inputs(&self) -> Inputs {
        let day = |name: String| {
            let path = self.scratch.path("days").join(&name);
            let times = text(&path).lines().filter_map(|line| line.split(',').nth(1)?.parse().ok()).collect();
            let metadata = path.metadata().unwrap();
            (name, Day { version: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()), times })
        };
        Inputs {
            days: names_in(&self.scratch.path("days")).into_iter().map(day).collect(),
            rates: text(self.scratch.path("rates.csv")),
            arguments: self.arguments,
            task_bytes: self.task_bytes,
        }
    }

    /// Changes one part file of both outputs in the same way, and returns its partition's day.
    fn tamper(&mut self, outputs: [&PathBuf; 2]) -> Option<i64> {
        let parts = Vec::from_iter(tree(outputs[0]).into_keys().filter(|name| name.contains("day=")));
        let (part, seed) = (self.random.choice(parts)?, self.random.u64(..));
        outputs.iter().for_each(|output| damage(&output.join(&part), &mut Rng::with_seed(seed)));
        part.split(['=', '/']).find_map(|piece| piece.parse().ok())
    }

    /// Runs a job both ways. Returns whether it had to reuse any file.
    fn check(&mut self, job: Job, Past { known, damaged }: &mut Past, context: &str) -> bool {
        let [cache, with, without] =
            ["cache", "with", "without"].map(|name| self.scratch.path(&format!("{job:?}/{name}")));
        let full = tasks_of(5, self.task_bytes);
        let cached = full.clone().threads(self.random.usize(1..4)).cache_dir(&cache).cache_key("`Trail` is pure");
        let is_starved = self.random.u8(..6) == 0;
        let cached = if is_starved { cached.memory_limit(200_000) } else { cached };
        let mut tampered = None;
        match self.random.u8(..20) {
            _ if !cache.exists() => {}
            0 | 1 => tampered = self.tamper([&with, &without]),
            2 => {
                damage(&cache.join(self.random.choice(names_in(&cache)).unwrap()), &mut self.random);
                (*known, *damaged) = (None, *damaged + 1);
            }
            // A run is killed when its outputs are in place, and its cache is not.
            3 => {
                let before = tree(&cache);
                job.run(&self.scratch, &with, self.arguments, cached.clone());
                job.run(&self.scratch, &without, self.arguments, full.clone());
                before.iter().for_each(|(name, bytes)| fs::write(cache.join(name), bytes).unwrap());
                *known = None;
            }
            _ => {}
        }
        let (outcome, reused) = job.run(&self.scratch, &with, self.arguments, cached);
        assert_eq!(outcome, job.run(&self.scratch, &without, self.arguments, full).0, "{context}, {job:?}");
        if outcome.told.is_err() {
            known.take_if(|_| tampered.is_some());
            return false;
        }
        // A check after a `scan` counts its bad rows among all the rows.
        if job == Job::Balance && outcome.told.iter().flatten().any(|told| told.contains("`expect`")) {
            *known = None;
            return false;
        }
        let inputs = self.inputs();
        let most = known.as_ref().map_or(usize::MAX, |known| inputs.most_read(job, known, tampered, *damaged));
        // A file with no rows never counts as reused.
        let files = inputs.days.values().filter(|day| !day.times.is_empty()).count();
        let read = files - reused as usize;
        assert!(read <= most, "{context}, {job:?}: it read {read} of {files} files, and needed {most}");
        *known = Some(inputs);
        most < files
    }
}

/// Returns for each job how many of its runs had to reuse files.
fn check_history(seed: u64) -> [usize; Job::ALL.len()] {
    let emptied = [Emptied::Dropped, Emptied::Left, Emptied::Dropped, Emptied::Refused][seed as usize / 2 % 4];
    let mut history = History {
        scratch: Scratch::new(),
        random: Rng::with_seed(seed),
        is_tidy: seed.is_multiple_of(2),
        today: 10,
        arguments: Arguments { least: 0, cap: 1e6, has_short_rows: false, emptied },
        task_bytes: 300,
    };
    history.write_rates();
    (0..8).for_each(|_| history.add_day(0));
    let mut jobs = Job::ALL.map(|job| (job, Past::default(), 0));
    for night in 0..NIGHTS {
        let context = format!("seed {seed}, night {night}, step {}", history.change_inputs());
        jobs.iter_mut().for_each(|(job, past, reruns)| *reruns += usize::from(history.check(*job, past, &context)));
    }
    jobs.map(|(.., reruns)| reruns)
}

const NIGHTS: usize = 20;

#[test]
fn a_rerun_gives_a_full_run_s_result_and_reads_only_what_it_must() {
    let reruns = Vec::from_iter(seeds(2).map(check_history));
    let count = reruns.len();
    for (at, job) in Job::ALL.iter().enumerate() {
        let reruns: usize = reruns.iter().map(|of_jobs| of_jobs[at]).sum();
        assert!(reruns * 8 > count * NIGHTS, "only {reruns} runs of {job:?} had to reuse any file");
    }
}
