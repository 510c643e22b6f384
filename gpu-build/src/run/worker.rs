//! The two work items of a job that run on worker threads: its cache lookup and its execution.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use anyhow::Result;

use super::failure::{IncompleteOutputError, ToolError};
use super::history::History;
use super::outputs::{self, JobFiles};
use super::process::{ProcessGroup, ProcessResult};
use super::scheduler::MemoryDemand;
use super::{BuiltinRunner, diagnostics, include_trace, launcher};
use crate::cache::fingerprint::CLOCK_TICK;
use crate::cache::results::{CacheLookup, CacheMiss, JobResult, LockOutcome, ResultCache};
use crate::cache::{MissReason, line_markers};
use crate::configure::Launcher;
use crate::job::{BuiltinTask, Job, Task};
use crate::reflect::type_query;
use crate::util::digest::Digest;
use crate::util::files;
use crate::util::invocation::{self, Invocation};

/// The state that all workers share.
pub(super) struct WorkerContext<'a> {
    pub(super) cache: &'a ResultCache<'a>,
    pub(super) history: &'a History<'a>,
    pub(super) processes: ProcessGroup,
    run_builtin: BuiltinRunner<'a>,
    launcher: Option<&'a Launcher>,
    /// Before this time, a file that the build script has just written is indistinguishable from
    /// one that is edited while a job reads it, which would make the result uncacheable.
    earliest_start: Instant,
}

pub(super) enum WorkerOutcome {
    /// `stats` is `None` if the job did not have to execute.
    Done {
        diagnostics: String,
        stats: Option<JobStats>,
    },
    Miss(PendingExecution),
    Retry(PendingExecution),
    /// Another build is producing the result.
    Locked,
}

/// A job that has missed the cache.
pub(super) struct PendingExecution {
    miss: CacheMiss,
    retries: Retries,
}

/// Why a job was executed, and what that cost.
pub(super) struct JobStats {
    pub(super) reason: MissReason,
    pub(super) command_digest: Digest,
    pub(super) start_time: Instant,
    pub(super) duration: Duration,
    pub(super) peak_bytes: u64,
}

/// The faults that a command has had. It is retried once after each.
#[derive(Default)]
struct Retries {
    /// The retry runs alone.
    after_out_of_memory: bool,
    /// The retry runs without the launcher, which may have cached the incomplete output.
    after_incomplete_output: bool,
}

/// The result of a successful task.
struct TaskResult<'a> {
    /// What the task printed.
    output: String,
    files: JobFiles<'a>,
    duration: Duration,
    peak_bytes: u64,
}

impl<'a> WorkerContext<'a> {
    pub(super) fn new(
        cache: &'a ResultCache<'a>,
        history: &'a History<'a>,
        run_builtin: BuiltinRunner<'a>,
        launcher: Option<&'a Launcher>,
        work_directory: &Path,
    ) -> Self {
        // A launcher's server outlives the build, so its `TMPDIR` must too.
        let is_usable = launcher.is_none() && !invocation::is_llvm_template(work_directory);
        let temporary_directory = is_usable.then(|| work_directory.to_owned());
        Self {
            cache,
            history,
            processes: ProcessGroup::new(temporary_directory),
            run_builtin,
            launcher,
            earliest_start: Instant::now() + CLOCK_TICK,
        }
    }

    pub(super) fn look_up_job(&self, job: &Job) -> Result<WorkerOutcome> {
        // Without queries there are no results, so the front end need not run.
        if let Some(queries) = &job.type_queries
            && self.cache.is_empty_file(queries)?
        {
            self.cache.write_generated_file(&job.outputs[0], "")?;
            return Ok(WorkerOutcome::Done { diagnostics: String::new(), stats: None });
        }
        Ok(match self.cache.look_up_result(&job.to_cache_request())? {
            CacheLookup::Hit { diagnostics } => WorkerOutcome::Done { diagnostics, stats: None },
            CacheLookup::Miss(miss) if self.cache.is_locked_by_other_build(&miss) => {
                WorkerOutcome::Locked
            }
            CacheLookup::Miss(miss) => {
                WorkerOutcome::Miss(PendingExecution { miss, retries: Retries::default() })
            }
        })
    }

