//! What a derivative needs to know about the functions that it calls.

use super::Request;
use super::rules::Rule;
use super::writer::Writer;
use crate::sema::tree::StatementKind;
use crate::sema::tree::{Call, Callee, Extern, FunctionId};
use crate::sema::walk::Node;
use crate::sema::{Analyzer, Checked, library};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;
use std::sync::Arc;

/// How a call is differentiated.
pub enum Kind {
    /// It is inlined.
    Plain(FunctionId),
    /// Its derivative is a function, which calls itself likewise.
    Recursive(FunctionId),
    Ruled(FunctionId, Rule),
    /// `stop_gradient`.
    Constant,
    /// None of the rest has a derivative.
    Extern(Arc<Extern>),
    /// It rounds to a 16-bit float, and gives the bits.
    Narrowing,
    /// A derivative of a function that takes this very derivative.
    Endless,
}

/// Of a function with all that it calls.
#[derive(Clone, Copy, Default)]
struct Traits {
    is_recursive: bool,
    /// It prints or calls C, so it must not run twice as it is.
    is_heard: bool,
    /// It must run even if nothing uses its results.
    has_effects: bool,
}

#[derive(Default)]
pub struct Callees {
    traits: FxHashMap<FunctionId, Traits>,
    quiet: FxHashMap<FunctionId, FunctionId>,
    /// The opposite of `quiet`.
    originals: FxHashMap<FunctionId, FunctionId>,
}

impl Writer<'_, '_> {
    pub fn kind_of(&mut self, call: &Call) -> Kind {
        let id = match &call.callee {
            Callee::Function(id) => *id,
            Callee::Extern(function) => return Kind::Extern(function.clone()),
        };
        let analyzer = &mut *self.analyzer;
        let original = analyzer.derivatives.callees.originals.get(&id).copied().unwrap_or(id);
        if let Some(origin) = analyzer.functions.origin(original) {
            let callable = analyzer.callables.get(origin.key.0).clone();
            match callable.name() {
                "stop_gradient" if library::contains(callable.span()) => return Kind::Constant,
                "_to_f16" | "_to_bf16" if library::contains(callable.span()) => return Kind::Narrowing,
                _ => {}
            }
            if let Some(rule) = analyzer.rule_of(&callable).filter(|_| self.bypassed != Some(callable.span()))
            {
                return Kind::Ruled(original, rule);
            }
        }
        let mut source = id;
        while let Some(request) = analyzer
            .derivatives
            .requests
            .get(&source)
            .filter(|it| analyzer.derivatives.shared.contains_key(it))
        {
            source = request.of;
        }
        match analyzer.traits(source).is_recursive {
            true if analyzer.derivatives.requests.contains_key(&source) => Kind::Endless,
            true => Kind::Recursive(id),
            false => Kind::Plain(id),
        }
    }
}

impl Analyzer<'_> {
    pub(super) fn has_effects(&mut self, call: &Call) -> bool {
        match call.callee {
            Callee::Function(id) => self.traits(id).has_effects,
            Callee::Extern(_) => true,
        }
    }

    fn traits(&mut self, id: FunctionId) -> Traits {
        if let Some(&traits) = self.derivatives.callees.traits.get(&id) {
            return traits;
        }
        let (mut traits, mut waiting, mut seen) =
            (Traits::default(), vec![(id, false)], FxHashSet::default());
        while let Some((next, mut is_muted)) = waiting.pop() {
            let (function, request) = (self.functions.body(next), self.derivatives.requests.get(&next));
            is_muted |= request.is_some_and(|request| request.is_quiet);
            for node in function.nodes().into_iter().filter(|_| !is_muted) {
                use StatementKind::{Assert, Exit, Print, Printf, Println};
                traits.is_heard |= matches!(
                    node,
                    Node::Statement(Print(_) | Println(_) | Printf(..))
                        | Node::Call(Call { callee: Callee::Extern(_), .. }, _)
                );
                traits.has_effects |=
                    traits.is_heard || matches!(node, Node::Statement(Assert(..) | Exit(_)));
            }
            for callee in function.callees().into_iter().chain(request.map(|request| request.of)) {
                traits.is_recursive |= callee == id;
                waiting.extend(Some((callee, is_muted)).filter(|&it| seen.insert(it)));
            }
        }
        self.derivatives.callees.traits.insert(id, traits);
        traits
    }

    /// A function that gives the same results, and prints nothing.
    pub(super) fn quiet(&mut self, id: FunctionId) -> Checked<FunctionId> {
        if let Some(&quiet) = self.derivatives.callees.quiet.get(&id) {
            return Ok(quiet);
        }
        if !self.traits(id).is_heard || self.derivatives.callees.originals.contains_key(&id) {
            return Ok(id);
        }
        let quiet = self.functions.add(self.functions.body(id).clone());
        self.derivatives.callees.quiet.insert(id, quiet);
        self.derivatives.callees.originals.insert(quiet, id);
        if let Some(loud) = self.derivatives.requests.get(&id).cloned() {
            let request = Request { is_quiet: true, ..loud.clone() };
            if self.derivatives.shared.contains_key(&loud) {
                self.derivatives.shared.entry(request.clone()).or_insert(quiet);
            }
            self.derivatives.requests.insert(quiet, request);
        } else {
            let mut function = Rc::unwrap_or_clone(self.body(id, false)?);
            self.prune(&mut function, 0)?;
            self.functions[quiet].function = Some(function);
        }
        Ok(quiet)
    }
}
