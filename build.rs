//! Generates the `toy` dialect's C++ from ODS, compiles every `mlir/*.cpp` into one library, and
//! compiles the C of `runtime`.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const GENERATORS: [&str; 6] =
    ["dialect-decls", "dialect-defs", "typedef-decls", "typedef-defs", "op-decls", "op-defs"];

/// What every form of the runtime has.
const RUNTIME: [&str; 6] = ["call", "memory", "stack", "parallel", "workers", "resources"];
/// Names the C library's headers for the architecture that is not the host's.
const CROSS_HEADERS: &str = "TOY_CROSS_INCLUDE";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=mlir");
    println!("cargo::rerun-if-changed=runtime");
    println!("cargo::rerun-if-env-changed={CROSS_HEADERS}");
    println!("cargo::rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    // Relocating LLVM's tables would be a quarter of the command's start-up.
    println!("cargo::rustc-link-arg-bins=-no-pie");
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
    let runtime = |architecture| Runtime { bin: &bin, out: &out, architecture };
    let host = env::var("CARGO_CFG_TARGET_ARCH")?;
    let hosted = runtime(&host).compile("hosted", &RUNTIME, None)?;
    build.objects(objects).object(hosted).try_compile("toyc_mlir")?;

    for architecture in ["x86_64", "aarch64"] {
        runtime(architecture).compile_for_outputs(architecture == host)?;
    }
    let declarations = bindgen::builder().header("runtime/host.h").allowlist_file("runtime/host.h");
    let declarations = declarations.rustified_enum("Ending").layout_tests(false).generate()?;
    Ok(declarations.write_to_file(out.join("host.rs"))?)
}

/// Builds the runtime for one architecture.
struct Runtime<'a> {
    bin: &'a Path,
    out: &'a Path,
    architecture: &'a str,
}

impl Runtime<'_> {
    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.out.join(format!("{name}-{}.{extension}", self.architecture))
    }

    /// Without another architecture's headers its files are empty, and toyc refuses that target.
    fn compile_for_outputs(&self, is_host: bool) -> Result<()> {
        let debians = format!("/usr/{}-linux-gnu/include", self.architecture).into();
        let headers = (!is_host).then(|| PathBuf::from(env::var_os(CROSS_HEADERS).unwrap_or(debians)));
        // Cargo takes a path that is missing for one that has changed.
        if let Some(headers) = headers.as_ref().filter(|headers| headers.is_dir()) {
            println!("cargo::rerun-if-changed={}", headers.display());
        }
        for (name, parts) in [("standalone", &RUNTIME[..]), ("recursion", &[])] {
            if headers.as_ref().is_none_or(|headers| headers.is_dir()) {
                self.compile(name, parts, headers.as_deref())?;
            } else {
                fs::write(self.file(name, "bc"), "")?;
                fs::write(self.file(name, "o"), "")?;
            }
        }
        Ok(())
    }

    /// Makes `NAME-ARCHITECTURE.bc` and `.o` from `NAME.c` and the other parts, and gives the object's path.
    fn compile(&self, name: &str, parts: &[&str], cross_headers: Option<&Path>) -> Result<PathBuf> {
        let tool = |name| Command::new(self.bin.join(name));
        let (bitcode, object) = (self.file(name, "bc"), self.file(name, "o"));
        let mut link = tool("llvm-link");
        for part in parts.iter().chain([&name]) {
            let mut clang = tool("clang-22");
            clang.args(["-std=c17", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-fno-stack-protector", "-Os"]);
            clang.args(["-fPIC", "-fvisibility=hidden", "-fno-ident", "-Wall", "-c", "-emit-llvm"]);
            // These would need the compiler's own library.
            clang.args((self.architecture == "aarch64").then_some("-mno-outline-atomics"));
            if let Some(headers) = cross_headers {
                let target = format!("--target={}-linux-gnu", self.architecture);
                clang.args([&target, "-nostdlibinc", "-isystem"]).arg(headers);
            }
            let compiled = self.file(part, "part.bc");
            run(clang.arg(format!("runtime/{part}.c")).arg("-o").arg(&compiled))?;
            link.arg(compiled);
        }
        run(link.arg("-o").arg(&bitcode))?;
        // What the parts share among themselves must not clash with a program's own C functions.
        let passes = ["-passes=internalize,default<Os>", "-internalize-public-api-list=rt.*,toy_*"];
        run(tool("opt").args(passes).arg(&bitcode).arg("-o").arg(&bitcode))?;
        // With a section for each symbol, the linker can drop what a program does not use.
        let options = ["-filetype=obj", "-relocation-model=pic", "-function-sections", "-data-sections"];
        run(tool("llc").args(options).arg(&bitcode).arg("-o").arg(&object))?;
        Ok(object)
    }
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
