//! Selects the variant that can replace a source build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::options::{self, PLATFORM_OPTIONS, UnitRef};
use super::outputs::{self, InstalledOutputs, Outputs};
use super::record::{self, Record, Table};
use super::requirements::LinkedLibraries;
use super::roots::Roots;
use super::{archs, inputs, variables, write};
use crate::cache::store::Store;
use crate::configure::{Config, CudaRuntime, Env, LinkOptions};
use crate::discover::runtime::{self, InstalledToolkit};
use crate::discover::{self, Installation, search};
use crate::job::BuildLayout;
use crate::target::Kind;
use crate::target::arch::{self, Arch};
use crate::util::build_log::BuildLog;

/// Compares variants with one build and this machine.
pub(crate) struct Selector<'a> {
    pub(super) config: &'a Config,
    pub(super) env: &'a Env,
    pub(super) layout: BuildLayout,
    pub(super) roots: Roots<'a>,
    pub(super) link_options: LinkOptions,
    pub(super) options: Table,
    pub(super) units: BTreeMap<String, UnitRef<'a>>,
    /// The installed toolkits of the build's kinds.
    pub(super) toolkits: Vec<InstalledToolkit>,
}

/// A variant that matches the build, and whose files are intact.
pub(crate) struct Variant {
    pub(super) name: String,
    pub(super) record: Record,
    outputs: Outputs,
    /// The recorded archs, for each element of `Config::variants`.
    pub(crate) archs: Vec<Vec<Arch>>,
}

impl<'a> Selector<'a> {
    pub(crate) fn new(config: &'a Config, env: &'a Env, log: &mut BuildLog) -> Result<Self> {
        let roots = Roots::new(config);
        let link_options = LinkOptions::new(&config.package, env)?;
        let mut toolkits = Vec::new();
        if config.skip_variable.is_none() {
            let store = Store::open(&config.execution.cache, log);
            for kind in list_gpu_kinds(config) {
                toolkits.extend(runtime::find_installed_toolkit(kind, config, env, &store, log));
            }
        }
        Ok(Self {
            options: options::describe_build(config, &link_options, &roots),
            units: options::list_units(config, &roots),
            layout: BuildLayout::new(config),
            config,
            env,
            roots,
            link_options,
            toolkits,
        })
    }

    /// Returns the variant to use, or an error with each variant's first difference.
    pub(crate) fn select_usable(&self, directory: &Path, log: &mut BuildLog) -> Result<Variant> {
        self.select_variant(directory, log, |record, log| {
            // A skipped build takes only the API, which the sources and options determine.
            if self.config.skip_variable.is_some() {
                return Ok(());
            }
            variables::ensure_neutral(self.config, self.env)?;
            self.ensure_archs_covered(record)?;
            self.ensure_compatible_toolkits(record, log)
        })
    }

    /// Returns the variant that the installed toolchains built.
    pub(crate) fn select_reproducible(
        &self,
        directory: &Path,
        log: &mut BuildLog,
    ) -> Result<Variant> {
        let toolchains = write::describe_toolchains(self)?;
        self.select_variant(directory, log, |record, _| {
            ensure!(
                record.units.len() == self.units.len(),
                "it has more kinds than GPU_BUILD_KINDS allows"
            );
            let describe = |toolchains: &[record::Toolchain]| {
                let compilers = toolchains.iter().map(|toolchain| toolchain.compilers.clone());
                Table::from([("compilers".to_owned(), Vec::from_iter(compilers).concat())])
            };
            options::ensure_equal(
                &describe(&record.toolchains),
                &describe(&toolchains),
                "this machine",
            )
        })
    }

    pub(crate) fn list_installations(&self) -> Vec<Installation> {
        self.toolkits.iter().map(|toolkit| toolkit.installation.clone()).collect()
    }

    pub(crate) fn install_variant(&self, variant: Variant) -> Result<InstalledOutputs> {
        variant.outputs.install(self.config, &self.layout)
    }

    /// Fails unless the sources, options and other inputs are those of `record`.
    pub(super) fn ensure_same_build(&self, record: &Record, log: &mut BuildLog) -> Result<()> {
        let [recorded, actual] = [&record.options, &self.options].map(|options| {
            let mut options = options.clone();
            if self.config.skip_variable.is_some() {
                options.retain(|name, _| !PLATFORM_OPTIONS.contains(&name.as_str()));
            }
            options
        });
        options::ensure_equal(&recorded, &actual, "the build")?;
        for (name, unit) in &self.units {
            let recorded = record.units.get(name).with_context(|| format!("it lacks {name}"))?;
            let actual = options::describe_unit(unit, &recorded.archs, &self.roots);
            options::ensure_equal(&recorded.options, &actual.options, name)?;
        }
        // Further images are harmless, but further objects would need their runtime.
        if let Some(name) = record.units.keys().find(|name| !self.units.contains_key(*name)) {
            ensure!(!self.config.mode.has_host_side, "it has {name:?}, which this build excludes");
        }
        inputs::ensure_unchanged(&record.inputs, &self.roots, log)
    }

