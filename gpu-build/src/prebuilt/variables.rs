//! Finds the flags that the environment adds to a build, and that could change its behavior.

use anyhow::{Result, bail};

use crate::args::{Arg, ArgClass, Dialect, GraphOption};
use crate::configure::{Config, Env, NVCC_FLAG_VARIABLES};
use crate::discover::variables::{COMPILER_VARIABLES, NVCC_PROFILE_VARIABLES};
use crate::target::Kind;

/// Host options that leave a correct program's results unchanged: optimization, hardening, debug
/// information and diagnostics. Any other flag may not.
#[rustfmt::skip]
const NEUTRAL_PREFIXES: &[&str] = &[
    "-O0", "-O1", "-O2", "-O3", "-Os", "-Oz", "-Og", "-g", "-pipe", "-mtune=", "-flto", "-fno-lto",
    "-ffat-lto-objects", "-fPIC", "-fpic", "-fPIE", "-fpie", "-fno-plt", "-fexceptions",
    "-ffunction-sections", "-fdata-sections", "-fomit-frame-pointer", "-fno-omit-frame-pointer",
    "-mno-omit-leaf-frame-pointer", "-fasynchronous-unwind-tables", "-funroll-loops",
    "-ftree-vectorize", "-fipa-pta", "-fno-semantic-interposition", "-fvisibility-inlines-hidden",
    "-fstack-protector", "-fstack-clash-protection", "-fcf-protection", "-mbranch-protection",
    "-mtls-dialect", "-fzero-call-used-regs", "-ftrivial-auto-var-init", "-ffile-prefix-map=",
    "-fdebug-prefix-map=", "-frecord-gcc-switches", "-fdiagnostics-", "-fmessage-length", "-pedantic",
    "-D_FORTIFY_SOURCE", "-U_FORTIFY_SOURCE", "-D_GLIBCXX_ASSERTIONS",
    "-allow-unsupported-compiler", "--allow-unsupported-compiler", "-ccbin", "--compiler-bindir",
    "--threads",
];

/// It changes only `__DATE__` and `__TIME__`.
const NEUTRAL_VARIABLE: &str = "SOURCE_DATE_EPOCH";

/// Fails if a variable could make a source build behave unlike one without it.
pub(super) fn ensure_neutral(config: &Config, env: &Env) -> Result<()> {
    ensure_no_flag(config, env, |arg| !is_neutral(arg))
}

/// Fails if a variable adds any flag, since a stored result must depend on build.rs alone.
pub(super) fn ensure_unset(config: &Config, env: &Env) -> Result<()> {
    ensure_no_flag(config, env, |_| true)?;
    // `cc` derives host flags from these.
    let rustflags = env.get_untracked("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let rustflags = rustflags.replace("--codegen", "-C").replace("-C\x1f", "-C");
    let is_inherited = |flag: &&str| flag.starts_with("-C") && !flag.starts_with("-Clink");
    match rustflags.split('\x1f').find(is_inherited) {
        Some(flag) => bail!("Rust's flags contain `{flag}`; set RUSTFLAGS to an empty value"),
        None => Ok(()),
    }
}

fn ensure_no_flag(config: &Config, env: &Env, is_rejected: impl Fn(&Arg) -> bool) -> Result<()> {
    let mut values = Vec::new();
    for name in ["CFLAGS", "CXXFLAGS", "CPPFLAGS", "CC", "CXX"] {
        values.extend(
            env.get_target_values(name, &config.package).into_iter().map(|value| (name, value)),
        );
    }
    let mut names = Vec::from(COMPILER_VARIABLES);
    if config.iter_variants(Kind::Cuda).next().is_some() {
        names.extend(NVCC_FLAG_VARIABLES.into_iter().chain(NVCC_PROFILE_VARIABLES));
        names.extend(["NVCC", "CUDACXX"]);
    }
    names.retain(|name| *name != NEUTRAL_VARIABLE);
    values.extend(names.into_iter().filter_map(|name| Some((name, env.get_tracked(name)?))));

    for (name, value) in values {
        let mut tokens = value.split_whitespace().peekable();
        if matches!(name, "CC" | "CXX" | "NVCC" | "CUDACXX") {
            while tokens.next_if(|token| !token.starts_with(['-', '@'])).is_some() {}
        }
        let args = Dialect::Any.parse_args(&Vec::from_iter(tokens.map(str::to_owned)));
        if let Some(arg) = args.iter().find(|arg| is_rejected(arg)) {
            bail!("{name} adds `{}`", arg.tokens.join(" "));
        }
    }
    Ok(())
}

fn is_neutral(arg: &Arg) -> bool {
    let flag = arg.tokens.concat();
    if let Some(preprocessor_flags) = flag.strip_prefix("-Wp,") {
        return preprocessor_flags
            .split(',')
            .all(|flag| is_neutral(&Dialect::Gcc.parse_token(flag)));
    }
    let is_warning = flag == "-w" || flag.starts_with("-W") && !flag.starts_with("-Wa,");
    // `-gencode` starts like `-g`.
    let selects_archs = arg.get_graph_option() == Some(GraphOption::GenerateCode);
    is_warning
        || flag == "-O"
        || arg.class == ArgClass::CpuTarget
        || NEUTRAL_PREFIXES.iter().any(|prefix| flag.starts_with(prefix)) && !selects_archs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_neutral_line(flags: &str) -> bool {
        let tokens = Vec::from_iter(flags.split(' ').map(str::to_owned));
        Dialect::Any.parse_args(&tokens).iter().all(is_neutral)
    }

    #[test]
    fn default_flags_of_arch_linux_are_neutral() {
        assert!(is_neutral_line(
            "-march=x86-64 -mtune=generic -O2 -pipe -fno-plt -fexceptions -Wp,-D_FORTIFY_SOURCE=3 \
             -Wformat -Werror=format-security -fstack-clash-protection -fcf-protection \
             -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -Wp,-D_GLIBCXX_ASSERTIONS -g \
             -flto=auto"
        ));
    }

    #[test]
    fn flags_that_can_change_behavior_are_not_neutral() {
        for flags in [
            "-DNDEBUG",
            "-Wp,-D_FORTIFY_SOURCE=3,-DN=4",
            "-I include",
            "-Ofast",
            "-ffast-math",
            "-fshort-enums",
            "-m32",
            "-fsanitize=address",
            "-gencode arch=compute_80,code=sm_80",
            "--use_fast_math",
            "-funknown",
            "/include",
        ] {
            assert!(!is_neutral_line(flags), "{flags}");
        }
    }
}
