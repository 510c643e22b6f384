//! The jobs that query the host compiler about the records that host functions use.

use std::path::PathBuf;

use super::debug_flags::{find_host_family, uses_offload_clang};
use crate::bind::binder::Binder;
use crate::bind::step::{ActionGroup, Step};
use crate::cache::CachePolicy;
use crate::configure::Pass;
use crate::discover::CompilerFamily;
use crate::graph::ActionId;
use crate::job::{BuiltinTask, HostFunctionTask, Job, JobGraph};
use crate::util::invocation::Invocation;

/// A C++ compiler treats a `.c` file as C++, so the queries get the language of their source.
const QUERIES_EXTENSION: &str = "records.c";
const RESULTS_EXTENSION: &str = "records.log";

impl Binder<'_> {
    /// Returns the path of the results. The compiler runs only if there are queries.
    pub(super) fn add_record_queries(
        &self,
        object_id: ActionId,
        job_graph: &mut JobGraph,
    ) -> PathBuf {
        let mut group = self.create_query_group(Pass::Host, object_id);
        let queries = group.get_pass_path(QUERIES_EXTENSION);
        group.inputs = vec![queries.clone()];
        group.output = group.get_pass_path(RESULTS_EXTENSION);

        let object = self.get_output_path(object_id);
        let task =
            HostFunctionTask::WriteQueries { object: object.clone(), output: queries.clone() };
        let write_job = group.create_builtin_job(BuiltinTask::HostFunctions(task));
        job_graph.add_job(Job {
            inputs: vec![object],
            outputs: vec![queries.clone()],
            ..write_job
        });
        match self.create_record_query_job(object_id, &group, job_graph) {
            Some(job) => {
                job_graph.add_job(Job { type_queries: Some(queries), weight: 2, ..job });
            }
            None => job_graph.add_generated_input(group.output.clone(), String::new()),
        }
        group.output
    }

    fn create_record_query_job(
        &self,
        object_id: ActionId,
        group: &ActionGroup<'_>,
        job_graph: &mut JobGraph,
    ) -> Option<Job> {
        let unit = group.files.unit;
        let context = self.get_context(unit.variant);
        let family = find_host_family(context);
        if family == CompilerFamily::Msvc {
            return None;
        }
        let driver = self.get_driver(unit);
        if uses_offload_clang(context) {
            return driver.create_query_job(group, job_graph);
        }

        // With `keep_intermediates`, the job that writes the object is only the assembler.
        let backend_id = self.graph[object_id].inputs[0];
        let compile_job = job_graph
            .iter_jobs()
            .find(|job| job.get_invocation().is_some() && job.actions.contains(&backend_id))?;
        if driver.select_step(&self.graph[backend_id]) == Step::All {
            return create_nvcc_job(compile_job, group);
        }
        let compiler = include_main_input(compile_job, group)?
            .without_options(&["-o", "-MF", "-MT"])
            .without_prefixes(&["-MD", "-Wp,-v"])
            .args(["-fsyntax-only", "-w", "-Wno-fatal-errors"])
            .arg(if family == CompilerFamily::Clang {
                "-ferror-limit=0"
            } else {
                "-fmax-errors=0"
            });
        let mut job = group.create_job(compiler).with_header_tracking();
        job.inputs.extend_from_slice(&compile_job.inputs);
        Some(job)
    }
}

/// For single-command mode, in which nvcc's front end reports the results before the host compiler
/// runs.
fn create_nvcc_job(compile_job: &Job, group: &ActionGroup<'_>) -> Option<Job> {
    let nvcc = include_main_input(compile_job, group)?
        .without_prefixes(&["--output-file="])
        .args(["-x", "cu", "-w", "-Xcudafe=--error_limit,1000000"])
        .path_arg("--output-file=", &group.get_pass_path("records.o"));
    Some(Job { cache_policy: CachePolicy::Never, ..group.create_job(nvcc) })
}

/// Returns the command of `compile_job`, changed to read the queries after its main input. `None`
/// if that input's path contains a quote, which `-include` cannot take.
fn include_main_input(compile_job: &Job, group: &ActionGroup<'_>) -> Option<Invocation> {
    let main_input = compile_job.inputs.first()?.to_str().filter(|path| !path.contains('"'))?;
    let compiler = compile_job.get_invocation()?.clone();
    let queries = group.inputs[0].to_string_lossy();
    Some(compiler.replace_arg(main_input, &queries).args(["-include", main_input]))
}
