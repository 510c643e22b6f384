//! Requests nvcc's plan: the output of `nvcc --dryrun`.
//!
//! The dry run uses placeholder paths. So one plan serves all sources of a variant, and no user's
//! path passes through nvcc's shell quoting.

use std::fmt;

use anyhow::{Context as _, Result};

use crate::bind::context::Context;
use crate::discover::dry_run::{self, NvccPlan};
use crate::target::arch::{Arch, CodeKind};
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;

/// The placeholder inputs.
pub(super) const CUDA_SOURCE: &str = "/gpu-build-plan/source.cu";
pub(super) const C_SOURCE: &str = "/gpu-build-plan/source.c";
pub(super) const CPP_SOURCE: &str = "/gpu-build-plan/source.cpp";
pub(super) const INPUT_OBJECT: &str = "/gpu-build-plan/source.o";

/// nvcc names its intermediates after the source's stem, in the directory given by `--keep-dir`.
pub(super) const FILE_NAME_PREFIX: &str = "source.";
const KEEP_DIRECTORY: &str = "/gpu-build-plan/kept";
const PATH_PREFIX: &str = "/gpu-build-plan/kept/source.";

/// Identifies an intermediate by the text after the source's stem, such as `compute_80.ptx`.
pub(super) type IntermediateName = String;

/// Intermediate names. In a plan with several archs, some have the arch as a prefix.
pub(super) const FATBIN: &str = "fatbin";
pub(super) const FATBIN_SOURCE: &str = "fatbin.c";
pub(super) const OBJECT: &str = "o";
pub(super) const LTO_IR: &str = "ltoir";
pub(super) const PREPROCESSED: &str = "cpp1.ii";
pub(super) const DEVICE_CODE: &str = "cudafe1.gpu";
pub(super) const STUBS: &str = "cudafe1.stub.c";
/// Contains the id from which the symbols of internal kernels are derived.
pub(super) const MODULE_ID: &str = "module_id";

/// Starts each error about a plan that cannot be replayed.
pub(super) const UNSUPPORTED: &str = "unsupported `nvcc --dryrun` output";

/// The plan for compiling one CUDA source.
pub(super) struct CompilePlan {
    pub(super) dry_run: NvccPlan,
    pub(super) fatbin_entries: Vec<FatbinEntry>,
}

/// An input of `fatbinary`.
#[derive(Clone)]
pub(super) struct FatbinEntry {
    pub(super) arch: Arch,
    pub(super) name: IntermediateName,
}

/// An argument that ends with the path of an intermediate.
pub(super) struct IntermediateArg<'a> {
    /// The text before the path, such as `--create=`.
    pub(super) prefix: &'a str,
    pub(super) name: &'a str,
}

impl CompilePlan {
    pub(super) fn from_dry_run(
        nvcc: Invocation,
        context: Context<'_>,
        log: &mut BuildLog,
    ) -> Result<Self> {
        let dry_run = run_dry_run(nvcc, CUDA_SOURCE, context)?;
        let images = iter_tokens(&dry_run).filter_map(|token| token.strip_prefix("--image3="));
        let images = images.filter(|image| !is_tile_image(image));
        let fatbin_entries: Option<Vec<_>> = images.map(FatbinEntry::parse).collect();
        let fatbin_entries = fatbin_entries.filter(|entries| !entries.is_empty()).context(
            "with these flags nvcc makes no fatbin of cubins and PTX; remove any flag that selects \
             another output, such as -ptx",
        )?;

        for message in &dry_run.messages {
            log.diagnostics.add_warning(message);
        }
        // A package manager may install files with old mtimes, but it updates their directories'.
        for variable in ["CICC_PATH", "NVVMIR_LIBRARY_DIR"] {
            if let Some(directory) = dry_run.get_variable(variable) {
                log.inputs.track_path(directory);
            }
        }
        let archs: Vec<_> = fatbin_entries.iter().map(|entry| entry.arch.clone()).collect();
        context.ensure_archs_match(&archs)?;
        Ok(Self { dry_run, fatbin_entries })
    }

    /// Returns the arguments of all runs of the host compiler's preprocessor.
    pub(super) fn list_preprocessor_args(&self) -> Vec<String> {
        let commands = self.dry_run.commands.iter().filter_map(|command| shlex::split(command));
        commands.filter(|args| args.iter().any(|arg| arg == "-E")).flatten().collect()
    }

    /// Yields the name of every intermediate, some more than once.
    pub(super) fn iter_intermediates(&self) -> impl Iterator<Item = &str> {
        iter_tokens(&self.dry_run).filter_map(parse_intermediate_name)
    }
}

impl FatbinEntry {
    /// Parses `kind=elf,sm=80,file=…`.
    fn parse(image: &str) -> Option<Self> {
        let get_field = |key| image.split(',').find_map(|field| field.strip_prefix(key));
        let code_kind = match get_field("kind=")? {
            "elf" | "nvvm" => CodeKind::Binary,
            "ptx" => CodeKind::Ptx,
            _ => return None,
        };
        let arch = Arch::parse(get_field("sm=")?).ok()?.with_code_kind(code_kind);
        Some(Self { arch, name: parse_intermediate_name(get_field("file=")?)?.to_owned() })
    }
}

impl<'a> IntermediateArg<'a> {
    pub(super) fn parse(arg: &'a str) -> Option<Self> {
        let (prefix, name) = arg.split_once(PATH_PREFIX)?;
        Some(Self { prefix, name })
    }
}

impl fmt::Display for IntermediateArg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{PATH_PREFIX}{}", self.prefix, self.name)
    }
}

/// Returns `ptx` for `compute_80.ptx`.
pub(super) fn strip_arch(name: &str) -> &str {
    match name.split_once('.') {
        Some((arch, extension)) if arch.starts_with("compute_") => extension,
        _ => name,
    }
}

pub(super) fn iter_intermediate_names(command: &Invocation) -> impl Iterator<Item = &str> {
    command.args.iter().filter_map(|arg| parse_intermediate_name(arg))
}

pub(super) fn parse_intermediate_name(arg: &str) -> Option<&str> {
    Some(IntermediateArg::parse(arg)?.name)
}

/// `input` is one of the placeholder inputs.
pub(super) fn run_dry_run(nvcc: Invocation, input: &str, context: Context<'_>) -> Result<NvccPlan> {
    let output_name = if context.config.mode.has_host_side { OBJECT } else { FATBIN };
    let command = nvcc
        .args([dry_run::NVCC_FLAG, "--keep", "--keep-dir", KEEP_DIRECTORY, input])
        .args(["-o", &format!("{PATH_PREFIX}{output_name}")]);
    let output = context
        .get_machine()
        .run_dry_run(&command)
        .context("nvcc rejects this build's flags, archs or host compiler")?;
    Ok(NvccPlan::parse(&output))
}

/// Tile kernels are in a second fatbin, which only the host object contains.
fn is_tile_image(image: &str) -> bool {
    image.starts_with("kind=tileir,") || image.ends_with(".tile.cubin")
}

/// Splits without shell rules. That suffices to find placeholder paths, even in an unsupported
/// plan.
fn iter_tokens(plan: &NvccPlan) -> impl Iterator<Item = &str> {
    plan.commands.iter().flat_map(|command| command.split([' ', '"']))
}
