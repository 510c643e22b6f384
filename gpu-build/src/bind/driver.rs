//! The interfaces that each toolchain implements.

use std::path::PathBuf;

use anyhow::Result;

use super::step::{ActionGroup, LinkAction, Step};
use super::unit_files::UnitFiles;
use crate::configure::Pass;
use crate::graph::Action;
use crate::job::{DeclarationFiles, Job, JobGraph};
use crate::util::build_log::BuildLog;

/// Compiles the sources of one variant.
pub(super) trait Driver {
    /// Returns the step that performs `action`. A unit's actions with equal steps form one group.
    fn select_step(&self, action: &Action<'_>) -> Step;

    fn add_jobs(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Result<()>;

    fn get_output_path(&self, action: &Action<'_>, files: UnitFiles<'_>) -> PathBuf {
        files.get_action_path(action)
    }

    /// Returns the files that declare the types in the code of a device pass of `embed`.
    fn get_declaration_files(
        &self,
        _pass: &Pass,
        _files: UnitFiles<'_>,
    ) -> Option<DeclarationFiles> {
        None
    }

    /// Returns a job that runs the front end on the group's source, followed by the type queries
    /// in the group's only input. `None` leaves the types unconfirmed.
    fn create_query_job(&self, _group: &ActionGroup<'_>, _job_graph: &mut JobGraph) -> Option<Job> {
        None
    }
}

/// Links the device code of all sources of one kind.
pub(super) trait Linker {
    fn add_jobs(&self, action: &LinkAction<'_>, job_graph: &mut JobGraph) -> Result<()>;
}

/// Warns that `GPU_BUILD_PLAIN` cannot compile each source in one run of the vendor's driver.
pub(super) fn warn_single_command_unsupported(reason: &str, log: &mut BuildLog) {
    log.diagnostics.add_warning(format!(
        "GPU_BUILD_PLAIN runs the driver's steps separately, with no optimization, because this \
         build requires several compiler commands: {reason}"
    ));
}
