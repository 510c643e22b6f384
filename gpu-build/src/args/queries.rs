//! Queries about unparsed flags, for the layers that have no use for a parsed command line.

use super::spec::Value;
use super::{Arg, Dialect, Effect};

/// Parses `flag` if it is a whole argument, and not one whose value is the next token.
pub(crate) fn parse_complete_flag(flag: &str) -> Option<Arg> {
    let is_complete = !matches!(Dialect::Any.find_match(flag)?.value, Value::NextToken);
    is_complete.then(|| Dialect::Any.parse_token(flag))
}

/// Whether the result of a command with `args` depends on the path of its output.
pub(crate) fn has_auxiliary_files(args: &[String]) -> bool {
    // nvcc forwards several flags in one argument.
    let tokens: Vec<_> = args.iter().flat_map(|arg| arg.split([' ', ','])).collect();
    let has_effect = |effect| Dialect::Gcc.has_effect(&tokens, effect);
    let reads_gcc_profile = has_effect(Effect::ReadsProfile)
        && !tokens.iter().any(|token| token.ends_with(".profdata"));
    (has_effect(Effect::UsesAuxiliaryFiles) || reads_gcc_profile)
        && !has_effect(Effect::PreprocessesOnly)
}
