//! The generated main file of a source whose templates build.rs instantiates.

use std::path::PathBuf;

use super::binder::Binder;
use super::unit_files::UnitFiles;
use crate::graph::Phase;
use crate::job::JobGraph;

impl Binder<'_> {
    pub(super) fn add_main_files(&self, job_graph: &mut JobGraph) {
        let inputs = self.graph.iter_actions().filter(|(_, action)| action.phase == Phase::Input);
        for unit in inputs.filter_map(|(_, action)| action.unit) {
            if let Some(instantiation) = &unit.source.instantiation {
                let path = self.get_unit_files(unit).get_main_path();
                job_graph.add_generated_input(path, instantiation.format_main_file());
            }
        }
    }
}

impl UnitFiles<'_> {
    /// Returns the compiler's input file.
    pub(super) fn get_main_path(self) -> PathBuf {
        match self.unit.source.instantiation {
            Some(_) => self.get_path(None, "instances.cu"),
            None => self.unit.source.path.clone(),
        }
    }

    /// Returns the arguments that make gcc, clang or nvcc read the source.
    pub(super) fn list_source_args(self) -> Vec<String> {
        let mut args = self.list_forced_include_args();
        args.push(self.get_main_path().display().to_string());
        args
    }

    /// Returns the arguments that include the source, unless it is the main file.
    pub(super) fn list_forced_include_args(self) -> Vec<String> {
        let Some(instantiation) = &self.unit.source.instantiation else { return Vec::new() };
        vec!["-include".to_owned(), instantiation.include_path.display().to_string()]
    }
}
