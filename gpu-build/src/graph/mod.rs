//! The graph stage: builds clang's offload action graph from the sources, archs and build mode.
//!
//! This stage performs no I/O and is independent of the toolchains. An action specifies a phase and
//! the side that it runs for. The bind stage selects the tool.

mod action;
mod builder;
mod device_link;
mod gpu;
mod openmp;
mod phases;
mod print;

use std::collections::HashSet;
use std::ops::Index;

pub(crate) use action::{Action, ActionId, FileType, Phase, Side, Unit};
pub(crate) use builder::build_graph;

use crate::configure::Config;

/// The actions of a build in topological order. Their ids match clang's numbering.
#[derive(Debug)]
pub(crate) struct ActionGraph<'a> {
    config: &'a Config,
    actions: Vec<Action<'a>>,
}

impl<'a> ActionGraph<'a> {
    pub(crate) fn iter_actions(&self) -> impl Iterator<Item = (ActionId, &Action<'a>)> {
        self.actions.iter().enumerate().map(|(index, action)| (ActionId(index), action))
    }

    /// Returns the actions that produce the input files of `id`.
    pub(crate) fn find_producers(&self, id: ActionId) -> Vec<ActionId> {
        self[id].inputs.iter().flat_map(|&input| self.resolve_offload(input)).collect()
    }

    /// Returns the actions that produce the final outputs, which no other action reads.
    pub(crate) fn find_results(&self) -> Vec<ActionId> {
        let consumed: HashSet<_> = self.actions.iter().flat_map(|action| &action.inputs).collect();
        self.iter_actions()
            .filter(|(id, _)| !consumed.contains(id))
            .flat_map(|(id, _)| self.resolve_offload(id))
            .collect()
    }

    /// Replaces an offload action, which produces no file, with the producers of its inputs.
    fn resolve_offload(&self, id: ActionId) -> Vec<ActionId> {
        if self[id].phase == Phase::Offload { self.find_producers(id) } else { vec![id] }
    }
}

impl<'a> Index<ActionId> for ActionGraph<'a> {
    type Output = Action<'a>;

    fn index(&self, id: ActionId) -> &Action<'a> {
        &self.actions[id.0]
    }
}
