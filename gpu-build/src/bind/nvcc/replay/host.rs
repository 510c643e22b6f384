//! The jobs of the host pass after the preprocessor: `cudafe++` and the host compiler.

use std::path::PathBuf;

use super::ReplayDriver;
use super::template::JobTemplate;
use crate::args::{Dialect, Effect};
use crate::bind::context::Context;
use crate::bind::nvcc::plan::{self, FATBIN_SOURCE, STUBS};
use crate::bind::nvcc::steps::Steps;
use crate::configure::Pass;
use crate::graph::{FileType, Phase};
use crate::job::{BuiltinTask, Job, JobGraph, KernelImages};
use crate::target::arch::Arch;
use crate::util::invocation::Invocation;

/// The header that includes the launch stubs, and asserts their parameter sizes.
const CHECKED_STUBS_EXTENSION: &str = "checked.stub.h";

impl ReplayDriver<'_> {
    /// The host compiler includes the launch stubs and the fatbin, both as C source.
    pub(super) fn add_host_compile_jobs(
        &self,
        template: JobTemplate<'_>,
        job_graph: &mut JobGraph,
    ) {
        let group = template.group;
        let mut job = template.create_step_job();
        let stubs = find_stubs_path(template);
        job.inputs.extend(stubs.clone());
        if template.has_empty_stubs() {
            job_graph.add_generated_input(group.get_pass_path(STUBS), String::new());
        } else if let Some(stubs) = stubs {
            job_graph.add_job(create_assertions_job(stubs, template));
            job.inputs.push(template.resolve_path(FATBIN_SOURCE));
            job.inputs.push(group.get_pass_path(CHECKED_STUBS_EXTENSION));
        }
        job.tools.extend(self.context.get_machine().find_assembler());

        let add_flags = |compiler: Invocation| {
            let mut compiler = compiler.replace_arg("-c", group.get_stop_flag());
            if template.has_empty_stubs() {
                // The compiler would warn about each kernel that has no stub.
                compiler = compiler.arg("-w");
            }
            compiler = compiler
                .prepend_args(&self.leading_flags[&Pass::Host])
                .args(self.context.resolve_settings(&Pass::Host).host_flags);
            // The input is preprocessed, so it already contains those headers.
            compiler.args = Dialect::Gcc.remove_args(&compiler.args, Effect::ForcesInclude);
            compiler
        };
        job_graph.add_job(job.map_command(add_flags).with_header_tracking());
    }
}

pub(super) fn add_cudafe_job(template: JobTemplate<'_>, job_graph: &mut JobGraph) {
    let group = template.group;
    let mut job = template.create_step_job();
    template.add_module_id(&mut job, job_graph);
    if !template.has_empty_stubs()
        && let Some(stubs) = find_stubs_path(template)
    {
        // The generated code includes the checked stubs instead.
        let stubs_name = group.files.get_name(&stubs);
        let checked_stubs_name =
            group.files.get_name(&group.get_pass_path(CHECKED_STUBS_EXTENSION));
        job = job.map_command(|cudafe| cudafe.replace_arg(&stubs_name, &checked_stubs_name));
    }
    job_graph.add_job(job);
}

/// Returns the passes that write the launch stubs, if the host compile records line numbers in
/// debug information, instrumentation or warnings. `steps` are those of the host pass.
pub(super) fn list_passes_with_stub_lines(
    steps: &Steps,
    leading_flags: &[String],
    context: Context<'_>,
) -> Vec<Pass> {
    let planned_flags = &steps.get_command(Phase::Backend, &Pass::Host).args;
    let host_scope_flags = context.resolve_settings(&Pass::Host).host_flags;
    let flags = leading_flags.iter().chain(planned_flags).chain(&host_scope_flags);
    if !Dialect::Gcc.has_effect(flags, Effect::RecordsLines) {
        return Vec::new();
    }
    let included_files =
        iter_included_names(steps).filter_map(|name| steps.intermediates.get(name));
    included_files.filter_map(|file| file.writer.get_pass().cloned()).collect()
}

/// Yields the intermediates that the output of `cudafe++` includes by file name.
fn iter_included_names(steps: &Steps) -> impl Iterator<Item = &str> {
    let cudafe = steps.get_command(Phase::Compile, &Pass::Host);
    cudafe.args.iter().filter_map(|arg| arg.strip_prefix(plan::FILE_NAME_PREFIX))
}

fn find_stubs_path(template: JobTemplate<'_>) -> Option<PathBuf> {
    iter_included_names(template.steps).next().map(|name| template.resolve_path(name))
}

fn create_assertions_job(stubs: PathBuf, template: JobTemplate<'_>) -> Job {
    let images = list_kernel_images(template);
    let mut inputs = images.list_paths();
    inputs.push(stubs.clone());
    let output = template.group.get_pass_path(CHECKED_STUBS_EXTENSION);
    let task = BuiltinTask::WriteHostAssertions { stubs, images, output: output.clone() };
    Job { inputs, outputs: vec![output], ..template.group.create_builtin_job(task) }
}

/// Returns one image with a parameter table for each run of `cicc`.
fn list_kernel_images(template: JobTemplate<'_>) -> KernelImages {
    let JobTemplate { context, group, .. } = template;
    let mut files: Vec<(Arch, PathBuf)> = Vec::new();
    for arch in context.archs {
        let is_lto_ir = context.config.mode.has_lto && !arch.is_ptx();
        let is_pass_listed = files.iter().any(|(other, _)| other.to_binary() == arch.to_binary());
        if !is_lto_ir && !is_pass_listed {
            let file_type = if arch.is_ptx() { FileType::Assembly } else { FileType::Object };
            let path = group.files.get_typed_path(Some(&Pass::Device(arch.to_binary())), file_type);
            files.push((arch.clone(), path));
        }
    }
    KernelImages { files, host_object: None }
}
