//! Extracts the `///` or `/** */` comment above a declaration.

/// A line that ends with `)` is part of the next declaration only if it starts with one of these.
/// Otherwise it is a macro invocation, which defines other kernels.
const SPECIFIER_PREFIXES: [&str; 7] =
    ["__", "extern ", "inline ", "requires", "static ", "template", "void "];

/// Returns the text of the doc comment for the declaration whose name is on `line`, which starts at
/// 1. The comment can be above the declaration's earlier lines, such as `template <class T>`.
pub(crate) fn find_doc_comment(lines: &[&str], line: usize) -> Option<String> {
    let mut above = lines.get(..line.checked_sub(1)?)?;
    let comment_lines = loop {
        let last_line = above.last()?.trim();
        if strip_line_comment_prefix(last_line).is_some() {
            break take_line_comments(above);
        }
        if let Some(start) = find_block_comment_start(above) {
            if let Some(comment_lines) = strip_block_delimiters(&above[start..]) {
                break comment_lines;
            }
            above = &above[..start];
        } else if last_line.starts_with("//") {
            above = &above[..above.len() - 1];
        } else {
            above = skip_specifiers(above)?;
        }
    };
    Some(unindent_lines(&comment_lines)).filter(|text| !text.is_empty())
}

/// `////` is a separator, and `///<` documents the preceding declaration.
fn strip_line_comment_prefix(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix("///").filter(|text| !text.starts_with(['/', '<']))
}

fn take_line_comments<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let reversed = lines.iter().rev().map_while(|line| strip_line_comment_prefix(line));
    let mut comment_lines: Vec<_> = reversed.collect();
    comment_lines.reverse();
    comment_lines
}

/// If `lines` end with a block comment that shares no line with code, returns its first line's
/// index.
fn find_block_comment_start(lines: &[&str]) -> Option<usize> {
    let (last_line, earlier_lines) = lines.split_last()?;
    let last_text = last_line.trim_end().strip_suffix("*/")?;
    let reversed = [last_text].into_iter().chain(earlier_lines.iter().rev().copied());
    let mut inside_comment = reversed.take_while(|line| !line.contains("*/"));
    let distance = inside_comment.position(|line| line.trim_start().starts_with("/*"))?;
    Some(earlier_lines.len() - distance)
}

/// Returns `None` unless the block comment in `lines` is a doc comment.
fn strip_block_delimiters<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let mut lines = lines.to_vec();
    let last_line = lines.last_mut()?;
    *last_line = last_line.trim_end().strip_suffix("*/")?;
    let (first_line, other_lines) = lines.split_first_mut()?;
    *first_line = first_line.trim_start().strip_prefix("/**")?;
    if first_line.starts_with(['*', '<']) {
        return None;
    }
    let is_decorated = |line: &&str| line.trim().is_empty() || line.trim_start().starts_with('*');
    if other_lines.iter().all(is_decorated) {
        for line in other_lines {
            *line = line.trim_start().strip_prefix('*').unwrap_or_default();
        }
    }
    Some(lines)
}

/// Removes the last line, or the last lines that a pair of parentheses spans. Returns `None` if
/// they are not part of the declaration that follows.
fn skip_specifiers<'l, 'a>(mut lines: &'l [&'a str]) -> Option<&'l [&'a str]> {
    let last_code = strip_trailing_comment(lines.last()?);
    let mut unmatched_count = 0_usize;
    loop {
        let code = strip_trailing_comment(lines.split_off_last()?);
        if code.is_empty() || code.starts_with('#') || code.ends_with([';', '{', '}', '\\']) {
            return None;
        }
        unmatched_count += code.matches(')').count();
        unmatched_count = unmatched_count.saturating_sub(code.matches('(').count());
        if unmatched_count == 0 {
            let is_specifier = SPECIFIER_PREFIXES.iter().any(|prefix| code.starts_with(prefix));
            return (is_specifier || !last_code.ends_with(')')).then_some(lines);
        }
    }
}

fn strip_trailing_comment(line: &str) -> &str {
    let starts = ["//", "/*"].into_iter().filter_map(|delimiter| line.find(delimiter));
    line[..starts.min().unwrap_or(line.len())].trim()
}

/// Joins `lines`, without their common indentation and without leading and trailing empty lines.
fn unindent_lines(lines: &[&str]) -> String {
    let count_indentation = |line: &str| line.len() - line.trim_ascii_start().len();
    let text_lines = lines.iter().filter(|line| !line.trim().is_empty());
    let indentation = text_lines.map(|line| count_indentation(line)).min().unwrap_or_default();
    let unindented: Vec<_> =
        lines.iter().map(|line| line.get(indentation..).unwrap_or_default().trim_end()).collect();
    unindented.join("\n").trim_matches('\n').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the comment for a declaration on the line after `source`.
    fn find_comment(source: &str) -> Option<String> {
        let lines: Vec<_> = source.lines().collect();
        find_doc_comment(&lines, lines.len() + 1)
    }

    #[test]
    fn both_comment_styles_keep_relative_indentation() {
        for source in [
            "int x;\n  /// a\n  ///\n  ///   b\n",
            "/// a\r\n///\r\n///   b\r\n",
            "/**\n * a\n *\n *   b\n */\n",
            "/** a\n *\n *   b */\n",
            "/**\n    a\n\n      b\n*/\n",
        ] {
            assert_eq!(find_comment(source).as_deref(), Some("a\n\n  b"), "{source}");
        }
    }

    #[test]
    fn earlier_lines_of_the_declaration_are_skipped() {
        for specifiers in [
            "",
            "template <class T, // type\n          int N = f(1)>\n__global__ void\n",
            "extern \"C\" __global__ void __launch_bounds__(64)\n",
            "__launch_bounds__(64,\n  2)\n",
            "// NOLINTNEXTLINE\n/* a\n b */\n",
        ] {
            let source = format!("/** a */\n{specifiers}");
            assert_eq!(find_comment(&source).as_deref(), Some("a"), "{source}");
        }
    }

    #[test]
    fn comment_of_another_declaration_is_ignored() {
        for other in [
            "\n",
            "void f();\n",
            "void f() {} // end\n",
            "int x; /* a */\n",
            "namespace ns {\n",
            "DEFINE_KERNEL(float)\n",
            "DEFINE_KERNEL(float,\n  f32)\n",
            "#define DEFINE_KERNEL(T) \\\n  body\n",
        ] {
            assert_eq!(find_comment(&format!("/** a */\n{other}")), None, "{other}");
        }
    }

    #[test]
    fn other_comments_are_ignored() {
        for source in
            ["// a", "//// a", "///< a", "///", "/* a */", "/*** a */", "/**/", "/**< a */"]
        {
            assert_eq!(find_comment(source), None, "{source}");
        }
    }

    #[test]
    fn line_outside_the_file_has_no_comment() {
        assert_eq!([0, 3].map(|line| find_doc_comment(&["/// a"], line)), [None, None]);
    }
}
