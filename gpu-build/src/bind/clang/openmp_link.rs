//! OpenMP's device link: a relocatable link of the host objects through clang's linker wrapper.

use std::path::PathBuf;

use anyhow::Result;

use super::command;
use crate::bind::context::Context;
use crate::bind::driver::Linker;
use crate::bind::step::LinkAction;
use crate::bind::{flags, library_flags};
use crate::configure::Language;
use crate::discover::OpenMpClang;
use crate::job::{BuiltinTask, Job, JobGraph, Task};
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;

pub(in crate::bind) fn create_openmp_linker(
    clang: &OpenMpClang,
    context: Context<'_>,
    log: &mut BuildLog,
) -> Result<Box<dyn Linker>> {
    let package = &context.config.package;
    let machine = context.get_machine();
    let pass = context.get_first_pass();
    let mut command = clang
        .create_command(context.archs, package)
        .args([&format!("--target={}", package.target), "-Qunused-arguments", "-r"])
        .args(flags::format_clang_flags(&context.resolve_settings(&pass), &pass));
    let mut tools = clang.link_tools.clone();

    // A relocatable link gets no libraries by default.
    for flag in list_cpu_library_flags(context) {
        command = command.arg(format!("-Xoffload-linker-{}", package.target)).arg(flag);
    }
    let device_runtime = clang.runtime_dir.join("libomptarget.devicertl.a");
    if context.archs != [Arch::Host] && machine.has_path(&device_runtime) {
        command = command.arg("-lomptarget.devicertl");
        tools.push(device_runtime);
    }
    let command = library_flags::resolve_library_dirs(command);

    // The dry run adds the system's library directories.
    for planned_command in command::run_dry_run(command.clone(), context, log)? {
        tools.extend(machine.find_linked_archives(&planned_command));
    }
    Ok(Box::new(OpenMpLinker {
        command,
        tools,
        unique_id: context.config.compute_unique_id("openmp"),
    }))
}

struct OpenMpLinker {
    /// Has no inputs or output.
    command: Invocation,
    tools: Vec<PathBuf>,
    unique_id: String,
}

impl Linker for OpenMpLinker {
    fn add_jobs(&self, action: &LinkAction<'_>, job_graph: &mut JobGraph) -> Result<()> {
        // The section with the kernel table is named after this file, and must differ per library.
        let object =
            action.layout.get_link_path(Kind::OpenMp, None, &format!("{}.o", self.unique_id));
        let command = self
            .command
            .clone()
            .prepend_args(&action.list_input_names())
            .arg("-o")
            .path_arg("", action.to_relative_path(&object))
            .with_working_directory(&action.layout.work_directory);
        let mut job =
            Job { outputs: vec![object.clone()], ..action.create_job(Task::Command(command)) };
        job.tools.extend_from_slice(&self.tools);
        job_graph.add_job(job);

        let task =
            BuiltinTask::RetainOffloadEntries { from: object.clone(), to: action.output.clone() };
        job_graph.add_job(Job { inputs: vec![object], ..action.create_job(Task::Builtin(task)) });
        Ok(())
    }
}

/// The libraries for the image of the `host` arch, which is a shared library.
fn list_cpu_library_flags(context: Context<'_>) -> Vec<&'static str> {
    let mut flags = vec!["-lomp", "-lm"];
    if context.config.variants.iter().any(|variant| variant.language == Language::OpenMpCpp) {
        flags.push("-lstdc++");
    }
    if let Some(installation) = context.toolchains.find_installation(Kind::OpenMp)
        && context.get_machine().find_toolkit_library(installation, "atomic").is_ok()
    {
        flags.push("-l:libatomic.so.1");
    }
    flags
}
