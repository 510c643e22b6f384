//! A warm build starts no process except `cc`'s probes, and cached tool probes are never stale.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use xtask::{tools, vendor};

use crate::support::*;

/// What `cc` starts to detect the host compiler's family and to test its flags.
const CC_PROBE_PROGRAMS: &[&str] = &["cc", "c++", "cc1", "cc1plus", "as"];

/// Creates the package `name` with `files` in the directory `{name}-{suffix}`.
fn create_checkout(name: &str, suffix: &str, files: &[(&str, &str)]) -> Result<Package> {
    let package = Package::from_directory(&format!("{name}-{suffix}"), name, "1.0.0")?;
    for (path, contents) in files {
        package.write_file(path, contents)?;
    }
    Ok(package)
}

struct BuildPair {
    cold: BuildResult,
    warm: BuildResult,
}

/// Builds `cold_package` and then `warm_package`, with different profiles and one cache. Checks
/// that the second build script starts no program except `allowed_programs`.
fn run_cold_and_warm_builds(
    name: &str,
    cold_package: &Package,
    warm_package: &Package,
    script_body: &str,
    allowed_programs: &[&str],
) -> Result<BuildPair> {
    let cache_directory = cold_package.get_cache_directory();
    let run_build = |package: &Package, codegen_units: u32| {
        // The dynamic loader writes one log file for each process.
        package.write_build_script(&format!(
            r#"let log_directory = std::env::var("OUT_DIR").unwrap() + "/loader-logs";
            let _ = std::fs::remove_dir_all(&log_directory);
            std::fs::create_dir(&log_directory).unwrap();
            unsafe {{ std::env::set_var("LD_DEBUG", "libs") }};
            unsafe {{ std::env::set_var("LD_DEBUG_OUTPUT", log_directory + "/log") }};
            {script_body}"#
        ))?;
        package.write_file("src/main.rs", "fn main() {}")?;
        // With debug information, `cc` also probes support for a flag.
        let profile = format!("--config=profile.dev.package.{name}");
        let args = format!("build {profile}.codegen-units={codegen_units} {profile}.debug=true");
        let cargo = package.prepare_cargo(&args).env("GPU_BUILD_CACHE_DIR", &cache_directory);
        // `HOSTNAME` differs between containers, and must not cause a miss.
        cargo.env("HOSTNAME", codegen_units.to_string()).expect_success()
    };
    let cold = run_build(cold_package, 1)?;
    let warm = run_build(warm_package, 2)?;
    let list_unexpected_programs = |build| {
        let mut programs = list_started_programs(build)?;
        programs.retain(|program| !allowed_programs.contains(&program.as_str()));
        anyhow::Ok(programs)
    };
    assert!(!list_unexpected_programs(&cold)?.is_empty(), "the loader logged no process");
    assert_ne!(cold.out_dir, warm.out_dir);
    assert_eq!(list_unexpected_programs(&warm)?, BTreeSet::new(), "{script_body}");
    assert_eq!(warm.read_jobs()?.len(), 0, "{script_body}");
    let cache_mode = cache_directory.join("gpu-build-v1").metadata()?.permissions().mode();
    assert_eq!(cache_mode & 0o777, 0o700);
    Ok(BuildPair { cold, warm })
}

/// Returns the file names of the programs that the build script started, directly or not.
fn list_started_programs(build: &BuildResult) -> Result<BTreeSet<String>> {
    let mut programs = BTreeSet::new();
    for entry in fs::read_dir(build.out_dir.join("loader-logs"))? {
        for line in fs::read_to_string(entry?.path())?.lines() {
            if let Some((_, path)) = line.split_once("transferring control: ") {
                programs.extend(path.rsplit('/').next().map(str::to_owned));
            }
        }
    }
    Ok(programs)
}

#[test]
fn warm_module_build_spawns_no_process_and_replays_warnings() -> Result<()> {
    let files = [
        ("k.cu", "#include <h.h>\n#warning still_here\n"),
        ("include/h.h", &format_kernel_source("k")),
    ];
    let name = "warm-modules";
    let BuildPair { cold, warm } = run_cold_and_warm_builds(
        name,
        &create_checkout(name, "first", &files)?,
        &create_checkout(name, "second", &files)?,
        r#"Build::new().file("k.cu").include("include").arch("sm_80 sm_90 gfx90a").embed("kernels");"#,
        &[],
    )?;
    assert!(
        read_artifacts(&cold.get_kernels_directory())?
            == read_artifacts(&warm.get_kernels_directory())?
    );
    assert_contains_once(&warm.stderr, "k.cu:2:2: warning: #warning still_here");
    let directives = read_cargo_directives(&warm)?;
    assert_contains(&directives, "rerun-if-changed=include/h.h");
    // The mtime of `/dev/null` changes whenever the machine or container starts.
    assert!(!directives.contains("=/dev/null"));
    Ok(())
}

