//! Binds CUDA's actions to nvcc's own steps.
//!
//! Only nvcc knows how its flags become commands, so its dry run is replayed, one job per step. If
//! any part of that plan is unsupported, the fallback is one nvcc job per source.

mod arch_groups;
mod host_flags;
mod link;
mod plan;
mod replay;
mod shared_ptx;
mod shell;
mod single_command;
mod steps;
mod type_queries;

use std::collections::HashMap;

use anyhow::{Context as _, Result, anyhow};

pub(super) use host_flags::translate_flags;
pub(super) use link::create_linker;

use super::context::Context;
use super::driver::{self, Driver};
use super::flags;
use crate::configure::Variant;
use crate::discover::Nvcc;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;
use plan::CompilePlan;
use replay::ReplayDriver;
use single_command::SingleCommandDriver;
use steps::Steps;

pub(super) fn create_driver<'a>(
    nvcc: &Nvcc,
    context: Context<'a>,
    log: &mut BuildLog,
) -> Result<Box<dyn Driver + 'a>> {
    // Each distinct list of flags needs its own dry run.
    let mut steps_by_flags: HashMap<Vec<String>, Steps> = HashMap::new();
    let mut steps_by_pass = HashMap::new();
    for pass in context.list_passes() {
        let flags = flags::format_nvcc_flags(&context.resolve_settings(&pass));
        if !steps_by_flags.contains_key(&flags) {
            let command = create_compile_command(nvcc, context).args(&flags);
            match select_strategy(&command, context, log)? {
                Strategy::Replay(steps) => steps_by_flags.insert(flags.clone(), steps),
                Strategy::Fallback(driver) => return Ok(Box::new(driver)),
            };
        }
        steps_by_pass.insert(pass, steps_by_flags[&flags].clone());
    }
    Ok(Box::new(ReplayDriver::new(steps_by_pass, context)?))
}

enum Strategy<'a> {
    Replay(Steps),
    Fallback(SingleCommandDriver<'a>),
}

fn select_strategy<'a>(
    nvcc: &Invocation,
    context: Context<'a>,
    log: &mut BuildLog,
) -> Result<Strategy<'a>> {
    let plan = CompilePlan::from_dry_run(nvcc.clone(), context, log)?;
    let create_fallback =
        || SingleCommandDriver::new(nvcc.clone(), &plan, context).map(Strategy::Fallback);
    // Replaying a plan for MSVC is untested.
    if context.config.package.is_for_msvc() {
        return create_fallback().context("MSVC as the host compiler requires single-command mode");
    }
    if context.config.execution.disables_optimizations {
        match create_fallback() {
            Ok(strategy) => return Ok(strategy),
            Err(reason) => driver::warn_single_command_unsupported(&reason.to_string(), log),
        }
    }
    let reason = match &context.variant.driver_flag {
        Some(flag) => anyhow!("only nvcc itself implements {flag}"),
        None => match Steps::new(&plan, context) {
            Ok(steps) => return Ok(Strategy::Replay(steps)),
            Err(reason) => reason,
        },
    };
    log.diagnostics.add_warning(format!(
        "falling back to single-command mode, which compiles the archs of a source sequentially: {reason}"
    ));
    create_fallback().with_context(|| format!("{reason}; cannot fall back to single-command mode"))
}

/// Returns nvcc with the flags that all passes share.
fn create_compile_command(nvcc: &Nvcc, context: Context<'_>) -> Invocation {
    let mode = context.config.mode;
    let mut command = nvcc.create_command(context.get_package_root());
    command = command.arg(if mode.has_host_side { "-c" } else { "-fatbin" });
    if mode.is_relocatable {
        command = command.arg("-rdc=true");
    }
    command = command.args(get_compression_flag(context));
    // With all archs in one command, each gets the same `__CUDA_ARCH_LIST__`, which symbols
    // contain.
    for arch in context.archs {
        let flag = format_gencode_flag(arch, context.variant);
        command =
            command.arg(if mode.has_lto { flag.replace("code=sm", "code=lto") } else { flag });
    }
    command
}

fn format_gencode_flag(arch: &Arch, variant: &Variant) -> String {
    format!("-gencode=arch={},code={arch}", variant.get_virtual_arch(arch))
}

fn get_compression_flag(context: Context<'_>) -> Option<&'static str> {
    (!context.config.cuda.vendor.no_compression).then_some("-Xfatbin=-compress-all")
}
