//! The form in which loops are planned. It is made from the toy dialect or read from affine loops, and written as affine loops.
//!
//! Every tensor operation becomes a [`Kernel`]: an iteration space, a target, and a scalar
//! [`Expr`] that may hold reductions. Transposes, slices and broadcasts are only subscripts, so
//! fusion is substitution. Scheduling turns kernels into explicit loops in this same form.

mod arithmetic;
mod build;
mod dependence;
mod effects;
mod expr;
mod idioms;
mod linear;
mod measure;
mod notes;
mod plan;
mod print;
mod range;
mod rewrite;
mod scopes;
mod sizes;
mod statement;
mod verify;

pub use build::{either, hold, only_if, padded, repeat};
pub use dependence::Reach;
pub use effects::{Accesses, Effects, Positions, Uses};
pub use expr::{Access, Check, Expr, Node, Op, Reduce};
pub use idioms::Orientation;
pub use linear::{Linear, gcd};
pub use notes::Notes;
pub use plan::{Buffer, BufferInfo, Index, IndexInfo, Plan, Site, Storage};
pub use range::Interval;
pub use scopes::Scopes;
pub use sizes::SIZES;
pub use statement::{
    Argument, Block, Call, Callee, Dimension, Function, Kernel, Loop, Order, Statement, Tasks,
};

pub type Map<K, V> = rustc_hash::FxHashMap<K, V>;
pub type Set<T> = rustc_hash::FxHashSet<T>;

#[cfg(test)]
mod tests;
