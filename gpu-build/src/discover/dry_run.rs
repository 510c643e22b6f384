//! Parses the output of `nvcc --dryrun` and `clang -###`.

use std::path::Path;

use crate::util::invocation::Invocation;

/// The flags that request a dry run.
pub(crate) const NVCC_FLAG: &str = "--dryrun";
pub(crate) const CLANG_FLAG: &str = "-###";

/// The prefixes that distinguish the lines of a plan from diagnostics.
const NVCC_LINE_PREFIX: &str = "#$ ";
const CLANG_LINE_PREFIX: &str = " \"";

/// The output of `nvcc --dryrun`.
#[derive(Debug, Default)]
pub(crate) struct NvccPlan {
    /// The environment of the commands. A later entry overrides an earlier one.
    pub(crate) variables: Vec<(String, String)>,
    /// Shell command lines.
    pub(crate) commands: Vec<String>,
    /// All other lines, such as warnings.
    pub(crate) messages: Vec<String>,
}

impl NvccPlan {
    pub(crate) fn parse(output: &str) -> Self {
        let mut plan = Self::default();
        for line in output.lines() {
            let Some(statement) = line.strip_prefix(NVCC_LINE_PREFIX) else {
                plan.messages.push(line.to_owned());
                continue;
            };
            match statement.split_once('=') {
                Some((name, value)) if is_variable_name(name) => {
                    plan.variables.push((name.to_owned(), value.to_owned()));
                }
                _ => plan.commands.push(statement.to_owned()),
            }
        }
        plan
    }

    pub(crate) fn get_variable(&self, name: &str) -> Option<&str> {
        let (_, value) = self.variables.iter().rfind(|(candidate, _)| candidate == name)?;
        Some(value)
    }
}

/// Parses the commands in the output of `clang -###`.
pub(crate) fn parse_clang_commands(output: &str, working_directory: &Path) -> Vec<Invocation> {
    let parse_command = |line| {
        let tokens = shlex::split(line)?;
        let (program, args) = tokens.split_first()?;
        Some(Invocation::new(program, working_directory).args(args))
    };
    let lines = output.lines().filter(|line| line.starts_with(CLANG_LINE_PREFIX));
    lines.filter_map(parse_command).collect()
}

/// Whether `line` is a command or variable of a dry run, and not a diagnostic.
pub(super) fn is_plan_line(line: &str) -> bool {
    line.starts_with(NVCC_LINE_PREFIX) || line.starts_with(CLANG_LINE_PREFIX)
}

fn is_variable_name(name: &str) -> bool {
    name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}
