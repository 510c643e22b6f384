//! `cargo xtask`: development commands for gpu-build. Any other command goes to the `gpu-build`
//! CLI.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use gpu_build::cli;
use xtask::layouts::{self, Compiler};
use xtask::setup::{self, Requirement};
use xtask::{bench, candle, gpu_check, host_functions, ports, tools, verify};

const USAGE: &str = "Development commands:
  demo                 install the toolchains, then build and run the example
  test [ARG...]        install the toolchains, then run all tests; ARGs go to `cargo test`
  test-quick [ARG...]  run the unit, snapshot and doc tests, which need no GPU toolchain
  bench [ARG...]       compare build times with other tools; an ARG is a case or a round count
  verify [PART...]     compare machine code with the vendors' for large libraries and each compiler
                       version; a PART is candle, rocprim, clang, clang-21, cuda or cuda-12.4
  ports                build sppark and risc0-sys with ported build scripts, and compare with nvcc
  host-functions       compare mistralrs-quant's handwritten declarations with generated ones
  candle               port candle-kernels, and check candle-core and candle-nn against the port
  layouts [COUNT]      compare the Rust and device layouts of COUNT random structs (default 2000)
  gpu-check            build an executable that checks kernel results on an NVIDIA GPU
";

const HELP_ARGS: [&str; 3] = ["help", "--help", "-h"];
const DEFAULT_STRUCT_COUNT: usize = 2000;

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let has_help_arg = args.iter().take(2).any(|arg| HELP_ARGS.contains(&arg.as_str()));
    if args.is_empty() || has_help_arg {
        println!("{USAGE}");
        return cli::main(&[]);
    }

    tools::disable_timeout();
    let command_args = &args[1..];
    let result = match args[0].as_str() {
        "demo" => run_demo(),
        "test" => run_all_tests(command_args),
        "test-quick" => run_quick_tests(command_args),
        "bench" => install_toolchains().and_then(|nvcc| bench::run_benchmarks(&nvcc, command_args)),
        "verify" => install_toolchains().and_then(|nvcc| verify::verify_parts(&nvcc, command_args)),
        "ports" => install_toolchains().and_then(|nvcc| ports::verify_ports(&nvcc)),
        "host-functions" => setup::ensure_toolchains(Requirement::Cuda)
            .and_then(|toolchains| host_functions::compare_declarations(&toolchains.nvcc)),
        "candle" => install_toolchains().and_then(|nvcc| candle::check_port(&nvcc)),
        "layouts" => check_layouts(command_args),
        "gpu-check" => install_toolchains().and_then(|nvcc| gpu_check::build_executable(&nvcc)),
        _ => return cli::main(&args),
    };
    if let Err(error) = result {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run_demo() -> Result<()> {
    let is_ci = env::var_os("CI").is_some();
    let requirement = if is_ci { Requirement::AllToolchains } else { Requirement::Cuda };
    let mut cargo = setup::ensure_toolchains(requirement)?.create_cargo_command();
    cargo.args(["run", "--bin", "example-crate"]);
    tools::run_interactive(&mut cargo)
}

fn run_all_tests(cargo_args: &[String]) -> Result<()> {
    let mut cargo = setup::ensure_toolchains(Requirement::AllToolchains)?.create_cargo_command();
    cargo.args(["test", "--workspace"]).args(cargo_args);
    tools::run_interactive(&mut cargo)
}

fn run_quick_tests(cargo_args: &[String]) -> Result<()> {
    let mut cargo = tools::create_cargo_command();
    cargo.current_dir(xtask::get_workspace_root());
    cargo.args(["test", "--package=gpu-build", "--package=gpu-build-macros"]);
    // The full tier enables `cli` through xtask, so both tiers use the same build of gpu-build.
    cargo.arg("--features=gpu-build/cli").args(cargo_args);
    tools::run_interactive(&mut cargo)
}

fn check_layouts(args: &[String]) -> Result<()> {
    let struct_count = match args.first() {
        Some(arg) => {
            arg.parse().with_context(|| format!("expected a struct count, found `{arg}`"))?
        }
        None => DEFAULT_STRUCT_COUNT,
    };
    let nvcc = install_toolchains()?;
    for compiler in Compiler::ALL {
        let summary = layouts::check_layouts(compiler, struct_count, &nvcc)?;
        println!("{compiler:?}: {summary}");
    }
    Ok(())
}

/// Installs every missing toolchain and returns the path of nvcc.
fn install_toolchains() -> Result<PathBuf> {
    Ok(setup::ensure_toolchains(Requirement::AllToolchains)?.nvcc)
}
