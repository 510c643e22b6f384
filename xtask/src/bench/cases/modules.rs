//! candle's modules: cold builds, warm builds, and rebuilds after an edit.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::bench::context::{BenchContext, Peer};
use crate::bench::module_sources::{ModuleSources, WarmSccacheBuild};
use crate::bench::ninja::NinjaBuild;
use crate::bench::timed_script::TimedScript;
use crate::bench::workloads::FOUR_ARCHS;
use crate::scratch::Package;
use crate::{candle, vendor};

const EIGHT_ARCHS: [&str; 8] =
    ["sm_75", "sm_80", "sm_86", "sm_87", "sm_89", "sm_90", "sm_100", "sm_120"];

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let package = Package::new("bench-modules")?;
    package.add_cudarc()?;
    let mut builds = ModuleBuilds::new(context, &package, &FOUR_ARCHS)?;
    builds.compare_cold_builds()?;
    let kernel_count = candle::count_typed_kernels(builds.script.get_last_result()?)?;
    println!("typed: all {kernel_count} kernels, with no opaque type");

    builds.compare_warm_builds()?;
    builds.compare_rebuilds(
        "a comment added to the shared header",
        ModuleSources::add_header_comment,
    )?;
    builds.compare_rebuilds("one small source edited", ModuleSources::add_kernel)?;
    let manifest = builds.script.get_last_result()?.read_manifest()?;
    ensure!(manifest.to_string().contains("added_"), "the added kernel is not in the manifest");
    print_bindings_time(&package, context.nvcc)
}

pub(super) fn run_archs_case(context: &BenchContext<'_>) -> Result<()> {
    let package = Package::new("bench-modules-archs")?;
    ModuleBuilds::new(context, &package, &EIGHT_ARCHS)?.compare_cold_builds()
}

/// The builds of the modules by gpu-build and by ninja.
struct ModuleBuilds<'a> {
    context: &'a BenchContext<'a>,
    package: &'a Package,
    sources: ModuleSources,
    script: TimedScript<'a>,
    peer_sources: ModuleSources,
    ninja: NinjaBuild,
}

impl<'a> ModuleBuilds<'a> {
    fn new(context: &'a BenchContext<'a>, package: &'a Package, archs: &[&str]) -> Result<Self> {
        let sources = ModuleSources::new(package, "kernels")?;
        let script = create_script(package, &sources, archs, context.nvcc)?;
        let peer_sources = ModuleSources::new(package, "peer-kernels")?;
        let ninja = peer_sources.create_ninja_build(context, archs)?;
        Ok(Self { context, package, sources, script, peer_sources, ninja })
    }

    /// Compares the time, the image size and the machine code.
    fn compare_cold_builds(&mut self) -> Result<()> {
        super::compare_cold_builds(self.context, "cold", &mut self.script, &mut self.ninja)?;

        let executable = &self.script.get_last_result()?.executable;
        let megabytes = vendor::read_section(executable, ".nv_fatbin")?.len() as f64 / 1e6;
        let mut peer_bytes = 0;
        for fatbin in &self.ninja.outputs {
            peer_bytes += fatbin.metadata()?.len();
        }
        let peer_megabytes = peer_bytes as f64 / 1e6;
        let ratio = peer_megabytes / megabytes;
        println!(
            "size: gpu-build {megabytes:.1} MB, nvcc {peer_megabytes:.1} MB: {ratio:.1}x smaller"
        );
        vendor::ensure_same_sass(executable, &self.ninja.outputs)
    }

    fn compare_warm_builds(&mut self) -> Result<()> {
        let context = self.context;
        let mut sccache = WarmSccacheBuild::new(context, &self.peer_sources)?;
        let mut compare_with_sccache = |label: &str, script: &mut TimedScript<'_>| {
            let peer = Peer::new("sccache", || sccache.ninja.time_clean_build());
            context.compare_times(label, || script.time_clean_build(), [peer])
        };
        compare_with_sccache("after `cargo clean`", &mut self.script)?;

        let checkout = Package::from_directory("bench-modules-checkout", "bench-modules", "0.1.0")?;
        let sources = ModuleSources::new(&checkout, "kernels")?;
        let mut script = create_script(&checkout, &sources, &FOUR_ARCHS, context.nvcc)?;
        script.set_env_var("GPU_BUILD_CACHE_DIR", self.package.get_cache_directory());
        // In a shared target directory, cargo would treat both checkouts as the same package.
        script.set_env_var("CARGO_TARGET_DIR", checkout.root.join("target"));
        compare_with_sccache("in another directory", &mut script)?;

        script.select_release_profile();
        compare_with_sccache("in another profile", &mut script)?;
        sccache.ensure_no_cache_miss()
    }

    /// Compares incremental builds, and applies `edit` to the sources before each one.
    fn compare_rebuilds(
        &mut self,
        label: &str,
        edit: fn(&ModuleSources) -> Result<()>,
    ) -> Result<()> {
        self.context.compare_times(
            label,
            || {
                edit(&self.sources)?;
                self.script.time_incremental_build()
            },
            [Peer::new("ninja", || {
                edit(&self.peer_sources)?;
                self.ninja.time_incremental_build()
            })],
        )
    }
}

fn create_script<'a>(
    package: &'a Package,
    sources: &ModuleSources,
    archs: &[&str],
    nvcc: &Path,
) -> Result<TimedScript<'a>> {
    package.write_main("")?;
    TimedScript::new(package, &sources.format_embed_statement(archs), nvcc)
}

/// Prints the time that the typed bindings add to each `cargo check`.
fn print_bindings_time(package: &Package, nvcc: &Path) -> Result<()> {
    let time_check = |module_body: &str| -> Result<Duration> {
        let main = format!("mod kernels {{ {module_body} }}\nfn main() {{}}");
        package.write_file("src/main.rs", main)?;
        let start_time = Instant::now();
        package.prepare_cargo("check").env("NVCC", nvcc).expect_success()?;
        Ok(start_time.elapsed())
    };
    // The first run also checks the dependencies and reruns the build script.
    time_check("")?;
    let baseline_time = time_check("")?;
    let total_time =
        time_check(r#"gpu_build_macros::include_kernels!("kernels", runtime = cudarc);"#)?;
    let seconds = total_time.as_secs_f64() - baseline_time.as_secs_f64();
    println!("expanding and checking the bindings: {seconds:.2} s");
    Ok(())
}
