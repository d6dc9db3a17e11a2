//! The command line's grammar.

use crate::api::{Options, Output, StepOptions};
use crate::model::{Element, Size, TensorType};
use crate::pipeline::{MlirFlags, STEPS, TraceFilter};
use clap::builder::{PathBufValueParser, RangedU64ValueParser, TypedValueParser};
use clap::{Parser, ValueEnum, ValueHint};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const STDOUT: &str = "/dev/stdout";

const EXAMPLES: &str = "\
Long options take one dash or two.

Examples:
  toyc model.toy                                    optimise and run main
  toyc model.toy --arg x=in.npy --out y.npy         run on data, and save the result
  toyc model.toy --arg net=weights.safetensors --arg x=batch.npz:images --bench
  toyc model.toy --type x=512x64xf32 --explain      see how each line was compiled
  toyc model.toy --type x=512x64xf32 -emit=mlir-affine -opt
  toyc model.toy --type x=512x64xf32 -emit=shared -opt -o libmodel.so
  toyc --format model.toy
  toyc --repl

Exit status: 0; 1 for an error in the program or its data; 2 for wrong usage; or the program's own.";

/// A tensor compiler for the Toy array language.
#[derive(Debug, Parser)]
#[command(name = "toyc", version, after_help = EXAMPLES, args_override_self = true)]
pub struct CommandLine {
    /// The program, or - for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: Option<PathBuf>,
    /// What to make or do [default: jit, with -opt]
    #[arg(long, value_name = "KIND")]
    pub emit: Option<Emit>,
    /// Where -emit writes [default: standard output]
    #[arg(short = 'o', value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// The input's language [default: by the file's name]
    #[arg(short = 'x')]
    pub language: Option<Language>,
    /// The function to run or export
    #[arg(long, value_name = "NAME", default_value = "main")]
    pub entry: String,
    /// Start an interactive session, with FILE's definitions if there is one
    #[arg(long, conflicts_with_all = ["emit", "output", "arguments", "types", "out", "check", "bench", "explain", "skipped"])]
    pub repl: bool,
    /// Print a completion script for a shell
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub completions: Option<clap_complete::Shell>,
    /// Rewrite files in the one standard layout; - is from standard input to standard output
    #[arg(long, value_name = "FILE", num_args = 1.., exclusive = true, value_hint = ValueHint::FilePath)]
    pub format: Vec<PathBuf>,
    /// Name the files that --format would change, and exit with 1 if there are any
    #[arg(long, value_name = "FILE", num_args = 1.., exclusive = true, value_hint = ValueHint::FilePath)]
    pub format_check: Vec<PathBuf>,
    /// Be an editor's language server, on standard input and output
    #[arg(long, exclusive = true)]
    pub lsp: bool,

