//! The loop form as text, for people and for file tests. Nothing reads it back.
//!
//! ```text
//! def layer(arg0: f32[4, 8], arg1: f32[6, 8]) -> (out0: f32[4, 6]) {
//!   local t0: f32[4, 6]
//!   kernel[i0 in 0:4, i1 in 0:6] t0[i0, i1] = sum[k0 in 0:8](arg0[i0, k0] * arg1[i1, k0])
//!   for i2 in 0:4 (independent) {
//!     out0[i2, lane(6)] = maximum(t0[i2, lane(6)], 0.0)
//!   }
//! }
//! ```
//!
//! Names are numbered as they first appear: `t` is a local tensor, `r` a register, `const` a constant,
//! `i` the index of a loop or a kernel, `k` that of a reduction, and `n` a `let`. A large expression with
//! several uses is spelled out once, on a `where` line. Its name, `e0`, stands for that text and holds no value.

use super::{
    Access, Argument, Block, Buffer, Call, Callee, Check, Expr, Function, Index, Kernel, Linear, Map, Node,
    Op, Order, Plan, Reduce, Set, Statement, Storage,
};
use crate::model::{Element, Elementwise};
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

/// An expression of more nodes than this is not written twice, which keeps the text linear in the graph.
const MOST_REPEATED_NODES: usize = 24;

/// How tightly text binds, as in Toy.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Any,
    Comparison,
    Bits,
    Sum,
    Product,
    Atom,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Named {
    Index(Index),
    Buffer(Buffer),
    Expr(Expr),
}

impl Plan {
    pub fn print(&self, function: &Function) -> String {
        let mut printer = Printer {
            plan: self,
            abbreviated: self.large_shared_exprs(&function.body),
            names: Map::default(),
            counts: Map::default(),
            unexplained: VecDeque::new(),
            depth: 0,
            text: String::new(),
        };
        printer.function(function);
        printer.text
    }

    fn large_shared_exprs(&self, body: &Block) -> Set<Expr> {
        let bounds = |index| [self.index(index).start, self.index(index).stop];
        let parts = |node: &Node| match node {
            Node::Reduce(reduce) => [&node.children()[..], &bounds(reduce.index)].concat(),
            _ => node.children(),
        };
        let mut roots = Vec::new();
        body.walk(&mut |statement| {
            roots.extend(statement.exprs());
            roots.extend(statement.binders().iter().flat_map(|&index| bounds(index)));
        });
        let mut uses = BTreeMap::<Expr, usize>::new();
        let mut count = |used: &[Expr]| used.iter().for_each(|&expr| *uses.entry(expr).or_default() += 1);
        count(&roots);
        self.walk(&roots, |_, node| {
            let parts = parts(node);
            count(&parts);
            parts
        });
        let (mut sizes, mut shared) = (Map::<Expr, usize>::default(), Set::default());
        // An expression is newer than its parts, so they come first.
        for (expr, uses) in uses {
            let size = 1 + parts(self.node(expr)).iter().map(|part| sizes[part]).sum::<usize>();
            let is_named = uses > 1 && size > MOST_REPEATED_NODES && shared.insert(expr);
            sizes.insert(expr, if is_named { 1 } else { size });
        }
        shared
    }
}

struct Printer<'a> {
    plan: &'a Plan,
    abbreviated: Set<Expr>,
    names: Map<Named, (&'static str, usize)>,
    counts: Map<&'static str, usize>,
    /// The constants and abbreviations that the current line is the first to use.
    unexplained: VecDeque<Named>,
    depth: usize,
    text: String,
}

