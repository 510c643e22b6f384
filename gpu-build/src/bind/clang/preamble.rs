//! Scans a source's preamble: the includes that precede anything that could change their meaning.

use std::path::{Path, PathBuf};

use crate::bind::context::Context;
use crate::bind::push_unique;

/// How many levels of the user's own headers are followed.
const MAX_INCLUDE_DEPTH: usize = 8;

/// Returns the `candidates` that the compiler reads first for `source`, in order and without
/// duplicates.
pub(super) fn list_leading_headers(
    source: &Path,
    candidates: &[&'static str],
    context: Context<'_>,
) -> Vec<&'static str> {
    let mut headers = Vec::new();
    let mut path = context.get_package_root().join(source);
    for _ in 0..MAX_INCLUDE_DEPTH {
        match scan_file(&path, candidates, &mut headers, context) {
            Some(user_header) => path = user_header,
            None => break,
        }
    }
    headers
}

/// Adds the leading `candidates` of one file to `headers`. Returns the user's header in which the
/// preamble continues, if there is one.
fn scan_file(
    path: &Path,
    candidates: &[&'static str],
    headers: &mut Vec<&'static str>,
    context: Context<'_>,
) -> Option<PathBuf> {
    let machine = context.get_machine();
    let bytes = machine.read_file(path)?;
    for include in parse_preamble(&String::from_utf8_lossy(&bytes)) {
        let sibling_path = path.with_file_name(include.name);
        if include.is_quoted && machine.is_file(&sibling_path) {
            return Some(sibling_path);
        }
        let header = candidates.iter().find(|candidate| **candidate == include.name)?;
        // `-include` searches the working directory first, so it would read another file.
        if machine.has_path(&context.get_package_root().join(header)) {
            return None;
        }
        push_unique(headers, header);
    }
    None
}

struct Include<'a> {
    name: &'a str,
    is_quoted: bool,
}

/// Stops at the first text that is not an include, a comment or `#pragma once`.
fn parse_preamble(text: &str) -> Vec<Include<'_>> {
    let mut includes = Vec::new();
    let mut rest = text.trim_start_matches('\u{feff}');
    while let Some(directive) = skip_comments(rest).and_then(|code| code.strip_prefix('#')) {
        let line;
        (line, rest) = directive.split_once('\n').unwrap_or((directive, ""));
        if line.trim() != "pragma once" {
            let Some(include) = parse_include(line) else { break };
            includes.push(include);
        }
    }
    includes
}

/// `directive` is one line, without its `#`.
fn parse_include(directive: &str) -> Option<Include<'_>> {
    let operand = directive.trim_start().strip_prefix("include")?.trim_start();
    let is_quoted = operand.starts_with('"');
    let delimiter = if is_quoted { '"' } else { '>' };
    let (name, rest) = operand.strip_prefix(['"', '<'])?.split_once(delimiter)?;
    let has_only_comments = skip_comments(&format!("{rest}\n"))?.is_empty();
    has_only_comments.then_some(Include { name, is_quoted })
}

/// Skips whitespace and comments. Returns `None` if the end of a comment is uncertain: a backslash
/// may join lines, and a carriage return may end one.
fn skip_comments(mut text: &str) -> Option<&str> {
    loop {
        text = text.trim_start();
        let (comment, rest) = match text.get(..2) {
            Some("//") => text.split_once('\n').filter(|(line, _)| !line.trim().contains('\r'))?,
            Some("/*") => text[2..].split_once("*/")?,
            _ => return Some(text),
        };
        if comment.contains('\\') {
            return None;
        }
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_names(text: &str) -> Vec<&str> {
        parse_preamble(text).iter().map(|include| include.name).collect()
    }

    #[test]
    fn comments_and_pragma_once_do_not_end_the_preamble() {
        let text = "\u{feff}// a\r\n/* b\n*/\n#pragma once\r\n#include <a> // c\n# include\"b\"";
        assert_eq!(list_names(text), ["a", "b"]);
    }

    #[test]
    fn other_directives_and_ambiguous_comments_end_the_preamble() {
        for separator in [
            "#define NDEBUG\n",
            "// a \\\n",
            "// a\r#if 0\n",
            "/*/",
            "#if 0\n",
            "#include <b> /*\n",
        ] {
            let text = format!("#include <a>\n{separator}#include <c>\n");
            assert_eq!(list_names(&text), ["a"], "{separator}");
        }
    }
}
