//! Jobs on workers: first with no Spark, then, for `.ci/spark`, on real executor processes.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use crate::{
    cli::{ended, events, job, stuck_process},
    harness::*,
};

const WORKERS_ONLY: &str = "flow-workers-only";
const EVERY_STAGE: [&str; 8] = ["clamped", "org", "monthly", "words", "windows", "joins", "graphs", "series"];
/// Of those, the jobs that workers run in little memory. Each worker is a process, so no job is run both ways.
const IN_LITTLE_MEMORY: [&str; 4] = ["joins", "org", "windows", "series"];

fn parts(folder: &Path) -> Vec<(String, String)> {
    names_in(folder).into_iter().map(|name| (text(folder.join(&name)), name)).collect()
}

/// The part files and the accumulated values are the local run's, and in order the parts are its one file.
fn check_against_local(name: &str, input: &Path, cluster: &[&str]) {
    let scratch = Scratch::new();
    let run = |output: &str, flags: &[&str]| {
        ended(job(name, input).args(flags).arg("--quiet").arg("--output").arg(scratch.path(output)), 0)
    };
    assert_eq!(run("remote/", cluster), run("local/", &[]), "{name}");
    let remote = parts(&scratch.path("remote"));
    assert!(remote == parts(&scratch.path("local")), "the parts of {name} differ");
    run("whole.csv", &[]);
    let joined: String = remote
        .iter()
        .enumerate()
        .map(|(at, (part, _))| if at == 0 { part } else { part.split_once('\n').unwrap().1 })
        .collect();
    assert!(joined == text(scratch.path("whole.csv")), "the parts of {name} are not its one file");
    assert_eq!(scratch.names(), ["local", "remote", "whole.csv"]);
}

fn check_tees_against_local(input: &Path, cluster: &[&str]) {
    let [remote, local] = [cluster, &[]].map(|flags| {
        let scratch = Scratch::new();
        ended(
            job("pivot", input)
                .args(flags)
                .arg("--signs")
                .arg(scratch.path(""))
                .arg("--output")
                .arg(scratch.path("out/")),
            0,
        );
        let users: String =
            parts(&scratch.path("users")).iter().map(|(part, _)| part.split_once('\n').unwrap().1).collect();
        (parts(&scratch.path("out")), users, text(scratch.path("negative.csv")))
    });
    assert!(remote == local && local.2.lines().count() > 1000);
}

/// A project's outputs and warnings are the local run's, and so are the errors of its checks.
fn check_project_against_local(input: &Path, cluster: &[&str], breaches: &[(&str, &str)]) {
    let scratch = Scratch::new();
    let run = |input: &Path, code| {
        let [remote, local] = [cluster, &[]].map(|flags| {
            let folder = Scratch::new();
            (
                ended(job("project", input).args(flags).arg("--quiet").arg("--signs").arg(folder.path("")), code),
                tree(&folder.path("")),
            )
        });
        assert!(remote == local, "{:?} and {:?}", remote.0, local.0);
        local
    };
    let ([_, warnings], files) = run(input, 0);
    assert_mentions(&warnings, &["`valor < 3`", "`users`"]);
    assert!(files.contains_key("users.csv") && files.contains_key("runs/part-00000.csv"));
    for (row, words) in breaches {
        let ([_, error], files) = run(&scratch.file("bad.csv", text(input) + row), 1);
        assert_mentions(&error, &[words]);
        assert!(files.is_empty());
    }
}

const BREACHES: [(&str, &str); 2] = [
    ("5,,1,2024-01-01,1,1.00,0.5,\n", "1 row has the key of an earlier row"),
    ("-5,,1,2024-01-01,1,-1.00,0.5,\n", "1 row breaks it"),
];

fn check_partitions_against_local(input: &Path, cluster: &[&str]) {
    let [remote, local] = [cluster, &[]].map(|flags| {
        let scratch = Scratch::new();
        for placing in ["--replace-partitions", "--append"] {
            ended(job("partitioned", input).args(flags).args([placing, "--output"]).arg(scratch.path("lake/")), 0);
        }
        ended(job("one_month", scratch.path("lake")).args(flags).arg("--output").arg(scratch.path("march/")), 0);
        tree(&scratch.path(""))
    });
    assert!(remote == local && local.contains_key("lake/month=3/valor=-1/part-00001.csv"));
    assert!(local.contains_key("march/part-00013.csv"));
}

