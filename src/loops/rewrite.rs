//! Walking expressions, and making changed copies of expressions and statements.

use super::{
    Access, Argument, Block, Buffer, BufferInfo, Check, Expr, Index, IndexInfo, Kernel, Loop, Map, Node,
    Order, Plan, Reduce, Set, Statement,
};

impl Plan {
    /// Each node once, parents before their children. `descend` gives the children to go on with.
    pub fn walk(&self, roots: &[Expr], mut descend: impl FnMut(Expr, &Node) -> Vec<Expr>) {
        let mut seen = Set::default();
        let mut pending: Vec<_> = roots.iter().rev().copied().collect();
        while let Some(expr) = pending.pop() {
            if seen.insert(expr) {
                pending.extend(descend(expr, self.node(expr)).into_iter().rev());
            }
        }
    }

    pub fn nodes(&self, root: Expr) -> Vec<Expr> {
        let mut found = Vec::new();
        self.walk(&[root], |expr, node| {
            found.push(expr);
            node.children()
        });
        found
    }

    pub fn loads(&self, root: Expr) -> Vec<(Expr, &Access)> {
        let mut found = Vec::new();
        self.walk(&[root], |expr, node| {
            found.extend(self.as_load(expr).map(|access| (expr, access)));
            if self.has_loads(expr) { node.children() } else { vec![] }
        });
        found
    }

