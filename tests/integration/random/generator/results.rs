//! The entry function, with the values that only it may compute: inexact ones, and one that may fail.

use super::types::{Kind, Want, join};
use super::{Accuracy, Generator, Program, data};
use toyc::Element;

impl Generator {
    pub(super) fn program(&mut self) -> Program {
        let data_seed = self.choices.below(1 << 16) as u64;
        self.frame.may_print = self.choices.chance(30);
        self.statements(72);

        let mut results = Vec::new();
        let mut overwritten_by = vec![None; self.frame.parameters.len()];
        let has_outs = self.choices.chance(30);
        // Values that are not returned are free to fuse into others.
        for (age, variable) in self.variables(|_| true).into_iter().enumerate() {
            let is_assigned = |line: &String| line.trim_start().starts_with(&variable.text);
            let is_local = !variable.text.starts_with('p');
            if age == 0 || self.frame.lines.iter().any(is_assigned) || is_local && self.choices.chance(50) {
                let suits = |&at: &usize| {
                    overwritten_by[at].is_none()
                        && self.frame.parameters[at].holds.with_kind(Kind::Any)
                            == variable.holds.with_kind(Kind::Any)
                };
                let candidates: Vec<_> =
                    (0..overwritten_by.len()).filter(suits).filter(|_| has_outs).collect();
                if let Some(argument) = self.choices.pick_any(&candidates) {
                    overwritten_by[argument] = Some(results.len());
                }
                results.push((variable.text, Accuracy::Exact));
            }
        }
        results.extend(self.frame.lists.iter().map(|list| (list.name.clone(), Accuracy::Exact)));
        if results.is_empty() || self.choices.chance(35) {
            results.push(self.nested(Self::inexact));
        }
        if self.choices.chance(15) {
            results.push((self.nested(Self::fallible), Accuracy::Exact));
        }
        self.line(format!("return {};", join(results.iter().map(|(text, _)| text))));

        let frame = std::mem::take(&mut self.frame);
        let parameters =
            frame.parameters.iter().map(|it| format!("{}: {}", it.text, self.annotation(&it.holds, true)));
        let parameters = join(parameters);
        self.define(format!("main({parameters})"), &frame);
        overwritten_by.resize(frame.parameters.len(), None);
        let arguments = frame.parameters.into_iter().zip(data_seed << 16..);
        Program {
            source: self.items.join("\n"),
            arguments: arguments.map(|(it, seed)| (it.text, data::tensor(&it.holds, seed))).collect(),
            results: results.into_iter().map(|(_, accuracy)| accuracy).collect(),
            overwritten_by,
            zero_signs_are_fixed: self.zero_signs_are_fixed,
        }
    }

    fn inexact(&mut self) -> (String, Accuracy) {
        let element = self.choices.pick(&[Element::F64, Element::F32]);
        if self.choices.chance(50) {
            let want = Want::any(element, &self.shape());
            let form = self.choices.pick(&[
                "exp(A)",
                "log(A)",
                "log1p(A)",
                "sin(A)",
                "cos(A)",
                "tanh(A)",
                "erf(A)",
                "atan2(A + 0, B + 0)",
                "(A + 0) ** B",
            ]);
            let form = form.replace('A', &self.expr(&want));
            return (
                if form.contains('B') { form.replace('B', &self.expr(&want)) } else { form },
                Accuracy::Function,
            );
        }
        let rows = self.size_beside(1).max(1);
        let columns = self.size_beside(rows).max(1);
        let mut forms = vec![
            "sum(A)",
            "sum(A * A, axis=0)",
            "mean(A, axis=1)",
            "exp(A - max(A, axis=1, keepdims=true)) / sum(exp(A), axis=1, keepdims=true)",
            "A / sqrt(mean(A * A, axis=-1, keepdims=true))",
            "transpose(A) @ (A @ A[0])",
        ];
        if self.can_afford(rows * rows.max(rows * columns / 16)) {
            forms.push("A @ transpose(A)");
        }
        let matrix = self.parameter(Want::any(element, &[rows, columns]).with_kind(Kind::Positive));
        (self.choices.pick(&forms).replace('A', &matrix.text), Accuracy::Sum)
    }

    /// Writes a statement that may fail, and gives the name of a value that depends on all of it.
    fn fallible(&mut self) -> String {
        let size = self.size_beside(8).max(1);
        let want = Want::any(Element::I64, &[size]);
        let (vector, other) = (self.expr(&want), self.expr(&want));
        let (vector, other) = (self.bind(&vector, want.clone()), self.bind(&other, want));
        let form = self.choices.pick(&[
            "var out = A[B[0]];",
            "var out = A[B % (N + 1)];",
            "var out = A // B;",
            "var out = zeros([B[0] % 5 - 1]);",
            "var out = A[B > 0] + B[A > 0];",
            "var out = max(A[B > 2]);",
            "var out = reshape(A[B > 0], [-1, 2]);",
            "var out = A % (B & 3);",
            "var out = A ** B;",
            "var out = sum(A[:B[0]]);",
            "var out = max(A[:B[0] & 1]);",
            "var out = sum(A[:B[0] & 1] * B[:A[0] & 1]);",
            "var out[i in 0:N] = A[i + (B[0] & 1)];",
            "var out = A; out[B % (N + 1)] += 1;",
            "var out = A; for i in 0:N { out[i + (B[0] & 1)] = B[i]; }",
            "var out = A; assert(B[0] > 3, \"too small\");",
            "var out = A; for i in 0:N { assert(B[i] != 1, \"one\"); out[i] = 1; } out[:] = B;",
            "var t = zeros([N, 2], i64); for i in 0:2 { for j in 0:N { t[i, j] = A[j]; } } var out = t + 1;",
        ]);
        self.line(form.replace('A', &vector).replace('B', &other).replace('N', &size.to_string()));
        "out".into()
    }
}
