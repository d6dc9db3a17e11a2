//! What `:help` and an editor say of a name: how it is used, and its comment.

use super::{Builtin, library};
use crate::diagnostics::{Sources, Span};
use crate::model::{Elementwise, Reduction};

pub struct Entry {
    pub usage: String,
    pub meaning: String,
}

impl Entry {
    /// For the definition that `span` covers. Its comment is the lines of `#` just above it.
    pub fn at(sources: &Sources, span: Span) -> Self {
        let (text, start) = sources.text_around(span);
        Self::in_text(text, start, start + (span.end - span.start) as usize)
    }

    fn in_text(text: &str, start: usize, end: usize) -> Self {
        let (above, before) = text[..start].rsplit_once('\n').unwrap_or(("", &text[..start]));
        let lines = above
            .rsplit('\n')
            .map_while(|line| line.trim().strip_prefix('#'))
            .map(|it| it.trim_start_matches('#').trim());
        let mut lines = Vec::from_iter(lines.filter(|_| !before.contains([';', '{', '}'])));
        lines.reverse();
        Self {
            usage: Vec::from_iter(text[start..end].split_whitespace()).join(" "),
            meaning: lines.join("\n"),
        }
    }

    /// For a built-in, or a function of the library.
    pub fn of_given(name: &str) -> Option<Self> {
        if let Some((parameters, meaning)) = Builtin::named(name, Span::default()).map(describe) {
            return Some(Self { usage: format!("{name}({parameters})"), meaning: meaning.into() });
        }
        if let Some(meaning) = describe_constant(name) {
            return Some(Self { usage: name.into(), meaning: meaning.into() });
        }
        let Span { start, end } = library::functions().find(|it| it.name.text == name)?.span;
        let entry = Self::in_text(
            library::SOURCE,
            (start - library::START) as usize,
            (end - library::START) as usize,
        );
        let usage = entry
            .usage
            .replace("def ", "")
            .replace("_NONE", "none")
            .replace(": shape", "")
            .replace(" = ", "=");
        Some(Self { usage, ..entry })
    }
}

fn describe_constant(name: &str) -> Option<&'static str> {
    Some(match name {
        "pi" => "A circle's circumference over its diameter.",
        "inf" => "The float that is greater than all others.",
        "nan" => "The float that is not a number.",
        "true" | "false" => "A constant bool.",
        "newaxis" => "As a subscript, it adds an axis of size 1.",
        _ => return None,
    })
}

/// The parameters and the meaning.
fn describe(builtin: Builtin) -> (&'static str, &'static str) {
    use Builtin::*;
    match builtin {
        Elementwise(op) => describe_elementwise(op),
        Reduction(op) => ("x, axis=none, keepdims=false", describe_reduction(op)),
        Cast(_) => ("x", "`x` with this element type. A float becomes an integer by rounding towards zero."),
        Clip => ("x, low, high", "Each element, brought into the range from `low` to `high`."),
        Cumsum => ("x, axis=none", "The running totals along an axis, or of all the elements in order."),
        Transpose => ("x, axes=none", "The axes reversed, or in the order given."),
        Reshape => ("x, shape", "The same elements in another shape, of which one size may be -1."),
        Concat => ("a, b, …, axis=0", "The tensors joined along an axis."),
        Shape => ("x", "The list of its sizes."),
        Len => ("x", "The size of its first axis."),
        Dtype => ("x", "The type of its elements, which can be called to cast another value."),
        Zeros => ("shape, dtype=f64", "A tensor of zeros."),
        Ones => ("shape, dtype=f64", "A tensor of ones."),
        Full => ("shape, value, dtype=none", "A tensor filled with a value."),
        Eye => ("rows, columns=rows, dtype=f64", "A matrix with ones on its diagonal, and zeros elsewhere."),
        Arange => (
            "start=0, stop, step=1, dtype=none",
            "The numbers from `start` up to, but not including, `stop`.",
        ),
        Print => ("x", "Writes a string or a tensor, and ends no line of its own."),
        Println => ("a, b, …", "Writes its arguments with spaces between them, and ends the line."),
        Printf => ("format, a, b, …", "Writes scalars and strings as C's `printf` does."),
        Assert => ("condition, message=none", "Stops the program with an error unless the condition holds."),
        Exit => ("code", "Ends the program with this status."),
        IsConstant | Pair | OfFirst | Derivative(_) => ("…", "Only the library can call this."),
    }
}

fn describe_elementwise(op: Elementwise) -> (&'static str, &'static str) {
    use Elementwise::*;
    match op {
        Where => ("condition, a, b", "`a` where the condition holds, and `b` elsewhere."),
        Minimum => ("a, b", "The smaller of each pair of elements."),
        Maximum => ("a, b", "The larger of each pair of elements."),
        Atan2 => ("y, x", "The angle of each point, from -pi to pi."),
        Sqrt => ("x", "The square root of each element."),
        Exp => ("x", "e to the power of each element."),
        Log => ("x", "The natural logarithm of each element."),
        Log1p => ("x", "`log(1 + x)`, which stays accurate for small `x`."),
        Sin => ("x", "The sine of each angle, in radians."),
        Cos => ("x", "The cosine of each angle, in radians."),
        Tanh => ("x", "The hyperbolic tangent of each element."),
        Erf => ("x", "The error function of each element."),
        Abs => ("x", "The size of each element, without its sign."),
        Floor => ("x", "Each element rounded down."),
        Ceil => ("x", "Each element rounded up."),
        Round => ("x", "The nearest whole number to each element. A half goes to the even one."),
        IsNan => ("x", "Whether each element is NaN."),
        _ => ("x", "It works on each element by itself."),
    }
}

fn describe_reduction(op: Reduction) -> &'static str {
    match op {
        Reduction::Sum => "The total of all elements, or along the given axes.",
        Reduction::Prod => "The product of all elements, or along the given axes.",
        Reduction::Mean => "The average of all elements, or along the given axes.",
        Reduction::Max => "The greatest of all elements, or along the given axes.",
        Reduction::Min => "The least of all elements, or along the given axes.",
        Reduction::ArgMax => "The position of the first greatest element.",
        Reduction::ArgMin => "The position of the first least element.",
        Reduction::Any => "Whether some element is true.",
        Reduction::All => "Whether every element is true.",
    }
}
