//! Builds the commands of clang's driver, and requests their dry runs.

use anyhow::{Context as _, Result};

use crate::bind::context::Context;
use crate::bind::{abi, flags};
use crate::configure::{Language, Pass, Source};
use crate::discover::dry_run;
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;
use crate::util::os;

pub(super) const HIP_RUNTIME_HEADER: &str = "hip/hip_runtime.h";

/// Adds the flags of `pass` that depend on neither the source nor `OUT_DIR`.
pub(super) fn add_pass_flags(
    clang: Invocation,
    pass: &Pass,
    context: Context<'_>,
) -> Result<Invocation> {
    let package = &context.config.package;
    let settings = context.resolve_settings(pass);
    let mut cc_flags = Vec::new();
    if context.config.mode.has_host_side {
        let machine = context.get_machine();
        let host = machine.find_offload_host_compiler(&clang.program, context.variant.language)?;
        if *pass == Pass::Host {
            cc_flags = host.flags;
        } else {
            let host_flags = context.resolve_settings(&Pass::Host).flags;
            abi::check_device_flags(&settings.flags, &host_flags, context)?;
            cc_flags = abi::select_device_flags(&host, context);
        }
    }
    let mut clang = clang
        .arg(format!("--target={}", package.target))
        .args(flags::format_preprocessor_flags(&settings))
        .args(cc_flags);
    if package.is_for_msvc() && *pass == Pass::Host {
        let runtime = if package.has_static_crt { "static" } else { "dll" };
        clang = clang.arg(format!("-fms-runtime-lib={runtime}"));
    }
    Ok(clang.args(flags::format_clang_flags(&settings, pass)))
}

/// For HIP. A `.cu` source relies on the runtime's header, because nvcc always includes it.
pub(super) fn add_implicit_include(clang: Invocation, source: &Source) -> Invocation {
    match source.language {
        Language::Gpu(Kind::Cuda) => clang.args(["-include", HIP_RUNTIME_HEADER]),
        _ => clang,
    }
}

pub(super) fn format_arch_flag(arch: &Arch) -> String {
    format!("--offload-arch={arch}")
}

/// Returns the commands that `clang` would run for an empty source.
pub(super) fn run_dry_run(
    clang: Invocation,
    context: Context<'_>,
    log: &mut BuildLog,
) -> Result<Vec<Invocation>> {
    // The commands contain the working directory, and one cached output serves every checkout.
    let command = clang.args([os::NULL_DEVICE, dry_run::CLANG_FLAG]).env("PWD", "/proc/self/cwd");
    let output = context
        .get_machine()
        .run_dry_run(&command)
        .context("clang rejects this build's flags or archs")?;
    for line in output.lines().filter(|line| line.contains(": warning: ")) {
        log.diagnostics.add_warning(line);
    }
    Ok(dry_run::parse_clang_commands(&output, &command.working_directory))
}
