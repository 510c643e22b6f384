//! Replaces the paths of `OUT_DIR` and the toolkits in the line markers of preprocessed source.
//!
//! `-ffile-prefix-map` does not apply to line markers. Without those paths, NVIDIA's tools get the
//! same input on every machine, and `ptxas` cannot record the mtimes of the toolkit's headers.

use std::ops::Range;

use anyhow::Result;

use super::Relocations;
use crate::formats::validate::WrittenFile;
use crate::util::{byte_search, files};

/// The C++ standard's limit for the delimiter of a raw string.
const MAX_DELIMITER_LENGTH: usize = 16;

/// Rewrites `file`, both in memory and on disk.
pub(crate) fn relocate_file(file: &mut WrittenFile<'_>, relocations: &Relocations) -> Result<()> {
    for root in relocations.iter_roots() {
        file.bytes = replace_directory(&file.bytes, &root.path, root.name);
    }
    files::write_file(file.path, &file.bytes)
}

/// Returns a superset of the raw strings, the only tokens that can contain an empty line or a line
/// marker. A false positive is safe.
pub(super) fn find_raw_strings(source: &[u8]) -> Vec<Range<usize>> {
    const PREFIX: &str = "R\"";
    let find_range = |start: usize| {
        let body_start = start + PREFIX.len();
        let body = &source[body_start..];
        let delimiter_length =
            body.iter().take(MAX_DELIMITER_LENGTH + 1).position(|byte| *byte == b'(')?;
        let terminator = format!("){}\"", str::from_utf8(&body[..delimiter_length]).ok()?);
        let body_length = byte_search::find_first(body, &terminator)?;
        Some(start..body_start + body_length + terminator.len())
    };
    byte_search::find_all(source, PREFIX).filter_map(find_range).collect()
}

/// Replaces `directory` with `name` in each line of the form `# 12 "directory/file"`.
fn replace_directory(source: &[u8], directory: &str, name: &str) -> Vec<u8> {
    const PATH_START: &str = " \"";
    let raw_strings = find_raw_strings(source);
    let mut replaced = Vec::with_capacity(source.len());
    let mut copied_length = 0;
    for offset in byte_search::find_all(source, &format!("{PATH_START}{directory}/")) {
        let is_in_raw_string = raw_strings.iter().any(|string| string.contains(&offset));
        if ends_with_marker_start(&source[..offset]) && !is_in_raw_string {
            let path_start = offset + PATH_START.len();
            replaced.extend_from_slice(&source[copied_length..path_start]);
            replaced.extend_from_slice(name.as_bytes());
            copied_length = path_start + directory.len();
        }
    }
    replaced.extend_from_slice(&source[copied_length..]);
    replaced
}

/// Whether the last line of `text` has the form `# 12`.
fn ends_with_marker_start(mut text: &[u8]) -> bool {
    while let [rest @ .., b'0'..=b'9'] = text {
        text = rest;
    }
    matches!(text, [b'#', b' '] | [.., b'\n', b'#', b' '])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_line_markers_are_replaced() {
        let unchanged =
            "f(1 \"/cuda/a.h\");\n# 2 \"/cuda-13/b.h\"\nR\"(\n# 3 \"/cuda/c.h\"\n)\";\n";
        let format_source =
            |root| format!("# 0 \"{root}/a.h\"\n{unchanged}# 45 \"{root}/d.h\" 1 3\n");
        let replaced = replace_directory(format_source("/cuda").as_bytes(), "/cuda", "CUDA_PATH");
        assert_eq!(String::from_utf8(replaced).unwrap(), format_source("CUDA_PATH"));
    }
}
