//! Binds HIP's actions to clang: one compile per pass, and `clang-offload-bundler` between them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};

use super::bundler::{Bundler, NO_BUNDLE_ERROR};
use super::code_object::{self, CodeObjectLinker, OLD_DRIVER_FLAG};
use super::command::{self, format_arch_flag};
use super::precompiled::{self, FrontEndCommand, Precompiled};
use super::{cc1, save_temps, side_jobs, single_command};
use crate::bind::context::Context;
use crate::bind::driver::Driver;
use crate::bind::step::{ActionGroup, Step};
use crate::bind::unit_files::UnitFiles;
use crate::bind::{flags, push_unique};
use crate::configure::{Config, OutputKind, Pass, Stop};
use crate::discover::HipClang;
use crate::graph::{Action, FileType, Phase};
use crate::job::{DeclarationFiles, Job, JobGraph};
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::invocation::{self, Invocation};

pub(in crate::bind) fn create_hip_driver<'a>(
    clang: &HipClang,
    context: Context<'a>,
    log: &mut BuildLog,
) -> Result<Box<dyn Driver + 'a>> {
    let config = context.config;
    // The bundler's flags and entry ids differ between clang versions, so a dry run supplies them.
    let bundle_command = create_bundle_command(clang, context)?;
    let mut commands = command::run_dry_run(bundle_command.clone(), context, log)?;
    let uses_new_driver = code_object::uses_new_driver(&commands);
    if uses_new_driver {
        ensure_new_driver_supports_mode(config)?;
        commands = command::run_dry_run(bundle_command.arg(OLD_DRIVER_FLAG), context, log)?;
    }
    let bundler = Bundler::from_dry_run(&commands);
    if let Some(bundler) = &bundler {
        context.ensure_archs_match(&bundler.list_archs())?;
    }
    let mut tools = vec![clang.device_library_dir.clone()];
    for command in commands {
        push_unique(&mut tools, command.program);
    }

    let mut compilers = HashMap::new();
    let mut separate_links = HashMap::new();
    let mut pch_passes = Vec::new();
    for pass in context.list_passes() {
        let mut compiler = create_pass_command(clang, &pass, context)?;
        match &pass {
            // The host object then registers its own kernels, and needs no wrapper at link time.
            Pass::Host if uses_new_driver => compiler = compiler.arg(OLD_DRIVER_FLAG),
            Pass::Host => {}
            Pass::Device(arch) => {
                if let Some(link) = plan_separate_link(clang, arch, uses_new_driver, context, log)?
                {
                    // A precompiled header must be built by the same driver.
                    compiler = compiler.args(link.needs_old_driver.then_some(OLD_DRIVER_FLAG));
                    separate_links.insert(pass.clone(), link);
                }
            }
        }
        // sccache does not hash the contents of a precompiled header.
        if !uses_launcher(&pass, config) && precompiled::supports_pch(&compiler, config) {
            pch_passes.push(pass.clone());
        }
        compilers.insert(pass, compiler);
    }
    let precompiled = Precompiled::new(Kind::Hip, pch_passes, context);

    let mut driver = clang
        .create_command(context.get_package_root())
        .args(context.archs.iter().map(format_arch_flag));
    if !config.mode.has_host_side {
        driver = driver.arg("--cuda-device-only");
    }
    let single_command = single_command::create_command(driver, context, log)?;
    Ok(Box::new(HipDriver {
        context,
        compilers,
        separate_links,
        bundler,
        tools,
        precompiled,
        single_command,
    }))
}

struct HipDriver<'a> {
    context: Context<'a>,
    /// For each pass, clang with all flags that do not depend on the source.
    compilers: HashMap<Pass, Invocation>,
    /// Has an entry for each device pass whose compile job does not link the code object.
    separate_links: HashMap<Pass, SeparateLink>,
    /// `None` if the build mode bundles nothing.
    bundler: Option<Bundler>,
    /// The files that clang runs or reads, besides headers.
    tools: Vec<PathBuf>,
    precompiled: Precompiled<'a>,
    /// With `GPU_BUILD_PLAIN`, the driver with the flags and archs of all passes.
    single_command: Option<Invocation>,
}

