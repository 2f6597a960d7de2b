//! Our side of the comparison: `timed JOB INPUT_STEM RESULT THREADS REPEATS` prints one line of JSON.

mod jobs;
mod measure;

fn main() -> flow_core::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [job, stem, result, threads, repeats] = &arguments[..] else {
        return Err(flow_core::Error::other("usage: timed JOB INPUT_STEM RESULT THREADS REPEATS"));
    };
    let number = |text: &String| text.parse::<usize>().map_err(flow_core::Error::other);
    jobs::run(
        job,
        stem,
        &measure::Timer { result: result.clone(), threads: number(threads)?, repeats: number(repeats)? },
    )
}
