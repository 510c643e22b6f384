//! The jobs that read kernels and types from the compiled code, and check them against host code.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::binder::Binder;
use super::step::ArchFile;
use super::type_queries::RESULTS_EXTENSION;
use crate::configure::{Module, OutputKind, Pass};
use crate::graph::{ActionId, Phase, Side, Unit};
use crate::job::{
    ArchCode, BuiltinTask, Job, JobGraph, KernelImages, RESOURCE_REPORT_EXTENSION, Task,
};
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::digest::Digest;

/// The device code that a build produces.
#[derive(Default)]
struct DeviceCode<'a> {
    /// By module name. Sorted so that the archs of one pass are adjacent.
    by_module: HashMap<&'a str, Vec<UnitCode<'a>>>,
    /// The outputs of the device links.
    linked_paths: HashMap<Arch, PathBuf>,
}

/// The final output of one unit for one arch.
struct UnitCode<'a> {
    unit: Unit<'a>,
    action: ActionId,
    file: ArchFile,
}

impl<'a> Binder<'a> {
    pub(super) fn add_reflect_jobs(&self, signatures_digest: &Digest, job_graph: &mut JobGraph) {
        let code = self.collect_device_code();
        let reports = job_graph.iter_jobs().filter_map(|job| job.resource_report.as_ref());
        let report_paths: HashSet<_> = reports.map(|report| report.file.clone()).collect();
        self.add_host_parameter_checks(&code, job_graph);

        for module in self.config.modules.iter().filter(|module| module.is_public) {
            let Some(module_code) = code.by_module.get(&*module.name) else { continue };
            if self.has_typed_kernels() {
                self.add_module_type_queries(module_code, job_graph);
            }
            let arch_codes = module_code
                .iter()
                .map(|unit_code| self.create_arch_code(unit_code, &code, &report_paths))
                .collect();
            let job = self.create_reflect_job(module, module_code, arch_codes, signatures_digest);
            job_graph.add_manifest_input(self.layout.get_interface_path(&module.name));
            job_graph.add_job(job);
        }
    }

    /// Only `embed` generates typed launches.
    fn has_typed_kernels(&self) -> bool {
        self.config.mode.output_kind == OutputKind::Modules
    }

    fn collect_device_code(&self) -> DeviceCode<'a> {
        let mut code = DeviceCode::default();
        for (id, action) in self.graph.iter_actions() {
            if action.phase == Phase::Offload {
                continue;
            }
            let Some(file) = self.get_arch_output(id) else { continue };
            let Some(unit) = action.unit else {
                code.linked_paths.insert(file.arch, file.path);
                continue;
            };
            if self.toolchains.archs[unit.variant].contains(&file.arch) {
                let module_code = code.by_module.entry(&unit.module.name).or_default();
                // A later action for the same arch supersedes an earlier one.
                module_code.retain(|earlier| earlier.file.arch != file.arch);
                module_code.push(UnitCode { unit, action: id, file });
            }
        }
        for module_code in code.by_module.values_mut() {
            module_code.sort_by_key(|code| (code.file.arch.to_binary(), code.file.arch.clone()));
        }
        code
    }

    /// Adds one set of queries per pass.
    fn add_module_type_queries(&self, module_code: &[UnitCode<'a>], job_graph: &mut JobGraph) {
        for pass_code in module_code.chunk_by(|left, right| left.get_pass() == right.get_pass()) {
            let Some(code) = pass_code.last() else { continue };
            let pass = code.get_pass();
            let files = self.get_unit_files(code.unit);
            if let Some(declaration_files) =
                self.get_driver(code.unit).get_declaration_files(&pass, files)
            {
                self.add_type_queries(pass, code.action, declaration_files, job_graph);
            }
        }
    }

    /// Covers the host objects that clang compiles. With nvcc, the host compile does the check.
    fn add_host_parameter_checks(&self, code: &DeviceCode<'a>, job_graph: &mut JobGraph) {
        for (id, action) in self.graph.iter_actions() {
            let Some(unit) = action.unit else { continue };
            if action.phase != Phase::Assemble || !matches!(action.side, Side::Host(_)) {
                continue;
            }
            let is_linked = match unit.language.get_kind() {
                Some(Kind::Hip) => self.config.mode.is_relocatable,
                Some(Kind::Cuda) if self.config.cuda.get_clang().is_some() => false,
                _ => continue,
            };
            let mut files = Vec::new();
            for UnitCode { file, .. } in
                code.by_module.get(&*unit.module.name).into_iter().flatten()
            {
                let path =
                    if is_linked { code.linked_paths.get(&file.arch) } else { Some(&file.path) };
                if let Some(path) = path {
                    files.push((file.arch.clone(), path.clone()));
                }
            }
            let host_object = is_linked.then(|| self.get_output_path(id));
            self.add_host_parameter_check(id, KernelImages { files, host_object }, job_graph);
        }
    }

    fn create_arch_code(
        &self,
        unit_code: &UnitCode<'a>,
        code: &DeviceCode<'a>,
        report_paths: &HashSet<PathBuf>,
    ) -> ArchCode {
        let UnitCode { unit, file, .. } = unit_code;
        let pass = unit_code.get_pass();
        let files = self.get_unit_files(*unit);
        let is_linked = self.config.mode.is_relocatable;
        let mut arch_code = ArchCode {
            arch: file.arch.clone(),
            code: (!is_linked).then(|| file.path.clone()),
            is_linked,
            declaration_files: None,
            query_results: files.get_path(Some(&pass), RESULTS_EXTENSION),
            resource_report: report_paths
                .get(&files.get_path(Some(&pass), RESOURCE_REPORT_EXTENSION))
                .cloned(),
        };
        if self.has_typed_kernels() {
            arch_code.declaration_files =
                self.get_driver(*unit).get_declaration_files(&pass, files);
            // Only the declaration files tell which kernels of a linked image belong to this
            // module.
            if is_linked {
                arch_code.code = code.linked_paths.get(&file.arch).cloned();
            }
        }
        arch_code
    }

    fn create_reflect_job(
        &self,
        module: &Module,
        module_code: &[UnitCode<'a>],
        arch_codes: Vec<ArchCode>,
        signatures_digest: &Digest,
    ) -> Job {
        let inputs = list_reflect_inputs(&arch_codes);
        let output = self.layout.get_interface_path(&module.name);
        let task = BuiltinTask::Reflect {
            module: module.name.clone(),
            codes: arch_codes,
            signatures: signatures_digest.clone(),
            output: output.clone(),
        };
        let action_ids = module_code.iter().map(|code| code.action).collect();
        Job {
            source: module_code.first().map(|code| code.unit.source.path.clone()),
            inputs,
            outputs: vec![output],
            ..Job::new(Task::Builtin(task), action_ids)
        }
    }
}

impl UnitCode<'_> {
    fn get_pass(&self) -> Pass {
        Pass::Device(self.file.arch.to_binary())
    }
}

fn list_reflect_inputs(arch_codes: &[ArchCode]) -> Vec<PathBuf> {
    let mut code_paths = Vec::new();
    let mut side_file_paths = Vec::new();
    let mut result_paths = Vec::new();
    for arch_code in arch_codes {
        code_paths.extend(arch_code.code.clone());
        code_paths.extend(arch_code.resource_report.clone());
        if let Some(declaration_files) = &arch_code.declaration_files {
            side_file_paths.extend(declaration_files.list_paths());
            result_paths.push(arch_code.query_results.clone());
        }
    }
    [code_paths, side_file_paths, result_paths].concat()
}