    /// An argument: FILE.npy, FILE.npz[:KEY], FILE.safetensors[:KEY] or a Toy literal
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = named_text, help_heading = "Data")]
    pub arguments: Vec<(String, String)>,
    /// An argument's type in place of its data, such as x=512x64xf32 or n=i64
    #[arg(long = "type", value_name = "NAME=TYPE", value_parser = named_type, help_heading = "Data")]
    pub types: Vec<(String, TensorType)>,
    /// Where results go: a .npy for each, or one .npz or .safetensors for all [default: printed]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath, help_heading = "Data")]
    #[arg(value_parser = PathBufValueParser::new().map(dash_as_stdout))]
    pub out: Vec<PathBuf>,

    /// How many threads to run on [default: TOY_NUM_THREADS, OMP_NUM_THREADS, or the cores available]
    #[arg(long, value_name = "N", help_heading = "Running")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub threads: Option<usize>,
    /// Run both the JIT and the reference, and report the first difference beyond rounding
    #[arg(long, conflicts_with = "bench", help_heading = "Running")]
    pub check: bool,
    /// Time compilation and repeated runs
    #[arg(long, help_heading = "Running")]
    pub bench: bool,

    /// Optimise fully; the same as -O3
    #[arg(long, overrides_with = "level", help_heading = "Compiling")]
    pub opt: bool,
    /// The optimisation level, from 0 to 3
    #[arg(short = 'O', value_parser = clap::value_parser!(u8).range(0..=3), help_heading = "Compiling")]
    pub level: Option<u8>,
    /// Add DWARF for functions, lines and variables
    #[arg(short = 'g', help_heading = "Compiling")]
    pub debug: bool,
    /// Report each line's fusion, vectors, tiles, threads and allocations
    #[arg(long, help_heading = "Compiling")]
    pub explain: bool,
    /// Neither read nor write the cache of compiled code, as with TOY_CACHE=0
    #[arg(long, help_heading = "Compiling")]
    pub no_cache: bool,
    /// Print the optimiser's steps, in order
    #[arg(long, help_heading = "Compiling")]
    pub list_passes: bool,
    /// Leave out one of the optimiser's steps
    #[arg(long = "skip-pass", value_name = "NAME", value_parser = optional_step, help_heading = "Compiling")]
    pub skipped: Vec<&'static str>,
    /// The system to compile for [default: this host]
    #[arg(long, value_name = "TRIPLE", help_heading = "Compiling")]
    pub target: Option<String>,
    /// The processor to compile for, such as x86-64-v3 [default: this host's]
    #[arg(long, value_name = "NAME", help_heading = "Compiling")]
    pub cpu: Option<String>,
    /// A library for extern functions: a path, or a name as the linker's -l takes it
    #[arg(long, value_name = "LIB", help_heading = "Compiling")]
    pub link: Vec<String>,

    /// Print each operation's location
    #[arg(long, help_heading = "MLIR")]
    pub mlir_print_debuginfo: bool,
    /// Print operations in the generic form
    #[arg(long, help_heading = "MLIR")]
    pub mlir_print_op_generic: bool,
    /// Print the IR before each pass, on standard error
    #[arg(long, help_heading = "MLIR")]
    pub mlir_print_ir_before_all: bool,
    /// Print the IR after each pass, on standard error
    #[arg(long, help_heading = "MLIR")]
    pub mlir_print_ir_after_all: bool,
    /// Print the IR before one of the optimiser's steps
    #[arg(long, value_name = "NAME", value_parser = any_step, conflicts_with = "repl", help_heading = "MLIR")]
    pub mlir_print_ir_before: Vec<&'static str>,
    /// Print the IR after one of the optimiser's steps
    #[arg(long, value_name = "NAME", value_parser = any_step, conflicts_with = "repl", help_heading = "MLIR")]
    pub mlir_print_ir_after: Vec<&'static str>,
    /// Print the IR after a pass only if the pass changed it
    #[arg(long, conflicts_with = "repl", help_heading = "MLIR")]
    pub mlir_print_ir_after_change: bool,
    /// Compile on one thread only
    #[arg(long, help_heading = "MLIR")]
    pub mlir_disable_threading: bool,
    /// Report the time of each pass, on standard error
    #[arg(long, help_heading = "MLIR")]
    pub mlir_timing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Emit {
    /// The syntax tree
    Ast,
    /// The tree with its names resolved, its types and its conversions
    Tree,
    /// The toy dialect
    Mlir,
    /// Loops, buffers and vectors
    MlirAffine,
    /// The LLVM dialect
    MlirLlvm,
    /// LLVM IR
    Llvm,
    /// Run compiled code
    Jit,
    /// Run on the interpreter, which uses no MLIR
    Reference,
    /// Assembly
    Asm,
    /// An object file
    Obj,
    /// A shared library
    Shared,
    /// An executable
    Exe,
    /// The C header of the object or library
    Header,
}

