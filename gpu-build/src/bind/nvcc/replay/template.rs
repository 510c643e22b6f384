//! Creates jobs from the commands of a plan, by substituting one unit's paths for the placeholders.

use std::path::{Path, PathBuf};

use crate::bind::context::Context;
use crate::bind::nvcc::plan::{self, IntermediateArg, MODULE_ID, strip_arch};
use crate::bind::nvcc::steps::{self, Steps};
use crate::bind::step::{ActionGroup, Step};
use crate::cache::CachePolicy;
use crate::configure::Pass;
use crate::graph::Phase;
use crate::job::{Job, JobGraph};
use crate::util::invocation::Invocation;

/// A group of actions, with the plan of its pass.
#[derive(Clone, Copy)]
pub(super) struct JobTemplate<'a> {
    pub(super) context: Context<'a>,
    pub(super) steps: &'a Steps,
    pub(super) group: &'a ActionGroup<'a>,
}

/// No job reads this side output of `cicc`, so it is not listed among the outputs.
const UNUSED_OUTPUT: &str = "cudafe1.c";

impl<'a> JobTemplate<'a> {
    pub(super) fn get_step_command(self) -> &'a Invocation {
        &self.steps.commands[&self.group.step]
    }

    pub(super) fn create_step_job(self) -> Job {
        self.create_job(self.get_step_command(), &self.group.output)
    }

    /// `output` replaces the main output of `command`.
    ///
    /// NVIDIA's tools run in the work directory and get only file names: they copy paths into their
    /// outputs, `fatbinary` splits paths at commas, and `ptxas` records the mtime of a source that
    /// it can open. A tool that reads the package's files runs in its root, and is never cached.
    pub(super) fn create_job(self, command: &Invocation, output: &Path) -> Job {
        let group = self.group;
        let is_host_compiler = matches!(
            group.step,
            Step::Phase(Phase::Preprocess, _) | Step::Phase(Phase::Backend, Pass::Host)
        );
        let has_untracked_inputs = !is_host_compiler && self.reads_package_files(command);
        let runs_in_root = is_host_compiler || has_untracked_inputs && group.step != Step::Pack;

        let output_name = steps::find_output_name(command);
        let mut outputs = vec![output.to_owned()];
        let mut args = Vec::new();
        // The module id is a generated input, so that no pass waits for the one that would write
        // it.
        for arg in command.args.iter().filter(|arg| *arg != "--gen_module_id_file") {
            if is_host_compiler && arg == plan::CUDA_SOURCE {
                args.extend(group.files.list_source_args());
                continue;
            }
            let Some(IntermediateArg { prefix, name }) = IntermediateArg::parse(arg) else {
                args.push(self.substitute_other_arg(arg));
                continue;
            };
            let is_main_output = output_name == Some(name);
            let path = if is_main_output { output.to_owned() } else { self.resolve_path(name) };
            if runs_in_root {
                args.push(format!("{prefix}{}", path.display()));
            } else {
                args.push(format!("{prefix}{}", group.files.get_name(&path)));
            }
            let is_side_output = !is_main_output && self.steps.is_written_by(name, &group.step);
            if is_side_output && !name.ends_with(UNUSED_OUTPUT) {
                outputs.push(path);
            }
        }

        let mut command = Invocation { args, ..command.clone() };
        if !runs_in_root {
            command = command.with_working_directory(&group.files.layout.work_directory);
        }
        let cache_policy =
            if has_untracked_inputs { CachePolicy::Never } else { CachePolicy::ByInputs };
        Job { outputs, cache_policy, ..group.create_job(command) }
    }

    /// Returns this unit's path for the intermediate `name`.
    pub(super) fn resolve_path(self, name: &str) -> PathBuf {
        let files = self.group.files;
        let Some(intermediate) = self.steps.intermediates.get(name) else {
            return files.get_path(None, name);
        };
        let pass = intermediate.writer.get_pass();
        match intermediate.file_type {
            Some(file_type) => files.get_typed_path(pass, file_type),
            None if self.has_empty_stubs() => files.get_path(Some(&Pass::Host), strip_arch(name)),
            None => files.get_path(pass, strip_arch(name)),
        }
    }

    /// The launch stubs come from a device pass. A host pass that embeds no image gets empty ones.
    pub(super) fn has_empty_stubs(self) -> bool {
        self.group.step.get_pass() == Some(&Pass::Host) && !self.context.config.mode.embeds_images()
    }

    /// Generates the file with the module id, as an input of `job`.
    pub(super) fn add_module_id(self, job: &mut Job, job_graph: &mut JobGraph) {
        // nvcc's own id depends on the absolute path and the process id. This has the same format.
        let source_id = self.context.config.compute_source_id(self.group.get_source());
        let (prefix, suffix) = source_id.split_at(8);
        let file_name = format!("{}_cu", self.group.files.unit.module.name);
        let module_id = format!("_{prefix}_{}_{file_name}_{suffix}", file_name.len());

        let path = self.resolve_path(MODULE_ID);
        job.inputs.push(path.clone());
        job_graph.add_generated_input(path, module_id);
    }

    /// For an argument that is not the path of an intermediate.
    fn substitute_other_arg(self, arg: &str) -> String {
        match arg.strip_prefix(plan::FILE_NAME_PREFIX) {
            // Generated code includes these intermediates by file name.
            Some(name) if self.steps.intermediates.contains_key(name) => {
                self.group.files.get_name(&self.resolve_path(name))
            }
            // The line markers of the preprocessed source have the same spelling.
            _ => {
                let package = &self.context.config.package;
                arg.replace(
                    plan::CUDA_SOURCE,
                    &package.to_portable_path(&self.group.get_source().path),
                )
            }
        }
    }

    fn reads_package_files(self, command: &Invocation) -> bool {
        let machine = self.context.get_machine();
        let is_package_file = |text: &str| {
            Path::new(text).is_relative() && machine.is_file(&command.working_directory.join(text))
        };
        // With `-show-src`, `cicc` copies source lines into the PTX.
        command.has_arg("-show-src")
            || command.args.iter().any(|arg| arg.split('=').any(is_package_file))
    }
}
