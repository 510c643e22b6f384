//! The actions of an OpenMP unit.
//!
//! Each device pass reads the host IR, which lists the `target` regions to compile. The host front
//! end therefore runs even in a device-only build.

use super::builder::GraphBuilder;
use super::{Action, ActionId, FileType, Phase, Side, Unit};
use crate::configure::Stop;
use crate::target::Kind;
use crate::target::arch::Arch;

impl<'a> GraphBuilder<'a> {
    /// Adds the actions of `unit`, and returns the last one.
    pub(super) fn add_openmp_unit(&mut self, unit: Unit<'a>, archs: &[Arch]) -> ActionId {
        let archs = self.sort_openmp_archs(archs);
        match self.mode.get_stop() {
            Stop::Preprocessed => self.preprocess_openmp_unit(unit, archs),
            stop => self.compile_openmp_unit(unit, archs, stop),
        }
    }

    fn preprocess_openmp_unit(&mut self, unit: Unit<'a>, archs: Vec<Arch>) -> ActionId {
        let mut outputs = Vec::new();
        if self.mode.has_host_side {
            outputs.push(self.add_front_end(
                unit,
                Side::Host(vec![Kind::OpenMp]),
                Stop::Preprocessed,
            ));
        }
        for arch in archs {
            let side = Side::Device(Kind::OpenMp, Some(arch));
            outputs.push(self.add_front_end(unit, side, Stop::Preprocessed));
        }
        if self.mode.has_host_side {
            let host = outputs[0];
            return self.add_derived_action(host, Phase::Offload, outputs);
        }
        self.combine_devices(unit, Phase::Offload, outputs, FileType::Nothing)
    }

    fn compile_openmp_unit(&mut self, unit: Unit<'a>, archs: Vec<Arch>, stop: Stop) -> ActionId {
        let host_ir = self.add_front_end(unit, Side::Host(vec![Kind::OpenMp]), stop);
        let mut device_outputs = Vec::new();
        for arch in archs {
            let device_ir = self.add_front_end(unit, Side::Device(Kind::OpenMp, Some(arch)), stop);
            let offload =
                self.add_derived_action(device_ir, Phase::Offload, vec![host_ir, device_ir]);
            let mut output = self.add_back_end(offload, stop);
            if self.mode.has_host_side {
                output = self.add_offload(output);
            }
            device_outputs.push(output);
        }
        if !self.mode.has_host_side {
            return self.combine_devices(unit, Phase::Offload, device_outputs, FileType::Nothing);
        }
        let package = self.combine_devices(unit, Phase::Package, device_outputs, FileType::Image);
        self.embed_image(host_ir, package)
    }

    /// Adds an action whose `inputs` are the outputs of all device passes of `unit`.
    fn combine_devices(
        &mut self,
        unit: Unit<'a>,
        phase: Phase,
        inputs: Vec<ActionId>,
        output: FileType,
    ) -> ActionId {
        let side = Side::Device(Kind::OpenMp, None);
        self.add_action(Action { phase, inputs, output, side, unit: Some(unit) })
    }

    /// Returns `archs` in clang's order: by target triple, then by name.
    fn sort_openmp_archs(&self, archs: &[Arch]) -> Vec<Arch> {
        let host_triple = &self.graph.config.package.target;
        let mut sorted_archs = archs.to_vec();
        sorted_archs.sort_by_key(|arch| {
            (Kind::OpenMp.get_device_triple(Some(arch), host_triple), arch.to_string())
        });
        sorted_archs
    }
}
