//! Toolchain discovery: the search order, and the errors if no toolchain is found.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use gpu_build::{Kind, cli};
use xtask::scratch::CargoCommand;
use xtask::setup::{CONDA_CUDA, CUDA, DEBIAN_CUDA};
use xtask::{tools, vendor};

use crate::support::*;

/// Runs discovery in an environment that contains only `env_vars`. Returns the compiler's path or
/// the error message.
fn find_compiler(kind: Kind, env_vars: &[(&str, &Path)]) -> Result<PathBuf, String> {
    let env_vars = env_vars.iter().map(|(name, value)| (OsString::from(name), value.into()));
    cli::find_compiler(kind, env_vars.collect()).map_err(|error| error.to_string())
}

/// Writes `{toolkit_directory}/bin/nvcc`, which only lists one arch, and returns its absolute path.
fn write_mock_nvcc(package: &Package, toolkit_directory: &str) -> Result<PathBuf> {
    write_mock_tool(package, &format!("{toolkit_directory}/bin/nvcc"), "echo sm_80")
}

/// Discovery would resolve a symlink to the original toolkit. A hard link would change the ctime of
/// its files, and so invalidate the caches of other tests.
fn copy_directory(source: &Path, destination: &Path) -> Result<()> {
    fs::create_dir_all(destination.parent().unwrap())?;
    tools::run_command(
        Command::new("cp").args(["-a", "--reflink=auto"]).args([source, destination]),
    )
}

/// Prepares `cargo run` without the variables and `PATH` entries that select this machine's
/// toolkit.
fn prepare_run_without_toolkit(package: &Package) -> Result<CargoCommand> {
    let search_path = env::var_os("PATH").unwrap();
    let directories =
        env::split_paths(&search_path).filter(|directory| !directory.join("nvcc").exists());
    let mut cargo = package.prepare_cargo("run").env("PATH", env::join_paths(directories)?);
    for name in ["NVCC", "CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"] {
        cargo = cargo.env(name, "");
    }
    Ok(cargo)
}

/// Runs a launcher package, and asserts that it was compiled by a `cicc` in `toolkit_directory`.
fn assert_launch_uses_toolkit(cargo: CargoCommand, toolkit_directory: &Path) -> Result<()> {
    let build = cargo.expect_success()?;
    assert!(is_expected_cuda_status(&build.stdout), "unexpected status {}", build.stdout);
    let jobs = build.read_jobs()?;
    let cicc_job = jobs.iter().find(|job| job["tool"] == "cicc").unwrap();
    let cicc = Path::new(cicc_job["command"][0].as_str().unwrap());
    assert!(cicc.starts_with(toolkit_directory), "expected {toolkit_directory:?} in {cicc_job}");
    Ok(())
}

/// Returns the error of `xtask jobs` with the space-separated `args` on a machine with no
/// toolchain.
///
/// The command runs in a mount namespace in which the default installation directories are empty.
/// Its only environment variable is `CONDA_PREFIX=/my/env`.
fn capture_missing_toolchain_error(args: &str) -> String {
    let shell_code = r#"
        for directory in /usr/local /opt /usr/lib/nvidia-cuda-toolkit; do
            if [ -d $directory ]; then mount -t tmpfs none $directory; fi
        done
        exec env -i CONDA_PREFIX=/my/env ./xtask jobs "$@""#;
    let mut command = Command::new("unshare");
    // The working directory remains accessible if the workspace is below one of the mount points.
    command.current_dir(Path::new(env!("CARGO_BIN_EXE_xtask")).parent().unwrap());
    command.args(["-Urm", "sh", "-ec", shell_code, "sh"]).args(args.split(' '));
    tools::run_command(&mut command).unwrap_err().to_string()
}

