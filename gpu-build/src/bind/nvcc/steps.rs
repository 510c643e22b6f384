//! Assigns each command of nvcc's plan to a step. Commands are matched by the files that they read
//! and write, never by their order.

use std::collections::HashMap;

use anyhow::{Context as _, Result, bail, ensure};

use super::plan::{
    self, CompilePlan, IntermediateName, LTO_IR, MODULE_ID, UNSUPPORTED, iter_intermediate_names,
};
use super::{shared_ptx, shell};
use crate::bind::context::Context;
use crate::bind::step::Step;
use crate::configure::{Language, Pass};
use crate::graph::{FileType, Phase};
use crate::target::Kind;
use crate::util::invocation::Invocation;

/// The commands of a plan, still with placeholder paths.
#[derive(Clone, Default)]
pub(super) struct Steps {
    pub(super) commands: HashMap<Step, Invocation>,
    /// For some archs that are requested only as PTX, nvcc runs `ptxas` just to report errors.
    pub(super) ptx_checks: HashMap<Pass, Invocation>,
    pub(super) intermediates: HashMap<IntermediateName, Intermediate>,
}

#[derive(Clone)]
pub(super) struct Intermediate {
    pub(super) writer: Step,
    /// `None` for a side output, which has no action in the graph.
    pub(super) file_type: Option<FileType>,
}

impl Steps {
    /// Fails unless every command of `plan` is assigned.
    pub(super) fn new(plan: &CompilePlan, context: Context<'_>) -> Result<Self> {
        let mut unassigned = shell::parse_commands(&plan.dry_run, context)?;
        shared_ptx::duplicate_front_ends(&mut unassigned, &plan.fatbin_entries, context.variant)?;
        let mut steps = Self::default();

        // If `cicc` writes both PTX and LTO's IR, the PTX is its main output, so that comes first.
        let mut entries = plan.fatbin_entries.clone();
        entries.sort_by_key(|entry| entry.name.ends_with(LTO_IR));
        for entry in &entries {
            let is_from_cicc = entry.arch.is_ptx() || entry.name.ends_with(LTO_IR);
            let phase = if is_from_cicc { Phase::Compile } else { Phase::Assemble };
            let step = Step::Phase(phase, Pass::Device(entry.arch.to_binary()));
            steps.assign_writer(step, &entry.name, &mut unassigned)?;
        }
        steps.assign_writer(Step::Pack, plan::FATBIN, &mut unassigned)?;
        if context.config.mode.has_host_side {
            let step = Step::Phase(Phase::Backend, Pass::Host);
            steps.assign_writer(step, plan::OBJECT, &mut unassigned)?;
        }
        for command in unassigned {
            steps.assign_ptx_check(command)?;
        }
        Ok(steps)
    }

    /// Returns the command of the step of `pass` that starts with `phase`.
    pub(super) fn get_command(&self, phase: Phase, pass: &Pass) -> &Invocation {
        &self.commands[&Step::Phase(phase, pass.clone())]
    }

    pub(super) fn is_written_by(&self, name: &str, step: &Step) -> bool {
        self.intermediates.get(name).is_some_and(|intermediate| intermediate.writer == *step)
    }

