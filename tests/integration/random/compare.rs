//! Whether two runs of a program agree.

use super::generator::{Accuracy, Program};
use toyc::{Element, Tensor};

#[derive(Clone)]
pub struct Outcome {
    pub printed: Vec<u8>,
    /// The results, or the line of a run-time error.
    pub ending: Result<Vec<Tensor>, u32>,
}

#[derive(Clone, Copy)]
pub enum Strictness {
    /// Everything that the language leaves open may differ.
    Language,
    /// Only the bits of a NaN may differ.
    Bits,
}

/// Describes the first difference.
pub fn difference(
    program: &Program,
    expected: &Outcome,
    actual: &Outcome,
    strictness: Strictness,
) -> Option<String> {
    if expected.printed != actual.printed {
        let [expected, actual] = [expected, actual].map(|it| String::from_utf8_lossy(&it.printed));
        return Some(format!("expected it to print\n{expected:.2000}\nbut it printed\n{actual:.2000}"));
    }
    let (expected, actual) = (&expected.ending, &actual.ending);
    let (Ok(expected), Ok(actual)) = (expected, actual) else {
        let [expected, actual] = [expected, actual].map(|outcome| match outcome {
            Ok(_) => "results".to_owned(),
            Err(line) => format!("an error on line {line}"),
        });
        return (expected != actual).then(|| format!("expected {expected}, got {actual}"));
    };
    if expected.len() != actual.len() {
        return Some(format!("expected {} results, got {}", expected.len(), actual.len()));
    }
    expected.iter().zip(actual).zip(&program.results).enumerate().find_map(
        |(number, ((expected, actual), accuracy))| {
            let tolerance = match (strictness, accuracy) {
                (Strictness::Bits, _) => Tolerance::Bits,
                (_, Accuracy::Exact) if program.zero_signs_are_fixed => Tolerance::Bits,
                _ => Tolerance::of(*accuracy, expected.element()),
            };
            Some(format!("result {number}: {}", tensor_difference(expected, actual, tolerance)?))
        },
    )
}

#[derive(Clone, Copy)]
enum Tolerance {
    Bits,
    Within { relative: f64, absolute: f64, largest: f64 },
}

impl Tolerance {
    fn of(accuracy: Accuracy, element: Element) -> Self {
        let (epsilon, smallest_normal, largest) = match element {
            Element::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into(), f32::MAX.into()),
            _ => (f64::EPSILON, f64::MIN_POSITIVE, f64::MAX),
        };
        let relative = match accuracy {
            Accuracy::Exact => return Self::Within { relative: 0.0, absolute: 0.0, largest: f64::INFINITY },
            // Each side may be 4 ulp off.
            Accuracy::Function => 8.0 * epsilon,
            // A running total may be used along any axis but the last.
            Accuracy::Sum => 4096.0 * epsilon,
        };
        Self::Within { relative, absolute: relative * smallest_normal, largest }
    }

    fn allows(self, expected: f64, actual: f64) -> bool {
        if expected.is_nan() || actual.is_nan() {
            return expected.is_nan() && actual.is_nan();
        }
        match self {
            Self::Bits => expected.to_bits() == actual.to_bits(),
            Self::Within { relative, absolute, largest } => {
                // Infinity is one step past the largest number.
                let [expected, actual] = [expected, actual].map(|number| number.clamp(-largest, largest));
                approx::relative_eq!(expected, actual, max_relative = relative, epsilon = absolute)
            }
        }
    }
}

fn tensor_difference(expected: &Tensor, actual: &Tensor, tolerance: Tolerance) -> Option<String> {
    let [expected_type, actual_type] =
        [expected, actual].map(|it| format!("{}{:?}", it.element(), it.shape()));
    if expected_type != actual_type {
        return Some(format!("expected {expected_type}, got {actual_type}"));
    }
    let agree = |pair: &(Number, Number)| match *pair {
        (Number::Float(expected), Number::Float(actual)) => tolerance.allows(expected, actual),
        (expected, actual) => expected == actual,
    };
    let (position, (expected, actual)) =
        numbers(expected).into_iter().zip(numbers(actual)).enumerate().find(|(_, pair)| !agree(pair))?;
    Some(format!("element {position} of {expected_type}: expected {expected:?}, got {actual:?}"))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Number {
    Integer(i64),
    Float(f64),
}

fn numbers(tensor: &Tensor) -> Vec<Number> {
    fn integers<'a, T: Copy + Into<i64> + 'a>(items: impl IntoIterator<Item = &'a T>) -> Vec<Number> {
        items.into_iter().map(|&item| Number::Integer(item.into())).collect()
    }
    match tensor {
        Tensor::Bool(array) => integers(array),
        Tensor::U8(array) => integers(array),
        Tensor::I8(array) => integers(array),
        Tensor::I16(array) => integers(array),
        Tensor::I32(array) => integers(array),
        Tensor::I64(array) => integers(array),
        Tensor::F32(array) => array.iter().map(|&item| Number::Float(item.into())).collect(),
        Tensor::F64(array) => array.iter().map(|&item| Number::Float(item)).collect(),
    }
}
