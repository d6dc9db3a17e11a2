//! The formatter. It changes nothing but the space between tokens, and keeps every comment.
//!
//! Of the old layout it keeps only blank lines between statements, and whether a comment has a line to itself.

#[cfg(test)]
mod tests;

use super::ast::Precedence;
use super::layout::{Bracket, Gap, Layout, Piece, Role};
use super::lexer::Kind;
use super::parser::Parser;
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use pretty::{Arena, DocAllocator, DocBuilder};

const WIDTH: usize = 110;
const INDENT: isize = 2;
/// For the rest of a statement that is cut at an operator or a comma.
const CONTINUATION: isize = 4;

type Doc<'a> = DocBuilder<'a, Arena<'a>>;

/// A token, or several that belong together. The numbers count pieces.
enum Node {
    Token(usize),
    Brackets(usize, Vec<Node>, usize),
    Choice(Vec<Node>),
}

pub fn format(sources: &Sources, file: FileId) -> Result<String, Vec<Diagnostic>> {
    super::check_size(sources, file).map_err(|error| vec![error])?;
    let mut parser = Parser::new(sources.text(file), sources.start(file));
    parser.layout = Some(Layout::default());
    parser.items();
    if !parser.errors.is_empty() {
        return Err(parser.errors);
    }
    parser.take();
    let pieces = parser.layout.take().expect("it was set above").pieces;
    let (arena, end) = (Arena::new(), pieces.len() - 1);
    let formatter = Formatter { arena: &arena, parser: &parser, pieces: &pieces };
    let whole =
        formatter.lines(&formatter.nodes(&mut 0, Role::Close), true).append(formatter.comments(end, false));
    let text = whole.pretty(WIDTH).to_string();
    Ok(text.trim().lines().flat_map(|line| [line.trim_end(), "\n"]).collect())
}

impl Node {
    fn first(&self) -> usize {
        match self {
            Self::Token(first) | Self::Brackets(first, ..) => *first,
            Self::Choice(parts) => parts[0].first(),
        }
    }
}

struct Formatter<'a> {
    arena: &'a Arena<'a>,
    parser: &'a Parser<'a>,
    pieces: &'a [Piece],
}

impl<'a> Formatter<'a> {
    /// The nodes from `next` on, up to a closing bracket or to the end of the choice that they are in.
    fn nodes(&self, next: &mut usize, within: Role) -> Vec<Node> {
        let mut nodes = Vec::new();
        while self.pieces[*next].role != Role::Close && self.pieces[*next].kind != Kind::End {
            let (first, role) = (*next, self.pieces[*next].role);
            if role == Role::Choice && (within != Role::Choice || !nodes.is_empty()) {
                nodes.push(Node::Choice(self.nodes(next, role)));
                continue;
            }
            *next += 1;
            nodes.push(match role {
                Role::Open(_) => {
                    Node::Brackets(first, self.nodes(next, role), std::mem::replace(next, *next + 1))
                }
                _ => Node::Token(first),
            });
            // A condition may itself be the name `else`, but then an `if` comes before it.
            if role == Role::Open(Bracket::Side)
                && self.word(first - 1) == "else"
                && self.pieces[first - 2].kind == Kind::CloseBrace
            {
                break;
            }
        }
        nodes
    }

