//! Turns printing into loops around `printf`, and string literals into globals.
//!
//! ```text
//! toy.print %a : memref<2x3xf64>    =>    for i in 0:2 {
//!                                           for j in 0:3 { printf("%f ", a[i, j]) }
//!                                           printf("\n")
//!                                         }
//! ```
//!
//! The loops for each type are built once, in a function of their own.

use super::buffer::{Buffer, run_time_sizes};
use super::build::{error_at, forbid_inlining};
use super::runtime::Runtime;
use crate::ir::{Attribute, Builder, CmpfPredicate, CmpiPredicate, Error, Module, Op, Type, Value};
use crate::model::{Conversion, Element, Size};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Style {
    element: Element,
    /// What follows each element.
    separator: &'static str,
}

struct Printing<'m> {
    module: &'m Module,
    runtime: Runtime<'m>,
    printers: FxHashMap<(Type<'m>, Style), String>,
}

pub fn lower_prints(module: &Module) -> Result<(), Error> {
    let mut printing = Printing { module, runtime: Runtime::new(module), printers: FxHashMap::default() };
    for op in module.op().walk() {
        let at = Builder::before(module, op);
        match op.name() {
            "toy.print" if op.attribute("format").is_some() => {
                printing.print_converted(at, op)?;
                module.erase(op);
            }
            "toy.print" => {
                let printer = printing.printer_for(op)?;
                let sizes = if op.operand(0).ty().is_memref() {
                    run_time_sizes(op.operand(0), op)?
                } else {
                    Vec::new()
                };
                at.func_call(&printer, &[op.operands(), sizes].concat(), &[]);
                module.erase(op);
            }
            "toy.print_string" => {
                let format = printing.runtime.text(at, "%s");
                let text = at.op("llvm.inttoptr").operand(op.operand(0)).value(format.ty());
                printing.printf(at, format, &[text]);
                module.erase(op);
            }
            "toy.string_address" => {
                let text = op.attribute("value").and_then(Attribute::as_str);
                let text =
                    printing.runtime.text(at, text.ok_or_else(|| error_at(op, "a string must be UTF-8"))?);
                module.replace(op, &[at.op("llvm.ptrtoint").operand(text).value(op.result(0).ty())]);
            }
            _ => {}
        }
    }
    Ok(())
}

/// The Toy type of data that is stored as `stored`, given the op's `element` attribute.
pub fn stated_element(op: Op, stored: Type) -> Option<Element> {
    match (stored.as_element()?, op.attribute("element").and_then(Attribute::as_str)) {
        (Element::I8, Some("u8")) => Some(Element::U8),
        (Element::I8, Some("bool")) => Some(Element::Bool),
        (element, _) => Some(element),
    }
}

impl<'m> Printing<'m> {
    fn print_converted(&mut self, at: Builder<'m>, print: Op<'m>) -> Result<(), Error> {
        let value = print.operand(0);
        let conversion = print.attribute("format").and_then(Attribute::as_str).and_then(Conversion::parse);
        let fits = |it: &Conversion| {
            value.ty() == Type::of_element(self.module, it.element().unwrap_or(Element::I64))
        };
        let conversion =
            conversion.filter(fits).ok_or_else(|| error_at(print, "the format does not suit the value"))?;
        let format = self.runtime.text(at, &conversion.to_string());
        let argument = match conversion.element() {
            None => at.op("llvm.inttoptr").operand(value).value(format.ty()),
            Some(Element::F64) => {
                // C would show a NaN's sign.
                let is_nan = at.arith_cmpf(CmpfPredicate::Uno, value, value);
                let unsigned = at.op("llvm.intr.fabs").operand(value).value(value.ty());
                at.op("llvm.select").operands([is_nan, unsigned, value]).value(value.ty())
            }
            Some(_) => value,
        };
        self.printf(at, format, &[argument]);
        Ok(())
    }

