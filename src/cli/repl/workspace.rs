//! The definitions and values of a session. A statement that fails changes neither.

use crate::api::program::{Disk, read_source};
use crate::api::{Argument, Error, Options, Specialization};
use crate::cli::output;
use crate::diagnostics::Sources;
use crate::model::{Type, Value};
use crate::sema::{self, Session, Step};
use crate::syntax::{self, Entry, ast};
use elsa::FrozenVec;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

pub struct Workspace<'a> {
    /// Everything parsed so far: a function value may outlive the definition of its name.
    trees: &'a FrozenVec<Vec<Entry>>,
    sources: Sources,
    session: Session<'a>,
    values: FxHashMap<&'a str, Value>,
    options: Options,
    inputs: usize,
}

impl<'a> Workspace<'a> {
    pub fn new(trees: &'a FrozenVec<Vec<Entry>>, options: Options) -> Self {
        let (sources, session, values) = Default::default();
        Self { trees, sources, session, values, options, inputs: 0 }
    }

    /// Adds the definitions of a file and of its imports.
    pub fn load(&mut self, path: &Path) -> Result<(), Error> {
        let name = path.to_string_lossy();
        let file = self.sources.add(&*name, read_source(&name, File::open(path))?);
        let module = syntax::load(&mut self.sources, file, &Disk)
            .map_err(|errors| Error::compile(&self.sources, &errors))?;
        for entry in self.trees.push_get(module.items.into_iter().map(Entry::Item).collect()) {
            if let Entry::Item(item) = entry {
                self.session.define(item);
            }
        }
        Ok(())
    }

    /// Carries out each item and statement in turn. Gives the time spent compiling and running.
    pub fn run(&mut self, text: &str) -> Result<[Duration; 2], Error> {
        let mut times = [Duration::ZERO; 2];
        for entry in self.parse(text)? {
            match entry {
                Entry::Item(ast::Item::Import(path, _)) => self.load(Path::new(path))?,
                Entry::Item(item) => self.session.define(item),
                Entry::Statement(statement) => self.execute(statement, &mut times)?,
            }
        }
        Ok(times)
    }

    fn execute(
        &mut self,
        statement: &'a ast::Statement,
        [compiling, running]: &mut [Duration; 2],
    ) -> Result<(), Error> {
        let start = Instant::now();
        let (code, step) = self.analyze(statement)?;
        code.compile()?;
        *compiling += start.elapsed();

        let arguments: Vec<Argument> = step.inputs.iter().map(|name| (&self.values[name]).into()).collect();
        let start = Instant::now();
        let mut shown = code.call(&arguments)?;
        *running += start.elapsed();

        let changed = shown.split_off(shown.len() - step.outputs.len());
        self.values.extend(step.outputs.iter().copied().zip(changed));
        self.session.commit(step);
        shown.iter().zip(&code.signature()?.results).try_for_each(|(value, ty)| show("", value, ty))
    }

    /// The code that a statement would run.
    pub fn preview(&mut self, text: &str) -> Result<Specialization, Error> {
        match self.parse(text)? {
            [Entry::Statement(statement)] => Ok(self.analyze(statement)?.0),
            _ => Err(Error::usage("this command takes one expression or statement, such as a call")),
        }
    }

    pub fn type_of(&mut self, text: &str) -> Result<String, Error> {
        let types: Vec<String> =
            self.preview(text)?.signature()?.results.iter().map(sema::describe).collect();
        Ok(if types.is_empty() { "no value\n".into() } else { types.join(", ") + "\n" })
    }

    pub fn variables(&self) -> String {
        let lines = self.session.names().iter().map(|kept| match &kept.holds {
            sema::Argument::Typed(ty) => format!("{}: {}\n", kept.name, sema::describe(ty)),
            sema::Argument::Constant(size) => format!("{} = {size}\n", kept.name),
        });
        lines.collect()
    }

    fn parse(&mut self, text: &str) -> Result<&'a [Entry], Error> {
        self.inputs += 1;
        let file = self.sources.add(format!("<input {}>", self.inputs), text);
        let struct_names: Vec<&str> = self.session.struct_names().collect();
        let entries = syntax::parse_entries(&self.sources, file, &struct_names);
        Ok(self.trees.push_get(entries.map_err(|errors| Error::compile(&self.sources, &errors))?))
    }

    fn analyze(&mut self, statement: &'a ast::Statement) -> Result<(Specialization, Step<'a>), Error> {
        let (tree, step) =
            self.session.analyze(statement).map_err(|error| Error::compile(&self.sources, &[error]))?;
        Ok((Specialization::from_tree(self.sources.clone(), tree, self.options.clone()), step))
    }
}

/// Prints a value as a result is printed, but with each field's name before it.
fn show(path: &str, value: &Value, ty: &Type) -> Result<(), Error> {
    if let (Value::Struct(values), Type::Struct(record)) = (value, ty)
        && record.callable.is_none()
        && ty.as_extended().is_none()
    {
        let mut fields = values.iter().zip(&record.fields);
        return fields
            .try_for_each(|((name, value), field)| show(&format!("{path}.{name}"), value, &field.ty));
    }
    if !path.is_empty() {
        let has_rows = value.tensor_type().is_some_and(|ty| ty.shape.len() > 1);
        output::print_bytes(format!("{path} ={}", if has_rows { "\n" } else { " " }).as_bytes())?;
    }
    match value {
        Value::Struct(_) if ty.as_extended().is_none() => {
            output::print_bytes(format!("{}\n", sema::describe(ty)).as_bytes())
        }
        _ => output::print_results(std::slice::from_ref(value)),
    }
}
