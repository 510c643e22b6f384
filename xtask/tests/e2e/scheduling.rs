//! Job concurrency, memory limits, start order and cancellation.

use std::fs;
use std::path::Path;
use std::process::Command;

use xtask::process::ChildProcess;

use crate::support::*;

/// Shell code that blocks in a grandchild of the build script, and writes its PID to `blocked-pid`.
const BLOCK_IN_GRANDCHILD: &str =
    "sleep 1000 & echo $! > blocked-pid.tmp; mv blocked-pid.tmp blocked-pid; wait";

fn assert_blocked_process_exits(package: &Package) -> Result<()> {
    let pid = fs::read_to_string(package.root.join("blocked-pid"))?;
    let cmdline_path = Path::new("/proc").join(pid.trim()).join("cmdline");
    // The command line of a zombie process is empty.
    wait_until("the compiler exits", || fs::read(&cmdline_path).unwrap_or_default().is_empty());
    Ok(())
}

/// Returns shell code that appends `start` to `log_path`, waits until `job_count` jobs have
/// started, and appends `end`. The final delay lets an excess job start and appear in the log.
fn format_barrier(log_path: &Path, job_count: usize) -> String {
    format!(
        "log='{}'; echo start >> \"$log\"; for i in $(seq 600); do \
         [ $(grep -c start \"$log\") -ge {job_count} ] && break; sleep 0.1; done; \
         sleep 0.5; echo end >> \"$log\"",
        log_path.display()
    )
}

/// Returns the highest number of overlapping jobs in a `log` written by [`format_barrier`].
fn compute_peak_concurrency(log: &str) -> usize {
    let mut running_count = 0;
    let mut peak_count = 0;
    for event in log.lines() {
        if event == "start" {
            running_count += 1;
        } else {
            running_count -= 1;
        }
        peak_count = peak_count.max(running_count);
    }
    peak_count
}

/// Creates a package with the sources `a.cu`, `b.cu` and `c.cu`, for one arch.
fn create_three_source_package(name: &str) -> Result<Package> {
    let package = Package::new(name)?;
    write_three_sources(&package, "k")?;
    write_embed_build(&package, r#".files(["a.cu", "b.cu", "c.cu"]).arch("compute_80")"#)?;
    Ok(package)
}

fn write_three_sources(package: &Package, kernel_prefix: &str) -> Result<()> {
    for name in ["a", "b", "c"] {
        let source = format_kernel_source(&format!("{kernel_prefix}_{name}"));
        package.write_file(&format!("{name}.cu"), source)?;
    }
    Ok(())
}

/// Runs `cargo build -j3` in a mount namespace that reports `available_mib` of memory and no cgroup
/// limit. Checks that 3 `cicc` jobs run, at most and at least once `expected_count` concurrently.
fn assert_cicc_concurrency(
    package: &Package,
    available_mib: u64,
    expected_count: usize,
) -> Result<()> {
    let log_path = package.write_file("log", "")?;
    let barrier = format_barrier(&log_path, expected_count);
    let launcher_code = format!("case \"$1\" in *cicc) {barrier};; esac\nexec \"$@\"");
    let launcher = write_mock_tool(package, "launcher", &launcher_code)?;
    let mut cargo = package.prepare_cargo("build -j3").env("GPU_BUILD_LAUNCHER", launcher);

    let meminfo = format!("MemAvailable: {} kB\n", available_mib * 1024);
    let shell_code =
        r#"mount --bind "$0" /proc/meminfo; mount -t tmpfs none /sys/fs/cgroup; exec "$@""#;
    let mut unshare = Command::new("unshare");
    unshare.args(["-Urm", "sh", "-ec", shell_code]).arg(package.write_file("meminfo", meminfo)?);
    cargo.wrap_with(&mut unshare);
    cargo.expect_success()?;

    let log = fs::read_to_string(log_path)?;
    assert_eq!(log.lines().count(), 6, "{log}");
    assert_eq!(compute_peak_concurrency(&log), expected_count, "with {available_mib} MiB:\n{log}");
    Ok(())
}

#[test]
fn jobserver_limits_concurrency_across_crates() -> Result<()> {
    let program = Package::new("jobserver-limit")?;
    program.write_file("src/main.rs", "fn main() {}")?;
    for name in ["jobserver-limit-a", "jobserver-limit-b"] {
        let builder_calls =
            format!(r#".arch("sm_75 sm_80 sm_86 sm_90").define("CRATE", {name:?})"#);
        let library = create_embed_package(name, &format_kernel_source("k"), &builder_calls)?;
        library.write_file("src/lib.rs", "")?;
        program.append_to_manifest(&format!("{name} = {{ path = '../{name}' }}"))?;
    }
    for job_limit in [1, 3] {
        let log_path = program.write_file("log", "")?;
        let compiler =
            write_host_compiler_wrapper(&program, &format_barrier(&log_path, job_limit))?;
        let cargo = program.prepare_cargo(&format!("build -j{job_limit}"));
        cargo.env("NVCC_CCBIN", compiler).expect_success()?;

        let log = fs::read_to_string(log_path)?;
        assert_eq!(log.lines().count(), 16, "{log}");
        assert_eq!(compute_peak_concurrency(&log), job_limit, "{log}");
    }
    Ok(())
}

#[test]
fn memory_admission_limits_concurrency() -> Result<()> {
    // The initial estimate for `cicc` is 3 GiB. A job that exceeds the available memory runs alone.
    for (available_mib, expected_count) in [(1, 1), (7 << 10, 2)] {
        let package = create_three_source_package("memory-admission")?;
        assert_cicc_concurrency(&package, available_mib, expected_count)?;
    }
    Ok(())
}

#[test]
fn memory_admission_uses_recorded_peaks() -> Result<()> {
    let package = create_three_source_package("memory-recorded-peaks")?;
    package.prepare_cargo("build").expect_success()?;
    write_three_sources(&package, "edited")?;
    // 2 GiB is less than the initial estimate for one `cicc`.
    assert_cicc_concurrency(&package, 2 << 10, 3)
}

#[test]
fn out_of_memory_retry_runs_alone() -> Result<()> {
    let package = create_three_source_package("out-of-memory-alone")?;
    // The job for `a.cu` is killed while the other two run. They outlast it, and its retry must
    // wait.
    let preprocess_hook = r#"
        case "$*" in
        *\ a.cu*)
            if [ -e killed ]; then
                echo retry >> log
            else
                until [ $(grep -c start log) -ge 2 ]; do sleep 0.1; done
                touch killed
                kill -s KILL $$
            fi;;
        *)
            echo start >> log
            until [ -e killed ]; do sleep 0.1; done
            sleep 1
            echo end >> log;;
        esac"#;
    let log_path = package.write_file("log", "")?;
    let compiler = write_host_compiler_wrapper(&package, preprocess_hook)?;
    package.prepare_cargo("build -j3").env("NVCC_CCBIN", compiler).expect_success()?;
    assert_eq!(fs::read_to_string(log_path)?, "start\nstart\nend\nend\nretry\n");
    Ok(())
}

