//! Collects the arch requests of build.rs and the environment. The discover stage resolves them.

use std::fmt;

use anyhow::{Context, Result, ensure};

use super::flags::{ArchFlags, FlagOrigin, NvccVariables};
use super::{BuildMode, Env, OutputKind};
use crate::args::Dialect;
use crate::options::{BuildSpec, FileOptions};
use crate::target::Kind;
use crate::target::arch::{self, Arch, ArchRequest, CmakeArchs, CrossAssembly};

const CMAKE_VARIABLE: &str = "CUDAARCHS";

/// The arch requests and constraints of one variant.
#[derive(Clone, Debug)]
pub(crate) struct ArchSelection {
    pub(crate) kind: Kind,
    /// The effective requests. Empty if neither build.rs nor the environment has one for `kind`.
    pub(crate) requests: Vec<ArchRequest>,
    /// The origin of `requests`.
    pub(crate) origin: ArchOrigin,
    /// The requests that are assembled from the PTX of another arch.
    pub(crate) cross_assemblies: Vec<CrossAssembly>,
    /// The requests of build.rs, even if the environment overrides them.
    pub(crate) script_requests: Vec<ArchRequest>,
    /// The `min_arch` values of the build and of the file, oldest first.
    pub(crate) min_archs: Vec<Arch>,
    /// The `min_arch` values of the file. It is not an error if they exclude every arch.
    pub(crate) file_min_archs: Vec<Arch>,
    /// False for HIP and OpenMP, and for a device-linked CUDA image, which has only machine code.
    pub(crate) allows_ptx: bool,
    /// Whether fallback PTX is added.
    pub(crate) adds_fallback_ptx: bool,
    /// Whether build.rs accepts a result without any GPU arch.
    pub(crate) allows_no_archs: bool,
}

/// The origin of a list of archs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArchOrigin {
    /// The environment variable with this name.
    Variable(&'static str),
    /// Another origin, extended by the arch flags in the variable with this name.
    ExtendedByVariable(&'static str),
    BuildScript,
    LocalGpus,
    /// The default list for a machine without a GPU.
    PortableSet,
}

/// The requests of an environment variable that overrides the archs of build.rs.
struct EnvOverride {
    variable: &'static str,
    requests: Vec<ArchRequest>,
    allows_fallback_ptx: bool,
}

impl ArchSelection {
    /// Returns `arch` with each suffix that build.rs lists for its GPU. The sources can depend on
    /// the features that a suffix enables.
    pub(crate) fn apply_listed_suffixes(&self, arch: &Arch) -> Vec<Arch> {
        let mut listed_archs = Vec::new();
        for request in &self.script_requests {
            if let ArchRequest::Exact(listed) = request {
                listed_archs.push(listed.clone());
            }
        }
        arch::inherit_suffixes(arch, &listed_archs)
    }

    pub(super) fn new(
        kind: Kind,
        mode: BuildMode,
        spec: &BuildSpec,
        file: &FileOptions,
        env: &Env,
    ) -> Result<Self> {
        let is_pinned = !file.archs.is_empty();
        let script_archs = if is_pinned { &file.archs } else { &spec.archs };
        let mut script_requests = parse_script_archs(script_archs)?;
        script_requests.retain(|request| is_request_for_kind(request, kind));

        let file_min_archs = parse_min_archs(&file.min_archs, kind)?;
        let mut min_archs = parse_min_archs(&spec.min_archs, kind)?;
        min_archs.extend_from_slice(&file_min_archs);
        min_archs.sort_by_key(Arch::to_processor);

        let embeds_linked_image =
            mode.has_device_link(kind) && mode.output_kind == OutputKind::Modules;
        let allows_ptx = kind == Kind::Cuda && !embeds_linked_image;
        let lists_host_arch = script_requests.contains(&ArchRequest::Exact(Arch::Host));
        let cross_assemblies = match kind {
            Kind::Cuda if is_pinned => file.cross_assemblies.clone(),
            Kind::Cuda => spec.cuda.vendor.cross_assemblies.clone(),
            Kind::Hip | Kind::OpenMp => Vec::new(),
        };
        let mut selection = Self {
            kind,
            requests: script_requests.clone(),
            origin: ArchOrigin::BuildScript,
            cross_assemblies,
            script_requests,
            min_archs,
            file_min_archs,
            allows_ptx,
            adds_fallback_ptx: allows_ptx && !is_pinned && !spec.cuda.vendor.no_ptx_fallback,
            allows_no_archs: spec.allows_no_archs || lists_host_arch,
        };
        let uses_nvcc = kind == Kind::Cuda && spec.cuda.get_clang().is_none();
        if !is_pinned {
            selection.apply_env_override(env)?;
            if uses_nvcc {
                selection.add_variable_flags(&NvccVariables::from_env(&spec.cuda, env), mode)?;
            }
        }
        selection.validate_cross_assemblies(uses_nvcc && !mode.has_lto)?;
        // Fallback PTX would compile the source for an arch that the flags deliberately avoid.
        selection.adds_fallback_ptx &= selection.cross_assemblies.is_empty();
        Ok(selection)
    }

    fn apply_env_override(&mut self, env: &Env) -> Result<()> {
        if let Some(env_override) = find_env_override(self.kind, self.allows_ptx, env)? {
            self.origin = ArchOrigin::Variable(env_override.variable);
            self.requests = env_override.requests;
            self.adds_fallback_ptx &= env_override.allows_fallback_ptx;
            self.cross_assemblies.clear();
        }
        Ok(())
    }

    /// As on nvcc's command line, the arch flags in its variables add to the other archs.
    fn add_variable_flags(&mut self, variables: &NvccVariables, mode: BuildMode) -> Result<()> {
        for list in variables.iter_lists() {
            let FlagOrigin::Variable(variable) = list.origin else { continue };
            let flags = ArchFlags::parse(&Dialect::Nvcc.parse_args(&list.tokens), &list.origin)?;
            if flags.archs.is_empty() {
                continue;
            }
            ensure!(
                mode.has_lto || !flags.has_lto,
                "an `lto_` arch from {variable} requires `lto(true)` in build.rs; enable that, or \
                 name an `sm_` arch"
            );
            self.origin = match self.requests[..] {
                [] => ArchOrigin::Variable(variable),
                _ => ArchOrigin::ExtendedByVariable(variable),
            };
            self.requests.extend(arch::parse_list(&flags.archs.join(" "))?);
            self.cross_assemblies.extend(flags.cross_assemblies);
        }
        Ok(())
    }

    /// A source has one device pass per arch, so all requests for an arch must name the same PTX.
    fn validate_cross_assemblies(&self, is_supported: bool) -> Result<()> {
        let origin = self.origin;
        for assembly @ CrossAssembly { ptx, binary } in &self.cross_assemblies {
            let flag = format!("-gencode arch={ptx},code={binary}");
            ensure!(
                is_supported,
                "{origin} has the flag `{flag}`, but with clang or `lto`, each arch is compiled \
                 from its own PTX; name {binary} with `arch` instead"
            );
            let is_for_pass = |request: &&ArchRequest| matches!(request, ArchRequest::Exact(arch) if arch.to_binary() == *binary);
            let request_count = self.requests.iter().filter(is_for_pass).count();
            let flag_count =
                self.cross_assemblies.iter().filter(|other| *other == assembly).count();
            ensure!(
                request_count == flag_count,
                "{origin} has the flag `{flag}`, but also requests {binary} or its PTX from another \
                 virtual arch; remove one of the two"
            );
        }
        Ok(())
    }
}

impl fmt::Display for ArchOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Variable(name) => name,
            Self::ExtendedByVariable(name) => return write!(f, "{name} or another arch setting"),
            Self::BuildScript => "`archs` in build.rs",
            Self::LocalGpus => "this machine's GPU",
            Self::PortableSet => "the portable set",
        })
    }
}

