//! The bind stage: turns actions and toolchains into jobs.
//!
//! It performs no I/O itself. Dry runs and file system queries go through
//! [`Machine`](crate::discover::Machine), so the snapshot tests can run it without a toolchain.

mod abi;
mod binder;
mod clang;
mod context;
mod driver;
mod fatbinary;
mod flags;
mod host;
mod host_functions;
mod inherited_flags;
mod instances;
mod library_flags;
mod link_jobs;
mod module_files;
mod msvc;
mod nvcc;
mod reflect_jobs;
mod step;
mod type_queries;
mod unit_files;

use anyhow::Result;

use crate::configure::{Config, OutputKind};
use crate::discover::Toolchains;
use crate::graph::ActionGraph;
use crate::job::{BuildLayout, JobGraph};
use crate::util::build_log::BuildLog;
use crate::util::digest::Digest;
use binder::Binder;

/// `signatures_digest` covers everything that the signatures file adds to a module's interface.
pub(crate) fn bind_jobs(
    graph: &ActionGraph<'_>,
    config: &Config,
    toolchains: &Toolchains<'_>,
    layout: &BuildLayout,
    signatures_digest: &Digest,
    log: &mut BuildLog,
) -> Result<JobGraph> {
    let binder = Binder::new(graph, config, toolchains, layout, log)?;
    let mut job_graph =
        JobGraph::new(binder.list_artifacts(), toolchains.environment_digest.clone());
    job_graph.relocations = toolchains.relocations.clone();
    binder.add_main_files(&mut job_graph);
    binder.add_compile_jobs(&mut job_graph)?;
    binder.add_link_jobs(&mut job_graph)?;
    if config.mode.is_linked_into_crate() {
        binder.add_reflect_jobs(signatures_digest, &mut job_graph);
    }
    if config.mode.output_kind == OutputKind::Modules {
        binder.add_module_file_jobs(&mut job_graph);
    }
    if config.generates_bindings {
        binder.add_host_function_jobs(&mut job_graph);
    }
    for tool in job_graph.iter_jobs().flat_map(|job| &job.tools) {
        log.inputs.track_tool(tool);
    }
    Ok(job_graph)
}

fn push_unique<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

#[cfg(all(test, unix))]
mod tests;
