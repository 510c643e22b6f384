//! CUDA's device link, from the plan of `nvcc -dlink`: `nvlink` for each arch, `fatbinary`, and for
//! a library, the host code that registers the image.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::plan::{self, UNSUPPORTED};
use super::shell;
use crate::bind::context::Context;
use crate::bind::driver::Linker;
use crate::bind::step::LinkAction;
use crate::bind::{fatbinary, flags, library_flags};
use crate::configure::Pass;
use crate::discover::{Installation, Nvcc};
use crate::job::{Job, JobGraph, Task};
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::invocation::Invocation;

/// The extension of the file that lists the sources whose kernels are registered.
const REGISTRATION_EXTENSION: &str = "reg.c";

/// The toolkit's source file that registers a linked image.
const LINK_STUB: &str = "link.stub";

const NVVM_PATH_FLAG: &str = "-nvvmpath=";

/// The path of LTO's library under the directory that [`NVVM_PATH_FLAG`] names.
const NVVM_LIBRARY: &str = "lib64/libnvvm.so";

pub(in crate::bind) fn create_linker(nvcc: &Nvcc, context: Context<'_>) -> Result<Box<dyn Linker>> {
    let machine = context.get_machine();
    let toolkit = context
        .toolchains
        .find_installation(Kind::Cuda)
        .context("the device link needs the CUDA toolkit's libraries, but none were found")?;
    let mut nvlink_by_arch = HashMap::new();
    for arch in context.archs {
        let command = plan_nvlink(nvcc, arch, toolkit, context)?;
        let archives = machine.find_linked_archives(&command);
        nvlink_by_arch.insert(arch.clone(), Nvlink { command, archives });
    }

    let commands = plan_link(nvcc, &context.get_first_pass(), context)?;
    let mut stub_compiler = None;
    if context.config.mode.has_host_side {
        let command = find_command(&commands, LINK_STUB)?
            .without_options(&["-o"])
            .without_prefixes(&["-DFATBINFILE", "-DREGISTERLINKBINARYFILE"]);
        stub_compiler = Some(command.arg("-fPIC"));
    }

    let mut toolkit_libraries = vec![machine.find_toolkit_library(toolkit, "cudadevrt")?];
    let mut relocated_nvvm = None;
    let mut nvlink_args = nvlink_by_arch.values().flat_map(|nvlink| &nvlink.command.args);
    if let Some(directory) = nvlink_args.find_map(|arg| arg.strip_prefix(NVVM_PATH_FLAG)) {
        let mut library = Path::new(directory).join(NVVM_LIBRARY);
        if !machine.has_path(&library) {
            library = machine.find_toolkit_library(toolkit, "nvvm")?;
            relocated_nvvm = Some(library.clone());
        }
        toolkit_libraries.push(library);
    }
    Ok(Box::new(CudaLinker {
        nvlink_by_arch,
        fatbinary: find_command(&commands, "fatbinary")?,
        stub_compiler,
        relocated_nvvm,
        toolkit_libraries,
    }))
}

struct CudaLinker {
    nvlink_by_arch: HashMap<Arch, Nvlink>,
    fatbinary: Invocation,
    /// Compiles [`LINK_STUB`]. `None` if there is no host side.
    stub_compiler: Option<Invocation>,
    /// LTO's library, if it is not where `nvlink` expects it.
    relocated_nvvm: Option<PathBuf>,
    toolkit_libraries: Vec<PathBuf>,
}

struct Nvlink {
    /// Has no inputs or outputs.
    command: Invocation,
    /// The user's libraries that it may read.
    archives: Vec<PathBuf>,
}

impl Linker for CudaLinker {
    fn add_jobs(&self, action: &LinkAction<'_>, job_graph: &mut JobGraph) -> Result<()> {
        match action.arch {
            Some(arch) => self.add_nvlink_job(arch, action, job_graph),
            None => self.add_pack_jobs(action, job_graph),
        }
        Ok(())
    }
}

impl CudaLinker {
    fn add_nvlink_job(&self, arch: &Arch, action: &LinkAction<'_>, job_graph: &mut JobGraph) {
        let work_directory = &action.layout.work_directory;
        let nvlink = &self.nvlink_by_arch[arch];
        let mut command = nvlink
            .command
            .clone()
            .prepend_args(&action.list_input_names())
            .with_working_directory(work_directory)
            // In CUDA 12.0, LTO fails if this path is long.
            .env("TMPDIR", ".");
        if let Some(library) = &self.relocated_nvvm {
            job_graph.add_symlink(work_directory.join("nvvm").join(NVVM_LIBRARY), library.clone());
            command =
                command.without_prefixes(&[NVVM_PATH_FLAG]).arg(format!("{NVVM_PATH_FLAG}nvvm"));
        }
        let mut outputs = vec![action.output.clone()];
        if self.stub_compiler.is_some() {
            let registration =
                action.layout.get_link_path(Kind::Cuda, Some(arch), REGISTRATION_EXTENSION);
            command = command
                .path_arg("--register-link-binaries=", action.to_relative_path(&registration));
            outputs.push(registration);
        }
        command = command.arg("-o").path_arg("", action.to_relative_path(&action.output));

        let mut job = Job { outputs, ..action.create_job(Task::Command(command)) };
        job.tools.extend_from_slice(&nvlink.archives);
        job.tools.extend_from_slice(&self.toolkit_libraries);
        job_graph.add_job(job);
    }

