//! `--check`: finds the first difference between two runs that rounding does not account for.
//!
//! Reductions may regroup, so an error is measured against the largest element of its tensor: an
//! element whose terms nearly cancel is no more exact than its neighbours.

use crate::model::number::{Number, Numeric};
use crate::model::tensor::with_array;
use crate::model::{Element, Stop, Tensor, Value};
use approx::relative_eq;
use ndarray::Dimension;
use num_complex::Complex64;

/// One step of the last digit that `print` writes, and a little more.
const PRINTED_STEP: f64 = 1.5e-6;

/// All that can be seen of one run.
pub struct Run {
    pub printed: Vec<u8>,
    pub ending: Result<Vec<Value>, Stop>,
}

/// How far two floats may differ, as a share of their size.
fn tolerance(element: Element) -> f64 {
    if element == Element::F32 { 1e-4 } else { 1e-9 }
}

/// `precision` is the narrowest float type that the program computes in.
pub fn first_difference(jit: &Run, reference: &Run, precision: Element) -> Option<String> {
    let [jit_text, reference_text] = [jit, reference].map(|run| String::from_utf8_lossy(&run.printed));
    in_text(&jit_text, &reference_text, tolerance(precision)).or_else(|| {
        match (&jit.ending, &reference.ending) {
            (Ok(jit), Ok(reference)) => in_results(jit, reference, precision),
            // Either of two errors may be the one reported.
            (Err(Stop::Error(_)), Err(Stop::Error(_))) => None,
            (jit, reference) if jit == reference => None,
            (jit, reference) => Some(contrast("how the run ends", ending(jit), ending(reference))),
        }
    })
}

fn contrast(place: &str, jit: String, reference: String) -> String {
    format!("the JIT and the reference differ in {place}: the JIT gives {jit}, the reference {reference}")
}

fn ending(ending: &Result<Vec<Value>, Stop>) -> String {
    match ending {
        Ok(_) => "a normal return".into(),
        Err(Stop::Exit(code)) => format!("exit({code})"),
        Err(Stop::Error(error)) => format!("the error \"{}\"", error.message),
    }
}

fn in_results(jit: &[Value], reference: &[Value], precision: Element) -> Option<String> {
    jit.iter().zip(reference).enumerate().find_map(|(position, (jit, reference))| {
        let name = format!("result {position}");
        let mut leaves = jit.leaves(&name).into_iter().zip(reference.leaves(&name));
        leaves.find_map(|((name, jit), (_, reference))| match (jit, reference) {
            (Value::Tensor(jit), Value::Tensor(reference)) => in_tensor(&name, jit, reference, precision),
            _ => match jit.as_extended().zip(reference.as_extended()) {
                Some((jit, reference)) => in_tensor(&name, &jit.stored, &reference.stored, precision),
                None => {
                    (jit != reference).then(|| contrast(&name, format!("{jit:?}"), format!("{reference:?}")))
                }
            },
        })
    })
}

fn in_tensor(name: &str, jit: &Tensor, reference: &Tensor, precision: Element) -> Option<String> {
    if jit.ty() != reference.ty() {
        return Some(contrast(name, jit.ty().to_string(), reference.ty().to_string()));
    }
    let tolerance = tolerance(precision.min(jit.kind()));
    let scale = largest(numbers(reference).map(f64::narrow));
    let pairs = numbers(jit).zip(numbers(reference));
    let (position, (a, b)) =
        ndarray::indices(jit.shape()).into_iter().zip(pairs).find(|(_, pair)| match *pair {
            (Number::Float(a), Number::Float(b)) => !are_close(a, b, tolerance, tolerance * scale),
            (a, b) => a != b,
        })?;
    let place = match position.slice() {
        [] => name.to_owned(),
        position => format!("{name} at {position:?}"),
    };
    Some(contrast(&place, show(a), show(b)))
}

fn numbers(tensor: &Tensor) -> Box<dyn Iterator<Item = Number> + '_> {
    with_array!(tensor, array => Box::new(array.iter().map(|element| element.widen())))
}

