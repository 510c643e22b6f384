//! What a job does, as plain data.

use std::path::PathBuf;

use super::builtin::locations::LocationFiles;
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::digest::Digest;
use crate::util::invocation::Invocation;

#[derive(Debug)]
pub(crate) enum Task {
    Command(Invocation),
    Builtin(BuiltinTask),
}

/// A task that runs in this process. Every field is part of its cache key.
#[derive(Debug)]
pub(crate) enum BuiltinTask {
    /// Writes a module's interface, from its code for each arch.
    Reflect {
        module: String,
        codes: Vec<ArchCode>,
        /// The digest of the signatures file, against which the interface is verified.
        signatures: Digest,
        output: PathBuf,
    },
    /// Writes the queries for the layouts of the types that one compiler pass declares.
    WriteTypeQueries { declaration_files: DeclarationFiles, output: PathBuf },
    /// Wraps nvcc's launch `stubs` with assertions that their parameter sizes match `images`.
    WriteHostAssertions { stubs: PathBuf, images: KernelImages, output: PathBuf },
    /// Writes the queries for the sizes of the kernels' parameters in clang's host pass.
    WriteHostQueries { images: KernelImages, output: PathBuf },
    /// Compares the `results` of those queries with `images`.
    CheckHostParameters { source: PathBuf, images: KernelImages, results: PathBuf },
    /// A step of `generate_bindings`.
    HostFunctions(HostFunctionTask),
    /// Embeds a fatbin and a HIP bundle in a host `object`.
    WrapImages {
        name: String,
        images: Vec<(Kind, PathBuf)>,
        /// Makes the images' symbols unique among the builds that one program links.
        unique_id: String,
        object: PathBuf,
        /// For each module in the images: the file that lists their symbols, and the module's
        /// kinds.
        image_lists: Vec<(PathBuf, Vec<Kind>)>,
    },
    /// Embeds a linked HIP `bundle` in an `object`, under the symbols that `host_objects`
    /// reference.
    ExportBundle { bundle: PathBuf, host_objects: Vec<PathBuf>, object: PathBuf },
    /// Copies clang's relocatable CUDA object, and replaces its source id with `id`.
    ReplaceSourceId { from: PathBuf, to: PathBuf, id: String },
    /// Copies an object, and marks its OpenMP offload entries so that the linker retains them.
    RetainOffloadEntries { from: PathBuf, to: PathBuf },
    /// Writes the file and line of each kernel of a module, from the outputs of its device `passes`.
    LocateKernels { passes: Vec<LocationFiles>, output: PathBuf },
    /// Copies a file as valid UTF-8, for `include_str!`.
    CopyText { from: PathBuf, to: PathBuf },
    /// Copies PTX that several archs share, and sets its target to `arch`.
    RetargetPtx { from: PathBuf, to: PathBuf, arch: Arch },
}

/// A task that reads the `extern "C"` functions of one source's host object.
#[derive(Debug)]
pub(crate) enum HostFunctionTask {
    /// Writes the queries for the records that the functions use.
    WriteQueries { object: PathBuf, output: PathBuf },
    /// Writes the functions and their types. `source` is a portable path.
    Describe { source: String, object: PathBuf, query_results: PathBuf, output: PathBuf },
    /// Warns about the `functions` whose definitions differ between the preprocessed sources.
    ComparePasses {
        source: String,
        functions: PathBuf,
        host_source: PathBuf,
        device_sources: Vec<(Arch, PathBuf)>,
    },
}

/// A module's code for one arch, and the files that describe it.
#[derive(Debug)]
pub(crate) struct ArchCode {
    pub(crate) arch: Arch,
    /// `None` if the module's kernels cannot be distinguished from others in the same image.
    pub(crate) code: Option<PathBuf>,
    /// Whether `code` contains all modules, so that only the symbols in `declaration_files` belong
    /// to this one.
    pub(crate) is_linked: bool,
    /// `None` if the build needs no types.
    pub(crate) declaration_files: Option<DeclarationFiles>,
    /// The results of the queries for the types in `declaration_files`.
    pub(crate) query_results: PathBuf,
    /// The spills that `ptxas` reported, if they were saved.
    pub(crate) resource_report: Option<PathBuf>,
}

/// The device code that the host code of one source launches.
#[derive(Clone, Debug)]
pub(crate) struct KernelImages {
    pub(crate) files: Vec<(Arch, PathBuf)>,
    /// If `files` are linked from several sources: the object that names this source's kernels.
    pub(crate) host_object: Option<PathBuf>,
}

/// The compiler outputs that declare a source's types.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum DeclarationFiles {
    Nvcc {
        /// The device code, lowered to C.
        device: PathBuf,
        stubs: PathBuf,
        /// Only the queries depend on it, so [`list_paths`](Self::list_paths) omits it.
        preprocessed: PathBuf,
    },
    /// LLVM assembly with debug information.
    Llvm(PathBuf),
}

impl BuiltinTask {
    pub(super) fn get_tool_name(&self) -> &'static str {
        match self {
            Self::Reflect { .. } => "describe",
            Self::WriteTypeQueries { .. } | Self::WriteHostQueries { .. } => "write-queries",
            Self::WriteHostAssertions { .. } | Self::CheckHostParameters { .. } => {
                "check-parameters"
            }
            Self::HostFunctions(HostFunctionTask::WriteQueries { .. }) => "write-queries",
            Self::HostFunctions(HostFunctionTask::Describe { .. }) => "describe-functions",
            Self::HostFunctions(HostFunctionTask::ComparePasses { .. }) => "compare-passes",
            Self::WrapImages { .. } | Self::ExportBundle { .. } => "wrapper",
            Self::ReplaceSourceId { .. } => "rename",
            Self::RetainOffloadEntries { .. } => "retain",
            Self::LocateKernels { .. } => "locate",
            Self::CopyText { .. } => "copy",
            Self::RetargetPtx { .. } => "retarget",
        }
    }
}

impl KernelImages {
    pub(crate) fn list_paths(&self) -> Vec<PathBuf> {
        self.files.iter().map(|(_, file)| file).chain(&self.host_object).cloned().collect()
    }
}

impl DeclarationFiles {
    pub(crate) fn list_paths(&self) -> Vec<PathBuf> {
        match self {
            Self::Nvcc { device, stubs, preprocessed: _ } => vec![device.clone(), stubs.clone()],
            Self::Llvm(ir) => vec![ir.clone()],
        }
    }
}
