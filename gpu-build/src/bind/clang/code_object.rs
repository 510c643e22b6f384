//! Links the objects or bitcode of one AMD arch into a code object, as clang's driver would.
//!
//! clang has two offload drivers. The old one runs `lld` itself. The new one, which is the default
//! in clang 23, leaves that to `clang-linker-wrapper`, and generates machine code only there. The
//! wrapper has no step for a single arch, so its `lld` command is derived from its arguments.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::command;
use crate::bind::context::Context;
use crate::bind::library_flags;
use crate::job::{BuildLayout, Job, JobGraph};
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;
use crate::util::{byte_search, os};

/// The driver passes the first flag on to `clang -cc1` whenever the new offload driver is in use.
const NEW_DRIVER_FLAG: &str = "--offload-new-driver";
pub(super) const OLD_DRIVER_FLAG: &str = "--no-offload-new-driver";

const DEVICE_TRIPLE: &str = "amdgcn-amd-amdhsa";

/// The section in which the new driver stores the device code of a host object.
const OFFLOAD_SECTION: &str = ".llvm.offloading";

/// Stands for the inputs among the arguments of `lld`.
const INPUTS_PLACEHOLDER: &str = os::NULL_DEVICE;

/// The commands that link one arch.
pub(super) struct CodeObjectLinker {
    /// Has [`INPUTS_PLACEHOLDER`] and no output.
    lld: Invocation,
    extractions: Vec<Extraction>,
    /// The user's libraries that the commands may read.
    archives: Vec<PathBuf>,
}

/// Copies the device code for one arch out of a library of host objects.
struct Extraction {
    /// Has no output.
    command: Invocation,
    /// Precedes the output's path in an additional argument.
    output_prefix: String,
    /// The argument of `lld` that stands for the output.
    placeholder: String,
}

/// Whether the `commands` of a dry run come from the new offload driver.
pub(super) fn uses_new_driver(commands: &[Invocation]) -> bool {
    commands.iter().any(|command| command.has_arg(NEW_DRIVER_FLAG))
}

/// Returns the `clang-linker-wrapper` among `commands`.
pub(super) fn find_wrapper(commands: &[Invocation]) -> Option<&Invocation> {
    commands.iter().find(|command| command.args.iter().any(|arg| arg.starts_with("--host-triple=")))
}

impl CodeObjectLinker {
    /// `commands` are the dry run of `driver`, which compiles and links one source for `arch`.
    pub(super) fn from_dry_run(
        driver: &Invocation,
        commands: &[Invocation],
        arch: &Arch,
        context: Context<'_>,
        log: &mut BuildLog,
    ) -> Result<Self> {
        let archives = context.get_machine().find_linked_archives(driver);
        let (lld, extractions) = match find_wrapper(commands) {
            Some(wrapper) => {
                let device_link = create_device_link(&commands[0].program, wrapper, arch, context);
                let lld = find_lld(&command::run_dry_run(device_link, context, log)?)?;
                let extractions = plan_packager_extractions(commands, &archives, arch, context);
                (lld.args(extractions.iter().map(|entry| entry.placeholder.clone())), extractions)
            }
            None => {
                let device_code = commands[0].find_values("-o").next().unwrap_or_default();
                let lld = find_lld(commands)?.replace_arg(device_code, INPUTS_PLACEHOLDER);
                (lld, commands.iter().filter_map(parse_bundler_extraction).collect())
            }
        };
        let lld = library_flags::resolve_library_dirs(lld.without_options(&["-o"]));
        Ok(Self { lld, extractions, archives })
    }

