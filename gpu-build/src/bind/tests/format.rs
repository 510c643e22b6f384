//! Formats jobs as text that gives readable diffs. Paths in the work directory start with `$W`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::cache::CachePolicy;
use crate::job::{BuildLayout, Job, JobGraph};
use crate::target::arch;
use crate::util::build_log::BuildLog;

const MAX_LINE_WIDTH: usize = 120;

pub(super) fn format_job_graph(
    job_graph: &JobGraph,
    layout: &BuildLayout,
    log: &BuildLog,
) -> String {
    let mut writer =
        Writer { text: String::new(), work_directory: layout.work_directory.display().to_string() };
    for warning in &log.diagnostics.warnings {
        writer.write_field("warning", [warning]);
    }
    for job in job_graph.iter_jobs() {
        writer.write_job(job);
    }
    for (path, contents) in BTreeMap::from_iter(job_graph.iter_generated_inputs()) {
        writer.write_field(
            "generated",
            [path.display().to_string(), contents.escape_debug().to_string()],
        );
    }
    for (path, target) in BTreeMap::from_iter(job_graph.iter_symlinks()) {
        writer.write_paths("symlink", &[path.to_owned(), target.to_owned()]);
    }
    writer.write_paths("artifacts", &job_graph.artifacts);
    let manifest_inputs = job_graph.iter_final_outputs().skip(job_graph.artifacts.len());
    writer.write_paths("manifest inputs", &manifest_inputs.map(PathBuf::from).collect::<Vec<_>>());
    writer.text
}

struct Writer {
    text: String,
    work_directory: String,
}

impl Writer {
    fn write_job(&mut self, job: &Job) {
        let mut summary = Vec::from_iter(job.source.iter().map(|path| path.display().to_string()));
        summary.extend(arch::list_names(&job.archs));
        summary.extend(job.actions.iter().map(|id| format!("#{id}")));
        summary.push(format!("({})", list_properties(job).join(", ")));
        self.write_field(&job.get_tool_name(), summary);
        if let Some(command) = job.get_invocation() {
            let label = format!(
                "  run in {}",
                self.shorten_paths(&command.working_directory.to_string_lossy())
            );
            self.write_field(&label, command.to_argv());
        }
        self.write_paths("  inputs", &job.inputs);
        self.write_paths("  outputs", &job.outputs);
        self.write_paths("  depfiles", &job.depfiles);
        // The first tool is the command's program.
        self.write_paths("  other tools", job.tools.get(1..).unwrap_or_default());
        self.text.push('\n');
    }

    fn write_paths(&mut self, label: &str, paths: &[PathBuf]) {
        if !paths.is_empty() {
            self.write_field(label, paths.iter().map(|path| path.to_string_lossy()));
        }
    }

    /// Quotes the values that contain a space, and wraps the line between values.
    fn write_field(&mut self, label: &str, values: impl IntoIterator<Item: AsRef<str>>) {
        let mut line = format!("{label}:");
        for value in values {
            let mut value = self.shorten_paths(value.as_ref());
            if value.is_empty() || value.contains(' ') && !value.starts_with('(') {
                value = format!("'{value}'");
            }
            if line.len() + 1 + value.len() > MAX_LINE_WIDTH {
                self.text += &format!("{line}\n");
                line = "   ".to_owned();
            }
            line += &format!(" {value}");
        }
        self.text += &format!("{line}\n");
    }

    fn shorten_paths(&self, text: &str) -> String {
        text.replace(&self.work_directory, "$W")
    }
}

fn list_properties(job: &Job) -> Vec<String> {
    let mut properties =
        vec![format!("weight {}", job.weight), format_cache_policy(&job.cache_policy)];
    let switches = [
        (job.has_token_digest, "token digest"),
        (job.depends_on_inodes, "depends on inodes"),
        (job.supports_launcher, "launcher"),
    ];
    for (is_on, name) in switches {
        if is_on {
            properties.push(name.to_owned());
        }
    }
    properties
}

fn format_cache_policy(policy: &CachePolicy) -> String {
    match policy {
        CachePolicy::Never => "not cached".to_owned(),
        CachePolicy::ByInputs => "cached by inputs".to_owned(),
        CachePolicy::IgnoringArch(_) => "cached for any arch".to_owned(),
        CachePolicy::ByIncludeManifest => "cached by headers".to_owned(),
        CachePolicy::ByTokens { arch_groups, .. } => {
            let names: Vec<_> = arch_groups.iter().map(|group| group.name).collect();
            format!("cached by tokens for [{}]", names.join(" "))
        }
    }
}
