//! The duration, peak memory and command of each job when it last executed.
//!
//! The history affects scheduling and reports, but never a result.

use std::collections::HashMap;
use std::path::Path;

use super::report::ExecutedJob;
use crate::cache::key::KeyBuilder;
use crate::cache::store::Store;
use crate::job::Job;
use crate::util::digest::Digest;

/// The toolkit's headers take about as long to compile as a source of this many bytes.
const HEADER_OVERHEAD_BYTES: u64 = 10_000;

/// The approximate compile time of one byte of source, per unit of a job's weight.
const MICROSECONDS_PER_BYTE: u64 = 2;

pub(super) struct History<'a> {
    record_key: Digest,
    /// The base of relative source paths.
    package_root: &'a Path,
    entries_by_label: HashMap<String, HistoryEntry>,
}

struct HistoryEntry {
    microseconds: u64,
    peak_bytes: u64,
    command_digest: Digest,
}

impl<'a> History<'a> {
    /// All versions and checkouts of a package share one history per build name.
    pub(super) fn load(
        store: &Store,
        package_name: &str,
        build_name: &str,
        package_root: &'a Path,
    ) -> Self {
        let record_key =
            KeyBuilder::new("history").add_field(package_name).add_field(build_name).to_digest();
        let record = store.read_record(&record_key).unwrap_or_default();
        let entries_by_label = record.lines().filter_map(parse_line).collect();
        Self { record_key, package_root, entries_by_label }
    }

    /// Returns the recorded duration, or else an estimate from the size of the source.
    pub(super) fn estimate_microseconds(&self, job: &Job) -> u64 {
        if let Some(entry) = self.get_entry(job) {
            return entry.microseconds;
        }
        let source_path = job.source.as_ref().map(|source| self.package_root.join(source));
        let source_bytes =
            source_path.and_then(|path| path.metadata().ok()).map_or(0, |file| file.len());
        job.weight * MICROSECONDS_PER_BYTE * (HEADER_OVERHEAD_BYTES + source_bytes)
    }

    /// Returns the recorded peak memory plus 25%, since the source may have grown.
    pub(super) fn estimate_peak(&self, job: &Job) -> Option<u64> {
        self.get_entry(job).map(|entry| entry.peak_bytes + entry.peak_bytes / 4)
    }

    pub(super) fn get_command_digest(&self, job: &Job) -> Option<&Digest> {
        self.get_entry(job).map(|entry| &entry.command_digest)
    }

    /// Adds `executed_jobs` and writes the history to `store`, unless there are none.
    pub(super) fn save_executed_jobs<'j>(
        mut self,
        executed_jobs: impl ExactSizeIterator<Item = &'j ExecutedJob>,
        store: &Store,
    ) {
        if executed_jobs.len() == 0 {
            return;
        }
        for ExecutedJob { job, stats } in executed_jobs {
            let entry = HistoryEntry {
                microseconds: stats.duration.as_micros().try_into().unwrap_or(u64::MAX),
                peak_bytes: stats.peak_bytes,
                command_digest: stats.command_digest.clone(),
            };
            self.entries_by_label.insert(job.get_history_label(), entry);
        }
        let lines = self.entries_by_label.iter().map(|(label, entry)| format_line(label, entry));
        store.write_record(&self.record_key, &lines.collect::<String>());
    }

    fn get_entry(&self, job: &Job) -> Option<&HistoryEntry> {
        self.entries_by_label.get(&job.get_history_label())
    }
}

fn format_line(label: &str, entry: &HistoryEntry) -> String {
    let HistoryEntry { microseconds, peak_bytes, command_digest } = entry;
    format!("{microseconds} {peak_bytes} {command_digest} {label}\n")
}

fn parse_line(line: &str) -> Option<(String, HistoryEntry)> {
    let mut fields = line.splitn(4, ' ');
    let entry = HistoryEntry {
        microseconds: fields.next()?.parse().ok()?,
        peak_bytes: fields.next()?.parse().ok()?,
        command_digest: Digest::parse(fields.next()?)?,
    };
    Some((fields.next()?.to_owned(), entry))
}
