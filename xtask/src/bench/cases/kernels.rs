//! One source with thousands of kernels. gpu-build's time should grow no faster than nvcc's.

use anyhow::Result;

use crate::bench::context::BenchContext;
use crate::bench::ninja::{NinjaBuild, NinjaSpec};
use crate::bench::timed_script::TimedScript;
use crate::bench::workloads;
use crate::vendor;

const KERNEL_COUNT: usize = 5000;

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let package = workloads::create_package("bench-kernels")?;
    let format_kernel = |index| {
        format!(
            "extern \"C\" __global__ void scale_{index}(const float* x, float* y, int count) {{\n\
             int i = blockIdx.x * blockDim.x + threadIdx.x;\n\
             if (i < count) y[i] += x[i] * {index}.5f;\n}}\n"
        )
    };
    let code: String = (0..KERNEL_COUNT).map(format_kernel).collect();
    let sources = [package.write_file("k.cu", code)?];
    let flag_sets = [vendor::get_gencode_flags_with_fallback(&["sm_80"]).join(" ")];

    for (method, nvcc_flags) in [("embed", "-fatbin"), ("compile", "-c -Xcompiler=-fPIC")] {
        let statement = format!(r#"Build::new().file("k.cu").arch("sm_80").{method}("kernels");"#);
        let mut script = TimedScript::new(&package, &statement, context.nvcc)?;
        let spec = NinjaSpec {
            sources: &sources,
            compile_command: &format!(r#""$NVCC" {nvcc_flags}"#),
            flag_sets: &flag_sets,
            ..NinjaSpec::default()
        };
        let mut ninja = NinjaBuild::new(context, "bench-ninja", &spec)?;
        let label = format!("{KERNEL_COUNT} kernels, {method}");
        super::compare_cold_builds(context, &label, &mut script, &mut ninja)?;
    }
    Ok(())
}
