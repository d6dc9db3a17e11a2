//! Statements: free mixtures, and the nests that numerical C is made of.

use super::indices::Index;
use super::loops::Bounds;
use super::memory::{Array, Place};
use super::types::Contents;
use super::{Element, Generator, Layout, Value};

/// Statements below this depth hold no others.
const DEEPEST: usize = 4;

type Form = fn(&mut Generator, Element);

impl Generator {
    /// One statement, and each further one so many times in a hundred.
    pub(super) fn statements(&mut self, percent: usize) {
        while self.choices.list_goes_on(percent) {
            self.node(Self::statement);
        }
    }

    fn statement(&mut self) {
        let simple = [1, 8, 20, 40][self.scope.loops.len().min(3)];
        let mut forms: Vec<(usize, Form)> =
            vec![(simple, Self::assign), (simple, Self::update), (2 + simple / 2, Self::name)];
        if self.depth < DEEPEST {
            let unusual = self.oddity / 8;
            forms.extend::<[(usize, Form); 11]>([
                (10, |this, _| this.loops()),
                (4, Self::total),
                (3, Self::temporary),
                (2, Self::through_a_copy),
                (3, Self::product),
                (2, Self::time_steps),
                (2, Self::parallel_map),
                (1, Self::swap),
                (1, Self::carried_through_stores),
                (self.scope.loops.len().min(1) * (2 + 2 * unusual) + unusual / 2, Self::branch),
                (unusual, Self::call),
            ]);
        }
        let (form, element) = (self.choices.weighted(&forms), self.element());
        form(self, element);
    }

    fn assign(&mut self, element: Element) {
        let (value, place) = (self.expression(element), self.place(element, Contents::Any));
        self.store(&value, &place);
    }

    fn update(&mut self, element: Element) {
        let place = self.place(element, Contents::Any);
        self.update_at(&place);
    }

    fn update_at(&mut self, place: &Place) {
        let (total, term) = (self.load(place), self.expression(place.array.layout.element));
        let next = self.accumulate(&total, &term);
        self.store(&next, place);
    }

    /// A value for later statements, which may by then have overwritten what it was read from.
    fn name(&mut self, element: Element) {
        let value = if self.choices.chance(40) { self.reduction(element) } else { self.expression(element) };
        self.scope.values.push(value);
    }

    fn swap(&mut self, element: Element) {
        let bounds = self.bounds();
        self.each(&bounds, |this, _| {
            let places = [(); 2].map(|()| this.place(element, Contents::Any));
            let [first, second] = places.each_ref().map(|place| this.load(place));
            this.store(&second, &places[0]);
            this.store(&first, &places[1]);
        });
    }

    fn loops(&mut self) {
        let bounds = self.bounds();
        self.each(&bounds, |this, _| {
            if this.scope.loops.len() < 3 && this.choices.chance(45) {
                this.loops()
            } else {
                this.statements(35)
            }
        });
    }

    /// A loop that both carries a value and writes memory, as a running sum does.
    fn carried_through_stores(&mut self, element: Element) {
        let (initial, bounds) = (self.expression(element), self.bounds());
        let results = self.carry(&bounds, &[initial], |this, carried| {
            let term = this.expression(element);
            let (next, place) = (this.accumulate(&carried[0], &term), this.place(element, Contents::Any));
            let stored = this.choices.pick(&[&next, &carried[0]]);
            this.store(stored, &place);
            vec![next]
        });
        self.scope.values.extend(results);
    }

    fn branch(&mut self, _: Element) {
        let (head, loops) = self.branch_head();
        self.region(head, |this| {
            this.scope.loops = loops;
            this.statements(25);
        });
        if self.choices.chance(40) {
            self.region("} else".into(), |this| this.node(|this| this.statements(25)));
        }
        self.close();
    }

    fn call(&mut self, element: Element) {
        let result = self.outline(|this| {
            this.statements(30);
            this.expression(element)
        });
        self.scope.values.push(result);
    }

