//! Kernels of mistral.rs, a workload that was not used to tune gpu-build.

use std::path::PathBuf;

use anyhow::Result;

use crate::bench::context::BenchContext;
use crate::bench::ninja::{NinjaBuild, NinjaSpec};
use crate::bench::timed_script::TimedScript;
use crate::bench::workloads::{self, FOUR_ARCHS};
use crate::{candle, vendor};

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let sources = workloads::fetch_mistralrs_sources()?;
    compare_builds(context, "one small source, one arch", &sources[..1], &["sm_80"])?;
    compare_builds(context, "eight sources, four archs", &sources, &FOUR_ARCHS)
}

fn compare_builds(
    context: &BenchContext<'_>,
    label: &str,
    sources: &[PathBuf],
    archs: &[&str],
) -> Result<()> {
    let package = workloads::create_package("bench-untuned")?;
    let build_expression = candle::format_build_expression(sources, archs);
    let statement = format!(r#"{build_expression}.fast_math(true).compile("kernels");"#);
    let mut script = TimedScript::new(&package, &statement, context.nvcc)?;

    let core_count = context.core_count;
    let spec = NinjaSpec {
        sources,
        compile_command: &format!(r#""$NVCC" -t{core_count} -c --use_fast_math -Xcompiler=-fPIC"#),
        flag_sets: &[workloads::get_nvcc_flags(archs).join(" ")],
        ..NinjaSpec::default()
    };
    let mut ninja = NinjaBuild::new(context, "bench-ninja", &spec)?;
    super::compare_cold_builds(context, label, &mut script, &mut ninja)?;
    vendor::ensure_same_sass(&script.get_library_path()?, &ninja.outputs)?;

    println!("warm: {:.3} s", script.time_clean_build()?.as_secs_f64());
    script.set_env_var("GPU_BUILD_FAST", "1");
    println!("cold, in fast mode: {:.3} s", script.time_cold_build()?.as_secs_f64());
    Ok(())
}