impl Emit {
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Obj | Self::Shared | Self::Exe)
    }

    /// What a specialisation is asked for, unless this runs it or stops before it.
    pub fn output(self) -> Option<Output> {
        Some(match self {
            Self::Ast | Self::Jit | Self::Reference => return None,
            Self::Tree => Output::Tree,
            Self::Mlir => Output::Mlir,
            Self::MlirAffine => Output::MlirAffine,
            Self::MlirLlvm => Output::MlirLlvm,
            Self::Llvm => Output::Llvm,
            Self::Asm => Output::Assembly,
            Self::Obj => Output::Object,
            Self::Shared => Output::SharedLibrary,
            Self::Exe => Output::Executable,
            Self::Header => Output::Header,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Language {
    Toy,
    Mlir,
}

impl CommandLine {
    /// Parses words in the style of LLVM's tools, where the number of dashes does not matter.
    pub fn from_words(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let mut options_ended = false;
        Self::try_parse_from(words.into_iter().map(|word| {
            options_ended |= word == "--";
            word.to_str()
                .filter(|_| !options_ended)
                .and_then(with_usual_dashes)
                .map_or(word.clone(), Into::into)
        }))
    }

    /// Refuses options that would otherwise be ignored.
    pub fn check_combination(&self) -> Result<(), &'static str> {
        let needs_toy = self.check || matches!(self.emit, Some(Emit::Ast | Emit::Tree | Emit::Reference));
        if self.needs_results() && !self.runs() {
            Err(
                "--out, --check and --bench run the program, so they go only with -emit=jit or -emit=reference",
            )
        } else if self.runs() && self.output.is_some() {
            Err("-o names what -emit writes; to save a run's results, use --out")
        } else if self.emit.is_some_and(Emit::is_binary) && self.output.is_none() {
            Err("this -emit makes a binary file; name it with -o PATH")
        } else if needs_toy && self.input_language() == Language::Mlir {
            Err("-emit=ast, -emit=tree, -emit=reference and --check need Toy source, not MLIR")
        } else if self.explain && self.emit == Some(Emit::Ast) {
            Err("--explain describes compiled code, so it does not go with -emit=ast")
        } else {
            Ok(())
        }
    }

    /// Refuses an output that would replace one of the program's source files.
    pub fn check_keeps(&self, source: &Path) -> Result<(), String> {
        let identity = |path: &Path| path.canonicalize().ok().filter(|path| path.is_file());
        let source = identity(source);
        match self.written_files().find(|output| source.is_some() && identity(output) == source) {
            Some(output) => {
                Err(format!("{} is part of the program, and would be overwritten", output.display()))
            }
            None => Ok(()),
        }
    }

    /// The paths that results or `-emit` go to, other than standard output.
    pub fn written_files(&self) -> impl Iterator<Item = &Path> {
        let paths = self.out.iter().map(PathBuf::as_path).chain(self.output_file());
        paths.filter(|&path| path != Path::new(STDOUT))
    }

    /// `None` for standard input.
    pub fn input_file(&self) -> Option<&Path> {
        self.file.as_deref().filter(|&path| path != Path::new("-"))
    }

    /// `None` for standard output.
    pub fn output_file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|&path| path != Path::new("-"))
    }

    pub fn input_language(&self) -> Language {
        let is_mlir =
            self.input_file().and_then(Path::extension).is_some_and(|extension| extension == "mlir");
        self.language.unwrap_or(if is_mlir { Language::Mlir } else { Language::Toy })
    }

    pub fn runs(&self) -> bool {
        matches!(self.emit, None | Some(Emit::Jit | Emit::Reference))
    }

    /// Whether some option is pointless unless the program runs.
    pub fn needs_results(&self) -> bool {
        self.check || self.bench || !self.out.is_empty()
    }

    pub(crate) fn step_options(&self) -> StepOptions {
        let filter = TraceFilter {
            before: self.mlir_print_ir_before.clone(),
            after: self.mlir_print_ir_after.clone(),
            only_changes: self.mlir_print_ir_after_change,
        };
        let runs_jit = matches!(self.emit, None | Some(Emit::Jit));
        StepOptions {
            skipped: self.skipped.clone(),
            filter,
            no_cache: self.no_cache || self.bench || !runs_jit,
        }
    }

    pub fn options(&self) -> Options {
        Options {
            level: self.level.unwrap_or(if self.opt || self.emit.is_none() {
                Options::default().level
            } else {
                0
            }),
            debug: self.debug,
            target: self.target.clone(),
            cpu: self.cpu.clone(),
            link: self.link.clone(),
            threads: self.threads,
            mlir: MlirFlags {
                disable_threading: self.mlir_disable_threading,
                print_debuginfo: self.mlir_print_debuginfo,
                print_op_generic: self.mlir_print_op_generic,
                print_ir_before_all: self.mlir_print_ir_before_all,
                print_ir_after_all: self.mlir_print_ir_after_all,
                timing: self.mlir_timing,
            },
        }
    }
}

