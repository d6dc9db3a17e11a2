//! The verifier names the rule that a damaged function breaks, and the printer shows the function.

use super::{function, plan};
use crate::loops::{Access, Block, Buffer, Expr, Index, Kernel, Order, Plan, Site, Statement};
use crate::model::Element::{F32, F64};

/// `def f(input) { local output; … }`, and an axis that runs over both.
struct Sketch {
    plan: Plan,
    input: Buffer,
    output: Buffer,
    axis: Index,
}

impl Sketch {
    fn new() -> Self {
        let plan = plan();
        let [input, output] = [(); 2].map(|()| plan.temporary(F64, plan.sizes(&[8])));
        Self { axis: plan.axis(8), input, output, plan }
    }

    fn at(&self, buffer: Buffer) -> Access {
        Access { buffer, subscripts: vec![self.plan.at(self.axis)] }
    }

    fn kernel(&self, target: Access, value: Expr) -> Kernel {
        Kernel { axes: vec![self.axis], target, value, sites: vec![Site::default()] }
    }

    fn copy(&self) -> Kernel {
        self.kernel(self.at(self.output), self.plan.load(self.at(self.input)))
    }

    /// The function's text, or else its fault.
    fn verdict(&self, body: impl Into<Block>) -> String {
        let mut function = function(Block { locals: vec![self.output], ..body.into() });
        function.parameters.push(self.input);
        self.plan.verify(&function).err().unwrap_or_else(|| self.plan.print(&function))
    }
}

#[test]
fn a_sound_function_passes() {
    let sketch = Sketch::new();
    let text = "def f(arg0: f64[8]) {\n  local t0: f64[8]\n  kernel[i0 in 0:8] t0[i0] = arg0[i0]\n}\n";
    assert_eq!(sketch.verdict(sketch.copy()), text);
}

#[test]
fn each_fault_is_named_and_placed() {
    let sketch = Sketch::new();
    let Sketch { plan, input, output, axis } = &sketch;
    let store = |target, value| Block::from(sketch.kernel(target, value));
    let (zero, stranger) = (plan.float(F64, 0.0), plan.temporary(F64, plan.sizes(&[8])));
    let first = Access { buffer: *output, subscripts: vec![plan.int(0)] };
    let vector = Access { buffer: *input, subscripts: vec![plan.lane(4)] };
    let loading =
        plan.range(plan.int(0), plan.load(Access::scalar(plan.register(plan.element(plan.int(0)), 1))));
    let cases = [
        (
            Kernel { axes: vec![], ..sketch.copy() }.into(),
            "an index is used where it is not bound, in statement 1",
        ),
        (
            Block::from(sketch.copy()).in_loops(&[*axis], Order::Serial, Site::default()),
            "an index is bound twice, in statement 1.1",
        ),
        (store(sketch.at(*output), plan.load(sketch.at(stranger))), "a buffer is used outside its block"),
        (store(sketch.at(*output), plan.float(F32, 0.0)), "a value and its target differ in type"),
        (store(sketch.at(*output), plan.load(vector)), "a value and its target differ in lanes"),
        (store(Access::scalar(*output), zero), "an access does not have one subscript for each axis"),
        (store(first, zero), "two points of a kernel share a target"),
        (Block::default().in_loops(&[loading], Order::Serial, Site::default()), "a bound loads"),
        (Block::of(vec![Statement::Let(*axis, zero, Site::default())]), "a `let` is not an i64"),
    ];
    for (body, fault) in cases {
        let verdict = sketch.verdict(body);
        assert!(verdict.starts_with(fault), "{verdict} instead of {fault}");
    }
}
