//! Jobs: the commands and built-in tasks that `bind` creates and `run` executes.

pub(crate) mod builtin;
mod cache_request;
pub(crate) mod dump;
mod graph;
mod layout;
mod resource_report;
mod task;

use std::path::PathBuf;

use serde_json::{Value, json};

pub(crate) use graph::{JobGraph, JobId};
pub(crate) use layout::{BuildLayout, SHARED_WRAPPER_NAME};
pub(crate) use resource_report::{RESOURCE_REPORT_EXTENSION, ResourceReport};
pub(crate) use task::{
    ArchCode, BuiltinTask, DeclarationFiles, HostFunctionTask, KernelImages, Task,
};

use crate::cache::CachePolicy;
use crate::graph::ActionId;
use crate::target::arch::{self, Arch};
use crate::util::invocation::Invocation;

/// One unit of scheduling and caching.
#[derive(Debug)]
pub(crate) struct Job {
    pub(crate) task: Task,
    /// The actions of the action graph that this job implements.
    pub(crate) actions: Vec<ActionId>,
    /// The user's source file that the job belongs to, if there is exactly one.
    pub(crate) source: Option<PathBuf>,
    pub(crate) archs: Vec<Arch>,
    /// The job depends on the jobs that write these files, and on no others.
    pub(crate) inputs: Vec<PathBuf>,
    pub(crate) outputs: Vec<PathBuf>,
    /// The Makefile rules in which the tool lists the headers that it read.
    pub(crate) depfiles: Vec<PathBuf>,
    pub(crate) resource_report: Option<ResourceReport>,
    pub(crate) line_index_report: Option<builtin::locations::LineIndexReport>,
    /// The input that contains type queries, if the job is a front end that prints their results.
    pub(crate) type_queries: Option<PathBuf>,
    pub(crate) cache_policy: CachePolicy,
    /// The programs, libraries and directories of the toolchain on which the result depends.
    pub(crate) tools: Vec<PathBuf>,
    /// Whether the first output is preprocessed source, which later jobs may compare by tokens.
    pub(crate) has_token_digest: bool,
    /// Whether the first output is preprocessed source, whose line markers get portable paths.
    pub(crate) relocates_line_markers: bool,
    /// Whether the result contains the inodes of source files, as OpenMP's kernel names do.
    pub(crate) depends_on_inodes: bool,
    /// Whether a launcher such as sccache supports the command.
    pub(crate) supports_launcher: bool,
    /// The inputs that the launcher must hash although the command does not name them.
    pub(crate) launcher_inputs: Vec<PathBuf>,
    /// The job's time and memory relative to other jobs, for estimates before its first run.
    pub(crate) weight: u64,
}

impl Job {
    /// Creates a job without inputs or outputs.
    pub(crate) fn new(task: Task, actions: Vec<ActionId>) -> Self {
        let tools = match &task {
            Task::Command(invocation) => vec![invocation.program.clone()],
            Task::Builtin(_) => Vec::new(),
        };
        Self {
            task,
            actions,
            source: None,
            archs: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            depfiles: Vec::new(),
            resource_report: None,
            line_index_report: None,
            type_queries: None,
            cache_policy: CachePolicy::ByInputs,
            tools,
            has_token_digest: false,
            relocates_line_markers: false,
            depends_on_inodes: false,
            supports_launcher: false,
            launcher_inputs: Vec::new(),
            weight: 1,
        }
    }

    /// Makes gcc or clang write a depfile and print its include directories.
    pub(crate) fn with_header_tracking(self) -> Self {
        let depfile = PathBuf::from(format!("{}.d", self.outputs[0].display()));
        let job = self.map_command(|compiler| {
            let path = depfile.to_string_lossy();
            let cc1_flags = ["-sys-header-deps", "-dependency-file", &path, "-MT", "code"];
            let compiler = if compiler.has_arg("-cc1") {
                compiler.arg("-v").args(cc1_flags)
            } else if compiler.find_values("-x").any(|language| language == "hip") {
                // Since clang 21, the driver ignores `-MD` in HIP's device passes. sccache would
                // not cache a command that passes these flags with `-Xclang`.
                compiler
                    .arg("-Wp,-v")
                    .args(cc1_flags.iter().flat_map(|flag| ["-Xpreprocessor", flag]))
            } else {
                compiler.args(["-Wp,-v", "-MD", "-MF", &path, "-MT", "code"])
            };
            // gcc translates the text around the include directories unless `LANGUAGE` is `C`.
            compiler.env("LANGUAGE", "C")
        });
        Self { depfiles: vec![depfile], cache_policy: CachePolicy::ByIncludeManifest, ..job }
    }

    /// Returns a built-in job unchanged.
    pub(crate) fn map_command(self, transform: impl FnOnce(Invocation) -> Invocation) -> Self {
        match self.task {
            Task::Command(command) => Self { task: Task::Command(transform(command)), ..self },
            Task::Builtin(_) => self,
        }
    }

    pub(crate) fn get_invocation(&self) -> Option<&Invocation> {
        match &self.task {
            Task::Command(invocation) => Some(invocation),
            Task::Builtin(_) => None,
        }
    }

    /// The name of the job's program or built-in task in reports and errors.
    pub(crate) fn get_tool_name(&self) -> String {
        match &self.task {
            Task::Command(_) if self.type_queries.is_some() => "query-types".to_owned(),
            Task::Command(invocation) => invocation.get_tool_name(),
            Task::Builtin(task) => task.get_tool_name().to_owned(),
        }
    }

    /// Identifies the job across builds, unlike its [`JobId`].
    pub(crate) fn get_history_label(&self) -> String {
        let file = self.outputs.first().or(self.inputs.first());
        let file_name = file.and_then(|file| file.file_name()).unwrap_or_default();
        format!("{} {}", self.get_tool_name(), file_name.display())
    }

    /// The job's entry in `jobs.json` and in the output of `gpu-build jobs`.
    pub(crate) fn to_json(&self) -> Value {
        let format_paths = |paths: &[PathBuf]| -> Vec<String> {
            paths.iter().map(|path| path.display().to_string()).collect()
        };
        let invocation = self.get_invocation();
        json!({
            "tool": self.get_tool_name(),
            "actions": self.actions.iter().map(|id| id.0).collect::<Vec<_>>(),
            "source": self.source.as_ref().map(|path| path.display().to_string()),
            "archs": arch::list_names(&self.archs),
            "inputs": format_paths(&self.inputs),
            "outputs": format_paths(&self.outputs),
            "command": invocation.map(Invocation::to_argv),
            "working_directory": invocation.map(|command| command.working_directory.display().to_string()),
        })
    }
}
