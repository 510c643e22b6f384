//! Inspects and edits the `clang -cc1` commands of a dry run.

use std::path::Path;

use crate::bind::context::Context;
use crate::bind::flags;
use crate::configure::Pass;
use crate::target::arch::Arch;
use crate::util::invocation::Invocation;

/// Each of these takes a path as the next argument.
pub(super) const IMAGE_FLAG: &str = "-fcuda-include-gpubinary";
pub(super) const HOST_IR_FLAG: &str = "-fopenmp-host-ir-file-path";
pub(super) const DEVICE_LIBRARY_FLAG: &str = "-mlink-builtin-bitcode";

pub(super) const OFFLOAD_PACKAGE_FLAG: &str = "-fembed-offload-object=";

pub(super) fn is_for_pass(command: &Invocation, pass: &Pass) -> bool {
    let is_device = command.has_arg("-fcuda-is-device") || command.has_arg(HOST_IR_FLAG);
    let Some(arch) = pass.get_arch() else { return !is_device };
    let target_cpu = command.find_values("-target-cpu").last();
    let processor = target_cpu.and_then(|name| Arch::parse(name).ok()).unwrap_or(Arch::Host);
    // The feature `xnack+` of a target id is spelled `+xnack` here.
    let has_feature = |feature: &str| {
        let (name, sign) = feature.split_at(feature.len() - 1);
        command.has_arg(&format!("{sign}{name}"))
    };
    let target_id = arch.to_string();
    let mut components = target_id.split(':');
    is_device && components.next() == Some(&processor.to_string()) && components.all(has_feature)
}

/// Removes the dry run's own files, so that the command serves any source.
pub(super) fn remove_files(planned_command: &Invocation, context: Context<'_>) -> Invocation {
    let mut clang = planned_command
        .clone()
        .without_options(&["-o", "-main-file-name", IMAGE_FLAG, HOST_IR_FLAG])
        .without_prefixes(&["-cuid=", OFFLOAD_PACKAGE_FLAG]);
    // The command ends with `-x LANGUAGE INPUT`.
    if let Some(index) = clang.args.iter().rposition(|arg| arg == "-x") {
        clang.args.truncate(index + 2);
    }
    clang.args(flags::format_cc1_prefix_maps(context))
}

/// `input` is either `source` or the IR that was compiled from it.
pub(super) fn add_input(clang: Invocation, source: &Path, input: &Path) -> Invocation {
    let file_name = Path::new(source.file_name().unwrap_or_default());
    clang.arg("-main-file-name").path_arg("", file_name).path_arg("", input)
}

/// Replaces the flags that select the type of output with `action_flags`.
pub(super) fn replace_action(mut clang: Invocation, action_flags: &[&str]) -> Invocation {
    clang.args.retain(|arg| arg != "-S");
    clang.without_prefixes(&["-emit-"]).args(action_flags.iter().copied())
}

/// Makes `clang` emit unoptimized IR with debug information for all types.
pub(super) fn create_types_command(clang: Invocation) -> Invocation {
    let action_flags = ["-emit-llvm", "-disable-llvm-passes", "-debug-info-kind=standalone", "-w"];
    replace_action(clang, &action_flags)
        // Types need no device libraries, although the precompiled header was built with them.
        .without_options(&[DEVICE_LIBRARY_FLAG])
        .arg("-fno-validate-pch")
}