    /// `t = ...; for (k) t += ...; a[i] = t`, where `t` is a scalar or an element, under loops of its own.
    fn total(&mut self, element: Element) {
        let rank = self.choices.pick(&[1, 2, 1, 0]);
        let outer: Vec<_> =
            self.box_lengths(rank).into_iter().map(|length| Bounds::fixed(0, length)).collect();
        self.nest(&outer, &mut |this, indices| {
            let subscripts = if this.choices.chance(50) { &[] } else { indices };
            let place = this.place_at(element, subscripts, Contents::Any);
            if !this.choices.chance(20) {
                let start = if this.choices.chance(40) {
                    this.expression(element)
                } else {
                    this.constant(0, element)
                };
                this.store(&start, &place);
            }
            let bounds = this.bounds();
            this.each(&bounds, |this, _| {
                this.update_at(&place);
                if this.choices.chance(20) {
                    this.node(Self::statement);
                }
            });
            let (total, target) = (this.load(&place), this.place_at(element, indices, Contents::Any));
            this.store(&total, &target);
        });
    }

    /// An array that one nest fills and the next reads. The reader may overwrite what the writer read.
    fn temporary(&mut self, element: Element) {
        let rank = self.choices.pick(&[1, 2, 2, 3]);
        let lengths = self.box_lengths(rank);
        let layout = Layout { element, shape: lengths.iter().map(|&length| length as usize).collect() };
        let array = Array { name: self.fresh("t"), layout };
        let is_on_stack = self.depth == 1 && array.layout.count() < 1000 && self.choices.chance(30);
        let operation = if is_on_stack { "alloca" } else { "alloc" };
        self.write(format!("{} = memref.{operation}() : {}", array.name, array.layout));
        let whole: Vec<_> = lengths.iter().map(|&length| Bounds::fixed(0, length)).collect();
        self.nest(&whole, &mut |this, indices| {
            let (value, place) = (this.expression(element), this.place_in(array.clone(), indices, 0));
            this.store(&value, &place);
        });

        self.scope.temporaries.push(array.clone());
        let border = self.choices.pick(&[0, 0, 1]) * i64::from(lengths.iter().all(|&length| length > 2));
        let inner: Vec<_> = lengths.iter().map(|&length| Bounds::fixed(border, length - border)).collect();
        self.nest(&inner, &mut |this, indices| {
            let (near, other) = (this.neighbours(&array, indices), this.expression(element));
            let (value, place) =
                (this.combine(&near, &other), this.place_at(element, indices, Contents::Any));
            this.store(&value, &place);
        });
        if self.choices.chance(50) {
            self.node(|this| this.statements(30));
        }
        self.scope.temporaries.pop();
        if !is_on_stack {
            self.write(format!("memref.dealloc {} : {}", array.name, array.layout));
        }
    }

    /// Updates an array from its own neighbours, by way of a copy that is made before or after.
    fn through_a_copy(&mut self, element: Element) {
        let rank = self.choices.pick(&[1, 2]);
        let lengths = self.box_lengths(rank);
        let layout = Layout { element, shape: lengths.iter().map(|&length| length as usize).collect() };
        let name = self.parameter("a", layout.clone(), true, Contents::Any);
        self.parameters.last_mut().unwrap().is_written = true;
        let [array, spare] = [name, self.fresh("t")].map(|name| Array { name, layout: layout.clone() });
        self.write(format!("{} = memref.alloc() : {layout}", spare.name));
        let copy = |from: &Array, to: &Array| {
            format!("memref.copy {}, {} : {layout} to {layout}", from.name, to.name)
        };
        let copies_first = self.choices.chance(50);
        let (source, target) = if copies_first { (&spare, &array) } else { (&array, &spare) };
        if copies_first {
            self.write(copy(&array, &spare));
        }
        let whole: Vec<_> = lengths.iter().map(|&length| Bounds::fixed(0, length)).collect();
        self.nest(&whole, &mut |this, indices| {
            let mut read = indices.to_vec();
            if lengths[0] == lengths[rank - 1] && this.choices.chance(50) {
                read.reverse();
            }
            let (near, other) = (this.neighbours(source, &read), this.expression(element));
            let (value, place) = (this.combine(&near, &other), this.place_in(target.clone(), indices, 0));
            this.store(&value, &place);
        });
        if !copies_first {
            self.write(copy(&spare, &array));
        }
        self.write(format!("memref.dealloc {} : {layout}", spare.name));
    }

