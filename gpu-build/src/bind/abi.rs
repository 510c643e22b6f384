//! Keeps the host and device passes of a source on the same ABI.

use anyhow::{Result, ensure};

use super::context::Context;
use crate::args::{ArgClass, Effect};
use crate::configure::Pass;
use crate::discover::HostCompiler;

/// Returns the host compiler's flags that each device pass needs too.
pub(super) fn select_device_flags(host: &HostCompiler, context: Context<'_>) -> Vec<String> {
    let mut flags = context.select_gcc_flags(&host.flags, |class| class != ArgClass::HostOnly);
    // The `host` scope may define its own macros, but not its own ABI.
    let host_scope_flags = context.resolve_settings(&Pass::Host).host_flags;
    flags.extend(context.select_gcc_flags(&host_scope_flags, ArgClass::affects_abi));
    flags
}

/// Rejects an ABI flag that only one side would get.
pub(super) fn check_device_flags(
    device_flags: &[String],
    host_flags: &[String],
    context: Context<'_>,
) -> Result<()> {
    let host_args = context.parse_gcc_args(host_flags);
    for arg in context.parse_gcc_args(device_flags) {
        // A forwarded `CpuTarget` flag is valid: clang gives the host's CPU features to every pass.
        let forwards_layout_flag = [Effect::ForwardsToHost, Effect::ForwardsToDevice]
            .into_iter()
            .filter_map(|forwarding| arg.parse_forwarded_arg(forwarding))
            .any(|forwarded_arg| forwarded_arg.class == ArgClass::Layout);
        let is_missing_on_host = arg.class.affects_abi() && !host_args.contains(&arg);
        ensure!(
            !forwards_layout_flag && !is_missing_on_host,
            "the flag {} can change the layout of types, so host and device code both need it; \
             move it out of `device`, `for_arch` and `-Xarch_`",
            arg.tokens.join(" ")
        );
    }
    Ok(())
}

/// Rejects layout flags for nvcc's host compiler, since nvcc's device front end always uses the
/// target's default ABI. `planned_flags` are those that nvcc itself gives the host compiler.
pub(super) fn check_nvcc_host_flags(
    cc_flags: &[String],
    planned_flags: &[String],
    context: Context<'_>,
) -> Result<()> {
    let host_scope_flags = context.resolve_settings(&Pass::Host).host_flags;
    ensure_default_layout(cc_flags, "`CXX`, `CXXFLAGS` or `RUSTFLAGS`", context)?;
    ensure_default_layout(&host_scope_flags, "`host` in build.rs", context)?;
    ensure_default_layout(planned_flags, "`-Xcompiler`", context)
}

fn ensure_default_layout(flags: &[String], origin: &str, context: Context<'_>) -> Result<()> {
    let package = &context.config.package;
    let is_char_unsigned = package.get_target_cpu() == "aarch64" && !package.is_for_windows();
    let default_char_effect =
        if is_char_unsigned { Effect::MakesCharUnsigned } else { Effect::MakesCharSigned };
    for arg in context.parse_gcc_args(flags) {
        ensure!(
            arg.class != ArgClass::Layout || arg.has_effect(default_char_effect),
            "nvcc cannot apply the flag {} from {origin} to device code, so host and device code \
             would disagree on types; remove it, or set it only for C and C++ files with \
             `file_with`",
            arg.tokens[0]
        );
    }
    Ok(())
}
