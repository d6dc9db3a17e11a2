//! Index expressions, each with the range of its values.

use super::types::Contents;
use super::{Element, Generator, Layout, listed, names_in};
use std::collections::BTreeSet;

#[derive(Clone)]
pub struct Index {
    /// As `affine.load` takes it, or one name if it is not affine.
    pub text: String,
    pub least: i64,
    pub greatest: i64,
    pub is_affine: bool,
}

impl Index {
    pub fn constant(value: i64) -> Self {
        Self::affine(value.to_string(), value, value)
    }

    pub fn affine(text: String, least: i64, greatest: i64) -> Self {
        Self { text, least, greatest, is_affine: true }
    }

    /// How many elements of an axis it may reach.
    pub fn extent(&self) -> usize {
        (self.greatest - self.least + 1) as usize
    }

    pub fn plus(&self, other: &Self) -> Self {
        let text = format!("{} + {}", self.text, other.text).replace("+ -", "- ");
        Self::affine(text, self.least + other.least, self.greatest + other.greatest)
    }

    pub fn offset(&self, by: i64) -> Self {
        if by == 0 { self.clone() } else { self.plus(&Self::constant(by)) }
    }

    pub fn times(&self, factor: i64) -> Self {
        self.monotonic("*", factor, |value| value * factor)
    }

    fn monotonic(&self, operator: &str, operand: i64, apply: impl Fn(i64) -> i64) -> Self {
        let (first, last) = (apply(self.least), apply(self.greatest));
        Self::affine(format!("({}) {operator} {operand}", self.text), first.min(last), first.max(last))
    }
}

/// An `affine_map` or `affine_set` with its operands. `body` is what follows its dimensions and symbols.
pub fn applied(kind: &str, body: &str) -> String {
    let (symbols, dimensions): (BTreeSet<_>, _) = names_in(body).partition(|name| name.starts_with("%n"));
    let operands = format!("({})[{}]", listed(dimensions), listed(symbols));
    let definition = format!("{operands} {}", body.replace("symbol", "")).replace('%', "");
    format!("{kind}<{definition}>{operands}").replace("[]", "")
}

pub fn map_of(results: &[Index]) -> String {
    applied("affine_map", &format!("-> ({})", listed(results.iter().map(|index| &index.text))))
}

impl Generator {
    /// An `index` parameter whose value is within these bounds.
    pub(super) fn symbol(&mut self, least: i64, greatest: i64) -> Index {
        let known = self.parameters.iter().rev().find_map(|parameter| match parameter.contents {
            Contents::Exactly(value) if (least..=greatest).contains(&value) => {
                Some((parameter.name.clone(), value))
            }
            _ => None,
        });
        let (name, value) = known.unwrap_or_else(|| {
            let value = greatest - self.choices.below((greatest - least + 1) as usize) as i64;
            let layout = Layout { element: Element::Index, shape: Vec::new() };
            (self.parameter("n", layout, false, Contents::Exactly(value)), value)
        });
        Index::affine(format!("symbol({name})"), value, value)
    }

    /// The index of a loop around this place, or else a small constant.
    pub(super) fn affine_index(&mut self) -> Index {
        let affine: Vec<_> = self.scope.loops.iter().rev().filter(|index| index.is_affine).cloned().collect();
        self.choices.pick_any(&affine).unwrap_or_else(|| Index::constant(self.choices.below(3) as i64))
    }

    /// A function of `index` other than a shift.
    pub(super) fn distort(&mut self, index: Index) -> Index {
        if !index.is_affine {
            return index;
        }
        let by = self.choices.pick(&[2, 3, 4, 8]);
        match self.choices.below(12) {
            0 | 1 => index.times(-1).offset(index.least + index.greatest),
            2 => index.times(by.min(3)),
            3 => index.plus(&self.affine_index()),
            4 => index.plus(&self.affine_index().times(-1)),
            5 => index.plus(&self.symbol(-2, 3)),
            6 => index.offset(-3).monotonic("floordiv", by, |value| value.div_euclid(by)),
            7 => index.offset(-3).monotonic("ceildiv", by, |value| -(-value).div_euclid(by)),
            8 => {
                let modulus = self.choices.pick(&[by, index.extent() as i64]);
                Index::affine(format!("({}) mod {modulus}", index.offset(-1).text), 0, modulus - 1)
            }
            9 => Index { text: self.index_value(&index), ..index },
            10 => self.clamped_neighbour(&index),
            _ => self.data_dependent(index.extent() as i64),
        }
    }

    fn clamped_neighbour(&mut self, index: &Index) -> Index {
        let (operation, by, limit) =
            self.choices.pick(&[("min", 1, index.greatest), ("max", -1, index.least)]);
        let map = map_of(&[index.offset(by), Index::constant(limit)]);
        Index { text: self.define(format!("affine.{operation} {map}")), is_affine: false, ..*index }
    }

    /// An index below `limit` that comes from memory.
    pub(super) fn data_dependent(&mut self, limit: i64) -> Index {
        let subscripts: Vec<_> = self.scope.loops.last().into_iter().cloned().collect();
        let place = self.place_at(Element::I32, &subscripts, Contents::Any);
        let (loaded, divisor) = (self.load(&place), self.constant(limit, Element::I32));
        let remainder = self.operate("arith.remui", &[&loaded, &divisor]);
        let text = self.define(format!("arith.index_cast {} : i32 to index", remainder.name));
        Index { text, least: 0, greatest: limit - 1, is_affine: false }
    }

    pub(super) fn shifted(&mut self, index: &Index, by: i64) -> Index {
        if index.is_affine || by == 0 {
            return index.offset(by);
        }
        let amount = self.constant(by, Element::Index);
        let text = self.define(format!("arith.addi {}, {} : index", index.text, amount.name));
        Index { text, is_affine: false, ..index.offset(by) }
    }

    /// The name of a value that holds the index.
    pub(super) fn index_value(&mut self, index: &Index) -> String {
        if names_in(&index.text).next() == Some(&index.text) {
            index.text.clone()
        } else if let Ok(value) = index.text.parse() {
            self.constant(value, Element::Index).name
        } else {
            self.define(format!("affine.apply {}", map_of(std::slice::from_ref(index))))
        }
    }

    /// The condition of an `affine.if`, and the loops' indices as they are where it holds.
    pub(super) fn affine_condition(&mut self) -> (String, Vec<Index>) {
        let mut loops = self.scope.loops.clone();
        let mut constraints = Vec::new();
        for _ in 0..=self.choices.below(2) {
            let index = self.affine_index();
            // A border that is cut off lets subscripts reach where only the condition keeps them in bounds.
            let known = loops.iter_mut().find(|it| it.text == index.text && it.extent() > 1);
            constraints.push(match (self.choices.below(6), known) {
                (0 | 1, Some(known)) => {
                    known.least += 1;
                    format!("{} >= 0", index.offset(-known.least).text)
                }
                (2, Some(known)) => {
                    known.greatest -= 1;
                    format!("{} >= 0", index.times(-1).offset(known.greatest).text)
                }
                (3, _) => format!("({}) mod {} == 0", index.text, self.choices.pick(&[2, 3])),
                _ => {
                    let other = if self.choices.chance(30) { self.symbol(0, 5) } else { self.affine_index() };
                    format!(
                        "{} {} 0",
                        index.plus(&other.times(-1)).text,
                        self.choices.pick(&[">=", ">=", "=="])
                    )
                }
            });
        }
        (applied("affine_set", &format!(": ({})", listed(constraints))), loops)
    }
}
