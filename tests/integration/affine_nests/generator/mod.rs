//! Writes random affine functions whose results MLIR's semantics fix.
//!
//! Three rules keep false alarms out:
//!
//! - Every index knows the range of its values. Subscripts are chosen first, and then an array that they fit.
//! - Float sums that may be regrouped add only [`Contents::Signs`].
//! - Divisors, shifts and conversions to integers are masked or guarded, and memory is written before it is read.

mod expr;
mod indices;
mod loops;
mod memory;
mod reductions;
mod statements;
mod types;

use crate::random::{Choices, Node, Scale, Shrinkable};
use indices::Index;
use memory::Array;
use std::collections::BTreeMap;
use std::mem;
use types::{Contents, Parameter};
pub use types::{Element, Layout};

pub struct Function {
    /// Defines `@kernel`, and what it calls.
    pub source: String,
    pub parameters: Vec<Parameter>,
    pub returned: Vec<Element>,
}

impl Function {
    /// What the command line gives: the returned values, then the memrefs that are written.
    pub fn results(&self) -> impl Iterator<Item = Layout> {
        let returned = self.returned.iter().map(|&element| Layout { element, shape: Vec::new() });
        let written = self.parameters.iter().filter(|parameter| parameter.is_written);
        returned.chain(written.map(|parameter| parameter.layout.clone()))
    }
}

impl Shrinkable for Function {
    fn source(&self) -> &str {
        &self.source
    }

    fn elements(&self) -> usize {
        self.parameters.iter().map(|parameter| parameter.layout.count()).sum()
    }
}

pub fn generate(mut choices: Choices, scale: Scale) -> (Function, Node) {
    let [usual, other] = [(); 2].map(|()| choices.pick(scale.sizes()) as i64);
    let [element, other_element] = [(); 2].map(|()| choices.pick(&Element::STORED));
    let mut generator = Generator {
        scale,
        sizes: [usual, usual, usual, other],
        elements: [element, element, element, other_element],
        oddity: choices.pick(&[0, 3, 10, 20, 40]),
        choices,
        scope: Scope { repeats: 1, ..Scope::default() },
        parameters: Vec::new(),
        variables: Vec::new(),
        prologue: String::new(),
        body: String::new(),
        callees: String::new(),
        names: 0,
        depth: 0,
    };
    (generator.function(), generator.choices.made)
}

#[derive(Clone)]
struct Value {
    name: String,
    element: Element,
}

/// What the current region can use, besides parameters and variables.
#[derive(Clone, Default)]
struct Scope {
    /// The indices of the loops around it, outermost first.
    loops: Vec<Index>,
    values: Vec<Value>,
    temporaries: Vec<Array>,
    /// The arrays that it must leave alone, since a parallel loop writes them.
    hidden: Vec<String>,
    /// How often it runs.
    repeats: usize,
    indentation: usize,
}

struct Generator {
    choices: Choices,
    scale: Scale,
    /// The few loop lengths and element types that this function prefers, so that arrays get shared.
    sizes: [i64; 4],
    elements: [Element; 4],
    /// How often in a hundred an unusual form is chosen. One such form may keep a nest from being optimised.
    oddity: usize,
    scope: Scope,
    parameters: Vec<Parameter>,
    /// The rank-0 memrefs that `prologue` allocates.
    variables: Vec<Array>,
    prologue: String,
    body: String,
    callees: String,
    names: usize,
    /// How deep the current expression or statement nests.
    depth: usize,
}

/// The SSA names in a piece of MLIR.
fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '%').filter(|word| word.starts_with('%'))
}

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The operands of a terminator.
fn typed(values: &[Value]) -> String {
    let (names, types) = (values.iter().map(|it| &it.name), values.iter().map(|it| it.element));
    if values.is_empty() { String::new() } else { format!(" {} : {}", listed(names), listed(types)) }
}

