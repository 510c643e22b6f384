//! Decides which job runs next. It is a state machine that starts no thread or process.
//!
//! A job takes two work items, each on a worker and each with a jobserver token: a cache lookup
//! and, after a miss, its execution. Only executing a command also needs memory. A job that waits,
//! for whatever reason, holds neither a token nor memory.
//!
//! ```text
//! Blocked -> Ready -> LookingUp -> Queued -> Executing -> Done
//!
//! LookingUp            -> Done                       cache hit
//! LookingUp            -> WaitingForJob  -> Ready    another job may produce the result
//! LookingUp, Executing -> WaitingForLock -> Ready    another build may produce the result
//! Executing            -> Queued                     retry
//! ```

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::mem;

use super::memory::{MemoryBudget, MemoryReservation};
use crate::job::JobId;
use crate::util::digest::Digest;

/// `E` is the data that a job carries from its lookup to its execution.
pub(super) struct Scheduler<E> {
    /// Indexed by `JobId`.
    jobs: Vec<JobEntry<E>>,
    /// The `Ready` jobs, and the `Queued` jobs that need no memory.
    token_queue: BinaryHeap<QueueEntry>,
    /// The `Queued` jobs that need memory. Only the first can start, so that small jobs cannot
    /// starve a large one.
    memory_queue: BinaryHeap<QueueEntry>,
    /// The `WaitingForLock` jobs.
    lock_waiters: Vec<JobId>,
    /// The latest job that has missed each shared cache key. It produces the result unless it is
    /// `Done`.
    producers: HashMap<Digest, JobId>,
    memory: MemoryBudget,
    running_count: usize,
    unfinished_count: usize,
}

