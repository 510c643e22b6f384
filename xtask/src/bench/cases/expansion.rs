//! The time to expand and check the bindings of candle's modules.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::bench::context::BenchContext;
use crate::candle;
use crate::scratch::Package;

const LIBRARY_SOURCE: &str = r#"gpu_build_macros::include_kernels!("kernels", runtime = cudarc);"#;

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let package = Package::new("bench-expansion")?;
    package.add_cudarc()?;
    let sources = candle::fetch_sources(&candle::MODULE_SOURCES)?;
    // This arch has all kernels, and PTX is the fastest to build.
    let build_expression = candle::format_build_expression(&sources, &["compute_89"]);
    package.write_build_script(&format!(r#"{build_expression}.embed("kernels");"#))?;
    package.write_file("src/lib.rs", LIBRARY_SOURCE)?;
    let check_package =
        || package.prepare_cargo("check").env("NVCC", context.nvcc).expect_success();
    let kernel_count = candle::count_typed_kernels(&check_package()?)?;

    let time_checks = |source: &str| -> Result<f64> {
        let mut total_time = Duration::ZERO;
        for _ in 0..context.round_count.get() {
            package.write_file("src/lib.rs", source)?;
            let start_time = Instant::now();
            check_package()?;
            total_time += start_time.elapsed();
        }
        Ok(context.compute_mean_seconds(total_time))
    };
    let seconds = time_checks(LIBRARY_SOURCE)?;
    let empty_seconds = time_checks("")?;
    println!(
        "cargo check: {seconds:.3} s with the bindings of {kernel_count} kernels, \
         {empty_seconds:.3} s without"
    );
    Ok(())
}
