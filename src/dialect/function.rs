//! `toy.func`, and the attributes that it carries.

use super::ToyOp;
use super::attributes::{GIVES, NAME, PARAMETERS, TAKES};
use crate::ir::{Attribute, Block, Builder, Module, Op, Type};

/// A `toy.func`, or a `func.func` that it became. Its body is one block that ends in its only return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function<'m>(pub Op<'m>);

impl<'m> Function<'m> {
    /// A private function that takes the arguments of `body`.
    pub fn build(builder: Builder<'m>, name: &str, body: Block<'m>, results: &[Type<'m>]) -> Self {
        let function = Self(builder.toy(&ToyOp::Func).region(body).build());
        function.rename(builder.module, name);
        function.set_results(builder.module, results);
        function.set_public(builder.module, false);
        function
    }

    pub fn from_op(op: Op<'m>) -> Option<Self> {
        (op.name() == ToyOp::Func.name()).then_some(Self(op))
    }

    pub fn all(module: &'m Module) -> Vec<Self> {
        module.body().ops().into_iter().filter_map(Self::from_op).collect()
    }

    /// The symbol, which is unique in the module.
    pub fn name(self) -> &'m str {
        self.0.symbol_name().unwrap_or_default()
    }

    pub fn rename(self, module: &'m Module, name: &str) {
        self.0.set_attribute("sym_name", Attribute::string(module, name));
    }

    /// The name that a debugger should show.
    pub fn source_name(self) -> &'m str {
        self.0.attribute(NAME).and_then(Attribute::as_str).unwrap_or(self.name())
    }

    pub fn set_source_name(self, module: &'m Module, name: &str) {
        self.0.set_attribute(NAME, Attribute::string(module, name));
    }

    pub fn is_public(self) -> bool {
        self.0.attribute("sym_visibility").and_then(Attribute::as_str).is_none_or(|word| word == "public")
    }

    pub fn set_public(self, module: &'m Module, public: bool) {
        if public {
            self.0.remove_attribute("sym_visibility");
        } else {
            self.0.set_attribute("sym_visibility", Attribute::string(module, "private"));
        }
    }

    pub fn body(self) -> Block<'m> {
        self.0.body(0)
    }

    pub fn exit(self) -> Op<'m> {
        self.body().terminator().expect("a function ends in a return")
    }

    pub fn parameter_types(self) -> Vec<Type<'m>> {
        self.body().arguments().into_iter().map(|argument| argument.ty()).collect()
    }

    pub fn result_types(self) -> Vec<Type<'m>> {
        let signature =
            self.0.attribute("function_type").and_then(Attribute::as_type).and_then(Type::signature);
        signature.expect("a function has a signature").1
    }

    /// Sets the signature, whose inputs are the types that the body's arguments have now.
    pub fn set_results(self, module: &'m Module, results: &[Type<'m>]) {
        let signature = Type::function(module, &self.parameter_types(), results);
        self.0.set_attribute("function_type", Attribute::of_type(signature));
    }

    /// One name for each parameter: the entry's own, or else `arg0`, `arg1` and so on.
    pub fn parameter_names(self) -> Vec<String> {
        let stated = self.0.attribute(PARAMETERS).and_then(Attribute::as_array).unwrap_or_default();
        let name = |index: usize| match stated.get(index).and_then(|name| name.as_str()) {
            Some(name) => name.to_owned(),
            None => format!("arg{index}"),
        };
        (0..self.body().argument_count()).map(name).collect()
    }

    pub fn set_parameter_names(self, module: &'m Module, names: &[impl AsRef<str>]) {
        let names: Vec<_> = names.iter().map(|name| Attribute::string(module, name.as_ref())).collect();
        self.0.set_attribute(PARAMETERS, Attribute::array(module, &names));
    }

    /// Every call in the body, at any depth.
    pub fn calls(self) -> Vec<Op<'m>> {
        self.0.walk().into_iter().filter(|&op| Self::called_by(op).is_some()).collect()
    }

    /// Moves the body to where a call is, and erases both.
    pub fn replace_call(self, module: &'m Module, call: Op<'m>) {
        for (parameter, argument) in self.body().arguments().into_iter().zip(call.operands()) {
            parameter.replace_uses_with(argument);
        }
        let mut ops = self.body().ops();
        let exit = ops.pop().expect("a function ends in a return");
        for op in ops {
            ToyOp::forget_parameter_number(op);
            op.move_before(call);
        }
        module.replace(call, &exit.operands());
        module.erase(self.0);
    }

    /// The symbol that `op` names, if it is a call of either dialect.
    pub fn called_by(op: Op<'m>) -> Option<&'m str> {
        matches!(op.name(), "toy.generic_call" | "func.call").then(|| op.attribute("callee")?.as_symbol())?
    }
}

/// Which of `toy.gives` and `toy.takes` a declaration has, if it also has the type that this needs.
pub fn handover(function: Op) -> Option<&'static str> {
    let mark = [GIVES, TAKES].into_iter().find(|mark| function.attribute(mark).is_some())?;
    let (inputs, results) = function.attribute("function_type")?.as_type()?.signature()?;
    let fits = match (&inputs[..], &results[..]) {
        ([memref], [address]) if mark == GIVES => memref.is_memref() && address.integer_bits() == Some(64),
        ([address, sizes @ ..], [memref]) if mark == TAKES => {
            let has_sizes = sizes.len() == memref.dynamic_sizes() && sizes.iter().all(|size| size.is_index());
            memref.is_memref() && address.integer_bits() == Some(64) && has_sizes
        }
        _ => false,
    };
    (fits && function.blocks(0).is_empty()).then_some(mark)
}
