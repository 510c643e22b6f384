//! The crates as `.crate` archives and as git dependencies.

use std::fs;
use std::process::Command;

use xtask::{scratch, tools};

use crate::support::*;

const CRATE_NAMES: [&str; 2] = ["gpu-build", "gpu-build-macros"];

/// Asserts that a package can embed a kernel. `format_source` maps a crate name to the `path` or
/// `git` key of that dependency.
fn check_dependent_package(name: &str, format_source: impl Fn(&str) -> String) -> Result<()> {
    let package = create_embed_package(name, &format_kernel_source("k"), r#".arch("sm_80")"#)?;
    let manifest = format!(
        "[package]\nname = '{name}'\nedition = '2021'\n[workspace]\n\
         [build-dependencies]\ngpu-build = {{ {} }}\n\
         [dependencies]\ngpu-build-macros = {{ {} }}\n",
        format_source("gpu-build"),
        format_source("gpu-build-macros"),
    );
    package.write_file("Cargo.toml", manifest)?;
    package.fetch_dependencies()?;
    assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, "k::k sm_80 compute_80\n");
    Ok(())
}

#[test]
fn packaged_crates_build_kernels_and_install_cli() -> Result<()> {
    let directory = Package::new("packaged")?.root;
    let mut cargo_package = tools::create_cargo_command();
    cargo_package.current_dir(xtask::get_workspace_root());
    cargo_package.args(["package", "--offline", "--allow-dirty", "--no-verify"]);
    cargo_package.arg("--target-dir").arg(&directory);
    cargo_package.args(CRATE_NAMES.map(|name| format!("--package={name}")));
    tools::run_command(&mut cargo_package)?;

    let version = env!("CARGO_PKG_VERSION");
    let get_crate_directory = |name: &str| directory.join(format!("{name}-{version}"));
    for name in CRATE_NAMES {
        let archive = format!("package/{name}-{version}.crate");
        // `-m` discards the archive's fixed mtimes, with which cargo would reuse a stale build.
        tools::run_command(Command::new("tar").current_dir(&directory).arg("-xmf").arg(archive))?;
        for file_name in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            let path = get_crate_directory(name).join(file_name);
            assert!(path.is_file(), "{} is missing", path.display());
        }
    }
    let workspace_manifest = "[workspace]\nresolver = '3'\nmembers = ['gpu-build-*']\n";
    fs::write(directory.join("Cargo.toml"), workspace_manifest)?;
    check_dependent_package("from-packages", |name| {
        format!("path = {:?}", get_crate_directory(name))
    })?;

    let mut cargo_install = tools::create_cargo_command();
    cargo_install.args(["install", "--offline", "--debug", "--features=cli"]);
    cargo_install.arg("--path").arg(get_crate_directory("gpu-build"));
    cargo_install.arg("--root").arg(&directory);
    cargo_install.arg("--target-dir").arg(scratch::get_target_directory());
    cargo_install.env("CARGO_INCREMENTAL", "0").env("CARGO_PROFILE_DEV_DEBUG", "false");
    tools::run_command(&mut cargo_install)?;
    let mut cli = Command::new(directory.join("bin/gpu-build"));
    assert_contains(&tools::capture_stdout(cli.args(["phases", "a.hip"]))?, "hip-fatbin");
    Ok(())
}

#[test]
fn git_dependencies_build_kernels() -> Result<()> {
    let repository = Package::new("repository")?.root;
    let mut copy_command = Command::new("cp");
    copy_command.current_dir(xtask::get_workspace_root()).arg("-a");
    copy_command.args(["Cargo.toml", "README.md", "LICENSE-MIT", "LICENSE-APACHE"]);
    copy_command.args(["example-crate", "xtask"]).args(CRATE_NAMES);
    tools::run_command(copy_command.arg(&repository))?;

    commit_directory(&repository)?;
    check_dependent_package("from-git", |_| format!("git = 'file://{}'", repository.display()))
}
