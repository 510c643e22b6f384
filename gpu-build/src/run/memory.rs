//! Estimates how much memory a command needs, and accounts for the commands that are running.

use std::collections::HashMap;

use crate::job::Job;

/// The initial estimate per unit of a job's weight. It gives 3 GiB for `cicc`, which attention
/// kernels need.
const BYTES_PER_WEIGHT: u64 = 200 << 20;

pub(super) struct MemoryBudget {
    read_available_bytes: fn() -> u64,
    /// The available memory when last no command was running. A later reading would count the
    /// running commands twice.
    capacity_bytes: u64,
    reserved_bytes: u64,
}

/// Must be returned with [`MemoryBudget::release_reservation`].
#[must_use]
pub(super) struct MemoryReservation {
    bytes: u64,
}

/// Estimates the peak memory of jobs that have no history, from similar jobs of this build.
#[derive(Default)]
pub(super) struct PeakEstimator {
    max_peak_bytes: HashMap<JobCategory, u64>,
}

#[derive(PartialEq, Eq, Hash)]
struct JobCategory {
    tool_name: String,
    weight: u64,
}

impl MemoryBudget {
    pub(super) fn new(read_available_bytes: fn() -> u64) -> Self {
        Self { read_available_bytes, capacity_bytes: 0, reserved_bytes: 0 }
    }

    /// Any amount fits while nothing is reserved, so that the build always makes progress.
    pub(super) fn can_reserve(&self, bytes: u64) -> bool {
        let total_bytes = self.reserved_bytes.checked_add(bytes.max(1));
        self.reserved_bytes == 0 || total_bytes.is_some_and(|total| total <= self.capacity_bytes)
    }

    /// Requires `can_reserve(bytes)`. A reservation of `u64::MAX` excludes all others.
    pub(super) fn reserve_bytes(&mut self, bytes: u64) -> MemoryReservation {
        if self.reserved_bytes == 0 {
            self.capacity_bytes = (self.read_available_bytes)();
        }
        // At least 1, so that `reserved_bytes` is 0 only if no command is running.
        let bytes = bytes.max(1);
        self.reserved_bytes += bytes;
        MemoryReservation { bytes }
    }

    pub(super) fn release_reservation(&mut self, reservation: MemoryReservation) {
        self.reserved_bytes -= reservation.bytes;
    }
}

impl PeakEstimator {
    /// The largest jobs start first, so twice the highest peak so far is a safe estimate.
    pub(super) fn estimate_peak(&self, job: &Job) -> u64 {
        match self.max_peak_bytes.get(&JobCategory::from_job(job)) {
            Some(peak_bytes) => 2 * peak_bytes,
            None => job.weight * BYTES_PER_WEIGHT,
        }
    }

    pub(super) fn record_peak(&mut self, job: &Job, peak_bytes: u64) {
        let max_peak_bytes = self.max_peak_bytes.entry(JobCategory::from_job(job)).or_default();
        *max_peak_bytes = peak_bytes.max(*max_peak_bytes);
    }
}

impl JobCategory {
    fn from_job(job: &Job) -> Self {
        Self { tool_name: job.get_tool_name(), weight: job.weight }
    }
}