#[test]
fn nvcc_search_checks_env_vars_before_path() -> Result<()> {
    let package = Package::new("find-nvcc")?;
    let mut nvcc_paths = Vec::new();
    for toolkit_directory in ["1", "2", "3", "4"] {
        nvcc_paths.push(write_mock_nvcc(&package, toolkit_directory)?);
    }
    let host_compiler = tools::find_program("c++")?;
    let env_vars = [
        ("NVCC", nvcc_paths[0].as_path()),
        ("CUDA_PATH", &package.root.join("2")),
        ("CUDA_HOME", &package.root.join("3")),
        ("PATH", &package.root.join("4/bin")),
        ("NVCC_CCBIN", &host_compiler),
    ];
    for (index, expected) in nvcc_paths.iter().enumerate() {
        assert_eq!(find_compiler(Kind::Cuda, &env_vars[index..]).as_ref(), Ok(expected));
    }
    Ok(())
}

#[test]
fn invalid_env_var_is_an_error_without_fallback_to_path() -> Result<()> {
    let nvcc = find_nvcc()?;
    let search_path = env::join_paths([nvcc.parent().unwrap(), Path::new("/usr/bin")])?;
    let check_error = |kind: Kind, name: &str, reason: &str| {
        let env_vars = [("PATH", Path::new(&search_path)), (name, Path::new("/missing"))];
        let error = find_compiler(kind, &env_vars).unwrap_err();
        assert_contains(&error, &format!("{name} names /missing, which {reason}"));
    };
    check_error(Kind::Cuda, "NVCC", "is not a program");
    check_error(Kind::Cuda, "CUDA_PATH", "does not contain bin/nvcc");
    check_error(Kind::Cuda, "CUDACXX", "is not a program");
    check_error(Kind::Cuda, "CUDAToolkit_ROOT", "is not the absolute path of a directory");
    check_error(Kind::Cuda, "NVCC_CCBIN", "is not a program");
    check_error(Kind::Hip, "HIPCXX", "is not a program");
    check_error(Kind::Hip, "ROCM_PATH", "does not contain include/hip/hip_runtime.h");
    check_error(Kind::Hip, "HIP_PATH", "does not contain include/hip/hip_runtime.h");
    check_error(Kind::Hip, "HIP_DEVICE_LIB_PATH", "does not contain ocml.bc");
    Ok(())
}

#[test]
fn hip_selects_rocm_clang_or_else_newest_working_clang() -> Result<()> {
    let package = Package::new("find-clang")?;
    let exec_clang = format!("exec {} \"$@\"", tools::find_program(tools::CLANG)?.display());
    write_mock_tool(&package, "bin/clang++-9", &exec_clang)?;
    let newest_working_clang = write_mock_tool(&package, "bin/clang++-20", &exec_clang)?;
    write_mock_tool(&package, "bin/clang++-21", &format!("{exec_clang} -include missing.h"))?;
    let bin_directory = package.root.join("bin");
    assert_eq!(find_compiler(Kind::Hip, &[("PATH", &bin_directory)]), Ok(newest_working_clang));

    let rocm_clang = write_mock_tool(&package, "rocm/lib/llvm/bin/clang++", &exec_clang)?;
    package.write_file("rocm/include/hip/hip_runtime.h", "")?;
    package.write_file("rocm/amdgcn/bitcode/ocml.bc", "")?;
    let env_vars = [("PATH", bin_directory.as_path()), ("ROCM_PATH", &package.root.join("rocm"))];
    assert_eq!(find_compiler(Kind::Hip, &env_vars), Ok(rocm_clang));
    Ok(())
}

#[test]
fn compiler_option_overrides_env_vars() -> Result<()> {
    // Discovery must resolve both: a symlink to nvcc, and the wrapper hipcc.
    let compiler_calls =
        r#".cuda(|cuda| cuda.compiler("./nvcc")).hip(|hip| hip.compiler("hipcc"))"#;
    let builder_calls = format!("{BOTH_VENDORS}{compiler_calls}");
    let package = create_embed_package("explicit", &format_kernel_source("k"), &builder_calls)?;
    symlink(find_nvcc()?, package.root.join("nvcc"))?;
    let cargo = package.prepare_cargo("run").env("NVCC", "/missing").env("HIPCXX", "/missing");
    let build = cargo.expect_success()?;
    assert_eq!(build.stdout, "k::k sm_80 compute_80 gfx90a\n");
    assert_ne!(count_tool_runs("clang", &build)?, 0, "{:?}", build.read_jobs()?);
    Ok(())
}

