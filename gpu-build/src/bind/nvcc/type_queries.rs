//! What nvcc's front end needs to evaluate type queries.

use std::path::PathBuf;

use crate::bind::step::ActionGroup;
use crate::job::{Job, JobGraph};

/// nvcc treats a `.cup` file as preprocessed CUDA source.
pub(super) const MAIN_FILE_EXTENSION: &str = "query.cup";

/// Each result is reported as an error, and by default the front end stops after 100 errors.
pub(super) const FRONT_END_FLAGS: [&str; 2] = ["--error_limit", "1000000"];

/// Generates `main_file`, the input of `job`, which includes `preprocessed` and then the queries.
pub(super) fn add_main_file(
    job: &mut Job,
    main_file: PathBuf,
    preprocessed: PathBuf,
    group: &ActionGroup<'_>,
    job_graph: &mut JobGraph,
) {
    let format_include = |path: &PathBuf| format!("#include \"{}\"\n", group.files.get_name(path));
    let contents = format_include(&preprocessed) + &format_include(&group.inputs[0]);
    job_graph.add_generated_input(main_file, contents);
    job.inputs.push(preprocessed);
}
