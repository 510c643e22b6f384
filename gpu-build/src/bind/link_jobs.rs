//! The jobs for actions that combine several units: device links, wrappers, archive and program.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::binder::Binder;
use super::step::LinkAction;
use super::{push_unique, unit_files};
use crate::args::{Dialect, Effect};
use crate::configure::{Language, OutputKind};
use crate::discover;
use crate::graph::{ActionId, FileType, Phase, Side};
use crate::job::{BuiltinTask, Job, JobGraph, SHARED_WRAPPER_NAME, Task};
use crate::target::Kind;
use crate::util::invocation::Invocation;

impl Binder<'_> {
    pub(super) fn add_link_jobs(&self, job_graph: &mut JobGraph) -> Result<()> {
        let is_program = self.config.mode.output_kind == OutputKind::Program;
        for (id, action) in self.graph.iter_actions() {
            if action.unit.is_some() {
                continue;
            }
            match (action.phase, &action.side) {
                (Phase::Offload, _) => {}
                (Phase::Wrap, _) => self.add_wrapper_job(id, job_graph),
                (Phase::Archive, _) => self.add_archive_job(id, job_graph)?,
                (_, Side::Host(_)) if is_program => self.add_program_job(id, job_graph)?,
                _ => self.add_device_link_jobs(id, job_graph)?,
            }
        }
        Ok(())
    }

    /// Returns the output of an action that has no unit.
    pub(super) fn get_link_output_path(&self, id: ActionId) -> PathBuf {
        let action = &self.graph[id];
        match (action.phase, &action.side) {
            (Phase::Wrap, _) => self.layout.get_wrapper_path(self.get_wrapper_name(id)),
            (Phase::Archive, _) => self.layout.get_archive_path(),
            (_, Side::Host(_)) if action.output == FileType::Image => {
                self.layout.work_directory.join("a.out")
            }
            (_, side) => {
                let kind = self.get_kind(id);
                let arch = side.get_arch();
                let extension = unit_files::get_extension(Some(kind), arch, action.output);
                self.layout.get_link_path(kind, arch, extension)
            }
        }
    }

    fn add_device_link_jobs(&self, id: ActionId, job_graph: &mut JobGraph) -> Result<()> {
        let kind = self.get_kind(id);
        let host_side = Side::Host(vec![kind]);
        let host_objects = self
            .graph
            .iter_actions()
            .filter(|(_, action)| action.phase == Phase::Assemble && action.side == host_side);
        let producers = self.graph.find_producers(id).into_iter();
        let action = LinkAction {
            id,
            layout: self.layout,
            arch: self.graph[id].side.get_arch(),
            inputs: self.list_input_paths(id),
            arch_inputs: producers.filter_map(|producer| self.get_arch_output(producer)).collect(),
            host_objects: host_objects.map(|(id, _)| self.get_output_path(id)).collect(),
            output: self.get_output_path(id),
        };
        self.get_linker(kind).add_jobs(&action, job_graph)
    }

    fn add_wrapper_job(&self, id: ActionId, job_graph: &mut JobGraph) {
        let mut image_lists = BTreeMap::new();
        self.collect_image_lists(id, &mut image_lists);
        let object = self.get_output_path(id);
        let mut outputs = vec![object.clone()];
        for path in image_lists.keys() {
            job_graph.add_manifest_input(path.clone());
            outputs.push(path.clone());
        }
        let images = self.graph.find_producers(id).into_iter();
        let task = BuiltinTask::WrapImages {
            name: self.get_wrapper_name(id).to_owned(),
            images: images
                .map(|image| (self.get_kind(image), self.get_output_path(image)))
                .collect(),
            unique_id: self.config.compute_unique_id(&self.config.package.target),
            object,
            image_lists: image_lists.into_iter().collect(),
        };
        job_graph.add_job(Job { outputs, ..self.create_link_job(id, Task::Builtin(task)) });
    }

    /// For each module whose code reaches the action `id`, maps the path of the module's image list
    /// to the kinds of that code.
    fn collect_image_lists(&self, id: ActionId, image_lists: &mut BTreeMap<PathBuf, Vec<Kind>>) {
        let action = &self.graph[id];
        if let Some(unit) = action.unit {
            let path = self.layout.get_image_list_path(&unit.module.name);
            push_unique(image_lists.entry(path).or_default(), self.get_kind(id));
        } else {
            for &input in &action.inputs {
                self.collect_image_lists(input, image_lists);
            }
        }
    }

    fn get_wrapper_name(&self, id: ActionId) -> &str {
        let image = &self.graph[self.graph[id].inputs[0]];
        image.unit.map_or(SHARED_WRAPPER_NAME, |unit| &unit.module.name)
    }

    fn add_archive_job(&self, id: ActionId, job_graph: &mut JobGraph) -> Result<()> {
        let program = self.toolchains.machine.find_archiver()?;
        let output = self.get_output_path(id);
        let output_name = self.layout.strip_work_directory(&output);
        let mut archiver = Invocation::new(&program, &self.layout.work_directory);
        if is_msvc_archiver(&archiver) {
            archiver = archiver.arg("-nologo").path_arg("-out:", output_name);
        } else {
            // `D` omits mtimes and owners.
            archiver = archiver.arg("cqsD");
            if self.can_skip_archiver_plugins(&program, job_graph)? {
                archiver = archiver.arg("--target=elf64-little");
            }
            archiver = archiver.path_arg("", output_name);
        }
        for input in self.list_input_paths(id) {
            archiver = archiver.path_arg("", self.layout.strip_work_directory(&input));
        }
        job_graph.add_job(self.create_link_job(id, Task::Command(archiver)));
        Ok(())
    }

    /// Unless it is given the object format, GNU ar loads the plugin of every installed LLVM. Only
    /// objects that contain IR need one.
    fn can_skip_archiver_plugins(&self, archiver: &Path, job_graph: &JobGraph) -> Result<bool> {
        let real_path = self.toolchains.machine.resolve_symlinks(archiver)?;
        let is_gnu_ar = real_path.with_extension("").to_string_lossy().ends_with("-linux-gnu-ar");
        let commands = job_graph.iter_jobs().filter_map(Job::get_invocation);
        let args = commands.flat_map(|command| &command.args);
        Ok(is_gnu_ar
            && !self.config.package.is_for_windows()
            && !Dialect::Gcc.has_effect(args, Effect::EnablesLto))
    }

    fn add_program_job(&self, id: ActionId, job_graph: &mut JobGraph) -> Result<()> {
        let package = &self.config.package;
        let mut linker = if let Some(clang) = &self.toolchains.openmp {
            let archs =
                discover::select_link_archs(self.config, Kind::OpenMp, &self.toolchains.archs);
            clang.create_command(&archs, package)
        } else {
            let compiler = self.toolchains.machine.find_host_compiler(Language::Cpp)?;
            Invocation::new(compiler.program, &package.root)
        };
        for input in self.list_input_paths(id) {
            linker = linker.path_arg("", &input);
        }
        linker = linker.path_arg("-o", &self.get_output_path(id));
        job_graph.add_job(self.create_link_job(id, Task::Command(linker)));
        Ok(())
    }

    fn create_link_job(&self, id: ActionId, task: Task) -> Job {
        Job {
            inputs: self.list_input_paths(id),
            outputs: vec![self.get_output_path(id)],
            ..Job::new(task, vec![id])
        }
    }

    fn list_input_paths(&self, id: ActionId) -> Vec<PathBuf> {
        let producers = self.graph.find_producers(id).into_iter();
        producers.map(|producer| self.get_output_path(producer)).collect()
    }

    /// For an action that serves exactly one kind.
    fn get_kind(&self, id: ActionId) -> Kind {
        self.graph[id].side.get_kinds()[0]
    }
}

/// Matches `lib.exe` and `llvm-lib`.
fn is_msvc_archiver(archiver: &Invocation) -> bool {
    archiver.get_tool_name().to_lowercase().split(['-', '.']).any(|component| component == "lib")
}
