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
    let (median, fastest, slowest) = (times[times.len() / 2], times[0], times[times.len() - 1]);
    Ok(format!(
        "compile    {compilation:.3?}\n\
         first run  {first_run:.3?}\n\
         run        {median:.3?} (median of {}; fastest {fastest:.3?}, slowest {slowest:.3?})\n",
        times.len()
    ))
}