#[test]
fn out_of_memory_failure_is_retried_once_and_other_failures_are_not() -> Result<()> {
    let source = format_kernel_source("k");
    let package = create_embed_package("out-of-memory", &source, r#".arch("compute_80")"#)?;
    for (failure_code, expected_error, expected_attempts) in [
        ("kill -s KILL $$", "g++ failed with signal: 9", 2),
        ("echo 'cc1plus: out of memory' >&2; exit 1", "cc1plus: out of memory", 2),
        ("echo 'unrelated failure' >&2; exit 1", "unrelated failure", 1),
    ] {
        let log_path = package.write_file("log", "")?;
        let preprocess_hook = format!("echo attempt >> log; {failure_code}");
        let compiler = write_host_compiler_wrapper(&package, &preprocess_hook)?;
        let stderr = package.prepare_cargo("build").env("NVCC_CCBIN", compiler).expect_failure()?;
        assert_contains(&stderr, expected_error);
        let attempt_count = fs::read_to_string(log_path)?.lines().count();
        assert_eq!(attempt_count, expected_attempts, "{failure_code}");
    }
    Ok(())
}

#[test]
fn largest_source_starts_first() -> Result<()> {
    let package = Package::new("largest-first")?;
    for (name, kernel_count) in [("small", 1), ("large", 100), ("medium", 10)] {
        let source: String =
            (0..kernel_count).map(|index| format_kernel_source(&format!("k{index}"))).collect();
        package.write_file(&format!("{name}.cu"), source)?;
    }
    write_embed_build(&package, r#".files(["small.cu", "large.cu", "medium.cu"]).arch("sm_80")"#)?;
    let jobs = package.prepare_cargo("build -j1").expect_success()?.read_jobs()?;
    let compile_order: Vec<_> =
        jobs.iter().filter(|job| job["tool"] == "cicc").map(|job| &job["source"]).collect();
    assert_eq!(compile_order, ["large.cu", "medium.cu", "small.cu"]);
    Ok(())
}

#[test]
fn first_failure_cancels_running_and_queued_jobs() -> Result<()> {
    let package = Package::new("first-failure")?;
    package.write_file("blocked.cu", format_kernel_source("k").repeat(2))?;
    package.write_file("failing.cu", "#error on purpose")?;
    package.write_file("queued.cu", "")?;
    let builder_calls = r#".files(["blocked.cu", "failing.cu", "queued.cu"]).arch("sm_80")"#;
    write_embed_build(&package, builder_calls)?;
    let preprocess_hook = format!(
        r#"case "$*" in
        *blocked.cu*) {BLOCK_IN_GRANDCHILD}; touch blocked-job-continued;;
        *queued.cu*) touch queued-job-started;;
        *) until [ -e blocked-pid ]; do sleep 0.1; done;;
        esac"#
    );
    let compiler = write_host_compiler_wrapper(&package, &preprocess_hook)?;
    let stderr = package.prepare_cargo("build -j2").env("NVCC_CCBIN", compiler).expect_failure()?;
    assert_contains(&stderr, "on purpose");
    assert_blocked_process_exits(&package)?;
    assert!(!package.root.join("blocked-job-continued").exists());
    assert!(!package.root.join("queued-job-started").exists());
    Ok(())
}

#[test]
fn interrupted_build_leaves_no_compiler_running() -> Result<()> {
    let package =
        create_embed_package("interrupted", &format_kernel_source("k"), r#".arch("sm_80")"#)?;
    let compiler = write_host_compiler_wrapper(&package, BLOCK_IN_GRANDCHILD)?;
    let mut cargo = package.prepare_cargo("build").env("NVCC_CCBIN", compiler);
    let mut process = ChildProcess::spawn(&mut cargo.command)?;
    wait_until("the compiler starts", || package.root.join("blocked-pid").exists());

    // Ctrl-C signals the same process group, but `SIGKILL` also prevents any cleanup.
    process.kill_group();
    process.wait()?;
    assert_blocked_process_exits(&package)?;
    assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, "k::k sm_80 compute_80\n");
    Ok(())
}
