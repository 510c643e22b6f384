//! Collects the headers and include directories that a compiler reports in its depfiles and output.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;

use crate::cache::{CachePolicy, IncludeTrace};
use crate::formats::depfile;
use crate::formats::validate::WrittenFile;
use crate::job::Job;
use crate::util::{byte_search, files};

const SEARCH_PATH_TERMINATOR: &str = "End of search list.\n";

/// Starts each line that `-showIncludes` makes MSVC print.
const SHOW_INCLUDES_PREFIX: &str = "Note: including file:";

/// A tab, and the replacement for invalid UTF-8. Cargo would not find a header whose path contains
/// one, and so would rerun the build script every time.
const UNTRACKABLE_CHARACTERS: [&str; 2] = ["\t", "\u{FFFD}"];

/// Removes the lines that belong to the trace from `output`, which is what the job printed.
pub(super) fn extract_trace(
    job: &Job,
    depfiles: &[WrittenFile<'_>],
    output: &mut String,
    start_time: SystemTime,
) -> Result<IncludeTrace> {
    let mut files = take_msvc_includes(output);
    for depfile in depfiles {
        files.extend(parse_depfile(&depfile.bytes)?);
    }
    let mut search_path = None;
    if let CachePolicy::ByIncludeManifest = job.cache_policy
        && let Some(compiler) = job.get_invocation()
    {
        // A driver prints one list per pass.
        while let Some(directories) = take_search_path(output) {
            search_path.get_or_insert_with(Vec::new).extend(directories);
        }
        // A compiler of preprocessed source reads the original files to quote them in diagnostics.
        for path in find_diagnostic_paths(output) {
            if compiler.working_directory.join(path).is_file() {
                files.push(path.into());
            }
        }
    }
    Ok(IncludeTrace { start_time, files, search_path })
}

/// Removes the first list that `-Wp,-v` made a preprocessor print, and returns its directories,
/// including those that do not exist.
pub(super) fn take_search_path(output: &mut String) -> Option<Vec<String>> {
    let list_end = output.find(SEARCH_PATH_TERMINATOR)? + SEARCH_PATH_TERMINATOR.len();
    let mut directories = Vec::new();
    let mut remaining_output = String::new();
    let mut is_in_list = false;
    for line in output[..list_end].lines() {
        is_in_list |= line.starts_with("#include ");
        if line.starts_with("ignoring ") {
            // For example: ignoring nonexistent directory "/usr/local/include"
            if let Some((_, quoted)) = line.split_once('"')
                && let Some(directory) = quoted.strip_suffix('"')
            {
                directories.push(directory.to_owned());
            }
        } else if is_in_list {
            if let Some(directory) = line.strip_prefix(' ') {
                directories.push(directory.to_owned());
            }
        } else if !line.starts_with("clang -cc1 version")
            && !line.starts_with("  as it is a non-system")
        {
            remaining_output.extend([line, "\n"]);
        }
    }
    *output = remaining_output + &output[list_end..];
    Some(directories)
}

fn take_msvc_includes(output: &mut String) -> Vec<PathBuf> {
    let mut headers = Vec::new();
    let mut remaining_output = String::new();
    for line in output.split_inclusive('\n') {
        match line.strip_prefix(SHOW_INCLUDES_PREFIX) {
            Some(header) => headers.push(header.trim().into()),
            None => remaining_output += line,
        }
    }
    *output = remaining_output;
    headers
}

fn parse_depfile(contents: &[u8]) -> Result<Vec<PathBuf>> {
    let text = String::from_utf8_lossy(contents);
    let paths = depfile::parse_prerequisites(&text);
    for character in UNTRACKABLE_CHARACTERS {
        // Searching the whole text first is far faster than searching each path.
        if byte_search::find_first(text.as_bytes(), character).is_some()
            && let Some(path) = paths.iter().find(|path| path.to_string_lossy().contains(character))
        {
            return Err(files::create_untrackable_error(path));
        }
    }
    Ok(paths)
}

/// Returns the `path` of each line of the form `path:123…`.
fn find_diagnostic_paths(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter_map(|line| {
        let (path, location) = line.split_once(':')?;
        location.starts_with(|character: char| character.is_ascii_digit()).then_some(path)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_path_includes_nonexistent_directories_and_leaves_warnings() {
        let mut output = "cc: warning: before\nignoring nonexistent directory \"missing\"\n\
                          #include <...> search starts here:\n /usr/include\nEnd of search list.\n\
                          a.c:1: warning: after\n"
            .to_owned();
        assert_eq!(take_search_path(&mut output).unwrap(), ["missing", "/usr/include"]);
        assert_eq!(output, "cc: warning: before\na.c:1: warning: after\n");
    }
}
