//! Selects a driver for each variant, and collapses each unit's actions into steps.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;

use super::context::Context;
use super::driver::{Driver, Linker};
use super::step::{ActionGroup, ArchFile};
use super::unit_files::UnitFiles;
use super::{clang, host, nvcc, push_unique};
use crate::configure::{Config, Language, VariantId};
use crate::discover::{self, Toolchains};
use crate::graph::{ActionGraph, ActionId, FileType, Phase, Unit};
use crate::job::{BuildLayout, JobGraph};
use crate::target::Kind;
use crate::target::arch::CodeKind;
use crate::util::build_log::BuildLog;

pub(super) struct Binder<'a> {
    pub(super) graph: &'a ActionGraph<'a>,
    pub(super) config: &'a Config,
    pub(super) toolchains: &'a Toolchains<'a>,
    pub(super) layout: &'a BuildLayout,
    drivers: HashMap<VariantId, Box<dyn Driver + 'a>>,
    linkers: HashMap<Kind, Box<dyn Linker>>,
}

impl<'a> Binder<'a> {
    pub(super) fn new(
        graph: &'a ActionGraph<'a>,
        config: &'a Config,
        toolchains: &'a Toolchains<'a>,
        layout: &'a BuildLayout,
        log: &mut BuildLog,
    ) -> Result<Self> {
        let mut drivers = HashMap::new();
        for (index, variant) in config.variants.iter().enumerate() {
            let id = VariantId(index);
            let context = Context::from_variant(id, config, toolchains);
            let is_excluded = variant.archs.is_some() && context.archs.is_empty();
            if !is_excluded && variant.language != Language::Library {
                drivers.insert(id, create_driver(context, log)?);
            }
        }
        let mut linkers = HashMap::new();
        for variant in &config.link_variants {
            let Some(kind) = variant.language.get_kind() else { continue };
            let archs = &discover::select_link_archs(config, kind, &toolchains.archs);
            if !archs.is_empty() {
                let context = Context { config, toolchains, variant, variant_id: None, archs };
                linkers.insert(kind, create_linker(kind, context, log)?);
            }
        }
        Ok(Self { graph, config, toolchains, layout, drivers, linkers })
    }

    /// Adds the jobs for all actions that belong to one unit.
    pub(super) fn add_compile_jobs(&self, job_graph: &mut JobGraph) -> Result<()> {
        for group in self.collapse_actions() {
            self.get_driver(group.files.unit).add_jobs(&group, job_graph)?;
        }
        Ok(())
    }

    /// Returns the outputs that the user gets: the wrapped images, then the graph's results.
    pub(super) fn list_artifacts(&self) -> Vec<PathBuf> {
        let wrappers = self.graph.iter_actions().filter(|(_, action)| action.phase == Phase::Wrap);
        let images = wrappers.flat_map(|(id, _)| self.graph.find_producers(id));
        images.chain(self.graph.find_results()).map(|id| self.get_output_path(id)).collect()
    }

    pub(super) fn get_context(&self, id: VariantId) -> Context<'a> {
        Context::from_variant(id, self.config, self.toolchains)
    }

    pub(super) fn get_driver(&self, unit: Unit<'_>) -> &dyn Driver {
        &*self.drivers[&unit.variant]
    }

    pub(super) fn get_linker(&self, kind: Kind) -> &dyn Linker {
        &*self.linkers[&kind]
    }

    pub(super) fn get_unit_files(&self, unit: Unit<'a>) -> UnitFiles<'a> {
        UnitFiles { layout: self.layout, unit }
    }

    pub(super) fn get_output_path(&self, id: ActionId) -> PathBuf {
        let action = &self.graph[id];
        match action.unit {
            Some(unit) if unit.language == Language::Library => {
                format!("-l{}", unit.source.path.display()).into()
            }
            Some(unit) => self.get_driver(unit).get_output_path(action, self.get_unit_files(unit)),
            None => self.get_link_output_path(id),
        }
    }

    /// Returns `None` unless the action is for a single arch.
    pub(super) fn get_arch_output(&self, id: ActionId) -> Option<ArchFile> {
        let action = &self.graph[id];
        let is_ptx = action.output == FileType::Assembly;
        let code_kind = if is_ptx { CodeKind::Ptx } else { CodeKind::Binary };
        let arch = action.side.get_arch()?.with_code_kind(code_kind);
        Some(ArchFile { arch, path: self.get_output_path(id) })
    }

    /// Returns one group per unit and step, each after the groups whose outputs it reads.
    fn collapse_actions(&self) -> Vec<ActionGroup<'a>> {
        let mut groups = HashMap::new();
        for (id, action) in self.graph.iter_actions() {
            let Some(unit) = action.unit else { continue };
            if matches!(action.phase, Phase::Input | Phase::Offload) {
                continue;
            }
            let step = self.get_driver(unit).select_step(action);
            let group = groups
                .entry((&unit.module.name, unit.variant, step.clone()))
                .or_insert_with(|| ActionGroup::new(step, self.get_unit_files(unit)));
            self.add_to_group(id, group);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| group.actions.last().map(|member| member.id));
        groups
    }

    fn add_to_group(&self, id: ActionId, group: &mut ActionGroup<'a>) {
        for producer in self.graph.find_producers(id) {
            if group.actions.iter().all(|member| member.id != producer) {
                push_unique(&mut group.inputs, self.get_output_path(producer));
                group.arch_inputs.extend(self.get_arch_output(producer));
            }
            if let Some(arch) = self.graph[producer].side.get_arch() {
                push_unique(&mut group.archs, arch.clone());
            }
        }
        group.add_action(id, &self.graph[id]);
        group.output = self.get_output_path(id);
    }
}

const MISSING_TOOLCHAIN_MESSAGE: &str =
    "the discover stage finds a toolchain for each kind that has archs";

fn create_driver<'a>(context: Context<'a>, log: &mut BuildLog) -> Result<Box<dyn Driver + 'a>> {
    let Toolchains { nvcc, hip, openmp, .. } = context.toolchains;
    match context.variant.language.get_kind() {
        None => host::create_driver(context),
        Some(Kind::Cuda) => {
            let nvcc = nvcc.as_ref().expect(MISSING_TOOLCHAIN_MESSAGE);
            match &nvcc.clang {
                Some(clang) => clang::create_cuda_driver(clang, nvcc, context, log),
                None => nvcc::create_driver(nvcc, context, log),
            }
        }
        Some(Kind::Hip) => {
            clang::create_hip_driver(hip.as_ref().expect(MISSING_TOOLCHAIN_MESSAGE), context, log)
        }
        Some(Kind::OpenMp) => clang::create_openmp_driver(
            openmp.as_ref().expect(MISSING_TOOLCHAIN_MESSAGE),
            context,
            log,
        ),
    }
}

fn create_linker(kind: Kind, context: Context<'_>, log: &mut BuildLog) -> Result<Box<dyn Linker>> {
    let Toolchains { nvcc, hip, openmp, .. } = context.toolchains;
    match kind {
        Kind::Cuda => nvcc::create_linker(nvcc.as_ref().expect(MISSING_TOOLCHAIN_MESSAGE), context),
        Kind::Hip => {
            clang::create_hip_linker(hip.as_ref().expect(MISSING_TOOLCHAIN_MESSAGE), context, log)
        }
        Kind::OpenMp => clang::create_openmp_linker(
            openmp.as_ref().expect(MISSING_TOOLCHAIN_MESSAGE),
            context,
            log,
        ),
    }
}