impl Printer<'_> {
    fn name(&mut self, named: Named, prefix: &'static str) -> String {
        let (prefix, number) = *self.names.entry(named).or_insert_with(|| {
            if matches!(prefix, "e" | "const") {
                self.unexplained.push_back(named);
            }
            let count = self.counts.entry(prefix).or_default();
            *count += 1;
            (prefix, *count - 1)
        });
        format!("{prefix}{number}")
    }

    fn line(&mut self, line: &str) {
        let indent = "  ".repeat(self.depth);
        self.text += &format!("{indent}{line}\n");
        while let Some(named) = self.unexplained.pop_front() {
            let meaning = match named {
                Named::Expr(expr) => format!("{} = {}", self.name(named, "e"), self.spelled_out(expr).0),
                Named::Buffer(buffer) => self.declaration(buffer),
                Named::Index(_) => continue,
            };
            self.text += &format!("{indent}    where {meaning}\n");
        }
    }

    fn list<T: Copy>(&mut self, items: &[T], mut show: impl FnMut(&mut Self, T) -> String) -> String {
        items.iter().map(|&item| show(self, item)).collect::<Vec<_>>().join(", ")
    }

    fn function(&mut self, function: &Function) {
        let [parameters, results] =
            [(&function.parameters, "arg"), (&function.results, "out")].map(|(buffers, prefix)| {
                self.list(buffers, |this, buffer| {
                    this.name(Named::Buffer(buffer), prefix);
                    this.declaration(buffer)
                })
            });
        let results = if results.is_empty() { results } else { format!(" -> ({results})") };
        self.nest(&format!("def {}({parameters}){results} {{", function.name), &function.body);
        self.line("}");
    }

    fn nest(&mut self, heading: &str, block: &Block) {
        self.line(heading);
        self.depth += 1;
        for &local in &block.locals {
            let declaration = self.declaration(local);
            self.line(&format!("local {declaration}"));
        }
        for statement in &block.statements {
            let last = self.statement(statement);
            self.line(&last);
        }
        self.depth -= 1;
    }

    /// Writes all but a statement's last line, and returns that.
    fn statement(&mut self, statement: &Statement) -> String {
        match statement {
            Statement::Kernel(kernel) => self.kernel(kernel),
            Statement::Let(index, value, _) => format!("let {} = {}", self.index(*index), self.expr(*value)),
            Statement::Check(check) if check.is_assertion => format!("assert {}", self.check(check)),
            Statement::Check(check) => format!("check {}", self.check(check)),
            Statement::For(inner) => {
                let heading = format!("for {}{} {{", self.range(inner.index, "i"), order(inner.order));
                self.nest(&heading, &inner.body);
                "}".into()
            }
            Statement::While { head, condition, body, .. } => {
                self.nest("repeat {", head);
                let heading = format!("}} while {} {{", self.expr(*condition));
                self.nest(&heading, body);
                "}".into()
            }
            Statement::If { condition, yes, no, .. } => {
                let heading = format!("if {} {{", self.expr(*condition));
                self.nest(&heading, yes);
                if !no.statements.is_empty() {
                    self.nest("} else {", no);
                }
                "}".into()
            }
            Statement::Call(call) => self.call(call),
            Statement::Swap(a, b) => format!("swap {}, {}", self.buffer(*a), self.buffer(*b)),
            Statement::Print { value, .. } => format!("print({})", self.argument(*value)),
            Statement::PrintString(text, _) => format!("print_string({})", self.expr(*text)),
            Statement::Exit(status, _) => format!("exit({})", self.expr(*status)),
            Statement::Name { buffer, name, .. } => format!("name {} {name:?}", self.buffer(*buffer)),
        }
    }

    fn kernel(&mut self, kernel: &Kernel) -> String {
        let axes = self.list(&kernel.axes, |this, axis| this.range(axis, "i"));
        let store = format!("{} = {}", self.access(&kernel.target), self.expr(kernel.value));
        if axes.is_empty() { store } else { format!("kernel[{axes}] {store}") }
    }

    fn call(&mut self, call: &Call) -> String {
        let results = self.list(&call.results, Self::buffer);
        let callee = match &call.callee {
            Callee::Opaque { name, is_pure: true, .. } => format!("pure {name}"),
            Callee::Opaque { name, .. } | Callee::Function(name) => name.to_string(),
            Callee::Extern(symbol) => format!("extern {symbol}"),
            Callee::Give => "give".into(),
            Callee::Take => "take".into(),
        };
        let call = format!("call {callee}({})", self.list(&call.arguments, Self::argument));
        if results.is_empty() { call } else { format!("{results} = {call}") }
    }

    fn argument(&mut self, argument: Argument) -> String {
        match argument {
            Argument::Scalar(value) => self.expr(value),
            Argument::Tensor(buffer) => self.buffer(buffer),
        }
    }

    fn check(&mut self, check: &Check) -> String {
        let (holds, values) = (self.expr(check.holds), self.list(&check.values, Self::expr));
        format!("{holds} else fail({:?}{}{values})", check.message, if values.is_empty() { "" } else { ", " })
    }

    fn buffer(&mut self, buffer: Buffer) -> String {
        let prefix = match self.plan.buffer(buffer).storage {
            Storage::Register => "r",
            Storage::Memory | Storage::Returned => "t",
            Storage::Global(_) => "const",
        };
        self.name(Named::Buffer(buffer), prefix)
    }

    fn declaration(&mut self, buffer: Buffer) -> String {
        let info = self.plan.buffer(buffer);
        let lanes = if info.lanes > 1 { format!("x{}", info.lanes) } else { String::new() };
        let shape = if info.is_register() {
            String::new()
        } else {
            format!("[{}]", self.list(&info.shape, Self::expr))
        };
        format!("{}: {}{lanes}{shape}", self.buffer(buffer), info.element)
    }

    fn access(&mut self, access: &Access) -> String {
        let buffer = self.buffer(access.buffer);
        if access.subscripts.is_empty() {
            return buffer;
        }
        format!("{buffer}[{}]", self.list(&access.subscripts, Self::expr))
    }

    fn index(&mut self, index: Index) -> String {
        self.name(Named::Index(index), if self.plan.index(index).is_let { "n" } else { "i" })
    }

    fn range(&mut self, index: Index, prefix: &'static str) -> String {
        let info = self.plan.index(index);
        let name = self.name(Named::Index(index), prefix);
        format!("{name} in {}:{}", self.expr(info.start), self.expr(info.stop))
    }

    fn expr(&mut self, expr: Expr) -> String {
        self.operand(expr, Precedence::Any)
    }

    /// In parentheses, unless it binds more tightly than `context`.
    fn operand(&mut self, expr: Expr, context: Precedence) -> String {
        if self.abbreviated.contains(&expr) {
            return self.name(Named::Expr(expr), "e");
        }
        let (text, own) = self.spelled_out(expr);
        if own > context { text } else { format!("({text})") }
    }

    fn spelled_out(&mut self, expr: Expr) -> (String, Precedence) {
        let text = match self.plan.node(expr) {
            Node::Linear(linear) => return self.linear(linear),
            Node::Apply(op, operands) => return self.apply(*op, operands),
            Node::Integer(Element::Bool, value) => (*value != 0).to_string(),
            Node::Integer(_, value) => value.to_string(),
            Node::Float(Element::F32, bits) => format!("{:?}", f64::from_bits(*bits) as f32),
            Node::Float(_, bits) => format!("{:?}", f64::from_bits(*bits)),
            Node::Text(text) => format!("{text:?}"),
            Node::Index(index) => self.index(*index),
            Node::Lane(lanes) => format!("lane({lanes})"),
            Node::Load(access) => self.access(access),
            Node::If(condition, yes, no) => {
                format!("(if {} then {} else {})", self.expr(*condition), self.expr(*yes), self.expr(*no))
            }
            Node::Guard(check, value) => format!("(check {}; {})", self.check(check), self.expr(*value)),
            Node::Reduce(reduce) => self.reduction(reduce),
            Node::Across(op, vector) => format!("{}_lanes({})", reduction_name(*op), self.expr(*vector)),
        };
        (text, Precedence::Atom)
    }

    /// Terms go by sign, size and name, since the order in which atoms were made says nothing to a reader.
    fn linear(&mut self, linear: &Linear) -> (String, Precedence) {
        let mut terms = linear.terms.clone();
        terms.sort_by_key(|&(atom, times)| {
            let indices = self.plan.free_indices(atom).iter();
            let newest = indices.filter_map(|&index| self.names.get(&Named::Index(index))).max();
            (times < 0, Reverse(times.unsigned_abs()), self.plan.lanes(atom), newest.copied())
        });
        let mut parts = Vec::new();
        for (atom, times) in terms {
            let part = match times.unsigned_abs() {
                1 if times > 0 || !parts.is_empty() => self.operand(atom, Precedence::Sum),
                1 => self.operand(atom, Precedence::Product),
                size => format!("{size} * {}", self.operand(atom, Precedence::Product)),
            };
            parts.push((times < 0, part));
        }
        if linear.constant != 0 || parts.is_empty() {
            parts.push((linear.constant < 0, linear.constant.unsigned_abs().to_string()));
        }
        let signed = |(position, (is_negative, part)): (usize, &(bool, String))| match (position, is_negative)
        {
            (0, false) => part.clone(),
            (0, true) => format!("-{part}"),
            (_, false) => format!(" + {part}"),
            (_, true) => format!(" - {part}"),
        };
        let precedence = match (linear.terms.len(), parts.len()) {
            (0, _) => Precedence::Atom,
            (_, 1) => Precedence::Product,
            _ => Precedence::Sum,
        };
        (parts.iter().enumerate().map(signed).collect(), precedence)
    }

    fn apply(&mut self, op: Op, operands: &[Expr]) -> (String, Precedence) {
        if let (Op::Map(op), &[a, b]) = (op, operands)
            && let Some((symbol, own)) = infix(op)
        {
            // Arithmetic groups to the left. Everything else shows its grouping.
            let left = match own {
                Precedence::Sum => Precedence::Bits,
                Precedence::Product => Precedence::Sum,
                _ => own,
            };
            return (format!("{} {symbol} {}", self.operand(a, left), self.operand(b, own)), own);
        }
        (format!("{}({})", function_name(op), self.list(operands, Self::expr)), Precedence::Atom)
    }

    fn reduction(&mut self, reduce: &Reduce) -> String {
        let mut clauses = self.range(reduce.index, "k");
        // One that keeps its order may have an operation without an identity.
        if !reduce.regroups || reduce.init != self.plan.identity(reduce.op, self.plan.element(reduce.init)) {
            clauses += &format!(", from {}", self.expr(reduce.init));
        }
        if !reduce.regroups {
            clauses += ", in order";
        }
        format!("{}[{clauses}]({})", reduction_name(reduce.op), self.expr(reduce.body))
    }
}

