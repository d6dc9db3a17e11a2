//! Calls of the library, the extended types, and subscripts with several index tensors.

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
        // The reference takes long over a sorting network.
        forms.extend(if want.count() <= 300 {
            &["sort(#, @)", "take_along_axis(#, argsort(#, @), @)"][..]
        } else {
            &[]
        });
        forms.extend(if want.rank() > 1 { &["tril(#)", "triu(#, -1)"][..] } else { &[] });
        forms.extend(if want.element != Element::Bool && want.kind == Kind::Any {
            &["sign(#)"][..]
        } else {
            &[]
        });
        let call = self.choices.pick(&forms).replace('@', &axis.to_string());
        Some(self.with_operands(call, want))
    }

    /// Computes in a type that is stored as another, and casts back.
    pub(super) fn extended_type(&mut self, want: &Want) -> Option<String> {
        if want.kind != Kind::Any || !self.can_afford(50 * want.count()) {
            return None;
        }
        let (types, forms): (&[_], &[_]) = if want.is_float() {
            (
                &["f16", "bf16"],
                &["@(#)", "@(#) - @(#)", "real(complex(#, #) * complex(#, #))", "imag(complex(#, #) - 2j)"],
            )
        } else {
            let forms = &[
                "@(#) // (@(#) | 1)",
                "@(#) % 7",
                "@(#) >> 3",
                "maximum(@(#), @(#))",
                "@(#) < @(#)",
                "@(f32(#))",
            ];
            (&["u16", "u32", "u64"], forms)
        };
        let form = self.choices.pick(forms).replace('@', self.choices.pick(types));
        Some(format!("{}({})", want.element, self.with_operands(form, want)))
    }

    fn with_operands(&mut self, mut form: String, want: &Want) -> String {
        while form.contains('#') {
            form = form.replacen('#', &self.expr(want), 1);
        }
        form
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
