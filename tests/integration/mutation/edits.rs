//! Small random edits to Toy or MLIR text, which mostly leave it well formed.
//!
//! The fuzz target includes this file too.

use fastrand::Rng;
use std::ops::Range;

/// Numbers at the edges of what sizes, axes and integer types allow.
const NUMBERS: &str = "0 0 1 1 2 3 7 -1 -2 33 255 4096 65537 2147483647 4294967296 281474976710656 \
                       9223372036854775807 -9223372036854775808 18446744073709551615";

/// Something that a part of the text can be exchanged for another of.
#[derive(Clone, Copy)]
enum Part {
    Word,
    /// A name that begins with this character, as MLIR's values and symbols do.
    Marked(u8),
    Digits,
    Operator,
    /// All between this bracket and its partner.
    Group(u8, u8),
    /// What lies between two commas or brackets.
    Item,
    Line,
}

impl Part {
    const ALL: [Self; 18] = [
        Self::Word,
        Self::Word,
        Self::Word,
        Self::Marked(b'%'),
        Self::Marked(b'%'),
        Self::Marked(b'@'),
        Self::Digits,
        Self::Digits,
        Self::Digits,
        Self::Digits,
        Self::Operator,
        Self::Group(b'(', b')'),
        Self::Group(b'[', b']'),
        Self::Group(b'{', b'}'),
        Self::Group(b'<', b'>'),
        Self::Item,
        Self::Line,
        Self::Line,
    ];

    fn places(self, text: &[u8]) -> Vec<Range<usize>> {
        let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let mut places = match self {
            Self::Word => runs(text, is_in_name),
            Self::Marked(mark) => runs(text, |byte| byte == mark || is_in_name(byte)),
            Self::Digits => runs(text, |byte| byte.is_ascii_digit()),
            Self::Operator => runs(text, |byte| b"+-*/%@<>=!&|^~?".contains(&byte)),
            Self::Group(opening, closing) => groups(text, opening, closing),
            Self::Item => runs(text, |byte| !b",;=()[]{}\n".contains(&byte)),
            Self::Line => runs(text, |byte| byte != b'\n'),
        };
        places.retain(|place| match self {
            Self::Word => text[place.start].is_ascii_alphabetic(),
            Self::Marked(mark) => text[place.start] == mark,
            // Not those in a name, such as `%12` or `f64`, but those in `2x3xf64`.
            Self::Digits => text[..place.start]
                .last()
                .is_none_or(|&last| last == b'x' || !is_in_name(last) && last != b'%'),
            _ => true,
        });
        places
    }

    fn separator(self) -> &'static [u8] {
        if matches!(self, Self::Line) { b"\n" } else { b", " }
    }
}

/// The longest stretches of bytes that all belong.
fn runs(text: &[u8], belongs: impl Fn(u8) -> bool) -> Vec<Range<usize>> {
    let mut start = 0;
    let stretches = text.split(|&byte| !belongs(byte)).map(|stretch| {
        let place = start..start + stretch.len();
        start = place.end + 1;
        place
    });
    stretches.filter(|place| !place.is_empty()).collect()
}

fn groups(text: &[u8], opening: u8, closing: u8) -> Vec<Range<usize>> {
    let (mut open, mut groups) = (Vec::new(), Vec::new());
    for (position, &byte) in text.iter().enumerate() {
        if byte == opening {
            open.push(position + 1);
        } else if byte == closing {
            groups.extend(open.pop().map(|start| start..position));
        }
    }
    groups
}

/// So many bytes before a place, and half as many after it.
fn surroundings<'t>(text: &'t [u8], place: &Range<usize>, reach: usize) -> [&'t [u8]; 2] {
    let before = place.start.saturating_sub(reach)..place.start;
    let after = place.end..text.len().min(place.end + reach / 2);
    [&text[before], &text[after]]
}

/// Makes one to three edits. New parts come from the text itself or from `donor`.
pub fn mutate(text: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut text = text.to_vec();
    for _ in 0..[1, 1, 1, 1, 1, 1, 2, 3][rng.usize(..8)] {
        // A kind of part that the text lacks is drawn again.
        if let Some(edited) = (0..10).find_map(|_| edit(&text, donor, rng)) {
            text = edited;
        }
    }
    text
}

fn edit(text: &[u8], donor: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let part = rng.choice(Part::ALL)?;
    let places = part.places(text);
    let place = rng.choice(&places)?.clone();
    let old = &text[place.clone()];
    let source = if rng.bool() { text } else { donor };
    let other = match part {
        Part::Digits => rng.choice(Vec::from_iter(NUMBERS.split_whitespace()))?.as_bytes(),
        _ => {
            // What stands in the same surroundings, such as another op of a dialect, is likelier to fit.
            let reach = rng.usize(..=4);
            let mut others = part.places(source);
            others.retain(|other| surroundings(source, other, reach) == surroundings(text, &place, reach));
            &source[rng.choice(others)?]
        }
    };
    let (new, is_everywhere) = match (part, rng.u8(..8)) {
        (Part::Line | Part::Group(..), 0 | 1) => (Vec::new(), false),
        (Part::Line | Part::Group(..) | Part::Item, 2 | 3) => ([old, other].join(part.separator()), false),
        // A type or a size must change in every place for the text to stay consistent.
        (_, choice) => (other.to_vec(), choice >= 5),
    };

    let is_replaced =
        |other: &Range<usize>| *other == place || (is_everywhere && text[other.clone()] == *old);
    let (mut edited, mut done) = (Vec::new(), 0);
    for place in places.into_iter().filter(is_replaced) {
        edited.extend([&text[done..place.start], &new].concat());
        done = place.end;
    }
    edited.extend(&text[done..]);
    (edited != text).then_some(edited)
}