impl Generator {
    fn function(&mut self) -> Function {
        self.statements(60);
        let mut returned: Vec<_> = self.scope.values.iter().rev().take(2).cloned().collect();
        if returned.is_empty() && !self.parameters.iter().any(|parameter| parameter.is_written) {
            returned.push(self.expression(self.elements[0]));
        }
        self.write(format!("return{}", typed(&returned)));
        let returned: Vec<_> = returned.iter().map(|value| value.element).collect();
        let parameters = listed(self.parameters.iter().map(|it| format!("{}: {}", it.name, it.spelling())));
        let Self { prologue, body, callees, .. } = self;
        let source = format!(
            "func.func @kernel({parameters}) -> ({}) {{\n{prologue}{body}}}\n{callees}",
            listed(&returned)
        );
        Function { source, parameters: mem::take(&mut self.parameters), returned }
    }

    /// Makes `part`'s choices a node of the tree, which shrinking can prune.
    fn node<T>(&mut self, part: impl FnOnce(&mut Self) -> T) -> T {
        let parent = self.choices.enter();
        self.depth += 1;
        let made = part(self);
        self.depth -= 1;
        self.choices.leave(parent);
        made
    }

    fn is_odd(&mut self) -> bool {
        self.choices.chance(self.oddity)
    }

    fn element(&mut self) -> Element {
        self.choices.pick(&self.elements)
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("%{prefix}{}", self.names)
    }

    fn parameter(&mut self, prefix: &str, layout: Layout, is_memref: bool, contents: Contents) -> String {
        let (name, seed) = (self.fresh(prefix), self.choices.below(1000) as u64);
        self.parameters.push(Parameter {
            name: name.clone(),
            layout,
            is_memref,
            is_written: false,
            contents,
            seed,
        });
        name
    }

    fn write(&mut self, line: String) {
        self.body += &format!("{}{line}\n", "  ".repeat(self.scope.indentation + 1));
    }

    /// Writes an op with one result, and gives its name.
    fn define(&mut self, operation: String) -> String {
        let name = self.fresh("v");
        self.write(format!("{name} = {operation}"));
        name
    }

    /// Writes `head {`, then `inside` in a scope of its own. The caller closes the brace.
    fn region<T>(&mut self, head: String, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.write(head + " {");
        let outer = self.scope.clone();
        self.scope.indentation += 1;
        let made = inside(self);
        self.scope = outer;
        made
    }

    fn close(&mut self) {
        self.write("}".into());
    }

    /// Moves what `inside` writes to a function of its own, and calls that.
    fn outline(&mut self, inside: impl FnOnce(&mut Self) -> Value) -> Value {
        let (caller, outer) = (mem::take(&mut self.body), self.scope.clone());
        self.scope.indentation = 0;
        let result = inside(self);
        self.write(format!("return {} : {}", result.name, result.element));
        self.scope = outer;
        let body = mem::replace(&mut self.body, caller);

        let parameters = self.parameters.iter().map(|it| (it.name.clone(), it.spelling()));
        let locals = self.variables.iter().chain(&self.scope.temporaries);
        let used: BTreeMap<_, _> = parameters
            .chain(locals.map(|it| (it.name.clone(), it.layout.to_string())))
            .chain(self.scope.values.iter().map(|it| (it.name.clone(), it.element.to_string())))
            .chain(self.scope.loops.iter().map(|it| (it.text.clone(), "index".into())))
            .filter(|(name, _)| names_in(&body).any(|word| word == name))
            .collect();
        let (callee, element) = (self.fresh("f").replace('%', "@"), result.element);
        let signature = listed(used.iter().map(|(name, spelling)| format!("{name}: {spelling}")));
        self.callees += &format!("func.func private {callee}({signature}) -> {element} {{\n{body}}}\n");
        let (names, types) = (listed(used.keys()), listed(used.values()));
        Value { name: self.define(format!("func.call {callee}({names}) : ({types}) -> {element}")), element }
    }
}
