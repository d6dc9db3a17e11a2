//! Derivatives, as a transformation of the typed tree. No later stage knows that there were any.
//!
//! A call of `grad` or its like leaves a [`Request`]: a function that has a signature but no body yet. Once all the
//! program is analysed and [represented](super::represent), each is written in four steps:
//!
//! ```text
//! flatten ─ activity ─┬─ forward ─┬─ prune
//!                     └─ reverse ─┘
//! ```
//!
//! The result is ordinary code, so a derivative of it takes the same steps. This is a part of sema because a function's
//! own rule is Toy, which is analysed only if a derivative needs it.

mod activity;
mod algebra;
mod callees;
mod flatten;
mod forward;
mod history;
mod journal;
mod linear;
mod maps;
mod nest;
mod partials;
mod prune;
mod reverse;
mod rules;
mod strips;
mod structure;
mod surface;
mod writer;

use super::tree::{Expr, Function, FunctionId, Program, StatementKind};
use super::{Analyzer, Checked, fail};
use crate::diagnostics::Span;
use crate::model::Type;
use algebra::{is_float, stretched_like, zeros_like};
use flatten::Flattener;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;
use writer::Writer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Forward,
    Reverse,
}

/// A derivative of a function. It takes that function's arguments and then the *seeds*, and gives the other side's derivatives.
///
/// Both are counted in *leaves*: the tensors and strings that are left when structs are taken apart. Forward, there is a seed
/// for each wanted leaf of the parameters. In reverse, there is one for each leaf of the results.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Request {
    of: FunctionId,
    mode: Mode,
    wanted: Vec<bool>,
    /// Whether the function's own results come first.
    gives_results: bool,
    /// Whether prints and asserts are left out, because they have run already.
    is_quiet: bool,
    /// A definition whose own rule is not used, because `of` is that rule.
    bypassed: Option<Span>,
}

#[derive(Default)]
pub struct Derivatives {
    requests: FxHashMap<FunctionId, Request>,
    /// Those that other derivatives have asked for.
    shared: FxHashMap<Request, FunctionId>,
    /// Functions as they are inlined, for a derivative that is the last or not. `None` while one is being written.
    bodies: FxHashMap<(FunctionId, bool), Option<Rc<Function>>>,
    callees: callees::Callees,
    rules: FxHashMap<FunctionId, FunctionId>,
}

