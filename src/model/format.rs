//! How a value is printed: as `print` does, or by one conversion of a C format.

use super::Element;
use std::fmt;

const FLAGS: &str = "-+ #0";
/// Of a width or a precision.
const MOST_DIGITS: u16 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    /// With a space after each element.
    Spaced,
    /// A scalar with no space.
    Bare,
    Converted(Conversion),
}

/// Such as `%-8.3f`. It can only be made by parsing, so it is safe to give to C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conversion {
    /// One bit for each of `FLAGS`.
    flags: u8,
    width: Option<u16>,
    precision: Option<u16>,
    letter: char,
}

pub enum Piece {
    Text(String),
    Conversion(Conversion),
}

/// Cuts a format into its conversions and the text between them.
pub fn pieces(mut format: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while let Some((text, rest)) = format.split_once('%') {
        pieces.extend((!text.is_empty()).then(|| Piece::Text(text.into())));
        format = rest;
        pieces.push(match rest.strip_prefix('%') {
            Some(rest) => {
                format = rest;
                Piece::Text("%".into())
            }
            None => Piece::Conversion(Conversion::take(&mut format)?),
        });
    }
    pieces.extend((!format.is_empty()).then(|| Piece::Text(format.into())));
    Ok(pieces)
}

fn take_while<'a>(text: &mut &'a str, is_wanted: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|it| !is_wanted(it)).unwrap_or(text.len()));
    taken
}

fn take_number(text: &mut &str) -> Result<Option<u16>, String> {
    let digits = take_while(text, |it| it.is_ascii_digit());
    match digits.parse() {
        Ok(number @ ..=MOST_DIGITS) => Ok(Some(number)),
        _ if digits.is_empty() => Ok(None),
        _ => Err(format!("a width or a precision may be at most {MOST_DIGITS}, not {digits}")),
    }
}

impl Conversion {
    /// From the text that `Display` gives.
    pub fn parse(text: &str) -> Option<Self> {
        match pieces(text).ok()?[..] {
            [Piece::Conversion(only)] => Some(only),
            _ => None,
        }
    }

    /// Reads what follows a `%`.
    fn take(text: &mut &str) -> Result<Self, String> {
        let given = take_while(text, |it| FLAGS.contains(it));
        let (width, mut precision) = (take_number(text)?, None);
        if let Some(rest) = text.strip_prefix('.') {
            *text = rest;
            precision = take_number(text)?.or(Some(0));
        }
        // A value's own type says how wide it is.
        take_while(text, |it| "hljzL".contains(it));
        let letter =
            text.chars().next().ok_or("the format ends inside a `%`; write `%%` for a per cent sign")?;
        // C leaves the other flags undefined.
        let meaningful = match letter {
            'd' | 'i' => "-+ 0",
            'u' => "-0",
            'o' | 'x' | 'X' => "-#0",
            'e' | 'E' | 'f' | 'F' | 'g' | 'G' => FLAGS,
            'c' | 's' => "-",
            _ => return Err(format!("`{letter}` is no conversion; use one of d i u o x X e E f F g G c s")),
        };
        *text = &text[1..];
        let is_set = |flag| given.contains(flag) && meaningful.contains(flag);
        let flags = FLAGS.chars().enumerate().map(|(bit, flag)| u8::from(is_set(flag)) << bit).sum();
        Ok(Self { flags, width, precision: precision.filter(|_| letter != 'c'), letter })
    }

    /// The type that its value is passed as. `None` is a string.
    pub fn element(self) -> Option<Element> {
        match self.letter.to_ascii_lowercase() {
            's' => None,
            'c' => Some(Element::I32),
            'e' | 'f' | 'g' => Some(Element::F64),
            _ => Some(Element::I64),
        }
    }

    pub fn is_unsigned(self) -> bool {
        "uoxX".contains(self.letter)
    }

    /// With `%u` for `%d`.
    pub fn unsigned(self) -> Self {
        let flags = self.flags & !0b110;
        if "di".contains(self.letter) { Self { flags, letter: 'u', ..self } } else { self }
    }

    /// What `%s` or `%c` makes of some bytes.
    pub fn pad(self, bytes: &[u8]) -> Vec<u8> {
        let kept = &bytes[..bytes.len().min(self.precision.map_or(usize::MAX, usize::from))];
        let spaces = vec![b' '; usize::from(self.width.unwrap_or(0)).saturating_sub(kept.len())];
        if self.flags & 1 == 1 { [kept, &spaces].concat() } else { [&spaces, kept].concat() }
    }
}

/// As C takes it.
impl fmt::Display for Conversion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let flags = FLAGS.chars().enumerate().filter(|(bit, _)| self.flags >> bit & 1 == 1).map(|it| it.1);
        let width = self.width.map(|width| width.to_string()).unwrap_or_default();
        let precision = self.precision.map(|digits| format!(".{digits}")).unwrap_or_default();
        let length = if self.element() == Some(Element::I64) { "ll" } else { "" };
        write!(f, "%{}{width}{precision}{length}{}", String::from_iter(flags), self.letter)
    }
}
