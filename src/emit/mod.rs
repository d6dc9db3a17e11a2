//! From the typed tree to the `toy` dialect.
//!
//! A variable that is assigned becomes a `toy.var`, and any other is an SSA value. With `debug`, every
//! named variable is a `toy.var`; `passes::forward_variables` undoes exactly that difference.

mod choice;
mod control;
mod expr;
mod generic;
mod loops;
mod statement;

use crate::diagnostics::{Sources, Span};
use crate::dialect::{self, Function, SymbolNames, ToyOp};
use crate::ir::{Attribute, Block, Builder, Location, Module, Type, Value};
use crate::model;
use crate::sema::jumps;
use crate::sema::tree::{self, FunctionId, VariableId};
use rustc_hash::{FxHashMap, FxHashSet};

/// Only the entry is public, and it keeps its source name.
pub fn emit(program: &tree::Program, sources: &Sources, debug: bool) -> Module {
    let module = Module::new();
    let generic_order = generic::callees_first(program);
    let mut emitter = ProgramEmitter {
        module: &module,
        program,
        sources,
        debug,
        is_generic: generic_order.is_some(),
        names: SymbolNames::default(),
        symbols: FxHashMap::default(),
    };
    emitter.emit_functions(
        generic_order.unwrap_or_else(|| (0..program.functions.len()).map(FunctionId).collect()),
    );
    module
}

struct ProgramEmitter<'m> {
    module: &'m Module,
    program: &'m tree::Program,
    sources: &'m Sources,
    debug: bool,
    /// Whether shapes are left for inference, as the MLIR tutorial does.
    is_generic: bool,
    names: SymbolNames,
    symbols: FxHashMap<FunctionId, String>,
}

impl<'m> ProgramEmitter<'m> {
    fn emit_functions(&mut self, order: Vec<FunctionId>) {
        self.symbol(self.program.entry);
        let mut bodies = Vec::new();
        let mut first_alike = FxHashMap::default();
        for id in order {
            let function = &self.program.functions[id.0];
            let body = FunctionEmitter::emit_body(self, function);
            let first = match self.is_generic && id != self.program.entry {
                true => *first_alike.entry((function.span, generic::outline(body))).or_insert(id),
                false => id,
            };
            let symbol = self.symbol(first);
            if first == id {
                bodies.push((id, body));
            }
            self.symbols.insert(id, symbol);
        }
        bodies.sort_by_key(|(id, _)| self.program.functions[id.0].span);
        for (id, body) in bodies {
            self.define(id, body);
        }
    }

    fn define(&self, id: FunctionId, body: Block<'m>) {
        let source = &self.program.functions[id.0];
        let builder = Builder::at_end(self.module, self.module.body(), self.location(source.span));
        let function = Function::build(builder, &self.symbols[&id], body, &self.types(&source.results));
        if self.debug {
            function.set_source_name(self.module, &source.name);
        }
        if id == self.program.entry {
            function.set_public(self.module, true);
            let name =
                |parameter: &VariableId| source.variables[parameter.0].name.as_deref().unwrap_or_default();
            if !source.parameters.is_empty() {
                function.set_parameter_names(
                    self.module,
                    &source.parameters.iter().map(name).collect::<Vec<_>>(),
                );
            }
        }
    }

    fn symbol(&mut self, id: FunctionId) -> String {
        self.symbols.entry(id).or_insert_with(|| self.names.fresh(&self.program.functions[id.0].name)).clone()
    }

    fn location(&self, span: Span) -> Location<'m> {
        Location::at(self.module, self.sources.place(span))
    }

    fn ty(&self, ty: &model::Type) -> Type<'m> {
        if self.is_generic { generic::erased(self.module, ty) } else { dialect::mlir_type(self.module, ty) }
    }

    fn types(&self, types: &[model::Type]) -> Vec<Type<'m>> {
        types.iter().map(|ty| self.ty(ty)).collect()
    }
}

