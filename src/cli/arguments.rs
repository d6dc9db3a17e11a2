//! Turns `--arg` and `--type` into one argument for each of the entry's parameters.

use super::options::CommandLine;
use crate::api::argument::Kind;
use crate::api::{Argument, Error, ErrorKind};
use crate::data::FileKey;
use crate::diagnostics::{Diagnostic, Sources, Span};
use crate::model::tensor::join_path;
use crate::model::{Element, Size, TensorType, Value, shape};
use crate::runtime::Signature;
use crate::sema::{self, Accepts, Layout, ParameterInfo};
use crate::syntax::{
    self,
    ast::{Expr, ExprKind},
};
use std::collections::BTreeMap;
use std::path::Path;

/// The most tensors of one file that an error describes.
const TENSORS_SHOWN: usize = 12;

/// The entry's arguments, and what errors should say about them.
#[derive(Default)]
pub struct Arguments {
    pub values: Vec<Argument<'static>>,
    /// The first argument that has only a type, as the error that running would be.
    pub without_data: Option<Error>,
    /// What each file turned out to hold.
    files: Vec<String>,
}

enum Given<'a> {
    Text(&'a str),
    Type(&'a TensorType),
    /// The type says which of the value's axes have run-time sizes.
    Both(&'a str, &'a TensorType),
}

struct Gatherer<'a> {
    sources: &'a Sources,
    /// By the path of a parameter or of a field inside one. Each is removed as it is used.
    given: BTreeMap<&'a str, Given<'a>>,
    arguments: Arguments,
}

impl Arguments {
    pub fn for_parameters(
        line: &CommandLine,
        parameters: &[ParameterInfo],
        sources: &Sources,
    ) -> Result<Self, Error> {
        let names: Vec<&str> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let mut gatherer = Gatherer::new(line, &names, sources)?;
        for parameter in parameters {
            let ParameterInfo { name, span, is_const, default, accepts } = parameter;
            if let Some(default) = default.as_ref().filter(|_| !gatherer.given.contains_key(name.as_str())) {
                gatherer.arguments.values.push(weak(default));
                continue;
            }
            if *is_const && !gatherer.given.contains_key(name.as_str()) {
                return Err(gatherer.missing(name, Some(*span), false));
            }
            let value = gatherer.gather(name, accepts, Some(*span))?;
            gatherer.arguments.values.push(value);
        }
        gatherer.finish()
    }

    /// For MLIR input, where every parameter's type is already fixed.
    pub fn for_signature(line: &CommandLine, signature: &Signature) -> Result<Self, Error> {
        let names: Vec<&str> = signature.parameters.iter().map(|(name, _)| name.as_str()).collect();
        let sources = Sources::default();
        let mut gatherer = Gatherer::new(line, &names, &sources)?;
        for (name, ty) in &signature.parameters {
            let value = gatherer.gather(name, &ty.into(), None)?;
            gatherer.arguments.values.push(value);
        }
        gatherer.finish()
    }

    /// Tells an error about types which files those types came from.
    pub fn annotate(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Compile | ErrorKind::Argument => {
                self.files.iter().fold(error, |error, file| error.with_note(file))
            }
            _ => error,
        }
    }
}

impl<'a> Gatherer<'a> {
    fn new(line: &'a CommandLine, parameters: &[&str], sources: &'a Sources) -> Result<Self, Error> {
        let texts = line.arguments.iter().map(|(name, text)| (name, Given::Text(text)));
        let mut given = BTreeMap::new();
        for (name, value) in texts.chain(line.types.iter().map(|(name, ty)| (name, Given::Type(ty)))) {
            if !parameters.contains(&name.split('.').next().unwrap_or(name)) {
                let known = if parameters.is_empty() { "none".into() } else { parameters.join(", ") };
                return Err(Error::usage(format!(
                    "'{}' has no parameter '{name}'; it has {known}",
                    line.entry
                )));
            }
            let value = match (given.remove(name.as_str()), value) {
                (None, value) => value,
                (Some(Given::Text(text)), Given::Type(ty)) if ty.shape.contains(&Size::Dynamic) => {
                    Given::Both(text, ty)
                }
                _ => return Err(Error::usage(format!("the argument '{name}' is given twice"))),
            };
            given.insert(name.as_str(), value);
        }
        Ok(Self { sources, given, arguments: Arguments::default() })
    }

    fn finish(self) -> Result<Arguments, Error> {
        match self.given.keys().next() {
            Some(path) => {
                Err(Error::usage(format!("'{path}' is not a field, or its struct is already given whole")))
            }
            None => Ok(self.arguments),
        }
    }

