//! HIP's device link with `rdc`: `lld` for each arch, then the bundler.

use std::collections::HashMap;
use std::path::Path;
use std::slice;

use anyhow::{Context as _, Result, ensure};

use super::bundler::{Bundler, NO_BUNDLE_ERROR};
use super::code_object::{self, CodeObjectLinker, OLD_DRIVER_FLAG};
use super::command;
use crate::bind::context::Context;
use crate::bind::driver::Linker;
use crate::bind::step::LinkAction;
use crate::configure::Pass;
use crate::discover::HipClang;
use crate::job::{BuiltinTask, Job, JobGraph, Task};
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;

/// With the old offload driver, it makes the device link the last step.
const DEVICE_ONLY_FLAG: &str = "--cuda-device-only";

/// An older `clang-linker-wrapper` generates code in its own process, which `lld` does not reproduce.
const MIN_NEW_DRIVER_VERSION: u32 = 20;

pub(in crate::bind) fn create_hip_linker(
    clang: &HipClang,
    context: Context<'_>,
    log: &mut BuildLog,
) -> Result<Box<dyn Linker>> {
    let driver = create_link_command(clang, context.archs, context)?
        .args([DEVICE_ONLY_FLAG, "-Qunused-arguments"]);
    let mut commands = command::run_dry_run(driver.clone(), context, log)?;
    let uses_new_driver = code_object::uses_new_driver(&commands);
    if uses_new_driver {
        ensure!(
            find_major_version(&commands).is_none_or(|version| version >= MIN_NEW_DRIVER_VERSION),
            "`rdc` with the new offload driver requires clang {MIN_NEW_DRIVER_VERSION} or later; \
             remove `--offload-new-driver`, or set HIPCXX to a newer clang"
        );
        // Both drivers create the same bundle, but only the old one lists the bundler's command.
        commands = command::run_dry_run(driver.arg(OLD_DRIVER_FLAG), context, log)?;
    }

    let mut linkers = HashMap::new();
    for arch in context.archs {
        let mut driver = create_link_command(clang, slice::from_ref(arch), context)?;
        if !uses_new_driver {
            driver = driver.arg(DEVICE_ONLY_FLAG);
        }
        let commands = command::run_dry_run(driver.clone(), context, log)?;
        let linker = CodeObjectLinker::from_dry_run(&driver, &commands, arch, context, log)?;
        linkers.insert(arch.clone(), linker);
    }
    Ok(Box::new(HipLinker {
        linkers,
        bundler: Bundler::from_dry_run(&commands).context(NO_BUNDLE_ERROR)?,
        has_host_side: context.config.mode.has_host_side,
    }))
}

struct HipLinker {
    linkers: HashMap<Arch, CodeObjectLinker>,
    bundler: Bundler,
    has_host_side: bool,
}

impl Linker for HipLinker {
    fn add_jobs(&self, action: &LinkAction<'_>, job_graph: &mut JobGraph) -> Result<()> {
        match action.arch {
            Some(arch) => {
                let create_job = |lld| action.create_job(Task::Command(lld));
                self.linkers[arch].add_jobs(create_job, action.layout, job_graph);
            }
            None => self.add_bundle_jobs(action, job_graph),
        }
        Ok(())
    }
}

impl HipLinker {
    fn add_bundle_jobs(&self, action: &LinkAction<'_>, job_graph: &mut JobGraph) {
        let bundle = action.layout.get_link_path(Kind::Hip, None, "hipfb");
        let command = self.bundler.create_command(&action.arch_inputs, None, &bundle);
        let outputs = vec![bundle.clone()];
        job_graph.add_job(Job { outputs, ..action.create_job(Task::Command(command)) });
        if self.has_host_side {
            let mut inputs = vec![bundle.clone()];
            inputs.extend_from_slice(&action.host_objects);
            let task = BuiltinTask::ExportBundle {
                bundle,
                host_objects: action.host_objects.clone(),
                object: action.output.clone(),
            };
            job_graph.add_job(Job { inputs, ..action.create_job(Task::Builtin(task)) });
        }
    }
}

/// The name of clang's resource directory is its major version.
fn find_major_version(commands: &[Invocation]) -> Option<u32> {
    let directory = commands.first()?.find_values("-resource-dir").next()?;
    Path::new(directory).file_name()?.to_str()?.parse().ok()
}

/// Returns the driver that compiles and links a source, with the flags of the first arch.
fn create_link_command(
    clang: &HipClang,
    archs: &[Arch],
    context: Context<'_>,
) -> Result<Invocation> {
    let driver = clang.create_command(context.get_package_root());
    Ok(command::add_pass_flags(driver, &Pass::Device(archs[0].clone()), context)?
        .args(archs.iter().map(command::format_arch_flag))
        .args(["-fgpu-rdc", "-x", "hip"]))
}
