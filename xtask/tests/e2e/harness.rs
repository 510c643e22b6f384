//! The test harness enforces timeouts and isolates tests from each other.

use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use xtask::process::ChildProcess;

use crate::support::*;

/// Starts a background process and prints its id. It sleeps for longer than `wait_until` waits.
const START_GRANDCHILD: &str = "echo started >&2; sleep 3600 & echo $!; wait";

fn create_shell_command(shell_code: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", shell_code]);
    shell
}

fn wait_until_process_exits(process_id: u32) {
    // The command line of a zombie process is empty.
    let path = format!("/proc/{process_id}/cmdline");
    wait_until("the grandchild exits", || fs::read(&path).unwrap_or_default().is_empty());
}

/// Runs `action` as another test would, and returns its error message.
fn get_error_on_other_thread<T: Send>(action: impl FnOnce() -> Result<T> + Send) -> String {
    let result = thread::scope(|scope| scope.spawn(action).join().unwrap());
    result.err().expect("expected an ownership error").to_string()
}

#[test]
fn timeout_kills_process_group_and_reports_output() -> Result<()> {
    let mut shell = create_shell_command(START_GRANDCHILD);
    let process = ChildProcess::spawn_with_timeout(&mut shell, Duration::from_secs(5))?;
    let message = process.wait().unwrap_err().to_string();
    assert_contains(&message, "timeout after 5s");
    assert_contains(&message, START_GRANDCHILD);
    assert_contains(&message, "--- stderr\nstarted\n");
    let stdout_line = message.lines().skip_while(|line| *line != "--- stdout").nth(1);
    wait_until_process_exits(stdout_line.unwrap().parse()?);
    Ok(())
}

#[test]
fn timeout_expires_while_process_writes_continuously() -> Result<()> {
    let mut shell = create_shell_command("while :; do echo line; done");
    let process = ChildProcess::spawn_with_timeout(&mut shell, Duration::from_millis(100))?;
    assert_contains(&process.wait().unwrap_err().to_string(), "timeout after 100ms");
    Ok(())
}

#[test]
fn drop_kills_process_group() -> Result<()> {
    let mut process = ChildProcess::spawn(&mut create_shell_command(START_GRANDCHILD))?;
    let stdout_line = BufReader::new(&mut process).lines().next().unwrap()?;
    drop(process);
    wait_until_process_exits(stdout_line.parse()?);
    Ok(())
}

#[test]
fn wait_returns_exit_status_and_complete_output() -> Result<()> {
    let mut shell = create_shell_command("head -c 1000000 /dev/zero >&2; echo done; exit 3");
    let output = ChildProcess::spawn(&mut shell)?.wait()?;
    assert_eq!(output.status.code(), Some(3));
    assert_eq!(output.stdout, b"done\n");
    assert_eq!(output.stderr.len(), 1_000_000);
    Ok(())
}

#[test]
fn directory_of_another_test_is_rejected() -> Result<()> {
    let package = Package::new("owned-directory")?;
    let path = package.write_file("file", "original")?;
    let expected = "scratch directory `owned-directory` is already used by `harness::";

    let create_error = get_error_on_other_thread(|| Package::new("owned-directory"));
    assert_contains(&create_error, expected);
    let write_error = get_error_on_other_thread(|| {
        Package::new("owned-directory-sibling")?.write_file("../owned-directory/file", "modified")
    });
    assert_contains(&write_error, expected);
    assert_eq!(fs::read_to_string(path)?, "original");
    Ok(())
}

#[test]
fn package_name_of_another_test_is_rejected() -> Result<()> {
    Package::new("owned-name")?;
    let error = get_error_on_other_thread(|| {
        Package::from_directory("owned-name-2", "owned-name", "0.2.0")
    });
    assert_contains(&error, "package name `owned-name` is already used by `harness::");
    Ok(())
}
