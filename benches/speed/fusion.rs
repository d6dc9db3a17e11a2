//! Elementwise expressions, beside ndarray's operators and loops fused by hand.

use crate::table::Table;
use crate::toy;
use criterion::Criterion;
use ndarray::{Array2, Zip};

pub fn run(criterion: &mut Criterion) -> Table {
    let mut table = Table::new("fusion", &["toyc -opt", "toyc -O0", "ndarray", "parallel Zip"]);
    for size in [32, 1000, 2000] {
        let [a, b, c] = &toy::matrices(size, size);

        let [optimised, plain] = [3, 0].map(|level| toy::function_at(level, "transpose_mul"));
        table
            .row(criterion, format!("transpose_mul {size}x{size}"))
            .race("toyc -opt", || toy::call::<f64>(&optimised, &[a.into(), b.into()]))
            .race("toyc -O0", || toy::call::<f64>(&plain, &[a.into(), b.into()]))
            .race("ndarray", || transpose_mul(a, b))
            .race("parallel Zip", || transpose_mul_fused(a, b));

        let [optimised, plain] = [3, 0].map(|level| toy::function_at(level, "chain"));
        table
            .row(criterion, format!("chain {size}x{size}"))
            .race("toyc -opt", || toy::call::<f64>(&optimised, &[a.into(), b.into(), c.into()]))
            .race("toyc -O0", || toy::call::<f64>(&plain, &[a.into(), b.into(), c.into()]))
            .race("ndarray", || chain(a, b, c))
            .race("parallel Zip", || chain_fused(a, b, c));
    }
    table
}

/// Row-major, like toyc's result. Otherwise ndarray would only relabel the axes.
fn transpose_mul(a: &Array2<f64>, b: &Array2<f64>) -> Array2<f64> {
    (&a.t() * &b.t()).as_standard_layout().into_owned()
}

fn transpose_mul_fused(a: &Array2<f64>, b: &Array2<f64>) -> Array2<f64> {
    let mut out = Array2::zeros(a.t().raw_dim());
    Zip::from(&mut out).and(a.t()).and(b.t()).par_for_each(|out, a, b| *out = a * b);
    out
}

fn chain(a: &Array2<f64>, b: &Array2<f64>, c: &Array2<f64>) -> Array2<f64> {
    let blend = a * c + b * (1.0 - c);
    (&blend - a) * (blend + b) / (c + 2.0)
}

fn chain_fused(a: &Array2<f64>, b: &Array2<f64>, c: &Array2<f64>) -> Array2<f64> {
    Zip::from(a).and(b).and(c).par_map_collect(|a, b, c| {
        let blend = a * c + b * (1.0 - c);
        (blend - a) * (blend + b) / (c + 2.0)
    })
}
