//! The built-in functions: their names, their arguments, and the ones with effects.

use super::call::{Callable, Outcome};
use super::constant::Array;
use super::derive::Mode;
use super::names::suggestion;
use super::operand::Operand;
use super::tree::{ExprKind, StatementKind};
use super::{Analyzer, Checked, arithmetic, build, counted, fail, library, printing, reduction, shaping};
use crate::diagnostics::Span;
use crate::model::{Element, Elementwise, Reduction};
use crate::syntax::ast::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    Elementwise(Elementwise),
    Reduction(Reduction),
    Cast(Element),
    Clip,
    Cumsum,
    Transpose,
    Reshape,
    Concat,
    Shape,
    Len,
    /// Only the library can name it.
    IsConstant,
    /// Likewise. It makes a complex tensor of two float ones of the same type.
    Pair,
    /// Likewise, these two. `derive/surface.rs` describes them.
    OfFirst,
    Derivative(Mode),
    Dtype,
    Zeros,
    Ones,
    Full,
    Eye,
    Arange,
    Print,
    Println,
    Printf,
    Assert,
    Exit,
}

struct Signature {
    name: &'static str,
    /// The least and the most positional arguments, without an element type at the end.
    count: (usize, usize),
    keywords: &'static [&'static str],
}

const MANY: usize = usize::MAX;

impl Builtin {
    pub fn all() -> impl Iterator<Item = Self> {
        use Builtin::*;
        let others = [
            Clip, Cumsum, Transpose, Reshape, Concat, Shape, Len, Dtype, Zeros, Ones, Full, Eye, Arange,
            Print, Println, Printf, Assert, Exit,
        ];
        let elementwise = crate::model::Elementwise::ALL.iter().copied().filter(|op| op.is_builtin());
        let reductions = crate::model::Reduction::ALL.map(Reduction);
        elementwise
            .map(Elementwise)
            .chain(reductions)
            .chain(Element::ALL.iter().copied().map(Cast))
            .chain(others)
    }

