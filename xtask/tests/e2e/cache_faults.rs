//! Builds produce correct artifacts despite cache corruption, eviction, kills and concurrent
//! builds.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use xtask::tools;

use crate::support::*;

const BUILD_STATEMENT: &str =
    r#"Build::new().files(["a.cu", "b.cu"]).arch("sm_80 sm_86").embed("kernels");"#;

/// Items for the `parent_code` of [`create_multiprocess_package`].
const CHILD_BUILD_HELPERS: &str = r#"
    /// Creates a command that runs this build script with the output directory `OUT_DIR/{index}`.
    fn create_child_command(index: usize) -> std::process::Command {
        let out_dir = format!("{}/{index}", std::env::var("OUT_DIR").unwrap());
        let _ = std::fs::remove_dir_all(&out_dir);
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        command.arg("child").env("OUT_DIR", out_dir).env_remove("CARGO_MAKEFLAGS");
        command.stdout(std::process::Stdio::null());
        command
    }

    /// Blocks until `path` exists. Panics if `child` exits first.
    #[allow(dead_code)]
    fn wait_for_file(path: &str, child: &mut std::process::Child) {
        while !std::fs::exists(path).unwrap() {
            assert_eq!(child.try_wait().unwrap(), None, "the child exited without creating {path}");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }"#;

/// A preloaded library that kills its process halfway through write number `FATAL_WRITE` to the
/// cache directory, counting from 1.
const TORN_WRITE_LIBRARY: &str = r#"
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int write_count;

ssize_t write(int fd, const void* data, size_t size) {
    char fd_path[64], path[4096] = {0};
    snprintf(fd_path, sizeof fd_path, "/proc/self/fd/%d", fd);
    const char* cache = getenv("CANONICAL_CACHE_DIR");
    int is_in_cache = readlink(fd_path, path, sizeof path - 1) > 0 && strstr(path, cache) == path;
    if (is_in_cache && __sync_add_and_fetch(&write_count, 1) == atoi(getenv("FATAL_WRITE"))) {
        syscall(SYS_write, fd, data, size / 2);
        raise(SIGKILL);
    }
    return syscall(SYS_write, fd, data, size);
}"#;

const CONCURRENT_BUILD_COUNT: usize = 8;

fn create_package(name: &str, script_body: &str) -> Result<Package> {
    let package = Package::new(name)?;
    package.write_file("a.cu", format_kernel_source("a") + "#warning kept\n")?;
    package.write_file("b.cu", format_kernel_source("b"))?;
    package.write_build_script(script_body)?;
    package.write_main("")?;
    Ok(package)
}

/// Creates a package whose build script runs `parent_code`, which spawns child builds that share
/// the cache. The script then builds the reference artifacts with the cache disabled.
///
/// Separate cargo commands could not run concurrently, since cargo locks the target directory.
fn create_multiprocess_package(name: &str, parent_code: &str) -> Result<Package> {
    let script_body = format!(
        r#"{CHILD_BUILD_HELPERS}
        let is_parent = std::env::args().len() == 1;
        if is_parent {{
            {parent_code}
            unsafe {{ std::env::set_var("GPU_BUILD_CACHE", "off") }};
        }}
        {BUILD_STATEMENT}"#
    );
    create_package(name, &script_body)
}

/// Creates `state/` for marker files. A preprocessing job is not cached if the directory of its
/// source changes while it runs.
fn create_state_directory(package: &Package) -> Result<PathBuf> {
    let state_directory = package.root.join("state");
    fs::create_dir(&state_directory)?;
    Ok(state_directory)
}

fn get_child_directory(build: &BuildResult, child_index: usize) -> PathBuf {
    build.out_dir.join(format!("{child_index}/gpu-build/kernels"))
}

fn read_child_jobs(build: &BuildResult, child_index: usize) -> Result<Vec<Value>> {
    let json = fs::read(get_child_directory(build, child_index).join("jobs.json"))?;
    Ok(serde_json::from_slice(&json)?)
}

#[track_caller]
fn assert_child_matches_reference(build: &BuildResult, child_index: usize) -> Result<()> {
    let actual = read_artifacts(&get_child_directory(build, child_index))?;
    let expected = read_artifacts(&build.get_kernels_directory())?;
    assert!(
        actual == expected,
        "the artifacts of child {child_index} differ from an uncached build"
    );
    Ok(())
}

/// Runs child builds concurrently and checks their artifacts. No preprocessing job completes until
/// all of them have been spawned, so none can exit before the last one starts.
fn run_concurrent_builds(name: &str, cache_size: &str) -> Result<(Package, BuildResult)> {
    let parent_code = format!(
        r#"let mut children = Vec::new();
        for index in 0..{CONCURRENT_BUILD_COUNT} {{
            children.push(create_child_command(index).spawn().unwrap());
        }}
        for child in &mut children {{
            assert_eq!(child.try_wait().unwrap(), None, "a child exited before all were spawned");
        }}
        std::fs::write("state/all-spawned", "").unwrap();
        for child in &mut children {{
            assert!(child.wait().unwrap().success());
        }}"#
    );
    let package = create_multiprocess_package(name, &parent_code)?;
    create_state_directory(&package)?;
    let compiler = write_host_compiler_wrapper(
        &package,
        "until [ -e state/all-spawned ]; do sleep 0.1; done",
    )?;
    let cargo = package.prepare_cargo("build").env("NVCC_CCBIN", compiler);
    let build = cargo.env("GPU_BUILD_CACHE_SIZE", cache_size).expect_success()?;
    for child_index in 0..CONCURRENT_BUILD_COUNT {
        assert_child_matches_reference(&build, child_index)?;
    }
    Ok((package, build))
}

/// Returns the total size in bytes of the files in the cache.
fn measure_cache_size(package: &Package) -> Result<u64> {
    let mut find = Command::new("find");
    find.arg(package.get_cache_directory()).args(["-type", "f", "-printf", "%s\n"]);
    let mut total_size = 0;
    for line in tools::capture_stdout(&mut find)?.lines() {
        total_size += line.parse::<u64>()?;
    }
    Ok(total_size)
}

#[derive(Clone, Copy, Debug)]
enum Corruption {
    TruncateToHalf,
    FlipLastBit,
    TruncateToZero,
    FillWithZeros,
}

fn corrupt_files(directory: &Path, corruption: Corruption) -> Result<()> {
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        let mut bytes = fs::read(&path)?;
        match corruption {
            Corruption::TruncateToHalf => bytes.truncate(bytes.len() / 2),
            Corruption::FlipLastBit => {
                if let Some(last_byte) = bytes.last_mut() {
                    *last_byte ^= 1;
                }
            }
            Corruption::TruncateToZero => bytes.clear(),
            Corruption::FillWithZeros => bytes.fill(0),
        }
        fs::write(path, bytes)?;
    }
    Ok(())
}

