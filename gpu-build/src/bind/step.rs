//! The units of work that drivers and linkers turn into jobs.

use std::path::{Path, PathBuf};

use super::unit_files::UnitFiles;
use crate::configure::{Pass, Source};
use crate::graph::{Action, ActionId, FileType, Phase};
use crate::job::{BuildLayout, BuiltinTask, Job, Task};
use crate::target::arch::Arch;
use crate::util::invocation::Invocation;

/// One run of one tool on one source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// The part of a pass that starts with this phase.
    Phase(Phase, Pass),
    /// Packs the outputs of several passes into one file.
    Pack,
    /// All phases of all passes.
    All,
}

/// The actions of one unit that one step performs.
pub(super) struct ActionGroup<'a> {
    pub(super) step: Step,
    pub(super) files: UnitFiles<'a>,
    pub(super) actions: Vec<GroupMember<'a>>,
    pub(super) archs: Vec<Arch>,
    /// The files that the actions read from outside the group.
    pub(super) inputs: Vec<PathBuf>,
    /// The inputs that belong to a single arch.
    pub(super) arch_inputs: Vec<ArchFile>,
    /// The output of the last action.
    pub(super) output: PathBuf,
}

pub(super) struct GroupMember<'a> {
    pub(super) id: ActionId,
    pub(super) action: &'a Action<'a>,
}

/// An action that links the code of several units for one arch, or packs the linked code.
pub(super) struct LinkAction<'a> {
    pub(super) id: ActionId,
    pub(super) layout: &'a BuildLayout,
    /// `None` for the action that packs.
    pub(super) arch: Option<&'a Arch>,
    pub(super) inputs: Vec<PathBuf>,
    /// The inputs that belong to a single arch.
    pub(super) arch_inputs: Vec<ArchFile>,
    /// The host objects of the units, which refer to the linked image.
    pub(super) host_objects: Vec<PathBuf>,
    pub(super) output: PathBuf,
}

/// A file with the code of one arch. For PTX, `arch` is a `compute_` arch.
pub(super) struct ArchFile {
    pub(super) arch: Arch,
    pub(super) path: PathBuf,
}

impl Step {
    /// `get_first_phase` maps a phase to the first phase of the tool that performs it.
    pub(super) fn from_action(
        action: &Action<'_>,
        get_first_phase: impl Fn(&Pass, Phase) -> Phase,
    ) -> Self {
        match action.get_pass() {
            Some(pass) => Self::Phase(get_first_phase(&pass, action.phase), pass),
            None => Self::Pack,
        }
    }

    pub(super) fn get_pass(&self) -> Option<&Pass> {
        match self {
            Self::Phase(_, pass) => Some(pass),
            Self::Pack | Self::All => None,
        }
    }
}

impl<'a> ActionGroup<'a> {
    pub(super) fn new(step: Step, files: UnitFiles<'a>) -> Self {
        Self {
            step,
            files,
            actions: Vec::new(),
            archs: Vec::new(),
            inputs: Vec::new(),
            arch_inputs: Vec::new(),
            output: PathBuf::new(),
        }
    }

    pub(super) fn add_action(&mut self, id: ActionId, action: &'a Action<'a>) {
        self.actions.push(GroupMember { id, action });
    }

    pub(super) fn get_source(&self) -> &'a Source {
        self.files.unit.source
    }

    /// Returns the path of an additional file of this group's pass.
    pub(super) fn get_pass_path(&self, extension: &str) -> PathBuf {
        self.files.get_path(self.step.get_pass(), extension)
    }

    /// Returns the flag that makes gcc or clang stop after the group's last action.
    pub(super) fn get_stop_flag(&self) -> &'static str {
        match self.actions.last().map(|member| member.action.output) {
            Some(FileType::Preprocessed(_)) => "-E",
            Some(FileType::Assembly) => "-S",
            _ => "-c",
        }
    }

    /// Returns a job with the group's inputs and output.
    pub(super) fn create_job(&self, command: Invocation) -> Job {
        // Debug information then records this as the working directory, and not the checkout's.
        self.create_task_job(Task::Command(command.env("PWD", "/proc/self/cwd")))
    }

    pub(super) fn create_builtin_job(&self, task: BuiltinTask) -> Job {
        Job { weight: 1, ..self.create_task_job(Task::Builtin(task)) }
    }

    /// Returns a job that converts `tool_output` to the group's output.
    pub(super) fn create_postprocess_job(&self, task: BuiltinTask, tool_output: PathBuf) -> Job {
        Job { inputs: vec![tool_output], ..self.create_builtin_job(task) }
    }

    fn create_task_job(&self, task: Task) -> Job {
        let action_ids = self.actions.iter().map(|member| member.id).collect();
        Job {
            source: Some(self.get_source().path.clone()),
            archs: self.archs.clone(),
            inputs: self.inputs.clone(),
            outputs: vec![self.output.clone()],
            weight: self.actions.iter().map(|member| get_weight(member.action.phase)).sum(),
            ..Job::new(task, action_ids)
        }
    }
}

impl LinkAction<'_> {
    /// Returns a job with the action's inputs and output.
    pub(super) fn create_job(&self, task: Task) -> Job {
        Job {
            archs: Vec::from_iter(self.arch.cloned()),
            inputs: self.inputs.clone(),
            outputs: vec![self.output.clone()],
            weight: get_weight(if self.arch.is_some() { Phase::Backend } else { Phase::Link }),
            ..Job::new(task, vec![self.id])
        }
    }

    /// Returns the inputs relative to the work directory.
    pub(super) fn list_input_names(&self) -> Vec<String> {
        self.inputs.iter().map(|path| self.to_relative_path(path).display().to_string()).collect()
    }

    /// Returns `path` relative to the work directory, in which the link runs.
    pub(super) fn to_relative_path<'p>(&self, path: &'p Path) -> &'p Path {
        self.layout.strip_work_directory(path)
    }
}

/// The relative duration of `phase` on real kernels.
fn get_weight(phase: Phase) -> u64 {
    match phase {
        Phase::Compile => 5,
        Phase::Backend | Phase::Assemble => 10,
        _ => 1,
    }
}
