//! How the value of an expression is shown.

use crate::api::Error;
use crate::cli::output;
use crate::model::number::{Number, Numeric};
use crate::model::tensor::with_array;
use crate::model::{Element, Tensor, Type, Value};
use crate::sema;
use ndarray::{ArrayViewD, Axis};

const DIGITS: usize = 6;
/// A tensor with more elements shows only so many at each end of a long axis.
const MOST_ELEMENTS: usize = 200;
const AT_EACH_END: usize = 3;
const MOST_BLOCKS: usize = 12;

#[derive(Clone, Copy)]
pub enum Style {
    /// As a result is printed, for a script to read.
    Printed,
    /// With its type, in significant digits, and cut short if it is long.
    Readable,
}

impl Style {
    /// Each field of a struct has its name before it.
    pub fn show(self, path: &str, value: &Value, ty: &Type) -> Result<(), Error> {
        if let (Value::Struct(values), Type::Struct(record)) = (value, ty)
            && record.callable.is_none()
            && ty.as_extended().is_none()
        {
            let mut fields = values.iter().zip(&record.fields);
            return fields.try_for_each(|((name, value), field)| {
                self.show(&format!("{path}.{name}"), value, &field.ty)
            });
        }
        if !path.is_empty() {
            let has_rows =
                matches!(self, Self::Printed) && value.tensor_type().is_some_and(|ty| ty.shape.len() > 1);
            output::print_bytes(format!("{path} ={}", if has_rows { "\n" } else { " " }).as_bytes())?;
        }
        let text = match (self, value) {
            (_, Value::Struct(_)) if ty.as_extended().is_none() => sema::describe(ty),
            (Self::Readable, Value::String(text)) => format!("{text:?}"),
            (Self::Readable, _) => readable(value),
            (Self::Printed, _) => return output::print_results(std::slice::from_ref(value)),
        };
        output::print_bytes(format!("{text}\n").as_bytes())
    }
}

fn readable(value: &Value) -> String {
    let ty = value.tensor_type().expect("it is a tensor");
    let stored: Tensor = match value.as_extended() {
        Some(extended) => extended.widened().unwrap_or(extended.stored),
        None => value.as_tensor().expect("it is a tensor").clone(),
    };
    let is_cut = stored.shape().iter().product::<usize>() > MOST_ELEMENTS;
    let mut grid = Grid { element: ty.element, is_cut, rows: Vec::new(), blocks: 0 };
    with_array!(&stored, array => grid.add(array.view(), ty.shape.len()));
    let width = grid.rows.iter().flatten().map(String::len).max().filter(|_| ty.shape.len() > 1).unwrap_or(0);
    let line =
        |row: &Vec<String>| Vec::from_iter(row.iter().map(|cell| format!("{cell:>width$}"))).join("  ");
    let lines = Vec::from_iter(grid.rows.iter().map(line)).join("\n");
    if ty.shape.is_empty() { format!("{lines}: {ty}") } else { format!("{ty}\n{lines}").trim_end().into() }
}

struct Grid {
    element: Element,
    is_cut: bool,
    /// An empty one sets two matrices apart.
    rows: Vec<Vec<String>>,
    blocks: usize,
}

impl Grid {
    /// The positions shown along an axis. `None` stands for those left out.
    fn positions(&self, length: usize) -> Vec<Option<usize>> {
        match length > 2 * AT_EACH_END && (self.is_cut || length > MOST_ELEMENTS) {
            true => (0..AT_EACH_END)
                .map(Some)
                .chain([None])
                .chain((length - AT_EACH_END..length).map(Some))
                .collect(),
            false => (0..length).map(Some).collect(),
        }
    }

    /// A complex array has one axis more than its rank.
    fn add<T: Numeric>(&mut self, array: ArrayViewD<T>, rank: usize) {
        let cell = |item: ArrayViewD<T>| self.cell(&Vec::from_iter(item.iter().map(|it| it.widen())));
        let part = |position| array.index_axis(Axis(0), position);
        match rank {
            0 => self.rows.push(vec![cell(array.view())]),
            _ if array.is_empty() => {}
            1 => self.rows.push(
                self.positions(array.shape()[0])
                    .into_iter()
                    .map(|at| at.map_or("...".into(), |at| cell(part(at))))
                    .collect(),
            ),
            _ => {
                for position in self.positions(array.shape()[0]) {
                    let is_past_end = rank > 2 && self.is_cut && self.blocks >= MOST_BLOCKS;
                    match position.filter(|_| !is_past_end) {
                        Some(position) => self.add(part(position), rank - 1),
                        None if self.rows.last().is_some_and(|last| last == &["..."]) => {}
                        None => self.rows.push(vec!["...".into()]),
                    }
                }
                self.blocks += usize::from(rank == 2);
                self.rows.extend((rank == 2).then(Vec::new));
            }
        }
    }

    fn cell(&self, parts: &[Number]) -> String {
        match *parts {
            [Number::Float(re), Number::Float(im)] => {
                format!(
                    "{}{}{}j",
                    significant(re),
                    if im.is_sign_negative() { "-" } else { "+" },
                    significant(im.abs())
                )
            }
            [Number::Float(value)] => significant(value),
            [Number::Int(value)] if self.element == Element::Bool => (value != 0).to_string(),
            [Number::Int(bits)] if self.element.is_extended() => {
                (bits as u64 & u64::MAX >> (64 - 8 * self.element.bytes())).to_string()
            }
            [Number::Int(value)] => value.to_string(),
            _ => unreachable!("a number has one part or two floats"),
        }
    }
}

fn significant(value: f64) -> String {
    // Once it is rounded, the shortest text that gives the same float has no more digits.
    let rounded: f64 = format!("{value:.0$e}", DIGITS - 1).parse().unwrap_or(value);
    match rounded.abs() {
        size if size.is_nan() => "nan".into(),
        // Counts and indices are often floats, and each of their digits matters.
        size if size < 1e15 && value.fract() == 0.0 => format!("{value:?}"),
        size if (1e-4..1e6).contains(&size) => format!("{rounded:?}"),
        _ => format!("{rounded:e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::{Array, array};

    #[test]
    fn floats_keep_six_digits_at_any_size() {
        let shown =
            [3e-8, 1.0 / 3.0, -2.0, 999_999.9, 123_456_789.5, 1_234_567.0, f64::NAN, f64::NEG_INFINITY, -0.0]
                .map(significant);
        assert_eq!(
            shown,
            ["3e-8", "0.333333", "-2.0", "1e6", "1.23457e8", "1234567.0", "nan", "-inf", "-0.0"]
        );
    }

    #[test]
    fn columns_line_up_and_long_axes_are_cut() {
        let shown = |tensor: Tensor| readable(&Value::Tensor(tensor));
        assert_eq!(shown(array![[1, -20], [300, 4]].into()), "i32<2, 2>\n  1  -20\n300    4");
        assert_eq!(shown(Array::from_iter(0..1000i64).into()), "i64<1000>\n0  1  2  ...  997  998  999");
        assert_eq!(shown(Tensor::scalar(0.5f32)), "0.5: f32");
        assert!(shown(Array::<u8, _>::zeros(vec![2; 16]).into()).lines().count() < 50);
    }
}
