//! The `toyc` command.

fn main() -> std::process::ExitCode {
    toyc::cli::main()
}
