//! Formats the user's settings as each compiler's flags.

use super::context::Context;
use crate::configure::Pass;
use crate::discover::Installation;
use crate::options::Settings;
use crate::target::Kind;
use crate::target::arch::Arch;

/// Host code that calls a runtime must use the same default stream as the kernel launches.
pub(super) const PER_THREAD_STREAM_DEFINES: [&str; 2] =
    ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM", "-DHIP_API_PER_THREAD_DEFAULT_STREAM"];

/// Excludes includes and defines, which nvcc would split at commas and pass to a shell.
pub(super) fn format_nvcc_flags(settings: &Settings) -> Vec<String> {
    let mut flags = format_standard_flag(settings);
    add_if_enabled(&mut flags, settings.fast_math, &["--use_fast_math"]);
    if settings.device_debug == Some(true) {
        flags.push("-G".to_owned());
    } else {
        add_if_enabled(&mut flags, settings.line_info, &["-lineinfo"]);
        add_if_enabled(&mut flags, settings.fast_compile, &["-Ofc=mid"]);
    }
    add_if_enabled(
        &mut flags,
        settings.per_thread_default_stream,
        &["--default-stream=per-thread"],
    );
    add_if_enabled(&mut flags, settings.warnings_into_errors, &["-Werror=all-warnings"]);
    if let Some(limit) = settings.max_registers {
        flags.push(format!("--maxrregcount={limit}"));
    }
    flags.extend_from_slice(&settings.flags);
    flags
}

/// Excludes includes and defines.
pub(super) fn format_clang_flags(settings: &Settings, pass: &Pass) -> Vec<String> {
    let mut flags = format_standard_flag(settings);
    let per_thread_stream = settings.per_thread_default_stream;
    add_if_enabled(&mut flags, per_thread_stream, &["-fgpu-default-stream=per-thread"]);
    add_if_enabled(&mut flags, settings.warnings_into_errors, &["-Werror"]);
    if let Pass::Device(arch) = pass {
        // hipcc and nvcc optimize device code by default; clang does not.
        flags.push("-O3".to_owned());
        add_if_enabled(&mut flags, settings.fast_compile, &["-O1"]);
        add_if_enabled(&mut flags, settings.fast_math, &["-ffast-math"]);
        add_if_enabled(&mut flags, settings.line_info, &["-gline-tables-only"]);
        if let Some(limit) = settings.max_registers {
            flags.extend(format_clang_register_limit(limit, arch));
        }
    }
    flags.extend_from_slice(&settings.flags);
    flags.extend_from_slice(&settings.host_flags);
    if *pass != Pass::Host {
        // These come last, so that they override the `-O3` that most build scripts pass.
        add_if_enabled(&mut flags, settings.device_debug, &["-g", "-O0"]);
    }
    flags
}

/// For a C or C++ source. `inherited_flags` come from the GPU compiler's flags.
pub(super) fn format_host_flags(settings: &Settings, inherited_flags: Vec<String>) -> Vec<String> {
    let mut flags = format_standard_flag(settings);
    add_if_enabled(&mut flags, settings.warnings_into_errors, &["-Werror"]);
    add_if_enabled(&mut flags, settings.per_thread_default_stream, &PER_THREAD_STREAM_DEFINES);
    flags.extend(inherited_flags);
    flags.extend_from_slice(&settings.host_flags);
    flags
}

/// The include directories and defines, for gcc or clang.
pub(super) fn format_preprocessor_flags(settings: &Settings) -> Vec<String> {
    let mut flags = format_include_flags(settings);
    flags.extend(settings.defines.iter().map(|define| format!("-D{define}")));
    flags
}

pub(super) fn format_include_flags(settings: &Settings) -> Vec<String> {
    settings.includes.iter().map(|directory| format!("-I{}", directory.display())).collect()
}

/// The flags that host code needs to include the headers of `installations`.
pub(super) fn format_toolkit_flags<'a>(
    installations: impl IntoIterator<Item = &'a Installation>,
) -> Vec<String> {
    let mut flags = Vec::new();
    for installation in installations {
        for directory in &installation.include_dirs {
            // Repeating the system's directory would change the order that its headers rely on.
            if directory.as_os_str() != "/usr/include" {
                flags.push(format!("-isystem{}", directory.display()));
            }
        }
        if installation.kind == Kind::Hip {
            flags.push("-D__HIP_PLATFORM_AMD__".to_owned());
        }
    }
    flags
}

/// Keeps the paths of `OUT_DIR` and the toolkits out of `__FILE__` and debug information.
pub(super) fn format_file_prefix_maps(context: Context<'_>) -> Vec<String> {
    context.toolchains.relocations.format_prefix_maps("file")
}

/// The equivalent of [`format_file_prefix_maps`] for `clang -cc1`.
pub(super) fn format_cc1_prefix_maps(context: Context<'_>) -> Vec<String> {
    let relocations = &context.toolchains.relocations;
    ["macro", "debug"].map(|category| relocations.format_prefix_maps(category)).concat()
}

fn format_standard_flag(settings: &Settings) -> Vec<String> {
    settings.standard.iter().map(|standard| format!("-std={standard}")).collect()
}

fn format_clang_register_limit(limit: u32, arch: &Arch) -> Vec<String> {
    let flags: &[&str] = match arch {
        Arch::Cuda(_) => &["-Xcuda-ptxas", &format!("--maxrregcount={limit}")],
        Arch::Amd(_) => {
            &["-Xclang", "-default-function-attr", "-Xclang", &format!("amdgpu-num-vgpr={limit}")]
        }
        Arch::Host => &[],
    };
    flags.iter().map(|flag| flag.to_string()).collect()
}

fn add_if_enabled(flags: &mut Vec<String>, setting: Option<bool>, new_flags: &[&str]) {
    if setting == Some(true) {
        flags.extend(new_flags.iter().map(|flag| flag.to_string()));
    }
}
