//! A cache stays valid when the toolkit, `OUT_DIR` or the package's version changes, and a build
//! that uses it equals a build from scratch.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use xtask::{tools, vendor};

use crate::support::*;

/// Puts its own path into device code and host code, in each way that a header can.
const LOCATED_HEADER: &str = r#"
#include <assert.h>
#warning in_header
__host__ __device__ inline int NAME(const char** out) {
    assert(out);
    out[0] = __FILE__;
    out[1] = __builtin_FILE();
    return sizeof(__FILE__);
}
"#;

const LOCATED_SOURCE: &str = r#"
#include <toolkit.h>
#include <generated.h>
static __global__ void k(const char** out) { out[locate_toolkit(out) + locate_generated(out + 2)] = __FILE__; }
void* kernel_address = (void*)k;
int (*host_functions[])(const char**) = {locate_toolkit, locate_generated};
"#;

const BUILD_NAMES: [&str; 2] = ["kernels", "library"];

/// A checkout of a package, whose version and `OUT_DIR` differ from those of other checkouts.
struct Checkout {
    package: Package,
    name: &'static str,
    index: usize,
}

/// The results of all builds in [`BUILD_NAMES`] that a build script ran.
struct Snapshot {
    build: BuildResult,
    artifacts: Vec<Artifacts>,
    jobs: Vec<Value>,
}

impl Checkout {
    /// `script_body` can use `out_dir`.
    fn new(name: &'static str, index: usize, script_body: &str) -> Result<Self> {
        let version = format!("{index}.0.0");
        let package = Package::from_directory(&format!("{name}-{index}"), name, &version)?;
        package.write_file("src/lib.rs", "")?;
        package.write_build_script(&format!(
            r#"let out_dir = std::env::var("OUT_DIR").unwrap();
            let _ = std::fs::remove_dir_all(format!("{{out_dir}}/gpu-build"));
            {script_body}"#
        ))?;
        Ok(Self { package, name, index })
    }

    /// Builds with debug information for host code.
    fn run_build(&self, env_vars: &[(&str, &OsStr)]) -> Result<Snapshot> {
        touch_build_script(&self.package)?;
        let profile = format!("--config=profile.dev.package.{}", self.name);
        let args = format!("build {profile}.debug=true {profile}.codegen-units={}", self.index);
        let mut cargo = self.package.prepare_cargo(&args);
        cargo.command.envs(env_vars.iter().copied());
        let build = cargo.expect_success()?;

        let directories = BUILD_NAMES.map(|name| build.out_dir.join("gpu-build").join(name));
        let mut snapshot = Snapshot { build, artifacts: Vec::new(), jobs: Vec::new() };
        for directory in directories.iter().filter(|directory| directory.exists()) {
            let jobs: Vec<Value> = serde_json::from_slice(&fs::read(directory.join("jobs.json"))?)?;
            snapshot.jobs.extend(jobs);
            snapshot.artifacts.push(read_artifacts(directory)?);
        }
        Ok(snapshot)
    }

    /// Builds with a copy of the cache of `other`, and checks the result against a build without a
    /// cache.
    fn run_restored_build(&self, other: &Self, env_vars: &[(&str, &OsStr)]) -> Result<Snapshot> {
        let clean = self.run_build(&[env_vars, &[("GPU_BUILD_CACHE", "off".as_ref())]].concat())?;
        self.package.clear_cache()?;
        tools::copy_directory(
            &other.package.get_cache_directory(),
            &self.package.get_cache_directory(),
        )?;
        let restored = self.run_build(env_vars)?;
        assert!(restored.artifacts == clean.artifacts, "{env_vars:?}: the cached outputs differ");
        Ok(restored)
    }
}

impl Snapshot {
    /// Returns the file name of each job's first output, in sorted order.
    fn list_job_outputs(&self) -> Vec<&str> {
        let paths = self.jobs.iter().filter_map(|job| job["outputs"][0].as_str());
        let mut names: Vec<_> = paths.filter_map(|path| path.rsplit('/').next()).collect();
        names.sort_unstable();
        names
    }
}

/// Creates a checkout that embeds a generated source with line information, and compiles a source
/// of the package into a library. Both include a header of the toolkit and one in `OUT_DIR`.
fn create_located_checkout(name: &'static str, index: usize, arch: &str) -> Result<Checkout> {
    let generated_header = LOCATED_HEADER.replace("NAME", "locate_generated");
    let script_body = format!(
        r#"std::fs::write(format!("{{out_dir}}/generated.h"), {generated_header:?}).unwrap();
        std::fs::copy("k.cu", format!("{{out_dir}}/generated.cu")).unwrap();
        let mut build = Build::new();
        build.include(&out_dir).arch({arch:?});
        build.clone().file(format!("{{out_dir}}/generated.cu")).line_info(true).embed("kernels");
        build.file("k.cu").compile("library");"#
    );
    let checkout = Checkout::new(name, index, &script_body)?;
    checkout.package.write_file("k.cu", LOCATED_SOURCE)?;
    Ok(checkout)
}

