//! The `gpu-build` command.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    let args = env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned());
    gpu_build::cli::main(&args.collect::<Vec<_>>())
}
