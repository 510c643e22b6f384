//! Runs probes: short commands whose output describes a tool.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{dry_run, search};
use crate::cache::probe::{self, ProbeCache, ProbeCacheEntry, ProbeKey, ProbeResult};
use crate::configure::Package;
use crate::util::invocation::{self, Invocation};
use crate::util::os;

/// Runs `command` and returns its stdout followed by its stderr. Fails if the command does.
pub(crate) fn run_probe(command: &Invocation) -> Result<String> {
    let (status, text) = probe::capture_output(command)?;
    if !status.success() {
        // The commands that a dry run printed before it failed would obscure the error.
        let messages: Vec<_> = text.lines().filter(|line| !dry_run::is_plan_line(line)).collect();
        bail!("{} failed ({status}):\n{}", command.program.display(), messages.join("\n"));
    }
    Ok(text)
}

/// Runs probes through the cache, since even a dry run starts a compiler or two.
pub(super) struct Prober<'a> {
    cache: Option<ProbeCache<'a>>,
    /// Receives the temporary files that clang's dry run does not delete.
    temporary_directory: Option<&'a Path>,
}

impl<'a> Prober<'a> {
    pub(super) fn new(cache: Option<ProbeCache<'a>>, package: &'a Package) -> Self {
        let is_usable =
            package.is_built_by_cargo && !invocation::is_llvm_template(&package.out_dir);
        Self { cache, temporary_directory: is_usable.then_some(&package.out_dir) }
    }

    /// Caches the output if `command` succeeds.
    pub(super) fn run_cached(&self, command: &Invocation) -> Result<String> {
        self.run_with_cache(command, |_| false)
    }

    /// For a test compile that some compilers are expected to fail. Also caches a compile error.
    pub(super) fn run_test_compile(&self, command: &Invocation) -> Result<String> {
        // Any other failure may be transient: a missing tool can be installed.
        let is_compile_error = |message: &str| {
            message.contains(" generated when compiling") && !message.contains("not found")
        };
        self.run_with_cache(command, is_compile_error)
    }

    pub(super) fn run_uncached(&self, command: &Invocation) -> Result<String> {
        match self.temporary_directory {
            Some(directory) if command.has_arg(dry_run::CLANG_FLAG) => {
                run_probe(&command.clone().env("TMPDIR", &directory.to_string_lossy()))
            }
            _ => run_probe(command),
        }
    }

    fn run_with_cache(
        &self,
        command: &Invocation,
        is_permanent_failure: impl Fn(&str) -> bool,
    ) -> Result<String> {
        let Some(entry) = self.find_cache_entry(command) else { return self.run_uncached(command) };
        match entry.read_result() {
            Some(ProbeResult::Success(output)) => return Ok(output),
            Some(ProbeResult::Failure(message)) => bail!(message),
            None => {}
        }
        let result = self.run_uncached(command);
        match &result {
            Ok(output) => entry.write_result(&ProbeResult::Success(output.clone())),
            Err(error) => {
                let message = format!("{error:#}");
                if is_permanent_failure(&message) {
                    entry.write_result(&ProbeResult::Failure(message));
                }
            }
        }
        result
    }

    fn find_cache_entry(&self, command: &Invocation) -> Option<ProbeCacheEntry<'a>> {
        let cache = self.cache.as_ref()?;
        let host_compiler = find_joined_values(command, "-ccbin=").next();
        // nvcc's plan depends on the host compiler, which is unknown if the user's flags select it.
        if host_compiler.is_none() && command.has_arg(dry_run::NVCC_FLAG) {
            return None;
        }
        let is_clang_dry_run = command.has_arg(dry_run::CLANG_FLAG);
        let inspected_paths =
            if is_clang_dry_run { list_clang_inputs(command) } else { Vec::new() };
        cache.find_entry(&ProbeKey { command, host_compiler, inspected_paths })
    }
}

/// The paths by which clang's driver selects its configuration, libraries and CUDA version.
fn list_clang_inputs(clang: &Invocation) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for gcc_root in ["/usr/lib/gcc", "/usr/lib/gcc-cross", "/usr/lib64/gcc"].map(Path::new) {
        paths.extend(search::list_file_names(gcc_root).into_iter().map(|name| gcc_root.join(name)));
    }
    paths.sort();
    paths.push(os::real_path(&clang.program).unwrap_or_default().with_file_name(""));
    paths.push("/opt/rh".into());
    paths.extend(find_joined_values(clang, "--cuda-path=").map(|root| root.join("bin/ptxas")));
    // HIP's device link has a step for each library that exists.
    let library_dirs =
        find_joined_values(clang, "-L").chain(clang.find_values("-L").map(Path::new));
    let library_dirs = library_dirs.filter(|path| !path.as_os_str().is_empty());
    paths.extend(library_dirs.map(|path| clang.working_directory.join(path)));
    paths
}

fn find_joined_values<'a>(
    command: &'a Invocation,
    prefix: &'a str,
) -> impl Iterator<Item = &'a Path> {
    command.args.iter().filter_map(move |arg| arg.strip_prefix(prefix)).map(Path::new)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{env, fs, process};

    use super::*;
    use crate::cache::CacheSettings;
    use crate::cache::store::Store;
    use crate::util::build_log::BuildLog;
    use crate::util::digest::Digest;

    /// Runs `test` with a new cache, and a function that creates a shell command. The command
    /// prints its process id, so its output differs on every run.
    fn with_prober(name: &str, test: impl FnOnce(&Prober<'_>, &dyn Fn(&str) -> Invocation)) {
        let directory = env::temp_dir().join(format!("gpu-build-{name}-{}", process::id()));
        let settings = CacheSettings {
            is_enabled: true,
            shared_directory: None,
            max_size: u64::MAX,
            local_directory: directory.clone(),
        };
        let store = Store::open(&settings, &mut BuildLog::default());
        let cache = ProbeCache::new(&store, Digest::from_bytes(""));
        let create_command = |script: &str| {
            Invocation::new("/bin/sh", &directory).args(["-c", &format!("echo $$; {script}")])
        };
        test(&Prober { cache: Some(cache), temporary_directory: None }, &create_command);
        fs::remove_dir_all(&directory).unwrap();
    }

    #[test]
    fn output_is_cached_by_arguments_and_variables() {
        with_prober("probe-output", |prober, create_command| {
            let run = |command: Invocation| prober.run_cached(&command).unwrap();
            let output = run(create_command("true"));
            assert_eq!(run(create_command("true")), output);
            assert_ne!(run(create_command("true").arg("extra")), output);
            assert_ne!(run(create_command("true").env("NAME", "value")), output);
        });
    }

    #[test]
    fn only_a_compile_error_of_a_test_compile_is_cached() {
        with_prober("probe-failure", |prober, create_command| {
            let run =
                |script| prober.run_test_compile(&create_command(script)).unwrap_err().to_string();
            let compile_error = "echo 1 error generated when compiling; false";
            assert_eq!(run(compile_error), run(compile_error));
            assert_ne!(run("false"), run("false"));
        });
    }
}
