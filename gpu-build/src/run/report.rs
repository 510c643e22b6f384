//! Reports the executed jobs: as progress lines during the build, and as two JSON files afterwards.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};

use super::worker::JobStats;
use crate::job::{Job, JobGraph, JobId};
use crate::target::arch;
use crate::util::files;

/// Spans all attempts of a build, so a job may be recorded more than once.
pub(super) struct Report {
    /// Identifies the build in progress lines.
    title: String,
    progress_file: Option<File>,
    start_time: Instant,
    finished_jobs: HashSet<JobId>,
    executed_jobs: BTreeMap<JobId, ExecutedJob>,
}

pub(super) struct ExecutedJob {
    pub(super) job: Arc<Job>,
    pub(super) stats: JobStats,
}

impl Report {
    pub(super) fn new(title: String, progress_path: Option<&Path>) -> Self {
        // An editor may inherit `GPU_BUILD_PROGRESS=/dev/tty` without a terminal. That is no error.
        let progress_file = progress_path
            .and_then(|path| File::options().create(true).append(true).open(path).ok());
        Self {
            title,
            progress_file,
            start_time: Instant::now(),
            finished_jobs: HashSet::new(),
            executed_jobs: BTreeMap::new(),
        }
    }

    /// Records that job `id` is done. `stats` is `None` if it did not have to execute.
    pub(super) fn record_job(&mut self, graph: &JobGraph, id: JobId, stats: Option<JobStats>) {
        self.finished_jobs.insert(id);
        let Some(stats) = stats else { return };
        let job = Arc::clone(graph.get_job(id));
        if let Some(progress_file) = &mut self.progress_file {
            let line = format!(
                "[{}/{}] {}: {}, {:.1?}: {}\n",
                self.finished_jobs.len(),
                graph.get_job_count(),
                self.title,
                format_job_name(&job),
                stats.duration,
                stats.reason
            );
            // One write per line, so that the lines of concurrent builds do not interleave.
            let _ = progress_file.write_all(line.as_bytes());
        }
        self.executed_jobs.insert(id, ExecutedJob { job, stats });
    }

    /// In the order of their ids.
    pub(super) fn iter_executed_jobs(&self) -> impl ExactSizeIterator<Item = &ExecutedJob> {
        self.executed_jobs.values()
    }

    /// Writes `jobs.json` and `trace.json`, which list the jobs in the order in which they started.
    pub(super) fn write_files(&self, directory: &Path) -> Result<()> {
        let mut jobs: Vec<_> = self.iter_executed_jobs().collect();
        jobs.sort_by_key(|executed| executed.stats.start_time);
        let jobs_json: Value = jobs.iter().map(|executed| executed.to_json()).collect();
        files::write_file(&directory.join("jobs.json"), jobs_json.to_string())?;
        files::write_file(&directory.join("trace.json"), self.create_trace(&jobs).to_string())
    }

    /// Returns events in Chrome's trace event format. `jobs` must be sorted by start time.
    fn create_trace(&self, jobs: &[&ExecutedJob]) -> Value {
        // Viewers need overlapping events on different thread ids, so each job takes a free track.
        let mut track_end_times = Vec::new();
        let mut events = Vec::new();
        for ExecutedJob { job, stats } in jobs {
            let end_time = stats.start_time + stats.duration;
            let track = match track_end_times.iter().position(|time| *time <= stats.start_time) {
                Some(free_track) => {
                    track_end_times[free_track] = end_time;
                    free_track
                }
                None => {
                    track_end_times.push(end_time);
                    track_end_times.len() - 1
                }
            };
            events.push(json!({
                "name": format_job_name(job),
                "ph": "X",
                "pid": 1,
                "tid": track,
                "ts": (stats.start_time - self.start_time).as_secs_f64() * 1e6,
                "dur": stats.duration.as_secs_f64() * 1e6,
                "args": { "reason": stats.reason.to_string(), "peak_bytes": stats.peak_bytes },
            }));
        }
        Value::from(events)
    }
}

impl ExecutedJob {
    fn to_json(&self) -> Value {
        let mut json = self.job.to_json();
        json["reason"] = self.stats.reason.to_string().into();
        json["seconds"] = self.stats.duration.as_secs_f64().into();
        json["peak_bytes"] = self.stats.peak_bytes.into();
        json
    }
}

/// Returns a name such as `cicc k.cu sm_80`.
fn format_job_name(job: &Job) -> String {
    let mut fields = vec![job.get_tool_name()];
    if let Some(source) = &job.source {
        fields.push(source.display().to_string());
    }
    fields.extend(arch::list_names(&job.archs));
    fields.join(" ")
}
