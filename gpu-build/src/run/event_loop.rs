//! Connects the scheduler to the jobserver and to worker threads.

use std::collections::BTreeMap;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use anyhow::{Error, Result};

use super::jobserver::TokenPool;
use super::memory::{MemoryBudget, PeakEstimator};
use super::report::Report;
use super::scheduler::{Admission, JobSpec, JobTransition, Scheduler, WorkItem};
use super::system_memory;
use super::worker::{PendingExecution, WorkerContext, WorkerOutcome};
use crate::job::{JobGraph, JobId};

/// How often this build renews its lock files, and tests those of other builds.
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// What each job printed, whether now or when its result was cached. Silent jobs have no entry.
pub(super) type JobDiagnostics = BTreeMap<JobId, String>;

#[derive(Debug)]
pub(super) enum RunError {
    Job { id: JobId, error: Error },
    Jobserver(io::Error),
}

/// Runs until every job is done or one has failed. No thread or process outlives the call.
pub(super) fn run_graph(
    graph: &JobGraph,
    workers: &WorkerContext<'_>,
    report: &mut Report,
) -> Result<JobDiagnostics, RunError> {
    let (sender, receiver) = mpsc::channel();
    let token_sender = sender.clone();
    // If the receiver is gone, dropping the unsent event returns its token to the jobserver.
    let tokens = TokenPool::new(move |token| _ = token_sender.send(Event::Token(token)));
    let mut event_loop = EventLoop {
        graph,
        workers,
        report,
        scheduler: create_scheduler(graph, workers),
        tokens: tokens.map_err(RunError::Jobserver)?,
        peak_estimator: PeakEstimator::default(),
        diagnostics: JobDiagnostics::new(),
        sender,
    };
    thread::scope(|scope| {
        // The scope joins the workers, which wait for their processes. So kill those on any exit.
        let _kill_guard = workers.processes.kill_on_drop();
        event_loop.process_events(scope, &receiver)
    })?;
    Ok(event_loop.diagnostics)
}

struct EventLoop<'a> {
    graph: &'a JobGraph,
    workers: &'a WorkerContext<'a>,
    report: &'a mut Report,
    scheduler: Scheduler<PendingExecution>,
    tokens: TokenPool,
    peak_estimator: PeakEstimator,
    diagnostics: JobDiagnostics,
    sender: Sender<Event>,
}

enum Event {
    Token(io::Result<jobserver::Acquired>),
    /// The outer error is the worker's panic.
    WorkFinished(JobId, thread::Result<Result<WorkerOutcome>>),
}

impl<'a> EventLoop<'a> {
    fn process_events<'scope>(
        &mut self,
        scope: &'scope Scope<'scope, 'a>,
        receiver: &Receiver<Event>,
    ) -> Result<(), RunError> {
        let mut next_poll_time = Instant::now() + LOCK_POLL_INTERVAL;
        while !self.scheduler.is_finished() {
            self.start_admitted_work(scope);
            // `self.sender` keeps the channel open, so an error is a timeout.
            let timeout = next_poll_time.saturating_duration_since(Instant::now());
            if let Ok(event) = receiver.recv_timeout(timeout) {
                self.handle_event(event)?;
            }
            if Instant::now() >= next_poll_time {
                self.workers.cache.renew_locks();
                self.scheduler.wake_lock_waiters();
                next_poll_time = Instant::now() + LOCK_POLL_INTERVAL;
            }
        }
        Ok(())
    }

    /// Starts every work item that the scheduler admits, and then holds only the tokens that are in
    /// use.
    fn start_admitted_work<'scope>(&mut self, scope: &'scope Scope<'scope, 'a>) {
        loop {
            let estimate_peak = |id| {
                let job = self.graph.get_job(id);
                let recorded_peak = self.workers.history.estimate_peak(job);
                recorded_peak.unwrap_or_else(|| self.peak_estimator.estimate_peak(job))
            };
            match self.scheduler.admit_next(self.tokens.get_token_count(), estimate_peak) {
                Admission::Start(id, work_item) => self.spawn_worker(scope, id, work_item),
                Admission::NeedsToken => return self.tokens.request_token(),
                Admission::Idle => {
                    return self.tokens.release_unused_tokens(self.scheduler.get_running_count());
                }
            }
        }
    }

    fn spawn_worker<'scope>(
        &self,
        scope: &'scope Scope<'scope, 'a>,
        id: JobId,
        work_item: WorkItem<PendingExecution>,
    ) {
        let job = Arc::clone(self.graph.get_job(id));
        let workers = self.workers;
        let sender = self.sender.clone();
        scope.spawn(move || {
            let result = panic::catch_unwind(AssertUnwindSafe(|| match work_item {
                WorkItem::LookUp => workers.look_up_job(&job),
                WorkItem::Execute(execution) => workers.execute_job(&job, execution),
            }));
            // The receiver outlives the scope, so this cannot fail.
            let _ = sender.send(Event::WorkFinished(id, result));
        });
    }

    fn handle_event(&mut self, event: Event) -> Result<(), RunError> {
        match event {
            Event::Token(token) => self.tokens.add_token(token.map_err(RunError::Jobserver)?),
            Event::WorkFinished(id, Ok(Ok(outcome))) => self.finish_work_item(id, outcome),
            Event::WorkFinished(id, Ok(Err(error))) => return Err(RunError::Job { id, error }),
            Event::WorkFinished(_, Err(payload)) => panic::resume_unwind(payload),
        }
        Ok(())
    }

    fn finish_work_item(&mut self, id: JobId, outcome: WorkerOutcome) {
        let job = self.graph.get_job(id);
        let outcome = match outcome {
            WorkerOutcome::Done { diagnostics, stats } => {
                if !diagnostics.is_empty() {
                    self.diagnostics.insert(id, diagnostics);
                }
                if let Some(stats) = &stats {
                    self.peak_estimator.record_peak(job, stats.peak_bytes);
                }
                self.report.record_job(self.graph, id, stats);
                JobTransition::Done
            }
            WorkerOutcome::Miss(execution) => JobTransition::Miss {
                shared_key: execution.get_shared_key().cloned(),
                memory: execution.get_memory_demand(job),
                execution,
            },
            WorkerOutcome::Retry(execution) => {
                JobTransition::Retry { memory: execution.get_memory_demand(job), execution }
            }
            WorkerOutcome::Locked => JobTransition::Locked,
        };
        self.scheduler.finish_work_item(id, outcome);
    }
}

fn create_scheduler(graph: &JobGraph, workers: &WorkerContext<'_>) -> Scheduler<PendingExecution> {
    let create_spec = |id| JobSpec {
        id,
        prerequisites: graph.get_prerequisites(id),
        cost: workers.history.estimate_microseconds(graph.get_job(id)),
    };
    let specs: Vec<_> = graph.iter_ids().map(create_spec).collect();
    let mut scheduler = Scheduler::new(MemoryBudget::new(system_memory::read_available_bytes));
    scheduler.add_jobs(&specs);
    scheduler
}
