//! Finds the constructs that make a result depend on more than the files in its depfile.

use std::borrow::Cow;

use crate::util::byte_search;

/// These make the result depend on when the preprocessor runs.
const CLOCK_MACROS: [&str; 3] = ["__DATE__", "__TIME__", "__TIMESTAMP__"];

/// These make the assembler read a file that no depfile lists. The last form occurs in raw strings.
const ASSEMBLER_INCLUDES: [&str; 3] = [".incbin", ".include \\\"", ".include \""];

/// The preprocessor operators that test whether a file exists.
const HAS_INCLUDE_OPERATORS: [&str; 2] = ["__has_include", "__has_embed"];

/// How many bytes after a directive or operator are searched for a header name.
const MAX_OPERAND_LENGTH: usize = 512;

/// The result of a textual search, which ignores comments and `#if` and so may have false
/// positives.
pub(super) struct SourceScan {
    /// The operands of `#include`.
    pub(super) includes: Vec<String>,
    /// The literal operands of `__has_include`.
    pub(super) has_include_operands: Vec<String>,
    /// Whether a macro may supply the operator or the operand of a `__has_include`.
    pub(super) has_indirect_has_include: bool,
    pub(super) reads_clock: bool,
    pub(super) has_assembler_include: bool,
    /// Whether `#line` or a line marker may change the presumed file name.
    pub(super) has_line_directive: bool,
    /// The names of the relocated roots whose paths occur in a file.
    pub(super) mentioned_roots: Vec<&'static str>,
}

impl SourceScan {
    pub(super) fn from_text(text: &[u8]) -> Self {
        let mut includes = Vec::new();
        for rest in find_directives(text, "include") {
            if let Some(name) = parse_header_name(&decode_operand(rest)) {
                includes.push(name.to_owned());
            }
        }

        let mut has_include_operands = Vec::new();
        let mut has_indirect_has_include = false;
        for operator in HAS_INCLUDE_OPERATORS {
            for index in byte_search::find_all(text, operator) {
                match parse_literal_operand(&decode_operand(&text[index + operator.len()..])) {
                    Some(name) => has_include_operands.push(name.to_owned()),
                    None => has_indirect_has_include |= !is_feature_test(&text[..index]),
                }
            }
        }

        Self {
            includes,
            has_include_operands,
            has_indirect_has_include,
            reads_clock: byte_search::contains_any(text, &CLOCK_MACROS),
            has_assembler_include: byte_search::contains_any(text, &ASSEMBLER_INCLUDES),
            has_line_directive: find_directives(text, "line").next().is_some()
                || has_line_marker(text),
            mentioned_roots: Vec::new(),
        }
    }
}

/// Splits `text` at quotes and angle brackets, which gives a superset of the file names in it.
pub(super) fn find_literals(text: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(text)
        .split(['"', '\\', '<', '>'])
        .filter(|literal| !literal.is_empty() && !literal.contains(char::is_control))
        .map(str::to_owned)
        .collect()
}

/// Returns the paths in the directives and flags of `text`, any of which an indirect
/// `__has_include` may test.
pub(super) fn find_operand_candidates(text: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(text).replace("\\\n", "").replace("\\\r\n", "");
    let is_separator =
        |character: char| !character.is_alphanumeric() && !"_./+-".contains(character);
    let mut names = Vec::new();
    for line in text.lines().filter(|line| line.trim_start().starts_with(['#', '-'])) {
        // A macro may stringify a name, so it need not be quoted.
        let tokens = line.split(is_separator).filter(|token| token.contains(['.', '/']));
        names.extend(tokens.map(str::to_owned));
        let literals = find_literals(line.as_bytes()).into_iter();
        names.extend(literals.filter(|literal| !literal.contains(is_separator)));
    }
    names
}

/// Whether the operator that follows `preceding_text` is only tested for, or given a fallback
/// definition.
fn is_feature_test(preceding_text: &[u8]) -> bool {
    let line = preceding_text.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    let line = String::from_utf8_lossy(line);
    let directive = line.trim_start().strip_prefix('#').unwrap_or_default().trim();
    let previous_token =
        line.trim_end_matches([' ', '\t', '(']).rsplit([' ', '\t', '(', '!']).next();
    previous_token == Some("defined")
        || ["ifdef", "ifndef", "define"].contains(&directive)
        || directive.starts_with("endif")
}

/// Whether a line starts like `# 12 "file"`.
fn has_line_marker(text: &[u8]) -> bool {
    byte_search::find_all(text, "# ").any(|index| {
        let is_line_start = matches!(text[..index], [] | [.., b'\n']);
        is_line_start && text.get(index + 2).is_some_and(u8::is_ascii_digit)
    })
}

/// Returns the text after each directive called `name`.
fn find_directives<'a>(text: &'a [u8], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    byte_search::find_all(text, name)
        .filter(|index| text[..*index].trim_ascii_end().ends_with(b"#"))
        .map(|index| &text[index + name.len()..])
}

fn decode_operand(text: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&text[..text.len().min(MAX_OPERAND_LENGTH)])
}

/// Parses the `(<name>` or `_next("name"` that follows the operator.
fn parse_literal_operand(text: &str) -> Option<&str> {
    let operand = text.trim_start_matches("_next").trim_start().strip_prefix('(')?;
    parse_header_name(operand).filter(|name| !name.contains('\n'))
}

/// Parses `<name>` or `"name"`.
fn parse_header_name(text: &str) -> Option<&str> {
    let (name, _) = text.trim_start().strip_prefix(['<', '"'])?.split_once(['>', '"'])?;
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn has_include_without_a_literal_operand_is_indirect() {
        for text in [
            "#define HAS __has_include\n",
            "#define HAS(x) __has_include(x)\n",
            "#if __has_include(NAME)\n",
            "#if __has_include /* a */ (<a.h>)\n",
            "#define is_defined __has_include\n",
            "-DHAS=__has_include",
        ] {
            assert!(SourceScan::from_text(text.as_bytes()).has_indirect_has_include, "{text}");
        }
    }

    #[test]
    fn literal_operands_and_feature_tests_are_not_indirect() {
        let text = "# ifdef __has_include\n#if !defined (__has_include) || __has_include_next (<a.h>)\n\
                    #define __has_include(x) 0\n#endif // __has_include\n";
        let scan = SourceScan::from_text(text.as_bytes());
        assert!(!scan.has_indirect_has_include);
        assert_eq!(scan.has_include_operands, ["a.h"]);
    }
}