/// Gives a one-letter option one dash and a longer one two. Other words give `None`.
fn with_usual_dashes(word: &str) -> Option<String> {
    let option = word.strip_prefix("--").or(word.strip_prefix('-'))?;
    let name = option.split('=').next().filter(|name| name.starts_with(char::is_alphabetic))?;
    let is_short = name.len() == 1 || name.starts_with('O');
    Some(format!("{}{option}", if is_short { "-" } else { "--" }))
}

fn dash_as_stdout(path: PathBuf) -> PathBuf {
    if path == Path::new("-") { STDOUT.into() } else { path }
}

fn any_step(name: &str) -> Result<&'static str, &'static str> {
    let mut names = STEPS.iter().map(|step| step.name);
    names.find(|&known| known == name).ok_or("there is no such step; --list-passes names them")
}

fn optional_step(name: &str) -> Result<&'static str, &'static str> {
    if STEPS.iter().any(|step| step.name == name && !step.is_optional) {
        return Err("that step is required, so it cannot be left out");
    }
    any_step(name)
}

fn named_text(word: &str) -> Result<(String, String), String> {
    match word.split_once('=') {
        Some((name, text)) if !name.is_empty() && !text.is_empty() => Ok((name.into(), text.into())),
        _ => Err("expected a parameter's name, then '=', then its value".into()),
    }
}

fn named_type(word: &str) -> Result<(String, TensorType), String> {
    let (name, text) = named_text(word)?;
    let mut parts: Vec<&str> = text.split('x').collect();
    let element = parts.pop().and_then(Element::from_name).ok_or_else(|| {
        format!("a type ends in one of {}, as in 512x64xf32", Vec::from_iter(Element::names()).join(", "))
    })?;
    let size = |part: &&str| match *part {
        "?" => Ok(Size::Dynamic),
        _ => part.parse().map(Size::Known).map_err(|_| format!("'{part}' is not a size")),
    };
    Ok((name, TensorType { element, shape: parts.iter().map(size).collect::<Result<_, _>>()? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<CommandLine, clap::Error> {
        CommandLine::from_words(["toyc"].into_iter().chain(line.split(' ')).map(OsString::from))
    }

    #[test]
    fn options_take_one_dash_or_two() {
        let line = parse("- -emit mlir-affine -opt --o out -entry=f --g -arg x=-1 -type y=2x0xu8").unwrap();
        assert_eq!((line.emit, line.options().level, line.debug), (Some(Emit::MlirAffine), 3, true));
        assert_eq!((line.file, line.output), (Some("-".into()), Some("out".into())));
        assert_eq!(line.arguments, [("x".into(), "-1".into())]);
        assert_eq!(line.types, [("y".into(), TensorType::new(Element::U8, &[2, 0]))]);
    }

    #[test]
    fn the_examples_in_the_help_are_accepted() {
        for example in EXAMPLES.lines().filter_map(|line| line.strip_prefix("  toyc ")) {
            let words = example.split_once("  ").map_or(example, |(words, _remark)| words);
            assert_eq!(parse(words).unwrap().check_combination(), Ok(()), "{words}");
        }
    }

    #[test]
    fn the_last_level_wins_and_only_a_bare_run_optimises_by_default() {
        let lines = ["a.toy", "-emit=jit", "-O1", "-opt -O2", "--O2 -opt"];
        assert_eq!(lines.map(|line| parse(line).unwrap().options().level), [3, 0, 1, 2, 3]);
    }

    #[test]
    fn a_misspelt_option_is_not_read_as_a_short_one() {
        assert_eq!(parse("-optimize").unwrap_err().kind(), clap::error::ErrorKind::UnknownArgument);
        assert_eq!(parse("-- -opt").unwrap().file, Some("-opt".into()));
    }
}