#[test]
fn corrupt_entries_are_misses_and_other_cache_versions_are_preserved() -> Result<()> {
    use Corruption::*;
    let package = create_package("corrupt-cache", BUILD_STATEMENT)?;
    let cache_directory = package.get_cache_directory();
    let other_version_file = cache_directory.join("v0/entry");
    fs::create_dir_all(cache_directory.join("v0"))?;
    fs::write(&other_version_file, "")?;
    let run_build = || {
        touch_build_script(&package)?;
        package.prepare_cargo("build").expect_success()
    };
    let expected = read_artifacts(&run_build()?.get_kernels_directory())?;

    for subdirectory in ["blobs", "records"] {
        for corruption in [TruncateToHalf, FlipLastBit, TruncateToZero, FillWithZeros] {
            corrupt_files(&cache_directory.join("gpu-build-v1").join(subdirectory), corruption)?;
            let build = run_build()?;
            let actual = read_artifacts(&build.get_kernels_directory())?;
            assert!(actual == expected, "wrong artifacts after {corruption:?} in {subdirectory}");
            assert!(
                !build.read_jobs()?.is_empty(),
                "no miss after {corruption:?} in {subdirectory}"
            );
            assert_contains_once(&build.stderr, "warning: #warning kept");
            assert!(
                run_build()?.read_jobs()?.is_empty(),
                "one build did not repair {corruption:?} in {subdirectory}"
            );
        }
    }
    assert!(other_version_file.exists());
    Ok(())
}

