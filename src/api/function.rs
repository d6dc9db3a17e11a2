//! A function of a program, with a specialisation for each set of argument types seen so far.

use super::analysis::Request;
use super::argument::Argument;
use super::program::Parsed;
use super::recent::Recent;
use super::shapes::Shapes;
use super::specialization::check_count;
use super::stack::{UNKNOWN_DEPTH, stage};
use super::typing::{constant, fingerprint, type_of};
use super::{Error, Out, Specialization, out};
use crate::data;
use crate::model::tensor::join_path;
use crate::model::{Element, Value};
use crate::sema::{self, Accepts, Constant, Layout, ParameterInfo};
use std::sync::Arc;

/// A Toy function. It can be cloned, and called from any number of threads at once.
///
/// ```
/// use toyc::ndarray::array;
///
/// let program = toyc::Program::compile("def scale(x, by: f32) { return x * by; }")?;
/// let scale = program.function("scale")?;
/// let x = array![[1f32, 2.0], [3.0, 4.0]];
/// let result = scale.call(&[x.t().into(), 10.0.into()])?.remove(0);
/// assert_eq!(result.into_array::<f32>(), Some(array![[10.0, 30.0], [20.0, 40.0]].into_dyn()));
/// # Ok::<(), toyc::Error>(())
/// ```
#[derive(Clone)]
pub struct Function(Arc<Shared>);

struct Shared {
    program: Arc<Parsed>,
    name: String,
    parameters: Vec<ParameterInfo>,
    /// By the arguments' [`fingerprint`]s.
    specializations: Recent,
    shapes: Shapes,
}

impl Function {
    pub(super) fn new(program: Arc<Parsed>, name: &str, parameters: Vec<ParameterInfo>) -> Self {
        Self(Arc::new(Shared {
            program,
            name: name.into(),
            parameters,
            specializations: Recent::default(),
            shapes: Shapes::default(),
        }))
    }

