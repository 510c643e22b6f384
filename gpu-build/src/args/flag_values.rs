//! Finds every value that a list of flags may contain, for any tool and through response files.
//!
//! The values only determine what a result may depend on, so a superset is safe. Text that can be
//! split in several ways is therefore scanned in all of them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::spec::{Match, Syntax, Value};
use super::{Dialect, Effect, ValueKind};
use crate::util::os;

pub(crate) struct FlagValue {
    /// `None` if the tables do not say what the flag's value names.
    pub(crate) kind: Option<ValueKind>,
    pub(crate) text: String,
    /// The directory of the response file that contains the value. Paths in clang's configuration
    /// files are relative to it.
    base_directory: PathBuf,
}

/// Reads the response files that `flags` name. Relative paths start at `working_directory`.
pub(crate) fn find_flag_values(
    flags: &[impl AsRef<str>],
    working_directory: &Path,
) -> Vec<FlagValue> {
    let mut scanner =
        Scanner { working_directory, visited_files: HashSet::new(), values: Vec::new() };
    scanner.scan_lines(&mut flags.iter().map(AsRef::as_ref), Path::new(""));
    scanner.values
}

impl FlagValue {
    /// The paths that the value may refer to.
    pub(crate) fn list_candidate_paths(&self) -> [PathBuf; 2] {
        let path = self.text.trim_start_matches("<CFGDIR>/");
        [path.into(), self.base_directory.join(path)]
    }

    pub(crate) fn is_response_file(&self) -> bool {
        self.kind == Some(ValueKind::ResponseFile)
    }
}

struct Scanner<'a> {
    working_directory: &'a Path,
    visited_files: HashSet<PathBuf>,
    values: Vec<FlagValue>,
}

impl Scanner<'_> {
    /// A token that is not a flag is a value of the last flag before it.
    fn scan_lines(&mut self, lines: &mut dyn Iterator<Item = &str>, base_directory: &Path) {
        let mut current_kind = None;
        for token in lines.flat_map(list_candidate_tokens) {
            let arg = Dialect::Any.parse_token(token);
            if let Some(kind) = arg.get_value_kind()
                && let Some(text) = find_joined_value(token)
            {
                self.add_value(Some(kind), text, base_directory);
                current_kind = None;
            } else if !token.starts_with('-') {
                self.add_value(current_kind, token, base_directory);
            } else if !arg.has_effect(Effect::Forwards) {
                // A forwarding flag may separate a flag from its value: `-Xlinker -L -Xlinker dir`.
                current_kind = arg.get_value_kind();
            }
        }
    }

    fn add_value(&mut self, kind: Option<ValueKind>, text: &str, base_directory: &Path) {
        let value =
            FlagValue { kind, text: text.to_owned(), base_directory: base_directory.into() };
        let response_files = value.is_response_file().then(|| value.list_candidate_paths());
        self.values.push(value);
        for path in response_files.into_iter().flatten() {
            let real_path = os::real_path(self.working_directory.join(&path)).unwrap_or_default();
            if real_path.is_file() && self.visited_files.insert(real_path.clone()) {
                let bytes = fs::read(real_path).unwrap_or_default();
                let directory = path.parent().unwrap_or(base_directory);
                self.scan_lines(&mut String::from_utf8_lossy(&bytes).lines(), directory);
            }
        }
    }
}

/// Returns the value in `token` if no separator precedes it, as in `-Ldir`.
fn find_joined_value(token: &str) -> Option<&str> {
    match Dialect::Any.find_match(token)? {
        Match { spec, value: Value::Joined(text), .. }
            if spec.syntax == Syntax::JoinedOrSeparate =>
        {
            Some(text)
        }
        _ => None,
    }
}

/// Returns `line`, its fields and their tokens, since any separator may also be part of a path.
fn list_candidate_tokens(line: &str) -> Vec<&str> {
    let mut tokens = vec![line];
    for field in line.split(['=', ',']) {
        tokens.push(field);
        tokens.extend(field.split_whitespace());
    }
    tokens.dedup();
    let unquoted_tokens = tokens.into_iter().map(|token| token.trim_matches(['"', '\'']));
    unquoted_tokens.filter(|token| !token.is_empty()).collect()
}
