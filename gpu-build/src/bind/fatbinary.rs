//! Adapts the `fatbinary` command of a driver's plan to a build's files and options.

use std::path::Path;

use anyhow::{Result, ensure};

use super::step::ArchFile;
use crate::args::{Dialect, Effect, Setting};
use crate::job::BuildLayout;
use crate::target::arch::Arch;
use crate::util::invocation::Invocation;

/// The `ptxas` options with which the GPU driver should compile the PTX of `arch`.
pub(super) struct JitOptions {
    pub(super) arch: Arch,
    pub(super) options: String,
}

const JIT_OPTIONS_FLAG: &str = "--cmdline=";

/// `fatbinary` splits paths at commas and copies them into its output, so the returned command
/// runs in the work directory and has only file names.
pub(super) fn create_command(
    planned_command: &Invocation,
    inputs: &[ArchFile],
    output: &Path,
    layout: &BuildLayout,
) -> Invocation {
    let format_image_flag = |input: &ArchFile| {
        format!(
            "--image3=kind={},sm={},file={}",
            if input.arch.is_ptx() { "ptx" } else { "elf" },
            input.arch.to_binary().to_string().trim_start_matches("sm_"),
            layout.strip_work_directory(&input.path).display()
        )
    };
    planned_command
        .clone()
        .without_options(&["--create"])
        .without_prefixes(&["--create=", "--image", "--embedded-fatbin=", "--ident="])
        .path_arg("--create=", layout.strip_work_directory(output))
        .args(inputs.iter().map(format_image_flag))
        .with_working_directory(&layout.work_directory)
}

pub(super) fn get_jit_options(fatbinary: &Invocation) -> String {
    let options = fatbinary.args.iter().find_map(|arg| arg.strip_prefix(JIT_OPTIONS_FLAG));
    options.unwrap_or_default().to_owned()
}

/// A fatbin has one list of options for all its PTX. Sets a list that is valid for every arch.
pub(super) fn set_jit_options(fatbinary: &mut Invocation, per_arch: &[JitOptions]) -> Result<()> {
    let Some(first) = per_arch.first() else { return Ok(()) };
    let options = if per_arch.iter().all(|other| other.options == first.options) {
        first.options.clone()
    } else {
        merge_jit_options(first, per_arch)?
    };
    if options != get_jit_options(fatbinary) {
        fatbinary.args.retain(|arg| !arg.starts_with(JIT_OPTIONS_FLAG));
        if !options.is_empty() {
            fatbinary.args.push(format!("{JIT_OPTIONS_FLAG}{options}"));
        }
    }
    Ok(())
}

/// Fails unless the lists differ only in register limits and diagnostic options.
fn merge_jit_options(first: &JitOptions, per_arch: &[JitOptions]) -> Result<String> {
    let mut merged_options = CodegenOptions::parse(&first.options).other_options;
    let mut register_limits = Vec::new();
    for JitOptions { arch, options } in per_arch {
        let codegen = CodegenOptions::parse(options);
        ensure!(
            codegen.other_options == merged_options,
            "a fatbin has one list of ptxas options for all its PTX, but {} has `{}` and {arch} \
             has `{}`; give both the same options, or name one PTX arch in `archs`",
            first.arch,
            merged_options.join(" "),
            codegen.other_options.join(" ")
        );
        register_limits.extend(codegen.register_limit);
    }
    // The lowest limit satisfies every arch.
    if let Some(limit) = register_limits.iter().min() {
        merged_options.push(format!("-maxrregcount={limit}"));
    }
    Ok(merged_options.join(" "))
}

/// The `ptxas` options that can change the machine code.
struct CodegenOptions {
    register_limit: Option<u32>,
    other_options: Vec<String>,
}

impl CodegenOptions {
    fn parse(options: &str) -> Self {
        let tokens: Vec<_> = options.split_whitespace().map(str::to_owned).collect();
        let mut codegen = Self { register_limit: None, other_options: Vec::new() };
        for arg in Dialect::Ptxas.parse_args(&tokens) {
            if arg.get_setting() == Some(Setting::MaxRegisters) {
                codegen.register_limit = arg.value.and_then(|value| value.parse().ok());
            } else if !arg.has_effect(Effect::OnlyAddsDiagnostics) {
                codegen.other_options.extend(arg.tokens);
            }
        }
        codegen
    }
}
