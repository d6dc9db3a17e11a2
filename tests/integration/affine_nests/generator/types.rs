//! The types of values, and a function's parameters with their data.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    I8,
    I16,
    I32,
    I64,
    Index,
    F32,
    F64,
}

impl Element {
    /// What arrays hold, with the usual types more often.
    pub const STORED: [Self; 9] =
        [Self::F64, Self::F64, Self::F32, Self::F32, Self::I32, Self::I32, Self::I64, Self::I16, Self::I8];

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn bits(self) -> usize {
        match self {
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::Index | Self::F64 => 64,
        }
    }

    /// One element as text, which differs wherever the bits do but among NaNs.
    pub fn show(self, bytes: &[u8]) -> String {
        match self {
            Self::F32 => format!("{:?}", f32::from_le_bytes(bytes.try_into().unwrap())),
            Self::F64 => format!("{:?}", f64::from_le_bytes(bytes.try_into().unwrap())),
            _ => format!("{:#x}", bytes.iter().rfold(0, |high, &low| high << 8 | u64::from(low))),
        }
    }
}

impl Display for Element {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A memref's type.
#[derive(Clone)]
pub struct Layout {
    pub element: Element,
    pub shape: Vec<usize>,
}

impl Layout {
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.count() * self.element.bits() / 8
    }
}

impl Display for Layout {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let sizes: String = self.shape.iter().map(|size| format!("{size}x")).collect();
        write!(formatter, "memref<{sizes}{}>", self.element)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    Any,
    /// Only -1, 0 and 1, whose sums and products are exact in any order. Never written.
    Signs,
    Exactly(i64),
}

pub struct Parameter {
    pub name: String,
    /// Of rank 0 for a scalar.
    pub layout: Layout,
    pub is_memref: bool,
    pub is_written: bool,
    pub contents: Contents,
    pub seed: u64,
}

const ODD_FLOATS: [f64; 7] = [0.0, -0.0, 1e-42, 3e38, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

impl Parameter {
    pub fn spelling(&self) -> String {
        if self.is_memref { self.layout.to_string() } else { self.layout.element.to_string() }
    }

    /// The argument's bytes.
    pub fn data(&self) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let element = self.layout.element;
        // Most floats are tame, since one NaN hides every other term of a sum.
        let has_odd_values = rng.u8(..if element.is_float() { 12 } else { 2 }) == 0;
        let least = i64::MIN >> (64 - element.bits());
        let mut bytes = Vec::with_capacity(self.layout.bytes());
        for _ in 0..self.layout.count() {
            let is_odd = has_odd_values && rng.u8(..8) == 0;
            let (integer, float) = match self.contents {
                Contents::Exactly(value) => (value, value as f64),
                Contents::Signs => (rng.i64(-1..=1), rng.i64(-1..=1) as f64),
                Contents::Any if is_odd => {
                    ([least, !least, rng.i64(..)][rng.usize(..3)], ODD_FLOATS[rng.usize(..ODD_FLOATS.len())])
                }
                Contents::Any => (rng.i64(-9..=20), 2.0 * rng.f64() - 1.0),
            };
            match element {
                Element::F32 => bytes.extend_from_slice(&(float as f32).to_le_bytes()),
                Element::F64 => bytes.extend_from_slice(&float.to_le_bytes()),
                _ => bytes.extend_from_slice(&integer.to_le_bytes()[..element.bits() / 8]),
            }
        }
        bytes
    }
}
