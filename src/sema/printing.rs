//! `print`, `println` and `printf`.

use super::arithmetic::not_for_complex;
use super::builtin::Builtin;
use super::constant::Constant;
use super::operand::Operand;
use super::tree::{Expr, StatementKind};
use super::{Checked, build, counted, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::format::{self, Piece};
use crate::model::{Conversion, Element, Elementwise, Style};

pub fn print(builtin: Builtin, values: Vec<Operand>, span: Span) -> Checked<StatementKind> {
    if builtin == Builtin::Printf {
        return printf(values, span);
    }
    let printable = |value: Operand| {
        if !value.is_string() && value.tensor_type().is_none() {
            return fail(value.span(), format!("only numbers and strings can be printed, not {value}"));
        }
        value.settle()
    };
    let mut values = values.into_iter().map(printable).collect::<Checked<Vec<_>>>()?;
    Ok(if builtin == Builtin::Print {
        StatementKind::Print(values.remove(0))
    } else {
        StatementKind::Println(values)
    })
}

fn printf(mut values: Vec<Operand>, span: Span) -> Checked<StatementKind> {
    let first = values.remove(0);
    let Operand::Constant(Constant::String(text), place) = &first else {
        return fail(first.span(), format!("the format of `printf` must be a constant string, not {first}"));
    };
    let pieces = format::pieces(text).map_err(|why| Diagnostic::at(*place, why))?;
    let wanted = pieces.iter().filter(|piece| matches!(piece, Piece::Conversion(_))).count();
    if wanted != values.len() {
        return fail(span, format!("this format takes {}, not {}", counted(wanted, "value"), values.len()));
    }
    let mut values = values.into_iter();
    let parts = pieces.into_iter().map(|piece| match piece {
        Piece::Text(text) => Ok((build::string(text, *place), Style::Spaced)),
        Piece::Conversion(it) => {
            let value = values.next().expect("they were counted");
            let is_past_i64 = value.tensor_type().is_some_and(|ty| ty.element == Element::U64);
            Ok((converted(value, it)?, Style::Converted(if is_past_i64 { it.unsigned() } else { it })))
        }
    });
    let (values, styles) = parts.collect::<Checked<_>>()?;
    Ok(StatementKind::Printf(values, styles))
}

/// A value in the type that its conversion takes.
fn converted(value: Operand, conversion: Conversion) -> Checked<Expr> {
    let (span, written) = (value.span(), conversion.to_string().replace("ll", ""));
    let own = value.tensor_type().filter(|ty| ty.shape.is_empty()).map(|ty| ty.element);
    match (conversion.element(), own) {
        (None, _) if value.is_string() => value.settle(),
        (None, _) => fail(span, format!("`{written}` prints a string, not {value}")),
        (_, Some(own)) if own.is_complex() => fail(span, not_for_complex(&format!("`{written}`"))),
        (_, None) => fail(span, format!("`{written}` prints one number, not {value}")),
        (Some(wanted), Some(own)) if own.is_float() && !wanted.is_float() && value.as_weak().is_none() => {
            fail(span, format!("`{written}` prints an integer, not {own}; use `%g`, or cast with `i64(…)`"))
        }
        // As in C, `%x` shows only the bits that the type has.
        (Some(wanted), Some(own)) if conversion.is_unsigned() && own.bytes() < wanted.bytes() => {
            let mask = build::integer((1 << (8 * own.bytes())) - 1, span);
            Ok(build::on_integers(Elementwise::And, value.into_element(Element::I64, span)?, mask))
        }
        (Some(wanted), _) => value.into_element(wanted, span),
    }
}