fn show(number: Number) -> String {
    match number {
        Number::Int(value) => value.to_string(),
        Number::Float(value) => format!("{value:?}"),
    }
}

/// The floor allows for a result that is itself only rounding error, such as a residual.
fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.map(f64::abs).filter(|value| value.is_finite()).fold(0.1, f64::max)
}

fn are_close(a: f64, b: f64, relative: f64, absolute: f64) -> bool {
    relative_eq!(a, b, max_relative = relative, epsilon = absolute) || (a.is_nan() && b.is_nan())
}

fn in_text(jit: &str, reference: &str, tolerance: f64) -> Option<String> {
    let float = |word: &str| word.parse::<f64>().ok().filter(|_| word.contains('.'));
    let number = |word: &str| {
        float(word).map(Complex64::from).or_else(|| word.parse().ok().filter(|_| word.ends_with('j')))
    };
    side_by_side(jit.split('\n'), reference.split('\n')).enumerate().find_map(|(line, (jit, reference))| {
        let place = || format!("printed line {}", line + 1);
        let quoted = |text: Option<&str>| text.map_or("nothing".into(), |text| format!("{text:?}"));
        let (Some(jit), Some(reference)) = (jit, reference) else {
            return Some(contrast(&place(), quoted(jit), quoted(reference)));
        };
        let absolute =
            PRINTED_STEP + tolerance * largest(reference.split(' ').filter_map(number).map(Complex64::norm));
        let agree = |a: Option<&str>, b: Option<&str>| match (a.and_then(number), b.and_then(number)) {
            (Some(a), Some(b)) => {
                [(a.re, b.re), (a.im, b.im)].iter().all(|&(a, b)| are_close(a, b, tolerance, absolute))
            }
            _ => a == b,
        };
        let mut words = side_by_side(jit.split(' '), reference.split(' ')).enumerate();
        let (word, (a, b)) = words.find(|(_, (a, b))| !agree(*a, *b))?;
        Some(contrast(&format!("{}, item {}", place(), word + 1), quoted(a), quoted(b)))
    })
}

/// Pairs items until both sides have run out.
fn side_by_side<I: Iterator>(mut a: I, mut b: I) -> impl Iterator<Item = (Option<I::Item>, Option<I::Item>)> {
    std::iter::from_fn(move || Some((a.next(), b.next())).filter(|(a, b)| a.is_some() || b.is_some()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    fn run(printed: &str, result: impl Into<Tensor>) -> Run {
        Run { printed: printed.into(), ending: Ok(vec![Value::Tensor(result.into())]) }
    }

    #[test]
    fn rounding_is_no_difference() {
        let jit = run("-0.000000 1000.000061 nan\n", array![1e-7f32, 100.00001, f32::NAN, f32::INFINITY]);
        let reference = run("0.000000 1000.000000 nan\n", array![0f32, 100.0, f32::NAN, f32::INFINITY]);
        assert_eq!(first_difference(&jit, &reference, Element::F32), None);
    }

    #[test]
    fn the_first_difference_is_placed() {
        let difference = |jit, reference| first_difference(&jit, &reference, Element::F64).unwrap();
        let text = difference(run("a\n1 2000001\n", array![0.0]), run("a\n1 2000000\n", array![0.0]));
        assert!(text.contains("printed line 2, item 2"), "{text}");
        let text = difference(run("", array![[1.0, 2.00001]]), run("", array![[1.0, 2.0]]));
        assert!(text.ends_with("result 0 at [0, 1]: the JIT gives 2.00001, the reference 2.0"), "{text}");
        let text = difference(run("", array![f64::NAN]), run("", array![f64::INFINITY]));
        assert!(text.contains("NaN"), "{text}");
        let text = difference(Run { printed: Vec::new(), ending: Err(Stop::Exit(3)) }, run("", array![0]));
        assert!(text.contains("exit(3)"), "{text}");
    }
}
