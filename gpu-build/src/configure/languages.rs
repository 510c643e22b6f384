//! Selects the languages that each source is compiled as.
//!
//! build.rs requests the offload kinds. `GPU_BUILD_KINDS` can remove a kind but cannot add one.

use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use super::{BuildMode, Env, Module, Source, archs, modules};
use crate::options::{BuildSpec, FileOptions};
use crate::target::{Kind, arch};

pub(super) const KINDS_VARIABLE: &str = "GPU_BUILD_KINDS";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    /// CUDA or HIP.
    Gpu(Kind),
    C,
    Cpp,
    OpenMpC,
    OpenMpCpp,
    /// A linker input, from `-lNAME` on a command line.
    Library,
}

impl Language {
    /// Returns `None` if the language has no device code.
    pub(crate) fn get_kind(self) -> Option<Kind> {
        match self {
            Self::Gpu(kind) => Some(kind),
            Self::OpenMpC | Self::OpenMpCpp => Some(Kind::OpenMp),
            Self::C | Self::Cpp | Self::Library => None,
        }
    }

    /// Returns the language that `kind` or `-x` gives the file `path`, if any. As for a `.cu` file,
    /// it is CUDA if the file may also be compiled as HIP.
    pub(super) fn from_explicit_kinds(path: &Path, options: &FileOptions) -> Result<Option<Self>> {
        let kinds = options.get_explicit_kinds(path);
        ensure!(
            !kinds.contains(&Kind::OpenMp),
            "`kind` for {} is OpenMP, which applies to all C and C++ files of a build; call \
             `openmp(true)` on the build instead",
            path.display()
        );
        let is_cu_file = path.extension().is_some_and(|extension| extension == "cu");
        let kind = kinds.iter().min().map(|&kind| if is_cu_file { Kind::Cuda } else { kind });
        Ok(kind.map(Self::Gpu))
    }

    pub(crate) fn without_openmp(self) -> Self {
        match self {
            Self::OpenMpC => Self::C,
            Self::OpenMpCpp => Self::Cpp,
            other => other,
        }
    }
}

/// One source of a module, and one language that it is compiled as.
pub(super) struct Compilation {
    /// An index into `Module::sources`.
    pub(super) source_index: usize,
    pub(super) language: Language,
}

pub(super) struct LanguageSelector {
    /// The kinds other than OpenMP that build.rs requests with `kind` or `archs`.
    requested_gpu_kinds: Vec<Kind>,
    requests_openmp: bool,
    /// The kinds that `GPU_BUILD_KINDS` allows.
    allowed_kinds: Vec<Kind>,
    /// Whether the AMD archs of the build can be meant for `.hip` or OpenMP sources only.
    has_other_amd_sources: bool,
    has_host_side: bool,
}

impl LanguageSelector {
    pub(super) fn new(
        spec: &BuildSpec,
        modules: &[Module],
        mode: BuildMode,
        env: &Env,
    ) -> Result<Self> {
        let allowed_list = env.get_tracked(KINDS_VARIABLE);
        let requests_openmp = spec.kinds.contains(&Kind::OpenMp);
        let arch_kinds = archs::list_implied_kinds(&spec.archs)?;
        ensure!(
            requests_openmp || !arch_kinds.contains(&Kind::OpenMp),
            "the arch `host` requires OpenMP; call `openmp(true)`, or remove `host` from `archs`"
        );
        let mut requested_gpu_kinds = spec.kinds.clone();
        requested_gpu_kinds.extend(arch_kinds);
        requested_gpu_kinds.retain(|kind| *kind != Kind::OpenMp);

        let allowed_kinds = match allowed_list {
            Some(list) => parse_kinds(list).with_context(|| format!("in {KINDS_VARIABLE}"))?,
            None => Kind::ALL.into(),
        };
        let has_other_amd_sources = !spec.kinds.contains(&Kind::Hip)
            && (requests_openmp || modules.iter().any(has_hip_source));
        Ok(Self {
            requested_gpu_kinds,
            requests_openmp,
            allowed_kinds,
            has_other_amd_sources,
            has_host_side: mode.has_host_side,
        })
    }

    /// Iterates over the kinds other than OpenMP that are both requested and allowed.
    pub(super) fn iter_enabled_gpu_kinds(&self) -> impl Iterator<Item = Kind> {
        self.requested_gpu_kinds.iter().copied().filter(|&kind| self.is_allowed(kind))
    }

    /// Returns the compilations of `module`, in source order. Each has a different language.
    pub(super) fn list_compilations(&self, module: &Module) -> Result<Vec<Compilation>> {
        let mut compilations = Vec::new();
        for (source_index, source) in module.sources.iter().enumerate() {
            let languages = match source.language {
                Language::Gpu(source_kind) => {
                    self.select_gpu_languages(source, source_kind, module)?
                }
                _ => self.select_host_language(source)?.into_iter().collect(),
            };
            for language in languages {
                compilations.push(Compilation { source_index, language });
            }
        }
        let hip = Language::Gpu(Kind::Hip);
        let hip_count = compilations.iter().filter(|other| other.language == hip).count();
        if self.has_host_side && compilations.len() > 1 || hip_count > 1 {
            return Err(create_duplicate_symbols_error(module));
        }
        Ok(compilations)
    }