    /// The elements that an expression loads.
    pub fn loaded(&self, root: Expr) -> impl Iterator<Item = &Access> + use<'_> {
        self.loads(root).into_iter().map(|(_, access)| access)
    }

    pub fn reads(&self, root: Expr, buffer: Buffer) -> bool {
        self.loaded(root).any(|access| access.buffer == buffer)
    }

    /// Whether no condition or check in `root` stands before `part`.
    pub fn is_unconditional(&self, root: Expr, part: Expr) -> bool {
        let mut found = false;
        self.walk(&[root], |expr, node| {
            found |= expr == part;
            node.unconditional_children()
        });
        found
    }

    /// The reductions that are inside no other, and that no condition or check protects.
    pub fn outer_reductions(&self, root: Expr) -> Vec<(Expr, Reduce)> {
        let mut found = Vec::new();
        self.walk(&[root], |expr, node| match node {
            Node::Reduce(reduce) => {
                found.push((expr, *reduce));
                vec![]
            }
            _ if self.has_reduction(expr) => node.unconditional_children(),
            _ => vec![],
        });
        found
    }

    /// The reduction directly inside another, if the two are really one.
    pub fn continuation(&self, outer: &Reduce) -> Option<Reduce> {
        let Node::Reduce(inner) = *self.node(outer.body) else { return None };
        let is_same = outer.regroups && inner.regroups && inner.op == outer.op;
        (is_same && inner.init == self.identity(inner.op, self.element(outer.body))).then_some(inner)
    }

    /// A reduction, its index with those of the reductions that continue it, and the innermost term.
    pub fn reduction_nest(&self, expr: Expr) -> Option<(Reduce, Vec<Index>, Expr)> {
        let Node::Reduce(reduce) = *self.node(expr) else { return None };
        let chain: Vec<_> = std::iter::successors(Some(reduce), |outer| self.continuation(outer)).collect();
        Some((reduce, chain.iter().map(|part| part.index).collect(), chain.last()?.body))
    }

    /// The same operation on other children, simplified afresh.
    fn rebuild(&self, expr: Expr, mut change: impl FnMut(Expr) -> Expr) -> Expr {
        let node = self.node(expr);
        let old = node.children();
        let new: Vec<_> = old.iter().map(|&child| change(child)).collect();
        if new == old {
            return expr;
        }
        let outer_site = self.site.replace(self.site_of(expr));
        let rebuilt = match node {
            Node::Linear(linear) => {
                let coefficients = linear.terms.iter().map(|term| term.1);
                self.combination(new.into_iter().zip(coefficients), linear.constant)
            }
            Node::Load(access) => self.load(Access { buffer: access.buffer, subscripts: new }),
            Node::Apply(op, _) => self.apply(*op, &new),
            Node::If(..) => self.branch(new[0], new[1], new[2]),
            Node::Guard(check, _) => {
                self.guard(Check { holds: new[1], values: new[2..].to_vec(), ..check.clone() }, new[0])
            }
            Node::Reduce(reduce) => self.reduce(Reduce { init: new[0], body: new[1], ..*reduce }),
            Node::Across(op, vector) => self.across(*op, new[0], self.lanes(*vector)),
            _ => unreachable!("a leaf has no children to change"),
        };
        self.site.set(outer_site);
        rebuilt
    }

    /// Replaces whole nodes. `replacements` also gathers the work done, for further calls to share.
    pub fn replace(&self, expr: Expr, replacements: &mut Map<Expr, Expr>) -> Expr {
        self.transform(expr, replacements, &mut |expr| expr)
    }

    pub fn replace_one(&self, expr: Expr, old: Expr, new: Expr) -> Expr {
        self.replace(expr, &mut Map::from_iter([(old, new)]))
    }

    /// Applies `change` to each node, children first.
    pub fn transform(
        &self,
        expr: Expr,
        done: &mut Map<Expr, Expr>,
        change: &mut impl FnMut(Expr) -> Expr,
    ) -> Expr {
        if let Some(&changed) = done.get(&expr) {
            return changed;
        }
        let rebuilt = self.rebuild(expr, |child| self.transform(child, done, change));
        let changed = change(rebuilt);
        done.insert(expr, changed);
        changed
    }

    /// Replaces each reduction for which `change` gives a value, inner ones first.
    pub fn change_reductions(
        &self,
        root: Expr,
        mut change: impl FnMut(Expr, Reduce) -> Option<Expr>,
    ) -> Expr {
        if !self.has_reduction(root) {
            return root;
        }
        self.transform(root, &mut Map::default(), &mut |expr| match *self.node(expr) {
            Node::Reduce(reduce) => change(expr, reduce).unwrap_or(expr),
            _ => expr,
        })
    }

    /// Applies `change` to each node of each expression in a statement, at any depth.
    pub fn transform_statement(&self, statement: &mut Statement, change: &mut impl FnMut(Expr) -> Expr) {
        let mut done = Map::default();
        statement.change_exprs(&mut |expr| self.transform(expr, &mut done, change));
        for inner in statement.blocks_mut().into_iter().flat_map(|block| &mut block.statements) {
            self.transform_statement(inner, change);
        }
    }

    /// Sends every load and store in a statement to the element that `redirect` names.
    pub fn redirect(&self, statement: &mut Statement, redirect: &impl Fn(&Access) -> Option<Access>) {
        let mut done = Map::default();
        let mut change =
            |expr| self.as_load(expr).and_then(redirect).map_or(expr, |access| self.load(access));
        statement.change_exprs(&mut |expr| self.transform(expr, &mut done, &mut change));
        if let Statement::Kernel(kernel) = statement
            && let Some(target) = redirect(&kernel.target)
        {
            kernel.target = target;
        }
        for inner in statement.blocks_mut().into_iter().flat_map(|block| &mut block.statements) {
            self.redirect(inner, redirect);
        }
    }

    /// Uses `new` wherever a statement uses `old`, which has the same type and shape.
    pub fn rename(&self, statement: &mut Statement, old: Buffer, new: Buffer) {
        self.rename_all(statement, &|buffer| if buffer == old { new } else { buffer });
    }

    pub fn rename_all(&self, statement: &mut Statement, name: &impl Fn(Buffer) -> Buffer) {
        self.redirect(statement, &|access| {
            let buffer = name(access.buffer);
            (buffer != access.buffer).then(|| Access { buffer, subscripts: access.subscripts.clone() })
        });
        rename_whole_uses(statement, name);
    }

    /// Puts values in the place of indices.
    pub fn substitute(&self, expr: Expr, values: impl IntoIterator<Item = (Index, Expr)>) -> Expr {
        Substitution::new(self, values).expr(expr)
    }

    pub fn substitute_kernel(
        &self,
        kernel: &Kernel,
        values: impl IntoIterator<Item = (Index, Expr)>,
    ) -> Kernel {
        Substitution::new(self, values).kernel(kernel)
    }

    pub fn substitute_block(&self, block: &Block, values: impl IntoIterator<Item = (Index, Expr)>) -> Block {
        Substitution::new(self, values).block(block)
    }
}

fn rename_whole_uses(statement: &mut Statement, name: &impl Fn(Buffer) -> Buffer) {
    let rename = |buffer: &mut Buffer| *buffer = name(*buffer);
    match statement {
        Statement::Call(call) => {
            call.results.iter_mut().for_each(rename);
            for argument in &mut call.arguments {
                if let Argument::Tensor(buffer) = argument {
                    rename(buffer);
                }
            }
        }
        Statement::Swap(a, b) => [a, b].into_iter().for_each(rename),
        Statement::Print { value: Argument::Tensor(buffer), .. } | Statement::Name { buffer, .. } => {
            rename(buffer)
        }
        _ => {}
    }
    for inner in statement.blocks_mut().into_iter().flat_map(|block| &mut block.statements) {
        rename_whole_uses(inner, name);
    }
}

/// What is known about an index holds only for its own bounds, so a copy binds new indices.
struct Substitution<'a> {
    plan: &'a Plan,
    values: Map<Index, Expr>,
    done: Map<Expr, Expr>,
}

