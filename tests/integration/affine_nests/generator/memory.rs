//! Arrays, and accesses that stay within them.

use super::indices::Index;
use super::types::Contents;
use super::{Element, Generator, Layout, Value, listed};

#[derive(Clone)]
pub struct Array {
    pub name: String,
    pub layout: Layout,
}

/// One element of an array.
pub struct Place {
    pub array: Array,
    /// `affine` or `memref`.
    dialect: &'static str,
    subscripts: String,
}

impl Generator {
    /// An element that the innermost loops choose, mostly in their own order.
    pub(super) fn place(&mut self, element: Element, contents: Contents) -> Place {
        let mut subscripts = self.scope.loops.clone();
        if self.choices.chance(25) {
            let order = self.choices.permutation(subscripts.len());
            subscripts = order.into_iter().map(|position| subscripts[position].clone()).collect();
        }
        let rank = self.choices.pick(&[2, 2, 2, 2, 3, 3, 1, 1, 1, 0]);
        subscripts.drain(..subscripts.len().saturating_sub(rank));
        if subscripts.len() < rank.min(2) && self.choices.chance(25) {
            let extra = self.affine_index();
            subscripts.insert(self.choices.below(subscripts.len() + 1), extra);
        }
        let subscripts: Vec<_> = subscripts
            .into_iter()
            .map(|index| if self.is_odd() { self.distort(index) } else { index })
            .collect();
        self.place_at(element, &subscripts, contents)
    }

    /// The element at or near these subscripts of some array. Leading ones go if it would be too large.
    pub(super) fn place_at(
        &mut self,
        element: Element,
        mut subscripts: &[Index],
        contents: Contents,
    ) -> Place {
        while subscripts.len() > 1
            && subscripts.iter().map(Index::extent).fold(1, usize::saturating_mul) > self.scale.work()
        {
            subscripts = &subscripts[1..];
        }
        let array = self.array_for(element, subscripts, contents);
        let reach = self.choices.pick(&[0, 0, 0, 0, 1, 2]);
        self.place_in(array, subscripts, reach)
    }

    /// Moves each subscript by up to `reach`, and by as much as keeps it in bounds.
    pub(super) fn place_in(&mut self, array: Array, subscripts: &[Index], reach: i64) -> Place {
        let mut fitted = Vec::new();
        for (index, &size) in subscripts.iter().zip(&array.layout.shape) {
            let wanted = self.choices.pick(&[0, -reach, reach]);
            fitted.push(self.shifted(index, wanted.clamp(-index.least, size as i64 - 1 - index.greatest)));
        }
        if fitted.iter().all(|index| index.is_affine) && !(self.is_odd() && self.choices.chance(30)) {
            Place { array, dialect: "affine", subscripts: listed(fitted.iter().map(|index| &index.text)) }
        } else {
            Place {
                array,
                dialect: "memref",
                subscripts: listed(fitted.iter().map(|it| self.index_value(it))),
            }
        }
    }

    /// An array with room for these subscripts. A recent one is likeliest, which makes for dependences.
    pub(super) fn array_for(&mut self, element: Element, subscripts: &[Index], contents: Contents) -> Array {
        let parameters = self.parameters.iter().filter(|it| it.is_memref && it.contents == contents);
        let locals =
            self.variables.iter().chain(&self.scope.temporaries).filter(|_| contents == Contents::Any);
        let fits = |Layout { element: held, shape }: &Layout| {
            let has_room = subscripts.iter().zip(shape).all(|(index, &size)| index.extent() <= size);
            *held == element && shape.len() == subscripts.len() && has_room
        };
        let known: Vec<_> = parameters
            .map(|it| Array { name: it.name.clone(), layout: it.layout.clone() })
            .chain(locals.cloned())
            .filter(|array| fits(&array.layout) && !self.scope.hidden.contains(&array.name))
            .rev()
            .take(5)
            .collect();
        if !known.is_empty() && !self.choices.chance(60 / known.len().pow(2)) {
            return self.choices.pick(&known);
        }
        if subscripts.is_empty() && contents == Contents::Any && self.choices.chance(60) {
            return self.variable(element);
        }
        // An axis whose first elements are skipped has as many after its last.
        let margin = self.choices.pick(&[0, 0, 2]);
        let shape = subscripts.iter().map(|it| it.extent() + margin.max(2 * it.least.clamp(0, 2) as usize));
        let layout = Layout { element, shape: shape.collect() };
        Array { name: self.parameter("a", layout.clone(), true, contents), layout }
    }

    /// A C variable, which Polygeist makes undefined before its first value.
    fn variable(&mut self, element: Element) -> Array {
        let (name, layout) = (self.fresh("t"), Layout { element, shape: Vec::new() });
        self.prologue += &format!("  {name} = memref.alloca() : {layout}\n");
        for operation in
            ["llvm.mlir.undef", if element.is_float() { "arith.constant 1.0" } else { "arith.constant 1" }]
        {
            let value = self.fresh("v");
            self.prologue += &format!(
                "  {value} = {operation} : {element}\n  affine.store {value}, {name}[] : {layout}\n"
            );
        }
        self.variables.push(Array { name: name.clone(), layout: layout.clone() });
        Array { name, layout }
    }

    pub(super) fn load(
        &mut self,
        Place { array: Array { name, layout }, dialect, subscripts }: &Place,
    ) -> Value {
        Value {
            name: self.define(format!("{dialect}.load {name}[{subscripts}] : {layout}")),
            element: layout.element,
        }
    }

    pub(super) fn store(&mut self, value: &Value, place: &Place) {
        let Place { array: Array { name, layout }, dialect, subscripts } = place;
        self.write(format!("{dialect}.store {}, {name}[{subscripts}] : {layout}", value.name));
        if let Some(parameter) = self.parameters.iter_mut().find(|parameter| parameter.name == *name) {
            parameter.is_written = true;
        }
    }
}