/// Copies each of `directories` to a path relative to a new toolkit, and adds `toolkit.h`.
fn install_toolkit(
    package: &Package,
    name: &str,
    directories: &[(&Path, &str)],
) -> Result<PathBuf> {
    let root = package.root.join(name);
    if root.exists() {
        fs::remove_dir_all(&root)?;
    }
    for (directory, relative_path) in directories {
        tools::copy_directory(directory, &root.join(relative_path))?;
    }
    fs::write(root.join("include/toolkit.h"), LOCATED_HEADER.replace("NAME", "locate_toolkit"))?;
    Ok(root)
}

#[test]
fn restored_cache_serves_reinstalled_cuda_toolkit() -> Result<()> {
    let toolkits = Package::new("portable-cuda-toolkits")?;
    let original_root = find_nvcc()?.ancestors().nth(2).unwrap().to_owned();
    let install = |name| install_toolkit(&toolkits, name, &[(&original_root, "")]);
    let first = create_located_checkout("portable-cuda", 1, "sm_80")?;
    let second = create_located_checkout("portable-cuda", 2, "sm_80")?;

    let first_root = install("cuda")?;
    let nvcc = first_root.join("bin/nvcc");
    let cold = first.run_build(&[("NVCC", nvcc.as_ref())])?;
    install("cuda")?;
    let warm = first.run_build(&[("NVCC", nvcc.as_ref())])?;
    assert_eq!(warm.jobs, [] as [Value; 0]);
    assert!(warm.artifacts == cold.artifacts);
    fs::remove_dir_all(&first_root)?;

    let root = install("another-longer-path")?;
    let nvcc = root.join("bin/nvcc");
    let restored = second.run_restored_build(&first, &[("NVCC", nvcc.as_ref())])?;
    assert_eq!(restored.jobs, [] as [Value; 0]);
    assert_ne!(restored.build.out_dir, cold.build.out_dir);
    assert!(restored.artifacts == cold.artifacts);
    let header = format!("{}/bin/..//include/toolkit.h", root.display());
    assert_contains(&restored.build.stderr, &format!("{header}:3:2: warning: #warning in_header"));
    assert!(
        !read_cargo_directives(&restored.build)?.contains(&format!("{}/", first_root.display()))
    );

    // A changed tool reruns only its own jobs.
    let ptxas = root.join("bin/ptxas");
    fs::write(&ptxas, [fs::read(&ptxas)?, vec![0]].concat())?;
    let build = second.run_build(&[("NVCC", nvcc.as_ref())])?;
    assert_eq!(build.jobs.iter().map(|job| &job["tool"]).collect::<Vec<_>>(), ["ptxas"; 2]);

    // The header in the new toolkit is checked, and `cicc`'s error has its real path.
    fs::write(&header, "int invalid = undeclared;")?;
    let error = second.package.prepare_cargo("check").env("NVCC", &nvcc).expect_failure()?;
    assert_contains(&error, &format!("{header}(1): error"));
    Ok(fs::remove_dir_all(root)?)
}

#[test]
fn restored_cache_serves_reinstalled_rocm() -> Result<()> {
    let toolkits = Package::new("portable-hip-toolkits")?;
    let library_directory = PathBuf::from(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH));
    let install = |name| {
        let directories = [
            (Path::new("/usr/include/hip"), "include/hip"),
            (Path::new("/usr/share/hip"), "share/hip"),
            (&library_directory.join("amdgcn"), "amdgcn"),
        ];
        let root = install_toolkit(&toolkits, name, &directories)?;
        let runtime = library_directory.join("libamdhip64.so");
        write_symlink(&toolkits, &format!("{name}/lib/libamdhip64.so"), runtime)?;
        anyhow::Ok(root)
    };
    let first = create_located_checkout("portable-hip", 1, "gfx90a")?;
    let second = create_located_checkout("portable-hip", 2, "gfx90a")?;

    let root = install("rocm")?;
    let cold = first.run_build(&[("ROCM_PATH", root.as_ref())])?;
    install("rocm")?;
    tools::copy_directory(
        &first.package.get_cache_directory(),
        &second.package.get_cache_directory(),
    )?;
    let warm = second.run_build(&[("ROCM_PATH", root.as_ref())])?;
    // LLVM's text format has the unmapped path of its source.
    let types_output = "generated-hip-amdgcn-amd-amdhsa-gfx90a.types.ll";
    let is_reflection = |name: &str| {
        name == types_output || name.ends_with(".json") || name.ends_with(".queries.h")
    };
    let outputs = warm.list_job_outputs();
    assert!(outputs.iter().all(|name| is_reflection(name)), "{outputs:#?}");
    assert!(warm.artifacts == cold.artifacts);
    fs::remove_dir_all(root)?;

    let root = install("another-longer-path")?;
    let restored = second.run_restored_build(&first, &[("ROCM_PATH", root.as_ref())])?;
    let outputs = restored.list_job_outputs();
    assert!(
        outputs.iter().all(|name| name.ends_with(".pch") || is_reflection(name)),
        "{outputs:#?}"
    );
    assert!(restored.artifacts == cold.artifacts);

    // A compilation that misses gets a precompiled header with the new paths.
    second.package.write_file("k.cu", format!("{LOCATED_SOURCE}__device__ int added;"))?;
    let edited = second.run_build(&[("ROCM_PATH", root.as_ref())])?;
    assert!(edited.artifacts != cold.artifacts);
    Ok(())
}

