//! A complete `cargo build` of candle's modules, including the time to compile Rust code.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::bench::context::{BenchContext, Peer};
use crate::bench::module_sources::{ModuleSources, WarmSccacheBuild};
use crate::bench::ninja::NinjaBuild;
use crate::bench::workloads::{self, FOUR_ARCHS};
use crate::scratch::Package;
use crate::vendor;

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let package = Package::new("bench-cargo")?;
    let sources = ModuleSources::new(&package, "kernels")?;
    package.write_build_script(&sources.format_embed_statement(&FOUR_ARCHS))?;
    package.write_main("")?;
    let gpu_build = TimedPackage { package, nvcc: context.nvcc };

    let peer_sources = ModuleSources::new(&Package::new("bench-cargo-sources")?, "kernels")?;
    let ninja = peer_sources.create_ninja_build(context, &FOUR_ARCHS)?;
    let peer = TimedPackage::from_ninja_build(context, "bench-cargo-ninja", &ninja, &peer_sources)?;
    context.compare_times(
        "cold",
        || {
            gpu_build.package.clear_cache()?;
            gpu_build.time_clean_build()
        },
        [Peer::new("ninja", || {
            ninja.remove_outputs()?;
            peer.time_clean_build()
        })],
    )?;
    let executable = gpu_build.get_target_directory().join("debug/bench-cargo");
    vendor::ensure_same_sass(&executable, &ninja.outputs)?;

    context.compare_times(
        "a comment added to the shared header",
        || {
            sources.add_header_comment()?;
            gpu_build.time_incremental_build()
        },
        [Peer::new("ninja", || {
            peer_sources.add_header_comment()?;
            peer.time_incremental_build()
        })],
    )?;
    compare_with_sccache(context, &gpu_build, &peer_sources)
}

fn compare_with_sccache(
    context: &BenchContext<'_>,
    gpu_build: &TimedPackage<'_>,
    peer_sources: &ModuleSources,
) -> Result<()> {
    let sccache = WarmSccacheBuild::new(context, peer_sources)?;
    let ninja = &sccache.ninja;
    let peer = TimedPackage::from_ninja_build(context, "bench-cargo-sccache", ninja, peer_sources)?;
    context.compare_times(
        "after `cargo clean`",
        || gpu_build.time_clean_build(),
        [Peer::new("sccache", || {
            ninja.remove_outputs()?;
            peer.time_clean_build()
        })],
    )?;
    sccache.ensure_no_cache_miss()
}

/// A package that is built in its own target directory.
struct TimedPackage<'a> {
    package: Package,
    nvcc: &'a Path,
}

impl<'a> TimedPackage<'a> {
    /// Creates a package with no dependencies that runs `ninja` in its build script and embeds the
    /// outputs.
    fn from_ninja_build(
        context: &BenchContext<'a>,
        name: &str,
        ninja: &NinjaBuild,
        sources: &ModuleSources,
    ) -> Result<Self> {
        let package = workloads::create_standalone_package(name, "")?;
        let directive = format!("cargo::rerun-if-changed={}", sources.directory.display());
        let statement = ninja.to_rust_statement();
        let build_script = format!("fn main() {{ println!({directive:?}); {statement} }}");
        package.write_file("build.rs", build_script)?;

        let mut body = String::new();
        for output in &ninja.outputs {
            body += &format!("std::hint::black_box(include_bytes!({output:?}));");
        }
        package.write_file("src/main.rs", format!("fn main() {{ {body} }}"))?;
        Ok(Self { package, nvcc: context.nvcc })
    }

    fn get_target_directory(&self) -> PathBuf {
        self.package.root.join("target")
    }

    fn time_clean_build(&self) -> Result<Duration> {
        let target_directory = self.get_target_directory();
        if target_directory.exists() {
            fs::remove_dir_all(target_directory)?;
        }
        self.time_incremental_build()
    }

    fn time_incremental_build(&self) -> Result<Duration> {
        let cargo = self
            .package
            .prepare_cargo("build")
            .env("NVCC", self.nvcc)
            .env("CARGO_TARGET_DIR", self.get_target_directory());
        let start_time = Instant::now();
        let build_result = cargo.expect_success()?;
        let duration = start_time.elapsed();
        ensure!(build_result.has_run_build_script(), "cargo did not run the build script");
        Ok(duration)
    }
}
