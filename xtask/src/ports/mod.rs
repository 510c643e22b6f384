//! `cargo xtask ports`: builds published crates with the build scripts in `xtask/ports`, and with
//! their own sources unchanged.

mod ported_crate;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::scratch::{self, Package};
use crate::{tools, vendor};
use ported_crate::PortedCrate;

const SPPARK: PortedCrate = PortedCrate { name: "sppark", version: "0.1.16" };
const RISC0_SYS: PortedCrate = PortedCrate { name: "risc0-sys", version: "1.5.1" };

/// risc0-sys includes its headers.
const BLST_VERSION: &str = "0.3.17";

/// The users of risc0 select the arch with this value of `NVCC_APPEND_FLAGS`.
const ARCH_FLAGS: &str = "--generate-code arch=compute_86,code=sm_86";

/// The sources in `kernels/zkp/cuda` that the original build script of risc0-sys lists.
const RISC0_SOURCES: [&str; 7] =
    ["combos", "eltwise", "ffi", "kernels", "sha", "supra/api", "supra/ntt"];

/// The flags of the original build script and of `cc` that reach the device passes.
const RISC0_FLAGS: [&str; 3] = ["--device-c", "-DFEATURE_BABY_BEAR", "-diag-suppress=177,2922"];

/// Links both libraries. Without a GPU, `sppark_init` would throw an exception.
const MAIN_SOURCE: &str = r#"
unsafe extern "C" {
    safe fn cuda_available() -> bool;
}

fn main() {
    let has_gpu = cuda_available();
    println!("sppark found a GPU: {has_gpu}");
    if has_gpu {
        assert_eq!(unsafe { risc0_sys::cuda::sppark_init() }.code, 0);
    }
}"#;

/// Fails if sppark and risc0-sys do not build, link and run, or if the machine code differs from
/// that of the original script's nvcc commands.
pub fn verify_ports(nvcc: &Path) -> Result<()> {
    println!("sppark and risc0-sys for sm_86");
    let package = Package::new("ports")?;
    let sppark_root = SPPARK.copy_into(&package)?;
    let risc0_root = RISC0_SYS.copy_into(&package)?;
    package.append_to_manifest(&format!(
        "risc0-sys = {{ path = 'risc0-sys', features = ['cuda'] }}\n\
         blst = '={BLST_VERSION}'\n\n[patch.crates-io]\nsppark = {{ path = 'sppark' }}"
    ))?;
    package.write_file("src/main.rs", MAIN_SOURCE)?;
    package.fetch_dependencies()?;

    let cargo = package.prepare_cargo("run").env("NVCC", nvcc).env("NVCC_APPEND_FLAGS", ARCH_FLAGS);
    let build = cargo.env("CUDA_LIBRARY_PATH", write_driver_stub(&package)?).expect_success()?;
    ensure!(build.stdout.contains("sppark found a GPU"), "unexpected output: {}", build.stdout);
    print!("{}", build.stdout);

    let reference = link_reference_object(&risc0_root, &sppark_root, &package, nvcc)?;
    vendor::ensure_same_sass(&build.executable, &[reference])
}

/// risc0-sys depends on cust, which links `-lcuda` although this program calls none of it. Returns
/// a toolkit root with an empty archive of that name.
fn write_driver_stub(package: &Package) -> Result<PathBuf> {
    package.write_file("driver-stub/lib64/libcuda.a", "!<arch>\n")?;
    package.write_file("driver-stub/lib64/stubs/libcuda.a", "!<arch>\n")?;
    Ok(package.root.join("driver-stub"))
}

/// Compiles and device-links the sources of risc0-sys with nvcc, and returns the linked object.
fn link_reference_object(
    risc0_root: &Path,
    sppark_root: &Path,
    package: &Package,
    nvcc: &Path,
) -> Result<PathBuf> {
    let output_directory = package.root.join("objects");
    fs::create_dir(&output_directory)?;
    let blst_root = scratch::fetch_published_crate("blst", BLST_VERSION)?;
    let include_dirs = ["cxx".into(), blst_root.join("blst/src"), sppark_root.join("sppark")];
    let create_command = || {
        let mut command = Command::new(nvcc);
        command.current_dir(risc0_root).env("NVCC_APPEND_FLAGS", ARCH_FLAGS);
        command
    };

    let mut linker = create_command();
    for (index, name) in RISC0_SOURCES.iter().enumerate() {
        let object = output_directory.join(format!("{index}.o"));
        let mut compiler = create_command();
        for directory in &include_dirs {
            compiler.arg("-I").arg(directory);
        }
        compiler.args(RISC0_FLAGS).arg(format!("kernels/zkp/cuda/{name}.cu"));
        tools::run_command(compiler.arg("-o").arg(&object))?;
        linker.arg(object);
    }
    // NVIDIA's wheels have their libraries in `lib`, where nvcc does not search.
    let library_directory = nvcc.with_file_name("../lib");
    let linked_object = output_directory.join("linked.o");
    linker.arg("--device-link").arg("-L").arg(library_directory).arg("-o").arg(&linked_object);
    tools::run_command(&mut linker)?;
    Ok(linked_object)
}
