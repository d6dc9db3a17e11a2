//! Leaves and elementwise expressions. Every expression can take a subscript as it is written.

use super::Generator;
use super::types::{self, Kind, WHOLE_DATA, Want, join};
use toyc::Element;

/// Gives `None` if it has no way to make what is wanted.
type Form = fn(&mut Generator, &Want) -> Option<String>;

const FORMS: &[(usize, Form)] = &[
    (3, |_, _| None),
    (10, Generator::arithmetic),
    (2, Generator::unary),
    (2, Generator::selection),
    (1, Generator::cast),
    (1, Generator::conditional),
    (1, Generator::creation),
    (5, Generator::view),
    (3, Generator::reduction),
    (2, Generator::matmul),
    (2, Generator::indexed_reduction),
    (1, Generator::call),
    (1, Generator::masked_reduction),
    (1, Generator::part_of_list),
    (1, Generator::library_call),
    (1, Generator::extended_type),
    (1, Generator::paired_gather),
];

impl Generator {
    pub(super) fn expr(&mut self, want: &Want) -> String {
        self.nested(|this| {
            let goes_on =
                this.choices.chance([100, 100, 90, 75, 55, 35, 20].get(this.depth).copied().unwrap_or(0));
            let form = goes_on.then(|| this.choices.weighted(FORMS));
            let text = form.and_then(|form| form(this, want)).unwrap_or_else(|| this.leaf(want));
            this.with_known_ones(text, want)
        })
    }

    fn leaf(&mut self, want: &Want) -> String {
        if want.rank() == 0 && self.choices.chance(if self.frame.indices.is_empty() { 20 } else { 75 }) {
            return self.one_element(want);
        }
        let fitting = self.variables(|it| it.holds.shape == want.shape && it.holds.serves(want.kind));
        // Taking the earlier of two favours the newest variables.
        let choice = self.choices.below(fitting.len() + 1).min(self.choices.below(fitting.len() + 1));
        let variable = fitting.get(choice).cloned().unwrap_or_else(|| self.data(want));
        converted(variable.text, variable.holds.element, want.element)
    }

    pub(super) fn data(&mut self, want: &Want) -> super::Variable {
        match want.kind {
            Kind::Whole(limit) => self.parameter(want.with_kind(Kind::Whole(limit.min(WHOLE_DATA)))),
            _ => self.parameter(want.clone()),
        }
    }

