//! Calls from generated code into libc and runtime/program.h, and the data that those calls need.

use crate::diagnostics::Place;
use crate::dialect::attributes::SITES;
use crate::ir::{Attribute, Builder, Location, Module, Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// Adds declarations, strings and sites to a module as they are first needed.
pub struct Runtime<'m> {
    module: &'m Module,
    symbols: FxHashSet<String>,
    texts: FxHashMap<String, String>,
    sites: Vec<Attribute<'m>>,
    site_numbers: FxHashMap<Vec<Attribute<'m>>, usize>,
}

impl<'m> Runtime<'m> {
    pub fn new(module: &'m Module) -> Self {
        let symbols = module.body().ops().into_iter().filter_map(Op::symbol_name).map(String::from).collect();
        let sites = module.op().attribute(SITES).and_then(Attribute::as_array).unwrap_or_default();
        let site_numbers = sites.iter().map(|&site| vec![site]).zip(0..).collect();
        Self { module, symbols, texts: FxHashMap::default(), sites, site_numbers }
    }

    /// A place for new functions and globals, which belong to no line.
    pub fn top_level(&self) -> Builder<'m> {
        Builder::at_end(self.module, self.module.body(), Location::unknown(self.module))
    }

    /// Calls a function whose type is that of its arguments and `result`. A memref counts as a pointer.
    pub fn call(
        &mut self,
        at: Builder<'m>,
        name: &str,
        arguments: &[Value<'m>],
        result: Option<Type<'m>>,
    ) -> Op<'m> {
        self.call_variadic(at, name, arguments, None, result)
    }

    /// Calls a function that takes `fixed`, and any number of `more` if that is given.
    pub fn call_variadic(
        &mut self,
        at: Builder<'m>,
        name: &str,
        fixed: &[Value<'m>],
        more: Option<&[Value<'m>]>,
        result: Option<Type<'m>>,
    ) -> Op<'m> {
        let input = |value: &Value<'m>| {
            if value.ty().is_memref() { Type::llvm_pointer(self.module) } else { value.ty() }
        };
        let inputs: Vec<_> = fixed.iter().map(input).collect();
        let ty = Attribute::of_type(Type::llvm_function(self.module, &inputs, result, more.is_some()));
        if self.symbols.insert(name.to_owned()) {
            (self.top_level().op("llvm.func").region(None))
                .attribute("sym_name", Attribute::string(self.module, name))
                .attribute("function_type", ty)
                .build();
        }
        (at.op("llvm.call").results(result))
            .operand_segments(&[&[fixed, more.unwrap_or_default()].concat(), &[]])
            .attribute("callee", Attribute::symbol(self.module, name))
            .attribute("var_callee_type", more.map(|_| ty))
            .attribute("op_bundle_sizes", Attribute::i32_array(self.module, &[]))
            .build()
    }

    /// The address of a constant C string. Equal texts are stored once.
    pub fn text(&mut self, at: Builder<'m>, text: &str) -> Value<'m> {
        if !self.texts.contains_key(text) {
            let name = self.fresh_symbol("text");
            let bytes = Type::llvm_array(Type::integer(self.module, 8), text.len() + 1);
            (self.top_level().op("llvm.mlir.global").region(None))
                .attribute("sym_name", Attribute::string(self.module, &name))
                .attribute("global_type", Attribute::of_type(bytes))
                .attribute("value", Attribute::string(self.module, &format!("{text}\0")))
                .attribute("constant", Attribute::unit(self.module))
                .attribute("linkage", Attribute::llvm_private_linkage(self.module))
                .build();
            self.texts.insert(text.to_owned(), name);
        }
        at.address_of(&self.texts[text])
    }

    /// A symbol that begins with `stem` and that nothing else has.
    pub fn fresh_symbol(&mut self, stem: &str) -> String {
        let mut candidates = (self.symbols.len()..).map(|number| format!("{stem}.{number}"));
        candidates.find(|name| self.symbols.insert(name.clone())).expect("the numbers do not run out")
    }

    /// The number by which the runtime reports the builder's location.
    pub fn site(&mut self, at: Builder<'m>) -> Value<'m> {
        self.first_site(at, &[Vec::new()])
    }

    /// The first of a row of such numbers, with one for each chain of calls that leads to the function.
    pub fn first_site(&mut self, at: Builder<'m>, chains: &[Vec<Place<'m>>]) -> Value<'m> {
        let (module, own) = (self.module, at.location.chain());
        let written = |&Place { file, line, column }: &Place| {
            [
                Attribute::string(module, file),
                Attribute::i64(module, line.into()),
                Attribute::i64(module, column.into()),
            ]
        };
        let site = |calls: &Vec<Place>| {
            Attribute::array(module, &Vec::from_iter(own.iter().chain(calls).flat_map(written)))
        };
        let first = *self.site_numbers.entry(chains.iter().map(site).collect()).or_insert_with_key(|row| {
            self.sites.extend(row);
            self.sites.len() - row.len()
        });
        at.whole_number(Type::integer(module, 32), first as i64)
    }
}

impl Drop for Runtime<'_> {
    fn drop(&mut self) {
        if !self.sites.is_empty() {
            self.module.op().set_attribute(SITES, Attribute::array(self.module, &self.sites));
        }
    }
}

/// The places of each site, in the order of their numbers.
pub fn sites(module: &Module) -> Vec<Vec<Place<'_>>> {
    fn place<'m>(written: &[Attribute<'m>]) -> Option<Place<'m>> {
        let [file, line, column] = written else { return None };
        let file = file.as_str().filter(|file| !file.is_empty())?;
        Some(Place { file, line: line.as_integer()? as u32, column: column.as_integer()? as u32 })
    }
    let sites = module.op().attribute(SITES).and_then(Attribute::as_array).unwrap_or_default();
    sites
        .into_iter()
        .map(|site| site.as_array().unwrap_or_default().chunks(3).filter_map(place).collect())
        .collect()
}
