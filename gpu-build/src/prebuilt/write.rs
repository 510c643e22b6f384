//! Turns a finished source build into a variant, to store it or to compare it with a stored one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::outputs::Outputs;
use super::record::{self, Record, Toolchain};
use super::select::{self, Selector, Variant};
use super::{inputs, options, variables};
use crate::args::{ValueKind, flag_values};
use crate::configure::{Config, Env, Pass};
use crate::discover::{probe, search};
use crate::package::libraries;
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::digest::compute_short_digest;
use crate::util::invocation::Invocation;
use crate::util::{OUT_DIR_PLACEHOLDER, files};

/// The size limit of a compressed crate on crates.io.
const REGISTRY_LIMIT_BYTES: u64 = 10 << 20;

/// The result of a source build, in the stored form.
pub(crate) struct Snapshot {
    record: Record,
    outputs: Outputs,
}

/// Fails if the result would depend on something that a record cannot describe.
pub(crate) fn ensure_portable(config: &Config, env: &Env) -> Result<()> {
    let context = "a prebuilt result must not depend on this machine";
    variables::ensure_unset(config, env).context(context)?;
    ensure!(
        config.iter_variants(Kind::OpenMp).next().is_none(),
        "OpenMP cannot be prebuilt, since its objects need the runtime of the compiler that built them"
    );
    for variant in &config.variants {
        ensure!(
            variant.resolve_settings(&Pass::Host).fast_compile != Some(true),
            "GPU_BUILD_FAST would store slow kernels; unset it"
        );
        let flags = Vec::from_iter(variant.iter_flags());
        for value in flag_values::find_flag_values(&flags, &config.package.root) {
            let is_opaque =
                matches!(value.kind, Some(ValueKind::ResponseFile | ValueKind::InputDirectory));
            if is_opaque || value.text == "native" {
                bail!("{context}, but a flag in build.rs has the value `{}`", value.text);
            }
        }
    }
    Ok(())
}

impl Snapshot {
    /// `archs` has the archs that were built for each element of `Config::variants`.
    pub(crate) fn new(
        selector: &Selector<'_>,
        archs: &[Vec<Arch>],
        log: &BuildLog,
    ) -> Result<Self> {
        let Selector { config, roots, layout, .. } = selector;
        let device_runtime =
            libraries::find_device_runtime(config, &selector.list_installations())?;
        let outputs = Outputs::collect(config, layout, device_runtime.as_deref())?;
        let mut requirements = record::Table::new();
        if config.mode.has_host_side {
            let archives = outputs.list_archives();
            requirements =
                selector.with_linked_libraries(|linked| linked.record_requirements(&archives))?;
        }
        let units = selector.units.iter().map(|(name, unit)| {
            (name.clone(), options::describe_unit(unit, &archs[unit.variant_id], roots))
        });
        let record = Record {
            options: selector.options.clone(),
            units: units.collect(),
            inputs: inputs::record_inputs(&log.inputs, &config.package.root, roots)?,
            toolchains: describe_toolchains(selector)?,
            requirements,
            outputs: outputs.compute_digests(),
        };
        Ok(Self { record, outputs })
    }

    /// Stores the variant in `directory`, in place of one with the same toolchains and options.
    pub(crate) fn store(
        &self,
        selector: &Selector<'_>,
        directory: &Path,
        log: &mut BuildLog,
    ) -> Result<()> {
        let variant_directory = directory.join(self.format_name(selector));
        let record_text = self.record.to_text();
        let mut old_names = search::list_file_names(&variant_directory);
        for (name, bytes) in
            self.outputs.iter_files().chain([(record::FILE_NAME, record_text.as_bytes())])
        {
            let path = variant_directory.join(name);
            // Cargo watches the file, so a new mtime would rerun the build script in every build.
            if fs::read(&path).ok().as_deref() != Some(bytes) {
                files::write_file(&path, bytes)?;
            }
            old_names.retain(|old_name| old_name != name);
        }
        for name in old_names.iter().filter(|name| name.ends_with(".ptx") || name.ends_with(".a")) {
            fs::remove_file(variant_directory.join(name))?;
        }
        log.inputs.track_path(directory);
        log.diagnostics.add_warning(format_size_report(&variant_directory, directory));

        for difference in list_outdated_variants(selector, directory) {
            log.diagnostics.add_warning(difference);
        }
        Ok(())
    }

