//! The math functions are within 4 ulp over their whole range, and exact where IEEE 754 says so.

use std::f64::consts::{FRAC_PI_2, LN_2, SQRT_2};
use toyc::ndarray::{Array1, ArrayView1};
use toyc::{Function, Options, Program, Scalar};

const MOST_ULPS: f64 = 4.0;
const SAMPLES: usize = 4000;

trait Float: Scalar + Copy + Into<f64> {
    const DIGITS: i32;
    /// Of the least normal number and of the greatest.
    const EXPONENTS: (i32, i32);
    /// How far the C library's `f64` result may be from the truth, in this type's ulps.
    const REFERENCE_ULPS: f64;

    fn nearest(value: f64) -> Self;

    fn round(value: f64) -> f64 {
        Self::nearest(value).into()
    }

    fn ulp(value: f64) -> f64 {
        let exponent = libm::ilogb(value).clamp(Self::EXPONENTS.0, Self::EXPONENTS.1);
        libm::scalbn(1.0, exponent + 1 - Self::DIGITS)
    }
}

impl Float for f32 {
    const DIGITS: i32 = 24;
    const EXPONENTS: (i32, i32) = (-126, 127);
    const REFERENCE_ULPS: f64 = 0.0;

    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    const DIGITS: i32 = 53;
    const EXPONENTS: (i32, i32) = (-1022, 1023);
    const REFERENCE_ULPS: f64 = 1.0;

    fn nearest(value: f64) -> Self {
        value
    }
}

fn with_both_signs(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    values.into_iter().flat_map(|value| [value, -value]).collect()
}

fn special_values<T: Float>() -> Vec<f64> {
    let least_normal = libm::scalbn(1.0, T::EXPONENTS.0);
    let greatest = libm::scalbn(2.0 - T::ulp(1.0), T::EXPONENTS.1);
    let last_odd = libm::scalbn(1.0, T::DIGITS) - 1.0;
    let small =
        [0.0, T::ulp(0.0), least_normal, 0.5, 1.0 - T::ulp(0.5), 1.0, 1.0 + T::ulp(1.0), 2.0, 2.5, 3.0];
    with_both_signs(small.into_iter().chain([last_odd, greatest, f64::INFINITY, f64::NAN]))
}

/// Every exponent, the ranges where the formulas work hardest, and the points where they change.
fn whole_range<T: Float>(seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut values = Vec::new();
    let exponents = T::EXPONENTS.0 - T::DIGITS..=T::EXPONENTS.1;
    for exponent in exponents.clone().cycle().take(SAMPLES) {
        values.push(libm::scalbn(1.0 + random.f64(), exponent));
    }
    for limit in [0.5, 2.0, 8.0, f64::from(T::EXPONENTS.1), 1e5, 1e12] {
        values.extend((0..SAMPLES).map(|_| limit * random.f64()));
    }
    let multiples = (0..200).flat_map(|count| [FRAC_PI_2, LN_2 / 4.0].map(|step| step * f64::from(count)));
    let overflows = [*exponents.start(), T::EXPONENTS.0, T::EXPONENTS.1 + 1].map(|it| f64::from(it) * LN_2);
    for point in multiples.chain(overflows).chain([1.0, SQRT_2, SQRT_2 / 2.0, SQRT_2 - 1.0]) {
        values.extend((-4..=4).map(|steps| point + f64::from(steps) * T::ulp(point)));
    }
    values.extend((1..T::DIGITS).map(|bits| 1.0 - libm::scalbn(random.f64(), -bits)));
    values.extend((1..T::DIGITS).map(|bits| 1.0 + libm::scalbn(random.f64(), -bits)));
    let mut values = [with_both_signs(values), special_values::<T>()].concat();
    random.shuffle(&mut values);
    values
}

/// The host, and where it can run that, a processor without fused multiply-add.
fn processors() -> Vec<Option<&'static str>> {
    if cfg!(target_arch = "x86_64") { vec![None, Some("x86-64")] } else { vec![None] }
}

fn compile(body: &str, cpu: Option<&str>) -> Function {
    let options = Options { cpu: cpu.map(String::from), ..Options::default() };
    let source = format!("def main(x, y) {{ return {body}; }}");
    Program::compile_with("accuracy.toy", &source, options).unwrap().function("main").unwrap()
}

fn evaluate<T: Float>(function: &Function, pairs: &[(f64, f64)]) -> Vec<f64> {
    let (x, y): (Vec<_>, Vec<_>) = pairs.iter().map(|&(x, y)| (T::nearest(x), T::nearest(y))).unzip();
    let result =
        function.call(&[ArrayView1::from(&x).into(), ArrayView1::from(&y).into()]).unwrap().remove(0);
    result.into_array::<T>().unwrap().into_iter().map(T::into).collect()
}

fn is_same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

