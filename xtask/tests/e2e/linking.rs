//! Libraries link into every kind of cargo target, with the runtime that the application selects.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::{tools, vendor};

use crate::support::*;

/// Creates a library crate with a unit test. Its function `launch_kernel`, exported as
/// `{crate_name}_launch_kernel`, returns the status code of a launch.
fn create_library_package(name: &str) -> Result<Package> {
    let crate_name = name.replace('-', "_");
    let package = Package::new(name)?;
    package.write_file("k.cu", format_launcher_source(&crate_name))?;
    package.write_build_script(r#"Build::new().file("k.cu").arch("sm_80").compile("kernels");"#)?;
    let source = format!(
        r#"unsafe extern "C" {{ safe fn {crate_name}() -> i32; }}
        #[unsafe(export_name = "{crate_name}_launch_kernel")]
        pub extern "C" fn launch_kernel() -> i32 {{ {crate_name}() }}
        {}
        "#,
        format_launch_test("launch_kernel")
    );
    package.write_file("src/lib.rs", source)?;
    Ok(package)
}

/// Returns a test that `function` returns success, `cudaErrorInsufficientDriver` or
/// `cudaErrorNoDevice`.
fn format_launch_test(function: &str) -> String {
    format!(
        "#[test] fn launch_calls_runtime() {{ assert!([0, 35, 100].contains(&{function}())); }}"
    )
}

fn dump_dynamic_section(executable: &Path) -> Result<String> {
    tools::capture_stdout(tools::create_command("readelf")?.arg("-d").arg(executable))
}

/// Returns the directory that contains the default toolkit's CUDA runtime.
fn find_cuda_library_directory() -> Result<PathBuf> {
    let nvcc = find_nvcc()?;
    let toolkit_directory = nvcc.ancestors().nth(2).unwrap();
    let mut candidates = ["lib64", "lib"].into_iter().map(|name| toolkit_directory.join(name));
    Ok(candidates.find(|directory| directory.join("libcudart_static.a").exists()).unwrap())
}

#[test]
fn library_links_into_tests_cdylib_and_transitive_dependent() -> Result<()> {
    let library = create_library_package("chain-bottom")?;
    library.append_to_manifest("[lib]\ncrate-type = ['rlib', 'cdylib']")?;
    library.write_file("tests/test.rs", format_launch_test("chain_bottom::launch_kernel"))?;
    let test_output = library.prepare_cargo("test --lib --tests").expect_success()?.stdout;
    assert_eq!(test_output.matches("1 passed").count(), 2, "{test_output}");

    let build = library.prepare_cargo("build").expect_success()?;
    let cdylib = build.out_dir.join("../../../libchain_bottom.so");
    let python_code =
        "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).chain_bottom_launch_kernel(), end='')";
    let status =
        tools::capture_stdout(Command::new("python3").args(["-c", python_code]).arg(cdylib))?;
    assert!(is_expected_cuda_status(&status), "unexpected status {status}");

    let dependent = Package::new("chain-middle")?;
    dependent.append_to_manifest("chain-bottom = { path = '../chain-bottom' }")?;
    dependent.write_file("src/lib.rs", "pub use chain_bottom::launch_kernel;")?;
    let application = Package::new("chain-top")?;
    application.append_to_manifest("chain-middle = { path = '../chain-middle' }")?;
    let main_source = r#"fn main() { print!("{}", chain_middle::launch_kernel()); }"#;
    application.write_file("src/main.rs", main_source)?;
    let build = application.prepare_cargo("run").expect_success()?;
    assert!(is_expected_cuda_status(&build.stdout), "unexpected status {}", build.stdout);
    let dynamic_section = dump_dynamic_section(&build.executable)?;
    assert!(!dynamic_section.contains("cudart"), "{dynamic_section}");
    Ok(())
}

#[test]
fn copied_static_runtime_links_to_same_executable_as_original() -> Result<()> {
    let package = create_launcher_package("weak-runtime", r#".arch("sm_80")"#)?;
    let build = package.prepare_cargo("build").expect_success()?;
    let library = build.get_kernels_directory().join("libkernels.a");
    let main_source = "extern \"C\" int launch(); int main() { return launch(); }";
    let main_path = package.write_file("main.cpp", main_source)?;
    let link_executable = |file_name: &str, runtime: &PathBuf| -> Result<PathBuf> {
        let executable = package.root.join(file_name);
        let mut linker = Command::new("c++");
        linker.args([&main_path, &library, runtime]).args(["-s", "-Wl,--build-id=none"]);
        tools::run_command(linker.arg("-o").arg(&executable))?;
        Ok(executable)
    };

    let copied_runtime = build.out_dir.join("gpu-build-libraries/libgpu_build_cudart.a");
    let original_runtime = find_cuda_library_directory()?.join("libcudart_static.a");
    let executable = link_executable("actual", &copied_runtime)?;
    let reference_executable = link_executable("expected", &original_runtime)?;
    for section_name in [".text", ".rodata", ".data", ".init_array"] {
        let expected = vendor::read_section(&reference_executable, section_name)?;
        assert!(!expected.is_empty(), "{section_name} is missing");
        let actual = vendor::read_section(&executable, section_name)?;
        assert!(actual == expected, "{section_name} differs");
    }
    Ok(())
}

#[test]
fn gpu_build_cudart_selects_runtime_linkage() -> Result<()> {
    let package = create_launcher_package("runtime-choice", r#".arch("sm_80")"#)?;
    let prepare_build = |linkage| package.prepare_cargo("build").env("GPU_BUILD_CUDART", linkage);

    let executable = prepare_build("shared").expect_success()?.executable;
    assert_contains(&dump_dynamic_section(&executable)?, "[libcudart.so.");
    let mut command = Command::new(executable);
    command.env("LD_LIBRARY_PATH", find_cuda_library_directory()?);
    let status = tools::capture_stdout(&mut command)?;
    assert!(is_expected_cuda_status(&status), "unexpected status {status}");

    let stderr = prepare_build("none").expect_failure()?;
    assert_contains(&stderr, "undefined symbol: cudaGetLastError");
    let stderr = prepare_build("dynamic").expect_failure()?;
    assert_contains(
        &stderr,
        "GPU_BUILD_CUDART is `dynamic`; expected `static`, `shared` or `none`",
    );
    Ok(())
}

#[test]
fn two_libraries_link_with_each_cudarc_mode_and_linker() -> Result<()> {
    let modes = ["dynamic-loading", "dynamic-linking", "static-linking"];
    let first_library = create_library_package("with-cudarc-first")?;
    create_library_package("with-cudarc-second")?;
    first_library.append_to_manifest(
        "cudarc = { version = '0.19', default-features = false, features = \
         ['std', 'driver', 'cuda-13000'] }",
    )?;
    first_library.append_to_manifest("[features]")?;
    for mode in modes {
        first_library.append_to_manifest(&format!("{mode} = ['cudarc/{mode}']"))?;
    }
    let library_source = fs::read_to_string(first_library.root.join("src/lib.rs"))?;
    first_library.write_file("src/lib.rs", library_source + "pub use cudarc;")?;

    let application = Package::new("with-cudarc")?;
    application.append_to_manifest("with-cudarc-first = { path = '../with-cudarc-first' }")?;
    application.append_to_manifest("with-cudarc-second = { path = '../with-cudarc-second' }")?;
    application.write_file(
        "src/main.rs",
        r#"fn main() {
            assert_eq!(with_cudarc_first::launch_kernel(), with_cudarc_second::launch_kernel());
            print!("{}", with_cudarc_first::launch_kernel());
        }"#,
    )?;

    // cudarc searches `$CUDA_HOME/lib` for the runtime, libstdc++ and the driver, which can be
    // empty.
    let cuda_home = application.root.join("toolkit");
    application.write_file("toolkit/lib/libcuda.a", "!<arch>\n")?;
    for file_name in ["libstdc++.a", "libstdc++.so"] {
        let flag = format!("-print-file-name={file_name}");
        let path = tools::capture_stdout(Command::new("c++").arg(flag))?;
        symlink(path.trim(), cuda_home.join("lib").join(file_name))?;
    }
    let runtime = find_cuda_library_directory()?.join("libcudart_static.a");
    symlink(runtime, cuda_home.join("lib/libcudart_static.a"))?;

    for mode in modes {
        for linker in ["lld", "bfd"] {
            let build_and_run = |package: &Package, cargo_args: &str| {
                let cargo = package.prepare_cargo(cargo_args).env("CUDA_HOME", &cuda_home);
                let link_arg = format!("-Clink-arg=-fuse-ld={linker}");
                let build = cargo.forward_arg(&link_arg).expect_success()?;
                tools::capture_stdout(&mut Command::new(build.executable))
            };
            let cargo_args = format!("rustc --features=with-cudarc-first/{mode}");
            let status = build_and_run(&application, &cargo_args)?;
            assert!(is_expected_cuda_status(&status), "{mode} with {linker}: status {status}");

            // In the library's unit test, the launchers precede cudarc on the linker command line.
            let cargo_args = format!("rustc --lib --profile=test --features={mode}");
            assert_contains(&build_and_run(&first_library, &cargo_args)?, "1 passed");
        }
    }
    Ok(())
}

#[test]
fn build_script_queries_toolkit_and_links_its_libraries() -> Result<()> {
    let package = Package::new("toolkit")?;
    package.write_build_script(
        r#"use gpu_build::Kind;
        let mut build = Build::new();
        build.arch("sm_75 sm_80 sm_90 gfx90a").min_arch("sm_80");
        let cuda = build.toolkit(Kind::Cuda);
        let hip = build.toolkit(Kind::Hip);
        assert_eq!(cuda.archs(), ["sm_80", "sm_90", "compute_80", "compute_90"]);
        assert_eq!(hip.archs(), ["gfx90a"]);
        let contains_file = |directories: &[std::path::PathBuf], file_name| {
            directories.iter().any(|directory| directory.join(file_name).exists())
        };
        assert!(contains_file(cuda.include_dirs(), "cuda_runtime.h"));
        assert!(contains_file(cuda.include_dirs(), "thrust"));
        assert!(contains_file(cuda.library_dirs(), "libcudart_static.a"));
        assert!(contains_file(hip.include_dirs(), "hip/hip_runtime.h"));
        let error = cuda.try_link("no_such").unwrap_err().to_string();
        assert!(error.contains("has no library \"no_such\" for "), "{error}");
        cuda.link("cudart");
        hip.link("amdhip64");
        for (name, (major, minor)) in [("CUDA", cuda.version()), ("HIP", hip.version())] {
            println!("cargo::rustc-env={name}_TOOLKIT_VERSION={major}.{minor}");
        }"#,
    )?;
    package.write_file(
        "src/main.rs",
        r#"unsafe extern "C" {
            fn cudaRuntimeGetVersion(version: &mut i32);
            fn hipRuntimeGetVersion(version: &mut i32);
        }
        fn main() {
            let mut version = 0;
            unsafe { cudaRuntimeGetVersion(&mut version) };
            unsafe { hipRuntimeGetVersion(&mut version) };
            print!("{} {}", env!("CUDA_TOOLKIT_VERSION"), env!("HIP_TOOLKIT_VERSION"));
        }"#,
    )?;
    let stdout = package.prepare_cargo("run").expect_success()?.stdout;
    let (cuda_version, hip_version) = stdout.split_once(' ').unwrap();

    let nvcc_output = tools::capture_stdout(Command::new(find_nvcc()?).arg("--version"))?;
    assert_contains(&nvcc_output, &format!("release {cuda_version},"));
    let hipconfig_output =
        tools::capture_stdout(tools::create_command("hipconfig")?.arg("--version"))?;
    let expected_prefix = format!("{hip_version}.");
    assert!(hipconfig_output.starts_with(&expected_prefix), "{hipconfig_output} != {hip_version}");
    Ok(())
}