    fn word(&self, piece: usize) -> &'a str {
        self.parser.text_of(self.pieces[piece].span)
    }

    fn role(&self, node: &Node) -> Role {
        self.pieces[node.first()].role
    }

    fn is_block(&self, node: &Node) -> bool {
        self.role(node) == Role::Open(Bracket::Block)
    }

    /// The comments between a piece and the one before it.
    fn comments_before(&self, piece: usize) -> &'a [Span] {
        let count = |piece: usize| {
            self.parser.comments.partition_point(|it| it.start < self.pieces[piece].span.start)
        };
        &self.parser.comments[piece.checked_sub(1).map_or(0, count)..count(piece)]
    }

    fn line_ends_before(&self, span: Span) -> usize {
        let before = self.parser.text_before(span);
        let space = &before[before.trim_end().len()..];
        space.matches('\n').count().max(space.matches('\r').count())
    }

    /// A new line for what starts at `span`, after a blank one if it had that.
    fn new_line(&self, span: Span, is_set_apart: bool) -> Doc<'a> {
        let follows_bracket = || {
            self.parser.text_before(span).trim_end().ends_with(['{', '(', '[']) && self.follows_token(span)
        };
        let has_blank = is_set_apart || self.line_ends_before(span) > 1 && !follows_bracket();
        self.arena.hardline().append(has_blank.then(|| self.arena.hardline()))
    }

    /// Whether code, and no comment, comes last before `span`.
    fn follows_token(&self, span: Span) -> bool {
        let piece = self.pieces.partition_point(|it| it.span.start < span.start);
        self.comments_before(piece).first().is_none_or(|first| first.start >= span.start)
    }

    /// Those before a piece. The first that has a line of its own may be set apart by a blank one.
    fn comments(&self, piece: usize, mut is_set_apart: bool) -> Doc<'a> {
        self.arena.concat(self.comments_before(piece).iter().map(|&span| {
            let (start, text) = match self.line_ends_before(span) {
                0 => (self.arena.nil(), format!("  {}", self.parser.text_of(span))),
                _ => {
                    (self.new_line(span, std::mem::take(&mut is_set_apart)), self.parser.text_of(span).into())
                }
            };
            // A comment takes no room, so that it never makes its code break.
            let text = self.arena.alloc(pretty::Doc::OwnedText(text.into()));
            start.append(pretty::Doc::RenderLen(0, text))
        }))
    }

    /// What stands before a piece: its comments, or else the usual.
    fn gap(&self, piece: usize, usual: Doc<'a>) -> Doc<'a> {
        if self.comments_before(piece).is_empty() {
            usual
        } else {
            self.comments(piece, false).append(self.arena.hardline())
        }
    }

    /// Statements, fields or items, each with the line break before it.
    fn lines(&self, nodes: &[Node], are_items: bool) -> Doc<'a> {
        let mut had_block = false;
        self.arena.concat(nodes.chunk_by(|_, next| self.pieces[next.first()].gap != Gap::Line).map(|line| {
            let (first, has_block) = (line[0].first(), line.iter().any(|node| self.is_block(node)));
            let is_set_apart = are_items && first > 0 && (had_block || has_block);
            had_block = has_block;
            let has_heading = self.comments_before(first).iter().any(|&it| self.line_ends_before(it) > 0);
            let start = self.new_line(self.pieces[first].span, is_set_apart && !has_heading);
            self.comments(first, is_set_apart).append(start).append(self.statement(line))
        }))
    }

    fn statement(&self, nodes: &[Node]) -> Doc<'a> {
        let parts = nodes.chunk_by(|a, b| !self.is_block(a) && !self.is_block(b));
        // An `if` with one short statement and no `else` takes one line.
        let is_guard = |body: &[Node]| {
            let is_simple = body.iter().skip(1).all(|it| self.pieces[it.first()].gap != Gap::Line)
                && !body.iter().any(|it| self.is_block(it));
            self.word(nodes[0].first()) == "if"
                && parts.clone().nth(2).is_none()
                && is_simple
                && !body.is_empty()
        };
        let whole = self.arena.concat(parts.clone().enumerate().map(|(position, part)| {
            let start = (position > 0).then(|| self.plain_gap(part[0].first()));
            self.arena.nil().append(start).append(match part {
                [block @ Node::Brackets(open, body, close)] if self.is_block(block) => {
                    let line = if is_guard(body) { self.arena.line() } else { self.arena.hardline() };
                    let inside = match is_guard(body) {
                        true => self.gap(body[0].first(), line.clone()).append(self.statement(body)),
                        false => self.lines(body, false),
                    };
                    self.enclose(*open, inside, if body.is_empty() { self.arena.nil() } else { line }, *close)
                }
                _ => self.run(part),
            })
        }));
        whole.group()
    }

    fn enclose(&self, open: usize, inside: Doc<'a>, end: Doc<'a>, close: usize) -> Doc<'a> {
        let end = if self.comments_before(close).is_empty() { end } else { self.arena.hardline() };
        let inside = inside.append(self.comments(close, false)).nest(INDENT);
        self.arena.text(self.word(open)).append(inside).append(end).append(self.word(close))
    }

    fn plain_gap(&self, piece: usize) -> Doc<'a> {
        self.gap(
            piece,
            if self.pieces[piece].gap == Gap::None { self.arena.nil() } else { self.arena.space() },
        )
    }

    fn items<'n>(&self, nodes: &'n [Node]) -> Vec<&'n [Node]> {
        nodes.split_inclusive(|node| self.pieces[node.first()].kind == Kind::Comma).collect()
    }

    /// Each part goes on the current line if all of it fits there, or if it ends in brackets that need lines of their own.
    fn fill(&self, parts: &[&[Node]], indent: isize) -> Doc<'a> {
        let is_mark = |node: &Node| matches!(self.pieces[node.first()].kind, Kind::Comma | Kind::Semicolon);
        let rest = parts[1..].iter().map(|part| match part.iter().rfind(|it| !is_mark(it)) {
            Some(&Node::Brackets(open, _, close)) if self.is_long(open, close) => {
                self.plain_gap(part[0].first()).append(self.run(part))
            }
            _ => self.gap(part[0].first(), self.arena.line()).append(self.run(part)).group().nest(indent),
        });
        self.run(parts[0]).append(self.arena.concat(rest))
    }

    fn is_long(&self, first: usize, last: usize) -> bool {
        let mut width = 0;
        self.pieces[first..=last].iter().any(|piece| {
            width += (piece.span.end - piece.span.start) as usize + usize::from(piece.gap == Gap::Space);
            width > WIDTH * 3 / 4
        })
    }

    /// Nodes without blocks. A long line is cut after commas, or else before the loosest operators.
    fn run(&self, nodes: &[Node]) -> Doc<'a> {
        let precedence =
            |node: &Node| if let Role::Infix(precedence) = self.role(node) { Some(precedence) } else { None };
        let loosest: Option<Precedence> = nodes[1..].iter().filter_map(precedence).min();
        let parts = match self.items(nodes) {
            items if items.len() > 1 => items,
            _ => nodes.chunk_by(|_, next| loosest.is_none() || precedence(next) != loosest).collect(),
        };
        if parts.len() > 1 {
            return self.fill(&parts, CONTINUATION);
        }
        let rest = nodes[1..]
            .iter()
            .map(|node| self.plain_gap(node.first()).nest(CONTINUATION).append(self.node(node)));
        self.node(&nodes[0]).append(self.arena.concat(rest))
    }

    fn node(&self, node: &Node) -> Doc<'a> {
        match *node {
            Node::Token(piece) => self.arena.text(self.word(piece)),
            Node::Brackets(open, ref inner, close) if inner.is_empty() => {
                self.enclose(open, self.arena.nil(), self.arena.nil(), close)
            }
            Node::Brackets(open, ref inner, close) => {
                let is_side = self.role(node) == Role::Open(Bracket::Side);
                let line = if is_side { self.arena.line() } else { self.arena.line_() };
                let whole = self.enclose(
                    open,
                    self.gap(inner[0].first(), line.clone()).append(self.list(inner)),
                    line,
                    close,
                );
                // The sides of a choice break together.
                if is_side { whole } else { whole.group() }
            }
            Node::Choice(ref parts) => {
                let is_side = |node: &Node| self.role(node) == Role::Open(Bracket::Side);
                let parts = parts.chunk_by(|a, b| !is_side(a) && !is_side(b)).enumerate();
                let parts = parts.map(|(at, part)| {
                    self.arena
                        .nil()
                        .append((at > 0).then(|| self.plain_gap(part[0].first())))
                        .append(self.run(part))
                });
                self.arena.concat(parts).group()
            }
        }
    }

    /// Items that do not fit on one line get a line each, unless they are plain numbers and names.
    fn list(&self, nodes: &[Node]) -> Doc<'a> {
        let items = self.items(nodes);
        if nodes.iter().all(|node| matches!(node, Node::Token(_))) {
            return self.fill(&items, 0);
        }
        let rest =
            items[1..].iter().map(|item| self.gap(item[0].first(), self.arena.line()).append(self.run(item)));
        self.run(items[0]).append(self.arena.concat(rest)).group()
    }
}
