//! Takes a [`BuildSpec`] through the stages, from configuration to packaging. It prints nothing.

mod prebuilt;
mod toolkit;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub(crate) use toolkit::{ToolkitInfo, find_toolkit};

use crate::bind;
use crate::cache::store::Store;
use crate::configure::{self, Config, Env, OutputKind, Package, Source, VariantId};
use crate::discover;
use crate::formats::wrapper::ObjectFormat;
use crate::graph;
use crate::job::builtin::{self, Reflector};
use crate::job::{BuildLayout, dump};
use crate::options::BuildSpec;
use crate::package::libraries::{self, Library};
use crate::package::manifest::{self, ManifestLocation};
use crate::package::size_limit;
use crate::run::RunContext;
use crate::target::arch::{self, Arch};
use crate::util::build_log::BuildLog;
use crate::util::files;

/// Everything that a build takes from its caller besides the [`BuildSpec`].
pub(crate) struct BuildEnv {
    pub(crate) package: Package,
    pub(crate) variables: Env,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BuildResult {
    pub(crate) archs: Vec<String>,
    /// The archs of each variant.
    variant_archs: Vec<Vec<Arch>>,
    pub(crate) artifacts: Vec<PathBuf>,
    /// The sources for which no kind or arch remained.
    pub(crate) excluded_sources: Vec<PathBuf>,
    pub(crate) intermediates_directory: Option<PathBuf>,
    pub(crate) is_skipped: bool,
    pub(crate) is_prebuilt: bool,
    /// Each library precedes those that it depends on.
    pub(crate) libraries: Vec<Library>,
    /// The file of the first library, if it has host code. Otherwise only the macro's expansion
    /// refers to the libraries, and links them itself.
    pub(crate) host_archive: Option<PathBuf>,
    pub(crate) manifest: Option<ManifestLocation>,
}

pub(crate) struct BuildFailure {
    pub(crate) error: anyhow::Error,
    /// A compiler that fails does not list the headers that it read, so any edit may fix the build.
    pub(crate) has_untracked_inputs: bool,
}

pub(crate) fn run_build(
    spec: &BuildSpec,
    name: &str,
    output_kind: OutputKind,
    env: &BuildEnv,
    log: &mut BuildLog,
) -> Result<BuildResult, BuildFailure> {
    let config = Config::new(spec, name, output_kind, env.package.clone(), &env.variables, log)?;
    let variables = &env.variables;
    let result = match (&config.prebuilt, config.skip_variable) {
        (Some(options), _) => prebuilt::run_prebuilt_build(&config, options, variables, log),
        (None, Some(variable)) => return Ok(skip_build(&config, variable, variables, log)?),
        (None, None) => run_configured_build(&config, variables, log),
    };
    result.map_err(|failure| {
        let error = configure::add_origin_notes(failure.error, &config, variables);
        BuildFailure { error, ..failure }
    })
}

pub(crate) fn run_configured_build(
    config: &Config,
    env: &Env,
    log: &mut BuildLog,
) -> Result<BuildResult, BuildFailure> {
    compile_sources(config, None, env, log)
}

/// `fixed_archs` replaces the requested archs of each variant.
fn compile_sources(
    config: &Config,
    fixed_archs: Option<&[Vec<Arch>]>,
    env: &Env,
    log: &mut BuildLog,
) -> Result<BuildResult, BuildFailure> {
    let object_format = ObjectFormat::from_target(&config.package.target)?;
    log.inputs.written_paths.extend(config.execution.progress_path.clone());
    discover::inputs::track_inputs(config, log)?;
    let signatures = configure::open_signatures(config, env, log)?;
    let layout = BuildLayout::new(config);
    let store = Store::open(&config.execution.cache, log);
    let mut toolchains = discover::discover_toolchains(config, env, Some(&store), log)?;
    if let Some(archs) = fixed_archs {
        toolchains.archs = archs.to_vec();
    }
    let actions = graph::build_graph(config, &toolchains.archs);
    let job_graph =
        bind::bind_jobs(&actions, config, &toolchains, &layout, &signatures.digest, log)?;

    // The archive is the last artifact. A build whose sources are all excluded has none.
    let archive = job_graph.artifacts.last().filter(|_| config.mode.is_linked_into_crate());
    let installations = &toolchains.installations;
    let device_runtime = libraries::find_device_runtime(config, installations)?;
    log.inputs.paths.extend(device_runtime.clone().map(PathBuf::into_os_string));
    let mut libraries = Vec::new();
    if archive.is_some() {
        let has_runtime = device_runtime.is_some();
        libraries =
            libraries::list_libraries(config, installations, has_runtime, &layout, env, log)?;
    }

    files::remove_directory(&layout.directory)?;
    if config.execution.dumps_plan {
        dump::write_dump(&actions, &job_graph, &layout, log)?;
    }
    let reflector = Reflector::default();
    let run_builtin =
        &|task: &_| builtin::run_builtin(task, &reflector, &signatures, object_format);
    let result =
        RunContext { job_graph: &job_graph, config, layout: &layout, store: &store, run_builtin }
            .run_jobs(log);
    store.finish_build(result.is_ok(), log);
    result.map_err(|error| BuildFailure { error, has_untracked_inputs: true })?;

    if let Some(archive) = archive {
        size_limit::check_archive_size(archive)?;
        if config.mode.has_host_side {
            let runtime = device_runtime.as_deref().map(files::read_file).transpose()?;
            libraries::write_linked_archives(archive, runtime, &layout)?;
        }
    }
    let archs = arch::sort_unique(toolchains.archs.concat());
    let mut manifest = None;
    if config.mode.is_linked_into_crate() {
        manifest =
            Some(manifest::write_manifest(config, &layout, &libraries, &signatures, &archs, log)?);
    }
    let artifacts = job_graph.artifacts.iter().map(|path| install_artifact(path, &layout));
    let artifacts = artifacts.collect::<Result<_>>()?;
    if !config.mode.keeps_intermediates {
        files::remove_directory(&layout.work_directory)?;
    }
    Ok(BuildResult {
        archs: arch::list_names(&archs),
        artifacts,
        excluded_sources: list_excluded_sources(config, &toolchains.archs),
        variant_archs: toolchains.archs,
        intermediates_directory: config.mode.keeps_intermediates.then_some(layout.work_directory),
        is_skipped: false,
        is_prebuilt: false,
        libraries,
        host_archive: archive.filter(|_| config.mode.has_host_side).map(|_| layout.link_path),
        manifest,
    })
}

impl From<anyhow::Error> for BuildFailure {
    fn from(error: anyhow::Error) -> Self {
        Self { error, has_untracked_inputs: false }
    }
}

/// Compiles nothing. The manifest gives the macro the API of the signatures file.
fn skip_build(
    config: &Config,
    variable: &str,
    env: &Env,
    log: &mut BuildLog,
) -> Result<BuildResult> {
    discover::inputs::track_inputs(config, log)?;
    log.diagnostics.add_warning(format_skip_warning(variable, config));
    let layout = BuildLayout::new(config);
    files::remove_directory(&layout.directory)?;
    let mut result = BuildResult { is_skipped: true, ..BuildResult::default() };
    if config.mode.is_linked_into_crate() {
        let signatures = configure::open_signatures(config, env, log)?;
        result.manifest =
            Some(manifest::write_manifest(config, &layout, &[], &signatures, &[], log)?);
    }
    Ok(result)
}

fn format_skip_warning(variable: &str, config: &Config) -> String {
    format!(
        "{variable} is set, so the build `{}` has no kernels: the crate can be checked and \
         documented, but not used",
        config.name
    )
}

/// Moves an artifact out of the work directory, and returns its new path.
fn install_artifact(path: &Path, layout: &BuildLayout) -> Result<PathBuf> {
    let installed_path = layout.get_installed_path(path);
    files::rename_file(path, &installed_path)?;
    Ok(installed_path)
}

fn list_excluded_sources(config: &Config, archs: &[Vec<Arch>]) -> Vec<PathBuf> {
    let is_compiled = |&variant: &VariantId| {
        let is_host_only = config.variants[variant].archs.is_none();
        is_host_only || !archs[variant].is_empty()
    };
    let is_excluded = |source: &&Source| !source.variants.iter().any(is_compiled);
    config.iter_sources().filter(is_excluded).map(|source| source.path.clone()).collect()
}
