//! `--bench`: times repeated runs.

use std::time::{Duration, Instant};

/// Runs repeat for this long, within the limits below.
const BUDGET: Duration = Duration::from_millis(500);
const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 100_000;

/// Repeats `run`, and gives the report.
pub fn measure<E>(
    compilation: Duration,
    first_run: Duration,
    mut run: impl FnMut() -> Result<(), E>,
) -> Result<String, E> {
    let began = Instant::now();
    let mut times = Vec::new();
    while times.len() < FEWEST_RUNS || (times.len() < MOST_RUNS && began.elapsed() < BUDGET) {
        let start = Instant::now();
        run()?;
        times.push(start.elapsed());
    }
    times.sort();
    let [compilation, first_run, median, fastest, slowest] =
        [compilation, first_run, times[times.len() / 2], times[0], times[times.len() - 1]].map(duration);
    Ok(format!(
        "compile    {compilation}\n\
         first run  {first_run}\n\
         run        {median} (median of {}; fastest {fastest}, slowest {slowest})\n",
        times.len()
    ))
}

pub fn duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds >= 1.0 => format!("{seconds:.3} s"),
        seconds if seconds >= 1e-3 => format!("{:.3} ms", seconds * 1e3),
        seconds => format!("{:.3} us", seconds * 1e6),
    }
}
