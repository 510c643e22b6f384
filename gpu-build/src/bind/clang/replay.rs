//! Replays clang's plan for CUDA or OpenMP, as one job per command.
//!
//! Each arch runs the compiler, and `ptxas` if it is NVIDIA's. `fatbinary` or the offload packager
//! packs the results, which the host pass embeds. For OpenMP, the host pass first compiles to IR.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::plan::Plan;
use super::precompiled::{FrontEndCommand, Precompiled};
use super::{cc1, command, side_jobs, single_command};
use crate::bind::context::Context;
use crate::bind::driver::Driver;
use crate::bind::step::{ActionGroup, ArchFile, Step};
use crate::bind::unit_files::UnitFiles;
use crate::bind::{fatbinary, flags};
use crate::configure::{Language, OutputKind, Pass};
use crate::discover::{Nvcc, OpenMpClang};
use crate::graph::{Action, Phase};
use crate::job::{BuiltinTask, DeclarationFiles, Job, JobGraph, RESOURCE_REPORT_EXTENSION};
use crate::target::Kind;
use crate::target::arch::{self, Arch};
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;

/// `clang` compiles with the toolkit of `nvcc`.
pub(in crate::bind) fn create_cuda_driver<'a>(
    clang: &Path,
    nvcc: &Nvcc,
    context: Context<'a>,
    log: &mut BuildLog,
) -> Result<Box<dyn Driver + 'a>> {
    let config = context.config;
    let mut clang = Invocation::new(clang, context.get_package_root())
        .args([&nvcc.format_cuda_path_flag(), "-Wno-error=unknown-cuda-version"])
        .args(flags::format_toolkit_flags(context.toolchains.find_installation(Kind::Cuda)))
        .args(arch::list_binary_archs(context.archs).iter().map(command::format_arch_flag));
    if !config.cuda.vendor.no_compression {
        clang = clang.args(["-Xcuda-fatbinary", "-compress-all"]);
    }
    if config.mode.is_relocatable {
        // nvlink accepts only the objects of the old offload driver.
        clang = clang.args(["-fgpu-rdc", "--no-offload-new-driver"]);
    }
    create_replay_driver(Kind::Cuda, &clang, "cuda", context, log)
}

pub(in crate::bind) fn create_openmp_driver<'a>(
    clang: &OpenMpClang,
    context: Context<'a>,
    log: &mut BuildLog,
) -> Result<Box<dyn Driver + 'a>> {
    let clang = clang
        .create_command(context.archs, &context.config.package)
        .args(flags::format_toolkit_flags(&context.toolchains.installations));
    let language = if context.variant.language == Language::OpenMpC { "c" } else { "c++" };
    create_replay_driver(Kind::OpenMp, &clang, language, context, log)
}

fn create_replay_driver<'a>(
    kind: Kind,
    clang: &Invocation,
    language: &str,
    context: Context<'a>,
    log: &mut BuildLog,
) -> Result<Box<dyn Driver + 'a>> {
    let Plan { commands, pch_passes } = Plan::from_dry_run(kind, clang, language, context, log)?;
    let precompiled = Precompiled::new(kind, pch_passes, context);
    let single_command = single_command::create_replay_command(clang, language, context, log)?;
    Ok(Box::new(ReplayDriver { context, kind, commands, precompiled, single_command }))
}

struct ReplayDriver<'a> {
    context: Context<'a>,
    kind: Kind,
    commands: HashMap<Step, Invocation>,
    precompiled: Precompiled<'a>,
    /// With `GPU_BUILD_PLAIN`, the driver with the flags, archs and language of all passes.
    single_command: Option<Invocation>,
}

