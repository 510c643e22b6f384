//! `Config`, the result of the configure stage, and the sequence of steps that creates it.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::languages::{KINDS_VARIABLE, LanguageSelector};
use super::variant_factory::VariantFactory;
use super::{
    BuildMode, Env, ExecutionOptions, Language, Module, OutputKind, Package, PrebuiltMode,
    PrebuiltOptions, Source, Variant, VariantId, graph_flags, inputs, modules,
};
use crate::options::{BuildSpec, CudaOptions, HipOptions, OpenMpOptions};
use crate::target::Kind;
use crate::util::build_log::BuildLog;
use crate::util::digest::compute_short_digest;

/// The validated configuration of one build.
#[derive(Debug)]
pub(crate) struct Config {
    pub(crate) package: Package,
    /// The argument of `embed`, `compile` or `emit`.
    pub(crate) name: String,
    pub(crate) mode: BuildMode,
    /// In the order in which build.rs first adds their sources.
    pub(crate) modules: Vec<Module>,
    /// Indexed by `VariantId`.
    pub(crate) variants: Vec<Variant>,
    /// One variant without per-file options for each kind that has a device link.
    pub(crate) link_variants: Vec<Variant>,
    /// Whether host functions are reflected. Always false unless the build calls `compile`.
    pub(crate) generates_bindings: bool,
    /// Whether each module also has its PTX as text. Always false unless the build calls `embed`.
    pub(crate) embeds_ptx: bool,
    /// The path of the signatures file. Always `None` unless the build has a typed API.
    pub(crate) signatures_path: Option<PathBuf>,
    /// The environment variable that disables compilation, if any.
    pub(crate) skip_variable: Option<&'static str>,
    /// `None` if the build neither uses nor writes prebuilt results.
    pub(crate) prebuilt: Option<PrebuiltOptions>,
    pub(crate) execution: ExecutionOptions,
    pub(crate) cuda: CudaOptions,
    pub(crate) hip: HipOptions,
    pub(crate) openmp: OpenMpOptions,
}

impl Config {
    pub(crate) fn new(
        spec: &BuildSpec,
        name: &str,
        output_kind: OutputKind,
        package: Package,
        env: &Env,
        log: &mut BuildLog,
    ) -> Result<Self> {
        validate_build_name(name)?;
        let mut spec = graph_flags::convert_to_settings(spec, env)?;
        apply_fast_variable(&mut spec, env, log)?;
        let mode = BuildMode::new(&spec, output_kind)?;

        let mut config = Self::without_sources(&spec, name, mode, package, env)?;
        config.add_modules(&spec, log)?;
        config.add_variants(&spec, env, log)?;
        config.generates_bindings = spec.generates_bindings && output_kind == OutputKind::Library;
        config.embeds_ptx = spec.embeds_ptx && output_kind == OutputKind::Modules;
        ensure!(
            !(config.embeds_ptx && mode.is_relocatable),
            "`embed_ptx(true)` cannot be combined with relocatable device code, whose PTX the \
             driver cannot load without linking; remove `embed_ptx`, or `rdc` and `lto`"
        );
        if let Some(path) = &spec.signatures
            && (output_kind == OutputKind::Modules || config.generates_bindings)
        {
            config.signatures_path = Some(config.package.to_compiler_path(path)?);
        }
        config.prebuilt = PrebuiltOptions::new(&spec, &config, env)?;
        Ok(config)
    }

    /// Creates a configuration with no sources and one variant, to discover the toolchain of
    /// `kind`.
    pub(crate) fn from_kind(
        spec: &BuildSpec,
        kind: Kind,
        package: Package,
        env: &Env,
    ) -> Result<Self> {
        let spec = graph_flags::convert_to_settings(spec, env)?;
        let mode = BuildMode::new(&BuildSpec::default(), OutputKind::Library)?;
        let mut config = Self::without_sources(&spec, "", mode, package, env)?;

        let language = if kind == Kind::OpenMp { Language::OpenMpC } else { Language::Gpu(kind) };
        let factory = VariantFactory { spec: &spec, mode, package: &config.package, env };
        config.variants.push(factory.create_default_variant(language)?);
        config.prebuilt = PrebuiltOptions::new(&spec, &config, env)?;
        Ok(config)
    }

    /// Hashes `key` with the package name and build name. Versions and forks of a package get the
    /// same id, so that they share cached results. Their linked symbols differ by a content digest.
    pub(crate) fn compute_unique_id(&self, key: &str) -> String {
        compute_short_digest([&self.package.name, &self.name, key])
    }

    /// Returns the id from which compilers derive the symbols of kernels with internal linkage.
    pub(crate) fn compute_source_id(&self, source: &Source) -> String {
        let path = self.package.to_portable_path(&source.path);
        match &source.disambiguator {
            // Paths contain no control characters, so this key cannot equal the path of a source.
            Some(module_name) => self.compute_unique_id(&format!("{path}\n{module_name}")),
            None => self.compute_unique_id(&path),
        }
    }

