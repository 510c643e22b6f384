//! Parses a depfile: the Make rule in which a compiler lists the files that it read.

use std::mem;
use std::path::PathBuf;

/// Returns the prerequisites of the first rule. The rules that `-MP` appends only repeat them.
pub(crate) fn parse_prerequisites(depfile: &str) -> Vec<PathBuf> {
    let Some((_target, prerequisites)) = depfile.split_once(": ") else { return Vec::new() };
    let mut paths = Vec::new();
    let mut path = String::new();
    for line in prerequisites.lines() {
        let continued_line = line.strip_suffix(" \\").or(line.strip_suffix('\\'));
        for token in continued_line.unwrap_or(line).split(' ') {
            // Backslashes before a space are doubled, and one more escapes the space.
            let text = token.trim_end_matches('\\');
            let backslash_count = token.len() - text.len();
            path += text;
            path += &"\\".repeat(backslash_count / 2);
            if backslash_count % 2 == 1 {
                path.push(' ');
            } else if !path.is_empty() {
                paths.push(unescape_path(mem::take(&mut path)));
            }
        }
        if continued_line.is_none() {
            break;
        }
    }
    paths
}

fn unescape_path(path: String) -> PathBuf {
    let has_escapes = path.contains('$') || path.contains('\\');
    if has_escapes { path.replace("$$", "$").replace("\\#", "#").into() } else { path.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prerequisites_are_unescaped() {
        let depfile = "code: a.cu my\\ \\ dir/b.h \\\n /c$$d\\#e:é.h f\\g.h h\\\\\\ i.h\na.cu:\n";
        let expected = ["a.cu", "my  dir/b.h", "/c$d#e:é.h", "f\\g.h", "h\\ i.h"];
        assert_eq!(parse_prerequisites(depfile), expected.map(PathBuf::from));
        assert_eq!(parse_prerequisites("code: \\\n a.cu\n"), [PathBuf::from("a.cu")]);
    }
}
