//! Loops and their bounds.

use super::indices::{Index, map_of};
use super::{Element, Generator, Value, listed, typed};

/// How many times a statement may run, over the elements that an array may have.
const RUNS_PER_ELEMENT: usize = 8;

/// From the greatest of `lower` to below the least of `upper`.
#[derive(Clone)]
pub struct Bounds {
    lower: Vec<Index>,
    upper: Vec<Index>,
    step: i64,
}

impl Bounds {
    pub fn between(lower: Index, upper: Index) -> Self {
        Self { lower: vec![lower], upper: vec![upper], step: 1 }
    }

    pub fn fixed(lower: i64, upper: i64) -> Self {
        Self::between(Index::constant(lower), Index::constant(upper))
    }

    pub fn index(&self, name: String) -> Index {
        let least = self.lower.iter().map(|bound| bound.least).max().unwrap();
        let end = self.upper.iter().map(|bound| bound.greatest).min().unwrap();
        Index::affine(name, least, least.max(end - 1))
    }
}

impl Generator {
    /// One of the function's sizes, or a small one if so many iterations would be too much work.
    pub(super) fn length(&mut self) -> i64 {
        let room = (RUNS_PER_ELEMENT * self.scale.work() / self.scope.repeats) as i64;
        let wanted = self.choices.pick(&self.sizes);
        let fitting = [wanted].into_iter().chain(self.sizes).find(|&size| size <= room);
        fitting.unwrap_or_else(|| self.choices.pick(&[2, 3, 4, 9]).min(room.max(1)))
    }

    pub(super) fn bounds(&mut self) -> Bounds {
        let length = self.length();
        let (start, end) = (Index::constant(0), Index::constant(length));
        let outer = self.affine_index();
        let is_near = (0..=length).contains(&outer.least) && outer.greatest <= length;
        if !self.is_odd() {
            return match self.choices.below(10) {
                7 => Bounds::fixed(1, length - 1),
                8 if is_near && outer.extent() > 1 => {
                    Bounds::between(start, outer.offset(self.choices.below(2) as i64))
                }
                9 if is_near && outer.extent() > 1 => {
                    Bounds::between(outer.offset(self.choices.below(2) as i64), end)
                }
                _ => Bounds::fixed(0, length),
            };
        }
        let width = self.choices.pick(&[1, 2, 4, 16]);
        let mut bounds = match self.choices.below(7) {
            0 => Bounds::fixed(0, length),
            1 => Bounds::fixed(-width, length - width),
            2 => Bounds::fixed(width, self.choices.pick(&[width, 0, width + 1])),
            3 => Bounds::between(start, self.symbol(length - 2, length)),
            4 => Bounds::between(self.symbol(-1, 3), end),
            5 => Bounds {
                lower: vec![start, outer.offset(-width)],
                upper: vec![end, outer.offset(width)],
                step: 1,
            },
            _ => {
                let limit = self.distort(outer);
                let upper = if limit.is_affine { vec![end, limit] } else { vec![end] };
                Bounds { lower: vec![start], upper, step: 1 }
            }
        };
        bounds.step = self.choices.pick(&[1, 1, 2, 3, 8]);
        bounds
    }

    pub(super) fn enter_loop(&mut self, index: Index) {
        self.scope.repeats *= index.extent();
        self.scope.loops.push(index);
    }

    /// A loop that carries nothing. `body` gets its index.
    pub(super) fn each(&mut self, bounds: &Bounds, body: impl FnOnce(&mut Self, Index)) {
        self.carry(bounds, &[], |this, _| {
            body(this, this.scope.loops.last().unwrap().clone());
            Vec::new()
        });
    }

    /// A perfect nest. `body` gets its indices.
    pub(super) fn nest(&mut self, bounds: &[Bounds], body: &mut dyn FnMut(&mut Self, &[Index])) {
        let depth = self.scope.loops.len();
        self.nest_from(depth, bounds, body);
    }

    fn nest_from(&mut self, depth: usize, bounds: &[Bounds], body: &mut dyn FnMut(&mut Self, &[Index])) {
        match bounds.split_first() {
            Some((first, rest)) => self.each(first, |this, _| this.nest_from(depth, rest, body)),
            None => {
                let indices = self.scope.loops[depth..].to_vec();
                body(self, &indices);
            }
        }
    }