    /// `create_job` returns a job whose inputs are the files to link, and whose output is the code
    /// object.
    ///
    /// The commands run in the work directory with relative paths, since `lld` cannot write to a
    /// path that contains `%`.
    pub(super) fn add_jobs(
        &self,
        create_job: impl Fn(Invocation) -> Job,
        layout: &BuildLayout,
        job_graph: &mut JobGraph,
    ) {
        let get_name = |path: &Path| layout.strip_work_directory(path).display().to_string();
        let create_link_job = |command: Invocation| {
            let command = command.with_working_directory(&layout.work_directory);
            let mut job = create_job(command);
            job.tools.extend_from_slice(&self.archives);
            job
        };

        let mut link_job = create_link_job(self.lld.clone());
        let input_names: Vec<_> = link_job.inputs.iter().map(|path| get_name(path)).collect();
        let output = link_job.outputs[0].clone();
        for (index, extraction) in self.extractions.iter().enumerate() {
            let archive = output.with_extension(format!("{index}.a"));
            let name = get_name(&archive);
            let command = extraction.command.clone().arg(extraction.output_prefix.clone() + &name);
            let outputs = vec![archive.clone()];
            job_graph.add_job(Job { inputs: Vec::new(), outputs, ..create_link_job(command) });
            link_job.inputs.push(archive);
            link_job = link_job.map_command(|lld| lld.replace_arg(&extraction.placeholder, &name));
        }
        job_graph.add_job(link_job.map_command(|mut lld| {
            let expand = |arg: String| match arg.as_str() {
                INPUTS_PLACEHOLDER => input_names.clone(),
                _ => vec![arg],
            };
            lld.args = lld.args.into_iter().flat_map(expand).collect();
            lld.args(["-o", &get_name(&output)])
        }));
    }
}

fn find_lld(commands: &[Invocation]) -> Result<Invocation> {
    commands.iter().find(|command| command.has_arg("-shared")).cloned().context(
        "with these flags clang links no device code; remove any flag that selects another output",
    )
}

/// Returns the command, without inputs, with which `wrapper` has `clang` link `arch`.
fn create_device_link(
    clang: &Path,
    wrapper: &Invocation,
    arch: &Arch,
    context: Context<'_>,
) -> Invocation {
    let mut link = Invocation::new(clang, context.get_package_root())
        .args(["--no-default-config", "-flto", "-Wl,--no-undefined"])
        .args([format!("--target={DEVICE_TRIPLE}"), format!("-mcpu={arch}")]);
    let triple_prefix = format!("{DEVICE_TRIPLE}=");
    for (option, value) in wrapper.args.iter().filter_map(|arg| arg.split_once('=')) {
        let value = value.strip_prefix(&triple_prefix).unwrap_or(value);
        link = match option {
            "--device-compiler" => link.arg(value),
            "--device-linker" => link.args(["-Xlinker", value]),
            // Until clang 20.
            "--opt-level" => link.arg(format!("-{value}")),
            _ => link,
        };
    }
    link.arg("-Qunused-arguments")
}

/// The old driver extracts each library with `clang-offload-bundler`.
fn parse_bundler_extraction(command: &Invocation) -> Option<Extraction> {
    if !command.has_arg("-unbundle") {
        return None;
    }
    let find_value = |prefix| command.args.iter().find_map(|arg| arg.strip_prefix(prefix));
    let library = command.working_directory.join(find_value("-input=")?);
    let bundler = command.clone().without_prefixes(&["-input=", "-output="]);
    Some(Extraction {
        command: bundler.path_arg("-input=", &library),
        output_prefix: "-output=".to_owned(),
        placeholder: find_value("-output=")?.to_owned(),
    })
}

/// The wrapper extracts libraries itself. The packager among `commands` can do the same.
fn plan_packager_extractions(
    commands: &[Invocation],
    archives: &[PathBuf],
    arch: &Arch,
    context: Context<'_>,
) -> Vec<Extraction> {
    let is_packager =
        |command: &&Invocation| command.args.iter().any(|arg| arg.starts_with("--image="));
    let Some(packager) = commands.iter().find(is_packager) else { return Vec::new() };
    let has_device_code = |archive: &&PathBuf| {
        let bytes = context.get_machine().read_file(archive).unwrap_or_default();
        byte_search::find_first(&bytes, OFFLOAD_SECTION).is_some()
    };
    let plan_extraction = |archive: &PathBuf| Extraction {
        command: Invocation::new(&packager.program, &packager.working_directory)
            .path_arg("", archive)
            .arg("--archive"),
        output_prefix: format!("--image=arch={arch},file="),
        placeholder: archive.display().to_string(),
    };
    archives.iter().filter(has_device_code).map(plan_extraction).collect()
}
