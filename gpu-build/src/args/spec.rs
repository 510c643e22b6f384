//! A row of an argument table, and how a token matches it.

use super::{ArgClass, Effect};

/// The arguments that share a syntax and a meaning.
pub(super) struct ArgSpec {
    pub(super) syntax: Syntax,
    pub(super) class: ArgClass,
    pub(super) effects: &'static [Effect],
    pub(super) spellings: &'static [&'static str],
}

/// Where an argument's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    /// It has none: `-c`.
    Flag,
    /// The rest of the token, which may be empty: `-O2`.
    Joined,
    /// The rest of the token, which is a number: `-t4`.
    JoinedNumber,
    /// The rest of the token, or else the next token: `-Idir`, `-I dir`.
    JoinedOrSeparate,
    /// After a separator, or else the next token: `-arch=sm_80`, `-arch sm_80`.
    EqualsOrSeparate,
    /// After a separator, if there is one: `-save-temps`, `-save-temps=obj`.
    OptionalEquals,
    /// As `EqualsOrSeparate`, for every name that starts with the spelling: `-Xptxas -v`.
    AnySuffix,
    /// As `EqualsOrSeparate`, for every long name that ends with the spelling: `--ptxas-options -v`.
    AnyPrefix,
}

/// A token that starts an argument of `spec`.
pub(super) struct Match<'a> {
    pub(super) spec: &'static ArgSpec,
    pub(super) spelling: &'static str,
    pub(super) value: Value<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Absent,
    Joined(&'a str),
    NextToken,
}

/// Users also pass a flag and its value to one call of `flag`, with a space between them.
const SEPARATORS: [char; 2] = ['=', ' '];

impl ArgSpec {
    pub(super) fn match_token<'a>(&'static self, token: &'a str) -> Option<Match<'a>> {
        for &spelling in self.spellings {
            if let Some(rest) = self.syntax.strip_name(token, spelling)
                && let Some(value) = self.syntax.parse_value(rest)
            {
                return Some(Match { spec: self, spelling, value });
            }
        }
        None
    }
}

impl Syntax {
    /// Returns the part of `token` that follows `spelling`.
    fn strip_name<'a>(self, token: &'a str, spelling: &str) -> Option<&'a str> {
        if self != Self::AnyPrefix {
            return token.strip_prefix(spelling);
        }
        let (name, rest) = token.split_at(token.find(SEPARATORS).unwrap_or(token.len()));
        (name.starts_with("--") && name.ends_with(spelling)).then_some(rest)
    }

    /// `rest` follows the spelling in the token. Returns `None` if this syntax does not allow it.
    fn parse_value(self, rest: &str) -> Option<Value<'_>> {
        match self {
            Self::Flag | Self::OptionalEquals if rest.is_empty() => Some(Value::Absent),
            Self::JoinedOrSeparate | Self::EqualsOrSeparate | Self::AnyPrefix
                if rest.is_empty() =>
            {
                Some(Value::NextToken)
            }
            Self::Flag => None,
            Self::Joined | Self::JoinedOrSeparate => Some(Value::Joined(rest)),
            Self::JoinedNumber => rest.parse::<u32>().is_ok().then_some(Value::Joined(rest)),
            Self::EqualsOrSeparate | Self::OptionalEquals | Self::AnyPrefix => {
                rest.strip_prefix(SEPARATORS).map(Value::Joined)
            }
            Self::AnySuffix => match rest.split_once(SEPARATORS) {
                Some((_, value)) => Some(Value::Joined(value)),
                None => Some(Value::NextToken),
            },
        }
    }
}