#[test]
fn build_succeeds_when_cache_disk_is_full() -> Result<()> {
    let package = create_package("full-disk", BUILD_STATEMENT)?;
    let reference_build = package.prepare_cargo("build").expect_success()?;
    let expected = read_artifacts(&reference_build.get_kernels_directory())?;
    touch_build_script(&package)?;

    // Runs cargo twice in a mount namespace where the cache directory is a 100 KiB file system.
    let shell_code = r#"mount -t tmpfs -o size=100k,mode=700 none "$GPU_BUILD_CACHE_DIR" && "$@" && touch "$0" && "$@""#;
    let mut unshare = Command::new("unshare");
    unshare.args(["-Urm", "sh", "-c", shell_code]).arg(package.root.join("build.rs"));
    let mut cargo = package.prepare_cargo("build");
    cargo.wrap_with(&mut unshare);
    let build = cargo.expect_success()?;
    assert!(read_artifacts(&build.get_kernels_directory())? == expected);
    assert!(count_tool_runs("cicc", &build)? > 0);
    assert_contains(&build.stderr, "No space left on device (os error 28); the next build will");
    Ok(())
}

#[test]
fn missing_home_directory_is_not_created() -> Result<()> {
    let script_body = format!(
        r#"unsafe {{ std::env::set_var("HOME", concat!(env!("CARGO_MANIFEST_DIR"), "/missing")) }};
        {BUILD_STATEMENT}"#
    );
    let package = create_package("missing-home", &script_body)?;
    let cargo = package.prepare_cargo("build").env("GPU_BUILD_CACHE_DIR", "");
    let build = cargo.env("XDG_CACHE_HOME", "").expect_success()?;
    assert!(!package.root.join("missing").exists());
    assert!(build.out_dir.join("gpu-build-cache/kernels").exists());
    Ok(())
}

#[test]
fn build_killed_during_a_job_caches_only_completed_jobs() -> Result<()> {
    // 4 preprocessing jobs, 2 runs of `cicc` and 4 runs of `ptxas`.
    const JOB_COUNT: usize = 10;
    let package = create_package("killed-in-job", BUILD_STATEMENT)?;
    // The first job of each build completes. The second leaves a partial output and kills the
    // script.
    let shell_code = r#"
        [ -n "$STATE_DIR" ] || exec "$@"
        for arg; do [ "$previous" = -o ] && output=$arg; previous=$arg; done
        if mkdir "$STATE_DIR/first-job" 2>/dev/null; then
            basename "$output" >> "$STATE_DIR/completed"
            exec "$@"
        fi
        basename "$output" >> "$STATE_DIR/killed"
        echo partial > "$output"
        kill -s KILL $PPID"#;
    let launcher = write_mock_tool(&package, "launcher", shell_code)?;
    let preprocess_hook = format!("exec '{}' c++ \"$@\"", launcher.display());
    let compiler = write_host_compiler_wrapper(&package, &preprocess_hook)?;
    let state_directory = create_state_directory(&package)?;
    let prepare_build = || package.prepare_cargo("build -j1").env("NVCC_CCBIN", &compiler);
    let prepare_faulty_build =
        || prepare_build().env("GPU_BUILD_LAUNCHER", &launcher).env("STATE_DIR", &state_directory);

    for _ in 1..JOB_COUNT {
        assert_contains(&prepare_faulty_build().expect_failure()?, "SIGKILL");
        fs::remove_dir(state_directory.join("first-job"))?;
    }
    let resumed_build = prepare_faulty_build().expect_success()?;
    let actual = read_artifacts(&resumed_build.get_kernels_directory())?;

    let completed_log = fs::read_to_string(state_directory.join("completed"))?;
    let completed_outputs: BTreeSet<_> = completed_log.lines().collect();
    assert_eq!(completed_outputs.len(), JOB_COUNT, "a completed job ran again:\n{completed_log}");
    let killed_log = fs::read_to_string(state_directory.join("killed"))?;
    for extension in [".ii\n", ".ptx\n", ".cubin\n"] {
        assert_contains(&killed_log, extension);
    }
    let reference_build = prepare_build().env("GPU_BUILD_CACHE", "off").expect_success()?;
    assert!(actual == read_artifacts(&reference_build.get_kernels_directory())?);
    Ok(())
}

