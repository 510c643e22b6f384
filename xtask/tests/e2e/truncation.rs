//! A tool that exits with 0 but truncates its output fails the current build, and no later build.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use xtask::tools;

use crate::support::*;

/// Build script code that runs three child builds for each file in `TRUNCATED_NAMES`. The file is
/// truncated to 0%, then to 50%, then not at all. The three share one cache and `OUT_DIR`.
const CHILD_BUILD_CODE: &str = r#"
    println!("cargo::rerun-if-env-changed=TRUNCATED_NAMES");
    let is_child = std::env::args().len() > 1;
    let names = std::env::var("TRUNCATED_NAMES").ok().filter(|_| !is_child).unwrap_or_default();
    for name in names.split_whitespace() {
        let out_dir = format!("{}/{name}", std::env::var("OUT_DIR").unwrap());
        let _ = std::fs::remove_dir_all(&out_dir);
        std::fs::create_dir(&out_dir).unwrap();
        for percent in ["0", "50", "100"] {
            let mut child = std::process::Command::new(std::env::current_exe().unwrap());
            child.arg("child").env("OUT_DIR", &out_dir).env_remove("CARGO_MAKEFLAGS");
            child.env("GPU_BUILD_CACHE_DIR", format!("{out_dir}/cache"));
            child.env("TRUNCATED_FILE", format!("{out_dir}/gpu-build/kernels/work/{name}"));
            if percent != "100" {
                child.env("TRUNCATED_PERCENT", percent);
                child.env("LD_PRELOAD", concat!(env!("CARGO_MANIFEST_DIR"), "/truncate.so"));
            }
            std::fs::write(format!("{out_dir}/{percent}.log"), child.output().unwrap().stderr).unwrap();
        }
    }"#;

const SOURCE: &str = "struct Pair { int a, b; };\n__global__ void k(Pair* pair) { pair->a = 1; }\n";

/// Returns the names of the files that the tools of `build` wrote, except for `skipped_suffixes`.
fn list_written_files(build: &BuildResult, skipped_suffixes: &[&str]) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for job in build.read_jobs()?.iter().filter(|job| job["command"].is_array()) {
        let command = job["command"].to_string();
        for output in job["outputs"].as_array().into_iter().flatten() {
            let name = Path::new(output.as_str().unwrap()).file_name().unwrap().to_str().unwrap();
            let depfile = format!("{name}.d");
            for file_name in [name.to_owned(), depfile] {
                // This excludes reports, which gpu-build writes from the tool's captured output.
                if command.contains(&format!("{file_name}\"")) {
                    names.insert(file_name);
                }
            }
        }
    }
    names.retain(|name| !skipped_suffixes.iter().any(|suffix| name.ends_with(suffix)));
    Ok(names)
}

/// Checks that truncating any one output is detected. `builder_calls` ends with the name of the
/// build method. `output_count` is the expected number of outputs without one of
/// `skipped_suffixes`.
fn check_each_output(
    name: &str,
    file: &str,
    builder_calls: &str,
    skipped_suffixes: &[&str],
    output_count: usize,
) -> Result<()> {
    let package = Package::new(&format!("truncated-{name}"))?;
    package.write_file("k.cu", SOURCE)?;
    package.write_file("k.c", "void f(int* x) {\n#pragma omp target map(x[:1])\n*x = 1;\n}\n")?;
    package.write_file("truncate.c", include_str!("fixtures/truncate.c"))?;
    let flags = "-Wall -Wextra -Werror -shared -fPIC truncate.c -o truncate.so".split(' ');
    tools::run_command(Command::new("cc").current_dir(&package.root).args(flags))?;
    package.write_build_script(&format!(
        r#"{CHILD_BUILD_CODE} Build::new().file("{file}"){builder_calls}("kernels");"#
    ))?;
    package.write_file("src/main.rs", "fn main() {}")?;
    let build = package.prepare_cargo("check").expect_success()?;
    let expected = read_artifacts(&build.get_kernels_directory())?;
    let names = Vec::from_iter(list_written_files(&build, skipped_suffixes)?);
    assert_eq!(names.len(), output_count, "{names:?}");

    package.prepare_cargo("check").env("TRUNCATED_NAMES", names.join(" ")).expect_success()?;
    for name in names {
        let out_dir = build.out_dir.join(&name);
        let read_log = |percent| fs::read_to_string(out_dir.join(format!("{percent}.log")));
        assert_contains(&read_log(0)?, &format!("{name} is incomplete at 0 bytes"));
        // LTO IR has no length field, so only the linker can detect its truncation.
        let expected_error = if name.ends_with(".ltoir") { "nvlink" } else { "is incomplete at" };
        assert_contains(&read_log(50)?, expected_error);
        assert_eq!(read_log(100)?, "", "{name}");
        assert!(read_artifacts(&out_dir.join("gpu-build/kernels"))? == expected, "{name}");
    }
    Ok(())
}

#[test]
fn truncated_cuda_module_outputs_are_rejected() -> Result<()> {
    check_each_output("module", "k.cu", r#".arch("sm_80").embed"#, &[], 8)
}

#[test]
fn truncated_linked_cuda_library_outputs_are_rejected() -> Result<()> {
    let builder_calls = r#".arch("sm_80").rdc(true).cuda(|cuda| cuda.lto(true)).compile"#;
    check_each_output(
        "library",
        "k.cu",
        builder_calls,
        &[".ii", ".d", ".gpu", ".stub.c", ".ptx", ".a"],
        9,
    )
}

#[test]
fn truncated_hip_outputs_are_rejected() -> Result<()> {
    check_each_output("hip", "k.cu", r#".arch("gfx90a").rdc(true).embed"#, &[".d", ".a"], 5)
}

#[test]
fn truncated_openmp_outputs_are_rejected() -> Result<()> {
    check_each_output("openmp", "k.c", r#".openmp(true).arch("host").compile"#, &[".d", ".a"], 5)
}