impl Analyzer<'_> {
    /// Writes the derivatives that the entry reaches.
    pub fn derive(&mut self, entry: FunctionId) -> Checked<()> {
        let (mut waiting, mut seen, mut written) = (vec![entry], FxHashSet::from_iter([entry]), Vec::new());
        while let Some(id) = waiting.pop().filter(|_| !self.derivatives.requests.is_empty()) {
            let callees = match self.derivatives.requests.contains_key(&id) {
                true => {
                    let function = self.body(id, true)?;
                    written.push((id, function.clone()));
                    function.callees()
                }
                false => self.functions.body(id).callees(),
            };
            waiting.extend(callees.into_iter().filter(|&callee| seen.insert(callee)));
        }
        self.derivatives.bodies.clear();
        written
            .into_iter()
            .for_each(|(id, function)| self.functions[id].function = Some(Rc::unwrap_or_clone(function)));
        Ok(())
    }

    /// Derivatives leave behind the functions that they have inlined, and requests that were never written.
    pub fn into_program(self, entry: FunctionId) -> Program {
        let program = self.functions.into_program(entry);
        if self.derivatives.requests.is_empty() { program } else { program.without_unreached() }
    }

    /// A function whose only jump is the `return` at its end. `is_last` says that nothing will differentiate it.
    fn body(&mut self, id: FunctionId, is_last: bool) -> Checked<Rc<Function>> {
        let request = self.derivatives.requests.get(&id).cloned();
        let key = (id, is_last && request.is_some());
        match self.derivatives.bodies.get(&key) {
            Some(Some(function)) => return Ok(function.clone()),
            Some(None) => {
                return fail(self.functions.body(id).span, "this derivative is defined in terms of itself");
            }
            None => self.derivatives.bodies.insert(key, None),
        };
        let function = Rc::new(match request {
            Some(request) => self.write_derivative(id, &request, is_last)?,
            None => structure::structured(self.functions.body(id)),
        });
        self.derivatives.bodies.insert(key, Some(function.clone()));
        Ok(function)
    }

    fn write_derivative(&mut self, id: FunctionId, request: &Request, is_last: bool) -> Checked<Function> {
        let stub = self.functions.body(id).clone();
        let mut writer = Writer::new(self, stub.span, is_last, request.bypassed);
        let parameters = Vec::from_iter(stub.parameter_types().into_iter().map(|ty| writer.declare(ty)));
        let mut inputs = Vec::from_iter(parameters.iter().flat_map(|it| writer.spread(it.clone())));
        let seeds = inputs.split_off(request.wanted.len());
        let wanted =
            Vec::from_iter(inputs.iter().zip(&request.wanted).filter(|it| *it.1).map(|it| it.0.clone()));
        let sources = Vec::from_iter(wanted.iter().filter(|it| is_float(it)).map(algebra::root));

        let outer = writer.open();
        let results = Flattener::new(&mut writer, sources.clone()).inline_whole(request.of, inputs)?;
        let block = writer.close(outer);
        writer.find_activity(sources, &block)?;
        let (seeded, others) =
            if request.mode == Mode::Forward { (&wanted, &results) } else { (&results, &wanted) };
        let seeds = seeded.iter().cloned().zip(seeds).filter(|(value, _)| is_float(value)).collect();
        let (found, first_run) = match request.mode {
            Mode::Forward => (forward::differentiate(&mut writer, block, seeds, others)?, writer.block.len()),
            Mode::Reverse => {
                let block = writer.extract_maps(block);
                reverse::differentiate(&mut writer, block, seeds, others)?
            }
        };

        writer.span = stub.span;
        let found =
            found.into_iter().zip(others).map(|(own, value)| own.unwrap_or_else(|| zeros_like(value)));
        let mut leaves = results.iter().filter(|_| request.gives_results).cloned().chain(found);
        writer.push(StatementKind::Return(
            stub.results.iter().map(|ty| algebra::assemble(ty, &mut leaves, stub.span)).collect(),
        ));
        let Writer { variables, block, .. } = writer;
        let mut function = Function {
            parameters: parameters.iter().map(algebra::root).collect(),
            variables,
            body: block,
            ..stub
        };
        self.prune(&mut function, if request.is_quiet { 0 } else { first_run })?;
        Ok(function)
    }

    /// The function that stands for a request, which takes each seed and gives each derivative by itself.
    fn shared_request(&mut self, request: Request) -> FunctionId {
        if let Some(&id) = self.derivatives.shared.get(&request) {
            return id;
        }
        let of = self.functions.body(request.of);
        let (parameters, mut results) = (of.parameter_types(), of.results.clone());
        let wanted =
            parameters.iter().flat_map(Type::leaves).zip(&request.wanted).filter(|it| *it.1).map(|it| it.0);
        let mut sides = [wanted.collect(), Vec::from_iter(results.iter().flat_map(Type::leaves))];
        if request.mode == Mode::Reverse {
            sides.reverse();
        }
        let [seeds, found] = sides;
        results.retain(|_| request.gives_results);
        let id = self.add_request(request.clone(), [parameters, seeds].concat(), [results, found].concat());
        self.derivatives.shared.insert(request, id);
        id
    }

    fn add_request(&mut self, request: Request, parameters: Vec<Type>, results: Vec<Type>) -> FunctionId {
        let of = self.functions.body(request.of);
        let (name, span) = (format!("{}.{}", of.name, request.mode.word()), of.span);
        let mut writer = Writer::new(self, span, true, None);
        let parameters = parameters.into_iter().map(|ty| algebra::root(&writer.declare(ty))).collect();
        let stub =
            Function { name, span, parameters, results, variables: writer.variables, body: Vec::new() };
        let id = self.functions.add(stub);
        self.derivatives.requests.insert(id, request);
        id
    }
}

impl Mode {
    /// The library's name for it, which also marks a function's own rule.
    fn word(self) -> &'static str {
        if self == Self::Forward { "jvp" } else { "vjp" }
    }
}

/// A seed in the shape of its value, whose run-time lengths it must have.
fn fitted(seed: Expr, value: &Expr) -> Expr {
    if value.ty.is_dynamic() { algebra::broadcast_like(seed, value) } else { stretched_like(seed, value) }
}