    fn gather(
        &mut self,
        path: &str,
        wanted: &Accepts,
        span: Option<Span>,
    ) -> Result<Argument<'static>, Error> {
        let opened = |argument: Argument<'static>, ty: &TensorType| {
            argument.with_run_time_axes(&Vec::from_iter(shape::dynamic_axes(&ty.shape)))
        };
        let of_type = |ty: &TensorType| {
            let lengths = ty.shape.iter().map(|size| size.known().unwrap_or(0)).collect();
            opened(Argument(Kind::Type(ty.element, lengths)), ty)
        };
        let stand_in = match (self.given.remove(path), &wanted.layout) {
            (Some(Given::Text(text)), _) => return self.value(path, text, wanted),
            (Some(Given::Both(text, ty)), _) => {
                let value = crate::api::fitted(path, &self.value(path, text, wanted)?, ty)?;
                return Ok(opened(value.into(), ty));
            }
            (Some(Given::Type(ty)), _) => of_type(ty),
            (None, Some(layout)) => {
                let fields = layout.fields.iter().map(|field| {
                    Ok((
                        field.name.clone(),
                        self.gather(&join_path(path, &field.name), &field.accepts, span)?,
                    ))
                });
                return fields.collect::<Result<Vec<_>, Error>>().map(Argument::fields);
            }
            (None, None) => {
                let stated = wanted.stated.as_ref().ok_or_else(|| self.missing(path, span, true))?;
                stated.as_tensor().map_or_else(|| "".into(), of_type)
            }
        };
        if self.arguments.without_data.is_none() {
            self.arguments.without_data = Some(self.missing(path, span, false));
        }
        Ok(stand_in)
    }

    fn missing(&self, path: &str, span: Option<Span>, type_will_do: bool) -> Error {
        let mut message = format!("'{path}' needs a value: give --arg {path}=VALUE");
        if let Some((parameter, _)) = path.split_once('.') {
            message += &format!(" or --arg {parameter}=FILE.npz");
        }
        if type_will_do {
            message += &format!(", or to compile without running, --type {path}=512x64xf32");
        }
        Error::located(
            ErrorKind::Argument,
            self.sources,
            &[Diagnostic { span, ..Diagnostic::unplaced(message) }],
        )
    }

    fn value(&mut self, path: &str, text: &str, wanted: &Accepts) -> Result<Argument<'static>, Error> {
        let layout = wanted.layout.as_ref();
        let parsed = syntax::parse_expression(text).map_err(|error| error.message);
        let file_key = match (parsed.and_then(|expr| literal(&expr, layout)), FileKey::parse(text)) {
            (Ok(value), _) => return Ok(value),
            (_, Some(file_key)) => file_key,
            _ if Path::new(text).exists() => FileKey::whole(text),
            (Err(why), None) => {
                let kinds = "a .npy, .npz or .safetensors file nor a Toy literal";
                return Err(Error::argument(format!("--arg {path}={text} is neither {kinds}: {why}")));
            }
        };
        let value = match file_key.read(wanted)? {
            Value::Struct(mut fields) if file_key.is_whole_archive() && wanted.element.is_some() => {
                if fields.len() > 1 {
                    let key = &fields[0].0;
                    return Err(Error::argument(format!(
                        "'{path}' is one tensor, so give its key, as in {file_key}:{key}"
                    )));
                }
                file_key.with_key(fields.remove(0).0).read(wanted)?
            }
            value => value,
        };
        self.arguments.files.push(contents(&file_key, path, &value));
        Ok(value.into())
    }
}

fn contents(file_key: &FileKey, path: &str, value: &Value) -> String {
    let leaves = value.leaves(path);
    let tensors = leaves.iter().filter_map(|(path, leaf)| Some(format!("{path}: {}", leaf.tensor_type()?)));
    let more = if leaves.len() > TENSORS_SHOWN { ", ..." } else { "" };
    format!("{file_key} gives {}{more}", Vec::from_iter(tensors.take(TENSORS_SHOWN)).join(", "))
}

/// A constant expression, or `{…}` of them for a struct.
fn literal(expr: &Expr, layout: Option<&Layout>) -> Result<Argument<'static>, String> {
    if let ExprKind::Struct(items) = &expr.kind {
        let layout = layout.ok_or("only a parameter that is declared as a struct takes {…}")?;
        if items.len() != layout.fields.len() {
            return Err(format!("{} has {} fields, not {}", layout.name, layout.fields.len(), items.len()));
        }
        let fields = layout
            .fields
            .iter()
            .zip(items)
            .map(|(field, item)| Ok((field.name.clone(), literal(item, field.accepts.layout.as_ref())?)));
        return fields.collect::<Result<Vec<_>, String>>().map(Argument::fields);
    }
    sema::literal(expr).map(|constant| weak(&constant))
}

fn weak(constant: &sema::Constant) -> Argument<'static> {
    match constant.to_weak_value() {
        Value::Tensor(numbers) if numbers.kind() != Element::Bool => Argument(Kind::Weak(numbers)),
        other => other.into(),
    }
}
