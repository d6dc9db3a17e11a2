//! The grammar of a file's items, and of parameters and annotations.

use super::ast::{
    Annotation, BinaryOp, Const, Expr, Field, Function, Item, Name, Parameter, Precedence, Prototype, Struct,
    operator_name,
};
use super::layout::{Bracket, Role};
use super::lexer::Kind;
use super::parser::{Parsed, Parser};
use crate::diagnostics::{Diagnostic, Span};

impl Parser<'_> {
    pub fn items(&mut self) -> Vec<Item> {
        let mut items = Vec::new();
        while self.peek() != Kind::End {
            let first = self.next;
            if self.eat(Kind::Semicolon) {
                continue;
            }
            self.begin_line();
            match self.item() {
                Ok(item) => items.push(item),
                Err(error) => {
                    self.report(error);
                    while !self.at_item() || (self.next == first && self.peek() != Kind::End) {
                        self.take();
                    }
                }
            }
        }
        items
    }

    pub fn item(&mut self) -> Parsed<Item> {
        let start = self.span();
        match self.peek() {
            Kind::Def => self.function().map(Item::Function),
            Kind::Struct => self.structure().map(Item::Struct),
            _ if self.at_word("const") => self.constant().map(Item::Const),
            _ if self.at_word("extern") => {
                self.take();
                let prototype = self.prototype()?;
                self.semicolon()?;
                Ok(Item::Extern(prototype))
            }
            _ if self.at_word("import") => {
                self.take();
                let path = self.string("a file's name in quotes")?;
                let span = start.to(self.previous);
                self.semicolon()?;
                Ok(Item::Import(path, span))
            }
            _ => Err(self.unexpected("`def`, `struct`, `const`, `extern def` or `import`")),
        }
    }

    fn function(&mut self) -> Parsed<Function> {
        let prototype = self.prototype()?;
        self.returns_values = false;
        let body = self.block()?;
        Ok(Function { prototype, body, returns_values: self.returns_values })
    }

    fn prototype(&mut self) -> Parsed<Prototype> {
        let start = self.expect(Kind::Def, "`def`")?;
        let mut name = self.name("the function's name")?;
        let is_operator = name.text == "operator" && self.peek() != Kind::OpenParen;
        if is_operator {
            let span = self.operator(Role::Plain)?;
            name = Name { text: operator_name(self.text_of(span)), span };
        }
        // A function's own derivative has a name with a space in it, which no call can spell.
        if ["jvp", "vjp"].contains(&&*name.text) && self.peek() == Kind::Name {
            let function = self.name("the function's name")?;
            name =
                Name { text: format!("{} {}", name.text, function.text), span: name.span.to(function.span) };
        }
        if self.peek() != Kind::OpenParen {
            return Err(self.unexpected("`(`"));
        }
        self.glue();
        let parameters = self.bracketed(|parser| parser.parameter(Precedence::Loosest))?;
        let written = |it: &Parameter| it.annotation.as_ref().map_or("", |it| self.text_of(it.span));
        let overload = is_operator.then(|| {
            Vec::from_iter(parameters.iter().map(written)).join(";").replace(char::is_whitespace, "")
        });
        let results = if self.eat(Kind::Arrow) { Some(self.separated(Self::annotation)?) } else { None };
        Ok(Prototype { name, parameters, results, overload, span: start.to(self.previous) })
    }

    /// An operator, perhaps after `$`.
    pub fn operator(&mut self, role: Role) -> Parsed<Span> {
        let start = self.span();
        let is_new = self.eat(Kind::Dollar).then(|| self.mark(role)).is_some();
        if is_new && self.span().start != start.end {
            return Err(Diagnostic::at(start, "`$` must stand directly before an operator, as in `$*`"));
        }
        if !matches!(self.peek(), Kind::Operator(_) | Kind::Not | Kind::Invert) {
            return Err(self.unexpected("an operator"));
        }
        let span = start.to(self.take());
        self.mark(if is_new { Role::Plain } else { role });
        Ok(span)
    }

    /// The operators in its default value must bind more tightly than `floor`.
    pub fn parameter(&mut self, floor: Precedence) -> Parsed<Parameter> {
        let has_prefix = self.peek() == Kind::Name && self.ahead(1) == Kind::Name;
        let is_const = has_prefix && self.at_word("const") && !self.struct_names.contains("const");
        if is_const {
            self.take();
        }
        let prefix = if has_prefix && !is_const { Some(self.annotation()?) } else { None };
        let name = self.name("a parameter's name")?;
        let annotation = if has_prefix { prefix } else { self.annotation_after_colon()? };
        let default = self.eat(Kind::Assign).then(|| self.nested(|it| it.tighter_than(floor))).transpose()?;
        Ok(Parameter { name, is_const, annotation, default })
    }

    pub fn annotation_after_colon(&mut self) -> Parsed<Option<Annotation>> {
        self.eat(Kind::Colon).then(|| self.annotation()).transpose()
    }

    pub fn annotation(&mut self) -> Parsed<Annotation> {
        let start = self.span();
        let is_like = self.at_word("dtype") && self.ahead(1) == Kind::OpenParen;
        let name = (!self.at_sizes()).then(|| self.name("a type")).transpose()?.filter(|_| !is_like);
        if is_like {
            self.glue();
        }
        let like = is_like.then(|| self.parenthesised().map(Box::new)).transpose()?;
        if self.at_sizes() && self.span() != start {
            self.glue();
        }
        let sizes = self.at_sizes().then(|| self.sizes()).transpose()?;
        Ok(Annotation { name, like, sizes, span: start.to(self.previous) })
    }

    pub fn at_sizes(&self) -> bool {
        self.peek() == Kind::Operator(BinaryOp::Lt)
    }

    /// `<2, N + 1>`
    pub fn sizes(&mut self) -> Parsed<Vec<Expr>> {
        self.take();
        self.mark(Role::Open(Bracket::List));
        let mut sizes = Vec::new();
        while !matches!(self.peek(), Kind::Operator(BinaryOp::Gt | BinaryOp::Ge)) {
            sizes.push(self.nested(Self::size)?);
            // The tutorial's compiler does not insist on a comma before a number.
            if !self.eat(Kind::Comma) && self.peek() != Kind::Number {
                break;
            }
        }
        if self.peek() == Kind::Operator(BinaryOp::Ge) {
            self.split(Kind::Assign);
        } else {
            self.expect(Kind::Operator(BinaryOp::Gt), "`,` or `>`")?;
        }
        self.mark(Role::Close);
        Ok(sizes)
    }

    pub fn constant(&mut self) -> Parsed<Const> {
        let start = self.take();
        let name = self.name("the constant's name")?;
        self.expect(Kind::Assign, "`=`")?;
        let value = self.expression()?;
        let span = start.to(self.previous);
        self.semicolon()?;
        Ok(Const { name, value, span })
    }

    fn structure(&mut self) -> Parsed<Struct> {
        let start = self.take();
        let name = self.name("the struct's name")?;
        let span = start.to(name.span);
        Ok(Struct { name, fields: self.members(Self::field)?, span })
    }

    fn field(&mut self) -> Parsed<Field> {
        let start = self.span();
        let mut annotation = match self.peek() {
            Kind::Name if self.ahead(1) == Kind::Name => Some(self.annotation()?),
            _ => self.expect(Kind::Var, "a field, as in `var x;` or `Point p;`").map(|_| None)?,
        };
        let name = self.name("the field's name")?;
        let mut count = None;
        if self.peek() == Kind::OpenBracket {
            self.glue();
            self.take();
            count = Some(self.expression()?);
            self.expect(Kind::CloseBracket, "`]`")?;
        }
        if self.at_sizes() {
            self.glue();
        }
        if annotation.is_none() && (self.at_sizes() || self.eat(Kind::Colon)) {
            annotation = Some(self.annotation()?);
        }
        let key = self.eat(Kind::Assign).then(|| self.string("the field's key in quotes")).transpose()?;
        let span = start.to(self.previous);
        self.semicolon()?;
        Ok(Field { name, annotation, count, key, span })
    }
}
