//! candle's modules with clang as the CUDA compiler, against ninja with the same clang.

use anyhow::Result;

use crate::bench::context::BenchContext;
use crate::bench::ninja::{NinjaBuild, NinjaSpec};
use crate::bench::timed_script::TimedScript;
use crate::bench::workloads::TWO_ARCHS;
use crate::scratch::Package;
use crate::{candle, tools, vendor};

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let package = Package::new("bench-clang")?;
    package.write_main("")?;
    let sources = candle::fetch_sources(&candle::MODULE_SOURCES)?;
    let statement = format!(
        r#"Build::new().files({sources:?}).archs({TWO_ARCHS:?}).std("c++17"){}.embed("kernels");"#,
        vendor::format_clang_cuda_call()
    );
    let mut script = TimedScript::new(&package, &statement, context.nvcc)?;

    let clang = tools::CUDA_CLANG;
    let cuda_flags = vendor::get_cuda_flags(context.nvcc).join(" ");
    let spec = NinjaSpec {
        sources: &sources,
        compile_command: &format!("{clang} -std=c++17 -O3 -c --cuda-device-only {cuda_flags}"),
        // With `--cuda-device-only`, a clang command outputs one cubin and no fatbin.
        flag_sets: &TWO_ARCHS.map(|arch| format!("--offload-arch={arch}")),
        ..NinjaSpec::default()
    };
    let mut ninja = NinjaBuild::new(context, "bench-ninja", &spec)?;
    super::compare_cold_and_warm_builds(context, "clang", &mut script, &mut ninja)?;

    let build_result = script.get_last_result()?;
    println!("typed: all {} kernels", candle::count_typed_kernels(build_result)?);
    vendor::ensure_same_sass(&build_result.executable, &ninja.outputs)
}
