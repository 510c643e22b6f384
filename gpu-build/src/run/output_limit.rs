//! Limits how much compiler output a build prints. The full text goes to a file.

use std::path::Path;

use crate::util::files;

/// The limit for one error, and for all warnings of a build.
const MAX_BYTE_COUNT: usize = 32 << 10;

/// Template errors are preceded by the instantiations and includes that led to them.
const CONTEXT_LINE_COUNT: usize = 20;

/// Returns `text`, or if it is too long, the part around its first error.
pub(super) fn limit_error(text: &str, full_text_path: &Path) -> String {
    if text.len() <= MAX_BYTE_COUNT {
        return text.to_owned();
    }
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let error_index = lines.iter().position(|line| is_error_line(line)).unwrap_or(0);
    let mut context = &lines[error_index.saturating_sub(CONTEXT_LINE_COUNT)..error_index];
    while context.iter().map(|line| line.len()).sum::<usize>() > MAX_BYTE_COUNT / 2 {
        context = &context[1..];
    }
    let excerpt = [context, &lines[error_index..]].concat().concat();
    format!(
        "\n\n{}\n{}",
        truncate_text(excerpt.trim_start_matches('\n')),
        save_full_text(text, full_text_path)
    )
}

/// Keeps as many `warnings` as the limit allows, and then names the file that has all of them.
pub(super) fn limit_warnings(warnings: Vec<String>, full_text_path: &Path) -> Vec<String> {
    let text = warnings.join("\n");
    if text.len() <= MAX_BYTE_COUNT {
        return warnings;
    }
    vec![truncate_text(&text).to_owned(), save_full_text(&text, full_text_path)]
}

fn is_error_line(line: &str) -> bool {
    [": error", ": fatal", "; error", "ptxas fatal"].iter().any(|marker| line.contains(marker))
}

/// Cuts at the end of a line, unless the limit is within the first.
fn truncate_text(text: &str) -> &str {
    let length = (0..=MAX_BYTE_COUNT.min(text.len())).rfind(|&index| text.is_char_boundary(index));
    let prefix = &text[..length.unwrap_or(0)];
    match prefix.rfind('\n') {
        Some(line_end) if line_end > MAX_BYTE_COUNT / 2 => &prefix[..line_end],
        _ => prefix,
    }
}

/// Returns the note that follows the excerpt.
fn save_full_text(text: &str, path: &Path) -> String {
    let location = match files::write_file(path, text) {
        Ok(()) => format!("the full text is in {}", path.display()),
        Err(error) => format!("{error:#}"),
    };
    format!("note: the output has {} bytes and was cut at {MAX_BYTE_COUNT}; {location}", text.len())
}
