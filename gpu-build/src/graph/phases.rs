//! The sequences of phases that all offload kinds share, and the methods that add single actions.
//!
//! Each method returns the last action that it adds.

use super::builder::GraphBuilder;
use super::{Action, ActionId, FileType, Phase, Side, Unit};
use crate::configure::Stop;
use crate::target::Kind;
use crate::target::arch::Arch;

impl<'a> GraphBuilder<'a> {
    /// Adds a complete host pass that embeds no device code.
    pub(super) fn add_host_pass(&mut self, unit: Unit<'a>) -> ActionId {
        let kinds = unit.language.get_kind().into_iter().collect();
        let stop = self.mode.get_stop();
        let host = self.add_front_end(unit, Side::Host(kinds), stop);
        self.add_back_end(host, stop)
    }

    /// Completes the host pass whose front end is `host`, with `image` embedded in its output.
    pub(super) fn embed_image(&mut self, host: ActionId, image: ActionId) -> ActionId {
        let offload = self.add_derived_action(host, Phase::Offload, vec![host, image]);
        self.add_back_end(offload, self.mode.get_stop())
    }

    /// Adds the input, preprocess and compile phases, up to `stop`.
    pub(super) fn add_front_end(&mut self, unit: Unit<'a>, side: Side, stop: Stop) -> ActionId {
        let input = self.add_input(unit, side);
        let preprocessed =
            self.add_phase(input, Phase::Preprocess, FileType::Preprocessed(unit.language));
        if stop == Stop::Preprocessed {
            return preprocessed;
        }
        self.add_phase(preprocessed, Phase::Compile, FileType::Ir)
    }

    /// Adds the backend and assemble phases, up to `stop`. Returns `input` if neither runs.
    pub(super) fn add_back_end(&mut self, input: ActionId, stop: Stop) -> ActionId {
        if stop == Stop::Preprocessed {
            return input;
        }
        if self.is_linked_as_ir(&self.graph[input].side) {
            return self.add_phase(input, Phase::Backend, FileType::Ir);
        }
        let assembly = self.add_phase(input, Phase::Backend, FileType::Assembly);
        if stop == Stop::Assembly {
            return assembly;
        }
        self.add_phase(assembly, Phase::Assemble, FileType::Object)
    }

    pub(super) fn add_input(&mut self, unit: Unit<'a>, side: Side) -> ActionId {
        self.add_action(Action {
            phase: Phase::Input,
            inputs: Vec::new(),
            output: FileType::Source(unit.language),
            side,
            unit: Some(unit),
        })
    }

    /// Adds an offload action with one input.
    pub(super) fn add_offload(&mut self, input: ActionId) -> ActionId {
        self.add_derived_action(input, Phase::Offload, vec![input])
    }

    /// Adds a host action whose offload kinds are the union of those of `inputs`. Adds nothing if
    /// `inputs` is empty.
    pub(super) fn combine_on_host(
        &mut self,
        phase: Phase,
        inputs: Vec<ActionId>,
        output: FileType,
    ) -> Option<ActionId> {
        if inputs.is_empty() {
            return None;
        }
        let is_active =
            |kind: &Kind| inputs.iter().any(|&id| self.graph[id].side.get_kinds().contains(kind));
        let side = Side::Host(Kind::ALL.into_iter().filter(is_active).collect());
        Some(self.add_action(Action { phase, inputs, output, side, unit: None }))
    }

    /// Adds an action with the same side and unit as its only input.
    pub(super) fn add_phase(
        &mut self,
        input: ActionId,
        phase: Phase,
        output: FileType,
    ) -> ActionId {
        self.add_action(Action { phase, inputs: vec![input], output, ..self.graph[input].clone() })
    }

    /// Adds an action with the same side, unit and output type as `base`.
    pub(super) fn add_derived_action(
        &mut self,
        base: ActionId,
        phase: Phase,
        inputs: Vec<ActionId>,
    ) -> ActionId {
        self.add_action(Action { phase, inputs, ..self.graph[base].clone() })
    }

    pub(super) fn add_action(&mut self, action: Action<'a>) -> ActionId {
        let id = ActionId(self.graph.actions.len());
        self.graph.actions.push(action);
        id
    }

    /// Whether the code of `side` remains IR until a later link. AMD's device link accepts only IR.
    fn is_linked_as_ir(&self, side: &Side) -> bool {
        match side {
            Side::Device(kind, Some(Arch::Amd(_))) => {
                *kind == Kind::OpenMp || self.mode.is_relocatable
            }
            _ => false,
        }
    }
}
