//! Gives each device pass its own front end, in a plan that assembles several cubins from one PTX.
//!
//! The action graph has one chain of actions per cubin, so it has no shared PTX.

use std::collections::HashSet;

use anyhow::{Context as _, Result};

use super::plan::{self, FatbinEntry, IntermediateArg, MODULE_ID, UNSUPPORTED};
use super::steps::find_output_name;
use crate::configure::Variant;
use crate::util::invocation::Invocation;

/// The preprocessor and `cicc`.
const FRONT_END_COMMAND_COUNT: usize = 2;

/// Adds a copy of the front end's commands for each cubin whose PTX belongs to another pass.
pub(super) fn duplicate_front_ends(
    commands: &mut Vec<Invocation>,
    entries: &[FatbinEntry],
    variant: &Variant,
) -> Result<()> {
    let (cross_entries, own_entries): (Vec<_>, Vec<_>) =
        entries.iter().partition(|entry| variant.is_cross_assembled(&entry.arch));
    let mut owned_ptx: HashSet<_> =
        own_entries.iter().map(|entry| variant.get_virtual_arch(&entry.arch)).collect();
    for entry in cross_entries {
        if !owned_ptx.insert(variant.get_virtual_arch(&entry.arch)) {
            duplicate_front_end(commands, entry).with_context(|| {
                format!("{UNSUPPORTED}: no front end writes the PTX for {}", entry.arch)
            })?;
        }
    }
    Ok(())
}

fn duplicate_front_end(commands: &mut Vec<Invocation>, entry: &FatbinEntry) -> Option<()> {
    let ptxas_index = find_writer(commands, &entry.name)?;
    let mut reader_index = ptxas_index;
    for _ in 0..FRONT_END_COMMAND_COUNT {
        reader_index = plan::iter_intermediate_names(&commands[reader_index])
            .find_map(|name| find_writer(commands, name).filter(|&index| index != reader_index))?;
        commands.push(rename_intermediates(&commands[reader_index], entry));
    }
    commands[ptxas_index] = rename_intermediates(&commands[ptxas_index], entry);
    Some(())
}

fn find_writer(commands: &[Invocation], name: &str) -> Option<usize> {
    commands.iter().position(|command| find_output_name(command) == Some(name))
}

/// Makes the front end's files specific to the cubin of `entry`.
fn rename_intermediates(command: &Invocation, entry: &FatbinEntry) -> Invocation {
    let mut command = command.clone();
    for arg in &mut command.args {
        if let Some(IntermediateArg { prefix, name }) = IntermediateArg::parse(arg)
            && name != MODULE_ID
            && name != entry.name
        {
            let name = format!("compute_for_{}.{}", entry.arch, plan::strip_arch(name));
            *arg = IntermediateArg { prefix, name: &name }.to_string();
        }
    }
    command
}
