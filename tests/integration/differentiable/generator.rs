//! Writes random functions from a few tensors to a scalar, which are smooth almost everywhere and stay small.
//!
//! Every function has the same parameters, and so the same sizes `A` and `B`. Whatever is stored goes through
//! a bounded function, so that loops cannot make finite differences useless.

use crate::random::{Choices, Node, Scale, Shrinkable};

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Scalar,
    Row,
    Column,
    Matrix,
}
use Shape::*;

const SHAPES: [Shape; 4] = [Scalar, Row, Column, Matrix];
const DEEPEST: usize = 5;

impl Shape {
    fn sizes(self) -> &'static [&'static str] {
        [&[][..], &["B"], &["A"], &["A", "B"]][self as usize]
    }

    fn list(self) -> String {
        format!("[{}]", self.sizes().join(", "))
    }
}

pub struct Program {
    /// It defines `f(m, v, s, ids)`.
    pub source: String,
    pub sizes: [usize; 2],
}

impl Shrinkable for Program {
    fn source(&self) -> &str {
        &self.source
    }

    fn elements(&self) -> usize {
        self.sizes.iter().product()
    }
}

pub fn generate(mut choices: Choices, _: Scale) -> (Program, Node) {
    let sizes = [choices.pick(&[2, 3, 5, 40]), choices.pick(&[2, 3, 3, 17])];
    let marks = [30, 20].map(|percent| if choices.chance(percent) { "?" } else { "" });
    let header = format!("m: f64<{}A, {}B>, v: f64<B>, s: f64, ids: i64<A>", marks[0], marks[1]);
    let mut generator =
        Generator { choices, header, items: String::new(), names: 0, depth: 0, frame: Frame::default() };
    generator.function("f", "", Scalar, None);
    (Program { source: generator.items, sizes }, generator.choices.made)
}

struct Generator {
    choices: Choices,
    header: String,
    items: String,
    names: usize,
    depth: usize,
    frame: Frame,
}