impl Driver for ReplayDriver<'_> {
    fn select_step(&self, action: &Action<'_>) -> Step {
        Step::from_action(action, |pass, phase| match (pass, phase) {
            (Pass::Device(Arch::Cuda(_)), Phase::Assemble) => Phase::Assemble,
            // The device passes read the host's IR, so the host's actions cannot collapse across
            // it.
            (Pass::Host, Phase::Backend | Phase::Assemble) if self.kind == Kind::OpenMp => {
                Phase::Backend
            }
            _ => Phase::Preprocess,
        })
    }

    fn add_jobs(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Result<()> {
        let embeds_image = group.step.get_pass() == Some(&Pass::Host) && group.inputs.len() > 1;
        if let Some(clang) = &self.single_command
            && embeds_image
        {
            job_graph.add_job(single_command::create_job(clang.clone(), group));
            return Ok(());
        }
        let planned_command = self.commands.get(&group.step).context(
            "unsupported `clang -###` output: a flag such as -foffload-lto changes clang's steps; \
             remove that flag",
        )?;
        match &group.step {
            Step::Phase(Phase::Assemble, _) => {
                self.add_ptxas_job(planned_command, group, job_graph)
            }
            Step::Phase(_, pass) => self.add_cc1_jobs(planned_command, pass, group, job_graph),
            Step::Pack | Step::All => self.add_pack_job(planned_command, group, job_graph),
        }
        Ok(())
    }

    fn get_declaration_files(&self, pass: &Pass, files: UnitFiles<'_>) -> Option<DeclarationFiles> {
        Some(side_jobs::get_declaration_files(pass, files))
    }

    fn create_query_job(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Option<Job> {
        let step = Step::Phase(Phase::Preprocess, group.step.get_pass()?.clone());
        let clang = cc1::remove_files(self.commands.get(&step)?, self.context);
        let query_flags = side_jobs::create_query_flags(group)?;
        let FrontEndCommand { command, pch } =
            self.precompiled.create_front_end(clang, group, job_graph);
        let command = cc1::replace_action(command, &["-fsyntax-only", "-ferror-limit", "0"])
            .args(query_flags)
            .path_arg("", &group.inputs[0]);
        let mut job = group.create_job(command).with_header_tracking();
        job.inputs.extend(pch);
        Some(job)
    }
}

impl ReplayDriver<'_> {
    fn add_cc1_jobs(
        &self,
        planned_command: &Invocation,
        pass: &Pass,
        group: &ActionGroup<'_>,
        job_graph: &mut JobGraph,
    ) {
        let config = self.context.config;
        let clang = cc1::remove_files(planned_command, self.context);
        let FrontEndCommand { command, pch } =
            self.precompiled.create_front_end(clang, group, job_graph);
        let clang = self.add_inputs(command, pass, group);

        // clang derives the symbols of a relocatable object from the source's path alone, which
        // another build may share.
        let needs_unique_id = self.kind == Kind::Cuda
            && *pass == Pass::Host
            && config.mode.has_device_link(self.kind);
        let output =
            if needs_unique_id { group.get_pass_path("unnamed.o") } else { group.output.clone() };

        let mut jobs = Vec::new();
        if config.mode.output_kind == OutputKind::Modules {
            jobs.push(side_jobs::create_types_job(cc1::create_types_command(clang.clone()), group));
        }
        jobs.push(create_compile_job(clang, &output, group));
        for mut job in jobs {
            job.inputs.extend(pch.clone());
            job.tools
                .extend(planned_command.find_values(cc1::DEVICE_LIBRARY_FLAG).map(PathBuf::from));
            job.depends_on_inodes = self.kind == Kind::OpenMp;
            job_graph.add_job(job);
        }
        if needs_unique_id {
            let task = BuiltinTask::ReplaceSourceId {
                from: output.clone(),
                to: group.output.clone(),
                id: config.compute_source_id(group.get_source()),
            };
            job_graph.add_job(group.create_postprocess_job(task, output));
        }
    }

    /// Adds the group's main input, and the input from the other side if there is one.
    fn add_inputs(
        &self,
        mut clang: Invocation,
        pass: &Pass,
        group: &ActionGroup<'_>,
    ) -> Invocation {
        let source = group.get_source();
        if self.kind == Kind::Cuda {
            clang = clang.arg(format!("-cuid={}", self.context.config.compute_source_id(source)));
        }
        clang = clang.args(group.files.list_forced_include_args());
        clang = cc1::add_input(clang, &source.path, &group.inputs[0]);
        let Some(other_input) = group.inputs.get(1) else { return clang };
        match (self.kind, pass) {
            (Kind::Cuda, _) => clang.arg(cc1::IMAGE_FLAG).path_arg("", other_input),
            (_, Pass::Host) => clang.path_arg(cc1::OFFLOAD_PACKAGE_FLAG, other_input),
            (_, Pass::Device(_)) => clang.arg(cc1::HOST_IR_FLAG).path_arg("", other_input),
        }
    }

    fn add_ptxas_job(
        &self,
        planned_command: &Invocation,
        group: &ActionGroup<'_>,
        job_graph: &mut JobGraph,
    ) {
        let files = group.files;
        let mut ptxas = planned_command.clone().without_options(&["--output-file"]);
        ptxas.args.retain(|arg| !arg.ends_with(".s"));
        let ptxas = ptxas
            .args([&files.get_name(&group.inputs[0]), "-o", &files.get_name(&group.output)])
            .with_working_directory(&files.layout.work_directory);
        let mut job = Job { supports_launcher: true, ..group.create_job(ptxas) };
        if self.context.config.mode.output_kind == OutputKind::Modules {
            job = job.with_resource_report(group.get_pass_path(RESOURCE_REPORT_EXTENSION));
        }
        job_graph.add_job(job);
    }

    fn add_pack_job(
        &self,
        planned_command: &Invocation,
        group: &ActionGroup<'_>,
        job_graph: &mut JobGraph,
    ) {
        let layout = group.files.layout;
        let command = match self.kind {
            Kind::Cuda => fatbinary::create_command(
                planned_command,
                &group.arch_inputs,
                &group.output,
                layout,
            ),
            Kind::Hip | Kind::OpenMp => self.create_packager_command(planned_command, group),
        };
        job_graph.add_job(group.create_job(command));
    }

    fn create_packager_command(
        &self,
        planned_command: &Invocation,
        group: &ActionGroup<'_>,
    ) -> Invocation {
        let format_image_flag = |ArchFile { arch, path }: &ArchFile| {
            let triple =
                self.kind.get_device_triple(Some(arch), &self.context.config.package.target);
            let arch =
                if *arch == Arch::Host { String::new() } else { arch.to_binary().to_string() };
            let file = group.files.get_name(path);
            format!("--image=file={file},triple={triple},arch={arch},kind=openmp")
        };
        planned_command
            .clone()
            .without_options(&["-o"])
            .without_prefixes(&["--image="])
            .args(group.arch_inputs.iter().map(format_image_flag))
            .args(["-o", &group.files.get_name(&group.output)])
            .with_working_directory(&group.files.layout.work_directory)
    }
}

fn create_compile_job(mut clang: Invocation, output: &Path, group: &ActionGroup<'_>) -> Job {
    // The dry run used `-c`.
    if group.get_stop_flag() != "-c" {
        clang = cc1::replace_action(clang, &[group.get_stop_flag()]);
    }
    let job = group.create_job(clang.arg("-o").path_arg("", output));
    let job = Job { outputs: vec![output.to_owned()], ..job };
    let reads_source = group.inputs[0] == group.files.get_main_path();
    if reads_source { job.with_header_tracking() } else { job }
}
