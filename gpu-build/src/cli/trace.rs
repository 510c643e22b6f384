//! Finds and parses the `trace.json` of a build.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::util::files;

/// Where a trace can be, below a build's directory, an `OUT_DIR` or a target directory. In the
/// last, cargo adds a directory for the target triple when it cross-compiles.
const TRACE_DIRECTORY_PATTERNS: [&str; 4] =
    ["", "gpu-build/*/", "*/build/*/out/gpu-build/*/", "*/*/build/*/out/gpu-build/*/"];

/// One job that ran. Its strings contain no control characters.
pub(super) struct TraceEvent {
    pub(super) name: String,
    pub(super) reason: String,
    /// Jobs that ran at the same time have different lanes.
    pub(super) lane: f64,
    pub(super) start_seconds: f64,
    pub(super) duration_seconds: f64,
    pub(super) peak_mebibytes: f64,
}

pub(super) fn find_newest_trace(directory: &Path) -> Result<PathBuf> {
    let prefix = glob::Pattern::escape(files::get_path_text(directory)?);
    let mut paths = Vec::new();
    for pattern in TRACE_DIRECTORY_PATTERNS {
        paths.extend(glob::glob(&format!("{prefix}/{pattern}trace.json"))?.flatten());
    }
    let read_mtime = |path: &PathBuf| path.metadata().and_then(|file| file.modified()).ok();
    paths.into_iter().max_by_key(read_mtime).with_context(|| {
        format!("found no trace.json under {}; pass cargo's target directory", directory.display())
    })
}

pub(super) fn read_trace(path: &Path) -> Result<Vec<TraceEvent>> {
    parse_events(&files::read_file(path)?)
        .with_context(|| format!("{} is corrupt; build again", path.display()))
}

pub(super) fn compute_total_seconds(events: &[TraceEvent]) -> f64 {
    events.iter().map(|event| event.start_seconds + event.duration_seconds).fold(0.0, f64::max)
}

fn parse_events(bytes: &[u8]) -> Option<Vec<TraceEvent>> {
    let events: Vec<Value> = serde_json::from_slice(bytes).ok()?;
    events.iter().map(parse_event).collect()
}

fn parse_event(json: &Value) -> Option<TraceEvent> {
    let parse_text = |json: &Value| Some(json.as_str()?.replace(char::is_control, "?"));
    Some(TraceEvent {
        name: parse_text(&json["name"])?,
        reason: parse_text(&json["args"]["reason"])?,
        lane: json["tid"].as_f64()?,
        start_seconds: json["ts"].as_f64()? / 1e6,
        duration_seconds: json["dur"].as_f64()? / 1e6,
        peak_mebibytes: json["args"]["peak_bytes"].as_f64()? / f64::from(1 << 20),
    })
}
