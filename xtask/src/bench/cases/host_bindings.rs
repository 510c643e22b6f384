//! The cost of `generate_bindings` in a cold `compile`.

use std::path::PathBuf;

use anyhow::Result;

use super::library::SOURCES;
use crate::bench::context::{BenchContext, Peer};
use crate::bench::timed_script::TimedScript;
use crate::bench::workloads;
use crate::candle;
use crate::scratch::Package;

const SMALL_SOURCE_COUNT: usize = 8;

/// Measures candle's library, and sources so small that the host pass is half of their cost.
pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let sources = candle::fetch_sources(&SOURCES)?;
    compare_builds(context, "candle", &candle::format_build_expression(&sources, &["sm_80"]))?;

    let package = workloads::create_package("bench-launchers")?;
    for (label, arch, parameter) in [
        ("small CUDA sources", "sm_80", "float scale"),
        ("small HIP sources", "gfx90a", "float scale"),
        ("small CUDA sources, each with a struct", "sm_80", "Scale scale"),
    ] {
        let sources = write_launchers(&package, parameter)?;
        compare_builds(context, label, &format!("Build::new().files({sources:?}).arch({arch:?})"))?;
    }
    Ok(())
}

fn compare_builds(context: &BenchContext<'_>, label: &str, build_expression: &str) -> Result<()> {
    let package = workloads::create_package("bench-bindings")?;
    let peer_package = workloads::create_package("bench-no-bindings")?;
    let create_script = |package, is_enabled: bool| {
        let statement =
            format!(r#"{build_expression}.generate_bindings({is_enabled}).compile("kernels");"#);
        let mut script = TimedScript::new(package, &statement, context.nvcc)?;
        // Only then do the bindings add debug information to the host code.
        script.select_release_profile();
        anyhow::Ok(script)
    };
    let mut script = create_script(&package, true)?;
    let mut peer_script = create_script(&peer_package, false)?;
    let peer = Peer::new("without bindings", || peer_script.time_cold_build());
    context.compare_times(label, || script.time_cold_build(), [peer])?;
    script.print_job_stats()
}

fn write_launchers(package: &Package, parameter: &str) -> Result<Vec<PathBuf>> {
    let mut sources = Vec::new();
    for index in 0..SMALL_SOURCE_COUNT {
        let code = format!(
            "struct Scale {{ float value; __device__ operator float() const {{ return value; }} }};\n\
             static __global__ void multiply(float* x, {parameter}) {{ x[threadIdx.x] *= scale; }}\n\
             extern \"C\" void launch_{index}(float* x, int count, {parameter}) {{\n\
             multiply<<<1, count>>>(x, scale);\n}}\n"
        );
        sources.push(package.write_file(&format!("k{index}.cu"), code)?);
    }
    Ok(sources)
}
