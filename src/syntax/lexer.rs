//! Cuts source text into tokens, and reads the values of literals.

use super::ast::{BinaryOp, ExprKind};
use crate::diagnostics::Span;
use crate::limits;
use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\x0b\x0c]+")]
pub enum Kind {
    #[regex(r"#[^\r\n]*", allow_greedy = true)]
    Comment,
    #[token("def")]
    Def,
    #[token("var")]
    Var,
    #[token("return")]
    Return,
    #[token("struct")]
    Struct,
    #[regex("[A-Za-z_][A-Za-z0-9_]*")]
    Name,
    #[regex("0[xX][0-9a-fA-F][0-9a-fA-F_]*")]
    #[regex(r"[0-9][0-9_]*(\.([0-9][0-9_]*)?)?([eE][+-]?[0-9][0-9_]*)?")]
    #[regex(r"\.[0-9][0-9_]*([eE][+-]?[0-9][0-9_]*)?")]
    Number,
    /// The closing quote is optional here, so that its absence gets a message of its own.
    #[regex(r#""([^"\\\r\n]|\\[^\r\n])*"?"#)]
    String,
    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token(",")]
    Comma,
    #[token(";")]
    Semicolon,
    #[token(":")]
    Colon,
    #[token(".")]
    Dot,
    #[token("...")]
    Ellipsis,
    #[token("$")]
    Dollar,
    #[token("->")]
    Arrow,
    #[token("=")]
    Assign,
    #[token("!")]
    Not,
    #[token("?")]
    Question,
    #[token("~")]
    Invert,
    #[token("||", |_| BinaryOp::LogicalOr)]
    #[token("&&", |_| BinaryOp::LogicalAnd)]
    #[token("==", |_| BinaryOp::Eq)]
    #[token("!=", |_| BinaryOp::Ne)]
    #[token("<", |_| BinaryOp::Lt)]
    #[token("<=", |_| BinaryOp::Le)]
    #[token(">", |_| BinaryOp::Gt)]
    #[token(">=", |_| BinaryOp::Ge)]
    #[token("|", |_| BinaryOp::Or)]
    #[token("^", |_| BinaryOp::Xor)]
    #[token("&", |_| BinaryOp::And)]
    #[token("<<", |_| BinaryOp::Shl)]
    #[token(">>", |_| BinaryOp::Shr)]
    #[token("+", |_| BinaryOp::Add)]
    #[token("-", |_| BinaryOp::Sub)]
    #[token("*", |_| BinaryOp::Mul)]
    #[token("/", |_| BinaryOp::Div)]
    #[token("//", |_| BinaryOp::FloorDiv)]
    #[token("%", |_| BinaryOp::Mod)]
    #[token("@", |_| BinaryOp::MatMul)]
    #[token("**", |_| BinaryOp::Pow)]
    Operator(BinaryOp),
    #[token("|=", |_| BinaryOp::Or)]
    #[token("^=", |_| BinaryOp::Xor)]
    #[token("&=", |_| BinaryOp::And)]
    #[token("<<=", |_| BinaryOp::Shl)]
    #[token(">>=", |_| BinaryOp::Shr)]
    #[token("+=", |_| BinaryOp::Add)]
    #[token("-=", |_| BinaryOp::Sub)]
    #[token("*=", |_| BinaryOp::Mul)]
    #[token("/=", |_| BinaryOp::Div)]
    #[token("//=", |_| BinaryOp::FloorDiv)]
    #[token("%=", |_| BinaryOp::Mod)]
    #[token("@=", |_| BinaryOp::MatMul)]
    #[token("**=", |_| BinaryOp::Pow)]
    Update(BinaryOp),
    /// A character that begins no token.
    Stray,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
    /// For an opening bracket, the index of the token that closes it.
    pub closer: Option<u32>,
}

/// The tokens of `text`, whose first byte has the position `start`, and its comments. The last token is `End`.
///
/// They stop just past the limit on their number.
pub fn tokens(text: &str, start: u32) -> (Vec<Token>, Vec<Span>) {
    let token = |kind, range: std::ops::Range<usize>| {
        let span = Span { start: start + range.start as u32, end: start + range.end as u32 };
        Token { kind, span, closer: None }
    };
    let lexed = Kind::lexer(text).spanned().map(|(kind, range)| token(kind.unwrap_or(Kind::Stray), range));
    let mut comments = Vec::new();
    let is_code = |token: &Token| {
        comments.extend((token.kind == Kind::Comment).then_some(token.span));
        token.kind != Kind::Comment
    };
    let mut tokens: Vec<Token> = lexed.filter(is_code).take(limits::TOKENS + 1).collect();
    let end = text.trim_end().len();
    tokens.push(token(Kind::End, end..end));
    pair_brackets(&mut tokens);
    (tokens, comments)
}

/// Pairs each kind of bracket on its own, so that a missing `)` leaves the blocks intact.
fn pair_brackets(tokens: &mut [Token]) {
    let pairs = [
        (Kind::OpenParen, Kind::CloseParen),
        (Kind::OpenBracket, Kind::CloseBracket),
        (Kind::OpenBrace, Kind::CloseBrace),
    ];
    for (opening, closing) in pairs {
        let mut open = Vec::new();
        for index in 0..tokens.len() {
            if tokens[index].kind == opening {
                open.push(index);
            } else if tokens[index].kind == closing
                && let Some(opener) = open.pop()
            {
                tokens[opener].closer = Some(index as u32);
            }
        }
    }
}

/// The value of a `Number` token.
pub fn number(text: &str) -> ExprKind {
    let digits = text.replace('_', "").to_ascii_lowercase();
    if let Some(hex) = digits.strip_prefix("0x") {
        let values = hex.chars().filter_map(|digit| digit.to_digit(16));
        let nearest = |_| values.fold(0.0, |total, digit| total * 16.0 + f64::from(digit));
        return ExprKind::Whole(u64::from_str_radix(hex, 16).map_err(nearest));
    }
    let nearest = digits.parse().expect("the lexer accepts only what reads as a float");
    if digits.contains(['.', 'e']) {
        ExprKind::Real(nearest)
    } else {
        ExprKind::Whole(digits.parse().map_err(|_| nearest))
    }
}

/// The value of a `String` token.
pub fn string(text: &str) -> Result<String, String> {
    let mut value = String::new();
    let mut characters = text[1..].chars();
    while let Some(character) = characters.next() {
        value.push(match character {
            '"' => return Ok(value),
            '\\' => match characters.next().unwrap_or('\\') {
                'n' => '\n',
                't' => '\t',
                plain @ ('\\' | '"') => plain,
                other => return Err(format!(r#"unknown escape `\{other}`; a string may hold \n \t \\ \""#)),
            },
            '\0' => return Err("a string cannot hold a NUL character".into()),
            _ => character,
        });
    }
    Err("this string does not end on its line".into())
}
