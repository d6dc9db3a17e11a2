//! Calls, ops that are kept as they were read, and the types in which values cross to them.

use super::instructions::lanes_of;
use super::{Writer, passed_type};
use crate::dialect::attributes;
use crate::ir::{Attribute, Type, Value};
use crate::loops::{Argument, Buffer, Call, Callee, Dimension};
use crate::model::Element;

impl<'m> Writer<'_, 'm> {
    /// The same value in another type that can hold it: a bool as a byte, an `i64` as an `index`, and back.
    pub(super) fn adapt(&mut self, value: Value<'m>, ty: Type<'m>) -> Value<'m> {
        let name = match value.ty() {
            own if own == ty => return value,
            own if own.is_memref() && own.dynamic_sizes() + ty.dynamic_sizes() > 0 => "memref.cast",
            own if own.is_memref() && own.element_type() == ty.element_type() => {
                return self.at.memref_view(value, ty, &[]);
            }
            own if own.is_memref() => "builtin.unrealized_conversion_cast",
            own if own.is_index() || ty.is_index() => "arith.index_cast",
            own if own == self.ty(Element::Bool, lanes_of(value)) => return self.to_stored(value),
            _ => return self.of_stored(value, Element::Bool),
        };
        self.at.op(name).operand(value).value(ty)
    }

    /// Binds buffers to the arguments of the function's block.
    pub(super) fn receive_parameters(&mut self, parameters: &[Buffer], dimensions: &[Dimension]) {
        let (plan, arguments) = (self.plan, self.at.block().arguments());
        let mut own_sizes = vec![Vec::new(); parameters.len()];
        for &Dimension { parameter, axis, index } in dimensions {
            self.indices.insert(index, self.at.memref_dim(arguments[parameter], axis));
            self.invariants.insert(index);
            own_sizes[parameter].push(plan.at(index));
        }
        for ((&buffer, value), own) in parameters.iter().zip(arguments).zip(own_sizes) {
            self.receive(buffer, value);
            if !plan.buffer(buffer).shape.iter().filter(|&&size| plan.as_int(size).is_none()).eq(&own) {
                self.state_sizes(buffer);
            }
        }
    }

    /// Binds a buffer to a parameter or to a call's result.
    pub(super) fn receive(&mut self, buffer: Buffer, value: Value<'m>) {
        let info = self.plan.buffer(buffer);
        let ty = if info.is_register() {
            self.ty(info.element, 1)
        } else {
            passed_type(self.at.module, self.plan, buffer)
        };
        let value = self.adapt(value, ty);
        self.buffers.insert(buffer, value);
    }

    fn argument_as_it_is(&mut self, argument: Argument) -> Value<'m> {
        match argument {
            Argument::Tensor(buffer) => self.memref(buffer),
            Argument::Scalar(expr) => self.expr(expr),
        }
    }

    pub(super) fn argument(&mut self, argument: &Argument) -> (Value<'m>, Element) {
        let value = self.argument_as_it_is(*argument);
        match *argument {
            Argument::Tensor(buffer) => (value, self.plan.buffer(buffer).element),
            Argument::Scalar(expr) => (self.to_stored(value), self.plan.element(expr)),
        }
    }

    pub(super) fn call(&mut self, call: &Call) {
        let (plan, module) = (self.plan, self.at.module);
        let (returned, mut filled): (Vec<Buffer>, Vec<Buffer>) =
            call.results.iter().partition(|&&it| plan.buffer(it).is_register());
        filled.retain(|&result| {
            !call.arguments.iter().any(|it| matches!(*it, Argument::Tensor(own) if own == result))
        });
        let types: Vec<_> = returned.iter().map(|&result| passed_type(module, plan, result)).collect();
        let results = match &call.callee {
            Callee::Give => {
                let memref = self.buffers.remove(&call.results[1]).expect("its block has allocated it");
                let callee =
                    self.symbols.handover(attributes::GIVES, Type::function(module, &[memref.ty()], &types));
                self.call_symbol(callee, &[memref], &types)
            }
            Callee::Take => return self.take(call.arguments[0], call.results[0]),
            Callee::Opaque { number, .. } => self.copy_opaque(*number, &call.arguments),
            Callee::Function(symbol) => {
                let arguments =
                    call.arguments.iter().copied().chain(filled.into_iter().map(Argument::Tensor));
                let operands: Vec<_> = arguments.map(|argument| self.argument(&argument).0).collect();
                self.call_symbol(Attribute::symbol(module, symbol), &operands, &types)
            }
            Callee::Extern(symbol) => {
                let as_passed = |&argument: &Argument| match argument {
                    // C expects its caller to widen small integers.
                    Argument::Scalar(value) if plan.element(value).bytes() < 4 => {
                        Argument::Scalar(plan.cast(value, Element::I32))
                    }
                    _ => argument,
                };
                let arguments =
                    call.arguments.iter().map(as_passed).chain(filled.into_iter().map(Argument::Tensor));
                let operands: Vec<_> = arguments.map(|argument| self.argument(&argument).0).collect();
                let signature = Type::function(module, &super::instructions::types(&operands), &types);
                let callee = self.symbols.c_function(symbol, signature, self.at.location);
                self.call_symbol(callee, &operands, &types)
            }
        };
        returned.into_iter().zip(results).for_each(|(buffer, value)| self.receive(buffer, value));
    }

    fn take(&mut self, address: Argument, buffer: Buffer) {
        self.free(buffer);
        let (module, ty) = (self.at.module, passed_type(self.at.module, self.plan, buffer));
        let operands =
            [vec![self.argument_as_it_is(address)], self.dynamic_sizes(&self.plan.buffer(buffer).shape)]
                .concat();
        let callee = self.symbols.handover(
            attributes::TAKES,
            Type::function(module, &super::instructions::types(&operands), &[ty]),
        );
        let call = self.at.op("func.call").attribute("callee", callee).operands(operands);
        self.buffers.insert(buffer, self.described(call, buffer).value(ty));
    }

    pub(super) fn call_symbol(
        &self,
        callee: Attribute<'m>,
        operands: &[Value<'m>],
        results: &[Type<'m>],
    ) -> Vec<Value<'m>> {
        let call = self.at.op("func.call").attribute("callee", callee).operands(operands.iter().copied());
        call.results(results.iter().copied()).build().results()
    }

    fn copy_opaque(&mut self, number: usize, arguments: &[Argument]) -> Vec<Value<'m>> {
        let original = self.origins.opaque[number];
        let operand = |(&argument, ty)| {
            let value = self.argument_as_it_is(argument);
            self.adapt(value, ty)
        };
        let operands: Vec<_> = arguments.iter().zip(original.operand_types()).map(operand).collect();
        let copy = self.at.copy(original);
        if !operands.is_empty() {
            copy.set_operands(&operands);
        }
        copy.results()
    }
}
