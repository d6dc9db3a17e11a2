//! Checks the invariants that the form's types cannot hold. A failure is a bug in the step that ran last.

use super::{
    Access, Argument, Block, Buffer, Call, Expr, Function, Index, Kernel, Map, Node, Op, Plan, Set,
    Statement, Storage,
};
use crate::model::{Element, Elementwise};

/// The rule that is broken, if one is.
type Verdict = Result<(), &'static str>;

fn require(holds: bool, otherwise: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl Plan {
    /// Says which rule a function breaks first, and in which statement, counting from 1 at each depth.
    pub fn verify(&self, function: &Function) -> Result<(), String> {
        let is_input = |parameter: &Buffer| !function.results.contains(parameter);
        let inputs: Vec<_> = function.parameters.iter().copied().filter(is_input).collect();
        let mut verifier = Verifier {
            plan: self,
            read_only: inputs.iter().copied().filter(|&input| !self.buffer(input).is_register()).collect(),
            buffers: Map::default(),
            indices: function.dimensions.iter().map(|dimension| dimension.index).collect(),
            well_typed: Set::default(),
            path: Vec::new(),
        };
        let signature = [&inputs[..], &function.results].concat();
        let verdict = verifier.declare(&signature).and_then(|()| verifier.block(&function.body));
        verdict.map_err(|rule| {
            let path: Vec<_> = verifier.path.iter().map(usize::to_string).collect();
            if path.is_empty() { rule.into() } else { format!("{rule}, in statement {}", path.join(".")) }
        })
    }
}

struct Verifier<'a> {
    plan: &'a Plan,
    read_only: Set<Buffer>,
    /// How many open blocks declare each buffer. A copy of a loop's body may stand around that loop.
    buffers: Map<Buffer, usize>,
    /// Those that are in scope.
    indices: Set<Index>,
    well_typed: Set<Expr>,
    path: Vec<usize>,
}