struct FunctionEmitter<'e, 'm> {
    program: &'e mut ProgramEmitter<'m>,
    function: &'m tree::Function,
    /// Has the location of the statement that is being emitted.
    builder: Builder<'m>,
    /// Each variable's value, or its `toy.var`.
    bindings: FxHashMap<VariableId, Value<'m>>,
    declared_early: FxHashSet<VariableId>,
    jumps: jumps::Jumps,
    exits: control::Exits<'m>,
}

impl<'e, 'm> FunctionEmitter<'e, 'm> {
    fn emit_body(program: &'e mut ProgramEmitter<'m>, function: &'m tree::Function) -> Block<'m> {
        let location = program.location(function.span);
        let body = program.module.new_block(&[], location);
        let mut emitter = Self {
            builder: Builder::at_end(program.module, body, location),
            program,
            function,
            bindings: FxHashMap::default(),
            declared_early: FxHashSet::default(),
            jumps: jumps::Jumps::default(),
            exits: control::Exits::default(),
        };
        for (number, &parameter) in (1..).zip(&function.parameters) {
            let variable = &function.variables[parameter.0];
            let argument =
                body.add_argument(emitter.program.ty(&variable.ty), emitter.at(variable.span).location);
            emitter.bind(parameter, argument, Some(number));
        }
        let results = emitter.function_body();
        emitter.builder.toy(&ToyOp::Return).operands(results).build();
        body
    }

    fn at(&self, span: Span) -> Builder<'m> {
        self.builder.located(self.program.location(span))
    }

    fn bind(&mut self, id: VariableId, value: Value<'m>, parameter: Option<u32>) {
        let variable = &self.function.variables[id.0];
        if let Some(&early) = self.bindings.get(&id).filter(|_| self.declared_early.contains(&id)) {
            self.assign(early, value);
        } else if variable.assigned || (self.program.debug && variable.name.is_some()) {
            self.declare(id, value, parameter);
        } else {
            self.bindings.insert(id, value);
        }
    }

    fn declare(&mut self, id: VariableId, value: Value<'m>, parameter: Option<u32>) {
        let variable = &self.function.variables[id.0];
        let declaration = ToyOp::Var { name: variable.name.clone().unwrap_or_default(), parameter };
        let module = self.builder.module;
        let name =
            |element: &Option<model::Element>| Attribute::string(module, element.map_or("", |it| it.name()));
        let names = Vec::from_iter(variable.stands_for.iter().map(name).filter(|_| self.program.debug));
        let binding = (self.at(variable.span).toy(&declaration).operand(value))
            .attribute(
                dialect::attributes::ELEMENTS,
                (!names.is_empty()).then(|| Attribute::array(module, &names)),
            )
            .value(Type::toy_var(value.ty()));
        self.bindings.insert(id, binding);
    }

    /// Declares a variable ahead of its statement, which then only assigns it.
    fn declare_early(&mut self, id: VariableId) {
        // A group that is split again has declared it already.
        if self.declared_early.insert(id) {
            self.declare(id, self.filler(&self.function.variables[id.0].ty), None);
        }
    }

    /// A block that `fill` emits into, given its indices, and that yields what `fill` returns.
    fn region(
        &mut self,
        indices: usize,
        fill: impl FnOnce(&mut Self, &[Value<'m>]) -> Vec<Value<'m>>,
    ) -> Block<'m> {
        let outer = self.builder;
        let block = outer.new_block(&vec![self.scalar_type(model::Element::I64); indices]);
        self.builder = outer.inside(block);
        let values = fill(self, &block.arguments());
        self.builder.toy(&ToyOp::Yield).operands(values).build();
        self.builder = outer;
        block
    }

    fn scalar_type(&self, element: model::Element) -> Type<'m> {
        dialect::mlir_type(self.builder.module, &model::Type::scalar(element))
    }
}