/// Returns the kinds that the arguments of `archs` imply. `native` and `all` imply none.
pub(super) fn list_implied_kinds(arch_lists: &[String]) -> Result<Vec<Kind>> {
    Ok(parse_script_archs(arch_lists)?.iter().filter_map(get_implied_kind).collect())
}

fn parse_script_archs(arch_lists: &[String]) -> Result<Vec<ArchRequest>> {
    arch::parse_list(&arch_lists.join(" ")).context("in `archs`")
}

/// Parses the arguments of `min_arch`, and returns those that apply to `kind`.
fn parse_min_archs(names: &[String], kind: Kind) -> Result<Vec<Arch>> {
    let mut min_archs = Vec::new();
    for name in names {
        let arch = Arch::parse(name).context("in `min_arch`")?;
        if kind.supports_arch(&arch) {
            min_archs.push(arch);
        }
    }
    Ok(min_archs)
}

/// Returns the requests of the first variable, in order of precedence, that has any for `kind`.
fn find_env_override(kind: Kind, allows_ptx: bool, env: &Env) -> Result<Option<EnvOverride>> {
    let variables: &[&str] = match kind {
        Kind::Cuda => &["GPU_BUILD_ARCHS", CMAKE_VARIABLE, "CUDA_COMPUTE_CAP"],
        Kind::Hip | Kind::OpenMp => &["GPU_BUILD_ARCHS"],
    };
    for &variable in variables {
        let Some(value) = env.get_tracked(variable) else { continue };
        let parsed = if variable == CMAKE_VARIABLE {
            CmakeArchs::parse(value, allows_ptx).map(|archs| (archs.requests, !archs.excludes_ptx))
        } else {
            arch::parse_list(value).map(|requests| (requests, true))
        };
        let (mut requests, allows_fallback_ptx) =
            parsed.with_context(|| format!("in {variable}"))?;
        requests.retain(|request| is_request_for_kind(request, kind));
        if !requests.is_empty() {
            return Ok(Some(EnvOverride { variable, requests, allows_fallback_ptx }));
        }
    }
    Ok(None)
}

fn get_implied_kind(request: &ArchRequest) -> Option<Kind> {
    match request {
        ArchRequest::Exact(arch) => Some(arch.get_kind()),
        ArchRequest::AllMajor => Some(Kind::Cuda),
        ArchRequest::Native | ArchRequest::All => None,
    }
}

fn is_request_for_kind(request: &ArchRequest, kind: Kind) -> bool {
    match request {
        ArchRequest::Exact(arch) => kind.supports_arch(arch),
        ArchRequest::Native => true,
        // clang cannot list the archs that it supports for OpenMP offloading.
        ArchRequest::All => kind != Kind::OpenMp,
        ArchRequest::AllMajor => kind == Kind::Cuda,
    }
}
