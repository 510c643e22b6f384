//! Every option of nvcc is classified, and those that only its driver implements take effect.

use std::fs;
use std::path::Path;
use std::process::Command;

use xtask::setup::CONDA_CUDA;
use xtask::{tools, vendor};

use super::{compile_with_nvcc, get_newest_nvcc};
use crate::support::*;

/// A unit test checks that the argument table has a row for each line of this file.
const OPTION_LIST_PATH: &str = "gpu-build/snapshots/nvcc-options.txt";

const TILE_SOURCE: &str = r#"
    #include <cuda_tile.h>
    extern "C" __tile_global__ void tile_kernel(int* out) {}
    extern "C" int launch() { tile_kernel<<<1, 1>>>(nullptr); return cudaGetLastError(); }"#;

/// Options that reach nvcc unchanged and affect the device code or the fatbin. Those in one element
/// are compatible.
const PASSED_OPTIONS: [&str; 4] = [
    "-ftz true -prec-div false -prec-sqrt false -fmad false -restrict -jtd 0 -concat -w \
     -extra-device-vectorization -split-compile 2 -res-usage -opt-info inline -cudart shared",
    "-e first -maxrregcount 24 -device-stack-protector true -compress-mode size -simt-only \
     -frandom-seed 1 -keep-device-functions -Werror all-warnings -O 2 -m 64 -noeh",
    "-G -dopt on -src-in-ptx -no-compress -safety-compat -skip-ptx-semantics-check",
    "-Ofc max -fdevice-sanitize memcheck -lineinfo -MMD -MP -MT code",
];

const TWO_KERNELS_SOURCE: &str = r#"
    extern "C" __global__ void first(float* x, float* y) { *x = sqrtf(*y) / *x + *y * y[1]; }
    extern "C" __global__ void second(int* out) { *out = 2; }"#;

/// Returns one line per option in `nvcc --help`: its names, and `VALUE` if it takes one.
fn list_options(nvcc: &Path) -> Result<Vec<String>> {
    let help = tools::capture_stdout(Command::new(nvcc).arg("--help"))?;
    let mut options = Vec::new();
    for heading in help.lines().filter(|line| line.starts_with("--")) {
        let fields = heading.split_whitespace().map(|field| field.trim_matches(['(', ')']));
        let (mut parts, value_fields): (Vec<_>, Vec<_>) =
            fields.partition(|field| field.starts_with('-'));
        parts.dedup();
        if !value_fields.is_empty() {
            parts.push("VALUE");
        }
        options.push(parts.join(" "));
    }
    Ok(options)
}

#[test]
fn every_option_of_each_toolkit_is_classified() -> Result<()> {
    let known_options = fs::read_to_string(xtask::get_workspace_root().join(OPTION_LIST_PATH))?;
    for nvcc in [CONDA_CUDA.get_directory().join("bin/nvcc"), find_nvcc()?, get_newest_nvcc()] {
        let mut options = list_options(&nvcc)?;
        assert!(options.len() > 100, "cannot parse the help of {}", nvcc.display());
        options.retain(|option| !known_options.lines().any(|known| known == option));
        assert!(
            options.is_empty(),
            "{} has new options; add them to {OPTION_LIST_PATH} and to args/tables/nvcc.rs:\n{}",
            nvcc.display(),
            options.join("\n")
        );
    }
    Ok(())
}

#[test]
fn passed_options_give_the_machine_code_of_nvcc() -> Result<()> {
    let nvcc = get_newest_nvcc();
    let package = create_embed_package("passed-options", TWO_KERNELS_SOURCE, r#".arch("sm_80")"#)?;
    for flags in PASSED_OPTIONS {
        let cargo = package.prepare_cargo("build").env("NVCC", &nvcc);
        let build = cargo.env("NVCC_APPEND_FLAGS", flags).expect_success()?;
        let reference = compile_with_nvcc(&nvcc, &package, &format!("-arch=sm_80 {flags}"))?;
        vendor::ensure_same_sass(&build.executable, &[reference])?;
    }
    Ok(())
}

#[test]
fn library_contains_its_tile_kernels() -> Result<()> {
    let builder_calls = r#".arch("sm_80 sm_90").std("c++20").flag("--enable-tile")"#;
    let package = create_launcher_package("tile-library", builder_calls)?;
    package.write_file("k.cu", TILE_SOURCE)?;
    let cargo = package.prepare_cargo("run").env("NVCC", get_newest_nvcc());
    let build = hide_gpus(&package, cargo)?.expect_success()?;
    assert_eq!(build.stdout, CUDA_NO_DRIVER_STATUS);

    let mut cuobjdump = tools::create_command("cuobjdump")?;
    let resources = tools::capture_stdout(cuobjdump.arg("-res-usage").arg(&build.executable))?;
    assert_eq!(resources.matches("Function tile_kernel:").count(), 2, "{resources}");
    Ok(())
}

#[test]
fn time_flags_write_their_reports() -> Result<()> {
    let builder_calls =
        r#".arch("sm_80").flag("--time=time.csv").flag("-fdevice-time-trace=trace")"#;
    let package = create_embed_package("time-flag", &format_kernel_source("k"), builder_calls)?;
    let build = package.prepare_cargo("build").expect_success()?;
    assert_contains(&build.stderr, "only nvcc itself implements the flag `--time=time.csv`");
    assert_contains(&fs::read_to_string(package.root.join("time.csv"))?, "ptxas");
    assert_contains(&fs::read_to_string(package.root.join("trace.json"))?, "traceEvents");
    Ok(())
}