impl<'a> Substitution<'a> {
    fn new(plan: &'a Plan, values: impl IntoIterator<Item = (Index, Expr)>) -> Self {
        let values = values.into_iter().filter(|&(index, value)| value != plan.at(index)).collect();
        Self { plan, values, done: Map::default() }
    }

    fn expr(&mut self, expr: Expr) -> Expr {
        let plan = self.plan;
        if !plan.free_indices(expr).iter().any(|index| self.values.contains_key(index)) {
            return expr;
        }
        if let Some(&changed) = self.done.get(&expr) {
            return changed;
        }
        let changed = match *plan.node(expr) {
            Node::Index(index) => self.values[&index],
            Node::Reduce(reduce) => {
                let init = self.expr(reduce.init);
                let mut inner = self.nested();
                let index = inner.rebind(reduce.index);
                plan.reduce(Reduce { index, init, body: inner.expr(reduce.body), ..reduce })
            }
            _ => plan.rebuild(expr, |child| self.expr(child)),
        };
        self.done.insert(expr, changed);
        changed
    }

    fn nested(&self) -> Self {
        Self { plan: self.plan, values: self.values.clone(), done: Map::default() }
    }

    fn rebind(&mut self, old: Index) -> Index {
        let info = self.plan.index(old);
        let (start, stop) = (self.expr(info.start), self.expr(info.stop));
        let derived = |start, stop| self.plan.index(self.plan.range(start, stop)).capacity;
        // What followed from the old bounds may now hold only where some other loop is not empty, and
        // code can later move out of that loop.
        let capacity = match (derived(start, stop), info.capacity) {
            (Some(new), Some(old)) if new > old && derived(info.start, info.stop) != Some(old) => Some(old),
            (new, old) => new.or(old),
        };
        let new = self.plan.add_index(IndexInfo { start, stop, capacity, ..info });
        self.values.insert(old, self.plan.at(new));
        new
    }

    /// Axes that are given a value are no longer axes.
    fn kernel(mut self, kernel: &Kernel) -> Kernel {
        let kept: Vec<_> =
            kernel.axes.iter().copied().filter(|axis| !self.values.contains_key(axis)).collect();
        let axes = kept
            .into_iter()
            .map(|axis| {
                let stop = self.plan.index(axis).stop;
                if self.expr(stop) == stop { axis } else { self.rebind(axis) }
            })
            .collect();
        let subscripts = kernel.target.subscripts.iter().map(|&subscript| self.expr(subscript)).collect();
        let target = Access { buffer: kernel.target.buffer, subscripts };
        Kernel { axes, target, value: self.expr(kernel.value), sites: kernel.sites.clone() }
    }

    fn block(&mut self, block: &Block) -> Block {
        let mut statements: Vec<_> =
            block.statements.iter().map(|statement| self.statement(statement)).collect();
        let (plan, mut locals) = (self.plan, block.locals.clone());
        // A local whose sizes have changed is another buffer.
        for local in &mut locals {
            let (old, info) = (*local, plan.buffer(*local));
            let shape: Vec<_> = info.shape.iter().map(|&size| self.expr(size)).collect();
            if shape != info.shape {
                *local = plan.add_buffer(BufferInfo { shape, ..info.clone() });
                statements.iter_mut().for_each(|statement| plan.rename(statement, old, *local));
            }
        }
        Block { locals, statements }
    }

    fn statement(&mut self, statement: &Statement) -> Statement {
        match statement {
            Statement::Kernel(kernel) if !kernel.axes.is_empty() => self.nested().kernel(kernel).into(),
            Statement::Let(old, value, site) => {
                let value = self.expr(*value);
                let new =
                    self.plan.add_index(IndexInfo { lanes: self.plan.lanes(value), ..self.plan.index(*old) });
                self.values.insert(*old, self.plan.at(new));
                Statement::Let(new, value, *site)
            }
            Statement::For(old) => {
                let mut inner = self.nested();
                let index = inner.rebind(old.index);
                let mut order = old.order;
                if let Order::Threads(tasks) = &mut order {
                    tasks.grain = self.expr(tasks.grain);
                }
                Loop { index, body: inner.block(&old.body), order, ..*old }.into()
            }
            Statement::While { head, condition, body, site } => {
                let head = self.block(head);
                Statement::While {
                    head,
                    condition: self.expr(*condition),
                    body: self.block(body),
                    site: *site,
                }
            }
            Statement::If { condition, yes, no, site } => {
                let condition = self.expr(*condition);
                Statement::If { condition, yes: self.block(yes), no: self.block(no), site: *site }
            }
            _ => {
                let mut changed = statement.clone();
                changed.change_exprs(&mut |expr| self.expr(expr));
                changed
            }
        }
    }
}
