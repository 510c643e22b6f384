//! Replays nvcc's plan as one job per step.
//!
//! Each arch runs the host compiler's preprocessor, `cicc` and `ptxas`, and `fatbinary` packs the
//! results. The host pass runs the preprocessor, `cudafe++`, and the host compiler, which includes
//! the fatbin and the launch stubs that `cicc` wrote.

mod device;
mod host;
mod template;

use std::collections::HashMap;

use anyhow::Result;

use super::plan::{DEVICE_CODE, STUBS};
use super::steps::Steps;
use crate::bind::context::Context;
use crate::bind::driver::Driver;
use crate::bind::fatbinary::{self, JitOptions};
use crate::bind::step::{ActionGroup, Step};
use crate::bind::unit_files::UnitFiles;
use crate::bind::{abi, flags};
use crate::configure::{Pass, Stop};
use crate::discover::HostCompiler;
use crate::graph::{Action, FileType, Phase};
use crate::job::{DeclarationFiles, Job, JobGraph};
use crate::util::invocation::Invocation;
use template::JobTemplate;

pub(super) struct ReplayDriver<'a> {
    context: Context<'a>,
    /// For each pass, the plan that has its flags.
    steps_by_pass: HashMap<Pass, Steps>,
    /// The pass whose plan supplies the `fatbinary` command.
    pack_pass: Pass,
    /// For each pass, the host compiler's flags that precede nvcc's. That order lets build.rs
    /// override cargo's profile.
    leading_flags: HashMap<Pass, Vec<String>>,
    /// The device passes whose line numbers can reach the host object, through the launch stubs.
    passes_with_stub_lines: Vec<Pass>,
}

impl<'a> ReplayDriver<'a> {
    pub(super) fn new(
        mut steps_by_pass: HashMap<Pass, Steps>,
        context: Context<'a>,
    ) -> Result<Self> {
        let mut host_compiler = None;
        if let Some(steps) = steps_by_pass.get(&Pass::Host) {
            let program = &steps.get_command(Phase::Backend, &Pass::Host).program;
            let machine = context.get_machine();
            host_compiler =
                Some(machine.find_offload_host_compiler(program, context.variant.language)?);
        }
        let pack_pass = prepare_pack_step(&mut steps_by_pass, context)?;
        if let Some(host_compiler) = &host_compiler {
            check_abi_flags(host_compiler, &steps_by_pass, context)?;
        }

        let mut leading_flags = HashMap::new();
        for pass in context.list_passes() {
            let flags = list_leading_flags(&pass, host_compiler.as_ref(), context);
            leading_flags.insert(pass, flags);
        }
        let passes_with_stub_lines = match steps_by_pass.get(&Pass::Host) {
            Some(steps) => {
                host::list_passes_with_stub_lines(steps, &leading_flags[&Pass::Host], context)
            }
            None => Vec::new(),
        };
        Ok(Self { context, steps_by_pass, pack_pass, leading_flags, passes_with_stub_lines })
    }

    fn create_template<'t>(&'t self, group: &'t ActionGroup<'t>) -> JobTemplate<'t> {
        let pass = group.step.get_pass().unwrap_or(&self.pack_pass);
        JobTemplate { context: self.context, steps: &self.steps_by_pass[pass], group }
    }

    fn create_preprocess_job(&self, pass: &Pass, template: JobTemplate<'_>) -> Job {
        let settings = self.context.resolve_settings(pass);
        let add_flags = |preprocessor: Invocation| {
            preprocessor
                .prepend_args(&self.leading_flags[pass])
                .prepend_args(&flags::format_preprocessor_flags(&settings))
                .args(&settings.host_flags)
        };
        let mut job = template.create_step_job().map_command(add_flags).with_header_tracking();
        let is_intermediate = self.context.config.mode.get_stop() > Stop::Preprocessed;
        job.has_token_digest = is_intermediate && *pass != Pass::Host;
        // With `-show-src`, `cicc` opens the files that the line markers name.
        let front_end = template.steps.commands.get(&Step::Phase(Phase::Compile, pass.clone()));
        let reads_sources = front_end.is_some_and(|command| command.has_arg("-show-src"));
        job.relocates_line_markers = is_intermediate && !reads_sources;
        job
    }
}

