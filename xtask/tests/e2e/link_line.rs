//! The link line works in any call order, with any build name and with a static C runtime.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::tools;

use crate::support::*;

const LINKERS: [&str; 2] = ["lld", "bfd"];

/// Builds a `libcuda.so` whose `cuInit` returns 40, and returns its directory.
fn build_mock_driver(package: &Package) -> Result<PathBuf> {
    let source = package.write_file("driver/driver.c", "int cuInit(int flags) { return 40; }")?;
    let library = source.with_file_name("libcuda.so.1");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o"]);
    tools::run_command(compiler.args([&library, &source]))?;
    symlink(&library, source.with_file_name("libcuda.so"))?;
    Ok(package.root.join("driver"))
}

fn list_needed_libraries(executable: &Path) -> Result<String> {
    tools::capture_stdout(tools::create_command("readelf")?.arg("-d").arg(executable))
}

/// `top` calls `cuda`, which calls `bottom`, which calls the driver. The script links them in the
/// opposite order, and one build has the driver's name.
#[test]
fn libraries_link_in_reverse_call_order() -> Result<()> {
    let package = Package::new("call-order")?;
    let driver_directory = build_mock_driver(&package)?;
    for (name, callee) in [("bottom", "cuInit"), ("cuda", "bottom"), ("top", "cuda")] {
        let source = format!(
            "extern \"C\" int {callee}(int);\n\
             extern \"C\" int {name}(int flags) {{ return {callee}(flags) + 1; }}"
        );
        package.write_file(&format!("{name}.cpp"), source)?;
    }
    package.write_build_script(
        r#"Build::new().arch("sm_80").toolkit(gpu_build::Kind::Cuda).link("cuda");
        for name in ["bottom", "cuda", "top"] {
            Build::new().file(format!("{name}.cpp")).compile(name);
        }"#,
    )?;
    let declaration = r#"unsafe extern "C" { safe fn top(flags: i32) -> i32; }"#;
    let prepare_cargo = |args: &str, linker: &str| {
        let cargo = package.prepare_cargo(args).env("LIBRARY_PATH", &driver_directory);
        cargo.forward_arg(&format!("-Clink-arg=-fuse-ld={linker}"))
    };
    let capture_result = |command: &mut Command| {
        tools::capture_stdout(command.env("LD_LIBRARY_PATH", &driver_directory))
    };

    let main_source = format!(r#"{declaration} fn main() {{ print!("{{}}", top(0)); }}"#);
    package.write_file("src/main.rs", main_source)?;
    for linker in LINKERS {
        let executable = prepare_cargo("rustc", linker).expect_success()?.executable;
        assert_eq!(capture_result(&mut Command::new(executable))?, "43", "{linker}");
    }

    let library_source =
        format!(r#"{declaration} #[unsafe(no_mangle)] extern "C" fn call() -> i32 {{ top(0) }}"#);
    package.write_file("src/lib.rs", library_source)?;
    for linker in LINKERS {
        let build = prepare_cargo("rustc --lib --crate-type=cdylib", linker).expect_success()?;
        let mut python = Command::new("python3");
        python.args(["-c", "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).call(), end='')"]);
        python.arg(build.out_dir.join("../../../libcall_order.so"));
        assert_eq!(capture_result(&mut python)?, "43", "{linker}");
    }
    Ok(())
}

#[test]
fn static_executable_runs_cuda_and_rejects_shared_runtimes() -> Result<()> {
    let package = create_launcher_package("static-crt", BOTH_VENDORS)?;
    let prepare_build = |kind: &str| {
        // With `--target`, the flag does not apply to build scripts.
        let cargo = package.prepare_cargo("build --target=x86_64-unknown-linux-gnu");
        cargo.env("RUSTFLAGS", "-Ctarget-feature=+crt-static").env("GPU_BUILD_KINDS", kind)
    };
    let executable = prepare_build("cuda").expect_success()?.executable;
    let dynamic_section = list_needed_libraries(&executable)?;
    assert!(!dynamic_section.contains("NEEDED"), "{dynamic_section}");
    let status = tools::capture_stdout(&mut Command::new(executable))?;
    assert!(is_expected_cuda_status(&status), "unexpected status {status}");

    let stderr = prepare_build("hip").expect_failure()?;
    assert_contains(&stderr, "`crt-static` makes a static executable, which cannot load");
    assert_contains(&stderr, "libamdhip64.so");
    Ok(())
}

#[test]
fn hip_program_starts_with_rocm_outside_loader_path() -> Result<()> {
    let package = create_launcher_package("rocm-load-path", r#".arch("gfx90a")"#)?;
    let system_executable = package.prepare_cargo("build").expect_success()?.executable;
    assert_contains(&list_needed_libraries(&system_executable)?, "[libamdhip64.so.5]");

    let rocm_root = xtask::setup::ROCM.get_directory();
    let prepare_build = || package.prepare_cargo("build").env("ROCM_PATH", &rocm_root);
    let executable = prepare_build().expect_success()?.executable;
    assert_contains(&list_needed_libraries(&executable)?, "/rocm-6.4/lib/libamdhip64.so.6]");
    let mut command = Command::new(executable);
    command.env_remove("LD_LIBRARY_PATH").env("HIP_VISIBLE_DEVICES", "-1");
    assert_eq!(tools::capture_stdout(&mut command)?, "100", "expected hipErrorNoDevice");

    let executable = prepare_build().env("GPU_BUILD_RPATH", "off").expect_success()?.executable;
    assert_contains(&list_needed_libraries(&executable)?, "[libamdhip64.so.6]");
    Ok(())
}
