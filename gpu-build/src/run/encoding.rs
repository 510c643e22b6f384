//! Finds sources in encodings that compilers cannot read. gcc prints an error for each character of
//! such a file, and never names the cause.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Returns an error message if `source`, or a file that a compiler's `output` names, is in UTF-16 or
/// UTF-32. Relative paths start at `package_root`.
pub(super) fn find_encoding_error(
    source: Option<&Path>,
    output: &str,
    package_root: &Path,
) -> Option<String> {
    let mut seen_paths = HashSet::new();
    let paths = source.into_iter().chain(output.lines().filter_map(parse_location));
    paths.filter(|path| seen_paths.insert(*path)).find_map(|path| {
        let encoding = detect_wide_encoding(&read_prefix(&package_root.join(path))?)?;
        Some(format!("{} is encoded in {encoding}; save it as UTF-8", path.display()))
    })
}

/// Returns the file in `file:1:2: error`, `file(1): error` or clang's `… detected in 'file'`.
fn parse_location(line: &str) -> Option<&Path> {
    if let Some((_, rest)) = line.split_once("byte order mark detected in '") {
        return Some(Path::new(rest.split_once('\'')?.0));
    }
    let (index, _) = line
        .match_indices([':', '('])
        .find(|(index, _)| line[index + 1..].starts_with(|next: char| next.is_ascii_digit()))?;
    Some(Path::new(&line[..index]))
}

fn read_prefix(path: &Path) -> Option<[u8; 4]> {
    let mut prefix = [0; 4];
    // Opening a pipe would block.
    path.is_file().then(|| File::open(path)?.read_exact(&mut prefix))?.ok()?;
    Some(prefix)
}

/// Recognizes a byte order mark, or the null bytes of ASCII characters.
fn detect_wide_encoding(prefix: &[u8; 4]) -> Option<&'static str> {
    match prefix {
        [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] | [1..=255, 0, 0, 0] | [0, 0, 0, 1..=255] => {
            Some("UTF-32")
        }
        [0xff, 0xfe, ..]
        | [0xfe, 0xff, ..]
        | [1..=255, 0, 1..=255, 0]
        | [0, 1..=255, 0, 1..=255] => Some("UTF-16"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_encodings_are_detected_with_and_without_byte_order_mark() {
        for prefix in [b"\xff\xfe#\0", b"\xfe\xff\0#", b"#\0i\0", b"\0#\0i"] {
            assert_eq!(detect_wide_encoding(prefix), Some("UTF-16"), "{prefix:?}");
        }
        for prefix in [b"\xff\xfe\0\0", b"\0\0\xfe\xff", b"#\0\0\0"] {
            assert_eq!(detect_wide_encoding(prefix), Some("UTF-32"), "{prefix:?}");
        }
        for prefix in [b"#inc", b"\xef\xbb\xbf#", b"\x7fELF", b"\0\0\0\0"] {
            assert_eq!(detect_wide_encoding(prefix), None, "{prefix:?}");
        }
    }
}