#[test]
fn build_killed_during_a_cache_write_leaves_cache_consistent() -> Result<()> {
    // Each child is killed one write later than the previous one, until a child completes.
    let parent_code = r#"
        use std::os::unix::process::ExitStatusExt;
        let cache_directory = std::fs::canonicalize(std::env::var("GPU_BUILD_CACHE_DIR").unwrap());
        let cache_directory = cache_directory.unwrap();
        for fatal_write in 1.. {
            let mut command = create_child_command(0);
            command.env("LD_PRELOAD", concat!(env!("CARGO_MANIFEST_DIR"), "/torn_write.so"));
            command.env("CANONICAL_CACHE_DIR", &cache_directory);
            let status = command.env("FATAL_WRITE", fatal_write.to_string()).status().unwrap();
            if status.success() {
                assert!(fatal_write > 5, "expected at least 5 kills, found {}", fatal_write - 1);
                break;
            }
            assert_eq!(status.signal(), Some(9), "expected SIGKILL at write {fatal_write}");
        }
        assert!(create_child_command(1).status().unwrap().success());"#;
    let package = create_multiprocess_package("killed-in-cache-write", parent_code)?;
    fs::create_dir_all(package.get_cache_directory())?;
    package.write_file("torn_write.c", TORN_WRITE_LIBRARY)?;
    let mut compiler = Command::new("cc");
    compiler.current_dir(&package.root).args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]);
    tools::run_command(compiler.args(["torn_write.c", "-o", "torn_write.so"]))?;

    let build = package.prepare_cargo("build").expect_success()?;
    assert_child_matches_reference(&build, 0)?;
    assert_child_matches_reference(&build, 1)?;
    assert_eq!(read_child_jobs(&build, 1)?.len(), 0, "a partial entry was not replaced");
    Ok(())
}

#[test]
fn concurrent_builds_run_each_compile_once() -> Result<()> {
    let (_, build) = run_concurrent_builds("concurrent-builds", "1G")?;
    let mut ptxas_count = 0;
    for child_index in 0..CONCURRENT_BUILD_COUNT {
        let jobs = read_child_jobs(&build, child_index)?;
        ptxas_count += jobs.iter().filter(|job| job["tool"] == "ptxas").count();
    }
    assert_eq!(ptxas_count, 4);
    Ok(())
}

#[test]
fn suspended_build_does_not_block_another_build() -> Result<()> {
    let parent_code = r#"
        let mut suspended_child = create_child_command(1).spawn().unwrap();
        wait_for_file("suspended", &mut suspended_child);
        assert!(create_child_command(0).status().unwrap().success());
        assert!(suspended_child.try_wait().unwrap().is_none());
        suspended_child.kill().unwrap();"#;
    let package = create_multiprocess_package("suspended", parent_code)?;
    let suspend_once = "mkdir suspended 2>/dev/null && kill -s STOP $PPID";
    let compiler = write_host_compiler_wrapper(&package, suspend_once)?;
    let build = package.prepare_cargo("build").env("NVCC_CCBIN", compiler).expect_success()?;
    assert_child_matches_reference(&build, 0)
}

#[test]
fn eviction_by_concurrent_builds_enforces_size_limit() -> Result<()> {
    // One preprocessed source exceeds this limit.
    let (package, _) = run_concurrent_builds("concurrent-eviction", "100K")?;
    let cache_size = measure_cache_size(&package)?;
    assert!((1..=100 << 10).contains(&cache_size), "the cache has {cache_size} bytes");
    Ok(())
}

