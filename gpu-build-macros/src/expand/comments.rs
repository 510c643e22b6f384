//! Converts a C++ doc comment to Markdown that shows the same text. It creates no doctest, link,
//! heading or HTML, so no comment can make `cargo test` or `cargo doc` fail.

/// The lines that start and end a code block, in Markdown and in Doxygen.
const CODE_DELIMITERS: [(&str, &str); 6] = [
    ("```", "```"),
    ("~~~", "~~~"),
    ("@code", "@endcode"),
    ("\\code", "\\endcode"),
    ("@verbatim", "@endverbatim"),
    ("\\verbatim", "\\endverbatim"),
];

const CODE_INDENTATIONS: [&str; 2] = ["    ", "\t"];

/// A line that starts with one of these is a list item or a Doxygen command, such as `@param`.
const PARAGRAPH_MARKERS: [&str; 4] = ["@", "\\", "- ", "* "];

pub(super) fn format_comment(comment: &str) -> String {
    // Markdown also ends a line at a carriage return.
    let is_unprintable = |character: char| character.is_control() && !"\n\t".contains(character);
    let comment = comment.replace(is_unprintable, " ");
    let mut lines = comment.lines().peekable();
    let mut blocks: Vec<String> = Vec::new();
    let mut is_in_paragraph = false;
    while let Some(line) = lines.next() {
        let text = line.trim();
        let was_in_paragraph = std::mem::take(&mut is_in_paragraph);
        if text.is_empty() {
            continue;
        }
        if let Some(end) = find_closing_delimiter(text) {
            let code = lines.by_ref().take_while(|line| !line.trim_start().starts_with(end));
            blocks.push(format_code_block(&code.collect::<Vec<_>>()));
        } else if !was_in_paragraph && let Some(first_line) = strip_code_indentation(line) {
            let mut code = vec![first_line];
            while let Some(line) = lines.peek().copied().and_then(strip_code_indentation) {
                code.push(line);
                lines.next();
            }
            blocks.push(format_code_block(&code));
        } else {
            is_in_paragraph = true;
            let has_marker = PARAGRAPH_MARKERS.iter().any(|marker| text.starts_with(marker));
            match blocks.last_mut() {
                Some(paragraph) if was_in_paragraph && !has_marker => {
                    *paragraph += &format!(" {}", escape_text(text));
                }
                _ => blocks.push(escape_text(strip_brief_command(text))),
            }
        }
    }
    blocks.join("\n\n")
}

/// Returns the delimiter that ends the code block that `line` starts.
fn find_closing_delimiter(line: &str) -> Option<&'static str> {
    let (start, end) = CODE_DELIMITERS.iter().find(|(start, _)| line.starts_with(start))?;
    let is_single_line = line[start.len()..].trim_start_matches(['`', '~']).contains(end);
    (!is_single_line).then_some(end)
}

fn strip_code_indentation(line: &str) -> Option<&str> {
    CODE_INDENTATIONS.iter().find_map(|indentation| line.strip_prefix(indentation))
}

fn strip_brief_command(line: &str) -> &str {
    let text = line.strip_prefix("@brief ").or_else(|| line.strip_prefix("\\brief "));
    text.unwrap_or(line).trim_start()
}

/// The fence is longer than any sequence of backticks in `lines`, which therefore cannot close it.
fn format_code_block(lines: &[&str]) -> String {
    let code = lines.join("\n");
    let fence = "`".repeat(code.matches('`').count() + 3);
    format!("{fence}text\n{code}\n{fence}")
}

/// Formats `line` as one line. Escapes all punctuation, except in a code span between two single
/// backticks.
pub(super) fn escape_text(line: &str) -> String {
    let has_code_spans = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
    let mut escaped = String::new();
    let mut is_in_code_span = false;
    for character in line.chars() {
        if character == '`' && has_code_spans {
            is_in_code_span = !is_in_code_span;
        } else if character.is_ascii_punctuation() && !is_in_code_span {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_is_escaped_outside_code_spans() {
        assert_eq!(format_comment("# a[i] <b>\n`*x` y"), r"\# a\[i\] \<b\> `*x` y");
        assert_eq!(format_comment("one ` tick\r```"), r"one \` tick \`\`\`");
        assert_eq!(escape_text("a\n\n    f()"), r"a      f\(\)");
    }

    #[test]
    fn commands_and_list_items_start_paragraphs() {
        let comment = "@brief a\n@param x b\n    c\n- d";
        assert_eq!(format_comment(comment), "a\n\n\\@param x b c\n\n\\- d");
    }

    #[test]
    fn every_kind_of_code_block_is_text() {
        for block in ["```rust\nf();\n```", "~~~\nf();", "@code{.cpp}\nf();\n@endcode", "    f();"]
        {
            assert_eq!(format_comment(&format!("a\n\n{block}")), "a\n\n```text\nf();\n```");
        }
    }

    #[test]
    fn fence_inside_a_code_block_does_not_close_it() {
        assert_eq!(format_comment("@code\n```\n@endcode"), "``````text\n```\n``````");
    }
}
