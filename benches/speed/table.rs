//! Times rivals with criterion, checks that they agree, and gathers the figures as Markdown.

use criterion::{Criterion, SamplingMode};
use ndarray::{Array, ArrayD, Dimension};
use std::fmt;
use std::hint::black_box;
use std::time::{Duration, Instant};

pub const SAMPLES: usize = 10;

/// A row for each case and a column for each rival. Ratios are to the first column's time.
pub struct Table {
    topic: &'static str,
    columns: &'static [&'static str],
    rows: Vec<(String, Vec<Option<Duration>>)>,
}

impl Table {
    pub fn new(topic: &'static str, columns: &'static [&'static str]) -> Self {
        Self { topic, columns, rows: Vec::new() }
    }

    pub fn row<'a>(&'a mut self, criterion: &'a mut Criterion, case: impl Into<String>) -> Row<'a> {
        self.rows.push((case.into(), vec![None; self.columns.len()]));
        Row { table: self, criterion, first_result: None }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut timed = self.rows.iter().filter(|(_, times)| times.iter().any(Option::is_some)).peekable();
        if timed.peek().is_none() {
            return Ok(());
        }
        writeln!(out, "\n| {} | {} |", self.topic, self.columns.join(" | "))?;
        writeln!(out, "| --- |{}", " ---: |".repeat(self.columns.len()))?;
        for (case, times) in timed {
            write!(out, "| {case} |")?;
            for (column, time) in times.iter().enumerate() {
                match (time, times[0].filter(|_| column > 0)) {
                    (Some(time), Some(first)) => {
                        write!(out, " {time:.2?} ({:.2}x) |", time.div_duration_f64(first))?
                    }
                    (Some(time), None) => write!(out, " {time:.2?} |")?,
                    (None, _) => write!(out, " |")?,
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

pub struct Row<'a> {
    table: &'a mut Table,
    criterion: &'a mut Criterion,
    first_result: Option<ArrayD<f64>>,
}

impl Row<'_> {
    /// Times `run`, whose result must match that of the row's first rival.
    pub fn race<T: Copy + Into<f64>, D: Dimension>(
        &mut self,
        column: &str,
        run: impl FnMut() -> Array<T, D>,
    ) -> &mut Self {
        if let Some(result) = self.time(column, run) {
            let result = result.mapv(T::into).into_dyn();
            let first = self.first_result.get_or_insert_with(|| result.clone());
            let rounding = if size_of::<T>() == size_of::<f64>() { 1e-9 } else { 1e-4 };
            let largest = first.fold(0.0, |largest, x| x.abs().max(largest));
            assert!(result.abs_diff_eq(first, rounding * largest), "{column} gives a different result");
        }
        self
    }

    /// Times `run` and gives its result, unless the command line leaves it out.
    pub fn time<T>(&mut self, column: &str, mut run: impl FnMut() -> T) -> Option<T> {
        let position = self.table.columns.iter().position(|&name| name == column).expect("a known column");
        let (case, times) = self.table.rows.last_mut().expect("`Table::row` added one");
        let mut result = None;
        let mut samples = Vec::new();
        let mut group = self.criterion.benchmark_group(format!("{}/{case}", self.table.topic));
        group.sampling_mode(SamplingMode::Flat).bench_function(column, |bencher| {
            // The first call, in which toyc compiles, is not timed.
            result.get_or_insert_with(&mut run);
            bencher.iter_custom(|calls| {
                let start = Instant::now();
                for _ in 0..calls {
                    black_box(run());
                }
                let elapsed = start.elapsed();
                samples.push(elapsed.div_f64(calls as f64));
                elapsed
            });
        });
        // The earlier ones were the warm-up.
        let mut samples = samples.split_off(samples.len().saturating_sub(SAMPLES));
        samples.sort();
        times[position] = samples.get(samples.len() / 2).copied();
        result
    }
}
