//! The `gpu-build` subcommands that inspect installed toolchains and completed builds.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use gpu_build::cli;
use xtask::setup::CONDA_CUDA;
use xtask::{tools, vendor};

use crate::support::*;

const MUTATIONS_PER_FILE: usize = 300;

/// Creates an xtask command from the space-separated `args`.
fn create_cli_command(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.args(args.split(' ')).env("HIPCXX", tools::CLANG).env_remove("CARGO_TARGET_DIR");
    command
}

fn inspect_file(path: &Path) -> Result<String> {
    tools::capture_stdout(create_cli_command("inspect").arg(path))
}

/// Returns the sorted tokens before the first comma of each line: the container, arch and kernel
/// names without their sizes.
fn extract_sorted_names(listing: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for line in listing.lines() {
        let name = line.split(',').next().unwrap();
        names.extend(name.trim().split(' '));
    }
    names.sort_unstable();
    names
}

/// Overwrites 1 to 4 bytes, each at or shortly after one of `nonzero_offsets`.
fn corrupt_bytes(bytes: &mut [u8], nonzero_offsets: &[usize], rng: &mut SeededRng) {
    for _ in 0..=rng.generate_below(4) {
        let offset = rng.choose_element(nonzero_offsets) + rng.generate_below(8);
        let random_byte = rng.generate_below(256) as u8;
        bytes[offset.min(bytes.len() - 1)] = *rng.choose_element(&[0, 0xFF, 0x7F, random_byte]);
    }
}