impl Verifier<'_> {
    fn declare(&mut self, buffers: &[Buffer]) -> Verdict {
        let mut seen = Set::default();
        buffers.iter().try_for_each(|&buffer| {
            *self.buffers.entry(buffer).or_default() += 1;
            let info = self.plan.buffer(buffer);
            require(!matches!(info.storage, Storage::Global(_)), "a constant is declared as a variable")?;
            require(!info.is_register() || info.shape.is_empty(), "a register has a shape")?;
            require(info.is_register() || info.lanes == 1, "a buffer in memory has lanes")?;
            require(seen.insert(buffer), "a block declares a buffer twice")
        })
    }

    fn bind(&mut self, index: Index) -> Verdict {
        require(self.indices.insert(index), "an index is bound twice")
    }

    fn unbind(&mut self, indices: &[Index]) {
        indices.iter().for_each(|index| _ = self.indices.remove(index));
    }

    fn block(&mut self, block: &Block) -> Verdict {
        self.enter(block)?;
        self.end_locals(block);
        self.end_lets(block);
        Ok(())
    }

    /// Checks a block, and leaves what it declares in scope.
    fn enter(&mut self, block: &Block) -> Verdict {
        self.declare(&block.locals)?;
        for (position, statement) in block.statements.iter().enumerate() {
            self.path.push(position + 1);
            let is_own = statement.handed().is_none_or(|buffer| block.locals.contains(&buffer));
            require(is_own, "a block gives or takes memory that is not its own")?;
            self.statement(statement)?;
            self.path.pop();
        }
        Ok(())
    }

    fn end_locals(&mut self, block: &Block) {
        block.locals.iter().for_each(|&local| *self.buffers.entry(local).or_default() -= 1);
    }

    fn end_lets(&mut self, block: &Block) {
        let lets = block.statements.iter().filter(|statement| matches!(statement, Statement::Let(..)));
        lets.for_each(|statement| self.unbind(statement.binders()));
    }

    fn statement(&mut self, statement: &Statement) -> Verdict {
        let plan = self.plan;
        if !matches!(statement, Statement::Kernel(_) | Statement::While { .. }) {
            self.exprs(&statement.exprs())?;
        }
        match statement {
            Statement::Kernel(kernel) => self.kernel(kernel),
            Statement::Let(index, value, _) => {
                let info = plan.index(*index);
                require(plan.element(*value) == Element::I64, "a `let` is not an i64")?;
                require(info.lanes == plan.lanes(*value), "a `let` and its value differ in lanes")?;
                self.bind(*index)
            }
            Statement::Check(check) => self.condition(check.holds),
            Statement::For(inner) => {
                self.range(inner.index)?;
                self.bind(inner.index)?;
                self.block(&inner.body)?;
                self.unbind(&[inner.index]);
                Ok(())
            }
            Statement::While { head, condition, body, .. } => {
                self.enter(head)?;
                self.end_locals(head);
                self.exprs(&[*condition])?;
                self.condition(*condition)?;
                self.end_lets(head);
                self.block(body)
            }
            Statement::If { condition, yes, no, .. } => {
                self.condition(*condition)?;
                self.block(yes)?;
                self.block(no)
            }
            Statement::Call(call) => self.call(call),
            Statement::Swap(a, b) => {
                self.written(*a)?;
                self.written(*b)?;
                let (a, b) = (plan.buffer(*a), plan.buffer(*b));
                require(a.element == b.element && a.shape == b.shape, "swapped buffers differ in type")?;
                require(!a.is_register() && !b.is_register(), "a register is swapped")
            }
            Statement::Print { value, .. } => self.argument(*value),
            Statement::PrintString(value, _) | Statement::Exit(value, _) => {
                self.argument(Argument::Scalar(*value))
            }
            Statement::Name { buffer, .. } => self.read(*buffer),
        }
    }

    fn kernel(&mut self, kernel: &Kernel) -> Verdict {
        let (plan, Kernel { axes, target, value, sites }) = (self.plan, kernel);
        require(!sites.is_empty(), "a kernel has no site")?;
        for &axis in axes {
            let info = plan.index(axis);
            require(info.start == plan.int(0), "an axis does not start at 0")?;
            let is_dependent = axes.iter().any(|&other| plan.depends_on(info.stop, other));
            require(!is_dependent, "the bound of an axis depends on another axis")?;
            self.range(axis)?;
        }
        axes.iter().try_for_each(|&axis| self.bind(axis))?;
        self.exprs(&[&[*value], &target.subscripts[..]].concat())?;
        self.unbind(axes);

        self.written(target.buffer)?;
        self.subscripts(target)?;
        let buffer = plan.buffer(target.buffer);
        require(plan.element(*value) == buffer.element, "a value and its target differ in type")?;
        let lanes = target.subscripts.iter().map(|&it| plan.lanes(it)).fold(buffer.lanes, usize::max);
        require([1, lanes].contains(&plan.lanes(*value)), "a value and its target differ in lanes")?;
        let moves_target = |&axis: &Index| {
            plan.index(axis).capacity.is_some_and(|most| most <= 1)
                || target.subscripts.iter().any(|&subscript| plan.depends_on(subscript, axis))
        };
        let is_empty = axes.iter().any(|&axis| plan.index(axis).capacity == Some(0));
        require(is_empty || axes.iter().all(moves_target), "two points of a kernel share a target")
    }

    fn call(&self, call: &Call) -> Verdict {
        call.arguments.iter().try_for_each(|&argument| self.argument(argument))?;
        let mut results = Set::default();
        call.results.iter().try_for_each(|&result| {
            self.written(result)?;
            require(results.insert(result), "two results of a call are one buffer")
        })
    }

    fn argument(&self, argument: Argument) -> Verdict {
        match argument {
            Argument::Scalar(value) => require(self.plan.lanes(value) == 1, "an argument is a vector"),
            Argument::Tensor(buffer) => self.read(buffer),
        }
    }

    /// A vector of them is a mask.
    fn condition(&self, condition: Expr) -> Verdict {
        require(self.plan.element(condition) == Element::Bool, "a condition is not a bool")
    }

    fn read(&self, buffer: Buffer) -> Verdict {
        let mut sizes = self.plan.buffer(buffer).shape.iter().flat_map(|&size| self.plan.free_indices(size));
        require(
            sizes.all(|index| self.indices.contains(index)),
            "a buffer is used where its sizes are not bound",
        )?;
        let is_constant = matches!(self.plan.buffer(buffer).storage, Storage::Global(_));
        require(is_constant || self.buffers.get(&buffer) > Some(&0), "a buffer is used outside its block")
    }

    fn written(&self, buffer: Buffer) -> Verdict {
        require(!matches!(self.plan.buffer(buffer).storage, Storage::Global(_)), "a constant is written")?;
        require(!self.read_only.contains(&buffer), "a tensor parameter is written")?;
        self.read(buffer)
    }

    /// The range of a loop or of an axis.
    fn range(&mut self, index: Index) -> Verdict {
        let info = self.plan.index(index);
        self.bounds(index)?;
        self.exprs(&[info.start, info.stop])
    }

    fn bounds(&self, index: Index) -> Verdict {
        let (plan, info) = (self.plan, self.plan.index(index));
        require(!info.is_let, "a loop binds the index of a `let`")?;
        [info.start, info.stop].into_iter().try_for_each(|bound| {
            require(!plan.has_loads(bound), "a bound loads")?;
            require(!plan.may_fail(bound), "a bound may fail")?;
            require(plan.element(bound) == Element::I64 && plan.lanes(bound) == 1, "a bound is not one i64")
        })
    }

    /// Types are checked once for each node, and scopes at each use.
    fn exprs(&mut self, roots: &[Expr]) -> Verdict {
        let plan = self.plan;
        let mut free = roots.iter().flat_map(|&root| plan.free_indices(root));
        require(free.all(|index| self.indices.contains(index)), "an index is used where it is not bound")?;
        let mut verdict = Ok(());
        plan.walk(roots, |expr, node| {
            let is_new = self.well_typed.insert(expr);
            if is_new {
                verdict = verdict.and_then(|()| self.node(node));
            }
            if let Node::Load(access) = node {
                verdict = verdict.and_then(|()| self.read(access.buffer));
            }
            if is_new || plan.has_loads(expr) { node.children() } else { vec![] }
        });
        verdict
    }

    fn subscripts(&self, access: &Access) -> Verdict {
        let (plan, subscripts) = (self.plan, &access.subscripts);
        let rank = plan.buffer(access.buffer).shape.len();
        require(subscripts.len() == rank, "an access does not have one subscript for each axis")?;
        require(subscripts.iter().all(|&it| plan.element(it) == Element::I64), "a subscript is not an i64")?;
        self.same_lanes(subscripts)
    }

    fn node(&self, node: &Node) -> Verdict {
        let plan = self.plan;
        match node {
            Node::Load(access) => return self.subscripts(access),
            Node::Linear(linear) => {
                let terms = &linear.terms;
                let is_term = |&(atom, times): &(Expr, i64)| {
                    times != 0
                        && plan.element(atom) == Element::I64
                        && !matches!(plan.node(atom), Node::Linear(_))
                };
                let is_canonical = terms.iter().all(is_term) && terms.is_sorted_by(|a, b| a.0 < b.0);
                require(is_canonical, "a sum is not in canonical form")?;
            }
            Node::If(condition, yes, no) => self.choice(*condition, *yes, *no)?,
            Node::Apply(Op::Map(Elementwise::Where), operands) => {
                self.choice(operands[0], operands[1], operands[2])?
            }
            Node::Apply(Op::MulAdd | Op::Butterfly { .. }, operands) => self.same_element(operands)?,
            Node::Apply(Op::Interleave { lanes } | Op::Concatenate { lanes }, operands) => {
                self.same_element(operands)?;
                let fits = |&operand: &Expr| [1, *lanes].contains(&plan.lanes(operand));
                require(operands.iter().all(fits), "operands differ in lanes")?;
            }
            Node::Apply(Op::Part { first, lanes }, operands) => {
                let whole = plan.lanes(operands[0]);
                require(whole == 1 || first + lanes <= whole, "a part lies outside its vector")?;
            }
            Node::Guard(check, _) => self.condition(check.holds)?,
            Node::Reduce(reduce) => {
                self.bounds(reduce.index)?;
                self.same_element(&[reduce.init, reduce.body])?;
                require(
                    !plan.depends_on(reduce.init, reduce.index),
                    "an index is used where it is not bound",
                )?;
            }
            _ => {}
        }
        self.same_lanes(&node.children())
    }

    fn choice(&self, condition: Expr, yes: Expr, no: Expr) -> Verdict {
        self.condition(condition)?;
        self.same_element(&[yes, no])
    }

    fn same_element(&self, operands: &[Expr]) -> Verdict {
        let is_same = |pair: &[Expr]| self.plan.element(pair[0]) == self.plan.element(pair[1]);
        require(operands.windows(2).all(is_same), "operands differ in type")
    }

    /// A scalar goes with a vector of any length.
    fn same_lanes(&self, operands: &[Expr]) -> Verdict {
        let mut lanes = operands.iter().map(|&operand| self.plan.lanes(operand)).filter(|&lanes| lanes > 1);
        let first = lanes.next();
        require(lanes.all(|other| Some(other) == first), "operands differ in lanes")
    }
}