    /// The name of a function that does what `print` asks.
    fn printer_for(&mut self, print: Op<'m>) -> Result<String, Error> {
        let ty = print.operand(0).ty();
        let element = stated_element(print, ty.element_type()).filter(|_| !ty.is_tensor());
        let element =
            element.ok_or_else(|| error_at(print, format!("{ty} cannot be printed at this stage")))?;
        let style = Style { element, separator: if print.attribute("bare").is_some() { "" } else { " " } };
        if let Some(name) = self.printers.get(&(ty, style)) {
            return Ok(name.clone());
        }
        let top_level = self.runtime.top_level();
        let body = top_level.new_block(&[ty]);
        let at = top_level.inside(body);
        if ty.is_memref() {
            let index = Type::index(self.module);
            let size = |size: &Size| {
                size.known().map_or_else(
                    || body.add_argument(index, at.location),
                    |size| at.whole_number(index, size as i64),
                )
            };
            let sizes: Vec<_> = Buffer::of(ty, print)?.shape.iter().map(size).collect();
            let memref = if ty.dynamic_sizes() == 0 {
                body.argument(0)
            } else {
                at.memref_view(body.argument(0), ty, &body.arguments()[1..])
            };
            self.print_axes(at, style, memref, &sizes, &[]);
        } else {
            self.print_scalar(at, style, body.argument(0));
        }
        at.func_return(&[]);
        let name = self.runtime.fresh_symbol("print");
        // Next to `printf` a call is free, while inlining each one would slow compilation.
        forbid_inlining(self.module, top_level.func_procedure(&name, body));
        self.printers.insert((ty, style), name.clone());
        Ok(name)
    }

    /// Prints the part of `memref` that lies at `indices`, whose shape is `sizes`.
    fn print_axes(
        &mut self,
        at: Builder<'m>,
        style: Style,
        memref: Value<'m>,
        sizes: &[Value<'m>],
        indices: &[Value<'m>],
    ) {
        let Some((&size, inner_sizes)) = sizes.split_first() else {
            return self.print_scalar(at, style, at.memref_load(memref, indices));
        };
        at.count_up(at.whole_number(size.ty(), 0), size, |inside, index| {
            self.print_axes(inside, style, memref, inner_sizes, &[indices, &[index]].concat());
            if !inner_sizes.is_empty() {
                let newline = self.runtime.text(inside, "\n");
                self.printf(inside, newline, &[]);
            }
        });
    }

    fn print_scalar(&mut self, at: Builder<'m>, style: Style, value: Value<'m>) {
        let mut format = |text: &str| self.runtime.text(at, &format!("{text}{}", style.separator));
        let choose = |condition, yes: Value<'m>, no| {
            at.op("llvm.select").operands([condition, yes, no]).value(yes.ty())
        };
        let widen = |name, element| match Type::of_element(at.module, element) {
            wide if wide == value.ty() => value,
            wide => at.op(name).operand(value).value(wide),
        };
        let (format, argument) = match style.element {
            Element::Bool => {
                let is_true = at.arith_cmpi(CmpiPredicate::Ne, value, at.whole_number(value.ty(), 0));
                (choose(is_true, format("true"), format("false")), None)
            }
            Element::F32 | Element::F64 => {
                // C would show a NaN's sign.
                let is_nan = at.arith_cmpf(CmpfPredicate::Uno, value, value);
                (choose(is_nan, format("nan"), format("%f")), Some(widen("arith.extf", Element::F64)))
            }
            Element::U8 => (format("%lld"), Some(widen("arith.extui", Element::I64))),
            _ => (format("%lld"), Some(widen("arith.extsi", Element::I64))),
        };
        self.printf(at, format, argument.as_slice());
    }

    fn printf(&mut self, at: Builder<'m>, format: Value<'m>, arguments: &[Value<'m>]) {
        let int32 = Type::integer(self.module, 32);
        let count = self.runtime.call_variadic(at, "printf", &[format], Some(arguments), Some(int32));
        self.runtime.call(at, "rt.check_printed", &count.results(), None);
    }
}
