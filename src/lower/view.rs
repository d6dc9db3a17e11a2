//! What a toy value is during translation: a rule that gives the element at each point.

use crate::loops::{Access, Buffer, Expr, Index, Plan};

#[derive(Clone)]
pub enum Item {
    Tensor(View),
    Struct(Vec<Item>),
}

/// `element` in terms of `axes`. It is nearly always one load, so it is free to repeat.
#[derive(Clone)]
pub struct View {
    pub axes: Vec<Index>,
    pub element: Expr,
}

pub fn axes(plan: &Plan, sizes: &[usize]) -> Vec<Index> {
    sizes.iter().map(|&size| plan.axis(size)).collect()
}

/// The most that an axis can be long.
pub fn capacity(plan: &Plan, axis: Index) -> usize {
    plan.index(axis).capacity.expect("an axis is no longer than the one that it was cut from")
}

pub fn length(plan: &Plan, axis: Index) -> Expr {
    plan.binary(crate::model::Elementwise::Maximum, plan.extent(axis), plan.int(0))
}

/// A new index over the same range.
pub fn renewed(plan: &Plan, axis: Index) -> Index {
    plan.add_index(plan.index(axis))
}

impl Item {
    pub fn view(&self) -> &View {
        match self {
            Self::Tensor(view) => view,
            Self::Struct(_) => unreachable!("shape inference checked that this is a tensor"),
        }
    }

    pub fn field(&self, position: usize) -> &Self {
        match self {
            Self::Struct(fields) => &fields[position],
            Self::Tensor(_) => unreachable!("shape inference checked that this is a struct"),
        }
    }

    pub fn views(&self) -> Vec<&View> {
        match self {
            Self::Tensor(view) => vec![view],
            Self::Struct(fields) => fields.iter().flat_map(Self::views).collect(),
        }
    }

    pub fn map(&self, change: &mut impl FnMut(&View) -> View) -> Self {
        match self {
            Self::Tensor(view) => Self::Tensor(change(view)),
            Self::Struct(fields) => Self::Struct(fields.iter().map(|field| field.map(change)).collect()),
        }
    }
}

impl View {
    pub fn scalar(element: Expr) -> Self {
        Self { axes: Vec::new(), element }
    }

    pub fn of(plan: &Plan, buffer: Buffer) -> Self {
        Self::over(plan, axes(plan, &plan.buffer(buffer).shape), buffer)
    }

    pub fn over(plan: &Plan, axes: Vec<Index>, buffer: Buffer) -> Self {
        Self { element: plan.load(Access { buffer, subscripts: plan.points(&axes) }), axes }
    }

    /// For a view of a variable or a buffer.
    pub fn access<'p>(&self, plan: &'p Plan) -> &'p Access {
        plan.as_load(self.element).expect("a view of storage is a load")
    }

    /// The buffer, if this is all of it in its own layout.
    pub fn whole_buffer(&self, plan: &Plan) -> Option<Buffer> {
        let access = plan.as_load(self.element)?;
        let sizes = plan.buffer(access.buffer).shape.iter().map(|&size| Some(size));
        let is_whole = access.subscripts == plan.points(&self.axes)
            && sizes.eq(self.axes.iter().map(|&axis| plan.known_extent(axis)));
        is_whole.then_some(access.buffer)
    }

    pub fn at(&self, plan: &Plan, point: &[Expr]) -> Expr {
        plan.substitute(self.element, self.axes.iter().copied().zip(point.iter().copied()))
    }

    /// The element at the point `axes` of a shape that this one broadcasts to.
    pub fn broadcast(&self, plan: &Plan, axes: &[Index]) -> Expr {
        let pairs = self.axes.iter().rev().zip(axes.iter().rev());
        let stretched = |own| plan.known_extent(own) == Some(1);
        let point =
            pairs.map(|(&own, &axis)| (own, if stretched(own) { plan.int(0) } else { plan.at(axis) }));
        plan.substitute(self.element, point)
    }

    pub fn renewed(&self, plan: &Plan) -> Self {
        let axes: Vec<_> = self.axes.iter().map(|&axis| renewed(plan, axis)).collect();
        Self { element: self.at(plan, &plan.points(&axes)), axes }
    }

    /// Gives one axis a value in terms of `new` axes, which take its place.
    pub fn replace_axis(&self, plan: &Plan, axis: usize, new: &[Index], value: Expr) -> Self {
        Self {
            axes: [&self.axes[..axis], new, &self.axes[axis + 1..]].concat(),
            element: plan.substitute(self.element, [(self.axes[axis], value)]),
        }
    }
}
