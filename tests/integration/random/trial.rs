//! Runs one program as planned, and saves it where the command line can run it again.

use super::compare::{Outcome, difference};
use super::generator::Program;
use super::plan::{Comparison, Mode, Plan};
use npyz::WriterBuilder;
use std::path::Path;
use std::{fs, io, panic};
use toyc::{Argument, ErrorKind, Function, Options, Out, Tensor, Value};

macro_rules! with_array {
    ($tensor:expr, $array:ident => $body:expr) => {
        with_array!($tensor, $array => $body, Bool U8 I8 I16 I32 I64 F32 F64)
    };
    ($tensor:expr, $array:ident => $body:expr, $($element:ident)*) => {
        match $tensor { $(Tensor::$element($array) => $body,)* }
    };
}

pub struct Failure {
    pub comparison: Comparison,
    /// The mode that could not run the program at all, if that is the failure.
    pub broken: Option<Mode>,
    pub description: String,
}

/// Stops at the first failure.
pub fn trial(program: &Program, plan: &Plan) -> Result<(), Failure> {
    crate::polls::make_every_poll_fire();
    let mut outcomes: Vec<(Mode, Outcome)> = Vec::new();
    for &comparison @ (mode, baseline, strictness) in &plan.comparisons {
        let mut outcome = |mode| {
            if let Some((_, known)) = outcomes.iter().find(|(other, _)| *other == mode) {
                return Ok(known.clone());
            }
            let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| run(program, mode, plan.cpu)))
                .unwrap_or_else(|_| Err("the compiler panicked".into()))
                .map_err(|description| Failure { comparison, broken: Some(mode), description })?;
            outcomes.push((mode, outcome.clone()));
            Ok(outcome)
        };
        if let Some(description) = difference(program, &outcome(baseline)?, &outcome(mode)?, strictness) {
            return Err(Failure { comparison, broken: None, description });
        }
    }
    Ok(())
}

fn run(program: &Program, mode: Mode, cpu: Option<&str>) -> Result<Outcome, String> {
    let mut options = Options { cpu: cpu.map(str::to_owned), ..Options::default() };
    if let Mode::Compiled { level, threads, debug } = mode {
        options = Options { level, threads: Some(threads), debug, ..options };
    }
    let mut printed = Vec::new();
    let results = toyc::Program::compile_with("main.toy", &program.source, options)
        .and_then(|parsed| parsed.function("main"))
        .and_then(|main| match mode {
            Mode::Reference => {
                let arguments: Vec<_> = program.arguments.iter().map(|(_, it)| Argument::from(it)).collect();
                main.specialize(&arguments)?.interpret(&arguments, &mut printed)
            }
            Mode::Compiled { .. } => call(&main, program, &mut printed),
        });
    let tensor = |value| match value {
        Value::Tensor(tensor) => Ok(tensor),
        other => Err(format!("a result is {other:?}")),
    };
    let ending = match results {
        Ok(values) => values.into_iter().map(tensor).collect::<Result<_, _>>().map(Ok),
        Err(error) => match error.location() {
            Some(location) if error.kind() == ErrorKind::Run => Ok(Err(location.line)),
            _ => Err(error.to_string()),
        },
    };
    Ok(Outcome { printed, ending: ending? })
}

/// Makes an `out` of each argument that the program wants overwritten.
fn call(main: &Function, program: &Program, printed: &mut Vec<u8>) -> Result<Vec<Value>, toyc::Error> {
    let mut tensors: Vec<_> = program.arguments.iter().map(|(_, tensor)| tensor.clone()).collect();
    let (mut arguments, mut outs) = (Vec::new(), Vec::new());
    for (tensor, result) in tensors.iter_mut().zip(&program.overwritten_by) {
        match *result {
            None => arguments.push(Argument::from(&*tensor)),
            Some(result) => {
                outs.push(with_array!(tensor, array => Out::new(result, array.view_mut())));
                arguments.extend(outs.last().map(Out::argument));
            }
        }
    }
    let mut results = main.specialize(&arguments)?.call_into(&arguments, outs, Some(printed))?;
    drop(arguments);
    for (tensor, result) in tensors.into_iter().zip(&program.overwritten_by) {
        result.inspect(|&result| results[result] = Value::Tensor(tensor));
    }
    Ok(results)
}

/// Writes `main.toy` and a `.npy` file for each argument, and gives the source with its commands.
pub fn save(program: &Program, plan: &Plan, directory: &Path) -> io::Result<String> {
    fs::create_dir_all(directory)?;
    let mut arguments = String::new();
    for (name, tensor) in &program.arguments {
        arguments += &format!(" --arg {name}={name}.npy");
        write_npy(tensor, &directory.join(format!("{name}.npy")))?;
    }
    let commands: String =
        plan.options().map(|options| format!("# toyc main.toy --check {options}{arguments}\n")).collect();
    let outs: String = (program.arguments.iter().zip(&program.overwritten_by))
        .filter_map(|((name, _), result)| Some(format!("# {name} was the `out` of result {}\n", (*result)?)))
        .collect();
    let text = format!("{}\n{commands}{outs}", program.source);
    fs::write(directory.join("main.toy"), &text)?;
    Ok(text)
}

fn write_npy(tensor: &Tensor, path: &Path) -> io::Result<()> {
    fn write<T: npyz::AutoSerialize + Copy>(
        array: &ndarray::ArcArray<T, ndarray::IxDyn>,
        path: &Path,
    ) -> io::Result<()> {
        let shape: Vec<_> = array.shape().iter().map(|&size| size as u64).collect();
        let file = io::BufWriter::new(fs::File::create(path)?);
        let mut writer = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
        writer.extend(array.iter().copied())?;
        writer.finish()
    }
    with_array!(tensor, array => write(array, path))
}