    fn add_pack_jobs(&self, action: &LinkAction<'_>, job_graph: &mut JobGraph) {
        let layout = action.layout;
        let fatbin = layout.get_link_path(Kind::Cuda, None, plan::FATBIN);
        let fatbinary =
            fatbinary::create_command(&self.fatbinary, &action.arch_inputs, &fatbin, layout);
        let Some(stub_compiler) = &self.stub_compiler else {
            job_graph.add_job(action.create_job(Task::Command(fatbinary)));
            return;
        };
        let fatbin_source = layout.get_link_path(Kind::Cuda, None, plan::FATBIN_SOURCE);
        let fatbinary =
            fatbinary.path_arg("--embedded-fatbin=", action.to_relative_path(&fatbin_source));
        let outputs = vec![fatbin_source.clone()];
        job_graph.add_job(Job { outputs, ..action.create_job(Task::Command(fatbinary)) });

        // Only the newest arch is certain to contain every source.
        let newest_arch = action.arch_inputs.iter().map(|input| &input.arch).max();
        let registration = layout.get_link_path(Kind::Cuda, newest_arch, REGISTRATION_EXTENSION);
        let format_define =
            |name, path| format!("-D{name}=\"{}\"", action.to_relative_path(path).display());
        let command = stub_compiler
            .clone()
            .with_working_directory(&layout.work_directory)
            .arg(format_define("FATBINFILE", &fatbin_source))
            .arg(format_define("REGISTERLINKBINARYFILE", &registration))
            .path_arg("-o", action.to_relative_path(&action.output));
        let inputs = vec![fatbin_source, registration];
        let mut job = Job { inputs, ..action.create_job(Task::Command(command)) };
        let stub_paths = stub_compiler.args.iter().filter(|arg| arg.ends_with(LINK_STUB));
        job.tools.extend(stub_paths.map(PathBuf::from));
        job_graph.add_job(job);
    }
}

/// Returns the commands of `nvcc -dlink` with the flags of `pass`.
fn plan_link(nvcc: &Nvcc, pass: &Pass, context: Context<'_>) -> Result<Vec<Invocation>> {
    let mode = context.config.mode;
    let settings = context.resolve_settings(pass);
    let user_flags = match nvcc.clang {
        // nvcc would reject clang's other flags.
        Some(_) => library_flags::select_library_flags(&settings.flags),
        None => flags::format_nvcc_flags(&settings),
    };
    let mut command = nvcc.create_command(context.get_package_root()).arg("-dlink");
    if !mode.has_host_side {
        command = command.arg("-fatbin");
    }
    if mode.has_lto {
        command = command.arg("-dlto");
    }
    command = command
        .args(super::get_compression_flag(context))
        .args(context.archs.iter().map(|arch| super::format_gencode_flag(arch, context.variant)))
        .args(user_flags);
    shell::parse_commands(&plan::run_dry_run(command, plan::INPUT_OBJECT, context)?, context)
}

fn plan_nvlink(
    nvcc: &Nvcc,
    arch: &Arch,
    toolkit: &Installation,
    context: Context<'_>,
) -> Result<Invocation> {
    let mut commands = plan_link(nvcc, &Pass::Device(arch.clone()), context)?;
    commands.retain(|command| command.has_arg(&format!("--arch={arch}")));
    let mut nvlink = find_command(&commands, "nvlink")?
        .without_options(&["-o"])
        .without_prefixes(&[plan::INPUT_OBJECT, "--register-link-binaries"]);
    // NVIDIA's wheels do not have their libraries in the directories that the plan names.
    for directory in &toolkit.library_dirs {
        nvlink = nvlink.path_arg("-L", directory);
    }
    Ok(library_flags::resolve_library_dirs(nvlink))
}

/// Finds the command whose program or input file is `name`.
fn find_command(commands: &[Invocation], name: &str) -> Result<Invocation> {
    let is_match = |command: &&Invocation| {
        command.get_tool_name() == name || command.args.iter().any(|arg| arg.ends_with(name))
    };
    let command = commands.iter().find(is_match).cloned();
    command.with_context(|| format!("{UNSUPPORTED}: the device link has no `{name}` command"))
}