    /// The one that code at `span` knows by this name.
    pub fn named(name: &str, span: Span) -> Option<Self> {
        let private = [
            Self::IsConstant,
            Self::Pair,
            Self::OfFirst,
            Self::Derivative(Mode::Forward),
            Self::Derivative(Mode::Reverse),
            Self::Elementwise(Elementwise::ToBits),
            Self::Elementwise(Elementwise::FromBits),
        ];
        Self::all()
            .chain(private.into_iter().filter(|_| library::contains(span)))
            .find(|builtin| builtin.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.signature().name
    }

    fn signature(self) -> Signature {
        let (name, count, keywords): (_, _, &[_]) = match self {
            Self::Elementwise(op) => (op.name(), (op.arity(), op.arity()), &[]),
            Self::Reduction(op) => (op.name(), (1, 1), &["axis", "keepdims"]),
            Self::Cast(element) => (element.name(), (1, 1), &[]),
            Self::Clip => ("clip", (3, 3), &[]),
            Self::Cumsum => ("cumsum", (1, 1), &["axis"]),
            Self::Transpose => ("transpose", (1, 2), &[]),
            Self::Reshape => ("reshape", (2, 2), &[]),
            Self::Concat => ("concat", (1, MANY), &["axis"]),
            Self::Shape => ("shape", (1, 1), &[]),
            Self::Len => ("len", (1, 1), &[]),
            Self::IsConstant => ("_is_constant", (1, 1), &[]),
            Self::Pair => ("_pair", (2, 2), &[]),
            Self::OfFirst => ("_of_first", (2, 2), &[]),
            Self::Derivative(Mode::Forward) => ("_forward", (3, 3), &["value", "quiet"]),
            Self::Derivative(Mode::Reverse) => ("_reverse", (2, 3), &["value", "quiet"]),
            Self::Dtype => ("dtype", (1, 1), &[]),
            Self::Zeros => ("zeros", (1, 1), &["dtype"]),
            Self::Ones => ("ones", (1, 1), &["dtype"]),
            Self::Full => ("full", (2, 2), &["dtype"]),
            Self::Eye => ("eye", (1, 2), &["dtype"]),
            Self::Arange => ("arange", (1, 3), &["dtype"]),
            Self::Print => ("print", (1, 1), &[]),
            Self::Println => ("println", (0, MANY), &[]),
            Self::Printf => ("printf", (1, MANY), &[]),
            Self::Assert => ("assert", (1, 2), &[]),
            Self::Exit => ("exit", (1, 1), &[]),
        };
        Signature { name, count, keywords }
    }

    fn check(self, arguments: &Arguments, span: Span) -> Checked<()> {
        let Signature { name, count: (least, most), keywords } = self.signature();
        let given = arguments.positional.len();
        if !(least..=most).contains(&given) {
            let wanted = match most {
                MANY => format!("at least {}", counted(least, "argument")),
                _ if most == least => counted(least, "argument"),
                _ => format!("{least} to {most} arguments"),
            };
            let hint = match self {
                Self::Reduction(Reduction::Max | Reduction::Min) if given == 2 => {
                    format!("; write `axis=` before an axis, or use `{name}imum` to compare two values")
                }
                _ if given > most && keywords.contains(&"axis") => "; write `axis=` before an axis".into(),
                _ if given > most && keywords.contains(&"dtype") => {
                    "; only an element type, such as `f32`, may follow".into()
                }
                _ => String::new(),
            };
            return fail(span, format!("`{name}` takes {wanted}, not {given}{hint}"));
        }
        match arguments.keywords.iter().find(|(keyword, _)| !keywords.contains(&keyword.text.as_str())) {
            Some((Name { text, span }, _)) => {
                let hint = suggestion(text, keywords.iter().copied());
                fail(*span, format!("`{name}` has no keyword `{text}`{hint}"))
            }
            None => Ok(()),
        }
    }
}

#[derive(Default)]
pub struct Arguments<'a> {
    pub positional: Vec<Operand>,
    pub keywords: Vec<(&'a Name, Operand)>,
}

impl Arguments<'_> {
    pub fn keyword(&self, name: &str) -> Option<&Operand> {
        self.keywords.iter().find(|(keyword, _)| keyword.text == name).map(|(_, value)| value)
    }

    /// The next positional argument, which the signature guarantees.
    pub fn next(&mut self) -> Operand {
        self.positional.remove(0)
    }
}

