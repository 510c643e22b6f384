//! A build script that measures its own duration, which excludes the time to compile Rust code.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, process};

use anyhow::{Context, Result, ensure};

use crate::scratch::{BuildResult, Package};

/// Changing `BENCH_RUN` makes cargo rerun the script without recompiling it.
const SCRIPT_TEMPLATE: &str = r#"
    println!("cargo::rerun-if-env-changed=BENCH_RUN");
    let out_dir = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
    if std::env::var("BENCH_RUN").is_ok_and(|run| run.starts_with("clean")) {
        std::fs::remove_dir_all(&out_dir).unwrap();
        std::fs::create_dir(&out_dir).unwrap();
    }
    let start = std::time::Instant::now();
    STATEMENT
    std::fs::write(out_dir.join("seconds"), start.elapsed().as_secs_f64().to_string()).unwrap();
    std::fs::write(out_dir.join("status"), std::fs::read("/proc/self/status").unwrap()).unwrap();"#;

pub(super) struct TimedScript<'a> {
    package: &'a Package,
    cargo_args: &'static str,
    env_vars: Vec<(&'static str, OsString)>,
    run_count: usize,
    last_result: Option<BuildResult>,
}

#[derive(Default)]
struct ToolStats {
    job_count: usize,
    seconds: f64,
}

impl<'a> TimedScript<'a> {
    /// Writes a build script for `package` that times `statement`, which can use `out_dir`.
    pub(super) fn new(package: &'a Package, statement: &str, nvcc: &Path) -> Result<Self> {
        package.write_build_script(&SCRIPT_TEMPLATE.replace("STATEMENT", statement))?;
        Ok(Self {
            package,
            cargo_args: "build",
            env_vars: vec![("NVCC", nvcc.into())],
            run_count: 0,
            last_result: None,
        })
    }

    pub(super) fn set_env_var(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.env_vars.push((name, value.into()));
    }

    pub(super) fn select_release_profile(&mut self) {
        self.cargo_args = "build --release";
    }

    /// Builds with an empty cache and an empty `OUT_DIR`.
    pub(super) fn time_cold_build(&mut self) -> Result<Duration> {
        self.package.clear_cache()?;
        self.time_clean_build()
    }

    /// Builds with an empty `OUT_DIR`, as after `cargo clean`.
    pub(super) fn time_clean_build(&mut self) -> Result<Duration> {
        self.run_script("clean")
    }

    /// Builds with the cache and the `OUT_DIR` of the previous run.
    pub(super) fn time_incremental_build(&mut self) -> Result<Duration> {
        self.run_script("incremental")
    }

    pub(super) fn get_last_result(&self) -> Result<&BuildResult> {
        self.last_result.as_ref().context("the build script has not run yet")
    }

    /// Returns the static library that `compile("kernels")` wrote in the last run.
    pub(super) fn get_library_path(&self) -> Result<PathBuf> {
        Ok(self.get_last_result()?.get_kernels_directory().join("libkernels.a"))
    }

    /// Returns the peak resident set size of the last run, excluding its child processes.
    pub(super) fn read_peak_megabytes(&self) -> Result<f64> {
        let status = fs::read_to_string(self.get_last_result()?.out_dir.join("status"))?;
        let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        let kilobytes: f64 = field.context("/proc/self/status has no `VmHWM`")?.trim().parse()?;
        Ok(kilobytes / 1e3)
    }

    /// Prints the job count and the total time of each tool in the last run.
    pub(super) fn print_job_stats(&self) -> Result<()> {
        let mut stats_by_tool = BTreeMap::<String, ToolStats>::new();
        for job in self.get_last_result()?.read_jobs()? {
            let stats = stats_by_tool.entry(job["tool"].to_string()).or_default();
            stats.job_count += 1;
            stats.seconds += job["seconds"].as_f64().unwrap_or_default();
        }
        let mut entries = Vec::new();
        for (tool, stats) in stats_by_tool {
            entries.push(format!("{} {tool} {:.1} s", stats.job_count, stats.seconds));
        }
        println!("jobs: {}", entries.join(", "));
        Ok(())
    }

    fn run_script(&mut self, mode: &str) -> Result<Duration> {
        self.run_count += 1;
        let run_id = format!("{mode} {} {}", process::id(), self.run_count);
        let mut cargo = self.package.prepare_cargo(self.cargo_args).env("BENCH_RUN", run_id);
        cargo.command.envs(self.env_vars.iter().cloned());
        let build_result = cargo.expect_success()?;
        ensure!(build_result.has_run_build_script(), "cargo did not run the build script");

        let seconds = fs::read_to_string(build_result.out_dir.join("seconds"))?.parse()?;
        self.last_result = Some(build_result);
        Ok(Duration::from_secs_f64(seconds))
    }
}
