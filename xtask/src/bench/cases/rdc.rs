//! Relocatable device code, against ninja with the device link step of nvcc or clang.

use anyhow::Result;

use crate::bench::context::BenchContext;
use crate::bench::ninja::{NinjaBuild, NinjaSpec};
use crate::bench::timed_script::TimedScript;
use crate::bench::workloads::{self, HIP_ARCHS, TWO_ARCHS};
use crate::scratch::Package;
use crate::{candle, vendor};

const CUDA_SOURCE_COUNT: usize = 5;

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let package = workloads::create_package("bench-rdc")?;
    compare_cuda_builds(context, &package)?;
    compare_hip_builds(context, &package)
}

fn compare_cuda_builds(context: &BenchContext<'_>, package: &Package) -> Result<()> {
    let sources = &workloads::fetch_mistralrs_sources()?[..CUDA_SOURCE_COUNT];
    let build_expression = candle::format_build_expression(sources, &TWO_ARCHS);
    let statement = format!(r#"{build_expression}.rdc(true).compile("kernels");"#);
    let mut script = TimedScript::new(package, &statement, context.nvcc)?;

    let gencode_flags = vendor::get_gencode_flags_with_fallback(&TWO_ARCHS).join(" ");
    let nvcc = format!(r#""$NVCC" -t{} -Xcompiler=-fPIC {gencode_flags}"#, context.core_count);
    let link_command = format!("{nvcc} -dlink");
    let spec = NinjaSpec {
        sources,
        compile_command: &nvcc,
        flag_sets: &[format!("-dc {}", candle::NVCC_FLAGS.join(" "))],
        link_command: Some(&link_command),
        ..NinjaSpec::default()
    };
    let mut ninja = NinjaBuild::new(context, "bench-ninja", &spec)?;
    super::compare_cold_and_warm_builds(context, "CUDA", &mut script, &mut ninja)?;
    vendor::ensure_same_sass(&script.get_library_path()?, &ninja.outputs)
}

fn compare_hip_builds(context: &BenchContext<'_>, package: &Package) -> Result<()> {
    let sources = workloads::write_hip_sources(package)?;
    let statement = format!(
        r#"Build::new().files({sources:?}).archs({HIP_ARCHS:?}).rdc(true).compile("kernels");"#
    );
    let mut script = TimedScript::new(package, &statement, context.nvcc)?;

    let archs = HIP_ARCHS.join(",");
    let clang =
        format!("{} -fgpu-rdc -fPIC --offload-arch={archs}", workloads::format_hip_command());
    let link_command = format!("{clang} --hip-link -r -no-hip-rt");
    let spec = NinjaSpec {
        sources: &sources,
        compile_command: &clang,
        flag_sets: &["-c".to_owned()],
        link_command: Some(&link_command),
        ..NinjaSpec::default()
    };
    let mut ninja = NinjaBuild::new(context, "bench-ninja", &spec)?;
    super::compare_cold_and_warm_builds(context, "HIP", &mut script, &mut ninja)
}
