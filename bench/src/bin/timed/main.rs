//! Our side of the comparison: `timed JOB INPUT_STEM RESULT THREADS REPEATS` prints one line of JSON.

mod jobs;

fn main() -> flow_core::Result<()> {
    let (job, stem, timer) = flow_bench::Timer::of_arguments()?;
    jobs::run(&job, &stem, &timer)
}
