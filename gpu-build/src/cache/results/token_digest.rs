//! A digest of preprocessed source that does not change with comments or inactive `#if` branches.
//!
//! The preprocessor has removed those, so they affect only empty lines and line markers.

use crate::cache::line_markers::find_raw_strings;
use crate::util::byte_search;
use crate::util::digest::Digest;

/// These put a source location into the compiled code.
const SOURCE_LOCATION_BUILTINS: [&str; 4] =
    ["__builtin_LINE", "__builtin_COLUMN", "__builtin_FILE", "__builtin_source_location"];

/// Returns `None` if source locations can affect the code compiled from `source`.
pub(super) fn compute_token_digest(source: &[u8]) -> Option<Digest> {
    if byte_search::contains_any(source, &SOURCE_LOCATION_BUILTINS) {
        return None;
    }
    let mut raw_strings = find_raw_strings(source).into_iter().peekable();
    let mut tokens = Vec::with_capacity(source.len());
    let mut line_start = 0;
    // Some errors are suppressed in system headers, so the digest records where they begin and end.
    let mut is_system_header = false;
    let mut was_system_header = false;
    for line_end in byte_search::find_all(source, "\n").chain([source.len()]) {
        let line = &source[line_start..line_end];
        while raw_strings.next_if(|string| string.end <= line_start).is_some() {}
        let is_in_raw_string = raw_strings.peek().is_some_and(|string| string.start < line_start);
        match line {
            [] if !is_in_raw_string => {}
            // A line marker. Its flag 3 denotes a system header.
            [b'#', b' ', b'0'..=b'9', ..] if !is_in_raw_string => {
                is_system_header = line.ends_with(b" 3") || line.ends_with(b" 3 4");
            }
            _ => {
                if is_system_header != was_system_header {
                    tokens.push(0);
                    was_system_header = is_system_header;
                }
                tokens.extend_from_slice(line);
                tokens.push(b'\n');
            }
        }
        line_start = line_end + 1;
    }
    Some(Digest::from_bytes(tokens))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_equal_tokens(left: &str, right: &str) -> bool {
        let [left, right] =
            [left, right].map(|text| compute_token_digest(text.as_bytes()).unwrap());
        left == right
    }

    #[test]
    fn digest_omits_only_source_locations() {
        assert!(has_equal_tokens(
            "# 1 \"a\"\nint x;\n",
            "# 9 \"b\"\n\n\nint x;\n# 2 \"s\" 1 3 4\n"
        ));
        assert!(!has_equal_tokens("int x;\n", "#pragma unroll\nint x;\n"));
        assert!(!has_equal_tokens("# 1 \"a\"\nint x;\n", "# 1 \"a\" 3\nint x;\n"));
    }

    #[test]
    fn source_location_builtin_disables_the_digest() {
        assert_eq!(compute_token_digest(b"f(__builtin_LINE());"), None);
    }

    #[test]
    fn raw_strings_are_hashed_verbatim() {
        assert!(!has_equal_tokens("R\"x(\n# 1 \"a\"\n)x\"", "R\"x(\n# 2 \"a\"\n)x\""));
        assert!(!has_equal_tokens("R\"(\n\n)\"", "R\"(\n)\""));
        assert!(!has_equal_tokens("\"R\"(; R\"y()\"\n\n)y\"", "\"R\"(; R\"y()\"\n)y\""));
        assert!(has_equal_tokens("R\"(\n)\"\n\nint x;", "R\"(\n)\"\nint x;"));
    }
}