/// A job as the scheduler sees it.
pub(super) struct JobSpec<'a> {
    pub(super) id: JobId,
    pub(super) prerequisites: &'a [JobId],
    /// The estimated duration, in any unit.
    pub(super) cost: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Admission<E> {
    /// The caller must run this work item, and then report how it ended.
    Start(JobId, WorkItem<E>),
    /// A work item could start with one more token.
    NeedsToken,
    /// No work item can start until a running one ends or a lock is released.
    Idle,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum WorkItem<E> {
    LookUp,
    Execute(E),
}

/// How a work item ended, unless it failed. A failure ends the build, and the scheduler with it.
pub(super) enum JobTransition<E> {
    /// The lookup hit or the execution succeeded.
    Done,
    /// The lookup missed.
    Miss {
        /// Jobs with equal keys may have the same result, so they execute one at a time.
        shared_key: Option<Digest>,
        memory: MemoryDemand,
        execution: E,
    },
    /// The execution has to be repeated.
    Retry { memory: MemoryDemand, execution: E },
    /// Another build is producing the result.
    Locked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MemoryDemand {
    /// The job runs in this process.
    None,
    /// The job's estimated peak. It is computed at admission, when the most is known.
    Estimated,
    /// No other command may run at the same time.
    Exclusive,
}

enum JobState<E> {
    Blocked {
        unfinished_prerequisite_count: usize,
    },
    Ready,
    LookingUp,
    /// Until the job that has this one in its `waiters` is done.
    WaitingForJob,
    /// Until the next call of `wake_lock_waiters`.
    WaitingForLock,
    Queued {
        memory: MemoryDemand,
        execution: E,
    },
    Executing {
        reservation: Option<MemoryReservation>,
    },
    Done,
}

struct JobEntry<E> {
    state: JobState<E>,
    /// The total cost of the longest chain of jobs that starts with this one.
    priority: u64,
    /// The jobs that read this job's outputs.
    dependents: Vec<JobId>,
    /// The jobs that may be able to reuse this job's result.
    waiters: Vec<JobId>,
}

/// The highest priority is the greatest, and among equal priorities the lowest id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct QueueEntry {
    priority: u64,
    id: Reverse<JobId>,
}

impl<E> Scheduler<E> {
    pub(super) fn new(memory: MemoryBudget) -> Self {
        Self {
            jobs: Vec::new(),
            token_queue: BinaryHeap::new(),
            memory_queue: BinaryHeap::new(),
            lock_waiters: Vec::new(),
            producers: HashMap::new(),
            memory,
            running_count: 0,
            unfinished_count: 0,
        }
    }

    /// Appends jobs, whose ids must follow those added earlier. Earlier jobs keep their priorities.
    pub(super) fn add_jobs(&mut self, specs: &[JobSpec<'_>]) {
        for spec in specs {
            assert_eq!(spec.id.to_index(), self.jobs.len(), "job ids must be consecutive");
            let mut unfinished_prerequisite_count = 0;
            for prerequisite in spec.prerequisites {
                let entry = &mut self.jobs[prerequisite.to_index()];
                if !matches!(entry.state, JobState::Done) {
                    entry.dependents.push(spec.id);
                    unfinished_prerequisite_count += 1;
                }
            }
            self.jobs.push(JobEntry {
                state: JobState::Blocked { unfinished_prerequisite_count },
                priority: 0,
                dependents: Vec::new(),
                waiters: Vec::new(),
            });
        }
        self.unfinished_count += specs.len();

        // In reverse, so that each job's dependents already have their priorities.
        for spec in specs.iter().rev() {
            let index = spec.id.to_index();
            let dependents = self.jobs[index].dependents.iter();
            let longest_chain = dependents.map(|id| self.jobs[id.to_index()].priority).max();
            self.jobs[index].priority = spec.cost.saturating_add(longest_chain.unwrap_or(0));
            if let JobState::Blocked { unfinished_prerequisite_count: 0 } = self.jobs[index].state {
                self.mark_ready(spec.id);
            }
        }
    }

    /// Starts the work item with the highest priority among those that fit in memory.
    ///
    /// `token_count` is the number of work items that may run at once. `estimate_peak` returns the
    /// memory that a job's command needs, in bytes.
    pub(super) fn admit_next(
        &mut self,
        token_count: usize,
        estimate_peak: impl FnOnce(JobId) -> u64,
    ) -> Admission<E> {
        let token_candidate = self.token_queue.peek().copied();
        let mut memory_candidate = None;
        if let Some(&entry) = self.memory_queue.peek()
            && Some(entry) > token_candidate
        {
            let Reverse(id) = entry.id;
            let bytes = match self.jobs[id.to_index()].state {
                JobState::Queued { memory: MemoryDemand::Exclusive, .. } => u64::MAX,
                _ => estimate_peak(id),
            };
            if self.memory.can_reserve(bytes) {
                memory_candidate = Some((id, bytes));
            }
        }

        match (memory_candidate, token_candidate) {
            (None, None) => Admission::Idle,
            _ if self.running_count >= token_count => Admission::NeedsToken,
            (Some((id, bytes)), _) => {
                self.memory_queue.pop();
                let reservation = self.memory.reserve_bytes(bytes);
                Admission::Start(id, self.start_work_item(id, Some(reservation)))
            }
            (None, Some(QueueEntry { id: Reverse(id), .. })) => {
                self.token_queue.pop();
                Admission::Start(id, self.start_work_item(id, None))
            }
        }
    }

    /// Releases the token and memory of the running work item of job `id`, and advances the job.
    pub(super) fn finish_work_item(&mut self, id: JobId, outcome: JobTransition<E>) {
        self.running_count -= 1;
        match &mut self.jobs[id.to_index()].state {
            JobState::LookingUp => {}
            JobState::Executing { reservation } => {
                if let Some(reservation) = reservation.take() {
                    self.memory.release_reservation(reservation);
                }
            }
            _ => unreachable!("{id:?} finished a work item but was not running"),
        }

        match outcome {
            JobTransition::Done => self.mark_done(id),
            JobTransition::Miss { shared_key, memory, execution } => {
                match shared_key.and_then(|key| self.elect_producer(key, id)) {
                    Some(producer) => {
                        self.jobs[producer.to_index()].waiters.push(id);
                        self.set_state(id, JobState::WaitingForJob);
                    }
                    None => self.mark_queued(id, memory, execution),
                }
            }
            JobTransition::Retry { memory, execution } => self.mark_queued(id, memory, execution),
            JobTransition::Locked => {
                self.lock_waiters.push(id);
                self.set_state(id, JobState::WaitingForLock);
            }
        }
    }

    /// Repeats the lookup of each job that waits for another build, which cannot notify this one.
    pub(super) fn wake_lock_waiters(&mut self) {
        for id in mem::take(&mut self.lock_waiters) {
            self.mark_ready(id);
        }
    }

    /// The number of running work items, each of which uses one token.
    pub(super) fn get_running_count(&self) -> usize {
        self.running_count
    }

    pub(super) fn is_finished(&self) -> bool {
        self.unfinished_count == 0
    }

    fn start_work_item(
        &mut self,
        id: JobId,
        reservation: Option<MemoryReservation>,
    ) -> WorkItem<E> {
        self.running_count += 1;
        let state = &mut self.jobs[id.to_index()].state;
        match mem::replace(state, JobState::LookingUp) {
            JobState::Ready => WorkItem::LookUp,
            JobState::Queued { execution, .. } => {
                *state = JobState::Executing { reservation };
                WorkItem::Execute(execution)
            }
            _ => unreachable!("{id:?} was in a queue but neither ready nor queued"),
        }
    }

    /// Returns the other unfinished job that produces `key`. If there is none, job `id` becomes the
    /// producer.
    fn elect_producer(&mut self, key: Digest, id: JobId) -> Option<JobId> {
        let producer = self.producers.entry(key).or_insert(id);
        if matches!(self.jobs[producer.to_index()].state, JobState::Done) {
            *producer = id;
        }
        (*producer != id).then_some(*producer)
    }

    fn mark_ready(&mut self, id: JobId) {
        self.set_state(id, JobState::Ready);
        self.token_queue.push(self.create_queue_entry(id));
    }

    fn mark_queued(&mut self, id: JobId, memory: MemoryDemand, execution: E) {
        self.set_state(id, JobState::Queued { memory, execution });
        let entry = self.create_queue_entry(id);
        match memory {
            MemoryDemand::None => self.token_queue.push(entry),
            MemoryDemand::Estimated | MemoryDemand::Exclusive => self.memory_queue.push(entry),
        }
    }

    fn mark_done(&mut self, id: JobId) {
        self.set_state(id, JobState::Done);
        self.unfinished_count -= 1;
        for waiter in mem::take(&mut self.jobs[id.to_index()].waiters) {
            self.mark_ready(waiter);
        }
        for dependent in mem::take(&mut self.jobs[id.to_index()].dependents) {
            match &mut self.jobs[dependent.to_index()].state {
                JobState::Blocked { unfinished_prerequisite_count: 1 } => {
                    self.mark_ready(dependent)
                }
                JobState::Blocked { unfinished_prerequisite_count: count } => *count -= 1,
                _ => unreachable!("{dependent:?} started before its prerequisite {id:?} was done"),
            }
        }
    }

    fn set_state(&mut self, id: JobId, state: JobState<E>) {
        self.jobs[id.to_index()].state = state;
    }

    fn create_queue_entry(&self, id: JobId) -> QueueEntry {
        QueueEntry { priority: self.jobs[id.to_index()].priority, id: Reverse(id) }
    }
}