fn order(order: Order) -> &'static str {
    match order {
        Order::Written => "",
        Order::Declared => " (declared parallel)",
        Order::Regroups => " (regroups)",
        Order::Serial => " (serial)",
        Order::Analysed => " (analysed)",
        Order::Independent => " (independent)",
        Order::Threads(tasks) if tasks.uneven => " (threads, uneven)",
        Order::Threads(_) => " (threads)",
    }
}

fn infix(op: Elementwise) -> Option<(&'static str, Precedence)> {
    use Elementwise::*;
    Some(match op {
        Add => ("+", Precedence::Sum),
        Sub => ("-", Precedence::Sum),
        Mul => ("*", Precedence::Product),
        Div => ("/", Precedence::Product),
        FloorDiv => ("//", Precedence::Product),
        Mod => ("%", Precedence::Product),
        And => ("&", Precedence::Bits),
        Or => ("|", Precedence::Bits),
        Xor => ("^", Precedence::Bits),
        Shl => ("<<", Precedence::Bits),
        Shr => (">>", Precedence::Bits),
        Eq => ("==", Precedence::Comparison),
        Ne => ("!=", Precedence::Comparison),
        Lt => ("<", Precedence::Comparison),
        Le => ("<=", Precedence::Comparison),
        Gt => (">", Precedence::Comparison),
        Ge => (">=", Precedence::Comparison),
        _ => return None,
    })
}

fn reduction_name(op: Elementwise) -> &'static str {
    match op {
        Elementwise::Add => "sum",
        Elementwise::Mul => "prod",
        Elementwise::Maximum => "max",
        Elementwise::Minimum => "min",
        _ => op.name(),
    }
}

fn function_name(op: Op) -> String {
    match op {
        Op::Map(op) => op.name().into(),
        Op::Cast(to) => to.to_string(),
        Op::MulAdd => "fma".into(),
        Op::LazySelect => "lazy_select".into(),
        Op::Reinterpret(to) => format!("reinterpret<{to}>"),
        Op::Truncate(to) => format!("truncate<{to}>"),
        Op::Prefetch => "prefetch".into(),
        Op::Butterfly { run, is_second } => format!("butterfly<{run}, {}>", u8::from(is_second)),
        Op::Interleave { .. } => "interleave".into(),
        Op::Concatenate { .. } => "concatenate".into(),
        Op::MaskBits => "mask_bits".into(),
        Op::Part { first, lanes } => format!("part<{first}:{}>", first + lanes),
        Op::Library(op) => format!("libm_{}", op.name()),
        _ => format!("{op:?}").to_lowercase(),
    }
}
