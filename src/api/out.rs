//! Results that go into the caller's own arrays, which may also be arguments.

use super::Error;
use super::argument::{Argument, Elements, Kind};
use crate::diagnostics::counted;
use crate::model::tensor::Scalar;
use crate::model::{Element, Tensor, TensorType, shape};
use crate::runtime::{Destination, Leaf, Place, Signature};
use ndarray::{ArrayD, ArrayViewMut, ArrayViewMutD, Dimension};

/// An array for [`Function::call_into`](super::Function::call_into) to write a result into.
///
/// ```
/// use toyc::{Out, Program, ndarray::array};
///
/// let mark = Program::compile("def mark(a, i: i64) { a[i] = 1; return a; }")?.function("mark")?;
/// let mut a = array![0.0, 0.0, 0.0];
/// let out = Out::new(0, a.view_mut());
/// mark.call_into(&[out.argument(), 2i64.into()], [out])?;
/// assert_eq!(a, array![0.0, 0.0, 1.0]);
/// # Ok::<(), toyc::Error>(())
/// ```
pub struct Out<'a> {
    place: Place,
    array: Box<dyn Writable + 'a>,
}

impl<'a> Out<'a> {
    /// For the result of this number, counted from 0. The array must have just its type and shape.
    pub fn new<T: Scalar, D: Dimension>(result: usize, array: ArrayViewMut<'a, T, D>) -> Self {
        let shape = array.shape().to_vec();
        let array = Box::new(Target { view: array.into_dyn(), row_major: None, shape });
        Self { place: Place { number: result, fields: Vec::new() }, array }
    }

    /// For one field of that result, which is a struct.
    pub fn field(mut self, name: &str) -> Self {
        self.place.fields.push(name.into());
        self
    }

    /// Stands for what the array holds when the call starts. The function then updates it where it lies.
    pub fn argument(&self) -> Argument<'static> {
        Argument(Kind::Out(self.array.element(), self.array.shape().to_vec(), self.place.clone()))
    }

    fn ty(&self) -> TensorType {
        TensorType::new(self.array.element(), self.array.shape())
    }
}

impl std::fmt::Debug for Out<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Out({} for {})", self.ty(), self.place)
    }
}

/// An array of any element type and layout.
trait Writable: Send {
    fn element(&self) -> Element;
    fn shape(&self) -> &[usize];
    /// Row-major memory with the array's contents.
    fn open(&mut self) -> Destination<'_>;
    fn close(&mut self);
}

struct Target<'a, T> {
    view: ArrayViewMutD<'a, T>,
    /// Takes the place of a view that has another layout.
    row_major: Option<ArrayD<T>>,
    shape: Vec<usize>,
}

impl<T: Scalar> Writable for Target<'_, T> {
    fn element(&self) -> Element {
        T::ELEMENT.row()
    }

    fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    fn open(&mut self) -> Destination<'_> {
        let elements = match self.view.is_standard_layout() {
            true => self.view.as_slice_mut(),
            false => self.row_major.insert(self.view.as_standard_layout().into_owned()).as_slice_mut(),
        };
        Destination::of(elements.expect("the layout is row-major"), &self.shape)
    }

    fn close(&mut self) {
        self.row_major.take().inspect(|row_major| self.view.assign(row_major));
    }
}

/// Each part of the arguments that is an [`Out`], with the part of the results that shares its memory.
pub type InPlace = Vec<(Place, Place)>;

pub fn in_place<'a, 'data: 'a>(arguments: impl Iterator<Item = &'a Argument<'data>>) -> InPlace {
    fn collect(argument: &Argument, own: &mut Place, pairs: &mut InPlace) {
        match &argument.0 {
            Kind::RunTime(tensor, _) => collect(tensor, own, pairs),
            Kind::Out(_, _, result) => pairs.push((own.clone(), result.clone())),
            Kind::Struct(fields) => fields.iter().for_each(|(name, field)| {
                own.fields.push(name.to_string());
                collect(field, own, pairs);
                own.fields.pop();
            }),
            _ => {}
        }
    }
    let mut pairs = Vec::new();
    for (number, argument) in arguments.enumerate() {
        collect(argument, &mut Place { number, fields: Vec::new() }, &mut pairs);
    }
    pairs.sort();
    pairs
}

