//! What an entry's parameters accept, for a host that has yet to find its arguments.

use super::annotation::{Pattern, repeated_name};
use super::globals::Globals;
use super::operand::Operand;
use super::{Analyzer, Checked, Constant, build, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Type};
use crate::syntax::ast;

#[derive(Clone, Debug, PartialEq)]
pub struct ParameterInfo {
    pub name: String,
    pub span: Span,
    pub is_const: bool,
    /// Only one that is a constant.
    pub default: Option<Constant>,
    pub accepts: Accepts,
}

/// What a parameter or a field accepts, as far as its annotation says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Accepts {
    pub element: Option<Element>,
    /// Set for a string, and for a tensor whose annotation leaves nothing open.
    pub stated: Option<Type>,
    /// For each axis, whether its size is known only at run time. Empty if no rank is stated.
    pub run_time_axes: Vec<bool>,
    /// Set for a struct.
    pub layout: Option<Layout>,
}

/// The fields of a struct.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub name: String,
    pub fields: Vec<FieldInfo>,
    /// Whether it stands for a repeated field, whose items are named 0, 1, ….
    pub is_repeated: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FieldInfo {
    pub name: String,
    /// The field's part of a key in a data file: its name, unless it states another.
    pub key: String,
    pub accepts: Accepts,
}

impl From<Layout> for Accepts {
    fn from(layout: Layout) -> Self {
        Self { layout: Some(layout), ..Self::default() }
    }
}

impl From<&Type> for Accepts {
    fn from(ty: &Type) -> Self {
        let Type::Struct(record) = ty else {
            return Self {
                element: ty.as_tensor().map(|ty| ty.element),
                stated: Some(ty.clone()),
                ..Self::default()
            };
        };
        let fields =
            record.fields.iter().map(|field| FieldInfo::keyed_by_name(&field.name, (&field.ty).into()));
        Layout { name: record.name.clone(), fields: fields.collect(), is_repeated: false }.into()
    }
}

impl FieldInfo {
    fn keyed_by_name(name: &str, accepts: Accepts) -> Self {
        Self { name: name.into(), key: name.into(), accepts }
    }
}

pub fn entry_parameters(module: &ast::Module, entry: &str) -> Result<Vec<ParameterInfo>, Vec<Diagnostic>> {
    let mut analyzer = Analyzer::new(Globals::of(module)?);
    let function = analyzer.entry(module, entry).map_err(|error| vec![error])?;
    let annotations = function.prototype.parameters.iter().map(|parameter| &parameter.annotation);
    analyzer.declare_marked_sizes(annotations).map_err(|error| vec![error])?;
    let parameters = function.prototype.parameters.iter().map(|parameter| {
        let accepts = analyzer.accepts(parameter.annotation.as_ref(), &mut Vec::new(), &mut 0)?;
        let ast::Name { text, span } = parameter.name.clone();
        let default =
            parameter.default.as_ref().map(|it| analyzer.in_signature(&[], |own| own.expression(it)));
        let default = if let Some(Operand::Constant(constant, _)) = default.transpose()? {
            Some(constant)
        } else {
            None
        };
        Ok(ParameterInfo { name: text, span, is_const: parameter.is_const, default, accepts })
    });
    let parameters = parameters.collect::<Checked<_>>();
    analyzer.verdict(parameters)
}

impl<'a> Analyzer<'a> {
    /// `enclosing` names the structs around the annotation, and `fields` counts those seen so far.
    fn accepts(
        &mut self,
        annotation: Option<&'a ast::Annotation>,
        enclosing: &mut Vec<&'a str>,
        fields: &mut usize,
    ) -> Checked<Accepts> {
        let Some(annotation) = annotation else { return Ok(Accepts::default()) };
        let run_time_axes =
            annotation.sizes.iter().flatten().map(|size| self.is_run_time_size(size)).collect();
        let definition = match self.open_pattern(annotation)? {
            Pattern::Scalar(element) | Pattern::Tensor(Some(element), _) => {
                return Ok(Accepts {
                    element: Some(element),
                    stated: self.stated_type(annotation)?,
                    run_time_axes,
                    layout: None,
                });
            }
            Pattern::Tensor(None, _) | Pattern::Shape => {
                return Ok(Accepts { run_time_axes, ..Accepts::default() });
            }
            Pattern::String => return Ok((&Type::String).into()),
            Pattern::Struct(definition) => definition,
        };
        let name = definition.name.text.as_str();
        if enclosing.contains(&name) {
            return fail(annotation.span, format!("the struct `{name}` contains itself"));
        }
        enclosing.push(name);
        let infos = self.in_signature(&[], |analyzer| {
            analyzer.declare_marked_sizes(definition.fields.iter().map(|field| &field.annotation))?;
            definition
                .fields
                .iter()
                .map(|field| analyzer.field_info(field, enclosing, fields))
                .collect::<Checked<_>>()
        });
        let layout = Layout { name: name.into(), fields: infos?, is_repeated: false };
        enclosing.pop();
        Ok(layout.into())
    }

    pub fn field_info(
        &mut self,
        field: &'a ast::Field,
        enclosing: &mut Vec<&'a str>,
        fields: &mut usize,
    ) -> Checked<FieldInfo> {
        let count = self.repeat_count(field)?;
        let mut one = || {
            *fields += 1;
            self.spend(field.span)?;
            build::check_struct_size(enclosing.len(), *fields, field.span)?;
            self.accepts(field.annotation.as_ref(), enclosing, fields)
        };
        let accepts = match count {
            None => one()?,
            Some(count) => {
                let items = (0..count).map(|index| Ok(FieldInfo::keyed_by_name(&index.to_string(), one()?)));
                let name = repeated_name(field, count);
                Layout { name, fields: items.collect::<Checked<_>>()?, is_repeated: true }.into()
            }
        };
        let name = &field.name.text;
        Ok(FieldInfo { name: name.clone(), key: field.key.as_ref().unwrap_or(name).clone(), accepts })
    }
}
