//! Checks the main kinds of build against one CUDA toolkit.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::scratch::Package;
use crate::setup::Bundle;
use crate::{candle, tools, vendor};

/// The last two can share a run of `cicc`. Current cuobjdump cannot read CUDA 12.0's sm_90 code.
const MODULE_ARCHS: [&str; 3] = ["sm_75", "sm_80", "sm_86"];

const MODULE_SOURCE: &str = r#"
struct Scale { char mode; double factor; };
extern "C" __global__ void scale(float* values, Scale scale) {
    values[threadIdx.x] = sinf(values[threadIdx.x]) * scale.factor + scale.mode;
}
"#;

const CALLER_SOURCE: &str = r#"
__device__ int callee(int value);
__global__ void KERNEL(int* out) { *out = callee(*out); }
extern "C" int LAUNCHER() { KERNEL<<<1, 1>>>(nullptr); return cudaGetLastError(); }
"#;

const CALLEE_SOURCE: &str = "__device__ int callee(int value) { return value * value + 1; }\n";

/// Builds a module and libraries without `rdc`, with `rdc` and with `lto`. Links them into one
/// program, runs it, and compares its machine code with nvcc's. The code of `lto` is not compared,
/// since the nvcc of NVIDIA's wheels cannot link it by itself.
pub(super) fn verify_toolkit(toolkit: &Bundle) -> Result<()> {
    toolkit.ensure_installed()?;
    let nvcc = toolkit.get_toolkit_directory().join("bin/nvcc");
    let version = tools::capture_stdout(Command::new(&nvcc).arg("--version"))?;
    println!("{}", version.lines().find(|line| line.contains("release")).unwrap_or_default());

    let package = create_package(toolkit)?;
    // nvcc's threads change its dry run.
    let cargo =
        package.prepare_cargo("run").env("NVCC", &nvcc).env("NVCC_APPEND_FLAGS", "--threads 2");
    let build = cargo.expect_success()?;
    ensure!(!build.stderr.contains("warning"), "unexpected warning:\n{}", build.stderr);
    let kernel_count = candle::count_typed_kernels(&build)?;
    ensure!(kernel_count == 1, "expected 1 typed kernel, found {kernel_count}");

    let run_nvcc = |archs: &[&str], args: &[&str], output_name: &str| -> Result<PathBuf> {
        let mut command = Command::new(&nvcc);
        command.current_dir(&package.root).args(vendor::get_gencode_flags(archs));
        tools::run_command(command.args(args).args(["-o", output_name]))?;
        Ok(package.root.join(output_name))
    };
    let link_args = ["-dlink", "-rdc=true", "callee.cu", "linked.cu"];
    let expected = vendor::disassemble_sass(&[
        run_nvcc(&MODULE_ARCHS, &["-fatbin", "module.cu"], "module.fatbin")?,
        run_nvcc(&["sm_80"], &["-c", "whole.cu"], "whole.o")?,
        run_nvcc(&["sm_80"], &link_args, "linked.o")?,
    ])?;
    let kernels = vendor::disassemble_sass(&[&build.executable])?;
    let (lto_kernels, actual): (Vec<_>, Vec<_>) =
        kernels.into_iter().partition(|kernel| kernel.symbol.contains("lto"));
    ensure!(!lto_kernels.is_empty(), "the program has no machine code from `lto`");
    ensure!(actual == expected, "machine code mismatch: expected {expected:#?}, found {actual:#?}");
    println!("machine code: equal to nvcc's for all {} function-arch pairs", actual.len());
    Ok(())
}

fn create_package(toolkit: &Bundle) -> Result<Package> {
    let package = Package::new(&format!("verify-{}", toolkit.directory_name.replace('.', "-")))?;
    package.write_file("module.cu", MODULE_SOURCE)?;
    package.write_file("callee.cu", CALLEE_SOURCE)?;
    for (name, definitions) in [("whole", CALLEE_SOURCE), ("linked", ""), ("lto", "")] {
        let source = format!("{definitions}{CALLER_SOURCE}").replace("KERNEL", name);
        let source = source.replace("LAUNCHER", &format!("launch_{name}"));
        package.write_file(&format!("{name}.cu"), source)?;
    }
    package.write_build_script(&format!(
        r#"Build::new().file("module.cu").archs({MODULE_ARCHS:?}).embed("kernels");
        let mut build = Build::new();
        build.arch("sm_80");
        build.clone().file("whole.cu").flag("-Dcallee=whole_callee").compile("whole");
        build.file("callee.cu").rdc(true);
        build.clone().file("linked.cu").compile("linked");
        build.file("lto.cu").flag("-Dcallee=lto_callee").cuda(|cuda| cuda.lto(true)).compile("lto");"#
    ))?;
    package.write_main(
        r#"unsafe extern "C" { safe fn launch_whole() -> i32; safe fn launch_linked() -> i32; safe fn launch_lto() -> i32; }
        // Without a driver, each launch fails with the same status.
        assert_eq!([launch_linked(), launch_lto()], [launch_whole(); 2]);"#,
    )?;
    Ok(package)
}