/// Runs `call` on arguments that all have their data, and on a destination for some leaves of the results.
pub fn with_destinations<T>(
    signature: &Signature,
    arguments: &[Argument],
    mut outs: Vec<Out>,
    call: impl FnOnce(&[Argument], &[Option<Destination>]) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut destinations = Vec::new();
    for out in &mut outs {
        let leaf = leaf_for(signature, out)?;
        destinations.resize_with(destinations.len().max(leaf + 1), || None);
        if destinations[leaf].replace(out.array.open()).is_some() {
            return Err(Error::argument(format!("{} is given two `out` arrays", out.place)));
        }
    }
    let find = |place: &Place| destinations.get(place.find_in(&signature.results)?.0)?.as_ref();
    let given: Vec<_> =
        arguments.iter().map(|argument| with_data(argument, &find)).collect::<Result<_, _>>()?;
    let results = call(&given, &destinations)?;
    drop(given);
    outs.iter_mut().for_each(|out| out.array.close());
    Ok(results)
}

fn leaf_for(signature: &Signature, out: &Out) -> Result<usize, Error> {
    let (name, place, results) = (&signature.name, &out.place, &signature.results);
    let fault = match place.find_in(results) {
        Some((leaf, ty))
            if ty.as_tensor().is_some_and(|ty| {
                ty.element == out.array.element() && shape::admits(&ty.shape, out.array.shape())
            }) =>
        {
            return Ok(leaf);
        }
        Some((_, ty)) => format!("is {}, but '{name}' gives {ty}", out.ty()),
        None if place.number < results.len() => {
            format!("is of no use: '{name}' gives {}", results[place.number])
        }
        None => format!("is of no use: '{name}' has {}", counted(results.len(), "result")),
    };
    Err(Error::argument(format!("the `out` for {place} {fault}")))
}

/// The same argument, borrowed, with the contents of each [`Out`] in its place.
fn with_data<'a>(
    argument: &'a Argument,
    find: &impl Fn(&Place) -> Option<&'a Destination<'a>>,
) -> Result<Argument<'a>, Error> {
    Ok(Argument(match &argument.0 {
        Kind::Out(element, shape, place) => {
            let found = find(place).filter(|destination| destination.has_type(*element, shape));
            let missing =
                || Error::argument(format!("an argument is the `out` for {place}, which is not given"));
            Kind::Tensor(Box::new(Lent::Leaf(found.ok_or_else(missing)?.contents(), *element, shape)))
        }
        Kind::Tensor(elements) => Kind::Tensor(Box::new(Lent::Elements(&**elements))),
        Kind::RunTime(tensor, axes) => Kind::RunTime(Box::new(with_data(tensor, find)?), axes.clone()),
        Kind::Weak(numbers) => Kind::Weak(numbers.clone()),
        Kind::String(text) => Kind::String(text.as_ref().into()),
        Kind::Type(element, shape) => Kind::Type(*element, shape.clone()),
        Kind::Struct(fields) => {
            let fields =
                fields.iter().map(|(name, field)| Ok((name.as_ref().into(), with_data(field, find)?)));
            Kind::Struct(fields.collect::<Result<_, Error>>()?)
        }
    }))
}

enum Lent<'a> {
    Elements(&'a dyn Elements),
    Leaf(Leaf<'a>, Element, &'a [usize]),
}

impl Elements for Lent<'_> {
    fn element(&self) -> Element {
        match *self {
            Self::Elements(elements) => elements.element(),
            Self::Leaf(_, element, _) => element,
        }
    }

    fn shape(&self) -> &[usize] {
        match *self {
            Self::Elements(elements) => elements.shape(),
            Self::Leaf(_, _, shape) => shape,
        }
    }

    fn leaf(&self) -> Option<Leaf<'_>> {
        match *self {
            Self::Elements(elements) => elements.leaf(),
            Self::Leaf(leaf, ..) => Some(leaf),
        }
    }

    fn to_tensor(&self) -> Tensor {
        match *self {
            Self::Elements(elements) => elements.to_tensor(),
            Self::Leaf(..) => unreachable!("compiled code reads a row-major argument where it lies"),
        }
    }
}