    /// The sum of a few elements at and beside these subscripts.
    fn neighbours(&mut self, array: &Array, subscripts: &[Index]) -> Value {
        let count = self.choices.pick(&[1, 2, 3, 5]);
        let terms: Vec<_> = (0..count)
            .map(|_| {
                let place = self.place_in(array.clone(), subscripts, 1);
                self.load(&place)
            })
            .collect();
        terms.into_iter().reduce(|sum, term| self.arithmetic("add", &sum, &term)).unwrap()
    }

    /// Sweeps of a stencil in a time loop, from one array to another or in place.
    fn time_steps(&mut self, element: Element) {
        let steps = self.choices.pick(&[2, 1, 3, 7, 12]).min(self.length());
        self.each(&Bounds::fixed(0, steps), |this, _| {
            let rank = this.choices.pick(&[1, 2, 2, 3]);
            let interior: Vec<_> =
                this.box_lengths(rank).iter().map(|&length| Bounds::fixed(1, length + 1)).collect();
            let reach: Vec<_> = interior.iter().map(|bounds| bounds.index(String::new())).collect();
            let arrays = [(); 2].map(|()| this.array_for(element, &reach, Contents::Any));
            for sweep in 0..this.choices.pick(&[2, 2, 1, 3]) {
                this.nest(&interior, &mut |this, indices| {
                    let (sum, three) =
                        (this.neighbours(&arrays[sweep % 2], indices), this.constant(3, element));
                    let mut value = this.operate(
                        if element.is_float() { "arith.divf" } else { "arith.xori" },
                        &[&sum, &three],
                    );
                    if this.choices.chance(25) {
                        let other = this.expression(element);
                        value = this.combine(&value, &other);
                    }
                    let place = this.place_in(arrays[1 - sweep % 2].clone(), indices, 0);
                    this.store(&value, &place);
                });
            }
        });
    }

    /// `c[i][j] += a[i][k] * b[k][j]` in any loop order. With triangular bounds and one array, it is an elimination.
    fn product(&mut self, element: Element) {
        let first = self.bounds();
        self.each(&first, |this, first| {
            let second = this.bounds();
            this.each(&second, |this, second| {
                let third = this.bounds();
                this.each(&third, |this, third| {
                    let (indices, order) = ([first, second, third], this.choices.permutation(3));
                    let [i, j, k] = [0, 1, 2].map(|role| &indices[order[role]]);
                    this.multiply_and_add(element, i, j, k);
                });
            });
        });
    }

    fn multiply_and_add(&mut self, element: Element, i: &Index, j: &Index, k: &Index) {
        let [left, right] = [[i, k], [k, j]].map(|mut subscripts| {
            subscripts.rotate_left(usize::from(self.choices.chance(30)));
            let place = self.place_at(element, &subscripts.map(Index::clone), Contents::Any);
            self.load(&place)
        });
        let place = self.place_at(element, &[i.clone(), j.clone()], Contents::Any);
        let (total, term) = (self.load(&place), self.arithmetic("mul", &left, &right));
        let stem = self.choices.pick(&["add", "add", "sub"]);
        let next = self.arithmetic(stem, &total, &term);
        self.store(&next, &place);
    }

    /// An `affine.parallel` in which each point reads and writes only its own element of the target.
    fn parallel_map(&mut self, element: Element) {
        self.parallel("", "", |this, indices| {
            let target = this.array_for(element, indices, Contents::Any);
            this.scope.hidden.push(target.name.clone());
            let place = this.place_in(target, indices, 0);
            if this.choices.chance(30) {
                this.update_at(&place);
            } else {
                let value = this.expression(element);
                this.store(&value, &place);
            }
        });
    }
}
