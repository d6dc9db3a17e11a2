//! The table of element types, and NumPy's promotion between them.
//!
//! The first eight are *plain*: the processor has them, and only they get past sema. Each of the others is
//! *extended*, and is stored as a plain one. `sema/represent.rs` rewrites a program in those terms.

use serde::{Deserialize, Serialize};
use std::fmt;

/// In the order in which an assignment converts by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Bool,
    Integer,
    Float,
    Complex,
}

struct Row {
    name: &'static str,
    class: Class,
    is_unsigned: bool,
    bytes: usize,
    stored_as: Element,
    c_type: &'static str,
}

macro_rules! elements {
    ($($element:ident: $name:literal, $class:ident, $is_unsigned:literal, $bytes:literal, $stored_as:ident, $c_type:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Element { $($element),* }

        impl Element {
            pub const ALL: &[Self] = &[$(Self::$element),*];

            #[inline]
            fn row(self) -> &'static Row {
                use {Class::*, Element as E};
                const ROWS: &[Row] = &[$(Row {
                    name: $name, class: $class, is_unsigned: $is_unsigned, bytes: $bytes, stored_as: E::$stored_as, c_type: $c_type,
                }),*];
                &ROWS[self as usize]
            }
        }
    };
}

elements! {
    Bool: "bool", Bool, true, 1, Bool, "bool";
    U8: "u8", Integer, true, 1, U8, "uint8_t";
    I8: "i8", Integer, false, 1, I8, "int8_t";
    I16: "i16", Integer, false, 2, I16, "int16_t";
    I32: "i32", Integer, false, 4, I32, "int32_t";
    I64: "i64", Integer, false, 8, I64, "int64_t";
    F32: "f32", Float, false, 4, F32, "float";
    F64: "f64", Float, false, 8, F64, "double";
    U16: "u16", Integer, true, 2, I16, "uint16_t";
    U32: "u32", Integer, true, 4, I32, "uint32_t";
    U64: "u64", Integer, true, 8, I64, "uint64_t";
    F16: "f16", Float, false, 2, I16, "uint16_t";
    BF16: "bf16", Float, false, 2, I16, "uint16_t";
    C64: "c64", Complex, false, 8, F32, "float";
    C128: "c128", Complex, false, 16, F64, "double";
}

impl Element {
    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|element| element.name() == name)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::ALL.iter().map(|element| element.name())
    }

    pub fn class(self) -> Class {
        self.row().class
    }

    pub fn bytes(self) -> usize {
        self.row().bytes
    }

    /// The plain type that holds its bits, or each of a complex number's two parts.
    pub fn stored_as(self) -> Self {
        self.row().stored_as
    }

    /// For a complex type, that of each part.
    pub fn c_type(self) -> &'static str {
        self.row().c_type
    }

    pub fn is_extended(self) -> bool {
        self.stored_as() != self
    }

    pub fn is_float(self) -> bool {
        self.class() == Class::Float
    }

    pub fn is_integer(self) -> bool {
        self.class() == Class::Integer
    }

    pub fn is_complex(self) -> bool {
        self.class() == Class::Complex
    }

    /// Whether it is a float that is only for storage.
    pub fn is_half(self) -> bool {
        self.is_float() && self.bytes() == 2
    }

    pub fn is_unsigned(self) -> bool {
        self.row().is_unsigned
    }

    /// The type in which arithmetic on it is done.
    pub fn computed(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    /// The least and greatest value of an integer type or of `bool`.
    pub fn range(self) -> Option<(i128, i128)> {
        let count = if self == Self::Bool { 2 } else { 1 << (8 * self.bytes().min(8)) };
        let least = if self.is_unsigned() { 0 } else { -count / 2 };
        (self.class() <= Class::Integer).then_some((least, least + count - 1))
    }

    /// The same, as far as `i64` reaches.
    pub fn limits(self) -> Option<(i64, i64)> {
        self.range().map(|(least, most)| (least as i64, most.min(i64::MAX.into()) as i64))
    }

    /// The type in which NumPy 2 combines two typed operands: the first of the lowest class that holds both.
    pub fn promote(self, other: Self) -> Self {
        let holding = Self::ALL.iter().copied().filter(|it| it.holds(self) && it.holds(other));
        holding.min_by_key(|it| (it.class(), it.bytes())).expect("c128 holds every type")
    }

    /// As NumPy sees it, for which `f64` holds every integer.
    fn holds(self, other: Self) -> bool {
        match self.range().zip(other.range()) {
            Some((own, wanted)) => own.0 <= wanted.0 && wanted.1 <= own.1,
            None if self.is_half() || self.class() < other.class() => self == other,
            None if other.is_integer() => self.stored_as() == Self::F64 || other.bytes() <= 2,
            None => self.stored_as().bytes() >= other.stored_as().bytes(),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
