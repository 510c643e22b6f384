//! Reads and validates the files that a job has written.

use std::path::PathBuf;

use anyhow::Result;

use super::failure::IncompleteOutputError;
use crate::formats::spill_report;
use crate::formats::validate::{self, WrittenFile};
use crate::job::Job;
use crate::reflect::type_query;
use crate::util::files;

/// The contents of `Job::outputs` and `Job::depfiles`.
pub(super) struct JobFiles<'a> {
    pub(super) outputs: Vec<WrittenFile<'a>>,
    pub(super) depfiles: Vec<WrittenFile<'a>>,
}

/// Does not validate the files, so this is only for built-in tasks, which detect failed writes.
pub(super) fn read_job_files(job: &Job) -> Result<JobFiles<'_>> {
    Ok(JobFiles::from_files(job, read_files(job)?))
}

/// Collects the files of a command that has succeeded and printed `output`.
///
/// Fails with [`IncompleteOutputError`] if the tool is at fault, and with the I/O error otherwise.
pub(super) fn collect_command_files<'a>(job: &'a Job, output: &str) -> Result<JobFiles<'a>> {
    if let Some(report) = &job.resource_report {
        files::write_file(&report.file, spill_report::create_report(output))?;
    }
    if let Some(report) = &job.line_index_report {
        report.write_file()?;
    }
    if job.type_queries.is_some() {
        let results = type_query::extract_results(output).unwrap_or_default();
        files::write_file(&job.outputs[0], results)?;
    }

    if let Some(path) = iter_paths(job).find(|path| matches!(path.try_exists(), Ok(false))) {
        let tool_name = job.get_tool_name();
        return Err(IncompleteOutputError::Missing { tool_name, path: path.clone() }.into());
    }
    let files = read_files(job)?;
    if let Err(cause) = validate::validate_files(&files, job.inputs.len()) {
        return Err(
            cause.context(IncompleteOutputError::Truncated { tool_name: job.get_tool_name() })
        );
    }
    Ok(JobFiles::from_files(job, files))
}

impl<'a> JobFiles<'a> {
    /// `files` are in the order of `iter_paths(job)`.
    fn from_files(job: &Job, mut files: Vec<WrittenFile<'a>>) -> Self {
        let depfiles = files.split_off(job.outputs.len());
        Self { outputs: files, depfiles }
    }
}

fn read_files(job: &Job) -> Result<Vec<WrittenFile<'_>>> {
    iter_paths(job).map(|path| Ok(WrittenFile { path, bytes: files::read_file(path)? })).collect()
}

fn iter_paths(job: &Job) -> impl Iterator<Item = &PathBuf> {
    job.outputs.iter().chain(&job.depfiles)
}
