//! Generates the `toy` dialect's C++ from ODS, compiles every `mlir/*.cpp` into one library, and
//! compiles the runtime of `mlir/runtime`.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const GENERATORS: [&str; 6] =
    ["dialect-decls", "dialect-defs", "typedef-decls", "typedef-defs", "op-decls", "op-defs"];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=mlir");
    println!("cargo::rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let llvm_config = match env::var_os("MLIR_SYS_220_PREFIX") {
        Some(prefix) => Path::new(&prefix).join("bin/llvm-config"),
        None => "llvm-config".into(),
    };
    let llvm_directory = |flag| run(Command::new(&llvm_config).arg(flag)).map(PathBuf::from);
    let (include, bin) = (llvm_directory("--includedir")?, llvm_directory("--bindir")?);

    for generator in GENERATORS {
        run(Command::new(bin.join("mlir-tblgen"))
            .args([&format!("--gen-{generator}"), "mlir/Ops.td", "-Imlir", "-I"])
            .arg(&include)
            .arg("-o")
            .arg(out.join(format!("{generator}.inc"))))?;
    }

    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").debug(false).warnings(false).include(&out);
    build.define("NDEBUG", None).flag("-fno-exceptions").flag("-isystem").flag(&include);
    if cfg!(feature = "all-mlir") {
        build.define("TOYC_ALL_MLIR", None);
    }
    // This code is glue, and optimising it harder only slows the build.
    build.opt_level(u32::from(env::var("OPT_LEVEL")? != "0"));

    let compiler = build.try_get_compiler()?;
    let sources = files_ending_in("cpp")?;
    let objects = thread::scope(|scope| {
        let jobs: Vec<_> =
            sources.iter().map(|source| scope.spawn(|| compile(&compiler, source, &out))).collect();
        jobs.into_iter().map(|job| job.join().expect("compiling does not panic")).collect::<Result<Vec<_>>>()
    })?;
    let hosted = compile_runtime(&bin, &out, "hosted", &env::var("TARGET")?)?;
    build.objects(objects).object(hosted).try_compile("toyc_mlir")?;

    for triple in ["x86_64-linux", "aarch64-linux"] {
        compile_runtime(&bin, &out, "standalone", triple)?;
    }
    Ok(())
}

/// Makes `VARIANT-TRIPLE.bc` and `VARIANT-TRIPLE.o`, and gives the latter's path.
fn compile_runtime(bin: &Path, out: &Path, variant: &str, triple: &str) -> Result<PathBuf> {
    let file = |extension| out.join(format!("{variant}-{triple}.{extension}"));
    let parts = ["calls", "memory", "stack", "threads", variant];
    let texts = parts.map(|part| fs::read_to_string(format!("mlir/runtime/{part}.ll")));
    fs::write(file("ll"), texts.into_iter().collect::<std::io::Result<String>>()?)?;
    run(Command::new(bin.join("opt"))
        .args(["-Os", "-mtriple", triple])
        .arg(file("ll"))
        .arg("-o")
        .arg(file("bc")))?;
    // With a section for each symbol, the linker can drop what a program does not use.
    run(Command::new(bin.join("llc"))
        .args(["-filetype=obj", "-relocation-model=pic", "-function-sections", "-data-sections"])
        .arg(file("bc"))
        .arg("-o")
        .arg(file("o")))?;
    Ok(file("o"))
}

/// Names the object after its preprocessed source, so that an edit recompiles only what it reaches.
fn compile(compiler: &cc::Tool, source: &Path, out: &Path) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    compiler.args().hash(&mut hasher);
    run(compiler.to_command().args(["-E", "-P"]).arg(source))?.hash(&mut hasher);
    let object = out.join(format!("{:016x}.o", hasher.finish()));
    if !object.exists() {
        let unfinished = object.with_extension("part");
        run(compiler.to_command().arg("-c").arg(source).arg("-o").arg(&unfinished))?;
        fs::rename(unfinished, &object)?;
    }
    Ok(object)
}

fn files_ending_in(extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = fs::read_dir("mlir")?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

/// Gives the command's standard output.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    if !output.status.success() {
        return Err(format!("{program} failed").into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
