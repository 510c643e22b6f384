//! Device links: the actions that link the device code of all units of one kind.

use super::builder::GraphBuilder;
use super::gpu::list_device_passes;
use super::{Action, ActionId, FileType, Phase, Side, Unit};
use crate::configure::Stop;
use crate::target::Kind;
use crate::target::arch::Arch;

/// A unit that is an input of a device link.
pub(super) struct UnlinkedUnit<'a> {
    pub(super) unit: Unit<'a>,
    pub(super) archs: Vec<Arch>,
    /// The outputs of the unit before the device link.
    pub(super) outputs: Vec<ActionId>,
}

impl<'a> GraphBuilder<'a> {
    /// Adds one device link for each kind that has device code in `units`, and returns their
    /// outputs.
    pub(super) fn add_device_links(&mut self, units: &[UnlinkedUnit<'a>]) -> Vec<ActionId> {
        let mut outputs = Vec::new();
        for kind in Kind::ALL {
            let has_kind =
                |unlinked: &&UnlinkedUnit<'_>| unlinked.unit.language.get_kind() == Some(kind);
            let kind_units: Vec<_> = units.iter().filter(has_kind).collect();
            let output = match kind {
                Kind::Cuda | Kind::Hip => self.add_gpu_link(kind, &kind_units),
                Kind::OpenMp => self.add_openmp_link(&kind_units),
            };
            if let Some(output) = output {
                outputs.push(output);
            }
        }
        outputs
    }

    /// Links one image per arch, and combines the images in a host object or a fatbin.
    fn add_gpu_link(&mut self, kind: Kind, units: &[&UnlinkedUnit<'a>]) -> Option<ActionId> {
        let mut images = Vec::new();
        for pass in list_device_passes(units.iter().flat_map(|unlinked| &unlinked.archs)) {
            let image = self.add_arch_link(kind, &pass.binary_arch, units);
            images.push(self.add_offload(image));
        }
        if images.is_empty() {
            return None;
        }
        let output =
            if self.mode.has_host_side { FileType::Object } else { FileType::Fatbin(kind) };
        let container = self.add_link(images, output, Side::Device(kind, None));
        Some(self.add_offload(container))
    }

    /// Links the units that are compiled for `binary_arch` into one image.
    fn add_arch_link(
        &mut self,
        kind: Kind,
        binary_arch: &Arch,
        units: &[&UnlinkedUnit<'a>],
    ) -> ActionId {
        let side = Side::Device(kind, Some(binary_arch.clone()));
        let mut inputs = Vec::new();
        for unlinked in units {
            if !unlinked.archs.iter().any(|arch| arch.to_binary() == *binary_arch) {
                continue;
            }
            if kind == Kind::Hip {
                let front_end = self.add_front_end(unlinked.unit, side.clone(), Stop::Object);
                inputs.push(self.add_back_end(front_end, Stop::Object));
            } else {
                // nvlink extracts the code from a fatbin or a host object. A host object also
                // identifies the kernels that are referenced.
                inputs.extend_from_slice(&unlinked.outputs);
            }
        }
        self.add_link(inputs, FileType::Image, side)
    }

    fn add_openmp_link(&mut self, units: &[&UnlinkedUnit<'a>]) -> Option<ActionId> {
        let objects = units.iter().flat_map(|unlinked| &unlinked.outputs).copied().collect();
        self.combine_on_host(Phase::LinkerWrapper, objects, FileType::Object)
    }

    fn add_link(&mut self, inputs: Vec<ActionId>, output: FileType, side: Side) -> ActionId {
        self.add_action(Action { phase: Phase::Link, inputs, output, side, unit: None })
    }
}