#[test]
fn result_that_contains_out_dir_is_recompiled() -> Result<()> {
    let script_body = r#"
        std::fs::write(format!("{out_dir}/h.h"), "int add(int a) { return a + (int)(sizeof(__FILE__) + sizeof(TEXT)); }").unwrap();
        let target_directory = std::env::var("CARGO_TARGET_DIR").unwrap();
        let flag = std::env::var("FLAG").unwrap().replace("$OUT", &out_dir).replace("$TARGET", &target_directory);
        Build::new().file("a.c").include(&out_dir).host(|host| host.flag(flag)).compile("kernels");"#;
    let first = Checkout::new("pinned-outputs", 1, script_body)?;
    let second = Checkout::new("pinned-outputs", 2, script_body)?;
    for checkout in [&first, &second] {
        let source = "#ifndef TEXT\n#define TEXT \"\"\n#endif\n#include <h.h>\n\
                      const char *text = TEXT, *(*function)(void);";
        checkout.package.write_file("a.c", source)?;
    }
    for (flag, is_portable) in [
        ("-O1", true),
        ("-DTEXT=\"$OUT\"", false),
        ("-fsanitize=undefined", false),
        // It overrides gpu-build's map, and keeps the end of the path.
        ("-fdebug-prefix-map=$TARGET=target", false),
    ] {
        let env_vars = [("FLAG", flag.as_ref())];
        let cold = first.run_build(&env_vars)?;
        let restored = second.run_restored_build(&first, &env_vars)?;
        assert_eq!(restored.jobs.is_empty(), is_portable, "{flag}");
        assert_eq!(restored.artifacts == cold.artifacts, is_portable, "{flag}");
    }
    Ok(())
}

#[test]
fn header_that_stays_in_the_old_out_dir_is_checked_there() -> Result<()> {
    let script_body = r#"
        std::fs::write(format!("{out_dir}/h.h"), "int value = 1;").unwrap();
        let mut build = Build::new();
        build.file("a.c").includes(std::env::var("INCLUDE").ok()).compile("kernels");"#;
    let first = Checkout::new("pinned-headers", 1, script_body)?;
    let second = Checkout::new("pinned-headers", 2, script_body)?;
    first.package.write_file("a.c", "")?;
    let out_dir = first.run_build(&[])?.build.out_dir;
    let header = out_dir.join("h.h");
    let absolute_include = format!("#include {header:?}");

    for (source, env_vars) in [
        (absolute_include.as_str(), vec![]),
        ("#include <h.h>", vec![("CPATH", out_dir.as_os_str())]),
        ("#include <out/h.h>", vec![("INCLUDE", out_dir.parent().unwrap().as_os_str())]),
    ] {
        first.package.write_file("a.c", source)?;
        second.package.write_file("a.c", source)?;
        let cold = first.run_build(&env_vars)?;
        // The new `OUT_DIR` has a header with the old contents.
        fs::write(&header, "int value = 2;")?;
        let restored = second.run_restored_build(&first, &env_vars)?;
        assert!(restored.artifacts != cold.artifacts, "{source}");
    }
    Ok(())
}

