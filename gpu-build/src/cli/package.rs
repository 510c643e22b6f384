//! Replaces the package that cargo would describe, for commands that run outside a build script.

use std::env::{self, consts};

use anyhow::Result;

use crate::configure::Package;

/// Its root is the working directory. `target` defaults to this machine's triple.
pub(super) fn create_package(target: Option<&str>) -> Result<Package> {
    let machine_triple = format_machine_triple();
    let target = target.unwrap_or(&machine_triple);
    let is_native = target.starts_with(consts::ARCH) && target.contains(consts::OS);
    let host = if is_native { target } else { &machine_triple };
    Ok(Package {
        name: "command-line".to_owned(),
        root: env::current_dir()?,
        out_dir: env::temp_dir().join("gpu-build-out"),
        target: target.to_owned(),
        host: host.to_owned(),
        has_static_crt: false,
        is_built_by_cargo: false,
    })
}

/// As clang spells it.
fn format_machine_triple() -> String {
    match consts::ARCH {
        cpu if cfg!(windows) => format!("{cpu}-pc-windows-msvc"),
        "x86_64" => "x86_64-pc-linux-gnu".to_owned(),
        cpu => format!("{cpu}-unknown-linux-gnu"),
    }
}
