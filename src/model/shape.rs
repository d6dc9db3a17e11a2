//! Shapes, and each operation's shape rule. Sema and the dialect's shape inference both use them.
//!
//! A rule gives `None` for operands that do not fit.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The length of one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Size {
    Known(usize),
    /// Known only at run time. It never broadcasts, even when it turns out to be 1.
    Dynamic,
}

impl Size {
    pub fn known(self) -> Option<usize> {
        match self {
            Self::Known(size) => Some(size),
            Self::Dynamic => None,
        }
    }

    /// The size of two axes that must be equal; a dynamic one is checked at run time.
    pub fn unify(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Dynamic, size) | (size, Self::Dynamic) => Some(size),
            _ => (self == other).then_some(self),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Known(size) => write!(f, "{size}"),
            Self::Dynamic => f.write_str("?"),
        }
    }
}

pub fn of(sizes: &[usize]) -> Vec<Size> {
    sizes.iter().copied().map(Size::Known).collect()
}

pub fn known(shape: &[Size]) -> Option<Vec<usize>> {
    shape.iter().map(|size| size.known()).collect()
}

/// The number of elements, unless a size is dynamic or the product overflows.
pub fn count(shape: &[Size]) -> Option<usize> {
    shape.iter().try_fold(1usize, |count, size| count.checked_mul(size.known()?))
}

pub fn broadcast(a: &[Size], b: &[Size]) -> Option<Vec<Size>> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut shape = long.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        *size = match (*size, other) {
            (Size::Known(1), size) | (size, Size::Known(1)) => size,
            (size, other) => size.unify(other)?,
        };
    }
    Some(shape)
}

pub fn broadcast_all(shapes: impl IntoIterator<Item = impl AsRef<[Size]>>) -> Option<Vec<Size>> {
    shapes.into_iter().try_fold(Vec::new(), |common, shape| broadcast(&common, shape.as_ref()))
}

/// Whether a value can be stretched to fill `target`.
pub fn broadcasts_to(value: &[Size], target: &[Size]) -> bool {
    let fits = |(&size, &wanted): (&Size, &Size)| size == Size::Known(1) || size.unify(wanted).is_some();
    value.len() <= target.len() && value.iter().rev().zip(target.iter().rev()).all(fits)
}

/// Whether a value may be seen in another shape: it can have as many elements, or is a scalar.
pub fn reshapes_to(value: &[Size], target: &[Size]) -> bool {
    if value.contains(&Size::Dynamic) || target.contains(&Size::Dynamic) {
        return true;
    }
    count(target).is_some() && (value.is_empty() || count(value) == count(target))
}

/// The shape of two tensors that must have the same one.
pub fn unify(a: &[Size], b: &[Size]) -> Option<Vec<Size>> {
    (a.len() == b.len()).then(|| a.iter().zip(b).map(|(a, &b)| a.unify(b)).collect())?
}

/// The shape of a value that may be either of two: a size is known only if both know it.
pub fn either(a: &[Size], b: &[Size]) -> Option<Vec<Size>> {
    unify(a, b)?;
    Some(a.iter().zip(b).map(|(&a, &b)| if a == b { a } else { Size::Dynamic }).collect())
}

/// The numbers of the axes whose sizes are known only at run time.
pub fn dynamic_axes(shape: &[Size]) -> impl Iterator<Item = usize> + Clone {
    (0..shape.len()).filter(|&axis| shape[axis] == Size::Dynamic)
}

/// Whether a tensor of these lengths has this shape.
pub fn admits(shape: &[Size], lengths: &[usize]) -> bool {
    shape.len() == lengths.len()
        && shape.iter().zip(lengths).all(|(size, &length)| size.known().is_none_or(|size| size == length))
}

/// The order of axes that plain `transpose` uses.
pub fn reversed_axes(rank: usize) -> Vec<usize> {
    (0..rank).rev().collect()
}

pub fn transpose(shape: &[Size], axes: &[usize]) -> Option<Vec<Size>> {
    let is_permutation = axes.len() == shape.len() && (0..shape.len()).all(|axis| axes.contains(&axis));
    is_permutation.then(|| axes.iter().map(|&axis| shape[axis]).collect())
}

/// `axes` must increase.
pub fn reduce(shape: &[Size], axes: &[usize]) -> Option<Vec<Size>> {
    let valid = axes.is_sorted_by(|a, b| a < b) && axes.iter().all(|&axis| axis < shape.len());
    valid.then(|| (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect())
}

/// The index's axes take the place of `axis`. With an index of one axis, this is also a slice's rule.
pub fn take(shape: &[Size], axis: usize, index: &[Size]) -> Option<Vec<Size>> {
    (axis < shape.len()).then(|| [&shape[..axis], index, &shape[axis + 1..]].concat())
}

pub fn new_axis(shape: &[Size], axis: usize) -> Option<Vec<Size>> {
    (axis <= shape.len()).then(|| [&shape[..axis], &[Size::Known(1)], &shape[axis..]].concat())
}

/// One axis takes the place of those that the mask covers, from `axis` on.
pub fn mask(shape: &[Size], axis: usize, mask: &[Size]) -> Option<Vec<Size>> {
    let end = axis.checked_add(mask.len()).filter(|&end| end > axis)?;
    unify(shape.get(axis..end)?, mask)?;
    Some([&shape[..axis], &[Size::Dynamic], &shape[end..]].concat())
}

pub fn concat(parts: &[&[Size]], axis: usize) -> Option<Vec<Size>> {
    let (mut others, mut total) = (take(parts.first()?, axis, &[])?, Size::Known(0));
    for part in parts {
        others = unify(&others, &take(part, axis, &[])?)?;
        total = match (total, part[axis]) {
            (Size::Known(total), Size::Known(size)) => Size::Known(total.checked_add(size)?),
            _ => Size::Dynamic,
        };
    }
    others.insert(axis, total);
    Some(others)
}

/// NumPy's `matmul`: a vector operand has no axis in the result, and leading axes broadcast.
pub fn matmul(a: &[Size], b: &[Size]) -> Option<Vec<Size>> {
    let (a_batch, a_matrix) = a.split_at(a.len().saturating_sub(2));
    let (b_batch, b_matrix) = b.split_at(b.len().saturating_sub(2));
    let (&a_inner, rows) = a_matrix.split_last()?;
    let (&b_inner, columns) = b_matrix.split_first()?;
    a_inner.unify(b_inner)?;
    Some([&broadcast(a_batch, b_batch)?, rows, columns].concat())
}
