//! Has nvcc translate its flags to the host compiler's.

use std::cmp::Reverse;

use anyhow::{Context as _, Result};

use super::{plan, shell};
use crate::args::{Arg, ArgClass};
use crate::bind::context::Context;
use crate::configure::Language;
use crate::discover::Nvcc;
use crate::target::Kind;

/// The prefixes of the defines by which code detects nvcc.
const NVCC_DEFINE_PREFIXES: [&str; 2] = ["-D__CUDA", "-D__NVCC"];

/// Returns the flags that `nvcc flags` gives the host compiler for a C or C++ source.
pub(in crate::bind) fn translate_flags(
    nvcc: &Nvcc,
    flags: &[String],
    context: Context<'_>,
) -> Result<Vec<String>> {
    // HIP's headers select NVIDIA's platform if they detect nvcc.
    let hides_nvcc = context.config.iter_variants(Kind::Hip).next().is_some();
    let is_c = context.variant.language == Language::C;
    let source = if is_c { plan::C_SOURCE } else { plan::CPP_SOURCE };
    let command = nvcc
        .create_command(context.get_package_root())
        .arg("-c")
        .args(list_gencode_flags(context))
        .args(flags);
    let commands = shell::parse_commands(&plan::run_dry_run(command, source, context)?, context)?;
    let compile = commands
        .iter()
        .rfind(|command| command.has_arg("-c") && command.has_arg(source))
        .with_context(|| format!("{}: no command compiles the source", plan::UNSUPPORTED))?;

    let is_inherited = |arg: &Arg| {
        let token = &arg.tokens[0];
        let is_file = arg.class == ArgClass::File || token == source;
        let is_hidden_define =
            hides_nvcc && NVCC_DEFINE_PREFIXES.iter().any(|prefix| token.starts_with(prefix));
        let is_for_other_language = is_c && arg.class == ArgClass::CppOnly;
        !is_file && !is_hidden_define && !is_for_other_language
    };
    let args = context.parse_gcc_args(&compile.args).into_iter();
    Ok(args.filter(is_inherited).flat_map(|arg| arg.tokens).collect())
}

/// The archs determine `__CUDA_ARCH_LIST__`, which the symbols of Thrust and CUB contain. Returns
/// the flags of the first CUDA variant with the most archs.
fn list_gencode_flags(context: Context<'_>) -> Vec<String> {
    let variants = context.config.iter_variants(Kind::Cuda);
    let flag_lists = variants.map(|(id, variant)| {
        let archs = context.toolchains.archs[id].iter();
        archs.map(|arch| super::format_gencode_flag(arch, variant)).collect::<Vec<_>>()
    });
    flag_lists.min_by_key(|flags| Reverse(flags.len())).unwrap_or_default()
}
