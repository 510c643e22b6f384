//! The jobs that compare the definitions of host functions between the host and device passes.

use std::path::PathBuf;

use super::debug_flags::uses_offload_clang;
use crate::bind::binder::Binder;
use crate::bind::context::Context;
use crate::configure::{Language, Pass, Source};
use crate::graph::{ActionId, FileType};
use crate::job::{BuiltinTask, HostFunctionTask, Job, JobGraph};
use crate::target::arch;
use crate::util::byte_search;

/// The prefixes of the macros that clang defines only in device passes.
const DEVICE_MACRO_PREFIXES: [&str; 5] =
    ["__CUDA_ARCH", "__HIP_DEVICE_COMPILE__", "__HIP_ARCH", "__gfx", "__GFX"];

impl Binder<'_> {
    /// `functions` is the file that lists the functions of the object `object_id`.
    pub(super) fn add_pass_comparison(
        &self,
        object_id: ActionId,
        functions: PathBuf,
        job_graph: &mut JobGraph,
    ) {
        let group = self.create_query_group(Pass::Host, object_id);
        let unit = group.files.unit;
        if !matches!(unit.language, Language::Gpu(_)) {
            return;
        }
        let context = self.get_context(unit.variant);
        let mut archs = arch::list_binary_archs(context.archs);
        if uses_offload_clang(context) {
            // clang writes no preprocessed files, so each pass costs an additional job.
            if !mentions_device_macro(unit.source, context) {
                return;
            }
            archs = Vec::from_iter(archs.pop());
        }

        let mut get_path = |pass| self.get_or_add_preprocessed_source(pass, object_id, job_graph);
        let Some(host_source) = get_path(Pass::Host) else { return };
        let mut inputs = vec![functions.clone(), host_source.clone()];
        let mut device_sources = Vec::new();
        for arch in archs {
            let Some(device_source) = get_path(Pass::Device(arch.clone())) else { continue };
            inputs.push(device_source.clone());
            device_sources.push((arch, device_source));
        }
        let source = self.config.package.to_portable_path(&unit.source.path);
        let task =
            HostFunctionTask::ComparePasses { source, functions, host_source, device_sources };
        let job = group.create_builtin_job(BuiltinTask::HostFunctions(task));
        job_graph.add_job(Job { inputs, outputs: Vec::new(), ..job });
    }

    /// Returns `None` in nvcc's single-command mode.
    fn get_or_add_preprocessed_source(
        &self,
        pass: Pass,
        object_id: ActionId,
        job_graph: &mut JobGraph,
    ) -> Option<PathBuf> {
        let mut group = self.create_query_group(pass, object_id);
        let unit = group.files.unit;
        let file_type = FileType::Preprocessed(unit.language);
        group.output = group.files.get_typed_path(group.step.get_pass(), file_type);
        if job_graph.has_output(&group.output) {
            return Some(group.output);
        }
        if !uses_offload_clang(self.get_context(unit.variant)) {
            return None;
        }
        // This is the pass's front end with an empty list of queries.
        group.inputs = vec![group.get_pass_path("empty.h")];
        let job = self.get_driver(unit).create_query_job(&group, job_graph)?;
        job_graph.add_generated_input(group.inputs[0].clone(), String::new());
        job_graph.add_job(Job { weight: 1, ..job }.map_command(|clang| {
            clang.replace_arg("-fsyntax-only", "-E").arg("-o").path_arg("", &group.output)
        }));
        Some(group.output)
    }
}

fn mentions_device_macro(source: &Source, context: Context<'_>) -> bool {
    let text = context.get_machine().read_file(&context.get_package_root().join(&source.path));
    text.is_some_and(|text| byte_search::contains_any(&text, &DEVICE_MACRO_PREFIXES))
}