impl Analyzer<'_> {
    pub fn call_builtin(
        &mut self,
        builtin: Builtin,
        mut arguments: Arguments,
        span: Span,
    ) -> Checked<Outcome> {
        let takes_element = builtin.signature().keywords.contains(&"dtype");
        let element = if takes_element { self.element_argument(&mut arguments)? } else { None };
        builtin.check(&arguments, span)?;
        let written = format!("`{}`", builtin.name());
        let (axis, keepdims) = (arguments.keyword("axis").cloned(), arguments.keyword("keepdims").cloned());
        let (axis, keepdims) = (axis.as_ref(), keepdims.as_ref());
        let typed = match builtin {
            Builtin::Print | Builtin::Println | Builtin::Printf => {
                self.functions.note_print(self.frame.function, span);
                return printing::print(builtin, arguments.positional, span).map(Outcome::Effect);
            }
            Builtin::Assert => return assertion(arguments, span),
            Builtin::Exit => {
                let code = arguments.next().scalar_index("an exit code")?;
                return Ok(Outcome::Effect(StatementKind::Exit(code)));
            }
            Builtin::Elementwise(op) => {
                return arithmetic::elementwise(op, arguments.positional, &written, span).map(Outcome::Value);
            }
            Builtin::Clip => return arithmetic::clip(arguments.positional, span).map(Outcome::Value),
            Builtin::Shape => return shaping::shape_of(arguments.next(), span).map(Outcome::Value),
            Builtin::Len => return shaping::first_length(arguments.next(), span).map(Outcome::Value),
            Builtin::IsConstant => {
                let is_constant = matches!(arguments.next(), Operand::Constant(..));
                return Ok(Outcome::Value(Operand::array(Array::bool(is_constant), span)));
            }
            Builtin::OfFirst => {
                return self.of_first(arguments.next(), arguments.next(), span).map(Outcome::Value);
            }
            Builtin::Derivative(mode) => return self.derivative(mode, arguments, span),
            Builtin::Dtype => {
                return self
                    .element_value(arguments.next().tensor(&written)?.element, span)
                    .map(Outcome::Value);
            }
            Builtin::Pair => Ok(build::complex(arguments.next().settle()?, arguments.next().settle()?)),
            Builtin::Cast(element) => arithmetic::cast(arguments.next(), element, span),
            Builtin::Reduction(op) => reduction::reduce(op, arguments.next(), axis, keepdims, span),
            Builtin::Cumsum => reduction::cumsum(arguments.next(), axis, span),
            Builtin::Transpose => shaping::transpose(arguments.next(), arguments.positional.first(), span),
            Builtin::Reshape => self.reshape(arguments.next(), arguments.next(), span),
            Builtin::Concat => match &arguments.positional[..] {
                [list] if list.tensor_type().is_some_and(|ty| ty.shape.len() > 1) => {
                    let axis = axis.cloned().unwrap_or(Operand::array(Array::whole(0), span));
                    return self.call_library("_join_items", vec![arguments.next(), axis], span);
                }
                _ => shaping::concat(arguments.positional, axis, span),
            },
            Builtin::Zeros => {
                self.full(arguments.next(), Operand::array(Array::whole(0), span), element, span)
            }
            Builtin::Ones => {
                self.full(arguments.next(), Operand::array(Array::whole(1), span), element, span)
            }
            Builtin::Full => self.full(arguments.next(), arguments.next(), element, span),
            Builtin::Eye => self.eye(arguments.positional, element, span),
            Builtin::Arange => return self.arange(arguments.positional, element, span),
        };
        Ok(Outcome::Value(Operand::Typed(typed?)))
    }

    /// An element type as a value, which is the function that casts to it.
    pub fn element_value(&mut self, element: Element, span: Span) -> Checked<Operand> {
        self.function_value(Callable::Builtin(Builtin::Cast(element)), Vec::new(), span)
    }

    pub fn as_element(&self, operand: &Operand) -> Option<Element> {
        match self.callables.get(operand.callable()?) {
            Callable::Builtin(Builtin::Cast(element)) => Some(*element),
            _ => None,
        }
    }

    /// Takes the element type that ends a creation's arguments, if there is one.
    fn element_argument(&self, arguments: &mut Arguments) -> Checked<Option<Element>> {
        let as_element = |operand: &Operand| self.as_element(operand);
        match arguments.keyword("dtype") {
            Some(given) if as_element(given).is_none() => {
                fail(given.span(), format!("`dtype` must be an element type such as `f32`, not {given}"))
            }
            Some(given) => Ok(as_element(given)),
            None => Ok(arguments
                .positional
                .pop_if(|last| as_element(last).is_some())
                .as_ref()
                .and_then(as_element)),
        }
    }
}

fn assertion(mut arguments: Arguments, span: Span) -> Checked<Outcome> {
    let condition = arguments.next().condition()?.settle()?;
    let message = match arguments.positional.pop() {
        Some(message) if message.is_string() => message.settle()?,
        Some(other) => {
            return fail(other.span(), format!("an assertion's message must be a string, not {other}"));
        }
        None => build::string("the condition is false", span),
    };
    if let (Some(false), ExprKind::String(why)) = (build::constant_scalar(&condition), &message.kind)
        && library::contains(span)
    {
        return fail(span, &**why);
    }
    Ok(Outcome::Effect(StatementKind::Assert(condition, message)))
}