    /// A literal that fits the type and the kind, and has no type of its own.
    pub(super) fn weak_number(&mut self, want: &Want) -> &'static str {
        match (want.kind, want.element) {
            (Kind::Whole(_), _) => self.choices.pick(&["1", "0", "(-1)"]),
            (_, Element::F32 | Element::F64) => {
                self.choices.pick(&["1", "0", "2", "0.1", "(-1.5)", "3", "1e-3"])
            }
            (_, Element::U8) => self.choices.pick(&["1", "0", "2", "7", "255"]),
            _ => self.choices.pick(&["1", "0", "2", "(-1)", "7", "(-128)"]),
        }
    }

    /// A shape that broadcasts to the wanted one, and is often the same.
    pub(super) fn narrower(&mut self, want: &Want) -> Want {
        if !self.choices.chance(35) {
            return want.clone();
        }
        let kept = &want.shape[self.choices.below(want.rank() + 1)..];
        want.shaped(
            &kept.iter().map(|&size| if self.choices.chance(30) { 1 } else { size }).collect::<Vec<_>>(),
        )
    }

    /// Two operands that broadcast and promote to what is wanted.
    fn operands(&mut self, want: &Want) -> [String; 2] {
        let full = self.expr(want);
        let mut other = self.narrower(want);
        if want.kind == Kind::Any && self.choices.chance(12) {
            other.element = self.choices.pick_any(types::promoted_to(want.element)).unwrap_or(want.element);
        }
        let is_literal = want.element != Element::Bool && self.choices.chance(15);
        let other = if is_literal { self.weak_number(want).to_owned() } else { self.expr(&other) };
        if self.choices.chance(40) { [other, full] } else { [full, other] }
    }

    fn infix(&mut self, operators: &[&str], operands: &Want) -> String {
        let operator = self.choices.pick(operators);
        let [left, right] = self.operands(operands);
        format!("({left} {operator} {right})")
    }

    fn arithmetic(&mut self, want: &Want) -> Option<String> {
        Some(match want.kind {
            Kind::Whole(_) if self.choices.chance(50) => {
                self.infix(&["*"], &want.with_kind(want.kind.factor()))
            }
            Kind::Whole(_) => self.infix(&["+", "-"], &want.with_kind(want.term_kind(2)?)),
            _ if want.element == Element::Bool && self.choices.chance(70) => {
                let compared = want.of(self.element());
                self.infix(&["<", "<=", ">", ">=", "==", "!="], &compared)
            }
            _ if want.element == Element::Bool => self.infix(&["&", "|", "^"], want),
            _ if self.choices.chance(20) => self.division(want),
            _ if want.is_integer() && self.choices.chance(30) => {
                self.infix(&["&", "|", "^", "<<", ">>"], want)
            }
            _ => self.infix(&["+", "-", "*"], want),
        })
    }

    /// An operator whose right side needs care.
    fn division(&mut self, want: &Want) -> String {
        let narrower = self.narrower(want);
        let (left, right) = (self.expr(want), self.expr(&narrower));
        if want.is_float() {
            // Adding zero settles the sign of a zero, on which the sign of an infinity would depend.
            return format!("({left} {} ({right} + 0))", self.choices.pick(&["/", "/", "/", "//", "%"]));
        }
        match self.choices.pick(&["//", "%", "**"]) {
            "**" => format!("({left} ** ({right} & 7))"),
            operator if self.choices.chance(50) => format!("({left} {operator} ({right} | 1))"),
            operator => format!("({left} {operator} {})", self.choices.pick(&[1, 2, 3, 8, 100])),
        }
    }

    fn unary(&mut self, want: &Want) -> Option<String> {
        let (forms, operand): (&[&str], _) = match want.kind {
            Kind::Whole(_) => (&["(-#)", "abs(#)"], want.clone()),
            _ if want.is_float() => {
                (&["(-#)", "abs(#)", "sqrt(#)", "floor(#)", "ceil(#)", "round(#)", "(# ** 2)"], want.clone())
            }
            _ if want.is_integer() => (&["(-#)", "abs(#)", "(~#)", "(# ** 2)"], want.clone()),
            _ if self.choices.chance(30) => (&["isnan(#)"], want.of(Element::F32)),
            _ => (&["(!#)"], want.of(self.element())),
        };
        Some(self.choices.pick(forms).replace('#', &self.expr(&operand)))
    }

    fn selection(&mut self, want: &Want) -> Option<String> {
        let [first, second] = self.operands(want);
        if self.choices.chance(50) {
            let mask = self.narrower(&want.of(Element::Bool));
            return Some(format!("where({}, {first}, {second})", self.expr(&mask)));
        }
        self.zero_signs_are_fixed &= !want.is_float();
        Some(format!("{}({first}, {second})", self.choices.pick(&["minimum", "maximum"])))
    }

    fn cast(&mut self, want: &Want) -> Option<String> {
        let operand = match want.kind {
            Kind::Whole(limit) if limit >= 4 => format!("({} % 5)", self.expr(&want.of(Element::I32))),
            Kind::Whole(_) => self.expr(&want.of(Element::Bool)),
            _ => {
                let source = self.choices.pick(&types::ELEMENTS);
                self.expr(&want.of(source))
            }
        };
        Some(format!("{}({operand})", want.element))
    }

    fn conditional(&mut self, want: &Want) -> Option<String> {
        let mut arms = format!("if {} {{ {} }} else", self.condition(), self.expr(want));
        // A bare number cannot tell a run-time length from the other side.
        if want.element != Element::Bool && self.may_be_bare(want) && self.choices.chance(25) {
            arms += &format!(" if {} {{ {} }} else", self.condition(), self.weak_number(want));
        }
        Some(format!("({arms} {{ {} }})", self.expr(want)))
    }

    pub(super) fn condition(&mut self) -> String {
        self.nested(|this| match this.choices.below(6) {
            4 if this.depth < 5 => format!("({} && {})", this.condition(), this.condition()),
            5 if this.depth < 5 => format!("({} || {})", this.condition(), this.condition()),
            1 | 2 => format!(
                "({} {})",
                this.position(4),
                this.choices.pick(&["== i64(1)", "< i64(2)", "!= i64(0)"])
            ),
            _ => {
                let compared = Want::any(this.element(), &[]);
                this.infix(&["<", ">=", "!="], &compared)
            }
        })
    }

    fn creation(&mut self, want: &Want) -> Option<String> {
        let (element, sizes) = (want.element, self.sizes(&want.shape));
        Some(match (self.choices.below(4), &want.shape[..]) {
            (_, []) if element == Element::Bool => return None,
            (_, []) => format!("{element}({})", self.weak_number(want)),
            (0, _) => format!("{}([{sizes}], {element})", self.choices.pick(&["zeros", "ones"])),
            (1, [_]) if want.kind == Kind::Any => format!("{element}(arange({sizes}))"),
            (1, [rows, columns]) if rows == columns => format!("{element}(eye({}))", self.size(*rows)),
            (2, &[size @ 1..=9]) if element != Element::Bool => {
                format!("{element}([{}])", join((0..size).map(|_| self.weak_number(want))))
            }
            _ => format!("full([{sizes}], {})", self.expr(&want.shaped(&[]))),
        })
    }
}

pub fn converted(text: String, from: Element, to: Element) -> String {
    if from == to { text } else { format!("{to}({text})") }
}
