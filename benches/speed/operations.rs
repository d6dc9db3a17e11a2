//! Row-wise reductions, a stencil and matrix products, beside ndarray and faer.

#![expect(clippy::reversed_empty_ranges, reason = "in ndarray's `s!`, -1 counts from the end")]

use crate::table::{Row, Table};
use crate::toy;
use criterion::Criterion;
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{Array2, ArrayView1, Axis, LinalgScalar, Zip, s};
use toyc::{Argument, Scalar};

const STENCIL_STEPS: i64 = 20;

pub fn run(criterion: &mut Criterion) -> Table {
    let mut table = Table::new("operations", &["toyc", "ndarray", "parallel Zip", "faer"]);

    let [rows, parameters] = &toy::matrices_f32(2000, 768);
    let compiled = toy::function("softmax");
    table
        .row(criterion, "softmax 2000x768 f32")
        .race("toyc", || toy::call::<f32>(&compiled, &[rows.into()]))
        .race("ndarray", || softmax(rows))
        .race("parallel Zip", || softmax_fused(rows));

    let (gain, shift) = (parameters.row(0), parameters.row(1));
    let compiled = toy::function("layer_norm");
    table
        .row(criterion, "layer norm 2000x768 f32")
        .race("toyc", || toy::call::<f32>(&compiled, &[rows.into(), gain.into(), shift.into()]))
        .race("ndarray", || layer_norm(rows, gain, shift))
        .race("parallel Zip", || layer_norm_fused(rows, gain, shift));

    let [grid] = &toy::matrices(700, 700);
    let compiled = toy::function("stencil");
    table
        .row(criterion, format!("stencil 700x700 f64, {STENCIL_STEPS} steps"))
        .race("toyc", || toy::call::<f64>(&compiled, &[grid.into(), Argument::integer(STENCIL_STEPS)]))
        .race("ndarray", || stencil(grid.clone()))
        .race("parallel Zip", || stencil_fused(grid.clone()));

    for size in [32, 257, 1000] {
        race_product(table.row(criterion, format!("product {size}x{size} f64")), toy::matrices(size, size));
    }
    race_product(table.row(criterion, "product 1000x1000 f32"), toy::matrices_f32(1000, 1000));
    table
}

fn softmax(rows: &Array2<f32>) -> Array2<f32> {
    let top = rows.map_axis(Axis(1), largest).insert_axis(Axis(1));
    let weights = (rows - &top).mapv_into(f32::exp);
    let totals = weights.sum_axis(Axis(1)).insert_axis(Axis(1));
    weights / totals
}

fn softmax_fused(rows: &Array2<f32>) -> Array2<f32> {
    let mut out = Array2::zeros(rows.raw_dim());
    Zip::from(out.rows_mut()).and(rows.rows()).par_for_each(|mut out, row| {
        let top = largest(row);
        out.zip_mut_with(&row, |out, x| *out = (x - top).exp());
        out /= out.sum();
    });
    out
}

fn largest(row: ArrayView1<f32>) -> f32 {
    row.fold(f32::NEG_INFINITY, |top, &x| top.max(x))
}

fn layer_norm(rows: &Array2<f32>, gain: ArrayView1<f32>, shift: ArrayView1<f32>) -> Array2<f32> {
    let row_means = |x: &Array2<f32>| x.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    let centred = rows - &row_means(rows);
    let deviation = (row_means(&centred.pow2()) + 1e-5).sqrt();
    centred / deviation * gain + shift
}

fn layer_norm_fused(rows: &Array2<f32>, gain: ArrayView1<f32>, shift: ArrayView1<f32>) -> Array2<f32> {
    let mut out = Array2::zeros(rows.raw_dim());
    Zip::from(out.rows_mut()).and(rows.rows()).par_for_each(|mut out, row| {
        let mean = row.mean().unwrap();
        out.zip_mut_with(&row, |out, x| *out = x - mean);
        let deviation = (out.dot(&out) / out.len() as f32 + 1e-5).sqrt();
        Zip::from(out).and(gain).and(shift).for_each(|x, gain, shift| *x = *x / deviation * gain + shift);
    });
    out
}

fn stencil(mut u: Array2<f64>) -> Array2<f64> {
    for _ in 0..STENCIL_STEPS {
        let vertical = &u.slice(s![..-2, 1..-1]) + &u.slice(s![2.., 1..-1]);
        let next = 0.25 * (vertical + u.slice(s![1..-1, ..-2]) + u.slice(s![1..-1, 2..]));
        u.slice_mut(s![1..-1, 1..-1]).assign(&next);
    }
    u
}

fn stencil_fused(mut u: Array2<f64>) -> Array2<f64> {
    let mut next = u.clone();
    for _ in 0..STENCIL_STEPS {
        Zip::from(next.slice_mut(s![1..-1, 1..-1]))
            .and(u.slice(s![..-2, 1..-1]))
            .and(u.slice(s![2.., 1..-1]))
            .and(u.slice(s![1..-1, ..-2]))
            .and(u.slice(s![1..-1, 2..]))
            .par_for_each(|out, up, down, left, right| *out = 0.25 * (up + down + left + right));
        std::mem::swap(&mut u, &mut next);
    }
    u
}

fn race_product<T: Scalar + LinalgScalar + ComplexField + Into<f64>>(mut row: Row, [a, b]: [Array2<T>; 2]) {
    let compiled = toy::function("product");
    row.race("toyc", || toy::call::<T>(&compiled, &[(&a).into(), (&b).into()]))
        .race("ndarray", || a.dot(&b))
        .race("faer", || faer_product(&a, &b));
}

fn faer_product<T: LinalgScalar + ComplexField>(a: &Array2<T>, b: &Array2<T>) -> Array2<T> {
    let mut out = Array2::zeros((a.nrows(), b.ncols()));
    let target = MatMut::from_row_major_slice_mut(out.as_slice_mut().unwrap(), a.nrows(), b.ncols());
    let [a, b] = [a, b].map(|x| MatRef::from_row_major_slice(x.as_slice().unwrap(), x.nrows(), x.ncols()));
    faer::linalg::matmul::matmul(target, Accum::Replace, a, b, T::one(), Par::rayon(0));
    out
}
