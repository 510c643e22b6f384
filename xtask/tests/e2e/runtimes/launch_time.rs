//! Runs the timing of `gpu-check` on the mock driver, where only the Rust code takes time.

use xtask::{gpu_check, tools};

use crate::mock_driver::build_with_mock_driver;
use crate::support::*;

const MAIN_SOURCE: &str = r#"
mod builds { pub mod launch_time { gpu_build_macros::include_kernels!("kernels", runtime = cudarc); } }
mod launch_time;
mod support;
fn main() -> support::CheckResult {
    launch_time::compare_launch_times(&cudarc::driver::CudaContext::new(0)?)
}"#;

#[test]
fn typed_launch_is_no_slower_than_launch_builder() -> Result<()> {
    let package = Package::new("launch-time")?;
    package.add_cudarc()?;
    package.write_file("launch_time.cu", include_str!("../../../gpu-check/launch_time.cu"))?;
    package.write_file("src/launch_time.rs", include_str!("../../../gpu-check/launch_time.rs"))?;
    package.write_file("src/support.rs", include_str!("../../../gpu-check/support.rs"))?;
    package.write_file("src/main.rs", MAIN_SOURCE)?;
    package.write_build_script(
        r#"Build::new().file("launch_time.cu").arch("sm_80").embed("kernels");"#,
    )?;

    let mut command = build_with_mock_driver(&package)?.command;
    // This replaces the executable that `command` runs.
    package.prepare_cargo(&format!("build {}", gpu_check::OPTIMIZATION_ARG)).expect_success()?;
    let output = tools::capture_stdout(command.env("SILENT_LAUNCHES", "1"))?;
    print!("{output}");
    assert_contains(&output, "ok: launch time");
    Ok(())
}
