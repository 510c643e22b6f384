//! The interface through which the bind stage queries this machine, and its implementation.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::host::HostTools;
use super::probe::{self, Prober};
use super::{HostCompiler, Installation};
use crate::args::{ValueKind, flag_values};
use crate::cache::probe::ProbeCache;
use crate::configure::{Config, Env, Language};
use crate::util::invocation::Invocation;
use crate::util::os;

/// All I/O of the bind stage. None of it modifies the package or the build's directory.
pub(crate) trait Machine {
    /// Returns the output of a driver's dry run, from the cache if possible.
    fn run_dry_run(&self, command: &Invocation) -> Result<String>;

    /// For a dry run that names one build's files, and so would never be reused.
    fn run_uncached_dry_run(&self, command: &Invocation) -> Result<String>;

    /// Returns the compiler for plain C or C++ sources.
    fn find_host_compiler(&self, language: Language) -> Result<HostCompiler>;

    /// Returns `program` with the host flags for a source that has device code.
    fn find_offload_host_compiler(
        &self,
        program: &Path,
        language: Language,
    ) -> Result<HostCompiler>;

    /// Returns the assembler that gcc runs.
    fn find_assembler(&self) -> Option<PathBuf>;

    fn find_archiver(&self) -> Result<PathBuf>;

    /// Resolves `program` as a shell would with `search_path` as its `PATH`.
    fn find_program(&self, program: &Path, search_path: Option<&str>) -> Option<PathBuf>;

    fn find_toolkit_library(&self, installation: &Installation, name: &str) -> Result<PathBuf>;

    /// Returns the static libraries that the `-l` flags of `linker` may refer to.
    fn find_linked_archives(&self, linker: &Invocation) -> Vec<PathBuf>;

    fn read_file(&self, path: &Path) -> Option<Vec<u8>>;

    fn is_file(&self, path: &Path) -> bool;

    /// Whether `path` exists, as any type of file.
    fn has_path(&self, path: &Path) -> bool;

    fn resolve_symlinks(&self, path: &Path) -> Result<PathBuf>;
}

/// The machine that this process runs on, as one build sees it.
pub(super) struct LocalMachine<'a> {
    pub(super) config: &'a Config,
    pub(super) env: &'a Env,
    pub(super) prober: Prober<'a>,
    pub(super) host_tools: HostTools<'a>,
}

impl<'a> LocalMachine<'a> {
    pub(super) fn new(config: &'a Config, env: &'a Env, cache: Option<ProbeCache<'a>>) -> Self {
        let prober = Prober::new(cache, &config.package);
        Self { config, env, prober, host_tools: HostTools::new(config, env) }
    }
}

impl Machine for LocalMachine<'_> {
    fn run_dry_run(&self, command: &Invocation) -> Result<String> {
        self.prober.run_cached(command)
    }

    fn run_uncached_dry_run(&self, command: &Invocation) -> Result<String> {
        probe::run_probe(command)
    }

    fn find_host_compiler(&self, language: Language) -> Result<HostCompiler> {
        self.host_tools.find_compiler(language)
    }

    fn find_offload_host_compiler(
        &self,
        program: &Path,
        language: Language,
    ) -> Result<HostCompiler> {
        self.host_tools.find_offload_compiler(program, language)
    }

    fn find_assembler(&self) -> Option<PathBuf> {
        self.env.find_program("as", &self.config.package.root)
    }

    fn find_archiver(&self) -> Result<PathBuf> {
        self.host_tools.find_archiver()
    }

    fn find_program(&self, program: &Path, search_path: Option<&str>) -> Option<PathBuf> {
        which::which_in(program, search_path, &self.config.package.root).ok()
    }

    fn find_toolkit_library(&self, installation: &Installation, name: &str) -> Result<PathBuf> {
        installation.find_library(name)
    }

    fn find_linked_archives(&self, linker: &Invocation) -> Vec<PathBuf> {
        let values = flag_values::find_flag_values(&linker.args, &linker.working_directory);
        let iter_values = |kind| values.iter().filter(move |value| value.kind == Some(kind));
        let mut archives = Vec::new();
        for library in iter_values(ValueKind::Library) {
            let file_name = match library.text.strip_prefix(':') {
                Some(file_name) => file_name.to_owned(),
                None => format!("lib{}.a", library.text),
            };
            for directory in iter_values(ValueKind::LibraryDirectory) {
                archives.push(linker.working_directory.join(&directory.text).join(&file_name));
            }
        }
        archives.retain(|archive| archive.is_file());
        archives
    }

    fn read_file(&self, path: &Path) -> Option<Vec<u8>> {
        fs::read(path).ok()
    }

    fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn has_path(&self, path: &Path) -> bool {
        path.exists()
    }

    fn resolve_symlinks(&self, path: &Path) -> Result<PathBuf> {
        Ok(os::real_path(path)?)
    }
}