fn check_errors_read_as_they_do_locally(cluster: &[&str]) {
    let scratch = Scratch::new();
    let input = events(&scratch, 9000);
    let bad = scratch.file("bad.csv", text(&input).replace("\n7777,", "\nseven,").replace("\n8888,", "\neight,"));
    for (name, input) in [("failing", input), ("copy", bad)] {
        let remote = ended(job(name, &input).args(cluster).arg("--quiet").arg("--output").arg(scratch.path("out/")), 1);
        assert_eq!(remote, ended(&mut job(name, &input), 1));
    }
    assert_eq!(scratch.names(), ["bad.csv", "events.csv"]);
}

#[test]
fn workers_give_the_local_bytes() {
    let scratch = Scratch::new();
    let input = events(&scratch, 7000);
    for name in EVERY_STAGE.iter().filter(|name| !IN_LITTLE_MEMORY.contains(name)) {
        check_against_local(name, &input, &["--spark", WORKERS_ONLY]);
    }
    check_tees_against_local(&input, &["--spark", WORKERS_ONLY]);
    check_partitions_against_local(&input, &["--spark", WORKERS_ONLY]);
    assert_eq!(ended(job("clamped", &input).args(["--spark", WORKERS_ONLY]), 0), ended(&mut job("clamped", &input), 0));
}

#[test]
fn workers_give_a_project_s_local_outputs() {
    let scratch = Scratch::new();
    let input = events(&scratch, 7000);
    check_project_against_local(&input, &["--spark", WORKERS_ONLY], &BREACHES);
    check_project_against_local(&input, &["--spark", WORKERS_ONLY, "--memory", "400KB"], &[]);
    assert_mentions(&ended(job("project", &input).args(["--output", "out.csv"]), 1)[1], &["names its own outputs"]);
}

#[test]
fn workers_give_the_local_grouping_sets() {
    let scratch = Scratch::new();
    let input = events(&scratch, 3000);
    for name in ["cube", "unique_rollup", "listed_sets", "set_operations"] {
        check_against_local(name, &input, &["--spark", WORKERS_ONLY]);
    }
}

#[test]
fn workers_keep_to_their_memory() {
    let scratch = Scratch::new();
    let input = events(&scratch, 3000);
    IN_LITTLE_MEMORY
        .iter()
        .for_each(|name| check_against_local(name, &input, &["--spark", WORKERS_ONLY, "--memory", "400KB"]));
    let mut nowhere_to_spill = job("clamped", &input);
    nowhere_to_spill.args(["--spark", WORKERS_ONLY, "--memory", "400KB", "--spill-dir"]).arg(scratch.path("absent"));
    assert_mentions(&ended(&mut nowhere_to_spill, 1)[1], &["on a worker", "spill file"]);
}

#[test]
fn a_workers_error_reads_as_it_does_locally() {
    check_errors_read_as_they_do_locally(&["--spark", WORKERS_ONLY]);
}

#[test]
fn a_worker_refuses_values_that_are_not_the_driver_s() {
    let scratch = Scratch::new();
    let input = events(&scratch, 10);
    for (name, value) in [("unsteady_value", "`limit`"), ("unsteady_rows", "1 rows in memory")] {
        assert_mentions(
            &ended(job(name, &input).args(["--spark", WORKERS_ONLY]), 1)[1],
            &[value, "not the same on a worker"],
        );
    }
}

#[test]
fn what_cannot_work_is_refused_with_its_cure() {
    let scratch = Scratch::new();
    let input = events(&scratch, 9000);
    let refusal = |command: &mut Command, words: &[&str]| assert_mentions(&ended(command, 1)[1], words);
    refusal(job("unsteady", &input).args(["--spark", WORKERS_ONLY]), &["another plan"]);
    refusal(job("copy", "-").args(["--spark", WORKERS_ONLY]), &["standard input", "save it to a file"]);
    refusal(job("copy", &input).args(["--spark", WORKERS_ONLY, "--output", "out.csv"]), &["folder", "`/`"]);
    refusal(
        job("copy", &input).args(["--spark", "local"]).env("SPARK_HOME", scratch.path("absent")),
        &["spark-submit", "pip install pyspark"],
    );
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    refusal(
        job("copy", &input).args(["--spark", &format!("spark://{closed}")]),
        &["cannot reach", &closed.to_string()],
    );
}

