//! Computes the keys under which a job's result may be stored.
//!
//! A key is a command digest plus the digests of the job's input files. The table in
//! [`crate::cache`] says where to add an input.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::entry::ContentDigests;
use super::{CacheRequest, CachedTask};
use crate::cache::key::{KeyBuilder, Substitution};
use crate::cache::store::Store;
use crate::cache::{ArchGroup, CachePolicy, Relocations, tool};
use crate::util::byte_search;
use crate::util::digest::Digest;
use crate::util::invocation::Invocation;
use crate::util::sync::lock_mutex;

/// These only locate tools, and the tools themselves are in the key.
const SEARCH_PATH_VARIABLES: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// No argument or path can contain the NUL.
const WORK_DIRECTORY_PLACEHOLDER: &str = "\0work";

/// The state that the keys of all jobs in one build share.
pub(super) struct KeyFactory<'a> {
    store: &'a Store,
    relocations: &'a Relocations,
    environment_digest: Digest,
    /// Replaced by a placeholder, so that builds in different directories share results.
    work_directory: String,
    tool_digests: Mutex<HashMap<PathBuf, Digest>>,
}

/// The keys under which one job's result may be stored.
pub(super) struct JobKeys {
    /// The digest of everything but the input files.
    pub(super) command_digest: Digest,
    /// Keys that are valid for some results only, starting with the one that the most jobs share.
    conditional_keys: Vec<ConditionalKey>,
    /// The key that is valid for any result.
    default_key: Digest,
}

struct ConditionalKey {
    digest: Digest,
    comparison: InputComparison,
    /// The archs that share the key, if more than the job's own.
    arch_group: Option<ArchGroup>,
}

/// Which of an input's [`ContentDigests`] a key contains.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InputComparison {
    Tokens,
    Exact,
}

impl<'a> KeyFactory<'a> {
    pub(super) fn new(
        store: &'a Store,
        relocations: &'a Relocations,
        work_directory: &Path,
        environment_digest: Digest,
    ) -> Self {
        Self {
            store,
            relocations,
            environment_digest,
            work_directory: work_directory.display().to_string(),
            tool_digests: Mutex::default(),
        }
    }

    /// `inputs` are the digests of `request.iter_hashed_inputs()`.
    pub(super) fn compute_keys(
        &self,
        request: &CacheRequest<'_>,
        inputs: &[ContentDigests],
    ) -> JobKeys {
        use InputComparison::{Exact, Tokens};

        let command_digest = self.compute_command_digest(request, &[]);
        let mut conditional_keys = Vec::new();
        let mut add_conditional_key = |command_digest: &Digest, comparison, arch_group| {
            let digest = compute_result_key(command_digest, inputs, comparison);
            conditional_keys.push(ConditionalKey { digest, comparison, arch_group });
        };
        let default_key = match request.policy {
            CachePolicy::Never | CachePolicy::ByInputs | CachePolicy::ByIncludeManifest => {
                compute_result_key(&command_digest, inputs, Exact)
            }
            CachePolicy::IgnoringArch(arch) => {
                let shared_digest =
                    self.compute_command_digest(request, &substitute_arch(arch, "any-arch"));
                compute_result_key(&shared_digest, inputs, Tokens)
            }
            CachePolicy::ByTokens { arch, arch_groups, reachable_code: _ } => {
                for &group in arch_groups {
                    let shared_digest =
                        self.compute_command_digest(request, &substitute_arch(arch, group.name));
                    add_conditional_key(&shared_digest, Tokens, Some(group));
                    add_conditional_key(&shared_digest, Exact, Some(group));
                }
                add_conditional_key(&command_digest, Tokens, None);
                compute_result_key(&command_digest, inputs, Exact)
            }
        };
        JobKeys { command_digest, conditional_keys, default_key }
    }

