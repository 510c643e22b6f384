//! The jobs of a device pass after the preprocessor: `cicc` and `ptxas`.

use super::ReplayDriver;
use super::template::JobTemplate;
use crate::bind::module_files;
use crate::bind::nvcc::plan::{self, DEVICE_CODE, MODULE_ID};
use crate::bind::nvcc::{arch_groups, steps, type_queries};
use crate::cache::CachePolicy;
use crate::configure::{OutputKind, Pass};
use crate::graph::Phase;
use crate::job::{BuiltinTask, Job, JobGraph, RESOURCE_REPORT_EXTENSION};
use crate::target::arch::Arch;
use crate::util::invocation::Invocation;

impl ReplayDriver<'_> {
    pub(super) fn add_cicc_jobs(
        &self,
        arch: &Arch,
        template: JobTemplate<'_>,
        job_graph: &mut JobGraph,
    ) {
        let JobTemplate { steps, group, .. } = template;
        let config = self.context.config;
        let pass = Pass::Device(arch.clone());
        let cicc = template.get_step_command();
        let ignores_lines = !self.depends_on_line_numbers(&pass, cicc);

        let mut arch_groups = Vec::new();
        // LTO's IR encodes its arch in a form that cannot be rewritten.
        let can_retarget = !config.mode.has_lto && !self.context.variant.is_cross_assembled(arch);
        if ignores_lines && can_retarget && !config.execution.disables_optimizations {
            let preprocessor = steps.get_command(Phase::Preprocess, &pass);
            arch_groups = arch_groups::list_arch_groups(arch, preprocessor);
        }
        let is_shared = !arch_groups.is_empty();
        let ptx = if is_shared { group.get_pass_path("shared.ptx") } else { group.output.clone() };

        let mut job = template.create_job(cicc, &ptx);
        template.add_module_id(&mut job, job_graph);
        let libdevice_dirs = cicc.env_vars.iter().filter(|(name, _)| name == "NVVMIR_LIBRARY_DIR");
        job.tools.extend(libdevice_dirs.map(|(_, directory)| directory.into()));
        if ignores_lines && matches!(job.cache_policy, CachePolicy::ByInputs) {
            job.cache_policy = CachePolicy::ByTokens {
                reachable_code: group.get_pass_path(DEVICE_CODE),
                arch: arch.list_spellings(),
                arch_groups,
            };
            if config.mode.output_kind == OutputKind::Modules {
                let lowered_c = group.get_pass_path(DEVICE_CODE);
                module_files::add_line_index_report(&mut job, &pass, lowered_c, group.files);
            }
        }
        // sccache does not recognize the flag for LTO's second output.
        job.supports_launcher = !config.mode.has_lto;
        job_graph.add_job(job);

        if is_shared {
            let task = BuiltinTask::RetargetPtx {
                from: ptx.clone(),
                to: group.output.clone(),
                arch: arch.clone(),
            };
            job_graph.add_job(group.create_postprocess_job(task, ptx));
        }
        if let Some(ptxas) = steps.ptx_checks.get(&pass) {
            job_graph.add_job(Job {
                inputs: vec![group.output.clone()],
                outputs: Vec::new(),
                weight: 1,
                ..template.create_job(ptxas, &group.output)
            });
        }
    }

    /// Whether the source's line numbers can reach an output of the build through `cicc`.
    fn depends_on_line_numbers(&self, pass: &Pass, cicc: &Invocation) -> bool {
        self.passes_with_stub_lines.contains(pass)
            || self.context.config.mode.keeps_intermediates
            || cicc.has_arg("-g")
            || cicc.has_arg("-generate-line-info")
    }
}

pub(super) fn add_ptxas_job(template: JobTemplate<'_>, job_graph: &mut JobGraph) {
    let mut job = Job { supports_launcher: true, ..template.create_step_job() };
    if template.context.config.mode.output_kind == OutputKind::Modules {
        job = job.with_resource_report(template.group.get_pass_path(RESOURCE_REPORT_EXTENSION));
    }
    job_graph.add_job(job);
}

/// Returns a run of `cicc` that evaluates the type queries.
pub(super) fn create_query_job(template: JobTemplate<'_>, job_graph: &mut JobGraph) -> Option<Job> {
    let JobTemplate { steps, group, .. } = template;
    let pass = group.step.get_pass()?;
    let input_name = steps::find_output_name(steps.get_command(Phase::Preprocess, pass))?;
    let output_name = steps::find_output_name(template.get_step_command())?;

    // The suffix keeps this run from overwriting the files of the real compile. The `cicc` of
    // CUDA 12.0 takes any argument that ends with `.cup` as its input.
    let add_suffix = |name: &str| {
        let is_input = name.ends_with(input_name);
        format!("{name}.{}", if is_input { type_queries::MAIN_FILE_EXTENSION } else { "query" })
    };
    let mut cicc = template.get_step_command().clone();
    for arg in &mut cicc.args {
        if plan::parse_intermediate_name(arg).is_some_and(|name| name != MODULE_ID) {
            *arg = add_suffix(arg);
        }
    }
    let cicc = cicc.prepend_args(&type_queries::FRONT_END_FLAGS.map(str::to_owned));

    let mut job = template.create_job(&cicc, &template.resolve_path(&add_suffix(output_name)));
    job.outputs = vec![group.output.clone()];
    if !matches!(job.cache_policy, CachePolicy::Never) {
        job.cache_policy = CachePolicy::IgnoringArch(pass.get_arch()?.list_spellings());
    }
    template.add_module_id(&mut job, job_graph);
    let main_file = template.resolve_path(&add_suffix(input_name));
    let preprocessed = template.resolve_path(input_name);
    type_queries::add_main_file(&mut job, main_file, preprocessed, group, job_graph);
    Some(job)
}