/// Builds a package with `builder_calls` and compares `inspect` with cuobjdump and the ELF
/// sections.
fn check_inspect_output(package_name: &str, builder_calls: &str, bundle_name: &str) -> Result<()> {
    let builder_calls = format!(r#".arch("sm_80 sm_90a sm_100f gfx90a:xnack+"){builder_calls}"#);
    let package = create_embed_package(package_name, HIGH_REGISTER_KERNEL, &builder_calls)?;
    let build = package.prepare_cargo("build").expect_success()?;
    let listing = inspect_file(&build.executable)?;

    let cuda_names = "fatbin sm_80 heavy sm_90a heavy sm_100f heavy compute_80 heavy";
    let expected = format!("{cuda_names} {bundle_name} gfx90a:xnack+ heavy");
    assert_eq!(extract_sorted_names(&listing), extract_sorted_names(&expected), "{listing}");

    let mut cuobjdump = tools::create_command("cuobjdump")?;
    let usage = tools::capture_stdout(cuobjdump.arg("-res-usage").arg(&build.executable))?;
    let register_counts: Vec<_> =
        usage.split_whitespace().filter_map(|token| token.strip_prefix("REG:")).collect();
    assert_eq!(register_counts.len(), 3, "{usage}");
    for register_count in register_counts {
        assert_contains(&listing, &format!("heavy, {register_count} registers"));
    }
    let size = vendor::read_section(&build.executable, ".nv_fatbin")?.len();
    assert_contains(&listing, &format!("fatbin, {size} bytes"));

    let output_directory = build.get_kernels_directory();
    for file_name in read_artifacts(&output_directory)?.into_keys() {
        if file_name == "manifest.json" {
            continue;
        }
        let artifact_listing = inspect_file(&output_directory.join(file_name))?;
        assert_contains(&artifact_listing, "heavy");
        for line in artifact_listing.lines() {
            assert_contains(&listing, line);
        }
    }
    Ok(())
}

#[test]
fn inspect_matches_vendor_tools_for_zstd_images() -> Result<()> {
    let builder_calls = r#".hip(|hip| hip.flag("--offload-compress"))"#;
    check_inspect_output("inspect-zstd", builder_calls, "compressed bundle")
}

#[test]
fn inspect_matches_vendor_tools_for_lz4_images() -> Result<()> {
    let old_nvcc = CONDA_CUDA.get_directory().join("bin/nvcc");
    let builder_calls = format!(".cuda(|cuda| cuda.compiler({old_nvcc:?}))");
    check_inspect_output("inspect-lz4", &builder_calls, "bundle")
}

#[test]
fn inspect_matches_vendor_tools_for_uncompressed_images() -> Result<()> {
    check_inspect_output("inspect-uncompressed", ".cuda(|cuda| cuda.compress(false))", "bundle")
}

#[test]
fn inspect_does_not_panic_on_corrupt_files() -> Result<()> {
    let package = create_embed_package("inspect-corrupt", &format_kernel_source("k"), "")?;
    package.write_build_script(&format!(
        r#"let mut build = Build::new();
        build.file("k.cu"){BOTH_VENDORS}.clone().cuda(|cuda| cuda.compress(false)).embed("kernels");
        build.hip(|hip| hip.flag("--offload-compress")).embed("compressed");"#
    ))?;
    let output_directory = package.prepare_cargo("check").expect_success()?.get_kernels_directory();
    let mut artifacts = Vec::from_iter(read_artifacts(&output_directory)?);
    artifacts.extend(read_artifacts(&output_directory.with_file_name("compressed"))?);

    let mut rng = SeededRng(7);
    for (file_name, bytes) in artifacts {
        if file_name == "manifest.json" {
            assert_contains(
                &cli::inspect_bytes(&bytes).unwrap_err().to_string(),
                "expected a fatbin",
            );
            continue;
        }
        cli::inspect_bytes(&bytes)?;
        let is_archive = file_name.to_string_lossy().ends_with(".a");
        let nonzero_offsets: Vec<_> =
            (0..bytes.len()).filter(|&offset| bytes[offset] != 0).collect();
        for _ in 0..MUTATIONS_PER_FILE {
            let length = rng.generate_below(bytes.len());
            let result = cli::inspect_bytes(&bytes[..length]);
            // A truncated archive can still contain complete members.
            assert!(result.is_err() || is_archive, "accepted {length} bytes of {file_name:?}");

            let mut mutated_bytes = bytes.clone();
            corrupt_bytes(&mut mutated_bytes, &nonzero_offsets, &mut rng);
            // The mutated file can be valid, so only a panic fails the test.
            drop(cli::inspect_bytes(&mutated_bytes));
        }
    }
    Ok(())
}

#[test]
fn inspect_rejects_executable_without_gpu_code() {
    let error = inspect_file(Path::new("/bin/sh")).unwrap_err().to_string();
    assert_contains(
        &error,
        "cannot inspect /bin/sh: the file contains no fatbin and no HIP bundle",
    );
}

#[test]
fn doctor_test_compiles_with_each_toolchain() -> Result<()> {
    let mut doctor = create_cli_command("doctor");
    let stdout = tools::capture_stdout(&mut doctor)?;
    assert_eq!(stdout.matches("trial compile: ok").count(), 3, "{stdout}");
    assert_contains(&stdout, &format!("compiler: {}", find_nvcc()?.display()));

    doctor.env("NVCC_APPEND_FLAGS", "-include missing.h");
    let stdout = tools::capture_stdout(&mut doctor)?;
    assert_contains_once(&stdout, "FAILED: ");
    assert_contains(&stdout, "missing.h: No such file");

    doctor.env("HIPCXX", "/missing").env("GPU_BUILD_OPENMP_CLANG", "/missing");
    let error = tools::run_command(&mut doctor).unwrap_err();
    assert_contains(&error.to_string(), "no toolchain works");
    Ok(())
}

#[test]
fn dump_writes_phases_and_jobs() -> Result<()> {
    let package = Package::new("cli-dump")?;
    let source_name = "<k>&.cu";
    package.write_file(source_name, format_kernel_source("k"))?;
    write_embed_build(&package, &format!(r#".file({source_name:?}).arch("sm_90")"#))?;
    let build = package.prepare_cargo("check").env("GPU_BUILD_DUMP", "1").expect_success()?;
    assert_contains(&build.stderr, "the phases are in ");

    let mut command = create_cli_command("phases --embed --offload-arch=sm_90");
    let printed_phases = tools::capture_stdout(command.arg(source_name))?;
    let dumped_phases = fs::read_to_string(build.get_kernels_directory().join("phases.txt"))?;
    // The command's default triple has clang's vendor field, and the build has cargo's.
    assert_eq!(dumped_phases, printed_phases.replace("-pc-", "-unknown-"));
    let dumped_jobs = fs::read_to_string(build.get_kernels_directory().join("jobs.txt"))?;
    assert_contains(&dumped_jobs, "# ptxas, \"<k>&.cu\", sm_90");
    Ok(())
}

#[test]
fn report_lists_jobs_with_rebuild_reasons() -> Result<()> {
    let package = Package::new("cli-report")?;
    // These names must be escaped in SVG.
    let source_name = "<k>&.cu";
    let header_name = "<title>.h";
    package.write_file(source_name, format!("#include \"{header_name}\""))?;
    package.write_file(header_name, format_kernel_source("k"))?;
    write_embed_build(&package, &format!(r#".file({source_name:?}).arch("sm_90")"#))?;
    package.prepare_cargo("check").expect_success()?;
    package.write_file(header_name, format_kernel_source("other"))?;
    let build = package.prepare_cargo("check").expect_success()?;

    // A private target directory hides the builds of other tests from `report`.
    let build_directory = package.root.join("target/debug/build/cli-report-1");
    fs::create_dir_all(&build_directory)?;
    symlink(&build.out_dir, build_directory.join("out"))?;
    let run_cli = |args| tools::capture_stdout(create_cli_command(args).current_dir(&package.root));

    assert_contains(&run_cli("report")?, "cicc <k>&.cu sm_90: <title>.h changed");
    let svg = run_cli("report --svg")?;
    assert_contains(&svg, "cicc &lt;k&gt;&amp;.cu sm_90");
    assert_eq!(svg.matches("<title>").count(), build.read_jobs()?.len());
    let error = run_cli("report src").unwrap_err();
    assert_contains(&error.to_string(), "found no trace.json under src");
    Ok(())
}

#[test]
fn cache_clear_removes_only_cache_entries() -> Result<()> {
    let source = format_kernel_source("k");
    let package = create_embed_package("cli-cache-clear", &source, r#".arch("sm_90")"#)?;
    package.prepare_cargo("check").expect_success()?;
    let cache_directory = package.get_cache_directory();
    let unrelated_file = cache_directory.join("unrelated file");
    fs::write(&unrelated_file, "")?;
    let run_cli = |args| {
        tools::capture_stdout(create_cli_command(args).env("GPU_BUILD_CACHE_DIR", &cache_directory))
    };

    let stdout = run_cli("cache size")?;
    assert!(!stdout.contains(": 0.0 MiB"), "expected a non-empty cache: {stdout}");
    assert_contains(&run_cli("cache clear")?, ": 0.0 MiB of at most 10240");
    assert!(unrelated_file.exists());

    touch_build_script(&package)?;
    let build = package.prepare_cargo("check").expect_success()?;
    assert_eq!(count_tool_runs("cicc", &build)?, 1);
    Ok(())
}