    /// Assigns the command that writes `output` to `step`, and recursively the commands before it.
    fn assign_writer(
        &mut self,
        step: Step,
        output: &str,
        unassigned: &mut Vec<Invocation>,
    ) -> Result<()> {
        if self.is_written_by(output, &step) {
            return Ok(());
        }
        let index = unassigned
            .iter()
            .position(|command| find_output_name(command) == Some(output))
            .with_context(|| format!("{UNSUPPORTED}: no command writes the {output} file"))?;
        let command = unassigned.remove(index);
        let tool = command.get_tool_name();
        let expected = ExpectedCommand::from_step(&step);
        let is_expected = tool == expected.marker || command.has_arg(expected.marker);
        ensure!(
            is_expected && !self.commands.contains_key(&step),
            "{UNSUPPORTED}: expected one `{}` command to write the {output} file, found `{tool}`",
            expected.marker
        );

        if let Some(phase) = expected.previous_phase
            && let Some(pass) = step.get_pass()
        {
            let input = self.find_input_name(&command, unassigned)?;
            self.assign_writer(Step::Phase(phase, pass.clone()), input, unassigned)?;
        }
        for name in iter_intermediate_names(&command).filter(|name| *name != MODULE_ID) {
            let file_type = if name.ends_with(LTO_IR) {
                Some(FileType::Ir)
            } else {
                (name == output).then_some(expected.output_type)
            };
            let intermediate = self
                .intermediates
                .entry(name.to_owned())
                .or_insert_with(|| Intermediate { writer: step.clone(), file_type });
            // Reading another step's side output would be a dependency that the graph lacks.
            ensure!(
                intermediate.writer == step || intermediate.file_type.is_some(),
                "{UNSUPPORTED}: `{tool}` uses the {name} file, a side output of another command"
            );
        }
        self.commands.insert(step, command);
        Ok(())
    }

    /// Returns the only intermediate of `command` that another command writes.
    fn find_input_name<'a>(
        &self,
        command: &'a Invocation,
        unassigned: &[Invocation],
    ) -> Result<&'a str> {
        let has_writer = |name: &&str| {
            self.intermediates.contains_key(*name)
                || unassigned.iter().any(|other| find_output_name(other) == Some(name))
        };
        let inputs: Vec<_> = iter_intermediate_names(command).filter(has_writer).collect();
        ensure!(
            inputs.len() == 1,
            "{UNSUPPORTED}: expected 1 input file for `{}`, found {}",
            command.get_tool_name(),
            inputs.len()
        );
        Ok(inputs[0])
    }

    fn assign_ptx_check(&mut self, command: Invocation) -> Result<()> {
        let tool = command.get_tool_name();
        let is_check = tool == "ptxas" && find_output_name(&command).is_none();
        let input =
            iter_intermediate_names(&command).next().and_then(|name| self.intermediates.get(name));
        let Some(pass) = input.and_then(|input| input.writer.get_pass()).filter(|_| is_check)
        else {
            bail!("{UNSUPPORTED}: unexpected command `{tool}`");
        };
        self.ptx_checks.insert(pass.clone(), command);
        Ok(())
    }
}

/// Returns the main output of a command of the plan.
pub(super) fn find_output_name(command: &Invocation) -> Option<&str> {
    let output_flag =
        if command.get_tool_name() == "cudafe++" { "--gen_c_file_name" } else { "-o" };
    let mut args = command.args.iter();
    let arg = args.find(|arg| *arg == output_flag || arg.starts_with("--create="))?;
    plan::parse_intermediate_name(if arg == output_flag { args.next()? } else { arg })
}

/// The properties of the command that performs a step.
struct ExpectedCommand {
    /// The tool name or the flag that identifies it.
    marker: &'static str,
    output_type: FileType,
    /// The first phase of the step that writes its input.
    previous_phase: Option<Phase>,
}

impl ExpectedCommand {
    fn from_step(step: &Step) -> Self {
        let create =
            |marker, output_type, previous_phase| Self { marker, output_type, previous_phase };
        match step {
            Step::Phase(Phase::Preprocess, _) => {
                create("-E", FileType::Preprocessed(Language::Gpu(Kind::Cuda)), None)
            }
            Step::Phase(Phase::Compile, Pass::Host) => {
                create("cudafe++", FileType::Ir, Some(Phase::Preprocess))
            }
            Step::Phase(Phase::Compile, _) => {
                create("cicc", FileType::Assembly, Some(Phase::Preprocess))
            }
            Step::Phase(_, Pass::Host) => create("-c", FileType::Object, Some(Phase::Compile)),
            Step::Phase(..) => create("ptxas", FileType::Object, Some(Phase::Compile)),
            Step::Pack | Step::All => create("fatbinary", FileType::Fatbin(Kind::Cuda), None),
        }
    }
}
