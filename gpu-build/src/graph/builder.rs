//! The top level of the graph builder: units, then device links, then the archive or executable.
//!
//! The order in which actions are added determines their ids, and must match
//! `clang -ccc-print-phases`.

use super::device_link::UnlinkedUnit;
use super::{ActionGraph, ActionId, FileType, Phase, Side, Unit};
use crate::configure::{BuildMode, Config, Language, Module, OutputKind};
use crate::target::Kind;
use crate::target::arch::Arch;

/// Builds the action graph of `config`.
///
/// `variant_archs` is indexed by `VariantId`. A GPU source without archs gets no actions.
pub(crate) fn build_graph<'a>(config: &'a Config, variant_archs: &[Vec<Arch>]) -> ActionGraph<'a> {
    let mut builder = GraphBuilder::new(config);
    let mut objects = Vec::new();
    let mut unlinked_units = Vec::new();
    for module in &config.modules {
        let outputs = builder.add_module(module, variant_archs, &mut unlinked_units);
        objects.extend(builder.wrap_images(outputs));
    }
    let linked_outputs = builder.add_device_links(&unlinked_units);
    objects.extend(builder.wrap_images(linked_outputs));
    builder.add_final_action(objects);
    builder.graph
}

pub(super) struct GraphBuilder<'a> {
    pub(super) graph: ActionGraph<'a>,
    pub(super) mode: BuildMode,
}

impl<'a> GraphBuilder<'a> {
    fn new(config: &'a Config) -> Self {
        Self { graph: ActionGraph { config, actions: Vec::new() }, mode: config.mode }
    }

    /// Adds the units of `module`, and returns the outputs that do not require a device link.
    /// Appends the units that require one to `unlinked_units`.
    fn add_module(
        &mut self,
        module: &'a Module,
        variant_archs: &[Vec<Arch>],
        unlinked_units: &mut Vec<UnlinkedUnit<'a>>,
    ) -> Vec<ActionId> {
        let mut module_outputs = Vec::new();
        for source in &module.sources {
            for &variant in &source.variants {
                let language = self.graph.config.variants[variant].language;
                let unit = Unit { module, source, language, variant };
                let archs = &variant_archs[variant];
                let outputs = self.add_unit(unit, archs);
                match language.get_kind() {
                    Some(kind) if self.mode.has_device_link(kind) => {
                        // OpenMP's linker wrapper consumes the host objects. The device links of
                        // CUDA and HIP do not.
                        if self.mode.has_host_side && kind != Kind::OpenMp {
                            module_outputs.extend_from_slice(&outputs);
                        }
                        unlinked_units.push(UnlinkedUnit { unit, archs: archs.clone(), outputs });
                    }
                    _ => module_outputs.extend(outputs),
                }
            }
        }
        module_outputs
    }

    /// Adds the actions of `unit`, and returns those that produce its outputs.
    fn add_unit(&mut self, unit: Unit<'a>, archs: &[Arch]) -> Vec<ActionId> {
        match unit.language.get_kind() {
            None if unit.language == Language::Library => self.add_library(unit),
            None => vec![self.add_host_pass(unit)],
            Some(_) if archs.is_empty() => Vec::new(),
            Some(_) if !self.mode.has_device_side => vec![self.add_host_pass(unit)],
            Some(Kind::OpenMp) => vec![self.add_openmp_unit(unit, archs)],
            Some(kind) => self.add_gpu_unit(unit, kind, archs),
        }
    }

    /// Adds the input action of `-lNAME`, which is used only when an executable is linked.
    fn add_library(&mut self, unit: Unit<'a>) -> Vec<ActionId> {
        if self.mode.output_kind != OutputKind::Program {
            return Vec::new();
        }
        let kinds = if self.has_openmp() { vec![Kind::OpenMp] } else { Vec::new() };
        vec![self.add_input(unit, Side::Host(kinds))]
    }

    /// For `embed`, where `outputs` are images, puts them in one wrapper object. For other output
    /// kinds, returns `outputs` unchanged.
    fn wrap_images(&mut self, outputs: Vec<ActionId>) -> Vec<ActionId> {
        if self.mode.output_kind != OutputKind::Modules {
            return outputs;
        }
        let wrapper = self.combine_on_host(Phase::Wrap, outputs, FileType::Object);
        wrapper.into_iter().collect()
    }

    /// Archives or links `objects`, if the output kind requires it.
    fn add_final_action(&mut self, objects: Vec<ActionId>) {
        match self.mode.output_kind {
            OutputKind::Modules | OutputKind::Library => {
                self.combine_on_host(Phase::Archive, objects, FileType::Archive);
            }
            OutputKind::Program => {
                let phase = if self.has_openmp() { Phase::LinkerWrapper } else { Phase::Link };
                self.combine_on_host(phase, objects, FileType::Image);
            }
            OutputKind::Files(_) => {}
        }
    }

    fn has_openmp(&self) -> bool {
        self.graph.config.iter_variants(Kind::OpenMp).next().is_some()
    }
}