#[test]
fn changed_component_of_identical_driver_invalidates_results() -> Result<()> {
    let package = Package::new("tool-components")?;
    package.write_file("a.c", "int get_value(void) { return VALUE; }")?;
    package.write_build_script(r#"Build::new().file("a.c").compile("kernels");"#)?;
    package.write_file(
        "src/main.rs",
        r#"unsafe extern "C" { safe fn get_value() -> i32; } fn main() { print!("{}", get_value()); }"#,
    )?;
    let run_gcc = |args: &str| {
        tools::capture_stdout(Command::new("gcc").current_dir(&package.root).args(args.split(' ')))
    };
    let run_program = |compiler: &Path| {
        touch_build_script(&package)?;
        anyhow::Ok(package.prepare_cargo("run").env("CC", compiler).expect_success()?.stdout)
    };

    // gcc finds `cc1` relative to its own path.
    let cc1 = run_gcc("-print-prog-name=cc1")?;
    let gcc = write_mock_tool(&package, "bin/gcc", "")?;
    fs::copy(tools::find_program("gcc")?, &gcc)?;
    for value in ["1", "2"] {
        let shell_code = format!("exec {} -DVALUE={value} \"$@\"", cc1.trim());
        write_mock_tool(&package, cc1.trim().trim_start_matches("/usr/"), &shell_code)?;
        assert_eq!(run_program(&gcc)?, value);
    }

    // Like clang's, this driver has its code in a shared library.
    let library_source = "#include <unistd.h>\nint run(int count, char** args) {\n\
        char* all[256] = {\"gcc\", FLAG};\nfor (int i = 1; i < count; i++) all[i + 1] = args[i];\n\
        return execvp(\"gcc\", all); }";
    package.write_file(
        "driver.c",
        "int run(int, char**); int main(int c, char** v) { return run(c, v); }",
    )?;
    package.write_file("library.c", library_source)?;
    let driver = package.root.join("driver");
    for value in ["3", "4"] {
        run_gcc(&format!("-shared -fPIC -DFLAG=\"-DVALUE={value}\" library.c -o librun.so"))?;
        if !driver.exists() {
            run_gcc("driver.c -L. -lrun -Wl,-rpath,$ORIGIN -o driver")?;
        }
        assert_eq!(run_program(&driver)?, value);
    }
    Ok(())
}

/// Writes a version of the package `versioned`, whose function `launch` calls `launcher`.
fn create_version(major: usize, launcher: &str) -> Result<()> {
    let version = format!("{major}.0.0");
    let package = Package::from_directory(&format!("versioned-{major}"), "versioned", &version)?;
    package.write_file("k.cu", format_launcher_source(launcher))?;
    let openmp_source = format!(
        "int {launcher}(void) {{\nint is_shared = 7;\n#pragma omp target map(to: is_shared)\n\
         is_shared = 1;\nreturn is_shared; }}"
    );
    package.write_file("k.c", openmp_source)?;
    let clang_call = vendor::format_clang_cuda_call();
    package.write_build_script(&format!(
        r#"println!("cargo::rerun-if-env-changed=CASE");
        let case = std::env::var("CASE").unwrap();
        let mut build = Build::new();
        match case.split(' ').next().unwrap() {{
            "openmp" => build.file("k.c").openmp(true).arch("host"),
            "hip" => build.file("k.cu").arch("gfx90a"),
            "nvcc" => build.file("k.cu").arch("sm_80"),
            _ => build.file("k.cu").arch("sm_80"){clang_call},
        }};
        build.rdc(case.ends_with("rdc")).compile("library");
        Build::new().file("k.cu").arch("sm_80").embed("kernels");"#
    ))?;
    let library_source = format!(
        r#"pub mod kernels {{ gpu_build_macros::include_kernels!("kernels"); }}
        unsafe extern "C" {{ safe fn {launcher}() -> i32; }}
        pub fn launch() -> i32 {{ std::hint::black_box(kernels::MODULES); {launcher}() }}"#
    );
    package.write_file("src/lib.rs", library_source)?;
    Ok(())
}

#[test]
fn different_and_identical_versions_link_into_one_program() -> Result<()> {
    let application = Package::new("versioned-application")?;
    for (major, launcher) in [(1, "launch_old"), (2, "launch_new"), (3, "launch_new")] {
        create_version(major, launcher)?;
        application.append_to_manifest(&format!(
            "v{major} = {{ package = 'versioned', path = '../versioned-{major}' }}"
        ))?;
    }
    application.write_file(
        "src/main.rs",
        r#"fn main() { print!("{} {} {}", v1::launch(), v2::launch(), v3::launch()); }"#,
    )?;
    // 101 is `hipErrorInvalidDevice`, and 7 shows that the region ran with separate memory.
    for (case, expected) in [
        ("nvcc", CUDA_NO_DRIVER_STATUS),
        ("nvcc rdc", CUDA_NO_DRIVER_STATUS),
        ("clang", CUDA_NO_DRIVER_STATUS),
        ("clang rdc", CUDA_NO_DRIVER_STATUS),
        ("hip", "101"),
        ("hip rdc", "101"),
        ("openmp", "7"),
    ] {
        let cargo = application.prepare_cargo("run").env("CASE", case);
        let build = hide_gpus(&application, cargo)?.expect_success()?;
        assert_eq!(build.stdout, [expected; 3].join(" "), "{case}");
    }
    Ok(())
}
