//! Expressions that rearrange elements.

use super::Generator;
use super::types::{Want, join, on_axis};

impl Generator {
    pub(super) fn view(&mut self, want: &Want) -> Option<String> {
        let axis = self.choices.below(want.rank().max(1));
        let Some(&size) = want.shape.get(axis) else {
            return self.subscripted(want);
        };
        match self.choices.below(10) {
            0 | 1 => Some(self.transposed(want)),
            2 | 3 => {
                let whole = size * self.choices.pick(&[1, 1, 2]) + self.choices.below(3);
                let whole =
                    if self.can_afford(want.with_axis(axis, &[whole]).count()) { whole } else { size };
                Some(self.expr(&want.with_axis(axis, &[whole])) + &on_axis(axis, self.slice(whole, size)))
            }
            4 => self.subscripted(want),
            5 => {
                let index_shape = &want.shape[axis..want.rank().min(axis + 1 + self.choices.below(2))];
                let rest =
                    want.shaped(&[&want.shape[..axis], &want.shape[axis + index_shape.len()..]].concat());
                let rows = self.size_beside(rest.count()).max(1);
                Some(
                    self.expr(&rest.with_new_axis(axis, rows))
                        + &on_axis(axis, self.positions(index_shape, rows)),
                )
            }
            6 => Some(self.reshaped(want)),
            7 if size == 1 => Some(self.expr(&want.with_axis(axis, &[])) + &on_axis(axis, "newaxis")),
            8 if (1..=4).contains(&want.shape[0]) => {
                let item = want.with_axis(0, &[]);
                Some(format!("[{}]", join((0..want.shape[0]).map(|_| self.expr(&item)))))
            }
            _ => {
                let split = self.choices.below(size + 1);
                let parts = [split, size - split].map(|length| self.expr(&want.with_axis(axis, &[length])));
                Some(format!("concat({}, axis={axis})", join(parts)))
            }
        }
    }

    fn transposed(&mut self, want: &Want) -> String {
        if want.rank() < 3 {
            let reversed: Vec<_> = want.shape.iter().rev().copied().collect();
            return format!("transpose({})", self.expr(&want.shaped(&reversed)));
        }
        let axes = self.choices.permutation(want.rank());
        let mut operand = want.clone();
        for (&axis, &size) in axes.iter().zip(&want.shape) {
            operand.shape[axis] = size;
        }
        format!("transpose({}, [{}])", self.expr(&operand), join(axes))
    }

    fn subscripted(&mut self, want: &Want) -> Option<String> {
        let axis = self.choices.below(want.rank() + 1);
        let size = self.size_beside(want.count()).max(1);
        let position = if self.choices.chance(15) { "-1".to_owned() } else { self.position(size) };
        (want.rank() < 4).then(|| self.expr(&want.with_new_axis(axis, size)) + &on_axis(axis, position))
    }

    fn reshaped(&mut self, want: &Want) -> String {
        let count: usize = want.shape.iter().product();
        let factor = self.choices.pick(&[2, 3, 4]);
        let operand = match self.choices.below(3) {
            0 => vec![count],
            1 if count.is_multiple_of(factor) => vec![count / factor, factor],
            _ => self.choices.permutation(want.rank()).into_iter().map(|axis| want.shape[axis]).collect(),
        };
        format!("reshape({}, [{}])", self.expr(&want.shaped(&operand)), self.sizes(&want.shape))
    }
}