fn assert_accurate<T: Float>(body: &str, pairs: &[(f64, f64)], reference: impl Fn(f64, f64) -> f64) {
    for cpu in processors() {
        for (&(x, y), found) in pairs.iter().zip(evaluate::<T>(&compile(body, cpu), pairs)) {
            let (x, y) = (T::round(x), T::round(y));
            let wanted = reference(x, y);
            let must_be_exact = x == 0.0 || !x.is_finite() || !y.is_finite() || !wanted.is_finite();
            let is_close = found.is_sign_negative() == wanted.is_sign_negative()
                && (found - wanted).abs() <= (MOST_ULPS + T::REFERENCE_ULPS) * T::ulp(wanted);
            assert!(
                is_same(found, T::round(wanted)) || is_close && !must_be_exact,
                "{body} of {x:e}, {y:e} in {} on {cpu:?} is {found:e}, not {wanted:e}",
                std::any::type_name::<T>()
            );
        }
    }
}

fn assert_unary(body: &str, reference: impl Fn(f64) -> f64) {
    let alone = |values: Vec<f64>| Vec::from_iter(values.into_iter().map(|x| (x, 0.0)));
    assert_accurate::<f32>(body, &alone(whole_range::<f32>(1)), |x, _| reference(x));
    assert_accurate::<f64>(body, &alone(whole_range::<f64>(1)), |x, _| reference(x));
}

/// Random pairs, and every pair of special values.
fn pairs<T: Float>() -> Vec<(f64, f64)> {
    let specials = special_values::<T>();
    let crossed = specials.iter().flat_map(|&x| specials.iter().map(move |&y| (x, y)));
    whole_range::<T>(1).into_iter().zip(whole_range::<T>(2)).chain(crossed).collect()
}

/// Most random powers overflow, so these add exponents that spread the results over the range.
fn powers<T: Float>() -> Vec<(f64, f64)> {
    let mut random = fastrand::Rng::with_seed(3);
    let spread = whole_range::<T>(1).into_iter().map(|x| {
        let log_of_result = (2.0 * random.f64() - 1.0) * f64::from(T::EXPONENTS.1 + T::DIGITS);
        let y = log_of_result / T::round(x).abs().log2();
        (x, if x < 0.0 { y.round() } else { y })
    });
    spread.chain(pairs::<T>()).collect()
}

#[test]
fn exp() {
    assert_unary("exp(x)", f64::exp);
}

#[test]
fn logarithms() {
    assert_unary("log(x)", f64::ln);
    assert_unary("log1p(x)", f64::ln_1p);
}

#[test]
fn sin_and_cos() {
    assert_unary("sin(x)", f64::sin);
    assert_unary("cos(x)", f64::cos);
}

#[test]
fn tanh() {
    assert_unary("tanh(x)", f64::tanh);
}

#[test]
fn erf() {
    assert_unary("erf(x)", libm::erf);
}

#[test]
fn atan2() {
    assert_accurate::<f32>("atan2(x, y)", &pairs::<f32>(), f64::atan2);
    assert_accurate::<f64>("atan2(x, y)", &pairs::<f64>(), f64::atan2);
}

#[test]
fn power() {
    assert_accurate::<f32>("x ** y", &powers::<f32>(), f64::powf);
    assert_accurate::<f64>("x ** y", &powers::<f64>(), f64::powf);
}

#[test]
fn power_with_a_constant_exponent() {
    for exponent in [-4.0, -2.5, -1.0, -0.5, 0.0, 0.25, 0.5, 1.0, 3.0, 3.5, 5.0, 7.0] {
        assert_unary(&format!("x ** {exponent:?}"), |x| x.powf(exponent));
    }
}

#[test]
fn bounded_functions_stay_within_one() {
    let pairs = pairs::<f64>();
    for body in ["sin(x)", "cos(x)", "tanh(x)", "erf(x)"] {
        let function = compile(body, None);
        for results in [evaluate::<f32>(&function, &pairs), evaluate::<f64>(&function, &pairs)] {
            assert_eq!(results.into_iter().map(f64::abs).reduce(f64::max), Some(1.0), "{body}");
        }
    }
}

#[test]
fn whole_powers_of_two_are_exact() {
    let exponents = Array1::range(-149.0, 128.0, 1.0);
    let (pairs, wanted): (Vec<_>, Vec<_>) = exponents.iter().map(|&y| ((2.0, y), f64::exp2(y))).unzip();
    let function = compile("x ** y", None);
    assert_eq!(evaluate::<f32>(&function, &pairs), wanted);
    assert_eq!(evaluate::<f64>(&function, &pairs), wanted);
}

#[test]
fn a_result_does_not_depend_on_its_neighbours() {
    let pairs = pairs::<f32>();
    for body in ["log(x)", "log1p(x)", "sin(x)", "x ** y"] {
        let function = compile(body, None);
        for (&pair, together) in pairs.iter().zip(evaluate::<f32>(&function, &pairs)).step_by(50) {
            assert!(is_same(evaluate::<f32>(&function, &[pair])[0], together), "{body} of {pair:?}");
        }
    }
}