struct SeparateLink {
    /// The flags that make a device pass stop before the link.
    compile_flags: Vec<String>,
    needs_old_driver: bool,
    linker: CodeObjectLinker,
}

impl Driver for HipDriver<'_> {
    fn select_step(&self, action: &Action<'_>) -> Step {
        Step::from_action(action, |pass, phase| match (pass, phase) {
            _ if !self.context.config.mode.keeps_intermediates => Phase::Preprocess,
            // The graph makes the image an input of the backend, but the front end reads it.
            (Pass::Host, Phase::Backend) => Phase::Compile,
            (_, phase) => phase,
        })
    }

    fn add_jobs(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Result<()> {
        let last_pass = self.context.config.mode.has_host_side.then_some(&Pass::Host);
        if let Some(clang) = &self.single_command
            && group.step.get_pass() == last_pass
        {
            let clang = command::add_implicit_include(clang.clone(), group.get_source()).args([
                &self.format_cuid_flag(group),
                "-x",
                "hip",
            ]);
            job_graph.add_job(single_command::create_job(clang, group));
            return Ok(());
        }
        match group.step.get_pass() {
            Some(pass) => self.add_pass_jobs(pass, group, job_graph),
            None => self.add_bundle_job(group, job_graph),
        }
    }

    fn get_declaration_files(&self, pass: &Pass, files: UnitFiles<'_>) -> Option<DeclarationFiles> {
        Some(side_jobs::get_declaration_files(pass, files))
    }

    fn create_query_job(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Option<Job> {
        let compiler = self.compilers[group.step.get_pass()?].clone();
        let query_flags = side_jobs::create_query_flags(group)?;
        let FrontEndCommand { command, pch } =
            self.precompiled.create_front_end(compiler, group, job_graph);
        let command = command
            .args(query_flags)
            .args(["-ferror-limit=0", "-fsyntax-only", "-x", "hip"])
            .path_arg("", &group.inputs[0]);
        let mut job = group.create_job(command).with_header_tracking();
        job.inputs.extend(pch);
        job.tools.extend_from_slice(&self.tools);
        Some(job)
    }
}

impl HipDriver<'_> {
    fn add_pass_jobs(
        &self,
        pass: &Pass,
        group: &ActionGroup<'_>,
        job_graph: &mut JobGraph,
    ) -> Result<()> {
        let config = self.context.config;
        let compiler = self.compilers[pass].clone();
        let FrontEndCommand { command, pch } =
            self.precompiled.create_front_end(compiler, group, job_graph);
        let clang = self.add_source(command, pass, group);

        let mut jobs = Vec::new();
        let reads_source = matches!(group.step, Step::Phase(Phase::Preprocess, _));
        if config.mode.output_kind == OutputKind::Modules && reads_source {
            jobs.push(side_jobs::create_types_job(create_types_command(clang.clone()), group));
        }
        let separate_link = self.separate_links.get(pass);
        let unlinked_object = group.get_pass_path("o");
        if config.mode.keeps_intermediates {
            jobs.extend(save_temps::create_jobs(clang, group, self.context.get_machine())?);
        } else if let Some(link) = separate_link {
            let clang = clang.args(link.compile_flags.clone());
            jobs.extend(self.create_compile_jobs(clang, pass, &unlinked_object, group));
        } else {
            jobs.extend(self.create_compile_jobs(clang, pass, &group.output, group));
        }
        for mut job in jobs {
            job.inputs.extend(pch.clone());
            job.tools.extend_from_slice(&self.tools);
            job_graph.add_job(job);
        }
        if let Some(link) = separate_link {
            let create_job =
                |lld| Job { inputs: vec![unlinked_object.clone()], ..group.create_job(lld) };
            link.linker.add_jobs(create_job, group.files.layout, job_graph);
        }
        Ok(())
    }

    /// Returns the job that writes `output`, after a job that only a launcher needs.
    fn create_compile_jobs(
        &self,
        clang: Invocation,
        pass: &Pass,
        output: &Path,
        group: &ActionGroup<'_>,
    ) -> Vec<Job> {
        let create_compile_job = |clang: Invocation| {
            let clang = clang.args([get_stop_flag(self.context.config), "-o"]).path_arg("", output);
            Job { outputs: vec![output.to_owned()], ..group.create_job(clang) }
                .with_header_tracking()
        };
        if !uses_launcher(pass, self.context.config) {
            return vec![create_compile_job(clang)];
        }

        // sccache hashes tokens but not their line numbers, so it also gets the source with its
        // includes expanded.
        let expanded_source = group.get_pass_path("whole.hip");
        let expand_command = clang.clone().args(["-E", "-frewrite-includes", "-w"]);
        let expand_job = side_jobs::create_side_job(expand_command, expanded_source.clone(), group);

        // `-v` keeps sccache from sending the job to a server, which lacks the device libraries.
        let mut compile_job = create_compile_job(clang.arg("-v"));
        compile_job.supports_launcher = true;
        compile_job.inputs.push(expanded_source.clone());
        compile_job.launcher_inputs.push(expanded_source);
        vec![expand_job, compile_job]
    }

    fn add_bundle_job(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Result<()> {
        let bundler = self.bundler.as_ref().context(NO_BUNDLE_ERROR)?;
        // The host's input, if there is one, follows those of the archs.
        let host_input = group.inputs.get(group.arch_inputs.len()).map(PathBuf::as_path);
        let command = bundler.create_command(&group.arch_inputs, host_input, &group.output);
        job_graph.add_job(group.create_job(command));
        Ok(())
    }

    fn add_source(
        &self,
        mut clang: Invocation,
        pass: &Pass,
        group: &ActionGroup<'_>,
    ) -> Invocation {
        let mode = self.context.config.mode;
        if *pass == Pass::Host && mode.embeds_images() && !mode.is_relocatable {
            let image = group.files.get_typed_path(None, FileType::Fatbin(Kind::Hip));
            clang = clang.args(["-Xclang", cc1::IMAGE_FLAG, "-Xclang"]).path_arg("", &image);
        }
        // Both sides need the same id. The driver drops it from a host-only compile, and sccache
        // does not cache a device compile that gets it through `-Xclang`.
        clang = clang.arg("-fuse-cuid=none");
        if *pass == Pass::Host {
            clang = clang.arg("-Xclang");
        }
        clang
            .args([&self.format_cuid_flag(group), "-x", "hip"])
            .args(group.files.list_source_args())
    }

    fn format_cuid_flag(&self, group: &ActionGroup<'_>) -> String {
        format!("-cuid={}", self.context.config.compute_source_id(group.get_source()))
    }
}

/// Returns the driver with the flags of `pass`, but no archs.
fn create_base_command(clang: &HipClang, pass: &Pass, context: Context<'_>) -> Result<Invocation> {
    let driver = clang.create_command(context.get_package_root());
    let driver = command::add_pass_flags(driver, pass, context)?;
    Ok(if context.config.mode.is_relocatable { driver.arg("-fgpu-rdc") } else { driver })
}

/// Returns a command for all archs, whose last step is the bundler.
fn create_bundle_command(clang: &HipClang, context: Context<'_>) -> Result<Invocation> {
    let mode = context.config.mode;
    let mut driver = create_base_command(clang, &context.get_first_pass(), context)?
        .args(context.archs.iter().map(format_arch_flag));
    // A bundle of linked code objects has no host code. The host pass embeds it.
    if mode.get_stop() == Stop::Object && !mode.is_relocatable {
        driver = driver.arg("--cuda-device-only");
    }
    // The dry run of the device link reports unused flags, since it also uses `-L` and `-l`.
    if mode.has_device_link(Kind::Hip) {
        driver = driver.arg("-Qunused-arguments");
    }
    Ok(driver.args([get_stop_flag(context.config), "-x", "hip"]))
}

/// An object with unlinked device code has another format under the new offload driver.
fn ensure_new_driver_supports_mode(config: &Config) -> Result<()> {
    let mode = config.mode;
    let emits_objects = mode.output_kind == OutputKind::Files(Stop::Object);
    ensure!(
        !(emits_objects && mode.is_relocatable && mode.has_host_side),
        "`emit` cannot write `rdc` objects in the format of clang's new offload driver; add the \
         flag `{OLD_DRIVER_FLAG}` here and where you link them"
    );
    Ok(())
}

/// Returns `None` if one device-only command gives the code object that clang's driver would.
fn plan_separate_link(
    clang: &HipClang,
    arch: &Arch,
    uses_new_driver: bool,
    context: Context<'_>,
    log: &mut BuildLog,
) -> Result<Option<SeparateLink>> {
    let Config { mode, package, .. } = context.config;
    let links_code_object =
        mode.get_stop() == Stop::Object && !mode.is_relocatable && !mode.keeps_intermediates;
    // The new driver generates machine code during the link, unless it compiles only device code.
    let may_use_wrapper = uses_new_driver && mode.has_host_side;
    if !links_code_object || !(may_use_wrapper || invocation::is_llvm_template(&package.out_dir)) {
        return Ok(None);
    }
    let mut driver = create_base_command(clang, &Pass::Device(arch.clone()), context)?.args([
        &format_arch_flag(arch),
        "-Qunused-arguments",
        "-c",
        "-x",
        "hip",
    ]);
    if !mode.has_host_side {
        driver = driver.arg("--cuda-device-only");
    }
    let commands = command::run_dry_run(driver.clone(), context, log)?;
    let has_wrapper = code_object::find_wrapper(&commands).is_some();
    let linker = CodeObjectLinker::from_dry_run(&driver, &commands, arch, context, log)?;

    let device_pass = &commands[0];
    let mut compile_flags = vec!["-fhip-emit-relocatable".to_owned()];
    // Without the wrapper, both drivers generate the same code, but in clang 19 only the old one
    // honors that flag.
    let needs_old_driver = uses_new_driver && !has_wrapper;
    if let Some(lto_mode) = device_pass.args.iter().find_map(|arg| arg.strip_prefix("-flto=")) {
        compile_flags.push(format!("-foffload-lto={lto_mode}"));
    } else if device_pass.has_arg("-emit-llvm-bc") {
        compile_flags.push("-emit-llvm".to_owned());
    }
    Ok(Some(SeparateLink { compile_flags, needs_old_driver, linker }))
}

/// Returns a command that runs only `pass`.
fn create_pass_command(clang: &HipClang, pass: &Pass, context: Context<'_>) -> Result<Invocation> {
    let driver = create_base_command(clang, pass, context)?;
    let driver = match pass {
        Pass::Host => {
            driver.arg("--cuda-host-only").args(context.archs.iter().map(format_arch_flag))
        }
        Pass::Device(arch) => driver
            .args(["--cuda-device-only", "--no-gpu-bundle-output"])
            .arg(format_arch_flag(arch)),
    };
    // The flags for other passes are unused here. The dry run reports those that no pass uses.
    Ok(driver.arg("-Qunused-arguments").prepend_args(&flags::format_file_prefix_maps(context)))
}

/// Makes `clang` emit unoptimized IR with debug information for all types.
fn create_types_command(clang: Invocation) -> Invocation {
    clang
        .args(["-g", "-fstandalone-debug", "-w"])
        // Types need no device libraries, although the precompiled header was built with them.
        .args(["-nogpulib", "-Xclang", "-fno-validate-pch"])
        .args(["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"])
}

/// The host pass never does, since ccache would not hash the device image that it embeds.
fn uses_launcher(pass: &Pass, config: &Config) -> bool {
    config.execution.launcher.is_some() && *pass != Pass::Host
}

fn get_stop_flag(config: &Config) -> &'static str {
    match config.mode.get_stop() {
        Stop::Preprocessed => "-E",
        Stop::Assembly => "-S",
        Stop::Object => "-c",
    }
}
