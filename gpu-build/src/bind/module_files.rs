//! The jobs for the files that `embed` provides besides a module's images and interface: the
//! locations of its kernels, and its PTX.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::binder::Binder;
use super::unit_files::UnitFiles;
use crate::configure::Pass;
use crate::graph::{ActionId, FileType, Phase, Unit};
use crate::job::builtin::locations::{LINE_INDICES_EXTENSION, LineIndexReport, LocationFiles};
use crate::job::{BuiltinTask, DeclarationFiles, Job, JobGraph, Task};
use crate::target::Kind;
use crate::target::arch::Arch;

/// The last action of a device pass before the assembler. For CUDA, its output is PTX.
struct DeviceCompile<'a> {
    id: ActionId,
    unit: Unit<'a>,
}

/// A module's device passes, from the lowest arch to the highest.
type DeviceCompiles<'a> = BTreeMap<Arch, DeviceCompile<'a>>;

impl<'a> Binder<'a> {
    pub(super) fn add_module_file_jobs(&self, job_graph: &mut JobGraph) {
        let reports = job_graph.iter_jobs().filter_map(|job| job.line_index_report.as_ref());
        let report_paths: HashSet<_> = reports.map(|report| report.file.clone()).collect();
        let compiles_by_module = self.collect_device_compiles();
        for module in &self.config.modules {
            let Some(compiles) = compiles_by_module.get(&*module.name) else { continue };
            self.add_locations_job(&module.name, compiles, &report_paths, job_graph);
            if self.config.embeds_ptx {
                self.add_ptx_job(&module.name, compiles, job_graph);
            }
        }
    }

    fn collect_device_compiles(&self) -> HashMap<&'a str, DeviceCompiles<'a>> {
        let mut compiles_by_module: HashMap<_, DeviceCompiles<'a>> = HashMap::new();
        for (id, action) in self.graph.iter_actions() {
            if matches!(action.phase, Phase::Compile | Phase::Backend)
                && let Some(unit) = action.unit
                && let Some(arch) = action.side.get_arch()
            {
                let compiles = compiles_by_module.entry(&*unit.module.name).or_default();
                compiles.insert(arch.clone(), DeviceCompile { id, unit });
            }
        }
        compiles_by_module
    }

    fn add_locations_job(
        &self,
        module: &str,
        compiles: &DeviceCompiles<'a>,
        report_paths: &HashSet<PathBuf>,
        job_graph: &mut JobGraph,
    ) {
        let passes: Vec<_> = compiles
            .iter()
            .filter_map(|(arch, compile)| self.get_location_files(arch, compile.unit, report_paths))
            .collect();
        let inputs = passes.iter().flat_map(LocationFiles::list_paths).collect();
        let output = self.layout.get_locations_path(module);
        job_graph.add_manifest_input(output.clone());
        let task = BuiltinTask::LocateKernels { passes, output: output.clone() };
        let action_ids = compiles.values().map(|compile| compile.id).collect();
        job_graph.add_job(Job {
            source: compiles.values().next().map(|compile| compile.unit.source.path.clone()),
            inputs,
            outputs: vec![output],
            ..Job::new(Task::Builtin(task), action_ids)
        });
    }

    fn get_location_files(
        &self,
        arch: &Arch,
        unit: Unit<'a>,
        report_paths: &HashSet<PathBuf>,
    ) -> Option<LocationFiles> {
        let pass = Pass::Device(arch.clone());
        let files = self.get_unit_files(unit);
        Some(match self.get_driver(unit).get_declaration_files(&pass, files)? {
            DeclarationFiles::Llvm(ir) => LocationFiles::Llvm(ir),
            DeclarationFiles::Nvcc { device, preprocessed, .. } => {
                let file = files.get_path(Some(&pass), LINE_INDICES_EXTENSION);
                if report_paths.contains(&file) {
                    LocationFiles::LineIndices { indices: file, preprocessed }
                } else {
                    LocationFiles::LoweredC(device)
                }
            }
        })
    }

    fn add_ptx_job(&self, module: &str, compiles: &DeviceCompiles<'a>, job_graph: &mut JobGraph) {
        let lowest = compiles.iter().find(|(arch, _)| arch.get_kind() == Kind::Cuda);
        let Some((arch, DeviceCompile { id, unit })) = lowest else { return };
        debug_assert_eq!(self.graph[*id].output, FileType::Assembly);
        let from = self.get_output_path(*id);
        let to = self.layout.get_ptx_path(module);
        // The archive must remain the last artifact.
        job_graph.artifacts.insert(job_graph.artifacts.len().saturating_sub(1), to.clone());
        let task = BuiltinTask::CopyText { from: from.clone(), to: to.clone() };
        job_graph.add_job(Job {
            source: Some(unit.source.path.clone()),
            archs: vec![arch.clone()],
            inputs: vec![from],
            outputs: vec![to],
            ..Job::new(Task::Builtin(task), vec![*id])
        });
    }
}

/// Makes the `cicc` job of `pass`, which is cached by tokens, also record its kernels' line
/// indices.
pub(super) fn add_line_index_report(
    job: &mut Job,
    pass: &Pass,
    lowered_c: PathBuf,
    files: UnitFiles<'_>,
) {
    let file = files.get_path(Some(pass), LINE_INDICES_EXTENSION);
    let preprocessed =
        files.get_typed_path(Some(pass), FileType::Preprocessed(files.unit.language));
    job.outputs.push(file.clone());
    job.line_index_report = Some(LineIndexReport { file, lowered_c, preprocessed });
}
