//! Additional runs of clang's front end, whose outputs are not part of the action graph.

use std::path::PathBuf;

use crate::bind::step::ActionGroup;
use crate::bind::unit_files::UnitFiles;
use crate::configure::Pass;
use crate::job::{DeclarationFiles, Job};
use crate::util::invocation::Invocation;

const TYPES_EXTENSION: &str = "types.ll";

/// Returns a job that writes `output`, and is attributed to the group's first action.
pub(super) fn create_side_job(clang: Invocation, output: PathBuf, group: &ActionGroup<'_>) -> Job {
    let mut job = group.create_job(clang.arg("-o").path_arg("", &output));
    job.actions.truncate(1);
    Job { outputs: vec![output], weight: 5, ..job }.with_header_tracking()
}

/// clang describes types only in debug information. A separate job generates it, so that the code
/// itself is compiled with only the user's flags.
pub(super) fn create_types_job(clang: Invocation, group: &ActionGroup<'_>) -> Job {
    create_side_job(clang, group.get_pass_path(TYPES_EXTENSION), group)
}

/// Returns the output of [`create_types_job`].
pub(super) fn get_declaration_files(pass: &Pass, files: UnitFiles<'_>) -> DeclarationFiles {
    DeclarationFiles::Llvm(files.get_path(Some(pass), TYPES_EXTENSION))
}

/// Returns the flags that make the front end read the source before the type queries, and print
/// every result. `None` if the source's path contains a quote, which `-include` cannot take.
pub(super) fn create_query_flags<'a>(group: &ActionGroup<'a>) -> Option<[&'a str; 5]> {
    let source = group.get_source().path.to_str().filter(|path| !path.contains('"'))?;
    // With spell checking, clang would replace an unknown name in a query with a similar one.
    Some(["-w", "-Wno-fatal-errors", "-fno-spell-checking", "-include", source])
}
