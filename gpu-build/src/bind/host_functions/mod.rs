//! The jobs that read a library's `extern "C"` functions from its host objects.

mod debug_flags;
mod pass_comparison;
mod queries;

pub(super) use debug_flags::{list_debug_flags, remove_debug_flags};

use super::binder::Binder;
use crate::configure::Pass;
use crate::graph::{ActionId, Phase, Side};
use crate::job::{BuiltinTask, HostFunctionTask, Job, JobGraph};

impl Binder<'_> {
    pub(super) fn add_host_function_jobs(&self, job_graph: &mut JobGraph) {
        for (id, action) in self.graph.iter_actions() {
            if action.phase == Phase::Assemble && matches!(action.side, Side::Host(_)) {
                self.add_object_jobs(id, job_graph);
            }
        }
    }

    /// `object_id` is the action that produces a source's host object.
    fn add_object_jobs(&self, object_id: ActionId, job_graph: &mut JobGraph) {
        let object = self.get_output_path(object_id);
        let query_results = self.add_record_queries(object_id, job_graph);
        let group = self.create_query_group(Pass::Host, object_id);
        let output = self.layout.get_host_functions_path(&group.files.unit.module.name);
        let inputs = vec![object.clone(), query_results.clone()];
        let task = HostFunctionTask::Describe {
            source: self.config.package.to_portable_path(&group.get_source().path),
            object,
            query_results,
            output: output.clone(),
        };
        let job = group.create_builtin_job(BuiltinTask::HostFunctions(task));
        job_graph.add_job(Job { inputs, outputs: vec![output.clone()], ..job });
        job_graph.add_manifest_input(output.clone());
        self.add_pass_comparison(object_id, output, job_graph);
    }
}
