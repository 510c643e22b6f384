//! Adds the source, the archs and, for common errors, a hint to the error of a failed command.

use std::path::Path;

use anyhow::{Error, anyhow};

use super::{encoding, output_limit};
use crate::cache::results::MissingBlobError;
use crate::configure::Config;
use crate::job::{Job, JobGraph};
use crate::target::arch;

/// What compilers print if device code uses a symbol that its own source does not define.
const UNDEFINED_SYMBOL_MESSAGES: [&str; 5] = [
    "Unresolved extern function",
    "requires separate compilation mode",
    "undefined hidden symbol",
    "undefined protected symbol",
    "lld: error: undefined symbol",
];

const RDC_HINT: &str =
    "to use device code across sources, or to launch from a kernel, turn on `rdc(true)`";

struct Hint {
    /// Matched against the lines of the compiler's output that contain `error`.
    pattern: &'static str,
    text: &'static str,
}

/// The first match is shown.
const HINTS: [Hint; 3] = [
    Hint {
        pattern: "#error -- unsupported",
        text: "this CUDA toolkit does not support the host compiler; set NVCC_CCBIN to a supported \
               one, such as an older g++, or disable the check with \
               NVCC_APPEND_FLAGS=-allow-unsupported-compiler",
    },
    Hint {
        pattern: "'curand_mtgp32_kernel.h' file not found",
        text: "clang needs cuRAND's headers for any CUDA source; install that part of the toolkit",
    },
    Hint {
        pattern: "__clang_cuda_runtime_wrapper.h",
        text: "this clang does not support this version of CUDA; use a newer clang or an older \
               toolkit (CUDA 13.0 works with clang 22)",
    },
];

/// Output that is too long to show is written to `full_output_path`.
pub(super) fn add_job_context(
    error: Error,
    job: &Job,
    graph: &JobGraph,
    config: &Config,
    full_output_path: &Path,
) -> Error {
    // The caller handles a missing blob by its type, and built-in tasks add their own context.
    if error.is::<MissingBlobError>() || job.get_invocation().is_none() {
        return error;
    }
    let full_text = format!("{error:#}");
    let source = job.source.as_deref();
    if let Some(message) = encoding::find_encoding_error(source, &full_text, &config.package.root) {
        return anyhow!(message);
    }
    // The first line names the tool and its exit status.
    let (headline, output) = full_text.split_at(full_text.find('\n').unwrap_or(full_text.len()));
    let mut message = headline.to_owned() + &output_limit::limit_error(output, full_output_path);
    if let Some(hint) = find_hint(&full_text, config.mode.is_relocatable) {
        message += &format!("\n\nhelp: {hint}");
    }
    let archs = format_archs(job, graph);
    match &job.source {
        Some(source) => anyhow!("{} failed to compile for {archs}: {message}", source.display()),
        None => anyhow!("the build `{}` failed for {archs}: {message}", config.name),
    }
}

/// Returns the job's archs, followed by all archs of its source if there are more.
fn format_archs(job: &Job, graph: &JobGraph) -> String {
    if job.archs.is_empty() {
        return "the host".to_owned();
    }
    let source_jobs = graph.iter_jobs().filter(|other| other.source == job.source);
    let source_archs = arch::sort_unique(source_jobs.flat_map(|job| job.archs.clone()).collect());
    let job_archs = arch::format_list(&job.archs);
    if source_archs.len() > job.archs.len() {
        return format!("{job_archs} (of {})", arch::format_list(&source_archs));
    }
    job_archs
}

fn find_hint(message: &str, is_relocatable: bool) -> Option<&'static str> {
    if !is_relocatable && UNDEFINED_SYMBOL_MESSAGES.iter().any(|text| message.contains(text)) {
        return Some(RDC_HINT);
    }
    let error_lines: Vec<_> = message.lines().filter(|line| line.contains("error")).collect();
    let hint =
        HINTS.iter().find(|hint| error_lines.iter().any(|line| line.contains(hint.pattern)))?;
    Some(hint.text)
}
