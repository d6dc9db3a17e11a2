//! The definitions and values of a session. A statement that fails changes neither.

use super::display::Style;
use crate::api::program::{Disk, read_source};
use crate::api::{Argument, Error, Options, Specialization};
use crate::data::FileKey;
use crate::diagnostics::Sources;
use crate::model::{Field, StructType, Type, Value};
use crate::sema::{self, Session, Step, manual};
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
    style: Style,
}

impl<'a> Workspace<'a> {
    pub fn new(trees: &'a FrozenVec<Vec<Entry>>, options: Options, style: Style) -> Self {
        let (sources, session, values) = Default::default();
        Self { trees, sources, session, values, options, inputs: 0, style }
    }

    /// Adds the definitions of a file and of its imports.
    pub fn load(&mut self, path: &Path) -> Result<(), Error> {
        let name = path.to_string_lossy();
        let file = self.sources.add(&*name, read_source(&name, File::open(path))?);
        let module = syntax::load(&mut self.sources, file, &Disk)
            .whole()
            .map_err(|errors| Error::compile(&self.sources, &errors))?;
        for entry in self.trees.push_get(module.items.into_iter().map(Entry::Item).collect()) {
            if let Entry::Item(item) = entry {
                self.session.define(item);
            }
        }
        Ok(())
    }

    /// Makes a variable of a file's data, and describes it.
    pub fn load_data(&mut self, name: &str, file: &str) -> Result<String, Error> {
        let value = FileKey::parse(file).unwrap_or_else(|| FileKey::whole(file)).read(&Default::default())?;
        // The name must last as long as the trees do.
        let [Entry::Statement(declaration)] = self.parse(&format!("var {name} = 0"))? else {
            unreachable!("it is a name")
        };
        let (name, ty) = (declaration.declared()[0].0, type_of(&value));
        let described = format!("{}: {}\n", name.text, sema::describe(&ty));
        self.session.declare(&name.text, ty, name.span);
        self.values.insert(&name.text, value);
        Ok(described)
    }

    pub fn help(&self, name: &str) -> Result<String, Error> {
        if let Some(line) = self.variables().lines().find(|line| line.split([':', ' ']).next() == Some(name))
        {
            return Ok(format!("{line}\n"));
        }
        let own = self.session.item(name).map(|span| manual::Entry::at(&self.sources, span));
        let Some(manual::Entry { usage, meaning }) = own.or_else(|| manual::Entry::of_given(name)) else {
            let hint = sema::suggestion(
                name,
                self.session.item_names().chain(sema::given_names().map(|it| it as &str)),
            );
            return Err(Error::usage(format!("there is nothing called `{name}`{hint}")));
        };
        Ok(format!("{usage}\n") + &String::from_iter(meaning.lines().map(|line| format!("  {line}\n"))))
    }

    /// The names that can be written, and the paths to the variables' fields.
    pub fn words(&self) -> Vec<String> {
        let paths =
            self.session.names().iter().filter_map(|it| Some(self.values.get(it.name)?.leaves(it.name)));
        let own = self
            .session
            .names()
            .iter()
            .map(|it| it.name)
            .chain(self.session.item_names())
            .chain(self.session.struct_names());
        // A numbered part takes a subscript, and not a dot.
        let named =
            |path: &str| Vec::from_iter(path.split('.').take_while(|it| syntax::is_name(it))).join(".");
        own.map(String::from).chain(paths.flatten().map(|(path, _)| named(&path))).collect()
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
        shown
            .iter()
            .zip(&code.signature()?.results)
            .try_for_each(|(value, ty)| self.style.show("", value, ty))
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
            self.session.analyze(statement).map_err(|errors| Error::compile(&self.sources, &errors))?;
        Ok((Specialization::from_tree(self.sources.clone(), tree, self.options.clone()), step))
    }
}

fn type_of(value: &Value) -> Type {
    match (value.tensor_type(), value) {
        (Some(ty), _) => Type::Tensor(ty),
        (_, Value::Struct(fields)) => {
            let fields =
                fields.iter().map(|(name, field)| Field { name: name.clone(), ty: type_of(field) }).collect();
            Type::structure(StructType::UNNAMED, fields)
        }
        _ => Type::String,
    }
}
