//! Assigns the commands of clang's dry run for CUDA or OpenMP to steps.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;

use super::{cc1, command, precompiled};
use crate::args::{Dialect, Effect};
use crate::bind::context::Context;
use crate::bind::fatbinary::{self, JitOptions};
use crate::bind::flags;
use crate::bind::step::Step;
use crate::configure::Pass;
use crate::graph::Phase;
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;

#[derive(Default)]
pub(super) struct Plan {
    /// Still with the dry run's own files.
    pub(super) commands: HashMap<Step, Invocation>,
    /// The passes that can use a precompiled header.
    pub(super) pch_passes: Vec<Pass>,
}

impl Plan {
    /// `clang` has the flags that all passes share, and `language` is the value for `-x`.
    pub(super) fn from_dry_run(
        kind: Kind,
        clang: &Invocation,
        language: &str,
        context: Context<'_>,
        log: &mut BuildLog,
    ) -> Result<Self> {
        let mut passes = context.list_passes();
        // OpenMP's device passes read the host's IR, even in a device-only build.
        if kind == Kind::OpenMp && !context.config.mode.has_host_side {
            passes.push(Pass::Host);
        }
        let mut plan = Self::default();
        // Each distinct list of flags needs its own dry run.
        let mut dry_runs = HashMap::new();
        for pass in passes {
            let driver = command::add_pass_flags(clang.clone(), &pass, context)?
                .args(["-c", "-x", language]);
            if precompiled::supports_pch(&driver, context.config) {
                plan.pch_passes.push(pass.clone());
            }
            let commands = match dry_runs.entry(driver.args.clone()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(command::run_dry_run(driver, context, log)?),
            };
            for command in commands {
                if let Some(step) = identify_step(command, &pass) {
                    plan.commands.entry(step).or_insert_with(|| command.clone());
                }
            }
        }
        if kind == Kind::OpenMp {
            plan.copy_host_target_to_devices();
        } else {
            plan.set_jit_options(context)?;
        }
        Ok(plan)
    }

    /// clang defines macros such as `__AVX__` in the device passes of CUDA and HIP, but not OpenMP.
    fn copy_host_target_to_devices(&mut self) {
        let Some(host) = self.commands.get(&Step::Phase(Phase::Preprocess, Pass::Host)) else {
            return;
        };
        let mut target_flags = Vec::new();
        for flag in ["-target-cpu", "-target-feature"] {
            for value in host.find_values(flag) {
                target_flags.extend([format!("-aux{flag}"), value.to_owned()]);
            }
        }
        for (step, command) in &mut self.commands {
            let arch = step.get_pass().and_then(Pass::get_arch);
            if arch.is_some_and(|arch| *arch != Arch::Host) && command.has_arg("-cc1") {
                command.args.splice(1..1, target_flags.iter().cloned());
            }
        }
    }

    /// Unlike nvcc, clang does not store its `ptxas` options in the fatbin.
    fn set_jit_options(&mut self, context: Context<'_>) -> Result<()> {
        let Some(command) = self.commands.get_mut(&Step::Pack) else { return Ok(()) };
        let user_options = fatbinary::get_jit_options(command);
        let mut jit_options = Vec::new();
        for arch in context.archs.iter().filter(|arch| arch.is_ptx()) {
            let mut options =
                list_ptxas_options(&Pass::Device(arch.to_binary()), context).join(" ");
            if !user_options.is_empty() {
                options = format!("{options} {user_options}");
            }
            jit_options.push(JitOptions { arch: arch.clone(), options });
        }
        fatbinary::set_jit_options(command, &jit_options)
    }
}

fn list_ptxas_options(pass: &Pass, context: Context<'_>) -> Vec<String> {
    let flags = flags::format_clang_flags(&context.resolve_settings(pass), pass);
    let args = Dialect::Gcc.parse_args(&flags).into_iter();
    args.filter(|arg| arg.has_effect(Effect::ForwardsToPtxas)).filter_map(|arg| arg.value).collect()
}

/// Returns `None` unless `command` belongs to `pass` or packs all passes.
fn identify_step(command: &Invocation, pass: &Pass) -> Option<Step> {
    let find_value = |flag| command.find_values(flag).last();
    if let Some(ptxas_arch) = find_value("--gpu-name") {
        let is_for_pass = *pass == Pass::Device(Arch::parse(ptxas_arch).ok()?);
        return is_for_pass.then(|| Step::Phase(Phase::Assemble, pass.clone()));
    }
    if !command.has_arg("-cc1") {
        return command.args.iter().any(|arg| arg.starts_with("--image")).then_some(Step::Pack);
    }
    let phase = if find_value("-x") == Some("ir") { Phase::Backend } else { Phase::Preprocess };
    cc1::is_for_pass(command, pass).then(|| Step::Phase(phase, pass.clone()))
}
