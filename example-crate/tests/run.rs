//! Runs a copy of the example's executable with an empty environment, to show that it is
//! self-contained.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

#[test]
fn standalone_executable_lists_its_kernels() -> io::Result<()> {
    let executable = Path::new(env!("CARGO_TARGET_TMPDIR")).join("example-copy");
    fs::copy(env!("CARGO_BIN_EXE_example-crate"), &executable)?;
    let output = Command::new(executable).env_clear().current_dir("/").output()?;
    assert!(output.status.success(), "{output:?}");

    let stdout = String::from_utf8_lossy(&output.stdout);
    for kernel_name in ["saxpy", "sum_f32", "sum_u32", "matmul"] {
        assert!(stdout.contains(&format!("__global__ void {kernel_name}(size_t ")), "{stdout}");
    }
    assert!(stdout.contains("The host launcher "), "{stdout}");
    let expected_suffixes = ["so no kernel ran.\n", "their results match the CPU's.\n"];
    assert!(expected_suffixes.iter().any(|suffix| stdout.ends_with(suffix)), "{stdout}");
    Ok(())
}
