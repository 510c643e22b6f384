//! The `gpu-build` command, which `cargo xtask` shares. This module is for the project's own tools,
//! and may change in any release.

mod args;
mod cache;
mod doctor;
mod dry_run;
mod images;
mod inspect;
mod package;
mod report;
mod timeline;
mod trace;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::configure::{Config, Env};
use crate::discover;
use crate::options::BuildSpec;
use crate::target::Kind;
use crate::util::{Error, files};

const COMMANDS_HELP: &str =
    "  doctor             show the toolchains and GPUs that are found, and compile with each
  inspect FILE       list the archs and kernels in a fatbin, bundle, archive or program
  report [DIR]       explain why each job of the last build under DIR ran; the default is target
      --svg          draw its timeline instead
  cache [size|clear] show the cache's directory and size, or empty it
  phases OPTION...   print the action graph
  jobs OPTION...     print the jobs that the installed toolchains would run";

/// Runs a command, and prints its output or its error.
pub fn main(args: &[String]) -> ExitCode {
    match run_command(args).and_then(|output| print_output(&output)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Returns the output of `inspect` for a file with these contents.
pub fn inspect_bytes(bytes: &[u8]) -> Result<String, Error> {
    inspect::format_contents(bytes).map_err(Error)
}

/// Returns the compiler that a build would use for `kind`, given these environment variables.
pub fn find_compiler(kind: Kind, variables: Vec<(OsString, OsString)>) -> Result<PathBuf, Error> {
    let env = Env::new(variables);
    let config = create_default_config(kind, &env).map_err(Error)?;
    discover::find_compiler(kind, &config, &env).map_err(Error)
}

fn run_command(args: &[String]) -> Result<String> {
    let usage = format!(
        "Commands:\n{COMMANDS_HELP}\n\nOptions of phases and jobs:\n{}\n",
        args::OPTIONS_HELP
    );
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["help" | "--help" | "-h", ..] | [_, "--help" | "-h"] => Ok(usage),
        ["--version" | "-V"] => Ok(format!("gpu-build {}\n", env!("CARGO_PKG_VERSION"))),
        ["phases", ..] => dry_run::format_phases(&args[1..]),
        ["jobs", ..] => dry_run::format_jobs(&args[1..]),
        ["doctor"] => doctor::check_toolchains(),
        ["inspect", path] => inspect::format_contents(&files::read_file(path.as_ref())?)
            .with_context(|| format!("cannot inspect {path}")),
        ["report", ..] => report::format_last_build(&args[1..]),
        ["cache"] | ["cache", "size"] => cache::shrink_cache(u64::MAX),
        ["cache", "clear"] => cache::shrink_cache(0),
        [command @ ("doctor" | "inspect" | "cache"), ..] => {
            bail!("invalid arguments for `{command}`\n\n{usage}")
        }
        [command, ..] => bail!("unknown command `{command}`\n\n{usage}"),
    }
}

fn print_output(output: &str) -> Result<()> {
    match io::stdout().write_all(output.as_bytes()) {
        // A reader such as `head` may close the pipe early.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

/// The configuration of a build of `kind` that has no sources and no options.
fn create_default_config(kind: Kind, env: &Env) -> Result<Config> {
    Config::from_kind(&BuildSpec::default(), kind, package::create_package(None)?, env)
}
