//! The module's globals and C declarations, each made once.

use crate::dialect::Function;
use crate::dialect::attributes;
use crate::ir::{Attribute, Block, Builder, Location, Module, Op, Type};
use crate::loops::{Map, Set};
use crate::model::{Tensor, shape};

pub struct Symbols<'m> {
    pub module: &'m Module,
    taken: Set<String>,
    globals: Map<Attribute<'m>, String>,
    externs: Map<(String, Type<'m>), String>,
}

/// A private `func.func`.
pub fn function<'m>(at: Builder<'m>, name: &str, signature: Type<'m>, body: Option<Block<'m>>) -> Op<'m> {
    at.op("func.func")
        .attribute("sym_name", Attribute::string(at.module, name))
        .attribute("function_type", Attribute::of_type(signature))
        .attribute("sym_visibility", Attribute::string(at.module, "private"))
        .region(body)
        .build()
}

impl<'m> Symbols<'m> {
    pub fn new(module: &'m Module) -> Self {
        let taken = Function::all(module).into_iter().map(|function| function.name().to_owned()).collect();
        Self { module, taken, globals: Map::default(), externs: Map::default() }
    }

    fn unique(&mut self, stem: &str) -> String {
        let names = (self.globals.len() + self.externs.len()..).map(|number| format!("{stem}.{number}"));
        names.into_iter().find(|name| self.taken.insert(name.clone())).expect("numbers do not run out")
    }

    fn at_end(&self, location: Location<'m>) -> Builder<'m> {
        Builder::at_end(self.module, self.module.body(), location)
    }

    pub fn global(&mut self, tensor: &Tensor, ty: Type<'m>, location: Location<'m>) -> Attribute<'m> {
        let module = self.module;
        let contents =
            Attribute::dense(Type::tensor(ty.element_type(), &shape::of(tensor.shape())), &tensor.to_bytes());
        if !self.globals.contains_key(&contents) {
            let name = self.unique("constant");
            self.at_end(location)
                .op("memref.global")
                .attribute("sym_name", Attribute::string(module, &name))
                .attribute("sym_visibility", Attribute::string(module, "private"))
                .attribute("type", Attribute::of_type(ty))
                .attribute("initial_value", contents)
                .attribute("constant", Attribute::unit(module))
                .build();
            self.globals.insert(contents, name);
        }
        Attribute::symbol(module, &self.globals[&contents])
    }

    pub fn c_function(&mut self, symbol: &str, signature: Type<'m>, location: Location<'m>) -> Attribute<'m> {
        let key = (symbol.to_owned(), signature);
        if !self.externs.contains_key(&key) {
            let name = self.unique(symbol);
            let declaration = function(self.at_end(location), &name, signature, None);
            declaration.set_attribute(attributes::EXTERN, Attribute::string(self.module, symbol));
            self.externs.insert(key.clone(), name);
        }
        Attribute::symbol(self.module, &self.externs[&key])
    }
}
