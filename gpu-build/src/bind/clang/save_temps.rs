//! For HIP with `keep_intermediates`: one job per phase, from the dry run of `clang -save-temps`.

use std::mem;
use std::path::Path;

use anyhow::{Context as _, Result};

use crate::bind::step::{ActionGroup, GroupMember};
use crate::cache::CachePolicy;
use crate::discover::{Machine, dry_run};
use crate::graph::Phase;
use crate::job::Job;
use crate::util::invocation::Invocation;

/// The order in which clang lists the commands of one pass.
const PHASES: [Phase; 5] =
    [Phase::Preprocess, Phase::Compile, Phase::Backend, Phase::Assemble, Phase::Link];

/// `clang` has the source, and all flags except the one that selects the last phase.
pub(super) fn create_jobs(
    clang: Invocation,
    group: &ActionGroup<'_>,
    machine: &dyn Machine,
) -> Result<Vec<Job>> {
    // The dry run distributes the header tracking flags of this job to the preprocessor.
    let driver_job = group.create_job(clang.clone()).with_header_tracking();
    let driver = driver_job.get_invocation().unwrap_or(&clang).clone();
    let output =
        machine.run_uncached_dry_run(&driver.args([dry_run::CLANG_FLAG, "-save-temps", "-c"]))?;
    let commands = dry_run::parse_clang_commands(&output, &clang.working_directory);

    let mut jobs = Vec::new();
    let mut inputs = group.inputs.clone();
    for &GroupMember { id, action } in &group.actions {
        let output = group.files.get_action_path(action);
        let mut command = create_phase_command(&commands, action.phase, &inputs[0], &output)
            .with_context(|| {
                format!(
                    "unsupported `clang -### -save-temps` output: no command for the {} phase; \
                     turn off `keep_intermediates`",
                    action.phase
                )
            })?;
        if action.phase == Phase::Link {
            // `lld` cannot write to a path that contains `%`, which `OUT_DIR` may.
            command = command
                .replace_arg(&output.to_string_lossy(), &group.files.get_name(&output))
                .with_working_directory(&group.files.layout.work_directory);
        }
        let mut job = Job {
            actions: vec![id],
            inputs: mem::replace(&mut inputs, vec![output.clone()]),
            outputs: vec![output],
            cache_policy: CachePolicy::Never,
            ..group.create_job(command)
        };
        if action.phase == Phase::Preprocess {
            job.depfiles.clone_from(&driver_job.depfiles);
            job.cache_policy = CachePolicy::ByIncludeManifest;
        }
        jobs.push(job);
    }
    Ok(jobs)
}

/// Returns the command for `phase`, with `input` and `output` instead of clang's paths.
fn create_phase_command(
    commands: &[Invocation],
    phase: Phase,
    input: &Path,
    output: &Path,
) -> Option<Invocation> {
    let index = PHASES.iter().position(|candidate| *candidate == phase)?;
    let find_output = |index: usize| commands.get(index)?.find_values("-o").next();
    let planned_output = find_output(index)?;
    let planned_input = index.checked_sub(1).and_then(find_output);

    let mut command = commands[index].clone();
    for arg in &mut command.args {
        if arg == planned_output {
            *arg = output.display().to_string();
        } else if Some(arg.as_str()) == planned_input {
            *arg = input.display().to_string();
        }
    }
    // With this flag, the tool would write further files into the package.
    Some(command.without_prefixes(&["-save-temps"]))
}