    /// Whether host code is compiled for other machines, and so independently of cargo's profile.
    pub(crate) fn is_compiled_for_publishing(&self) -> bool {
        self.prebuilt.as_ref().is_some_and(|prebuilt| prebuilt.mode != PrebuiltMode::Use)
    }

    pub(crate) fn iter_sources(&self) -> impl Iterator<Item = &Source> {
        self.modules.iter().flat_map(|module| &module.sources)
    }

    /// Iterates over the variants of `kind`, with their ids.
    pub(crate) fn iter_variants(&self, kind: Kind) -> impl Iterator<Item = (VariantId, &Variant)> {
        self.variants
            .iter()
            .enumerate()
            .filter(move |(_, variant)| variant.language.get_kind() == Some(kind))
            .map(|(index, variant)| (VariantId(index), variant))
    }

    fn without_sources(
        spec: &BuildSpec,
        name: &str,
        mode: BuildMode,
        package: Package,
        env: &Env,
    ) -> Result<Self> {
        let execution = ExecutionOptions::new(spec.launcher.as_deref(), name, &package, env)?;
        let skip_variable = find_skip_variable(env)?;
        if skip_variable.is_none() {
            validate_target(spec, mode, &package)?;
        }
        Ok(Self {
            package,
            name: name.to_owned(),
            mode,
            modules: Vec::new(),
            variants: Vec::new(),
            link_variants: Vec::new(),
            generates_bindings: false,
            embeds_ptx: false,
            signatures_path: None,
            skip_variable,
            prebuilt: None,
            execution,
            cuda: spec.cuda.clone(),
            hip: spec.hip.clone(),
            openmp: spec.openmp.clone(),
        })
    }

    fn add_modules(&mut self, spec: &BuildSpec, log: &mut BuildLog) -> Result<()> {
        let inputs = inputs::expand_inputs(spec, &self.package, log)?;
        ensure!(
            !inputs.is_empty(),
            "the build `{}` has no sources; add at least one with `file`",
            self.name
        );
        self.modules = modules::group_into_modules(inputs, self.mode, &self.package)?;
        Ok(())
    }

    fn add_variants(&mut self, spec: &BuildSpec, env: &Env, log: &mut BuildLog) -> Result<()> {
        let selector = LanguageSelector::new(spec, &self.modules, self.mode, env)?;
        let factory = VariantFactory { spec, mode: self.mode, package: &self.package, env };
        self.variants = factory.assign_source_variants(&mut self.modules, &selector)?;
        factory.add_toolkit_variants(&mut self.variants, &selector)?;
        self.link_variants = factory.create_link_variants(&self.variants)?;

        if self.variants.is_empty() && env.get_tracked(KINDS_VARIABLE).is_some() {
            let warning =
                format!("{KINDS_VARIABLE} excludes every source of the build `{}`", self.name);
            log.diagnostics.add_warning(warning);
        }
        Ok(())
    }
}

fn validate_build_name(name: &str) -> Result<()> {
    let is_valid_character = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    ensure!(
        !name.is_empty() && name.chars().all(is_valid_character),
        "{name:?} is not a valid build name; expected one or more ASCII letters, digits, `_` or `-`"
    );
    Ok(())
}

/// Rejects the settings that are not supported for Windows targets.
fn validate_target(spec: &BuildSpec, mode: BuildMode, package: &Package) -> Result<()> {
    if !package.is_for_windows() {
        return Ok(());
    }
    let setting = if mode.is_relocatable {
        "`rdc(true)`"
    } else if spec.kinds.contains(&Kind::OpenMp) {
        "`openmp(true)`"
    } else if spec.cuda.get_clang().is_some() {
        "clang as the CUDA `compiler`"
    } else {
        return Ok(());
    };
    bail!(
        "{setting} requires a Linux target, but the target is {}; remove the setting for this \
         target",
        package.target
    )
}

fn apply_fast_variable(spec: &mut BuildSpec, env: &Env, log: &mut BuildLog) -> Result<()> {
    if env.get_boolean("GPU_BUILD_FAST")? == Some(true) {
        spec.options.settings.fast_compile = Some(true);
        log.diagnostics
            .add_warning("GPU_BUILD_FAST is on: device code is compiled quickly, and runs slower");
    }
    Ok(())
}

/// Returns the variable that disables compilation. `GPU_BUILD_SKIP=off` overrides `DOCS_RS`.
fn find_skip_variable(env: &Env) -> Result<Option<&'static str>> {
    Ok(match env.get_boolean("GPU_BUILD_SKIP")? {
        Some(true) => Some("GPU_BUILD_SKIP"),
        None if env.get_tracked("DOCS_RS").is_some() => Some("DOCS_RS"),
        Some(false) | None => None,
    })
}
