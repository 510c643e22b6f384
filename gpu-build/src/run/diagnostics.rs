//! Turns the output of tools into warnings, each of which is shown once.

use std::mem;

use crate::job::Job;
use crate::util::build_log::Diagnostics;

/// The prefixes of the lines that `-v` makes clang print.
const VERBOSE_PREFIXES: [&str; 9] = [
    "Target: ",
    "Thread model: ",
    "InstalledDir: ",
    "Configuration file: ",
    "Found ",
    "Selected ",
    "Candidate multilib: ",
    " (in-process)",
    " \"/",
];

const HEADLINE_MARKERS: [&str; 4] = [": warning", "; warning", "ptxas warning", ": remark"];

/// Splits `outputs` into diagnostics, and keeps one of those that several archs or sources produce.
pub(super) fn deduplicate_warnings(outputs: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    let mut diagnostics = Diagnostics::default();
    for output in outputs {
        for diagnostic in split_diagnostics(output.as_ref()) {
            diagnostics.add_keyed_warning(diagnostic.get_deduplication_key(), &diagnostic.text);
        }
    }
    diagnostics.warnings
}

/// Removes what `job` printed only because gpu-build requested it.
pub(super) fn remove_internal_output(job: &Job, output: String) -> String {
    if job.type_queries.is_some() {
        return String::new();
    }
    match job.resource_report.as_ref().and_then(|report| report.is_internal_line) {
        Some(is_internal_line) => {
            output.split_inclusive('\n').filter(|line| !is_internal_line(line)).collect()
        }
        None => output,
    }
}

/// A warning with its notes and source excerpts, or a block of other output.
#[derive(Default)]
struct Diagnostic<'a> {
    /// The line with the warning's location and message.
    headline: Option<&'a str>,
    text: String,
}

impl Diagnostic<'_> {
    /// The part that depends on neither the arch nor the including source.
    fn get_deduplication_key(&self) -> &str {
        match self.headline {
            // `ptxas` starts with a location in the PTX of one arch.
            Some(line) => line.split_once("; warning").map_or(line, |(_, message)| message),
            None => &self.text,
        }
    }
}

fn split_diagnostics(output: &str) -> Vec<Diagnostic<'_>> {
    let mut diagnostics = Vec::new();
    let mut current = Diagnostic::default();
    // It precedes the headline of the diagnostic that it belongs to.
    let mut include_stack = String::new();
    for line in output.lines().filter(|line| !is_ignored_line(line)) {
        let continues_stack = !include_stack.is_empty() && line.trim_start().starts_with("from ");
        if line.starts_with("In file included from ") || continues_stack {
            include_stack.extend([line, "\n"]);
            continue;
        }
        let headline = is_headline(line).then_some(line);
        let is_informational = line.starts_with("ptxas info") || line.starts_with("Remark:");
        if headline.is_some() || (is_informational && current.headline.is_some()) {
            let next = Diagnostic { headline, text: String::new() };
            diagnostics.push(mem::replace(&mut current, next));
        }
        current.text.extend([&mem::take(&mut include_stack), line, "\n"]);
    }
    diagnostics.push(current);
    diagnostics
}

fn is_headline(line: &str) -> bool {
    let has_marker =
        line.starts_with("warning") || HEADLINE_MARKERS.iter().any(|marker| line.contains(marker));
    has_marker && !line.starts_with(' ')
}

/// Whether `line` is empty, clang's verbose output, or its warning count, which names the arch.
fn is_ignored_line(line: &str) -> bool {
    let is_warning_count = line.starts_with(|character: char| character.is_ascii_digit())
        && line.contains(" generated");
    let is_verbose = line.contains("clang version ")
        || VERBOSE_PREFIXES.iter().any(|prefix| line.starts_with(prefix));
    line.trim().is_empty() || ((is_warning_count || is_verbose) && !is_headline(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn header_warning_is_shown_once_with_its_first_include_stack() {
        let first = "In file included from a.hip:1:\nh.h:2:5: warning: unused\n  2 | int x;";
        let second = "In file included from b.hip:9:\nh.h:2:5: warning: unused\n  2 | int x;\n\
                      b.hip:3:1: warning: other\n2 warnings generated when compiling for gfx90a.";
        assert_eq!(deduplicate_warnings([first, second]), [first, "b.hip:3:1: warning: other"]);
    }

    #[test]
    fn ptxas_warning_is_shown_once_and_its_report_per_arch() {
        let first = "ptxas a-sm_80.ptx, line 7; warning : slow\nptxas info    : for 'sm_80'";
        let second = "ptxas a-sm_90.ptx, line 9; warning : slow\nptxas info    : for 'sm_90'";
        let mut expected: Vec<_> = first.lines().collect();
        expected.push("ptxas info    : for 'sm_90'");
        assert_eq!(deduplicate_warnings([first, second]), expected);
    }
}
