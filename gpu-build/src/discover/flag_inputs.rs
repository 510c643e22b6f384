//! The inputs that the user's flags name: files, directories, and the local CPU.

use std::collections::HashSet;
use std::fs;

use crate::args::{ValueKind, flag_values};
use crate::cache::fingerprint;
use crate::configure::{Config, Env, NvccVariables, Variant};
use crate::target::Kind;
use crate::util::build_log::BuildLog;
use crate::util::digest::Digest;
use crate::util::{files, os};

/// The prefixes of the lines in `/proc/cpuinfo` that determine the meaning of `-march=native`.
const CPU_INFO_PREFIXES: [&str; 4] = ["model", "flags", "CPU part", "Features"];

/// Has cargo track those inputs, and returns the digest of their contents.
pub(super) fn track_flag_inputs(config: &Config, env: &Env, log: &mut BuildLog) -> Digest {
    let root = &config.package.root;
    let mut visited_paths = HashSet::new();
    let mut digests = Vec::new();
    for value in flag_values::find_flag_values(&collect_flags(config, env), root) {
        if value.text == "native" {
            digests.push(Digest::from_bytes(read_cpu_info()));
        }
        // Tracking an output would rerun the build script forever, and a library name is no path.
        if matches!(value.kind, Some(ValueKind::OutputFile | ValueKind::Library)) {
            continue;
        }
        let may_be_directory = value.kind == Some(ValueKind::InputDirectory);
        for path in value.list_candidate_paths() {
            let full_path = root.join(&path);
            let is_input = full_path.is_file() || may_be_directory && full_path.is_dir();
            if is_input
                && files::get_path_text(&path).is_ok()
                && visited_paths.insert(os::real_path(&full_path).unwrap_or_default())
            {
                digests.push(match fs::read(&full_path) {
                    Ok(contents) => Digest::from_bytes(contents),
                    Err(_) => fingerprint::hash_fingerprints(&full_path),
                });
                log.inputs.track_path(path);
            }
        }
    }
    Digest::from_parts(digests.iter().map(Digest::as_str))
}

/// Returns the flags from build.rs and from the environment. An element may contain several flags.
fn collect_flags(config: &Config, env: &Env) -> Vec<String> {
    let nvcc_variables;
    let mut flags: Vec<_> =
        config.variants.iter().flat_map(Variant::iter_flags).map(String::as_str).collect();
    if config.iter_variants(Kind::Cuda).next().is_some() {
        nvcc_variables = NvccVariables::from_env(&config.cuda, env);
        flags.extend(nvcc_variables.iter_tokens().map(String::as_str));
    }
    for name in ["CFLAGS", "CXXFLAGS", "CPPFLAGS"] {
        flags.extend(env.get_target_values(name, &config.package));
    }
    for name in ["CC", "CXX"] {
        for command in env.get_target_values(name, &config.package) {
            let is_program = |token: &&str| !token.starts_with(['-', '@']);
            flags.extend(command.split_whitespace().skip_while(is_program));
        }
    }
    flags.into_iter().map(str::to_owned).collect()
}

/// Returns the model and features of the first CPU.
fn read_cpu_info() -> String {
    let cpu_info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let lines = cpu_info.lines().take_while(|line| !line.is_empty());
    lines.filter(|line| CPU_INFO_PREFIXES.iter().any(|prefix| line.starts_with(prefix))).collect()
}
