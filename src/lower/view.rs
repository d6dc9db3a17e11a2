//! What a toy value is during translation: a rule that gives the element at each point.

use crate::loops::{Access, Buffer, Expr, Index, Plan};
use crate::model::Type;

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

/// The most that an axis can be long.
pub fn capacity(plan: &Plan, axis: Index) -> usize {
    plan.index(axis).capacity.expect("every length has a limit")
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

    pub fn views_mut(&mut self) -> Vec<&mut View> {
        match self {
            Self::Tensor(view) => vec![view],
            Self::Struct(fields) => fields.iter_mut().flat_map(Self::views_mut).collect(),
        }
    }

    /// A value of each type, from their leaves.
    pub fn assemble(types: &[Type], leaves: Vec<View>) -> Vec<Self> {
        fn next(ty: &Type, leaves: &mut impl Iterator<Item = View>) -> Item {
            match ty {
                Type::Struct(record) => {
                    Item::Struct(record.fields.iter().map(|field| next(&field.ty, leaves)).collect())
                }
                _ => Item::Tensor(leaves.next().expect("each leaf has a view")),
            }
        }
        let mut leaves = leaves.into_iter();
        types.iter().map(|ty| next(ty, &mut leaves)).collect()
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
        Self::over(plan, plan.axes_of(buffer), buffer)
    }

    pub fn over(plan: &Plan, axes: Vec<Index>, buffer: Buffer) -> Self {
        Self { element: plan.load(Access { buffer, subscripts: plan.points(&axes) }), axes }
    }

    /// For a view of a variable or a buffer.
    pub fn access<'p>(&self, plan: &'p Plan) -> &'p Access {
        plan.as_load(self.element).expect("a view of storage is a load")
    }

    /// Whether a subscript is loaded, so that two points may be one element.
    pub fn is_gather(&self, plan: &Plan) -> bool {
        self.access(plan).subscripts.iter().any(|&subscript| plan.has_loads(subscript))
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
        self.along(plan, self.axes.iter().map(|&axis| plan.renewed(axis)).collect())
    }

    /// The same elements along other axes, which are as long.
    pub fn along(&self, plan: &Plan, axes: Vec<Index>) -> Self {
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
