//! Adds the origin of a flag to the error of a compiler that rejects it.

use anyhow::{Error, anyhow};

use super::{FlagList, FlagOrigin, NvccVariables};
use crate::args::{Arg, Dialect};
use crate::configure::{Config, Env, Variant};
use crate::target::Kind;

/// The variables from which `cc` takes the flags for host code.
const HOST_FLAG_VARIABLES: [&str; 3] = ["CFLAGS", "CXXFLAGS", "CPPFLAGS"];

/// A line with one of these is an error of a compiler, or one of ours about a flag.
const ERROR_MARKERS: [&str; 3] = ["error", "fatal", "the flag -"];

/// Appends a note for each of the user's flags that `error` quotes.
pub(crate) fn add_origin_notes(error: Error, config: &Config, env: &Env) -> Error {
    // gcc uses typographic quotes in a UTF-8 locale.
    let message = format!("{error:#}").replace(['‘', '’'], "'");
    let is_error_line = |line: &&str| ERROR_MARKERS.iter().any(|marker| line.contains(marker));
    let error_lines: Vec<_> = message.lines().filter(is_error_line).collect();
    let mut notes = Vec::new();
    for FlagList { origin, tokens } in collect_flag_lists(config, env) {
        for arg in Dialect::Any.parse_args(&tokens) {
            let flag = arg.tokens.join(" ");
            let note = format!("note: the flag `{flag}` comes from {origin}");
            if is_quoted_in(&arg, &error_lines) && !notes.contains(&note) {
                notes.push(note);
            }
        }
    }
    if notes.is_empty() { error } else { anyhow!("{error:#}\n\n{}", notes.join("\n")) }
}

fn collect_flag_lists(config: &Config, env: &Env) -> Vec<FlagList> {
    let mut lists: Vec<_> = config.variants.iter().flat_map(Variant::list_flags).collect();
    if config.iter_variants(Kind::Cuda).next().is_some() {
        lists.extend(NvccVariables::from_env(&config.cuda, env).iter_lists().cloned());
    }
    for variable in HOST_FLAG_VARIABLES {
        for value in env.get_target_values(variable, &config.package) {
            let tokens = value.split_whitespace().map(str::to_owned).collect();
            lists.push(FlagList { origin: FlagOrigin::Variable(variable), tokens });
        }
    }
    lists
}

fn is_quoted_in(arg: &Arg, error_lines: &[&str]) -> bool {
    let value = arg.value.as_deref().unwrap_or_default();
    // The value of a forwarding flag contains the flags of another tool.
    let flags = value.split([',', ' ']).chain([arg.tokens[0].as_str()]);
    let mut patterns = vec![format!("Value '{value}'")];
    for flag in flags.filter(|flag| flag.starts_with('-')) {
        patterns.push(format!("the flag {flag} "));
        // Tools differ in how many dashes they print, and in whether they print the value.
        let flag = flag.trim_start_matches('-');
        let name = flag.split('=').next().unwrap_or(flag);
        for prefix in ["'-", "'--", "option '"] {
            patterns
                .extend([flag, name, &format!("{name}=")].map(|text| format!("{prefix}{text}'")));
        }
    }
    error_lines.iter().any(|line| patterns.iter().any(|pattern| line.contains(pattern)))
}
