//! Converts the shell command lines of nvcc's plan to invocations.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::plan::UNSUPPORTED;
use crate::bind::context::Context;
use crate::discover::dry_run::NvccPlan;
use crate::util::invocation::Invocation;

const SHELL_OPERATORS: [&str; 7] = ["<", ">", ">>", "|", "&&", "||", ";"];

/// Skips the commands that only delete intermediates.
pub(super) fn parse_commands(plan: &NvccPlan, context: Context<'_>) -> Result<Vec<Invocation>> {
    let mut commands = Vec::new();
    for line in plan.commands.iter().filter(|line| !line.starts_with("rm ")) {
        let command = parse_command(line, plan, context)
            .with_context(|| format!("{UNSUPPORTED}: cannot run `{line}` without nvcc"))?;
        commands.push(command);
    }
    Ok(commands)
}

/// Splits `line` as a shell would, but expands nothing in the arguments.
fn parse_command(line: &str, plan: &NvccPlan, context: Context<'_>) -> Option<Invocation> {
    let mut tokens = shlex::split(line)?;
    // With `--threads`, nvcc redirects each step's stdout and stderr to files.
    if let [.., operator, _stdout_path, stderr_redirection] = &tokens[..]
        && operator == ">"
        && stderr_redirection.starts_with("2>")
    {
        tokens.truncate(tokens.len() - 3);
    }
    if tokens.iter().any(|token| SHELL_OPERATORS.contains(&token.as_str())) {
        return None;
    }
    let (program, args) = tokens.split_first()?;
    let program = expand_program(program, plan)?;
    let program = context.get_machine().find_program(&program, plan.get_variable("PATH"))?;
    let mut command = Invocation::new(program, context.get_package_root()).args(args);
    command.env_vars.clone_from(&plan.variables);
    Some(command)
}

/// Expands a leading variable, as in `$CICC_PATH/cicc`.
fn expand_program(program: &str, plan: &NvccPlan) -> Option<PathBuf> {
    match program.strip_prefix('$').and_then(|path| path.split_once('/')) {
        Some((variable, rest)) => Some(Path::new(plan.get_variable(variable)?).join(rest)),
        None => Some(program.into()),
    }
}
