//! Installs or extracts Debian packages with apt-get.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};

use crate::tools;

/// Installs the packages `names` system-wide.
pub(super) fn install_packages(names: &[&str]) -> Result<()> {
    let name_list = names.join(" ");
    eprintln!("Installing system packages: {name_list}");
    run_install_command(names).with_context(|| format!("cannot install {name_list} with apt-get"))
}

/// Extracts the packages `names` of Debian's `non-free` component into `output_directory`.
pub(super) fn extract_non_free_packages(names: &[&str], output_directory: &Path) -> Result<()> {
    extract_packages(names, "$(RELEASE) non-free", output_directory)
}

/// Extracts the packages `names` of another Debian `suite`, such as `sid`, into `output_directory`.
pub(super) fn extract_suite_packages(
    suite: &str,
    names: &[&str],
    output_directory: &Path,
) -> Result<()> {
    // Without the suite, apt may prefer the version that is installed system-wide.
    let names: Vec<_> = names.iter().map(|name| format!("{name}/{suite}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    extract_packages(&names, &format!("{suite} main"), output_directory)
}

/// `distribution` is the suite and component of a line in `sources.list`. The system's source list
/// is not modified.
fn extract_packages(names: &[&str], distribution: &str, output_directory: &Path) -> Result<()> {
    update_package_index()?;
    let source_list = generate_source_list(distribution)?;
    ensure!(
        !source_list.is_empty(),
        "cannot download {}: apt's source list contains no Debian repository",
        names.join(" and ")
    );
    let state_directory = output_directory.join("apt");
    fs::create_dir_all(state_directory.join("lists/partial"))?;
    fs::write(state_directory.join("sources.list"), source_list)?;

    tools::run_command(create_isolated_command(&state_directory).arg("update"))?;
    tools::run_command(create_isolated_command(&state_directory).arg("download").args(names))?;
    for entry in fs::read_dir(&state_directory)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "deb") {
            let mut dpkg_deb = Command::new("dpkg-deb");
            dpkg_deb.arg("--extract").arg(path).arg(output_directory);
            tools::run_interactive(&mut dpkg_deb)?;
        }
    }
    fs::remove_dir_all(state_directory)?;
    Ok(())
}

fn run_install_command(names: &[&str]) -> Result<()> {
    update_package_index()?;
    let mut apt_get = create_root_command()?;
    apt_get.args(["install", "--yes", "--no-install-recommends"]).args(names);
    tools::run_interactive(&mut apt_get)
}

/// Runs `apt-get update`, at most once per process.
fn update_package_index() -> Result<()> {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if HAS_RUN.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    tools::run_interactive(create_root_command()?.arg("update"))
}

/// Returns a `sources.list` with `distribution` for each of the system's Debian repositories.
fn generate_source_list(distribution: &str) -> Result<String> {
    let mut apt_get = Command::new("apt-get");
    apt_get.args(["indextargets", &format!("--format=deb $(REPO_URI) {distribution}")]);
    apt_get.args(["Label: Debian", "Component: main", "Identifier: Packages"]);
    let output = tools::capture_stdout(&mut apt_get)?;
    let unique_lines: BTreeSet<_> = output.split_inclusive('\n').collect();
    Ok(unique_lines.into_iter().collect())
}

/// Creates an apt-get command whose source list, package index and cache are in `state_directory`.
fn create_isolated_command(state_directory: &Path) -> Command {
    let format_option = |name: &str, relative_path: &str| {
        format!("-oDir::{name}={}", state_directory.join(relative_path).display())
    };
    let mut apt_get = Command::new("apt-get");
    apt_get.current_dir(state_directory).args(["-qq", "-oDir::Etc::sourceparts=-"]);
    apt_get.arg("-oAcquire::IndexTargets::deb::DEP-11::DefaultEnabled=false");
    apt_get.arg(format_option("Etc::sourcelist", "sources.list"));
    apt_get.arg(format_option("State::lists", "lists"));
    apt_get.arg(format_option("Cache", ""));
    apt_get
}

/// Creates an apt-get command that runs as root, through sudo if necessary.
fn create_root_command() -> Result<Command> {
    let apt_get = which::which("apt-get")?;
    let user_id = tools::capture_stdout(Command::new("id").arg("-u"))?;
    let launcher = if user_id.trim() == "0" { "env" } else { "sudo" };
    let mut command = Command::new(launcher);
    command.arg("DEBIAN_FRONTEND=noninteractive").arg(apt_get).arg("-qq");
    Ok(command)
}
