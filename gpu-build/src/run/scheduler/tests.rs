use super::*;

const AVAILABLE_BYTES: u64 = 100;
const UNLIMITED_TOKENS: usize = usize::MAX;

/// Drives a scheduler by job index.
struct Fixture {
    scheduler: Scheduler<()>,
    peak_bytes: Vec<u64>,
}

#[derive(Debug, PartialEq, Eq)]
enum Decision {
    LookUp(usize),
    Execute(usize),
    NeedsToken,
    Idle,
}

use Decision::{Execute, Idle, LookUp, NeedsToken};

impl Fixture {
    /// Creates independent jobs of equal cost, so that a lower index has precedence.
    fn with_peaks(peak_bytes: &[u64]) -> Self {
        let scheduler = Scheduler::new(MemoryBudget::new(|| AVAILABLE_BYTES));
        let mut fixture = Self { scheduler, peak_bytes: peak_bytes.to_vec() };
        fixture.add_jobs(&vec![(1, &[][..]); peak_bytes.len()]);
        fixture
    }

    /// Takes the cost and the prerequisites of each job.
    fn add_jobs(&mut self, jobs: &[(u64, &[JobId])]) {
        let first_index = self.scheduler.jobs.len();
        let mut specs = Vec::new();
        for (offset, &(cost, prerequisites)) in jobs.iter().enumerate() {
            specs.push(JobSpec {
                id: JobId::from_index(first_index + offset),
                prerequisites,
                cost,
            });
        }
        self.scheduler.add_jobs(&specs);
    }

    /// Admits steps until none can start, and returns every decision.
    fn admit_all(&mut self, token_count: usize) -> Vec<Decision> {
        let mut decisions = Vec::new();
        while !matches!(decisions.last(), Some(NeedsToken | Idle)) {
            let estimate_peak = |id: JobId| self.peak_bytes[id.to_index()];
            decisions.push(match self.scheduler.admit_next(token_count, estimate_peak) {
                Admission::Start(id, WorkItem::LookUp) => LookUp(id.to_index()),
                Admission::Start(id, WorkItem::Execute(())) => Execute(id.to_index()),
                Admission::NeedsToken => NeedsToken,
                Admission::Idle => Idle,
            });
        }
        decisions
    }

    fn finish_work_item(&mut self, index: usize, outcome: JobTransition<()>) {
        self.scheduler.finish_work_item(JobId::from_index(index), outcome);
    }

    fn finish_job(&mut self, index: usize) {
        self.finish_work_item(index, JobTransition::Done);
    }

    fn report_miss(&mut self, index: usize, shared_key: Option<&str>, memory: MemoryDemand) {
        let shared_key = shared_key.map(Digest::from_bytes);
        self.finish_work_item(index, JobTransition::Miss { shared_key, memory, execution: () });
    }

    /// Looks up every job, and reports a miss for each.
    fn miss_all(&mut self, shared_key: Option<&str>) {
        for decision in self.admit_all(UNLIMITED_TOKENS) {
            if let LookUp(index) = decision {
                self.report_miss(index, shared_key, MemoryDemand::Estimated);
            }
        }
    }
}

#[test]
fn job_with_the_longest_chain_starts_first() {
    let mut fixture = Fixture::with_peaks(&[]);
    let ids = [0, 1, 2, 3].map(JobId::from_index);
    fixture.add_jobs(&[
        (5, &[]),
        (1, &[]),
        (20, &[ids[1]]),
        (7, &[]),
        (9, &[ids[0], ids[2], ids[3]]),
    ]);
    let mut order = Vec::new();
    while let [LookUp(index), ..] = fixture.admit_all(1)[..] {
        order.push(index);
        fixture.finish_job(index);
    }
    assert_eq!(order, [1, 2, 3, 0, 4]);
    assert!(fixture.scheduler.is_finished());
}

#[test]
fn tokens_limit_lookups_and_executions_together() {
    let mut fixture = Fixture::with_peaks(&[1, 1, 1]);
    assert_eq!(fixture.admit_all(2), [LookUp(0), LookUp(1), NeedsToken]);
    fixture.report_miss(0, None, MemoryDemand::Estimated);
    assert_eq!(fixture.admit_all(2), [Execute(0), NeedsToken]);
    assert_eq!(fixture.admit_all(3), [LookUp(2), Idle]);
}

#[test]
fn job_that_waits_for_memory_neither_holds_nor_requests_a_token() {
    let mut fixture = Fixture::with_peaks(&[60, 40, 50]);
    fixture.miss_all(None);
    assert_eq!(fixture.admit_all(2), [Execute(0), Execute(1), Idle]);
    fixture.finish_job(1);
    assert_eq!(fixture.admit_all(1), [Idle]);
    assert_eq!(fixture.scheduler.get_running_count(), 1);
    fixture.finish_job(0);
    assert_eq!(fixture.admit_all(1), [Execute(2), Idle]);
}

