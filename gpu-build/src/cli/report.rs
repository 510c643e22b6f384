//! The command `report`: the jobs of the last build, as a table or a timeline.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, bail};

use super::timeline;
use super::trace::{self, TraceEvent};
use crate::configure::Env;

pub(super) fn format_last_build(args: &[String]) -> Result<String> {
    let (flags, directories): (Vec<_>, Vec<_>) =
        args.iter().map(String::as_str).partition(|arg| arg.starts_with('-'));
    if !matches!(flags[..], [] | ["--svg"]) || directories.len() > 1 {
        bail!("`report` takes at most one directory and --svg, but got `{}`", args.join(" "));
    }
    let env = Env::from_process();
    let default_directory = env.get_untracked("CARGO_TARGET_DIR").unwrap_or("target");
    let directory = directories.first().unwrap_or(&default_directory);
    let trace_path = trace::find_newest_trace(Path::new(directory))?;
    let events = trace::read_trace(&trace_path)?;
    if flags.is_empty() {
        format_table(&events, &trace_path)
    } else {
        timeline::format_svg(&events)
    }
}

fn format_table(events: &[TraceEvent], trace_path: &Path) -> Result<String> {
    let mut text = format!("{}\n", trace_path.with_file_name("").display());
    for TraceEvent { name, reason, duration_seconds, peak_mebibytes, .. } in events {
        writeln!(text, "{duration_seconds:8.2} s {peak_mebibytes:6.0} MiB  {name}: {reason}")?;
    }
    let job_count = events.len();
    let total_seconds = trace::compute_total_seconds(events);
    writeln!(text, "{job_count} jobs ran in {total_seconds:.2} s; all others came from the cache")?;
    Ok(text)
}