    /// `source_kind` is the kind that the file extension of `source` implies.
    fn select_gpu_languages(
        &self,
        source: &Source,
        source_kind: Kind,
        module: &Module,
    ) -> Result<Vec<Language>> {
        let pinned_kinds = archs::list_implied_kinds(&source.options.archs)?;
        let explicit_kinds = source.options.get_explicit_kinds(&source.path);
        let mut kinds = if !explicit_kinds.is_empty() {
            select_explicit_kinds(source, explicit_kinds, &pinned_kinds)?
        } else if source_kind == Kind::Cuda {
            self.select_cu_file_kinds(&pinned_kinds, module)
        } else {
            ensure!(
                !pinned_kinds.contains(&Kind::Cuda),
                "{} is a HIP source, but is pinned to an NVIDIA arch; pin it to an AMD arch such \
                 as gfx90a, or change its extension to .cu",
                source.path.display()
            );
            vec![Kind::Hip]
        };
        kinds.retain(|&kind| self.is_allowed(kind));
        Ok(kinds.into_iter().map(Language::Gpu).collect())
    }

    /// Returns the kinds of a `.cu` file of `module`, before `GPU_BUILD_KINDS` is applied.
    fn select_cu_file_kinds(&self, pinned_kinds: &[Kind], module: &Module) -> Vec<Kind> {
        let is_pinned = !pinned_kinds.is_empty();
        let requested_kinds = if is_pinned { pinned_kinds } else { &self.requested_gpu_kinds };

        let mut kinds = Vec::new();
        if requested_kinds.is_empty() || requested_kinds.contains(&Kind::Cuda) {
            kinds.push(Kind::Cuda);
            // A library can contain the host code of a source only once.
            if self.has_host_side && self.has_other_amd_sources && !is_pinned {
                return kinds;
            }
        }
        if requested_kinds.contains(&Kind::Hip) && !has_hip_source(module) {
            kinds.push(Kind::Hip);
        }
        kinds
    }

    /// Returns the language of a C or C++ file or a library, or `None` if the build skips it.
    fn select_host_language(&self, source: &Source) -> Result<Option<Language>> {
        // The kernels of the modules would be weak symbols with equal names, which the linker
        // merges.
        ensure!(
            !self.requests_openmp || source.disambiguator.is_none(),
            "{} has several `module` names, but clang derives OpenMP kernel names from the file; \
             `#include` it from a separate source file for each module",
            source.path.display()
        );
        // If OpenMP is not allowed, the file is still compiled, and its regions run sequentially.
        let is_openmp_enabled = self.requests_openmp && self.is_allowed(Kind::OpenMp);
        Ok(match source.language {
            Language::C if is_openmp_enabled => Some(Language::OpenMpC),
            Language::Cpp if is_openmp_enabled => Some(Language::OpenMpCpp),
            language if self.has_host_side => Some(language),
            _ => None,
        })
    }

    fn is_allowed(&self, kind: Kind) -> bool {
        self.allowed_kinds.contains(&kind)
    }
}

/// Returns the distinct `explicit_kinds`, without those for which a pinned source has no arch.
fn select_explicit_kinds(
    source: &Source,
    explicit_kinds: &[Kind],
    pinned_kinds: &[Kind],
) -> Result<Vec<Kind>> {
    if let Some(kind) = pinned_kinds.iter().find(|kind| !explicit_kinds.contains(kind)) {
        bail!(
            "{} is pinned to a {kind} arch, but its `kind` or `-x` flag selects {}; change one of \
             them",
            source.path.display(),
            explicit_kinds[0]
        );
    }
    let kinds = if pinned_kinds.is_empty() { explicit_kinds } else { pinned_kinds };
    Ok(Kind::ALL.into_iter().filter(|kind| kinds.contains(kind)).collect())
}

fn parse_kinds(list: &str) -> Result<Vec<Kind>> {
    let mut kinds = Vec::new();
    for name in arch::split_list(list) {
        kinds.push(name.parse()?);
    }
    Ok(kinds)
}

fn has_hip_source(module: &Module) -> bool {
    module.sources.iter().any(|source| {
        source.language == Language::Gpu(Kind::Hip) || source.options.kinds.contains(&Kind::Hip)
    })
}

/// Returns the error for a module that would produce two host objects.
fn create_duplicate_symbols_error(module: &Module) -> Error {
    match module.sources.as_slice() {
        [first, second] => anyhow!(
            "{} and {} would both be linked and define duplicate host symbols; remove one, or if \
             their symbols differ, {}",
            first.path.display(),
            second.path.display(),
            modules::format_rename_hint(&second.path)
        ),
        sources => anyhow!(
            "{} would be compiled as both CUDA and HIP and define duplicate host symbols; list the \
             archs of only one vendor, or select one kind with {KINDS_VARIABLE}",
            sources[0].path.display()
        ),
    }
}
