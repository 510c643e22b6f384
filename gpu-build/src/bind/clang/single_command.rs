//! For `GPU_BUILD_PLAIN`: one run of clang's driver compiles each source's object or bundle.
//!
//! The per-pass jobs still run, since the kernels and their types are read from their outputs.

use anyhow::Result;

use super::command;
use crate::args::Arg;
use crate::bind::context::Context;
use crate::bind::driver;
use crate::bind::step::ActionGroup;
use crate::configure::Pass;
use crate::job::Job;
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;

/// Adds the flags of all passes to `clang`. Returns `None` unless `GPU_BUILD_PLAIN` is set and one
/// command can express those flags.
pub(super) fn create_command(
    clang: Invocation,
    context: Context<'_>,
    log: &mut BuildLog,
) -> Result<Option<Invocation>> {
    if !context.config.execution.disables_optimizations {
        return Ok(None);
    }
    let Some(flags) = merge_pass_flags(&clang, context)? else {
        let reason =
            "it uses `emit`, `rdc` or `keep_intermediates`, or its options differ by arch or side";
        driver::warn_single_command_unsupported(reason, log);
        return Ok(None);
    };
    Ok(Some(clang.args(flags).arg("-Qunused-arguments")))
}

/// The same for replayed CUDA or OpenMP. The command ends with `-x language`.
pub(super) fn create_replay_command(
    clang: &Invocation,
    language: &str,
    context: Context<'_>,
    log: &mut BuildLog,
) -> Result<Option<Invocation>> {
    if !context.config.mode.has_host_side {
        // clang's driver creates no fatbin without host code.
        if context.config.execution.disables_optimizations {
            driver::warn_single_command_unsupported("it has no host code", log);
        }
        return Ok(None);
    }
    let mut clang = clang.clone().arg("--no-cuda-include-ptx=all");
    for arch in context.archs.iter().filter(|arch| arch.is_ptx()) {
        clang = clang.arg(format!("--cuda-include-ptx={}", arch.to_binary()));
    }
    Ok(create_command(clang, context, log)?.map(|clang| clang.args(["-x", language])))
}

/// Returns the job that writes the group's output. `clang` ends with the source's language.
pub(super) fn create_job(clang: Invocation, group: &ActionGroup<'_>) -> Job {
    let clang = clang.arg("-c").args(group.files.list_source_args());
    group.create_job(clang.arg("-o").path_arg("", &group.output)).with_header_tracking()
}

fn merge_pass_flags(clang: &Invocation, context: Context<'_>) -> Result<Option<Vec<String>>> {
    let mut device_arg_lists = Vec::new();
    let mut host_args = None;
    for pass in context.list_passes() {
        let empty_command = Invocation::new(&clang.program, context.get_package_root());
        let flags = command::add_pass_flags(empty_command, &pass, context)?.args;
        let args = context.parse_gcc_args(&flags);
        match pass {
            Pass::Host => host_args = Some(args),
            Pass::Device(_) => device_arg_lists.push(args),
        }
    }
    device_arg_lists.dedup();

    let mode = context.config.mode;
    let is_supported_mode =
        mode.is_linked_into_crate() && !mode.is_relocatable && !mode.keeps_intermediates;
    Ok(match &device_arg_lists[..] {
        [device_args] if is_supported_mode => {
            merge_sides(device_args, host_args.as_deref().unwrap_or(device_args))
        }
        _ => None,
    })
}

/// Returns `None` if an argument for only one side has two tokens, which `-Xarch_` cannot forward.
fn merge_sides(device_args: &[Arg], host_args: &[Arg]) -> Option<Vec<String>> {
    let forward_arg = |forwarding_flag: &str, arg: &Arg| {
        (!arg.has_separate_value()).then(|| [forwarding_flag.to_owned(), arg.tokens[0].clone()])
    };
    let mut flags = Vec::new();
    for arg in host_args.iter().filter(|arg| !device_args.contains(arg)) {
        flags.extend(forward_arg("-Xarch_host", arg)?);
    }
    for arg in device_args {
        if host_args.contains(arg) {
            flags.extend_from_slice(&arg.tokens);
        } else {
            flags.extend(forward_arg("-Xarch_device", arg)?);
        }
    }
    Some(flags)
}
