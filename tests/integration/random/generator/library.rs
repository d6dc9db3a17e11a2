//! Calls of the library, and subscripts with several index tensors.

use super::Generator;
use super::types::{Kind, Want, join};
use toyc::Element;

impl Generator {
    /// Only functions whose results are exact, since the reference may add in another order.
    pub(super) fn library_call(&mut self, want: &Want) -> Option<String> {
        let axis = self.choices.below(want.rank().max(1));
        if want.rank() == 0 || !self.can_afford(200 * want.count()) {
            return None;
        }
        let mut forms = vec!["roll(#, 3, axis=@)", "roll(shift=-1, x=#)", "trunc(#)", "#[..., ::-1]"];
        forms.extend(["sort(#, @)", "take_along_axis(#, argsort(#, @), @)"]);
        forms.extend(if want.rank() > 1 { &["tril(#)", "triu(#, -1)"][..] } else { &[] });
        forms.extend(if want.element != Element::Bool && want.kind == Kind::Any {
            &["sign(#)"][..]
        } else {
            &[]
        });
        let mut call = self.choices.pick(&forms).replace('@', &axis.to_string());
        while call.contains('#') {
            call = call.replacen('#', &self.expr(want), 1);
        }
        Some(call)
    }

    /// Picks each element from a matrix by its row and its column.
    pub(super) fn paired_gather(&mut self, want: &Want) -> Option<String> {
        let sides = [2 + self.choices.below(5), 2 + self.choices.below(3)];
        let (matrix, index) = (self.expr(&want.shaped(&sides)), want.of(Element::I32));
        let indices = [index.clone(), self.narrower(&index)].map(|it| self.expr(&it));
        Some(format!(
            "{matrix}[{}]",
            join(indices.iter().zip(sides).map(|(index, side)| format!("{index} % {side}")))
        ))
    }
}