    /// The lengths of up to `rank` nested loops, whose points an array can hold.
    pub(super) fn box_lengths(&mut self, rank: usize) -> Vec<i64> {
        let (repeats, mut lengths) = (self.scope.repeats, Vec::new());
        while lengths.len() < rank {
            let length = self.length().max(1);
            if lengths.iter().product::<i64>() * length > self.scale.work() as i64 {
                break;
            }
            self.scope.repeats *= length as usize;
            lengths.push(length);
        }
        self.scope.repeats = repeats;
        lengths
    }

    /// An `affine.for`, or now and then an `scf.for`, whose `body` maps the carried values to their next ones.
    pub(super) fn carry(
        &mut self,
        bounds: &Bounds,
        initial: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let mut index = bounds.index(self.fresh("i"));
        index.is_affine = !(self.is_odd() && self.choices.chance(30));
        let (dialect, range) = if index.is_affine {
            let step = if bounds.step == 1 { String::new() } else { format!(" step {}", bounds.step) };
            (
                "affine",
                format!(
                    "{} to {}{step}",
                    affine_bound("max", &bounds.lower),
                    affine_bound("min", &bounds.upper)
                ),
            )
        } else {
            let (lower, upper) =
                (self.bound_value("max", &bounds.lower), self.bound_value("min", &bounds.upper));
            ("scf", format!("{lower} to {upper} step {}", self.constant(bounds.step, Element::Index).name))
        };
        let mut renamed =
            |prefix| Vec::from_iter(initial.iter().map(|it| Value { name: self.fresh(prefix), ..*it }));
        let (carried, results) = (renamed("c"), renamed("v"));
        let mut head = format!("{dialect}.for {} = {range}", index.text);
        if !initial.is_empty() {
            let starts = listed(
                carried.iter().zip(initial).map(|(it, start)| format!("{} = {}", it.name, start.name)),
            );
            let (names, types) =
                (listed(results.iter().map(|it| &it.name)), listed(results.iter().map(|it| it.element)));
            head = format!("{names} = {head} iter_args({starts}) -> ({types})");
        }
        self.region(head, |this| {
            this.enter_loop(index);
            let next = body(this, &carried);
            if !next.is_empty() {
                this.write(format!("{dialect}.yield{}", typed(&next)));
            }
        });
        self.close();
        results
    }

    fn bound_value(&mut self, extreme: &str, bound: &[Index]) -> String {
        match bound {
            [only] => self.index_value(only),
            _ => self.define(format!("affine.{extreme} {}", map_of(bound))),
        }
    }

    /// An `affine.parallel` over a box, between `before` and `after` on its first line. `body` gets its indices.
    pub(super) fn parallel(&mut self, before: &str, after: &str, body: impl FnOnce(&mut Self, &[Index])) {
        let rank = self.choices.pick(&[1, 2]);
        let mut axes = Vec::new();
        for length in self.box_lengths(rank) {
            let bounds = if rank == 1 { self.bounds() } else { Bounds::fixed(0, length) };
            axes.push((bounds.index(self.fresh("i")), bounds));
        }
        let extreme = |name, bound: &[Index]| match bound {
            [only] => only.text.clone(),
            _ => format!("{name}({})", listed(bound.iter().map(|it| &it.text))),
        };
        let names = listed(axes.iter().map(|(index, _)| &index.text));
        let lower = listed(axes.iter().map(|(_, bounds)| extreme("max", &bounds.lower)));
        let upper = listed(axes.iter().map(|(_, bounds)| extreme("min", &bounds.upper)));
        let steps = listed(axes.iter().map(|(_, bounds)| bounds.step));
        let indices: Vec<_> = axes.into_iter().map(|(index, _)| index).collect();
        self.region(
            format!("{before}affine.parallel ({names}) = ({lower}) to ({upper}) step ({steps}){after}"),
            |this| {
                indices.iter().for_each(|index| this.enter_loop(index.clone()));
                body(this, &indices);
            },
        );
        self.close();
    }
}

fn affine_bound(extreme: &str, bound: &[Index]) -> String {
    match bound {
        [only] if only.text.parse::<i64>().is_ok() => only.text.clone(),
        [_] => map_of(bound),
        _ => format!("{extreme} {}", map_of(bound)),
    }
}