    /// Fails unless `variant` has the same files and inputs, and is the one that a build would use.
    /// Also fails if another variant in `directory` is outdated.
    pub(crate) fn verify(
        &self,
        variant: &Variant,
        selector: &Selector<'_>,
        directory: &Path,
        log: &mut BuildLog,
    ) -> Result<()> {
        let Variant { name, record, .. } = variant;
        if let Ok(Variant { name: used_name, .. }) = selector.select_usable(directory, log) {
            ensure!(
                used_name == *name,
                "this machine's builds use the prebuilt variant {used_name:?}, but its compilers can \
                 reproduce only {name:?}"
            );
        }
        if let Some(difference) = list_outdated_variants(selector, directory).pop() {
            bail!(difference);
        }
        for file_name in self.record.outputs.keys().chain(record.outputs.keys()) {
            ensure!(
                self.record.outputs.get(file_name) == record.outputs.get(file_name),
                "{file_name:?} of the prebuilt variant {name:?} differs from the result of its sources"
            );
        }
        if let Some(path) =
            self.record.inputs.files.keys().find(|path| !record.inputs.files.contains_key(*path))
        {
            bail!("the prebuilt variant {name:?} does not list its input {path}");
        }
        log.diagnostics.add_warning(format!(
            "the prebuilt variant {name:?} is byte-identical to the result of its sources"
        ));
        Ok(())
    }

    /// Returns a name such as `x86_64-unknown-linux-gnu-cuda13-0123abcd`.
    fn format_name(&self, selector: &Selector<'_>) -> String {
        let mut name = selector.config.package.target.clone();
        for Toolchain { kind, version: (major, _), .. } in &self.record.toolchains {
            name += &format!("-{}{major}", kind.as_str());
        }
        // Cargo features select options and generated files. The archs are omitted, so that new ones replace the old.
        let mut parts = Vec::from_iter(self.record.options.values().flatten().cloned());
        for (unit_name, unit) in &self.record.units {
            parts.push(unit_name.clone());
            for (pass, values) in &unit.options {
                parts.extend(values.iter().chain([pass]).cloned());
            }
        }
        let generated_files = self.record.inputs.files.iter();
        let generated_files =
            generated_files.filter(|(path, _)| path.starts_with(OUT_DIR_PLACEHOLDER));
        parts.extend(generated_files.map(|(_, digest)| digest.clone()));
        format!("{name}-{}", &compute_short_digest(parts)[..8])
    }
}

/// Describes each variant that is corrupt, or that was built from other files of the package. Files
/// outside the package can differ between cargo features.
fn list_outdated_variants(selector: &Selector<'_>, directory: &Path) -> Vec<String> {
    let check_package_files = |mut record: Record| {
        record.inputs.files.retain(|path, _| path.starts_with("./"));
        record.inputs.searched_directories.retain(|path| path.starts_with('.'));
        inputs::ensure_unchanged(&record.inputs, &selector.roots, &mut BuildLog::default())
    };
    let describe = |(name, path): (String, PathBuf)| {
        let error = select::read_record(&path).and_then(check_package_files).err()?;
        Some(format!(
            "the prebuilt variant {name:?} is outdated: {error:#}; write it again or delete it"
        ))
    };
    select::list_variants(directory).into_iter().filter_map(describe).collect()
}

pub(super) fn describe_toolchains(selector: &Selector<'_>) -> Result<Vec<Toolchain>> {
    let mut toolchains = Vec::new();
    for kind in select::list_gpu_kinds(selector.config) {
        let toolkit = selector.find_toolkit(kind);
        let (toolkit, compiler) =
            toolkit.and_then(|toolkit| Some((toolkit, toolkit.compiler.as_ref()?))).with_context(
                || format!("no {kind} compiler was found; `gpu-build doctor` shows why"),
            )?;
        let mut compilers = Vec::new();
        for program in compiler.programs.iter().filter(|program| program.is_file()) {
            let command = Invocation::new(program, &selector.config.package.root).arg("--version");
            // MSVC has no such flag.
            let output = probe::run_probe(&command).unwrap_or_default();
            let mut lines = output.lines();
            let line = lines.clone().find(|line| line.contains(", release ")).or(lines.next());
            compilers.extend(line.map(str::to_owned));
        }
        let version @ (major, minor) = toolkit.installation.version;
        compilers.push(format!("{kind} {major}.{minor}"));
        toolchains.push(Toolchain {
            kind,
            version,
            compilers,
            supported_archs: compiler.supported_archs.clone(),
        });
    }
    Ok(toolchains)
}

/// `build_directory` contains `variant_directory`, and its parent contains every build's variants.
fn format_size_report(variant_directory: &Path, build_directory: &Path) -> String {
    let to_mebibytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let total_bytes = measure_tree(build_directory.parent().unwrap_or(build_directory));
    let advice = match total_bytes > REGISTRY_LIMIT_BYTES {
        true => "; if `cargo package` does not compress it enough, move it into a data crate",
        false => "",
    };
    format!(
        "wrote {} ({:.1} MiB). The prebuilt directory has {:.1} MiB, and crates.io's limit is {:.0} MiB{advice}",
        variant_directory.display(),
        to_mebibytes(measure_tree(variant_directory)),
        to_mebibytes(total_bytes),
        to_mebibytes(REGISTRY_LIMIT_BYTES)
    )
}

/// Returns the size of the files at or below `path`, without following symlinks.
fn measure_tree(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => {
            search::list_file_names(path).iter().map(|name| measure_tree(&path.join(name))).sum()
        }
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    }
}
