//! Notices that a function is compiled for one length after another, and says which annotation would end that.

use crate::model::{Size, TensorType, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// So many lengths of one axis are not likely to be the last.
const MANY: usize = 8;

#[derive(Default)]
pub struct Shapes(Mutex<State>);

#[derive(Default)]
struct State {
    /// The sizes seen on each axis, by a tensor's path and rank.
    seen: FxHashMap<(String, usize), Vec<FxHashSet<Size>>>,
    advice: Option<String>,
    has_advised: bool,
}

impl Shapes {
    /// Records the type that the parameter or field at `path` is being compiled for.
    pub fn note(&self, function: &str, path: &str, ty: &Type) {
        match ty {
            Type::Tensor(tensor) => self.state().note(function, path, tensor),
            Type::Struct(record) => record
                .fields
                .iter()
                .for_each(|field| self.note(function, &format!("{path}.{}", field.name), &field.ty)),
            Type::String => {}
        }
    }

    pub fn take_advice(&self) -> Option<String> {
        self.state().advice.take()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn note(&mut self, function: &str, path: &str, tensor: &TensorType) {
        if self.has_advised {
            return;
        }
        let rank = tensor.shape.len();
        let axes = self.seen.entry((path.into(), rank)).or_insert_with(|| vec![FxHashSet::default(); rank]);
        axes.iter_mut().zip(&tensor.shape).for_each(|(sizes, &size)| _ = sizes.insert(size));
        let Some(axis) = axes.iter().position(|sizes| sizes.len() >= MANY) else { return };
        let sizes =
            axes.iter().zip(&tensor.shape).map(|(seen, size)| size.known().filter(|_| seen.len() == 1));
        let sizes =
            Vec::from_iter(sizes.map(|size| size.map_or("?".into(), |size| size.to_string()))).join(", ");
        let (name, element) = (path.rsplit('.').next().unwrap_or(path), tensor.element);
        self.advice = Some(format!(
            "'{function}' has been compiled for {MANY} lengths of axis {axis} of '{path}'; \
             to compile it once for all of them, write `{name}: {element}<{sizes}>`"
        ));
        (self.has_advised, self.seen) = (true, FxHashMap::default());
    }
}
