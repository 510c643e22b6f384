//! The actions of a CUDA or HIP unit.

use std::collections::BTreeMap;

use super::builder::GraphBuilder;
use super::{Action, ActionId, FileType, Phase, Side, Unit};
use crate::configure::{OutputKind, Stop};
use crate::target::Kind;
use crate::target::arch::Arch;

/// One run of the device front end, which `sm_80` and `compute_80` share.
pub(super) struct DevicePass {
    pub(super) binary_arch: Arch,
    emits_binary: bool,
    emits_ptx: bool,
}

/// Groups `archs` into device passes. Like clang, sorts the passes by arch name, not by version.
pub(super) fn list_device_passes<'a>(archs: impl IntoIterator<Item = &'a Arch>) -> Vec<DevicePass> {
    let mut passes_by_name = BTreeMap::new();
    for arch in archs {
        let binary_arch = arch.to_binary();
        let pass = passes_by_name.entry(binary_arch.to_string()).or_insert(DevicePass {
            binary_arch,
            emits_binary: false,
            emits_ptx: false,
        });
        if arch.is_ptx() {
            pass.emits_ptx = true;
        } else {
            pass.emits_binary = true;
        }
    }
    passes_by_name.into_values().collect()
}

impl<'a> GraphBuilder<'a> {
    /// Adds the actions of `unit`, and returns those that produce its outputs.
    pub(super) fn add_gpu_unit(
        &mut self,
        unit: Unit<'a>,
        kind: Kind,
        archs: &[Arch],
    ) -> Vec<ActionId> {
        if kind == Kind::Hip && self.mode.has_device_link(kind) {
            // clang numbers the device passes together with the device link, which adds them.
            if self.mode.has_host_side {
                return vec![self.add_host_pass(unit)];
            }
            return Vec::new();
        }
        if !self.mode.has_host_side {
            return self.add_device_only_unit(unit, kind, archs);
        }
        if self.emits_device_objects(kind) {
            let host = self.add_front_end(unit, Side::Host(vec![kind]), Stop::Object);
            let device_outputs = self.add_device_passes(unit, kind, archs);
            let fatbin = self.add_fatbin(unit, kind, device_outputs);
            return vec![self.embed_image(host, fatbin)];
        }

        // The outputs are intermediate files. clang keeps them separate for CUDA, and bundles them
        // for HIP.
        if kind == Kind::Cuda {
            let mut outputs = vec![self.add_host_pass(unit)];
            outputs.extend(self.add_device_passes(unit, kind, archs));
            return outputs;
        }
        let mut bundle_inputs = self.add_device_passes(unit, kind, archs);
        let host = self.add_host_pass(unit);
        bundle_inputs.push(host);
        vec![self.add_derived_action(host, Phase::Bundle, bundle_inputs)]
    }

    fn add_device_only_unit(
        &mut self,
        unit: Unit<'a>,
        kind: Kind,
        archs: &[Arch],
    ) -> Vec<ActionId> {
        let outputs = self.add_device_passes(unit, kind, archs);
        // clang bundles HIP code objects, but keeps cubins separate.
        let needs_fatbin = self.mode.output_kind == OutputKind::Modules
            || (kind == Kind::Hip && self.emits_device_objects(kind));
        if !needs_fatbin {
            return outputs;
        }
        let fatbin = self.add_fatbin(unit, kind, outputs);
        vec![self.add_offload(fatbin)]
    }

    /// Adds the device passes for `archs`, and returns one offload action per output.
    fn add_device_passes(&mut self, unit: Unit<'a>, kind: Kind, archs: &[Arch]) -> Vec<ActionId> {
        let mut offloads = Vec::new();
        for pass in list_device_passes(archs) {
            let max_stop = if pass.emits_binary { Stop::Object } else { Stop::Assembly };
            let stop = self.mode.get_stop().min(max_stop);
            let side = Side::Device(kind, Some(pass.binary_arch));
            let front_end = self.add_front_end(unit, side, stop);
            let outputs = if kind == Kind::Cuda {
                self.add_cuda_back_end(front_end, stop, pass.emits_ptx)
            } else {
                vec![self.add_hip_back_end(front_end, stop)]
            };
            for output in outputs {
                offloads.push(self.add_offload(output));
            }
        }
        offloads
    }

    /// Returns the output at `stop`. If that is a cubin or LTO IR, the PTX follows if `emits_ptx`.
    fn add_cuda_back_end(
        &mut self,
        front_end: ActionId,
        stop: Stop,
        emits_ptx: bool,
    ) -> Vec<ActionId> {
        if stop < Stop::Object {
            return vec![self.add_back_end(front_end, stop)];
        }
        if self.mode.has_lto {
            // The device link generates the machine code from the IR.
            let mut outputs = vec![front_end];
            if emits_ptx {
                outputs.push(self.add_back_end(front_end, Stop::Assembly));
            }
            return outputs;
        }
        let ptx = self.add_back_end(front_end, Stop::Assembly);
        let cubin = self.add_phase(ptx, Phase::Assemble, FileType::Object);
        if emits_ptx { vec![cubin, ptx] } else { vec![cubin] }
    }

    /// Returns the output at `stop`. An object file is linked into a loadable code object.
    fn add_hip_back_end(&mut self, front_end: ActionId, stop: Stop) -> ActionId {
        let output = self.add_back_end(front_end, stop);
        if self.graph[output].output != FileType::Object {
            return output;
        }
        self.add_phase(output, Phase::Link, FileType::Image)
    }

    fn add_fatbin(&mut self, unit: Unit<'a>, kind: Kind, inputs: Vec<ActionId>) -> ActionId {
        self.add_action(Action {
            phase: Phase::Link,
            inputs,
            output: FileType::Fatbin(kind),
            side: Side::Device(kind, None),
            unit: Some(unit),
        })
    }

    /// Whether device passes run to completion. Relocatable HIP code stops at IR.
    fn emits_device_objects(&self, kind: Kind) -> bool {
        let is_relocatable_hip = kind == Kind::Hip && self.mode.is_relocatable;
        self.mode.get_stop() == Stop::Object && !is_relocatable_hip
    }
}
