//! gpu-build's own time and memory, which should grow at most linearly with the source count.

use std::time::Duration;

use anyhow::Result;

use crate::bench::context::BenchContext;
use crate::bench::timed_script::TimedScript;
use crate::bench::workloads;

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    for is_rdc in [false, true] {
        for source_count in [100, 1000] {
            measure_builds(context, source_count, is_rdc)?;
        }
    }
    Ok(())
}

fn measure_builds(context: &BenchContext<'_>, source_count: usize, is_rdc: bool) -> Result<()> {
    let package = workloads::create_package("bench-scale")?;
    for index in 0..source_count {
        let code = format!("__attribute__((global)) void k{index}(int* out) {{ *out = 1; }}");
        package.write_file(&format!("kernels/k{index}.hip"), code)?;
    }
    // Omitting the runtime's headers and libraries keeps the cold build short.
    let statement = format!(
        r#"Build::new().files(std::fs::read_dir("kernels").unwrap().map(|file| file.unwrap().path()))
        .arch("gfx90a").flag("-nogpuinc").flag("-nogpulib").rdc({is_rdc}).embed("kernels");"#
    );
    let mut script = TimedScript::new(&package, &statement, context.nvcc)?;

    let cold_seconds = script.time_cold_build()?.as_secs_f64();
    let mut total_warm_time = Duration::ZERO;
    for _ in 0..context.round_count.get() {
        total_warm_time += script.time_clean_build()?;
    }
    let warm_seconds = context.compute_mean_seconds(total_warm_time);
    let megabytes = script.read_peak_megabytes()?;
    let mode = if is_rdc { "with rdc" } else { "without rdc" };
    println!(
        "{source_count} sources {mode}: cold {cold_seconds:.1} s, \
         warm {warm_seconds:.3} s and {megabytes:.1} MB"
    );
    Ok(())
}