#[test]
fn eviction_of_entries_in_use_does_not_fail_a_running_build() -> Result<()> {
    // Child 1 has cache hits for `a.cu` and pauses in `ptxas` for the edited `b.cu`. Meanwhile
    // child 2 builds another arch with a low size limit, which evicts the entries of child 1.
    let parent_code = r#"
        fn measure_size(path: &std::path::Path) -> u64 {
            match std::fs::read_dir(path) {
                Ok(entries) => entries.flatten().map(|entry| measure_size(&entry.path())).sum(),
                Err(_) => path.metadata().map_or(0, |metadata| metadata.len()),
            }
        }
        let cache_directory = std::path::PathBuf::from(std::env::var("GPU_BUILD_CACHE_DIR").unwrap());
        assert!(create_child_command(0).status().unwrap().success());
        std::fs::copy("edited.cu", "b.cu").unwrap();

        let launcher = concat!(env!("CARGO_MANIFEST_DIR"), "/launcher");
        let mut paused_child = create_child_command(1).env("GPU_BUILD_LAUNCHER", launcher).spawn().unwrap();
        wait_for_file("paused", &mut paused_child);
        let size_before = measure_size(&cache_directory);
        let mut evicting_child = create_child_command(2);
        evicting_child.env("GPU_BUILD_ARCHS", "compute_90").env("GPU_BUILD_CACHE_SIZE", "100K");
        let eviction_status = evicting_child.status().unwrap();
        let size_after = measure_size(&cache_directory);
        std::fs::write("resumed", "").unwrap();

        assert!(paused_child.wait().unwrap().success(), "the paused build failed");
        assert!(eviction_status.success(), "the evicting build failed");
        assert!(size_before > 1 << 20, "the cache had {size_before} bytes before eviction");
        assert!(size_after <= 100 << 10, "the cache had {size_after} bytes after eviction");"#;
    let package = create_multiprocess_package("eviction-during-build", parent_code)?;
    package.write_file("edited.cu", format_kernel_source("edited"))?;
    let shell_code = format!(
        r#"case "$1" in *ptxas) touch '{0}/paused'; until [ -e '{0}/resumed' ]; do sleep 0.1; done;; esac
        exec "$@""#,
        package.root.display()
    );
    write_mock_tool(&package, "launcher", &shell_code)?;
    let build = package.prepare_cargo("build").expect_success()?;
    assert_child_matches_reference(&build, 1)
}

#[test]
fn eviction_removes_lru_entry_first() -> Result<()> {
    const NO_LIMIT: u64 = 1 << 30;
    let package = create_embed_package("lru-eviction", "", r#".arch("compute_80")"#)?;
    let build_kernel = |name: &str, size_limit: u64| {
        package.write_file("k.cu", format_kernel_source(name))?;
        let cargo = package.prepare_cargo("build");
        cargo.env("GPU_BUILD_CACHE_SIZE", format!("{}K", size_limit >> 10)).expect_success()
    };
    let is_cached = |name: &str, size_limit: u64| {
        anyhow::Ok(build_kernel(name, size_limit)?.read_jobs()?.is_empty())
    };
    build_kernel("a", NO_LIMIT)?;
    // The results of two kernels fit, but not those of three.
    let size_limit = measure_cache_size(&package)? * 11 / 4;
    assert_eq!(count_tool_runs("cicc", &build_kernel("b", size_limit)?)?, 1);
    assert!(is_cached("b", size_limit)?, "`b` was evicted below the limit");
    // `a` was stored before `b`, but is now used after it.
    assert!(is_cached("a", size_limit)?, "`a` was evicted below the limit");

    assert_eq!(count_tool_runs("cicc", &build_kernel("c", size_limit)?)?, 1);
    assert!(measure_cache_size(&package)? <= size_limit);
    assert!(is_cached("a", size_limit)?, "the recently used `a` was evicted");
    assert!(is_cached("c", size_limit)?, "the newest entry `c` was evicted");
    assert!(!is_cached("b", size_limit)?, "the least recently used `b` was not evicted");
    assert!(measure_cache_size(&package)? <= size_limit);
    Ok(())
}
