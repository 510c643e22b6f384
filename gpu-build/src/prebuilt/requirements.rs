//! Records what a library's objects need from other libraries, and checks that those can supply it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::record::Table;
use crate::configure::{Config, CudaRuntime, Env, LinkOptions};
use crate::discover::{Installation, runtime};
use crate::formats::library_symbols::{self, ArchiveSymbols, ExportedSymbol};
use crate::target::Kind;
use crate::util::build_log::BuildLog;
use crate::util::files;

/// The libraries of glibc and libstdc++. Their requirements are symbol versions.
const SYSTEM_LIBRARIES: [&str; 3] = ["libc.so.6", "libm.so.6", LIBSTDCXX];
const LIBSTDCXX: &str = "libstdc++.so.6";

/// The libraries that a build's objects would be linked with on this machine.
pub(super) struct LinkedLibraries<'a> {
    pub(super) config: &'a Config,
    pub(super) env: &'a Env,
    pub(super) link_options: &'a LinkOptions,
    pub(super) installations: &'a [Installation],
}

impl LinkedLibraries<'_> {
    /// `archives` contain the objects.
    pub(super) fn record_requirements(&self, archives: &[&[u8]]) -> Result<Table> {
        let mut used_symbols = HashSet::new();
        for archive in archives {
            used_symbols.extend(ArchiveSymbols::parse(archive)?.undefined);
        }
        let mut requirements = Table::new();
        for (name, path) in self.find_libraries()? {
            let library = files::read_file(&path)?;
            let mut exports = library_symbols::list_exported_symbols(&library)?;
            exports.retain(|symbol| used_symbols.contains(symbol.name));
            let mut values = match SYSTEM_LIBRARIES.contains(&name) {
                true => list_required_versions(&exports),
                false => exports.iter().map(|symbol| to_text(symbol.name)).collect(),
            };
            if name == LIBSTDCXX {
                // A newer compiler on an old distribution links these from a static library.
                let exported: HashSet<_> = exports.iter().map(|symbol| symbol.name).collect();
                let others = used_symbols.iter().filter(|name| !exported.contains(&name[..]));
                values.extend(others.map(|name| to_text(name)).filter(|name| is_in_std(name)));
            }
            requirements.insert(name.to_owned(), values.into_iter().collect());
        }
        requirements.retain(|_, values| !values.is_empty());
        Ok(requirements)
    }

    pub(super) fn ensure_satisfied(&self, requirements: &Table, log: &mut BuildLog) -> Result<()> {
        for (name, path) in self.find_libraries()? {
            let Some(required) = requirements.get(name) else { continue };
            log.inputs.track_path(&path);
            let library = files::read_file(&path)?;
            let exports = library_symbols::list_exported_symbols(&library)
                .with_context(|| format!("cannot parse {}", path.display()))?;
            let available: HashSet<_> =
                exports.iter().flat_map(|symbol| [Some(symbol.name), symbol.version]).collect();
            let is_missing = |value: &&String| !available.contains(&Some(value.as_bytes()));
            if let Some(missing) = required.iter().find(is_missing) {
                bail!("the objects require {missing:?}, which {} lacks", path.display());
            }
        }
        Ok(())
    }

    /// Returns each library's file, by its name in a record.
    fn find_libraries(&self) -> Result<BTreeMap<&'static str, PathBuf>> {
        let mut paths = BTreeMap::new();
        if self.config.package.target.ends_with("-linux-gnu") {
            for name in SYSTEM_LIBRARIES {
                let path = runtime::find_system_library(name, self.config, self.env);
                paths.extend(path.map(|path| (name, path)));
            }
        }
        for installation in self.installations {
            let name = match (installation.kind, self.link_options.cuda_runtime) {
                (Kind::Cuda, CudaRuntime::None) => continue,
                (Kind::Cuda, CudaRuntime::Static) => "cudart_static",
                (Kind::Cuda, CudaRuntime::Shared) => "cudart",
                (Kind::Hip | Kind::OpenMp, _) => "amdhip64",
            };
            paths.insert(installation.kind.as_str(), installation.find_library(name)?);
        }
        Ok(paths)
    }
}

/// Returns the newest version in each series, such as `GLIBCXX_`, that introduced one of `symbols`.
fn list_required_versions(symbols: &[ExportedSymbol<'_>]) -> BTreeSet<String> {
    let mut oldest_by_symbol = BTreeMap::new();
    for symbol in symbols {
        let Some(version) = symbol.version.map(to_text).as_deref().and_then(SymbolVersion::parse)
        else {
            continue;
        };
        let oldest = oldest_by_symbol.entry(symbol.name).or_insert_with(|| version.clone());
        *oldest = version.min(oldest.clone());
    }
    // A later entry of a series replaces an earlier one.
    let versions = BTreeSet::from_iter(oldest_by_symbol.into_values()).into_iter();
    let newest_by_series: BTreeMap<_, _> =
        versions.map(|version| (version.series, version.text)).collect();
    newest_by_series.into_values().collect()
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct SymbolVersion {
    series: String,
    numbers: Vec<u32>,
    text: String,
}

impl SymbolVersion {
    fn parse(text: &str) -> Option<Self> {
        let (series, numbers) = text.rsplit_once('_')?;
        let numbers =
            numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        Some(Self { series: series.to_owned(), numbers, text: text.to_owned() })
    }
}

fn is_in_std(mangled_name: &str) -> bool {
    ["_ZSt", "_ZNSt", "_ZNKSt"].iter().any(|prefix| mangled_name.starts_with(prefix))
}

fn to_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn required_version_is_newest_that_introduced_a_symbol() {
        let symbols = [
            ("pthread_create", "GLIBC_2.34"),
            ("pthread_create", "GLIBC_2.2.5"),
            ("getrandom", "GLIBC_2.25"),
            ("__ctype_b_loc", "GLIBC_2.3"),
            ("_ZdlPvm", "CXXABI_1.3.9"),
        ];
        let symbols = symbols.map(|(name, version)| ExportedSymbol {
            name: name.as_bytes(),
            version: Some(version.as_bytes()),
        });
        assert_eq!(
            Vec::from_iter(list_required_versions(&symbols)),
            ["CXXABI_1.3.9", "GLIBC_2.25"]
        );
    }
}
