//! Subscripts and slices that are always in range.

use super::expr::converted;
use super::types::{Kind, Want, join};
use super::{Generator, Index};
use toyc::Element;

impl Generator {
    /// An integer in `0..size`, which is not empty. It follows a loop's index where one fits.
    pub(super) fn position(&mut self, size: usize) -> String {
        let mut fitting = self.frame.indices.clone();
        fitting.retain(|index| index.high <= size + index.low);
        fitting.reverse();
        if !self.choices.chance(15)
            && let Some(index) = self.choices.pick_any(&fitting)
        {
            let (name, other) = (&index.name, self.choices.pick(&fitting));
            let offset = self.choices.pick(&[0, 0, -1, 1, 2i64]);
            let offset = offset.clamp(-(index.low as i64), size as i64 - index.high as i64);
            return match self.choices.below(10) {
                6 if index.high <= size => format!("({} - {name})", size - 1),
                7 if 2 * index.high <= size + 1 => format!("(2 * {name})"),
                8 if index.high + other.high <= size + 1 => format!("({name} + {})", other.name),
                9 => {
                    format!("(({name} + {}) % {size})", self.choices.pick(&["1", "-1", other.name.as_str()]))
                }
                _ if offset == 0 => name.clone(),
                _ => format!("({name} + {offset})"),
            };
        }
        if self.depth < 7 && self.choices.chance(40) {
            return format!("({} % {size})", self.expr(&Want::any(Element::I64, &[])));
        }
        self.choices.below(size).to_string()
    }

    /// Integers in `0..size`.
    pub(super) fn positions(&mut self, shape: &[usize], size: usize) -> String {
        let element = if size < 100 {
            self.choices.pick(&[Element::I64, Element::I32, Element::U8])
        } else {
            Element::I64
        };
        format!("({} % {size})", self.expr(&Want::any(element, shape)))
    }

    /// One element of a variable, or of a new parameter that the loops around it run over.
    pub(super) fn one_element(&mut self, want: &Want) -> String {
        let mut indices = self.frame.indices.clone();
        if want.kind == Kind::Any
            && self.choices.chance(12)
            && let Some(index) = self.choices.pick_any(&indices)
        {
            return converted(index.name, Element::I64, want.element);
        }
        let tensors =
            self.variables(|it| it.holds.rank() > 0 && !it.holds.is_empty() && it.holds.serves(want.kind));
        let reused = if self.choices.chance(25) { None } else { self.choices.pick_any(&tensors) };
        let tensor = reused.unwrap_or_else(|| {
            indices.retain(|_| !self.choices.chance(30));
            let shape: Vec<_> = indices.iter().map(|index| index.high.max(1)).collect();
            self.data(&want.shaped(if shape.is_empty() { &[3] } else { &shape }))
        });
        let mut subscripts: Vec<_> = tensor.holds.shape.iter().map(|&size| self.position(size)).collect();
        let element = |subscripts: &[String]| {
            converted(format!("{}[{}]", tensor.text, join(subscripts)), tensor.holds.element, want.element)
        };
        let plain = element(&subscripts);
        let index = self.frame.indices.last().filter(|_| self.choices.chance(6));
        let Some(Index { name, .. }) = index else { return plain };
        // A subscript that only the condition around it keeps from failing, or in range.
        let (axis, last) = (subscripts.len() - 1, tensor.holds.shape[subscripts.len() - 1]);
        subscripts[axis] = self.choices.pick(&[format!("(100 // {name}) % {last}"), format!("{name} - 1")]);
        format!("(if {name} > 0 && {name} <= {last} {{ {} }} else {{ {plain} }})", element(&subscripts))
    }

    /// A slice that takes `length` elements of an axis of at least that size.
    pub(super) fn slice(&mut self, size: usize, length: usize) -> String {
        if length == 0 {
            return format!("{size}:{}", self.choices.below(size + 1));
        }
        let stride =
            Some(self.choices.pick(&[1, 1, 2, 3])).filter(|stride| stride * (length - 1) < size).unwrap_or(1);
        let extent = stride * (length - 1) + 1;
        if stride == 1 && self.choices.chance(10) {
            let start = self.frame.indices.last().filter(|index| index.high + length <= size + 1);
            if let Some(start) = start {
                return format!("{0}:{0} + {length}", start.name);
            }
        }
        let first = self.choices.below(size - extent + 1);
        let end = first + extent;
        let unless =
            |is_left_out: bool, bound: i64| if is_left_out { String::new() } else { bound.to_string() };
        if self.choices.chance(20) {
            return format!("{}:{}:-{stride}", end - 1, unless(first == 0, first as i64 - 1));
        }
        let stop = if self.choices.chance(50) { end as i64 - size as i64 } else { end as i64 };
        let step = if stride == 1 { String::new() } else { format!(":{stride}") };
        format!("{}:{}{step}", unless(first == 0, first as i64), unless(end == size, stop))
    }

    /// Slices for all axes of a tensor, which leave the shape `window`.
    pub(super) fn slices(&mut self, shape: &[usize], window: &[usize]) -> String {
        format!("[{}]", join(shape.iter().zip(window).map(|(&size, &length)| self.slice(size, length))))
    }
}