mod spark {
    use super::*;

    const SPARK: [&str; 8] = [
        "--spark",
        "local-cluster[2,1,1024]",
        "--spark-conf",
        "spark.ui.enabled=false",
        // Or else an executor would read a dead one's files, and nothing would be recomputed.
        "--spark-conf",
        "spark.shuffle.readHostLocalDisk=false",
        "--spark-conf",
        "spark.shuffle.io.retryWait=1s",
    ];
    /// Enough for a stage's output to stay on the cluster.
    const ROWS: usize = 100_000;

    fn signal(name: &str, process: &str) {
        assert!(Command::new("sh").args(["-c", "kill -s $0 $1", name, process]).status().unwrap().success());
    }

    #[test]
    #[ignore = "needs Spark"]
    fn every_stage_gives_the_local_bytes() {
        let scratch = Scratch::new();
        let input = events(&scratch, ROWS);
        EVERY_STAGE.iter().for_each(|name| check_against_local(name, &input, &SPARK));
        check_tees_against_local(&input, &SPARK);
        check_partitions_against_local(&input, &SPARK);
        check_project_against_local(&input, &SPARK, &BREACHES[..1]);
    }

    #[test]
    #[ignore = "needs Spark"]
    fn errors_read_as_they_do_locally() {
        check_errors_read_as_they_do_locally(&SPARK);
        let scratch = Scratch::new();
        let without_java =
            ended(job("copy", events(&scratch, 9000)).args(SPARK).env("JAVA_HOME", scratch.path("absent")), 1);
        assert_mentions(&without_java[1], &["Java 17", "JAVA_HOME"]);
    }

    #[test]
    #[ignore = "needs Spark"]
    fn a_killed_executor_changes_nothing() {
        let (scratch, signs, local_signs) = (Scratch::new(), Scratch::new(), Scratch::new());
        let input = events(&scratch, ROWS);
        let run = |signs: &Scratch, output: &str| {
            let mut command = job("interrupted", &input);
            command.arg("--quiet").arg("--signs").arg(signs.path("")).arg("--output").arg(scratch.path(output));
            command
        };
        local_signs.file("waiting", "");
        let [_, accumulated] = ended(&mut run(&local_signs, "local/"), 0);

        let driver = run(&signs, "remote/").args(SPARK).stderr(Stdio::piped()).spawn().unwrap();
        let worker = stuck_process(&signs.path(""));
        let parent = |process: &String| {
            Some(text(format!("/proc/{process}/stat")).rsplit(") ").next()?.split(' ').nth(1)?.to_owned())
        };
        let is_executor =
            |process: &String| text(format!("/proc/{process}/cmdline")).contains("CoarseGrainedExecutorBackend");
        signal("KILL", &std::iter::successors(Some(worker), parent).take(6).find(is_executor).unwrap());
        let remote = driver.wait_with_output().unwrap();
        assert_eq!((remote.status.code(), String::from_utf8(remote.stderr).unwrap()), (Some(0), accumulated));
        assert!(parts(&scratch.path("remote")) == parts(&scratch.path("local")));
        let reads = [&signs, &local_signs].map(|signs| text(signs.path("read")).lines().count());
        assert!(reads[0] > reads[1], "no task was recomputed: {reads:?}");
    }

    #[test]
    #[ignore = "needs Spark"]
    fn an_interrupt_cancels_the_work() {
        let (scratch, signs) = (Scratch::new(), Scratch::new());
        let command = job("interrupted", events(&scratch, ROWS));
        // Tests that a shell started in the background would pass on their deafness to interrupts.
        let mut driver = Command::new("env")
            .arg("--default-signal=INT")
            .arg(command.get_program())
            .args(command.get_args())
            .args(SPARK)
            .arg("--signs")
            .arg(signs.path(""))
            .arg("--output")
            .arg(scratch.path("out/"))
            .spawn()
            .unwrap();
        let worker = stuck_process(&signs.path(""));
        signal("INT", &driver.id().to_string());
        driver.wait().unwrap();
        let is_running = || std::fs::read(format!("/proc/{worker}/cmdline")).is_ok_and(|command| !command.is_empty());
        assert!(
            (0..600).any(|_| (std::thread::sleep(std::time::Duration::from_millis(100)), !is_running()).1),
            "the worker runs on"
        );
        assert!(!scratch.path("out").exists());
    }
}