#[derive(Default)]
struct Frame {
    /// With whether each can be assigned.
    variables: Vec<(String, Shape, bool)>,
    /// Each with the size that it stays below.
    indices: Vec<(String, &'static str)>,
    loops: usize,
    /// What a `return` gives, and the variable that it must give if the function updates one.
    result: Option<(Shape, Option<&'static str>)>,
}

impl Generator {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let (parent, variables, indices) =
            (self.choices.enter(), self.frame.variables.len(), self.frame.indices.len());
        self.depth += 1;
        let written = write(self);
        self.depth -= 1;
        self.frame.variables.truncate(variables);
        self.frame.indices.truncate(indices);
        self.choices.leave(parent);
        written
    }

    fn function(&mut self, name: &str, more: &str, shape: Shape, updated: Option<&'static str>) {
        let variables =
            [("m", Matrix), ("v", Row), ("s", Scalar)].map(|(name, shape)| (name.to_owned(), shape, true));
        let frame = Frame { variables: variables.into(), result: Some((shape, updated)), ..Frame::default() };
        let outer = std::mem::replace(&mut self.frame, frame);
        let mut body = self.statements(if self.depth == 0 { 75 } else { 45 });
        let all =
            self.frame.variables.iter().map(|(name, ..)| format!("sum(sin({name} + 0.{}))", name.len()));
        let mut result = Vec::from_iter(all.filter(|_| self.depth == 0));
        result.push(updated.map_or_else(|| self.exact(shape), String::from));
        if !more.is_empty() {
            let inner = format!("{name}(m, {}, s, ids, n - 1)", self.bounded(Row));
            body += &format!("if n > 0 {{ return sin({inner} * {}); }}\n", self.exact(shape));
        }
        let stated = if more.is_empty() {
            String::new()
        } else {
            format!(" -> f64<{}>", shape.sizes().join(", ")).replace("<>", "")
        };
        self.items += &format!(
            "def {name}({}{more}){stated} {{\n{body}return {};\n}}\n\n",
            self.header,
            result.join(" + ")
        );
        self.frame = outer;
    }

    /// Writes a function, and gives a call of it.
    fn call(&mut self, shape: Shape, updated: Option<(&'static str, &str)>) -> String {
        let (name, is_recursive) = (self.name("h"), updated.is_none() && self.choices.chance(25));
        self.nested(|this| {
            this.function(&name, if is_recursive { ", n: i64" } else { "" }, shape, updated.map(|it| it.0))
        });
        let arguments = [("m", Matrix), ("v", Row), ("s", Scalar)].map(|(own, shape)| match updated {
            Some((parameter, variable)) if parameter == own => variable.to_owned(),
            _ => self.exact(shape),
        });
        format!("{name}({}, ids{})", arguments.join(", "), if is_recursive { ", 2" } else { "" })
    }

    fn statements(&mut self, percent: usize) -> String {
        let (parent, mut text) = (self.choices.enter(), String::new());
        while self.choices.list_goes_on(percent) {
            let (line, declared) = self.nested(Self::statement);
            self.frame.variables.extend(declared);
            text += &(line + "\n");
        }
        self.choices.leave(parent);
        text
    }

    fn block(&mut self) -> String {
        self.nested(|this| {
            let (body, (shape, updated)) =
                (this.statements(50), this.frame.result.expect("it is in a function"));
            let jump = match this.choices.below(12) {
                9 => format!("return {};", updated.map_or_else(|| this.exact(shape), String::from)),
                10 if this.frame.loops > 0 => "break;".into(),
                11 if this.frame.loops > 0 => "continue;".into(),
                _ => return body,
            };
            format!("{body}if {} {{ {jump} }}\n{}", this.condition(), this.statements(20))
        })
    }

    fn loop_body(&mut self) -> String {
        self.frame.loops += 1;
        let body = self.block();
        self.frame.loops -= 1;
        body
    }

    fn statement(&mut self) -> (String, Option<(String, Shape, bool)>) {
        let (name, shape) = (self.name("t"), self.choices.pick(&SHAPES));
        let line = match self.choices.below(if self.depth < DEEPEST { 15 } else { 8 }) {
            0 | 1 => return (format!("var {name} = {};", self.bounded(shape)), Some((name, shape, true))),
            2 if shape != Scalar => {
                let indices = Vec::from_iter(
                    shape.sizes().iter().map(|size| format!("{} in 0:{size}", self.new_index(size))),
                );
                return (
                    format!("var {name}[{}] = {};", indices.join(", "), self.bounded(Scalar)),
                    Some((name, shape, true)),
                );
            }
            3 if self.frame.loops == 0 => {
                let [row, column] = ["A", "B"].map(|size| self.new_index(size));
                let store = format!("{name}[{row}, {column}] = {};", self.bounded(Scalar));
                let line =
                    format!("var {name} = m;\nfor {row} in 1:A {{ for {column} in 0:B - 1 {{ {store} }} }}");
                return (line, Some((name, Matrix, true)));
            }
            2..8 => self.assignment(),
            8 | 9 => format!("if {} {{\n{}}} else {{\n{}}}", self.condition(), self.block(), self.block()),
            10 | 11 => {
                let size = self.choices.pick(&["B", "A", "B"]);
                let size = if self.frame.loops > 0 { "B" } else { size };
                let range =
                    self.choices.pick(&["0:N", "1:N", "N - 1:-1:-1", "0:N:2", "N:N"]).replace('N', size);
                format!("for {} in {range} {{\n{}}}", self.new_index(size), self.loop_body())
            }
            12 => format!(
                "var {name}: i64 = 0;\nwhile {name} < 3 && {} {{\n{name} += 1;\n{}}}",
                self.condition(),
                self.loop_body()
            ),
            13 => {
                let (parameter, shape) = self.choices.pick(&[("v", Row), ("m", Matrix), ("s", Scalar)]);
                let variable = self.variable(shape, true).unwrap_or(parameter.into());
                format!("{variable} = {};", self.call(shape, Some((parameter, &variable))))
            }
            _ => {
                let (index, list) = (self.new_index("B"), self.name("list"));
                let grow =
                    format!("{list} = concat({list}, [sin(sum({list} ** 2) + {})]);", self.exact(Scalar));
                let line = format!(
                    "var {list}: f64<?> = zeros([0]);\nfor {index} in 0:B {{ if {} {{ {grow} }} }}",
                    self.condition()
                );
                return (format!("{line}\nvar {name} = sum(cumsum({list}));"), Some((name, Scalar, true)));
            }
        };
        (line, None)
    }

    fn assignment(&mut self) -> String {
        let targets = Vec::from_iter(self.frame.variables.iter().filter(|it| it.2).cloned());
        let (name, shape, _) = self.choices.pick(&targets);
        let (target, shape) = match (shape, self.choices.below(6)) {
            (Scalar, _) | (_, 0) => (name, shape),
            (Matrix, 1) => (format!("{name}[{}]", self.position("A")), Row),
            (Matrix, 2) => (format!("{name}[:, {}]", self.position("B")), Column),
            (Row, 1) => (format!("{name}[ids % B]"), Column),
            (Matrix | Column, 1 | 3) => (format!("{name}[ids]"), shape),
            (_, 2 | 3) => (format!("{name}[{}:]", self.position(shape.sizes()[0])), Scalar),
            (_, 4) => (self.element(&name, shape), Scalar),
            _ => (format!("{name}[{} > 0.137]", self.exact(shape)), Scalar),
        };
        let shape = if self.choices.chance(15) { Scalar } else { shape };
        format!("{target} {} {};", self.choices.pick(&["=", "=", "+=", "-=", "*="]), self.bounded(shape))
    }

    fn new_index(&mut self, size: &'static str) -> String {
        let name = self.name("i");
        self.frame.indices.push((name.clone(), size));
        name
    }

    fn position(&mut self, size: &str) -> String {
        let own =
            Vec::from_iter(self.frame.indices.iter().rev().filter(|it| it.1 == size).map(|it| it.0.clone()));
        let (index, other) = (self.choices.pick_any(&own), self.choices.pick_any(&self.frame.indices));
        let (index, other) = (index.unwrap_or("1".into()), other.map_or("0".into(), |it| it.0));
        match self.choices.below(9) {
            5 => format!("{size} - 1 - {index}"),
            6 => format!("({index} + {other}) % {size}"),
            7 => format!("ids[{other} % A] % {size}"),
            8 => "0".into(),
            _ => index,
        }
    }

    fn element(&mut self, name: &str, shape: Shape) -> String {
        format!("{name}[{}]", Vec::from_iter(shape.sizes().iter().map(|size| self.position(size))).join(", "))
    }

    fn variable(&mut self, shape: Shape, must_be_assignable: bool) -> Option<String> {
        let fitting =
            self.frame.variables.iter().rev().filter(|it| it.1 == shape && (it.2 || !must_be_assignable));
        self.choices.pick_any(&Vec::from_iter(fitting.map(|it| it.0.clone())))
    }

    /// No two values are likely to differ by just this much.
    fn condition(&mut self) -> String {
        format!("{} {} 0.137", self.exact(Scalar), self.choices.pick(&["<", ">"]))
    }

    fn bounded(&mut self, shape: Shape) -> String {
        format!("{}({})", self.choices.pick(&["sin", "tanh", "cos"]), self.exact(shape))
    }

    /// It broadcasts to the shape.
    fn operand(&mut self, shape: Shape) -> String {
        match (shape, self.choices.below(8)) {
            (Matrix, 5) => self.exact(Row),
            (Matrix, 6) => format!("{}[:, newaxis]", self.exact(Column)),
            (_, 7) => self.exact(Scalar),
            _ => self.exact(shape),
        }
    }

    fn leaf(&mut self, shape: Shape) -> String {
        match (shape, self.choices.pick(&[Scalar, Row, Matrix, Column, Matrix])) {
            (Scalar, whole) if whole != Scalar => {
                self.variable(whole, false).map_or("f64(0.6)".into(), |it| self.element(&it, whole))
            }
            _ => self.variable(shape, false).unwrap_or("m[:, 0]".into()),
        }
    }

    /// Fills in a template, in which `$` is a value of the shape, `~` one that broadcasts to it, and `#` with
    /// the initial of a shape one of that shape.
    fn filled(&mut self, template: &str, shape: Shape) -> String {
        let (mut text, mut characters) = (String::new(), template.chars());
        while let Some(character) = characters.next() {
            text += &match character {
                '$' => self.exact(shape),
                '~' => self.operand(shape),
                '#' => self.exact(SHAPES["SRCM".find(characters.next().unwrap()).unwrap()]),
                other => other.into(),
            };
        }
        format!("({text})")
    }

    fn exact(&mut self, shape: Shape) -> String {
        self.nested(|this| {
            if !this.choices.chance(90usize.saturating_sub(12 * this.depth)) {
                return this.leaf(shape);
            }
            let templates = match this.choices.below(20) {
                0..8 => ARITHMETIC,
                8..14 => [SCALARS, ROWS, COLUMNS, MATRICES][shape as usize],
                14 => LIBRARY,
                15 => {
                    return format!(
                        "(if {} {{ {} }} else {{ {} }})",
                        this.condition(),
                        this.exact(shape),
                        this.exact(shape)
                    );
                }
                16 if this.depth < DEEPEST => return this.call(shape, None),
                16 | 17 => return this.closure(shape),
                _ if shape == Scalar => return this.fold(),
                _ => return format!("full({}, {})", shape.list(), this.operand(shape)),
            };
            let template = this.choices.pick(templates);
            this.filled(template, shape)
        })
    }

    fn fold(&mut self) -> String {
        let (op, size) =
            (self.choices.pick(&["sum", "sum", "sum", "max", "min", "prod"]), self.choices.pick(&["B", "A"]));
        let range = match self.choices.below(4) {
            2 => format!("1:{size}"),
            3 => format!("0:{} + {}", self.position(size), i32::from(op.starts_with('m'))),
            _ => format!("0:{size}"),
        };
        format!("{op}[{} in {range}]({})", self.new_index(size), self.bounded(Scalar))
    }

    /// It is called, or differentiated.
    fn closure(&mut self, shape: Shape) -> String {
        let (name, argument) = (self.name("c"), self.exact(shape));
        self.frame.variables.push((name.clone(), shape, false));
        let body = format!("{name} * {}", self.bounded(shape));
        if self.choices.chance(50) {
            format!("grad(|{name}| sum({body}))({argument})")
        } else {
            format!("(|{name}| {body})({argument})")
        }
    }
}

const ARITHMETIC: &[&str] = &[
    "$ + ~",
    "~ * $",
    "$ * ~",
    "~ - $",
    "-$",
    "$ / (1.5 + sin(~))",
    "sin($) ** 2",
    "sin($) ** 3",
    "(1.5 + sin($)) ** cos(~)",
    "exp(sin($))",
    "log(1.5 + cos($))",
    "log1p($ ** 2)",
    "sqrt(0.5 + $ ** 2)",
    "erf($)",
    "atan2($, 1.5 + sin(~))",
    "abs($ + 0.137)",
    "maximum($, ~ + 0.137)",
    "minimum(~, $ + 0.137)",
    "where($ > 0.137, ~, ~)",
    "floor($ + 0.137) * $",
    "($ + 0.137) % (1.5 + sin(~))",
    "(|x| where(x > 0.2, log(x), x))($)",
];
const SCALARS: &[&str] = &[
    "mean(#M)",
    "sum(#R)",
    "max(#M)",
    "min(#C)",
    "prod(cos(#R))",
    "#R @ #R",
    "(|x| mean(concat(x[x > 0.137], [1])))(#M)",
    "[#S, #S][ids[0] % 2]",
    "norm(#R + 0.137)",
    "variance(#M)",
    "median(#R)",
    "det(eye(B) + outer(sin(#R), sin(#R)) / (2 * B))",
];
const ROWS: &[&str] = &[
    "mean(#M, axis=0)",
    "max(#M, axis=0)",
    "#C @ #M / A",
    "#M[-1]",
    "#R[::-1]",
    "cumsum(#R) / B",
    "concat(#R[1:], [#S])",
    "sort(#R)",
    "prod(cos(#M), axis=0)",
    "solve(eye(B) + outer(sin(#R), sin(#R)) / (2 * B), #R)",
    "cumprod(cos(#R))",
];
const COLUMNS: &[&str] = &[
    "sum(#M, axis=1) / B",
    "min(#M, axis=-1)",
    "#M @ #R / B",
    "#R[ids % B]",
    "#C[ids]",
    "#M[ids, ids % B]",
    "roll(#C, 1)",
];
const MATRICES: &[&str] = &[
    "#M[ids]",
    "#M @ (transpose(#M) @ sin(#M)) / (A * B)",
    "reshape(transpose(#M), [A, B])",
    "outer(#C, #R)",
    "cumsum(#M, axis=0) / A",
    "concat(#M[:, :1], #M[:, :-1], axis=1)",
    "([#M, #M] @ outer(#R, #R))[1] / B",
    "#M - max(#M, axis=1, keepdims=true)",
];
const LIBRARY: &[&str] = &[
    "sinh(sin($))",
    "asinh($)",
    "hypot($, 1.5 + sin(~))",
    "logaddexp($, ~)",
    "log2(1.5 + sin($))",
    "atan($)",
    "abs(exp(complex(sin($), ~)) + 3)",
    "real(complex($, ~) / complex(1.5, ~))",
    "real(complex($, ~) * complex(~, 1))",
];
