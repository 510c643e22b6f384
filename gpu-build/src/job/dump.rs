//! Formats a build's actions and jobs like `clang -ccc-print-phases` and `clang -###`.

use anyhow::Result;

use super::{BuildLayout, Job, JobGraph};
use crate::graph::{ActionGraph, ActionId};
use crate::target::arch;
use crate::util::build_log::BuildLog;
use crate::util::files;

/// The characters that keep their meaning between double quotes in a shell.
const SHELL_SPECIAL_CHARACTERS: [char; 4] = ['"', '\\', '$', '`'];

/// Writes `phases.txt` and `jobs.txt`, and reports their paths as warnings.
pub(crate) fn write_dump(
    graph: &ActionGraph<'_>,
    job_graph: &JobGraph,
    layout: &BuildLayout,
    log: &mut BuildLog,
) -> Result<()> {
    for (name, text) in [("phases", format_phases(graph)), ("jobs", format_jobs(job_graph))] {
        let path = layout.directory.join(format!("{name}.txt"));
        files::write_file(&path, text)?;
        log.diagnostics.add_warning(format!("the {name} are in {}", path.display()));
    }
    Ok(())
}

pub(crate) fn format_phases(graph: &ActionGraph<'_>) -> String {
    graph.iter_actions().map(|(id, _)| graph.format_action(id) + "\n").collect()
}

/// Formats each job as a comment with its summary, followed by its command if it has one.
pub(crate) fn format_jobs(job_graph: &JobGraph) -> String {
    let mut text = String::new();
    for job in job_graph.iter_jobs() {
        text += &format!("# {}\n", summarize_job(job));
        if let Some(invocation) = job.get_invocation() {
            for arg in invocation.to_argv() {
                text += &format!(" \"{}\"", escape_characters(&arg, &SHELL_SPECIAL_CHARACTERS));
            }
            text.push('\n');
        }
    }
    text
}

/// Returns a line such as `cicc, "a.cu", sm_80, actions {2, 3}`.
pub(crate) fn summarize_job(job: &Job) -> String {
    let mut fields = vec![job.get_tool_name()];
    if let Some(source) = &job.source {
        fields.push(format!("\"{}\"", source.display()));
    }
    fields.extend(arch::list_names(&job.archs));
    let actions: Vec<_> = job.actions.iter().map(ActionId::to_string).collect();
    fields.push(format!("actions {{{}}}", actions.join(", ")));
    fields.join(", ")
}

/// Inserts a backslash before each of the `special_characters`.
pub(crate) fn escape_characters(text: &str, special_characters: &[char]) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if special_characters.contains(&character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
