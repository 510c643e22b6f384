//! The table-driven parser. It reads no files itself.

use anyhow::{Context, Result};

use super::spec::{ArgSpec, Match, Value};
use super::tables::{GCC, LINKER, NVCC, PTXAS};
use super::{ArgClass, Effect, GraphOption, Restriction, Setting, ValueKind};

/// Selects the tables that a command line is parsed with.
#[derive(Clone, Copy)]
pub(crate) enum Dialect {
    /// gcc and clang.
    Gcc,
    Nvcc,
    Linker,
    Ptxas,
    /// The tables of the drivers and linkers, for a user's flags whose tool is not known yet.
    Any,
}

/// An option with its value, or an operand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Arg {
    /// Two if the value is separate, otherwise one.
    pub(crate) tokens: Vec<String>,
    /// Empty if no row matches.
    pub(crate) spelling: &'static str,
    pub(crate) value: Option<String>,
    pub(crate) class: ArgClass,
    effects: &'static [Effect],
}

/// Bounds the expansion of a response file that names itself.
const MAX_RESPONSE_FILE_COUNT: usize = 256;

impl Dialect {
    /// Leaves `@file` arguments unexpanded.
    pub(crate) fn parse_args(self, tokens: &[String]) -> Vec<Arg> {
        self.parse_expanded_args(tokens, |_| None)
    }

    /// Replaces each `@file` by the arguments in `read_response_file(file)`, unless that is `None`.
    pub(crate) fn parse_expanded_args(
        self,
        tokens: &[String],
        read_response_file: impl Fn(&str) -> Option<String>,
    ) -> Vec<Arg> {
        let mut pending_tokens: Vec<_> = tokens.iter().rev().cloned().collect();
        let mut args = Vec::new();
        let mut response_file_count = 0;
        while let Some(token) = pending_tokens.pop() {
            if response_file_count < MAX_RESPONSE_FILE_COUNT
                && let Some(contents) = token.strip_prefix('@').and_then(&read_response_file)
                && let Some(file_tokens) = shlex::split(&contents)
            {
                response_file_count += 1;
                pending_tokens.extend(file_tokens.into_iter().rev());
            } else {
                args.push(self.parse_arg(&token, || pending_tokens.pop()));
            }
        }
        args
    }

    /// Parses `token` without its neighbors, so a separate value is `None`.
    pub(crate) fn parse_token(self, token: &str) -> Arg {
        self.parse_arg(token, || None)
    }

    /// Whether any token has `effect`, including the values that are forwarded to other tools.
    pub(crate) fn has_effect(
        self,
        tokens: impl IntoIterator<Item: AsRef<str>>,
        effect: Effect,
    ) -> bool {
        // This runs on the commands of all jobs, in an unoptimized build script. Testing the few
        // rows with `effect` first avoids a full lookup for nearly every token.
        let specs: Vec<_> =
            self.iter_specs().filter(|spec| spec.effects.contains(&effect)).collect();
        tokens.into_iter().any(|token| {
            let token = token.as_ref();
            specs.iter().any(|spec| spec.match_token(token).is_some())
                && self.parse_token(token).has_effect(effect)
        })
    }

    /// Returns the tokens of the arguments that do not have `effect`.
    pub(crate) fn remove_args(self, tokens: &[String], effect: Effect) -> Vec<String> {
        let args = self.parse_args(tokens).into_iter();
        args.filter(|arg| !arg.has_effect(effect)).flat_map(|arg| arg.tokens).collect()
    }

    /// Returns the match with the longest spelling. Among equal ones, the last table wins.
    pub(super) fn find_match(self, token: &str) -> Option<Match<'_>> {
        let matches = self.iter_specs().filter_map(|spec| spec.match_token(token));
        matches.max_by_key(|candidate| candidate.spelling.len())
    }

    pub(super) fn iter_specs(self) -> impl Iterator<Item = &'static ArgSpec> {
        let tables = match self {
            Self::Gcc => vec![GCC],
            Self::Nvcc => vec![NVCC],
            Self::Linker => vec![LINKER],
            Self::Ptxas => vec![PTXAS],
            // gcc's table is last: nvcc's `-Werror` and `-O` would take the next flag as a value.
            Self::Any => vec![LINKER, NVCC, GCC],
        };
        tables.into_iter().flatten()
    }

    fn parse_arg(self, token: &str, take_next_token: impl FnOnce() -> Option<String>) -> Arg {
        let mut tokens = vec![token.to_owned()];
        let Some(Match { spec, spelling, value }) = self.find_match(token) else {
            return Arg {
                tokens,
                spelling: "",
                value: None,
                class: ArgClass::Unknown,
                effects: &[],
            };
        };
        let value = match value {
            Value::Absent => None,
            Value::Joined(value) => Some(value.to_owned()),
            Value::NextToken => take_next_token().inspect(|value| tokens.push(value.clone())),
        };
        Arg { tokens, spelling, value, class: spec.class, effects: spec.effects }
    }
}

impl Arg {
    pub(crate) fn has_effect(&self, effect: Effect) -> bool {
        self.effects.contains(&effect)
    }

    pub(crate) fn has_separate_value(&self) -> bool {
        self.tokens.len() > 1
    }

    pub(crate) fn require_value(&self) -> Result<&str> {
        self.value.as_deref().context("it has no value")
    }

    /// Returns whether this argument turns relocatable device code on or off, if it does either.
    pub(crate) fn get_rdc_value(&self) -> Option<bool> {
        match self.get_graph_option()? {
            GraphOption::Rdc => Some(true),
            GraphOption::NoRdc => Some(false),
            GraphOption::RdcValue => self.value.as_ref()?.parse().ok(),
            _ => None,
        }
    }

    pub(crate) fn get_restriction(&self) -> Option<Restriction> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::IsRestricted(restriction) => Some(*restriction),
            _ => None,
        })
    }

    pub(crate) fn get_graph_option(&self) -> Option<GraphOption> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::ChangesGraph(option) => Some(*option),
            _ => None,
        })
    }

    pub(crate) fn get_setting(&self) -> Option<Setting> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::EquivalentTo(setting) => Some(*setting),
            _ => None,
        })
    }

    pub(crate) fn get_value_kind(&self) -> Option<ValueKind> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::HasPathValue(kind) => Some(*kind),
            _ => None,
        })
    }

    pub(crate) fn get_msvc_spelling(&self) -> Option<&'static str> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::HasMsvcSpelling(spelling) => Some(*spelling),
            _ => None,
        })
    }

    /// If this argument has the `forwarding` effect, returns the argument that is its value.
    pub(crate) fn parse_forwarded_arg(&self, forwarding: Effect) -> Option<Self> {
        let forwarded_token = self.tokens.get(1)?;
        self.has_effect(forwarding).then(|| Dialect::Gcc.parse_token(forwarded_token))
    }
}
