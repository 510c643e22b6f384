//! The flags for nvcc or clang that a build's C and C++ sources get too.

use std::mem;

use anyhow::{Context as _, Result};

use super::context::Context;
use super::{flags, nvcc};
use crate::args::{ArgClass, Dialect, Effect, Setting};
use crate::configure::{Language, Pass};
use crate::options::{Options, Scope};
use crate::target::Kind;

/// Returns those flags in the host compiler's spelling.
pub(super) fn collect_flags(context: Context<'_>) -> Result<Vec<String>> {
    let config = context.config;
    let is_active = |kind| config.iter_variants(kind).next().is_some();
    let mut untranslated_flags = context.resolve_settings(&Pass::Host).flags;
    let mut inherited_flags = Vec::new();
    if is_active(Kind::Cuda) {
        untranslated_flags.extend_from_slice(&config.cuda.options.settings.flags);
        if let Some(nvcc) = &context.toolchains.nvcc
            && nvcc.clang.is_none()
            && !config.package.is_for_msvc()
        {
            let nvcc_flags = mem::take(&mut untranslated_flags);
            let translated_flags = nvcc::translate_flags(nvcc, &nvcc_flags, context)
                .context("cannot translate nvcc's flags for C and C++ files")?;
            inherited_flags.extend(translated_flags);
        }
        inherited_flags.extend(select_host_scope_flags(&config.cuda.options, context));
    }
    if is_active(Kind::Hip) {
        untranslated_flags.extend_from_slice(&config.hip.options.settings.flags);
        inherited_flags.extend(select_host_scope_flags(&config.hip.options, context));
    }
    inherited_flags.extend(select_shared_flags(&untranslated_flags, context));
    Ok(inherited_flags)
}

/// Returns the ABI flags in the `host` scopes of a vendor's `options`.
fn select_host_scope_flags(options: &Options, context: Context<'_>) -> Vec<String> {
    let host_scopes = options.scopes.iter().filter(|(scope, _)| *scope == Scope::Host);
    let flags: Vec<_> = host_scopes.flat_map(|(_, host)| host.settings.flags.clone()).collect();
    context.select_gcc_flags(&flags, ArgClass::affects_abi)
}

/// Returns the flags on which all code of a library has to agree.
fn select_shared_flags(clang_flags: &[String], context: Context<'_>) -> Vec<String> {
    let is_cpp = context.variant.language != Language::C;
    let mut shared_flags = Vec::new();
    for arg in context.parse_gcc_args(clang_flags) {
        let arg = arg.parse_forwarded_arg(Effect::ForwardsToHost).unwrap_or(arg);
        let is_shared = match arg.class {
            ArgClass::Preprocessor | ArgClass::CpuTarget | ArgClass::Layout => true,
            ArgClass::Standard => arg.tokens[0].contains("++") == is_cpp,
            _ => false,
        };
        if is_shared {
            shared_flags.extend(arg.tokens);
        } else if selects_per_thread_stream(&arg.tokens[0]) {
            shared_flags.extend(flags::PER_THREAD_STREAM_DEFINES.map(str::to_owned));
        }
    }
    shared_flags
}

/// `flag` may also be nvcc's, whose flags are not translated for MSVC.
fn selects_per_thread_stream(flag: &str) -> bool {
    let arg = Dialect::Any.parse_token(flag);
    arg.get_setting() == Some(Setting::DefaultStream) && arg.value.as_deref() == Some("per-thread")
}
