//! Executes a job graph.
//!
//! One thread runs the `event_loop`. It owns the `scheduler`, which holds the state of every job,
//! and the `jobserver` tokens. Each cache lookup and each execution runs on a `worker` thread,
//! which reports back through a channel.

mod diagnostics;
mod encoding;
mod error_context;
mod event_loop;
mod failure;
mod history;
mod include_trace;
mod jobserver;
mod launcher;
mod memory;
mod output_limit;
mod outputs;
mod process;
mod report;
mod scheduler;
mod system_memory;
#[cfg(all(test, unix))]
mod tests;
mod worker;

use std::path::PathBuf;

use anyhow::{Error, Result};

use crate::cache::results::{MissingBlobError, ResultCache, ResultCacheOptions};
use crate::cache::store::Store;
use crate::configure::Config;
use crate::job::{BuildLayout, BuiltinTask, JobGraph};
use crate::util::build_log::BuildLog;
use crate::util::files;
use event_loop::RunError;
use history::History;
use report::Report;
use worker::WorkerContext;

/// How often the jobs are restarted after a [`MissingBlobError`] before lookups are disabled.
const MAX_CACHED_ATTEMPT_COUNT: usize = 3;

/// Executes a built-in task and returns its warnings.
pub(crate) type BuiltinRunner<'a> = &'a (dyn Fn(&BuiltinTask) -> Result<String> + Sync);

/// The inputs of the run stage.
#[derive(Clone, Copy)]
pub(crate) struct RunContext<'a> {
    pub(crate) job_graph: &'a JobGraph,
    pub(crate) config: &'a Config,
    pub(crate) layout: &'a BuildLayout,
    pub(crate) store: &'a Store,
    pub(crate) run_builtin: BuiltinRunner<'a>,
}

impl RunContext<'_> {
    /// Writes the graph's final outputs to the work directory. The first failure kills the running
    /// commands, and no further job starts.
    pub(crate) fn run_jobs(self, log: &mut BuildLog) -> Result<()> {
        let Config { package, name, mode, execution, .. } = self.config;
        let history = History::load(self.store, &package.name, name, &package.root);
        let title = format!("{} {name}", package.name);
        let mut report = Report::new(title, execution.progress_path.as_deref());

        // A cache hit restores no intermediates, so a build that keeps them executes every job.
        let allows_lookups = !mode.keeps_intermediates && !execution.disables_optimizations;
        let mut attempt_count = 0;
        let result = loop {
            let is_lookup_enabled = allows_lookups && attempt_count < MAX_CACHED_ATTEMPT_COUNT;
            match self.run_attempt(is_lookup_enabled, &history, &mut report, log) {
                Err(error) if is_lookup_enabled && error.is::<MissingBlobError>() => {
                    attempt_count += 1;
                }
                result => break result,
            }
        };

        history.save_executed_jobs(report.iter_executed_jobs(), self.store);
        let write_result = report.write_files(&self.layout.directory);
        result.and(write_result)
    }

    /// Runs all jobs, starting from an empty work directory.
    fn run_attempt(
        self,
        is_lookup_enabled: bool,
        history: &History<'_>,
        report: &mut Report,
        log: &mut BuildLog,
    ) -> Result<()> {
        let work_directory = &self.layout.work_directory;
        let cache_options = ResultCacheOptions {
            package_root: &self.config.package.root,
            relocations: &self.job_graph.relocations,
            work_directory,
            environment_digest: self.job_graph.get_environment_digest().clone(),
            is_lookup_enabled,
        };
        let cache = ResultCache::new(self.store, cache_options);
        self.prepare_work_directory(&cache)?;

        let launcher = self.config.execution.launcher.as_ref();
        let workers =
            WorkerContext::new(&cache, history, self.run_builtin, launcher, work_directory);
        let job_diagnostics = event_loop::run_graph(self.job_graph, &workers, report)
            .map_err(|error| self.handle_error(error, &cache))?;

        for output in self.job_graph.iter_final_outputs() {
            cache.restore_file(output)?;
        }
        cache.report_tracked_paths(log);
        // In the order of the job ids, so that the warnings do not depend on timing.
        let warnings = diagnostics::deduplicate_warnings(job_diagnostics.values());
        for warning in output_limit::limit_warnings(warnings, &self.get_full_output_path()) {
            log.diagnostics.add_warning(warning);
        }
        Ok(())
    }

    fn prepare_work_directory(self, cache: &ResultCache<'_>) -> Result<()> {
        files::remove_directory(&self.layout.work_directory)?;
        files::create_directory(&self.layout.work_directory)?;
        for (path, contents) in self.job_graph.iter_generated_inputs() {
            cache.write_generated_file(path, contents)?;
        }
        for (path, target) in self.job_graph.iter_symlinks() {
            files::create_symlink(path, target)?;
        }
        Ok(())
    }

    fn handle_error(self, error: RunError, cache: &ResultCache<'_>) -> Error {
        match error {
            RunError::Jobserver(error) => Error::new(error).context("cannot use the jobserver"),
            RunError::Job { id, error } => {
                let job = self.job_graph.get_job(id);
                failure::evict_suspect_results(&error, job, self.job_graph, cache);
                let Self { job_graph, config, .. } = self;
                let full_output_path = self.get_full_output_path();
                error_context::add_job_context(error, job, job_graph, config, &full_output_path)
            }
        }
    }

    fn get_full_output_path(self) -> PathBuf {
        self.layout.directory.join("compiler-output.txt")
    }
}