impl Driver for ReplayDriver<'_> {
    fn select_step(&self, action: &Action<'_>) -> Step {
        Step::from_action(action, |pass, phase| match (pass, phase) {
            (Pass::Device(_), Phase::Backend) => Phase::Compile,
            (Pass::Host, Phase::Assemble) => Phase::Backend,
            (_, phase) => phase,
        })
    }

    fn add_jobs(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Result<()> {
        let template = self.create_template(group);
        match &group.step {
            Step::Phase(Phase::Preprocess, pass) => {
                job_graph.add_job(self.create_preprocess_job(pass, template));
            }
            Step::Phase(Phase::Compile, Pass::Device(arch)) => {
                self.add_cicc_jobs(arch, template, job_graph);
            }
            Step::Phase(_, Pass::Device(_)) => device::add_ptxas_job(template, job_graph),
            Step::Phase(Phase::Compile, Pass::Host) => host::add_cudafe_job(template, job_graph),
            Step::Phase(_, Pass::Host) => self.add_host_compile_jobs(template, job_graph),
            Step::Pack | Step::All => {
                job_graph.add_job(template.create_step_job());
            }
        }
        Ok(())
    }

    fn get_declaration_files(&self, pass: &Pass, files: UnitFiles<'_>) -> Option<DeclarationFiles> {
        Some(DeclarationFiles::Nvcc {
            device: files.get_path(Some(pass), DEVICE_CODE),
            stubs: files.get_path(Some(pass), STUBS),
            preprocessed: files
                .get_typed_path(Some(pass), FileType::Preprocessed(files.unit.language)),
        })
    }

    fn create_query_job(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Option<Job> {
        device::create_query_job(self.create_template(group), job_graph)
    }
}

/// Selects the pass whose plan supplies the `fatbinary` command, and makes that command's JIT
/// options valid for all PTX.
fn prepare_pack_step(
    steps_by_pass: &mut HashMap<Pass, Steps>,
    context: Context<'_>,
) -> Result<Pass> {
    let mut jit_options = Vec::new();
    for arch in context.archs.iter().filter(|arch| arch.is_ptx()) {
        let command = &steps_by_pass[&Pass::Device(arch.to_binary())].commands[&Step::Pack];
        jit_options
            .push(JitOptions { arch: arch.clone(), options: fatbinary::get_jit_options(command) });
    }
    let pack_pass = match jit_options.first() {
        Some(first) => Pass::Device(first.arch.to_binary()),
        None => context.get_first_pass(),
    };
    if let Some(steps) = steps_by_pass.get_mut(&pack_pass)
        && let Some(command) = steps.commands.get_mut(&Step::Pack)
    {
        fatbinary::set_jit_options(command, &jit_options)?;
    }
    Ok(pack_pass)
}

fn check_abi_flags(
    host_compiler: &HostCompiler,
    steps_by_pass: &HashMap<Pass, Steps>,
    context: Context<'_>,
) -> Result<()> {
    let get_preprocessor_args =
        |pass: &Pass| &steps_by_pass[pass].get_command(Phase::Preprocess, pass).args;
    let host_args = get_preprocessor_args(&Pass::Host);
    abi::check_nvcc_host_flags(&host_compiler.flags, host_args, context)?;
    for pass in context.list_passes() {
        abi::check_device_flags(get_preprocessor_args(&pass), host_args, context)?;
    }
    Ok(())
}

/// `host_compiler` is `None` if there is no host side.
fn list_leading_flags(
    pass: &Pass,
    host_compiler: Option<&HostCompiler>,
    context: Context<'_>,
) -> Vec<String> {
    let mut flags = flags::format_file_prefix_maps(context);
    match (host_compiler, pass) {
        (None, _) => {}
        (Some(compiler), Pass::Host) => flags.extend_from_slice(&compiler.flags),
        (Some(compiler), Pass::Device(_)) => {
            flags.extend(abi::select_device_flags(compiler, context))
        }
    }
    flags
}