    pub(super) fn with_linked_libraries<T>(
        &self,
        operation: impl FnOnce(LinkedLibraries<'_>) -> T,
    ) -> T {
        let Self { config, env, link_options, .. } = self;
        operation(LinkedLibraries {
            config,
            env,
            link_options,
            installations: &self.list_installations(),
        })
    }

    fn select_variant(
        &self,
        directory: &Path,
        log: &mut BuildLog,
        ensure_suitable: impl Fn(&Record, &mut BuildLog) -> Result<()>,
    ) -> Result<Variant> {
        log.inputs.track_path(directory);
        let mut differences = BTreeMap::new();
        let mut records = Vec::new();
        for (name, path) in list_variants(directory) {
            match read_record(&path) {
                Ok(record) => records.push((name, record)),
                Err(error) => _ = differences.insert(name, error),
            }
        }
        // Without a toolkit nothing is known about the driver, and older code needs an older one.
        records.sort_by_cached_key(|(_, record)| {
            Vec::from_iter(record.toolchains.iter().map(|toolchain| toolchain.version))
        });
        if !self.toolkits.is_empty() {
            records.reverse();
        }

        for (name, record) in records {
            let outputs = self.ensure_same_build(&record, log).and_then(|()| {
                ensure_suitable(&record, log)?;
                Outputs::read(&directory.join(&name), &record.outputs, self.config, &self.layout)
            });
            match outputs {
                Ok(outputs) => {
                    return Ok(Variant {
                        archs: self.list_recorded_archs(&record),
                        name,
                        record,
                        outputs,
                    });
                }
                Err(error) => _ = differences.insert(name, error),
            }
        }
        ensure!(!differences.is_empty(), "{} has no prebuilt results", directory.display());
        let lines = differences.iter().map(|(name, error)| format!("\n  {name:?}: {error:#}"));
        bail!("no prebuilt result in {} matches:{}", directory.display(), String::from_iter(lines))
    }

    fn list_recorded_archs(&self, record: &Record) -> Vec<Vec<Arch>> {
        let mut archs = vec![Vec::new(); self.config.variants.len()];
        for (name, unit) in &self.units {
            archs[unit.variant_id.0].clone_from(&record.units[name].archs);
        }
        archs
    }

    fn ensure_archs_covered(&self, record: &Record) -> Result<()> {
        // Requests such as `all` mean what they would for the installed compiler, or the recorded one.
        let mut supported_archs = Vec::new();
        for toolchain in &record.toolchains {
            let compiler =
                self.find_toolkit(toolchain.kind).and_then(|toolkit| toolkit.compiler.as_ref());
            supported_archs.extend_from_slice(&toolchain.supported_archs);
            supported_archs
                .extend(compiler.iter().flat_map(|compiler| compiler.supported_archs.clone()));
        }
        let supported_archs = arch::sort_unique(supported_archs);
        let log = &mut BuildLog::default();
        let requested =
            discover::resolve_local_archs(self.config, &supported_archs, self.env, log)?;
        for (name, unit) in &self.units {
            if let Some(selection) = &self.config.variants[unit.variant_id].archs {
                let recorded = &record.units[name].archs;
                archs::ensure_covered(&requested[unit.variant_id], selection, recorded, name)?;
            }
        }
        Ok(())
    }

    fn ensure_compatible_toolkits(&self, record: &Record, log: &mut BuildLog) -> Result<()> {
        let has_host_side = self.config.mode.has_host_side;
        for kind in list_gpu_kinds(self.config) {
            let toolchain = record.toolchains.iter().find(|toolchain| toolchain.kind == kind);
            let (major, _) =
                toolchain.with_context(|| format!("it has no {kind} toolchain"))?.version;
            let Some(toolkit) = self.find_toolkit(kind) else {
                let is_linked_by_application =
                    kind == Kind::Cuda && self.link_options.cuda_runtime == CudaRuntime::None;
                ensure!(
                    !has_host_side || is_linked_by_application,
                    "its objects need the runtime library of {kind} {major}, which was not found; \
                     install it, and name its directory in LIBRARY_PATH. A directory without \
                     `libcudart_static.a` needs GPU_BUILD_CUDART=shared"
                );
                continue;
            };
            let (installed_major, _) = toolkit.installation.version;
            ensure!(
                installed_major == major || installed_major > major && !has_host_side,
                "it was built with {kind} {major}, but {kind} {installed_major} is installed"
            );
        }
        if has_host_side {
            self.with_linked_libraries(|libraries| {
                libraries.ensure_satisfied(&record.requirements, log)
            })?;
        }
        Ok(())
    }

    pub(super) fn find_toolkit(&self, kind: Kind) -> Option<&InstalledToolkit> {
        self.toolkits.iter().find(|toolkit| toolkit.installation.kind == kind)
    }
}

pub(super) fn list_gpu_kinds(config: &Config) -> Vec<Kind> {
    let is_active = |kind: &Kind| config.iter_variants(*kind).next().is_some();
    [Kind::Cuda, Kind::Hip].into_iter().filter(is_active).collect()
}

/// Returns the path of each variant by name.
pub(super) fn list_variants(directory: &Path) -> BTreeMap<String, PathBuf> {
    let names = search::list_file_names(directory).into_iter();
    let variants = names.map(|name| (name.clone(), directory.join(name)));
    variants.filter(|(_, path)| path.is_dir() && !path.is_symlink()).collect()
}

pub(super) fn read_record(variant_directory: &Path) -> Result<Record> {
    Record::parse(&outputs::read_stored_file(variant_directory, record::FILE_NAME)?)
}
