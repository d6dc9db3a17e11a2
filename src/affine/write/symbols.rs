//! The module's globals and declarations, and the functions that spell out operations. Each is made once.

use super::{Style, Writing, element_attribute, new_function};
use crate::affine::Origins;
use crate::dialect::attributes;
use crate::ir::{Attribute, Block, Builder, Location, Module, Op, Type};
use crate::loops::{self, Access, Check, Function, Kernel, Map, Plan, Set};
use crate::model::{Element, Machine, Tensor, shape};

pub struct Symbols<'m> {
    pub module: &'m Module,
    taken: Set<String>,
    made: Map<Meaning<'m>, Attribute<'m>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Meaning<'m> {
    Constant(Attribute<'m>),
    Extern(String, Type<'m>),
    Failure { format: String, is_assertion: bool },
    Operation(loops::Op, Element),
    Handover(&'static str, Type<'m>),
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
    /// Takes over the constants and failures that the module has already.
    pub fn new(module: &'m Module) -> Self {
        let mut symbols = Self { module, taken: Set::default(), made: Map::default() };
        for op in module.body().ops() {
            let Some(name) = op.symbol_name() else { continue };
            let format = op.attribute(attributes::FAIL).and_then(Attribute::as_str);
            let is_assertion = op.attribute(attributes::GUARDS_VALUE).is_none();
            let meaning =
                (op.attribute("constant").and(op.attribute("initial_value")).map(Meaning::Constant))
                    .or(format.map(|format| Meaning::Failure { format: format.into(), is_assertion }));
            symbols.made.extend(meaning.map(|meaning| (meaning, Attribute::symbol(module, name))));
            symbols.taken.insert(name.into());
        }
        symbols
    }

    /// A name that no other symbol has.
    pub fn fresh(&mut self, stem: &str) -> String {
        let mut names = (self.made.len()..).map(|number| format!("{stem}.{number}"));
        names.find(|name| self.taken.insert(name.clone())).expect("numbers do not run out")
    }

    /// The symbol with this meaning. If there is none yet, `build` is given a name to make it with.
    fn once(
        &mut self,
        meaning: Meaning<'m>,
        stem: &str,
        build: impl FnOnce(&mut Self, &str),
    ) -> Attribute<'m> {
        if let Some(&symbol) = self.made.get(&meaning) {
            return symbol;
        }
        let name = self.fresh(stem);
        build(self, &name);
        *self.made.entry(meaning).or_insert(Attribute::symbol(self.module, &name))
    }

    fn at_end(&self, location: Location<'m>) -> Builder<'m> {
        Builder::at_end(self.module, self.module.body(), location)
    }

    pub fn global(&mut self, tensor: &Tensor, ty: Type<'m>, location: Location<'m>) -> Attribute<'m> {
        let module = self.module;
        // A constant of rank 0 has been given an axis.
        let sizes = if tensor.shape().is_empty() { &[1] } else { tensor.shape() };
        let contents =
            Attribute::dense(Type::tensor(ty.element_type(), &shape::of(sizes)), &tensor.to_bytes());
        self.once(Meaning::Constant(contents), "constant", |this, name| {
            (this.at_end(location).op("memref.global"))
                .attribute("sym_name", Attribute::string(module, name))
                .attribute("sym_visibility", Attribute::string(module, "private"))
                .attribute("type", Attribute::of_type(ty))
                .attribute("initial_value", contents)
                .attribute("constant", Attribute::unit(module))
                .build();
        })
    }

    pub fn c_function(&mut self, symbol: &str, signature: Type<'m>, location: Location<'m>) -> Attribute<'m> {
        self.once(Meaning::Extern(symbol.into(), signature), symbol, |this, name| {
            let declaration = function(this.at_end(location), name, signature, None);
            declaration.set_attribute(attributes::EXTERN, Attribute::string(this.module, symbol));
        })
    }

    /// A declaration that has `toy.gives` or `toy.takes`.
    pub fn handover(&mut self, attribute: &'static str, signature: Type<'m>) -> Attribute<'m> {
        self.once(
            Meaning::Handover(attribute, signature),
            attribute.trim_start_matches("toy."),
            |this, name| {
                let declaration =
                    function(this.at_end(Location::unknown(this.module)), name, signature, None);
                declaration.set_attribute(attribute, Attribute::unit(this.module));
            },
        )
    }

    /// A declaration, since MLIR's own tools could not parse an op of ours.
    pub fn failure(&mut self, check: &Check) -> Attribute<'m> {
        let (module, is_assertion) = (self.module, check.is_assertion);
        self.once(
            Meaning::Failure { format: check.message.to_string(), is_assertion },
            "fail",
            |this, name| {
                let signature =
                    Type::function(module, &vec![Type::integer(module, 64); check.values.len()], &[]);
                let declaration = function(this.at_end(Location::unknown(module)), name, signature, None);
                declaration.set_attribute(attributes::FAIL, Attribute::string(module, &check.message));
                if !is_assertion {
                    declaration.set_attribute(attributes::GUARDS_VALUE, Attribute::unit(module));
                }
            },
        )
    }

    /// A function that does one elementwise operation, or one cast, on scalars of this type.
    pub fn operation(&mut self, op: loops::Op, element: Element, machine: Machine) -> Attribute<'m> {
        let (operation, arity) =
            if let loops::Op::Map(op) = op { (op.name(), op.arity()) } else { ("convert", 1) };
        self.once(Meaning::Operation(op, element), &format!("{operation}.{element}"), |this, name| {
            let (module, plan, mut origins) = (this.module, Plan::new(machine), Origins::default());
            // A function that has no location gets no debug information.
            let at = this.at_end(Location::unknown(module));
            let site = origins.add(at.location);
            let parameters: Vec<_> = (0..arity).map(|_| plan.register(element, 1)).collect();
            let value = plan.apply(op, &Vec::from_iter(parameters.iter().map(|&it| plan.value_of(it))));
            let result = plan.register(plan.element(value), 1);
            let body = Kernel::store(Access::scalar(result), value, site).into();
            let function = Function {
                name: name.into(),
                parameters,
                results: vec![result],
                body,
                dimensions: Vec::new(),
            };
            let writing =
                Writing { plan: &plan, origins: &origins, style: Style::Optimised, exit: at.location };
            let built = new_function(writing, this, at, &function);
            built.set_attribute(attributes::OPERATION, Attribute::string(module, operation));
            if let Some(unsigned) = element_attribute(module, plan.element(value)) {
                built.set_attribute(attributes::ELEMENT, unsigned);
            }
        })
    }
}
