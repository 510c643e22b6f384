//! The build script's interface to cargo: the variables that describe the package, and every
//! directive that is printed.

mod directives;
mod environment;
mod watch;

pub(crate) use directives::{emit_build_result, emit_toolkit_library};

use crate::pipeline::{BuildEnv, BuildFailure};
use crate::util::Error;
use crate::util::build_log::BuildLog;

/// What the caller does with an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErrorHandling {
    /// The script exits. Cargo then reruns it anyway and shows all of its output, in which
    /// directives would hide the error.
    Exit,
    /// The script may go on and succeed, so cargo needs the inputs of the failed operation.
    Return,
}

/// Runs `operation` in cargo's environment, then emits its warnings and the inputs to watch.
pub(crate) fn run_in_build_script<T>(
    error_handling: ErrorHandling,
    operation: impl FnOnce(&BuildEnv, &mut BuildLog) -> Result<T, BuildFailure>,
) -> Result<T, Error> {
    let env = environment::read_build_env().map_err(Error)?;
    let mut log = BuildLog::default();
    let result = operation(&env, &mut log);
    if result.is_ok() || error_handling == ErrorHandling::Return {
        directives::emit_warnings(&log.diagnostics);
        directives::emit_tracked_variables(&env.variables);
        let mut paths = watch::list_watched_paths(&log.inputs, &env).map_err(Error)?;
        if result.as_ref().is_err_and(|failure| failure.has_untracked_inputs) {
            // Cargo reruns the script at every build while a watched file is missing.
            paths.push(env.package.out_dir.join("gpu-build-never-written"));
        }
        directives::emit_watched_paths(&paths).map_err(Error)?;
    }
    result.map_err(|failure| Error(failure.error))
}
