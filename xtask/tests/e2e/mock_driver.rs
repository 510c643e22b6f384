//! Runs executables against `fixtures/driver.c`, a mock of the CUDA driver library.

use std::process::Command;

use xtask::tools;

use crate::support::*;

/// A package's build, and a command that runs its executable with the mock driver.
pub(crate) struct MockDriverBuild {
    pub(crate) result: BuildResult,
    pub(crate) command: Command,
}

/// Builds the mock driver and `package`. By default, the mock reports an sm_86 GPU.
pub(crate) fn build_with_mock_driver(package: &Package) -> Result<MockDriverBuild> {
    let source_path = package.write_file("driver/driver.c", include_str!("fixtures/driver.c"))?;
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]);
    compiler.arg("-o").arg(source_path.with_file_name("libcuda.so"));
    tools::run_command(compiler.arg(&source_path))?;

    let result = package.prepare_cargo("build").expect_success()?;
    let mut command = Command::new(&result.executable);
    command.current_dir(&package.root);
    command.env("LD_LIBRARY_PATH", package.root.join("driver"));
    command.env("COMPUTE_CAPABILITY", "86");
    // `SIZES_{name}` lists a kernel's parameter sizes, or a global's size, in bytes.
    command.env("SIZES_saxpy", "8 4 8 8");
    command.env("SIZES_void_pointers", "8 8 8");
    command.env("SIZES_table", "8");
    Ok(MockDriverBuild { result, command })
}
