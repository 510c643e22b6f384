//! The jobs that query a compiler for the layouts of a module's types or a library's parameters.

use std::path::PathBuf;

use super::binder::Binder;
use super::step::{ActionGroup, Step};
use crate::cache::CachePolicy;
use crate::configure::Pass;
use crate::graph::{ActionId, Phase};
use crate::job::{BuiltinTask, DeclarationFiles, Job, JobGraph, KernelImages};

pub(super) const RESULTS_EXTENSION: &str = "results.log";
const QUERIES_EXTENSION: &str = "queries.h";

impl<'a> Binder<'a> {
    /// Queries the types that `declaration_files` declare. `last_action` is the last action of
    /// `pass`.
    pub(super) fn add_type_queries(
        &self,
        pass: Pass,
        last_action: ActionId,
        declaration_files: DeclarationFiles,
        job_graph: &mut JobGraph,
    ) {
        let group = self.create_query_group(pass, last_action);
        let mut inputs = declaration_files.list_paths();
        if let DeclarationFiles::Nvcc { preprocessed, .. } = &declaration_files {
            inputs.push(preprocessed.clone());
        }
        let task =
            BuiltinTask::WriteTypeQueries { declaration_files, output: group.inputs[0].clone() };
        self.add_query_jobs(&group, task, inputs, job_graph);
    }

    /// Compares the parameter sizes in `images` with those in the host pass of `host_object`.
    pub(super) fn add_host_parameter_check(
        &self,
        host_object: ActionId,
        images: KernelImages,
        job_graph: &mut JobGraph,
    ) {
        let group = self.create_query_group(Pass::Host, host_object);
        let write_task = BuiltinTask::WriteHostQueries {
            images: images.clone(),
            output: group.inputs[0].clone(),
        };
        self.add_query_jobs(&group, write_task, images.list_paths(), job_graph);

        let mut inputs = images.list_paths();
        inputs.push(group.output.clone());
        let check_task = BuiltinTask::CheckHostParameters {
            source: group.get_source().path.clone(),
            images,
            results: group.output.clone(),
        };
        job_graph.add_job(Job {
            inputs,
            outputs: Vec::new(),
            ..group.create_builtin_job(check_task)
        });
    }

    /// Returns a group whose input is the queries, and whose output is their results.
    pub(super) fn create_query_group(&self, pass: Pass, action_id: ActionId) -> ActionGroup<'a> {
        let action = &self.graph[action_id];
        let unit = action.unit.expect("each pass belongs to one unit");
        let archs = Vec::from_iter(pass.get_arch().cloned());
        let mut group =
            ActionGroup::new(Step::Phase(Phase::Compile, pass), self.get_unit_files(unit));
        group.add_action(action_id, action);
        group.archs = archs;
        group.inputs = vec![group.get_pass_path(QUERIES_EXTENSION)];
        group.output = group.get_pass_path(RESULTS_EXTENSION);
        group
    }

    /// Adds the job in which `write_task` writes the queries, and the job that evaluates them.
    fn add_query_jobs(
        &self,
        group: &ActionGroup<'a>,
        write_task: BuiltinTask,
        write_inputs: Vec<PathBuf>,
        job_graph: &mut JobGraph,
    ) {
        let queries = &group.inputs[0];
        let cache_policy = match group.archs.first() {
            Some(arch) => CachePolicy::IgnoringArch(arch.list_spellings()),
            None => CachePolicy::ByInputs,
        };
        job_graph.add_job(Job {
            inputs: write_inputs,
            outputs: vec![queries.clone()],
            cache_policy,
            ..group.create_builtin_job(write_task)
        });
        if let Some(job) = self.get_driver(group.files.unit).create_query_job(group, job_graph) {
            job_graph.add_job(Job { type_queries: Some(queries.clone()), weight: 2, ..job });
        } else {
            job_graph.add_generated_input(group.output.clone(), String::new());
        }
    }
}
