//! Writes random well-typed programs whose results the language fixes.
//!
//! Generation starts from the type that is wanted. A leaf is a variable in scope, or else a new
//! parameter, so all data arrives at run time. Three rules keep false alarms out:
//!
//! - Floats that a reduction may regroup are [`Kind::Whole`], whose sums are exact in any order.
//! - Inexact values are only returned, and are compared with a tolerance.
//! - At most one statement can fail, and its whole value is returned.

mod data;
mod expr;
mod functions;
mod library;
mod prints;
mod reductions;
mod results;
mod sizes;
mod statements;
mod subscripts;
mod types;
mod views;

use super::{Choices, Node, Scale, Shrinkable};
use toyc::Tensor;
use types::{Kind, Want};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    Exact,
    /// One function that is within 4 ulp.
    Function,
    /// Sums of positive terms, which may be regrouped.
    Sum,
}

pub struct Program {
    pub source: String,
    pub arguments: Vec<(String, Tensor)>,
    pub results: Vec<Accuracy>,
    /// For each argument, the result that compiled code writes over it.
    pub overwritten_by: Vec<Option<usize>>,
    /// Whether no operation leaves the sign of a zero open.
    pub zero_signs_are_fixed: bool,
}

impl Shrinkable for Program {
    fn source(&self) -> &str {
        &self.source
    }

    fn elements(&self) -> usize {
        self.arguments.iter().map(|(_, tensor)| tensor.shape().iter().product::<usize>()).sum()
    }
}

pub fn generate(mut choices: Choices, scale: Scale) -> (Program, Node) {
    let palette = (0..3).map(|_| choices.pick(scale.sizes())).collect();
    let elements = (0..2).map(|_| choices.pick(&types::FAVOURITES)).collect();
    let has_run_time_sizes = choices.chance(60);
    let mut generator = Generator {
        choices,
        has_run_time_sizes,
        scale,
        palette,
        elements,
        frame: Frame::default(),
        items: Vec::new(),
        names: 0,
        depth: 0,
        repeats: 1,
        zero_signs_are_fixed: true,
    };
    (generator.program(), generator.choices.made)
}

struct Generator {
    choices: Choices,
    scale: Scale,
    /// The few sizes and element types that this program prefers, so that values get shared.
    palette: Vec<usize>,
    elements: Vec<toyc::Element>,
    has_run_time_sizes: bool,
    frame: Frame,
    /// The finished definitions.
    items: Vec<String>,
    names: usize,
    /// How deep the current expression or statement nests, through calls too.
    depth: usize,
    /// How often the current code runs.
    repeats: usize,
    zero_signs_are_fixed: bool,
}

/// The function that is being written.
#[derive(Default)]
struct Frame {
    parameters: Vec<Variable>,
    locals: Vec<Variable>,
    lists: Vec<sizes::List>,
    indices: Vec<Index>,
    lines: Vec<String>,
    indent: usize,
    is_in_loop: bool,
    /// Only the entry does, since index notation may call any other function.
    may_print: bool,
    /// What an early `return` gives, where there may be one.
    results: Vec<Want>,
}

/// Anything that can stand as a leaf: a name, a field, or a view such as `a[1:]`.
#[derive(Clone)]
struct Variable {
    text: String,
    holds: Want,
    is_assignable: bool,
}

/// An `i64` that is known to lie in `low..high`.
#[derive(Clone)]
struct Index {
    name: String,
    low: usize,
    high: usize,
}

impl Generator {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.frame.lines.push(format!("{}{}", "  ".repeat(self.frame.indent + 1), text.as_ref()));
    }

    /// Goes one level deeper, and marks the choices that `write` makes as a unit for shrinking.
    fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let parent = self.choices.enter();
        self.depth += 1;
        let written = write(self);
        self.depth -= 1;
        self.choices.leave(parent);
        written
    }

    /// Variables and indices that `write` adds go out of scope after it.
    fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let before =
            (self.frame.locals.len(), self.frame.indices.len(), self.repeats, self.frame.lists.len());
        let written = write(self);
        self.frame.locals.truncate(before.0);
        self.frame.indices.truncate(before.1);
        self.repeats = before.2;
        self.frame.lists.truncate(before.3);
        written
    }

    fn enter_loop(&mut self, name: &str, low: usize, high: usize) {
        self.frame.indices.push(Index { name: name.to_owned(), low, high });
        self.repeats *= high.saturating_sub(low).max(1);
    }

    /// The variables that pass a test, newest first.
    fn variables(&self, test: impl Fn(&Variable) -> bool) -> Vec<Variable> {
        self.frame.parameters.iter().chain(&self.frame.locals).rev().filter(|it| test(it)).cloned().collect()
    }

    fn parameter(&mut self, holds: Want) -> Variable {
        let variable = Variable { text: self.name("p"), is_assignable: holds.kind == Kind::Any, holds };
        self.frame.parameters.push(variable.clone());
        variable
    }

    fn add_local(&mut self, text: impl Into<String>, holds: Want) {
        self.frame.locals.push(Variable { text: text.into(), is_assignable: holds.kind == Kind::Any, holds });
    }

    fn add_read_only(&mut self, text: impl Into<String>, holds: Want) {
        self.frame.locals.push(Variable { text: text.into(), is_assignable: false, holds });
    }

    fn can_afford(&self, elements: usize) -> bool {
        elements.max(1).saturating_mul(self.repeats) <= self.scale.work()
    }

    /// The size of an axis to go with this many elements.
    fn size_beside(&mut self, elements: usize) -> usize {
        let size = self.choices.pick(&self.palette);
        [size, 3].into_iter().find(|size| self.can_afford(elements.max(1) * size)).unwrap_or(1)
    }

    /// The trips of a loop whose body the reference interprets one at a time.
    fn trips_beside(&mut self, elements: usize) -> usize {
        self.size_beside(elements.max(1) * types::SCALAR_COST)
    }

    fn element(&mut self) -> toyc::Element {
        if self.choices.chance(25) {
            self.choices.pick(&types::ELEMENTS)
        } else {
            self.choices.pick(&self.elements)
        }
    }

    fn shape(&mut self) -> Vec<usize> {
        let shapes = self.variables(|it| self.can_afford(it.holds.count()));
        if self.choices.chance(50)
            && let Some(variable) = self.choices.pick_any(&shapes)
        {
            return variable.holds.shape;
        }
        let mut shape = Vec::new();
        for _ in 0..self.choices.pick(&[0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4]) {
            shape.push(self.size_beside(types::count(&shape)));
        }
        shape
    }

    fn want(&mut self) -> Want {
        Want::any(self.element(), &self.shape())
    }
}