#[test]
fn default_archs_are_local_gpus_or_else_portable_set() -> Result<()> {
    let package = create_embed_package("local-gpus", &format_kernel_source("k"), "")?;
    let mut directories = vec![package.root.join("bin")];
    directories.extend(env::split_paths(&env::var_os("PATH").unwrap()));
    let search_path = env::join_paths(directories)?;

    write_mock_tool(&package, "bin/nvidia-smi", "echo 8.9; echo 7.5")?;
    let build = package.prepare_cargo("run").env("PATH", &search_path).expect_success()?;
    assert_eq!(build.stdout, "k::k sm_75 sm_89 compute_75 compute_89\n");

    write_mock_tool(&package, "bin/nvidia-smi", "echo 'No devices were found'; exit 6")?;
    // The new mtime makes cargo rerun the build script.
    package.write_file("k.cu", format_kernel_source("k"))?;
    let build = package.prepare_cargo("run").env("PATH", &search_path).expect_success()?;
    assert_contains(&build.stdout, "k::k sm_75 sm_80 sm_90 ");
    assert_contains_once(&build.stderr, "name fewer in GPU_BUILD_ARCHS");
    Ok(())
}

#[test]
fn library_builds_with_each_toolkit_layout() -> Result<()> {
    let package = create_launcher_package("layouts-of-cuda", r#".arch("sm_80")"#)?;
    let wheel_directory = CUDA.get_toolkit_directory();

    // pip's wheels in a virtual environment.
    let venv = package.root.join("venv");
    copy_directory(&wheel_directory, &venv.join("lib/python3.11/site-packages/nvidia/cu13"))?;

    // NVIDIA's installer, with an unversioned symlink.
    let versioned_root = package.root.join("cuda-13.0");
    for (source, destination) in [
        ("bin", "bin"),
        ("nvvm", "nvvm"),
        ("include", "targets/x86_64-linux/include"),
        ("lib", "targets/x86_64-linux/lib"),
    ] {
        copy_directory(&wheel_directory.join(source), &versioned_root.join(destination))?;
    }
    let symlink_path = package.root.join("cuda");
    symlink("cuda-13.0", &symlink_path)?;

    // One prefix per component, as in the Nix store.
    let store = package.root.join("store");
    for (source, destination) in [
        ("bin", "nvcc/bin"),
        ("nvvm", "nvcc/nvvm"),
        ("include", "cudart/include"),
        ("lib", "static/lib"),
    ] {
        copy_directory(&wheel_directory.join(source), &store.join(destination))?;
    }

    let cargo = prepare_run_without_toolkit(&package)?.env("VIRTUAL_ENV", &venv);
    assert_launch_uses_toolkit(cargo, &venv)?;

    let conda_prefix = CONDA_CUDA.get_directory();
    let cargo = prepare_run_without_toolkit(&package)?.env("CONDA_PREFIX", &conda_prefix);
    assert_launch_uses_toolkit(cargo, &conda_prefix)?;

    let cargo = prepare_run_without_toolkit(&package)?.env("CUDA_ROOT", symlink_path);
    assert_launch_uses_toolkit(cargo, &versioned_root)?;

    let cargo = prepare_run_without_toolkit(&package)?
        .env("CUDAToolkit_ROOT", format!("{0}/static;{0}/nvcc", store.display()))
        .env("NVCC_PREPEND_FLAGS", format!("-I{}/cudart/include", store.display()));
    assert_launch_uses_toolkit(cargo, &store)
}

#[test]
fn debian_toolkit_builds_despite_unsupported_default_gcc() -> Result<()> {
    let package = create_launcher_package("debians-cuda", "")?;
    package.write_build_script(
        r#"let mut build = Build::new();
        build.file("k.cu").archs(["sm_80", "sm_86"]).embed("modules");
        build.clone().rdc(true).embed("linked");
        build.clone().cuda(|cuda| cuda.compiler("clang++-19")).embed("by_clang");
        build.compile("kernels");"#,
    )?;
    // Overlays the unpacked Debian packages in `$0` on the system directories.
    let shell_code = r#"
        for directory in /usr /etc; do
            mount -t overlay -o "lowerdir=$0$directory:$directory" none $directory
        done
        exec "$@""#;
    let mut unshare = Command::new("unshare");
    unshare.args(["-Urm", "sh", "-ec", shell_code]).arg(DEBIAN_CUDA.get_directory());
    let mut cargo = prepare_run_without_toolkit(&package)?;
    cargo.wrap_with(&mut unshare);
    assert_launch_uses_toolkit(cargo, Path::new("/usr/lib/nvidia-cuda-toolkit"))
}

#[test]
fn newest_toolkit_in_default_directory_is_selected() -> Result<()> {
    let package = Package::new("find-newest")?;
    // The brackets must not be interpreted as a glob pattern.
    let venv = package.root.join("[v]");
    write_mock_nvcc(&package, "[v]/lib/python3/site-packages/nvidia/cu13")?;
    let newest_nvcc = write_mock_nvcc(&package, "[v]/lib/python3/site-packages/nvidia/cu100")?;
    write_mock_nvcc(&package, "[v]/lib/python3/site-packages/nvidia/cu9")?;
    let host_compiler = tools::find_program("c++")?;
    let env_vars = [("VIRTUAL_ENV", venv.as_path()), ("NVCC_CCBIN", &host_compiler)];
    assert_eq!(find_compiler(Kind::Cuda, &env_vars), Ok(newest_nvcc));
    Ok(())
}

#[test]
fn missing_nvcc_error_lists_search_locations_and_fixes() {
    let error = capture_missing_toolchain_error("--embed k.cu --offload-arch=sm_80");
    // The error also contains the command line, which has `/my/env` without the comma.
    for expected in [
        "NVCC, CUDACXX, CUDA_PATH",
        "on PATH",
        "/my/env, ",
        "/usr/local/cuda-*",
        "pip install",
        "GPU_BUILD_SKIP=1",
    ] {
        assert_contains(&error, expected);
    }
}

#[test]
fn missing_hip_compiler_error_names_env_var() {
    let error = capture_missing_toolchain_error("--embed k.hip --offload-arch=gfx90a");
    assert_contains(&error, "no HIP compiler was found: HIPCXX is not set");
}

#[test]
fn missing_openmp_compiler_error_suggests_installing_clang() {
    let error = find_compiler(Kind::OpenMp, &[]).unwrap_err();
    assert_contains(&error, "there is no clang on PATH. Install clang");
}

#[test]
fn unsupported_host_compiler_error_suggests_nvcc_ccbin() -> Result<()> {
    let source = format_kernel_source("k");
    let package = create_embed_package("future-gcc", &source, r#".arch("sm_80")"#)?;
    let gcc_99 =
        write_mock_tool(&package, "bin/g++", "exec c++ -w -U__GNUC__ -D__GNUC__=99 \"$@\"")?;
    let stderr = package.prepare_cargo("check").env("CUDAHOSTCXX", gcc_99).expect_failure()?;
    assert_contains(
        &stderr,
        "help: this CUDA toolkit does not support the host compiler; set NVCC_CCBIN",
    );
    Ok(())
}

#[test]
fn default_code_object_version_matches_hip_runtime() -> Result<()> {
    const EI_ABIVERSION: usize = 8;
    let package = create_embed_package("code-object", &format_kernel_source("k"), "")?;
    // Debian's runtime is HIP 5.2, which cannot load this clang's default of version 5.
    let shell_code = format!("exec {} -mcode-object-version=5 \"$@\"", tools::CLANG);
    let clang = write_mock_tool(&package, "bin/clang++", &shell_code)?;
    for (flag_call, expected_version) in [("", 4), (r#".flag("-mcode-object-version=5")"#, 5)] {
        write_embed_build(&package, &format!(r#".file("k.cu").arch("gfx90a"){flag_call}"#))?;
        let build = package.prepare_cargo("build").env("HIPCXX", &clang).expect_success()?;
        let code_object = fs::read(vendor::extract_code_object(&build.executable, "gfx90a")?)?;
        // ELF ABI version 0 is code object version 2.
        assert_eq!(code_object[EI_ABIVERSION] + 2, expected_version);
    }
    Ok(())
}