    /// Hashes everything that is known to affect the result before the job runs, except its inputs.
    fn compute_command_digest(
        &self,
        request: &CacheRequest<'_>,
        arch_substitutions: &[Substitution<'_>],
    ) -> Digest {
        let CacheRequest {
            task,
            tools,
            policy,
            relocates_line_markers,
            // `compute_result_key` hashes their contents.
            inputs: _,
            // The include manifest tracks these.
            source: _,
            depends_on_inodes: _,
            // These select how the result is stored, and do not affect it.
            outputs: _,
            has_token_digest: _,
        } = request;

        let mut substitutions = vec![Substitution {
            pattern: &self.work_directory,
            replacement: WORK_DIRECTORY_PLACEHOLDER,
        }];
        substitutions.extend_from_slice(arch_substitutions);

        let mut key = KeyBuilder::with_substitutions("command", &substitutions);
        key.add_field(env!("SOURCES_HASH"));
        key.add_field(&self.environment_digest);
        key.add_field(&self.get_tool_digests(tools));
        key.add_field(relocates_line_markers);
        match task {
            CachedTask::Builtin(task) => _ = key.add_tag("builtin").add_field(task),
            CachedTask::Command(command) => self.add_command(command, policy, &mut key),
        }
        key.to_digest()
    }

    fn add_command(&self, command: &Invocation, policy: &CachePolicy, key: &mut KeyBuilder<'_>) {
        let Invocation {
            args,
            env_vars,
            // It is one of the job's tools.
            program: _,
            // Checkouts share results. Files at relative paths are hashed by their contents.
            working_directory: _,
        } = command;
        // Only an include manifest can check what the job reads from a root, and pin that root.
        let has_manifest = matches!(policy, CachePolicy::ByIncludeManifest);
        key.add_tag("command").add_field(&(args.len() as u64));
        for arg in args {
            let mut portable_arg = self.relocations.to_portable_prefix_map(arg);
            if has_manifest && portable_arg.is_none() && !arg.contains(&self.work_directory) {
                portable_arg = self.relocations.to_portable_path_arg(arg);
            }
            key.add_field(portable_arg.as_ref().unwrap_or(arg));
        }
        // The paths in these are from nvcc's plan, and describe its toolkit. What a job uses from
        // there is among its tools or arguments.
        for (name, value) in env_vars {
            if !SEARCH_PATH_VARIABLES.contains(&name.as_str()) {
                key.add_field(name).add_field(&self.relocations.to_portable_text(value));
            }
        }
    }

    /// Computes the digest of each tool once per build.
    fn get_tool_digests(&self, tools: &[PathBuf]) -> Vec<Digest> {
        let mut known_digests = lock_mutex(&self.tool_digests);
        let get_digest = |tool: &PathBuf| {
            let compute_digest = || tool::compute_tool_digest(tool, self.relocations, self.store);
            known_digests.entry(tool.clone()).or_insert_with(compute_digest).clone()
        };
        tools.iter().map(get_digest).collect()
    }
}

impl JobKeys {
    /// In lookup order, from the most to the least widely shared.
    pub(super) fn iter_keys(&self) -> impl Iterator<Item = &Digest> {
        self.conditional_keys.iter().map(|key| &key.digest).chain([&self.default_key])
    }

    /// The key that the most jobs share. Jobs for which it is equal may have the same result.
    pub(super) fn get_most_shared_key(&self) -> &Digest {
        self.conditional_keys.first().map_or(&self.default_key, |key| &key.digest)
    }

    /// Returns the most widely shared key that is valid for a result.
    ///
    /// `reachable_code` is the contents of the output that [`CachePolicy::ByTokens`] names.
    pub(super) fn select_storage_key(
        &self,
        reachable_code: Option<&[u8]>,
        has_diagnostics: bool,
    ) -> &Digest {
        let Some(reachable_code) = reachable_code else { return &self.default_key };
        let is_valid = |key: &&ConditionalKey| {
            // Diagnostics contain line numbers, which the token digest omits.
            if has_diagnostics && key.comparison == InputComparison::Tokens {
                return false;
            }
            key.arch_group.is_none_or(|group| {
                !byte_search::contains_any(reachable_code, group.arch_dependent_symbols)
            })
        };
        self.conditional_keys.iter().find(is_valid).map_or(&self.default_key, |key| &key.digest)
    }
}

fn compute_result_key(
    command_digest: &Digest,
    inputs: &[ContentDigests],
    comparison: InputComparison,
) -> Digest {
    let mut key = KeyBuilder::new("result");
    key.add_field(command_digest);
    for ContentDigests { exact, tokens, provenance } in inputs {
        key.add_field(provenance.as_ref().unwrap_or(match comparison {
            InputComparison::Tokens => tokens,
            InputComparison::Exact => exact,
        }));
    }
    key.to_digest()
}

fn substitute_arch<'a>(spellings: &'a [String; 2], replacement: &'a str) -> [Substitution<'a>; 2] {
    spellings.each_ref().map(|pattern| Substitution { pattern, replacement })
}
