//! A parsed program, and the reading of its files.

use super::stack::{Deep, UNKNOWN_DEPTH, stage};
use super::{Error, ErrorKind, Function, Options, StepOptions};
use crate::diagnostics::{Diagnostic, Sources, Span};
use crate::syntax::{self, ast};
use crate::{limits, sema};
use rustc_hash::FxHashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

const NOT_UTF8: &str = "is not UTF-8; save the file in that encoding";

/// A Toy program. Machine code is made later, for each function and set of argument types.
///
/// ```
/// let error = toyc::Program::compile("def main() { print(1 +); }").unwrap_err();
/// assert_eq!(error.kind(), toyc::ErrorKind::Compile);
/// assert!(error.to_string().starts_with("<source>:1:23: error: "));
/// ```
pub struct Program {
    parsed: Arc<Parsed>,
    functions: Mutex<FxHashMap<String, Function>>,
}

pub(super) struct Parsed {
    pub sources: Sources,
    pub module: Deep<ast::Module>,
    pub options: Options,
    pub steps: StepOptions,
}

impl Program {
    /// Parses source text, to be compiled with the default options.
    pub fn compile(source: &str) -> Result<Self, Error> {
        Self::compile_with("<source>", source, Options::default())
    }

    /// Parses a file, to be compiled with the default options.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path, Options::default())
    }

    /// Parses source text. Errors call it `name`, and its imports are relative to that path.
    pub fn compile_with(name: &str, source: &str, options: Options) -> Result<Self, Error> {
        Self::compile_with_steps(name, source, options, StepOptions::default())
    }

    pub(crate) fn compile_with_steps(
        name: &str,
        source: &str,
        options: Options,
        steps: StepOptions,
    ) -> Result<Self, Error> {
        Self::parse(name, source, &Disk, options, steps)
    }

    /// Makes a program again from what [`Self::files`] gave, without reading the disk.
    pub fn from_files(files: &[(String, String)], options: Options) -> Result<Self, Error> {
        let (name, source) = files.first().ok_or_else(|| Error::usage("a program needs a file"))?;
        Self::parse(name, source, &Recorded(files), options, StepOptions::default())
    }

    fn parse(
        name: &str,
        source: &str,
        imports: &dyn syntax::Files,
        options: Options,
        steps: StepOptions,
    ) -> Result<Self, Error> {
        let mut sources = Sources::default();
        let file = sources.add(name, source);
        let module = stage(UNKNOWN_DEPTH, || {
            syntax::load(&mut sources, file, imports)
                .whole()
                .map_err(|errors| Error::compile(&sources, &errors))
        })?;
        let depth = module.depth;
        let parsed = Arc::new(Parsed { sources, module: Deep::new(module, depth), options, steps });
        Ok(Self { parsed, functions: Mutex::default() })
    }

    /// Parses a file and those that it imports.
    pub fn load_with(path: impl AsRef<Path>, options: Options) -> Result<Self, Error> {
        let name = path.as_ref().to_string_lossy();
        Self::compile_with(&name, &read_source(&name, File::open(&path))?, options)
    }

    /// The function of this name. Every handle to it shares the code compiled for it.
    pub fn function(&self, name: &str) -> Result<Function, Error> {
        let mut functions = self.functions.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(function) = functions.get(name) {
            return Ok(function.clone());
        }
        let Parsed { sources, module, .. } = &*self.parsed;
        let parameters = stage(module.depth(), || {
            sema::entry_parameters(module, name).map_err(|errors| Error::compile(sources, &errors))
        })?;
        let function = Function::new(self.parsed.clone(), name, parameters);
        functions.insert(name.into(), function.clone());
        Ok(function)
    }

    /// The names of the functions that the program defines, in order.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.parsed.module.items.iter().filter_map(|item| match item {
            ast::Item::Function(ast::Function { prototype, .. }) if prototype.overload.is_none() => {
                Some(&*prototype.name.text)
            }
            _ => None,
        })
    }

    /// The name and text of the program's file, and then of each that it imports.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parsed.sources.files()
    }

    /// What is valid but likely a mistake, as the command line reports it.
    pub fn warnings(&self) -> Result<Vec<String>, Error> {
        let Parsed { sources, module, .. } = &*self.parsed;
        let render = |warning: &Diagnostic| sources.render_as("warning", warning).trim_end().to_owned();
        stage(module.depth(), || Ok(sema::warnings(module).iter().take(limits::ERRORS).map(render).collect()))
    }

    /// The syntax tree, as text.
    pub fn ast(&self) -> Result<String, Error> {
        stage(self.parsed.module.depth(), || Ok(syntax::dump(&self.parsed.module, &self.parsed.sources)))
    }

    pub(crate) fn sources(&self) -> &Sources {
        &self.parsed.sources
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Program").field("functions", &Vec::from_iter(self.function_names())).finish()
    }
}

/// Reads UTF-8 text, and points at the first byte that is not.
pub fn read_source(name: &str, opened: io::Result<impl Read>) -> Result<String, Error> {
    let unreadable = |cause| Error::new(ErrorKind::Io, format!("cannot read {name}: {cause}"));
    let bytes = opened.and_then(read_within_limit).map_err(unreadable)?;
    String::from_utf8(bytes).map_err(|error| {
        let mut sources = Sources::default();
        sources.add(name, String::from_utf8_lossy(error.as_bytes()));
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let start = valid.strip_prefix("\u{feff}".as_bytes()).unwrap_or(valid).len() as u32;
        Error::compile(&sources, &[Diagnostic::at(Span::at(start), format!("this {NOT_UTF8}"))])
    })
}

/// Stops just past the limit on source, which the parser reports, even if the input never ends.
fn read_within_limit(reader: impl Read) -> io::Result<Vec<u8>> {
    const SLACK: usize = 16;
    let mut bytes = Vec::new();
    reader.take((limits::SOURCE_BYTES + SLACK) as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Imports come from the file system.
pub struct Disk;

impl syntax::Files for Disk {
    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        fs::canonicalize(path)
    }

    fn read(&self, path: &Path) -> io::Result<String> {
        String::from_utf8(read_within_limit(File::open(path)?)?).map_err(|error| {
            let line =
                error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
            io::Error::other(format!("line {line} {NOT_UTF8}"))
        })
    }
}

/// Imports come from the files of a program that was loaded before.
struct Recorded<'a>(&'a [(String, String)]);

impl Recorded<'_> {
    /// A path that was not recorded led to a file already read, so the first file stands for it.
    fn find(&self, path: &Path) -> &(String, String) {
        self.0.iter().find(|(name, _)| Path::new(name) == path).unwrap_or(&self.0[0])
    }
}

impl syntax::Files for Recorded<'_> {
    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.find(path).0.clone().into())
    }

    fn read(&self, path: &Path) -> io::Result<String> {
        Ok(self.find(path).1.clone())
    }
}