#[test]
fn warm_library_build_starts_only_cc_probes_and_watches_cc_variables() -> Result<()> {
    let files =
        [("k.cu", &*format_launcher_source("launch")), ("a.c", "int a;"), ("b.cpp", "int b;")];
    let cases = [
        r#".file("k.cu").arch("sm_80")"#.to_owned(),
        r#".file("k.cu").arch("sm_80").rdc(true)"#.to_owned(),
        format!(r#".file("k.cu").arch("sm_80"){}"#, vendor::format_clang_cuda_call()),
        r#".file("k.cu").arch("gfx90a")"#.to_owned(),
        r#".file("k.cu").arch("gfx90a").rdc(true)"#.to_owned(),
    ];
    let name = "warm-library";
    for builder_calls in cases {
        let script =
            format!(r#"Build::new().files(["a.c", "b.cpp"]){builder_calls}.compile("kernels");"#);
        let cold_package = create_checkout(name, "first", &files)?;
        let warm_package = create_checkout(name, "second", &files)?;
        let builds = run_cold_and_warm_builds(
            name,
            &cold_package,
            &warm_package,
            &script,
            CC_PROBE_PROGRAMS,
        )?;
        let directives = read_cargo_directives(&builds.warm)?;
        for variable in ["CC", "CXX", "CFLAGS", "CXXFLAGS", "CRATE_CC_NO_DEFAULTS"] {
            assert_contains(&directives, &format!("rerun-if-env-changed={variable}\n"));
        }
    }
    Ok(())
}

#[test]
fn warm_openmp_build_in_same_checkout_starts_only_cc_probes() -> Result<()> {
    let name = "warm-openmp";
    let package =
        create_checkout(name, "first", &[("a.c", "void f(void) {\n#pragma omp target\n;\n}")])?;
    let script = r#"Build::new().file("a.c").openmp(true).arch("host").compile("kernels");"#;
    run_cold_and_warm_builds(name, &package, &package, script, CC_PROBE_PROGRAMS)?;
    Ok(())
}

#[test]
fn warm_toolkit_query_and_unsupported_gcc_flag_start_only_cc_probes() -> Result<()> {
    let name = "warm-toolkit";
    let package = create_checkout(name, "first", &[("b.cpp", "int b;")])?;
    let script = r#"unsafe { std::env::set_var("CARGO_ENCODED_RUSTFLAGS", "-Cno-vectorize-loops") };
        Build::new().arch("sm_80").toolkit(gpu_build::Kind::Cuda);
        Build::new().file("b.cpp").compile("kernels");"#;
    run_cold_and_warm_builds(name, &package, &package, script, CC_PROBE_PROGRAMS)?;
    Ok(())
}

#[test]
fn link_against_archive_of_another_build_is_cached() -> Result<()> {
    let package = Package::new("warm-archive")?;
    package.write_file(
        "a.cu",
        "__device__ int twice(int);\n__global__ void k(int* n) { *n = twice(*n); }",
    )?;
    package.write_file("b.cu", "__device__ int twice(int n) { return 2 * n; }")?;
    package.write_file("src/main.rs", "fn main() {}")?;
    package.write_build_script(
        r#"let create_build = || Build::new().arch("sm_80").rdc(true).clone();
        create_build().file("b.cu").compile("callee");
        let search_flag = format!("-L{}/gpu-build/callee", std::env::var("OUT_DIR").unwrap());
        create_build().file("a.cu").flag(search_flag).flag("-lcallee").embed("kernels");"#,
    )?;
    for expected_link_count in [1, 0] {
        touch_build_script(&package)?;
        let build = package.prepare_cargo("check").expect_success()?;
        assert_eq!(count_tool_runs("nvlink", &build)?, expected_link_count);
    }
    Ok(())
}

#[test]
fn host_flags_follow_compiler_profile_and_environment_changes() -> Result<()> {
    let package = create_launcher_package("warm-flags", r#".file("b.cpp").arch("sm_80")"#)?;
    package.write_file("b.cpp", "int b;")?;
    // The name `c++` alone would make `cc` classify either compiler as gcc.
    let compiler_symlink = package.root.join("c++");
    let get_host_job = |compiler: &str, profile_setting: &str, env_vars: &[(&str, &str)]| {
        let compiler_path = which::which(compiler)?;
        if !fs::read_link(&compiler_symlink).is_ok_and(|target| target == compiler_path) {
            write_symlink(&package, "c++", compiler_path)?;
        }
        touch_build_script(&package)?;
        // A per-package override does not rebuild gpu-build.
        let args = format!("build --config=profile.dev.package.warm-flags.{profile_setting}");
        let mut cargo =
            package.prepare_cargo(&args).env("CXX", &compiler_symlink).env("NVCC_CCBIN", "g++");
        cargo.command.envs(env_vars.iter().copied());
        let jobs = cargo.expect_success()?.read_jobs()?;
        let job = jobs.into_iter().find(|job| job["source"] == "b.cpp");
        anyhow::Ok(job.unwrap_or_default().to_string())
    };
    assert!(!get_host_job("g++", "opt-level='s'", &[])?.contains("--target="));
    assert_contains(&get_host_job(tools::CLANG, "opt-level='s'", &[])?, "--target=");
    assert_contains(&get_host_job(tools::CLANG, "opt-level='z'", &[])?, "-Oz");
    assert_contains(
        &get_host_job(tools::CLANG, "opt-level='z'", &[("CXXFLAGS", "-DNEW")])?,
        "-DNEW",
    );

    // `cc` inherits this rustc flag only after probing that the compiler supports it.
    let script = fs::read_to_string(package.root.join("build.rs"))?;
    let rustflags =
        r#"unsafe { std::env::set_var("CARGO_ENCODED_RUSTFLAGS", "-Cno-redzone=yes") };"#;
    package.write_file(
        "build.rs",
        script.replace("Build::new()", &format!("{rustflags} Build::new()")),
    )?;
    assert_contains(&get_host_job(tools::CLANG, "opt-level='z'", &[])?, "-mno-red-zone");
    Ok(())
}