    pub(super) fn execute_job(
        &self,
        job: &Job,
        mut execution: PendingExecution,
    ) -> Result<WorkerOutcome> {
        let request = job.to_cache_request();
        match self.cache.lock_result(&request, &mut execution.miss) {
            LockOutcome::Execute => {}
            LockOutcome::Hit { diagnostics } => {
                return Ok(WorkerOutcome::Done { diagnostics, stats: None });
            }
            LockOutcome::HeldByOtherBuild => return Ok(WorkerOutcome::Locked),
        }
        self.prepare_files(job)?;
        thread::sleep(self.earliest_start.saturating_duration_since(Instant::now()));

        let start_time = Instant::now();
        let start_timestamp = SystemTime::now();
        let task_result = match &job.task {
            Task::Builtin(task) => self.execute_builtin(job, task),
            Task::Command(invocation) => self.execute_command(job, invocation, &execution.retries),
        };
        let TaskResult { mut output, files, duration, peak_bytes } = match task_result {
            Ok(task_result) => task_result,
            Err(error) if execution.retries.consume_retry(&error) => {
                // An archiver would append to an existing output.
                for path in &job.outputs {
                    let _ = fs::remove_file(path);
                }
                return Ok(WorkerOutcome::Retry(execution));
            }
            Err(error) => return Err(error),
        };

        let include_trace =
            include_trace::extract_trace(job, &files.depfiles, &mut output, start_timestamp)?;
        let diagnostics = diagnostics::remove_internal_output(job, output);
        let miss = execution.miss;
        let stats = JobStats {
            reason: miss.get_reason(self.history.get_command_digest(job)),
            command_digest: miss.get_command_digest().clone(),
            start_time,
            duration,
            peak_bytes,
        };
        let result = JobResult {
            outputs: &files.outputs,
            diagnostics: &diagnostics,
            include_trace: &include_trace,
        };
        self.cache.store_result(&request, miss, &result);
        Ok(WorkerOutcome::Done { diagnostics, stats: Some(stats) })
    }

    fn prepare_files(&self, job: &Job) -> Result<()> {
        for input in &job.inputs {
            self.cache.restore_file(input)?;
        }
        for output in job.outputs.iter().chain(&job.depfiles) {
            files::create_parent_directory(output)?;
        }
        Ok(())
    }

    fn execute_builtin<'j>(&self, job: &'j Job, task: &BuiltinTask) -> Result<TaskResult<'j>> {
        let start_time = Instant::now();
        let output = (self.run_builtin)(task)?;
        let files = outputs::read_job_files(job)?;
        Ok(TaskResult { output, files, duration: start_time.elapsed(), peak_bytes: 0 })
    }

    fn execute_command<'j>(
        &self,
        job: &'j Job,
        invocation: &Invocation,
        retries: &Retries,
    ) -> Result<TaskResult<'j>> {
        let command = match self.launcher {
            Some(launcher) if job.supports_launcher && !retries.after_incomplete_output => {
                launcher::wrap_command(invocation, job, launcher)?
            }
            _ => launcher::disable_compiler_caches(invocation),
        };
        let ProcessResult { status, mut output, duration, peak_bytes } =
            self.processes.run_command(&command)?;
        let relocations = self.cache.get_relocations();
        let has_succeeded = match job.type_queries {
            // The results are printed as compile errors, so the exit status is meaningless.
            Some(_) => type_query::extract_results(&output).is_some(),
            None => status.success(),
        };
        if !has_succeeded {
            include_trace::take_search_path(&mut output);
            let output = relocations.resolve_diagnostic_paths(output);
            return Err(ToolError { tool_name: job.get_tool_name(), status, output }.into());
        }
        let mut files = outputs::collect_command_files(job, &output)?;
        if job.relocates_line_markers {
            line_markers::relocate_file(&mut files.outputs[0], relocations)?;
        }
        let output = relocations.resolve_diagnostic_paths(output);
        Ok(TaskResult { output, files, duration, peak_bytes })
    }
}

impl PendingExecution {
    pub(super) fn get_shared_key(&self) -> Option<&Digest> {
        self.miss.get_shared_key()
    }

    pub(super) fn get_memory_demand(&self, job: &Job) -> MemoryDemand {
        match job.task {
            Task::Builtin(_) => MemoryDemand::None,
            Task::Command(_) if self.retries.after_out_of_memory => MemoryDemand::Exclusive,
            Task::Command(_) => MemoryDemand::Estimated,
        }
    }
}

impl Retries {
    /// Returns whether `error` is the first of a kind that is retried, and records it if so.
    fn consume_retry(&mut self, error: &anyhow::Error) -> bool {
        let has_retried = if error.downcast_ref().is_some_and(ToolError::is_out_of_memory) {
            &mut self.after_out_of_memory
        } else if error.is::<IncompleteOutputError>() {
            &mut self.after_incomplete_output
        } else {
            return false;
        };
        !std::mem::replace(has_retried, true)
    }
}