#[test]
fn lookups_and_builtin_jobs_do_not_wait_for_memory() {
    let mut fixture = Fixture::with_peaks(&[60, 60, 60]);
    assert_eq!(fixture.admit_all(2), [LookUp(0), LookUp(1), NeedsToken]);
    fixture.report_miss(0, None, MemoryDemand::Estimated);
    fixture.report_miss(1, None, MemoryDemand::Estimated);
    assert_eq!(fixture.admit_all(2), [Execute(0), LookUp(2), Idle]);
    fixture.report_miss(2, None, MemoryDemand::None);
    assert_eq!(fixture.admit_all(2), [Execute(2), Idle]);
}

#[test]
fn small_job_does_not_overtake_a_large_one() {
    let mut fixture = Fixture::with_peaks(&[60, 60, 1]);
    fixture.miss_all(None);
    assert_eq!(fixture.admit_all(UNLIMITED_TOKENS), [Execute(0), Idle]);
    fixture.finish_job(0);
    assert_eq!(fixture.admit_all(UNLIMITED_TOKENS), [Execute(1), Execute(2), Idle]);
}

#[test]
fn job_larger_than_the_available_memory_runs_alone() {
    let mut fixture = Fixture::with_peaks(&[AVAILABLE_BYTES * 2, 0]);
    fixture.miss_all(None);
    assert_eq!(fixture.admit_all(UNLIMITED_TOKENS), [Execute(0), Idle]);
}

#[test]
fn exclusive_retry_runs_alone() {
    let mut fixture = Fixture::with_peaks(&[1, 1, 1]);
    fixture.miss_all(None);
    assert_eq!(fixture.admit_all(2), [Execute(0), Execute(1), NeedsToken]);
    fixture.finish_work_item(
        0,
        JobTransition::Retry { memory: MemoryDemand::Exclusive, execution: () },
    );
    assert_eq!(fixture.admit_all(2), [Idle]);
    fixture.finish_job(1);
    assert_eq!(fixture.admit_all(2), [Execute(0), Idle]);
    fixture.finish_job(0);
    assert_eq!(fixture.admit_all(2), [Execute(2), Idle]);
}

#[test]
fn jobs_with_a_shared_key_wait_for_the_producer_without_polling() {
    let mut fixture = Fixture::with_peaks(&[1, 1, 1]);
    fixture.miss_all(Some("front end"));
    assert_eq!(fixture.admit_all(UNLIMITED_TOKENS), [Execute(0), Idle]);
    fixture.scheduler.wake_lock_waiters();
    assert_eq!(fixture.admit_all(UNLIMITED_TOKENS), [Idle]);
    fixture.finish_job(0);
    assert_eq!(fixture.admit_all(UNLIMITED_TOKENS), [LookUp(1), LookUp(2), Idle]);
}

#[test]
fn waiter_that_misses_again_becomes_the_producer() {
    let mut fixture = Fixture::with_peaks(&[1, 1, 1]);
    fixture.miss_all(Some("front end"));
    assert_eq!(fixture.admit_all(UNLIMITED_TOKENS), [Execute(0), Idle]);
    fixture.finish_job(0);
    fixture.miss_all(Some("front end"));
    assert_eq!(fixture.admit_all(UNLIMITED_TOKENS), [Execute(1), Idle]);
}

#[test]
fn producer_that_waits_for_another_build_releases_its_resources() {
    let mut fixture = Fixture::with_peaks(&[AVAILABLE_BYTES, 1]);
    fixture.miss_all(Some("front end"));
    assert_eq!(fixture.admit_all(1), [Execute(0), Idle]);
    fixture.finish_work_item(0, JobTransition::Locked);
    assert_eq!(fixture.admit_all(1), [Idle]);
    fixture.scheduler.wake_lock_waiters();
    fixture.miss_all(Some("front end"));
    assert_eq!(fixture.admit_all(1), [Execute(0), Idle]);
}

#[test]
fn job_added_at_run_time_waits_only_for_unfinished_prerequisites() {
    let mut fixture = Fixture::with_peaks(&[1, 1]);
    assert_eq!(fixture.admit_all(UNLIMITED_TOKENS), [LookUp(0), LookUp(1), Idle]);
    fixture.finish_job(0);
    let ids = [0, 1].map(JobId::from_index);
    fixture.add_jobs(&[(1, &ids[..1]), (1, &ids)]);
    assert_eq!(fixture.admit_all(UNLIMITED_TOKENS), [LookUp(2), Idle]);
    fixture.finish_job(1);
    assert_eq!(fixture.admit_all(UNLIMITED_TOKENS), [LookUp(3), Idle]);
}
