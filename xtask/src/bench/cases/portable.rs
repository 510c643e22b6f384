//! A complete `cargo build` of candle-kernels on a machine that has never compiled it, against the
//! crate's own build with cudaforge.
//!
//! Each cold build takes minutes, so it runs once, whatever the round count.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::bench::context::{BenchContext, Peer};
use crate::scratch::{BuildResult, CargoCommand, Package};
use crate::{candle, tools};

const CRATE_NAME: &str = "candle-kernels";
const COMPUTE_CAPABILITY: &str = "80";

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let peer = Checkout::from_published_crate("bench-candle-cudaforge")?;
    peer.package.fetch_dependencies()?;
    let (peer_time, _) = peer.time_clean_build(peer.prepare_build(context.nvcc))?;
    let compare_with_peer = |label, gpu_build: &dyn Fn() -> Result<Duration>| {
        context.compare_times(label, gpu_build, [Peer::new("cudaforge", || Ok(peer_time))])
    };

    let author = Checkout::from_ported_crate("bench-candle-author")?;
    let (cold_time, cold_build) = author.time_clean_build(author.prepare_build(context.nvcc))?;
    compare_with_peer("cold", &|| Ok(cold_time))?;

    let archive = author.package.root.with_extension("tar");
    run_tar("-cf", &archive, &author.package.get_cache_directory())?;
    println!("the cache's archive has {:.0} MB", archive.metadata()?.len() as f64 / 1e6);
    compare_with_peer("restored cache, reinstalled toolkit", &|| {
        time_restored_build(&archive, context.nvcc, &cold_build)
    })?;

    let write = author.prepare_build(context.nvcc).env("GPU_BUILD_WRITE_PREBUILT", CRATE_NAME);
    let source_build = write.expect_success()?;
    println!(
        "{}",
        source_build.stderr.lines().rfind(|line| line.contains("limit")).unwrap_or_default()
    );
    compare_with_peer("prebuilt", &|| time_prebuilt_build(&author, context.nvcc, &source_build))
}

/// The cache is empty, and only the toolkit's libraries are available.
fn time_prebuilt_build(
    author: &Checkout,
    nvcc: &Path,
    source_build: &BuildResult,
) -> Result<Duration> {
    let checkout = Checkout::from_ported_crate("bench-candle-prebuilt")?;
    let [source, destination] = [author, &checkout].map(|side| side.package.root.join("prebuilt"));
    tools::copy_directory(&source, &destination)?;
    let cargo = checkout.prepare_build(Path::new("/missing"));
    let (duration, build) =
        checkout.time_clean_build(cargo.env("LIBRARY_PATH", nvcc.with_file_name("../lib")))?;
    ensure_same_archives(&build, source_build)?;
    Ok(duration)
}

/// The checkout, the target directory, the cache and the toolkit all have new paths and inodes.
fn time_restored_build(archive: &Path, nvcc: &Path, cold_build: &BuildResult) -> Result<Duration> {
    let checkout = Checkout::from_ported_crate("bench-candle-restored")?;
    let toolkit = Package::new("bench-candle-toolkit")?.root.join("cuda");
    let original_toolkit = nvcc.ancestors().nth(2).context("nvcc is not in a `bin` directory")?;
    tools::copy_directory(original_toolkit, &toolkit)?;
    let cache_directory = checkout.package.get_cache_directory();
    fs::create_dir_all(&cache_directory)?;
    run_tar("-xf", archive, &cache_directory)?;

    let cargo = checkout.prepare_build(&toolkit.join("bin/nvcc"));
    let (duration, build) = checkout.time_clean_build(cargo)?;
    fs::remove_dir_all(toolkit)?;
    ensure_same_archives(&build, cold_build)?;
    Ok(duration)
}

/// A copy of candle-kernels with its own target directory and cache.
struct Checkout {
    package: Package,
}

impl Checkout {
    fn from_published_crate(directory: &str) -> Result<Self> {
        let package = Package::new(directory)?;
        tools::copy_directory(&candle::fetch_crate(CRATE_NAME)?, &package.root)?;
        package.append_to_manifest("\n[workspace]")?;
        // As in a dependent's build, cargo then selects the newest cudaforge.
        fs::remove_file(package.root.join("Cargo.lock"))?;
        Ok(Self { package })
    }

    fn from_ported_crate(directory: &str) -> Result<Self> {
        let checkout = Self::from_published_crate(directory)?;
        let root = &checkout.package.root;
        candle::port_kernels_crate(root)?;
        fs::copy(crate::get_workspace_root().join("Cargo.lock"), root.join("Cargo.lock"))?;
        checkout.package.fetch_dependencies()?;
        Ok(checkout)
    }

    /// Returns `cargo build` with the default `dev` profile.
    fn prepare_build(&self, nvcc: &Path) -> CargoCommand {
        let mut cargo = self.package.prepare_cargo("build");
        cargo.command.env_remove("CARGO_PROFILE_DEV_DEBUG");
        cargo
            .env("CARGO_TARGET_DIR", self.package.root.join("target"))
            .env("NVCC", nvcc)
            .env("CUDA_COMPUTE_CAP", COMPUTE_CAPABILITY)
            .env("GPU_BUILD_ARCHS", format!("sm_{COMPUTE_CAPABILITY}"))
    }

    fn time_clean_build(&self, cargo: CargoCommand) -> Result<(Duration, BuildResult)> {
        let target_directory = self.package.root.join("target");
        ensure!(!target_directory.exists(), "{} is not empty", target_directory.display());
        let start_time = Instant::now();
        let build = cargo.expect_success()?;
        Ok((start_time.elapsed(), build))
    }
}

/// Compares the archives of each of the crate's builds.
fn ensure_same_archives(build: &BuildResult, reference: &BuildResult) -> Result<()> {
    let mut archive_count = 0;
    for directory in fs::read_dir(reference.out_dir.join("gpu-build"))? {
        for file in fs::read_dir(directory?.path())? {
            let reference_path = file?.path();
            if reference_path.extension().is_some_and(|extension| extension == "a") {
                let path = build.out_dir.join(reference_path.strip_prefix(&reference.out_dir)?);
                ensure!(
                    fs::read(&path)? == fs::read(&reference_path)?,
                    "{} differs",
                    path.display()
                );
                archive_count += 1;
            }
        }
    }
    ensure!(archive_count == 2, "expected 2 archives, found {archive_count}");
    Ok(())
}

fn run_tar(mode: &str, archive: &Path, directory: &Path) -> Result<()> {
    tools::run_command(Command::new("tar").arg(mode).arg(archive).arg("-C").arg(directory).arg("."))
}