    /// The names of the parameters, in order.
    pub fn parameter_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.parameters.iter().map(|parameter| parameter.name.as_str())
    }

    /// Whether the function is compiled for this parameter's value, and not only for its type.
    pub fn is_const(&self, parameter: &str) -> bool {
        self.0.parameters.iter().any(|info| info.name == parameter && info.is_const)
    }

    /// A parameter's default, if that is a constant. Numbers are `i64` if they are whole, and else `f64`.
    pub fn default_value(&self, parameter: &str) -> Option<Value> {
        self.0
            .parameters
            .iter()
            .find(|info| info.name == parameter)?
            .default
            .as_ref()
            .map(Constant::to_weak_value)
    }

    /// Runs the function on one argument for each parameter, compiling it first if their types are new.
    pub fn call(&self, arguments: &[Argument]) -> Result<Vec<Value>, Error> {
        self.specialize(arguments)?.call(arguments)
    }

    /// Like [`Self::call`], but writes some results into the caller's arrays. Each of those is given
    /// back as a tensor with no elements. After a run-time error, the arrays' contents are unspecified.
    pub fn call_into<'a>(
        &self,
        arguments: &[Argument],
        outs: impl IntoIterator<Item = Out<'a>>,
    ) -> Result<Vec<Value>, Error> {
        self.specialize(arguments)?.call_into(arguments, outs, None)
    }

    /// The function for these arguments' types, and for the values of the `const` ones.
    ///
    /// ```
    /// use toyc::{Argument, Element, Output, Program};
    ///
    /// let total = Program::compile("def total(x) { return sum(x); }")?.function("total")?;
    /// let mlir = total.specialize(&[Argument::of_type(Element::F32, &[512, 64])])?.emit(Output::Mlir)?;
    /// assert!(String::from_utf8_lossy(&mlir).contains("tensor<512x64xf32>"));
    /// # Ok::<(), toyc::Error>(())
    /// ```
    pub fn specialize(&self, arguments: &[Argument]) -> Result<Arc<Specialization>, Error> {
        let Shared { name, parameters, specializations, .. } = &*self.0;
        check_count(name, parameters.len(), arguments)?;
        let mut key = Vec::with_capacity(32 * arguments.len());
        for (parameter, argument) in parameters.iter().zip(arguments) {
            fingerprint(argument, parameter.is_const, Some(&parameter.accepts), &mut key);
        }
        if let Some(known) = specializations.get(&key) {
            return Ok(known);
        }
        let new = stage(self.0.program.module.depth(), || self.analyze(arguments))?;
        Ok(specializations.add(key, Arc::new(new)))
    }

    /// Reads a value for `parameter` from `FILE` or `FILE:KEY`, as the command line's `--arg` does.
    ///
    /// A `.npz` or `.safetensors` file fills a struct by its fields' keys.
    pub fn read_argument(&self, parameter: &str, file: &str) -> Result<Value, Error> {
        let accepts = self.accepts(parameter)?;
        let file_key = data::FileKey::parse(file).unwrap_or_else(|| data::FileKey::whole(file));
        stage(UNKNOWN_DEPTH, || Ok(file_key.read(accepts)?))
    }

    /// A struct like `parameter`'s, with each tensor's key in a data file standing in its place.
    ///
    /// ```
    /// let source = r#"struct Net { var bias = "dense.b"; } def run(Net net) {}"#;
    /// let keys = toyc::Program::compile(source)?.function("run")?.argument_keys("net")?;
    /// assert_eq!(keys.field("bias"), Some(&toyc::Value::String("dense.b".into())));
    /// # Ok::<(), toyc::Error>(())
    /// ```
    pub fn argument_keys(&self, parameter: &str) -> Result<Value, Error> {
        let undeclared = || Error::argument(format!("'{parameter}' is not declared as a struct"));
        Ok(keys("", self.accepts(parameter)?.layout.as_ref().ok_or_else(undeclared)?))
    }

    /// The number of items in the field at `path`, such as `model.layers`, if it is declared as repeated.
    ///
    /// Such a field is given as a struct whose fields are named `0`, `1`, and so on.
    pub fn repeat_count(&self, path: &str) -> Option<usize> {
        let layout = self.accepts_at(path)?.layout.as_ref()?;
        layout.is_repeated.then_some(layout.fields.len())
    }

    /// The name of the element type that the parameter or field at `path` states.
    #[doc(hidden)]
    pub fn stated_element(&self, path: &str) -> Option<&'static str> {
        self.accepts_at(path)?.element.map(Element::name)
    }

    fn accepts_at(&self, path: &str) -> Option<&Accepts> {
        let mut names = path.split('.');
        let parameter = self.accepts(names.next()?).ok()?;
        names.try_fold(parameter, |outer, name| {
            Some(&outer.layout.as_ref()?.fields.iter().find(|field| field.name == name)?.accepts)
        })
    }

    /// Once the function has been compiled for many shapes, and only once: how to compile it for them all.
    #[doc(hidden)]
    pub fn take_advice(&self) -> Option<String> {
        self.0.shapes.take_advice()
    }

    fn accepts(&self, parameter: &str) -> Result<&Accepts, Error> {
        let unknown = || Error::argument(format!("{self:?} has no parameter '{parameter}'"));
        let info = self.0.parameters.iter().find(|info| info.name == parameter).ok_or_else(unknown)?;
        Ok(&info.accepts)
    }

    pub(crate) fn parameters(&self) -> &[ParameterInfo] {
        &self.0.parameters
    }

    fn analyze(&self, arguments: &[Argument]) -> Result<Specialization, Error> {
        let Shared { program, name, parameters, .. } = &*self.0;
        let specialised_on = |(parameter, argument): (&ParameterInfo, _)| match parameter.is_const {
            true => constant(&parameter.name, argument).map(sema::Argument::Constant),
            false => type_of(&parameter.name, argument, &parameter.accepts).map(sema::Argument::Typed),
        };
        let given: Vec<_> = parameters.iter().zip(arguments).map(specialised_on).collect::<Result<_, _>>()?;
        for (parameter, argument) in parameters.iter().zip(&given) {
            if let sema::Argument::Typed(ty) = argument {
                self.0.shapes.note(name, &parameter.name, ty);
            }
        }
        let is_const = parameters.iter().map(|parameter| parameter.is_const).collect();
        let passed = parameters.iter().zip(arguments).filter(|(parameter, _)| !parameter.is_const);
        let in_place = out::in_place(passed.map(|(_, argument)| argument));
        let request = Request { program: program.clone(), entry: name.clone(), arguments: given };
        Specialization::requested(request, is_const, in_place)
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}({})", self.0.name, Vec::from_iter(self.parameter_names()).join(", "))
    }
}

fn keys(prefix: &str, layout: &Layout) -> Value {
    let fields = layout.fields.iter().map(|field| {
        let key = join_path(prefix, &field.key);
        let value = match &field.accepts.layout {
            Some(inner) => keys(&key, inner),
            None => Value::String(key),
        };
        (field.name.clone(), value)
    });
    Value::Struct(fields.collect())
}
