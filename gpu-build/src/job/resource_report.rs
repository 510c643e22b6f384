//! Makes a `ptxas` job report its register spills.

use std::path::PathBuf;

use super::Job;
use crate::formats::spill_report;
use crate::util::invocation::Invocation;

/// The extension of [`ResourceReport::file`].
pub(crate) const RESOURCE_REPORT_EXTENSION: &str = "ptxas.log";

const VERBOSE_FLAGS: [&str; 2] = ["-v", "--verbose"];
const SPILL_WARNING_FLAGS: [&str; 2] = ["-warn-spills", "--warn-on-spills"];

/// With any of these, a spill warning would be hidden or fatal.
const WARNING_POLICY_FLAGS: [&str; 4] =
    ["-w", "--disable-warnings", "-Werror", "--warning-as-error"];

#[derive(Debug)]
pub(crate) struct ResourceReport {
    /// Receives the result of [`spill_report::create_report`].
    pub(crate) file: PathBuf,
    /// Matches the output lines that the user did not request. `None` if there are none.
    pub(crate) is_internal_line: Option<fn(&str) -> bool>,
}

impl Job {
    /// Makes `ptxas` print the spills of each function, and saves them in `file`.
    pub(crate) fn with_resource_report(mut self, file: PathBuf) -> Self {
        self.outputs.push(file.clone());
        let has_any_flag = |flags: &[&str]| {
            let has_flag = |ptxas: &Invocation| flags.iter().any(|flag| ptxas.has_arg(flag));
            self.get_invocation().is_some_and(has_flag)
        };
        // The time of `--verbose` is quadratic in the kernel count, so it is the second choice.
        let (flags, is_internal_line): (_, fn(&str) -> bool) =
            if has_any_flag(&WARNING_POLICY_FLAGS) {
                (VERBOSE_FLAGS, spill_report::is_verbose_line)
            } else {
                (SPILL_WARNING_FLAGS, spill_report::is_spill_warning)
            };
        if has_any_flag(&flags) {
            return Self {
                resource_report: Some(ResourceReport { file, is_internal_line: None }),
                ..self
            };
        }
        let report = ResourceReport { file, is_internal_line: Some(is_internal_line) };
        // The flag goes first, where a user's flag cannot be, so the cache keys differ.
        let job = self.map_command(|ptxas| ptxas.prepend_args(&[flags[0].to_owned()]));
        Self { resource_report: Some(report), ..job }
    }
}
