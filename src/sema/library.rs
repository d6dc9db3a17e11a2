//! The standard library, which is written in Toy in `src/library` and parsed when a program first needs it.
//!
//! It sees only its own names, and a program sees only those of them that do not start with `_`. A library
//! function is specialised for each call in the program, and all its code is then placed at that call.
//!
//! Its functions differ from a program's in a few ways, so that they can behave as built-ins do:
//!
//! - A constant stays one when it is passed in, so `hypot(x, 1)` keeps `f32`. It also stays one when it is returned
//!   to another function of the library. `_is_constant(x)` tells which a value is.
//! - Anything can be compared with the string `_NONE`, which stands for an argument that was left out.
//! - A complex tensor has the fields `re` and `im`, and `_pair(re, im)` makes one.
//! - An `assert` of a constant that is false is a compile error.
//! - A parameter `size: shape` takes a list of sizes, and holds a tensor of that shape. So fixed sizes stay fixed.

use super::builtin::Arguments;
use super::call::Outcome;
use super::globals::Globals;
use super::operand::Operand;
use super::resolve::{Definition, Kind};
use super::{Analyzer, Checked};
use crate::diagnostics::Span;
use crate::syntax::{
    self,
    ast::{Item, Module, Prototype},
};
use std::sync::LazyLock;

pub const SOURCE: &str = concat!(
    include_str!("../library/common.toy"),
    include_str!("../library/types.toy"),
    include_str!("../library/complex.toy"),
    include_str!("../library/elementwise.toy"),
    include_str!("../library/shape.toy"),
    include_str!("../library/statistics.toy"),
    include_str!("../library/order.toy"),
    include_str!("../library/linear_algebra.toy"),
    include_str!("../library/signals.toy"),
    include_str!("../library/random.toy"),
    include_str!("../library/derivatives.toy"),
    include_str!("../library/rules.toy"),
);

/// How the default of an optional argument, such as `axis`, is displayed.
pub const NONE: &str = "\"none\"";

/// Its positions lie past those of any program.
pub const START: u32 = 1 << 31;
/// A place from which all its names are seen.
const INSIDE: Span = Span { start: START, end: START };

static MODULE: LazyLock<Module> = LazyLock::new(|| {
    syntax::parse_text(SOURCE, START).whole().unwrap_or_else(|errors| {
        let rest = errors[0].span.map_or(SOURCE, |span| &SOURCE[(span.start - START) as usize..]);
        panic!("the library does not parse: {}, at {rest:.60}", errors[0].message)
    })
});

pub fn contains(span: Span) -> bool {
    span.start >= START
}

/// The functions that a program can call.
pub fn functions() -> impl Iterator<Item = &'static Prototype> {
    let functions = MODULE
        .items
        .iter()
        .filter_map(|item| if let Item::Function(it) = item { Some(&it.prototype) } else { None });
    functions.filter(|it| !it.name.text.starts_with('_') && !it.name.text.contains(' '))
}

pub fn definition(name: &str) -> Option<(Span, Definition<'static>)> {
    let prototype = functions().find(|it| it.name.text == name)?;
    Some((prototype.name.span, Definition::new(&prototype.name.text, Kind::Function(prototype), None)))
}

impl<'a> Analyzer<'a> {
    /// The items that code at `span` is written among.
    pub fn globals_at(&mut self, span: Span) -> &mut Globals<'a> {
        match contains(span) {
            true => self.library.get_or_insert_with(|| Globals::of(&MODULE).expect("its names differ")),
            false => &mut self.globals,
        }
    }

    pub fn library_function(&mut self, name: &str) -> Option<super::call::Callable<'a>> {
        self.globals_at(INSIDE).function(name)
    }

    /// For a built-in, part of which is written in Toy.
    pub fn call_library(&mut self, name: &str, positional: Vec<Operand>, span: Span) -> Checked<Outcome> {
        let function = self.library_function(name).expect("the library has it");
        let callee = self.function_value(function, Vec::new(), span)?;
        self.apply(callee, Arguments { positional, keywords: Vec::new() }, span)
    }
}
