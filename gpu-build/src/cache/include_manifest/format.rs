//! The lines of an include manifest. As text, each is a one-letter tag, a value, a space and a
//! path.

use std::collections::BTreeSet;

use crate::util::digest::Digest;

/// One condition for the freshness of a result. `record.rs` writes it, and `verify.rs` checks it.
///
/// The fields borrow from the manifest's text, because a warm build parses hundreds of lines per
/// job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ManifestLine<'a> {
    /// A root of the build's `Relocations` that must not have moved.
    PinnedRoot { name: &'a str, path: &'a str },
    /// A source or header that the preprocessor read.
    File { path: &'a str, digest: &'a str },
    /// A file whose device and inode are part of the result.
    Inode { path: &'a str, file_id: &'a str },
    /// A header that gcc distinguishes from an identical one by their mtimes.
    Mtime { path: &'a str, mtime: &'a str },
    /// An operand of `__has_include`. It adds to the relevant names of the `Directory` lines.
    HasInclude { name: &'a str },
    /// An include directory behind a symlink, whose headers gcc lists by their real paths.
    Symlink { directory: &'a str, real_path_digest: &'a str },
    /// A searched directory. It is fresh if `digest` matches, or else `relevant_digest`.
    Directory { directory: &'a str, digest: &'a str, relevant_digest: &'a str },
    /// A directory in which every entry is relevant, because a macro supplies an operand.
    FullDirectory { directory: &'a str, digest: &'a str },
}

impl<'a> ManifestLine<'a> {
    pub(super) fn append_to(self, text: &mut String) {
        let parts: &[&str] = match self {
            Self::PinnedRoot { name, path } => &["R", name, " ", path],
            Self::File { path, digest } => &["F", digest, " ", path],
            Self::Inode { path, file_id } => &["I", file_id, " ", path],
            Self::Mtime { path, mtime } => &["M", mtime, " ", path],
            Self::HasInclude { name } => &["P ", name],
            Self::Symlink { directory, real_path_digest } => {
                &["S", real_path_digest, " ", directory]
            }
            Self::Directory { directory, digest, relevant_digest } => {
                &["D", digest, ",", relevant_digest, " ", directory]
            }
            Self::FullDirectory { directory, digest } => &["A", digest, " ", directory],
        };
        for part in parts {
            text.push_str(part);
        }
        text.push('\n');
    }

    fn parse(line: &'a str) -> Option<Self> {
        let (tagged_value, path) = line.split_once(' ')?;
        let value = tagged_value.get(1..)?;
        Some(match tagged_value.as_bytes()[0] {
            b'R' => Self::PinnedRoot { name: value, path },
            b'F' => Self::File { path, digest: value },
            b'I' => Self::Inode { path, file_id: value },
            b'M' => Self::Mtime { path, mtime: value },
            b'P' => Self::HasInclude { name: path },
            b'S' => Self::Symlink { directory: path, real_path_digest: value },
            b'D' => {
                let (digest, relevant_digest) = value.split_once(',')?;
                Self::Directory { directory: path, digest, relevant_digest }
            }
            b'A' => Self::FullDirectory { directory: path, digest: value },
            _ => return None,
        })
    }
}

/// Returns `None` if any line is malformed.
pub(super) fn parse_manifest(text: &str) -> Option<Vec<ManifestLine<'_>>> {
    text.split_terminator('\n').map(ManifestLine::parse).collect()
}

/// Hashes the conditions in the manifest `text`, regardless of their order and of the directory
/// entries that cannot affect the preprocessor.
pub(super) fn hash_conditions(text: &str) -> Option<Digest> {
    let mut conditions = Vec::new();
    for mut line in parse_manifest(text)? {
        if let ManifestLine::Directory { digest, .. } = &mut line {
            *digest = "";
        }
        let mut condition = String::new();
        line.append_to(&mut condition);
        conditions.push(condition);
    }
    conditions.sort();
    Some(Digest::from_parts(conditions))
}

/// Returns each component of the given file paths and `__has_include` operands. A directory entry
/// with any other name cannot affect the preprocessor.
pub(super) fn collect_relevant_names<'a>(
    paths: impl Iterator<Item = &'a str>,
) -> BTreeSet<&'a str> {
    paths.flat_map(|path| path.split_inclusive('/')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_round_trip_through_text() {
        let (path, directory) = ("my include/a.h", "my include/");
        let lines = [
            ManifestLine::PinnedRoot { name: "OUT_DIR", path },
            ManifestLine::File { path, digest: "01" },
            ManifestLine::Inode { path, file_id: "2:3" },
            ManifestLine::Mtime { path, mtime: "4" },
            ManifestLine::HasInclude { name: "b c.h" },
            ManifestLine::Symlink { directory, real_path_digest: "05" },
            ManifestLine::Directory { directory, digest: "06", relevant_digest: "07" },
            ManifestLine::FullDirectory { directory, digest: "08" },
        ];
        let mut text = String::new();
        for line in lines {
            line.append_to(&mut text);
        }
        assert_eq!(parse_manifest(&text).unwrap(), lines);
    }

    #[test]
    fn malformed_line_invalidates_the_manifest() {
        for line in ["", "F01", " a.h", "X01 a.h", "D01 include/", "é a.h"] {
            assert_eq!(parse_manifest(&format!("F01 a.h\n{line}\n")), None, "{line:?}");
        }
    }
}
