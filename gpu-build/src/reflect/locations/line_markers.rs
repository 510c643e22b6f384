//! Follows the line markers, such as `# 12 "k.cu"`, in preprocessed source and lowered C.

use super::Location;

#[derive(Clone, Copy)]
pub(super) struct RawLocation<'a> {
    /// The contents of a C string literal.
    pub(super) file: &'a str,
    pub(super) line: usize,
}

/// A line that is neither empty nor a line marker. These are the lines of a token digest.
pub(super) struct CodeLine<'a> {
    /// The number of such lines that precede it.
    pub(super) index: usize,
    pub(super) location: RawLocation<'a>,
}

impl RawLocation<'_> {
    pub(super) fn to_location(self) -> Location {
        Location { file: unescape_path(self.file), line: self.line }
    }
}

pub(super) fn iter_code_lines(preprocessed: &str) -> impl Iterator<Item = CodeLine<'_>> {
    let mut next_location = RawLocation { file: "", line: 1 };
    let locations = preprocessed.split('\n').filter_map(move |line| {
        if let Some(marker) = parse_line_marker(line) {
            next_location = marker;
            return None;
        }
        let location = next_location;
        next_location.line = location.line.saturating_add(1);
        (!line.is_empty()).then_some(location)
    });
    locations.enumerate().map(|(index, location)| CodeLine { index, location })
}

/// Returns the location of the line that follows the marker.
pub(super) fn parse_line_marker(line: &str) -> Option<RawLocation<'_>> {
    let [b'#', ..] = line.as_bytes() else { return None };
    let operands = line.strip_prefix("# ").or_else(|| line.strip_prefix("#line "))?;
    let (number, rest) = operands.split_once(" \"")?;
    let (file, _flags) = rest.rsplit_once('"')?;
    Some(RawLocation { file, line: number.parse().ok()? })
}

/// A backslash precedes a quote, a backslash, or the three octal digits of a byte.
fn unescape_path(literal: &str) -> String {
    let mut path = Vec::new();
    let mut rest = literal.as_bytes();
    loop {
        let byte;
        (byte, rest) = match rest {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return String::from_utf8_lossy(&path).into_owned(),
        };
        path.push(byte);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_in_a_path_are_decoded() {
        let location =
            parse_line_marker(r#"# 7 "a\\b \"\303\251\".cu" 1 3"#).unwrap().to_location();
        assert_eq!(location, Location { file: "a\\b \"é\".cu".to_owned(), line: 7 });
    }
}
