//! The data of the entry's arguments.

use super::types::{Kind, WHOLE_DATA, Want};
use fastrand::Rng;
use ndarray::ArrayD;
use toyc::{Element, Tensor};

const NOT_FINITE: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
const ODD_FLOATS: [f64; 10] = [0.0, -0.0, 0.5, -2.5, 1e-42, 5e-324, 3e38, -1e308, 2147483648.0, -9.3e18];

pub fn tensor(holds: &Want, seed: u64) -> Tensor {
    let mut rng = Rng::with_seed(seed);
    // Most tensors are tame, since one NaN hides every other term of a sum.
    let odd_one_in = [u32::MAX, u32::MAX, 4 * holds.count() as u32, 6][rng.usize(..4)];
    let rng = &mut rng;
    let shape = &holds.shape[..];
    macro_rules! filled {
        ($element:expr) => {
            ArrayD::from_shape_simple_fn(shape, || $element).into()
        };
    }
    match holds.element {
        Element::Bool => filled!(rng.bool()),
        Element::U8 => filled!(integer(rng, odd_one_in, 8) as u8),
        Element::I8 => filled!(integer(rng, odd_one_in, 8) as i8),
        Element::I16 => filled!(integer(rng, odd_one_in, 16) as i16),
        Element::I32 => filled!(integer(rng, odd_one_in, 32) as i32),
        Element::I64 => filled!(integer(rng, odd_one_in, 64)),
        Element::F32 => filled!(float(rng, odd_one_in, holds.kind) as f32),
        Element::F64 => filled!(float(rng, odd_one_in, holds.kind)),
    }
}

fn integer(rng: &mut Rng, odd_one_in: u32, bits: u32) -> i64 {
    let least = i64::MIN >> (64 - bits);
    if rng.u32(..odd_one_in) == 0 {
        [least, !least, -1, rng.i64(..)][rng.usize(..4)]
    } else {
        rng.i64(-9..=20)
    }
}

fn float(rng: &mut Rng, odd_one_in: u32, kind: Kind) -> f64 {
    let is_odd = rng.u32(..odd_one_in) == 0;
    match kind {
        Kind::Positive => 0.5 + 1.5 * rng.f64(),
        Kind::Any if is_odd && rng.bool() => ODD_FLOATS[rng.usize(..ODD_FLOATS.len())],
        _ if is_odd => NOT_FINITE[rng.usize(..NOT_FINITE.len())],
        Kind::Any => 16.0 * rng.f64() - 8.0,
        Kind::Whole(limit) => {
            let limit = limit.min(WHOLE_DATA) as i64;
            rng.i64(-limit..=limit) as f64
        }
    }
}
